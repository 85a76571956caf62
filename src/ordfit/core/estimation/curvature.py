"""The curvature at an optimum: measured by differences, and sorted into its kinds of direction."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from ordfit.arrays import Bools, Floats
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.steps import eliminate, free_root, restrict
from ordfit.core.integration.marginal import Marginal, Modes
from ordfit.core.objective import Bordered, Information, Point
from ordfit.runtime.progress import Tick
from ordfit.runtime.threads import in_threads


def _gradient_falls(
    objective: Marginal, point: Point[Modes], axes: Floats, curvatures: Floats, tick: Tick
) -> Floats | None:
    """The information times each unit row of `axes`, from a forward difference of the gradient.

    Steps are a small part of the standard error that each axis's rough curvature gives it.
    """
    lengths = 1e-4 / np.sqrt(np.clip(curvatures, 1.0, 1e4))
    if (centre := objective.tightened(1e-11).at(point.parameters, point)) is None:
        return None
    nearby, falls = objective.tightened(1e-3 * lengths.min()), []
    moved = list(point.parameters + axes * lengths[:, None])
    for reached in in_threads(lambda x: nearby.at(x, centre), moved, objective.slow_and_serial):
        if reached is None:
            return None
        falls.append(centre.gradient - reached.gradient)
        tick()
    return np.array(falls) / lengths[:, None]


def error_along(
    objective: Marginal, point: Point[Modes], information: Floats, step: Floats, free: Bools
) -> float:
    """The share by which `information` misses the curvature at `point`, along a Newton `step`."""
    length, decrement = np.linalg.norm(step), step @ point.gradient
    axis, curvature = step[None] / length, np.array([decrement / length**2])
    if (fall := _gradient_falls(objective, point, axis, curvature, lambda: None)) is None:
        return np.inf
    missed = (length * fall[0] - information @ step) @ free_root(information, free)
    return float(np.sqrt(missed @ missed / decrement))


def by_differences(
    objective: Marginal, point: Point[Modes], approximate: Floats, free: Bools, tick: Tick
) -> Floats | None:
    """The observed information, from differences along the axes of an `approximate` one.

    None if the objective is not finite all around the point.
    """
    values, axes = np.linalg.eigh(restrict(approximate, free))
    falls = _gradient_falls(objective, point, axes.T @ np.eye(len(free))[free], values, tick)
    if falls is None:
        return None
    along = falls[:, free] @ axes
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
