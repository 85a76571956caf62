"""Group effects as their approximate conditional mean, plus their conditional SD times a noise ε.

Near the mode, a group's rows act on its effects b = Λu like exp(h·b − ½ bᵀWb), where h, their score
at b = 0, is linear in the fixed parameters. For the current Λ,

    I + ΛᵀWΛ = LLᵀ        a = L⁻¹Λᵀh        u = L⁻ᵀ(a + ε)

makes ε nearly standard normal, whatever the other parameters are. A group with little information
is thus non-centred and one with much is centred. Any W and h leave the posterior exact, because the
Jacobian |L|⁻¹ is counted.

Arrays hold one small matrix or column for each group, along their last axis.
"""

import math
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.elementary import log
from ordfit.core.products import add_multiple, dot, each_times, each_transposed
from ordfit.runtime.compiled import part


class Placed(NamedTuple):
    """One term's effects, with the steps that the gradient retraces."""

    b: Floats
    log_density: float
    """−½|u|² − log|L|"""
    u: Floats
    a: Floats
    inverse: Floats
    """L⁻¹"""
    factor: Floats
    """Λ"""
    weighted: Floats
    """WΛ"""


@part
def _inverse_root(matrix: Floats) -> Floats:
    """L⁻¹ for LLᵀ = I + matrix, by elimination. `matrix` is used up."""
    width, groups = matrix.shape[1:]
    inverse = np.zeros(matrix.shape)
    for j in range(width):
        for g in range(groups):
            inverse[j, j, g] = 1.0 / math.sqrt(1.0 + matrix[j, j, g])
        for k in range(j):
            for g in range(groups):
                inverse[j, k, g] *= inverse[j, j, g]
        for below in range(j + 1, width):
            for g in range(groups):
                matrix[below, j, g] *= inverse[j, j, g]
            for k in range(j + 1):
                for g in range(groups):
                    inverse[below, k, g] -= matrix[below, j, g] * inverse[j, k, g]
            for k in range(j + 1, below + 1):
                for g in range(groups):
                    matrix[below, k, g] -= matrix[below, j, g] * matrix[k, j, g]
    return inverse


@part
def place_effects(factor: Floats, information: Floats, score: Floats, noise: Floats) -> Placed:
    """b from ε, given Λ as (width, width), W, and h and ε as (width, 1, groups)."""
    width, groups = information.shape[1:]
    repeated = np.empty(information.shape)
    for j in range(width):
        for k in range(width):
            for g in range(groups):
                repeated[j, k, g] = factor[j, k]
    weighted, turned = each_times(information, repeated), each_transposed(repeated)
    inverse = _inverse_root(each_times(turned, weighted))
    a = each_times(inverse, each_times(turned, score))
    moved = a.copy()
    add_multiple(moved.ravel(), 1.0, noise.ravel())
    u = each_times(each_transposed(inverse), moved)
    log_density = -0.5 * dot(u.ravel(), u.ravel())
    for j in range(width):
        for g in range(groups):
            log_density += log(inverse[j, j, g])
    return Placed(each_times(repeated, u), log_density, u, a, inverse, repeated, weighted)


@part
def pull_through_effects(
    placed: Placed, score: Floats, noise: Floats, by_b: Floats
) -> tuple[Floats, Floats, Floats]:
    """The gradients in Λ, h and ε of `log_density` plus a function with the gradient `by_b`.

    With ε̄ = L⁻¹(Λᵀb̄ − u) and v = L⁻ᵀε̄, these are Σ(b̄uᵀ + hvᵀ − WΛL⁻ᵀTL⁻¹), Λv and ε̄. T is
    I + ε̄aᵀ + aε̄ᵀ plus the lower triangle of εε̄ᵀ, mirrored.
    """
    width, groups = placed.inverse.shape[1:]
    by_u = each_times(each_transposed(placed.factor), by_b)
    add_multiple(by_u.ravel(), -1.0, placed.u.ravel())
    by_noise, back = each_times(placed.inverse, by_u), each_transposed(placed.inverse)
    v, t, a = each_times(back, by_noise), np.empty(back.shape), placed.a
    for j in range(width):
        for k in range(width):
            low, high, one = min(j, k), max(j, k), 1.0 if j == k else 0.0
            for g in range(groups):
                across = by_noise[j, 0, g] * a[k, 0, g] + a[j, 0, g] * by_noise[k, 0, g]
                t[j, k, g] = one + across + noise[high, 0, g] * by_noise[low, 0, g]
    through = each_times(each_times(placed.weighted, back), t)
    by_factor = np.zeros((width, width))
    for j in range(width):
        for k in range(j + 1):
            by_factor[j, k] = dot(by_b[j, 0], placed.u[k, 0]) + dot(score[j, 0], v[k, 0])
            for m in range(k, width):
                by_factor[j, k] -= dot(through[j, m], placed.inverse[m, k])
    return by_factor, each_times(placed.factor, v), by_noise
