"""Predictions for each row, and their averages."""

import math
from itertools import product
from typing import Unpack

from ordfit.data.arguments import by_name
from ordfit.effects.averaging import Measure
from ordfit.effects.cases import Move
from ordfit.effects.notes import Wording
from ordfit.effects.request import Line, Options, Request
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.prediction.quantiles import QuantileCurve
from ordfit.prediction.readout import Readout
from ordfit.results.estimates import Estimates
from ordfit.uncertainty import PROBABILITY, Scale

_MOST_LINES = 100_000
_ITSELF = Measure(lambda prediction: prediction)


def prediction_scale(readout: Readout) -> Scale:
    if readout.probability:
        return PROBABILITY
    if readout.scores is None:
        return Scale()
    return Scale(float(readout.scores.min()), float(readout.scores.max()))


def prediction_lines(request: Request, variables: object, cross: bool) -> list[Line]:
    predictors, moves, given = request.predictors, [], by_name("variables", variables)
    for name, wanted in given.items():
        if wanted is None and not request.at_all:
            wanted = request.at.get(name)
        values = (
            predictors.focal_values(name)
            if wanted is None
            else predictors.setting(name, wanted).values
        )
        moves.append([Move(name, "set", value) for value in values])
    if moves and not cross:
        return [
            Line({"term": move.name, "value": predictors.words(move.name, move.amount)}, ((move,),))
            for own in moves
            for move in own
        ]
    if (count := math.prod(map(len, moves))) > _MOST_LINES:
        raise OrdfitError(
            f"variables makes {count:,} combinations; the limit is {_MOST_LINES:,}. Give fewer "
            "values, or cross=False to take the predictors one at a time."
        )
    return [Line({move.name: move for move in own}, (own,)) for own in product(*moves)]


def predict_lines(request: Request, lines: list[Line], wording: Wording) -> Estimates:
    scale = prediction_scale(request.readout)
    if request.readout.type == "quantile":
        scale = Scale(ends=QuantileCurve.of(request.fit).ends)
    return request.run(lines, _ITSELF, scale, wording)


def _every_row(variables: object) -> str:
    return (
        "Every row is set to each value shown in turn." if by_name("variables", variables) else ""
    )


def predictions(
    fit: Fit,
    newdata: object = None,
    *,
    variables: object = None,
    cross: bool = True,
    **options: Unpack[Options],
) -> Estimates:
    """A prediction for each row, with its interval.

    Args:
        newdata: the rows, such as a `datagrid`; the fitted rows by default.
        variables: predictors that every row is set to in turn: a name, a list of names, or a dict
            from names to values. A name alone takes every level, or five quantiles of a number.
        cross: False takes `variables` one at a time instead of in every combination.
        by: columns whose subgroups are averaged, each over its own rows. A predictor that is also
            in `at` is reported at each of its settings instead.
        at: predictors to set on every row, averaging over the settings. For each: a value, a list,
            `{value: weight}`, "mean", "median", "mode", "balanced", "deciles" (their midpoints),
            "steps" (ten, from the 5th to the 95th percentile) or "local_mean" (each subgroup's
            own). A rule by itself is applied to all the predictors that it suits.
        type: "prob", "cumulative" for P(Y ≤ k), "exceedance" for P(Y > k), "mean" or "latent". A
            continuous response has "mean" by default, and "quantile" too.
        categories: pools of categories, such as `{"agree": [4, 5]}`.
        scores: for the mean, a number for each category; by default the levels, or their ranks.
        values: where to take cumulative or exceedance probabilities.
        q: which quantiles.
        random: "population" integrates over the random effects, "zero" sets them to 0, and "fitted"
            gives known groups their own.
        weights: a column's name or a number for each row, for averages. The fitted rows have the
            fit's weights by default, and `newdata` has none.
        level: of the intervals.
    """
    request = Request("predictions", fit, newdata, options)
    return predict_lines(
        request,
        prediction_lines(request, variables, cross),
        Wording("prediction", False, meaning=_every_row(variables)),
    )


def avg_predictions(
    fit: Fit,
    newdata: object = None,
    *,
    variables: object = None,
    cross: bool = True,
    **options: Unpack[Options],
) -> Estimates:
    """The average of `predictions` over the rows, with the same arguments."""
    request = Request("avg_predictions", fit, newdata, options)
    return predict_lines(
        request,
        prediction_lines(request, variables, cross),
        Wording("prediction", True, meaning=_every_row(variables)),
    )
