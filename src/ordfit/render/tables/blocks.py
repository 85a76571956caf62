"""The headings, paragraphs and grids from which text, Markdown, HTML, LaTeX and Word are made."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

_UP_TO_POINT = re.compile(r"(?:[^\d.]|\.(?!\d))*[\d,]*")
SYMBOLS = frozenset({"F", "OR", "SD", "SE", "df", "df1", "df2", "p", "t", "z", "LL", "UL"})
"""The statistical symbols that APA style sets in italics."""
NOTE = "Note."


class Cell(NamedTuple):
    text: str
    pad: int = 0
    """Widths of a digit to leave on the right, so that decimal points line up."""
    indent: bool = False
    italic: bool = False


@dataclass(frozen=True)
class GridColumn:
    heading: str
    spanner: str
    cells: tuple[Cell, ...]
    numeric: bool
    centred: bool = False
    symbol: bool = False
    """Whether the heading is one of `SYMBOLS`."""

    @property
    def head(self) -> Cell:
        return Cell(self.heading, italic=self.symbol)


@dataclass(frozen=True)
class Span:
    """A heading over `count` columns, from the one at `start`."""

    text: str
    start: int
    count: int


@dataclass(frozen=True)
class GridRow:
    cells: tuple[Cell, ...]
    section: str
    """The heading of the section that this row opens, if it opens one."""


@dataclass(frozen=True)
class Grid:
    title: str
    columns: tuple[GridColumn, ...]
    sections: tuple[str, ...]
    """The section of each row."""
    notes: tuple[str, ...]
    apa: bool = False
    """Whether the title is in italics, and an italic `NOTE` opens the notes."""

    @property
    def led_notes(self) -> list[tuple[str, str]]:
        """Each note, after the word that opens it, if any."""
        return [(NOTE * (self.apa and not place), note) for place, note in enumerate(self.notes)]

    @property
    def rows(self) -> list[GridRow]:
        cells = zip(*(column.cells for column in self.columns), strict=True)
        return [
            GridRow(row, section if section != previous else "")
            for row, section, previous in zip(
                cells, self.sections, ("", *self.sections), strict=False
            )
        ]

    @property
    def spans(self) -> list[Span]:
        """Spanning headings that cover all columns between them, or none."""
        spans, start = [], 0
        for text, run in groupby(column.spanner for column in self.columns):
            spans.append(Span(text, start, len(list(run))))
            start += spans[-1].count
        return spans if any(span.text for span in spans) else []


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Facts:
    pairs: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""
    """Words that open the paragraph, in bold where the format has it."""


Block = Heading | Facts | Grid | Paragraph


def _tail(text: str) -> int:
    """The characters from the decimal point on. Intervals end together, and `ref.` is centred."""
    if text.startswith("["):
        return 0
    found = _UP_TO_POINT.match(text)
    return 3 if text.endswith(".") or not found else len(text) - found.end()


def aligned(texts: Sequence[str]) -> tuple[Cell, ...]:
    """Figures, padded so that setting them flush right lines up their decimal points."""
    tails = list(map(_tail, texts))
    longest = max(tails, default=0)
    return tuple(
        Cell(text, longest - tail if text else 0) for text, tail in zip(texts, tails, strict=True)
    )
