"""Fits with random effects: where to start, how many nodes to use, and checking the optimum."""

from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.curvature import by_differences, sort_directions
from ordfit.core.estimation.fixed import fit_fixed
from ordfit.core.estimation.optimize import Point, Summit, climb, explore
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.starts import (
    is_concave,
    offset_start,
    scattered_starts,
    triangular,
    with_spread,
)
from ordfit.core.estimation.steps import inverse_root, restrict
from ordfit.core.integration.marginal import Marginal, Modes, marginal_likelihood
from ordfit.core.integration.quadrature import supports_quadrature
from ordfit.errors import OrdfitError
from ordfit.runtime.progress import Tick

LADDERS = {1: (7, 15, 31, 63, 127, 255, 511, 1023), 2: (5, 9, 15, 25, 41), 3: (3, 5, 9, 15, 21)}
"""The node counts that the automatic choice tries, by the number of effects on a row."""

SINGULAR = 2e-3
"""A whitened Λ has lost rank along a direction with a smaller standard deviation than this."""

_ROUGH, _CLOSE, _FINAL = 1e-2, 1e-6, 1e-10


class MixedFit(NamedTuple):
    objective: Marginal
    summit: Summit[Modes]
    measured: bool = False
    """Whether the summit's information is the true one, and not BFGS's."""
    capped: bool = False
    """Whether the most nodes were used without showing that more change nothing."""
    other_optimum: float | None = None


class _Search(NamedTuple):
    problem: Problem
    tick: Tick

    def climb(
        self, objective: Marginal, point: Point[Modes], tolerance: float, seed: Floats | None = None
    ) -> Summit[Modes]:
        free, constraints, unit = self.problem.free, self.problem.constraints, self.problem.unit
        return climb(objective, point, free, constraints, tolerance * unit, seed, tick=self.tick)


def _fixed_start(problem: Problem, tick: Tick) -> Floats:
    if problem.model.link != "cauchit":
        return offset_start(problem)
    return fit_fixed(problem.without_random(), None, tick)[0].point.parameters


def is_singular(problem: Problem, parameters: Floats) -> bool:
    factors = problem.model.factors(parameters)
    return any(np.linalg.svd(factor, compute_uv=False)[-1] < SINGULAR for factor in factors)


def _may_have_other_optima(problem: Problem, found: MixedFit) -> bool:
    """Small studies can have a second optimum: at a boundary, or with a large variance."""
    model, rows, objective = problem.model, len(problem.rows), found.objective
    if rows > (200 if found.capped else 5000 if model.link == "cauchit" else 1000):
        return False
    if found.capped or not is_concave(model) or is_singular(problem, found.summit.point.parameters):
        return True
    # Laplace itself makes optima where each group says little.
    return objective.nodes == 1 and rows * (model.categories - 1) < 20 * objective.structure.effects


def _scattered_count(problem: Problem, first: MixedFit, refit: bool) -> int:
    """Optima abound where the answers hold only a few bits for each parameter."""
    rows = len(problem.rows)
    bits = rows * np.log2(problem.model.categories) / problem.free.sum()
    return 30 if bits < 20 and not (refit or first.capped) else int(np.clip(800 // rows, 1, 10))


def _explore(
    search: _Search, laplace: Marginal, first: MixedFit, fixed: Floats, count: int
) -> MixedFit:
    problem, nodes = search.problem, first.objective.nodes

    def climb_from(start: Floats) -> Summit[Modes] | None:
        if nodes > 1 and laplace.structure.depth == 1:  # Laplace would lead all to its own optima.
            point = first.objective.at(start)
            return None if point is None else search.climb(first.objective, point, _CLOSE)
        found = _summit_from(search, laplace, nodes, start)
        return None if found is None or at_pole(laplace, found.summit) else found.summit

    scattered = scattered_starts(problem)
    spread = (with_spread(problem, fixed, size) for size in (2.0, 0.15))
    starts = chain(spread, islice(scattered, count))
    sound: Summit[Modes] | None = first.summit
    if at_pole(laplace, first.summit):
        sound = next(filter(None, map(climb_from, starts)), None)
    if sound is None:
        return first
    summit, other = explore(sound, climb_from, starts, scattered, 1e-4 * problem.unit)
    return first._replace(summit=summit, other_optimum=other)


def at_pole(objective: Marginal, summit: Summit[Modes]) -> bool:
    """Whether a climb ran toward a singular H, where the approximation grows without bound.

    Only a link that is not log-concave lets H fall below the identity.
    """
    if summit.decrement <= _CLOSE:
        return False
    least = min(objective.each(summit.point, lambda _, mode: mode.factor.least_pivot()))
    return least < (1.0 if summit.decrement > 1e6 else 0.5)


def _refine(search: _Search, objective: Marginal, summit: Summit[Modes]) -> MixedFit:
    """Add nodes until about twice as many would move no estimate by 0.005 standard errors."""
    free = search.problem.free
    for nodes in (n for n in LADDERS[objective.structure.depth] if n > objective.nodes):
        finer, here = objective.with_nodes(nodes), summit.point
        there, seed = finer.at(here.parameters, here), np.asarray(summit.information)
        if there is None:
            break
        move = (there.gradient - here.gradient)[free] @ inverse_root(restrict(seed, free))
        if move @ move < 0.005**2 and abs(there.value - here.value) < 0.002:
            return MixedFit(objective, summit)
        reached = summit.decrement < _ROUGH
        objective, summit = finer, search.climb(finer, there, _CLOSE, seed if reached else None)
    return MixedFit(objective, summit, capped=True)


def _summit_from(
    search: _Search, laplace: Marginal, nodes: int | None, start: Floats
) -> MixedFit | None:
    """Laplace is cheap, and brings quadrature close to its optimum."""
    point = laplace.at(start)
    if point is None:
        return None
    summit = search.climb(laplace, point, _CLOSE if nodes == 1 else _ROUGH)
    if nodes == 1:
        return MixedFit(laplace, summit)
    seed: Floats | None = np.asarray(summit.information)
    objective = laplace.with_nodes(nodes or LADDERS[laplace.structure.depth][0])
    if at_pole(laplace, summit) or summit.decrement > _ROUGH:
        seed = None
    else:
        point = summit.point
    begin = objective.at(point.parameters, point)
    if begin is None:
        return None
    summit = search.climb(objective, begin, _CLOSE, seed)
    return MixedFit(objective, summit) if nodes else _refine(search, objective, summit)


def _escape(
    objective: Marginal, point: Point[Modes], direction: Floats, problem: Problem
) -> Point[Modes] | None:
    """A higher point along a direction of upward curvature, as at a false zero variance."""
    for length in (0.3, -0.3, 0.1, -0.1, 0.02, -0.02):
        moved = point.parameters + length * direction
        if problem.constraints is None or not len(problem.constraints.violated(moved)):
            found = objective.at(moved, point)
            if found is not None and found.value > point.value + 1e-9:
                return found
    return None


def _verify(
    search: _Search, objective: Marginal, summit: Summit[Modes]
) -> tuple[Summit[Modes], bool]:
    """Measure the Hessian, leave any saddle, and finish with it; again if that goes far."""
    problem, steps = search.problem, summit.iterations
    for _ in range(6):
        point, guide = summit.point, np.asarray(summit.information)
        information = by_differences(objective, point, guide, problem.free, search.tick)
        if information is None:
            return summit, False
        rising = sort_directions(problem, point.parameters, information).rising
        higher = _escape(objective, point, rising[:, 0], problem) if rising.size else None
        if higher is not None:
            summit = search.climb(objective, higher, _CLOSE)
        else:
            summit = search.climb(objective, point, _FINAL, information)
        steps += summit.iterations
        moved = np.abs(summit.point.parameters - point.parameters).max()
        stayed = moved < (1e-4 if rising.size else 0.01) and summit.point.value - point.value < 2e-5
        if higher is None and stayed:
            break
    return summit._replace(information=np.asarray(information), iterations=steps), True


def fit_mixed(
    problem: Problem,
    nodes: int | None,
    start: Floats | None,
    errors: bool,
    tick: Tick,
) -> MixedFit:
    """With `nodes` nodes for each effect, or as many as it takes. One node is Laplace."""
    search = _Search(problem, tick)
    laplace = marginal_likelihood(problem.model, problem.rows)
    if not supports_quadrature(laplace.structure):
        if nodes not in (None, 1):
            raise OrdfitError(
                f"nagq={nodes} asks for quadrature, which needs one grouping factor or nested "
                "ones, with at most three effects on a row. Leave nagq out to use Laplace here."
            )
        nodes = 1

    fixed = _fixed_start(problem, tick)
    starts = [] if start is None else [triangular(problem, start)]
    starts += [with_spread(problem, fixed, size) for size in (0.6, 0.05)]
    best = next(
        filter(None, (_summit_from(search, laplace, nodes, begin) for begin in starts)), None
    )
    if best is None:
        raise OrdfitError("The random effects have no finite mode. Check the offset and weights.")
    if (start is None or not is_concave(problem.model)) and _may_have_other_optima(problem, best):
        count = _scattered_count(problem, best, refit=start is not None)
        first, best = best, _explore(search, laplace, best, fixed, count)
        if nodes is None and best.summit is not first.summit:
            best = _refine(search, best.objective, best.summit)._replace(
                other_optimum=best.other_optimum
            )
    if errors and not at_pole(laplace, best.summit):
        summit, measured = _verify(search, best.objective, best.summit)
        best = best._replace(summit=summit, measured=measured)
    return best
