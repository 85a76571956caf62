"""A report as a Word document."""

import io
from html.parser import HTMLParser
from math import isfinite

from docx.document import Document
from docx.shared import Pt, RGBColor
from docx.text.paragraph import Paragraph as WordParagraph

from ordfit.render.tables import Table, printable, word
from ordfit.render.tables.blocks import Cell, Facts, Grid, GridColumn, Heading, Paragraph
from ordfit.reporting.page import Chart, Equation, Finding, Item, Note, Page, Picture

_BAR_BLOCKS = 20
_PICTURE_WIDTH = 330
"""In points."""
_BAR_COLOUR, _CONCERN_COLOUR = RGBColor(0x4A, 0x8B, 0xBD), RGBColor(0x8A, 0x4B, 0x00)


class _EquationRuns(HTMLParser):
    """Writes an equation's markup into a paragraph, with its italics and subscripts."""

    def __init__(self, paragraph: WordParagraph) -> None:
        super().__init__()
        self.paragraph, self.open = paragraph, list[str]()

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.open.append(tag)

    def handle_endtag(self, tag: str) -> None:
        self.open.pop()

    def handle_data(self, data: str) -> None:
        font = self.paragraph.add_run(data).font
        font.italic, font.subscript = "i" in self.open, "sub" in self.open


def _chart(document: Document, chart: Chart) -> None:
    """A table whose bars are block characters, so that its labels can be edited like any text."""

    def column(texts: list[str], numeric: bool = False) -> GridColumn:
        return GridColumn("", "", tuple(Cell(printable(text)) for text in texts), numeric)

    bars = chart.bars
    lengths = [round(_BAR_BLOCKS * bar.place) if isfinite(bar.place) else 0 for bar in bars]
    columns = (
        column([bar.label for bar in bars]),
        column([bar.figure for bar in bars], True),
        column([bar.interval for bar in bars]),
        # A block is wider than a letter, so spaces claim the room that it needs.
        column([("█" * n if chart.filled else "─" * n + "●").ljust(28) for n in lengths]),
    )
    sections = tuple(printable(bar.section) for bar in bars)
    word.add(document, Grid(printable(chart.title), columns, sections, (printable(chart.note),)))
    table = document.tables[-1]
    table._tbl.remove(table.rows[0]._tr)
    for cells in (row.cells for row in table.rows):
        if cells[0]._tc is not cells[-1]._tc:
            cells[-1].paragraphs[0].runs[0].font.color.rgb = _BAR_COLOUR


def _add(document: Document, item: Item) -> None:
    match item:
        case str():
            word.add(document, Paragraph(printable(item)))
        case Paragraph(text, lead):
            word.add(document, Paragraph(printable(text), printable(lead)))
        case Heading(text):
            word.add(document, Heading(printable(text)))
        case Facts(pairs):
            word.add(document, Facts(tuple((printable(a), printable(b)) for a, b in pairs)))
        case Table():
            for block in item._blocks():
                word.add(document, block)
        case Note(text):
            document.add_paragraph().add_run(printable(text)).font.size = Pt(9)
        case Finding(text, concern):
            word.add(document, Paragraph(printable(text)))
            if concern:
                document.paragraphs[-1].runs[0].font.color.rgb = _CONCERN_COLOUR
        case Equation(markup):
            paragraph = document.add_paragraph()
            paragraph.paragraph_format.left_indent = Pt(24)
            runs = _EquationRuns(paragraph)
            runs.feed(markup)
            runs.close()
        case Chart():
            _chart(document, item)
        case Picture(png, width, caption):
            document.add_picture(io.BytesIO(png), Pt(min(0.75 * width, _PICTURE_WIDTH)))
            _add(document, Note(caption))


def render(page: Page) -> bytes:
    document, content = word.blank(), io.BytesIO()
    document.add_heading(printable(page.title), level=0).runs[0].font.size = Pt(16)
    for place, (name, items) in enumerate(page.sections.items()):
        document.add_heading(name, level=1).paragraph_format.page_break_before = place == 1
        for item in items:
            _add(document, item)
    document.save(content)
    return content.getvalue()
