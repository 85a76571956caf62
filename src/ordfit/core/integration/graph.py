"""The nonzero entries of a large sparse H, gathered into the trees and cells of `sides.py`.

Effects are numbered tree by tree. H is stored as one flat array:

    the diagonal
    the other entries of each tree's block
    the *links* of each cell: its entries between effects of different trees

With three or more sides, two cells may each hold a part of one entry.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.core.integration.sides import Side
from ordfit.core.integration.structure import Places
from ordfit.core.likelihood.rows import Groups, enclosing
from ordfit.runtime.compiled import inlined, kernel

Longs = NDArray[np.int64]

_WIDEST = 62
"""A cell with more effects is split, so that its shape fits the bits of an integer."""
_BAND_BITS = 17
"""Cells are listed by bands of 2 to this power of the second side's trees, which fit the cache."""


class Batch(NamedTuple):
    """Trees or cells of one shape, which are worked on side by side."""

    bounds: Longs
    """Where each tree's effects begin among a member's, and where the last end."""
    places: Places
    """(members, pairs): the entry of H for each pair j ≤ k of a member's effects."""


@dataclass(frozen=True)
class Graph:
    effects: int
    within: int
    """How many entries come before the links."""
    first: Places
    second: Places
    """The two effects of each entry. The first is never the greater."""
    trees: tuple[Batch, ...]
    cells: tuple[Batch, ...]
    """Without the effects of small sides."""
    leading: tuple[int, int]
    """Where the first side's effects end, and where the other entries of its trees do."""
    singles: slice
    """Of two large sides, the effects of one whose trees are single effects. It may be empty."""


@inlined
def _in_tree(offset: int, start: int, lower: int, upper: int) -> int:
    """The entry for two effects of the tree whose effects begin at `start`."""
    j, k = lower - start, upper - start
    return start + j if j == k else offset + k * (k - 1) // 2 + j


@kernel
def _list_trees(
    starts: Longs, offsets: Longs, size: int, places: Places, first: Places, second: Places
) -> None:
    """Fill in the entries of some trees of one size."""
    for t in range(len(starts)):
        pair = 0
        for lower in range(starts[t], starts[t] + size):
            for upper in range(lower, starts[t] + size):
                places[t, pair] = entry = _in_tree(offsets[t], starts[t], lower, upper)
                first[entry], second[entry], pair = lower, upper, pair + 1


@kernel
def _gather_cells(
    key: Longs, touched: Places, tree: Places, large: int
) -> tuple[Places, Places, Longs, int]:
    """For rows in the order of their `key`, with the effects that each has `touched`.

    Gives where each cell's rows and effects begin; its sorted effects, one cell after another; its
    shape, in which a bit is set at each of its `bounds` among the effects below `large`; and the
    number of links.
    """
    count, width = touched.shape
    firsts, shapes = np.zeros((count + 1, 2), np.uint32), np.empty(count, np.int64)
    members, cells, start, stop, links = np.empty(touched.size, np.uint32), 0, 0, 0, 0
    for i in range(count):
        for j in range(width):
            effect, at = touched[i, j], stop
            while at > start and members[at - 1] > effect:
                at -= 1
            if at == start or members[at - 1] != effect:
                for later in range(stop, at, -1):
                    members[later] = members[later - 1]
                members[at], stop = effect, stop + 1
        if i + 1 == count or key[i + 1] != key[i] or stop - start + width > _WIDEST:
            shape, begun = 1, start
            for at in range(start + 1, stop + 1):
                if at == stop or tree[members[at]] != tree[members[at - 1]]:
                    shape |= (members[at - 1] < large) << (at - start)
                    links, begun = links + (at - begun) * (stop - at), at
            shapes[cells], cells, start = shape, cells + 1, stop
            firsts[cells, 0], firsts[cells, 1] = i + 1, stop
    return firsts[: cells + 1], members[:stop], shapes[:cells], links


@kernel
def _list_cells(
    firsts: Places,
    members: Places,
    kinds: Longs,
    sizes: Longs,
    ends: Longs,
    touched: Places,
    tree: Places,
    starts: Longs,
    offsets: Longs,
    first: Places,
    second: Places,
    by_cell: Places,
    by_row: Places,
) -> None:
    """Number the links, and write the entries of each cell and each row.

    A cell's kind gives its size in `by_cell`, and where the batch of its shape `ends` so far.
    """
    table, own = np.empty((_WIDEST, _WIDEST), np.uint32), np.empty(touched.shape[1], np.int64)
    link = offsets[-1]
    for c in range(len(kinds)):
        start, end = np.int64(firsts[c, 1]), ends[kinds[c]]
        size = firsts[c + 1, 1] - start
        for j in range(size):
            lower = members[start + j]
            t = tree[lower]
            for k in range(j, size):
                upper = members[start + k]
                if upper < starts[t + 1]:
                    entry = _in_tree(offsets[t], starts[t], lower, upper)
                else:
                    first[link], second[link], entry, link = lower, upper, link, link + 1
                table[j, k] = table[k, j] = entry
                if k < sizes[kinds[c]]:
                    by_cell[end], end = entry, end + 1
        for i in range(firsts[c, 0], firsts[c + 1, 0]):
            for j in range(len(own)):
                own[j] = 0
                while members[start + own[j]] != touched[i, j]:
                    own[j] += 1
            pair = 0
            for j in range(len(own)):
                for k in range(j, len(own)):
                    by_row[pair, i], pair = table[own[j], own[k]], pair + 1
        ends[kinds[c]] = end


def number_effects(random: tuple[Groups, ...], sides: list[Side]) -> list[Places]:
    """For each term, (width, groups): the numbers of its effects, which run tree by tree."""
    trees, before = {}, 0
    for side in sides:
        for term in side.terms:
            parents = enclosing(random[term], side.root)
            assert parents is not None
            trees[term] = np.tile(parents + before, (len(random[term].z), 1))
        before += side.root.levels
    order = np.argsort(np.concatenate(list(trees.values()), axis=None), kind="stable")
    numbers = np.empty(len(order), dtype=np.uint32)
    numbers[order] = np.arange(len(order))
    parts = np.split(numbers, np.cumsum([own.size for own in trees.values()])[:-1])
    found = {t: part.reshape(trees[t].shape) for t, part in zip(trees, parts, strict=True)}
    return [found[term] for term in range(len(random))]


def _pairs(size: Longs) -> Longs:
    return size * (size + 1) // 2


def find_graph(sides: list[Side], index: Places) -> tuple[Graph, Places]:
    """The graph, and `Structure.places`."""
    sizes = np.concatenate([side.sizes for side in sides])
    starts = np.append(0, sizes.cumsum())
    offsets = starts[-1] + np.append(0, _pairs(sizes - 1).cumsum())
    tree = np.arange(len(sizes), dtype=np.uint32).repeat(sizes)
    key = sides[0].root.codes.astype(np.int64)
    if len(sides) > 1:
        others = sides[1].root
        bits = _BAND_BITS + (others.levels <= 2 << _BAND_BITS)
        key += (others.codes >> bits) * np.int64(sides[0].root.levels)
        key = key << bits | others.codes & (1 << bits) - 1
    order = np.argsort(key)
    touched = index.T.take(order, axis=0)
    large = [side for side in sides if not side.small]
    edges = starts[np.cumsum([0, *(len(side.sizes) for side in large)])].tolist()
    firsts, members, shapes, links = _gather_cells(key[order], touched, tree, edges[-1])
    distinct = np.unique(shapes)
    kinds = np.searchsorted(distinct, shapes)
    bounds = [np.flatnonzero(shape >> np.arange(_WIDEST + 1) & 1) for shape in distinct]
    counts, widths = np.bincount(kinds), np.array([own[-1] for own in bounds])
    first, second = np.empty((2, offsets[-1] + links), dtype=np.uint32)
    ends = np.append(0, (counts * _pairs(widths)).cumsum())
    by_cell = np.empty(ends[-1], dtype=np.uint32)
    places = np.empty((len(index) * (len(index) + 1) // 2, len(key)), dtype=np.uint32)
    known = (touched, tree, starts, offsets)
    _list_cells(firsts, members, kinds, widths, ends.copy(), *known, first, second, by_cell, places)
    for pair in places:
        pair[order] = pair.copy()
    parts = zip(bounds, np.split(by_cell, ends[1:-1]), counts, strict=True)
    cells = tuple(Batch(own, part.reshape(count, -1)) for own, part, count in parts if len(own) > 2)
    trees = []
    for size in np.unique(sizes):
        chosen = np.flatnonzero(sizes == size)
        trees.append(Batch(np.array([0, size]), np.empty((len(chosen), _pairs(size)), np.uint32)))
        _list_trees(starts[chosen], offsets[chosen], size, trees[-1].places, first, second)
    single = [s for s, side in enumerate(large) if len(large) == 2 and side.sizes.max() == 1]
    singles = slice(*edges[single[-1] :][:2]) if single else slice(0, 0)
    leading = edges[1], int(offsets[len(sides[0].sizes)])
    entries = len(tree), int(offsets[-1]), first, second
    return Graph(*entries, tuple(trees), cells, leading, singles), places
