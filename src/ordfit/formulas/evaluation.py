"""The value of a piece of a formula, such as `log(age)` or `I(group == "a")`, on rows of data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.data.columns import Column
from ordfit.data.labels import Values, as_values, label, match, shown
from ordfit.data.precision import as_typed
from ordfit.data.screening import COUNT_DAYS, name_cells, stray_words
from ordfit.errors import OrdfitError, refusal, suggestion
from ordfit.formulas import bases
from ordfit.formulas.functions import LISTS, MATHS, OPERATORS, SUMMARIES, arguments, round_like_r
from ordfit.formulas.syntax import TRUTHS, Node

Constants = dict[str, tuple[float, ...]]
"""What calls such as `scale(x)` and `mean(x)` learnt from the fitted rows, by their text."""


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Evaluates expressions on complete columns, learning any missing `constants` from them."""

    columns: Mapping[str, Column]
    index: pd.Index
    constants: Constants
    weights: Floats | None = None

    def column(self, node: Node) -> Column:
        """The piece's value on each row: finite numbers, booleans or labels."""
        node = unwrap(node)
        if node.kind == "name":
            return self.columns[node.text]
        with np.errstate(all="ignore"):
            values = self.value(node)
        if values.ndim == 0:
            raise OrdfitError(f"{node.label} is the same in every row. Leave it out.")
        if values.dtype == bool:
            return Column(node.label, "boolean", values.astype(np.int32), np.array([False, True]))
        if values.dtype == object:
            codes, levels = pd.factorize(values, sort=True)
            return Column(node.label, "text", codes.astype(np.int32), levels)
        return Column(node.label, "number", self.finite(node, values))

    def finite(self, node: Node, values: Floats) -> Floats:
        """Return `values`, or raise an error that names the first row where one is not finite."""
        if np.isfinite(values).all():
            return values
        row = int(np.atleast_2d(np.isfinite(values)).all(axis=0).argmin())
        inputs = [self.columns[name].take(slice(row, row + 1)) for name in node.variables]
        cells = ", ".join(f"{column.name} is {shown(column.coded()[1][0])}" for column in inputs)
        raise refusal(
            "{terms} is infinite or undefined in {row}{detail}. Change the transform, or leave "
            "such rows out.",
            terms=node.label,
            row=f"row {shown(self.index[row])}",
            detail=f", where {cells or 'it is first used'}",
        )

    def value(self, node: Node) -> Values:
        """One value for each row, or a single one for all."""
        node = unwrap(node)
        match node.kind:
            case "name":
                column = self.columns[node.text]
                if column.levels is None:
                    return as_typed(column.values)
                return column.levels[column.values]
            case "number":
                return np.array(float(node.text))
            case "truth":
                return np.array(TRUTHS[node.text])
            case "text":
                return np.array(node.text, dtype=object)
            case "unary" if node.text != "~":
                operand = self.numbers(node.children[0])
                if node.text == "!":
                    return np.asarray(self.finite(node.children[0], operand) == 0)
                return np.asarray(-operand if node.text == "-" else operand)
            case "chain":
                return np.asarray(self._chain(node))
            case "call" if node.text not in LISTS:
                return np.asarray(self._call(node))
        raise OrdfitError(f"{node.label} cannot be part of a calculation.")

    def numbers(self, node: Node) -> Floats:
        """The value as floats, with booleans as 0 and 1."""
        values = self.value(node)
        if values.dtype == object:
            if node.kind == "name":
                _explain_labels(self.columns[node.text], self.index)
            raise refusal(
                "{terms} holds text, such as {value}, where the formula needs numbers. Convert "
                "the column, or correct its cells.",
                terms=node.label,
                value=shown(values.flat[0]),
            )
        return values.astype(np.float64, copy=False)

    def number_column(self, node: Node) -> Floats:
        """A finite number for each row."""
        with np.errstate(all="ignore"):
            values = self.numbers(node)
        return self.finite(node, np.broadcast_to(values, len(self.index)))

    def listed(self, node: Node) -> Values:
        """The constants in `c(1, 2)`, `1:5`, `seq(0, 10, 5)`, `rev(1:5)` or a single value."""
        if node.kind == "call" and node.text == "c":
            return as_values(item for child in node.children for item in self.listed(child))
        if node.kind == "call" and node.text == "rev":
            return self.listed(node.children[0])[::-1]
        if node.kind == "call" and node.text == "seq":
            return self._sequence(node, arguments(node))
        if node.kind == "chain" and node.signs == (":",):
            return self._sequence(node, dict(zip(("from", "to"), node.children, strict=True)))
        with np.errstate(all="ignore"):
            values = self.value(node)
        if values.ndim:
            raise OrdfitError(f"{node.label} must be a constant here, not a column.")
        return (values if values.dtype != float else self.finite(node, values)).reshape(1)

    def _sequence(self, node: Node, given: Mapping[str, Node]) -> Floats:
        first, last = self.single(given["from"]), self.single(given["to"])
        step = self.single(given["by"]) if "by" in given else 1.0 if last >= first else -1.0
        if step == 0 or not 0 <= (steps := (last - first) / step) <= 1e6:
            raise OrdfitError(f"{node.label} must reach its end within a million steps.")
        numbers = first + step * np.arange(int(steps + 1e-10) + 1)
        return numbers if step.is_integer() else np.array([float(f"{x:.15g}") for x in numbers])

    def single(self, node: Node) -> float:
        """An argument that is one number, or TRUE or FALSE."""
        values = self.listed(node)
        if len(values) != 1 or values.dtype == object:
            raise OrdfitError(f"{node.label} must be one number here.")
        return float(values[0])

    def _chain(self, node: Node) -> Values:
        first, last = node.children[0], node.children[-1]
        if node.signs == ("%in%",):
            return self._among(first, self.listed(last))
        if node.signs in (("==",), ("!=",)) and "text" in (first.kind, last.kind):
            subject, text = (first, last) if last.kind == "text" else (last, first)
            return np.asarray(self._among(subject, self.listed(text)) == (node.text == "=="))
        if node.signs in (("==",), ("!=",)) and self.value(first).dtype == object:
            return OPERATORS[node.text](self.value(first), self.value(last))
        result = self.numbers(first)
        for sign, child in zip(node.signs, node.children[1:], strict=True):
            if sign not in OPERATORS:
                raise OrdfitError(f"{sign} cannot be used inside a function, as in {node.label}.")
            left, right = result.astype(np.float64, copy=False), self.numbers(child)
            result = np.asarray(OPERATORS[sign](left, right))
            if result.dtype == bool:
                # A comparison would hide an undefined operand.
                self.finite(first, left)
                self.finite(child, right)
        return result

    def _among(self, subject: Node, wanted: Values) -> Values:
        column = self.column(subject)
        codes, levels = column.coded() if column.levels is None else (column.values, column.levels)
        hits = match(levels, wanted) >= 0
        if not hits.any() and column.kind != "number" and unwrap(subject).kind == "name":
            hint = suggestion(wanted[0], levels.tolist())
            raise OrdfitError(f"{column.name!r} is never {shown(wanted[0])}. {hint}")
        return np.asarray(hits[codes])

    def _call(self, node: Node) -> Values:
        given = arguments(node)
        if node.text == "ifelse":
            test = self.finite(given["test"], self.numbers(given["test"]))
            yes, no = self.value(given["yes"]), self.value(given["no"])
            if (yes.dtype == object) != (no.dtype == object):
                raise OrdfitError(f"{node.label} must give either numbers or text, not both.")
            return np.where(test != 0, yes, no)
        if node.text in (*SUMMARIES, "scale", "center") and node.label not in self.constants:
            self.constants[node.label] = in_range(node, self._learn(node, given))
        if node.text in SUMMARIES:
            return np.array(self.constants[node.label][0])
        if node.text in MATHS:
            return MATHS[node.text](self.numbers(given["x"]))
        match node.text:
            case "scale" | "center":
                centre, unit = self.constants[node.label]
                return (self.numbers(given["x"]) - centre) / unit
            case "log":
                unit = np.log(self.single(given["base"])) if "base" in given else 1.0
                return np.log(self.numbers(given["x"])) / unit
            case "round":
                digits = np.clip(self.single(given["digits"]), -99, 99) if "digits" in given else 0
                return round_like_r(self.numbers(given["x"]), int(digits))
            case "pmin" | "pmax":
                choose = np.minimum if node.text == "pmin" else np.maximum
                return np.asarray(choose(self.numbers(given["x"]), self.numbers(given["y"])))
        raise OrdfitError(f"{node.label} must stand by itself in a term, not inside a function.")

    def _learn(self, node: Node, given: Mapping[str, Node]) -> tuple[float, ...]:
        x, weights = self.number_column(given["x"]), self.weights
        centre = bases.mean(x, weights)
        match node.text:
            case "mean":
                return (centre,)
            case "center":
                return centre, 1.0
            case "sd":
                return (bases.spread(x, centre, weights),)
            case "median":
                return (float(bases.quantiles(x, np.array([0.5]), weights)[0]),)
            case "min" | "max":
                return (float(x.min() if node.text == "min" else x.max()),)
        if x.min() == x.max():
            raise refusal(
                "{name} is {value} in every row, so {terms} is undefined. Leave it out.",
                name=given["x"].label,
                value=label(x[0]),
                terms=node.label,
            )
        centre = self._setting(given.get("center"), on=centre, off=0.0)
        unit = self._setting(given.get("scale"), on=bases.spread(x, centre, weights), off=1.0)
        return centre, unit

    def _setting(self, node: Node | None, on: float, off: float) -> float:
        """An argument of `scale`, which is TRUE, FALSE or the number to use."""
        if node is None or node.kind == "truth":
            return on if node is None or self.single(node) else off
        return self.single(node)


def _explain_labels(column: Column, index: pd.Index) -> None:
    """Refuse a column where numbers are needed, if its kind shows how to get them."""
    name = column.name
    if column.kind == "date":
        raise OrdfitError(f"{name!r} holds dates or times. {COUNT_DAYS}")
    if words := stray_words(column)[0]:
        raise OrdfitError(name_cells(column, words, index))
    if column.kind == "ordered":
        raise OrdfitError(
            f"{name!r} holds ordered labels, where the formula needs numbers. Make a column of "
            f"their ranks, as in Python with data[{name!r}].cat.codes.replace(-1, np.nan) + 1."
        )


def in_range(node: Node, constants: tuple[float, ...]) -> tuple[float, ...]:
    """Return the `constants` learnt for `node`, or raise an error if they overflowed."""
    if not np.isfinite(constants).all():
        raise OrdfitError(f"The numbers in {node.label} are too large. Give them a larger unit.")
    return constants


def unwrap(node: Node) -> Node:
    """`node` without the brackets and `I()` around it."""
    while node.kind == "brackets" or (node.kind, node.text) == ("call", "I"):
        node = node.children[0]
    return node
