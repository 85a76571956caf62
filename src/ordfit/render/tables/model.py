"""`Table` and `Summary`, and the exports that they share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Integral
from pathlib import Path

import pandas as pd

from ordfit.data.naming import Vocabulary
from ordfit.errors import OrdfitError, check_choice
from ordfit.messages import printable
from ordfit.render.tables import html, latex, markdown, records, text
from ordfit.render.tables.blocks import (
    SYMBOLS,
    Block,
    Cell,
    Facts,
    Grid,
    GridColumn,
    Heading,
    Paragraph,
    aligned,
)
from ordfit.render.tables.cells import format_column, format_label
from ordfit.runtime.atomic import atomic_write, is_stream
from ordfit.runtime.extras import needs_extra

_REPR_ROWS = 60
_REPR_ENDS = 10
_MOST_DIGITS = 15
_FORMATS = {
    ".txt": "text",
    ".md": "markdown",
    ".html": "html",
    ".tex": "latex",
    ".csv": "csv",
    ".json": "json",
    ".docx": "word",
}


def format_of(path: str | os.PathLike[str], default: str = "text") -> str:
    """The format that a file's extension stands for. A stream, such as /dev/stdout, needs none."""
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS and is_stream(path):
        return default
    check_choice("file extension", suffix, list(_FORMATS))
    return _FORMATS[suffix]


def check_digits(digits: object) -> None:
    if not isinstance(digits, Integral) or not 0 <= int(digits) <= _MOST_DIGITS:
        raise OrdfitError(
            f"digits must be a whole number from 0 to {_MOST_DIGITS}, not {digits!r}."
        )


class Exportable(ABC):
    """Something that prints, shows in a notebook, and is written in every format."""

    title: str

    def __init_subclass__(cls) -> None:
        # `@dataclass` writes its own repr into any subclass that has none of its own.
        if "__repr__" not in vars(cls):
            type.__setattr__(cls, "__repr__", cls.__repr__)

    @abstractmethod
    def _blocks(self, elide: bool = False) -> list[Block]:
        """The content laid out for reading; `elide` leaves out the middle of long tables."""

    @abstractmethod
    def _record(self) -> dict[str, object]:
        """The content as JSON values."""

    @abstractmethod
    def to_pandas(self) -> pd.DataFrame:
        """A copy of the values, at full precision."""

    def to_text(self) -> str:
        """Aligned plain text, with every row."""
        return text.render(self._blocks())

    def to_markdown(self) -> str:
        """Markdown with pipe tables."""
        return markdown.render(self._blocks())

    def to_html(self) -> str:
        """An HTML fragment that carries its own style."""
        return html.render(self._blocks())

    def to_latex(self) -> str:
        """LaTeX for a document that loads booktabs."""
        return latex.render(self._blocks())

    def to_csv(self) -> str:
        """The values at full precision, without titles or notes."""
        return records.to_csv(_flat(self.to_pandas()))

    def to_json(self) -> str:
        """The values at full precision, with titles and notes."""
        return records.to_json(self._record())

    def render(self, format: str) -> str:
        """The content of a text, markdown, html, latex, csv or json file."""
        writers = {
            "text": lambda: self.to_text() + "\n",
            "markdown": self.to_markdown,
            "html": lambda: html.page(printable(self.title), self.to_html()),
            "latex": self.to_latex,
            "csv": self.to_csv,
            "json": self.to_json,
        }
        check_choice("format", format, list(writers))
        return writers[format]()

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write a .txt, .md, .html, .tex, .csv, .json or .docx file, whole or not at all."""
        format = format or format_of(path)
        with atomic_write(path) as stream:
            if format == "word":
                with needs_extra("word", "Writing Word files"):
                    from ordfit.render.tables import word
                word.write(self._blocks(), stream)
            else:
                content = self.render(format)
                # Excel garbles accents in a CSV file without a byte-order mark.
                marked = format == "csv" and not content.isascii() and not is_stream(path)
                stream.write(content.encode("utf-8-sig" if marked else "utf-8"))

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return text.render(self._blocks(elide=True))

    def _repr_html_(self) -> str:
        return html.render(self._blocks(elide=True))

    def __contains__(self, words: str) -> bool:
        """Whether the text holds `words`, wherever its lines happen to break."""
        return " ".join(words.split()) in " ".join(self.to_text().split())


@dataclass(frozen=True, eq=False, repr=False)
class Table(Exportable):
    """A frame with its title and notes.

    Numbers show `digits` decimals, and columns whose names end in `p_value` show as p-values.
    The index is shown if it has a name or holds labels. The keyword-only fields change how the
    table reads, never what `to_pandas`, `to_csv` or `to_json` give.
    """

    frame: pd.DataFrame
    title: str = ""
    notes: tuple[str, ...] = ()
    digits: int = 3
    _: KW_ONLY
    headings: Mapping[str, str] = field(default_factory=dict)
    """What to show in place of a column's name."""
    spanners: Mapping[str, str] = field(default_factory=dict)
    """A second heading above a column. Neighbours with the same one share it."""
    sections: str | None = None
    """The column whose values head runs of rows, instead of filling a column."""
    figures: tuple[str, ...] = ()
    """Columns of ready-made text, such as `1.20 (0.31)`, to align as numbers."""
    centred: bool = False
    """Centre those columns instead, as where intervals stand under their estimates."""
    hidden: tuple[str, ...] = ()
    """Columns to leave out of the formats for reading."""
    shown: pd.DataFrame | None = None
    """What the formats for reading show in place of the frame."""
    indented: frozenset[int] = frozenset()
    """The places of the rows whose first cell is set in, as levels are under their factor."""
    apa: bool = False
    """Set the title and statistical symbols in italics, and the notes as one after "Note."."""
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    """The model's variables and levels, to which the option `labels` refers."""

    def __post_init__(self) -> None:
        check_digits(self.digits)

    def to_pandas(self) -> pd.DataFrame:
        """A copy of the frame, at full precision."""
        return self.frame.copy()

    def _record(self) -> dict[str, object]:
        rows = records.json_rows(_flat(self.frame))
        return {"title": self.title, "rows": rows, "notes": list(self.notes)}

    def for_reading(self) -> "Table":
        """The table as it is read, where a subclass arranges that otherwise than its frame."""
        return self

    def reading_frame(self) -> pd.DataFrame:
        """The rows and columns that the formats for reading show, `hidden` ones included."""
        return _flat(self.frame) if self.shown is None else self.shown

    def _blocks(self, elide: bool = False) -> list[Block]:
        if (arranged := self.for_reading()) is not self:
            return arranged._blocks(elide)
        frame = self.reading_frame()
        notes = tuple(printable(note) for note in self.notes if note)
        if self.apa and notes:  # The key to any stars keeps a line of its own.
            count = len(notes) - notes[-1].startswith("* p")
            notes = (" ".join(notes[:count]), *notes[count:])
        elide = elide and len(frame) > _REPR_ROWS
        if elide:
            shown = f"{2 * _REPR_ENDS} of {len(frame):,} rows are shown; print() shows them all."
            frame = frame.iloc[[*range(_REPR_ENDS), *range(-_REPR_ENDS, 0)]]
            notes = (shown, *notes)
        columns = tuple(
            self._column(values, elide)
            for name, values in frame.items()
            if name != self.sections and name not in self.hidden
        )
        if self.indented and not elide:
            cells = (c._replace(indent=k in self.indented) for k, c in enumerate(columns[0].cells))
            columns = (replace(columns[0], cells=tuple(cells)), *columns[1:])
        labels = frame[self.sections] if self.sections else [""] * len(frame)
        sections = [format_label(label) for label in labels]
        if elide:
            sections.insert(_REPR_ENDS, sections[_REPR_ENDS - 1])
        return [Grid(printable(self.title), columns, tuple(sections), notes, self.apa)]

    def _column(self, values: pd.Series, elide: bool) -> GridColumn:
        name = str(values.name)
        texts, numeric = format_column(values, self.digits)
        numeric = numeric or name in self.figures
        centred = self.centred and name in self.figures
        cells = list(aligned(texts) if numeric and not centred else map(Cell, texts))
        if elide:
            cells.insert(_REPR_ENDS, Cell("..."))
        heading = format_label(self.headings.get(name, values.name))
        spanner = printable(self.spanners.get(name, ""))
        italic = self.apa and numeric and not centred and heading in SYMBOLS
        return GridColumn(heading, spanner, tuple(cells), numeric, centred, italic)


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Exportable):
    """Named facts, tables, notes and cautions under one title."""

    title: str
    facts: tuple[tuple[str, str], ...] = ()
    tables: tuple[Table, ...] = ()
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    statistics: Mapping[str, float] = field(default_factory=dict)
    """Figures at full precision, which only JSON holds."""

    def to_pandas(self) -> pd.DataFrame:
        """The rows of all tables, with each one's title in the column `table`."""
        if not self.tables:
            return pd.DataFrame({"table": []})
        frames = [_flat(table.frame) for table in self.tables]
        stacked = pd.concat(frames, keys=[table.title for table in self.tables], names=["table"])
        return stacked.reset_index("table", allow_duplicates=True).reset_index(drop=True)

    def _record(self) -> dict[str, object]:
        return {
            "title": self.title,
            "facts": dict(self.facts),
            **({"statistics": records.json_values(self.statistics)} if self.statistics else {}),
            "tables": [table._record() for table in self.tables],
            "notes": list(self.notes),
            "cautions": list(self.cautions),
        }

    def _blocks(self, elide: bool = False) -> list[Block]:
        facts = tuple((printable(name), printable(value)) for name, value in self.facts)
        return [
            Heading(printable(self.title)),
            *([Facts(facts)] if facts else []),
            *(block for table in self.tables for block in table._blocks(elide)),
            *(Paragraph(printable(note)) for note in self.notes),
            *(Paragraph(printable(caution), "Caution:") for caution in self.cautions),
        ]


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its index as leading columns, unless that only counts rows."""
    index = frame.index
    if index.names == [None] and (index.empty or pd.api.types.is_integer_dtype(index)):
        return frame
    return frame.reset_index(names=[name or "" for name in index.names], allow_duplicates=True)
