"""Fits without random effects: Newton's method, from several starts where one is not enough."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import largest
from ordfit.core.estimation.optimize import Point, Summit, climb, explore
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.starts import is_concave, marginal_start, offset_start, scattered_starts
from ordfit.core.estimation.steps import inverse_root, restrict
from ordfit.core.likelihood.information import Bordered, Information, log_likelihood
from ordfit.core.likelihood.model import Model, Rows
from ordfit.errors import OrdfitError
from ordfit.runtime.progress import Tick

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
        finite = value > -1e100 and all(largest(p.ravel()) < 1e100 for p in (gradient, *pieces))
        return Point(parameters, value, gradient, information) if finite else None

    def information(self, point: Point[Information]) -> Information:
        return point.state


def newton(problem: Problem, start: Floats, tick: Tick) -> Summit[Information] | None:
    """The optimum uphill of `start`, or None if the likelihood is zero there."""
    objective, constraints = Likelihood(problem.model, problem.rows), problem.constraints
    if constraints is not None and len(constraints.violated(start)):
        return None
    point = objective.at(start)
    if point is None:
        return None
    return climb(objective, point, problem.free, constraints, TOLERANCE * problem.unit, tick=tick)


def _pilot(problem: Problem) -> Floats | None:
    """For many rows, the optimum of a sample of them, which spares the first passes over all."""
    model, rows = problem.model, problem.rows
    if model.continuous or len(rows) < max(50_000, 1000 * model.layout.size):
        return None
    objective = Likelihood(model, rows.take(np.arange(0, len(rows), 17)))
    point = objective.at(offset_start(problem))
    if point is None or not np.bincount(objective.rows.y, minlength=model.categories).all():
        return None
    summit = climb(objective, point, problem.free, problem.constraints, 1e-3 * problem.unit, most=6)
    return summit.point.parameters if summit.iterations < 6 else None


def _other_starts(problem: Problem) -> Iterator[Floats]:
    """Where the link itself suggests that another optimum may lie."""
    model, rows = problem.model, problem.rows
    if model.shaped:
        for shape in (0.1, 4.0) if model.link == "aranda-ordaz" else (-4.0, -1.5, -0.3, 3.0):
            yield marginal_start(model, rows, shape)
    if model.link != "cauchit" or not model.location or model.continuous:
        return
    # Heavy tails let a few far rows hold an optimum of their own. Start from the optimum of the
    # rest, and from the probit model's, in which the far rows weigh most.
    reach = np.einsum("ji,ji->i", rows.location, rows.location)
    central = rows.take(np.flatnonzero(reach <= np.quantile(reach, 0.8)))
    for other in (
        replace(problem, rows=central),
        replace(problem, model=replace(model, link="probit")),
    ):
        summit = newton(other, marginal_start(other.model, rows), lambda: None)
        if summit is not None:
            yield np.clip(summit.point.parameters, -1e3, 1e3)


def _scattered_count(problem: Problem, first: Summit[Information]) -> int:
    """How many random starts to try. Only heavy tails keep local optima in plenty of data."""
    model, free = problem.model, problem.free
    if len(problem.rows) > 2000 or isinstance(first.information, Bordered):
        return 4 if model.link == "cauchit" else 0
    errors = np.zeros(len(free))
    errors[free] = np.linalg.norm(inverse_root(restrict(first.information, free)), axis=1)
    loose = (
        errors[model.layout.scale].max(initial=0) > 0.2 or errors[model.layout.shape].sum() > 0.5
    )
    if loose and (model.scale or len(problem.rows) <= 200):
        return 16
    return 0 if is_concave(replace(model, scale=0)) else 4


def fit_fixed(
    problem: Problem, start: Floats | None, tick: Tick
) -> tuple[Summit[Information], float | None]:
    """The best optimum, and the log-likelihood of the next best if there is another."""
    start = _pilot(problem) if start is None else start
    first = None if start is None else newton(problem, start, tick)
    first = first or newton(problem, offset_start(problem), tick)
    if first is None:
        raise OrdfitError(
            "The likelihood is zero even without predictors. Check that any offset is on the "
            "link's scale, where values are usually between -10 and 10."
        )
    if is_concave(problem.model):
        return first, None
    scattered = scattered_starts(problem)
    count = _scattered_count(problem, first)
    starts = chain(_other_starts(problem), islice(scattered, count))
    climb_from = partial(newton, problem, tick=tick)
    return explore(first, climb_from, starts, scattered, 1e-7 * problem.unit)
