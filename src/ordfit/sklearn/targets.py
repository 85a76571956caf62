"""The order of the classes, and the weights of the rows, as scikit-learn passes them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from ordfit.arrays import Floats, Ints
from ordfit.data import Response
from ordfit.data.columns import Column, read_column
from ordfit.data.labels import Values
from ordfit.data.response import settle_response
from ordfit.errors import OrdfitError
from ordfit.messages import Message

_NUMERALS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def declared_order(y: object, levels: Any) -> Any:
    """`levels`, or else the categories of an ordered `y`, which an array of it would lose."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    dtype: Any = getattr(y, "dtype", None)
    if levels is None and isinstance(dtype, pd.CategoricalDtype):
        return dtype.categories.tolist() if dtype.ordered else None
    if levels is None and type(dtype).__name__ == "Enum":  # From polars.
        return dtype.categories.to_list()
    return levels


def order_classes(
    y: Values, levels: Any, name: str, cautions: list[Message]
) -> tuple[Response, Ints, Values]:
    """The response as `of.fit` orders it, each row's place in it, and its levels as `y` has them.

    Text needs `levels`, unless it spells numbers, in digits or as the words "zero" to "ten".
    """
    whole = y.dtype.kind == "i"
    column = Column(name, "number", y) if whole else read_column(pd.Series(y, copy=False), name)
    if column.missing is not None:
        raise OrdfitError(f"{name} is missing in row {column.missing.argmax()}. Leave it out.")
    if levels is None and column.levels is not None and set(column.levels) <= set(_NUMERALS):
        levels = sorted(column.levels, key=_NUMERALS.index)
    response, codes = settle_response(column, pd.RangeIndex(len(y)), levels, False, cautions)
    labels = np.empty(len(response.levels), y.dtype) if levels is None else np.array(list(levels))
    labels = labels.astype(np.result_type(labels, y))
    labels[codes] = y
    return response, codes, labels


def row_weights(sample_weight: object, count: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (count,):
        raise OrdfitError(
            f"sample_weight has the shape {weights.shape}. Give one for each of the {count:,} rows."
        )
    if weights.min() < 0 or not weights.any():
        raise OrdfitError("sample_weight must not be negative, nor zero in every row.")
    return weights
