"""Belief propagation between two sides, where each tree of one side is a single effect.

A cell then joins one such effect, of variance v, by a vector q of links to some effects of a tree,
of covariance V. Its messages are −γ to the effect and −α qqᵀ to the tree, where

    γ = g / (1 + αg), for g = qᵀVq                α = v / (1 + γv)

Each follows from the other, so the two sides take turns, and one number is kept for each cell.
After the trees' turn, the cell adds log(v / α) to log|H|, and its links in H⁻¹ are −αVq.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.integration.graph import Batch
from ordfit.core.integration.structure import Places
from ordfit.runtime.compiled import inlined, kernel

_LONGEST_UNROLLED, _MANY_CELLS = 8, 2**14
"""Small and common cells get loops compiled for their size, which run twice as fast."""
_CHUNK = 512

Pairs = tuple[np.uint64, ...] | NDArray[np.uint64]


class Cells(NamedTuple):
    """A batch, with where each of its parts is among a cell's pairs."""

    places: Places
    single: np.uint64
    links: Pairs
    block: NDArray[np.uint64]
    """The pairs j ≤ k within the tree."""
    messages: Floats
    """α or γ, whichever was sent last."""


def find_cells(batch: Batch, single_first: bool) -> Cells:
    size, count = int(batch.bounds[-1]), len(batch.places)
    times = (np.array(np.triu_indices(size)) == (0 if single_first else size - 1)).sum(axis=0)
    block, links, (single,) = (np.flatnonzero(times == k).astype(np.uint64) for k in range(3))
    unrolled = len(links) == 1 or (len(links) <= _LONGEST_UNROLLED and count >= _MANY_CELLS)
    return Cells(batch.places, single, tuple(links) if unrolled else links, block, np.empty(count))


@inlined
def _pair(j: int, k: int, size: int) -> int:
    lower, upper = min(j, k), max(j, k)
    return lower * size - lower * (lower + 1) // 2 + upper


@kernel
def send_to_singles(
    cells: Cells, values: Floats, inverse: Floats, sums: Floats, fresh: bool
) -> None:
    """Turn each α into γ, and add the message to `sums`.

    A `fresh` γ needs no α: it solves both equations, with V and v as they are.
    """
    places, single, links, block, messages = cells
    # Single effects lie scattered. In a loop of their own, many are fetched at once.
    for start in range(0, len(places), _CHUNK):
        chunk = np.uint64(start), np.uint64(min(start + _CHUNK, len(places)))
        for c in range(chunk[0], chunk[1] if fresh else chunk[0]):
            messages[c] = inverse[places[c, single]]
        for c in range(*chunk):
            g = 0.0
            for j in range(len(links)):
                row = 0.0
                for k in range(len(links)):
                    if k >= j:
                        entry = inverse[places[c, block[_pair(j, k, len(links))]]]
                        row += (1.0 if j == k else 2.0) * entry * values[places[c, links[k]]]
                g += row * values[places[c, links[j]]]
            if fresh:
                messages[c] = 2.0 * g / (1.0 + sqrt(1.0 + 4.0 * g * messages[c]))
            else:
                messages[c] = g / (1.0 + messages[c] * g)
        for c in range(*chunk):
            sums[places[c, single]] -= messages[c]


@kernel
def send_to_trees(cells: Cells, values: Floats, inverse: Floats, sums: Floats) -> None:
    """Turn each γ into α, and add the message to `sums`."""
    places, single, links, block, messages = cells
    for start in range(0, len(places), _CHUNK):
        chunk = np.uint64(start), np.uint64(min(start + _CHUNK, len(places)))
        for c in range(*chunk):
            v = inverse[places[c, single]]
            messages[c] = v / (1.0 + messages[c] * v)
        for c in range(*chunk):
            for j in range(len(links)):
                pull = messages[c] * values[places[c, links[j]]]
                for k in range(len(links)):
                    if k >= j:
                        entry = places[c, block[_pair(j, k, len(links))]]
                        sums[entry] -= pull * values[places[c, links[k]]]


@kernel
def finish(cells: Cells, values: Floats, inverse: Floats) -> float:
    """Write the links of H⁻¹, and give the cells' part of log|H|."""
    places, single, links, block, messages = cells
    total, product = 0.0, 1.0
    for c in range(len(places)):
        product *= inverse[places[c, single]] / messages[c]
        if product > 1e100:
            total, product = total + log(product), 1.0
    for c in range(len(places)):
        for j in range(len(links)):
            row = 0.0
            for k in range(len(links)):
                entry = inverse[places[c, block[_pair(j, k, len(links))]]]
                row += entry * values[places[c, links[k]]]
            inverse[places[c, links[j]]] = -messages[c] * row
    return total + log(product)
