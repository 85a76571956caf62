"""The links with a fitted shape λ. They give the same five numbers as those in `links.py`."""

import math

import numpy as np
from scipy import special

from ordfit.arrays import Floats

SHAPED_LINKS = ("aranda-ordaz", "log-gamma")

SHAPE_STEP = 5e-4
"""The step of the central differences that give derivatives in λ."""


def _aranda_ordaz(c: Floats, shape: float) -> list[Floats]:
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
    bend = 1.0 - (1.0 + shape) * rate
    twist = bend**2 - (1.0 + shape) * rate * special.expit(-tilted)
    return [np.where(low, c, -hazard), mass, density, bend, twist]


def _log_gamma(c: Floats, shape: float) -> list[Floats]:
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
    bend, bend_slope = -np.expm1(t) / shape, -np.exp(t)
    x, left = a * np.exp(t), (c < 0.0) == (shape > 0.0)
    tail = np.where(left, special.gammainc(a, x), special.gammaincc(a, x))
    # Where the tail underflows, tail / density follows from the expansion of Mills's ratio.
    deep = (tail < 1e-280) | (t < -600.0)
    steep = np.where(deep, np.abs(bend), 1.0)
    mass = np.where(
        deep, (1.0 + bend_slope / steep**2) / steep, tail * np.exp(np.minimum(-log_density, 700.0))
    )
    return [log_density, mass, np.ones_like(c), bend, bend**2 + bend_slope]


def shaped_tails(link: str, cuts: Floats, shape: float) -> Floats:
    """(5, slots, rows): exponent, mass, density, bend and twist at each cut."""
    return np.array((_aranda_ordaz if link == "aranda-ordaz" else _log_gamma)(cuts, shape))


def shaped_quantile(link: str, p: Floats, shape: float) -> Floats:
    """F⁻¹(p)."""
    with np.errstate(divide="ignore", over="ignore"):
        if link == "aranda-ordaz":
            hazard = -np.log1p(-p)
            return np.asarray(np.log(hazard * special.exprel(shape * hazard)))
        shape = math.copysign(max(abs(shape), 1e-7), shape)
        inverse = special.gammaincinv if shape > 0 else special.gammainccinv
        return np.asarray(np.log(inverse(shape**-2, p) * shape**2) / shape)


def shape_pair(link: str, shape: float) -> tuple[float, float]:
    """Two shapes, 2 · SHAPE_STEP apart, that straddle `shape` as far as its range allows."""
    low = max(shape - SHAPE_STEP, 0.0) if link == "aranda-ordaz" else shape - SHAPE_STEP
    return low, low + 2 * SHAPE_STEP
