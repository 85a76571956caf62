"""One column of the user's data, as NumPy arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan
from typing import Any, Literal

import numpy as np
import pandas as pd

from ordfit.arrays import Bools, Floats, Ints
from ordfit.data.bands import band_order
from ordfit.data.frames import select, without_dictionary
from ordfit.data.labels import Values, as_number, as_numbers, as_values, same_number, shown
from ordfit.data.precision import as_typed
from ordfit.errors import OrdfitError, refusal
from ordfit.runtime.threads import in_threads

Kind = Literal["number", "boolean", "text", "categorical", "ordered", "date"]
_DATES = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period")
_THREADED_ROWS = 1 << 18


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or codes into `levels`. Where `missing` is true, `values` means nothing."""

    name: str
    kind: Kind
    values: Values
    levels: Values | None = None
    missing: Bools | None = None
    off_scale: tuple[str, ...] | None = None
    """The labels whose codes in a file set them apart from the answers, if that is known."""

    @property
    def present(self) -> slice | Bools:
        """An index of the rows that have a value."""
        return slice(None) if self.missing is None else ~self.missing

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The least and greatest of the numbers and 0."""
        return float(self.values.min(initial=0)), float(self.values.max(initial=0))

    def coded(self) -> tuple[Ints, Values]:
        """Codes, and the values that occur in their order. The column must be complete."""
        return distinct(self.values) if self.levels is None else self._used

    @cached_property
    def _used(self) -> tuple[Ints, Values]:
        assert self.levels is not None
        used = np.bincount(self.values, minlength=len(self.levels)) > 0
        if used.all():
            return self.values, self.levels
        return _renumber(used)[self.values], self.levels[used]

    def numbers(self) -> Floats:
        """The values as floats. Booleans count as 0 and 1, and text must spell numbers."""
        if self.levels is None:
            return self.values.astype(np.float64, copy=False)
        codes, levels = self.coded()
        numbers = levels if levels.dtype == bool else as_numbers(levels)
        if numbers is None:
            word = next(level for level in levels if as_number(level) is None)
            raise refusal(
                "{name!r} must hold numbers here, but holds {value}.",
                name=self.name,
                value=shown(word),
            )
        return numbers.astype(np.float64)[codes]

    def take(self, rows: slice | Bools) -> "Column":
        """The column on some of its complete rows."""
        return Column(self.name, self.kind, self.values[rows], self.levels, None, self.off_scale)


def read_columns(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, Column]:
    """The columns of `frame` called `names`."""
    found, many = select(frame, names), len(frame) > _THREADED_ROWS
    text_first = sorted(found, key=lambda name: found[name].dtype.kind != "O")  # It takes longest.
    read = dict(in_threads(lambda name: (name, read_column(found[name], name)), text_first, many))
    return {name: read[name] for name in found}


def as_series(values: Any, name: str) -> "pd.Series[Any]":
    """Any one-dimensional run of values, as a pandas series."""
    if isinstance(values, pd.Series):
        return values
    if not pd.api.types.is_list_like(values, allow_sets=False) or getattr(values, "ndim", 1) != 1:
        raise OrdfitError(f"{name} must be a column's name or one value for each row.")
    native = isinstance(values, list | np.ndarray | pd.api.extensions.ExtensionArray)
    return pd.Series(values if native else np.asarray(values), copy=True)


def read_column(series: "pd.Series[Any]", name: str) -> Column:
    """Read a series without copying its numbers. Blank text counts as missing."""
    column = _from_series(series, name)
    off_scale = series.attrs.get("off_scale", {}).get(series.name)
    return column if off_scale is None else replace(column, off_scale=tuple(off_scale))


def _from_series(series: "pd.Series[Any]", name: str) -> Column:
    series = without_dictionary(series)
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        kind: Kind = "ordered" if dtype.ordered else "categorical"
        codes = pd.Categorical(series).codes
        known = dtype.categories
        listed = as_typed(known.to_numpy()) if known.dtype.kind == "f" else known
        return _from_codes(name, kind, codes, as_values(listed.tolist()))
    if dtype.kind in "iuf":
        return _from_numbers(series, name)
    # pandas 2 warns when it is given a NumPy array in a wrapper.
    plain = isinstance(dtype, np.dtype) and dtype.kind not in "mM"
    try:
        codes, found = pd.factorize(series.to_numpy() if plain else series.array)
    except (TypeError, NotImplementedError):
        raise OrdfitError(
            f"{name!r} holds lists or other containers. Give each row one number or label."
        ) from None
    items = found.tolist()
    content = pd.api.types.infer_dtype(items)
    if content == "complex":
        raise OrdfitError(f"{name!r} holds complex numbers. Use their real part or modulus.")
    levels = as_values(items)
    if levels.dtype.kind in "iuf":
        absent = codes < 0
        return Column(name, "number", levels[codes], missing=absent if absent.any() else None)
    kind = "date" if content in _DATES else "boolean" if levels.dtype == bool else "text"
    places, levels = _sorted(levels)
    return _from_codes(name, kind, np.append(places, np.int32(-1))[codes], levels)


def _from_numbers(series: "pd.Series[Any]", name: str) -> Column:
    dtype = series.dtype
    whole = dtype.kind != "f"
    if isinstance(dtype, np.dtype):
        values = series.to_numpy()
    elif whole:
        width = np.uint64 if series.dtype.kind == "u" else np.int64
        column = Column(name, "number", series.to_numpy(dtype=width, na_value=0))
        return replace(column, missing=series.isna().to_numpy()) if series.hasnans else column
    else:
        precision = getattr(series.dtype, "numpy_dtype", np.float64)
        values = series.to_numpy(dtype=precision, na_value=np.nan)
    column = Column(name, "number", values)
    return (
        column if whole or not isnan(column.ends[0]) else replace(column, missing=np.isnan(values))
    )


def _sorted(levels: Values) -> tuple[Ints, Values]:
    """Each level's new place, and the levels in order: by their numbers, if they have any."""
    ordered = sorted(set(levels.tolist()))
    if as_numbers(levels) is not None:
        ordered.sort(key=lambda level: as_number(level) or 0)
    elif levels.dtype == object:
        ordered = band_order(ordered) or ordered
    place = {level: index for index, level in enumerate(ordered)}
    places = np.array([place[level] for level in levels.tolist()], dtype=np.int32)
    return places, np.array(ordered, dtype=levels.dtype)


def _from_codes(name: str, kind: Kind, codes: Values, levels: Values) -> Column:
    codes = codes.astype(np.int32, copy=False)
    if levels.dtype == object:
        filled = np.array([bool(level.strip()) for level in levels.tolist()], dtype=bool)
        if not filled.all():
            codes = np.append(np.where(filled, _renumber(filled), -1), np.int32(-1))[codes]
            levels = levels[filled]
    return Column(name, kind, codes, levels, codes < 0 if codes.min(initial=0) < 0 else None)


def _renumber(kept: Bools) -> Ints:
    return np.cumsum(kept, dtype=np.int32) - np.int32(1)


def distinct(numbers: Values) -> tuple[Ints, Values]:
    """Codes into the sorted distinct `numbers`: by counting if they are small whole numbers."""
    low, high = (numbers.min().item(), numbers.max().item()) if len(numbers) else (0, -1)
    if low > -(2**53) and high < 2**53 and 0 <= high - low <= 4 * len(numbers) and low % 1 == 0:
        steps = numbers.astype(np.int64)
        if numbers.dtype.kind != "f" or (steps == numbers).all():
            steps -= int(low)
            used = np.bincount(steps) > 0
            ranks = steps.astype(np.int32) if used.all() else _renumber(used).take(steps)
            return ranks, used.nonzero()[0] + int(low)
    levels, codes = np.unique(numbers, return_inverse=True)
    if levels.dtype.kind != "f":
        return codes.astype(np.int32), levels
    places, levels = _merge_roundings(as_typed(levels))
    return places[codes], levels


def _merge_roundings(levels: Floats) -> tuple[Ints, Floats]:
    """Sorted numbers with 0.3 and 0.1 + 0.2 as one, spelt the shorter way, and each one's place."""
    is_new = np.ones(len(levels), dtype=bool)
    is_new[1:] = ~same_number(levels[:-1], levels[1:])
    places, merged = _renumber(is_new), levels[is_new]
    for place, number in zip(places[~is_new].tolist(), levels[~is_new].tolist(), strict=True):
        merged[place] = min(float(merged[place]), number, key=lambda value: len(repr(value)))
    return places, merged
