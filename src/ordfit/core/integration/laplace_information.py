"""The observed information of the Laplace approximation, for about the cost of four gradients.

With f the log-integrand, M = H⁻¹ and v as in `laplace.py`, write E[g] = g + vᵀ∇g + ½ tr(M∇²g) at
the mode. This acts as a posterior mean would: the approximation's gradient is E[∂f/∂θ]. The mode
follows the parameters at the rate U = M ∂²f/∂u∂θ, and H at the rate H_k, so that

    ∂²L/∂θ_k∂θ_l = (I, U)_kᵀ E[∇²f] (I, U)_l + ½ tr(M H_k M H_l)

E[∇²f] holds fourth derivatives of a row's ℓ, which come from differences in its shift.
"""

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import inverse_root
from ordfit.core.integration.cholesky import BlockedCholesky, BlockedStructure
from ordfit.core.integration.joint import (
    entries,
    in_own_parameters,
    with_effect_columns,
)
from ordfit.core.integration.louis import KnownEffects, Moments
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.structure import (
    Structure,
    add_each_transposed,
    add_transposed,
    leverages,
    times,
    times_each,
)
from ordfit.core.integration.traces import change_products, probed_products
from ordfit.core.likelihood.derivatives import row_scores, second_derivatives
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.terms import row_terms

_SHIFT = 1e-3
"""The step of the differences in a row's shift."""
_STEP = 1e-5
"""That of the differences in H, in standard errors at known effects."""
_MANY_GROUPS, _PROBED_ERROR = 800, 0.004
"""With as many in each crossed factor the trace is probed, if that errs by less than this share."""
_MOST_VALUES = 1 << 23
"""In one array over the parameters. Beyond it, differences of the gradient take less memory."""


def _mean_seconds(model: Model, rows: Rows, mode: Mode, t: Floats, h: Floats) -> Floats:
    """E of `second_derivatives`, where each row's shift has mean `t` and variance `h`."""
    below, middle, above = (
        second_derivatives(model, row_terms(model, rows.y, rows.weights, mode.cuts, 5, shift)[1])
        for shift in mode.at.predictors + _SHIFT * np.array([[-1.0], [0.0], [1.0]])
    )
    even, odd = h / (2 * _SHIFT**2), t / (2 * _SHIFT)
    mean: Floats = middle + (above - middle) * (even + odd) + (below - middle) * (even - odd)
    return mean


def _agree(estimates: Floats) -> bool:
    """Whether the mean of these informations is steady, relative to itself, in every direction."""
    mean, count = estimates.mean(axis=0), len(estimates)
    root = inverse_root(mean)
    squares = np.square(root.T @ (estimates - mean) @ root).sum()
    return bool(squares < _PROBED_ERROR**2 * count * (count - 1))


def laplace_information(
    model: Model, rows: Rows, structure: Structure, mode: Mode
) -> Floats | None:
    """(parameters, parameters), or None for a model or a size that this does not suit."""
    if model.random_predictors > 1 or rows.scaled or not isinstance(structure, BlockedStructure):
        return None
    (cuts, a, at, curvature, _), (wider, order) = mode, model.given_effects
    probed = not structure.nested and min(groups.levels for groups in rows.random) >= _MANY_GROUPS
    if len(order) * max(len(rows), 0 if probed else 4 * structure.pattern.size) > _MOST_VALUES:
        return None
    assert isinstance(curvature, BlockedCholesky)
    index, z, own = structure.index, structure.z, entries(model, structure)
    (_, second, third), (s,), ((w,),), (((dw,),),) = at.rows[1:]
    inverse, pull = curvature.inverse(), np.zeros(structure.effects)
    (spread,), ((h,),) = leverages(structure.places, a, inverse)
    add_transposed(index, a, (h * dw)[None], pull)
    v = curvature.solve(-0.5 * pull)
    (t,) = times(index, a, v)
    seconds, u = _mean_seconds(model, rows, mode, t, h), at.u[index]
    mean_second = seconds[: model.slots]
    # The parts of E[∂s/∂c · u] and E[−W · u] that come from the distance to the mode.
    drift = v[index][:, None] * second - spread[:, None] * third
    across = np.concatenate([mean_second[None], u[:, None] * mean_second + drift])
    by_effect, within = across[1:].sum(axis=1), np.empty((1, 1, 1 + len(z), 1 + len(z), len(rows)))
    np.multiply(u[:, None], by_effect, out=within[0, 0, 1:, 1:])
    within[0, 0, 1:, 1:] += (drift := drift.sum(axis=1))[:, None] * u
    within[0, 0, 1:, 1:] -= (inverse.take(structure.places) * w)[
        structure.pair_numbers(np.arange(len(z)))
    ]
    moments = Moments(seconds, across[None], within)
    information = KnownEffects(model, structure, rows, z, cuts).information(moments)
    joint = with_effect_columns(model, structure, rows, z, u)
    steps = _STEP / np.sqrt(np.maximum(information.diagonal(), 1.0))

    def through_loadings(by_row: Floats) -> Floats:
        return np.array([np.bincount(index[k], z[j] * by_row, len(v)) for j, k in own])

    pulls = np.zeros((len(order), len(v)))
    pulls[model.fixed :] = through_loadings(s)
    add_each_transposed(index, a[0], row_scores(wider, joint, cuts, -second), pulls)
    follow = curvature.solve_all(pulls)
    shifts = times_each(index, a[0], follow)
    by_shift = row_scores(wider, joint, cuts, -mean_second)
    by_shift += 0.5 * mean_second.sum(axis=0) * shifts
    for row, (j, k) in zip(by_shift[model.fixed :], own, strict=True):
        row += z[j] * drift[k]
    half = by_shift @ shifts.T - 0.5 * follow @ follow.T
    half[model.fixed :] += through_loadings(s - t * w - 0.5 * h * dw) @ follow.T
    rates = row_scores(wider, joint, cuts, -third)
    rates += np.multiply(shifts, dw, out=shifts)

    loadings = [a] * model.fixed + [a.copy() for _ in own]
    for moved, step, (j, k) in zip(loadings[model.fixed :], steps[model.fixed :], own, strict=True):
        moved[0, k] += step * z[j]
    rates *= steps[:, None]
    rates += w
    changed = [*zip(loadings, rates[:, None, None], strict=True)]
    information -= half + half.T
    here, unit = (a, at.rows.w), 2 * np.outer(steps, steps)
    if probed:
        each = information - probed_products(structure, curvature, here, changed) / unit
        return in_own_parameters(model, each.mean(axis=0)) if _agree(each) else None
    traces = change_products(structure, curvature, inverse, here, changed)
    return None if traces is None else in_own_parameters(model, information - traces / unit)
