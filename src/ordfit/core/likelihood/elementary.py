"""exp, log, arctan and erfcx as straight-line code.

numba calls the C library for these, one value at a time. Written out, they vectorise, which makes
a pass over the rows about four times as fast. Each is accurate to a few units in the last place.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from ordfit.arrays import Floats
from ordfit.runtime.compiled import inlined

# log 2 in two pieces, of which the first multiplies a small integer exactly.
_LOG2_HIGH = 0.6931471803691238
_LOG2_LOW = 1.9082149292705877e-10
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

_EXP = np.array([1 / math.factorial(k) for k in range(13, -1, -1)])
_EXPREL = np.array([1 / math.factorial(k + 1) for k in range(17, -1, -1)])
_ATANH = np.array([2 / k for k in range(19, 0, -2)])
# erfcx(x) / t is smooth in u = 2t − 1, where t = 4 / (4 + x); Chebyshev interpolation fits it.
# So is arctan(t) / t, in u = 2t² − 1.
_U = chebyshev.chebpts1(24)
_T = np.sqrt((1 + _U) / 2)
_ERFCX, _ARCTAN = (
    np.array(chebyshev.cheb2poly(chebyshev.chebfit(_U, values, 23))[::-1], dtype=np.float64)
    for values in (special.erfcx(8 / (1 + _U) - 4) * 2 / (1 + _U), np.arctan(_T) / _T)
)


@inlined
def _polynomial(coefficients: Floats, terms: int, x: float) -> float:
    """Highest power first, in an even number of terms. Two chains of products run side by side."""
    square, odd, even = x * x, float(coefficients[0]), float(coefficients[1])
    for k in range(2, terms, 2):
        odd, even = odd * square + coefficients[k], even * square + coefficients[k + 1]
    return odd * x + even


@inlined
def exp(x: float) -> float:
    """exp(x) for x up to 709, and exactly 0 below −700."""
    bounded = x if x > -700.0 else -700.0
    power = np.floor(bounded * (1 / _LOG2_HIGH) + 0.5)
    rest = bounded - power * _LOG2_HIGH - power * _LOG2_LOW
    # Adding 2⁵² leaves the biased exponent in the low bits.
    scale = np.int64(np.float64(power + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)
    value = _polynomial(_EXP, 14, rest) * scale
    return value if x > -700.0 else 0.0


@inlined
def log(x: float) -> float:
    """log(x), and −∞ unless x is positive."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = np.int32(power) * math.log(2.0) + ratio * _polynomial(_ATANH, 10, ratio * ratio)
    return value if x > 0.0 else -math.inf


@inlined
def exprel(x: float) -> float:
    """(exp(x) − 1) / x for |x| ≤ 1."""
    return _polynomial(_EXPREL, 18, x)


@inlined
def arccot(x: float) -> float:
    """arctan(1 / x) for x ≥ 0."""
    t = 1.0 / x if x > 1.0 else x
    angle = t * _polynomial(_ARCTAN, 24, 2.0 * t * t - 1.0)
    return angle if x > 1.0 else math.pi / 2 - angle


@inlined
def erfcx(x: float) -> float:
    """exp(x²) erfc(x) for x ≥ 0."""
    t = 4.0 / (4.0 + x)
    return t * _polynomial(_ERFCX, 24, 2.0 * t - 1.0)
