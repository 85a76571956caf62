"""The two forms of what is known about the parameters: a covariance, or draws."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_banded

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

    def project(self, jacobian: Floats) -> Floats:
        """R with RRᵀ the covariance of quantities, from their (quantities, parameters) Jacobian."""
        used = jacobian.any(axis=0)
        projected = jacobian[:, used] @ self.root[used]
        if self.band is None:
            return projected
        by_threshold = jacobian[:, : self.band.shape[1]]
        return np.hstack([projected, solve_banded((1, 0), self.band, by_threshold.T).T])


@dataclass(frozen=True, eq=False)
class Draws:
    """Vectors of parameters from a posterior or a bootstrap, on the user's scale."""

    parameters: Floats
    """(draws, parameters)"""
    source: str
    """"posterior", "parametric bootstrap" or "cluster bootstrap"."""
    effects: tuple[Floats, ...] = ()
    """From a posterior: for each random term, b as (draws, width, groups)."""
