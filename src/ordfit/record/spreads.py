"""Intervals for the SDs of random effects that follow their likelihood, and so may start at 0."""

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model
from ordfit.core.small_sample.spread import Variances
from ordfit.uncertainty import Uncertainty
from ordfit.uncertainty.base import ParameterFunction


def _singular(factor: Floats) -> bool:
    sds = np.linalg.norm(factor, axis=1, keepdims=True)
    return not sds.all() or (len(sds) > 1 and abs(np.linalg.det(factor / sds)) < 1e-9)


def variance_sums(
    model: Model,
    parameters: Floats,
    known: Uncertainty,
    weights: Floats,
    error: Floats | None = None,
) -> Variances | None:
    """Weighted sums of the entries of each ΛΛᵀ, or None if their likelihood's shape is not known.

    `weights` (sums, parameters) are symmetric matrices in the places of each Λ. An `error` takes
    the place of the sums' own.
    """
    if (shapes := known.variance_shapes()) is None:
        return None
    halves, bounded = np.zeros(weights.shape), np.zeros(len(weights), dtype=bool)
    pieces = map(model.covariance_factors, (parameters, weights, halves))
    for factor, own, half in zip(*pieces, strict=True):
        half[:] = own @ factor
        bounded |= own.any(axis=(1, 2)) & _singular(factor)
    if error is None:
        root = known.root_of(known.propagate(parameters, ParameterFunction()))
        error = np.linalg.norm(2 * halves @ root, axis=1)
    error = np.where(bounded, np.nan, error)
    return shapes.variances(weights[:, model.fixed :], halves @ parameters, error)


def effect_variances(model: Model, parameters: Floats, known: Uncertainty) -> Variances | None:
    """The variance of each random effect, in the order of the SDs in `tidy()`."""
    if not model.random:
        return None
    places = [own.diagonal() for own in model.covariance_factors(np.arange(model.size))]
    weights = 1.0 * (np.concatenate(places)[:, None] == np.arange(model.size))
    return variance_sums(model, parameters, known, weights)
