"""The covariance of the estimates, as a root."""

from dataclasses import dataclass, field

from ordfit.arrays import Floats
from ordfit.core.small_sample.freedom import Freedom
from ordfit.core.small_sample.spread import Spreads


@dataclass(frozen=True, eq=False)
class Covariance:
    """V = root · rootᵀ, on the user's scale.

    A root keeps the digits that V itself loses with badly scaled columns, such as a squared year.
    """

    root: Floats
    """(parameters, directions). Rows of NaN belong to parameters whose errors are not known."""
    flat: Floats
    """(parameters, directions) in which the data say nothing, from aliased columns or separation.
    A quantity cannot be estimated if it moves along one. Each is about one latent unit long."""
    band: Floats | None = None
    """For a continuous response, (2, thresholds): the diagonal and subdiagonal of L, where
    (LLᵀ)⁻¹ is what the thresholds' block of V has beyond root · rootᵀ."""
    freedom: Freedom | None = None
    """After a small-sample adjustment: the degrees of freedom of any contrasts."""
    spreads: Spreads | None = None
    """Likewise, the shape of the random terms' likelihood."""
    release: Floats | None = field(default=None, kw_only=True)
    """Where monotonic steps are tied: how the estimates would move without the order."""
