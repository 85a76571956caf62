"""How numbers and labels read, in every format."""

import math
from collections.abc import Sequence
from functools import partial
from numbers import Integral, Real
from typing import TypeGuard

import pandas as pd

from ordfit.data.labels import spelled
from ordfit.messages import printable

_HUGE = 1e9
_TINY = 1e-4


def format_number(value: float, digits: int = 3) -> str:
    """`value` to `digits` decimals, or to two significant figures if it is too small for that."""
    size = abs(value)
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(float(value))
    if size == 0:
        return f"{0:.{digits}f}"
    if size >= _HUGE:
        return f"{value:.{max(digits - 1, 1)}e}"
    if size >= max(10.0**-digits, min(0.01, 10.0 ** (1 - digits))):
        return f"{value:.{digits}f}"
    return f"{value:.1e}" if size < _TINY else f"{value:#.2g}"


def format_p_value(value: float, digits: int = 3) -> str:
    """A p-value to at least three decimals, or as `<0.001`."""
    digits = max(digits, 3)
    if math.isnan(value):
        return ""
    return f"<{10.0**-digits:.{digits}f}" if value < 10.0**-digits else f"{value:.{digits}f}"


def is_missing(value: object) -> bool:
    """Whether a cell is empty, in any of pandas' spellings."""
    return value is None or value is pd.NA or value is pd.NaT or _is_nan(value)


def format_label(value: object) -> str:
    """A label as the user wrote it. Whole numbers print as such, also from floats."""
    if type(value) is str:
        return printable(value)
    return "" if is_missing(value) else printable(spelled(value))


def format_column(column: pd.Series, digits: int) -> tuple[list[str], bool]:
    """The column's cells, and whether they are all figures and so align on the decimal point."""
    values = column.tolist()
    if isinstance(column.dtype, pd.CategoricalDtype) or set(map(type, values)) == {str}:
        return [format_label(value) for value in values], False
    numbers = values if column.dtype == float else list(filter(_is_number, values))
    whole = _all_whole(numbers)

    def figure(value: float) -> str:
        if type(value) is not float and isinstance(value, Integral):
            return str(int(value))
        return str(int(value)) if whole and math.isfinite(value) else format_number(value, digits)

    write = (
        partial(format_p_value, digits=digits) if str(column.name).endswith("p_value") else figure
    )
    if len(numbers) == len(values):
        return list(map(write, values)), True
    cells = [write(value) if _is_number(value) else format_label(value) for value in values]
    return cells, all(_is_number(value) or is_missing(value) for value in values)


def _is_nan(value: object) -> bool:
    return _is_number(value) and math.isnan(value)


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, float | int | Real) and not isinstance(value, bool)


def _all_whole(values: Sequence[float]) -> bool:
    """Whether all numbers are whole. Counts arrive as floats wherever a cell is blank."""
    return all(value % 1 == 0 and abs(value) < _HUGE for value in values if math.isfinite(value))
