"""The marks of one panel: lines, dots, bars and stacked areas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ordfit.arrays import Floats
from ordfit.render.figures import lettering, palette
from ordfit.render.figures.chart import CURVE, MOST_BANDS, OBSERVED, Codes, Key
from ordfit.render.figures.sheet import Sheet

NAMED_ROWS = 100
"""More rows than this are drawn as one mass, without their names."""

_MOST_POINTS = 1000
_FIGURES = ("estimate", "conf_low", "conf_high")
_DOT_BINS = 60
_HIGHEST_PILE = 20


@dataclass(frozen=True, eq=False)
class Panel:
    sheet: Sheet
    ax: Axes
    frame: pd.DataFrame
    along: Key
    series: Codes
    colours: Sequence[str]
    markers: Sequence[str]
    tints: Sequence[str] | None
    """A colour for each position, where there is but one series."""

    @property
    def continuous(self) -> bool:
        return self.along.numbers is not None and len(self.along) > CURVE

    @property
    def checked(self) -> bool:
        """Whether the estimates are set against the data's own figures."""
        return OBSERVED[0] in self.frame

    @property
    def smooth(self) -> bool:
        """Whether lines have bands and no points."""
        across = list(self.along.values) == ["category"] and len(self.along) > 1
        return self.continuous or (self.checked and across and len(self.colours) <= MOST_BANDS)

    def gap(self, spread: float) -> float:
        """How far an estimate and the data's figure each stand from the middle of their lane."""
        return self.checked * spread / len(self.colours) / 4

    def figures(self, rows: Codes, columns: Sequence[str] = _FIGURES) -> Floats:
        """The estimates and both ends of their intervals, with NaN for what cannot be drawn."""
        table = self.frame.iloc[rows].reindex(columns=list(columns))
        values = table.to_numpy(dtype=float).T
        return np.where(np.isfinite(values), values, np.nan)

    def each_series(self) -> Iterator[tuple[int, Codes]]:
        """Every series that is here, with its rows in the order of their positions."""
        order = np.lexsort([self.along.codes, self.series])
        starts = np.flatnonzero(np.diff(self.series[order])) + 1
        return ((int(self.series[rows[0]]), rows) for rows in np.split(order, starts))

    def dodge(self, series: int, spread: float) -> float:
        """The offset of a series from its position, so that all series together span `spread`."""
        return spread * ((series + 0.5) / len(self.colours) - 0.5)

    def table(self) -> Floats:
        """The estimates as (series, positions)."""
        table = np.zeros((len(self.colours), len(self.along)))
        table[self.series, self.along.codes] = self.frame["estimate"].fillna(0.0)
        return table


def _thinned(count: int) -> Codes:
    """Evenly spaced indices that include the first and the last."""
    return np.linspace(0, count - 1, min(count, _MOST_POINTS)).round().astype(np.intp)


def _circles(panel: Panel, rows: Codes, places: Floats, colour: str, upright: bool = True) -> None:
    """Open circles for the data's own figures, with any error bars."""
    if not panel.checked:
        return
    ax, (seen, low, high) = panel.ax, panel.figures(rows, OBSERVED)
    if OBSERVED[1] in panel.frame:
        bars = ax.vlines if upright else ax.hlines
        bars(places, low, high, color=colour, linewidth=0.9, zorder=2.8)
    points = (places, seen) if upright else (seen, places)
    ax.plot(*points, "o", mfc="white", mec=colour, mew=1.3, ms=4.6, zorder=3)


def lines(panel: Panel) -> None:
    """Curves with bands along a number, or else joined points with error bars.

    Where bands would be too many, each curve has a few error bars, clear of the others'.
    """
    ax, numbers, count = panel.ax, panel.along.numbers, len(panel.colours)
    places = np.arange(float(len(panel.along))) if numbers is None else numbers
    step = np.diff(places).min() if len(places) > 1 else 1.0
    for series, rows in panel.each_series():
        rows, colour = rows[_thinned(len(rows))], panel.colours[series]
        x, (estimate, low, high) = places[panel.along.codes[rows]], panel.figures(rows)
        if not panel.smooth:
            spread = min(0.7, 0.2 * count) if panel.checked else min(0.4, 0.08 * count)
            x = x + step * panel.dodge(series, spread) - (gap := panel.gap(step * spread))
            ax.vlines(x, low, high, color=colour, linewidth=1.2)
            ax.plot(x, estimate, color=colour, marker=panel.markers[series], markersize=4.5, lw=1.2)
            _circles(panel, rows, x + 2 * gap, colour)
            continue
        if count <= MOST_BANDS:
            ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        else:
            wanted = x[0] + np.ptp(x) * (np.arange(3) + (series + 0.5) / count) / 3
            ends = (np.interp(wanted, x, end) for end in (low, high))
            ax.vlines(wanted, *ends, color=colour, linewidth=0.9)
        ax.plot(x, estimate, color=colour, linewidth=1.8)
        apart = (np.ptp(x) / 80 if panel.continuous else step / 10) * min(count, 4)
        _circles(panel, rows, x + panel.dodge(series, apart), colour)
    margin = np.ptp(places) / 25
    margin = margin * panel.checked if panel.continuous else max(step / 2, margin)
    ax.set_xlim(places[0] - margin, places[-1] + margin)


def dots(panel: Panel) -> None:
    """A row for each position, with a point and its interval for each series."""
    ax, crowded = panel.ax, len(panel.along) > NAMED_ROWS
    for series, rows in panel.each_series():
        spread = min(0.8, (0.6 if panel.checked else 0.2) * len(panel.colours))
        y = panel.along.codes[rows] + panel.dodge(series, spread) - panel.gap(spread)
        (estimate, low, high), colour = panel.figures(rows), panel.colours[series]
        some = np.argsort(y)[_thinned(len(y))] if len(y) > _MOST_POINTS else slice(None)
        width = 0.6 if crowded else 1.4
        spans = ax.hlines(y[some], low[some], high[some], color=colour, linewidth=width)
        if crowded:
            spans.set(color=palette.paler(colour), rasterized=True)
        size, marker = 1.5 if crowded else 4.5, panel.markers[series]
        ax.plot(estimate, y, marker, color=colour, markersize=size, rasterized=crowded)
        _open_ends(panel, rows, y.astype(float), colour)
        _circles(panel, rows, y + 2 * panel.gap(spread), colour, upright=False)
        raw = panel.frame["estimate"].to_numpy()[rows]
        for lost, edge, sign in ((raw == np.inf, 0.98, ">"), (raw <= _floor(ax), 0.02, "<")):
            if lost.any():  # An estimate that runs off the scale is an arrowhead at its edge.
                edges, across = np.full(lost.sum(), edge), ax.get_yaxis_transform()
                ax.plot(edges, y[lost], sign, color=colour, mfc="white", transform=across)
    if "common" in panel.frame and np.isfinite(panel.frame["common"].iloc[0]):
        common, low, high = panel.frame[["common", "common_low", "common_high"]].iloc[0]
        ax.axvspan(low, high, color=palette.CONTRAST, alpha=0.15, linewidth=0)
        ax.axvline(common, color=palette.CONTRAST, linewidth=1.4, zorder=1.5)
    if len(panel.colours) > 2 and not crowded:
        for row in range(1, len(panel.along), 2):
            ax.axhspan(row - 0.5, row + 0.5, color=palette.FAINT, alpha=0.45, lw=0, zorder=0)


def _open_ends(panel: Panel, rows: Codes, y: Floats, colour: str) -> None:
    """An interval with an infinite end runs to the edge of the panel."""
    ends = panel.frame.iloc[rows].reindex(columns=["conf_low", "conf_high"]).to_numpy(dtype=float)
    if not (endless := np.isinf(ends).any(axis=1) & (ends[:, 0] < ends[:, 1])).any():
        return
    ax, ends, y = panel.ax, ends[endless], y[endless]
    ax.update_datalim([(end, y[0]) for end in ends[np.isfinite(ends)]])
    spans = ax.hlines([], [], [], color=colour, linewidth=1.4)
    panel.sheet.later(
        lambda: spans.set_segments(list(np.dstack([ends.clip(*ax.get_xlim()), np.c_[y, y]])))
    )


def _floor(ax: Axes) -> float:
    return 0.0 if ax.get_xscale() == "log" else -np.inf


def bars(panel: Panel) -> None:
    """Bars side by side at each position."""
    for series, rows in panel.each_series():
        x = panel.along.codes[rows] + panel.dodge(series, 0.8)
        (estimate, low, high), colour = panel.figures(rows), panel.tints or panel.colours[series]
        panel.ax.bar(x, estimate, 0.8 / len(panel.colours), color=colour)
        _circles(panel, rows, x + panel.gap(0.8), palette.INK)
        x = x - panel.gap(0.8)
        if np.isfinite(low).any():
            panel.ax.vlines(x, low, high, color="white", linewidth=2.0, alpha=0.6)
            panel.ax.vlines(x, low, high, color=palette.INK, linewidth=0.9)
    panel.ax.set_xlim(-0.6, len(panel.along) - 0.4)


def areas(panel: Panel) -> None:
    """Stacked areas of shares along a numeric axis."""
    numbers, some = panel.along.numbers, _thinned(len(panel.along))
    assert numbers is not None
    layers = panel.table()[:, some]
    panel.ax.stackplot(numbers[some], layers, colors=panel.colours, edgecolor="white", lw=0.5)
    panel.ax.set_xlim(numbers[0], numbers[-1])


def _segments(panel: Panel, table: Floats, starts: Floats) -> None:
    """A horizontal stacked bar for each position, with percentages where they fit."""
    ax, lefts, y = panel.ax, starts + table.cumsum(axis=0) - table, np.arange(table.shape[1])
    for shares, left, colour in zip(table, lefts, panel.colours, strict=True):
        if len(y) > NAMED_ROWS:
            edges, ends = (
                np.append(y, len(y)) - 0.5,
                np.pad([left, left + shares], ((0, 0), (0, 1))),
            )
            ax.fill_betweenx(
                edges, ends[0], ends[1], step="post", color=colour, lw=0, rasterized=True
            )
        else:
            ax.barh(y, shares, 0.75, left, color=colour, edgecolor="white", linewidth=0.5)
    if len(y) > 40:
        return
    cells = [(series, row) for series, row in np.argwhere(table >= 0.03)]
    texts = [
        ax.text(
            lefts[cell] + table[cell] / 2,
            cell[1],
            f"{100 * table[cell]:.0f}",
            ha="center",
            va="center_baseline",
            fontsize="x-small",
            color=palette.readable_on(panel.colours[cell[0]]),
        )
        for cell in cells
    ]

    def fit() -> None:
        span = panel.sheet.room(ax, "x") / np.ptp(ax.get_xlim())
        high = 0.75 * panel.sheet.room(ax, "y") / len(y) > lettering.line_height("x-small")
        for text, cell in zip(texts, cells, strict=True):
            text.set_visible(high and table[cell] * span > lettering.width(text.get_text()) + 0.01)

    panel.sheet.later(fit)


def stacked(panel: Panel) -> None:
    _segments(panel, panel.table(), np.zeros(len(panel.along)))


def diverging(panel: Panel) -> None:
    """Stacked bars that are lined up at the middle of the scale."""
    table = panel.table()
    halves = np.clip(len(table) / 2 - np.arange(len(table)), 0, 1)
    _segments(panel, table, -(halves @ table))
    panel.ax.use_sticky_edges = False


def rows(panel: Panel) -> None:
    """A dot diagram for each position. A pile too high for single dots becomes a bar."""
    ax, every = panel.ax, panel.figures(np.arange(len(panel.frame)))[0]
    finite = every[np.isfinite(every)] if np.isfinite(every).any() else np.zeros(1)
    edges = np.histogram_bin_edges(finite, _DOT_BINS)
    piles = []
    for place, members in enumerate(panel.along.members()):
        for series in np.unique(panel.series[members]):
            values = every[members[panel.series[members] == series]]
            piles.append((place, series, np.sort(values[np.isfinite(values)])))
    counts = [np.histogram(values, edges)[0] for _, _, values in piles]
    highest, lane = max(1, np.max(counts)), 0.85 / len(panel.colours)
    for (place, series, values), count in zip(piles, counts, strict=True):
        floor = place + panel.dodge(series, 0.85) + lane / 2
        colour = panel.tints[place] if panel.tints else panel.colours[series]
        if highest > _HIGHEST_PILE:
            tops = floor - 0.9 * lane * count / max(1, count.max())
            ax.stairs(tops, edges, baseline=floor, fill=True, color=colour)
        else:
            rank = np.arange(len(values)) - np.repeat(count.cumsum() - count, count)
            y = floor - 0.9 * lane * (rank + 0.5) / max(highest, 7)
            middles = np.histogram(values, edges, weights=values)[0] / count.clip(1)
            ax.plot(np.repeat(middles, count), y, "o", color=colour, ms=3.6, mec="white", mew=0.2)
