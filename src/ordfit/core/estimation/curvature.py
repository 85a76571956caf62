"""The curvature at an optimum: measured by differences, and sorted into its kinds of direction."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from ordfit.arrays import Bools, Floats
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.steps import eliminate, restrict
from ordfit.core.integration.marginal import Marginal, Modes
from ordfit.core.objective import Bordered, Information, Point
from ordfit.runtime.progress import Tick
from ordfit.runtime.threads import in_threads


def by_differences(
    objective: Marginal, point: Point[Modes], approximate: Floats, free: Bools, tick: Tick
) -> Floats | None:
    """The observed information, from forward differences of the exact gradient.

    The steps follow the axes of an `approximate` information, and are a small part of a standard
    error long. None if the objective is not finite all around the point.
    """
    values, axes = np.linalg.eigh(restrict(approximate, free))
    lengths = 1e-4 / np.sqrt(np.clip(values, 1.0, 1e4))
    centre = objective.tightened(1e-11).at(point.parameters, point)
    nearby = objective.tightened(1e-3 * lengths.min())

    def gradient_change(step: Floats) -> Floats | None:
        moved = point.parameters.copy()
        moved[free] += step
        reached = nearby.at(moved, centre)
        return None if centre is None or reached is None else (centre.gradient - reached.gradient)

    changes = []
    for found in in_threads(gradient_change, list((axes * lengths).T), objective.slow_and_serial):
        if found is None:
            return None
        changes.append(found[free])
        tick()
    along = np.array(changes) @ axes / lengths[:, None]
    # Of the two measures of each entry, that from the flatter axis has the smaller error.
    along = np.triu(along) + np.triu(along, 1).T
    information = np.zeros(approximate.shape)
    information[np.ix_(free, free)] = axes @ along @ axes.T
    return information


class Directions(NamedTuple):
    """Columns of whitened parameters that keep to the binding constraints."""

    root: Floats
    """The curved directions, scaled so that root · rootᵀ is the covariance."""
    flat: Floats
    """Unit directions in which the likelihood does not change."""
    rising: Floats
    """Unit directions of upward curvature, which a maximum does not have."""
    band: Floats | None = None
    """For a continuous response, what `Covariance.band` adds to the thresholds."""


def _flatness(problem: Problem) -> float:
    """The curvature below which a direction is examined; a sound one has about one row's worth."""
    model, weight = problem.model, float(problem.rows.weights.sum())
    if model.scale or model.link.shaped or model.random_predictors > 1:
        # These diverge along curved valleys.
        return max(1e-3 * problem.unit, 1e-8 * weight)
    return max((1e-4 if model.random else 1e-6) * problem.unit, 1e-8 * weight)


def classify_directions(
    problem: Problem, parameters: Floats, information: Information
) -> Directions:
    """The eigenvectors of `information` within the binding constraints, by their curvature."""
    free, band = problem.free, None
    if isinstance(information, Bordered):
        cuts, (pivots, multipliers, follow, matrix) = (
            len(information.diagonal),
            eliminate(information),
        )
        band = np.sqrt(pivots) * np.array([np.ones(cuts), np.append(multipliers, 0.0)])
        matrix = restrict(matrix, free[cuts:])
        allowed = np.vstack([follow, np.eye(follow.shape[1])])[:, free[cuts:]]
    else:
        matrix, allowed = restrict(information, free), np.eye(len(free))[:, free]
    if problem.constraints is not None and len(binding := problem.constraints.binding(parameters)):
        within = null_space(np.linalg.qr(binding @ allowed, mode="r"), rcond=1e-9)
        matrix, allowed = within.T @ matrix @ within, allowed @ within
    values, vectors = np.linalg.eigh(matrix)
    vectors, least = allowed @ vectors, _flatness(problem)
    curved = values > least
    root = vectors[:, curved] / np.sqrt(values[curved])
    return Directions(root, vectors[:, np.abs(values) <= least], vectors[:, values < -least], band)
