"""Separation: a direction that makes some answers likelier and none less so. No maximum exists.

Newton's method walks out along such a direction until the likelihood is flat, and the other
estimates are then at their limits. A flat direction only raises the suspicion. It is confirmed by a
linear programme, which also finds the fewest predictors that separate.
"""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.problem import Problem
from ordfit.core.likelihood.cuts import Cuts, cut_changes, first_slots


class Separation(NamedTuple):
    direction: Floats
    """In whitened parameters."""
    rows: int
    """How many rows gain from it."""


def _gains(problem: Problem, direction: Floats) -> Floats:
    """(any, rows): how far a direction moves each row's cuts in its answer's favour."""
    model, rows = problem.model, problem.rows
    change = cut_changes(model, rows, Cuts(np.empty(0), None), direction)
    finite = np.isfinite(model.thresholds.pad(np.zeros((1, model.thresholds.cuts)))[0])
    slots = first_slots(model, rows) + np.arange(model.slots)[:, None]
    return model.family.gains(change, rows.y, finite[slots], model.codes[2])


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
    model, flat = problem.model, flat.copy()
    flat[model.blocks["location"].stop :] = 0.0
    vectors, lengths, _ = np.linalg.svd(flat, full_matrices=False)
    flat = vectors[:, lengths > 0.5]
    if not flat.size:
        return None
    gains = np.stack([_gains(problem, direction) for direction in flat.T], axis=-1)
    moved = np.abs(gains).max(axis=-1) > 1e-4
    if not moved.any():
        return None
    slopes = problem.whitening.standardised(flat)[model.span("nominal", "location")]
    mix = _sparsest(gains[moved], slopes)
    return None if mix is None else Separation(flat @ mix, int(moved.any(axis=0).sum()))
