"""The links: each describes its distribution F at a cut c in a form that cannot underflow.

The tail of c is F(c) for c < 0 and 1 − F(c) otherwise. A link gives five numbers:

    EXPONENT  e            MASS  tail / exp(e)        DENSITY  f(c) / exp(e)
    BEND      f′(c) / f(c)                            TWIST    f″(c) / f(c)

They go into one slot of a block's scratch array, whose layout `block.py` sets out.
"""

import math

import numpy as np
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.likelihood.elementary import erfcx, exp, exprel
from ordfit.core.likelihood.workspace import BEND, CUT, DENSITY, EXPONENT, MASS, TWIST
from ordfit.runtime.compiled import inlined, part

FIXED_LINKS = ("logit", "probit", "cloglog", "loglog", "cauchit")
LOGIT, PROBIT, CLOGLOG, LOGLOG, CAUCHIT = range(len(FIXED_LINKS))

LATENT_VARIANCE = {
    "logit": math.pi**2 / 3,
    "probit": 1.0,
    "cloglog": math.pi**2 / 6,
    "loglog": math.pi**2 / 6,
}
"""The variance of F, for the fixed links that have one."""

Tail = tuple[float, float, float, float, float]


@inlined
def _logit(c: float) -> Tail:
    small = exp(-abs(c))
    mass = 1.0 / (1.0 + small)
    bend = (1.0 - small) * mass
    return -abs(c), mass, mass * mass, bend if c < 0.0 else -bend, 1.5 * bend * bend - 0.5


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
    bend = 1.0 - hazard
    return mirrored if gentle else -hazard, mass, density, sign * bend, bend * bend - hazard


@inlined
def _cauchit(c: float) -> Tail:
    peak = 1.0 / (1.0 + c * c)
    mass = math.atan2(1.0, abs(c)) / math.pi
    return 0.0, mass, peak / math.pi, -2.0 * c * peak, (6.0 * c * c - 2.0) * peak * peak


@inlined
def _store(slot: Floats, i: int, tail: Tail) -> None:
    slot[EXPONENT + i], slot[MASS + i], slot[DENSITY + i], slot[BEND + i], slot[TWIST + i] = tail


@part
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
    else:
        sign = 1.0 if link == CLOGLOG else -1.0
        for i in range(count):
            _store(slot, i, _extreme(slot[CUT + i], sign))


def fixed_quantile(link: str, p: Floats) -> Floats:
    """F⁻¹(p)."""
    with np.errstate(divide="ignore"):
        match link:
            case "logit":
                return special.logit(p)
            case "probit":
                return special.ndtri(p)
            case "cloglog":
                return np.log(-np.log1p(-p))
            case "loglog":
                return -np.log(-np.log(p))
            case _:
                return np.tan(np.pi * (p - 0.5))
