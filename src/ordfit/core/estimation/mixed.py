"""Fits with random effects: the search, the choice of integrator, and the check of the optimum."""

from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation import restarts
from ordfit.core.estimation.curvature import by_differences, classify_directions
from ordfit.core.estimation.fixed import fit_fixed
from ordfit.core.estimation.optimiser import Optimum, maximise
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.starts import offset_start, triangular, with_spread
from ordfit.core.estimation.steps import inverse_root, restrict
from ordfit.core.integration.integrators import LAPLACE, Integrator, refinements
from ordfit.core.integration.marginal import Marginal, Modes, marginal_likelihood
from ordfit.core.objective import Point
from ordfit.errors import OrdfitError
from ordfit.runtime.progress import Tick

SINGULAR = 2e-3
"""A whitened Λ has lost rank along a direction with a smaller standard deviation than this."""

_ROUGH, _CLOSE, _FINAL = 1e-2, 1e-6, 1e-10
"""Newton decrements at which a search hands over to a better integrator, stops, and is polished."""


class MixedOptimum(NamedTuple):
    objective: Marginal
    optimum: Optimum[Modes]
    measured: bool = False
    """Whether the optimum's information is the true one, and not BFGS's."""
    capped: bool = False
    """Whether the finest integrator was used without showing that a finer one changes nothing."""
    other_optimum: float | None = None


def is_singular(problem: Problem, parameters: Floats) -> bool:
    """Whether any whitened Λ has lost rank."""
    factors = problem.model.covariance_factors(parameters)
    return any(np.linalg.svd(factor, compute_uv=False)[-1] < SINGULAR for factor in factors)


def at_pole(objective: Marginal, optimum: Optimum[Modes]) -> bool:
    """Whether a search ran toward a singular H, where Laplace's value grows without bound.

    Only a log-likelihood that is not concave lets H fall below the identity.
    """
    if optimum.decrement <= _CLOSE:
        return False
    least = min(objective.each(optimum.point, lambda _, mode: mode.curvature.least_pivot()))
    return least < (1.0 if optimum.decrement > 1e6 else 0.5)


@dataclass(frozen=True)
class _Search:
    problem: Problem
    laplace: Marginal
    tick: Tick

    def maximise(
        self, objective: Marginal, point: Point[Modes], tolerance: float, seed: Floats | None = None
    ) -> Optimum[Modes]:
        free, constraints, unit = self.problem.free, self.problem.constraints, self.problem.unit
        return maximise(objective, point, free, constraints, tolerance * unit, seed, tick=self.tick)

    def from_start(self, start: Floats, integrator: Integrator) -> MixedOptimum | None:
        """Laplace is cheap, and brings any other integrator close to its optimum."""
        point = self.laplace.at(start)
        if point is None:
            return None
        optimum = self.maximise(self.laplace, point, _CLOSE if integrator == LAPLACE else _ROUGH)
        if integrator == LAPLACE:
            return MixedOptimum(self.laplace, optimum)
        objective, seed = self.laplace.using(integrator), None
        if optimum.decrement <= _ROUGH and not at_pole(self.laplace, optimum):
            point, seed = optimum.point, np.asarray(optimum.information)
        begin = objective.at(point.parameters, point)
        if begin is None:
            return None
        return MixedOptimum(objective, self.maximise(objective, begin, _CLOSE, seed))

    def refine(self, found: MixedOptimum) -> MixedOptimum:
        """Take finer integrators until the next would move no estimate by 0.005 errors."""
        free, ladder = self.problem.free, refinements(self.laplace.structure)
        objective, optimum = found.objective, found.optimum
        for integrator in ladder[ladder.index(objective.integrator) + 1 :]:
            finer, here = objective.using(integrator), optimum.point
            there, seed = finer.at(here.parameters, here), np.asarray(optimum.information)
            if there is None:
                break
            move = (there.gradient - here.gradient)[free] @ inverse_root(restrict(seed, free))
            if move @ move < 0.005**2 and abs(there.value - here.value) < 0.002:
                return found._replace(objective=objective, optimum=optimum, capped=False)
            reached = optimum.decrement < _ROUGH
            objective, optimum = (
                finer,
                self.maximise(finer, there, _CLOSE, seed if reached else None),
            )
        return found._replace(objective=objective, optimum=optimum, capped=True)

    def restart(self, first: MixedOptimum, fixed: Floats, count: int) -> MixedOptimum:
        """The best of `first` and the optima from other starts, `count` of them scattered."""
        problem, integrator = self.problem, first.objective.integrator

        def search(start: Floats) -> Optimum[Modes] | None:
            if integrator != LAPLACE and len(self.laplace.structure.z) == 1:
                point = first.objective.at(start)  # Laplace would lead all to its own optima.
                return None if point is None else self.maximise(first.objective, point, _CLOSE)
            found = self.from_start(start, integrator)
            return None if found is None or at_pole(self.laplace, found.optimum) else found.optimum

        scattered = restarts.scattered_starts(problem)
        starts = chain(restarts.spread_starts(problem, fixed), islice(scattered, count))
        sound: Optimum[Modes] | None = first.optimum
        if at_pole(self.laplace, first.optimum):
            sound = next(filter(None, map(search, starts)), None)
        if sound is None:
            return first
        best, other = restarts.best_optimum(sound, search, starts, scattered, 1e-4 * problem.unit)
        return first._replace(optimum=best, other_optimum=other)

    def leave_saddle(
        self, objective: Marginal, point: Point[Modes], direction: Floats
    ) -> Point[Modes] | None:
        """A higher point along a direction of upward curvature, as at a false zero variance."""
        constraints = self.problem.constraints
        for length in (0.3, -0.3, 0.1, -0.1, 0.02, -0.02):
            moved = point.parameters + length * direction
            if constraints is None or not len(constraints.violated(moved)):
                found = objective.at(moved, point)
                if found is not None and found.value > point.value + 1e-9:
                    return found
        return None

    def verify(self, found: MixedOptimum) -> MixedOptimum:
        """Measure the Hessian, leave any saddle, and finish with it; again if that goes far."""
        problem, objective, optimum = self.problem, found.objective, found.optimum
        steps = optimum.iterations
        for _ in range(6):
            point, approximate = optimum.point, np.asarray(optimum.information)
            information = by_differences(objective, point, approximate, problem.free, self.tick)
            if information is None:
                return found._replace(optimum=optimum)
            rising = classify_directions(problem, point.parameters, information).rising
            higher = self.leave_saddle(objective, point, rising[:, 0]) if rising.size else None
            if higher is not None:
                optimum = self.maximise(objective, higher, _CLOSE)
            else:
                optimum = self.maximise(objective, point, _FINAL, information)
            steps += optimum.iterations
            moved = np.abs(optimum.point.parameters - point.parameters).max()
            gained = optimum.point.value - point.value
            if higher is None and moved < (1e-4 if rising.size else 0.01) and gained < 2e-5:
                break
        optimum = optimum._replace(information=np.asarray(information), iterations=steps)
        return found._replace(optimum=optimum, measured=True)


def _fixed_start(problem: Problem, tick: Tick) -> Floats:
    if not problem.model.link.heavy_tailed:
        return offset_start(problem)
    return fit_fixed(problem.without_random(), None, tick)[0].point.parameters


def fit_mixed(
    problem: Problem, integrator: Integrator | None, start: Floats | None, errors: bool, tick: Tick
) -> MixedOptimum:
    """The maximum by `integrator`, or by as fine a one as it takes. `errors` also verifies it."""
    search = _Search(problem, marginal_likelihood(problem.model, problem.rows), tick)
    ladder = () if integrator else refinements(search.laplace.structure)
    first = integrator or next(iter(ladder), LAPLACE)
    fixed = _fixed_start(problem, tick)
    starts = [] if start is None else [triangular(problem, start)]
    starts += [with_spread(problem, fixed, size) for size in (0.6, 0.05)]
    best = next(filter(None, (search.from_start(begin, first) for begin in starts)), None)
    if best is None:
        raise OrdfitError("The random effects have no finite mode. Check the offset and weights.")
    best = search.refine(best) if ladder else best
    if count := restarts.mixed_restarts(
        problem,
        singular=is_singular(problem, best.optimum.point.parameters),
        capped=best.capped,
        by_laplace=best.objective.integrator == LAPLACE,
        refit=start is not None,
    ):
        before, best = best, search.restart(best, fixed, count)
        if ladder and best.optimum is not before.optimum:
            best = search.refine(best)
    return search.verify(best) if errors and not at_pole(search.laplace, best.optimum) else best
