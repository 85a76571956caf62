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
from ordfit.core.likelihood.random_scale import WIDEST_LOG_SCALE, expand_with_scale
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.terms import row_terms
from ordfit.runtime.compiled import kernel
from ordfit.runtime.memory import empty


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
    s, w, dw = empty((1, count)), empty((1, 1, count)), empty((1, 1, 1, count))
    for m in range(by_cut.shape[1]):
        for i in range(count):
            s[0, i] = (s[0, i] if m else 0.0) - by_cut[0, m, i]
        for i in range(count):
            w[0, 0, i] = (w[0, 0, i] if m else 0.0) - by_cut[1, m, i]
        for i in range(count):
            dw[0, 0, 0, i] = (dw[0, 0, 0, i] if m else 0.0) + by_cut[2, m, i]
    return s, w, dw


def expand(model: Model, rows: Rows, cuts: Cuts, predictors: Floats) -> Expansion:
    """The expansion around `predictors` (P, rows)."""
    if len(predictors) > 1:
        data = rows.y, rows.weights, cuts.values
        return Expansion(*expand_with_scale(*model.codes, *data, predictors))
    log_p, by_cut = row_terms(model, rows.y, rows.weights, cuts, 3, predictors[LOCATION])
    return Expansion(log_p, by_cut, *_along_shift(by_cut))


def made_convex(w: Floats) -> Floats:
    """W with its diagonal raised until it is positive semidefinite on every row."""
    raised = w.copy()
    raised[0, 0] = np.abs(w[0, 0])
    if len(w) > 1:
        raised[1, 1] = np.maximum(np.abs(w[1, 1]), w[0, 1] ** 2 / (raised[0, 0] + 1e-300))
    return raised


def gauss_newton(rows: Expansion) -> Floats:
    """A positive semidefinite W whose sums over a group are near the true ones at its mode.

    It leaves out how the cuts themselves curve in δ and ω, wherever that would lower it.
    """
    if len(rows.w) == 1:
        return made_convex(rows.w)
    w = rows.w.copy()
    w[0, 1] = w[1, 0] = w[0, 1] - rows.s[LOCATION]
    w[1, 1] -= np.minimum(rows.s[LOG_SCALE], 0.0)
    return made_convex(w)
