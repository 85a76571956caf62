"""Adaptive Gauss–Hermite quadrature, for random effects that form a forest with no tail.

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

from ordfit import limits
from ordfit.arrays import Floats, Ints
from ordfit.core.integration.laplace import Integral, Laplace
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.structure import Structure
from ordfit.core.likelihood.terms import evaluate_block
from ordfit.core.likelihood.workspace import BLOCK, CUT, FIRST, LINE, LOG_P
from ordfit.errors import OrdfitError
from ordfit.runtime.compiled import kernel
from ordfit.runtime.threads import in_threads

MOST_DEPTH = 3
Index = NDArray[np.intp]


@kernel
def _sweep(
    family: int,
    link: int,
    gaps: Floats,
    y: Ints,
    weights: Floats,
    cuts: Floats,
    reach: Floats,
    leaf: Ints,
    grid: Floats,
    table: Floats,
    means: Floats,
) -> None:
    """Evaluate each row at each node of `grid` (depth, nodes), its cuts lowered by reach · node.

    If `means` is empty, add Σℓ to `table` (nodes, leaves). Otherwise take `table` as the posterior
    weights, and write E[∂ℓ/∂c] for each slot, then E[s·x] for each level, into `means`.
    """
    slots, depth = len(gaps), len(grid)
    work, shift, share = np.zeros(slots * LINE), np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, len(y), BLOCK):
        base, count = np.uint64(start), np.uint64(min(BLOCK, len(y) - start))
        answers = y[start : start + BLOCK]
        for node in range(grid.shape[1]):
            for i in range(count):
                shift[i] = 0.0
            for k in range(depth):
                x = grid[k, node]
                for i in range(count):
                    shift[i] += reach[k, base + i] * x
            for m in range(slots):
                line = np.uint64(m * LINE + CUT)
                for i in range(count):
                    work[line + i] = cuts[m, base + i] - shift[i]
            evaluate_block(family, link, gaps, work, answers, len(means) > 0)
            if len(means) == 0:
                for i in range(count):
                    value = weights[base + i] * work[np.uint64(LOG_P) + i]
                    table[node, np.uint32(leaf[base + i])] += value
                continue
            for i in range(count):
                share[i] = weights[base + i] * table[node, np.uint32(leaf[base + i])]
                shift[i] = 0.0
            for m in range(slots):
                line = np.uint64(m * LINE + FIRST)
                for i in range(count):
                    value = share[i] * work[line + i]
                    means[m, base + i] += value
                    shift[i] -= value
            for k in range(depth):
                x = grid[k, node]
                for i in range(count):
                    means[slots + k, base + i] += shift[i] * x


class _Rule(NamedTuple):
    log_weights: Floats
    """For one level, with the normal density divided out."""
    grid: Floats
    """(depth, nodes): level 0, the leaf's, varies fastest."""
    products: Floats
    """((1 + depth)², nodes): all products of 1 and the x's."""


@cache
def _rule(nodes: int, depth: int) -> _Rule:
    x, weights = special.roots_hermitenorm(nodes)
    x, weights = x[weights > 1e-300], weights[weights > 1e-300]
    grid = x[np.indices((len(x),) * depth).reshape(depth, -1)[::-1]].copy()
    terms = np.vstack([np.ones(grid.shape[1]), grid])
    products = (terms[:, None] * terms).reshape(-1, grid.shape[1])
    return _Rule(np.log(weights / weights.sum()) + x**2 / 2, grid, products)


class Grove(NamedTuple):
    """Some whole trees, which are integrated together."""

    rows: Index
    leaf: Ints
    """Each row's leaf within the grove."""
    paths: Index
    """(leaves, depth): the effects from each leaf up to its root. Sorted by ancestors."""
    shares: Floats
    """(leaves, depth): one over the number of leaves that share each effect."""
    firsts: list[Index]
    """For each level below the roots, the first effect under each parent."""


def plant(structure: Structure, nodes: int) -> tuple[Grove, ...]:
    """Split the forest into groves that bound the memory, and that threads can share."""
    depth, leaf_of_row = structure.depth, structure.index[0]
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
    grove_of_row = np.searchsorted(bounds, rank, side="right") - 1
    members = np.split(np.argsort(grove_of_row, kind="stable"), np.bincount(grove_of_row).cumsum())
    groves = []
    for rows, start, stop in zip(members, bounds, [*bounds[1:], len(paths)], strict=False):
        own, firsts = paths[start:stop], []
        above = own
        for level in range(1, depth):
            firsts.append(np.flatnonzero(np.diff(above[:, level], prepend=-1)))
            above = above[firsts[-1]]
        leaf = (rank[rows] - start).astype(np.int32)
        groves.append(Grove(rows, leaf, own, shares[start:stop], firsts))
    return tuple(groves)


def _posterior(table: Floats, log_weights: Floats, firsts: list[Index]) -> tuple[float, Floats]:
    """Sum exp(table) level by level, in log space. Also each leaf's posterior weights."""
    nodes, conditionals = len(log_weights), []
    for level in range(len(firsts) + 1):
        if level and len(firsts[level - 1]) < table.shape[1]:
            table = np.add.reduceat(table, firsts[level - 1], axis=1)
        chances = table.reshape(-1, nodes, table.shape[1]) + log_weights[:, None]
        top = np.maximum(chances.max(axis=1, keepdims=True), -1e300)
        chances -= top
        total = np.maximum(np.exp(chances, out=chances).sum(axis=1, keepdims=True), 1e-300)
        chances /= total
        conditionals.append(chances)
        table = (top + np.log(total))[:, 0]
    weights = conditionals.pop()[0]
    for chances, first in zip(conditionals[::-1], firsts[::-1], strict=True):
        chances *= np.repeat(weights, np.diff(first, append=chances.shape[2]), axis=1)[:, None]
        weights = chances.reshape(-1, chances.shape[2])
    return float(table.sum()), weights


def _inverse_transpose(forest: Floats, paths: Index) -> Floats:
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
class Quadrature(Laplace):
    """The marginal log-likelihood with `count` nodes for each effect."""

    count: int = 1
    groves: tuple[Grove, ...] = ()

    @property
    def nodes(self) -> int:
        return self.count

    @property
    def work(self) -> int:
        return int(super().work + 2 * len(self.rows) * self.count**self.structure.depth)

    def _integrate_grove(self, mode: Mode, grove: Grove, out: Integral, by_a: Floats) -> float:
        """Write the grove's own rows and effects of `out`, and return its log-integral."""
        (rows, leaf, paths, shares, firsts), depth = grove, self.structure.depth
        rule, slots, leaves = _rule(self.count, depth), self.model.slots, len(paths)
        root = _inverse_transpose(mode.factor.forest, paths)
        row_root, a = root.transpose(1, 2, 0).take(leaf, axis=2), mode.a.take(rows, axis=1)
        reach = np.ascontiguousarray(np.einsum("pi,pki->ki", a, row_root))
        cuts = mode.cuts.values.take(rows, axis=1) - mode.trial.shift[rows]
        data = (*self.model.codes, self.rows.y[rows], self.rows.weights[rows], cuts, reach, leaf)
        # u = affine · (1, x), and each leaf carries its share of the prior of its path.
        affine = np.concatenate([mode.trial.u[paths][:, :, None], root], axis=2)
        shared = affine * shares[:, :, None]
        prior = -0.5 * (affine.transpose(0, 2, 1) @ shared).reshape(leaves, -1)
        table = rule.products.T @ prior.T
        _sweep(*data, rule.grid, table, np.empty((0, 0)))
        value, weights = _posterior(table, rule.log_weights, firsts)
        means = np.zeros((slots + depth, len(rows)))
        _sweep(*data, rule.grid, weights, means)
        out.by_cut[:, rows] = means[:slots]
        by_a[:, rows] = np.einsum("pki,ki->pi", row_root, means[slots:])
        # moments[leaf, p] = E[∂f/∂u_p · (1, x)], over the leaf's own part of f.
        moments = -shared @ (rule.products @ weights).T.reshape(leaves, 1 + depth, 1 + depth)
        for k, mean in enumerate([-means[:slots].sum(axis=0), *means[slots:]]):
            for p in range(depth):
                moments[:, p, k] += np.bincount(leaf, a[p] * mean, leaves)
        by_x = root.transpose(0, 2, 1) @ moments[:, :, 1:]
        stored, middle = self.structure.pieces(out.inverse)[0], np.empty((leaves, depth, depth))
        for j in range(depth):
            np.add.at(out.by_mode, paths[:, j], moments[:, j, 0])
            np.add.at(stored[:, : depth - j], paths[:, j], by_x[:, j, j:])
            middle[:, j, j:] = middle[:, j:, j] = stored[paths[:, j], : depth - j]
        inverse = root @ (middle + np.eye(depth)) @ root.transpose(0, 2, 1)
        for j in range(depth):
            stored[paths[:, j], : depth - j] = inverse[:, j, j:]
        return value

    def integrate(self, mode: Mode) -> Integral:
        by_cut, by_a = np.empty(mode.cuts.values.shape), np.empty(mode.a.shape)
        out = Integral(0.0, by_cut, self.structure.zeros(), np.zeros(self.structure.effects), by_a)

        def integrate_grove(grove: Grove) -> float:
            with np.errstate(all="ignore"):
                return self._integrate_grove(mode, grove, out, by_a)

        value = sum(in_threads(integrate_grove, self.groves))
        return out._replace(value=value - mode.factor.half_log_determinant())


def supports_quadrature(structure: Structure) -> bool:
    return not structure.tail and structure.depth <= MOST_DEPTH


def with_nodes(laplace: Laplace, nodes: int) -> Laplace:
    """The same objective with another number of nodes."""
    basics = (laplace.model, laplace.rows, laplace.structure, laplace.tolerance, laplace.slack)
    if nodes == 1:
        return Laplace(*basics)
    if (grid := nodes**laplace.structure.depth) > limits.GRID:
        raise OrdfitError(
            f"nagq={nodes} makes a grid of {grid:,} nodes; the limit is {limits.GRID:,}. "
            "Leave nagq out to have enough chosen."
        )
    return Quadrature(*basics, count=nodes, groves=plant(laplace.structure, nodes))
