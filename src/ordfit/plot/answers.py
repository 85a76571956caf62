"""The data themselves: how often each answer was given, and how the predictors are spread."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ordfit import limits
from ordfit.arrays import Floats, Ints
from ordfit.data import Response, label, to_pandas
from ordfit.data.arguments import by_name
from ordfit.data.columns import Column, read_columns
from ordfit.data.response import settle_response
from ordfit.data.rows import usable_rows
from ordfit.errors import OrdfitError, caution, check_choice, listing
from ordfit.fitting.fit import Fit
from ordfit.messages import Message
from ordfit.plot.labelling import labelled
from ordfit.plot.units import groupings, owner
from ordfit.record.sample import case_weights
from ordfit.render.figures import palette
from ordfit.render.figures.chart import Chart, Key, ValueAxis
from ordfit.render.figures.charting import draw
from ordfit.render.figures.scales import plain_numbers
from ordfit.render.figures.sheet import Drawn, PlotOptions, Sheet, split_options

FEW_VALUES = 12
"""A number with more distinct values is binned, or shown along an axis."""
_MOST_BARS = 30


class _Answers(NamedTuple):
    response: Response
    codes: Ints
    weights: Floats | None
    frame: pd.DataFrame
    read: Callable[[pd.DataFrame, list[str]], dict[str, Column]] = read_columns
    """Gives columns of the frame, with a fit's factors in the fit's order."""


def _answers(source: object, response: object, levels: object, weights: object) -> _Answers:
    if isinstance(source, Fit):
        design = source.stacked.fitted_design("A plot of the data")
        own = design.blueprint.response
        if response not in (None, own.name) or levels is not None or weights is not None:
            raise OrdfitError(
                "A fit has its own response, levels and weights. Name groups with by=, or pass "
                "the data in place of the fit."
            )
        return _Answers(own, design.y, case_weights(design), design.frame, design.blueprint.columns)
    if not isinstance(response, str):
        raise OrdfitError(f"Name the column of answers after the data, not {response!r}.")
    rows, cautions = (
        usable_rows(to_pandas(source), [response], {"weights": weights}),
        list[Message](),
    )
    found, codes = settle_response(
        rows.columns[response], rows.frame.index, levels, False, cautions
    )
    for message in cautions:
        caution(message)
    return _Answers(found, codes, rows.weights("weights"), rows.frame)


def _categorical(codes: ArrayLike, values: Iterable[object]) -> pd.Categorical:
    dtype = pd.CategoricalDtype(pd.Index(list(values)), ordered=True)
    return pd.Categorical.from_codes(np.asarray(codes), dtype=dtype)


def _bands(values: Floats, count: int) -> pd.Categorical:
    """Numbers cut at their quantiles, each band named by its range."""
    edges = np.unique(np.nanquantile(values, np.linspace(0, 1, count + 1), method="lower"))
    digits = next(n for n in range(3, 18) if len({f"{e:.{n}g}" for e in edges}) == len(edges))
    ends = [label(round(e) if abs(e) >= 10**digits else float(f"{e:.{digits}g}")) for e in edges]
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges[1:-1], values))
    names = [f"{low} to {high}" for low, high in pairwise(ends)] or ends
    return _categorical(codes, names)


def _groups(column: Column, labelled: bool) -> pd.Categorical:
    """A column's values as groups. A missing one has the code −1."""
    present = np.ones(len(column.values), dtype=bool) if column.missing is None else ~column.missing
    own, values = column.take(present).coded()
    if column.levels is None and len(values) > FEW_VALUES and not labelled:
        return _bands(np.where(present, column.values, np.nan), 5)
    codes = np.full(len(present), -1)
    codes[present] = own
    return _categorical(codes, values.tolist())


def _tally(answers: _Answers, by: list[str], labelled: set[str]) -> pd.DataFrame:
    """Every category's count `n` and share in each group. Rows with no group are left out."""
    codes, levels = answers.codes, pd.Index(answers.response.levels)
    if len(levels) > limits.DISCRETE_CATEGORIES and answers.response.numeric:
        bands = _bands(answers.response.levels[codes].astype(float), 7)
        codes, levels = bands.codes, bands.categories
    columns = answers.read(answers.frame, by)
    groups = pd.DataFrame(
        {f"by {name}": _groups(columns[name], name in labelled) for name in by}, range(len(codes))
    )
    kept = groups.notna().all(axis=1).to_numpy()
    if not kept.any():
        raise OrdfitError(f"No row has both an answer and a value of {listing(by)}.")
    key, weights = Key.of(groups[kept], list(groups.columns)), answers.weights
    cells = key.codes * len(levels) + codes[kept]
    table = np.bincount(cells, None if weights is None else weights[kept], len(key) * len(levels))
    totals = table.reshape(len(key), -1).sum(axis=1).repeat(len(levels))
    category = _categorical(np.tile(range(len(levels)), len(key)), levels)
    frame = key.values.iloc[np.arange(len(key)).repeat(len(levels))].reset_index(drop=True)
    return frame.assign(category=category, n=table, share=table / totals)


def _tallied(
    source: object, response: object, by: object, levels: object, weights: object
) -> tuple[pd.DataFrame, list[str], dict[str, str]]:
    """The tally, the columns of its groups, and the words for its columns."""
    names, labelled = list(by_name("by", by)), set[str]()
    if isinstance(source, Fit):
        blueprint = source.form.blueprint
        labelled = set(blueprint.grouping)
        labelled |= {name for name, found in blueprint.variables.items() if not found.numeric}
    words = {f"by {name}": name for name in names}
    if not isinstance(response, list | tuple | pd.Index):
        answers = _answers(source, response, levels, weights)
        return (
            _tally(answers, names, labelled),
            list(words),
            words | {"category": answers.response.name},
        )
    items = {
        item: _answers(source, item, levels, weights) for item in by_name("items", list(response))
    }
    if not items:
        raise OrdfitError("Name at least one column of answers.")
    scales = [item.response for item in items.values()]
    common = max(scales, key=lambda scale: len(scale.levels)).levels.tolist()
    if all(scale.numeric and not scale.declared for scale in scales):
        common = sorted({level for scale in scales for level in scale.levels.tolist()})
    frames = []
    for name, item in items.items():
        own = item.response.levels.tolist()
        if [level for level in common if level in own] != own:
            raise OrdfitError(
                f"The item {name!r} has the categories {listing(own)}, but others have "
                f"{listing(common)}. Give their one order with levels=[...]."
            )
        codes = np.array([common.index(level) for level in own], dtype=np.int32)[item.codes]
        scale = Response(name, np.asarray(pd.Index(common)), True)
        frames.append(
            _tally(item._replace(response=scale, codes=codes), names, labelled).assign(term=name)
        )
    return pd.concat(frames, ignore_index=True), ["term", *words], words | {"category": "Answer"}


@labelled
def counts(
    source: object,
    response: object = None,
    *,
    by: object = None,
    levels: object = None,
    weights: object = None,
    **look: Unpack[PlotOptions],
) -> Drawn:
    """How often each category was chosen, empty ones included. A continuous response is binned.

    Args:
        source: a fit, or data.
        response: with data, the column of answers, or a list of items on one scale.
        by: columns whose groups get a panel each. A number with many values is cut into fifths.
        levels, weights: with data, as in `of.fit`.
    """
    split_options("counts", look)
    if by is None and not isinstance(response, list | tuple | pd.Index):
        answers = _answers(source, response, levels, weights)
        scale = answers.response
        if scale.numeric and len(scale.levels) > _MOST_BARS:
            sheet, column = Sheet(look), Column(scale.name, "number", scale.levels[answers.codes])
            _distribution(sheet, sheet.axes[0], column, answers.weights)
            return sheet.finish()
    frame, groups, words = _tallied(source, response, by, levels, weights)
    chart = Chart(
        frame.assign(estimate=frame["n"]), ValueAxis("Count"), ["category"], (), groups, words
    )
    return draw("bars", [chart], look)


@labelled
def shares(
    source: object,
    response: object = None,
    *,
    by: object = None,
    kind: str = "stacked",
    sort: bool = False,
    levels: object = None,
    weights: object = None,
    **look: Unpack[PlotOptions],
) -> Drawn:
    """Each category's share of the answers, by group or item. See also `counts`.

    Args:
        kind: "stacked", "grouped", or "diverging" from the middle of the scale.
        sort: put the groups or items with the highest mean rank first.
    """
    split_options("shares", look)
    check_choice("kind", kind, ("stacked", "grouped", "diverging"))
    frame, groups, words = _tallied(source, response, by, levels, weights)
    if sort and groups:
        first = Key.of(frame, groups[:1])
        ranks = np.bincount(first.codes, frame["n"] * frame["category"].cat.codes)
        order = np.argsort(-ranks / np.bincount(first.codes, frame["n"]), kind="stable")
        frame[groups[0]] = pd.Categorical(
            frame[groups[0]].tolist(), first.values.iloc[order, 0].tolist()
        )
    frame, axis_spec = (
        frame.assign(estimate=frame["share"]),
        ValueAxis("Share of answers", shares=True, percent=True),
    )
    along, series = (
        (groups[:1], ["category"]) if groups or kind != "grouped" else (["category"], [])
    )
    chart = Chart(frame, axis_spec, along, series, groups[1:], words)
    return draw("bars" if kind == "grouped" else kind, [chart], look)


def _distribution(
    sheet: Sheet, ax: Axes, column: Column, weights: Floats | None, count: str = ""
) -> None:
    """Bars for a factor or a few numbers, and else a histogram. `count` says what is counted."""
    present = column.present
    column, weights = column.take(present), None if weights is None else weights[present]
    (codes, values), (colour,) = column.coded(), sheet.colours([palette.ACCENT])
    if not len(values) or (column.levels is None and not np.isfinite(values).all()):
        raise OrdfitError(f"{column.name!r} is empty or has infinite values. Leave it out.")
    totals = np.bincount(codes, weights)
    if column.levels is None and len(values) > FEW_VALUES:
        span, bins = float(np.ptp(values)), int(np.clip(2 * len(codes) ** (1 / 3), 8, 50))
        edges = np.histogram_bin_edges(values.astype(float), bins)
        if (values % 1 == 0).all():  # Each bin then holds equally many whole numbers.
            step = np.ceil(span / bins)
            edges = values[0] - 0.5 + step * np.arange(span // step + 2)
        ax.hist(values, edges.tolist(), weights=totals, color=colour, edgecolor="white", lw=0.4)
        plain_numbers(ax, "x", sheet)
    else:
        if len(values) > 2 * _MOST_BARS:
            ax.stairs(totals, np.arange(len(values) + 1) - 0.5, fill=True, color=colour)
        else:
            ax.bar(np.arange(len(values)), totals, 0.7, color=colour)
        ax.set_xlim(-0.6, len(values) - 0.4)
        names = Key(np.arange(len(values)), pd.DataFrame({column.name: values})).names(
            sheet.relabel
        )
        sheet.ticks(ax, "x", np.arange(len(values)), names)
    plain_numbers(ax, "y", sheet, whole=True)
    ax.grid(axis="y", color=palette.FAINT, linewidth=0.7)
    sheet.name(ax, "x", column.name)
    if count or sheet.outer(ax, "y"):
        sheet.name(ax, "y", count or "Count")


def _once_each(
    column: Column, groups: Ints, weights: Floats | None
) -> tuple[Column, Floats | None]:
    """A column's one value in each of `groups`, with the mean of the group's weights."""
    present = column.present
    _, firsts, codes = np.unique(groups[present], return_index=True, return_inverse=True)
    each = replace(column, values=column.values[present][firsts], missing=None)
    if weights is None:
        return each, None
    means = np.bincount(codes, weights[present]) / np.bincount(codes)
    return each, means / means.mean()


@labelled
def predictors(
    source: object,
    variables: object = None,
    *,
    weights: object = None,
    person: str | None = None,
    **look: Unpack[PlotOptions],
) -> Drawn:
    """The distribution of each predictor, in its original units.

    One that never varies within a fit's groups, such as a person's age, is counted once a group.

    Args:
        source: a fit, or data.
        variables: columns of the data. By default a fit's predictors, or all the data's columns.
        weights: with data, as in `of.fit`.
        person: a column that identifies people. With data, by default `person`, as `of.stack` has.
    """
    split_options("predictors", look)
    if isinstance(source, Fit):
        fitted = _answers(source, None, None, weights)
        frame, counted, every = fitted.frame, fitted.weights, list(source.form.blueprint.variables)
        design, read = source.stacked.fitted_design("A plot of the data"), fitted.read
        groups, sampled = groupings(design), design.sampling_weights
    else:
        rows = usable_rows(to_pandas(source), [], {"weights": weights})
        frame, counted = rows.frame, rows.weights("weights")
        every = [str(name) for name in frame if not (isinstance(weights, str) and name == weights)]
        groups, sampled, read = {}, None, read_columns
        person = "person" if person is None and "person" in every else person
        every = [name for name in every if name != person]
    if person is not None:
        people = _groups(read(frame, [person])[person], True).codes.astype(np.int32)
        # A row with no id is a person of its own.
        groups[person] = np.where(people < 0, people.max() + np.cumsum(people < 0), people)
    if not (names := list(by_name("variables", variables)) or every):
        raise OrdfitError("The model has no predictors. Name columns of its data with variables=.")
    columns, sheet = read(frame, names), Sheet(look, len(names))
    owners = {name: owner(column, groups) for name, column in columns.items()}
    for ax, column in zip(sheet.axes, columns.values(), strict=True):
        if (unit := owners[column.name]) is None:
            _distribution(sheet, ax, column, counted, "Count of rows" * any(owners.values()))
        else:
            each = _once_each(column, groups[unit], sampled)
            _distribution(sheet, ax, *each, f"Count, once per {sheet.relabel(unit)}")
    return sheet.finish()
