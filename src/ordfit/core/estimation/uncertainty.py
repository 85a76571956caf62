"""The two forms of what is known about the parameters: a covariance, or draws."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ordfit.arrays import Floats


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


@dataclass(frozen=True, eq=False)
class Draws:
    """Vectors of parameters from a posterior or a bootstrap, on the user's scale."""

    parameters: Floats
    """(draws, parameters)"""
    source: str
    """"posterior", "parametric bootstrap" or "cluster bootstrap"."""
    effects: tuple[Floats, ...] = ()
    """From a posterior: for each random term, b as (draws, width, groups)."""


@runtime_checkable
class Pooled(Protocol):
    """A fit whose covariance's last directions, one for each imputation, lie between them."""

    @property
    def imputations(self) -> int: ...


@runtime_checkable
class Resampled(Protocol):
    """A fit whose draws are refits, which may leave parameters infinite or undetermined."""

    @property
    def draw_limits(self) -> Floats: ...

    def flat_directions(self) -> Floats:
        """`Covariance.flat` of the fit that was resampled."""
