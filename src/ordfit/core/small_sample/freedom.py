"""How roughly a covariance is itself estimated, as degrees of freedom for any contrasts.

Contrasts come as *slopes* (directions, contrasts): their derivatives along the columns of the
covariance's root. `axes` turns these into coordinates in which a working model's covariance is the
identity. All that is held here is summed over groups or clusters, and none of it belongs to one.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ordfit.arrays import Bools, Floats
from ordfit.core.cones import ChiBar

_MOST = 1e4
"""More degrees of freedom than this count as infinite."""

_UNSEEN = 0.25
"""A contrast has no degrees of freedom if this share of its variance leaves no residual."""


class Reference(NamedTuple):
    """Under the null, `shrink` · W / q is F(q, `df`), for the Wald statistic W of q contrasts.

    Likelihood ratios map to W as in a balanced linear model: with G groups, of which ν are left as
    degrees of freedom, LR = G log(1 + W/ν). The defaults give the chi-square test.
    """

    df: float = math.inf
    shrink: float = 1.0
    inflation: float = 1.0
    """The contrasts' variance, over that which maximum likelihood gives them: G/ν."""
    law: ChiBar | None = None
    """In place of W's chi-square, where the contrasts include the steps of monotonic effects."""
    ceiling: float = math.inf
    """The likelihood ratio without the order of the null's own monotonic effects, which can inflate
    it. No larger ratio counts."""

    def _tail(self, wald: Any, rank: Any) -> Any:
        if math.isinf(self.df):
            return special.chdtrc(rank, self.shrink * wald)
        return special.fdtrc(rank, self.df, self.shrink * wald / rank)

    def wald_p_value(self, wald: float, rank: int) -> float:
        if self.law is None:
            return float(self._tail(wald, rank))
        return self.law.p_value(wald, rank, self._tail)

    def ratio_p_value(self, ratio: float, rank: int) -> float:
        """Of a likelihood-ratio statistic for `rank` parameters, none of them a variance at 0."""
        left, plain = self.df / self.shrink, min(ratio, self.ceiling) / self.inflation
        if math.isinf(left):
            return self.wald_p_value(plain / self.shrink, rank)
        return self.wald_p_value(left * math.expm1(min(plain / left, 300.0)), rank)

    def depth(self, tail: float) -> float:
        """The root of the likelihood ratio at the end of one contrast's interval."""
        wald = special.stdtrit(self.df, tail) ** 2
        ratio = wald if math.isinf(self.df) else self.df * math.log1p(wald / self.df)
        return math.sqrt(self.inflation * ratio)


def _reciprocal(values: Floats) -> Floats:
    return 1 / np.where(values < 1 / _MOST, 0.0, values)


def _span(contrasts: Floats) -> Floats:
    """Orthonormal columns with the same span."""
    if not contrasts.size:
        return contrasts
    lengths = np.linalg.norm(contrasts, axis=0)
    left, sizes, _ = np.linalg.svd(contrasts / np.where(lengths, lengths, 1), full_matrices=False)
    return np.asarray(left[:, sizes > 1e-10])


def _forms(stack: Floats, contrasts: Floats) -> Floats:
    """(matrices, contrasts): aᵀSa."""
    return np.asarray(np.einsum("kdq,dq->kq", stack @ contrasts, contrasts))


def _blocks(contrasts: Floats, stack: Floats) -> list[Floats]:
    """The contrasts, as many at a time as fit the cache once the stack has multiplied them.

    A stack too large for that is at least read seldom.
    """
    size = max(2**17 // max(stack.shape[0] * stack.shape[1], 1), 32)
    return np.split(contrasts, np.arange(size, contrasts.shape[1], size), axis=1)


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """For a mixed model, whose coefficients' covariance rests on a few estimated variances."""

    axes: Floats
    """(working coordinates, directions)"""
    noise: Floats
    """(any, coordinates, coordinates): how one error of each independent estimate moves it."""
    gain: Floats
    """What restricted likelihood adds to it."""

    def df(self, slopes: Floats) -> Floats:
        """For each contrast by itself."""
        a = self.axes @ slopes
        scatter = [(_forms(self.noise, part) ** 2).sum(axis=0) for part in _blocks(a, self.noise)]
        variance = np.maximum(np.einsum("dq,dq->q", a, a), 1e-150)
        with np.errstate(divide="ignore"):
            return np.maximum(_reciprocal(np.concatenate(scatter) / variance**2 / 2), 1.0)

    def reference(self, slopes: Floats) -> Reference:
        """For linearly independent contrasts at once.

        Their covariance is taken to scatter as a χ² times a Wishart matrix. That is exact both for
        the F of an analysis of variance, and for Hotelling's T² of several random slopes.
        """
        a = _span(self.axes @ slopes)
        rank, noise = a.shape[1], a.T @ self.noise @ a
        if not rank:
            return Reference()
        in_size, in_all = (np.trace(noise, axis1=1, axis2=2) ** 2).sum(), (noise**2).sum()
        in_shape = max(in_all - in_size / rank, 0.0) / max((rank + 2) * (rank - 1), 1)
        common = max(in_size / (2 * rank**2) - in_shape / rank, 0.0)
        shrink = max(1 - (rank - 1) * in_shape, 1 / rank)
        scatter = common + in_shape / shrink
        df = math.inf if scatter < 1 / _MOST else max(1 / scatter, 1.0)
        inflation = 1 + np.trace(a.T @ self.gain @ a) / rank
        return Reference(float(df), float(shrink), float(inflation))


@dataclass(frozen=True, eq=False)
class BellMcCaffrey:
    """For CR2 errors. With H a cluster's share of the information, K is H(I − H)^−½.

    Each stack stands for one matrix for each cluster. Only sums over the clusters of products of
    two entries are needed, so a stack holds any matrices that give the same sums.
    """

    axes: Floats
    """(working coordinates, directions)"""
    seen: Floats
    """The sum of H, without the directions that one cluster alone determines."""
    shares: Floats
    """The stack of H."""
    pulls: Floats
    """The stack of K."""
    squares: Floats
    """The stack of K²."""

    def _df(self, a: Floats) -> Floats:
        pulled = np.ascontiguousarray((self.pulls @ a).transpose(2, 0, 1))
        pairs = ((pulled.transpose(0, 2, 1) @ pulled) ** 2).sum(axis=(1, 2))
        between = np.maximum(pairs - (_forms(self.squares, a) ** 2).sum(axis=0), 0.0)
        whole, seen = np.einsum("dq,dq->q", a, a), _forms(self.seen[None], a)[0]
        scatter = (_forms(self.shares, a) ** 2).sum(axis=0) + between
        return np.where(whole > 0, np.maximum(_reciprocal(scatter / seen**2), 1.0), np.inf)

    def unseen(self, slopes: Floats) -> Bools:
        """Which contrasts rest on what one cluster alone determines."""
        a = self.axes @ slopes
        return np.asarray(_forms(self.seen[None], a)[0] < (1 - _UNSEEN) * (a * a).sum(axis=0))

    def df(self, slopes: Floats) -> Floats:
        """For each contrast by itself, or NaN if it is `unseen`."""
        with np.errstate(all="ignore"):
            found = np.concatenate([*map(self._df, _blocks(self.axes @ slopes, self.pulls))])
            return np.where(self.unseen(slopes), np.nan, found)

    def sees_any(self, slopes: Floats) -> bool:
        """Whether any combination of the contrasts has degrees of freedom."""
        a = _span(self.axes @ slopes)
        return not a.size or bool(np.linalg.eigvalsh(a.T @ self.seen @ a)[-1] >= 1 - _UNSEEN)

    def reference(self, slopes: Floats) -> Reference:
        """Pustejovsky and Tipton's approximate Hotelling test. Its `df` is NaN if none is left."""
        a = _span(self.axes @ slopes)
        rank, (seen, turn) = a.shape[1], np.linalg.eigh(a.T @ self.seen @ a)
        if not rank or seen[0] < 1 - _UNSEEN:
            return Reference(math.nan if rank else math.inf)
        a = a @ turn / np.sqrt(seen)

        def scatter(blocks: Floats) -> float:
            traces = np.trace(blocks, axis1=1, axis2=2)
            return float(np.einsum("gst,gts->", blocks, blocks) + traces @ traces)

        pulled = self.pulls @ a  # Two matrices give the same in either order.
        pairs = 2 * sum(scatter(one.T @ pulled[:g]) for g, one in enumerate(pulled))
        pairs += scatter(pulled.transpose(0, 2, 1) @ pulled)
        between = max(pairs - scatter(a.T @ self.squares @ a), 0.0)
        wishart = rank * (rank + 1) / (scatter(a.T @ self.shares @ a) + between)
        df = wishart - rank + 1
        return Reference(df if df > 0 else math.nan, df / wishart)


@dataclass(frozen=True)
class DesignFreedom:
    """For a survey, whose design gives every contrast the same degrees of freedom."""

    count: float

    def df(self, slopes: Floats) -> Floats:
        return np.full(slopes.shape[1], float(self.count))

    def reference(self, slopes: Floats) -> Reference:
        """The adjusted F. Its `df` is NaN if the contrasts outnumber the design's."""
        left = self.count - slopes.shape[1] + 1.0
        return Reference(left, left / self.count) if left > 0 else Reference(math.nan)


Freedom = Satterthwaite | BellMcCaffrey | DesignFreedom
