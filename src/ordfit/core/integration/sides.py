"""Sorts the random terms of a large crossed design by how each is to be treated.

A *side* is a grouping factor with the terms nested in it. Each of its groups, with the groups
within it, is a *tree*, whose effects form one small dense block of H. The rows that share a tree on
each of the two largest crossed sides form a *cell*, as in a table of raters by items.
"""

from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.core.likelihood.rows import Groups, enclosing

_ENTRIES_PER_ROW, _ENTRIES = 30, 2**25
"""A side's blocks may hold so many entries for each row, or so many in all."""
_BATCH_EFFECTS = 32
"""A batch with more effects is too dear to make a tree of."""


class Side(NamedTuple):
    terms: tuple[int, ...]
    root: Groups
    """Each row's tree."""
    sizes: NDArray[np.int64]
    """The effects in each tree."""
    small: bool
    """Whether it has so few effects that their part in H⁻¹ is found exactly, by one solve each."""


def _alone(term: int, groups: Groups, small: bool) -> Side:
    return Side((term,), groups, np.full(groups.levels, len(groups.z)), small)


def _joined(outer: Side, inner: Side) -> Side | None:
    """`outer` with `inner` in its trees, if that is nested in it and the trees stay small."""
    parents = enclosing(inner.root, outer.root)
    if parents is None:
        return None
    sizes = outer.sizes + np.bincount(parents, inner.sizes, outer.root.levels).astype(np.int64)
    entries = _ENTRIES_PER_ROW * len(outer.root.codes)
    # Inverting a block costs the cube of its size, so only blocks of few effects may add more.
    if sizes @ sizes > (max(entries, _ENTRIES) if sizes.max() <= 128 else min(entries, 2**20)):
        return None
    return outer._replace(terms=outer.terms + inner.terms, sizes=sizes)


def _batched(side: Side, other: Side) -> Side | None:
    """`side` with one tree for each batch, if many of its groups come in batches.

    A batch is some groups that meet just the same groups of `other`, as items do that are handed
    out together. Its rows form many short loops, which are exact within a tree.
    """
    codes, levels = side.root.codes, side.root.levels
    # Sums of a hash tell sets apart. A collision costs only a little time.
    hashes = np.arange(1, other.root.levels + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashes = (hashes ^ hashes >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(24)
    hashes = hashes.astype(float)
    sums = np.bincount(codes, hashes[other.root.codes])
    batch = np.unique(sums, return_inverse=True)[1]
    # A group that meets only one other lies on no loop.
    several = sums != np.bincount(codes) * hashes[other.root.codes[side.root.one_row_each()]]
    useful = (np.bincount(batch, side.sizes)[batch] <= _BATCH_EFFECTS) & several
    kept, tree = np.unique(np.where(useful, batch, levels + np.arange(levels)), return_inverse=True)
    if len(kept) > 0.9 * levels:
        return None
    root = side.root._replace(codes=tree.astype(np.int32)[codes], levels=len(kept))
    return side._replace(root=root, sizes=np.bincount(tree, side.sizes).astype(np.int64))


def find_sides(random: tuple[Groups, ...], small_effects: int) -> list[Side]:
    """The two that make the cells come first, led by that whose blocks hold more entries.

    Small ones have up to `small_effects` in all.
    """
    fewest_first = sorted(range(len(random)), key=lambda t: random[t].levels)
    totals = np.cumsum([random[t].levels * len(random[t].z) for t in fewest_first])
    count = min(int(np.searchsorted(totals, small_effects, side="right")), len(random) - 1)
    large: list[Side] = []
    for term in reversed(fewest_first[count:]):
        side, apart = _alone(term, random[term], small=False), []
        for inner in large:
            if (both := _joined(side, inner)) is None:
                apart.append(inner)
            else:
                side = both
        large = [*apart, side]
    pairs = combinations(range(len(large)), 2)
    pair = next((p for p in pairs if enclosing(large[p[0]].root, large[p[1]].root) is None), ())
    for one, other in permutations(pair, 2):
        if batched := _batched(large[one], large[other]):
            large[one] = batched
            break
    order = sorted(pair, key=lambda s: -int(large[s].sizes @ large[s].sizes))
    order += [s for s in range(len(large)) if s not in pair]
    return [large[s] for s in order] + [_alone(t, random[t], True) for t in fewest_first[:count]]
