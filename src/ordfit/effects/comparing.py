"""Comparisons of predictions at two values of a predictor, and slopes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, pairwise
from numbers import Real
from typing import Any, Literal, Unpack

import numpy as np

from ordfit.data.arguments import by_name, listed
from ordfit.data.labels import brief, difference
from ordfit.effects.averaging import Measure
from ordfit.effects.cases import Move
from ordfit.effects.notes import Wording
from ordfit.effects.predicting import prediction_scale
from ordfit.effects.predictors import Predictors
from ordfit.effects.request import Line, Options, Request
from ordfit.errors import OrdfitError, check_choice, refusal
from ordfit.fitting.fit import Fit
from ordfit.prediction.readout import whole_distribution
from ordfit.record.direction import direction
from ordfit.results.estimates import Estimates
from ordfit.results.trials import numbers_needed, win_odds
from ordfit.uncertainty import DIFFERENCE, PROBABILITY, RATIO, Scale

_STEPS = ("sd", "2sd", "iqr", "minmax")
_PAIRINGS = ("reference", "pairwise", "sequential")
_NUDGE = 1e-4


def _superiority(low: Any, high: Any) -> Any:
    return (high * (np.cumsum(low, axis=-1) - low / 2)).sum(axis=-1, keepdims=True)


_DIFFERENCE = Measure(lambda low, high: high - low)
_NONLINEAR = {
    "ratio": (lambda low, high: high / low, "ratio of {}"),
    "odds_ratio": (lambda low, high: high * (1 - low) / (low * (1 - high)), "odds ratio of {}"),
    "superiority": (_superiority, "probability of superiority"),
    "win_odds": (_superiority, "win odds"),
}
_RESTATED: dict[str, Callable[[Estimates], Estimates]] = {
    "win_odds": win_odds,
    "nnt": numbers_needed,
}
"""These transform a finished table, of superiority and of differences."""
_ROW_BY_ROW = ("mean_ratio", "mean_odds_ratio", "mean_superiority")
_COMPARISONS = ("difference", *_NONLINEAR, "nnt", *_ROW_BY_ROW)


def _span(predictors: Predictors, name: str, rule: str) -> tuple[float, float]:
    check_choice(f"step for {name}", rule, _STEPS)
    if rule in ("sd", "2sd"):
        centre, reach = predictors.mean(name), predictors.sd(name) / (2 if rule == "sd" else 1)
        return centre - reach, centre + reach
    low, high = predictors.quantiles(name, [0.25, 0.75] if rule == "iqr" else [0, 1])
    return low, high


def _pairs(predictors: Predictors, name: str, rule: object) -> list[tuple[float, float]]:
    """The values that a rule other than a step compares, each low then high."""
    variable = predictors[name]
    if isinstance(rule, str) and variable.numeric:
        return [_span(predictors, name, rule)]
    if isinstance(rule, str):
        check_choice(f"comparison for the factor {name}", rule, _PAIRINGS)
        codes, base = range(len(variable.levels)), predictors.reference(name)
        if rule == "reference":
            return [(base, code) for code in codes if code != base]
        return list(combinations(codes, 2) if rule == "pairwise" else pairwise(codes))
    values = predictors.encode(name, rule)
    if len(values) != 2:
        raise OrdfitError(f"To compare values of {name!r}, give two, as [low, high], not {rule!r}.")
    return [(values[0], values[1])]


def _contrasts(predictors: Predictors, name: str, rule: object, sign: str) -> Iterator[Line]:
    numeric = predictors[name].numeric
    if rule is None:
        rule = "reference" if not numeric else [0, 1] if predictors.is_indicator(name) else 1
    items = listed(rule)
    if isinstance(rule, list | tuple) and any(
        isinstance(item, list | tuple) or (numeric and isinstance(item, str)) for item in items
    ):
        for item in items:
            yield from _contrasts(predictors, name, item, sign)
    elif numeric and isinstance(rule, Real):
        (step,) = predictors.encode(name, rule)
        labels: dict[str, object] = {"term": name, "contrast": "+" * bool(step >= 0) + brief(step)}
        yield Line(labels, ((), (Move(name, "add", step),)))
    else:
        for pair in _pairs(predictors, name, rule):
            low, high = (predictors.words(name, value) for value in pair)
            origin = f" ({rule})" if numeric and isinstance(rule, str) else ""
            scenarios = tuple((Move(name, "set", value),) for value in pair)
            yield Line({"term": name, "contrast": difference(high, low, sign) + origin}, scenarios)


def _focal(request: Request, variables: object, names: list[str]) -> dict[str, object]:
    focal = dict.fromkeys(names) if variables is None else by_name("variables", variables)
    if not focal:
        raise OrdfitError("There is no predictor to vary. Slopes need a numeric one.")
    return {request.predictors[name].name: rule for name, rule in focal.items()}


def _measure(request: Request, comparison: str, averaged: bool) -> tuple[Measure, Scale, Wording]:
    check_choice("comparison", comparison, _COMPARISONS)
    readout, name = request.readout, comparison.removeprefix("mean_")
    low, high, *_ = prediction_scale(readout)
    if name == "difference" or (name == "nnt" and readout.probability):
        wording = Wording("comparison", averaged, "difference in {}")
        return _DIFFERENCE, Scale(low - high, high - low, 0.0), wording
    if readout.type == "latent" or (name in ("odds_ratio", "nnt") and not readout.probability):
        raise refusal(
            "{comparison=given} means nothing for {words!r}. Take a difference, or compare "
            "probabilities.",
            given=comparison,
            words=readout.type,
        )
    combine, pattern = _NONLINEAR[name]
    first = name != comparison
    order = (
        "Compared on each row, then averaged."
        if first
        else "Predictions are averaged, then compared."
    )
    wording = Wording("comparison", averaged, pattern, order * averaged)
    scale = RATIO if low >= 0 else Scale(null=1.0)
    if name in ("superiority", "win_odds"):
        request.readout = whole_distribution(request.fit.form)
        way = direction(request.fit.form.blueprint.response)
        answer = f"a {way.onward} answer{'' if way.rising else way.end}"
        chance = "odds" if name == "win_odds" else "chance"
        meaning = f"The {chance} of {answer} at a contrast's first value; ties count half."
        wording = replace(wording, meaning=f"{meaning} {wording.meaning}".strip(), single=True)
        scale = PROBABILITY._replace(null=0.5)
    return Measure(combine, False, first), scale, wording


def _compare(
    verb: str, fit: Fit, newdata: object, variables: object, comparison: str, options: Options
) -> Estimates:
    request = Request(verb, fit, newdata, options)
    measure, scale, wording = _measure(
        request, comparison, verb.startswith("avg") or bool(request.by)
    )
    if wording.single and (options.get("type") not in (None, "prob") or options.get("categories")):
        raise OrdfitError(
            "Superiority and win odds compare whole distributions. Leave out type and categories."
        )
    sign = (
        "-"
        if comparison == "difference"
        else "vs"
        if wording.single or comparison == "nnt"
        else "/"
    )
    focal = _focal(request, variables, request.predictors.names).items()
    lines = [
        line for name, rule in focal for line in _contrasts(request.predictors, name, rule, sign)
    ]
    result = request.run(lines, measure, scale, wording)
    return _RESTATED[comparison](result) if comparison in _RESTATED else result


def comparisons(
    fit: Fit,
    newdata: object = None,
    *,
    variables: object = None,
    comparison: str = "difference",
    **options: Unpack[Options],
) -> Estimates:
    """For each row, the change in its prediction with one predictor. See also `predictions`.

    Args:
        variables: a name, a list of names, or a dict from names to rules; by default, all.
            For a number: a step (1 by default, but from 0 to 1 for a 0/1 column), "sd" (the mean ±
            half an SD), "2sd", "iqr", "minmax" or `[low, high]`. For a factor: "reference" (the
            default), "pairwise", "sequential" or `[low, high]`. A list that holds named rules or
            pairs gives each in turn.
        comparison: "difference", "ratio", "odds_ratio", or "superiority": the chance of a higher
            answer, ties counting half. "win_odds" is that chance as odds, and "nnt" the number
            needed to treat: one over a difference in probability. These compare average
            predictions. "mean_ratio", "mean_odds_ratio" and "mean_superiority" compare on each
            row and then average.
    """
    return _compare("comparisons", fit, newdata, variables, comparison, options)


def avg_comparisons(
    fit: Fit,
    newdata: object = None,
    *,
    variables: object = None,
    comparison: str = "difference",
    **options: Unpack[Options],
) -> Estimates:
    """`comparisons` averaged over the rows, with the same arguments."""
    return _compare("avg_comparisons", fit, newdata, variables, comparison, options)


def _nudges(request: Request, name: str) -> Line:
    """A central difference. Under a root or logarithm, the step shrinks towards zero."""
    predictors = request.predictors
    if not predictors[name].numeric:
        raise OrdfitError(f"{name!r} is a factor and has no slope. Use comparisons for it.")
    unit = (predictors.sd(name) if predictors.has_sample(name) else 0.0) or 1.0
    kind: Literal["nudge", "nudge_relative"] = (
        "nudge_relative" if predictors.is_under_root(name) else "nudge"
    )
    scenarios = tuple((Move(name, kind, side * _NUDGE * unit),) for side in (-1, 1))
    return Line({"term": name, "contrast": "dY/dX"}, scenarios)


def _slopes(verb: str, fit: Fit, newdata: object, variables: object, options: Options) -> Estimates:
    request = Request(verb, fit, newdata, options)
    if request.readout.type == "quantile":
        raise OrdfitError("A quantile moves in steps and has no slope. Use comparisons for it.")
    numeric = [name for name in request.predictors.names if request.predictors[name].numeric]
    focal = _focal(request, variables, numeric)
    if any(rule is not None for rule in focal.values()):
        raise OrdfitError(
            "A slope takes no step: give only names in variables, or use comparisons."
        )
    wording = Wording(
        "slope", verb.startswith("avg"), "slope of {}", "Slopes are per unit of the predictor."
    )
    return request.run([_nudges(request, name) for name in focal], _DIFFERENCE, DIFFERENCE, wording)


def slopes(
    fit: Fit, newdata: object = None, *, variables: object = None, **options: Unpack[Options]
) -> Estimates:
    """For each row, the derivative of its prediction in each of the numeric `variables`.

    The derivative runs through every term that reads the predictor. See also `predictions`.
    """
    return _slopes("slopes", fit, newdata, variables, options)


def avg_slopes(
    fit: Fit, newdata: object = None, *, variables: object = None, **options: Unpack[Options]
) -> Estimates:
    """`slopes` averaged over the rows, with the same arguments."""
    return _slopes("avg_slopes", fit, newdata, variables, options)
