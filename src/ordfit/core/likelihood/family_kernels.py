"""The families' loops: from a link's tails to a row's log-probability and its derivatives.

Each reads and writes the scratch array that `workspace.py` describes. `y` holds categories from 0.
"""

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.elementary import exp, log
from ordfit.core.likelihood.workspace import (
    CURVATURE,
    CUT,
    DENSITY,
    DIRECTION,
    EXPONENT,
    FIRST,
    LEFT,
    LINE,
    LOG_P,
    MASS,
    RIGHT,
    SECOND,
    SIZE,
    SLOPE,
    SPARE_0,
    SPARE_1,
    SPARE_2,
    SPARE_3,
    THIRD,
)
from ordfit.runtime.compiled import inlined, loop, part

CUMULATIVE, SEQUENTIAL, ADJACENT = range(3)

_FAINT = -300.0
"""Tails with a lower exponent are rescaled before they are subtracted."""


@inlined
def _cumulative_along(work: Floats, i: int, first0: float, first1: float) -> None:
    """One row's SECOND and THIRD, from its FIRST."""
    j = LINE + i
    v0, v1 = work[DIRECTION + i], work[DIRECTION + j]
    along, slope0, slope1 = v0 * first0 + v1 * first1, v0 * work[SLOPE + i], v1 * work[SLOPE + j]
    second0, second1 = first0 * (slope0 - along), first1 * (slope1 - along)
    rest = along * along - v0 * second0 - v1 * second1
    work[THIRD + i] = first0 * (v0 * v0 * work[CURVATURE + i] - 2.0 * along * slope0 + rest)
    work[THIRD + j] = first1 * (v1 * v1 * work[CURVATURE + j] - 2.0 * along * slope1 + rest)
    work[SECOND + i], work[SECOND + j] = second0, second1


@loop
def redirect_cumulative(work: Floats, count: int) -> None:
    """After the cumulative family has run: its derivatives along another DIRECTION."""
    for i in range(count):
        _cumulative_along(work, i, work[FIRST + i], work[FIRST + LINE + i])


@inlined
def _shared_exponent(work: Floats, i: int) -> float:
    """What is divided out of a row's two tails, if both cuts lie far out on one side; else 0."""
    low, high = work[CUT + LINE + i] < 0.0, work[CUT + i] >= 0.0
    nearer = work[EXPONENT + LINE + i] if low else work[EXPONENT + i] if high else 0.0
    return nearer if nearer < _FAINT else 0.0


@loop
def _cumulative(work: Floats, count: int) -> None:
    """ℓ = log(F(c₁) − F(c₀)), formed from whichever tails are small."""
    faint = 0
    for i in range(count):
        faint += _shared_exponent(work, i) < 0.0
    for i in range(count if faint else 0):
        shared = _shared_exponent(work, i)
        work[SIZE + i] = exp(work[EXPONENT + i] - shared)
        work[SIZE + LINE + i] = exp(work[EXPONENT + LINE + i] - shared)
    for i in range(count):
        j = LINE + i
        cut0, cut1, size0, size1 = work[CUT + i], work[CUT + j], work[SIZE + i], work[SIZE + j]
        tail0, tail1 = work[MASS + i] * size0, work[MASS + j] * size1
        p = tail1 - tail0 if cut1 < 0.0 else tail0 - tail1 if cut0 >= 0.0 else 1.0 - tail0 - tail1
        p = p if cut0 < cut1 else 0.0
        work[LOG_P + i] = log(p)
        inverse = 1.0 / p if p > 0.0 else 0.0
        first0, first1 = -work[DENSITY + i] * size0 * inverse, work[DENSITY + j] * size1 * inverse
        _cumulative_along(work, i, first0, first1)
        work[FIRST + i], work[FIRST + j] = first0, first1
        work[LEFT + i], work[RIGHT + j] = -first0, first1
    for i in range(count if faint else 0):
        work[LOG_P + i] += _shared_exponent(work, i)


@inlined
def _log_derivatives(slot: Floats, i: int, first: float) -> tuple[float, float, float]:
    """Three derivatives of log F, or of log(1 − F), given the first."""
    slope = slot[SLOPE + i]
    return (
        first,
        first * (slope - first),
        first * (slot[CURVATURE + i] + first * (2.0 * first - 3.0 * slope)),
    )


@loop
def _sequential(work: Floats, y: Ints, slots: int, count: int) -> None:
    """ℓ = Σ_{m<y} log(1 − F(c_m)) + log F(c_y): one binary answer at each cut that is reached."""
    for i in range(count):
        work[LOG_P + i] = 0.0
    for m in range(slots):
        slot = work[m * LINE :]
        for i in range(count):
            below, reached, exponent = y[i] == m, y[i] >= m, slot[EXPONENT + i]
            in_tail = (slot[CUT + i] < 0.0) == below
            size = 1.0 if in_tail else slot[SIZE + i]
            p = slot[MASS + i] if in_tail else 1.0 - slot[MASS + i] * size
            rate = slot[DENSITY + i] * (size if below else -size) / p
            v, (first, second, third) = slot[DIRECTION + i], _log_derivatives(slot, i, rate)
            slot[SPARE_0 + i] = log(p) + (exponent if in_tail else 0.0) if reached else 0.0
            slot[FIRST + i] = first if reached else 0.0
            slot[SECOND + i] = v * second if reached else 0.0
            slot[THIRD + i] = v * v * third if reached else 0.0
        for i in range(count):
            work[LOG_P + i] += slot[SPARE_0 + i]


# The adjacent family sees the link only through the log-odds r = log F − log(1 − F) of category m
# against m + 1. It reuses the link's planes for r and its derivatives, and keeps for category m + 1
# a SCORE = −Σ r, with its derivatives along the DIRECTION.
_RATE, _RATE_1, _RATE_2 = DENSITY, SLOPE, CURVATURE
_SCORE, _SCORE_1, _SCORE_2 = EXPONENT, MASS, SPARE_0
_CHANCE = SPARE_1
_RULED_OUT = -800.0


@loop
def _adjacent_scores(work: Floats, y: Ints, gaps: Floats, sums: Floats, count: int) -> None:
    """Fill in the rates and scores, and leave each row's largest score in `sums`."""
    for m in range(len(gaps)):
        slot, gap = work[m * LINE :], gaps[m]
        for i in range(count):
            sign = 1.0 if slot[CUT + i] < 0.0 else -1.0
            size, mass = slot[SIZE + i], slot[MASS + i]
            rest = 1.0 - mass * size
            inverse = 1.0 / (mass * rest)
            density = sign * slot[DENSITY + i] * inverse
            tail = _log_derivatives(slot, i, density * rest)
            body = _log_derivatives(slot, i, -density * size * mass)
            odds = sign * gap * (slot[EXPONENT + i] + log(mass * mass * inverse))
            # Log-odds that rule out the categories below the answer would swamp the later ones.
            ruled_out, v = (odds < _RULED_OUT) & (y[i] > m), slot[DIRECTION + i]
            factor = 0.0 if ruled_out else sign * gap
            slot[SPARE_2 + i] = _RULED_OUT if ruled_out else odds
            slot[_RATE + i] = factor * (tail[0] - body[0])
            slot[_RATE_1 + i] = factor * v * (tail[1] - body[1])
            slot[_RATE_2 + i] = factor * v * v * (tail[2] - body[2])
        for i in range(count):
            v = slot[DIRECTION + i]
            slot[_SCORE + i] = score = sums[SPARE_0 + i] - slot[SPARE_2 + i]
            slot[_SCORE_1 + i] = sums[SPARE_1 + i] = sums[SPARE_1 + i] - v * slot[_RATE + i]
            slot[_SCORE_2 + i] = sums[SPARE_2 + i] = sums[SPARE_2 + i] - v * slot[_RATE_1 + i]
            sums[SPARE_0 + i] = score
            top, chosen = sums[SPARE_3 + i], sums[LOG_P + i]
            sums[SPARE_3 + i] = score if score > top else top
            sums[LOG_P + i] = score if y[i] == m + 1 else chosen


@part
def _adjacent(work: Floats, y: Ints, gaps: Floats, count: int, derive: bool) -> None:
    """ℓ = SCORE_y − log Σ_k exp(SCORE_k), so that ∂ℓ/∂c_m = r′_m (P(Y > m) − [y > m]).

    `gaps[m]` counts the positions between categories m and m + 1; it exceeds 1 across empty ones.
    """
    sums = np.zeros(LINE)
    _adjacent_scores(work, y, gaps, sums, count)
    top, total, mean_1, mean_2, square = SPARE_3, FIRST, SECOND, THIRD, LEFT
    for i in range(count):
        sums[total + i] = exp(-sums[top + i])
    for m in range(len(gaps)):
        slot = work[m * LINE :]
        for i in range(count):
            slot[LEFT + i] = sums[total + i]
            slot[_CHANCE + i] = chance = exp(slot[_SCORE + i] - sums[top + i])
            sums[total + i] += chance
            sums[mean_1 + i] += chance * slot[_SCORE_1 + i]
            sums[mean_2 + i] += chance * slot[_SCORE_2 + i]
            sums[square + i] += chance * slot[_SCORE_1 + i] * slot[_SCORE_1 + i]
    for i in range(count):
        work[LOG_P + i] = sums[LOG_P + i] - sums[top + i] - log(sums[total + i])
        sums[total + i] = 1.0 / sums[total + i]
    if not derive:
        return
    above, above_1, above_2 = CUT, EXPONENT, MASS  # P(Y > m) and its derivatives
    for m in range(len(gaps) - 1, -1, -1):
        slot = work[m * LINE :]
        for i in range(count):
            share = sums[total + i]
            chance, below = slot[_CHANCE + i] * share, slot[LEFT + i] * share
            mean = sums[mean_1 + i] * share
            spread = slot[_SCORE_1 + i] - mean
            centre = (sums[mean_2 + i] + sums[square + i]) * share - mean * mean
            sums[above + i] = upper = sums[above + i] + chance
            sums[above_1 + i] = upper_1 = sums[above_1 + i] + chance * spread
            upper_2 = sums[above_2 + i] + chance * (spread * spread + slot[_SCORE_2 + i] - centre)
            sums[above_2 + i] = upper_2
            excess = -below if y[i] > m else upper
            rate, rate_1 = slot[_RATE + i], slot[_RATE_1 + i]
            slot[FIRST + i] = rate * excess
            slot[SECOND + i] = rate_1 * excess + rate * upper_1
            slot[THIRD + i] = slot[_RATE_2 + i] * excess + 2.0 * rate_1 * upper_1 + rate * upper_2
            slot[LEFT + i], slot[RIGHT + i] = -rate * below, rate * upper


@loop
def fill_family(family: int, gaps: Floats, work: Floats, y: Ints, derive: bool) -> None:
    """Run a family on tails that are in place. Without `derive`, it may skip its derivatives."""
    if family == CUMULATIVE:
        _cumulative(work, len(y))
    elif family == SEQUENTIAL:
        _sequential(work, y, len(gaps), len(y))
    else:
        _adjacent(work, y, gaps, len(y), derive)
