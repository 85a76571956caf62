"""A random term's Λ from free coordinates: log SDs, then partial correlations on Fisher's z scale.

Row j of Λ is σ_j times a unit vector, whose entry k takes the share tanh(v_jk) of the length that
is left. Under LKJ(η) the v_jk are independent, with density sech(v)^(2η + width − 2 − k)
(Lewandowski, Kurowicka and Joe, 2009).
"""

import math

from ordfit.arrays import Floats
from ordfit.runtime.compiled import part


@part
def fill_factor(free: Floats, eta: float, factor: Floats, sds: Floats) -> float:
    """Write Λ's lower triangle and σ. Gives the correlations' log prior and the log-Jacobian."""
    width, total = len(factor), 0.0
    place = width
    for j in range(width):
        sds[j] = left = math.exp(free[j])
        total += free[j]
        for k in range(j if len(free) > width else 0):
            sech = 1.0 / math.cosh(free[place])
            factor[j, k] = left * math.tanh(free[place])
            total += (2.0 * eta + width - 2 - k) * math.log(sech)
            left, place = left * sech, place + 1
        factor[j, j] = left
    return total


@part
def pull_through_factor(
    free: Floats, eta: float, factor: Floats, by_factor: Floats, by_sds: Floats, by_free: Floats
) -> None:
    """Write the gradient in `free`, including that of `fill_factor`'s value."""
    width = len(factor)
    place = width
    for j in range(width):
        left, later = math.exp(free[j]), 0.0
        for k in range(j + 1):
            later += by_factor[j, k] * factor[j, k]
        by_free[j] = 1.0 + later + by_sds[j] * left
        for k in range(j if len(free) > width else 0):
            share, sech = math.tanh(free[place]), 1.0 / math.cosh(free[place])
            later -= by_factor[j, k] * factor[j, k]
            shrinking = later + 2.0 * eta + width - 2 - k
            by_free[place] = by_factor[j, k] * left * sech * sech - share * shrinking
            left, place = left * sech, place + 1
