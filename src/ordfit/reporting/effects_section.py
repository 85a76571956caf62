"""The report on what the predictors do to the answers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.data import label
from ordfit.effects import avg_comparisons, avg_predictions
from ordfit.effects.predictors import Predictors
from ordfit.errors import OrdfitError, listing
from ordfit.fitting.fit import Fit
from ordfit.messages import Message
from ordfit.render.tables import Table
from ordfit.render.tables.blocks import Heading
from ordfit.reporting import budget, pictures
from ordfit.reporting.across import MOST_ACROSS
from ordfit.reporting.page import Item
from ordfit.reporting.privacy import for_report, is_measurement, predictor_counts
from ordfit.reporting.publication import table
from ordfit.results.estimates import Estimates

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


def _apart(name: str, values: Floats) -> list[float]:
    if len(values) < 2:
        raise OrdfitError(
            f"So few rows differ in {name} that any comparison would show their own values."
        )
    return list(values.tolist())


def _steps(predictors: Predictors, name: str) -> list[list[float]]:
    """The values or codes to compare, each pair from low to high."""
    if levels := predictors[name].levels:
        base = predictors.reference(name)
        return [[base, code] for code in range(len(levels)) if code != base]
    spread = predictor_counts(predictors.fit, name)[1]
    ends = spread.rounded(predictors.quantiles(name, [0.25, 0.75]))
    if len(ends) < 2 or len(spread.values) == 2:
        ends = spread.quantiles([0, 1])
    return [_apart(name, ends)]


def _values(predictors: Predictors, name: str, count: int) -> list[float] | None:
    """Where to show a number: at its few values, or evenly over all but its extremes."""
    if not predictors[name].numeric:
        return None
    spread = predictor_counts(predictors.fit, name)[1]
    if len(spread.shared) == len(spread.values) <= count:
        return list(spread.values.tolist())
    shares = [0.1, 0.5, 0.9] if count == _PANEL_VALUES else [0.025, 0.975]
    spots = spread.rounded(predictors.quantiles(name, shares))
    shown = _apart(name, spots if len(spots) > 1 else spread.quantiles([0, 1]))
    return shown if count == _PANEL_VALUES else np.linspace(shown[0], shown[-1], count).tolist()


def _fitting_table(fit: Fit, result: Estimates) -> Table:
    """The result as a table, with the categories across the columns if the page has room."""
    return table(result, digits=3, across=None if len(fit.levels) <= _MOST_COLUMNS else [])


def _one_predictor(fit: Fit, name: str, options: dict[str, Any]) -> Iterator[Item]:
    predictors = Predictors(fit)
    if (levels := len(predictors[name].levels)) > _MOST_LEVELS:
        yield Message(
            "Its {count:,} levels are too many to show. {of.avg_comparisons(fit)} compares them.",
            count=levels,
        )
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


def _or_why_not(fit: Fit, items: Iterator[Item]) -> Iterator[Item]:
    try:
        yield from items
    except OrdfitError as error:
        yield Message("Not shown. {why}", why=for_report(error.message, fit))


def _only_answers(fit: Fit, options: dict[str, Any]) -> Iterator[Item]:
    yield "The model has no predictors, so there are no effects. This is what it predicts."
    rows = pd.DataFrame(index=range(1)) if fit.design is None else None
    yield _fitting_table(fit, avg_predictions(fit, rows, **options))


def effects_section(fit: Fit) -> Iterator[Item]:
    blueprint, names = fit.form.blueprint, Predictors(fit).names
    few = len(fit.levels) <= MOST_ACROSS and not is_measurement(fit)
    options: dict[str, Any] = {"type": "prob" if few else "mean"}
    if not names:
        yield from _or_why_not(fit, _only_answers(fit, options))
        return
    if fit.design is None:
        yield "Effects are averages over the fitted rows, which this model does not hold."
        return
    yield (
        "Each predictor is changed in turn while the others stay as observed, and the model's "
        "predictions are averaged. A number goes from about its lower to its upper quartile, or "
        "over most of its range if those are equal. "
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
        yield Message(
            "These are the formula's first {count} of {total:,} predictors. "
            "{of.avg_comparisons(fit)} gives them all.",
            count=len(shown),
            total=len(names),
        )
    for name in shown:
        yield Heading(name)
        yield from _or_why_not(fit, _one_predictor(fit, name, options))
    terms = (*blueprint.location.terms, *blueprint.nominal.terms, *blueprint.scale.terms)
    pairs = dict.fromkeys(term.variables for term in terms if len(term.variables) == 2)
    for pair in list(pairs)[:_MOST_INTERACTIONS]:
        yield Heading(f"{listing(pair)} together")
        yield from _or_why_not(fit, _interaction(fit, pair, options))
