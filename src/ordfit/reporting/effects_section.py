"""The report on what the predictors do to the answers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ordfit.data import label
from ordfit.data.quotations import anonymous
from ordfit.effects import avg_comparisons, avg_predictions
from ordfit.effects.predictors import Predictors
from ordfit.effects.result import Estimates
from ordfit.errors import OrdfitError, listing
from ordfit.fitting.record import Fit
from ordfit.reporting import budget, pictures
from ordfit.reporting.across import MOST_ACROSS
from ordfit.reporting.page import Item
from ordfit.reporting.publication import table
from ordfit.tables import Table
from ordfit.tables.blocks import Heading

_MOST_PREDICTORS = 6
_MOST_INTERACTIONS = 3
_MOST_LEVELS = 12
_MOST_PANELS = 6
_MOST_SENTENCES = 4
_MOST_COLUMNS = 5
_CURVE_POINTS = 15
_PANEL_VALUES = 3


def _change(result: Estimates, row: "pd.Series[Any]") -> str:
    points = result.type == "prob"
    size, low, high = (
        f"{100 * value:.1f}" if points and abs(value) >= 5e-4 else f"{value * 100**points:.3g}"
        for value in (abs(row["estimate"]), row["conf_low"], row["conf_high"])
    )
    side = "higher" if row["estimate"] > 0 else "lower"
    what = (
        f"the chance of {result.response} = {label(row['category'])} changes most: it is {size} "
        f"percentage points {side}"
        if points
        else f"the mean of {result.response} is {size} {side}"
    )
    if np.isnan(row["conf_low"]):
        return what
    doubt = ", which includes no change" * bool(row["conf_low"] <= 0 <= row["conf_high"])
    return f"{what} (95% interval of the change {low} to {high}{doubt})"


def _in_words(result: Estimates, contrasts: list[str]) -> Iterator[str]:
    """A sentence on each of the first contrasts, which are given in words."""
    each = len(result.frame) // len(contrasts)
    for place, words in enumerate(contrasts[:_MOST_SENTENCES]):
        rows = result.frame.iloc[place * each : (place + 1) * each].dropna(subset="estimate")
        if rows.empty:
            yield f"The data do not determine the effect of {words}."
        else:
            yield f"With {words}, {_change(result, rows.iloc[rows['estimate'].abs().argmax()])}."


def _steps(predictors: Predictors, name: str) -> list[list[float]]:
    """The values or codes to compare, each pair from low to high."""
    if levels := predictors[name].levels:
        base = predictors.reference(name)
        return [[base, code] for code in range(len(levels)) if code != base]
    quartiles = predictors.quantiles(name, [0.25, 0.75])
    narrow = not np.ptp(quartiles) or predictors.few_values(name, 2) is not None
    return [(predictors.quantiles(name, [0, 1]) if narrow else quartiles).tolist()]


def _values(predictors: Predictors, name: str, count: int) -> list[float] | None:
    """Where to show a number: at its few values, or evenly over all but its extremes."""
    if not predictors[name].numeric:
        return None
    if (few := predictors.few_values(name, count)) is not None:
        return list(few.tolist())
    if count == _PANEL_VALUES:
        return list(np.unique(predictors.quantiles(name, [0.1, 0.5, 0.9])).tolist())
    low, high = predictors.quantiles(name, [0.025, 0.975])
    return list(np.unique(np.linspace(low, high, count)).tolist())


def _fitting_table(fit: Fit, result: Estimates) -> Table:
    """With the categories across the columns, if the page has room for them."""
    return table(result, digits=3, across=None if len(fit.levels) <= _MOST_COLUMNS else [])


def _one_predictor(fit: Fit, name: str, options: dict[str, Any]) -> Iterator[Item]:
    predictors = Predictors(fit)
    if (levels := len(predictors[name].levels)) > _MOST_LEVELS:
        yield f"Its {levels:,} levels are too many to show. of.avg_comparisons(fit) compares them."
        return
    steps = _steps(predictors, name)
    change = avg_comparisons(fit, variables={name: "reference" if levels else steps}, **options)
    words = ([predictors.words(name, value) for value in step] for step in steps)
    yield " ".join(_in_words(change, [f"{name} = {high} rather than {low}" for low, high in words]))
    yield _fitting_table(fit, change)
    values = {name: _values(predictors, name, _CURVE_POINTS)}
    yield from pictures.predictions(avg_predictions(fit, variables=values, **options))


def _interaction(fit: Fit, pair: tuple[str, ...], options: dict[str, Any]) -> Iterator[Item]:
    predictors = Predictors(fit)
    first, second = sorted(pair, key=lambda name: predictors.few_values(name, 3) is not None)
    if (
        len(predictors[first].levels) > _MOST_LEVELS
        or len(predictors[second].levels) > _MOST_PANELS
    ):
        yield "There are too many combinations of levels to show."
        return
    values = {
        first: _values(predictors, first, _CURVE_POINTS),
        second: _values(predictors, second, _PANEL_VALUES),
    }
    yield (
        f"The effect of {first} may depend on {second}, and the comparisons above average over "
        "that. This shows them together."
    )
    yield from pictures.predictions(avg_predictions(fit, variables=values, **options))


def _or_reason(items: Iterator[Item]) -> Iterator[Item]:
    try:
        yield from items
    except OrdfitError as error:
        yield f"Not shown. {anonymous(str(error))}"


def _only_answers(fit: Fit, options: dict[str, Any]) -> Iterator[Item]:
    yield "The model has no predictors, so there are no effects. This is what it predicts."
    rows = pd.DataFrame(index=range(1)) if fit.design is None else None
    yield _fitting_table(fit, avg_predictions(fit, rows, **options))


def effects_section(fit: Fit) -> Iterator[Item]:
    blueprint, names = fit.form.blueprint, Predictors(fit).names
    options: dict[str, Any] = {"type": "prob" if len(fit.levels) <= MOST_ACROSS else "mean"}
    if not names:
        yield from _or_reason(_only_answers(fit, options))
        return
    if fit.design is None:
        yield "Effects are averages over the fitted rows, which this model does not hold."
        return
    yield (
        "Each predictor is changed in turn while the others stay as observed, and the model's "
        "predictions are averaged. A number goes from its lower to its upper quartile, or over its "
        "range if it has two values or equal quartiles. "
        "These are associations unless the design makes them causal."
    )
    if (rows := budget.rows_to_average(fit)) is not None:
        options["newdata"] = rows
        yield (
            f"To keep this page quick, the averages are over a random sample of "
            f"{len(rows):,} of the {len(fit.design.y):,} rows, called newdata below."
        )
    shown = names[:_MOST_PREDICTORS]
    if len(names) > len(shown):
        yield (
            f"These are the formula's first {len(shown)} of {len(names):,} predictors. "
            "of.avg_comparisons(fit) gives them all."
        )
    for name in shown:
        yield Heading(name)
        yield from _or_reason(_one_predictor(fit, name, options))
    terms = (*blueprint.location.terms, *blueprint.nominal.terms, *blueprint.scale.terms)
    pairs = dict.fromkeys(term.variables for term in terms if len(term.variables) == 2)
    for pair in list(pairs)[:_MOST_INTERACTIONS]:
        yield Heading(f"{listing(pair)} together")
        yield from _or_reason(_interaction(fit, pair, options))
