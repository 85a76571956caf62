"""Monotonic effects: the search for the direction of each, and what their order holds back.

With the directions given, the steps are location coefficients under linear constraints. A quadratic
model at the best optimum so far says which other directions are worth a search of their own.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any, TypeVar

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.cones import nearest, sign_patterns, whitener
from ordfit.core.estimation.constraints import Constraints
from ordfit.core.estimation.fixed import Likelihood
from ordfit.core.estimation.optimiser import Optimum
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.starts import offset_start
from ordfit.core.estimation.steps import free_step
from ordfit.core.objective import Information, Point

Signs = tuple[int, ...]
"""1 for each effect that rises, and −1 for each that falls."""

Found = TypeVar("Found")

_WORTH_A_SEARCH = 4.0
"""Directions are searched unless the quadratic model puts their log-likelihood this much lower."""
_ALL_PATTERNS = 10
"""With more effects than this, only one or two are turned round at a time."""
_TIED = 1e-7


def _steps(problem: Problem) -> tuple[Floats, list[int], list[int]]:
    """Unit normals to the steps that are not aliased, their places, and each effect's count."""
    model, block = problem.model, problem.model.blocks["location"]
    places = [[j for j in model.steps_of(effect) if problem.free[j]] for effect in model.monotonic]
    every = [j for own in places for j in own]
    matrix = problem.whitening.linear.matrix[model.nominal :, model.nominal :]
    normals = np.zeros((len(every), model.size))
    normals[:, block] = matrix.T[np.array(every, np.intp) - block.start] * problem.free[block]
    return normals / np.linalg.norm(normals, axis=1, keepdims=True), every, list(map(len, places))


def signs_of(problem: Problem, whitened: Floats) -> Signs:
    """The direction in which each effect goes at these parameters."""
    normals, _, sizes = _steps(problem)
    each = np.split(normals @ whitened, np.cumsum(sizes)[:-1])
    return tuple(-1 if own.sum() < 0 else 1 for own in each)


def directed(problem: Problem, signs: Signs) -> Problem:
    """The problem with each effect held to one direction."""
    normals, _, sizes = _steps(problem)
    others = problem.constraints or Constraints(problem.model, np.empty((1, 0)))
    steps = normals * np.repeat(signs, sizes)[:, None]
    return replace(problem, constraints=replace(others, steps=steps))


def _neighbours(signs: Signs) -> list[Signs]:
    turns = (turn for count in range(3) for turn in combinations(range(len(signs)), count))
    return [tuple(-s if j in turn else s for j, s in enumerate(signs)) for turn in turns]


def direction_losses(
    problem: Problem, point: Point[Any], information: Information, signs: Signs
) -> dict[Signs, float]:
    """What other directions would lose against `signs`, by the quadratic model at `point`."""
    normals, _, sizes = _steps(problem)
    patterns = sign_patterns(len(signs)) if len(signs) <= _ALL_PATTERNS else _neighbours(signs)
    step, root = free_step(information, point.gradient, problem.free)
    if (white := whitener(normals @ root)) is None:
        return dict.fromkeys(patterns, 0.0)
    target = white @ normals @ (point.parameters + step)
    losses = {own: nearest(white * np.repeat(own, sizes), target)[1] / 2 for own in patterns}
    return {own: loss - losses[signs] for own, loss in losses.items()}


def _first_signs(problem: Problem) -> Signs:
    """The best directions for one Newton step from no effects."""
    plain, rising = problem.without_random(), (1,) * len(problem.model.monotonic)
    point = Likelihood(plain.model, plain.rows).at(offset_start(plain))
    if point is None:
        return rising
    losses = direction_losses(plain, point, point.state, rising)
    return min(losses, key=losses.__getitem__)


def search_directions(
    problem: Problem,
    start: Floats | None,
    search: Callable[[Problem], Found],
    optimum_of: Callable[[Found], Optimum[Any]],
) -> Found:
    """The best of what `search` finds over the directions of the monotonic effects, if any."""
    if not problem.model.monotonic:
        return search(problem)
    signs = _first_signs(problem) if start is None else signs_of(problem, start)
    best, tried, losses = search(directed(problem, signs)), {signs}, None
    for _ in range(15 + 4 * len(signs)):
        top = optimum_of(best)
        losses = losses or direction_losses(problem, top.point, top.information, signs)
        left = [own for own in losses if own not in tried and losses[own] < _WORTH_A_SEARCH]
        if not left:
            break
        tried.add(other := min(left, key=losses.__getitem__))
        found = search(directed(problem, other))
        if optimum_of(found).point.value > top.point.value + 1e-9:
            best, signs, losses = found, other, None
    return best


def tied_steps(problem: Problem, whitened: Floats) -> list[int]:
    """The places of the steps that the order holds at zero."""
    if not problem.model.monotonic:
        return []
    normals, places, _ = _steps(problem)
    return [j for j, size in zip(places, normals @ whitened, strict=True) if abs(size) < _TIED]


def release(problem: Problem, point: Point[Any], root: Floats) -> Floats:
    """Newton's step without the order, on the user's scale. `root` is the model's own."""
    step = root @ (point.gradient @ root)
    return problem.whitening.push_forward(point.parameters, step[:, None])[:, 0]
