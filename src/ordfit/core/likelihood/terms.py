"""Each row's cuts, and from them the log-probability and derivatives that all estimators use."""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.families import CUMULATIVE, SEQUENTIAL, adjacent, cumulative, sequential
from ordfit.core.likelihood.links import CAUCHIT, fill_tails, fixed_quantile
from ordfit.core.likelihood.model import Model, Rows
from ordfit.core.likelihood.shaped import SHAPED_LINKS, shaped_quantile, shaped_tails
from ordfit.core.likelihood.workspace import BLOCK, CUT, EXPONENT, FAR, FIRST, LINE, LOG_P, PLANE
from ordfit.runtime.compiled import kernel, part

_NO_SHIFT = np.empty(0)
_NO_TAILS = np.empty((0, 0, 0))


class Cuts(NamedTuple):
    """The cuts c that each row's probability depends on, before any random effects."""

    values: Floats
    """(slots, rows)"""
    precision: Floats | None
    """1 / exp(s·ζ), by which `values` are already multiplied; None without scale terms."""
    shape: float = 0.0


class Terms(NamedTuple):
    """Weighted log-probabilities, and weighted derivatives as `block.py` defines them."""

    log_p: Floats
    """(rows,)"""
    derivatives: Floats
    """(planes, slots, rows): as many as were asked for of FIRST, SECOND, THIRD, LEFT and RIGHT."""


def first_slots(model: Model, rows: Rows) -> Ints:
    """The cut in each row's slot 0, counting the infinite cut below the first category as 0."""
    return rows.y if model.family == "cumulative" else np.ones(len(rows), dtype=np.int32)


def linear_predictor(model: Model, rows: Rows, parameters: Floats) -> Floats:
    """x·β + offset."""
    eta: Floats = parameters[model.layout.location] @ rows.location
    return eta if rows.offset is None else eta + rows.offset


def log_scale(model: Model, rows: Rows, parameters: Floats) -> Floats:
    """s·ζ, for parameters along the last axis, short of where its exponential overflows."""
    return np.clip(parameters[..., model.layout.scale] @ rows.scale, -350.0, 350.0)


@kernel
def _place_cuts(table: Floats, first: Ints, nominal: Floats, eta: Floats, out: Floats) -> None:
    for m in range(out.shape[0]):
        for i in range(len(eta)):
            out[m, i] = table[0, np.uint32(first[i] + m)] - eta[i]
        for j in range(nominal.shape[0]):
            for i in range(len(eta)):
                out[m, i] -= table[1 + j, np.uint32(first[i] + m)] * nominal[j, i]


def _unscaled(model: Model, rows: Rows, parameters: Floats, eta: Floats, far: float) -> Floats:
    table = np.zeros((1 + model.nominal, model.categories + 1))
    table[:, 1:-1] = model.cut_table(parameters)
    table[0, 0], table[0, -1] = -far, far
    values = np.empty((model.slots, len(rows)))
    _place_cuts(table, first_slots(model, rows), rows.nominal, eta, values)
    return values


def cuts_at(model: Model, rows: Rows, parameters: Floats) -> Cuts:
    """The cuts of each row's own answer."""
    eta, precision = linear_predictor(model, rows, parameters), None
    values = _unscaled(model, rows, parameters, eta, np.inf if model.scale else FAR)
    if model.scale:
        precision = np.exp(-log_scale(model, rows, parameters))
        np.clip(values * precision, -FAR, FAR, out=values)
    return Cuts(values, precision, parameters[model.layout.shape.start] if model.shaped else 0.0)


def cut_changes(model: Model, rows: Rows, cuts: Cuts, direction: Floats) -> Floats:
    """(slots, rows): the derivative of `cuts` along a direction in the parameters."""
    change = _unscaled(
        model, rows, direction, direction[model.layout.location] @ rows.location, 0.0
    )
    if cuts.precision is None:
        return change
    return change * cuts.precision - cuts.values * (direction[model.layout.scale] @ rows.scale)


@part
def evaluate_block(
    family: int, link: int, gaps: Floats, work: Floats, y: Ints, derive: bool
) -> None:
    """Run the link and the family on a scratch array whose cuts are in place.

    Without `derive`, a family may leave its derivatives out.
    """
    if link <= CAUCHIT:
        for m in range(len(gaps)):
            fill_tails(link, work[m * LINE :], len(y))
    if family == CUMULATIVE:
        cumulative(work, len(y))
    elif family == SEQUENTIAL:
        sequential(work, y, len(gaps), len(y))
    else:
        adjacent(work, y, gaps, len(y), derive)


@kernel
def fill_terms(
    family: int,
    link: int,
    gaps: Floats,
    y: Ints,
    weights: Floats,
    cuts: Floats,
    shift: Floats,
    tails: Floats,
    log_p: Floats,
    derivatives: Floats,
) -> None:
    """The loop behind `row_terms`. `shift` and `tails` may be empty."""
    work = np.zeros(len(gaps) * LINE)
    for start in range(0, len(y), BLOCK):
        # Unsigned offsets spare the checks for negative indices, and slices their reference counts.
        base, count = np.uint64(start), np.uint64(min(BLOCK, len(y) - start))
        for m in range(len(gaps)):
            at = np.uint64(m * LINE + CUT)
            for i in range(count):
                work[at + i] = cuts[m, base + i] - (shift[base + i] if len(shift) else 0.0)
            for plane in range(len(tails)):
                at = np.uint64(m * LINE + EXPONENT + plane * PLANE)
                for i in range(count):
                    work[at + i] = tails[plane, m, base + i]
        evaluate_block(family, link, gaps, work, y[start : start + BLOCK], len(derivatives) > 0)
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
    model: Model, y: Ints, weights: Floats, cuts: Cuts, planes: int, shift: Floats | None = None
) -> Terms:
    """Each row's ℓ and `planes` of its derivatives, at the cuts less `shift`."""
    tails = _NO_TAILS
    if model.shaped:
        moved = cuts.values if shift is None else cuts.values - shift
        tails = shaped_tails(model.link, moved, cuts.shape)
    terms = Terms(np.empty(len(y)), np.empty((planes, *cuts.values.shape)))
    fill_terms(
        *model.codes, y, weights, cuts.values, _NO_SHIFT if shift is None else shift, tails, *terms
    )
    return terms


def quantile(link: str, p: Floats, shape: float = 0.0) -> Floats:
    """F⁻¹(p) for any link."""
    return shaped_quantile(link, p, shape) if link in SHAPED_LINKS else fixed_quantile(link, p)
