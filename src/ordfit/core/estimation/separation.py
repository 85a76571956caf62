"""Separation: a direction that makes some answers likelier and none less so. No maximum exists.

Newton's method walks out along such a direction until the likelihood is flat, and the other
estimates are then at their limits. A flat direction only raises the suspicion. It is confirmed by a
linear programme, which also finds the fewest predictors that separate.
"""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.problem import Problem
from ordfit.core.likelihood.terms import Cuts, cut_changes


class Separation(NamedTuple):
    direction: Floats
    """In whitened parameters."""
    rows: int
    """How many rows gain from it."""


def _gains(problem: Problem, direction: Floats) -> Floats:
    """(slots, rows): how far each of a row's cuts moves in its answer's favour."""
    model, y = problem.model, problem.rows.y
    change = cut_changes(model, problem.rows, Cuts(np.empty(0), None), direction)
    if model.family == "cumulative":
        return np.where([y > 0, y < model.categories - 1], [-change[0], change[1]], 0.0)
    cut = np.arange(model.slots)[:, None]
    if model.family == "sequential":
        return np.where(cut > y, 0.0, np.where(cut == y, change, -change))
    # The adjacent family weighs the answer against each other category.
    scores = np.vstack([np.zeros(len(y)), -np.cumsum(change * model.codes[2][:, None], axis=0)])
    gains: Floats = np.take_along_axis(scores, y[None], axis=0) - scores
    return gains


def _sparsest(gains: Floats, slopes: Floats) -> Floats | None:
    """The mix x with gains · x ≥ 1 that has the least Σ|slopes · x|, if there is one."""
    from scipy.optimize import linprog

    count, identity = gains.shape[1], np.eye(len(slopes))
    cost = np.append(np.zeros(count), np.ones(len(slopes)))
    sizes = np.block([[slopes, -identity], [-slopes, -identity]])
    used = gains[:: max(1, len(gains) // 500)]
    for _ in range(100):
        matrix = np.vstack([np.pad(-used, [(0, 0), (0, len(slopes))]), sizes])
        bounds = np.append(-np.ones(len(used)), np.zeros(len(sizes)))
        solution = linprog(cost, matrix, bounds, bounds=(None, None)).x
        if solution is None:
            return None
        reached = gains @ solution[:count]
        if reached.min() > 0.5:
            return solution[:count]
        used = np.vstack([used, gains[np.argsort(reached)[:200]]])
    return None


def find_separation(problem: Problem, flat: Floats) -> Separation | None:
    """The separating direction among the unit directions `flat`, if there is one."""
    layout = problem.model.layout
    flat = flat.copy()
    flat[layout.location.stop :] = 0.0
    vectors, lengths, _ = np.linalg.svd(flat, full_matrices=False)
    flat = vectors[:, lengths > 0.5]
    if not flat.size:
        return None
    gains = np.stack([_gains(problem, direction) for direction in flat.T], axis=-1)
    moved = np.abs(gains).max(axis=-1) > 1e-4
    if not moved.any():
        return None
    slopes = problem.whitening.standardised(flat)[layout.nominal.start : layout.location.stop]
    mix = _sparsest(gains[moved], slopes)
    return None if mix is None else Separation(flat @ mix, int(moved.any(axis=0).sum()))
