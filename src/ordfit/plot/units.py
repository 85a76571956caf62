"""The people, items and clusters behind a sample's rows."""

import numpy as np

from ordfit.arrays import Ints
from ordfit.data.columns import Column
from ordfit.data.labels import Values
from ordfit.formulas import Design


def groupings(design: Design) -> dict[str, Ints]:
    """Each row's group under every grouping factor, and its cluster."""
    pairs = zip(design.blueprint.random, design.matrices.random, strict=True)
    found = {":".join(part.grouping): own.codes for part, own in pairs}
    return found if design.cluster is None else found | {"cluster": design.cluster}


def _is_constant(values: Values, groups: Ints) -> bool:
    last = np.zeros(groups.max() + 1, dtype=values.dtype)
    last[groups] = values
    return bool((last[groups] == values).all())


def independent_units(design: Design) -> Ints | None:
    """The clusters; or else the outermost groups, and of crossed ones the most numerous."""
    if design.cluster is not None:
        return design.cluster
    every = list(groupings(design).values())
    outermost = [
        own
        for own in every
        if not any(other.max() < own.max() and _is_constant(other, own) for other in every)
    ]
    return max(outermost, key=np.max, default=None)


def owner(column: Column, groups: dict[str, Ints]) -> str | None:
    """The widest of `groups` that have several rows, and within which a column never varies."""
    present = slice(None) if column.missing is None else ~column.missing
    values, sizes = column.values[present], {}
    for name, codes in groups.items() if len(values) else ():
        count = np.count_nonzero(np.bincount(codes[present]))
        if name != column.name and count < len(values) and _is_constant(values, codes[present]):
            sizes[name] = count
    return min(sizes, key=sizes.__getitem__, default=None)
