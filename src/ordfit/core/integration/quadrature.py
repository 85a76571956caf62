"""Adaptive Gauss–Hermite quadrature, for one grouping factor or nested ones.

Each group's effects, and those of the groups that enclose it, form a path in a forest.
With H = LLᵀ at the mode û, the nodes are u = û + L⁻ᵀx. Along the path from a leaf to its root, u
depends only on that path's own x, so the integral is summed level by level, from the leaves up.
One factor with three effects and three nested intercepts are both forests of depth three.

The gradient follows the nodes. Moving the mode changes the log-integral by E[∇f], where f is the
log of the integrand and E averages over the posterior weights of the nodes. Moving H changes it by
−½ tr(M dH), with M = L⁻ᵀPL⁻¹ and P the symmetric matrix whose entry for an effect j and an ancestor
k (or j itself) is δ_jk + E[x_k ∂f/∂x_j]. With one node, M is H⁻¹ and all this is Laplace.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ordfit.arrays import Floats, Ints
from ordfit.core.integration.cholesky import BlockedCholesky
from ordfit.core.integration.laplace import Integral, LaplaceLikelihood
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.structure import Structure
from ordfit.core.likelihood.random_scale import shrinkage
from ordfit.core.likelihood.terms import evaluate_chunk
from ordfit.core.likelihood.workspace import CHUNK, CUT, FIRST, LINE, LOG_P
from ordfit.runtime.compiled import kernel
from ordfit.runtime.threads import in_threads

Index = NDArray[np.intp]


@kernel
def _sweep(
    family: int,
    link: int,
    gaps: Floats,
    y: Ints,
    weights: Floats,
    cuts: Floats,
    affine: Floats,
    leaf: Ints,
    grid: Floats,
    table: Floats,
    by_cut: Floats,
    by_affine: Floats,
) -> None:
    """Evaluate each row at each node x of `grid`, where its predictors are `affine` · (1, x).

    `grid` is (1 + depth, nodes), and `affine` (P, 1 + depth, rows). If `by_cut` is empty, add Σℓ
    to `table` (nodes, leaves). Otherwise take `table` as the posterior weights, and add E[∂ℓ/∂c] to
    `by_cut` and E[s · (1, x)] to `by_affine`.
    """
    slots, scaled = len(gaps), len(affine) > 1
    work, values = np.zeros(slots * LINE), np.empty((len(affine), CHUNK))
    shrink, share = np.ones(CHUNK), np.empty(CHUNK)
    for start in range(0, len(y), CHUNK):
        base, count = np.uint64(start), np.uint64(min(CHUNK, len(y) - start))
        answers = y[start : start + CHUNK]
        for node in range(grid.shape[1]):
            for p in range(len(affine)):
                for i in range(count):
                    values[p, i] = affine[p, 0, base + i]
                for k in range(1, len(grid)):
                    x = grid[k, node]
                    for i in range(count):
                        values[p, i] += affine[p, k, base + i] * x
            for i in range(count if scaled else np.uint64(0)):
                shrink[i] = shrinkage(values[1, i])
            for m in range(slots):
                line = np.uint64(m * LINE + CUT)
                for i in range(count):
                    work[line + i] = (cuts[m, base + i] - values[0, i]) * shrink[i]
            evaluate_chunk(family, link, gaps, work, answers, len(by_cut) > 0)
            if len(by_cut) == 0:
                for i in range(count):
                    value = weights[base + i] * work[np.uint64(LOG_P) + i]
                    table[node, np.uint32(leaf[base + i])] += value
                continue
            for i in range(count):
                share[i] = weights[base + i] * table[node, np.uint32(leaf[base + i])]
            values.fill(0.0)  # From here on they hold s.
            for m in range(slots):
                line, cut = np.uint64(m * LINE + FIRST), np.uint64(m * LINE + CUT)
                for i in range(count):
                    value = share[i] * work[line + i] * shrink[i]
                    by_cut[m, base + i] += value
                    values[0, i] -= value
                for i in range(count if scaled else np.uint64(0)):
                    values[1, i] -= share[i] * work[line + i] * work[cut + i]
            for p in range(len(affine)):
                for k in range(len(grid)):
                    x = grid[k, node]
                    for i in range(count):
                        by_affine[p, k, base + i] += values[p, i] * x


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


class GroupBatch(NamedTuple):
    """Outermost groups, with all their nested groups and rows, that one quadrature pass handles."""

    rows: Index
    leaf: Ints
    """Each row's leaf within the batch."""
    paths: Index
    """(leaves, depth): the effects from each leaf up to its root. Sorted by ancestors."""
    shares: Floats
    """(leaves, depth): one over the number of leaves that share each effect."""
    firsts: list[Index]
    """For each level below the roots, the first effect under each parent."""


def batch_groups(structure: Structure, nodes: int) -> tuple[GroupBatch, ...]:
    """Split the outermost groups into batches that bound the memory, and that threads can share."""
    depth, leaf_of_row = len(structure.z), structure.index[0]
    paths = np.empty((int(leaf_of_row.max()) + 1, depth), dtype=np.intp)
    paths[leaf_of_row] = structure.index.T
    paths = paths[np.lexsort(paths.T)]
    shares = 1.0 / np.bincount(paths.ravel())[paths]
    rank = np.argsort(paths[:, 0])[leaf_of_row]
    wanted = max(
        -(-len(paths) * nodes**depth // 2**18), 2 if len(rank) * nodes**depth > 2**17 else 1
    )
    tree_starts = np.flatnonzero(np.diff(paths[:, -1], prepend=-1))
    bounds = [piece[0] for piece in np.array_split(tree_starts, min(wanted, len(tree_starts)))]
    batch_of_row = np.searchsorted(bounds, rank, side="right") - 1
    members = np.split(np.argsort(batch_of_row, kind="stable"), np.bincount(batch_of_row).cumsum())
    batches = []
    for rows, start, stop in zip(members, bounds, [*bounds[1:], len(paths)], strict=False):
        own, firsts = paths[start:stop], []
        above = own
        for level in range(1, depth):
            firsts.append(np.flatnonzero(np.diff(above[:, level], prepend=-1)))
            above = above[firsts[-1]]
        leaf = (rank[rows] - start).astype(np.int32)
        batches.append(GroupBatch(rows, leaf, own, shares[start:stop], firsts))
    return tuple(batches)


def sum_levels(
    table: Floats, log_weights: Floats, firsts: list[Index], copies: Floats | None = None
) -> tuple[float, Floats]:
    """Sum exp(table) level by level, in log space. Also each leaf's posterior weights.

    `copies` are the (leaves, depth) sampling weights of the effects, if they have any.
    """
    nodes, conditionals = len(log_weights), []
    for level in range(len(firsts) + 1):
        if level and len(firsts[level - 1]) < table.shape[1]:
            table = np.add.reduceat(table, firsts[level - 1], axis=1)
        if copies is not None:
            copies = copies[firsts[level - 1]] if level else copies
            table = table / copies[:, level]
        chances = table.reshape(-1, nodes, table.shape[1]) + log_weights[:, None]
        top = np.maximum(chances.max(axis=1, keepdims=True), -1e300)
        chances -= top
        total = np.maximum(np.exp(chances, out=chances).sum(axis=1, keepdims=True), 1e-300)
        chances /= total
        conditionals.append(chances)
        table = (top + np.log(total))[:, 0]
        table = table if copies is None else table * copies[:, level]
    weights = conditionals.pop()[0]
    for chances, first in zip(conditionals[::-1], firsts[::-1], strict=True):
        chances *= np.repeat(weights, np.diff(first, append=chances.shape[2]), axis=1)[:, None]
        weights = chances.reshape(-1, chances.shape[2])
    return float(table.sum()), weights


def inverse_transpose(forest: Floats, paths: Index) -> Floats:
    """(leaves, depth, depth): L⁻ᵀ along each path, which is upper triangular."""
    depth = paths.shape[1]
    root = np.zeros((len(paths), depth, depth))
    for j in reversed(range(depth)):
        entries = forest[paths[:, j]]
        root[:, j, j] = 1.0
        for up in range(1, depth - j):
            root[:, j] -= entries[:, up, None] * root[:, j + up]
        root[:, j] /= entries[:, :1]
    return root


@dataclass(frozen=True)
class QuadratureLikelihood(LaplaceLikelihood):
    """The marginal log-likelihood with `nodes` nodes for each effect."""

    nodes: int = 1
    batches: tuple[GroupBatch, ...] = ()

    @property
    def cost(self) -> int:
        return int(super().cost + 2 * len(self.rows) * self.nodes ** len(self.structure.z))

    def _integrate_batch(self, mode: Mode, batch: GroupBatch, out: Integral) -> float:
        """Write the batch's own rows and effects of `out`, and return its log-integral."""
        assert isinstance(mode.curvature, BlockedCholesky)
        assert out.by_a is not None
        (rows, leaf, paths, shares, firsts), depth = batch, len(self.structure.z)
        rule, leaves = _rule(self.nodes, depth), len(paths)
        root = inverse_transpose(mode.curvature.forest, paths)
        copies = None if self.structure.weights is None else self.structure.weights[paths]
        root = root if copies is None else root * np.sqrt(copies)[:, None]
        row_root, a = root.transpose(1, 2, 0).take(leaf, axis=2), mode.a.take(rows, axis=2)
        predictors = np.empty((len(a), 1 + depth, len(rows)))
        predictors[:, 0] = mode.at.predictors.take(rows, axis=1)
        np.einsum("pji,jki->pki", a, row_root, out=predictors[:, 1:])
        cuts = mode.cuts.values.take(rows, axis=1)
        data = (*self.model.codes, self.rows.y[rows], self.rows.weights[rows], cuts, predictors)
        # u = affine · (1, x), and each leaf carries its share of the prior of its path.
        affine = np.concatenate([mode.at.u[paths][:, :, None], root], axis=2)
        shared = affine * shares[:, :, None]
        prior = -0.5 * (affine.transpose(0, 2, 1) @ shared).reshape(leaves, -1)
        table = rule.products.T @ prior.T
        by_cut, means = np.zeros(cuts.shape), np.zeros(predictors.shape)
        _sweep(*data, leaf, rule.grid, table, by_cut[:0], means)
        value, weights = sum_levels(table, rule.log_weights, firsts, copies)
        _sweep(*data, leaf, rule.grid, weights, by_cut, means)
        out.by_cut[:, rows], out.by_predictor[:, rows] = by_cut, means[:, 0]
        out.by_a[:, :, rows] = np.einsum("jki,pki->pji", row_root, means[:, 1:])
        # moments[leaf, j] = E[∂f/∂u_j · (1, x)], over the leaf's own part of f.
        moments = -shared @ (rule.products @ weights).T.reshape(leaves, 1 + depth, 1 + depth)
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
