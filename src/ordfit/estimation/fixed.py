"""Fits without random effects: Newton's method, from several starts where one is not enough."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ordfit.arrays import Floats
from ordfit.errors import OrdfitError
from ordfit.estimation.optimize import Point, Summit, best_of, climb
from ordfit.estimation.problem import Problem
from ordfit.likelihood.information import Bordered, Information, log_likelihood
from ordfit.likelihood.model import Model, Rows
from ordfit.likelihood.terms import quantile
from ordfit.progress import Tick

TOLERANCE = 1e-10


@dataclass(frozen=True)
class Likelihood:
    """The log-likelihood as an objective. A point's state is its information."""

    model: Model
    rows: Rows
    exact: bool = True

    def at(
        self, parameters: Floats, near: Point[Information] | None = None
    ) -> Point[Information] | None:
        value, gradient, information = log_likelihood(self.model, self.rows, parameters)
        pieces = information if isinstance(information, Bordered) else [information]
        sizes = (np.abs(piece).max(initial=0.0) for piece in (gradient, *pieces))
        finite = value > -1e100 and all(size < 1e100 for size in sizes)
        return Point(parameters, value, gradient, information) if finite else None

    def information(self, point: Point[Information]) -> Information:
        return point.state


def marginal_start(model: Model, rows: Rows, shape: float = 1.0) -> Floats:
    """No effects, and the thresholds that give the observed share of each category."""
    counts = np.bincount(rows.y, rows.weights, model.categories)
    counts[counts == 0] = 0.5 * rows.weights.min()
    if model.family == "cumulative":
        shares = counts.cumsum()[:-1] / counts.sum()
    elif model.family == "sequential":
        shares = (counts / counts[::-1].cumsum()[::-1])[:-1]
    else:
        shares = counts[:-1] / (counts[:-1] + counts[1:])
    cuts = quantile(model.link, shares, shape)
    if rows.offset is not None:
        cuts = cuts + np.average(rows.offset, weights=rows.weights)
    start = np.zeros(model.layout.size)
    start[model.layout.thresholds] = model.thresholds.nearest(cuts)
    start[model.layout.shape] = shape
    return start


def offset_start(problem: Problem) -> Floats:
    """The marginal start, with slopes that cancel as much of the offset as they can."""
    model, rows = problem.model, problem.rows
    start = marginal_start(model, rows)
    if rows.offset is not None:
        start[model.layout.location] = (
            -rows.location @ (rows.offset * rows.weights) / rows.weights.sum()
        )
    return start


def newton(problem: Problem, start: Floats, tick: Tick) -> Summit[Information] | None:
    """The optimum uphill of `start`, or None if the likelihood is zero there."""
    objective, constraints = Likelihood(problem.model, problem.rows), problem.constraints
    if constraints is not None and len(constraints.violated(start)):
        return None
    point = objective.at(start)
    if point is None:
        return None
    return climb(objective, point, problem.free, constraints, TOLERANCE * problem.unit, tick=tick)


def is_concave(model: Model) -> bool:
    """Whether the log-likelihood in the thresholds and slopes is sure to have one optimum."""
    plain = model.link == "logit" if model.family == "adjacent" else model.link != "cauchit"
    return plain and not model.shaped and not model.scale


def other_starts(problem: Problem, found: Floats) -> Iterator[Floats]:
    """Where else to look, once a climb has `found` an optimum that may be only local."""
    model, rows, layout = problem.model, problem.rows, problem.model.layout
    if model.shaped:
        for shape in (0.1, 4.0) if model.link == "aranda-ordaz" else (-4.0, -1.5, -0.3, 3.0):
            yield marginal_start(model, rows, shape)
    if model.link == "cauchit" and model.location:
        # Heavy tails let a few far rows hold a local optimum: start from the others' optimum too.
        reach = np.einsum("ji,ji->i", rows.location, rows.location)
        central = rows.take(np.flatnonzero(reach <= np.quantile(reach, 0.8)))
        if not model.continuous:
            trimmed = newton(
                replace(problem, rows=central), marginal_start(model, rows), lambda: None
            )
            if trimmed is not None:
                yield np.clip(trimmed.point.parameters, -1e3, 1e3)
    # Large samples smooth local optima away, and only heavy tails keep them worth the time.
    if len(rows) > 2000 and model.link != "cauchit":
        return
    slopes = np.flatnonzero(problem.free[layout.location.start : layout.scale.stop])
    random = np.random.default_rng(0)
    for size in (1.0, 3.0) if len(slopes) else ():
        direction = random.normal(size=len(slopes)) * size / np.sqrt(len(slopes))
        for sign in (1, -1):
            start = marginal_start(model, rows)
            start[layout.location.start + slopes] = sign * direction
            start[layout.scale] /= 3
            yield start
    if model.link == "cauchit":
        sharper = found.copy()
        sharper[: layout.location.stop] *= 3
        yield sharper


def fit_fixed(
    problem: Problem, start: Floats | None, tick: Tick
) -> tuple[Summit[Information], float | None]:
    """The best optimum, and the log-likelihood of the next best if there is another."""
    first = None if start is None else newton(problem, start, tick)
    first = first or newton(problem, offset_start(problem), tick)
    if first is None:
        raise OrdfitError(
            "The likelihood is zero even without predictors. Check that any offset is on the "
            "link's scale, where values are usually between -10 and 10."
        )
    if is_concave(problem.model):
        return first, None
    others = (
        newton(problem, other, tick) for other in other_starts(problem, first.point.parameters)
    )
    summits = [first, *filter(None, others)]
    winner, other = best_of(summits, 1e-7 * problem.unit)
    return summits[winner], other
