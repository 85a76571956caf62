"""Text that is never read as markup, and that fits its room. Lengths are in inches."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from ordfit.arrays import Floats

SMALL = "small"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""The properties of every text that may hold a user's words."""

UPRIGHT_ROOM = 1.6
"""The length of a label that stands on end."""

_GAP = 0.08
_MOST_LEVEL = 12


def line_height(size: str = SMALL) -> float:
    return 1.25 * FontProperties(size=size).get_size_in_points() / 72


def width(text: str, size: str = SMALL) -> float:
    font, measure = FontProperties(size=size), text_to_path.get_text_width_height_descent
    return max(measure(line, font, False)[0] for line in text.split("\n")) / 72


def wrap(text: str, room: float, size: str = SMALL, lines: int = 4) -> str:
    """Break `text` into lines. If they are too many its middle goes, since ends often differ."""
    text = " ".join(text.split())
    if (whole := width(text, size)) <= room:
        return text
    text = text.replace("|", " | ").replace("  ", " ")  # A cut may break between its categories.
    for letters in range(max(2, int(len(text) * room / whole) + 2), 1, -1):
        pieces = textwrap.wrap(text, letters)
        if len(pieces) > lines:
            head = "\n".join(pieces[: lines - 1])
            start = "" if head else text[: letters // 2]
            pieces = [*head.splitlines(), f"{start}…{text[len(start) + 1 - letters :].lstrip()}"]
        if width(wrapped := "\n".join(pieces), size) <= room:
            break
    return wrapped


def pitch(names: Sequence[str], room: float) -> float:
    """The distance between rows at which `names`, wrapped to `room`, do not overlap."""
    longest = sorted(set(names), key=len)[-3:]
    return line_height() * max(wrap(name, room).count("\n") + 1 for name in longest) + 0.05


def _spaced(places: Floats, span: float, needed: float) -> list[int]:
    """The indices of sorted `places` that stay `needed` apart, at `span` inches per unit."""
    kept: list[int] = []
    for index, place in enumerate(places.tolist()):
        if not kept or (place - places[kept[-1]]) * span >= needed:
            kept.append(index)
    return kept


def _span(axis: Axis, length: float) -> float:
    return length / float(np.ptp(axis.get_view_interval()))


def label_rows(
    axis: Axis, places: Floats, names: Sequence[str], length: float, room: float
) -> None:
    """Set tick labels on a vertical axis, leaving out those that would overlap."""
    span = _span(axis, length)
    kept = _spaced(places, span, 0.9 * line_height())
    apart = np.diff(places[kept]).min(initial=length / span) * span
    lines = int(np.clip(apart / line_height(), 1, 4))
    shown = [wrap(names[index], room, lines=lines) for index in kept]
    axis.set_ticks(places[kept], shown, **PLAIN)


def label_columns(
    axis: Axis, places: Floats, names: Sequence[str], length: float, room: float
) -> None:
    """Set tick labels on a horizontal axis: wrapped if whole words fit, and else rotated."""
    span = _span(axis, length)
    apart = np.diff(places).min(initial=length / span) * span - _GAP
    if max(map(len, names)) <= 5:
        kept = _spaced(places, span, width(max(names, key=len)) + _GAP / 2)
        if len(kept) == len(names) or all(not name[-1:].isalpha() for name in names):
            axis.set_ticks(places[kept], [names[index] for index in kept], rotation=0, **PLAIN)
            return
    if apart > 0 and all(
        width(name) <= 4.2 * apart and all(width(word) <= apart for word in name.split())
        for name in names
    ):
        axis.set_ticks(places, [wrap(name, apart, lines=6) for name in names], rotation=0, **PLAIN)
        return
    if len(names) <= _MOST_LEVEL:  # In smaller type, a long name may borrow from short neighbours.
        halves = np.array([width(name, "x-small") / 2 for name in names])
        if (halves[1:] + halves[:-1] <= apart + _GAP / 2).all() and halves.max() < 0.7 * apart:
            axis.set_ticks(places, names, rotation=0, fontsize="x-small", **PLAIN)
            return
    label_rows(axis, places, names, length, room)
    for text in axis.get_ticklabels():
        text.set(rotation=90, multialignment="right")
