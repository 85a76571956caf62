"""The log-likelihood given the group effects, with its gradient, in one compiled pass."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.integration.modes import add_transposed, times
from ordfit.core.integration.structure import Places
from ordfit.core.likelihood.elementary import exp
from ordfit.core.likelihood.families import CUMULATIVE
from ordfit.core.likelihood.model import Groups, Model, Rows
from ordfit.core.likelihood.terms import fill_terms
from ordfit.core.likelihood.workspace import FAR
from ordfit.core.sampling.products import add_dots, add_mixture, add_multiple, dot
from ordfit.runtime.compiled import part

_RUN = 1024


class Answers(NamedTuple):
    """A model and its rows, as the kernel takes them."""

    family: int
    link: int
    gaps: Floats
    basis: Floats
    """(cuts, threshold parameters)"""
    ends: NDArray[np.int64]
    """Cuts the rows into short runs of equal answers."""
    y: Ints
    weights: Floats
    columns: Floats
    """(1 + nominal, rows): 1 and −n."""
    location: Floats
    scale: Floats
    offset: Floats
    z: Floats
    places: Places
    """The effect that each entry of z multiplies: term by term, each as (width, groups)."""


def merge_repeats(rows: Rows) -> tuple[Rows, NDArray[np.intp]]:
    """The distinct rows with their total weights, sorted by answer, and each row's place there."""
    keys = [rows.y, *(groups.codes for groups in rows.random)]
    values = [*rows.nominal, *rows.location, *rows.scale, *(z for g in rows.random for z in g.z)]
    columns = [*keys, *values, *([] if rows.offset is None else [rows.offset])]
    order, new = np.lexsort(columns[::-1]), np.arange(len(rows)) == 0
    for column in columns:
        new[1:] |= np.diff(column[order]) != 0
    places = np.empty(len(rows), dtype=np.intp)
    places[order] = new.cumsum() - 1
    distinct = rows.take(order[new])
    distinct.weights[:] = np.bincount(places, rows.weights)
    return distinct, places


def first_effects(random: tuple[Groups, ...]) -> list[int]:
    """Where each term's effects begin, and where the last end."""
    return list(accumulate((len(groups.z) * groups.levels for groups in random), initial=0))


def group_effects(model: Model, rows: Rows, states: Floats) -> list[Floats]:
    """Each term's b as (…, width, groups), from states along the last axis."""
    pieces = np.split(states[..., model.layout.size :], first_effects(rows.random)[1:], axis=-1)
    return [
        piece.reshape(*states.shape[:-1], len(groups.z), groups.levels)
        for piece, groups in zip(pieces, rows.random, strict=False)
    ]


def pack_answers(model: Model, rows: Rows) -> Answers:
    count = len(rows)
    changes = np.flatnonzero(np.diff(rows.y)) + 1
    index = [
        first + j * groups.levels + groups.codes
        for first, groups in zip(first_effects(rows.random), rows.random, strict=False)
        for j in range(len(groups.z))
    ]
    return Answers(
        *model.codes,
        np.ascontiguousarray(model.thresholds.basis.T),
        np.unique(np.r_[np.arange(0, count, _RUN), changes, count]),
        rows.y,
        rows.weights,
        np.vstack([np.ones(count), -rows.nominal]),
        rows.location,
        rows.scale,
        np.zeros(count) if rows.offset is None else rows.offset,
        np.vstack([np.empty((0, count)), *(groups.z for groups in rows.random)]),
        np.array(index, dtype=np.uint32).reshape(len(index), count),
    )


@part
def _add_run(
    data: Answers, run: slice, table: Floats, eta: Floats, log_scale: Floats, by_table: Floats
) -> float:
    """Σℓ over a run of equal answers. `eta` and `log_scale` are overwritten by its derivatives."""
    y, slots, count = data.y[run], len(data.gaps), len(eta)
    first = y[0] if data.family == CUMULATIVE else 1
    precision, cuts = np.ones(count), np.empty((slots, count))
    for i in range(count if len(data.scale) else 0):
        precision[i] = exp(-min(max(log_scale[i], -50.0), 50.0))
    for m in range(slots):
        cut, threshold = cuts[m], table[0, first + m]
        for i in range(count):
            cut[i] = threshold - eta[i]
        for j in range(1, len(table)):
            add_multiple(cut, table[j, first + m], data.columns[j][run])
        for i in range(count if len(data.scale) else 0):
            cut[i] *= precision[i]
    log_p, derivatives, no_tails = np.empty(count), np.empty((1, slots, count)), np.empty((0, 0, 0))
    weights, no_shift = data.weights[run], eta[:0]
    fill_terms(
        data.family, data.link, data.gaps, y, weights, cuts, no_shift, no_tails, log_p, derivatives
    )
    for i in range(count):
        eta[i] = log_scale[i] = 0.0
    for m in range(slots):
        slope, cut = derivatives[0, m], cuts[m]
        for i in range(count if len(data.scale) else 0):
            log_scale[i] -= slope[i] * cut[i]
            slope[i] *= precision[i]
        add_multiple(eta, -1.0, slope)
        for j in range(len(table)):
            by_table[j, first + m] += dot(slope, data.columns[j][run])
    return dot(log_p, data.columns[0][run])


@part
def add_likelihood(
    data: Answers, fixed: Floats, effects: Floats, by_fixed: Floats, by_effects: Floats
) -> float:
    """The weighted log-likelihood. Its gradient is added to `by_fixed` and `by_effects`."""
    cuts, each = data.basis.shape
    location = each * len(data.columns)
    scale = location + len(data.location)
    table, by_table = (
        np.zeros((len(data.columns), cuts + 2)),
        np.zeros((len(data.columns), cuts + 2)),
    )
    table[0, 0], table[0, -1] = -FAR, FAR
    for j in range(len(table)):
        add_dots(table[j, 1:], data.basis, fixed[j * each :])
    eta, log_scale = times(data.places, data.z, effects), np.zeros(len(data.y))
    add_multiple(eta, 1.0, data.offset)
    add_mixture(eta, data.location, fixed[location:])
    add_mixture(log_scale, data.scale, fixed[scale:])
    total = 0.0
    for r in range(len(data.ends) - 1):
        run = slice(data.ends[r], data.ends[r + 1])
        total += _add_run(data, run, table, eta[run], log_scale[run], by_table)
    for j in range(len(table)):
        add_mixture(by_fixed[j * each : (j + 1) * each], data.basis, by_table[j, 1:])
    add_dots(by_fixed[location:], data.location, eta)
    add_dots(by_fixed[scale:], data.scale, log_scale)
    add_transposed(data.places, data.z, eta, by_effects)
    return total
