"""Adaptive Gauss–Hermite quadrature, for one grouping factor or nested ones.

With H = LLᵀ at the mode û, the nodes are u = û + L⁻ᵀx. Along a path of the forest (`forest.py`), u
depends only on that path's own x.

The gradient follows the nodes. Moving the mode changes the log-integral by E[∇f], where f is the
log of the integrand and E averages over the posterior weights of the nodes. Moving H changes it by
−½ tr(M dH), with M = L⁻ᵀPL⁻¹ and P the symmetric matrix whose entry for an effect j and an ancestor
k (or j itself) is δ_jk + E[x_k ∂f/∂x_j]. With one node, M is H⁻¹ and all this is Laplace.

The observed information (`louis.py`) holds the nodes still, and so is as accurate as they are.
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
from ordfit.core.integration.joint import in_own_parameters
from ordfit.core.integration.laplace import Integral, LaplaceLikelihood
from ordfit.core.integration.louis import KnownEffects, multipliers
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.node_lines import Lines, gradient_lines, information_lines
from ordfit.core.integration.quadrature_kernels import (
    BatchRows,
    add_leaf_scores,
    evaluate_nodes,
    posterior_means,
)
from ordfit.core.likelihood.cuts import take_cuts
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
    kept: Iterator[tuple[slice, Floats]]
    """Blocks of rows, each with its lines at the nodes."""


@dataclass(frozen=True)
class QuadratureLikelihood(LaplaceLikelihood):
    """The marginal log-likelihood with `nodes` nodes for each effect."""

    nodes: int = 1
    batches: tuple[GroupBatch, ...] = ()

    @property
    def cost(self) -> int:
        return int(super().cost + len(self.rows) * self.nodes ** len(self.structure.z))

    def _posterior(self, mode: Mode, batch: GroupBatch, lines: Lines, more: int = 0) -> _Posterior:
        """With these `lines` kept, in blocks that leave room for `more` values on each row."""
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
        most = max(_MOST_KEPT // (nodes * lines.pairs + more), 8)
        width = min(most, CHUNK)
        size = most // width * width

        def evaluate(first: int) -> tuple[slice, Floats]:
            kept = np.empty((-(-min(size, len(rows) - first) // width), nodes, lines.pairs, width))
            evaluate_nodes(data, rule.grid, lines, first, table, kept)
            return slice(first, first + size), kept

        for first in range(0, len(rows), size):
            last = evaluate(first)
        value, chances = sum_levels(table, rule.log_weights, firsts, copies)
        blocks = (
            last if first == last[0].start else evaluate(first)
            for first in range(0, len(rows), size)
        )
        return _Posterior(value, chances, affine, row_root, copies, a, data.weights, blocks)

    def _integrate_batch(self, mode: Mode, batch: GroupBatch, out: Integral) -> float:
        """Write the batch's own rows and effects of `out`, and return its log-integral."""
        assert out.by_a is not None
        (rows, leaf, paths, shares, _), depth = batch, len(self.structure.z)
        rule, leaves, slots = _rule(self.nodes, depth), len(paths), self.model.slots
        lines = gradient_lines(self.model)
        value, chances, affine, row_root, copies, a, weights, blocks = self._posterior(
            mode, batch, lines
        )
        pieces = [
            posterior_means(leaf[block], kept, 0, lines.first, chances, rule.grid)
            for block, kept in blocks
        ]
        by_line, root = np.concatenate(pieces, axis=2) * weights, affine[:, :, 1:]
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

    def _batch_information(self, mode: Mode, batch: GroupBatch) -> Floats:
        model, structure, (rows, leaf, paths, _, firsts) = self.model, self.structure, batch
        depth, lines, by = len(structure.z), information_lines(model), multipliers(model, structure)
        rule, (low, high) = _rule(self.nodes, depth), np.triu_indices(1 + depth)
        posterior = self._posterior(mode, batch, lines, (lines.first + 2) * len(by))
        chances, basis = posterior.chances, rule.grid[low] * rule.grid[high]
        scores, information = (
            np.zeros((len(by), len(paths), len(chances))),
            np.zeros((len(by),) * 2),
        )
        # (leaves, 1 + depth, 1 + depth): from (1, x) to (1, u).
        turn = np.insert(posterior.affine, 0, np.eye(1 + depth)[0], axis=1)
        for block, kept in posterior.kept:
            own, leaves = rows[block], leaf[block]
            z, cuts = structure.z.take(own, axis=1), take_cuts(mode.cuts, own)
            known = KnownEffects(model, structure, self.rows.take(own), z, cuts)
            add_leaf_scores(leaves, kept, known.jacobian(lines.first), scores)
            by_x = posterior_means(leaves, kept, lines.first, lines.wide, chances, basis)
            pairs = posterior_means(leaves, kept, lines.wide, lines.pairs, chances, basis[:1])
            wide = np.empty((1 + depth, 1 + depth, *by_x.shape[1:]))
            wide[low, high] = wide[high, low] = by_x
            each = turn.transpose(1, 2, 0).take(leaves, axis=2)
            wide = np.einsum("jkmi,lki->jlmi", np.einsum("jki,klmi->jlmi", each, wide), each)
            information += known.information(known.moments(wide, pairs[0]))
        for parameter in np.flatnonzero(by):
            scores[parameter] *= turn[:, by[parameter]] @ rule.grid
        nodes = len(rule.log_weights)
        return information - score_variance(scores, chances, nodes, firsts, posterior.copies)

    def observed_information(self, mode: Mode) -> Floats | None:
        nodes, leaves = self.nodes ** len(self.structure.z), max(len(b.paths) for b in self.batches)
        if (
            nodes * max(leaves * self.model.size, 8 * information_lines(self.model).pairs)
            > _MOST_VALUES
        ):
            return None

        def batch_information(batch: GroupBatch) -> Floats:
            with np.errstate(all="ignore"):
                return self._batch_information(mode, batch)

        return in_own_parameters(
            self.model, np.sum([*in_threads(batch_information, self.batches)], 0)
        )
