"""Nested groups as a forest, whose integrals are summed level by level from the leaves up.

Each innermost group's effects, and those of the groups that enclose it, form a path to a root.
One factor with three effects and three nested intercepts are both forests of depth three.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.integration.structure import Structure

Index = NDArray[np.intp]

_LEAF_NODES, _ROW_NODES = 1 << 17, 1 << 19
"""A batch's leaves times nodes, and its rows times nodes, are about this at most."""
_WORTH_THREADS = 1 << 16
"""With more rows times nodes there are at least two batches."""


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
    cells = len(rank) * nodes**depth
    wanted = max(len(paths) * nodes**depth / _LEAF_NODES, cells / _ROW_NODES)
    wanted = 2 * math.ceil(wanted / 2) if cells > _WORTH_THREADS else 1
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


def score_variance(
    scores: Floats, chances: Floats, nodes: int, firsts: list[Index], copies: Floats | None
) -> Floats:
    """The posterior covariance of the sum of the leaves' `scores` (parameters, leaves, nodes).

    `chances` are the weights from `sum_levels`. Leaves are independent given their ancestors, so
    each level adds the variance that it leaves. This overwrites `scores`.
    """
    chances, size, variance = chances.T, len(scores), np.zeros((len(scores),) * 2)
    for level, first in enumerate([None, *firsts]):
        if first is not None and len(first) < len(chances):
            scores, chances = np.add.reduceat(scores, first, axis=1), chances[first]
            copies = None if copies is None else copies[first]
        chances = chances.reshape(len(chances), -1, nodes)
        scores, above = scores.reshape(size, *chances.shape), chances.sum(axis=2)
        mean = np.einsum("plon,lon->plo", scores, chances) / np.maximum(above, 1e-300)
        scores -= mean[..., None]
        scores *= np.sqrt(chances if copies is None else chances / copies[:, level, None, None])
        variance += (flat := scores.reshape(size, -1)) @ flat.T
        scores, chances = mean, above
    return variance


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
