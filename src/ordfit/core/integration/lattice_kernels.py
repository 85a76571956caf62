"""The loops of `lattice.py`, which run over one group's nodes at a time.

A *cell* is one integral over the effects of an innermost group, with those of any enclosing groups
held at one of their own nodes. Its nodes are u = origin + basis · n, for whole numbers n.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.integration.node_lines import Lines, evaluate_lines
from ordfit.core.likelihood.derivatives import add_products
from ordfit.core.likelihood.elementary import exp
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE
from ordfit.core.likelihood.random_scale import shrinkage
from ordfit.core.likelihood.workspace import CHUNK, CUT, LINE, LOG_P
from ordfit.core.products import dot
from ordfit.runtime.compiled import kernel, part

Nodes = NDArray[np.int16]
Counts = NDArray[np.int64]

_FIRST_STEP = 0.88
"""In SDs of the normal approximation, whose own error is then 2e-11."""
_MOST_ROUNDS = 16


class Leaves(NamedTuple):
    """The rows of some innermost groups, one group after another."""

    family: int
    link: int
    gaps: Floats
    starts: Counts
    y: Ints
    weights: Floats
    cuts: Floats
    a: Floats


class _Scratch(NamedTuple):
    work: Floats
    answers: Ints
    u: Floats
    """(depth, CHUNK)"""
    moves: Floats
    """(2, CHUNK): δ and exp(−ω)."""
    kept: Floats
    """(rows, lines, CHUNK), as `node_lines.py` describes."""
    lines: Lines


@part
def _scratch(data: Leaves, most_rows: int, lines: Lines) -> _Scratch:
    return _Scratch(
        np.zeros(len(data.gaps) * LINE),
        np.zeros(CHUNK, dtype=np.int32),
        np.zeros((data.a.shape[1], CHUNK)),
        np.ones((2, CHUNK)),
        np.zeros((most_rows, lines.pairs, CHUNK)),
        lines,
    )


@part
def _move_cuts(data: Leaves, row: int, first: bool, count: int, scratch: _Scratch) -> None:
    """Put one row's cuts in place at each node. Rows with the last one's scale keep its exp(−ω)."""
    a, u, moves, work, rescale = data.a, scratch.u, scratch.moves, scratch.work, first
    for j in range(len(u) if len(a) > 1 and not first else 0):
        rescale = rescale or a[LOG_SCALE, j, row] != a[LOG_SCALE, j, row - 1]
    for p in range(len(a) if rescale else 1):
        for j in range(len(u)):
            loading = a[p, j, row]
            for i in range(count):
                moves[p, i] = (moves[p, i] if j else 0.0) + loading * u[j, i]
        for i in range(count if p == LOG_SCALE else 0):
            moves[LOG_SCALE, i] = shrinkage(moves[LOG_SCALE, i])
    for m in range(len(data.gaps)):
        line, cut = np.uint64(m * LINE + CUT), data.cuts[m, row]
        for i in range(np.uint64(count)):
            work[line + i] = (cut - moves[LOCATION, i]) * moves[LOG_SCALE, i]


@part
def _log_integrand(
    data: Leaves,
    leaf: int,
    origin: Floats,
    basis: Floats,
    nodes: Nodes,
    start: int,
    scratch: _Scratch,
    out: Floats,
) -> None:
    """Σℓ − ½|u|², over a leaf's own rows and effects, at `len(out)` nodes from `start` on."""
    work, answers, u, moves, kept, lines = scratch
    own, count, shrink = len(basis), len(out), moves[LOG_SCALE]
    out.fill(0.0)
    for j in range(len(u)):
        for i in range(count):
            u[j, i] = origin[j]
        for k in range(j, own):
            for i in range(np.uint64(count)):
                u[j, i] += basis[j, k] * nodes[k, np.uint64(start) + i]
        for i in range(count if j < own else 0):
            out[i] -= 0.5 * u[j, i] * u[j, i]
    y = answers[:count]
    for r, row in enumerate(range(data.starts[leaf], data.starts[leaf + 1])):
        _move_cuts(data, row, r == 0, count, scratch)
        y.fill(data.y[row])
        evaluate_lines(
            data.family, data.link, data.gaps, work, y, shrink, lines, kept[r % len(kept)]
        )
        weight = data.weights[row]
        for i in range(count):
            out[i] += weight * work[LOG_P + i]


@part
def _box(low: Counts, high: Counts) -> Nodes:
    """All nodes from `low` to `high`, with the first coordinate varying fastest."""
    size = 1
    for j in range(len(low)):
        size *= high[j] - low[j] + 1
    nodes, stride = np.empty((len(low), size), dtype=np.int16), 1
    for j in range(len(low)):
        n, left = low[j], stride
        for i in range(size):
            nodes[j, i], left = n, left - 1
            if left == 0:
                n, left = (n + 1 if n < high[j] else low[j]), stride
        stride *= high[j] - low[j] + 1
    return nodes


@part
def _roughness(mass: Floats, stride: int, length: int) -> float:
    """An estimate of the rule's relative error along one axis of a box.

    On each line, the alternating sum over the plain one is the error of a rule with twice the step.
    Halving the step squares it.
    """
    error = total = 0.0
    for outer in range(0, len(mass), stride * length):
        for first in range(outer, outer + stride):
            plain = alternating = 0.0
            for i in range(first, first + stride * length, stride):
                plain, alternating = plain + mass[i], mass[i] - alternating
            error, total = error + alternating * alternating / (plain + 1e-300), total + plain
    return error / total


@part
def _find_nodes(
    data: Leaves,
    leaf: int,
    origin: Floats,
    basis: Floats,
    fall: float,
    tolerance: float,
    most: int,
    scratch: _Scratch,
) -> Nodes:
    """Widen a box and shorten its steps, in `basis`, until it holds and resolves the integrand."""
    own = len(basis)
    high = np.full(own, int(math.sqrt(2.0 * fall) / _FIRST_STEP) + 3)
    low, factors = -high, np.full(own, _FIRST_STEP)
    for turn in range(_MOST_ROUNDS):
        for j in range(own):
            for k in range(own):
                basis[j, k] *= factors[k]
        nodes = _box(low, high)
        size, top = nodes.shape[1], -1e300
        mass = np.empty(size)
        for start in range(0, size, CHUNK):
            some = mass[start : start + CHUNK]
            _log_integrand(data, leaf, origin, basis, nodes, start, scratch, some)
        for i in range(size):
            top = mass[i] if mass[i] > top else top
        for i in range(size):
            mass[i] = exp(mass[i] - top)
        least, stride, settled, wanted, rough = math.exp(-fall), 1, True, 1.0, 0
        for j in range(own):
            first, last, length = high[j], low[j], high[j] - low[j] + 1
            for i in range(size):
                if mass[i] > least:
                    first, last = min(first, nodes[j, i]), max(last, nodes[j, i])
            error, stride = _roughness(mass, stride, length), stride * length
            factors[j] = 0.5 if error > 30.0 * tolerance else 0.7 if error > tolerance else 1.0
            settled = settled and first > low[j] and last < high[j]
            low[j] = first - (length // 2 if first == low[j] else 1)
            high[j] = last + (length // 2 if last == high[j] else 1)
            wanted, rough = wanted * (high[j] - low[j] + 1) / factors[j], rough + (factors[j] < 1.0)
        excess, extent = max(wanted / most, 1.0) ** (1.0 / max(rough, 1)), 0
        for j in range(own):
            factors[j] = factors[j] * excess if factors[j] * excess < 0.85 else 1.0
            low[j], high[j] = math.floor(low[j] / factors[j]), math.ceil(high[j] / factors[j])
            settled, extent = settled and factors[j] == 1.0, max(extent, -low[j], high[j])
        if settled or wanted > 16 * most or extent > 30_000 or turn == _MOST_ROUNDS - 1:
            break
    count = 0
    for i in range(size):
        if mass[i] > least or (count == 0 and i == size - 1):
            for j in range(own):
                nodes[j, count] = nodes[j, i]
            count += 1
    return nodes[:, :count].copy()


@kernel
def lay_nodes(
    data: Leaves, origins: Floats, bases: Floats, falls: Floats, tolerance: float, most: int
) -> tuple[Nodes, Counts]:
    """All cells' nodes, and where each cell's begin. `bases` are rescaled to their steps.

    `origins` is (leaves, cells, depth), and `bases` (leaves, cells, own, own). A leaf's nodes cover
    all that lies within its entry of `falls` of the log-integrand's top.
    """
    leaves, cells, own = bases.shape[:3]
    scratch, bounds = (
        _scratch(data, 1, Lines(0, 0, 0)),
        np.zeros(leaves * cells + 1, dtype=np.int64),
    )
    found: list[Nodes] = []
    for leaf in range(leaves):
        for cell in range(cells):
            origin, basis = origins[leaf, cell], bases[leaf, cell]
            nodes = _find_nodes(data, leaf, origin, basis, falls[leaf], tolerance, most, scratch)
            found.append(nodes)
            bounds[len(found)] = bounds[len(found) - 1] + nodes.shape[1]
    joined = np.empty((own, bounds[-1]), dtype=np.int16)
    for number, nodes in enumerate(found):
        for j in range(own):
            for i in range(nodes.shape[1]):
                joined[j, bounds[number] + i] = nodes[j, i]
    return joined, bounds


class Sums(NamedTuple):
    """What `sum_cells` adds up, each cell times its share. There may be no parameters."""

    lines: Lines
    wanted: Counts
    """(means, 3): a line, and two entries of (1, u) that multiply it. Sorted by the entries."""
    means: Floats
    """(rows, means)"""
    jacobian: Floats
    """(lines, parameters, rows), as `KnownEffects` gives it."""
    multipliers: Counts
    scores: Floats
    """(leaves, cells, parameters): each cell's posterior mean of the score, whatever its share."""
    variance: Floats
    """Of the score within cells."""


@part
def _add_means(
    scratch: _Scratch, mass: Floats, wanted: Counts, tilted: Floats, totals: Floats
) -> None:
    """Add to `totals` (rows, means) the sums of what is `wanted`, weighted by `mass`."""
    for mean in range(len(wanted)):
        line, j, k = wanted[mean, 0], wanted[mean, 1], wanted[mean, 2]
        if mean == 0 or j != wanted[mean - 1, 1] or k != wanted[mean - 1, 2]:
            for i in range(len(mass)):
                tilted[i] = mass[i] * scratch.u[j - 1, i] if j else mass[i]
            for i in range(len(mass) if k else 0):
                tilted[i] *= scratch.u[k - 1, i]
        for r in range(len(totals)):
            totals[r, mean] += dot(tilted, scratch.kept[r, line])


@part
def _fill_scores(
    scratch: _Scratch, sums: Sums, first: int, rows: int, count: int, out: Floats
) -> None:
    """`out` (parameters, CHUNK): the score of one leaf's `rows`, from `first` on, at each node."""
    out.fill(0.0)
    for p in range(len(out)):
        for r in range(rows):
            for line in range(len(sums.jacobian)):
                factor = sums.jacobian[line, p, first + r]
                for i in range(count if factor != 0.0 else 0):
                    out[p, i] += factor * scratch.kept[r, line, i]
        for i in range(count if sums.multipliers[p] else 0):
            out[p, i] *= scratch.u[sums.multipliers[p] - 1, i]


@kernel
def sum_cells(
    data: Leaves,
    origins: Floats,
    bases: Floats,
    nodes: Nodes,
    bounds: Counts,
    shares: Floats,
    most_rows: int,
    sums: Sums,
) -> Floats:
    """(leaves, cells): the log of each cell's sum over its nodes. It also adds to `sums`."""
    (leaves, cells), wanted, size = bases.shape[:2], sums.wanted, len(sums.multipliers)
    scratch, logs = _scratch(data, most_rows, sums.lines), np.zeros((leaves, cells))
    values, spare, totals = np.empty(CHUNK), np.empty(CHUNK), np.empty((most_rows, len(wanted)))
    scores, products = np.empty((size, CHUNK)), np.empty((size + 2, size + 2))
    for leaf in range(leaves):
        first, rows = data.starts[leaf], data.starts[leaf + 1] - data.starts[leaf]
        for cell in range(cells):
            share, mean = shares[leaf, cell], sums.scores[leaf, cell]
            if share < 1e-13:
                continue
            origin, basis, number = origins[leaf, cell], bases[leaf, cell], leaf * cells + cell
            top, total = -1e300, 0.0
            totals[:rows].fill(0.0)
            products.fill(0.0)
            for start in range(bounds[number], bounds[number + 1], CHUNK):
                mass = values[: min(CHUNK, bounds[number + 1] - start)]
                _log_integrand(data, leaf, origin, basis, nodes, start, scratch, mass)
                # No node is far below the top, so any of them keeps the sum in range.
                for i in range(len(mass) if top == -1e300 else 0):
                    top = mass[i] if mass[i] > top else top
                for i in range(len(mass)):
                    mass[i] = exp(min(mass[i] - top, 600.0))
                for i in range(len(mass)):
                    total += mass[i]
                _add_means(scratch, mass, wanted, spare[: len(mass)], totals[:rows])
                if size:
                    _fill_scores(scratch, sums, first, rows, len(mass), scores)
                    add_products(scores, mass, products)
                for p in range(size):
                    mean[p] += dot(mass, scores[p])
            logs[leaf, cell] = top + math.log(total)
            for r in range(rows):
                for k in range(len(wanted)):
                    sums.means[first + r, k] += share * totals[r, k] / total
            for p in range(size):
                mean[p] /= total
            for p in range(size):
                for q in range(size):
                    sums.variance[p, q] += share * (products[p, q] / total - mean[p] * mean[q])
    return logs
