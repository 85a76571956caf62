"""Any kind of data frame, as pandas."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..errors import OrdfitError, suggestion

if TYPE_CHECKING:
    import narwhals


def to_pandas(data: object) -> pd.DataFrame:
    """`data` as a pandas frame: itself if it is one, else from polars, Arrow or a dict."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        return _from_columns(data)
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
    if not frame.implementation.is_polars():
        return frame.to_pandas()
    return pd.DataFrame({name: _from_polars(frame[name]) for name in frame.columns}, copy=False)


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    try:
        single_row = all(pd.api.types.is_scalar(value) for value in columns.values())
        return pd.DataFrame([columns] if columns and single_row else dict(columns))
    except (ValueError, TypeError) as error:
        raise OrdfitError(f"The dict must hold columns of one length: {error}.") from None


def _from_polars(series: "narwhals.Series[Any]") -> Any:
    """One column's values, by a way that needs no pyarrow."""
    import narwhals as nw

    dtype = series.dtype
    if isinstance(dtype, nw.Enum):
        codes = series.to_native().to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, pd.Index(dtype.categories), ordered=True)
    if dtype in (nw.String, nw.Categorical):
        text = series.cast(nw.String)
        values = text.drop_nulls().unique()
        codes = text.to_native().cast(_enum(values)).to_physical().cast(int).fill_null(-1)
        return pd.Series(values.to_list()).array.take(codes.to_numpy(), allow_fill=True)
    if dtype.is_integer() and series.null_count():
        # Floats would merge long ids.
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if dtype.is_nested():
        return pd.Series(series.to_list(), dtype=object)
    return series.to_numpy()


def _enum(values: "narwhals.Series[Any]") -> Any:
    return values.__native_namespace__().Enum(values.to_native())


def select(frame: pd.DataFrame, names: Iterable[str]) -> "dict[str, pd.Series[Any]]":
    """The columns called `names`, each of which must be there exactly once."""
    known = {str(key): key for key in frame.columns.tolist()}
    found = {}
    for name in names:
        if name not in known:
            raise OrdfitError(f"The data have no column {name!r}. {_near_miss(name, known)}")
        found[name] = frame[known[name]]
        if isinstance(found[name], pd.DataFrame):
            raise OrdfitError(f"The data have several columns called {name!r}. Rename them.")
    return found


def _near_miss(name: str, known: Mapping[str, object]) -> str:
    for column in known:
        if column.startswith(f"{name}-"):
            return f"In a formula, put backticks around a name like `{column}`."
    return suggestion(name, known) if known else "They have no columns at all."


def snapshot(frame: pd.DataFrame) -> pd.DataFrame:
    """A frame that later edits of `frame` do not reach. From pandas 3 on it copies no data."""
    return frame.copy(deep=pd.__version__.startswith("2."))
