"""What to draw: a long frame of estimates, and the columns for position, colour and panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.data import label

Codes = NDArray[np.intp]

STEPS = ("term", "contrast", "step", "value")
"""Columns whose values explain themselves."""
OBSERVED = ("observed", "observed_low", "observed_high")
"""The columns of the data's own figures and their intervals."""
CURVE = 8
"""More values of a number than this make a curve with a band, not points with bars."""
MOST_BANDS = 6
"""More bands than this in one panel could not be told apart."""


class Relabel(Protocol):
    """Words for a text, or for a value of `column`, as `Labels` gives them."""

    def __call__(
        self, value: object, column: object = None, compared: Sequence[str] = ()
    ) -> str: ...


@dataclass(frozen=True, eq=False)
class Key:
    """Several columns as one factor: each row's code among their distinct combinations."""

    codes: Codes
    values: pd.DataFrame

    @classmethod
    def of(cls, frame: pd.DataFrame, columns: Sequence[str]) -> "Key":
        """The key of `columns`. Categories and numbers are sorted; text keeps its first order."""
        codes = np.zeros(len(frame), dtype=np.intp)
        for name in columns:
            column = frame[name]
            ranked = isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "iufb"
            own, found = pd.factorize(column, sort=ranked, use_na_sentinel=False)
            if not ranked:  # One text may stand in another place under each earlier value.
                own = pd.factorize(codes * len(found) + own)[0]
            codes = pd.factorize(codes * len(frame) + own, sort=True)[0]
        firsts = np.zeros(codes.max(initial=-1) + 1, dtype=np.intp)
        firsts[codes] = np.arange(len(codes))
        return cls(codes, frame[list(columns)].iloc[firsts])

    def __len__(self) -> int:
        return len(self.values)

    @property
    def numbers(self) -> Floats | None:
        """The values, if they are those of one column of numbers."""
        single = self.values.shape[1] == 1 and self.values.dtypes.iloc[0].kind in "iuf"
        return self.values.iloc[:, 0].to_numpy(dtype=float) if single else None

    def names(self, relabel: Relabel, in_full: bool = False) -> list[str]:
        """Each value in words. `in_full` adds the columns' names to values that need them."""
        names = [""] * len(self)
        terms = [[str(term)] for term in self.values.get("term", ())] or [[]] * len(self)
        for place, (column, values) in enumerate(self.values.items()):
            start = f"{relabel(column)}: " if in_full and column not in STEPS else ""
            joint = "" if not place else ": " if self.values.columns[place - 1] == "term" else ", "
            words = (
                _words(*own, column, relabel) for own in zip(values.tolist(), terms, strict=True)
            )
            names = [f"{name}{joint}{start}{w}" for name, w in zip(names, words, strict=True)]
        return names

    def title(self, relabel: Relabel) -> str:
        return ", ".join(relabel(column) for column in self.values if column not in STEPS)

    def members(self) -> Iterator[Codes]:
        """The row numbers of each distinct value, in the order of the values."""
        order = np.argsort(self.codes, kind="stable")
        return iter(np.split(order, np.bincount(self.codes).cumsum()[:-1]))


def _words(value: object, term: Sequence[str], column: object, relabel: Relabel) -> str:
    words = relabel(value, column, term)
    if isinstance(value, float) and words == label(value):
        return (
            "missing" if np.isnan(value) else label(float(f"{value:.{4 + 4 * (abs(value) > 99)}g}"))
        )
    return words


@dataclass(frozen=True)
class ValueAxis:
    """The axis that shows the estimates: its title, scale and reference lines."""

    name: str
    null: float | None = None
    """The value that means no effect."""
    log: bool = False
    shares: bool = False
    """Whether the figures lie between 0 and 1."""
    percent: bool = False
    whole: bool = False
    """Whether the figures are whole numbers from 1 up."""
    reciprocal: bool = False
    """Whether the ticks name one over the figures."""
    marks: Sequence[tuple[str, float]] = ()
    """Named reference lines, in rising order."""


@dataclass(frozen=True, eq=False)
class Chart:
    """`frame` has `estimate`, and perhaps `conf_low` and `conf_high`.

    Lines, dots and bars may be set against the columns `OBSERVED`, and dots against a panel's
    `common` value, which lies between `common_low` and `common_high`.
    """

    frame: pd.DataFrame
    axis_spec: ValueAxis
    along: Sequence[str] = ()
    """The columns that give a row its position."""
    series: Sequence[str] = ()
    """Those that give it its colour."""
    panels: Sequence[str] = ()
    words: dict[str, str] = field(default_factory=dict)
    """What to call columns, such as the response's name for `category`."""
    compared: tuple[str, ...] = field(default=(), kw_only=True)
    """The variables whose values the column `contrast` holds, if not each row's `term`."""
    free: bool = False
    """Whether each panel has its own range of figures."""
    legend: tuple[str, ...] = ()
    """What to call the estimates, and what to call that which they are set against."""
