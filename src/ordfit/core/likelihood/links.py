"""The links: each describes its distribution F at a cut c in a form that cannot underflow.

The tail of c is F(c) for c < 0 and 1 − F(c) otherwise. A link gives five numbers:

    EXPONENT  e            MASS  tail / exp(e)        DENSITY    f(c) / exp(e)
    SLOPE     f′(c) / f(c)                            CURVATURE  f″(c) / f(c)

They go into one slot of the scratch array that `workspace.py` sets out, and so does SIZE = exp(e).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.likelihood import shaped
from ordfit.core.likelihood.elementary import arccot, erfcx, exp, exprel
from ordfit.core.likelihood.workspace import CURVATURE, CUT, DENSITY, EXPONENT, MASS, SIZE, SLOPE
from ordfit.runtime.compiled import inlined, loop

LOGIT, PROBIT, CLOGLOG, LOGLOG, CAUCHIT, SHAPED = range(6)

SHAPE_STEP = 5e-4
"""The step of the central differences that give derivatives in a link's shape λ."""

Tail = tuple[float, float, float, float, float]


@inlined
def _logit(c: float) -> Tail:
    small = exp(-abs(c))
    mass = 1.0 / (1.0 + small)
    slope = (1.0 - small) * mass
    return -abs(c), mass, mass * mass, slope if c < 0.0 else -slope, 1.5 * slope * slope - 0.5


@inlined
def _probit(c: float) -> Tail:
    mass = 0.5 * erfcx(abs(c) * math.sqrt(0.5))
    return -0.5 * c * c, mass, 1.0 / math.sqrt(2.0 * math.pi), -c, c * c - 1.0


@inlined
def _extreme(c: float, sign: float) -> Tail:
    """cloglog for a sign of 1, and its mirror image loglog for −1."""
    mirrored = sign * c
    hazard = exp(mirrored if mirrored < 200.0 else 200.0)
    gentle = (c < 0.0) == (sign > 0.0)
    mass = exprel(-hazard if gentle else 0.0)
    density = 1.0 - hazard * mass if gentle else hazard
    slope = 1.0 - hazard
    return mirrored if gentle else -hazard, mass, density, sign * slope, slope * slope - hazard


@inlined
def _cauchit(c: float) -> Tail:
    peak = 1.0 / (1.0 + c * c)
    mass = arccot(abs(c)) * (1.0 / math.pi)
    return 0.0, mass, peak * (1.0 / math.pi), -2.0 * c * peak, (6.0 * c * c - 2.0) * peak * peak


@inlined
def _store(slot: Floats, i: int, tail: Tail) -> None:
    slot[EXPONENT + i], slot[MASS + i], slot[DENSITY + i] = tail[:3]
    slot[SLOPE + i], slot[CURVATURE + i] = tail[3:]
    slot[SIZE + i] = exp(tail[0])


@loop
def fill_tails(link: int, slot: Floats, count: int) -> None:
    """Describe F at the first `count` cuts of a slot."""
    if link == LOGIT:
        for i in range(count):
            _store(slot, i, _logit(slot[CUT + i]))
    elif link == PROBIT:
        for i in range(count):
            _store(slot, i, _probit(slot[CUT + i]))
    elif link == CAUCHIT:
        for i in range(count):
            _store(slot, i, _cauchit(slot[CUT + i]))
    elif link == SHAPED:
        for i in range(count):
            slot[SIZE + i] = exp(slot[EXPONENT + i])
    else:
        sign = 1.0 if link == CLOGLOG else -1.0
        for i in range(count):
            _store(slot, i, _extreme(slot[CUT + i], sign))


@dataclass(frozen=True)
class Link:
    """The distribution F of the latent error. Functions take the shape λ, which most ignore."""

    name: str
    code: int
    """Its branch of `fill_tails`, or SHAPED if `tails` computes them instead."""
    distribution: str
    """F in words."""
    inverse: Callable[[Floats, float], Any]
    variance: Callable[[Floats], Any] | None
    log_concave: bool = True
    """Whether the density is, for every shape."""
    resolution: float = 0.4
    """A step along the latent scale that is fine enough for the trapezoid rule."""
    tails: Callable[[Floats, float], Floats] | None = None
    """For a link with a fitted shape: the five numbers at each cut, along a new first axis."""
    least_shape: float = -math.inf
    trial_shapes: tuple[float, ...] = ()
    """Starts from which the search for the shape is repeated."""
    special_cases: tuple[str, ...] = ()
    """The fixed links that some shape gives."""

    @property
    def shaped(self) -> bool:
        return self.code == SHAPED

    @property
    def heavy_tailed(self) -> bool:
        """Whether F has no variance, so that a few far rows can hold an optimum of their own."""
        return self.variance is None

    @property
    def fixed_variance(self) -> float | None:
        """The variance of F, if it has one that needs no shape."""
        return None if self.variance is None or self.shaped else float(self.variance(np.zeros(1)))

    def quantile(self, p: Floats, shape: float = 0.0) -> Floats:
        """F⁻¹(p)."""
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(self.inverse(p, shape))

    def shapes_around(self, shape: float) -> tuple[float, float]:
        """Two shapes, 2 · SHAPE_STEP apart, that straddle `shape` as far as its range allows."""
        low = max(shape - SHAPE_STEP, self.least_shape)
        return low, low + 2 * SHAPE_STEP

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)


def _named(name: str) -> Link:
    return LINKS[name]


_LINKS = (
    Link(
        "logit",
        LOGIT,
        "the standard logistic distribution function",
        lambda p, _: special.logit(p),
        lambda _: math.pi**2 / 3,
        resolution=1.0,
    ),
    Link(
        "probit",
        PROBIT,
        "the standard normal distribution function",
        lambda p, _: special.ndtri(p),
        lambda _: 1.0,
        resolution=0.9,
    ),
    Link(
        "cloglog",
        CLOGLOG,
        "F(c) = 1 − exp(−exp c)",
        lambda p, _: np.log(-np.log1p(-p)),
        lambda _: math.pi**2 / 6,
        resolution=0.5,
    ),
    Link(
        "loglog",
        LOGLOG,
        "F(c) = exp(−exp(−c))",
        lambda p, _: -np.log(-np.log(p)),
        lambda _: math.pi**2 / 6,
        resolution=0.5,
    ),
    Link(
        "cauchit",
        CAUCHIT,
        "the standard Cauchy distribution function",
        lambda p, _: np.tan(np.pi * (p - 0.5)),
        None,
        False,
    ),
    Link(
        "aranda-ordaz",
        SHAPED,
        "F(c) = 1 − (1 + λ exp c)^(−1/λ), whose shape λ is estimated",
        shaped.aranda_ordaz_quantile,
        shaped.aranda_ordaz_variance,
        tails=shaped.aranda_ordaz_tails,
        least_shape=0.0,
        trial_shapes=(0.1, 4.0),
        special_cases=("logit", "cloglog"),
    ),
    Link(
        "log-gamma",
        SHAPED,
        "the log-gamma distribution function, whose shape λ is estimated",
        shaped.log_gamma_quantile,
        shaped.log_gamma_variance,
        tails=shaped.log_gamma_tails,
        trial_shapes=(-4.0, -1.5, -0.3, 3.0),
        special_cases=("probit", "cloglog", "loglog"),
    ),
)
LINKS = {link.name: link for link in _LINKS}
