"""Priors as numbers: independent laws on linear functions of the whitened parameters.

With scale terms, a whitened parameter is measured at the mean of the scale columns, and the user's
at their zero. A law on the user's scale is *stretched*: its value is first multiplied by the ratio
of the two, exp(stretch · θ), which also enters the Jacobian. The scale coefficients' own laws are
never stretched.
"""

import math
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.products import add_dots, add_mixture, add_multiple, dot
from ordfit.core.sampling.shares import Shares
from ordfit.runtime.compiled import part


class Law(NamedTuple):
    """A Student t density times vᵖᵒʷᵉʳ exp(−rate · v). The defaults make it flat."""

    df: float = math.inf
    centre: float = 0.0
    scale: float = math.inf
    power: float = 0.0
    rate: float = 0.0
    stretched: bool = False

    def divided(self, unit: float) -> "Law":
        """The law of v / unit."""
        return self._replace(
            centre=self.centre / unit, scale=self.scale / unit, rate=self.rate * unit
        )


class Priors(NamedTuple):
    functions: Floats
    """(fixed, fixed): each row gives the value that one law is about."""
    laws: Floats
    """A `Law` in each row: one for each function, then one for each SD."""
    stretch: Floats
    """(fixed,)"""
    lkj: Floats
    """For each random term, the η of its correlations."""
    shares: Shares


@part
def _log_law(law: Floats, value: float) -> tuple[float, float]:
    """The log-density up to a constant, and its derivative."""
    df, scale, power, rate = law[0], law[2], law[3], law[4]
    z = (value - law[1]) / scale
    log_p, slope = -0.5 * z * z, -z / scale
    if df < math.inf:
        log_p, slope = -0.5 * (df + 1.0) * math.log1p(z * z / df), slope * (df + 1.0) / (df + z * z)
    if power != 0.0:
        log_p, slope = log_p + power * math.log(value), slope + power / value
    return log_p - rate * value, slope - rate


@part
def add_priors(
    priors: Priors, fixed: Floats, sds: Floats, by_fixed: Floats, by_sds: Floats
) -> float:
    """The log prior of the fixed parameters and the SDs. Its gradient is added to `by_…`."""
    values, slopes = np.zeros(len(priors.laws)), np.zeros(len(priors.laws))
    add_dots(values, priors.functions, fixed)
    add_multiple(values[len(fixed) :], 1.0, sds)
    log_stretch = dot(priors.stretch, fixed)
    stretch, total, by_log_stretch = math.exp(log_stretch), 0.0, 0.0
    for j in range(len(values)):
        stretched = priors.laws[j, 5]
        factor = stretch if stretched else 1.0
        log_p, slope = _log_law(priors.laws[j], values[j] * factor)
        slopes[j] = slope * factor
        total += log_p + stretched * log_stretch
        by_log_stretch += stretched * (1.0 + slopes[j] * values[j])
    add_mixture(by_fixed, priors.functions, slopes)
    add_multiple(by_fixed, by_log_stretch, priors.stretch)
    add_multiple(by_sds, 1.0, slopes[len(fixed) :])
    return total
