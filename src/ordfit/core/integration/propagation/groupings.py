"""The sums of the group correction: which rows are integrated together, over which effects.

Each grouping factor gives one, over all the effects that a group's rows share. Where two factors
overlap, as nested ones do, the rows that share both are counted once, by inclusion and exclusion.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Ints
from ordfit.core.integration.structure import Places, Structure
from ordfit.core.likelihood.rows import Groups, enclosing

_FEW_CELLS = 0.95
"""With fewer cells than this for each row, the cells of two crossed factors count as groups too."""
_FEW_SHARED = 0.6
"""Rows that are alone in their groups are left out if less than this share of rows remains."""


class Grouping(NamedTuple):
    """Groups of rows, and effects that each group's rows share."""

    rows: NDArray[np.intp] | None
    """Those that count, unless all do. A row that is alone in its group adds nothing."""
    codes: Ints
    """The group of each of those rows."""
    columns: NDArray[np.intp]
    """Of `Structure.index`."""
    multiple: int
    """How often the sum counts. It is negative where others count the same rows twice."""
    effects: Places
    """(columns, groups)"""
    places: Places
    """(columns, columns, groups): where H⁻¹ has the covariances of those effects."""
    intercepts: bool
    """Whether those effects all are intercepts, so that rows feel only their sum."""

    def part(self, groups: slice) -> "Grouping":
        """A range of its groups."""
        kept = np.flatnonzero((self.codes >= groups.start) & (self.codes < groups.stop))
        return self._replace(
            rows=kept if self.rows is None else self.rows[kept],
            codes=self.codes[kept] - np.int32(groups.start),
            effects=self.effects[:, groups],
            places=self.places[..., groups],
        )


def _partitions(random: tuple[Groups, ...]) -> dict[frozenset[int], Groups]:
    """Each way of grouping the rows, by the terms that enclose it. The more, the finer it is."""

    def terms_around(inner: Groups) -> frozenset[int]:
        coarser = ((t, outer) for t, outer in enumerate(random) if outer.levels <= inner.levels)
        return frozenset(
            t for t, outer in coarser if outer is inner or enclosing(inner, outer) is not None
        )

    found, few = (
        {terms_around(groups): groups for groups in random},
        _FEW_CELLS * len(random[0].codes),
    )
    for (first, one), (second, other) in combinations(list(found.items()), 2):
        if first <= second or second <= first or max(one.levels, other.levels) >= few:
            continue
        keys = one.codes * np.int64(other.levels) + other.codes
        if np.count_nonzero(np.diff(np.sort(keys))) + 1 < few:
            held, codes = np.unique(keys, return_inverse=True)
            cells = Groups(codes.astype(np.int32), one.z[:0], len(held))
            # Numbered as their rows come, the cells of a block of rows lie together in memory.
            number = np.empty(len(held), dtype=np.int32)
            number[np.argsort(cells.one_row_each())] = np.arange(len(held))
            cells = cells._replace(codes=number[codes])
            found.setdefault(terms_around(cells), cells)
    return found


def _shared(groups: Groups) -> tuple[NDArray[np.intp] | None, Ints, NDArray[np.intp]]:
    """`Grouping.rows` and `Grouping.codes`, and one of the study's rows for each group."""
    several, one_row = np.bincount(groups.codes) > 1, groups.one_row_each()
    if len(groups.codes) - np.count_nonzero(~several) >= _FEW_SHARED * len(groups.codes):
        return None, groups.codes, one_row
    rows = np.flatnonzero(several[groups.codes])
    return rows, (several.cumsum(dtype=np.int32) - 1)[groups.codes[rows]], one_row[several]


def find_groupings(random: tuple[Groups, ...], structure: Structure) -> tuple[Grouping, ...]:
    partitions, groupings = _partitions(random), []
    coarsest_first = sorted(partitions, key=len)
    shared = {terms: _shared(groups) for terms, groups in partitions.items()}
    constant = [len(g.z) == 1 and g.z.min() == g.z.max() for g in random]
    for given in coarsest_first:
        columns = np.r_[tuple(structure.spans[t] for t in sorted(given))]
        # Möbius inversion: the sum over these effects is to hold only rows that share no others.
        multiples: dict[frozenset[int], int] = {}
        for terms in (terms for terms in coarsest_first if terms >= given):
            counted = sum(multiple for other, multiple in multiples.items() if other < terms)
            multiples[terms] = multiple = (terms == given) - counted
            if multiple and partitions[terms].levels < len(random[0].codes):
                (rows, codes, row), intercepts = shared[terms], all(constant[t] for t in given)
                known = structure.index[columns[:, None], row], structure.block_places(columns, row)
                groupings.append(Grouping(rows, codes, columns, multiple, *known, intercepts))
    return tuple(groupings)
