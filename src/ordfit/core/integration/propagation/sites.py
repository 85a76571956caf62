"""Expectation propagation: a Gaussian approximation q to the posterior of u, by matching moments.

Each row's probability is stood in for by a *site* t(η) = exp(s·(η − m) − ½ (η − m)ᵀW(η − m)), so
that q has the precision H = I + AᵀWA. Under q, a row's predictors η have the mean m and the
covariance h. The sites are right when putting any one row's probability in place of its site leaves
that row's m and h as they are. All sites move at once.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.propagation.normal_rules import (
    Rule,
    enough_nodes,
    predictor_rule,
    product_rule,
    spreads,
)
from ordfit.core.integration.propagation.tilted import SitedRows, Tilted, is_plain_logistic
from ordfit.core.integration.structure import (
    EXACT,
    Factorisation,
    Guesses,
    Structure,
    add_transposed,
    leverages,
    times,
)
from ordfit.core.likelihood.cuts import Cuts
from ordfit.core.likelihood.expansion import made_convex, moved_cuts
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.core.likelihood.terms import row_terms
from ordfit.runtime.threads import in_threads

R = TypeVar("R")

JITTER = 1e-9
"""Added to a row's variances, so that they have a root where a variance of the model is zero."""
_TABLE = 2**18
"""Rows times nodes in one block of work."""
_MOST_SWEEPS, _PLAIN_SWEEPS, _HISTORY = 60, 5, 8
"""Sites that have not settled in the plain sweeps are mixed from so long a history."""
_ROUGH, _NOISE = 1e-2, 1e-5
"""Residuals for each effect: the most that is ever accepted, and one that rounding may leave."""
_LONGEST_MOVE = 2.0
"""In a row's standard deviations. Its nodes say little about a mean that lies further off."""


def in_blocks(work: Callable[[slice], R], count: int, rule: Rule) -> Iterator[tuple[slice, R]]:
    """`work` on blocks of rows whose tables over the nodes of `rule` fit the cache."""

    def quietly(block: slice) -> R:
        with np.errstate(all="ignore"):
            return work(block)

    blocks = row_blocks(count, min(max(_TABLE // len(rule.weights), 128), 2**14))
    return zip(blocks, in_threads(quietly, blocks), strict=True)


def each_times(left: Floats, right: Floats) -> Floats:
    """Matrix products, with the matrices along the last axis."""
    product: Floats = left[:, 0, None] * right[0]
    for j in range(1, len(right)):
        product += left[:, j, None] * right[j]
    return product


def each_root(matrices: Floats) -> tuple[Floats, Floats]:
    """The lower Cholesky factors of (size, size, count) and their inverses, with JITTER."""
    root, inverse = np.zeros(matrices.shape), np.zeros(matrices.shape)
    for j in range(len(root)):
        column = matrices[j:, j] - (root[j:, :j] * root[j, :j]).sum(axis=1) if j else matrices[:, 0]
        root[j, j] = np.sqrt(np.maximum(column[0], 0.0) + JITTER)
        inverse[j, j] = 1.0 / root[j, j]
        root[j + 1 :, j] = column[1:] * inverse[j, j]
        if j:
            inverse[j, :j] = -inverse[j, j] * (root[j, :j, None] * inverse[:j, :j]).sum(axis=0)
    return root, inverse


class Sites(NamedTuple):
    """The sites, each written around a mean m, and near what u they hold."""

    u: Floats
    mean: Floats
    """(P, rows)"""
    s: Floats
    w: Floats

    def slopes(self, mean: Floats) -> Floats:
        """The s of the same sites, written around another mean."""
        return self.s - each_times(self.w, (mean - self.mean)[:, None])[:, 0]


class Gaussian(NamedTuple):
    """q, with its sites written around its own means."""

    u: Floats
    rows: SitedRows
    curvature: Factorisation
    inverse: Floats
    spread: Floats
    """H⁻¹Aᵀ, as `leverages` gives it."""
    h: Floats

    @property
    def sites(self) -> Sites:
        return Sites(self.u, self.rows.mean, self.rows.s, self.rows.w)


class Matched(NamedTuple):
    """What each row's moments say about its site."""

    totals: Floats
    """(rows,): the mean of p(y | η) / t(η) under q."""
    by_s: Floats
    by_w: Floats
    """The changes that would match the moments."""


class FixedPoint(NamedTuple):
    q: Gaussian
    totals: Floats
    rule: Rule
    """The nodes for each row's predictors."""

    @property
    def value(self) -> float:
        """The log-likelihood, without the group correction."""
        q = self.q
        rows = np.log(self.totals).sum() + q.rows.level.sum()
        return float(rows - q.u @ q.u / 2 - q.curvature.half_log_determinant())


def row_nodes(model: Model, q: Gaussian, rule: Rule, block: slice) -> tuple[Tilted, Floats]:
    """A block of rows with nodes η = m + Rx, where RRᵀ = h, and R⁻¹."""
    root, inverse = each_root(q.h[..., block])
    return Tilted(
        model, q.rows.take(block), root, rule, root, product_rule((1,) * len(root))
    ), inverse


def _moved(sites: Sites, matched: Matched, damping: float) -> Sites:
    u, mean, s, w = sites
    return Sites(u, mean, s + damping * matched.by_s, w + damping * matched.by_w)


def _mixed(history: Sequence[tuple[Floats, Sites]]) -> Sites:
    """Anderson's acceleration: the mixture of the last steps whose residuals cancel best."""
    *earlier, (residual, (u, mean, _, _)) = history
    changes = np.array([residual - own for own, _ in earlier]).T
    shares = np.linalg.lstsq(changes, residual, rcond=1e-6)[0]
    steps = list(zip([*shares, 1.0 - shares.sum()], (sites for _, sites in history), strict=True))
    s = np.sum([share * sites.slopes(mean) for share, sites in steps], axis=0)
    return Sites(u, mean, s, np.sum([share * sites.w for share, sites in steps], axis=0))


@dataclass(frozen=True)
class Propagator:
    """Finds the sites for one vector of parameters, which gave these cuts and A."""

    model: Model
    rows: Rows
    structure: Structure
    cuts: Cuts
    a: Floats
    tolerance: float
    """The length of the `residual` at which the sites are taken to be right."""

    @property
    def accuracy(self) -> float:
        """What is asked of an iterative factorisation."""
        return max(0.01 * self.tolerance / float(np.sqrt(self.structure.effects)), EXACT)

    def gaussian(self, sites: Sites, near: Guesses | None) -> Gaussian | None:
        """None if the sites leave H indefinite. `near` comes from a similar H."""
        (u, _, _, w), index, rows = sites, self.structure.index, self.rows
        curvature = self.structure.factorise(self.a, w, near)
        if curvature is None:
            return None

        score = -u
        add_transposed(index, self.a, sites.slopes(times(index, self.a, u)), score)
        # H exceeds I, so the score's length bounds that of the step in standard deviations.
        share = 0.01 * self.tolerance / (float(np.sqrt(score @ score)) + self.tolerance)
        u = u + curvature.solve(score, max(share, EXACT))
        mean, inverse, level = (
            times(index, self.a, u),
            curvature.inverse(self.accuracy),
            np.zeros(len(rows)),
        )
        if not is_plain_logistic(self.model, rows.weights):
            level = row_terms(self.model, rows.y, rows.weights, moved_cuts(self.cuts, mean), 0)[0]
        sited = SitedRows(
            rows.y, rows.weights, level, self.cuts.values, mean, sites.slopes(mean), w
        )
        spread, h = leverages(self.structure.places, self.a, inverse)
        return Gaussian(u, sited, curvature, inverse, spread, h)

    def match(self, q: Gaussian, rule: Rule) -> Matched:
        size, count = q.rows.mean.shape
        products = (rule.nodes[:, None] * rule.nodes).reshape(size * size, -1)
        powers = np.vstack([np.ones(len(rule.weights)), rule.nodes, products]) * rule.weights
        identity = np.eye(size)[:, :, None]

        def match_block(block: slice) -> Matched:
            tilted, inverse = row_nodes(self.model, q, rule, block)
            moments = powers @ tilted.ratios()
            moments[1:] /= moments[0]
            mean = moments[1 : 1 + size, None]
            covariance = moments[1 + size :].reshape(size, size, -1) - mean * mean[:, 0]
            # Far from the fixed point the weight piles up on an outer node, and hides the variance.
            covariance += np.square(np.square(mean / _LONGEST_MOVE)).sum(axis=0) * identity
            half = each_root(covariance - JITTER * identity)[1]
            precision, turned = each_times(half.swapaxes(0, 1), half), inverse.swapaxes(0, 1)
            by_s = each_times(turned, each_times(precision, mean))[:, 0]
            by_w = each_times(turned, each_times(precision - identity, inverse))
            return Matched(moments[0], by_s, by_w)

        whole = Matched(np.empty(count), np.empty((size, count)), np.empty((size, size, count)))
        for block, found in in_blocks(match_block, count, rule):
            for out, values in zip(whole, found, strict=True):
                out[..., block] = values
        return whole

    def _diagonal(self, w: Floats) -> Floats:
        """Of AᵀWA."""
        out = np.zeros(self.structure.effects)
        for p, q in np.ndindex(len(w), len(w)):
            add_transposed(self.structure.index, (self.a[p] * self.a[q])[None], w[p, q][None], out)
        return out

    def residual(self, q: Gaussian, matched: Matched) -> Floats:
        """How far matching would move each effect's mean, in its SDs, and its log precision."""
        precision, score = 1.0 + np.abs(self._diagonal(q.rows.w)), np.zeros(len(q.u))
        add_transposed(self.structure.index, self.a, matched.by_s, score)
        return np.append(score / np.sqrt(precision), self._diagonal(matched.by_w) / precision)

    def _rule(self, q: Gaussian) -> Rule:
        sizes = spreads(self.model, q.rows.mean, np.einsum("ppi->pi", q.h))
        return predictor_rule([enough_nodes(size) for size in np.nan_to_num(sizes)])

    def _step(
        self, sites: Sites, matched: Matched, damping: float, near: Guesses | None
    ) -> tuple[Gaussian | None, float]:
        """q with the sites moved, by less than `damping` if H would be indefinite."""
        for _ in range(6):
            if moved := self.gaussian(_moved(sites, matched, damping), near):
                break
            damping /= 2
        return moved, damping

    def converge(self, start: Sites, given: Rule | None, share: float = 0.0) -> FixedPoint | None:
        """Sweep until the residual is within the tolerance, or within that `share` of the first.

        Unless a rule is `given`, the nodes grow with the rows' variances. The damping follows how
        the last sweep changed the residual, as in Barzilai and Borwein's method.
        """
        q = self.gaussian(start, None) or self.gaussian(
            start._replace(w=made_convex(start.w)), None
        )
        root, rule = np.sqrt(self.structure.effects), product_rule((1,))
        damping, last, least, enough = 1.0, None, np.inf, self.tolerance
        history: deque[tuple[Floats, Sites]] = deque(maxlen=_HISTORY)
        for sweep in range(_MOST_SWEEPS):
            if q is None:
                break
            rule = given or max(rule, self._rule(q), key=lambda own: len(own.weights))
            matched = self.match(q, rule)
            residual = self.residual(q, matched)
            size = float(np.sqrt(residual @ residual))
            if not np.isfinite(size):
                break
            if not sweep:
                enough = min(max(enough, share * size), _ROUGH * root)
            if size < enough or (least < size < _NOISE * root and sweep > 5):
                return FixedPoint(q, matched.totals, rule)
            if size > 2 * least:
                history.clear()
            least = min(least, size)
            sites, near, q = q.sites, q.curvature.guesses, None  # Frees memory for the next q.
            if sweep >= _PLAIN_SWEEPS:
                history.append((residual, _moved(sites, matched, 0.7)))
            if len(history) > 1 and (q := self.gaussian(_mixed(history), near)):
                last = None
                continue
            if last is not None:
                fall = last - residual
                damping = float(np.clip(damping * (last @ fall) / (fall @ fall), 0.15, 1.0))
            last, (q, damping) = residual, self._step(sites, matched, damping, near)
            del sites, matched
        return None
