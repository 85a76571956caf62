"""A report's pieces, whatever format it is written in."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from ordfit.messages import Message
from ordfit.render.tables import Table
from ordfit.render.tables.blocks import Facts, Heading, Paragraph

_SENTENCE_END = re.compile(r"(?<=\.) ")


@dataclass(frozen=True)
class Finding:
    """What a check means for this fit, or a caution."""

    text: str
    concern: bool = False


@dataclass(frozen=True)
class Note:
    """Small print."""

    text: str


@dataclass(frozen=True)
class Equation:
    markup: str
    """HTML with `i`, `sub` and `span`, in which users' text is already escaped."""


@dataclass(frozen=True)
class Picture:
    png: bytes
    width: int
    """In CSS pixels."""
    caption: str


class Bar(NamedTuple):
    """One line of a chart. Its places run from 0 to 1 along the axis."""

    label: str
    figure: str
    interval: str
    place: float
    low: float
    high: float
    section: str = ""


@dataclass(frozen=True)
class Chart:
    """Estimates with their intervals. It is set as text, so it suits any width and any script."""

    title: str
    bars: tuple[Bar, ...]
    note: str
    filled: bool = True
    """Whether the axis starts at zero, so that a bar's length means something."""


Item = str | Heading | Facts | Paragraph | Table | Finding | Note | Equation | Picture | Chart


def _in_flags(text: str) -> str:
    """`text` as the shell words it, without the sentences that send its reader to Python."""
    if not isinstance(text, Message):
        return text
    calls = [
        own.shell for own in text.segments if not own.field and own.shell.startswith("Python's ")
    ]
    sentences = _SENTENCE_END.split(text.for_shell())
    return " ".join(own for own in sentences if not any(call in own for call in calls))


def _for_shell(item: Item) -> Item:
    match item:
        case Table():
            return replace(item, notes=tuple(map(_in_flags, item.notes)))
        case Finding() | Note() | Paragraph():
            return replace(item, text=_in_flags(item.text))
    return _in_flags(item) if isinstance(item, str) else item


@dataclass(frozen=True)
class Page:
    title: str
    sections: dict[str, list[Item]]
    """The first has a printed page to itself."""

    def for_shell(self) -> "Page":
        """The page with its advice in flags, for a reader who works at the command line."""
        sections = {name: list(map(_for_shell, own)) for name, own in self.sections.items()}
        return Page(self.title, sections)
