"""Contrasts among estimates: adjustment for many pairs, and hypotheses written as equations."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import special

from ordfit.arrays import Floats
from ordfit.errors import OrdfitError
from ordfit.prediction.readout import listed, numbers
from ordfit.uncertainty import Uncertainty

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "none")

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


def _range_tail(z: Floats, means: int) -> Floats:
    """The chance that the largest difference among normal means exceeds z of its standard errors.

    SciPy's studentized_range takes a hundred times as long, and loses its digits far out.
    """
    top = np.arange(-8.0, 8.0, 0.1) + z[:, None] / np.sqrt(2)
    log_below = special.log_ndtr(top)
    beyond = np.exp(special.log_ndtr(top - np.sqrt(2) * z[:, None]) - log_below).clip(max=1 - 1e-16)
    density = means * np.exp((means - 1) * log_below - top**2 / 2) / np.sqrt(2 * np.pi)
    tail: Floats = 0.1 * (density * -np.expm1((means - 1) * np.log1p(-beyond))).sum(axis=1)
    return np.minimum(tail, 1.0)


def adjusted_tail(tail: float, adjust: str, means: int) -> float:
    """The share beyond each end of an interval, for one of all the pairs among `means`."""
    if adjust == "none" or means == 2:
        return tail
    if adjust != "tukey":
        return tail / (means * (means - 1) / 2)
    from scipy.optimize import brentq

    critical = brentq(lambda z: _range_tail(np.array([z]), means)[0] - 2 * tail, 0.0, 12.0)
    return float(special.ndtr(-critical))


def adjusted_p(p: Floats, adjust: str, means: int) -> Floats:
    if adjust == "none" or means == 2:
        return p
    bonferroni = np.minimum(p * len(p), 1.0)
    if adjust == "bonferroni":
        return bonferroni
    if adjust == "holm":
        order = np.argsort(p)
        stepped = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
        return np.minimum(stepped[np.argsort(order)], 1.0)
    return np.minimum(_range_tail(-special.ndtri(np.maximum(p, 1e-300) / 2), means), bonferroni)


def name_hypotheses(given: object) -> dict[str, object]:
    if isinstance(given, Mapping) and given:
        return {str(name): hypothesis for name, hypothesis in given.items()}
    items = listed(given)
    if not any(isinstance(item, str) or np.ndim(np.array(item, dtype=object)) for item in items):
        items = [given]
    return {h if isinstance(h, str) else f"H{place}": h for place, h in enumerate(items, 1)}


def _value(node: ast.expr, estimates: Any) -> Any:
    """Only arithmetic is carried out: the text is never run."""
    match node:
        case ast.Constant(value=int() | float() as number):
            return np.float64(number)
        case ast.Name(id=name) if re.fullmatch(r"b[1-9]\d*", name):
            if int(name[1:]) > estimates.shape[1]:
                raise OrdfitError(f"There is no {name}: the rows are b1 to b{estimates.shape[1]}.")
            return estimates[:, int(name[1:]) - 1]
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left, estimates), _value(right, estimates))
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(operand, estimates))
        case ast.Call(func=ast.Name(id=name), args=[inner], keywords=[]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_value(inner, estimates))
    raise SyntaxError


def evaluate(hypothesis: object, joint: Floats, uncertainty: Uncertainty) -> Floats:
    """The joint values of an equation's left side less its right, or of a weighted sum."""
    if not isinstance(hypothesis, str):
        weights = numbers("A hypothesis that is not text", hypothesis)
        if len(weights) != joint.shape[1]:
            raise OrdfitError(
                f"The hypothesis has {len(weights)} weights for {joint.shape[1]} rows."
            )
        return np.asarray(joint[:, weights != 0] @ weights[weights != 0])
    sides = re.split("==?", hypothesis.replace("^", "**"), maxsplit=1)
    try:
        tree = ast.parse(" - ".join(f"({side})" for side in sides), mode="eval").body
        return uncertainty.apply(
            lambda estimates: _value(tree, estimates) + np.zeros(len(estimates)), joint
        )
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise OrdfitError(
            f"The hypothesis {hypothesis[:200]!r} cannot be read. Write it like 'b1 = b2', with "
            "the rows b1, b2, ..., numbers, + - * / ^, exp, log and sqrt."
        ) from None
