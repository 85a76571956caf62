"""Fits with random effects: where to start, how many nodes to use, and checking the optimum."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.errors import OrdfitError
from ordfit.estimation.curvature import by_differences, sort_directions
from ordfit.estimation.fixed import fit_fixed, is_concave, offset_start
from ordfit.estimation.laplace import Laplace
from ordfit.estimation.modes import Mode
from ordfit.estimation.optimize import Point, Summit, best_of, climb
from ordfit.estimation.problem import Problem
from ordfit.estimation.quadrature import supports_quadrature, with_nodes
from ordfit.estimation.steps import inverse_root, restrict
from ordfit.estimation.structure import find_structure
from ordfit.likelihood.links import LATENT_VARIANCE
from ordfit.progress import Tick

LADDERS = {1: (7, 15, 31, 63, 127, 255), 2: (5, 9, 15, 25, 41), 3: (3, 5, 9, 15, 21)}
"""The node counts that the automatic choice tries, by the number of effects on a row."""

SINGULAR = 2e-3
"""A whitened Λ has lost rank along a direction with a smaller standard deviation than this."""

_ROUGH, _CLOSE, _FINAL = 1e-2, 1e-6, 1e-10


class MixedFit(NamedTuple):
    objective: Laplace
    summit: Summit[Mode]
    measured: bool = False
    """Whether the summit's information is the true one, and not BFGS's."""
    capped: bool = False
    """Whether the most nodes were used without showing that more change nothing."""
    other_optimum: float | None = None


class _Search(NamedTuple):
    problem: Problem
    tick: Tick

    def climb(
        self, objective: Laplace, point: Point[Mode], tolerance: float, seed: Floats | None = None
    ) -> Summit[Mode]:
        free, constraints, unit = self.problem.free, self.problem.constraints, self.problem.unit
        return climb(objective, point, free, constraints, tolerance * unit, seed, tick=self.tick)


def _with_spread(problem: Problem, fixed: Floats, size: float) -> Floats:
    """Marginal parameters, widened for random terms with `size` times the link's own spread."""
    model, start = problem.model, np.zeros(problem.model.layout.size)
    start[: model.layout.fixed] = fixed[: model.layout.fixed]
    start[: model.layout.location.stop] *= np.sqrt(1 + size**2)
    spread = size * np.sqrt(LATENT_VARIANCE.get(model.link, 3.0) / len(model.random))
    for factor in model.factors(start):
        factor += np.diag([spread] + [spread / 2] * (len(factor) - 1))
    return start


def _marginal_start(problem: Problem, tick: Tick) -> Floats:
    if problem.model.link != "cauchit":
        return offset_start(problem)
    return fit_fixed(problem.without_random(), None, tick)[0].point.parameters


def _triangular(problem: Problem, start: Floats) -> Floats:
    """The same covariances from triangular factors, moved off any singularity."""
    start = start.copy()
    for term, factor in zip(problem.model.random, problem.model.factors(start), strict=True):
        covariance = factor @ factor.T * (1.0 if term.correlated else np.eye(term.width))
        values, vectors = np.linalg.eigh(covariance)
        factor[:] = np.linalg.cholesky((vectors * np.maximum(values, 0.01)) @ vectors.T)
    return start * problem.free


def is_singular(problem: Problem, parameters: Floats) -> bool:
    factors = problem.model.factors(parameters)
    return any(np.linalg.svd(factor, compute_uv=False)[-1] < SINGULAR for factor in factors)


def _other_starts(problem: Problem, marginal: Floats, found: MixedFit) -> Iterator[Floats]:
    """Small studies can have a second optimum: at a boundary, or with a large variance."""
    model, rows, point = problem.model, len(problem.rows), found.summit.point
    # Laplace itself makes optima where each group says little.
    sparse = rows * (model.categories - 1) < 20 * found.objective.structure.effects
    doubtful = is_singular(problem, point.parameters) or (sparse and found.objective.nodes == 1)
    if found.capped or rows > (5000 if model.link == "cauchit" else 1000):
        return
    if is_concave(model) and not doubtful:
        return
    for size in (2.0, 0.15, 6.0) if rows <= 200 else (2.0, 0.15):
        yield _with_spread(problem, marginal, size)
    for sign in (1, -1) if len(found.objective.structure.z) > 1 else ():
        start = _with_spread(problem, marginal, 1.5)
        for t, factor in enumerate(model.factors(start)):
            factor[1:, 0] = sign * factor[0, 0]
            factor *= 2.0 if (t == 0) == (sign > 0) else 0.3
        yield start * problem.free


def at_pole(summit: Summit[Mode]) -> bool:
    """Whether a climb ran toward a singular H, where the approximation grows without bound.

    Only a link that is not log-concave lets H fall below the identity.
    """
    factor = summit.point.state.factor
    least = min(factor.forest[:, 0].min(), factor.tail.diagonal().min(initial=1.0))
    return bool(summit.decrement > _CLOSE and least < 0.5)


def _refine(search: _Search, objective: Laplace, summit: Summit[Mode]) -> MixedFit:
    """Add nodes until about twice as many would move no estimate by 0.005 standard errors."""
    free = search.problem.free
    for nodes in (n for n in LADDERS[objective.structure.depth] if n > objective.nodes):
        finer, here = with_nodes(objective, nodes), summit.point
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
    search: _Search, laplace: Laplace, nodes: int | None, start: Floats
) -> MixedFit | None:
    """Laplace is cheap, and brings quadrature close to its optimum."""
    point = laplace.at(start)
    if point is None:
        return None
    summit = search.climb(laplace, point, _CLOSE if nodes == 1 else _ROUGH)
    if nodes == 1:
        return MixedFit(laplace, summit)
    seed: Floats | None = np.asarray(summit.information)
    objective = with_nodes(laplace, nodes or LADDERS[laplace.structure.depth][0])
    if at_pole(summit) or summit.decrement > _ROUGH:
        seed = None
    else:
        point = summit.point
    begin = objective.at(point.parameters, point)
    if begin is None:
        return None
    summit = search.climb(objective, begin, _CLOSE, seed)
    return MixedFit(objective, summit) if nodes else _refine(search, objective, summit)


def _escape(
    objective: Laplace, point: Point[Mode], direction: Floats, problem: Problem
) -> Point[Mode] | None:
    """A higher point along a direction of upward curvature, as at a false zero variance."""
    for length in (0.3, -0.3, 0.1, -0.1, 0.02, -0.02):
        moved = point.parameters + length * direction
        if problem.constraints is None or not len(problem.constraints.violated(moved)):
            found = objective.at(moved, point)
            if found is not None and found.value > point.value + 1e-9:
                return found
    return None


def _verify(search: _Search, objective: Laplace, summit: Summit[Mode]) -> tuple[Summit[Mode], bool]:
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
        if higher is None and summit.point.value - point.value < 2e-5 and moved < 0.01:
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
    search, model = _Search(problem, tick), problem.model
    laplace = Laplace(model, problem.rows, find_structure(problem.rows.random))
    if not supports_quadrature(laplace.structure):
        if nodes not in (None, 1):
            raise OrdfitError(
                f"nagq={nodes} asks for quadrature, which needs one grouping factor or nested "
                "ones, with at most three effects on a row. Leave nagq out to use Laplace here."
            )
        nodes = 1

    summit_from, marginal = partial(_summit_from, search, laplace), _marginal_start(problem, tick)
    starts = [] if start is None else [_triangular(problem, start)]
    starts += [_with_spread(problem, marginal, size) for size in (0.6, 0.05)]
    first = next(filter(None, (summit_from(nodes, begin) for begin in starts)), None)
    if first is None:
        raise OrdfitError("The random effects have no finite mode. Check the offset and weights.")
    others = (
        () if start is not None and is_concave(model) else _other_starts(problem, marginal, first)
    )
    found = [first, *filter(None, (summit_from(first.objective.nodes, begin) for begin in others))]
    found = [fit for fit in found if not at_pole(fit.summit)] or [first]
    winner, other = best_of([fit.summit for fit in found], 1e-4 * problem.unit)
    best = found[winner]
    if nodes is None and best is not first:
        best = _refine(search, best.objective, best.summit)
    if errors and not at_pole(best.summit):
        summit, measured = _verify(search, best.objective, best.summit)
        best = best._replace(summit=summit, measured=measured)
    return best._replace(other_optimum=other)


def laplace_error(problem: Problem, fit: MixedFit, root: Floats) -> tuple[int, float]:
    """The term whose quadrature would move an estimate most, and by how many standard errors.

    Each term in turn is integrated over its first three effects, with all else held at the mode.
    """
    model, structure, point = problem.model, fit.objective.structure, fit.summit.point
    layout, mode, shifts = model.layout, point.state, []
    precision = 1.0 if mode.cuts.precision is None else mode.cuts.precision
    for t, (groups, factor) in enumerate(
        zip(problem.rows.random, model.factors(point.parameters), strict=True)
    ):
        width, span = min(len(factor), 3), structure.spans[t]
        leading, u = factor[:width, :width], mode.trial.u[structure.index[span][:width]]
        held = mode.trial.shift / precision - np.einsum("pi,pi->i", leading.T @ groups.z[:width], u)
        offset = held if problem.rows.offset is None else held + problem.rows.offset
        rows = replace(problem.rows, offset=offset, random=(groups._replace(z=groups.z[:width]),))
        alone = replace(model, random=(model.random[t]._replace(width=width),))
        laplace = Laplace(alone, rows, find_structure(rows.random))
        parameters = np.append(point.parameters[: layout.fixed], leading)
        coarse = laplace.at(parameters)
        fine = with_nodes(laplace, (9, 5, 4)[width - 1]).at(parameters, coarse)
        pull = np.zeros(layout.size)
        if coarse is not None and fine is not None:
            change = fine.gradient - coarse.gradient
            pull[: layout.fixed] = change[: layout.fixed]
            model.factors(pull)[t][:width, :width] = change[layout.fixed :].reshape(width, width)
        shifts.append(root @ (pull @ root))
    moves = np.abs(shifts) / np.maximum(np.linalg.norm(root, axis=1), 1e-12)
    return int(moves.max(axis=1).argmax()), float(np.abs(moves).max())
