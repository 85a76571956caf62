"""From charts to a finished figure: panels, scales, labels and the legend."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ordfit.arrays import Floats
from ordfit.data.naming import Labels
from ordfit.errors import OrdfitError
from ordfit.render.figures import lettering, marks, palette
from ordfit.render.figures.chart import OBSERVED, Chart, Codes, Key, Relabel, ValueAxis
from ordfit.render.figures.marks import NAMED_ROWS, Panel
from ordfit.render.figures.scales import (
    axis_of,
    log_numbers,
    mark_lines,
    plain_numbers,
    rank_numbers,
    reciprocal_numbers,
    rule,
)
from ordfit.render.figures.sheet import (
    LABEL_ROOM,
    Drawn,
    PlotOptions,
    Sheet,
    Side,
    grid_columns,
    panel_size,
)


class Kind(NamedTuple):
    mark: Callable[[Panel], None]
    side: Side
    """The axis of the figures."""
    filled: bool


_KINDS = {
    "lines": Kind(marks.lines, "y", False),
    "dots": Kind(marks.dots, "x", False),
    "bars": Kind(marks.bars, "y", True),
    "areas": Kind(marks.areas, "y", True),
    "stacked": Kind(marks.stacked, "x", True),
    "diverging": Kind(marks.diverging, "x", True),
    "rows": Kind(marks.rows, "x", True),
}
_MOST_SERIES = 250
_MOST_BARS = 3000
_PAGE = 8.0


class _PanelData(NamedTuple):
    """The rows of a chart that one panel shows, with their positions and series."""

    chart: Chart
    frame: pd.DataFrame
    along: Key
    series: Codes
    place: Key


def _split_panels(charts: Sequence[Chart]) -> tuple[list[_PanelData], Key]:
    """Split the charts into panels, and code the series that all panels share."""
    columns = charts[0].series
    series = Key.of(pd.concat([chart.frame[list(columns)] for chart in charts]), columns)
    pieces, start = [], 0
    for chart in charts:
        for members in Key.of(chart.frame, chart.panels).members():
            frame = chart.frame.iloc[members]
            along, place = Key.of(frame, chart.along), Key.of(frame.iloc[:1], chart.panels)
            pieces.append(_PanelData(chart, frame, along, series.codes[start + members], place))
        start += len(chart.frame)
    return pieces, series


def _size(kind: str, pieces: Sequence[_PanelData], series: int) -> tuple[float, float]:
    """A panel's size in inches, with room for its marks and the name of each position."""
    width, height = panel_size(len(pieces))
    if any(len(piece.along) > NAMED_ROWS for piece in pieces):
        if _KINDS[kind].side == "y":
            return width, height
        few = [piece for piece in pieces if len(piece.along) <= NAMED_ROWS]
        return width, max(3.6, _size(kind, few, series)[1] if few else 0)
    most = max(len(piece.along) for piece in pieces)
    names = [name for piece in pieces for name in piece.along.names(Labels())]
    if _KINDS[kind].side == "y":
        named = [len(p.along) for p in pieces if kind == "bars" or p.along.numbers is None]
        text = lettering.pitch(names, lettering.UPRIGHT_ROOM) * (max(map(len, names)) > 5)
        pitch = max(text, (0.05 * series + 0.05) * (kind == "bars"))
        return float(np.clip(max(named, default=0) * pitch, width, _PAGE)), height
    text = lettering.pitch(names, LABEL_ROOM)
    series *= 1 + (OBSERVED[0] in pieces[0].frame)
    pitch = {"dots": 0.085 * series + 0.08, "rows": 0.25 + 0.25 * series}.get(kind, 0.34)
    pitch = max(text, pitch if most > 25 else max(pitch, 0.28))
    return width, float(np.clip(most * min(pitch, max(text, 9 / most)), 1.2, 30))


def _is_ordered(key: Key) -> bool:
    """Whether the values have an order that colours should show."""
    dtype = key.values.dtypes.iloc[0] if key.values.shape[1] == 1 else None
    return bool(getattr(dtype, "ordered", False)) or (key.numbers is not None and len(key) > 2)


def series_colours(key: Key) -> list[str]:
    return (palette.ordered if _is_ordered(key) else palette.unordered)(len(key))


def _range(panels: Sequence[Panel], axis_spec: ValueAxis, kind: str) -> tuple[float, float]:
    side = _KINDS[kind].side
    if kind in ("stacked", "areas"):
        return 0.0, 1.0
    values = [end for panel in panels for end in getattr(panel.ax.dataLim, f"interval{side}")]
    values += [value for _, value in axis_spec.marks] + [axis_spec.null] * (
        axis_spec.null is not None
    )
    ends = np.array([v for v in values if np.isfinite(v) and (v > 0 or not axis_spec.log)] or [0.0])
    ends = np.log(ends) if axis_spec.log else ends
    margin = 0.06 * np.ptp(ends) or 0.5
    low, high = ends.min() - margin, ends.max() + margin
    if axis_spec.shares and kind != "diverging":
        low, high = -0.02 * high * (ends.min() < 0.03 * high), min(high, 1.02)
    if kind == "bars" and ends.min() >= 0:
        low = 0.0
    return (np.exp(low), np.exp(high)) if axis_spec.log else (low, high)


def _format_value_axis(
    panel: Panel, chart: Chart, kind: str, ends: tuple[float, float], relabel: Relabel
) -> None:
    sheet, ax, axis_spec, side = panel.sheet, panel.ax, chart.axis_spec, _KINDS[kind].side
    ax.set(**{f"{side}lim": ends})
    if axis_spec.log:
        log_numbers(ax, side, sheet)
    elif axis_spec.reciprocal:
        reciprocal_numbers(ax, side, ends)
    elif axis_spec.whole:
        rank_numbers(ax, side, ends)
    else:
        plain_numbers(ax, side, sheet, whole=axis_spec.name == "Count")
    if axis_spec.percent or kind in ("stacked", "diverging"):
        axis_of(ax, side).set_major_formatter(lambda x, _: f"{100 * abs(x):.4g}%")
    if not axis_spec.marks:
        ax.grid(axis=side, color=palette.FAINT, linewidth=0.7)
    if (null := 0.0 if kind == "diverging" else axis_spec.null) is not None:
        rule(ax, side, null, dashed=False)
    place = sheet.axes.index(ax) + 1
    last = place % sheet.columns == 0 or place == len(sheet.axes)
    mark_lines(sheet, ax, side, axis_spec.marks, last or side == "x")
    if sheet.outer(ax, side):
        sheet.name(ax, side, relabel(axis_spec.name))
    elif side == "y" and not chart.free:
        ax.tick_params(labelleft=False)


def _makes_poor_ticks(numbers: Floats) -> bool:
    """Whether these values would make poor ticks, being long or crowded."""
    uneven = len(numbers) > 2 and np.diff(numbers).min() < np.ptp(numbers) / 15
    return bool(uneven or (len(numbers) > 2 and (numbers.round(1) != numbers).any()))


def _format_position_axis(panel: Panel, kind: str, alike: bool, relabel: Relabel) -> None:
    sheet, ax, along = panel.sheet, panel.ax, panel.along
    side: Side = "x" if _KINDS[kind].side == "y" else "y"
    numbers = along.numbers if kind in ("lines", "areas") else None
    shown = not alike or sheet.outer(ax, side)
    if side == "y":
        ax.set_ylim(len(along) - 0.5 + len(along) // 100, -0.5 - len(along) // 100)
        ax.tick_params(axis="y", length=0)
    if numbers is not None and (panel.continuous or _makes_poor_ticks(numbers)):
        plain_numbers(ax, side, sheet, whole=bool((numbers % 1 == 0).all()))
    elif side == "y" and (not shown or len(along) > NAMED_ROWS):
        ax.set_yticks([])
    else:
        places = np.arange(len(along)) if numbers is None else numbers
        names = along.names(relabel)
        # Long names under every panel would take the room of the panels.
        repeated = not shown and max(map(len, names)) > 5
        sheet.ticks(ax, side, places, [""] * len(names) if repeated else names)
    if shown:
        count = f" ({len(along):,})" if side == "y" and len(along) > NAMED_ROWS else ""
        sheet.name(ax, side, along.title(relabel) + count)


def _legend(
    panel: Panel, chart: Chart, series: Key, kind: str, relabel: Relabel, ax: Axes | None
) -> None:
    handles: list[Artist] = []
    names = series.names(relabel) if chart.series else []
    smooth = kind == "lines" and panel.smooth
    for colour, marker, _ in zip(panel.colours, panel.markers, names, strict=False):
        line = Line2D([], [], color=colour, marker="" if smooth else marker, ms=4.5, lw=1.8)
        handles.append(Patch(color=colour) if _KINDS[kind].filled else line)
    if kind == "areas":
        handles, names = handles[::-1], names[::-1]
    if chart.legend:
        colour = palette.GUIDE if names else panel.colours[0]
        line = Line2D([], [], color=colour, marker="" if smooth else "o", ms=4.5, lw=1.4)
        handles.append(Patch(color=colour) if kind == "bars" else line)
        if panel.checked:
            edge = palette.INK if kind == "bars" else colour
            handles.append(Line2D([], [], ls="", marker="o", mfc="white", mec=edge, mew=1.4))
        else:
            handles.append(Line2D([], [], color=palette.CONTRAST, lw=1.4))
        names += map(relabel, chart.legend)
    if names:
        panel.sheet.legend(handles, names, series.title(relabel), ax)


def _check_size(pieces: Sequence[_PanelData], series: Key, kind: str) -> None:
    if len(series) > _MOST_SERIES:
        raise OrdfitError(
            f"{series.title(Labels())!r} has {len(series):,} values, too many to tell apart by "
            "colour. Show fewer, or cut them into bands."
        )
    if kind == "bars" and (count := sum(len(piece.frame) for piece in pieces)) > _MOST_BARS:
        raise OrdfitError(f"That makes {count:,} bars, too many to read. Choose another kind=.")


def _draw_panels(
    sheet: Sheet, pieces: Sequence[_PanelData], series: Key, kind: str, owner: Axes | None
) -> None:
    first, axes = pieces[0].chart, sheet.axes if owner is None else [owner]

    def relabel(value: object, column: object = None, compared: Sequence[str] = ()) -> str:
        if column is None and isinstance(value, str):
            return sheet.relabel(first.words.get(value, value))
        return sheet.relabel(value, column, first.compared * (column == "contrast") or compared)

    ranked, tinted = _is_ordered(series), kind in ("bars", "rows") and not first.series
    two_sided = kind == "diverging"
    colours = sheet.colours(palette.two_sided(len(series)) if two_sided else series_colours(series))
    markers = "o" * len(series) if ranked else (palette.MARKERS * len(series))[: len(series)]
    panels = []
    for ax, (chart, frame, along, codes, place) in zip(axes, pieces, strict=True):
        by_category = tinted and list(chart.along) == ["category"]
        tints = sheet.colours(palette.ordered(len(along))) if by_category else None
        panels.append(Panel(sheet, ax, frame, along, codes, colours, markers, tints))
        if chart.axis_spec.log:
            ax.set(**{f"{_KINDS[kind].side}scale": "log"})
        _KINDS[kind].mark(panels[-1])
        if chart.panels:
            sheet.head(ax, place.names(relabel, in_full=True)[0])
    model = pieces[0].along.values.reset_index(drop=True)
    alike = all(piece.along.values.reset_index(drop=True).equals(model) for piece in pieces)
    for panel, piece in zip(panels, pieces, strict=True):
        ends = _range([panel] if first.free else panels, piece.chart.axis_spec, kind)
        _format_value_axis(panel, piece.chart, kind, ends, relabel)
        _format_position_axis(panel, kind, alike and len(panels) > 1, relabel)
    _legend(panels[0], first, series, kind, relabel, owner)


def draw(kind: str, charts: Sequence[Chart], look: PlotOptions) -> Drawn:
    """One figure with the panels of all these charts, which have the same series."""
    pieces, series = _split_panels(charts)
    _check_size(pieces, series, kind)
    size = _size(kind, pieces, len(series))
    sheet = Sheet(look, len(pieces), size, min(grid_columns(len(pieces)), int(_PAGE / size[0])))
    _draw_panels(sheet, pieces, series, kind, None)
    return sheet.finish()


def draw_within(sheet: Sheet, ax: Axes, kind: str, chart: Chart) -> None:
    """A chart of one panel, as part of a figure that has others."""
    _draw_panels(sheet, *_split_panels([chart]), kind, ax)
