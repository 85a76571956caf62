"""The loops of `expansion.py` for rows with a random scale.

A cut c becomes (c − δ)·exp(−ω), so δ moves the cuts along 1 and ω moves them along themselves.
Derivatives along 1, c and 1 + c give all the mixed ones.
"""

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.elementary import exp
from ordfit.core.likelihood.family_kernels import CUMULATIVE, redirect_cumulative
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE
from ordfit.core.likelihood.terms import evaluate_chunk
from ordfit.core.likelihood.workspace import (
    CHUNK,
    CUT,
    DIRECTION,
    FIRST,
    LINE,
    LOG_P,
    PLANE,
    SECOND,
    THIRD,
)
from ordfit.runtime.compiled import inlined, kernel, part

WIDEST_LOG_SCALE = 30.0
"""ω is held within this, where infinite cuts stay infinite and their squares finite."""

# The planes of a second scratch array. Each slot first keeps the derivatives of ∂ℓ/∂c along 1 and
# along c, and then the derivatives in c of ℓ, of each −s, and of −W₀₀, −W₀₁ and −W₁₁.
_BY_1, _BY_11, _BY_C, _BY_CC, _MOVED, _SHRINK, _WEIGHT = range(0, 7 * PLANE, PLANE)
_L, _S_0, _S_1, _W_00, _W_01, _W_11 = range(7 * PLANE, 13 * PLANE, PLANE)


@inlined
def shrinkage(log_scale: float) -> float:
    """exp(−ω)."""
    return exp(-min(max(log_scale, -WIDEST_LOG_SCALE), WIDEST_LOG_SCALE))


@part
def _along_three_directions(
    family: int, link: int, gaps: Floats, y: Ints, work: Floats, kept: Floats
) -> None:
    """Keep the derivatives along 1 and along c, and leave those along 1 + c in `work`."""
    count = np.uint64(len(y))
    for turn in range(3):
        shift, stretch = 1.0 * (turn != 1), 1.0 * (turn != 0)
        for m in range(len(gaps)):
            direction, cut = np.uint64(m * LINE + DIRECTION), np.uint64(m * LINE + CUT)
            for i in range(count):
                work[direction + i] = shift + stretch * work[cut + i]
        if turn and family == CUMULATIVE:
            redirect_cumulative(work, len(y))
        else:
            evaluate_chunk(family, link, gaps, work, y, True)
        for m in range(len(gaps) if turn < 2 else 0):
            for order in range(2):
                source = np.uint64(m * LINE + SECOND + order * PLANE)
                target = np.uint64(m * LINE + turn * _BY_C + order * PLANE)
                for i in range(count):
                    kept[target + i] = work[source + i]


@part
def _by_own_cut(slot: Floats, kept: Floats, count: int) -> None:
    """One slot's weighted derivatives in its cut as it was before the effects moved it."""
    for i in range(count):
        k, first, by_1, by_c = kept[_SHRINK + i], slot[FIRST + i], kept[_BY_1 + i], kept[_BY_C + i]
        by_11, by_cc, weight = kept[_BY_11 + i], kept[_BY_CC + i], k * kept[_WEIGHT + i]
        kept[_L + i] = weight * first
        kept[_S_0 + i] = weight * k * by_1
        kept[_S_1 + i] = weight * (first + by_c)
        kept[_W_00 + i] = weight * k * k * by_11
        kept[_W_01 + i] = weight * k * (2.0 * by_1 + 0.5 * (slot[THIRD + i] - by_11 - by_cc))
        kept[_W_11 + i] = weight * (first + 3.0 * by_c + by_cc)


@part
def _sum_slots(
    kept: Floats, plane: int, stretched: bool, sign: float, out: Floats, start: int, count: int
) -> None:
    """out = sign · Σ of a plane over the slots, each times c − δ if `stretched`."""
    base = np.uint64(start)
    for line in range(0, len(kept), LINE):
        at, moved = np.uint64(line + plane), np.uint64(line + _MOVED)
        for i in range(np.uint64(count)):
            term = sign * kept[at + i] * (kept[moved + i] if stretched else 1.0)
            out[base + i] = out[base + i] + term if line else term


@kernel
def expand_with_scale(
    family: int, link: int, gaps: Floats, y: Ints, weights: Floats, cuts: Floats, predictors: Floats
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The fields of an `Expansion` in δ and ω.

    ∂/∂δ is −Σ ∂/∂c, and ∂/∂ω of anything without a derivative in δ is −Σ (c − δ) ∂/∂c.
    """
    slots, size = cuts.shape
    log_p, by_cut = np.empty(size), np.empty((7, slots, size))
    s, w, dw = np.empty((2, size)), np.empty((4, size)), np.empty((8, size))
    work, kept, shrink = np.zeros(slots * LINE), np.zeros(slots * LINE), np.empty(CHUNK)
    for start in range(0, size, CHUNK):
        rows = min(CHUNK, size - start)
        base, count = np.uint64(start), np.uint64(rows)
        for i in range(count):
            shrink[i] = shrinkage(predictors[LOG_SCALE, base + i])
        for m in range(slots):
            line = np.uint64(m * LINE)
            for i in range(count):
                moved = cuts[m, base + i] - predictors[LOCATION, base + i]
                kept[line + np.uint64(_MOVED) + i] = moved
                kept[line + np.uint64(_SHRINK) + i] = shrink[i]
                kept[line + np.uint64(_WEIGHT) + i] = weights[base + i]
                work[line + np.uint64(CUT) + i] = moved * shrink[i]
        _along_three_directions(family, link, gaps, y[start : start + CHUNK], work, kept)
        for i in range(count):
            log_p[base + i] = weights[base + i] * work[np.uint64(LOG_P) + i]
        for m in range(slots):
            _by_own_cut(work[m * LINE :], kept[m * LINE :], rows)
            for plane, at in enumerate((_L, _S_0, _S_1, _W_00, _W_01, _W_01, _W_11)):
                source = np.uint64(m * LINE + at)
                for i in range(count):
                    by_cut[plane, m, base + i] = kept[source + i]
        for entry in range(2):
            _sum_slots(kept, _L, entry == 1, -1.0, s[entry], start, rows)
        for entry, at in enumerate((_S_0, _S_1, _S_1, _S_1)):
            _sum_slots(kept, at, entry == 3, -1.0, w[entry], start, rows)
        for entry, at in enumerate((_W_00, _W_01, _W_01, _W_11, _W_01, _W_11, _W_11, _W_11)):
            _sum_slots(kept, at, entry == 7, 1.0, dw[entry], start, rows)
    return log_p, by_cut, s, w.reshape((2, 2, size)), dw.reshape((2, 2, 2, size))
