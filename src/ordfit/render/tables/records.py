"""CSV and JSON: the values at full precision, for other programs."""

import json
import math
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ordfit.messages import printable
from ordfit.render.tables.cells import is_missing

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def to_csv(frame: pd.DataFrame) -> str:
    safe = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [_escape_formula(value) for value in frame.iloc[:, position].tolist()]
            safe.isetitem(position, pd.array(cells, dtype=object))
    safe.columns = pd.Index([_escape_formula(name) for name in frame.columns], tupleize_cols=False)
    return safe.to_csv(index=False, lineterminator="\n")


def _escape_formula(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def to_json(record: dict[str, object]) -> str:
    return json.dumps(record, indent=2, allow_nan=False) + "\n"


def json_rows(frame: pd.DataFrame) -> list[dict[str, object]]:
    """One object per row. JSON has no NaN or infinity: they become null and "Infinity"."""
    names = [str(name) for name in frame.columns]
    rows = frame.itertuples(index=False, name=None)
    return [dict(zip(names, map(_json_value, row), strict=True)) for row in rows]


def json_values(named: Mapping[str, object]) -> dict[str, object]:
    return {name: _json_value(value) for name, value in named.items()}


def _json_value(value: object) -> object:
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if is_missing(value):
        return None
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value if isinstance(value, str | int | float) else str(value)
