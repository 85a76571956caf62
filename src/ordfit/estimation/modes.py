"""The mode of the random effects u, given the parameters.

With a_i = Λᵀz_i · precision_i, row i's cuts are lowered by a_i·u. In that shift, s and −w are the
first two derivatives of the row's log-probability.
"""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.compiled import kernel
from ordfit.estimation.cholesky import Factor, factorise
from ordfit.estimation.structure import Places, Structure
from ordfit.likelihood.model import Model, Rows
from ordfit.likelihood.terms import Cuts, row_terms


@kernel
def times(index: Places, a: Floats, vector: Floats) -> Floats:
    """A · vector."""
    out = np.zeros(a.shape[1])
    for p in range(len(a)):
        for i in range(len(out)):
            out[i] += a[p, i] * vector[index[p, i]]
    return out


@kernel
def add_transposed(index: Places, a: Floats, vector: Floats, out: Floats) -> None:
    """out += Aᵀ · vector."""
    for p in range(len(a)):
        for i in range(len(vector)):
            out[index[p, i]] += a[p, i] * vector[i]


@kernel
def _along_shift(derivatives: Floats) -> Floats:
    """s, w and w′ = dw/d(shift)."""
    out = np.zeros((3, derivatives.shape[2]))
    for plane in range(3):
        sign = 1.0 if plane == 2 else -1.0
        for m in range(derivatives.shape[1]):
            for i in range(out.shape[1]):
                out[plane, i] += sign * derivatives[plane, m, i]
    return out


class Trial(NamedTuple):
    """The rows at one value of u."""

    u: Floats
    value: float
    """Σℓ − ½|u|²"""
    score: Floats
    """Its gradient in u."""
    shift: Floats
    derivatives: Floats
    """(3, slots, rows)"""
    along: Floats
    """(3, rows): s, w and w′."""


class Mode(NamedTuple):
    cuts: Cuts
    a: Floats
    trial: Trial
    factor: Factor


def _try(model: Model, rows: Rows, index: Places, cuts: Cuts, a: Floats, u: Floats) -> Trial:
    shift = times(index, a, u)
    log_p, derivatives = row_terms(model, rows.y, rows.weights, cuts, 3, shift)
    along, score = _along_shift(derivatives), -u
    add_transposed(index, a, along[0], score)
    return Trial(u, log_p.sum() - 0.5 * (u @ u), score, shift, derivatives, along)


def find_mode(
    model: Model,
    rows: Rows,
    structure: Structure,
    cuts: Cuts,
    a: Floats,
    near: Mode | None,
    tolerance: float,
) -> Mode | None:
    """Newton's method from the mode `near`, until no effect would move by `tolerance`.

    A dense tail makes a factor dear, so an old one serves for as long as the steps shrink quickly.
    """
    start = np.zeros(structure.effects) if near is None else near.trial.u
    trial = _try(model, rows, structure.index, cuts, a, start)
    old = near.factor if near is not None and structure.tail else None
    last = np.inf
    for _ in range(200):
        if not trial.value > -1e100:
            return None
        w = trial.along[1]
        true = None if old else factorise(structure, a, w)
        # Where H is indefinite the step is damped. The factor that is returned never is.
        factor = old or true or factorise(structure, a, np.abs(w))
        if factor is None:
            return None
        step = factor.solve(trial.score)
        size = np.abs(step).max()
        if size < tolerance:
            true = true or factorise(structure, a, w)
            return None if true is None else Mode(cuts, a, trial, true)
        if old and size > 0.3 * last:
            old = None
            continue
        old, last = factor if structure.tail and size < 0.5 else None, size
        for _ in range(60):
            moved = _try(model, rows, structure.index, cuts, a, trial.u + step)
            if moved.value >= trial.value - 1e-13 * abs(trial.value):
                break
            step, old = step / 2, None
        trial = moved
    return None
