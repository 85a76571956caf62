"""Ticks for numbers, and named reference lines."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from ordfit.render.figures import lettering, palette
from ordfit.render.figures.sheet import Sheet, Side

SHORT_CUT = 9
"""The most letters in a name that suits a line between two categories."""

_MOST_LINES = 20


def axis_of(ax: Axes, side: Side) -> Axis:
    return ax.xaxis if side == "x" else ax.yaxis


def _tick_text(value: float, _: object = None) -> str:
    """A tick's label, with no comma in a year and no mathtext, which is not thread-safe."""
    if abs(value) >= 1e6 and value % 1e4 == 0:
        return f"{_tick_text(value / 1e6)}M"
    return format(value + 0.0, ",.12g" if abs(value) >= 1e4 else ".10g").replace("-", "−")


def plain_numbers(ax: Axes, side: Side, sheet: Sheet, whole: bool = False) -> None:
    """Ticks that are few enough for their room, written out without an offset."""
    axis = axis_of(ax, side)
    axis.set_major_formatter(_tick_text)

    def fit() -> None:
        low, high = axis.get_view_interval()
        trial = ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
        widest = lettering.width(max(map(_tick_text, trial), key=len))
        count = sheet.room(ax, side) / (0.3 if side == "y" else 0.2 + widest)
        bins = int(np.clip(count, 2, 8))
        axis.set_major_locator(ticker.MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole))

    sheet.later(fit)


def log_numbers(ax: Axes, side: Side, sheet: Sheet) -> None:
    axis = axis_of(ax, side)
    axis.set_minor_locator(ticker.NullLocator())
    if (decades := np.ptp(np.log10(axis.get_view_interval()))) < 0.8:
        plain_numbers(ax, side, sheet)
        return
    room = sheet.room(ax, side)
    subs, most = ((1, 2, 5), 12) if decades < room / 1.3 else ((1,), max(3, int(room / 0.6)))
    axis.set_major_locator(ticker.LogLocator(subs=subs, numticks=most))
    axis.set_major_formatter(_tick_text)


def secondary_axis(ax: Axes, side: Side) -> Axis:
    """A bare second axis, above or to the right, to hold names."""
    far = ax.secondary_xaxis("top") if side == "x" else ax.secondary_yaxis("right")
    far.tick_params(labelsize=lettering.SMALL, length=0, labelcolor="#555555")
    far.spines[:].set_visible(False)
    axis = far.xaxis if side == "x" else far.yaxis
    axis.set_view_interval(*axis_of(ax, side).get_view_interval(), ignore=True)
    return axis


def rule(ax: Axes, side: Side, value: float, dashed: bool = True) -> None:
    """Draw a reference line across a panel, at `value` on the axis `side`."""
    line = (ax.axvline if side == "x" else ax.axhline)(value, color=palette.GUIDE, linewidth=0.8)
    line.set(linestyle=(0, (4, 3)) if dashed else "-", zorder=1.5 if dashed else 0.9)


def mark_lines(
    sheet: Sheet, ax: Axes, side: Side, named: Sequence[tuple[str, float]], shown: bool = True
) -> None:
    """Dashed lines across a panel, with their names on the far side if they are `shown`."""
    named = [(name, value) for name, value in named if np.isfinite(value)]
    step = math.ceil(len(named) / _MOST_LINES) or 1
    named = named[::step]
    for _, value in named:
        rule(ax, side, value)
    if named and shown:
        names, places = [sheet.relabel(name) for name, _ in named], np.array([v for _, v in named])
        sides = [name.split("|") for name in names]
        if step == 1 and max(map(len, names)) > SHORT_CUT and {*map(len, sides)} == {2}:
            # Long names of cuts give way to those of the categories between them.
            low, high = axis_of(ax, side).get_view_interval()
            edges = np.array([low, *places, high])
            names, places = [sides[0][0], *(p[1] for p in sides)], (edges[1:] + edges[:-1]) / 2
        sheet.ticks(ax, side, places, names, secondary_axis(ax, side))


def rank_numbers(ax: Axes, side: Side, ends: tuple[float, float]) -> None:
    """Ticks at 1 and at round ranks after it."""
    ticks = ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]).tick_values(0, ends[1])
    axis_of(ax, side).set_ticks(sorted({1, *(int(t) for t in ticks if 1 < t <= ends[1])}))


def reciprocal_numbers(ax: Axes, side: Side, ends: tuple[float, float]) -> None:
    """Ticks that name one over the figures: ∞ at 0, and round numbers that have room."""
    gap, places, names = (ends[1] - ends[0]) / 9, [0.0], ["∞"]
    for number in (digit * 10**power for power in range(9) for digit in (1, 2, 3, 5)):
        for sign in (1, -1):
            place = sign / number
            if ends[0] <= place <= ends[1] and min(abs(place - p) for p in places) >= gap:
                places.append(place)
                names.append(_tick_text(sign * number))
    axis_of(ax, side).set_ticks(places, names)
