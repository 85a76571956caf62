"""Errors from a survey's replicate weights, by one refit for each replicate."""

from dataclasses import replace

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.fixed import Likelihood
from ordfit.core.estimation.optimiser import maximise
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.sandwich import Units, from_deviations, replicate_steps
from ordfit.runtime.progress import Tick
from ordfit.runtime.threads import in_threads

_TOLERANCE = 1e-6
"""A refit stops this close to its optimum, in squares of a typical replicate's deviation."""
_LEAST_INFORMATION = 1e-3
"""A replicate that keeps less than this share in some direction has lost a level or category."""
_THREAD_ROWS = 5000


def replicated(
    problem: Problem, parameters: Floats, root: Floats, scores: Floats, units: Units, tick: Tick
) -> tuple[Floats, int]:
    """The covariance's root, and the number of replicates that have no maximum.

    Each refit shares the whitened rows, and starts where one Newton step from `parameters` leads.
    That step stands in for a replicate without a maximum.
    """
    assert units.replicates is not None
    (changes, factor), rows = units.replicates, problem.rows
    steps, constraints = replicate_steps(scores, units), problem.constraints
    tolerance = max(_TOLERANCE * float((steps**2).mean()), 1e-12)
    coordinates = root.T / (root**2).sum(axis=0)[:, None]  # The columns are orthogonal.

    def refit(number: int) -> Floats | None:
        weights = rows.weights * (1 + changes[number, units.of_row])
        objective = Likelihood(problem.model, replace(rows, weights=weights))
        start = parameters + root @ steps[:, number]
        allowed = constraints is None or not len(constraints.violated(start))
        point = (objective.at(start) if allowed else None) or objective.at(parameters)
        if point is None:
            return None
        found = maximise(objective, point, problem.free, constraints, tolerance, most=40)
        kept = np.linalg.eigvalsh(root.T @ np.asarray(found.information) @ root)[0]
        if found.decrement > 100 * tolerance or kept < _LEAST_INFORMATION:
            return None
        return np.asarray(coordinates @ (found.point.parameters - parameters))

    deviations, failed = steps.copy(), 0
    for number, found in enumerate(
        in_threads(refit, range(len(changes)), len(rows) > _THREAD_ROWS)
    ):
        if found is None:
            failed += 1
        else:
            deviations[:, number] = found
        tick()
    return from_deviations(root, np.sqrt(factor) * deviations), failed
