"""Predictions against the predictors, and the average effect of each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ordfit.data import to_pandas
from ordfit.data.arguments import by_name, check_flag
from ordfit.effects import avg_comparisons, avg_predictions
from ordfit.effects.predictors import Predictors
from ordfit.effects.request import Options
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit, check_fit
from ordfit.plot.labelling import labelled
from ordfit.plot.observed import with_observed
from ordfit.render.figures.chart import CURVE
from ordfit.render.figures.charting import draw
from ordfit.render.figures.estimates import ROLES, arrange, draw_estimates
from ordfit.render.figures.sheet import Drawn, PlotOptions, split_options
from ordfit.results.estimates import Estimates

VERB_OPTIONS = ("newdata", *(name for name in Options.__annotations__ if name != "by"))
_MOST_POINTS, _FEWEST_POINTS = 121, 41
_CURVE_CELLS = 1_000_000
"""What a curve may cost, which leaves a large sample with fewer points."""
_MOST_CATEGORIES = 20
_DRAWN_ROWS = 2_000_000
_FEWEST_DRAWS = 500


def axis_values(predictors: Predictors, name: str) -> list[object]:
    """Every value of a predictor that has few, or else steps over its range."""
    values = predictors.few_values(name, CURVE)
    if values is None:
        # Half of the steps follow the rows, which keeps the curve fine along a skewed predictor.
        fit = predictors.fit
        cost = max(fit.sample.rows, 1) * max(fit.uncertainty.draw_count // 20, 5)
        points = int(np.clip(_CURVE_CELLS // cost, _FEWEST_POINTS, _MOST_POINTS))
        shares = np.linspace(0, 1, 5 * points)
        spots = predictors.quantiles(name, shares)
        progress = shares + (spots - spots[0]) / np.ptp(spots)
        values = np.unique(np.interp(np.linspace(0, 2, points), progress, spots))
    return list(np.asarray(predictors.decode(name, values)).tolist())


def group_values(predictors: Predictors, name: str) -> list[object]:
    """Every value of a predictor that has few, or else its 10th, 50th and 90th percentile."""
    values = predictors.few_values(name, 5)
    if values is None:
        values = np.unique(predictors.quantiles(name, [0.1, 0.5, 0.9]))
    return list(np.asarray(predictors.decode(name, values)).tolist())


def settings(fit: Fit, variables: object, by: object, newdata: object = None) -> dict[str, object]:
    """The values of each predictor: the first runs along the axis, and the rest make groups."""

    predictors = Predictors(fit, None if newdata is None else to_pandas(newdata))
    wanted, groups = by_name("variables", variables), by_name("by", by)
    if both := wanted.keys() & groups.keys():
        raise OrdfitError(f"{both.pop()!r} is in both variables and by. Choose one.")
    chosen: dict[str, object] = {}
    for name, values in (wanted | groups).items():
        spread = axis_values if wanted and not chosen else group_values
        chosen[name] = spread(predictors, predictors[name].name) if values is None else values
    return chosen


def verb_options(options: Mapping[str, object]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options for the verb, and those for the form of its picture."""
    form = {name: value for name, value in options.items() if name in ("kind", *ROLES)}
    return {name: value for name, value in options.items() if name not in form}, form


def _with_fewer_draws(fit: Fit) -> Fit:
    """A curve averages every row under every draw at each point. A picture needs fewer draws."""
    count = max(_FEWEST_DRAWS, _DRAWN_ROWS // max(fit.sample.rows, 1))
    return replace(fit, uncertainty=fit.uncertainty.thinned(count))


def draw_predictions(
    fit: Fit, variables: object, by: object, look: PlotOptions, options: Mapping[str, Any]
) -> Drawn:
    """Average predictions against the first of `variables`, or against each predictor in turn."""
    verb, form = verb_options(options)
    check_flag("observed", observed := verb.pop("observed", False))

    def predict(focal: object) -> Estimates:
        chosen = settings(fit, focal, by, verb.get("newdata"))
        curve = any(isinstance(values, list) and len(values) > CURVE for values in chosen.values())
        found = avg_predictions(_with_fewer_draws(fit) if curve else fit, variables=chosen, **verb)
        return with_observed(found, fit, chosen, verb) if observed else found

    names = [name for name in Predictors(fit).names if name not in by_name("by", by)]
    if variables is not None or len(names) < 2:
        result = predict(names if variables is None else variables)
        kind, chart = arrange(result, **form)
        return draw(kind, [chart], look)
    if form.keys() - {"kind"} or form.get("kind") not in (None, "lines"):
        raise OrdfitError(
            "All predictors side by side are drawn as lines. For another form, name one, "
            f"such as {names[0]!r}."
        )
    charts = []
    for name in names:
        result = predict(name)
        charts.append(arrange(result, "lines", x=result.focal[0])[1])
        if "category" in result.keys:
            charts[-1] = replace(charts[-1], series=["category"], panels=result.focal[1:])
    return draw("lines", charts, look)


def _with_type(fit: Fit, options: dict[str, object]) -> dict[str, object]:
    """A long scale shows its mean, unless the options are about its categories."""
    about_categories = options.keys() & {"type", "categories", "comparison"}
    stacked = options.get("kind") in ("stacked", "diverging")
    if len(fit.form.seen) <= _MOST_CATEGORIES or about_categories or stacked:
        return options
    return options | {"type": "mean"}


@labelled
def probabilities(
    fit: Fit, variables: object = None, *, by: object = None, **options: object
) -> Drawn:
    """Each category's probability against a predictor in its original units, with intervals.

    The figures are those of `of.avg_predictions`. Over 20 categories, the default is the mean.

    Args:
        variables: a predictor, or `{name: values}`. By default each gets a panel.
        by: further predictors, for whose values the figure is repeated. A number with many
            values is set to its 10th, 50th and 90th percentile, unless given as `{name: values}`.
        kind: "lines", "panels" (one for each category), "bars", "dots", "stacked" or "diverging".
        observed: add the shares or means of the rows that have each value, with intervals from a
            bootstrap of the model's clusters or groups, or else of its rows.
        options: those of `of.avg_predictions`, such as `at`, `type`, `categories` and `random`;
            and `x`, `color` and `panel`, as in a result's `plot()`.
    """
    check_fit("probabilities", fit)
    look, own = split_options("probabilities", options, "kind", "observed", *ROLES, *VERB_OPTIONS)
    return draw_predictions(fit, variables, by, look, _with_type(fit, own))


def _typical_step(predictors: Predictors, name: str) -> str | None:
    """One SD about the mean, unless that leaves the range of a skewed predictor."""
    if not predictors[name].numeric or predictors.is_indicator(name):
        return None
    low, first, third, high = predictors.quantiles(name, [0, 0.25, 0.75, 1])
    mean, reach = predictors.mean(name), predictors.sd(name) / 2
    if low <= mean - reach and mean + reach <= high:
        return "sd"
    return "iqr" if first < third else "minmax"


@labelled
def effects(fit: Fit, variables: object = None, **options: object) -> Drawn:
    """The average change in each category's probability with every predictor.

    Args:
        variables: as in `of.avg_comparisons`. By default all, with a number's change taken over
            one SD, so that units do not decide which effect looks largest.
        options: those of `of.avg_comparisons`, and of a result's `plot()`.
    """
    check_fit("effects", fit)
    look, own = split_options("effects", options, "kind", *ROLES, "by", "comparison", *VERB_OPTIONS)
    verb, form = verb_options(_with_type(fit, own))
    if variables is None and fit.design is not None:
        known = Predictors(fit)
        variables = {n: _typical_step(known, n) for n in known.names}
    return draw_estimates(avg_comparisons(fit, variables=variables, **verb), **form, **look)
