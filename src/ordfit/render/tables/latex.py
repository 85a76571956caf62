"""LaTeX to paste or `\\input` into a document that loads booktabs."""

import re
from collections.abc import Iterable, Sequence

from ordfit.render.tables.blocks import (
    Block,
    Cell,
    Facts,
    Grid,
    GridColumn,
    GridRow,
    Heading,
    Paragraph,
)
from ordfit.render.tables.tex_escape import escape
from ordfit.render.tables.text import column_width

_ROWS_PER_PAGE = 36
_WRAPPED_LABEL = 32
"""A column of labels with more characters than this is wrapped."""
_SIZES = ((74, ""), (82, r"\small"), (92, r"\footnotesize"))
"""The characters that fit a line of the article class at each size."""
_FITTED = (
    r"\sbox0{",
    r"}\makebox[0pt]{\ifdim\wd0>\linewidth\ifdefined\resizebox"
    r"\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\else\usebox0\fi}",
)
"""Around a wide table: scale it to the line if graphicx is loaded, or else centre it."""


def render(blocks: Sequence[Block]) -> str:
    match blocks:
        case [Grid() as grid] if len(grid.sections) <= _ROWS_PER_PAGE:
            parts = [_float(grid)]
        case _:
            parts = [_block(block) for block in blocks]
    return "% Needs \\usepackage{booktabs}\n" + "\n\n".join(parts) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return rf"\subsection*{{{escape(text)}}}"
        case Facts(pairs):
            rows = [_row([escape(name), escape(value)]) for name, value in pairs]
            opening = rf"\noindent\begin{{tabular}}{{@{{}}l{_wrapped(0.7)}@{{}}}}"
            return "\n".join([opening, *rows, r"\end{tabular}"])
        case Paragraph(text, lead):
            opening = rf"\textbf{{{escape(lead)}}} " if lead else ""
            return rf"\smallskip\noindent {opening}{escape(text)}"
        case Grid():
            return _in_place(block)


def _float(grid: Grid) -> str:
    caption = [rf"\caption{{{escape(grid.title)}}}", r"\smallskip"] if grid.title else []
    body = [*caption, *_tabular(grid, grid.rows), *_notes(grid)]
    return "\n".join([r"\begin{table}[htbp]", r"\centering", *body, r"\end{table}"])


def _in_place(grid: Grid) -> str:
    """A table that stays where it is put, in pieces of at most a page."""
    lines = [rf"\textbf{{{escape(grid.title)}}}\par\nopagebreak\smallskip"] if grid.title else []
    rows = grid.rows
    for start in range(0, max(len(rows), 1), _ROWS_PER_PAGE):
        lines += _tabular(grid, rows[start : start + _ROWS_PER_PAGE])
    return "\n".join([r"\begin{center}", *lines, *_notes(grid), r"\end{center}"])


def _notes(grid: Grid) -> list[str]:
    notes = (rf"\textit{{{lead}}} " * bool(lead) + escape(note) for lead, note in grid.led_notes)
    return [rf"{{\footnotesize\raggedright {note}\par}}" for note in notes]


def _tabular(grid: Grid, rows: Sequence[GridRow]) -> list[str]:
    needed = sum(min(column_width(column), _WRAPPED_LABEL) + 2 for column in grid.columns)
    size = next((size for fits, size in _SIZES if needed <= fits), r"\scriptsize\tabcolsep=3pt")
    before, after = _FITTED if needed > _SIZES[-1][0] else ("", "")
    lines = [
        rf"{{{size}{before}\begin{{tabular}}{{{''.join(map(_alignment, grid.columns))}}}",
        r"\toprule",
    ]
    if spans := grid.spans:
        lines.append(_row(rf"\multicolumn{{{s.count}}}{{c}}{{{escape(s.text)}}}" for s in spans))
        lines += [rf"\cmidrule(lr){{{s.start + 1}-{s.start + s.count}}}" for s in spans if s.text]
    lines += [_row(_text(column.head) for column in grid.columns), r"\midrule"]
    for position, row in enumerate(rows):
        if row.section:
            heading = rf"\multicolumn{{{len(grid.columns)}}}{{l}}{{\emph{{{escape(row.section)}}}}}"
            lines += [r"\addlinespace", _row([heading])] if position else [_row([heading])]
        lines.append(_row(map(_cell, row.cells, grid.columns)))
    return [*lines, r"\bottomrule", rf"\end{{tabular}}{after}}}\par\smallskip"]


def _alignment(column: GridColumn) -> str:
    if column.numeric:
        return "c" if column.centred else "r"
    return _wrapped(0.36) if column_width(column) > _WRAPPED_LABEL else "l"


def _wrapped(share: float) -> str:
    return rf"p{{{share}\linewidth}}"


def _text(cell: Cell) -> str:
    text = r"\quad " * cell.indent + escape(cell.text)
    return rf"\textit{{{text}}}" if cell.italic else text


def _cell(cell: Cell, column: GridColumn) -> str:
    text = _text(cell)
    if column.numeric:
        text = re.sub(r"(?<!\w)-(?=\d|inf)", "$-$", text)
        text = re.sub(r"\binf\b", r"$\\infty$", text)
    return text + (rf"\hphantom{{{'0' * cell.pad}}}" if cell.pad else "")


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
