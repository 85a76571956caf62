"""Where climbs begin."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.problem import Problem
from ordfit.core.likelihood.links import LATENT_VARIANCE
from ordfit.core.likelihood.model import Model, Rows
from ordfit.core.likelihood.terms import quantile


def is_concave(model: Model) -> bool:
    """Whether the log-likelihood in the thresholds and slopes is sure to have one optimum."""
    plain = model.link == "logit" if model.family == "adjacent" else model.link != "cauchit"
    return plain and not model.shaped and not model.scale


def marginal_start(model: Model, rows: Rows, shape: float = 1.0) -> Floats:
    """No effects, and the thresholds that give the observed share of each category."""
    counts = np.bincount(rows.y, rows.weights, model.categories)
    counts[counts == 0] = 0.5 * rows.weights.min()
    if model.family == "cumulative":
        shares = counts.cumsum()[:-1] / counts.sum()
    elif model.family == "sequential":
        shares = (counts / counts[::-1].cumsum()[::-1])[:-1]
    else:
        shares = counts[:-1] / (counts[:-1] + counts[1:])
    cuts = quantile(model.link, shares, shape)
    if rows.offset is not None:
        cuts = cuts + np.average(rows.offset, weights=rows.weights)
    start = np.zeros(model.layout.size)
    start[model.layout.thresholds] = model.thresholds.nearest(cuts)
    start[model.layout.shape] = shape
    return start


def offset_start(problem: Problem) -> Floats:
    """The marginal start, with slopes that cancel as much of the offset as they can."""
    model, rows = problem.model, problem.rows
    start = marginal_start(model, rows)
    if rows.offset is not None:
        start[model.layout.location] = (
            -rows.location @ (rows.offset * rows.weights) / rows.weights.sum()
        )
    return start


def with_spread(problem: Problem, marginal: Floats, size: float) -> Floats:
    """Marginal parameters, widened for random terms with `size` times the link's own spread."""
    model, start = problem.model, np.zeros(problem.model.layout.size)
    start[: model.layout.fixed] = marginal[: model.layout.fixed]
    start[: model.layout.location.stop] *= np.sqrt(1 + size**2)
    spread = size * np.sqrt(LATENT_VARIANCE.get(model.link, 3.0) / len(model.random))
    if model.family == "adjacent":  # A shift adds up over the cuts.
        spread /= np.sqrt(model.slots)
    for factor in model.factors(start):
        factor += np.diag([spread] + [spread / 2] * (len(factor) - 1))
    return start


def triangular(problem: Problem, start: Floats) -> Floats:
    """The same covariances from triangular factors, moved off any singularity."""
    start = start.copy()
    for term, factor in zip(problem.model.random, problem.model.factors(start), strict=True):
        covariance = factor @ factor.T * (1.0 if term.correlated else np.eye(term.width))
        values, vectors = np.linalg.eigh(covariance)
        factor[:] = np.linalg.cholesky((vectors * np.maximum(values, 0.01)) @ vectors.T)
    return start * problem.free


def scattered_starts(problem: Problem) -> Iterator[Floats]:
    """Starts all around, without end and always the same. They come in opposite pairs."""
    model, layout, random = problem.model, problem.model.layout, np.random.default_rng(0)
    spreads = np.zeros(layout.size)
    spreads[layout.location] = 1 / np.sqrt(max(model.location, 1))
    spreads[layout.scale] = 0.6 / np.sqrt(max(model.scale, 1))
    spreads[layout.fixed :] = 1.0
    for size in cycle((1.0, 3.0, 0.5, 2.0)):
        move = size * spreads * random.normal(size=layout.size) * problem.free
        for sign in (1, -1):
            yield marginal_start(model, problem.rows, random.uniform(0.2, 2.0)) + sign * move
