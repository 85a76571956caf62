"""log|H| and the entries of H⁻¹ by Gaussian belief propagation between trees and cells.

Each cell c sends each tree t that it touches a message M_ct. With Q_c the cell's links,

    P_t = H_tt + Σ_c M_ct                        V_ct = P_t⁻¹ on the effects that c touches
    G_c = Q_c + blockdiag(V_ct⁻¹ − M_ct)         M_ct ← ((G_c⁻¹)_tt)⁻¹ − (V_ct⁻¹ − M_ct)
    log|H| ≈ Σ_t log|P_t| + Σ_c (log|G_c| + Σ_t log|V_ct|)

This is Bethe's approximation, exact if no chain of cells leads from a tree back to itself. It is
stationary in the messages, so its derivatives in H are P_t⁻¹ within trees and G_c⁻¹ at the links.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import largest
from ordfit.core.integration import scalar_messages
from ordfit.core.integration.graph import Batch, Graph, Longs
from ordfit.core.integration.structure import Places
from ordfit.runtime.compiled import kernel, part

_LANES = 136
"""Small matrices are inverted so many at a time, as (size, size, lanes), in vector registers."""
_MOST_SWEEPS = 500
_ROUNDING = 1e-6
"""Smaller changes that have stopped shrinking are rounding errors."""


class Beliefs(NamedTuple):
    log_determinant: float
    """NaN if H is found to be indefinite."""
    inverse: Floats
    start: tuple[Floats, ...]
    """What a similar H starts from: each batch's messages, or the trees' part of `inverse`."""


@part
def _invert(work: Floats, count: int, start: int, stop: int, pivots: Floats, row: Floats) -> None:
    """Negate and invert a diagonal block in place, in its upper triangle, by the sweep operator.

    Multiplies `pivots` by the block's, or by NaN where those are not positive.
    """
    for p in range(start, stop):
        for j in range(start, stop):
            lower, upper = min(j, p), max(j, p)
            for i in range(count):
                row[j, i] = work[lower, upper, i]
        for i in range(count):
            pivots[p, i] *= row[p, i] if row[p, i] > 0.0 else np.nan
        for i in range(count):
            row[p, i] = 1.0 / row[p, i]
        for j in range(start, stop):
            if j != p:
                lower, upper = min(j, p), max(j, p)
                for i in range(count):
                    work[lower, upper, i] = row[j, i] * row[p, i]
                for k in range(j, stop):
                    if k != p:
                        for i in range(count):
                            work[j, k, i] -= row[j, i] * row[p, i] * row[k, i]
        for i in range(count):
            work[p, p, i] = -row[p, i]


@part
def _gather(
    places: Places, start: int, pair: int, values: Floats, work: Floats, j: int, k: int
) -> None:
    """One entry of each member from `start` on."""
    for i in range(min(_LANES, len(places) - start)):
        work[j, k, i] = values[places[np.uint64(start + i), pair]]


@kernel
def _invert_trees(places: Places, size: int, values: Floats, inverse: Floats) -> Floats:
    """Write the inverses of a batch of trees' blocks, and give their pivots."""
    work, row = np.empty((size, size, _LANES)), np.empty((size, _LANES))
    pivots = np.ones((-(-len(places) // _LANES), size, _LANES))
    for start in range(0, len(places), _LANES):
        count, pair = min(_LANES, len(places) - start), 0
        for j in range(size):
            for k in range(j, size):
                _gather(places, start, pair, values, work, j, k)
                pair += 1
        _invert(work, count, 0, size, pivots[start // _LANES], row)
        pair = 0
        for j in range(size):
            for k in range(j, size):
                for i in range(count):
                    inverse[places[start + i, pair]] = -work[j, k, i]
                pair += 1
    return pivots


@kernel
def _send(
    bounds: Longs,
    places: Places,
    values: Floats,
    inverse: Floats,
    messages: Floats,
    sums: Floats,
    ratios: Floats,
) -> None:
    """Renew a batch's `messages` and add them to `sums`. Write G⁻¹, and |G| Π|V| as `ratios`."""
    size = bounds[-1]
    work, cavity = np.empty((size, size, _LANES)), np.empty((size, size, _LANES))
    row, pivots = np.empty((size, _LANES)), np.empty((size, _LANES))
    for start in range(0, len(places), _LANES):
        count = min(_LANES, len(places) - start)
        pivots[:], pair, entry = 1.0, 0, 0
        for t in range(len(bounds) - 1):
            for j in range(bounds[t], bounds[t + 1]):
                for k in range(j, size):
                    _gather(
                        places, start, pair, inverse if k < bounds[t + 1] else values, work, j, k
                    )
                    pair += 1
            _invert(work, count, bounds[t], bounds[t + 1], pivots, row)
            for j in range(bounds[t], bounds[t + 1]):
                for k in range(j, bounds[t + 1]):
                    for i in range(count):
                        old = messages[np.uint64(start + i), entry]
                        work[j, k, i] = cavity[j, k, i] = -work[j, k, i] - old
                    entry += 1
        _invert(work, count, 0, size, pivots, row)
        for i in range(count):
            ratios[start + i] = pivots[0, i]
            for j in range(1, size):
                ratios[start + i] *= pivots[j, i]
        pair, entry = 0, 0
        for t in range(len(bounds) - 1):
            _invert(work, count, bounds[t], bounds[t + 1], pivots, row)
            for j in range(bounds[t], bounds[t + 1]):
                for k in range(j, bounds[t + 1]):
                    for i in range(np.uint64(count)):
                        at = np.uint64(start) + i
                        messages[at, entry] = new = work[j, k, i] - cavity[j, k, i]
                        sums[places[at, pair]] += new
                    pair, entry = pair + 1, entry + 1
                for k in range(bounds[t + 1], size):
                    for i in range(np.uint64(count)):
                        inverse[places[np.uint64(start) + i, pair]] = -work[j, k, i]
                    pair += 1


def _within_trees(batch: Batch) -> Longs:
    """The pairs of a cell's effects that have messages."""
    tree = np.arange(len(batch.bounds) - 1).repeat(np.diff(batch.bounds))
    j, k = np.triu_indices(len(tree))
    return np.flatnonzero(tree[j] == tree[k])


@kernel
def _add_messages(places: Places, pairs: Longs, messages: Floats, sums: Floats) -> None:
    for c in range(len(places)):
        for entry in range(len(pairs)):
            sums[places[c, pairs[entry]]] += messages[c, entry]


def invert_trees(graph: Graph, values: Floats, inverse: Floats) -> Floats:
    """Write the inverse of each tree's block. Gives the pivots, with some ones to spare.

    There is NaN among them if a block is indefinite.
    """
    pivots = [_invert_trees(places, size, values, inverse) for (_, size), places in graph.trees]
    return np.concatenate(pivots, axis=None)


def _settle(sweep: Callable[[bool], None], variances: Floats, accuracy: float) -> bool:
    """Sweep until no variance is off by a share of `accuracy`. `sweep` is told if it is first."""
    change, before = np.inf, np.empty(len(variances))
    for count in range(_MOST_SWEEPS):
        before[:], last = variances, change
        sweep(not count)
        change = largest(np.subtract(np.divide(variances, before, out=before), 1.0, out=before))
        # What is left is about the next change, which shrinks as this one did, or twice as slowly.
        if (
            change * min(2 * change / last if count > 1 else 1.0, 1.0) <= accuracy
            or last <= change < _ROUNDING
        ):
            return True
        if np.isnan(change):
            break
    return False


def _all_at_once(
    graph: Graph, values: Floats, start: tuple[Floats, ...] | None, accuracy: float
) -> Beliefs:
    own, inverse = values[: graph.within], np.zeros(len(values))
    sums = own.copy()
    if start is None:
        messages = tuple(np.zeros((len(b.places), len(_within_trees(b)))) for b in graph.cells)
    else:
        messages = tuple(sent.copy() for sent in start)
        for batch, sent in zip(graph.cells, messages, strict=True):
            _add_messages(batch.places, _within_trees(batch), sent, sums)
    ratios, pivots = [np.empty(len(sent)) for sent in messages], invert_trees(graph, sums, inverse)
    used = pivots

    def sweep(_: bool) -> None:
        nonlocal used, pivots
        sums[:] = own
        for (bounds, places), sent, out in zip(graph.cells, messages, ratios, strict=True):
            _send(bounds, places, values, inverse, sent, sums, out)
        used, pivots = pivots, invert_trees(graph, sums, inverse)

    settled = _settle(sweep, inverse[: graph.effects], accuracy)
    total = sum(np.log(terms).sum() for terms in (used, *ratios))
    return Beliefs(float(total) if settled else np.nan, inverse, messages)


def _in_turns(
    graph: Graph, values: Floats, start: tuple[Floats, ...] | None, accuracy: float
) -> Beliefs:
    """For a graph with `singles`."""
    own, inverse, singles = values[: graph.within], np.zeros(len(values)), graph.singles
    sums, pivots = np.empty(graph.within), np.empty(0)
    if start is None:
        invert_trees(graph, own, inverse)
    else:
        inverse[: graph.within] = start[0]
    batches = [scalar_messages.find_cells(batch, not singles.start) for batch in graph.cells]

    def sweep(first: bool) -> None:
        nonlocal pivots
        sums[:] = own
        for batch in batches:
            scalar_messages.send_to_singles(batch, values, inverse, sums, first)
        np.reciprocal(sums[singles], out=inverse[singles])
        for batch in batches:
            scalar_messages.send_to_trees(batch, values, inverse, sums)
        pivots = invert_trees(graph, sums, inverse)

    total = np.nan
    if _settle(sweep, inverse[: graph.effects], accuracy):
        total = sum(scalar_messages.finish(batch, values, inverse) for batch in batches)
        total += np.log(pivots).sum()
    return Beliefs(float(total), inverse, (inverse[: graph.within].copy(),))


def propagate(
    graph: Graph, values: Floats, start: tuple[Floats, ...] | None, accuracy: float
) -> Beliefs:
    """From the `start` of a similar H, or else from no messages. Links outside cells get 0."""
    method = _in_turns if graph.singles.stop else _all_at_once
    with np.errstate(all="ignore"):
        found = method(graph, values, start, accuracy)
    if np.isfinite(found.log_determinant):
        return found
    if start is not None:
        return propagate(graph, values, None, accuracy)
    return found._replace(log_determinant=np.nan)
