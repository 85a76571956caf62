"""The column `thresholds_by`, which is a factor in every formula of its model."""

from collections.abc import Mapping

import pandas as pd

from ordfit.data.columns import Column
from ordfit.data.screening import finite_range
from ordfit.errors import refusal, suggestion
from ordfit.formulas.components import Component, declared_factor
from ordfit.formulas.formula import Formula, Term
from ordfit.formulas.syntax import quote


def item_column(thresholds_by: object, frame: pd.DataFrame) -> tuple[str, ...]:
    """The column's name, if there is one."""
    if thresholds_by is None:
        return ()
    if not isinstance(thresholds_by, str) or thresholds_by.lstrip().startswith("~"):
        raise refusal("Give the name of one column, as in {thresholds_by='item'}.")
    if thresholds_by not in (names := [*map(str, frame.columns), *frame.index.names]):
        raise refusal(
            "{thresholds_by=name} is no column. {hint}",
            name=thresholds_by,
            hint=suggestion(thresholds_by, filter(None, names)),
        )
    return (thresholds_by,)


def as_factor(column: Column, index: pd.Index) -> Column:
    """Items that are numbered 1, 2, 3 have no more of a trend than named ones."""
    if column.levels is not None:
        return column
    if column.kind == "number":
        finite_range(column, index)
    return Column(column.name, "categorical", *column.coded())


def item_effects(
    thresholds_by: str | None, nominal: Formula, components: Mapping[str, Component]
) -> tuple[Term, ...]:
    """The items' main effect, in each way that the formulas write that factor."""
    if thresholds_by is None:
        return ()
    for term in nominal.terms:
        if thresholds_by in term.variables:
            raise refusal(
                "With {thresholds_by=name}, the thresholds and every nominal effect already differ "
                "between the levels of {name!r}. Take {terms} out of {nominal=}.",
                name=thresholds_by,
                terms=term.label,
            )
    written = (quote(thresholds_by), f"`{thresholds_by}`")
    return tuple(
        Term((text,))
        for text in components
        if text in written or declared_factor(text) == thresholds_by
    )
