"""The raw predictors: what each was when fitted, and new data held to the same."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ordfit.arrays import Ints
from ordfit.data.columns import Column
from ordfit.data.labels import Level, Values, as_values, match, shown
from ordfit.data.precision import as_typed
from ordfit.data.screening import finite_range, first_row
from ordfit.errors import refusal, suggestion


@dataclass(frozen=True)
class Variable:
    """A column that the predictors read: a number, or a factor with its `levels`."""

    name: str
    levels: tuple[Level, ...] = ()

    @property
    def numeric(self) -> bool:
        """False for a factor, and so for numbers that are used only through `factor()`."""
        return not self.levels

    def in_order(self, column: Column) -> Column:
        """A factor's column with its values in the order of `levels`, and any others after them."""
        if self.numeric:
            return column
        present = column.present
        codes, found = column.take(present).coded()
        places = match(found, as_values(self.levels))
        order = np.argsort(np.where(places < 0, len(self.levels), places), kind="stable")
        if (np.diff(order) > 0).all():
            return column
        values = np.full(len(column.values), -1, dtype=np.int32)
        values[present] = np.argsort(order)[codes]
        return replace(column, kind="categorical", values=values, levels=found[order])

    def conform(self, column: Column, index: pd.Index) -> Column:
        """A column as codes into the fitted levels, or as finite numbers as they were typed."""
        column = self.check(column, index)
        short = column.values.dtype.kind == "f" and column.values.itemsize < 8
        return replace(column, values=as_typed(column.values)) if short else column

    def check(self, column: Column, index: pd.Index) -> Column:
        """A column of new data, as codes into the fitted levels or as finite numbers."""
        if column.missing is not None:
            raise refusal(
                "{name!r} is missing in {row} of the new data. Fill it in, or leave such rows out.",
                name=self.name,
                row=first_row(column.missing, index),
            )
        if self.levels:
            levels = as_values(self.levels)
            return Column(self.name, "categorical", recode(column, levels, index), levels)
        if column.levels is not None:
            column = Column(self.name, "number", column.numbers())
        finite_range(column, index)
        return column


def recode(column: Column, levels: Values, index: pd.Index) -> Ints:
    """A complete column as codes into the fitted `levels`."""
    if column.levels is not None and column.levels.tolist() == levels.tolist():
        return column.values
    codes, found = column.coded()
    places = match(found, levels)
    if (places < 0).any():
        unseen = int(places.argmin())
        raise refusal(
            "{name!r} is {value} in {row}, a level that the model was not fitted to. {detail}",
            name=column.name,
            value=shown(found[unseen]),
            row=first_row(codes == unseen, index),
            detail=suggestion(found[unseen], levels.tolist()),
        )
    return places[codes]
