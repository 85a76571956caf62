"""Adjustment of p-values and intervals for a family of tests."""

import math

import numpy as np
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.prediction.interpolation import in_cells

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "fdr", "none")
"""Tukey's is only for all the pairs among some means."""


def _range_tail(z: Floats, means: int) -> Floats:
    """The chance that the largest difference among normal means exceeds z of its standard errors.

    SciPy's studentized_range takes a hundred times as long, and loses its digits far out.
    """
    top = np.arange(-8.0, 8.0, 0.1) + z[:, None] / np.sqrt(2)
    log_below = special.log_ndtr(top)
    beyond = np.exp(special.log_ndtr(top - np.sqrt(2) * z[:, None]) - log_below).clip(max=1 - 1e-16)
    density = means * np.exp((means - 1) * log_below - top**2 / 2) / np.sqrt(2 * np.pi)
    tail: Floats = 0.1 * (density * -np.expm1((means - 1) * np.log1p(-beyond))).sum(axis=1)
    return np.minimum(tail, 1.0)


def _range_tails(z: Floats, means: int) -> Floats:
    """`_range_tail`, whose logarithm is interpolated where there are thousands of z."""
    tails, known = np.full(len(z), np.nan), ~np.isnan(z)
    found = None
    if known.sum() > 1000:
        found = in_cells(lambda at: np.log(_range_tail(at, means))[None], z[None, known], 0.5)
    tails[known] = _range_tail(z[known], means) if found is None else np.exp(found[0])
    return tails


def _means(pairs: int) -> int:
    """How many means have so many pairs."""
    return (1 + math.isqrt(1 + 8 * pairs)) // 2


def adjusted_tail(tail: float, adjust: str, count: int) -> float:
    """The share beyond each end of an interval, for one of `count` that hold together."""
    if adjust == "none" or count == 1:
        return tail
    if adjust != "tukey":
        return tail / count
    from scipy.optimize import brentq

    critical = brentq(lambda z: _range_tail(np.array([z]), _means(count))[0] - 2 * tail, 0.0, 12.0)
    return float(special.ndtr(-critical))


def adjusted_p(p: Floats, adjust: str) -> Floats:
    if adjust == "none" or len(p) == 1:
        return p
    bonferroni = np.minimum(p * len(p), 1.0)
    if adjust == "bonferroni":
        return bonferroni
    if adjust == "tukey":
        z = -special.ndtri(np.maximum(p, 1e-300) / 2)
        return np.minimum(_range_tails(z, _means(len(p))), bonferroni)
    order, down = np.argsort(p), np.arange(len(p), 0, -1)
    if adjust == "holm":
        stepped = np.maximum.accumulate(p[order] * down)
    else:
        stepped = np.fmin.accumulate(p[order[::-1]] * len(p) / down)[::-1]
    return np.minimum(stepped[np.argsort(order)], 1.0)


def adjustment_note(adjust: str, scope: str = "") -> str:
    if adjust == "fdr":
        rate = "the false discovery rate (Benjamini and Hochberg)"
        return f"The p-values are adjusted for {rate}{scope}. The intervals are Bonferroni's."
    said = f"Intervals and p-values have the {adjust.title()} adjustment{scope}."
    return said * (adjust != "none")
