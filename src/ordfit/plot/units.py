"""The people, items and clusters behind a sample's rows."""

import numpy as np

from ordfit.arrays import Ints
from ordfit.core.likelihood.rows import Groups, group_values, outermost
from ordfit.data.columns import Column
from ordfit.formulas import Design


def groupings(design: Design) -> dict[str, Ints]:
    """Each row's group under every grouping factor, and its cluster."""
    pairs = zip(design.blueprint.random, design.matrices.random, strict=True)
    found = {":".join(part.grouping): own.codes for part, own in pairs}
    return found if design.cluster is None else found | {"cluster": design.cluster}


def independent_units(design: Design) -> Ints | None:
    """The clusters; or else the outermost groups, and of crossed ones the most numerous."""
    if design.cluster is not None or not design.blueprint.random:
        return design.cluster
    terms = zip(design.matrices.random, design.blueprint.random, strict=True)
    random = [Groups(own.codes, own.z, part.size) for own, part in terms]
    return random[outermost(random)].codes


def owner(column: Column, groups: dict[str, Ints]) -> str | None:
    """The widest of `groups` that have several rows, and within which a column never varies."""
    present = column.present
    values, sizes = column.values[present], {}
    for name, codes in groups.items() if len(values) else ():
        count = np.count_nonzero(np.bincount(codes[present]))
        shared = name != column.name and count < len(values)
        if shared and group_values(values, codes[present]) is not None:
            sizes[name] = count
    return min(sizes, key=sizes.__getitem__, default=None)
