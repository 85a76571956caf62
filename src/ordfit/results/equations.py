"""Hypotheses written as equations or inequalities. Their text is parsed, and never run."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ordfit.data.arguments import listed
from ordfit.errors import OrdfitError, refusal, suggestion

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"exp": np.exp, "log": np.log, "sqrt": np.sqrt}
_ROW = re.compile(r"b[1-9]\d*")
_WORD = r"[^\W\d][\w.]*(?:\[[^]]*\])?"
_LONGEST = 20_000


class Equation(NamedTuple):
    tree: ast.expr
    """The left side less the right, in the rows b1, b2, …"""
    side: int
    """1 for `>`, −1 for `<` and 0 for `=`."""


def name_hypotheses(given: object) -> dict[str, object]:
    if isinstance(given, Mapping) and given:
        return {str(name): hypothesis for name, hypothesis in given.items()}
    items = listed(given)
    if not any(isinstance(item, str) or np.ndim(np.array(item, dtype=object)) for item in items):
        items = [given]
    return {h if isinstance(h, str) else f"H{place}": h for place, h in enumerate(items, 1)}


def value(node: ast.expr, known: Callable[[ast.expr], Any]) -> Any:
    """Carry out the arithmetic. `known` gives some nodes' values, and None for the others."""
    if (given := known(node)) is not None:
        return given
    match node:
        case ast.Constant(value=int() | float() as number):
            return np.float64(number)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](value(left, known), value(right, known))
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](value(operand, known))
        case ast.Call(func=ast.Name(id=name), args=[inner], keywords=[]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](value(inner, known))
    raise SyntaxError


def row(node: ast.AST) -> int | None:
    """The place of the row that the node names, if it names one."""
    return int(node.id[1:]) - 1 if isinstance(node, ast.Name) and _ROW.fullmatch(node.id) else None


def rows(node: ast.AST) -> set[int]:
    return {place for inner in ast.walk(node) if (place := row(inner)) is not None}


def argument(node: ast.expr) -> ast.expr:
    """The smallest part of which the whole is a function: a row, or where several rows meet."""
    if len(rows(node)) == 1:
        return next(n for n in ast.walk(node) if isinstance(n, ast.Name) and row(n) is not None)
    parts = [n for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr) and rows(n)]
    return argument(parts[0]) if len(parts) == 1 else node


def divisors(node: ast.expr) -> Iterator[ast.expr]:
    """Whatever is divided by or raised to a negative power, if it holds a row."""
    for inner in ast.walk(node):
        match inner:
            case ast.BinOp(op=ast.Div(), right=part) if rows(part):
                yield part
            case ast.BinOp(left=part, op=ast.Pow(), right=power) if rows(part) and not rows(power):
                if value(power, lambda _: None) < 0:
                    yield part


def _numbered(text: str, names: Sequence[str], by_place: int) -> str:
    """With b1, b2, … in place of the rows' names, which may hold any character."""
    places = {name: place for place, name in enumerate(names, 1)}
    present = sorted((name for name in places if name and name in text), key=len, reverse=True)
    choices = "|".join(map(re.escape, present)) or "(?!)"

    def replace(found: re.Match[str]) -> str:
        name, word = found["name"], found["word"]
        if name is not None:
            return f"b{places[name]}"
        if word in _FUNCTIONS:
            return word
        if by_place and _ROW.fullmatch(word) and int(word[1:]) <= by_place:
            return word
        if by_place and _ROW.fullmatch(word):
            raise OrdfitError(f"There is no {word}: the rows are b1 to b{by_place}.")
        hint = f"The rows are b1 to b{by_place}." if by_place else suggestion(word, names)
        if not by_place and word in ("sd", "corr"):
            hint = "SDs and correlations go by their names in tidy(), and only under a posterior."
        raise refusal(
            "The hypothesis cannot be read: {word!r} names no estimate. {hint}",
            word=word,
            hint=hint,
        )

    pattern = rf"(?<![\w.])(?:`?(?P<name>{choices})`?(?![\w.[(])|(?P<word>{_WORD}))"
    return re.sub(pattern, replace, text)


def parse(text: str, names: Sequence[str], by_place: int) -> Equation:
    """`names` stand for the rows in order, and so do b1 up to b`by_place`."""
    plain = _numbered(text[:_LONGEST], names, by_place).replace("^", "**")
    *sides, last = re.split("([<>=])=?", plain)
    if len(sides) > 2:
        raise OrdfitError(
            f"The hypothesis {text[:200]!r} has several of =, < and >. Give each by itself, or "
            "use equivalence(low, high) for a range."
        )
    try:
        if len(text) > _LONGEST:
            raise SyntaxError
        tree = ast.parse(f"({sides[0]}) - ({last})" if sides else f"({last})", mode="eval").body
        with np.errstate(all="ignore"):
            value(tree, lambda node: None if row(node) is None else np.float64(1.0))
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
        raise OrdfitError(
            f"The hypothesis {text[:200]!r} cannot be read. Write it like 'b1 = b2' or 'b1 > 0', "
            "with the rows b1, b2, ... or a fit's coefficients, numbers, + - * / ^, exp, log and "
            "sqrt."
        ) from None
    return Equation(tree, {">": 1, "<": -1}.get(sides[1], 0) if sides else 0)
