"""The end of a mixed model's search: its true Hessian shows it a maximum, and polishes it."""

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import is_above
from ordfit.core.estimation.curvature import by_differences, classify_directions, error_along
from ordfit.core.estimation.optimiser import CLOSE, FINAL, Optimum, maximise
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.restarts import has_one_optimum
from ordfit.core.estimation.steps import ascent, restrict
from ordfit.core.integration.integrators import Integrator
from ordfit.core.integration.marginal import Marginal, Modes
from ordfit.core.objective import Point
from ordfit.runtime.progress import Tick

_CONFIRMED_SMALL, _CONFIRMED_LARGE = 0.001, 0.005
"""A Hessian by formula is trusted if Newton's step leaves no more than this share of the way. One
step tries only one direction, and a small study's errors differ most between directions."""


def _by_formula(
    problem: Problem, objective: Marginal, point: Point[Modes], tick: Tick, source: Marginal
) -> Optimum[Modes] | None:
    """One Newton step with the Hessian of `source`, if it has a formula that the step confirms."""
    if (information := source.observed_information(point)) is None:
        return None
    limits = problem.free, problem.constraints
    step = ascent(information, point.parameters, point.gradient, *limits)
    share = _CONFIRMED_LARGE if has_one_optimum(problem) else _CONFIRMED_SMALL
    tolerance = share**2 * float(step @ point.gradient)
    if not tolerance > 0:
        return None
    stepped = maximise(objective, point, *limits, tolerance, information, 1, tick)
    # A step also falls short where the curvature changes along it, or the modes were inexact.
    confirmed = stepped.decrement < tolerance
    confirmed = confirmed or error_along(objective, point, information, step, problem.free) < share
    return stepped._replace(information=information) if confirmed else None


def leave_saddle(
    problem: Problem, objective: Marginal, point: Point[Modes], direction: Floats
) -> Point[Modes] | None:
    """A higher point along a direction of upward curvature, as at a false zero variance."""
    for length in (0.3, -0.3, 0.1, -0.1, 0.02, -0.02):
        moved = point.parameters + length * direction
        if problem.constraints is None or not len(problem.constraints.violated(moved)):
            found = objective.at(moved, point)
            if found is not None and found.value > point.value + 1e-9:
                return found
    return None


def verify(
    problem: Problem,
    objective: Marginal,
    optimum: Optimum[Modes],
    tick: Tick,
    rougher: Integrator | None = None,
) -> tuple[Optimum[Modes], bool]:
    """Measure the Hessian, leave any saddle, and finish with it; again if that goes far.

    Also whether the optimum's information is then the true one. A `rougher` integrator's Hessian is
    tried first.
    """

    def search(point: Point[Modes], tolerance: float, seed: Floats | None) -> Optimum[Modes]:
        limits = (problem.free, problem.constraints, tolerance * problem.unit, seed)
        return maximise(
            objective, point, *limits, tick=tick, mismatch=objective.integrator.mismatch
        )

    steps = optimum.iterations
    sources = [objective.using(rougher), objective] if rougher else [objective]
    for _ in range(6):
        point, approximate = optimum.point, np.asarray(optimum.information)
        for source in sources:
            if (stepped := _by_formula(problem, objective, point, tick, source)) is not None:
                break
        else:
            measured = by_differences(objective, point, approximate, problem.free, tick)
            if measured is None:
                return optimum, False
            stepped = Optimum(point, measured, np.inf, 0)
        information = np.asarray(stepped.information)
        rising = np.empty(0)
        if not is_above(restrict(information, problem.free), 0.0):
            rising = classify_directions(problem, point.parameters, information).rising
        higher = leave_saddle(problem, objective, point, rising[:, 0]) if rising.size else None
        optimum = (
            search(higher, CLOSE, None) if higher else search(stepped.point, FINAL, information)
        )
        steps += stepped.iterations + optimum.iterations
        moved = np.abs(optimum.point.parameters - point.parameters).max()
        gained = optimum.point.value - point.value
        if higher is None and moved < (1e-4 if rising.size else 0.01) and gained < 2e-5:
            break
    return optimum._replace(information=information, iterations=steps), True
