"""The panels of one figure, with their titles, labels and legend. Lengths are in inches."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import is_color_like, to_hex
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from ordfit.data.naming import Given, Labels, Vocabulary
from ordfit.errors import OrdfitError, check_options
from ordfit.render.figures import lettering, palette
from ordfit.render.figures.lettering import PLAIN, SMALL, wrap

Drawn = Axes | Figure
"""What a plot returns: its axes, or its figure if it has several panels."""
Side = Literal["x", "y"]

MOST_PANELS = 60
LABEL_ROOM = 2.3
_MOST_ENTRIES = 14
_NOTE_LINES = 8
_PAD = 0.14


class PlotOptions(TypedDict, total=False):
    """The options of every plot."""

    ax: object
    """Axes, one for each panel or one to divide; or an empty Figure."""
    title: str | None
    labels: Given | Labels | None
    """Other words for variables, levels, and any other text in the figure."""
    colors: str | Sequence[str] | None
    """A colour for each series, or a colormap's name."""


def split_options(
    function: str, given: Mapping[str, object], *others: str
) -> tuple[PlotOptions, dict[str, object]]:
    """The options that belong to `PlotOptions`, and those among `others`. The rest are refused."""
    known = [*PlotOptions.__annotations__, *others]
    check_options(function, given, known)
    look: PlotOptions = {name: given[name] for name in given if name not in others}  # type: ignore[assignment]
    return look, {name: given[name] for name in given if name in others}


def labels_of(look: PlotOptions, known: Vocabulary | None = None) -> Labels:
    """The option `labels`, resolved against `known` unless a caller has done so."""
    given = look.get("labels")
    return given if isinstance(given, Labels) else Labels(given, known)


def _new_figure() -> Figure:
    """A pyplot figure in the main thread; elsewhere a bare one, as pyplot is not thread-safe."""
    if threading.current_thread() is not threading.main_thread():
        return Figure()
    from matplotlib import pyplot

    return pyplot.figure()


def _given_axes(given: object, count: int, shape: tuple[int, int]) -> list[Axes]:
    axes = list(np.ravel(np.array(given, dtype=object)))
    if not axes or not all(isinstance(ax, Axes) for ax in axes):
        raise OrdfitError(
            f"ax must be matplotlib Axes, a list of them or an empty Figure, not {given!r}."
        )
    if len(axes) >= count:
        return axes[:count]
    if len(axes) > 1 or (slot := axes[0].get_subplotspec()) is None:
        raise OrdfitError(f"This plot has {count} panels, but ax holds {len(axes)}. Give {count}.")
    grid = slot.subgridspec(*shape)
    axes[0].set_subplotspec(grid[0])
    return [axes[0], *(axes[0].figure.add_subplot(grid[place]) for place in range(1, count))]


class Sheet:
    """Panels to draw on. Text is fitted by `finish`, once the room for it is known."""

    def __init__(
        self,
        look: PlotOptions,
        count: int = 1,
        size: tuple[float, float] | None = None,
        columns: int = 0,
    ) -> None:
        """`size` is that of a panel without its labels, on a figure whose size is ours to set."""
        if count > MOST_PANELS:
            raise OrdfitError(
                f"That makes {count:,} panels; the limit is {MOST_PANELS}. Show fewer values."
            )
        self._look, self.relabel = look, labels_of(look)
        self.columns = min(count, columns or grid_columns(count))
        self._rows = math.ceil(count / self.columns)
        self._fitters: list[Callable[[], object]] = []
        self._legend: Legend | None = None
        self._size: tuple[float, float] | None = None
        given = look.get("ax")
        self._own = given is None
        given = _new_figure() if given is None else given
        self._whole = isinstance(given, Figure) and not given.axes
        self._gridded = self._whole or isinstance(given, Axes)
        if isinstance(given, Figure) and self._whole:
            given.set_layout_engine("constrained", w_pad=_PAD / 2, h_pad=_PAD / 2)
            grid = given.add_gridspec(self._rows, self.columns)
            self.axes = [given.add_subplot(grid[place]) for place in range(count)]
            if np.allclose(given.get_size_inches(), rcParams["figure.figsize"]):
                self._size = size or panel_size(count)
        else:
            self.axes = _given_axes(given, count, (self._rows, self.columns))
        self.figure: Figure = self.axes[0].figure.figure
        for ax in self.axes:
            ax.spines[["top", "right"]].set_visible(False)
            ax.spines[:].set_color(palette.GUIDE)
            ax.tick_params(labelsize=SMALL, color=palette.GUIDE)
            ax.set_axisbelow(True)

    def colours(self, default: Sequence[str]) -> list[str]:
        """The user's colours, as many as `default` has, or else those."""
        given, count = self._look.get("colors"), len(default)
        if given is None:
            return list(default)
        if isinstance(given, str) and given in colormaps and not is_color_like(given):
            return [to_hex(colormaps[given](spot)) for spot in np.linspace(0.1, 0.9, count)]
        listed: Sequence[Any] = [given] * count if is_color_like(given) else given
        if not np.iterable(listed) or len(listed) < count or not all(map(is_color_like, listed)):
            raise OrdfitError(
                f"colors must be a colormap's name or {count} colours, not {given!r}."
            )
        return [to_hex(colour) for colour in list(listed)[:count]]

    def outer(self, ax: Axes, side: Side) -> bool:
        """Whether `ax` is on the grid's edge, where the labels of a shared axis are shown."""
        place = self.axes.index(ax)
        edge = place + self.columns >= len(self.axes) if side == "x" else place % self.columns == 0
        return edge or not self._gridded

    def room(self, ax: Axes, side: Side) -> float:
        size = self._size or np.array(ax.bbox.size) / self.figure.dpi
        return float(size[0 if side == "x" else 1])

    def later(self, fitter: Callable[[], object]) -> None:
        """Defer `fitter` until the panels' size is known. It may run more than once."""
        self._fitters.append(fitter)

    def _fit(self, text: Text, words: str, ax: Axes, side: Side, note: str = "") -> None:
        size = SMALL if note else "medium"
        text.set(fontsize=size, **PLAIN)

        def fit() -> None:
            room = self.room(ax, side)
            lines = wrap(words, room, size), wrap(self.relabel.prose(note), room, size, _NOTE_LINES)
            text.set_text("\n".join(filter(None, lines)))

        self.later(fit)

    def name(self, ax: Axes, side: Side, words: str, note: str = "") -> None:
        """Title an axis, with any `note` on lines of its own."""
        self._fit(
            (ax.xaxis if side == "x" else ax.yaxis).label, self.relabel(words), ax, side, note
        )

    def head(self, ax: Axes, words: str, note: str = "") -> None:
        """Title a panel, with any `note` on lines of its own."""
        self._fit(ax.set_title(""), self.relabel(words), ax, "x", note)

    def ticks(
        self, ax: Axes, side: Side, places: ArrayLike, names: Sequence[str], on: Axis | None = None
    ) -> None:
        """Label the sorted `places` on a side of `ax`, or on the secondary axis `on`."""
        spots = np.asarray(places, dtype=float)
        axis = on or (ax.xaxis if side == "x" else ax.yaxis)
        fitter = lettering.label_columns if side == "x" else lettering.label_rows
        room = lettering.UPRIGHT_ROOM if side == "x" else LABEL_ROOM
        if not self._size:  # The figure cannot grow, so the names must leave room for the panel.
            room = min(room, max(0.5, 0.4 * self.room(ax, "y" if side == "x" else "x")))
        self.later(lambda: fitter(axis, spots, names, self.room(ax, side), room))

    def legend(
        self,
        handles: Sequence[Artist],
        names: Sequence[str],
        title: str = "",
        ax: Axes | None = None,
    ) -> None:
        """Add a legend to the right of the panels, or of `ax`. A long one is thinned evenly."""
        count = len(names) if len(names) <= 2 * _MOST_ENTRIES else _MOST_ENTRIES
        picks = np.linspace(0, len(names) - 1, count).round().astype(int)
        # matplotlib hides labels that start with an underscore, so the words go in afterwards.
        entries = [handles[pick] for pick in picks], ["entry"] * count
        if self._whole and ax is None and len(self.axes) > 1:
            legend = self.figure.legend(*entries, loc="outside right center", fontsize=SMALL)
            self._legend = legend
        else:
            owner = ax or self.axes[self.columns - 1 if self._gridded else -1]
            legend = owner.legend(
                *entries, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=SMALL
            )
            self._make_room_for(legend, owner)
        for text, pick in zip(legend.get_texts(), picks, strict=True):
            text.set(text=wrap(names[pick], 1.7, lines=3), **PLAIN)
        legend.set_title(wrap(self.relabel(title), 1.8))
        legend.get_title().set(fontsize=SMALL, fontweight="bold", **PLAIN)
        legend.set(frame_on=False, alignment="left")

    def _make_room_for(self, legend: Legend, ax: Axes) -> None:
        def fit() -> None:
            texts = [legend.get_title(), *legend.get_texts()]
            needed = legend.get_window_extent().height / self.figure.dpi
            if self._size:
                self._size = self._size[0], max(self._size[1], needed)
            elif needed > self.room(ax, "y"):
                for text in texts:
                    text.set_fontsize(max(5.0, 0.8 * float(text.get_fontsize())))

        def step_aside() -> None:
            """Move the legend past any labels on the right of the panel."""
            boxes = [child.get_tightbbox() for child in ax.child_axes]
            reach = max([0.0, *(box.x1 - ax.bbox.x1 for box in boxes if box)]) / self.figure.dpi
            legend.set_bbox_to_anchor((1, 0.5), offset_copy(ax.transAxes, self.figure, reach, 0))

        self._fitters = [fit, *self._fitters, step_aside]

    def _grow(self, size: tuple[float, float]) -> None:
        """Size the figure so that every panel has `size`, with its labels around it."""
        dpi, margins = self.figure.dpi, np.zeros((self._rows * self.columns, 4))
        self.figure.set_size_inches(size[0] * self.columns / 0.7, size[1] * self._rows / 0.7)
        for margin, ax in zip(margins, self.axes, strict=False):
            box = ax.get_tightbbox(for_layout_only=True) or ax.bbox
            margin[:] = np.abs(np.subtract(box.extents, ax.bbox.extents)) / dpi
        table = margins.reshape(self._rows, self.columns, 4)
        width = table[..., ::2].max(axis=0).sum() + self.columns * (size[0] + 1.3 * _PAD)
        height = table[..., 1::2].max(axis=1).sum() + self._rows * (size[1] + 1.3 * _PAD)
        if self._legend is not None:
            across, up = np.array(self._legend.get_window_extent().size) / dpi + _PAD
            width, height = width + across, max(height, up)
        self.figure.set_size_inches(width, height + 0.35 * bool(self.figure.get_suptitle()))

    def _arrange(self) -> None:
        """Lay out a user's figure once, without setting a layout engine on it."""
        engine = self.figure.get_layout_engine() or ConstrainedLayoutEngine()
        if all(ax.get_subplotspec() and ax.get_in_layout() for ax in self.axes):
            engine.execute(self.figure)

    def _check_labels(self) -> None:
        try:
            self.relabel.check()
        except OrdfitError:
            if self._own and self.figure.canvas.manager is not None:
                from matplotlib import pyplot

                pyplot.close(self.figure)
            raise

    def finish(self) -> Drawn:
        if title := self._look.get("title"):
            if len(self.axes) == 1:
                self.head(self.axes[0], title)
            else:
                room = self.columns * self.room(self.axes[0], "x")
                self.axes[0].figure.suptitle(wrap(str(title), room, "large"), **PLAIN)
        for _ in range(1 if self._size else 2):
            for fitter in self._fitters:
                fitter()
            if self._size:
                self._grow(self._size)
            else:
                self._arrange()
        self._check_labels()
        return self.axes[0] if len(self.axes) == 1 else self.figure


def grid_columns(count: int) -> int:
    return count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4


def panel_size(count: int) -> tuple[float, float]:
    """Sizes at which a figure about fills the width of a page."""
    return {1: (4.6, 3.0), 2: (2.7, 2.3), 3: (1.95, 1.8), 4: (1.6, 1.4)}[grid_columns(count)]
