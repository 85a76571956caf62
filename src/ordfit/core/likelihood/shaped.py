"""The links with a fitted shape λ. They give the same five numbers as those in `links.py`."""

import math

import numpy as np
from scipy import special

from ordfit.arrays import Floats


def aranda_ordaz_tails(c: Floats, shape: float) -> Floats:
    """F(c) = 1 − (1 + λ exp c)^(−1/λ), for λ ≥ 0."""
    shape = max(shape, 1e-80)
    tilted = c + math.log(shape)
    log_base = np.logaddexp(0.0, tilted)
    hazard = log_base / shape
    rate = special.expit(tilted) / shape
    low = c < 0.0
    # Below zero everything is divided by exp(c), which may underflow.
    scaled = np.maximum(shape * np.exp(np.minimum(c, 0.0)), 1e-300)
    mass = np.where(low, special.exprel(-hazard) * np.log1p(scaled) / scaled, 1.0)
    density = np.where(low, np.exp(-hazard - log_base), rate)
    slope = 1.0 - (1.0 + shape) * rate
    curvature = slope**2 - (1.0 + shape) * rate * special.expit(-tilted)
    return np.array([np.where(low, c, -hazard), mass, density, slope, curvature])


def log_gamma_tails(c: Floats, shape: float) -> Floats:
    """F(c) = gammainc(1/λ², exp(λc)/λ²) for λ > 0, and its mirror image for λ < 0."""
    shape = math.copysign(max(abs(shape), 1e-7), shape)
    a = shape**-2
    t = np.minimum(shape * c, 200.0)
    small = np.clip(t, -1e-3, 1e-3)
    excess = np.where(t == small, small**2 * (1 / 2 + small / 6 + small**2 / 24), np.expm1(t) - t)
    if a > 100:
        constant = -0.5 * math.log(2 * math.pi) - 1 / (12 * a) + 1 / (360 * a**3)
    else:
        constant = (a - 0.5) * math.log(a) - a - math.lgamma(a)
    log_density = constant - a * excess
    slope, slope_change = -np.expm1(t) / shape, -np.exp(t)
    x, left = a * np.exp(t), (c < 0.0) == (shape > 0.0)
    tail = np.empty_like(x)
    tail[left], tail[~left] = special.gammainc(a, x[left]), special.gammaincc(a, x[~left])
    # Where the tail underflows, tail / density follows from the expansion of Mills's ratio.
    deep = (tail < 1e-280) | (t < -600.0)
    steep = np.where(deep, np.abs(slope), 1.0)
    mass = np.where(
        deep,
        (1.0 + slope_change / steep**2) / steep,
        tail * np.exp(np.minimum(-log_density, 700.0)),
    )
    return np.array([log_density, mass, np.ones_like(c), slope, slope**2 + slope_change])


def aranda_ordaz_quantile(p: Floats, shape: float) -> Floats:
    hazard = -np.log1p(-p)
    return np.asarray(np.log(hazard * special.exprel(shape * hazard)))


def log_gamma_quantile(p: Floats, shape: float) -> Floats:
    shape = math.copysign(max(abs(shape), 1e-7), shape)
    inverse = special.gammaincinv if shape > 0 else special.gammainccinv
    return np.asarray(np.log(inverse(shape**-2, p) * shape**2) / shape)


def aranda_ordaz_variance(shape: Floats) -> Floats:
    """That of the logarithm of a beta prime variable."""
    return np.asarray(np.pi**2 / 6 + special.polygamma(1, 1 / np.maximum(shape, 1e-8)))


def log_gamma_variance(shape: Floats) -> Floats:
    square = np.maximum(shape**2, 1e-16)
    return np.asarray(special.polygamma(1, 1 / square) / square)
