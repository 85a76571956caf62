"""Uncertainty from a covariance of the parameters, by the delta method.

After the estimates, a joint array holds derivatives along each column of `root`, each column of
`flat`, one direction for all parameters with unknown errors if there are any, and directions for
the `band` if the function needs it. A subclass with finite degrees of freedom overrides
`degrees_of_freedom` and `f_reference`, which see each quantity's derivatives along `root`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy.linalg import cho_solve_banded

from ordfit.arrays import Floats
from ordfit.uncertainty.base import (
    Figures,
    ParameterFunction,
    Uncertainty,
    where_estimable,
)
from ordfit.uncertainty.scales import Scale

_COMPLEX_STEP = 1e-30


def _band_root(band: Floats, thresholds: Any) -> Floats:
    """A root of M(LLᵀ)⁻¹Mᵀ, for the bidiagonal L in `band` and the sparse M in `thresholds`."""
    blocks = (thresholds[j : j + 16].toarray().T for j in range(0, thresholds.shape[0], 16))
    covariance = np.hstack(
        [thresholds @ cho_solve_banded((band, True), b, check_finite=False) for b in blocks]
    )
    sizes = np.sqrt(covariance.diagonal())
    variances, axes = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    return np.asarray(sizes[:, None] * axes * np.sqrt(np.maximum(variances, 0.0)))


@dataclass(frozen=True, eq=False, kw_only=True)
class LargeSample(Uncertainty):
    """The estimates are normal with a known covariance: z tests and chi-squares."""

    linearised = True

    root: Floats
    """As in `Covariance`, like `band`."""
    band: Floats | None = None
    robust: bool = False
    """Whether the covariance is a sandwich."""

    @cached_property
    def _incomplete(self) -> bool:
        """Whether some parameter's error is unknown."""
        return bool(np.isnan(self.root).any())

    @cached_property
    def _release_along_root(self) -> Floats | None:
        """`release` as a mixture of the columns of `root`."""
        if self.release is None:
            return None
        errors = np.linalg.norm(self.root, axis=1)
        known = errors > 0
        unit = self.root[known] / errors[known, None]
        return np.asarray(np.linalg.lstsq(unit, self.release[known] / errors[known], 1e-10)[0])

    def directions(self, thresholds: Any = None) -> Floats:
        along = np.hstack([self.root, self.flat])
        if thresholds is not None:
            old = thresholds.shape[1]
            along = np.vstack([thresholds @ along[:old], along[old:]])
        if self._incomplete:
            # An irrational mixture of these parameters moves whatever any one of them moves.
            unknown = np.isnan(along).any(axis=1) * np.exp(np.linspace(0.0, 1.0, len(along)))
            along = np.column_stack([np.nan_to_num(along), unknown])
        if thresholds is None or self.band is None:
            return along
        extra = _band_root(self.band, thresholds)
        return np.hstack([along, np.pad(extra, ((0, len(along) - len(extra)), (0, 0)))])

    def propagate(self, parameters: Floats, function: ParameterFunction) -> Floats:
        """A function of a continuous response's thresholds needs `directions` with their map."""
        derivatives = function.derivatives(parameters, self.directions())
        return np.vstack([function.values(parameters[None]), derivatives.T])

    def apply(self, function: Callable[..., Any], *joints: Floats) -> Floats:
        """A complex step gives the derivatives exactly."""
        with np.errstate(all="ignore"):
            moved = function(*(joint[0] + 1j * _COMPLEX_STEP * joint[1:] for joint in joints))
            values = function(*(joint[:1] for joint in joints))
            return np.concatenate([values, moved.imag / _COMPLEX_STEP])

    def _parts(self, joint: Floats) -> list[Floats]:
        """The derivatives along the root, the flat directions, the unknown one and the band."""
        ends = accumulate([1, self.root.shape[1], self.flat.shape[1], self._incomplete, len(joint)])
        return [joint[start:stop] for start, stop in pairwise(ends)]

    def root_of(self, joint: Floats) -> Floats:
        along_root, _, unknown, banded = self._parts(joint)
        return np.where(unknown.any(axis=0), np.nan, np.vstack([along_root, banded])).T

    def degrees_of_freedom(self, along_root: Floats, variance: Floats) -> Floats:
        """Of each quantity, from its derivatives as (columns of `root`, quantities)."""
        return np.full(len(variance), np.inf)

    def _figures(self, joint: Floats, scale: Scale, tail: float, interval: str) -> Figures:
        parts = self._parts(joint)
        variance = np.einsum("dq,dq->q", parts[0], parts[0])
        estimate, error = joint[0], np.sqrt(variance)
        if len(joint) > 1 + len(parts[0]):
            drift, unknown, banded = (np.einsum("dq,dq->q", part, part) for part in parts[1:])
            variance += banded
            estimate, error = where_estimable(estimate, np.sqrt(variance), np.sqrt(drift))
            error[unknown > 1e-18 * variance] = np.nan
        estimate = estimate.clip(scale.low, scale.high)
        error[np.isnan(estimate)] = np.nan
        df = self.degrees_of_freedom(parts[0], variance)
        # An order biases the estimates. Those without it are normal, so their intervals cover.
        shift = None if self._release_along_root is None else self._release_along_root @ parts[0]
        low, high = scale.wald_interval(estimate, error, df, tail, shift)
        figures = {"estimate": estimate, "std_error": error, "conf_low": low, "conf_high": high}
        if scale.null is not None:
            spread = scale.transformed_error(estimate, error)
            figures["p_value"] = scale.p_value(estimate, spread, df, shift)
        return figures | {"df": df}

    @property
    def _method(self) -> str:
        return "robust errors" if self.robust else "the delta method"

    def interval_note(self, level: float) -> str:
        doubt = " What depends on a parameter whose error is unknown has none but a bootstrap's."
        tied = " Monotonic steps are tied, so they also hold the intervals without that order."
        remarks = doubt * self._incomplete + tied * (self.release is not None)
        return f"{100 * level:.4g}% intervals from {self._method}.{remarks}"

    def test_notes(self) -> list[str]:
        return ["The covariance is robust."] * self.robust
