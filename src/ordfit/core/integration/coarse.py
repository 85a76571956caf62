"""H on the few directions X in which all the effects of one kind in a community move together.

With E = XᵀHX, and D its part within trees, these directions add log|E| − log|D| to log|H|. Belief
propagation misses all of that but its term of second order in the links O between the two sides
that make the cells, −½ tr((D⁻¹O)²). The same matrices speed up conjugate gradients.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Bools, Floats
from ordfit.core.integration.communities import find_communities
from ordfit.core.integration.graph import Graph
from ordfit.core.integration.sides import Side
from ordfit.core.integration.structure import Places
from ordfit.core.likelihood.rows import Groups
from ordfit.runtime.compiled import kernel

_CUBE_PER_ROW = 300
"""E is one dense block while the cube of its size is at most this for each row."""


@kernel
def _restrict(first: Places, second: Places, values: Floats, of: Places, out: Floats) -> None:
    """Add each entry to that of its two directions, if they share a block.

    Runs of entries with the same directions are summed in a register.
    """
    size, e = np.uint32(out.shape[1]), 0
    while e < len(values):
        j, k, total = of[first[e]], of[second[e]], 0.0
        while e < len(values) and of[first[e]] == j and of[second[e]] == k:
            total, e = total + values[e], e + 1
        if j // size == k // size:
            out[j // size, j % size, k % size] += total


@kernel
def _extend(first: Places, second: Places, blocks: Floats, of: Places, out: Floats) -> None:
    """Add to each entry that of its two directions, if they share a block."""
    size, e = np.uint32(blocks.shape[1]), 0
    while e < len(out):
        j, k = of[first[e]], of[second[e]]
        value = blocks[j // size, j % size, k % size] if j // size == k // size else 0.0
        while e < len(out) and of[first[e]] == j and of[second[e]] == k:
            out[e], e = out[e] + value, e + 1


def _log_determinant(blocks: Floats) -> float:
    """NaN unless every block is positive definite."""
    try:
        return 2 * float(np.log(np.linalg.cholesky(blocks).diagonal(axis1=1, axis2=2)).sum())
    except np.linalg.LinAlgError:
        return np.nan


class Restricted(NamedTuple):
    """D and the links E − D, as (blocks, size, size)."""

    within: Floats
    links: Floats

    def preconditioner(self) -> Floats | None:
        """E⁻¹ − D⁻¹, or None if H is indefinite along these directions."""
        whole = self.within + self.links
        if not np.isfinite(_log_determinant(whole)):
            return None
        return np.asarray(np.linalg.inv(whole) - np.linalg.inv(self.within))


@dataclass(frozen=True)
class Directions:
    """Where communities are too many for one dense E, the links between them are left out."""

    of: Places
    """The direction that each effect belongs to."""
    large: Bools
    """(blocks, size): whether a direction's side is large."""
    merged: Bools
    """Whether its side is one of the two that make the cells."""

    def restrict(self, graph: Graph, values: Floats) -> Restricted:
        blocks, size = self.large.shape
        parts = np.zeros((2, blocks, size, size))
        spans = slice(graph.effects, graph.within), slice(graph.within, None)
        for span, out in zip(spans, parts, strict=True):
            _restrict(graph.first[span], graph.second[span], values[span], self.of, out)
        within, links = parts + parts.mT
        diagonal = np.bincount(self.of, values[: graph.effects], blocks * size)
        diagonal[diagonal == 0.0] = 1.0  # A community need not have groups of every term.
        return Restricted(within + diagonal.reshape(blocks, size, 1) * np.eye(size), links)

    def correct(self, graph: Graph, restricted: Restricted, inverse: Floats) -> float:
        """What the large sides' directions add to log|H|. Its derivatives go into `inverse`."""
        large, seen = (own[:, :, None] & own[:, None] for own in (self.large, self.merged))
        within, links = restricted.within, restricted.links * large
        whole, apart = np.linalg.inv(within + links), np.linalg.inv(within)
        ratio = apart @ (links * seen)
        by_link = ratio @ apart
        derivatives = whole - apart - ratio @ by_link, whole * large + by_link * seen
        spans = slice(graph.within), slice(graph.within, None)
        for span, by in zip(spans, derivatives, strict=True):
            _extend(graph.first[span], graph.second[span], by, self.of, inverse[span])
        added = _log_determinant(within + links) - _log_determinant(within)
        return added + 0.5 * float((ratio * ratio.mT).sum())


def find_directions(
    random: tuple[Groups, ...], sides: list[Side], numbers: list[Places]
) -> Directions:
    """One for each community and column of z, then one for each effect of a small side.

    `numbers` has each term's effects.
    """
    large = [side for side in sides if not side.small]
    width = sum(len(numbers[term]) for side in large for term in side.terms)
    of, merged = np.empty(sum(own.size for own in numbers), dtype=np.uint32), list[bool]()
    communities = find_communities([side.root for side in large])
    for s, (side, of_tree) in enumerate(zip(large, communities, strict=True)):
        for term in side.terms:
            of_group = of_tree[side.root.codes[random[term].one_row_each()]]
            for column in numbers[term]:
                of[column] = of_group * width + len(merged)
                merged.append(s < 2)
    count = width * (1 + max(int(own.max()) for own in communities))
    small = sum(int(side.sizes.sum()) for side in sides if side.small)
    of[len(of) - small :] = count + np.arange(small)
    size = count + small if count**3 <= _CUBE_PER_ROW * len(random[0].codes) else width
    is_large = np.arange(-(-(count + small) // size) * size).reshape(-1, size) < count
    return Directions(of, is_large, is_large & np.resize(merged, is_large.shape))
