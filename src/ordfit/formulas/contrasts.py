"""How a factor's levels become columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.arrays import Floats, Ints
from ordfit.data.labels import Values, as_values, label, match, operand, shown
from ordfit.errors import (
    OrdfitError,
    check_choice,
    check_options,
    listing,
    suggestion,
)
from ordfit.formulas.bases import Polynomial

SCHEMES = ("treatment", "sum", "deviation", "helmert", "poly", "successive")
STEPS = ("steps", "unit steps")
"""The schemes of `mo()`, for ordered levels and for whole numbers. Neither can be asked for."""


@dataclass(frozen=True)
class Contrast:
    """A factor's columns, by one of `SCHEMES` or by the user's own `weights`."""

    names: tuple[str, ...]
    scheme: str = "treatment"
    reference: int | None = None
    """The level that has no column of its own."""
    weights: tuple[tuple[float, ...], ...] = ()
    """For each column, its value at each level."""

    @cached_property
    def _matrix(self) -> Floats:
        count = len(self.names) + 1
        level, column = np.arange(count), np.arange(1, count)[:, None]
        match self.scheme:
            case "sum":
                return np.asarray(1.0 * self._indicate(level) - (level == self.reference))
            case "deviation":
                return self._indicate(level) - 1 / count
            case "helmert":
                return np.asarray((level == column) * column - 1.0 * (level < column))
            case "successive":
                return column / count - (level < column)
            case "steps" | "unit steps":
                return np.asarray(1.0 * (level >= column))
            case "poly":
                scores = level.astype(np.float64)
                return Polynomial.learn(scores, count - 1, None)(scores)
        return np.array(self.weights)

    def _indicate(self, codes: Values) -> Values:
        indicated = np.arange(len(self.names), dtype=np.int32)
        if self.reference is not None:
            indicated[self.reference :] += 1
        return np.asarray(codes == indicated[:, None])

    def __call__(self, codes: Ints) -> Values:
        if self.scheme == "treatment":
            return self._indicate(codes)
        return self._matrix.take(codes, axis=1)


def indicators(levels: Sequence[object]) -> Contrast:
    """One column for every level."""
    return Contrast(tuple(map(label, levels)))


def scheme_name(choice: object) -> str:
    """One of `SCHEMES`, which may be spelt as in R: `contr.sum`."""
    name = choice.removeprefix("contr.") if isinstance(choice, str) else choice
    check_choice("contrasts", name, SCHEMES)
    return str(name)


def make_contrast(factor: str, levels: Values, choice: object) -> Contrast:
    """The contrast that the user chose: a scheme, a reference level, both, or a matrix."""
    if isinstance(choice, str | int | float | np.generic):
        is_level = choice not in SCHEMES and match(as_values([choice]), levels)[0] >= 0
        if isinstance(choice, str) and not is_level:
            return _scheme(factor, levels, scheme_name(choice), None)
        choice = ("treatment", choice)
    if isinstance(choice, Mapping) and "reference" in choice:
        check_options("contrasts", choice, ("reference", "scheme"))
        choice = (choice.get("scheme", "treatment"), choice["reference"])
    if isinstance(choice, tuple | list) and len(choice) == 2 and isinstance(choice[0], str):
        reference = find_level(factor, levels, choice[1])
        return _scheme(factor, levels, scheme_name(choice[0]), reference)
    return _custom(factor, levels, choice)


def step_contrast(factor: str, levels: Values, units: bool) -> Contrast:
    """A column for each step, which is 1 from that step on. `units` if the levels are amounts."""
    return _scheme(factor, levels, STEPS[units], None)


def find_level(factor: str, levels: Values, level: object) -> int:
    """The position of a level that the user named."""
    place = int(match(as_values([level]), levels)[0])
    if place < 0:
        hint = suggestion(level, levels.tolist())
        raise OrdfitError(f"{factor} has no level {shown(level)} in the usable rows. {hint}")
    return place


def _scheme(factor: str, levels: Values, scheme: str, reference: int | None) -> Contrast:
    count, labels = len(levels), [label(level) for level in levels.tolist()]
    if reference is not None and scheme not in SCHEMES[:3]:
        raise OrdfitError(f"{scheme} contrasts for {factor} have no reference level. Leave it out.")
    if reference is None:
        reference = count - 1 if scheme == "sum" else 0
    names = [name for place, name in enumerate(labels) if place != reference]
    if scheme in ("successive", *STEPS):
        sides = labels if levels.dtype != object else map(operand, labels)
        names = [f"{high} - {low}" for low, high in pairwise(sides)]
    elif scheme == "poly":
        if count - 1 > limits.POLYNOMIAL_DEGREE:
            raise OrdfitError(
                f"{factor} has too many levels ({count:,}) for polynomial contrasts. "
                "Give it numbers and use poly(x, 3) or ns(x, 3)."
            )
        names = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count))][: count - 1]
    elif scheme != "treatment":
        names = [f"{scheme[0].upper()}.{name}" for name in names]
    return Contrast(tuple(names), scheme, reference)


def _custom(factor: str, levels: Values, choice: Any) -> Contrast:
    shape = (
        f"Contrasts for {factor} must be a scheme's name, (scheme, reference level), or a matrix "
        f"of numbers with one row for each of {listing(map(shown, levels))} and at most "
        f"{len(levels) - 1} independent columns, none constant."
    )
    try:
        is_labelled = isinstance(choice, pd.DataFrame | pd.Series | dict)
        table = pd.DataFrame(choice if is_labelled else np.asarray(choice))
        matrix = table.to_numpy(dtype=np.float64)
    except (TypeError, ValueError):
        raise OrdfitError(shape) from None
    if not isinstance(table.index, pd.RangeIndex):
        rows = match(levels, as_values(table.index))
        matrix = matrix[rows[rows >= 0]]
    if len(matrix) != len(levels) or matrix.size == 0 or not np.isfinite(matrix).all():
        raise OrdfitError(shape)
    if np.linalg.matrix_rank(matrix - matrix[0]) < matrix.shape[1]:
        raise OrdfitError(shape)
    numbered = isinstance(table.columns, pd.RangeIndex)
    names = range(1, matrix.shape[1] + 1) if numbered else table.columns
    return Contrast(tuple(map(label, names)), "custom", None, tuple(map(tuple, matrix.T.tolist())))
