"""Quantities with their joint uncertainty, and the intervals that follow from it.

A *joint* array holds the estimates at index 0 of its first axis. The rest of that axis holds either
the quantities under each draw of the parameters, or their derivatives along each of some directions
in the parameters. Sums and differences of joint arrays are right in both cases.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ordfit.arrays import Floats

FLAT_STEP = 1e-5
"""After draws come the estimates moved this far along each direction that the data leave open."""

_STEP = 1e-30


class Scale(NamedTuple):
    """The values that a quantity can take."""

    low: float = -np.inf
    high: float = np.inf
    null: float | None = None
    """The value that means no effect, if there is one."""
    transform: str = "identity"
    """Where Wald intervals are symmetric: "identity", "log" or "logit"."""


PROBABILITY = Scale(0.0, 1.0, None, "logit")
DIFFERENCE = Scale(null=0.0)
RATIO = Scale(0.0, np.inf, 1.0, "log")


@dataclass(frozen=True)
class Source:
    """What the first axis of a joint array holds after the estimates."""

    draws: str | None = None
    """Where the draws come from; None for derivatives."""
    errors: int = 0
    """The number of directions that make up the covariance's root."""
    flat: int = 0
    """The number, next, that the data leave open. Any further ones have unknown variance."""
    between: tuple[int, ...] = ()
    """For a pooled fit, which directions of the root lie between its imputations."""

    def apply(self, function: Callable[..., Any], *joints: Floats) -> Floats:
        """An analytic function of the last axes. A complex step gives its derivatives exactly."""
        with np.errstate(all="ignore"):
            if self.draws:
                return np.asarray(function(*joints))
            moved = function(*(joint[0] + 1j * _STEP * joint[1:] for joint in joints))
            return np.concatenate([function(*(joint[:1] for joint in joints)), moved.imag / _STEP])

    def summarise(self, joint: Floats, scale: Scale, tail: float) -> dict[str, Floats]:
        """The figures of a table, for (versions, quantities)."""
        with np.errstate(all="ignore"):
            if self.draws:
                figures = self._from_draws(joint, scale, tail)
            else:
                figures = self._from_derivatives(joint, scale, tail)
            if scale.null is not None and self.draws != "posterior":
                centre, error = _transformed(figures["estimate"], figures["std_error"], scale)
                null, _ = _transformed(np.array(scale.null), np.array(1.0), scale)
                statistic, df = -np.abs(centre - null) / error, self._freedom(joint)
                tails = special.ndtr(statistic) if df is None else special.stdtr(df, statistic)
                figures["p_value"] = 2 * tails
        fixed = ~(figures["std_error"] > 0)
        return {
            name: values if name == "estimate" else np.where(fixed, np.nan, values)
            for name, values in figures.items()
        }

    def _freedom(self, joint: Floats) -> Floats | None:
        """Rubin's degrees of freedom, where they apply."""
        if not self.between:
            return None
        squares = joint[1 : 1 + self.errors] ** 2
        share = squares[list(self.between)].sum(axis=0) / squares.sum(axis=0)
        return np.asarray((len(self.between) - 1) / np.maximum(share**2, 1e-9))

    def _from_draws(self, joint: Floats, scale: Scale, tail: float) -> dict[str, Floats]:
        end = len(joint) - self.flat
        draws = joint[1:end].T.copy()
        draws.sort(axis=1)
        places = np.array([tail, 1 - tail]) * (draws.shape[1] - 1)
        below, above = draws[:, np.floor(places).astype(int)], draws[:, np.ceil(places).astype(int)]
        low, high = (below + (places % 1) * (above - below)).T
        estimate, error = _estimable(
            draws.mean(axis=1) if self.draws == "posterior" else joint[0],
            draws.std(axis=1, ddof=1),
            np.linalg.norm(joint[end:] - joint[0], axis=0) / FLAT_STEP,
        )
        figures = {"estimate": estimate, "std_error": error, "conf_low": low, "conf_high": high}
        if self.draws == "posterior" and scale.null is not None:
            sides = (draws > scale.null).mean(axis=1), (draws < scale.null).mean(axis=1)
            figures["p_direction"] = np.maximum(*sides)
        return figures

    def _from_derivatives(self, joint: Floats, scale: Scale, tail: float) -> dict[str, Floats]:
        error, drift, unknown = (
            np.sqrt(np.einsum("dq,dq->q", part, part))
            for part in np.split(joint[1:], [self.errors, self.errors + self.flat])
        )
        estimate, error = _estimable(joint[0], error, drift)
        estimate = np.clip(estimate, scale.low, scale.high)
        error = np.where((unknown > 1e-9 * error) | np.isnan(estimate), np.nan, error)
        df, ends = self._freedom(joint), np.array([[tail], [1 - tail]])
        reach = special.ndtri(ends) if df is None else special.stdtrit(df, ends)
        centre, spread = _transformed(estimate, error, scale)
        limits = centre + reach * spread
        if scale.transform != "identity":
            back = np.exp(limits) if scale.transform == "log" else special.expit(limits)
            limits = np.where(np.isfinite(centre), back, estimate + reach * error)
        low, high = np.clip(limits, scale.low, scale.high)
        return {"estimate": estimate, "std_error": error, "conf_low": low, "conf_high": high}


def _estimable(estimate: Floats, error: Floats, drift: Floats) -> tuple[Floats, Floats]:
    """Blank what drifts along the directions that the data leave open.

    Under separation a probability has a limit, which hardly drifts, but it has no error.
    """
    loose = drift > 1e-3 * error
    return np.where(loose & (drift > 1e-6), np.nan, estimate), np.where(loose, np.nan, error)


def _transformed(estimate: Floats, error: Floats, scale: Scale) -> tuple[Floats, Floats]:
    if scale.transform == "log":
        return np.log(estimate), error / estimate
    if scale.transform == "logit":
        return special.logit(estimate), error / (estimate * (1 - estimate))
    return estimate, error
