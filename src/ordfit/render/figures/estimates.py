"""The picture of a table of estimates, in a form that suits its shape."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import pandas as pd

from ordfit.data.naming import Vocabulary
from ordfit.errors import OrdfitError, check_choice, listing
from ordfit.render.figures.chart import CURVE, MOST_BANDS, OBSERVED, STEPS, Chart, Key, ValueAxis
from ordfit.render.figures.charting import draw
from ordfit.render.figures.sheet import Drawn, PlotOptions, labels_of, split_options

KINDS = ("lines", "panels", "dots", "bars", "stacked", "diverging", "rows")
ROLES = ("x", "color", "panel")
_OUTPUTS = ("category", "quantile")
_FEW_ROWS = 12
_MOST_PANELS = 20


class Range(Protocol):
    """The values that a quantity can take."""

    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...
    @property
    def null(self) -> float | None: ...
    @property
    def transform(self) -> str: ...


class Result(Protocol):
    """The attributes of `Estimates` that drawing needs, without importing that class."""

    @property
    def frame(self) -> pd.DataFrame: ...
    @property
    def keys(self) -> tuple[str, ...]: ...
    @property
    def focal(self) -> tuple[str, ...]: ...
    @property
    def kind(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def quantity(self) -> str: ...
    @property
    def averaged(self) -> bool: ...
    @property
    def response(self) -> str: ...
    @property
    def category_name(self) -> str: ...
    @property
    def thresholds(self) -> pd.Series | None: ...
    @property
    def scale(self) -> Range: ...
    @property
    def margins(self) -> tuple[float, ...]: ...
    @property
    def compared(self) -> tuple[str, ...]: ...
    @property
    def vocabulary(self) -> Vocabulary: ...


def _is_checked(result: Result) -> bool:
    """Whether the data's own figures are beside the estimates."""
    return OBSERVED[1] in result.frame


def _bare_chart(result: Result) -> Chart:
    """A chart of the result with its value axis, but no position, colour or panels yet."""
    scale, cuts = result.scale, result.thresholds
    axis_spec = ValueAxis(
        result.quantity,
        scale.null,
        log=scale.transform == "log",
        shares=(scale.low, scale.high) == (0, 1),
        marks=() if cuts is None else list(zip(map(str, cuts.index), cuts, strict=True)),
    )
    if bounds := [(f"{b:g}", b) for b in result.margins if scale.low < b < scale.high]:
        axis_spec = replace(axis_spec, marks=bounds)
    category = result.category_name or result.response
    if result.type == "mean" and result.kind == "prediction":
        axis_spec = replace(axis_spec, name=f"Expected {result.response}")
    # A result marks a user's column that has the name of one of its own.
    words = {f"{name}_": name for name in (*STEPS, *_OUTPUTS)} | {"category": category}
    legend = ("Model", "Observed") * _is_checked(result)
    return Chart(result.frame, axis_spec, words=words, legend=legend, compared=result.compared)


def _focal(result: Result, sizes: dict[str, int]) -> tuple[list[str], bool]:
    """The keys that the call varied, and whether many single rows lie behind each combination."""
    focal = [name for name in result.focal if name not in STEPS and sizes[name] > 1]
    if result.averaged or not result.focal:
        return focal, False
    label, own = result.focal[-1], (*STEPS, *_OUTPUTS, *result.focal)
    others = [name for name in result.keys if name not in own and sizes[name] > 1]
    if not others and label != "row":
        return focal, False
    rest, count = [name for name in focal if name != label], sizes[label]
    few = (
        count <= _FEW_ROWS
        and not result.frame.duplicated([n for n in result.keys if n in own]).any()
    )
    # Rows that cross a few predictors in full are a grid, whoever made them.
    crossed = len(others) <= 3 and math.prod(sizes[name] for name in others) == count
    if crossed and not (few and label != "row") and len(Key.of(result.frame, others)) == count:
        return [*rest, *others], False
    return (focal, False) if few else (rest, True)


class _KeyRoles:
    """A result's key columns, classed to choose a kind of plot and the role of each column."""

    def __init__(self, result: Result) -> None:
        frame = result.frame
        self.sizes = {name: frame[name].nunique(dropna=False) for name in result.keys}
        self.focal, self.by_row = _focal(result, self.sizes)
        self.outputs = [name for name in _OUTPUTS if name in self.sizes]
        self.steps = [name for name in result.keys if name in STEPS]
        numeric = [n for n in self.focal if frame[n].dtype.kind in "iuf" and n != "row"]
        widest = max(numeric, key=self.sizes.__getitem__, default=None)
        self.number = widest if widest is not None and self.sizes[widest] > 2 else None
        if self.number:
            self.focal.sort(key=lambda name: name != self.number)
        self.step_count = len(Key.of(frame, self.steps))
        self.cells = len(frame) // math.prod(self.sizes[name] for name in self.focal[1:])

    def default_kind(self, result: Result) -> str:
        if self.by_row:
            return "rows"
        checked = _is_checked(result)
        if self.number:
            curves = math.prod(self.sizes[name] for name in self.outputs)
            crowded = (2 if checked else MOST_BANDS) < curves <= _MOST_PANELS
            apart = (
                crowded and self.step_count == 1 and (checked or self.sizes[self.number] > CURVE)
            )
            return "panels" if apart and len(self.focal) <= 2 else "lines"
        if not self.outputs:
            return "dots"
        if self.steps:
            return "dots" if self.cells <= 40 or self.step_count > 24 else "panels"
        if result.type != "prob" or checked:
            return "lines"
        return "bars" if self.cells <= 60 else "stacked" if _sums_to_one(result) else "dots"

    def roles(self, kind: str) -> tuple[list[str], list[str], list[str]]:
        """The keys for position, colour and panels."""
        focal, outputs, steps = self.focal, self.outputs, self.steps
        if kind == "rows":
            return (outputs, focal, steps) if outputs else (steps + focal[:1], focal[1:], [])
        if kind in ("stacked", "diverging"):
            split = 1 if self.number and kind == "stacked" else 2
            return steps + focal[:split], outputs, focal[split:]
        if kind == "panels" and outputs and focal and self.step_count == 1:
            return focal[:1], focal[1:], outputs
        if kind == "dots" or not (focal or outputs):
            if outputs and (steps or focal):
                return (
                    (steps, outputs, focal)
                    if self.step_count > 1
                    else (steps + focal[:1], outputs, focal[1:])
                )
            if self.step_count > 1:
                return steps, focal[:1], focal[1:]
            return steps + outputs + focal[:1], focal[1:2], focal[2:]
        if outputs and (not focal or (kind == "lines" and not self.number)):
            return outputs, focal[:1], steps + focal[1:]
        if outputs:
            return focal[:1], outputs, steps + focal[1:]
        if kind == "panels":
            return focal[:1], [], steps + focal[1:]
        return focal[:1], focal[1:2], steps + focal[2:]


def _sums_to_one(result: Result) -> bool:
    """Whether the figures are shares that add up to one over the categories."""
    if (result.kind, result.type) != ("prediction", "prob"):
        return False
    totals = result.frame["estimate"].to_numpy().reshape(-1, result.frame["category"].nunique())
    return not (abs(totals.sum(axis=1) - 1) > 1e-6).any()


def _assign_roles(
    roles: Sequence[list[str]], requested: dict[str, object], keys: Sequence[str]
) -> list[list[str]]:
    """Apply the user's x, color and panel. Displaced columns move to a role that is free."""
    wanted: dict[int, list[str]] = {}
    for place, role in enumerate(ROLES):
        if (request := requested.get(role)) is not None:
            wanted[place] = list(request) if isinstance(request, list | tuple) else [str(request)]
            for name in wanted[place]:
                check_choice(f"column for {role}", name, keys)
    taken = [name for names in wanted.values() for name in names]
    if len(set(taken)) < len(taken):
        raise OrdfitError(f"x, color and panel must name different columns, not {listing(taken)}.")
    cast = [wanted.get(p, [n for n in names if n not in taken]) for p, names in enumerate(roles)]
    for name in (name for place in wanted for name in roles[place] if name not in taken):
        cast[next((p for p in range(3) if not cast[p] and p not in wanted), 2)].append(name)
    return cast


def _check_no_overlap(frame: pd.DataFrame, keys: list[str], kind: str) -> None:
    """Refuse to draw different estimates in one place."""
    places = frame["estimate"].groupby(Key.of(frame, keys).codes)
    if not np.allclose(places.min(), places.max(), equal_nan=True):
        raise OrdfitError(
            f"This result has an estimate for each row, which kind={kind!r} cannot tell apart. "
            "Use kind='rows', or average the rows with the avg_ form of the call."
        )


def arrange(result: Result, kind: object = None, **requested: object) -> tuple[str, Chart]:
    """Choose the kind of plot for a result, unless it is given, and build its chart."""
    shape = _KeyRoles(result)
    kind = shape.default_kind(result) if kind is None else str(kind)
    check_choice("kind", kind, KINDS)
    if kind in ("stacked", "diverging", "rows") and _is_checked(result):
        raise OrdfitError(f"kind={kind!r} has no room for observed=True. Use 'lines' or 'bars'.")
    if kind in ("stacked", "diverging") and not _sums_to_one(result):
        raise OrdfitError(
            f"kind={kind!r} needs predicted probabilities of all the categories. "
            "Use 'lines' or 'dots'."
        )
    if kind == "rows" and not result.averaged and not shape.by_row:
        shape.focal = [name for name in shape.focal if name in result.focal[:-1]]
    along, series, panels = _assign_roles(shape.roles(kind), requested, result.keys)
    if kind != "rows" and shape.by_row:
        _check_no_overlap(result.frame, [*along, *series, *panels], kind)
    chart = replace(_bare_chart(result), along=along, series=series, panels=panels)
    if kind == "stacked" and along == [shape.number] and shape.sizes[along[0]] > _FEW_ROWS:
        return "areas", replace(
            chart, axis_spec=replace(chart.axis_spec, name="Cumulative probability")
        )
    if kind == "rows":
        chart = replace(chart, axis_spec=replace(chart.axis_spec, log=False))
    return "lines" if kind == "panels" else kind, chart


def _arranged(result: Result, options: Mapping[str, object]) -> tuple[str, Chart, PlotOptions]:
    look, own = split_options("plot", options, "kind", *ROLES)
    kind, chart = arrange(result, **own)
    look["labels"] = labels_of(look, result.vocabulary)
    return kind, chart, look


def draw_estimates(result: Result, **options: object) -> Drawn:
    """Draw estimates with their intervals.

    Args:
        kind: "lines", "panels" (one for each category), "dots", "bars", "stacked", "diverging", or
            "rows" for a dot diagram of the single rows' estimates.
        x, color, panel: the columns that give position, colour and panel.
        ax, title, labels, colors: as in every plot.
    """
    kind, chart, look = _arranged(result, options)
    return draw(kind, [chart], look)


def draw_reciprocals(result: Result, name: str, options: Mapping[str, object]) -> Drawn:
    """`draw_estimates`, on an axis whose ticks name one over the estimates."""
    kind, chart, look = _arranged(result, options)
    return draw(kind, [replace(chart, axis_spec=ValueAxis(name, 0.0, reciprocal=True))], look)
