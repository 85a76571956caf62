"""When one search is not enough, and where further searches start. Every such rule is here.

A concave log-likelihood has one optimum. Others come from heavy tails, a fitted shape, scale terms
and variances near their boundary, and they fade as the rows grow. The numbers below are where
benchmarks/sweep.py stopped finding better optima, since each further start costs a whole fit.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice
from typing import Any

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.optimiser import Optimum
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.starts import marginal_start, with_spread
from ordfit.core.estimation.steps import free_root
from ordfit.core.objective import Bordered, Information, State

_ROWS_FIXED, _ROWS_MIXED = 2000, 1000
"""With more rows than these, only heavy tails have kept a second optimum."""
_ROWS_HEAVY_TAILS = 5000
"""With more, a mixed model's restarts would take seconds, even with heavy tails."""
_ROWS_CAPPED = 200
"""A fit at the cap on nodes is so dear that only a tiny one is restarted."""
_ROWS_UNLED = 200
"""Searches by propagation alone are as dear."""
_ROWS_LOOSE_SHAPE = 200
"""With more, a link's own trial shapes reach every optimum."""

_LOOSE_SCALE, _LOOSE_SHAPE = 0.2, 0.5
"""Whitened standard errors above which the likelihood is far from quadratic in these."""
_BITS_PER_PARAMETER = 20
"""Optima abound where the answers hold fewer bits than this for each parameter."""
_CUTS_PER_EFFECT = 20
"""With fewer rows × cuts than this for each effect, Laplace's error makes optima of its own."""

_FEW, _MANY, _MOST = 4, 16, 30
"""Scattered starts: as a check, where a second optimum is likely, and where there are many."""
_MIXED_BUDGET, _MIXED_ROUTINE = 800, 10
"""A routine check of a mixed model refits about so many rows in all, in at most so many starts."""
_RESERVE = 12
"""Further starts, once two searches have ended at different optima."""
_SPREADS = (2.0, 0.15)
"""Large and small random effects, in units of the link's spread, where second optima lie."""


def scattered_starts(problem: Problem) -> Iterator[Floats]:
    """Random starts without end, and the same on every run. They come in opposite pairs."""
    model, random = problem.model, np.random.default_rng(0)
    spreads = np.zeros(model.size)
    spreads[model.blocks["location"]] = 1 / np.sqrt(max(model.location, 1))
    spreads[model.blocks["scale"]] = 0.6 / np.sqrt(max(model.scale, 1))
    spreads[model.fixed :] = np.where(model.in_latent_units[model.fixed :], 1.0, 0.3)
    for size in cycle((1.0, 3.0, 0.5, 2.0)):
        move = size * spreads * random.normal(size=model.size) * problem.free
        for sign in (1, -1):
            yield marginal_start(model, problem.rows, random.uniform(0.2, 2.0)) + sign * move


def fixed_restarts(problem: Problem, information: Information) -> int:
    """How many scattered starts a model without random terms gets, given its first optimum."""
    model, free, rows = problem.model, problem.free, len(problem.rows)
    if rows > _ROWS_FIXED or isinstance(information, Bordered):
        return _FEW if model.link.heavy_tailed else 0
    errors = np.linalg.norm(free_root(information, free), axis=1)
    scale, shape = (errors[model.blocks[name]].max(initial=0) for name in ("scale", "shape"))
    if scale > _LOOSE_SCALE or (
        shape > _LOOSE_SHAPE and (model.scale or rows <= _ROWS_LOOSE_SHAPE)
    ):
        return _MANY
    return 0 if model.family.is_concave(model.link) and not model.link.shaped else _FEW


def _answers(problem: Problem) -> float:
    """The rows, each counted as often as it was given. A survey's groups weigh on no such scale."""
    rows = problem.rows
    return len(rows) if rows.group_weights is not None else max(len(rows), rows.weights.sum())


def has_one_optimum(problem: Problem) -> bool:
    """Whether a mixed model is so large that one search settles it, wherever that starts."""
    return len(problem.rows) > _ROWS_MIXED and problem.model.concave


def mixed_restarts(
    problem: Problem, *, singular: bool, capped: bool, by_laplace: bool, refit: bool
) -> int:
    """How many scattered starts a mixed model gets, given how its first search ended.

    A `refit` began at an earlier fit's optimum, and is trusted if the model is concave.
    """
    model, rows = problem.model, len(problem.rows)
    most = _ROWS_CAPPED if capped else _ROWS_HEAVY_TAILS if model.link.heavy_tailed else _ROWS_MIXED
    effects = sum(groups.levels * len(groups.z) for groups in problem.rows.random)
    rough = by_laplace and rows * (model.categories - 1) < _CUTS_PER_EFFECT * effects
    if _answers(problem) > most or (model.concave and (refit or not (capped or singular or rough))):
        return 0
    bits = rows * np.log2(model.categories) / problem.free.sum()
    if bits < _BITS_PER_PARAMETER and not (refit or capped):
        return _MOST
    return int(np.clip(_MIXED_BUDGET // rows, 1, _MIXED_ROUTINE))


def spread_starts(problem: Problem, fixed: Floats) -> Iterator[Floats]:
    """The starts that every restarted mixed model tries first, from those of its `fixed` part."""
    return (with_spread(problem, fixed, size) for size in _SPREADS)


def unled_starts(problem: Problem, by_propagation: bool) -> Iterator[Floats]:
    """Starts from which an accurate method searches alone, since Laplace may lack its best optimum.

    Propagation is too dear for that where the model is concave.
    """
    model = problem.model
    if len(problem.rows) <= _ROWS_UNLED and not (
        by_propagation and model.family.is_concave(model.link)
    ):
        yield with_spread(problem, marginal_start(model, problem.rows), 0.6)
        yield from islice(scattered_starts(problem), 2)


def best_optimum(
    first: Optimum[State],
    search: Callable[[Floats], Optimum[State] | None],
    starts: Iterable[Floats],
    reserve: Iterable[Floats],
    margin: float,
    others: Iterable[Optimum[State] | None] = (),
) -> tuple[Optimum[State], float | None]:
    """The best of `first`, the searches from `starts` and any `others`, and the next one's value.

    If they disagree, some starts of the `reserve` are tried too. An earlier optimum is kept unless
    a later one is better by `margin`.
    """

    def stationary(optima: list[Optimum[Any]]) -> list[float]:
        return [optimum.point.value for optimum in optima if optimum.decrement < 1e-6]

    found = [first, *filter(None, map(search, starts)), *filter(None, others)]
    if np.ptp(stationary(found) or 0.0) > 1e-3:
        found += filter(None, map(search, islice(reserve, _RESERVE)))
    top = max(optimum.point.value for optimum in found)
    best = next(optimum for optimum in found if optimum.point.value >= top - margin)
    return best, max((value for value in stationary(found) if value < top - 0.01), default=None)
