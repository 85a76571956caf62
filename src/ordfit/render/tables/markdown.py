"""Markdown with pipe tables, as GitHub, Pandoc and Python-Markdown read it."""

import re
from collections.abc import Sequence

from ordfit.render.tables.blocks import Block, Facts, Grid, Heading, Paragraph
from ordfit.render.tables.text import justify, width

# An underscore inside a word and a tilde between spaces mean nothing, so they stay readable.
_BY_BACKSLASH = re.compile(r"[\\`*\[\]|#{}]|(?<![^\W_])_|_(?![^\W_])")
_BY_ENTITY = re.compile(r"[<>$]|&(?=\\?#?\w+;)|(?<! )~|~(?! )")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "$": "&#36;", "~": "&#126;"}
_LIST_MARK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+]))")


def render(blocks: Sequence[Block]) -> str:
    return "\n\n".join(_block(block) for block in blocks) + "\n"


def escape(text: str) -> str:
    marked = _BY_BACKSLASH.sub(r"\\\g<0>", text)
    return _BY_ENTITY.sub(lambda match: _ENTITIES[match[0]], marked)


def _bold(text: str) -> str:
    return f"**{escape(text.strip())}**"


def _paragraph(text: str) -> str:
    return _LIST_MARK.sub(r"\1\\", escape(text.strip()))


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"## {escape(text)}"
        case Facts(pairs):
            return "\n".join(f"- {_bold(name + ':')} {escape(value)}" for name, value in pairs)
        case Paragraph(text, lead):
            return f"{_bold(lead)} {escape(text)}" if lead else _paragraph(text)
        case Grid():
            title = [f"*{escape(block.title.strip())}*" if block.apa else _bold(block.title)]
            notes = (f"*{lead}* " * bool(lead) + _paragraph(text) for lead, text in block.led_notes)
            return "\n\n".join([*title * bool(block.title), _pipes(block), *notes])


def _pipes(grid: Grid) -> str:
    # Pipe tables cannot span, so each column repeats its spanning heading.
    heads = ((c.spanner, f"*{c.heading}*" if c.symbol else escape(c.heading)) for c in grid.columns)
    rows = [[": ".join(filter(None, (escape(spanner), head))) for spanner, head in heads]]
    for row in grid.rows:
        if row.section:
            rows.append([_bold(row.section)] + [""] * (len(grid.columns) - 1))
        rows.append(["&emsp;" * c.indent + escape(c.text) + " " * c.pad for c in row.cells])
    layout = [
        (max(3, *map(width, texts)), column.numeric)
        for texts, column in zip(zip(*rows, strict=True), grid.columns, strict=True)
    ]
    rows.insert(1, ["-" * (n - 1) + ":" if right else ":" + "-" * (n - 1) for n, right in layout])
    padded = ((justify(t, *how) for t, how in zip(row, layout, strict=True)) for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)
