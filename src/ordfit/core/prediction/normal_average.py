"""The average of a function of the cuts over a normal shift of them all, for any size of shift.

The trapezoid rule converges geometrically here, and unlike Gauss-Hermite's its nodes can be as
close as the link needs however wide the normal is. Halving the step shows when they are.
"""

from collections.abc import Callable

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.links import Link
from ordfit.core.likelihood.rows import row_blocks

Integrand = Callable[[Floats, Floats], Floats]
"""From cuts (slots, points) and the standard normal u (points,) to (outputs, points)."""

_REACH = 6.2
_SETTLED = 2e-5
"""A halving that changes less leaves an error near the square of this."""
_WIDE = 32.0
"""Above this SD the nodes crowd around the cuts, if those lie close together."""
_MOST_NODES = 1 << 16
_CELLS = 1 << 15


def _weighted_sum(integrand: Integrand, cuts: Floats, sd: Floats, v: Floats, wide: bool) -> Floats:
    """The sum over nodes `v`, which are u itself unless `wide`."""
    sums = []
    for block in row_blocks(len(sd), max(1, _CELLS // (len(v) * len(cuts)))):
        c, s = cuts[:, None, block], sd[block]
        u, stretch = v[:, None].repeat(len(s), axis=1), 1.0
        if wide:
            u, stretch = (
                np.clip(c.mean(axis=0) / s, -_REACH, _REACH) + np.sinh(u) / s,
                np.cosh(u) / s,
            )
        values = integrand((c - s * u).reshape(len(c), -1), u.ravel()).reshape(-1, *u.shape)
        density = stretch * np.exp(-0.5 * (u if wide else v) ** 2) / np.sqrt(2 * np.pi)
        sums.append(np.einsum("oqi,qi->oi", values, density) if wide else density @ values)
    return np.hstack(sums)


def _refine(
    integrand: Integrand, cuts: Floats, sd: Floats, link: Link, checked: int, slack: float
) -> Floats:
    largest = float(sd.max())
    wide = largest > _WIDE and (len(cuts) == 1 or np.ptp(cuts, axis=0).max() < largest / 8)
    if wide:
        reach, step = np.arcsinh(2 * _REACH * largest), 0.1
    else:
        reach, step = _REACH, 1 / np.hypot(0.75, largest / (2 * link.resolution))
    step = max(step, min(slack, 1.0), reach / _MOST_NODES)
    half = int(np.ceil(reach / step))
    total: Floats = step * _weighted_sum(
        integrand, cuts, sd, np.linspace(-half * step, half * step, 2 * half + 1), wide
    )
    while half < _MOST_NODES:
        between = step * (np.arange(-half, half) + 0.5)
        change = (step * _weighted_sum(integrand, cuts, sd, between, wide) - total) / 2
        total, step, half = total + change, step / 2, 2 * half
        if not np.abs(change[:checked]).max() > max(_SETTLED, slack):
            break
    return total


def normal_average(
    integrand: Integrand, cuts: Floats, sd: Floats, link: Link, checked: int, slack: float = 0.0
) -> Floats:
    """E integrand(cuts − sd·u, u).

    The first `checked` outputs are probabilities, good to 1e-7 or to `slack`.
    """
    sizes = np.where(sd > 0, np.ceil(np.log2(np.maximum(sd, 1.0))), -1.0)
    pieces = []
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        some = cuts.take(alike, axis=1)
        if size < 0:
            pieces.append(integrand(some, np.zeros(len(alike))))
        else:
            pieces.append(_refine(integrand, some, sd[alike], link, checked, slack))
    averages = np.empty((len(pieces[0]), len(sd)))
    averages[:, np.argsort(sizes, kind="stable")] = np.hstack(pieces)
    return averages
