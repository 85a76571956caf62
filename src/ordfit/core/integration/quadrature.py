"""Adaptive Gauss–Hermite quadrature, for one grouping factor or nested ones.

With H = LLᵀ at the mode û, the nodes are u = û + L⁻ᵀx. Along a path of the forest (`forest.py`), u
depends only on that path's own x.

The gradient follows the nodes. Moving the mode changes the log-integral by E[∇f], where f is the
log of the integrand and E averages over the posterior weights of the nodes. Moving H changes it by
−½ tr(M dH), with M = L⁻ᵀPL⁻¹ and P the symmetric matrix whose entry for an effect j and an ancestor
k (or j itself) is δ_jk + E[x_k ∂f/∂x_j]. With one node, M is H⁻¹ and all this is Laplace.

The observed information is the one that known effects would leave, less the posterior variance of
the score (Louis, 1982). That holds the nodes still, and so is as accurate as they are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.integration.cholesky import BlockedCholesky
from ordfit.core.integration.forest import GroupBatch, inverse_transpose, score_variance, sum_levels
from ordfit.core.integration.joint import (
    Moments,
    entries,
    expected_information,
    has_moments,
    in_own_parameters,
    with_effect_columns,
)
from ordfit.core.integration.laplace import Integral, LaplaceLikelihood
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.quadrature_kernels import (
    BatchRows,
    add_leaf_scores,
    evaluate_nodes,
    fill_means,
)
from ordfit.core.likelihood.derivatives import row_scores, second_lines
from ordfit.core.likelihood.workspace import CHUNK
from ordfit.runtime.threads import in_threads

_MOST_KEPT = 1 << 22
"""Values that a batch holds at once. If it has more, most of its rows are evaluated twice."""
_MOST_VALUES = 1 << 24
"""In one array for the information. Beyond it, differences of the gradient take less memory."""


class _Rule(NamedTuple):
    log_weights: Floats
    """For one level, with the normal density divided out."""
    grid: Floats
    """(1 + depth, nodes): 1 and the x's, of which the first, the leaf's, varies fastest."""
    products: Floats
    """((1 + depth)², nodes): all products of 1 and the x's."""


@cache
def _rule(nodes: int, depth: int) -> _Rule:
    x, weights = special.roots_hermitenorm(nodes)
    x, weights = x[weights > 1e-300], weights[weights > 1e-300]
    grid = x[np.indices((len(x),) * depth).reshape(depth, -1)[::-1]]
    terms = np.vstack([np.ones(grid.shape[1]), grid])
    products = (terms[:, None] * terms).reshape(-1, grid.shape[1])
    return _Rule(np.log(weights / weights.sum()) + x**2 / 2, terms, products)


class _Posterior(NamedTuple):
    """One batch at its nodes."""

    value: float
    chances: Floats
    """(nodes, leaves)"""
    affine: Floats
    """(leaves, depth, 1 + depth): along each path, u is this times (1, x)."""
    row_root: Floats
    """(depth, depth, rows): its part for x, on each row."""
    copies: Floats | None
    """(leaves, depth): the sampling weights of the effects, if they have any."""
    a: Floats
    weights: Floats
    kept: Iterator[tuple[int, Floats]]
    """Blocks of rows: each one's first, and its derivatives at the nodes."""


@dataclass(frozen=True)
class QuadratureLikelihood(LaplaceLikelihood):
    """The marginal log-likelihood with `nodes` nodes for each effect."""

    nodes: int = 1
    batches: tuple[GroupBatch, ...] = ()

    @property
    def cost(self) -> int:
        return int(super().cost + len(self.rows) * self.nodes ** len(self.structure.z))

    def _posterior(self, mode: Mode, batch: GroupBatch, lines: int, more: int = 0) -> _Posterior:
        """With so many `lines` kept, in blocks that leave room for `more` values on each row."""
        assert isinstance(mode.curvature, BlockedCholesky)
        (rows, leaf, paths, shares, firsts), depth = batch, len(self.structure.z)
        rule, root = _rule(self.nodes, depth), inverse_transpose(mode.curvature.forest, paths)
        copies = None if self.structure.weights is None else self.structure.weights[paths]
        root = root if copies is None else root * np.sqrt(copies)[:, None]
        row_root, a = root.transpose(1, 2, 0).take(leaf, axis=2), mode.a.take(rows, axis=2)
        predictors = np.empty((len(a), 1 + depth, len(rows)))
        predictors[:, 0] = mode.at.predictors.take(rows, axis=1)
        np.einsum("pji,jki->pki", a, row_root, out=predictors[:, 1:])
        answers = self.rows.y[rows], self.rows.weights[rows], leaf
        data = BatchRows(*self.model.codes, *answers, mode.cuts.values.take(rows, 1), predictors)
        affine = np.concatenate([mode.at.u[paths][:, :, None], root], axis=2)
        # Each leaf carries its share of the prior of its path.
        prior = -0.5 * (affine.mT @ (affine * shares[:, :, None])).reshape(len(paths), -1)
        table, nodes = rule.products.T @ prior.T, rule.grid.shape[1]
        most = max(_MOST_KEPT // (nodes * lines + more), 8)
        width = min(most, CHUNK)
        size = most // width * width

        def evaluate(first: int) -> tuple[int, Floats]:
            kept = np.empty((-(-min(size, len(rows) - first) // width), nodes, lines, width))
            evaluate_nodes(data, rule.grid, first, table, kept)
            return first, kept

        for first in range(0, len(rows), size):
            last = evaluate(first)
        value, chances = sum_levels(table, rule.log_weights, firsts, copies)
        blocks = (
            last if first == last[0] else evaluate(first) for first in range(0, len(rows), size)
        )
        return _Posterior(value, chances, affine, row_root, copies, a, data.weights, blocks)

    def _integrate_batch(self, mode: Mode, batch: GroupBatch, out: Integral) -> float:
        """Write the batch's own rows and effects of `out`, and return its log-integral."""
        assert out.by_a is not None
        (rows, leaf, paths, shares, _), depth = batch, len(self.structure.z)
        rule, leaves, slots = _rule(self.nodes, depth), len(paths), self.model.slots
        lines = slots + len(mode.a) - 1
        value, chances, affine, row_root, copies, a, weights, blocks = self._posterior(
            mode, batch, lines
        )
        by_line, root = np.empty((1 + depth, lines, len(rows))), affine[:, :, 1:]
        for first, kept in blocks:
            fill_means(leaf, first, kept, 0, chances, rule.grid, by_line)
        by_line *= weights
        # E[s · (1, x)] for each predictor.
        means = np.array([-by_line[:, :slots].sum(axis=1), *by_line[:, slots:].swapaxes(0, 1)])
        out.by_cut[:, rows], out.by_predictor[:, rows] = by_line[0, :slots], means[:, 0]
        out.by_a[:, :, rows] = np.einsum("jki,pki->pji", row_root, means[:, 1:])
        # moments[leaf, j] = E[∂f/∂u_j · (1, x)], over the leaf's own part of f.
        products = (rule.products @ chances).T.reshape(leaves, 1 + depth, 1 + depth)
        moments = -(affine * shares[:, :, None]) @ products
        for p, j, k in np.ndindex(len(a), depth, 1 + depth):
            moments[:, j, k] += np.bincount(leaf, a[p, j] * means[p, k], leaves)
        by_x = root.transpose(0, 2, 1) @ moments[:, :, 1:]
        by_x = by_x if copies is None else by_x / copies[:, :, None]
        stored, middle = out.inverse.reshape(-1, depth), np.empty((leaves, depth, depth))
        for j in range(depth):
            np.add.at(out.by_mode, paths[:, j], moments[:, j, 0])
            np.add.at(stored[:, : depth - j], paths[:, j], by_x[:, j, j:])
            middle[:, j, j:] = middle[:, j:, j] = stored[paths[:, j], : depth - j]
        inverse = root @ (middle + np.eye(depth)) @ root.transpose(0, 2, 1)
        for j in range(depth):
            stored[paths[:, j], : depth - j] = inverse[:, j, j:]
        return value

    def integrate(self, mode: Mode) -> Integral:
        effects, by_a = self.structure.effects, np.empty(mode.a.shape)
        by_row = np.empty(mode.cuts.values.shape), np.empty(mode.at.predictors.shape)
        out = Integral(0.0, *by_row, np.zeros(effects * len(by_a[0])), np.zeros(effects), by_a)

        def integrate_batch(batch: GroupBatch) -> float:
            with np.errstate(all="ignore"):
                return self._integrate_batch(mode, batch, out)

        value = sum(in_threads(integrate_batch, self.batches))
        return out._replace(value=value - mode.curvature.half_log_determinant())

    def _second_moments(self, mode: Mode, batch: GroupBatch, out: Moments) -> Floats:
        """Write the batch's own rows of `out`, and return the posterior variance of its score."""
        model, structure, (rows, leaf, paths, _, firsts) = self.model, self.structure, batch
        (wider, order), depth, slots = model.given_effects, len(structure.z), model.slots
        rule, lines = _rule(self.nodes, depth), slots + len(out.seconds)
        _, chances, affine, root, copies, _, weights, blocks = self._posterior(
            mode, batch, lines, slots * len(order)
        )
        low, high = np.triu_indices(1 + depth)
        products = np.empty((len(low), slots, len(rows)))
        pairs = np.empty((1, lines - 2 * slots, len(rows)))
        scores = np.zeros((len(order), len(paths), len(chances)))
        for first, kept in blocks:
            basis = rule.grid[low] * rule.grid[high]
            fill_means(leaf, first, kept, slots, chances, basis, products)
            fill_means(leaf, first, kept, 2 * slots, chances, rule.grid, pairs)
            own = slice(first, first + len(kept) * kept.shape[3])
            z, part = structure.z.take(rows[own], axis=1), self.rows.take(rows[own])
            part = with_effect_columns(model, structure, part, z, np.ones(z.shape))
            cuts = mode.cuts._replace(values=mode.cuts.values.take(rows[own], axis=1))
            each = [
                row_scores(wider, part, cuts, unit * part.weights)
                for unit in np.eye(slots)[..., None]
            ]
            add_leaf_scores(leaf[own], kept, np.array(each), scores)
        products *= weights
        out.seconds[:, rows] = np.vstack([products[0], pairs[0] * weights])
        out.linear[:, :, rows] = np.einsum("jki,kmi->jmi", root, products[1 : 1 + depth])
        square = np.empty((1 + depth, 1 + depth, len(rows)))
        square[low, high] = square[high, low] = products.sum(axis=1)
        square = np.einsum("jki,kli->jli", root, square[1:, 1:])
        out.square[:, :, rows] = np.einsum("jli,kli->jki", square, root)
        for score, (_, k) in zip(scores[model.fixed :], entries(model, structure), strict=True):
            score *= affine[:, k] @ rule.grid
        return score_variance(scores, chances, len(rule.log_weights), firsts, copies)

    def observed_information(self, mode: Mode) -> Floats | None:
        model, structure, (depth, count) = self.model, self.structure, self.structure.z.shape
        leaves, lines = max(len(batch.paths) for batch in self.batches), second_lines(model)
        values = max(leaves * self.nodes**depth * model.size, count * lines)
        if not has_moments(model, self.rows) or values > _MOST_VALUES:
            return None
        shapes = (lines,), (depth, model.slots), (depth, depth)
        moments = Moments(*(np.empty((*shape, count)) for shape in shapes))

        def second_moments(batch: GroupBatch) -> Floats:
            with np.errstate(all="ignore"):
                return self._second_moments(mode, batch, moments)

        variance = sum(in_threads(second_moments, self.batches))
        u = mode.at.u[structure.index]
        joint = with_effect_columns(model, structure, self.rows, structure.z, u)
        known = expected_information(model, structure, joint, mode.cuts, moments)
        return in_own_parameters(model, known - variance)
