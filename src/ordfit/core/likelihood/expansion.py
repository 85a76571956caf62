"""Each row's log-probability ℓ, expanded to third order in its random predictors.

Random effects lower all of a row's cuts by δ, and may add ω to its log scale, which turns a cut c
into (c − δ)·exp(−ω). There are thus P = 1 or 2 predictors. In them, s is the gradient of ℓ, W is
minus its Hessian, and W′ holds the derivatives of W.
"""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.cuts import Cuts
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE, Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.terms import row_terms
from ordfit.runtime.compiled import kernel

WIDEST_LOG_SCALE = 30.0
"""ω is held within this, where infinite cuts stay infinite and their squares finite."""


class Expansion(NamedTuple):
    """All weighted, and with the rows along the last axis."""

    log_p: Floats
    by_cut: Floats
    """(1 + P + P², slots, rows): the derivatives in c of ℓ, of each −s, and of each entry of −W."""
    s: Floats
    """(P, rows)"""
    w: Floats
    """(P, P, rows)"""
    dw: Floats
    """(P, P, P, rows)"""


def moved_cuts(cuts: Cuts, predictors: Floats) -> Cuts:
    """The cuts under `predictors` (P, rows), with exp(−ω) joined to their precision."""
    values = cuts.values - predictors[LOCATION]
    if len(predictors) == 1:
        return cuts._replace(values=values)
    shrink = np.exp(-np.clip(predictors[LOG_SCALE], -WIDEST_LOG_SCALE, WIDEST_LOG_SCALE))
    precision = shrink if cuts.precision is None else shrink * cuts.precision
    return Cuts(values * shrink, precision, cuts.shape)


@kernel
def _along_shift(by_cut: Floats) -> tuple[Floats, Floats, Floats]:
    """s, W and W′ for δ alone, which acts like −1 times a shift of every cut."""
    count = by_cut.shape[2]
    s, w, dw = np.empty((1, count)), np.empty((1, 1, count)), np.empty((1, 1, 1, count))
    for m in range(by_cut.shape[1]):
        for i in range(count):
            s[0, i] = (s[0, i] if m else 0.0) - by_cut[0, m, i]
        for i in range(count):
            w[0, 0, i] = (w[0, 0, i] if m else 0.0) - by_cut[1, m, i]
        for i in range(count):
            dw[0, 0, 0, i] = (dw[0, 0, 0, i] if m else 0.0) + by_cut[2, m, i]
    return s, w, dw


def _with_scale(model: Model, rows: Rows, cuts: Cuts, predictors: Floats) -> Expansion:
    """ω moves the cuts along −c. Derivatives along 1, c and 1 + c give all the mixed ones."""
    moved = moved_cuts(cuts._replace(precision=None), predictors)
    c, k = moved.values, np.asarray(moved.precision)
    log_p, (first, shifted, twice_shifted) = row_terms(model, rows.y, rows.weights, moved, 3)
    (_, stretched, twice_stretched), (_, _, twice_both) = (
        row_terms(model, rows.y, rows.weights, moved, 3, direction=v).derivatives
        for v in (c, 1 + c)
    )
    across = k * (2 * shifted + (twice_both - twice_shifted - twice_stretched) / 2)
    by_moved = [first, k * shifted, first + stretched, k * k * twice_shifted, across, across]
    by_cut = k * np.array([*by_moved, first + 3 * stretched + twice_stretched])
    # ∂/∂δ is −Σ ∂/∂c, and ∂/∂ω of anything without a derivative in δ is −Σ (c − δ) ∂/∂c.
    by_shift, by_stretch = by_cut.sum(axis=1), (by_cut[[0, 2, 6]] * (c / k)).sum(axis=1)
    s = -np.array([by_shift[0], by_stretch[0]])
    w = -np.array([[by_shift[1], by_shift[2]], [by_shift[2], by_stretch[1]]])
    by_order = np.array([by_shift[3], by_shift[4], by_shift[6], by_stretch[2]])
    return Expansion(log_p, by_cut, s, w, by_order[np.indices((2, 2, 2)).sum(axis=0)])


def expand(model: Model, rows: Rows, cuts: Cuts, predictors: Floats) -> Expansion:
    """The expansion around `predictors` (P, rows)."""
    if len(predictors) > 1:
        return _with_scale(model, rows, cuts, predictors)
    log_p, by_cut = row_terms(model, rows.y, rows.weights, cuts, 3, predictors[LOCATION])
    return Expansion(log_p, by_cut, *_along_shift(by_cut))


def made_convex(w: Floats) -> Floats:
    """W with its diagonal raised until it is positive semidefinite on every row."""
    raised = w.copy()
    raised[0, 0] = np.abs(w[0, 0])
    if len(w) > 1:
        raised[1, 1] = np.maximum(np.abs(w[1, 1]), w[0, 1] ** 2 / (raised[0, 0] + 1e-300))
    return raised
