"""Each row's probability over its Gaussian site, ε = p(y | η) / t(η), averaged on grids of nodes.

A row's predictors are η = m + Bx + Sξ, with x and ξ standard normal. The *ratio* r(x) is the mean
of ε over ξ. Expectation propagation takes no ξ, and its group correction takes a group's own
effects for x and all that they leave open for ξ.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.integration.propagation.normal_rules import Rule
from ordfit.core.likelihood.elementary import exp
from ordfit.core.likelihood.family_kernels import CUMULATIVE
from ordfit.core.likelihood.links import LOGIT
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.random_scale import shrinkage
from ordfit.core.likelihood.rows import pick_rows
from ordfit.core.likelihood.terms import evaluate_chunk
from ordfit.core.likelihood.workspace import CHUNK, CUT, FIRST, LINE, LOG_P, PLANE
from ordfit.runtime.compiled import inlined, kernel, part

# The planes of a chunk's scratch array. What is named in twos or fours has one plane for each
# predictor or pair of them. From _RATIO on come sums over ξ: of ε, εf, εfξ and ε∂ℓ/∂c,
# where f is s, the gradient of ℓ in η, or ξ itself.
_MEAN, _SLOPE, _BASE, _AWAY, _SCORE = range(0, 10 * PLANE, 2 * PLANE)
_CURVATURE, _ROOT = range(10 * PLANE, 18 * PLANE, 4 * PLANE)
_LEVEL, _WEIGHT, _LOG_SITE, _SHRINK, _SHARE = range(18 * PLANE, 23 * PLANE, PLANE)
_LOWER, _UPPER, _GAP, _GAP_RATE, _RATIO = range(23 * PLANE, 28 * PLANE, PLANE)
_BY_PREDICTOR, _SHIFT, _BY_INNER, _SQUARES, _BY_CUT = (k * PLANE for k in (28, 30, 32, 36, 40))


@inlined
def _bounded_exp(x: float) -> float:
    return exp(x if x < 300.0 else 300.0)


@part
def _start_logistic(work: Floats, t: Floats, count: int) -> None:
    """The factors of a cumulative logit probability that no shift changes."""
    for i in range(count):
        lower, upper = work[CUT + i], work[LINE + CUT + i]
        t[_LOWER + i] = _bounded_exp(lower - t[_MEAN + i])
        t[_UPPER + i] = _bounded_exp(t[_MEAN + i] - upper)
        closed = _bounded_exp(lower - upper)
        t[_GAP + i] = 1.0 - closed if closed < 1.0 else 0.0
        t[_GAP_RATE + i] = closed / (1.0 - closed)


@part
def _add_logistic(t: Floats, count: int, node: float, weight: float, derive: bool) -> None:
    """One node ξ of the cumulative logit, whose probability needs neither tails nor a logarithm."""
    for i in range(count):
        away = t[_BASE + i] + t[_ROOT + i] * node
        log_site = t[_LEVEL + i] + away * (t[_SLOPE + i] - 0.5 * t[_CURVATURE + i] * away)
        t[_AWAY + i], t[_LOG_SITE + i] = _bounded_exp(away), _bounded_exp(away - log_site)
    for i in range(0 if derive else count):
        odds = t[_AWAY + i]
        product = (1.0 + t[_UPPER + i] * odds) * (odds + t[_LOWER + i])
        t[_RATIO + i] += weight * t[_GAP + i] * t[_LOG_SITE + i] / product
    for i in range(count if derive else 0):
        odds, lower = t[_AWAY + i], t[_LOWER + i]
        upper = t[_UPPER + i] * odds
        inverse = 1.0 / ((1.0 + upper) * (odds + lower))
        ratio = weight * t[_GAP + i] * t[_LOG_SITE + i] * inverse
        below, above = lower * (1.0 + upper) * inverse, upper * (odds + lower) * inverse
        t[_RATIO + i] += ratio
        t[_SHIFT + i] += ratio * node
        t[_SQUARES + i] += ratio * node * node
        t[_BY_PREDICTOR + i] += ratio * (below - above)
        t[_BY_INNER + i] += ratio * (below - above) * node
        t[_BY_CUT + i] -= ratio * (below + t[_GAP_RATE + i])
        t[_BY_CUT + PLANE + i] += ratio * (above + t[_GAP_RATE + i])


@part
def _place(t: Floats, count: int, nodes: Floats, node: int) -> None:
    """η − m, log t and exp(−ω) at one node ξ."""
    first, second = nodes[0, node], nodes[-1, node]
    for i in range(count):
        t[_AWAY + i] = away = t[_BASE + i] + t[_ROOT + i] * first
        t[_LOG_SITE + i] = t[_LEVEL + i] + away * (t[_SLOPE + i] - 0.5 * t[_CURVATURE + i] * away)
    for i in range(count if len(nodes) > 1 else 0):
        j = PLANE + i
        away = t[_BASE + j] + t[_ROOT + 2 * PLANE + i] * first + t[_ROOT + 2 * PLANE + j] * second
        bend = t[_CURVATURE + j] * t[_AWAY + i] + 0.5 * t[_CURVATURE + 2 * PLANE + j] * away
        t[_LOG_SITE + i] += away * (t[_SLOPE + j] - bend)
        t[_SHRINK + i] = shrinkage(t[_MEAN + j] + away)


@part
def _add_derivatives(work: Floats, t: Floats, count: int, nodes: Floats, node: int) -> None:
    """Add to the sums over ξ, given ε in the plane _SHARE."""
    for i in range(count):
        t[_SCORE + i] = t[_SCORE + PLANE + i] = 0.0
    for m in range(len(work) // LINE):
        slot, out = np.uint64(m * LINE), np.uint64(_BY_CUT + m * PLANE)
        for i in range(count):
            value = t[_SHARE + i] * t[_WEIGHT + i] * work[slot + np.uint64(FIRST + i)]
            t[out + np.uint64(i)] += value * t[_SHRINK + i]
            t[_SCORE + i] -= value * t[_SHRINK + i]
            t[_SCORE + PLANE + i] -= value * work[slot + np.uint64(CUT + i)]
    first, second = nodes[0, node], nodes[-1, node]
    for i in range(count):
        t[_SHIFT + i] += t[_SHARE + i] * first
        t[_SQUARES + i] += t[_SHARE + i] * first * first
        t[_BY_PREDICTOR + i] += t[_SCORE + i]
        t[_BY_INNER + i] += t[_SCORE + i] * first
    for i in range(count if len(nodes) > 1 else 0):
        j = PLANE + i
        t[_SHIFT + j] += t[_SHARE + i] * second
        t[_SQUARES + j] += t[_SHARE + i] * first * second
        t[_SQUARES + 2 * PLANE + i] = t[_SQUARES + j]
        t[_SQUARES + 2 * PLANE + j] += t[_SHARE + i] * second * second
        t[_BY_PREDICTOR + j] += t[_SCORE + j]
        t[_BY_INNER + j] += t[_SCORE + i] * second
        t[_BY_INNER + 2 * PLANE + i] += t[_SCORE + j] * first
        t[_BY_INNER + 2 * PLANE + j] += t[_SCORE + j] * second


@part
def _load(values: Floats, start: int, count: int, t: Floats, first: int, stride: int) -> None:
    base = np.uint64(start)
    for p in range(len(values)):
        at = np.uint64(first + p * stride)
        for i in range(np.uint64(count)):
            t[at + i] = values[p, base + i]


@part
def _add_weighted(
    t: Floats, plane: int, factor: float, out: Floats, start: int, count: int
) -> None:
    base, at = np.uint64(start), np.uint64(plane)
    for i in range(np.uint64(count)):
        out[base + i] += factor * t[np.uint64(_SHARE) + i] * t[at + i]


@kernel
def _sweep(
    family: int,
    link: int,
    gaps: Floats,
    logistic: bool,
    y: Ints,
    weights: Floats,
    level: Floats,
    cuts: Floats,
    mean: Floats,
    s: Floats,
    w: Floats,
    outer: Floats,
    x: Floats,
    inner: Floats,
    xi: Floats,
    xi_weights: Floats,
    table: Floats,
    posterior: Floats,
    groups: Ints,
    out: Floats,
) -> None:
    """If `out` is empty, write r into `table`. Otherwise fill `out` as `Tilted.scores` describes.

    `w` and `inner` have their first two axes joined.
    """
    slots, predictors, derive = len(gaps), len(mean), len(out) > 0
    work, t = np.zeros(slots * LINE), np.ones(_BY_CUT + slots * PLANE)
    for start in range(0, len(y), CHUNK):
        base, count = np.uint64(start), min(CHUNK, len(y) - start)
        for values, first in ((mean, _MEAN), (s, _SLOPE), (w, _CURVATURE), (inner, _ROOT)):
            _load(values, start, count, t, first, PLANE)
        for i in range(count):
            t[_WEIGHT + i], t[_LEVEL + i] = weights[start + i], level[start + i]
        if logistic:
            _load(cuts, start, count, work, CUT, LINE)
            _start_logistic(work, t, count)
        for k in range(x.shape[1]):
            for i in range(2 * PLANE):
                t[_BASE + i] = 0.0
            for i in range(len(t) - _RATIO if derive else PLANE):
                t[_RATIO + i] = 0.0
            for p in range(predictors):
                for j in range(len(x)):
                    at, node = np.uint64(_BASE + p * PLANE), x[j, k]
                    for n in range(np.uint64(count)):
                        t[at + n] += outer[p, j, base + n] * node
            for e, weight in enumerate(xi_weights):
                if logistic:
                    _add_logistic(t, count, xi[0, e], weight, derive)
                    continue
                _place(t, count, xi, e)
                for m in range(slots):
                    at = np.uint64(m * LINE + CUT)
                    for i in range(count):
                        cut = cuts[m, base + np.uint64(i)] - t[_MEAN + i] - t[_AWAY + i]
                        work[at + np.uint64(i)] = cut * t[_SHRINK + i]
                evaluate_chunk(family, link, gaps, work, y[start : start + CHUNK], derive)
                for i in range(count):
                    log_ratio = t[_WEIGHT + i] * work[LOG_P + i] - t[_LOG_SITE + i]
                    t[_SHARE + i] = weight * _bounded_exp(log_ratio)
                    t[_RATIO + i] += t[_SHARE + i]
                if derive:
                    _add_derivatives(work, t, count, xi, e)
            if not derive:
                for i in range(count):
                    table[k, base + np.uint64(i)] = t[_RATIO + i]
                continue
            for i in range(count):
                t[_SHARE + i] = table[k, base + np.uint64(i)]
            for i in range(count if len(groups) else 0):
                chance = posterior[np.uint32(groups[base + np.uint64(i)]), k]
                t[_SHARE + i] += chance / t[_RATIO + i] if t[_RATIO + i] > 1e-290 else 0.0
            for m in range(slots):
                _add_weighted(t, _BY_CUT + m * PLANE, 1.0, out[m], start, count)
            for f in range(2 * predictors):
                p = 2 * (f // predictors) + f % predictors
                score, row = _BY_PREDICTOR + p * PLANE, slots + f * (1 + predictors + len(x))
                _add_weighted(t, score, 1.0, out[row], start, count)
                for q in range(predictors):
                    plane = _BY_INNER + (2 * p + q) * PLANE
                    _add_weighted(t, plane, 1.0, out[row + 1 + q], start, count)
                for j in range(len(x)):
                    _add_weighted(t, score, x[j, k], out[row + 1 + predictors + j], start, count)


def is_plain_logistic(model: Model, weights: Floats) -> bool:
    """Whether the rows take the fast path, on which no probability can underflow."""
    plain = model.codes[:2] == (CUMULATIVE, LOGIT) and model.random_predictors == 1
    return plain and bool((weights == 1.0).all())


NO_WEIGHT = 1e-100
"""That of a row whose site an equal row holds. 0 would make NaN of a log-probability of −∞."""


class SitedRows(NamedTuple):
    """Rows, along the last axis, with log t = level + s·(η − m) − ½ (η − m)ᵀW(η − m)."""

    y: Ints
    weights: Floats
    level: Floats
    cuts: Floats
    mean: Floats
    s: Floats
    w: Floats

    def take(self, block: slice | NDArray[np.intp]) -> "SitedRows":
        arrays: tuple[Any, ...] = self
        return SitedRows(*[pick_rows(values, block) for values in arrays])


class Scores(NamedTuple):
    """Weighted sums over the nodes, for each row. f holds s, the gradient of ℓ in η, and then ξ."""

    by_cut: Floats
    """(slots, rows): of ε·∂ℓ/∂c."""
    plain: Floats
    """(2P, rows): of ε·f."""
    by_inner: Floats
    """(2P, P, rows): of ε·f·ξᵀ."""
    by_outer: Floats
    """(2P, dimensions of x, rows): of ε·f·xᵀ."""


class Tilted(NamedTuple):
    """Some rows, with their nodes η = m + Bx + Sξ."""

    model: Model
    rows: SitedRows
    outer: Floats
    """B, as (P, dimensions of x, rows)."""
    x: Rule
    inner: Floats
    """S, as (P, P, rows) and lower triangular."""
    xi: Rule

    def _sweep(self, table: Floats, posterior: Floats, groups: Ints, out: Floats) -> None:
        count, logistic = len(self.rows.y), is_plain_logistic(self.model, self.rows.weights)
        rows = self.rows._replace(w=self.rows.w.reshape(-1, count))
        nodes = (self.outer, self.x.nodes, self.inner.reshape(-1, count), *self.xi)
        given: tuple[Any, ...] = (
            *self.model.codes,
            logistic,
            *rows,
            *nodes,
            table,
            posterior,
            groups,
            out,
        )
        _sweep(*given)

    def ratios(self) -> Floats:
        """r, as (nodes x, rows)."""
        table = np.empty((len(self.x.weights), len(self.rows.y)))
        self._sweep(table, table[:0], self.rows.y[:0], table[:0])
        return table

    def scores(self, weights: Floats, posterior: Floats, groups: Ints) -> Scores:
        """Each x has `weights` (nodes, rows), plus its group's `posterior` (groups, nodes) over r.

        `groups` may be empty.
        """
        slots, (predictors, dimensions, count) = self.model.slots, self.outer.shape
        out = np.zeros((slots + 2 * predictors * (1 + predictors + dimensions), count))
        self._sweep(weights, posterior, groups, out)
        sums = out[slots:].reshape(2 * predictors, -1, count)
        by_inner, by_outer = sums[:, 1 : 1 + predictors], sums[:, 1 + predictors :]
        return Scores(out[:slots], sums[:, 0], by_inner, by_outer)
