"""The subgroups that some columns make of the fitted rows."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordfit.formulas import Design

_MOST_VALUES = 12


def subgroups(
    design: Design, by: Iterable[str], taken: Collection[str], bins: int | None = None
) -> tuple[NDArray[np.intp], pd.DataFrame]:
    """Each row's subgroup, and the values of each subgroup.

    A name among `taken` gets an underscore. With `bins`, a number with many values is cut.
    """
    blueprint, columns = design.blueprint, {}
    for name, column in blueprint.series(design.frame, by).items():
        is_number = name not in blueprint.label_columns and column.dtype.kind in "iuf"
        if bins and is_number and column.nunique() > _MOST_VALUES:
            column = pd.qcut(column, bins, duplicates="drop").cat.rename_categories(str)
        columns[f"{name}_" if name in taken else name] = column.array
    if not columns:
        return np.zeros(len(design.y), dtype=np.intp), pd.DataFrame(index=[0])
    keys = pd.DataFrame(columns)
    codes = np.asarray(keys.groupby(list(keys), observed=True, dropna=False).ngroup(), np.intp)
    return codes, keys.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)
