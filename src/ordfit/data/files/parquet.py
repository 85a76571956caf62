"""Parquet files."""

from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet

from ordfit.data.files.columns import clean_typed
from ordfit.data.files.header import numbered
from ordfit.data.files.missing import MissingRules
from ordfit.data.files.numbers import EXACT_WHOLE
from ordfit.data.frames import without_dictionary
from ordfit.data.labels import trimmed
from ordfit.errors import OrdfitError


def read_parquet(path: Path, rules: MissingRules) -> pd.DataFrame:
    try:
        with path.open("rb") as stream:
            table = pyarrow.parquet.ParquetFile(stream).read()
        raw = table.to_pandas(integer_object_nulls=True, types_mapper=_keep_dictionary)
    except pyarrow.ArrowException as error:
        raise OrdfitError(f"It is not a whole Parquet file. {error}") from error
    raw = raw.reset_index(drop=not any(raw.index.names), allow_duplicates=True)
    raw.columns = numbered([trimmed(str(name)) for name in raw.columns])
    columns = {name: clean_typed(_plain(raw[name]), rules.for_column(name)) for name in raw.columns}
    return pd.DataFrame(columns, copy=False)


def _keep_dictionary(kind: "pyarrow.DataType") -> pd.ArrowDtype | None:
    """Keep Arrow dictionaries as Arrow types: pandas cannot parse its own name for them."""
    return pd.ArrowDtype(kind) if pyarrow.types.is_dictionary(kind) else None


def _plain(column: pd.Series) -> pd.Series:
    """Decimals, and integers with gaps, as floats; or as text where floats would merge them."""
    column = without_dictionary(column)
    if column.dtype != object or pd.api.types.infer_dtype(column) not in ("integer", "decimal"):
        return column
    values = column.astype(float)
    if values.abs().max() < EXACT_WHOLE:
        return values
    return pd.Series([None if value is None else str(value) for value in column])
