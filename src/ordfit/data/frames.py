"""Any kind of data frame, as pandas."""

import os
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

import pandas as pd

from ordfit.errors import OrdfitError, suggestion

if TYPE_CHECKING:
    import narwhals
    import polars


def to_pandas(data: object) -> pd.DataFrame:
    """`data` as a pandas frame: itself if it is one, else from polars, Arrow, or dicts."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        return _from_columns(data)
    if isinstance(data, pd.Series):
        return _from_columns(data.to_dict())
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame(data)
    if isinstance(data, str | os.PathLike):
        raise OrdfitError(f"The data must be a frame. Read the file first: of.read({str(data)!r}).")
    import narwhals as nw

    native: Any = data
    frame = nw.from_native(native, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise OrdfitError(
            "The data must be a pandas, polars or Arrow frame, or a dict of columns, "
            f"not {type(data).__name__}."
        )
    return pd.DataFrame({name: _values(frame[name]) for name in frame.columns}, copy=False)


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    try:
        single_row = all(pd.api.types.is_scalar(value) for value in columns.values())
        return pd.DataFrame([columns] if columns and single_row else dict(columns))
    except (ValueError, TypeError) as error:
        raise OrdfitError(f"The dict must hold columns of one length: {error}.") from None


def _values(series: "narwhals.Series[Any]") -> Any:
    """One column's values. Those of polars come by a way that needs no pyarrow."""
    import narwhals as nw

    dtype = series.dtype
    if dtype in (nw.Int128, nw.UInt128):  # NumPy has no such numbers.
        return pd.Series(series.to_list(), dtype=object)
    if dtype.is_integer() and series.null_count():
        # Floats would merge long ids.
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if not series.implementation.is_polars():
        return series.to_frame().to_pandas()[series.name]
    if dtype in (nw.Enum, nw.String, nw.Categorical):
        return _polars_labels(series.to_native())
    if dtype.is_nested():
        return pd.Series(series.to_list(), dtype=object)
    return series.to_numpy()


def _polars_labels(series: "polars.Series") -> Any:
    """An Enum as an ordered categorical, and other labels as text, each converted only once."""
    import polars as pl

    is_enum = isinstance(series.dtype, pl.Enum)
    if not is_enum:
        text = series.cast(pl.String)
        series = text.cast(pl.Enum(text.drop_nulls().unique()))
    assert isinstance(series.dtype, pl.Enum)
    labels = pd.Index(series.dtype.categories.to_list())
    codes = series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    if is_enum:
        return pd.Categorical.from_codes(codes, labels, ordered=True)
    return labels.array.take(codes, allow_fill=True)


def without_dictionary(series: "pd.Series[Any]") -> "pd.Series[Any]":
    """An Arrow dictionary as a categorical with the same order. Other series stay as they are."""
    if not isinstance(series.dtype, pd.ArrowDtype):
        return series
    import pyarrow

    if not pyarrow.types.is_dictionary(series.dtype.pyarrow_dtype):
        return series
    labels = pyarrow.array(series.array).to_pandas().array
    return pd.Series(labels, series.index, name=series.name)


def select(frame: pd.DataFrame, names: Iterable[str]) -> "dict[str, pd.Series[Any]]":
    """The columns called `names`, each of which must be there exactly once."""
    known = {str(key): key for key in frame.columns.tolist()}
    found = {}
    for name in names:
        if name not in known and name in frame.index.names:
            raise OrdfitError(f"{name!r} is the data's index. Make it a column with reset_index().")
        if name not in known:
            raise OrdfitError(f"The data have no column {name!r}. {_near_miss(name, known)}")
        found[name] = frame[known[name]]
        if isinstance(found[name], pd.DataFrame):
            raise OrdfitError(f"The data have several columns called {name!r}. Rename them.")
    return found


def matching_columns(names: list[str], pattern: str) -> list[str]:
    """The `names` that a name, a pattern such as `q*` or a range such as `q1:q9` picks."""
    if pattern in names:
        return [pattern]
    # Names may hold colons themselves, so each colon is tried as the one in `first:last`.
    for colon in (position for position, char in enumerate(pattern) if char == ":"):
        ends = pattern[:colon].strip(), pattern[colon + 1 :].strip()
        if all(end in names for end in ends):
            first, last = sorted(map(names.index, ends))
            return names[first : last + 1]
    # Square brackets are part of many items' names, as in "Q1[a]", and so mean themselves.
    return [name for name in names if fnmatchcase(name, pattern.replace("[", "[[]"))]


def _near_miss(name: str, known: Mapping[str, object]) -> str:
    for column in known:
        if column.startswith(f"{name}-"):
            return f"In a formula, put backticks around a name like `{column}`."
    return suggestion(name, known) if known else "They have no columns at all."
