"""Each row's log-probability and its derivatives in the cuts, which all estimators use."""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.cuts import NO_VALUES, Cuts
from ordfit.core.likelihood.family_kernels import fill_family
from ordfit.core.likelihood.links import fill_tails
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.workspace import (
    CHUNK,
    CUT,
    DIRECTION,
    EXPONENT,
    FIRST,
    LINE,
    LOG_P,
    PLANE,
)
from ordfit.runtime.compiled import kernel, loop

_NO_TAILS, _SHIFT = np.empty((0, 0, 0)), np.empty((0, 0))


class Terms(NamedTuple):
    """Weighted log-probabilities, and weighted derivatives as `workspace.py` defines them."""

    log_p: Floats
    """(rows,)"""
    derivatives: Floats
    """(planes, slots, rows): as many as were asked for of FIRST, SECOND, THIRD, LEFT and RIGHT."""


@loop
def evaluate_chunk(
    family: int, link: int, gaps: Floats, work: Floats, y: Ints, derive: bool
) -> None:
    """Run the link and then the family on a scratch array whose cuts are in place."""
    for m in range(len(gaps)):
        fill_tails(link, work[m * LINE :], len(y))
    fill_family(family, gaps, work, y, derive)


@kernel
def fill_terms(
    family: int,
    link: int,
    gaps: Floats,
    y: Ints,
    weights: Floats,
    cuts: Floats,
    shift: Floats,
    direction: Floats,
    tails: Floats,
    log_p: Floats,
    derivatives: Floats,
) -> None:
    """The loop behind `row_terms`. `shift`, `direction` and `tails` may be empty."""
    work = np.zeros(len(gaps) * LINE)
    for m in range(len(gaps)):
        for i in range(CHUNK):
            work[m * LINE + DIRECTION + i] = 1.0
    for start in range(0, len(y), CHUNK):
        # Unsigned offsets spare the checks for negative indices, and slices their reference counts.
        base, count = np.uint64(start), np.uint64(min(CHUNK, len(y) - start))
        for m in range(len(gaps)):
            at = np.uint64(m * LINE + CUT)
            for i in range(count):
                work[at + i] = cuts[m, base + i] - (shift[base + i] if len(shift) else 0.0)
            if len(direction):
                at = np.uint64(m * LINE + DIRECTION)
                for i in range(count):
                    work[at + i] = direction[m, base + i]
            for plane in range(len(tails)):
                at = np.uint64(m * LINE + EXPONENT + plane * PLANE)
                for i in range(count):
                    work[at + i] = tails[plane, m, base + i]
        evaluate_chunk(family, link, gaps, work, y[start : start + CHUNK], len(derivatives) > 0)
        for i in range(count):
            log_p[base + i] = weights[base + i] * work[np.uint64(LOG_P) + i]
        for plane in range(len(derivatives)):
            for m in range(len(gaps)):
                at = np.uint64(m * LINE + FIRST + plane * PLANE)
                for i in range(count):
                    # A weight scales the product of LEFT and RIGHT once.
                    weight = 1.0 if plane == 4 else weights[base + i]
                    derivatives[plane, m, base + i] = weight * work[at + i]


def row_terms(
    model: Model,
    y: Ints,
    weights: Floats,
    cuts: Cuts,
    planes: int,
    shift: Floats = NO_VALUES,
    direction: Floats = _SHIFT,
) -> Terms:
    """Each row's ℓ and `planes` of its derivatives, at the cuts less `shift`.

    Higher derivatives are along `direction` (slots, rows), or else along a shift of all cuts.
    """
    tails = _NO_TAILS
    if model.link.tails is not None:
        tails = model.link.tails(cuts.values - shift if len(shift) else cuts.values, cuts.shape)
    terms = Terms(np.empty(len(y)), np.empty((planes, *cuts.values.shape)))
    fill_terms(*model.codes, y, weights, cuts.values, shift, direction, tails, *terms)
    return terms
