"""Single-precision numbers widened to the decimals that the user typed."""

from collections.abc import Iterable

import numpy as np

from ordfit.arrays import Floats
from ordfit.data.labels import Values

_BLOCK = 1 << 15
_POWERS = np.array([float(10**power) for power in range(60)])


def as_typed(numbers: Values) -> Floats:
    """A vector in double precision, where a float32 0.1 is 0.1 and not 0.10000000149.

    Each short float becomes the shortest decimal that it stands for, as when it is printed.
    """
    wide = numbers.astype(np.float64, copy=False)
    if numbers.dtype.kind == "f" and numbers.itemsize < 8:
        with np.errstate(over="ignore"):
            for start in range(0, len(wide), _BLOCK):
                _shorten(wide[start : start + _BLOCK], numbers.dtype)
    return wide


def typed_items(values: Iterable[object]) -> list[object]:
    """A list of any values, with each short float among them as it was typed."""
    # A series would widen its numbers as it hands them out.
    floats = getattr(getattr(values, "dtype", None), "kind", "") == "f"
    items = np.asarray(values) if floats else values
    return [float(str(x)) if isinstance(x, np.float32 | np.float16) else x for x in items]


def _shorten(wide: Floats, stored: np.dtype[np.floating]) -> None:
    left = np.flatnonzero(np.isfinite(wide) & (wide != 0))
    decimals = np.finfo(stored).precision - 1 - np.floor(np.log10(np.abs(wide[left]))).astype(int)
    while len(left):
        exact, up, down = wide[left], _POWERS[decimals.clip(0)], _POWERS[(-decimals).clip(0)]
        rounded = np.rint(exact * up / down) * down / up
        found = rounded.astype(stored) == exact
        wide[left] = np.where(found, rounded, exact)
        left, decimals = left[~found], decimals[~found] + 1
