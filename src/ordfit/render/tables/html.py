"""HTML that carries its own style, for notebooks and pages alike."""

from collections.abc import Sequence
from html import escape

from ordfit.render.tables.blocks import (
    Block,
    Cell,
    Facts,
    Grid,
    GridColumn,
    Heading,
    Paragraph,
)

# Colours are inherited, so that tables suit light and dark themes.
STYLE = """<style>
.ordfit{overflow-x:auto}
.ordfit table{border-collapse:collapse;margin:1em 0 .5em;font-variant-numeric:tabular-nums}
.ordfit caption{caption-side:top;text-align:left;font-weight:600;padding:0 0 .3em;color:inherit}
.ordfit th,.ordfit td{text-align:left;padding:.2em .6em;vertical-align:top}
.ordfit .grid{border-top:2px solid;border-bottom:2px solid}
.ordfit thead{border-bottom:1px solid}
.ordfit .figure{text-align:right;white-space:nowrap}
.ordfit .spanner,.ordfit .centred{text-align:center}
.ordfit .spanner div{border-bottom:1px solid}
.ordfit .section{font-style:italic;font-weight:400;padding-top:.5em}
.ordfit .apa caption{font-style:italic;font-weight:400}
.ordfit .apa th{font-weight:400}
.ordfit .indent{padding-left:1.6em}
.ordfit p{max-width:46em;margin:.5em 0}
.ordfit .note{font-size:.9em;margin:.2em 0}
</style>"""


def render(blocks: Sequence[Block], styled: bool = True) -> str:
    """A page that holds `STYLE` itself need not have its tables `styled`."""
    # The last two classes keep MathJax from reading "$10 to $20" as mathematics.
    opening = '<div class="ordfit tex2jax_ignore mathjax_ignore">'
    return "\n".join([opening, *[STYLE] * styled, *map(_block, blocks), "</div>"])


def page(title: str, body: str) -> str:
    """A whole document around the rendered `body`."""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f"<title>{escape(title or 'Table')}</title>\n</head>\n"
        f'<body style="font-family:system-ui,sans-serif;margin:2em">\n{body}\n</body>\n</html>\n'
    )


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"<h3>{escape(text)}</h3>"
        case Facts(pairs):
            rows = (
                f'<tr><th scope="row">{escape(name)}</th><td>{escape(value)}</td></tr>'
                for name, value in pairs
            )
            return "\n".join(["<table>", *rows, "</table>"])
        case Paragraph(text, lead):
            opening = f"<strong>{escape(lead)}</strong> " if lead else ""
            return f"<p>{opening}{escape(text)}</p>"
        case Grid():
            caption = [f"<caption>{escape(block.title)}</caption>"] if block.title else []
            notes = [
                f'<p class="note">{f"<i>{lead}</i> " * bool(lead)}{escape(note)}</p>'
                for lead, note in block.led_notes
            ]
            opening = f'<table class="grid{" apa" * block.apa}">'
            table = [opening, *caption, *_head(block), *_body(block), "</table>"]
            return "\n".join(table + notes)


def _head(grid: Grid) -> list[str]:
    spanners = "".join(
        f'<th colspan="{span.count}" class="spanner"><div>{escape(span.text)}</div></th>'
        if span.text
        else f'<td colspan="{span.count}"></td>'
        for span in grid.spans
    )
    headings = "".join(_cell("th", column.head, column) for column in grid.columns)
    return ["<thead>", *(f"<tr>{row}</tr>" for row in (spanners, headings) if row), "</thead>"]


def _body(grid: Grid) -> list[str]:
    lines = ["<tbody>"]
    for row in grid.rows:
        if row.section:
            opening = f'<th colspan="{len(grid.columns)}" class="section">'
            lines.append(f"<tr>{opening}{escape(row.section)}</th></tr>")
        pairs = zip(row.cells, grid.columns, strict=True)
        lines.append(f"<tr>{''.join(_cell('td', c, column) for c, column in pairs)}</tr>")
    return [*lines, "</tbody>"]


def _cell(tag: str, cell: Cell, column: GridColumn) -> str:
    attributes = f' class="figure{" centred" * column.centred}"' if column.numeric else ""
    attributes = attributes or ' class="indent"' * cell.indent
    text = f"<i>{escape(cell.text)}</i>" if cell.italic else escape(cell.text)
    if cell.pad:
        attributes += f' style="padding-right:calc(.6em + {cell.pad}ch)"'
    return f"<{tag}{attributes}>{text}</{tag}>"
