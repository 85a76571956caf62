"""Fits without random effects: Newton's method, from several starts where one is not enough."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import largest
from ordfit.core.estimation import restarts
from ordfit.core.estimation.optimiser import Optimum, maximise
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.starts import marginal_start, normal_optimum, offset_start
from ordfit.core.estimation.steps import ascent
from ordfit.core.likelihood.information import log_likelihood
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.objective import Bordered, Information, Point
from ordfit.errors import OrdfitError
from ordfit.runtime.progress import Tick

TOLERANCE = 1e-10
_STILL = 2e-7
"""A whitened step that is not worth another pass over the rows."""
_ROUGH = 1.0
"""The decrement of a search that is about one standard error from its end."""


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
        finite = value > -1e100 and all(largest(p.ravel()) < 1e100 for p in (gradient, *pieces))
        return Point(parameters, value, gradient, information) if finite else None

    def information(self, point: Point[Information]) -> Information:
        return point.state


def _climb(
    problem: Problem, point: Point[Information], tick: Tick, tolerance: float = TOLERANCE
) -> Optimum[Information]:
    objective, enough = Likelihood(problem.model, problem.rows), tolerance * problem.unit
    limits = problem.free, problem.constraints, enough
    return maximise(objective, point, *limits, tick=tick, still=_STILL)


def newton(
    problem: Problem, start: Floats, tick: Tick, tolerance: float = TOLERANCE
) -> Optimum[Information] | None:
    """The optimum uphill of `start`, or None if the likelihood is zero there."""
    objective, constraints = Likelihood(problem.model, problem.rows), problem.constraints
    start = start if constraints is None else constraints.admit(start)
    if constraints is not None and len(constraints.violated(start)):
        return None
    point = objective.at(start)
    return None if point is None else _climb(problem, point, tick, tolerance)


def _other_optimum(
    problem: Problem, known: Point[Information], tick: Tick, start: Floats
) -> Optimum[Information] | None:
    """As `newton`, but None once a short step would go nine tenths of the way to `known`."""
    if (rough := newton(problem, start, tick, _ROUGH)) is None:
        return None
    if rough.decrement >= _ROUGH * problem.unit:  # The search was given up.
        return rough
    at, way = rough.point, known.parameters - rough.point.parameters
    step = ascent(at.state, at.parameters, at.gradient, problem.free, problem.constraints)
    if at.value <= known.value and largest(step - way) < 0.1 * largest(way):
        return None
    return _climb(problem, at, tick)


def _pilot_optimum(problem: Problem) -> Floats | None:
    """For many rows, the optimum of a sample of them, which spares the first passes over all."""
    model, rows = problem.model, problem.rows
    if model.continuous or len(rows) < max(50_000, 1000 * model.size):
        return None
    pilot = replace(problem, rows=rows.every(17))
    objective, guess = Likelihood(model, pilot.rows), normal_optimum(pilot)
    point = objective.at(offset_start(pilot) if guess is None else guess)
    if point is None or model.has_empty_category(pilot.rows):
        return None
    optimum = maximise(
        objective, point, problem.free, problem.constraints, 1e-3 * problem.unit, most=6
    )
    return optimum.point.parameters if optimum.iterations < 6 else None


def _link_starts(problem: Problem) -> Iterator[Floats]:
    """Where the link itself suggests that another optimum may lie."""
    model, rows = problem.model, problem.rows
    for shape in model.link.trial_shapes:
        yield marginal_start(model, rows, shape)
    if not model.link.heavy_tailed or not model.location or model.continuous:
        return
    # Heavy tails let a few far rows hold an optimum of their own. Start from the optimum of the
    # rest, and from the probit model's, in which the far rows weigh most.
    reach = np.einsum("ji,ji->i", rows.location, rows.location)
    central = rows.take(np.flatnonzero(reach <= np.quantile(reach, 0.8)))
    for other in (
        replace(problem, rows=central),
        replace(problem, model=replace(model, link=LINKS["probit"])),
    ):
        optimum = newton(other, marginal_start(other.model, rows), lambda: None, 1e-2)
        if optimum is not None:
            yield np.clip(optimum.point.parameters, -1e3, 1e3)


def fit_fixed(
    problem: Problem, start: Floats | None, tick: Tick
) -> tuple[Optimum[Information], float | None]:
    """The best optimum, and the log-likelihood of the next best if there is another."""
    start = _pilot_optimum(problem) if start is None else start
    start = normal_optimum(problem) if start is None else start
    first = None if start is None else newton(problem, start, tick)
    first = first or newton(problem, offset_start(problem), tick)
    if first is None:
        raise OrdfitError(
            "The likelihood is zero even without predictors. Check that any offset is on the "
            "link's scale, where values are usually between -10 and 10."
        )
    if problem.model.concave:
        return first, None
    scattered = restarts.scattered_starts(problem)
    count = restarts.fixed_restarts(problem, first.information)
    starts = chain(_link_starts(problem), islice(scattered, count))
    search = partial(_other_optimum, problem, first.point, tick)
    return restarts.best_optimum(first, search, starts, scattered, 1e-7 * problem.unit)
