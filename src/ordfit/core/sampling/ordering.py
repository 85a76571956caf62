"""Keeps the cumulative family's cuts in order on every row, without a wall for the sampler to hit.

The gap between two neighbouring cuts is linear in the parameters on each row. Its *slack* is the
least gap over the rows, each in a unit near its own posterior SD. A slack s is replaced by
softplus(s), by moving along a direction that widens that gap by one unit on every row and leaves
the other gaps alone. The Jacobian is the logistic function of s. Far from the constraint nothing
moves, so a normal posterior stays normal; near it, the wall becomes an exponential tail.
"""

import math
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.products import add_dots, add_mixture, add_multiple, dot
from ordfit.runtime.compiled import part

_SOFTNESS = 1.5
"""The unit of slack, in posterior SDs of the gap."""


class Ordering(NamedTuple):
    gaps: Floats
    """(gaps, 1 + nominal, fixed): each distinct gap in τ and in each γ, as linear functions."""
    points: Floats
    """(gaps, 1 + nominal, points): 1 and −n for each distinct row, over its unit of slack."""
    directions: Floats
    """(gaps, fixed)"""


def distinct_points(rows: Rows) -> Floats:
    """(1 + nominal, points): 1 and −n for the rows on which a gap may be least."""
    nominal = np.unique(rows.nominal, axis=1) if len(rows.nominal) else np.empty((0, 1))
    if len(nominal) == 1:
        nominal = nominal[:, [0, -1]]
    return np.vstack([np.ones(nominal.shape[1]), -nominal])


def find_ordering(model: Model, points: Floats, covariance: Floats) -> Ordering:
    """The units and directions that suit a posterior with this covariance of fixed parameters."""
    columns, fixed = len(points), model.fixed
    steps = np.delete(np.diff(model.thresholds.basis).T, model.thresholds.between_sets, axis=0)
    steps = np.unique(steps, axis=0)
    if not model.family.latent or not len(steps):
        return Ordering(np.zeros((0, 0, 0)), np.zeros((0, 0, 0)), np.zeros((0, 0)))
    gaps = np.zeros((len(steps), columns, fixed))
    gaps[:, :, : model.blocks["nominal"].stop] = [np.kron(np.eye(columns), step) for step in steps]
    widening = np.zeros((len(steps), columns, len(steps)))
    scaled = np.empty((len(steps), *points.shape))
    for k, gap in enumerate(gaps):
        wanted = _SOFTNESS * np.sqrt((gap @ covariance @ gap.T @ points * points).sum(axis=0))
        change = np.linalg.lstsq(points.T, wanted)[0]
        change[0] += max(0.0, (wanted / 2 - change @ points).max())
        widening[k, :, k], scaled[k] = change, points / (change @ points)
    # The other parameters follow their regression on the gaps, or the posterior would bend.
    flat = gaps.reshape(-1, fixed)
    mix = np.linalg.solve(flat @ covariance @ flat.T, widening.reshape(len(flat), -1))
    return Ordering(gaps, scaled, mix.T @ flat @ covariance)


@part
def put_in_order(ordering: Ordering, fixed: Floats) -> tuple[float, Floats, Floats]:
    """Move `fixed` in place. Gives the log-Jacobian, and each slack with its gradient."""
    slacks, normals = np.zeros(len(ordering.gaps)), np.zeros((len(ordering.gaps), len(fixed)))
    log_jacobian = 0.0
    for k in range(len(slacks)):
        points = ordering.points[k]
        gap, on_rows = np.zeros(points.shape[0]), np.zeros(points.shape[1])
        add_dots(gap, ordering.gaps[k], fixed)
        add_mixture(on_rows, points, gap)
        least = 0
        for i in range(len(on_rows)):
            least = i if on_rows[i] < on_rows[least] else least
        for j in range(len(gap)):
            add_multiple(normals[k], points[j, least], ordering.gaps[k, j])
        slacks[k] = on_rows[least]
        push = max(-slacks[k], 0.0) + math.log1p(math.exp(-abs(slacks[k])))
        add_multiple(fixed, push, ordering.directions[k])
        log_jacobian -= push
    return log_jacobian, slacks, normals


@part
def pull_through_order(
    ordering: Ordering, slacks: Floats, normals: Floats, by_fixed: Floats
) -> None:
    """Turn a gradient in the ordered parameters into one in the free, with the Jacobian's."""
    for k in range(len(slacks)):
        by_push = dot(ordering.directions[k], by_fixed) - 1.0
        add_multiple(by_fixed, -by_push / (1.0 + math.exp(slacks[k])), normals[k])
