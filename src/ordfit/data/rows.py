"""Which rows a model uses, with their weights, clusters and strata."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Bools, Floats, Ints
from ordfit.data.columns import Column, as_series, read_column, read_columns
from ordfit.data.labels import label
from ordfit.data.screening import first_row, screen_spellings
from ordfit.errors import OrdfitError, listing, refusal
from ordfit.messages import Message

_WEIGHTS = ("weights", "sampling_weights", "group_weights")
_MANY_ROWS = 20_000
_COPIES_ON_WRITE = not pd.__version__.startswith("2.")


@dataclass(frozen=True)
class Dropped:
    """How many rows were left out, and why. A row can be missing in several columns."""

    missing: int
    by_column: dict[str, int]
    zero_weight: int
    outside: int = 0
    """Not in the subset. The other counts are within it."""

    @property
    def total(self) -> int:
        return self.missing + self.zero_weight + self.outside


@dataclass(frozen=True, eq=False)
class UsableRows:
    """The rows that a model uses: the subset's that are complete and have positive weight."""

    frame: pd.DataFrame
    columns: dict[str, Column]
    options: dict[str, Column]
    """Those of the weights, `cluster` and `strata` that were given."""
    dropped: Dropped
    whole: dict[str, Column]
    """The `options` on all the data's rows."""
    complete: Bools
    """Which of those are in the subset and complete."""
    kept: Bools
    """Which are used."""
    zero_weight: Column | None = None
    """The first column on the complete rows of weight 0, if there are any."""

    def frequencies(self) -> Floats | None:
        """`weights` as counts of rows. A fraction is refused, since it marks a survey's weights."""
        if "weights" not in self.options:
            return None
        column = self.options["weights"]
        weights = column.numbers()
        counts = np.rint(weights)
        if (bad := np.abs(weights - counts) > 1e-12 * counts).any():
            source = "" if column.name == "weights" else f" ({column.name!r})"
            raise refusal(
                "weights{words} count repeated rows and must be whole numbers, but are "
                "{value:.12g} in {row}. Give survey or propensity weights as {sampling_weights=} "
                "instead: taken for counts, they would make every standard error wrong.",
                words=source,
                value=weights[bad][0],
                row=first_row(bad, self.frame.index),
            )
        return counts

    def snapshot(self, copies: Iterable[tuple[str, Floats]]) -> pd.DataFrame:
        """The frame, out of reach of the caller's later edits to it or to the arrays under it.

        A large frame has only `columns` copied, or taken from the `copies` that exist already.
        Its other columns are left to pandas, which copies them when the caller's frame is edited.
        """
        if self.dropped.total:
            return self.frame  # Taking the usable rows copied them.
        cheap = len(self.kept) * len(self.frame.columns) <= min(2**17 + 50 * len(self.kept), 2**21)
        deep = cheap or not _COPIES_ON_WRITE
        frame = self.frame.copy(deep=deep)
        if deep and all(map(_is_numpy, self.columns.values())):
            return frame
        held = dict(copies)
        for place, name in enumerate(map(str, frame.columns)):
            if name in self.columns:
                series = frame.iloc[:, place]
                same = name in held and series.dtype == np.float64
                values = held[name] if same else _own_copy(series)
                # pandas would copy a bare array once more.
                own: Any = pd.Series(values, frame.index, series.dtype, copy=False)
                frame.isetitem(place, own)
        return frame

    def weights(self, option: str) -> Floats | None:
        """The weights given as `option`."""
        return self.options[option].numbers().copy() if option in self.options else None

    def codes(self, option: str, cautions: list[Message]) -> Ints | None:
        """The labels given as `option`, numbered from 0."""
        if option not in self.options:
            return None
        codes, levels = self.options[option].coded()
        cautions.extend(screen_spellings(self.options[option].name, levels, case_may_matter=True))
        return codes


def _own_copy(series: "pd.Series[Any]") -> Any:
    """The series' array. Arrow's `copy` shares its memory, which for numbers may be NumPy's."""
    if isinstance(series.dtype, pd.ArrowDtype):
        return series.array.take(np.arange(len(series)))
    return series.array.copy()


def detached(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame, which the caller's later edits through pandas leave as it is."""
    return frame.copy(deep=not _COPIES_ON_WRITE)


def complete_rows(columns: Iterable[Column], count: int) -> Bools:
    """Which of `count` rows have a value in every column."""
    complete = np.ones(count, dtype=bool)
    for column in columns:
        if column.missing is not None:
            complete &= ~column.missing
    return complete


def usable_rows(
    frame: pd.DataFrame,
    names: Sequence[str],
    options: Mapping[str, object],
    subset: Bools | None = None,
) -> UsableRows:
    """Drop the rows that are outside `subset`, lack one of `names` or `options`, or weigh 0."""
    columns = read_columns(frame, names)
    if len(frame) == 0:
        raise OrdfitError("The data have no rows.")
    whole = {k: option_column(frame, k, value) for k, value in options.items() if value is not None}
    inside, needed = np.True_ if subset is None else subset, (*columns.values(), *whole.values())
    complete = complete_rows(needed, len(frame)) & inside
    keep = complete.copy()
    for option, column in whole.items():
        if option.startswith(_WEIGHTS):
            keep[keep] = _has_weight(option, column, keep, frame.index)
    gaps = {c.name: int((c.missing & inside).sum()) for c in needed if c.missing is not None}
    chosen = len(frame) if subset is None else int(np.count_nonzero(subset))
    present, kept = int(np.count_nonzero(complete)), int(np.count_nonzero(keep))
    by_column = {name: count for name, count in gaps.items() if count}
    dropped = Dropped(chosen - present, by_column, present - kept, len(frame) - chosen)
    if kept == len(frame):
        return UsableRows(frame, columns, whole, dropped, whole, complete, keep)
    if kept == 0:
        raise OrdfitError(_no_rows_message(dropped))
    zero_weight = (
        columns[names[0]].take(complete & ~keep) if names and dropped.zero_weight else None
    )
    frame = frame.take(np.flatnonzero(keep))
    # Many numbers are read again, as views of the new frame, so that they are copied only once.
    viewed = [name for name in names if columns[name].levels is None and kept > _MANY_ROWS]
    numeric = read_columns(frame, viewed) if viewed else {}
    columns = {name: numeric.get(name) or column.take(keep) for name, column in columns.items()}
    given = {key: column.take(keep) for key, column in whole.items()}
    return UsableRows(frame, columns, given, dropped, whole, complete, keep, zero_weight)


def _is_numpy(column: Column) -> bool:
    """Whether the values lie in NumPy's memory. A frame's deep copy still shares Arrow's."""
    base = column.values
    while isinstance(base.base, np.ndarray):
        base = base.base
    return base.base is None


def option_column(frame: pd.DataFrame, option: str, value: object) -> Column:
    """The values of an option that takes a column's name, or one value for each row."""
    if isinstance(value, str):
        return read_columns(frame, [value])[value]
    series = as_series(value, option)
    if len(series) != len(frame):
        raise OrdfitError(
            f"{option} has {len(series):,} values, but the data have {len(frame):,} rows. "
            "Give one for each row, or a column's name."
        )
    shuffled = isinstance(value, pd.Series) and not series.index.equals(frame.index)
    if shuffled and series.index.isin(frame.index).all():
        raise OrdfitError(
            f"{option} has the data's index in another order. Put it in the data as a column and "
            "give its name, or pass .to_numpy() to match by position."
        )
    return read_column(series, option)


def _has_weight(option: str, column: Column, rows: Bools, index: pd.Index) -> Bools:
    weights = column.take(rows).numbers()
    bad = (weights < 0) | np.isinf(weights)
    if bad.any():
        source = "" if column.name == option else f" ({column.name!r})"
        raise OrdfitError(
            f"{option}{source} must be finite and not negative, but are {label(weights[bad][0])} "
            f"in {first_row(bad, index[rows])}. Correct them; a weight of 0 leaves a row out."
        )
    return weights > 0


def _no_rows_message(dropped: Dropped) -> str:
    counts = sorted(dropped.by_column.items(), key=lambda item: -item[1])
    reasons = [f"{name!r} is missing in {count:,}" for name, count in counts]
    if dropped.zero_weight:
        reasons.append(f"the weight is 0 in {dropped.zero_weight:,}")
    return (
        f"No usable rows are left of {dropped.missing + dropped.zero_weight:,}: "
        f"{listing(reasons)}. Check how those columns were read, or leave them out of the model."
    )
