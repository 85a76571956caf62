"""The range of a quantity, and Wald intervals that stay within it."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ordfit.arrays import Floats
from ordfit.errors import OrdfitError

_TRANSFORMS: dict[str, tuple[Callable[[Any], Any], ...]] = {
    "identity": (np.positive, np.ones_like, np.positive),
    "log": (np.log, lambda x: x, np.exp),
    "sd": (np.log, lambda x: x, np.exp),
    "logit": (special.logit, lambda x: x * (1 - x), special.expit),
    "fisher": (np.arctanh, lambda x: 1 - x**2, np.tanh),
}
"""Each transform, one over its derivative, and its inverse."""


class Scale(NamedTuple):
    """The values that a quantity can take."""

    low: float = -np.inf
    high: float = np.inf
    null: float | None = None
    """The value that means no effect, if there is one."""
    transform: str = "identity"
    """Where Wald intervals are symmetric: "identity", "log", "logit", "fisher" or "sd"."""
    ends: Callable[[Floats, Floats], Floats] | None = None
    """Where that depends on the fit: an interval's ends, from the estimate and ∓ t errors."""

    def transformed(self, values: Floats) -> Floats:
        return np.asarray(_TRANSFORMS[self.transform][0](values))

    def transformed_error(self, estimate: Floats, error: Floats) -> Floats:
        """The standard error of the transformed estimate, by the delta method."""
        return np.asarray(error / _TRANSFORMS[self.transform][1](estimate))

    def wald_interval(
        self, estimate: Floats, error: Floats, df: Floats, tail: float, shift: Floats | None = None
    ) -> Floats:
        """(2, quantities): the ends that leave `tail` on each side, by t on `df`.

        They also hold the interval around a second estimate, which lies `shift` away.
        """
        critical = special.ndtri(tail) if np.isinf(df).all() else special.stdtrit(df, tail)
        reach, centre = np.array([[1.0], [-1.0]]) * critical * error, self.transformed(estimate)
        if shift is not None:
            reach = reach + np.array([np.minimum(shift, 0.0), np.maximum(shift, 0.0)])
        ends = _TRANSFORMS[self.transform][2](centre + self.transformed_error(estimate, reach))
        if self.ends is not None:
            ends = self.ends(estimate, reach)
        if self.transform == "sd":
            # Near zero the log scale has no end, and the likelihood is quadratic in the variance.
            near_zero = np.sqrt(estimate**2 + np.expm1(2.0) * estimate * reach)
            ends = np.where(reach > estimate, near_zero, ends)
        inside: Floats = np.where(np.isfinite(centre), ends, estimate + reach)
        return inside.clip(self.low, self.high)

    def p_value(
        self, estimate: Floats, transformed_error: Floats, df: Floats, shift: Floats | None = None
    ) -> Floats:
        """Of the two-sided t test against the null value, on the transformed scale.

        With a `shift`, it is the test that `wald_interval` inverts.
        """
        distance = self.transformed(estimate) - self.transformed(np.array(self.null))
        if shift is not None:
            other = distance + self.transformed_error(estimate, shift)
            distance = np.clip(0.0, np.minimum(distance, other), np.maximum(distance, other))
        t = -np.abs(distance) / transformed_error
        return 2 * (special.ndtr(t) if np.isinf(df).all() else special.stdtr(df, t))


PROBABILITY = Scale(0.0, 1.0, None, "logit")
DIFFERENCE = Scale(null=0.0)
RATIO = Scale(0.0, np.inf, 1.0, "log")


def one_sided(p_value: Floats, favoured: Any) -> Floats:
    """The p-value for a claim, from the two-sided one and whether the estimate bears it out."""
    return np.where(favoured, p_value / 2, 1 - p_value / 2)


def t_statistic(p_value: Any, df: Any, side: Any) -> Floats:
    """The t, or z on infinite `df`, that has a two-sided p-value and the sign of `side`.

    It is NaN where the p-value is too small to tell.
    """
    tail = np.where(p_value > 1e-300, p_value / 2, np.nan)
    size = np.where(np.isinf(df), special.ndtri(tail), special.stdtrit(np.asarray(df), tail))
    return np.asarray(np.copysign(size, np.asarray(side)))


def tail_share(level: float) -> float:
    """The probability beyond each end of an interval."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise OrdfitError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - float(level)) / 2
