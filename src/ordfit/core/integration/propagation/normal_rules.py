"""Rules for the mean over a standard normal vector, and how many nodes a row or a group needs."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import LOG_SCALE, Model

MOST_NODES = {1: 95, 2: 25, 3: 11, 4: 6, 5: 4}
"""For each dimension of a product rule. More dimensions take scattered points."""
_SCATTERED = 1024
_MANY_ROWS = 2**17
"""Three inner nodes bias the gradient, by about 0.02 standard errors over so many rows."""
_LOG_SCALE_WIDTH = 0.35
"""The change in the log scale that bends a row's probability as much as one logit does."""


class Rule(NamedTuple):
    nodes: Floats
    """(dimensions, nodes)"""
    weights: Floats


@cache
def product_rule(counts: tuple[int, ...]) -> Rule:
    """Gauss–Hermite, with so many nodes along each dimension."""
    axes = [special.roots_hermitenorm(count) for count in counts]
    nodes, weights = (
        np.array(np.meshgrid(*part)).reshape(len(counts), -1) for part in zip(*axes, strict=True)
    )
    weights = weights.prod(axis=0)
    return Rule(nodes, weights / weights.sum())


@cache
def _scattered_rule(dimensions: int) -> Rule:
    """Opposite pairs of Sobol' points, with exact second moments. The same on every run."""
    from scipy.stats import qmc

    half = special.ndtri(qmc.Sobol(dimensions, seed=0).random(_SCATTERED // 2)).T
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / half.shape[1]), half)
    return Rule(np.hstack([half, -half]), np.full(_SCATTERED, 1 / _SCATTERED))


def even_rule(nodes: int, dimensions: int) -> Rule:
    """With `nodes` along every dimension, as far as the limits allow."""
    if dimensions not in MOST_NODES:
        return _scattered_rule(dimensions)
    return product_rule((min(nodes, MOST_NODES[dimensions]),) * dimensions)


def spreads(model: Model, mean: Floats, variances: Floats) -> Floats:
    """For each predictor, the larger of the rows' SDs in units that compare with the logit's.

    `mean` and `variances` are (P, rows).
    """
    link, steps = model.link, model.slots if model.family.counts_steps else 1
    width = min(link.resolution, np.sqrt((link.fixed_variance or 3.0) / 3.3)) / np.sqrt(steps)
    scaled = variances / np.array([width, _LOG_SCALE_WIDTH])[: len(mean), None] ** 2
    if len(mean) > 1:
        scaled[0] *= np.exp(-2 * np.clip(mean[LOG_SCALE], -1.0, 1.0))
    return np.asarray(np.square(np.square(scaled)).mean(axis=1) ** 0.125)


def enough_nodes(spread: float, count: int = 1) -> int:
    """For a row's moments, or for the integrals of `count` groups, whose errors add up."""
    return int(min(3.5 + 4.0 * spread + 2.5 * spread**2 + max(np.log10(count / 300), 0.0), 1e3))


def enough_inner_nodes(spread: float, rows: int) -> int:
    """For what a group's effects leave open, where errors cancel in the scaling of each ratio."""
    return int(min(max(2.0 + 2.0 * spread + spread**2, 3 if rows <= _MANY_ROWS else 4), 1e3))


def predictor_rule(counts: list[int]) -> Rule:
    """With these nodes for a row's predictors, as far as the limits allow."""
    return product_rule(tuple(min(count, MOST_NODES[len(counts)]) for count in counts))
