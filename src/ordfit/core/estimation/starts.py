"""Starting values for a search."""

from math import pi, sqrt

import numpy as np
from scipy.special import ndtri

from ordfit.arrays import Floats
from ordfit.core.dense import largest
from ordfit.core.estimation.problem import Problem
from ordfit.core.likelihood.model import LOCATION, Model
from ordfit.core.likelihood.rows import Rows

_SCALE_SPREAD = 0.4
"""The SD of an effect on the log scale that matches one of the link's own spread."""
_LEAST_SHARE, _MOST_SHARE = 0.008, 0.85
"""Of the unexplained variance: what a start gives to one random effect, and to all."""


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


def _moment_variances(rows: Rows, residuals: Floats) -> list[Floats]:
    """Each effect's variance, from products of residuals within its groups, widest groups first."""
    variances = [np.zeros(len(groups.z)) for groups in rows.random]
    noise = np.average(residuals**2, weights=rows.weights)
    for (codes, columns, _), out in sorted(
        zip(rows.random, variances, strict=True), key=lambda term: term[0].levels
    ):
        for j, z in enumerate(columns):
            scores, squares = (weighted := z * rows.weights) * residuals, weighted * z
            totals, sizes = np.bincount(codes, scores), np.bincount(codes, squares)
            pairs = max(sizes @ sizes - squares @ squares, 1e-6 * (sizes @ sizes), 1e-300)
            out[j] = max((totals @ totals - scores @ scores) / pairs, 0.0)
            residuals = residuals - z * (totals * out[j] / (sizes * out[j] + noise)).take(codes)
    return variances


def normal_optimum(problem: Problem) -> Floats | None:
    """Near the optimum if predictors, effects and latent response were jointly normal.

    None for more than location terms, or where the guess puts some rows far out.
    """
    model, rows = problem.model, problem.rows
    plain = model.family.latent and model.concave and model.thresholds.shift.any()
    if not plain or model.continuous or model.thresholds.sets or problem.constraints:
        return None
    if rows.offset is not None or rows.scaled:
        return None
    (counts,) = model.category_counts(rows)
    if not counts.all():
        return None
    below = model.family.cut_shares(counts)
    density = np.zeros(len(counts) + 1)
    density[1:-1] = np.exp(-0.5 * ndtri(below) ** 2) / sqrt(2 * pi)
    mass = density[:-1] - density[1:]
    means = mass / counts
    latent = (means / (mass @ means)).take(rows.y)
    polyserial = rows.location @ (latent * rows.weights) / counts.sum()
    left, fitted = 1 - polyserial @ polyserial, polyserial @ rows.location
    if not (left > 0.2 and largest(fitted) < 6 * sqrt(left)):
        return None
    start, unit = np.zeros(model.size), sqrt(model.link.fixed_variance or 0.0)
    thresholds = model.thresholds.nearest(model.link.quantile(below))
    start[: model.fixed] = np.concatenate([thresholds, polyserial * unit])
    if model.random:
        shares = [own / left + _LEAST_SHARE for own in _moment_variances(rows, latent - fitted)]
        total = sum(own.sum() for own in shares)
        for factor, own in zip(model.covariance_factors(start), shares, strict=True):
            factor += np.diag(np.sqrt(own * left * min(_MOST_SHARE / total, 1.0)) * unit)
        left *= 1 - min(total, _MOST_SHARE)
    return np.asarray(start * problem.free / sqrt(left))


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
