"""Normal estimates of steps that must share a sign: the nearest such steps, and their null law.

Everything is measured in the estimates' own covariance, so a squared distance is a Wald statistic.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ordfit.arrays import Floats

Tail = Callable[[Any, Any], Any]
"""From Wald statistics and their numbers of contrasts to the probabilities beyond them."""

MOST_EFFECTS = 6
"""The null law of more effects at once is not simulated: each one doubles the work."""

_PROJECTIONS = 4000
"""Of the simulation. They put the error of a p-value of 0.05 near 0.001."""


def whitener(root: Floats) -> Floats | None:
    """W with WRRᵀWᵀ = I, whatever the order of R's rows. None if RRᵀ is singular or unknown."""
    errors = np.linalg.norm(root, axis=1)
    if not len(root) or not (errors > 0).all() or root.shape[1] < len(root):
        return None
    axes, sizes, _ = np.linalg.svd(root / errors[:, None], full_matrices=False)
    return None if sizes[-1] < 1e-9 else np.asarray(axes / sizes @ axes.T / errors)


def nearest(columns: Floats, point: Floats) -> tuple[Floats, float]:
    """The x ≥ 0 that brings columns · x nearest to `point`, and the squared distance."""
    from scipy.optimize import nnls

    mix, distance = nnls(columns, point, maxiter=50 * columns.shape[1])
    return mix, float(distance) ** 2


def sign_patterns(effects: int) -> Iterator[tuple[int, ...]]:
    """Every way for so many effects to rise or fall."""
    return product((1, -1), repeat=effects)


def best_distance(white: Floats, point: Floats, sizes: Sequence[int]) -> float:
    """The squared distance to the nearest steps that share a sign within each effect."""
    cones = (white * np.repeat(signs, sizes) for signs in sign_patterns(len(sizes)))
    return min(nearest(cone, point)[1] for cone in cones)


@dataclass(frozen=True, eq=False)
class ChiBar:
    """The law, under no effect, of what the best direction of each effect gains.

    In one direction the gain is a mixture of chi-squares, on as many df as there are untied steps
    (Kudô, 1963). The sum of those mixtures' tails counts a sample once for each direction in which
    it passes, so it is divided by the mean of that count. A normal vector's length is independent
    of where it points, which makes that mean a smooth function of the statistic.
    """

    steps: int
    untied: NDArray[np.intp]
    """(directions, draws): the steps that are not zero."""
    gains: Floats
    """(directions, draws)"""
    lengths: Floats
    """(draws,): what steps of any signs would gain."""

    def p_value(self, statistic: float, rank: int, tail: Tail) -> float:
        """For `rank` parameters, of which those beyond the steps are free."""
        if not statistic > 1e-12:
            return 1.0 if statistic <= 1e-12 else np.nan
        free, draws = max(rank - self.steps, 0), len(self.lengths)
        weights = np.bincount(self.untied.ravel() + free, minlength=2)[1:] / draws
        summed = weights @ tail(statistic, np.arange(1, len(weights) + 1))
        more = np.zeros(draws)
        if free:  # A draw and its mirror image, which is half the draws on, take the same.
            more = np.tile(special.chdtri(free, (np.arange(draws // 2) + 0.5) / (draws // 2)), 2)
        shares = np.maximum((self.gains + more) / (self.lengths + more), 1e-100)
        passes = tail(statistic / shares, self.steps + free)
        once = passes.max(axis=0).sum() / passes.sum() if passes.any() else 1.0
        return float(min(summed * once, 1.0))


def chi_bar(white: Floats, sizes: Sequence[int]) -> ChiBar:
    """The law for effects with so many steps each. It is the same on every run.

    Each draw is also used with the steps reversed, so that reversing a predictor changes nothing.
    """
    patterns = list(sign_patterns(len(sizes)))
    count = max(_PROJECTIONS // len(patterns) // 2, 50)
    half = np.random.default_rng(0).normal(size=(count, len(white)))
    mirrored = np.hstack([own[:, ::-1] for own in np.hsplit(half, np.cumsum(sizes)[:-1])])
    draws = np.vstack([half, mirrored])
    untied, left = np.empty((len(patterns), len(draws)), np.intp), []
    for counts, signs in zip(untied, patterns, strict=True):
        cone = white * np.repeat(signs, sizes)
        mixes, distances = zip(*(nearest(cone, draw) for draw in draws), strict=True)
        counts[:] = np.count_nonzero(mixes, axis=1)
        left.append(distances)
    lengths = (draws**2).sum(axis=1)
    return ChiBar(len(white), untied, np.where(untied, lengths - np.array(left), 0.0), lengths)
