"""The factors of a product such as `a:b`: numeric columns, bases and categorical predictors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ordfit import limits
from ordfit.arrays import Floats
from ordfit.data.bands import band_order
from ordfit.data.labels import Level, Values, as_values, label, match, shown
from ordfit.data.screening import check_magnitude
from ordfit.errors import OrdfitError, listing, refusal
from ordfit.formulas.bases import Polynomial, Spline, spaced_knots
from ordfit.formulas.contrasts import (
    STEPS,
    Contrast,
    find_level,
    indicators,
    make_contrast,
    step_contrast,
)
from ordfit.formulas.evaluation import Evaluator, in_range, unwrap
from ordfit.formulas.functions import BASES, FACTOR_FUNCTIONS, arguments
from ordfit.formulas.syntax import Node, parse
from ordfit.formulas.variables import recode


@dataclass(frozen=True)
class Component:
    """One factor of a term, with what it learnt from the fitted rows."""

    text: str
    basis: Polynomial | Spline | None = None
    levels: tuple[Level, ...] = ()
    contrast: Contrast | None = None

    @property
    def monotonic(self) -> bool:
        """Whether it is `mo(x)`, whose columns are the steps from each level to the next."""
        return self.contrast is not None and self.contrast.scheme in STEPS

    @property
    def span(self) -> int:
        """Of `mo(x)`: the range of its whole numbers, or else how many steps it has."""
        if self.contrast is not None and self.contrast.scheme == STEPS[True]:
            return int(self.levels[-1]) - int(self.levels[0])
        return len(self.levels) - 1

    @property
    def coding(self) -> Floats:
        """A factor's columns at each of its levels, with shape (columns, levels)."""
        assert self.contrast is not None
        return self.contrast(np.arange(len(self.levels), dtype=np.int32)).astype(float)

    def names(self, in_full: bool) -> tuple[str, ...]:
        """The labels of its columns; `in_full` gives a factor one for every level."""
        node = parse(self.text)
        stem = node.text if node.kind == "name" else self.text
        if self.contrast is not None:
            endings = (indicators(self.levels) if in_full else self.contrast).names
            if isinstance(self.levels[0], bool) and (in_full or self.contrast.scheme != "custom"):
                endings = tuple(ending.upper() for ending in endings)  # TRUE, as in R.
        elif self.basis is not None and self.basis.width > 1:
            endings = tuple(map(str, range(1, self.basis.width + 1)))
        else:
            return (stem,)
        return tuple(f"{stem}[{ending}]" for ending in endings)

    def width(self, in_full: bool) -> int:
        """The number of its columns."""
        if self.contrast is not None:
            return len(self.levels if in_full else self.contrast.names)
        return 1 if self.basis is None else self.basis.width

    def columns(self, rows: Evaluator, in_full: bool) -> Values:
        """Its columns on `rows`, with shape (columns, rows)."""
        node = parse(self.text)
        if self.contrast is not None:
            codes = recode(rows.column(subject(node)), as_values(self.levels), rows.index)
            return (indicators(self.levels) if in_full else self.contrast)(codes)
        if self.basis is None:
            return rows.column(node).numbers()[None]
        x = rows.number_column(arguments(unwrap(node))["x"])
        with np.errstate(all="ignore"):
            return rows.finite(node, self.basis(x))


def _declares_factor(node: Node) -> bool:
    return node.kind == "call" and node.text in (*FACTOR_FUNCTIONS, "relevel", "mo")


def subject(node: Node) -> Node:
    """The `x` of `factor(x)` or `relevel(factor(x), "b")`. Any other expression is returned."""
    node = unwrap(node)
    return subject(arguments(node)["x"]) if _declares_factor(node) else node


def declared_factor(text: str) -> str | None:
    """The column that `text` turns into a factor, if it is like `factor(x)`."""
    node = unwrap(parse(text))
    return subject(node).text if _declares_factor(node) and subject(node).kind == "name" else None


def listed_order(text: str, rows: Evaluator) -> Values | None:
    """The levels in use, in the order that `text` lists, if it is like `factor(x, levels)`."""
    node = unwrap(parse(text))
    while _declares_factor(node):
        if "levels" in arguments(node):
            return _levels(node, rows)
        node = unwrap(arguments(node)["x"])
    return None


def learn_component(text: str, rows: Evaluator, choice: object) -> Component:
    """Settle a component's levels or basis. `choice` is its contrast, should it be a factor."""
    node = unwrap(parse(text))
    if node.kind == "call" and node.text in BASES:
        return Component(text, basis=_learn_basis(node, rows))
    if not _declares_factor(node) and (column := rows.column(node)).levels is None:
        check_magnitude(column)
        return Component(text)
    levels = _levels(node, rows)
    if len(levels) < 2:
        raise refusal(
            "{terms} is {value} in every usable row, so its effect cannot be estimated. Leave it "
            "out of the model.",
            terms=text,
            value=shown(levels[0]),
        )
    if (node.kind, node.text) == ("call", "mo"):
        return Component(text, None, tuple(levels.tolist()), _steps(node, rows, levels))
    if len(levels) > limits.COLUMNS:
        raise OrdfitError(
            f"{text} has {len(levels):,} levels; the limit is {limits.COLUMNS:,} columns. "
            f"If it names participants or items, write (1 | {subject(node).label})."
        )
    return Component(text, None, tuple(levels.tolist()), make_contrast(text, levels, choice))


def _are_rising_bands(levels: Values) -> bool:
    """Whether the levels are bands in their order, with no other answer after them."""
    labels = list(map(label, levels.tolist()))
    return band_order(labels) == labels and any(map(str.isdigit, labels[-1]))


def _steps(node: Node, rows: Evaluator, levels: Values) -> Contrast:
    """The columns of `mo(x)`, if its levels have an order and are few enough."""
    inner, column = unwrap(arguments(node)["x"]), rows.column(subject(node))
    name, declared = subject(node).label, _declares_factor(inner)
    listed = declared and "levels" in arguments(inner)
    unranked = column.kind in ("text", "categorical") and not _are_rising_bands(levels)
    if not listed and (unranked or (declared and inner.text == "relevel")):
        raise refusal(
            "{terms} needs levels that have an order, and those of {name!r} have none. Make the "
            "column an ordered categorical, or list them from lowest to highest, as in "
            'mo(ordered({name}, levels = c("low", "middle", "high"))).',
            terms=node.label,
            name=name,
        )
    units = column.kind == "number" and not declared
    if units and (levels % 1).any():
        raise refusal(
            "{terms} needs whole numbers or ordered levels, and {name!r} holds {value}. Write "
            "mo(ordered({name})) to take each value as a level, or ns({name}, 3) for a curve.",
            terms=node.label,
            name=name,
            value=shown(levels[(levels % 1).argmax()]),
        )
    if len(levels) > limits.MONOTONIC_LEVELS:
        raise OrdfitError(
            f"{node.label} has {len(levels):,} levels; the limit is {limits.MONOTONIC_LEVELS}. "
            f"Cut it into bands, or write ns({name}, 3) for a smooth curve."
        )
    return step_contrast(node.label, levels, units)


def _levels(node: Node, rows: Evaluator) -> Values:
    if not _declares_factor(node):
        return rows.column(node).coded()[1]
    given = arguments(node)
    levels = _levels(unwrap(given["x"]), rows)
    if "ref" in given:
        wanted = rows.listed(given["ref"])
        first = find_level(given["x"].label, levels, wanted[0] if len(wanted) == 1 else wanted)
        return np.concatenate([levels[first : first + 1], np.delete(levels, first)])
    if "levels" in given:
        places = match(levels, rows.listed(given["levels"]))
        if (places < 0).any():
            left_out = listing(map(shown, levels[places < 0]))
            raise OrdfitError(f"The levels of {node.label} leave out {left_out}. List each once.")
        return levels[np.argsort(places)]
    return levels


def _learn_basis(node: Node, rows: Evaluator) -> Polynomial | Spline:
    given = arguments(node)
    x = rows.number_column(given["x"])
    is_polynomial = node.text == "poly"
    degree = 1 if is_polynomial else 3
    if "degree" in given:
        degree = _count(node, rows, "degree", 1, limits.POLYNOMIAL_DEGREE)
    needed = degree + 1 if is_polynomial else 2
    # The first rows nearly always settle this, and spare a sort of them all.
    if len(np.unique(x[:1000])) < needed and (found := len(np.unique(x))) < needed:
        raise OrdfitError(
            f"{node.label} needs {needed} different values of {given['x'].label}, which has "
            f"{found}. Use a simpler term."
        )
    if not is_polynomial:
        return _learn_spline(node, given, x, degree, rows)
    if "raw" in given and rows.single(given["raw"]):
        return Polynomial(degree)
    with np.errstate(all="ignore"):
        polynomial = Polynomial.learn(x, degree, rows.weights)
    in_range(node, polynomial.norms)
    return polynomial


def _learn_spline(
    node: Node, given: Mapping[str, Node], x: Floats, degree: int, rows: Evaluator
) -> Spline:
    natural = node.text == "ns"
    intercept = "intercept" in given and bool(rows.single(given["intercept"]))
    ends, inner = np.array([x.min(), x.max()]), np.empty(0)
    if "Boundary.knots" in given:
        ends = _knots(given["Boundary.knots"], rows)
        if len(ends) != 2 or ends[0] == ends[1]:
            raise OrdfitError(f"Boundary.knots in {node.label} must be two different numbers.")
    if "knots" in given:
        inner = _knots(given["knots"], rows)
    elif "df" in given:
        least = (1 if natural else degree) + intercept
        count = _count(node, rows, "df", least, min(limits.COLUMNS, max(least, len(x)))) - least
        inner = spaced_knots(x, count, ends, rows.weights)
    if ((inner <= ends[0]) | (inner >= ends[1])).any():
        raise OrdfitError(
            f"The knots of {node.label} must lie between {label(ends[0])} and {label(ends[1])}."
        )
    return Spline(tuple(np.insert(ends, 1, inner).tolist()), degree, intercept, natural)


def _knots(node: Node, rows: Evaluator) -> Floats:
    knots = rows.listed(node)
    if knots.dtype == object:
        raise OrdfitError(f"Knots must be numbers, not {node.label}.")
    return np.sort(knots.astype(np.float64))


def _count(call: Node, rows: Evaluator, argument: str, least: int, most: int) -> int:
    value = rows.single(arguments(call)[argument])
    if not value.is_integer() or not least <= value <= most:
        raise OrdfitError(
            f"The {argument} of {call.label} must be a whole number from {least} to {most:,}."
        )
    return int(value)
