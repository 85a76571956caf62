"""Values as text, and the matching of values to levels across types."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordfit.arrays import Bools, Floats, Ints

Level = str | int | float | bool
Values = NDArray[Any]
"""Numbers, booleans, or text as objects."""

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_ARITHMETIC = re.compile(r" [-–/] |\d\w?%?[-–]\W?\d|^-|^[<>≤≥]\W*\d|\d\w?\+")
_TRUTH = {"true": 1, "false": 0}


def label(value: object) -> str:
    """A value as text. Whole numbers print as such, also when they are floats."""
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 1e16:
        return str(int(value))
    return str(value)


def spelled(value: object) -> str:
    """A value as a file would show it: a float to 15 digits, and a whole one without its point."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def operand(text: str) -> str:
    """One side of a contrast, in brackets if it has signs of its own, as "18-24" and "-1" do."""
    return f"({text})" if _ARITHMETIC.search(text) else text


def difference(high: str, low: str, sign: str = "-") -> str:
    """A contrast of two values in words. A negative number needs no brackets in front."""
    return f"{high if _NUMBER.fullmatch(high) else operand(high)} {sign} {operand(low)}"


def shown(value: object) -> str:
    """A value as it would be typed in Python, for messages."""
    return repr(str(value)) if isinstance(value, str) else label(value)


def as_number(value: Level) -> float | None:
    """The finite number that `value` is or spells, if any. Whole numbers stay exact."""
    if not isinstance(value, str):
        return value
    text = value.strip().replace("−", "-")
    if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        return None
    return int(text) if len(text) < 40 and text.lstrip("+-").isdigit() else float(text)


def as_numbers(values: Values) -> Values | None:
    """`values` as numbers, if every one is or spells a number."""
    if values.dtype != object:
        return values if values.dtype != bool else None
    numbers = []
    for value in values.tolist():
        numbers.append(as_number(value))
        if numbers[-1] is None:
            return None
    exact = np.array(numbers)
    return exact if exact.dtype != object else exact.astype(np.float64)


def as_values(items: Iterable[object]) -> Values:
    """An array of numbers or of booleans if all `items` are such, else of their labels."""
    items = list(items)
    kind = pd.api.types.infer_dtype(items, skipna=False)
    if kind in ("integer", "boolean") and (exact := np.array(items)).dtype.kind in "iub":
        return exact
    if kind in ("floating", "mixed-integer-float", "decimal"):
        return np.array(items, dtype=np.float64)
    return np.array(items if kind == "string" else [label(item) for item in items], dtype=object)


def same_number(first: Floats, second: Floats) -> Bools:
    """Whether numbers differ by no more than rounding error. Different whole numbers never do."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.abs(first - second) <= np.minimum(1e-13 * np.abs(first), 1e-9)


def _match_numbers(values: Values, levels: Values) -> Ints:
    places = pd.Index(levels).get_indexer(pd.Index(values)).astype(np.int32)
    if "f" in (values.dtype.kind, levels.dtype.kind) and len(levels) and (places < 0).any():
        order, left = np.argsort(levels), np.flatnonzero(places < 0)
        wanted, known = values[left].astype(np.float64), levels[order].astype(np.float64)
        nearest = np.searchsorted(known[:-1] / 2 + known[1:] / 2, wanted)
        places[left] = np.where(same_number(wanted, known[nearest]), order[nearest], -1)
    return places


def match(values: Values, levels: Values) -> Ints:
    """Each value's position in `levels`, or -1. The number 1 matches 1.0 and the text "1"."""
    if values.dtype.kind in "iuf" and levels.dtype.kind in "iuf":
        return _match_numbers(values, levels)
    wanted, known = values.tolist(), levels.tolist()
    if values.dtype != levels.dtype:
        wanted, known = [_comparable(v) for v in wanted], [_comparable(v) for v in known]
    position: dict[Level, int] = {}
    for index, level in enumerate(known):
        # A number cannot choose between the texts "7" and "007".
        position[level] = -1 if level in position else index
    return np.array([position.get(value, -1) for value in wanted], dtype=np.int32)


def _comparable(value: Level) -> Level:
    number = as_number(value)
    return _TRUTH.get(str(value).lower(), value) if number is None else number


def trimmed(text: str) -> str:
    """`text` without stray or invisible spaces, and with each accented letter in one spelling."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(text.split())


def folded(text: str) -> str:
    """`text` without its spacing, letter case, letter width and final stop."""
    plain = text if text.isascii() else unicodedata.normalize("NFKC", trimmed(text))
    return "".join(plain.split()).casefold().removesuffix(".")


def brief(number: float) -> str:
    return label(float(f"{number:.4g}" if abs(number) < 100 else f"{number:.2f}"))
