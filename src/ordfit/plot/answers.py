"""The data themselves: how often each answer was given, and how the predictors are spread."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ordfit.arrays import Floats, Ints
from ordfit.data import to_pandas
from ordfit.data.arguments import by_name
from ordfit.data.columns import Column, read_columns
from ordfit.data.rows import usable_rows
from ordfit.errors import OrdfitError, check_choice
from ordfit.fitting.fit import Fit
from ordfit.plot.labelling import labelled
from ordfit.plot.tallies import FEW_VALUES, as_groups, read_answers, tallied
from ordfit.plot.units import groupings, owner
from ordfit.render.figures import palette
from ordfit.render.figures.chart import Chart, Key, ValueAxis
from ordfit.render.figures.charting import draw
from ordfit.render.figures.scales import plain_numbers
from ordfit.render.figures.sheet import Drawn, PlotOptions, Sheet, split_options

_MOST_BARS = 30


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
        answers = read_answers(source, response, levels, weights)
        scale = answers.response
        if scale.numeric and len(scale.levels) > _MOST_BARS:
            sheet, column = Sheet(look), Column(scale.name, "number", scale.levels[answers.codes])
            _distribution(sheet, sheet.axes[0], column, answers.weights)
            return sheet.finish()
    frame, groups, words = tallied(source, response, by, levels, weights)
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
    frame, groups, words = tallied(source, response, by, levels, weights)
    if sort and groups:
        first = Key.of(frame, groups[:1])
        ranks = np.bincount(first.codes, frame["n"] * frame["category"].cat.codes)
        order = np.argsort(-ranks / np.bincount(first.codes, frame["n"]), kind="stable")
        frame[groups[0]] = pd.Categorical(
            frame[groups[0]].tolist(), first.values.iloc[order, 0].tolist()
        )
    frame = frame.assign(estimate=frame["share"])
    axis_spec = ValueAxis("Share of answers", shares=True, percent=True)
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
        fitted = read_answers(source, None, None, weights)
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
        people = as_groups(read(frame, [person])[person], True).codes.astype(np.int32)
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
