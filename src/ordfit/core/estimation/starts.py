"""Starting values for a search."""

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.problem import Problem
from ordfit.core.likelihood.model import LOCATION, Model
from ordfit.core.likelihood.rows import Rows

_SCALE_SPREAD = 0.4
"""The SD of an effect on the log scale that matches one of the link's own spread."""


def marginal_start(model: Model, rows: Rows, shape: float = 1.0) -> Floats:
    """No effects, and the thresholds that give the observed share of each category."""
    counts = model.category_counts(rows)
    filled = (np.where(own > 0, own, 0.5 * rows.weights.min()) for own in counts)
    cuts = model.link.quantile(np.concatenate([*map(model.family.cut_shares, filled)]), shape)
    if rows.offset is not None:
        cuts = cuts + np.average(rows.offset, weights=rows.weights)
    start = np.zeros(model.size)
    start[model.blocks["thresholds"]] = model.thresholds.nearest(cuts)
    start[model.blocks["shape"]] = shape
    return start


def offset_start(problem: Problem) -> Floats:
    """The marginal start, with slopes that cancel as much of the offset as they can."""
    model, rows = problem.model, problem.rows
    start = marginal_start(model, rows)
    if rows.offset is not None:
        start[model.blocks["location"]] = (
            -rows.location @ (rows.offset * rows.weights) / rows.weights.sum()
        )
    return start


def with_spread(problem: Problem, marginal: Floats, size: float) -> Floats:
    """Marginal parameters, widened for random terms with `size` times the link's own spread."""
    model, start = problem.model, np.zeros(problem.model.size)
    start[: model.fixed] = marginal[: model.fixed]
    start[: model.blocks["location"].stop] *= np.sqrt(1 + size**2)
    variance = model.link.fixed_variance or 3.0
    steps = model.slots if model.family.counts_steps else 1
    spreads = np.array([np.sqrt(variance / steps / len(model.random)), _SCALE_SPREAD]) * size
    for term, factor in zip(model.random, model.covariance_factors(start), strict=True):
        slope = (np.arange(term.width) > 0) & (term.predictors == LOCATION)
        factor += np.diag(spreads[term.predictors] / (1 + slope))
    return start


def triangular(problem: Problem, start: Floats) -> Floats:
    """The same covariances from triangular factors, moved off any singularity."""
    start = start.copy()
    for term, factor in zip(
        problem.model.random, problem.model.covariance_factors(start), strict=True
    ):
        covariance = factor @ factor.T * (1.0 if term.correlated else np.eye(term.width))
        values, vectors = np.linalg.eigh(covariance)
        factor[:] = np.linalg.cholesky((vectors * np.maximum(values, 0.01)) @ vectors.T)
    return start * problem.free
