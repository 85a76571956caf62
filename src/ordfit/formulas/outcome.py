"""The left side of a formula: a column, perhaps inside R's `factor()` or `as.integer()`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.arrays import Ints
from ordfit.data import Response
from ordfit.data.columns import Column
from ordfit.data.labels import Values, shown
from ordfit.data.precision import as_typed, typed_items
from ordfit.data.response import settle_response
from ordfit.data.rows import UsableRows
from ordfit.errors import OrdfitError, refusal
from ordfit.formulas.evaluation import Evaluator
from ordfit.formulas.formula import Formula
from ordfit.formulas.functions import FACTOR_FUNCTIONS, arguments, conversions
from ordfit.formulas.syntax import Node, parse
from ordfit.messages import Message

_SEQUENCES = (list, tuple, np.ndarray, pd.Series, pd.Index)


def read_response(
    formula: Formula, rows: UsableRows, levels: object, reverse: bool, cautions: list[Message]
) -> tuple[Response, Ints]:
    """The response's categories, and each row's place among them."""
    name, index = str(formula.response), rows.frame.index
    column, used = rows.columns[name], len(index)
    if isinstance(levels, _SEQUENCES):
        levels = typed_items(levels)
    if rows.zero_weight is not None and levels is None and column.kind != "ordered":
        spare = _zero_weight_levels(column, rows.zero_weight)
        column = replace(column, values=np.append(column.values, spare))
        index = index.append(index[:1].repeat(len(spare)))
    if formula.conversion is not None:
        column, levels = _convert(parse(formula.conversion), column, index, levels, cautions)
    response, y = settle_response(column, index, levels, reverse, cautions)
    return response, y[:used]


def _zero_weight_levels(used: Column, zero_weight: Column) -> Values:
    """Answers found only in rows of weight 0, except those that look like missing-value codes."""
    known = np.unique(used.values)
    spare = np.setdiff1d(zero_weight.values, known)
    if not len(spare) or len(known) + len(spare) > limits.DISCRETE_CATEGORIES:
        return spare[:0]

    def doubt(values: Values) -> int:
        said: list[Message] = []
        try:
            settle_response(
                replace(used, values=values), pd.RangeIndex(len(values)), None, False, said
            )
        except OrdfitError:
            return 2
        return int(bool(said))

    before = doubt(known)
    if doubt(np.append(known, spare)) <= before:
        return spare
    return spare[[doubt(np.append(known, value)) <= before for value in spare]]


def _convert(
    tree: Node, column: Column, index: pd.Index, levels: object, cautions: list[Message]
) -> tuple[Column, object]:
    """The column after the calls around it, from the inside out, and its declared levels."""
    calls = conversions(tree)[1]
    if levels is not None and any("levels" in arguments(call) for call in calls):
        raise refusal(
            "Both {levels=} and {terms} list the levels. Keep one of them.", terms=tree.label
        )
    constants, is_factor = Evaluator({}, index, {}), False
    for call in calls:
        given, to_numbers = arguments(call), call.text in ("as.integer", "as.numeric")
        if "levels" in given:
            levels = constants.listed(given["levels"]).tolist()
        if to_numbers and column.levels is None and not is_factor:
            if call.text == "as.integer" and column.values.dtype.kind == "f":
                column = replace(column, values=np.trunc(as_typed(column.values)))
        elif to_numbers or "labels" in given:
            response, codes = settle_response(column, index, levels, False, cautions)
            if not to_numbers:
                names = constants.listed(given["labels"])
            elif is_factor or response.levels.dtype == object:
                names = np.arange(1, len(response.levels) + 1)
            else:
                names = response.levels * 1
                names = np.trunc(names) if call.text == "as.integer" else names
            column, levels = _renamed(call, response, codes, names)
        if call.text != "I":
            is_factor = call.text in FACTOR_FUNCTIONS
    return column, levels


def _renamed(call: Node, response: Response, codes: Ints, names: Values) -> tuple[Column, object]:
    """The response relabelled with `names`. Adjacent levels with one name are merged."""
    if len(names) != len(response.levels):
        raise OrdfitError(
            f"{call.label} has {len(names)} labels for {len(response.levels)} levels. Give one "
            "for each, and list the levels if nobody chose some of them."
        )
    places, merged = pd.factorize(names)
    if (back := np.diff(places) < 0).any():
        raise OrdfitError(
            f"{call.label} gives the label {shown(names[1:][back][0])} to levels that are not "
            "neighbours, so the labels have no order. List the levels from lowest to highest."
        )
    column = Column(response.name, "ordered", places.astype(np.int32)[codes], merged)
    return column, merged.tolist()
