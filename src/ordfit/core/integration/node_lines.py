"""What quadrature keeps of a row's derivatives at each node, as *lines*.

At a node the cuts are e = κ(c − δ), with κ = exp(−ω). F is ∂ℓ/∂e, and Q the Hessian in e. A row is
*scaled* if a derivative in its log scale is wanted. The lines come in three runs, none weighted:

    first   κF for each slot; if scaled, −eᵀF
    wide    κ²Q1 for each slot; if scaled, κ(Qe + F) for each slot, and eᵀ(Qe + F)
    pairs   κ²Q off its diagonal, lag by lag

The first run gives the gradient, and the others the information.
"""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.terms import evaluate_chunk
from ordfit.core.likelihood.workspace import CUT, DIRECTION, FIRST, LEFT, LINE, RIGHT, SECOND
from ordfit.runtime.compiled import part


class Lines(NamedTuple):
    """Where each run ends."""

    first: int
    wide: int
    pairs: int


def gradient_lines(model: Model) -> Lines:
    first = model.slots + model.random_predictors - 1
    return Lines(first, first, first)


def information_lines(model: Model) -> Lines:
    slots, scaled = model.slots, model.random_predictors > 1 or model.scale > 0
    wide = 2 * slots + scaled * (slots + 2)
    return Lines(slots + scaled, wide, wide + model.family.coupled * slots * (slots - 1) // 2)


@part
def evaluate_lines(
    family: int,
    link: int,
    gaps: Floats,
    work: Floats,
    y: Ints,
    shrink: Floats,
    lines: Lines,
    out: Floats,
) -> None:
    """Run `evaluate_chunk` on cuts that are in place, and fill `out` (lines, rows or more)."""
    slots, count = len(gaps), np.uint64(len(y))
    second, scaled, stretch = lines.wide > lines.first, lines.first > slots, lines.first + slots
    for turn in range(1 + (second and scaled)):
        for m in range(slots if second else 0):
            direction, cut = np.uint64(m * LINE + DIRECTION), np.uint64(m * LINE + CUT)
            for i in range(count):
                work[direction + i] = work[cut + i] if turn else 1.0
        evaluate_chunk(family, link, gaps, work, y, lines.first > 0)
        for m in range(slots if second else 0):
            bend, line = np.uint64(m * LINE + SECOND), lines.first + turn * slots + m
            for i in range(count):
                out[line, i] = work[bend + i] * (1.0 if turn else shrink[i] * shrink[i])
    for m in range(min(slots, lines.first)):
        slope, cut = np.uint64(m * LINE + FIRST), np.uint64(m * LINE + CUT)
        for i in range(count):
            out[m, i] = work[slope + i] * shrink[i]
        for i in range(count if scaled else np.uint64(0)):
            out[slots, i] = (out[slots, i] if m else 0.0) - work[slope + i] * work[cut + i]
        for i in range(count if scaled and second else np.uint64(0)):
            own = out[stretch + m, i] + work[slope + i]
            out[stretch + m, i] = own * shrink[i]
            out[stretch + slots, i] = (out[stretch + slots, i] if m else 0.0) + own * work[cut + i]
    lag, m = 1, 0
    for line in range(lines.wide, lines.pairs):
        left, right = np.uint64(m * LINE + LEFT), np.uint64((m + lag) * LINE + RIGHT)
        for i in range(count):
            out[line, i] = work[left + i] * work[right + i] * shrink[i] * shrink[i]
        lag, m = (lag + 1, 0) if m + lag + 1 == slots else (lag, m + 1)
