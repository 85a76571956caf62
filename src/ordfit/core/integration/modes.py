"""The mode of the random effects u given the parameters, by Newton's method."""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import largest
from ordfit.core.integration.structure import (
    EXACT,
    Factorisation,
    Guesses,
    Places,
    Structure,
    add_transposed,
    times,
)
from ordfit.core.likelihood.cuts import Cuts
from ordfit.core.likelihood.expansion import Expansion, expand, gauss_newton
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.runtime.compiled import kernel, summing_kernel
from ordfit.runtime.memory import empty

_LONGEST_PULL = 3.0
"""From a cold start, no row asks to be shifted further. In a logistic tail Newton's step would."""
_NEAR, _COLD_STEPS = 0.4, 8
"""That caution ends after a step in u this short, or after so many."""
_WITHIN = 0.04
"""A mode is never further off than the root of this in an effect's SDs, which huge groups make
far shorter than any tolerance in u."""


class Iterate(NamedTuple):
    """The log-integrand Σℓ − ½|u|² at one value of u."""

    u: Floats
    value: float
    score: Floats
    """Its gradient in u."""
    predictors: Floats
    """(P, rows): A · u."""
    rows: Expansion


class Mode(NamedTuple):
    """Where the log-integrand is highest, to within a tolerance, and its curvature there."""

    cuts: Cuts
    a: Floats
    at: Iterate
    curvature: Factorisation
    gain: float
    """What the rest of the way to the mode would add to the value."""

    @property
    def accuracy(self) -> float:
        """What is worth asking of an iterative factorisation, given the mode's own error."""
        return min(max(0.1 * (abs(self.gain) / len(self.at.u)) ** 0.5, EXACT), 1e-4)

    def lean(self) -> "Lean | Floats":
        """What is kept for a later search where memory counts."""
        guesses = self.curvature.guesses
        return self.at.u if guesses is None else Lean(self.at.u, guesses)


class Lean(NamedTuple):
    u: Floats
    guesses: Guesses


Near = Mode | Lean | Floats
"""What the search for a mode may start from. An array is a value of u."""


@summing_kernel
def _log_integrand(
    index: Places, a: Floats, u: Floats, log_p: Floats, s: Floats
) -> tuple[float, Floats]:
    """Σℓ − ½|u|², and its gradient in u."""
    value, score = 0.0, np.empty(len(u))
    for i in range(len(log_p)):
        value += log_p[i]
    for j in range(len(u)):
        value -= 0.5 * u[j] * u[j]
        score[j] = -u[j]
    add_transposed(index, a, s, score)
    return value, score


def _evaluate(model: Model, rows: Rows, index: Places, cuts: Cuts, a: Floats, u: Floats) -> Iterate:
    predictors = times(index, a, u)
    terms = expand(model, rows, cuts, predictors)
    return Iterate(u, *_log_integrand(index, a, u, terms.log_p, terms.s), predictors, terms)


@kernel
def _extrapolate_score(
    index: Places,
    a: Floats,
    u: Floats,
    cuts: Floats,
    old_cuts: Floats,
    old_predictors: Floats,
    by_cut: Floats,
    old_s: Floats,
    w: Floats,
) -> Floats:
    """The gradient in u under new cuts and a new A, with each row's s extended linearly."""
    predictors, s, score = times(index, a, u), empty(old_s.shape), np.empty(len(u))
    count = cuts.shape[1]
    for p in range(len(s)):
        for i in range(count):
            s[p, i] = old_s[p, i]
        for m in range(len(cuts)):
            for i in range(count):
                s[p, i] -= by_cut[1 + p, m, i] * (cuts[m, i] - old_cuts[m, i])
        for q in range(len(s)):
            for i in range(count):
                s[p, i] -= w[p, q, i] * (predictors[q, i] - old_predictors[q, i])
    for j in range(len(u)):
        score[j] = -u[j]
    add_transposed(index, a, s, score)
    return score


def _newton_step(curvature: Factorisation, score: Floats, tolerance: float) -> Floats:
    """An iterative solve leaves less than `tolerance` to the next step, within reason."""
    if curvature.guesses is None:
        return curvature.solve(score)
    share = 0.03 * tolerance / (float(np.abs(score).mean()) + 1e-300)
    return curvature.solve(score, min(max(share, 1e-5), 0.03))


def _predict_mode(index: Places, cuts: Cuts, a: Floats, near: Mode, tolerance: float) -> Floats:
    """A first Newton step from the mode `near` that evaluates no row, if that step is short."""
    u, _, _, predictors, (_, by_cut, s, w, _) = near.at
    score = _extrapolate_score(index, a, u, cuts.values, near.cuts.values, predictors, by_cut, s, w)
    step = _newton_step(near.curvature, score, tolerance)
    return u + step if largest(step) < 1.0 else u


def find_mode(
    model: Model,
    rows: Rows,
    structure: Structure,
    cuts: Cuts,
    a: Floats,
    near: Near | None,
    tolerance: float,
) -> Mode | None:
    """Search from `near` until no effect would move by `tolerance`.

    Where factorising is dear, an old factorisation serves for as long as the steps shrink quickly.
    """
    dear, old, similar = structure.cost > 0, None, None
    if isinstance(near, Mode):
        start = _predict_mode(structure.index, cuts, a, near, tolerance)
        old, similar = near.curvature if dear else None, near.curvature.guesses
    elif isinstance(near, Lean):
        start, similar = near
    else:
        start = np.zeros(structure.effects) if near is None else near
    here, last = _evaluate(model, rows, structure.index, cuts, a, start), np.inf
    cold = near is None and len(a) == 1
    for turn in range(200):
        if not here.value > -1e100:
            return None
        if cold:
            old = structure.factorise(a, np.maximum(here.rows.w, abs(here.rows.s) / _LONGEST_PULL))
        true = None if old else structure.factorise(a, here.rows.w, similar)
        damped = not (old or true)
        # Where H is indefinite the step is damped. The curvature that is returned never is.
        curvature = old or true or structure.factorise(a, gauss_newton(here.rows))
        if curvature is None:
            return None
        step = _newton_step(curvature, here.score, tolerance)
        size = largest(step)
        close = size < tolerance and (tolerance == np.inf or largest(step * here.score) < _WITHIN)
        if close and not cold:
            true = true or structure.factorise(a, here.rows.w, similar)
            gain = 0.5 * float(step @ here.score)
            if true is not None or size < 1e-12:
                return None if true is None else Mode(cuts, a, here, true, gain)
            old = None
        if old and size > 0.3 * last and not cold:
            old = None
            continue
        old, last = curvature if dear and size < 0.5 and not cold else None, size
        cold = cold and size > _NEAR and turn < _COLD_STEPS
        u, least = here.u, here.value - 1e-13 * abs(here.value)
        for _ in range(60):
            del here  # The rows of two iterates are never held at once.
            here = _evaluate(model, rows, structure.index, cuts, a, u + step)
            if here.value >= least:
                break
            step, old = step / 2, None
        # Damped steps creep away from a saddle, so they are doubled for as long as that gains.
        while damped and largest(step) < 0.5:
            step = 2 * step
            further = _evaluate(model, rows, structure.index, cuts, a, u + step)
            if not further.value > here.value:
                break
            here = further
    return None
