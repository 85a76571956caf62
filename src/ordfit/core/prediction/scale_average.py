"""The average over a random scale, of probabilities that are already averaged over a shift.

The effects on a row's location and log scale are jointly normal. Given the standard normal t behind
the second, the first is normal too, so this is one more trapezoid rule around `normal_average`:

    E f((c − lean·t − sd·u) · exp(−scale_sd·t))
"""

from collections.abc import Callable

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.links import Link

Shifted = Callable[[Floats, Floats, float], Floats]
"""From cuts (cuts, points), the SD of a shift (points,) and an error that is allowed, to each
category's probability, and perhaps to derivatives in the cuts and the SD, as in `Derivatives`."""

_MOST_NODES = 400
_ERROR = 3e-9
"""What one node may add. The far ones, whose shifts are widest, may thus be coarse."""


def scale_nodes(link: Link, sd: Floats, lean: Floats, scale_sd: Floats, rough: bool) -> Floats:
    """Values of t that give probabilities to 1e-7, or to 1e-4 if `rough`, as draws may be."""
    blur = np.hypot(sd, link.resolution * np.exp(-2 * scale_sd))
    rate = np.hypot(3.0 * scale_sd / link.resolution, 1.3 * lean / blur).max(initial=0.0)
    reach, density = (4.4, np.hypot(0.8, 0.5 * rate)) if rough else (6.2, np.hypot(1.0, rate))
    half = int(min(np.nan_to_num(np.round(reach * density)), _MOST_NODES)) if rate else 0
    return np.arange(-half, half + 1.0) * reach / max(half, 1)


def scale_average(
    shifted: Shifted, cuts: Floats, sd: Floats, lean: Floats, scale_sd: Floats, nodes: Floats
) -> Floats:
    """The outputs of `shifted`. Any derivatives are followed by those in `lean` and `scale_sd`."""
    weights, total = np.exp(-0.5 * nodes**2), np.zeros(())
    for t, weight in zip(nodes, weights / weights.sum(), strict=True):
        shrink = np.exp(-np.clip(scale_sd * t, -30.0, 30.0))
        moved = (cuts - lean * t) * shrink
        found = shifted(moved, sd * shrink, _ERROR / weight)
        if len(found) > len(cuts) + 1:
            # The cumulative family differentiates each cut's own probability, and the others all.
            latent = len(found) == 3 * len(cuts) + 1
            count = len(cuts) + (not latent)
            p, by_cut, by_sd = np.split(found, [len(cuts) + 1, len(found) - count])
            by_slot = by_cut.reshape(count, -1, len(sd))
            stretch = (by_slot * (moved[:, None] if latent else moved)).sum(axis=1)
            by_lean, by_scale_sd = by_slot.sum(axis=1) * shrink, stretch + by_sd * sd * shrink
            found = np.vstack([p, by_cut * shrink, by_sd * shrink, -t * by_lean, -t * by_scale_sd])
        total = total + weight * found
    return total
