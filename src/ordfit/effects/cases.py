"""The rows that a quantity is taken on: their subgroups, their weights, and what is set on them."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.rows import Rows
from ordfit.data.columns import Column, as_series, read_column, read_columns
from ordfit.data.labels import Values
from ordfit.effects.predictors import Predictors, Setting, frame_values
from ordfit.errors import OrdfitError
from ordfit.formulas.groups import cross
from ordfit.prediction.rowwise import group_codes
from ordfit.record.form import Form
from ordfit.record.sample import case_weights

Places = NDArray[np.intp]


class Move(NamedTuple):
    """A change to one predictor on every row."""

    name: str
    kind: Literal["set", "add", "nudge", "nudge_relative"]
    """A nudge is one side of a central difference; the second kind shrinks near zero."""
    amount: float


Scenario = tuple[Move, ...]


def cell_codes(columns: Iterable[Values], count: int) -> Places:
    """A number for each of `count` rows, the same for rows that agree in all columns."""
    cell = np.zeros(count, dtype=np.intp)
    for column in columns:
        codes, found = pd.factorize(column)
        cell, cells = pd.factorize(cell * len(found) + codes)
        if len(cells) == count:
            break
    return cell


def _moved(x: Floats, move: Move) -> tuple[Floats, Floats | float]:
    """The new values, and what the rows' weights are divided by."""
    if move.kind == "add":
        return x + move.amount, 1.0
    if move.kind == "nudge":
        return x + move.amount, 2 * abs(move.amount)
    step = move.amount * np.where(x > 0, np.clip(1e-4 * x / abs(move.amount), 1e-8, 1.0), 1.0)
    return x + step, np.abs((x + step) - (x - step))


@dataclass(frozen=True, eq=False)
class Cases:
    """Every row is crossed with every combination of `settings`."""

    predictors: Predictors
    form: Form
    """The fit's, or one with narrower location columns."""
    index: pd.Index
    columns: Mapping[str, Column]
    """The predictors that stay as observed."""
    codes: list[Ints]
    settings: Mapping[str, Setting]
    weights: Floats
    subgroup: Ints
    """Of each row in turn, in rising order."""
    order: Places | None = None
    """Which of the rows in `index`, `columns` and `codes` are used, if not all as they come."""

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def combinations(self) -> int:
        return math.prod(len(setting.values) for setting in self.settings.values())

    def merged(self) -> tuple["Cases", Places]:
        """The cases with identical rows as one, and the new place of each."""
        order = np.arange(len(self)) if self.order is None else self.order
        columns = (*(column.values for column in self.columns.values()), *self.codes)
        pattern = cell_codes(chain([self.subgroup], (own[order] for own in columns)), len(self))
        if pattern.max() == len(self) - 1:
            return self, np.arange(len(self))
        _, first, places = np.unique(pattern, return_index=True, return_inverse=True)
        weights = np.bincount(places, self.weights).astype(float)
        return replace(
            self, order=order[first], weights=weights, subgroup=self.subgroup[first]
        ), places

    def rows(self, scenario: Scenario, block: slice, combinations: slice) -> tuple[Rows, pd.Index]:
        """Each row of `block` under each of `combinations`, weighted by its share of the row."""
        tried = np.arange(combinations.start, combinations.stop)
        places: Any = block if self.order is None else self.order[block]
        if len(tried) > 1:
            places = np.repeat(np.r_[places], len(tried))
        index, columns = self.index[places], {n: c.take(places) for n, c in self.columns.items()}
        shares, repeats = np.ones(len(tried)), block.stop - block.start
        for name, setting in self.settings.items():
            tried, own = np.divmod(tried, len(setting.values))
            shares *= setting.shares[own]
            columns[name] = self.predictors.column(name, np.tile(setting.values[own], repeats))
        weights = np.tile(shares, repeats)
        for move in scenario:
            if move.kind == "set":
                values = np.full(len(index), move.amount)
            else:
                values, width = _moved(columns[move.name].numbers(), move)
                weights /= width
            columns[move.name] = self.predictors.column(move.name, values)
        form, codes = self.form, [codes[places] for codes in self.codes]
        return form.rows(form.blueprint.matrices(columns, index, codes), None, weights), index


class Observed(NamedTuple):
    """Complete rows, before any predictor is set."""

    frame: pd.DataFrame
    weights: Floats | None
    columns: dict[str, Column]
    dropped: int


def _row_weights(frame: pd.DataFrame, given: object) -> Floats:
    if isinstance(given, str):
        column = read_columns(frame, [given])[given]
    else:
        column = read_column(as_series(given, "weights"), "weights")
    weights = column.numbers() if column.missing is None else np.full(1, np.nan)
    if (
        len(weights) != len(frame)
        or not np.isfinite(weights).all()
        or weights.min() < 0
        or not weights.any()
    ):
        raise OrdfitError(
            f"weights must hold a number for each of the {len(frame):,} rows: none missing or "
            "negative, and not all 0."
        )
    return weights


def observe(
    predictors: Predictors, frame: pd.DataFrame | None, names: Collection[str], weights: object
) -> Observed:
    """The rows of `frame`, or else the fitted rows, that have all the columns `names`."""
    counts = None
    if frame is None:
        design = predictors.fit.fitted_design("Without newdata, this call")
        frame, counts = design.frame, case_weights(design)
    if not len(frame):
        raise OrdfitError("newdata has no rows.")
    if weights is not None:
        counts = _row_weights(frame, weights)
    columns, keep = predictors.read(frame, names), np.ones(len(frame), dtype=bool)
    for column in columns.values():
        if column.missing is not None:
            keep &= ~column.missing
            if not keep.any():
                raise OrdfitError(f"No row is complete: those left all lack {column.name!r}.")
    if keep.all():
        return Observed(frame, counts, columns, 0)
    columns = {name: column.take(keep) for name, column in columns.items()}
    return Observed(
        frame[keep], None if counts is None else counts[keep], columns, int((~keep).sum())
    )


def subgroups(
    predictors: Predictors, observed: Observed, by: list[str]
) -> tuple[Ints, pd.DataFrame]:
    """Each row's subgroup, and a row of labels for each subgroup."""
    if not by:
        return np.zeros(len(observed.frame), dtype=np.int32), pd.DataFrame(index=range(1))
    coded = [
        own.coded() for own in predictors.fit.form.blueprint.columns(observed.frame, by).values()
    ]
    codes, cells = cross(coded)
    labels = {
        name: frame_values(Column(name, "categorical", cell, values))
        for name, cell, (_, values) in zip(by, cells, coded, strict=True)
    }
    return codes, pd.DataFrame(labels)


def make_cases(
    predictors: Predictors,
    observed: Observed,
    subgroup: Ints,
    settings: Mapping[str, Setting],
    local: list[str],
    random: str,
) -> Cases:
    """Weights add up to one in each subgroup, and the predictors `local` are at its means."""
    index, weights = observed.frame.index, observed.weights
    weights = np.ones(len(index)) if weights is None else weights
    sums = np.bincount(subgroup, weights)
    if not sums.all():
        raise OrdfitError(
            "A subgroup's weights are all 0, so it has no average. Leave its rows out."
        )
    weights = weights / sums[subgroup]
    columns = {
        name: predictors[name].conform(column, index)
        for name, column in observed.columns.items()
        if name in predictors.names and name not in settings
    }
    for name in local:
        means = np.bincount(subgroup, weights * columns[name].numbers()).astype(float)
        columns[name] = predictors.column(name, means[subgroup])
    codes = group_codes(predictors.fit, observed.frame, random)
    cases = Cases(
        predictors, predictors.fit.form, index, columns, codes, settings, weights, subgroup
    )
    if len(sums) == 1:
        return cases
    order = np.argsort(subgroup, kind="stable")
    return replace(cases, weights=weights[order], subgroup=subgroup[order], order=order)
