"""The rows that a model is fitted to, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints

_GLANCE = 2**14


class Groups(NamedTuple):
    """One random term's data: each row's group, from 0 to `levels` − 1, and z (width, rows)."""

    codes: Ints
    z: Floats
    levels: int

    def one_row_each(self) -> NDArray[np.intp]:
        """For each group, the number of one of its rows."""
        rows = np.zeros(self.levels, dtype=np.intp)
        rows[self.codes] = np.arange(len(self.codes))
        return rows


def group_values(values: NDArray[Any], codes: NDArray[Any], levels: int = 0) -> NDArray[Any] | None:
    """Each group's one value, or None if the rows' `values` vary within a group."""
    each = np.zeros(levels or codes.max() + 1, dtype=values.dtype)
    if len(codes) > 8 * _GLANCE:  # The first rows as a rule show that values vary.
        each[codes[:_GLANCE]] = values[:_GLANCE]
        if not np.array_equal(each[codes[:_GLANCE]], values[:_GLANCE]):
            return None
    each[codes] = values
    return each if np.array_equal(each[codes], values) else None


def enclosing(inner: Groups, outer: Groups) -> Ints | None:
    """The outer group of each inner group, if each lies within just one."""
    return group_values(outer.codes.astype(np.int32, copy=False), inner.codes, inner.levels)


def outermost(random: Sequence[Groups]) -> int:
    """Of the terms whose groups lie within no larger ones, the place of that with the most."""

    def rank(term: int) -> tuple[bool, int]:
        own = random[term]
        larger = (other for other in random if other.levels < own.levels)
        return all(enclosing(own, other) is None for other in larger), own.levels

    return max(range(len(random)), key=rank)


def pick_rows(values: NDArray[Any], which: slice | NDArray[np.intp]) -> NDArray[Any]:
    """Some rows, which run along the last axis, as a C-contiguous array."""
    if isinstance(which, slice):
        return np.ascontiguousarray(values[..., which])
    return values.take(which, axis=-1)


@dataclass(frozen=True)
class Rows:
    """The data. Matrices are (columns, rows) and C-contiguous; `y` holds categories from 0."""

    y: Ints
    weights: Floats
    nominal: Floats
    location: Floats
    scale: Floats
    offset: Floats | None = None
    random: tuple[Groups, ...] = ()
    threshold_set: Ints | None = None
    """Each row's set of thresholds, where there are several. `y` counts within that set."""
    group_weights: Floats | None = field(default=None, kw_only=True)
    """(terms, rows): the sampling weight of the row's group, times those of the groups around it.
    `weights` include the innermost."""
    scale_offset: Floats | None = None
    """Added to the log scale."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def scaled(self) -> bool:
        """Whether columns or an offset give the rows scales of their own."""
        return len(self.scale) > 0 or self.scale_offset is not None

    def set_indicators(self) -> Floats:
        """(sets, rows): 1 where a row uses that set of thresholds, and else 0."""
        if self.threshold_set is None:
            return np.ones((1, len(self)))
        return np.eye(self.threshold_set.max() + 1).take(self.threshold_set, axis=1)

    def kinds(self) -> tuple[NDArray[np.intp], Ints]:
        """One row of each kind, and each row's kind. Answers, weights and groups make no kinds."""
        others = (x for x in (self.offset, self.scale_offset, self.threshold_set) if x is not None)
        effects = (z for groups in self.random for z in groups.z)
        digest = np.zeros(len(self), dtype=np.uint64)
        for column in (*self.nominal, *self.location, *self.scale, *effects, *others):
            digest ^= np.asarray(column, dtype=float).view(np.uint64)
            for _ in range(2):
                digest ^= digest >> np.uint64(31)
                digest *= np.uint64(0x9E3779B97F4A7C15)
        kind = np.searchsorted(distinct := np.unique(digest), digest).astype(np.int32)
        return Groups(kind, np.empty(0), len(distinct)).one_row_each(), kind

    def take(self, which: slice | NDArray[np.intp]) -> "Rows":
        """Some of the rows, with their groups numbered as before."""

        def pick(values: NDArray[Any] | None) -> Any:
            return None if values is None else pick_rows(values, which)

        random = tuple(Groups(g.codes[which].copy(), pick(g.z), g.levels) for g in self.random)
        arrays = {name: pick(values) for name, values in vars(self).items() if name != "random"}
        return Rows(**arrays, random=random)

    def every(self, step: int) -> "Rows":
        """An evenly spread sample."""
        return self.take(np.arange(0, len(self), step))


def merge_repeats(rows: Rows) -> tuple[Rows, NDArray[np.intp]]:
    """The distinct rows with their total weights, sorted by answer, and each row's place there."""
    keys = [*([] if rows.threshold_set is None else [rows.threshold_set]), rows.y]
    keys += [groups.codes for groups in rows.random]
    values = [*rows.nominal, *rows.location, *rows.scale, *(z for g in rows.random for z in g.z)]
    columns = [*keys, *values, *(x for x in (rows.offset, rows.scale_offset) if x is not None)]
    order, new = np.lexsort(columns[::-1]), np.arange(len(rows)) == 0
    for column in columns:
        new[1:] |= np.diff(column[order]) != 0
    places = np.empty(len(rows), dtype=np.intp)
    places[order] = new.cumsum() - 1
    distinct = rows.take(order[new])
    distinct.weights[:] = np.bincount(places, rows.weights)
    return distinct, places


def row_blocks(count: int, size: int) -> list[slice]:
    """Even blocks of at most `size` rows."""
    blocks = max(1, -(-count // size))
    return [slice(*ends) for ends in pairwise(count * k // blocks for k in range(blocks + 1))]
