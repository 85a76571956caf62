"""The nonzero pattern of H that the blocked Cholesky factorisation uses, and where rows add to it.

The largest chain of nested grouping factors forms a *forest*: each of its effects has one parent,
which is the group's next effect or the first effect of the enclosing group. Eliminating children
before parents fills in nothing among them. All other effects form the *tail*, which is dense.

H is stored in one flat array of three pieces:

    forest    (forest, depth)   each effect against itself and then each of its ancestors
    coupling  row by row        each forest effect against the tail effects that its tree touches
    tail      (tail, tail)      of which the upper triangle is used
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.integration.structure import Places
from ordfit.core.likelihood.rows import Groups, enclosing


@dataclass(frozen=True)
class Pattern:
    parent: Ints
    """Each forest effect's parent, or −1."""
    depth: int
    tail: int
    starts: NDArray[np.int64]
    """Where each forest effect's coupling begins, and where the last ends."""
    columns: Places
    """The tail effect of each entry of the coupling."""

    @property
    def dense(self) -> bool:
        """Whether the coupling is a full (forest, tail) matrix."""
        return len(self.columns) == len(self.parent) * self.tail

    @cached_property
    def for_loops(self) -> "Pattern":
        """The forest alone if the coupling is dense, and so is left to matrix products."""
        if not self.dense:
            return self
        return replace(self, tail=0, starts=0 * self.starts, columns=self.columns[:0])

    def repeated(self, count: int) -> "Pattern":
        """So many copies of a pattern, one after another. Several can have no tail."""
        if count == 1:
            return self
        moved = self.parent + np.arange(count, dtype=np.int32)[:, None] * len(self.parent)
        parent = np.where(self.parent < 0, self.parent, moved).ravel()
        return replace(self, parent=parent, starts=np.zeros(len(parent) + 1, np.int64))

    def pieces(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Views of the forest, the coupling and the tail."""
        first = len(self.parent) * self.depth
        second = first + len(self.columns)
        tail = values[second:].reshape(self.tail, self.tail)
        return values[:first].reshape(-1, self.depth), values[first:second], tail

    @property
    def size(self) -> int:
        return len(self.parent) * self.depth + len(self.columns) + self.tail**2

    def zeros(self) -> Floats:
        return np.zeros(self.size)


def _effects(groups: Groups) -> int:
    return groups.levels * len(groups.z)


def _choose_chain(random: tuple[Groups, ...]) -> list[int]:
    """The terms of the forest, from the innermost out."""
    finest_first = sorted(range(len(random)), key=lambda t: -random[t].levels)
    chains = []
    for position, first in enumerate(finest_first):
        chain = [first]
        for term in finest_first[position + 1 :]:
            if enclosing(random[chain[-1]], random[term]) is not None:
                chain.append(term)
        chains.append(chain)
    chain = max(chains, key=lambda chain: sum(_effects(random[t]) for t in chain))
    # A few large trees would each touch most of the tail; their roots are cheaper within it.
    tail = sum(_effects(groups) for t, groups in enumerate(random) if t not in chain)
    while len(chain) > 1 and _effects(random[chain[-1]]) < tail / 4:
        chain.pop()
    return chain


def tail_effects(random: tuple[Groups, ...]) -> int:
    """The size of the dense tail."""
    chain = _choose_chain(random)
    return sum(_effects(groups) for t, groups in enumerate(random) if t not in chain)


def _coupling(
    tree_of_row: Ints, tree_of_effect: Ints, touched: NDArray[np.int64], tail: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """The coupling's starts and columns, and each `touched` effect's place in its tree's list."""
    trees, forest = int(tree_of_effect.max()) + 1, len(tree_of_effect)
    if touched.size >= trees * tail / 4:
        seen = np.zeros(trees * tail, dtype=bool)
        seen[tree_of_row * np.int64(tail) + touched] = True
        if 4 * np.count_nonzero(seen) >= seen.size:
            return np.arange(forest + 1) * tail, np.tile(np.arange(tail), forest), touched
    cells, within = np.unique(tree_of_row * np.int64(tail) + touched, return_inverse=True)
    firsts = np.searchsorted(cells, np.arange(trees + 1) * tail)
    lengths = np.diff(firsts)[tree_of_effect]
    starts = np.append(0, lengths.cumsum())
    source = np.arange(starts[-1]) + np.repeat(firsts[tree_of_effect] - starts[:-1], lengths)
    return starts, (cells % tail)[source], within.reshape(touched.shape) - firsts[tree_of_row]


def find_pattern(random: tuple[Groups, ...]) -> tuple[Pattern, list[int], Places, Places]:
    """Also the terms in order, the forest's first and deepest first, and `index` and `places`."""
    chain = _choose_chain(random)
    terms = chain + [t for t in range(len(random)) if t not in chain]
    # One layer for each column of z: its groups, and the number of its first effect.
    layers = [random[t] for t in terms for _ in random[t].z]
    firsts = list(accumulate((groups.levels for groups in layers), initial=0))
    depth = sum(len(random[t].z) for t in chain)
    forest, tail = firsts[depth], firsts[-1] - firsts[depth]
    index = np.array([first + g.codes for first, g in zip(firsts, layers, strict=False)], np.int64)
    parent, tree = np.full(forest, -1, dtype=np.int32), np.zeros(forest, dtype=np.int32)
    for p in range(depth):
        tree[index[p]] = layers[depth - 1].codes
        if p + 1 < depth:
            parent[index[p]] = index[p + 1]
    touched = index[depth:] - forest
    starts, columns, within = _coupling(layers[depth - 1].codes, tree, touched, tail)

    def place(p: int, q: int) -> NDArray[np.int64]:
        if q < depth:
            found = index[p] * depth + (q - p)
        elif p < depth:
            found = forest * depth + starts[index[p]] + within[q - depth]
        else:
            found = forest * depth + len(columns) + touched[p - depth] * tail + touched[q - depth]
        return np.asarray(found)

    pairs = [(p, q) for p in range(len(layers)) for q in range(p, len(layers))]
    places = np.empty((len(pairs), index.shape[1]), dtype=np.uint32)
    for row, pair in zip(places, pairs, strict=True):
        row[:] = place(*pair)
    pattern = Pattern(parent, depth, tail, starts, columns.astype(np.uint32))
    return pattern, terms, index.astype(np.uint32), places
