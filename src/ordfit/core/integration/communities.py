"""Communities: sets of trees that share far more cells with each other than with the rest.

Raising all the raters of a community and lowering all its items changes almost no row. Such a
direction is shared by many groups, so belief propagation misses it, and it slows conjugate
gradients. `coarse.py` treats these directions exactly.
"""

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.rows import Groups, enclosing
from ordfit.runtime.compiled import kernel

_COHESION = 0.6
"""A set of trees that keeps less than this share of its cells to itself joins a neighbour."""
_CELLS_PER_TREE = 1.25
"""With fewer, a set has too few loops for propagation to err, and joins the largest community."""
_SWEEPS = 8


@kernel
def _adopt_labels(starts: Ints, neighbours: Ints, weights: Floats) -> Ints:
    """Label propagation: each vertex that is not cohesive takes its neighbours' commonest label."""
    count = len(starts) - 1
    labels, votes = np.arange(count).astype(np.int32), np.zeros(count)
    for _ in range(_SWEEPS):
        moved = 0
        for v in range(count):
            total, inside, best = 0.0, 0.0, labels[v]
            for e in range(starts[v], starts[v + 1]):
                total += weights[e]
                if neighbours[e] == v:
                    inside += weights[e]
                else:
                    votes[labels[neighbours[e]]] += weights[e]
            most = np.inf if inside >= _COHESION * total else votes[best]
            for e in range(starts[v], starts[v + 1]):
                label = labels[neighbours[e]]
                if votes[label] > most:
                    best, most = label, votes[label]
                votes[label] = 0.0
            moved, labels[v] = moved + (best != labels[v]), best
        if 100 * moved <= count:
            break
    return labels


def _cluster(rows: Groups, columns: Groups) -> tuple[Ints, Floats]:
    """Labels for the groups of both, and the cells within each label."""
    from scipy.sparse import coo_array

    count = rows.levels + columns.levels
    ends = rows.codes, columns.codes + rows.levels
    met = coo_array((np.ones(len(rows.codes), dtype=bool), ends), shape=(count, count))
    whole, edges = np.arange(count, dtype=np.int32), met.tocsr().astype(np.float64)
    while True:
        both = (edges + edges.T).tocsr()
        starts, neighbours = (np.asarray(own, np.int32) for own in (both.indptr, both.indices))
        distinct, labels = np.unique(
            _adopt_labels(starts, neighbours, both.data), return_inverse=True
        )
        if len(distinct) == count:
            return whole, edges.diagonal()
        labels, count, old = labels.astype(np.int32), len(distinct), edges.tocoo()
        ends, whole = (labels[old.row], labels[old.col]), labels[whole]
        edges = coo_array((old.data, ends), shape=(count, count)).tocsr()


def find_communities(sides: list[Groups]) -> list[NDArray[np.intp]]:
    """For each large side, the community of each tree. The first two sides decide them.

    Where a side encloses another, each of its trees makes a community with those within it.
    """
    found = [np.zeros(groups.levels, dtype=np.intp) for groups in sides]
    if len(sides) < 2:
        return found
    rows, columns = sides[:2]
    labels, cells = _cluster(rows, columns)
    looped = cells > _CELLS_PER_TREE * np.bincount(labels)
    kept = np.where(looped, np.arange(len(cells)), cells.argmax())
    distinct, number = np.unique(kept, return_inverse=True)
    found[:2] = np.split(number[labels], [rows.levels])
    of_tree = found[0]
    for s, outer in list(enumerate(sides))[2:]:
        found[s] = of_tree[rows.codes[outer.one_row_each()]]
        for inner, groups in enumerate(sides[:s] if outer.levels > len(distinct) else ()):
            if (parents := enclosing(groups, outer)) is not None:
                found[s], found[inner] = np.arange(outer.levels), parents.astype(np.intp)
    return found


def connected_components(random: tuple[Groups, ...]) -> list[Ints]:
    """For each term, each group's number among the sets of groups that no row joins."""
    from scipy.sparse import coo_array, csgraph

    firsts = np.cumsum([0, *(groups.levels for groups in random)], dtype=np.int32)
    others = np.concatenate([g.codes + f for g, f in zip(random[1:], firsts[1:], strict=False)])
    ends = np.tile(random[0].codes, len(random) - 1), others
    edges = coo_array((np.ones(len(others), dtype=bool), ends), shape=(firsts[-1],) * 2)
    return np.split(csgraph.connected_components(edges, directed=False)[1], firsts[1:-1])
