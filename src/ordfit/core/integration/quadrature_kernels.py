"""The loops of `quadrature.py`, which take a chunk of rows through all of the nodes.

Each row is evaluated once at each node. Its lines (`node_lines.py`) are *kept*, as (chunks, nodes,
lines, rows of a chunk), until the posterior weights of the nodes are known.
"""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.integration.node_lines import Lines, evaluate_lines
from ordfit.core.likelihood.random_scale import shrinkage
from ordfit.core.likelihood.workspace import (
    CHUNK,
    CUT,
    LINE,
    LOG_P,
)
from ordfit.runtime.compiled import kernel

_TURNED = 8
"""Rows whose lines are transposed at once: a cache line of them."""


class BatchRows(NamedTuple):
    """The rows of some whole groups."""

    family: int
    link: int
    gaps: Floats
    y: Ints
    weights: Floats
    leaf: Ints
    cuts: Floats
    affine: Floats
    """(P, 1 + depth, rows): at node x, a row's predictors are this times (1, x)."""


@kernel
def evaluate_nodes(
    rows: BatchRows, grid: Floats, lines: Lines, first: int, table: Floats, kept: Floats
) -> None:
    """From row `first` on, fill `kept`, and add ℓ to `table` (nodes, leaves).

    `grid` is (1 + depth, nodes).
    """
    family, link, gaps, y, weights, leaf, cuts, affine = rows
    (chunks, nodes, _, width), slots, scaled = kept.shape, len(gaps), len(affine) > 1
    work, values, shrink = np.zeros(slots * LINE), np.empty((2, CHUNK)), np.ones(CHUNK)
    for chunk in range(chunks):
        start = first + chunk * width
        answers = y[start : start + width]
        base, count = np.uint64(start), np.uint64(len(answers))
        for node in range(nodes):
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
                cut = np.uint64(m * LINE + CUT)
                for i in range(count):
                    work[cut + i] = (cuts[m, base + i] - values[0, i]) * shrink[i]
            evaluate_lines(family, link, gaps, work, answers, shrink, lines, kept[chunk, node])
            for i in range(count):
                value = weights[base + i] * work[np.uint64(LOG_P) + i]
                table[node, np.uint32(leaf[base + i])] += value


@kernel
def posterior_means(
    leaf: Ints, kept: Floats, line: int, stop: int, chances: Floats, basis: Floats
) -> Floats:
    """(any, lines, rows): the mean of the lines from `line` to `stop`, times each of `basis`.

    `chances` are the (nodes, leaves) posterior weights, and `basis` is (any, nodes).
    """
    width, functions, lines = kept.shape[3], len(basis), stop - line
    out = np.empty((functions, lines, len(leaf)))
    share, sums = np.empty(CHUNK), np.empty((functions, lines, CHUNK))
    for chunk in range(len(kept)):
        base, count = np.uint64(chunk * width), np.uint64(min(width, len(leaf) - chunk * width))
        sums.fill(0.0)
        for node in range(len(chances)):
            for i in range(count):
                share[i] = chances[node, np.uint32(leaf[base + i])]
            for b in range(functions):
                x = basis[b, node]
                for m in range(lines):
                    for i in range(count):
                        sums[b, m, i] += x * share[i] * kept[chunk, node, line + m, i]
        for b in range(functions):
            for m in range(lines):
                for i in range(count):
                    out[b, m, base + i] = sums[b, m, i]
    return out


@kernel
def add_leaf_scores(leaf: Ints, kept: Floats, jacobian: Floats, out: Floats) -> None:
    """Add to `out` (parameters, leaves, nodes) each row's first lines times its `jacobian`.

    That is (lines, parameters, rows), and often sparse.
    """
    (_, nodes, _, width), (lines, size, count) = kept.shape, jacobian.shape
    turned = np.empty((lines, _TURNED, nodes))
    for row in range(count):
        (chunk, i), target = divmod(row, width), np.uint32(leaf[row])
        own = i % _TURNED
        for node in range(0 if own else nodes):
            for m in range(lines):
                for k in range(min(_TURNED, width - i)):
                    turned[m, k, node] = kept[chunk, node, m, i + k]
        for m in range(lines):
            for p in range(size):
                factor = jacobian[m, p, row]
                for node in range(nodes if factor != 0.0 else 0):
                    out[p, target, node] += factor * turned[m, own, node]
