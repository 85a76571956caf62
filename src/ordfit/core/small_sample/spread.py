"""Intervals for the variances of random effects, which may start at 0.

In a balanced linear model, a variance ψ and the noise c in each group's mean are seen only as their
sum, whose estimate is a multiple of χ². Its likelihood is taken to have that shape in any model.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ordfit.arrays import Floats


class Variances(NamedTuple):
    """Some variances, each with the shape of its likelihood."""

    estimate: Floats
    total: Floats
    """ψ + c at the estimate."""
    groups: Floats
    """The number of groups of a balanced model with this likelihood."""
    free: Floats
    """ψ + c by restricted likelihood, if ψ could be negative."""
    inflation: Floats
    """The groups, over the degrees of freedom that the fixed parameters leave of them."""

    @property
    def df(self) -> Floats:
        """The degrees of freedom of the restricted estimate."""
        return self.groups / self.inflation

    def _end(self, peak: Floats, groups: Floats, depth: float | Floats, upper: bool) -> Floats:
        """Where −groups/2 · (log v + peak/v) has fallen by depth²/2 from its height at ψ ≥ 0."""
        noise = self.total - self.estimate
        ratio = peak / np.maximum(peak, noise)
        height = np.minimum(ratio - np.log(ratio) + depth**2 / groups + 1e-12, 600.0)
        there = peak / -special.lambertw(-np.exp(-height), 0 if upper else -1).real
        return np.where(there < noise * (1 + 1e-9), 0.0, there - noise)

    def lower_depth(self, tail: float) -> Floats:
        """The root of the likelihood ratio at each lower limit.

        Near 0 an interval cannot miss from below, so all its misses may be from above, as those of
        the test of a zero variance are. As in Feldman and Cousins's intervals, the depth therefore
        rises from the one-sided to the two-sided quantile as the estimate leaves 0 behind.
        """
        one_sided, two_sided = -special.ndtri([min(2 * tail, 0.5), tail])
        at_zero = self.depth_at(np.zeros(len(self.estimate)))
        return np.asarray(np.interp(at_zero, [one_sided, 2 * two_sided], [one_sided, two_sided]))

    def limits(self, tail: float) -> Floats:
        """(2, variances): the lower by likelihood, and the upper by restricted likelihood.

        So an interval starts at 0 where the likelihood-ratio test allows 0, while its upper limit
        is free of the downward bias of maximum likelihood.
        """
        with np.errstate(all="ignore"):
            low = self._end(self.free / self.inflation, self.groups, self.lower_depth(tail), False)
            high = self._end(self.free, self.df, special.ndtri(tail), True)
        return np.array([np.minimum(low, self.estimate), np.maximum(high, self.estimate)])

    def depth_at(self, variance: Floats) -> Floats:
        """The root of the likelihood-ratio statistic for each `variance`."""
        noise, peak = self.total - self.estimate, self.free / self.inflation
        there, top = peak / (variance + noise), peak / np.maximum(peak, noise)
        return np.asarray(np.sqrt(self.groups * np.abs(there - top - np.log(there / top))))


@dataclass(frozen=True, eq=False)
class Spreads:
    """What a working model says of each term's covariance G, with entries laid out as Λ's are."""

    noise: Floats
    """The covariance of a group's effects if they were estimated without shrinkage."""
    bias: Floats
    """What restricted likelihood adds to G."""
    slack: Floats
    """How far beyond a boundary G would go, if it were free to."""
    root: Floats
    """(entries, any): a root of the covariance of G's restricted estimate."""
    groups: Floats
    """The number of groups behind each entry."""

    def variances(self, weights: Floats, estimate: Floats, error: Floats) -> Variances:
        """For sums of G's entries with `weights` (sums, entries), such as its diagonal ones.

        `error` is each sum's large-sample error, or NaN where a boundary makes that no guide.
        """
        total = estimate + weights @ self.noise
        with np.errstate(all="ignore"):
            inflation = np.maximum(1 + weights @ self.bias / total, 1.0)
            expected = ((weights @ self.root) ** 2).sum(axis=1) / inflation
            groups = 2 * total**2 / np.where(error > 0, error**2, expected)
        most = np.where(weights != 0, self.groups, 0.0).max(axis=1, initial=0.0)
        slack = np.where(estimate > 0, 0.0, np.minimum(weights @ self.slack, 0.0))
        free = np.maximum(total * inflation + slack, 1e-3 * total)
        return Variances(estimate, total, np.minimum(groups, most), free, inflation)
