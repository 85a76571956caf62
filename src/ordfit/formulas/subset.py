"""The rows that `subset=` chooses, by an expression of the formula language or by a mask."""

import numpy as np
import pandas as pd

from ordfit.arrays import Bools, Floats
from ordfit.data.columns import Column, read_columns
from ordfit.data.rows import complete_rows, option_column
from ordfit.errors import OrdfitError, refusal
from ordfit.formulas.evaluation import Evaluator, unwrap
from ordfit.formulas.functions import check_calls
from ordfit.formulas.syntax import Node, parse

_COMPARISONS = {"==", "!=", "<", ">", "<=", ">="}
_UNKNOWN = 0.5
"""Between false and true, so that `&` is a minimum and `|` a maximum, as they treat R's NA."""


def chosen_rows(frame: pd.DataFrame, subset: object) -> Bools | None:
    """Where `subset` is true. A row is outside it if missing values leave that open."""
    if subset is None:
        return None
    if isinstance(subset, str) and subset not in frame:
        truth = _truth(frame, subset, _parsed(subset))
    else:
        column = option_column(frame, "subset", subset)
        known = complete_rows([column], len(frame))
        truth = _spread(column.take(known), known)
    if len(frame) and truth.max() < 1:
        raise refusal("{subset=} is true in none of the {total:,} rows.", total=len(frame))
    return np.asarray(truth == 1)


def _parsed(expression: str) -> Node:
    try:
        return parse(expression)
    except OrdfitError as error:
        raise refusal(
            "{subset=} takes a condition such as \"age >= 18 & wave == 'b'\", with &, | and ! for "
            "and, or and not. {reason}",
            reason=error.message,
        ) from None


def _truth(frame: pd.DataFrame, source: str, node: Node) -> Floats:
    node = unwrap(node)
    if node.kind == "chain" and node.text in ("&", "|", "||"):
        sides = [_truth(frame, source, child) for child in node.children]
        return np.asarray((np.min if node.text == "&" else np.max)(sides, axis=0))
    if (node.kind, node.text) == ("unary", "!"):
        return 1 - _truth(frame, source, node.children[0])
    if node.kind == "chain" and node.text in _COMPARISONS and len(node.signs) > 1:
        raise refusal(
            "{subset=} has two comparisons in a row, in {text}. Join them with &, as in "
            '"age >= 18 & age < 65".',
            text=node.label,
        )
    columns = read_columns(frame, node.variables)
    known = complete_rows(columns.values(), len(frame))
    if (node.kind, node.text) == ("call", "is.na"):
        return np.where(known, 0.0, 1.0)
    check_calls(source, node)
    if not known.any():
        return np.full(len(frame), _UNKNOWN)
    complete = {name: column.take(known) for name, column in columns.items()}
    truth = _spread(Evaluator(complete, frame.index[known], {}).column(node), known)
    return np.floor(truth) if node.signs == ("%in%",) else truth


def _spread(column: Column, known: Bools) -> Floats:
    """The truth of a column, which has values on the `known` rows."""
    if column.kind != "boolean" and not np.isin(column.coded()[1], (0, 1)).all():
        raise refusal(
            "{subset=} must be true or false in each row, and {text} is not. Write a comparison, "
            'such as "age >= 18".',
            text=column.name if column.name != "subset" else "this one",
        )
    truth = np.full(len(known), _UNKNOWN)
    truth[known] = column.numbers()
    return truth
