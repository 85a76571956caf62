"""The loops of `quadrature.py`, which take a chunk of rows through all of the nodes.

Each row is evaluated once at each node. Its derivatives are *kept*, as (chunks, nodes, lines, rows
of a chunk), until the posterior weights of the nodes are known. The lines hold ∂ℓ/∂c for each slot,
and then either s in the log scale, or `second_derivatives`. None is weighted.
"""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.random_scale import shrinkage
from ordfit.core.likelihood.terms import evaluate_chunk
from ordfit.core.likelihood.workspace import (
    CHUNK,
    CUT,
    DIRECTION,
    FIRST,
    LEFT,
    LINE,
    LOG_P,
    RIGHT,
    SECOND,
)
from ordfit.runtime.compiled import kernel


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
def evaluate_nodes(rows: BatchRows, grid: Floats, first: int, table: Floats, kept: Floats) -> None:
    """From row `first` on, fill `kept`, and add ℓ to `table` (nodes, leaves).

    `grid` is (1 + depth, nodes).
    """
    family, link, gaps, y, weights, leaf, cuts, affine = rows
    (chunks, nodes, lines, width), slots, scaled = kept.shape, len(gaps), len(affine) > 1
    work, values, shrink = np.zeros(slots * LINE), np.empty((2, CHUNK)), np.ones(CHUNK)
    for m in range(slots):
        for i in range(CHUNK):
            work[m * LINE + DIRECTION + i] = 1.0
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
            evaluate_chunk(family, link, gaps, work, answers, True)
            for i in range(count):
                value = weights[base + i] * work[np.uint64(LOG_P) + i]
                table[node, np.uint32(leaf[base + i])] += value
            for m in range(slots):
                slope, cut = np.uint64(m * LINE + FIRST), np.uint64(m * LINE + CUT)
                for i in range(count):
                    kept[chunk, node, m, i] = work[slope + i] * shrink[i]
                for i in range(count if scaled else np.uint64(0)):
                    before = kept[chunk, node, slots, i] if m else 0.0
                    kept[chunk, node, slots, i] = before - work[slope + i] * work[cut + i]
            lag = m = 0
            for line in range(slots, 0 if scaled else lines):
                left = np.uint64(m * LINE + (LEFT if lag else SECOND))
                right = np.uint64((m + lag) * LINE + (RIGHT if lag else DIRECTION))
                for i in range(count):
                    kept[chunk, node, line, i] = work[left + i] * work[right + i]
                lag, m = (lag + 1, 0) if m + lag + 1 == slots else (lag, m + 1)


@kernel
def fill_means(
    leaf: Ints, first: int, kept: Floats, line: int, chances: Floats, basis: Floats, out: Floats
) -> None:
    """out[b, m, row] = E[basis_b · the kept line `line` + m], for the rows from `first` on.

    `chances` are the (nodes, leaves) posterior weights, and `basis` is (any, nodes).
    """
    width, (functions, lines, _) = kept.shape[3], out.shape
    share, sums = np.empty(CHUNK), np.empty((functions, lines, CHUNK))
    for chunk in range(len(kept)):
        start = first + chunk * width
        base, count = np.uint64(start), np.uint64(min(width, len(leaf) - start))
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


@kernel
def add_leaf_scores(leaf: Ints, kept: Floats, jacobian: Floats, out: Floats) -> None:
    """Add to `out` (parameters, leaves, nodes) each row's ∂ℓ/∂c times its `jacobian`.

    That is (slots, parameters, rows), and often sparse.
    """
    (_, nodes, _, width), (slots, size, count) = kept.shape, jacobian.shape
    own = np.empty(nodes)
    for row in range(count):
        (chunk, i), target = divmod(row, width), np.uint32(leaf[row])
        for m in range(slots):
            for node in range(nodes):
                own[node] = kept[chunk, node, m, i]
            for p in range(size):
                factor = jacobian[m, p, row]
                if factor != 0.0:
                    for node in range(nodes):
                        out[p, target, node] += factor * own[node]
