"""Word documents, with the three rules that journals ask for."""

from collections.abc import Sequence
from typing import BinaryIO

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH as Align
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt
from docx.table import Table, _Cell

from ordfit.render.tables.blocks import Block, Cell, Facts, Grid, Heading, Paragraph
from ordfit.render.tables.text import column_width

# Lengths are in points.
_FONT_SIZE = 10
_DIGIT = 5
_CHARACTER = 5.4
_CELL_MARGINS = 16
_WRAPPED_LABELS = 130
_WIDEST_COLUMN = 190
_LETTER, _MARGIN = (612, 792), 72


def write(blocks: Sequence[Block], stream: BinaryIO) -> None:
    document = blank([block for block in blocks if isinstance(block, Grid)])
    for block in blocks:
        add(document, block)
    document.save(stream)


def add(document: Document, block: Block) -> None:
    match block:
        case Heading(text):
            document.add_heading(text, level=2)
        case Facts(pairs):
            for name, value in pairs:
                _paragraph(document, value, f"{name}:", space=0)
        case Paragraph(text, lead):
            _paragraph(document, text, lead, space=6)
        case Grid():
            _grid(document, block)


def blank(grids: Sequence[Grid] = ()) -> Document:
    """An empty document, turned on its side if a table needs the room."""
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    normal = document.styles["Normal"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(_FONT_SIZE)
    normal.paragraph_format.space_after = Pt(2)
    page = document.sections[0]
    page.left_margin = page.right_margin = Pt(_MARGIN)
    if any(sum(_widths(grid)) > _LETTER[0] - 2 * _MARGIN for grid in grids):
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_height, page.page_width = map(Pt, _LETTER)
    return document


def _widths(grid: Grid, page: float = _LETTER[1]) -> list[float]:
    wanted = [column_width(column) * _CHARACTER + _CELL_MARGINS for column in grid.columns]
    capped = [min(width, _WIDEST_COLUMN) for width in wanted]
    excess = sum(capped) - (_LETTER[0] - 2 * _MARGIN - 1)
    if 0 < excess <= capped[0] - _WRAPPED_LABELS:  # Wrapping the labels keeps the page upright.
        capped[0] -= excess
    shrink = min(1, (page - 2 * _MARGIN) / max(sum(capped), 1))
    return [width * shrink for width in capped]


def _paragraph(document: Document, text: str, lead: str, space: int) -> None:
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.space_before = Pt(space)
    if lead:
        paragraph.add_run(f"{lead} ").bold = True
    paragraph.add_run(text)


def _grid(document: Document, grid: Grid) -> None:
    title = document.add_paragraph()
    run = title.add_run(grid.title)
    run.bold, run.italic = not grid.apa, grid.apa
    title.paragraph_format.space_before, title.paragraph_format.keep_with_next = Pt(12), True
    table = document.add_table(rows=0, cols=0)
    table.autofit = False
    for width in _widths(grid, _LETTER[document.sections[0].orientation == WD_ORIENT.LANDSCAPE]):
        table.add_column(Pt(width))
    cells = _head(table, grid)
    for row in grid.rows:
        if row.section:
            cells = _new_row(table)
            cells[0].merge(cells[-1]).paragraphs[0].add_run(row.section).italic = True
        cells = _row(table, grid, row.cells)
    _rule(cells, "bottom")
    for lead, note in grid.led_notes:
        paragraph = document.add_paragraph()
        if lead:
            paragraph.add_run(f"{lead} ").italic = True
        paragraph.add_run(note)
        for run in paragraph.runs:
            run.font.size = Pt(_FONT_SIZE - 1)


def _head(table: Table, grid: Grid) -> Sequence[_Cell]:
    """Add the rows of headings, which repeat on every page, and return the last."""
    spanners = []
    if grid.spans:
        cells = _new_row(table)
        for span in grid.spans:
            merged = cells[span.start].merge(cells[span.start + span.count - 1])
            merged.paragraphs[0].add_run(span.text)
            merged.paragraphs[0].alignment = Align.CENTER
            spanners += [merged] if span.text else []
    headings = _row(table, grid, [column.head for column in grid.columns])
    _rule(table.rows[0].cells, "top")
    _rule([*spanners, *headings], "bottom")
    for row in table.rows:
        row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    return headings


def _new_row(table: Table) -> Sequence[_Cell]:
    cells: Sequence[_Cell] = table.add_row().cells  # type: ignore[no-untyped-call]
    return cells


def _row(table: Table, grid: Grid, contents: Sequence[Cell]) -> Sequence[_Cell]:
    cells = _new_row(table)
    for cell, content, column in zip(cells, contents, grid.columns, strict=True):
        paragraph = cell.paragraphs[0]
        paragraph.add_run(content.text).italic = content.italic or None
        if content.indent:
            paragraph.paragraph_format.left_indent = Pt(_FONT_SIZE)
        if column.numeric:
            paragraph.alignment = Align.CENTER if column.centred else Align.RIGHT
            paragraph.paragraph_format.right_indent = Pt(_DIGIT * content.pad)
    return cells


def _rule(cells: Sequence[_Cell], side: str) -> None:
    """Draw a line along one side of `cells`. python-docx has no call for borders."""
    for element in {cell._tc for cell in cells}:
        properties = element.get_or_add_tcPr()
        if (borders := properties.find(qn("w:tcBorders"))) is None:
            properties.append(borders := OxmlElement("w:tcBorders"))
        if borders.find(qn(f"w:{side}")) is None:
            borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}))
