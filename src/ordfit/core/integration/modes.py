"""The mode of the random effects u, given the parameters.

With a_i = Λᵀz_i · precision_i, row i's cuts are lowered by a_i·u. In that shift, s and −w are the
first two derivatives of the row's log-probability.
"""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import largest
from ordfit.core.integration.cholesky import Factor, factorise
from ordfit.core.integration.structure import Places, Structure
from ordfit.core.likelihood.model import Model, Rows
from ordfit.core.likelihood.terms import Cuts, row_terms
from ordfit.runtime.compiled import kernel, summing_kernel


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


@summing_kernel
def _gather(
    index: Places, a: Floats, u: Floats, log_p: Floats, derivatives: Floats
) -> tuple[float, Floats, Floats]:
    """Σℓ − ½|u|², its gradient in u, and each row's s, w and w′ = dw/d(shift)."""
    value, score, along = 0.0, np.empty(len(u)), np.empty((3, len(log_p)))
    for i in range(len(log_p)):
        value += log_p[i]
    for j in range(len(u)):
        value -= 0.5 * u[j] * u[j]
        score[j] = -u[j]
    for plane in range(3):
        sign = 1.0 if plane == 2 else -1.0
        for m in range(derivatives.shape[1]):
            for i in range(len(log_p)):
                along[plane, i] = sign * derivatives[plane, m, i] + (along[plane, i] if m else 0.0)
    add_transposed(index, a, along[0], score)
    return value, score, along


@kernel
def _linear_score(
    index: Places,
    a: Floats,
    u: Floats,
    cuts: Floats,
    old_cuts: Floats,
    old_shift: Floats,
    derivatives: Floats,
) -> Floats:
    """The gradient in u under new cuts and a new A, with each row's s extended linearly."""
    lowered, s, score = times(index, a, u), np.zeros(len(old_shift)), np.empty(len(u))
    for m in range(len(cuts)):
        for i in range(len(s)):
            change = cuts[m, i] - old_cuts[m, i] - lowered[i] + old_shift[i]
            s[i] -= derivatives[0, m, i] + derivatives[1, m, i] * change
    for j in range(len(u)):
        score[j] = -u[j]
    add_transposed(index, a, s, score)
    return score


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
    gain: float
    """What the rest of the way to the mode would add to the trial's value."""


def _try(model: Model, rows: Rows, index: Places, cuts: Cuts, a: Floats, u: Floats) -> Trial:
    shift = times(index, a, u)
    log_p, derivatives = row_terms(model, rows.y, rows.weights, cuts, 3, shift)
    value, score, along = _gather(index, a, u, log_p, derivatives)
    return Trial(u, value, score, shift, derivatives, along)


def _foresee(index: Places, cuts: Cuts, a: Floats, near: Mode) -> Floats:
    """A first Newton step from the mode `near` that evaluates no row, if it is short."""
    old = near.trial
    score = _linear_score(
        index, a, old.u, cuts.values, near.cuts.values, old.shift, old.derivatives
    )
    step = near.factor.solve(score)
    return old.u + step if largest(step) < 1.0 else old.u


def find_mode(
    model: Model,
    rows: Rows,
    structure: Structure,
    cuts: Cuts,
    a: Floats,
    near: Mode | Floats | None,
    tolerance: float,
) -> Mode | None:
    """Newton's method from `near`, until no effect would move by `tolerance`.

    A dense tail makes a factor dear, so an old one serves for as long as the steps shrink quickly.
    """
    if isinstance(near, Mode):
        start, old = (
            _foresee(structure.index, cuts, a, near),
            near.factor if structure.tail else None,
        )
    else:
        start, old = np.zeros(structure.effects) if near is None else near, None
    trial = _try(model, rows, structure.index, cuts, a, start)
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
        size = largest(step)
        if size < tolerance:
            true = true or factorise(structure, a, w)
            return (
                None
                if true is None
                else Mode(cuts, a, trial, true, 0.5 * float(step @ trial.score))
            )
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
