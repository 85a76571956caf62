"""Gradients and Hessians in the parameters, from derivatives in each row's cuts.

Results cover the parameters up to, not including, the link's shape.
"""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.cuts import NO_VALUES, Cuts, chain_rule, first_slots
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.runtime.compiled import kernel, summing_kernel
from ordfit.runtime.memory import empty, zeros


@summing_kernel
def add_by_cut(first: Ints, values: Floats, left: Floats, right: Floats, out: Floats) -> None:
    """out[j, cut, r] += Σ values[m, i] · left[j, i] · right[r, i], where cut = first[i] + m.

    An empty `left` or `right` stands for one row of ones. Runs of rows with equal answers are
    summed in vector registers, which is why estimators sort their rows by answer.
    """
    product = np.empty(min(len(first), 1024))
    start = 0
    while start < len(first):
        stop, limit = start + 1, min(start + len(product), len(first))
        while stop < limit and first[stop] == first[start]:
            stop += 1
        base, count = np.uint64(start), np.uint64(stop - start)
        for m in range(len(values)):
            for j in range(out.shape[0]):
                for i in range(count):
                    value = values[m, base + i]
                    product[i] = value * left[j, base + i] if len(left) else value
                for r in range(out.shape[2]):
                    total = 0.0
                    for i in range(count):
                        total += product[i] * right[r, base + i] if len(right) else product[i]
                    out[j, first[start] + m, r] += total
        start = stop


@summing_kernel
def add_products(columns: Floats, weights: Floats, out: Floats) -> None:
    """Add to the lower triangle, three by three entries at a time, and then mirror it.

    `out` has two rows and columns to spare.
    """
    last = len(columns) - 1
    for start in range(0, len(weights), 512):
        base, count = np.uint64(start), np.uint64(min(512, len(weights) - start))
        for j in range(0, last + 1, 3):
            j1, j2 = min(j + 1, last), min(j + 2, last)
            for k in range(0, j + 1, 3):
                k1, k2 = min(k + 1, last), min(k + 2, last)
                a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = 0.0
                for i in range(base, base + count):
                    w, x0, x1, x2 = weights[i], columns[k, i], columns[k1, i], columns[k2, i]
                    a, b, c = w * columns[j, i], w * columns[j1, i], w * columns[j2, i]
                    a0, a1, a2 = a0 + a * x0, a1 + a * x1, a2 + a * x2
                    b0, b1, b2 = b0 + b * x0, b1 + b * x1, b2 + b * x2
                    c0, c1, c2 = c0 + c * x0, c1 + c * x1, c2 + c * x2
                for m, total in enumerate((a0, a1, a2, b0, b1, b2, c0, c1, c2)):
                    out[j + m // 3, k + m % 3] += total
    for j in range(last + 1):
        for k in range(j):
            out[k, j] = out[j, k]


def weighted_products(columns: Floats, weights: Floats) -> Floats:
    """Σ_i weight_i · x_i x_iᵀ. For a few columns, a loop that copies nothing beats BLAS."""
    size = len(columns)
    if size > 64:
        return (columns * weights) @ columns.T
    out = np.zeros((size + 2, size + 2))
    add_products(columns, weights, out)
    return out[:size, :size]


_ONES = np.empty((0, 0))


def _padded(model: Model) -> tuple[int, int]:
    """The shape of a padded table of cuts."""
    return 1 + model.nominal, len(model.thresholds.counts) * model.thresholds.stride


def _by_cut(model: Model, first: Ints, values: Floats, left: Floats, right: Floats) -> Floats:
    """(1 + nominal, cuts, columns of `right`): sums over the rows at each finite cut."""
    out = np.zeros((*_padded(model), 1 if right is _ONES else len(right)))
    add_by_cut(first, values, left, right, out)
    return out[:, model.thresholds.places]


def _cut_columns(rows: Rows) -> Floats:
    """The derivatives of τ − n·γ."""
    return np.vstack([np.ones(len(rows)), -rows.nominal]) if len(rows.nominal) else _ONES


def _by_predictor(
    cuts: Cuts, by_cut: Floats, extra: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """`chain_rule` for one function, with `extra` added to its derivatives in the log scale."""
    precision = NO_VALUES if cuts.precision is None else cuts.precision
    by_table, by_eta, by_log_scale = chain_rule(cuts.values[None], precision, by_cut[None])
    return by_table[0], by_eta[0], by_log_scale[0] if extra is None else by_log_scale[0] + extra


def pull_back(
    model: Model, rows: Rows, cuts: Cuts, by_cut: Floats, by_log_scale: Floats | None = None
) -> Floats:
    """The gradient of a sum over rows, given its derivatives (slots, rows) in the cuts.

    `by_log_scale` is whatever else each row's log scale does to the sum.
    """
    by_table, by_eta, by_log_scale = _by_predictor(cuts, by_cut, by_log_scale)
    table = _by_cut(model, first_slots(model, rows), by_table, _cut_columns(rows), _ONES)
    parts = [model.thresholds.collect(table[:, :, 0]).ravel(), rows.location @ by_eta]
    return np.concatenate([*parts, rows.scale @ by_log_scale] if model.scale else parts)


def row_scores(
    model: Model, rows: Rows, cuts: Cuts, by_cut: Floats, by_log_scale: Floats | None = None
) -> Floats:
    """(parameters, rows): the terms that `pull_back` adds up."""
    blocks, thresholds, count = model.blocks, model.thresholds, len(rows)
    by_table, by_eta, by_log_scale = _by_predictor(cuts, by_cut, by_log_scale)
    padded = np.zeros((_padded(model)[1], count))
    place = first_slots(model, rows) * np.intp(count) + np.arange(count)
    for m, by_slot in enumerate(by_table):
        padded.ravel()[m * count :][place] = by_slot
    scores = np.empty((blocks["scale"].stop, count))
    scores[blocks["thresholds"]] = by_threshold = thresholds.collect(padded[thresholds.places].T).T
    scores[blocks["nominal"]] = (-rows.nominal[:, None] * by_threshold).reshape(-1, count)
    np.multiply(rows.location, by_eta, out=scores[blocks["location"]])
    if model.scale:
        scores[blocks["scale"]] = rows.scale * by_log_scale
    return scores


def _lags(model: Model) -> int:
    """How many distances there are between two slots with a second derivative, 0 included."""
    return model.slots if model.family.coupled else 1


def hessian_times(model: Model, derivatives: Floats, change: Floats) -> Floats:
    """Each row's Hessian in its cuts, times a `change` (slots, rows) of those cuts."""
    product: Floats = derivatives[1] * change
    left, right = derivatives[3:]
    for lag in range(1, _lags(model)):
        coupling = left[:-lag] * right[lag:] * (change[lag:] - change[:-lag])
        product[:-lag] += coupling
        product[lag:] -= coupling
    return product


class Hessian(NamedTuple):
    """Second derivatives in the cut table (τ and γ) and in the slopes (β and ζ). They add up."""

    band: Floats
    """(lags, 1 + nominal, cuts, 1 + nominal): each cut against the one `lag` places on. Lag 0 holds
    the sum over all cuts, from which the others are still to be taken."""
    border: Floats
    """(1 + nominal, cuts, slopes)"""
    corner: Floats
    """(slopes, slopes)"""


def second_derivatives(model: Model, derivatives: Floats) -> Floats:
    """(lines, rows): SECOND for each slot, and then the mixed derivatives, lag by lag."""
    return _second_derivatives(derivatives, _lags(model))


@kernel
def _second_derivatives(derivatives: Floats, lags: int) -> Floats:
    _, slots, count = derivatives.shape
    seconds, line = empty((lags * slots - lags * (lags - 1) // 2, count)), 0
    for lag in range(lags):
        for m in range(slots - lag):
            for i in range(count if lag else 0):
                seconds[line, i] = derivatives[3, m, i] * derivatives[4, m + lag, i]
            for i in range(0 if lag else count):
                seconds[line, i] = derivatives[1, m, i]
            line += 1
    return seconds


@kernel
def _add_by_lag(
    first: Ints,
    seconds: Floats,
    slots: int,
    columns: Floats,
    x: Floats,
    band: Floats,
    border: Floats,
) -> Floats:
    """Fill the padded `band` and minus the `border`. Gives each row's second derivative in η."""
    line, by_eta = 0, zeros((len(first),))
    for lag in range(len(band)):
        add_by_cut(first, seconds[line : line + slots - lag], columns, columns, band[lag])
        line += slots - lag
    add_by_cut(first, seconds[:slots], columns, x, border)
    for m in range(slots):
        for i in range(len(first)):
            by_eta[i] += seconds[m, i]
    return by_eta


def location_sums(model: Model, rows: Rows, seconds: Floats) -> Hessian:
    """The Hessian in all but ζ, from `second_derivatives` in the cuts before their scaling."""
    padded, x, places = _padded(model), rows.location, model.thresholds.places
    band, border = np.zeros((_lags(model), *padded, padded[0])), np.zeros((*padded, len(x)))
    by_eta = _add_by_lag(
        first_slots(model, rows), seconds, model.slots, _cut_columns(rows), x, band, border
    )
    return Hessian(band[:, :, places], -border[:, places], weighted_products(x, by_eta))


def hessian_sums(model: Model, rows: Rows, cuts: Cuts, derivatives: Floats) -> Hessian:
    """The Hessian of Σℓ, from all five planes of row derivatives."""
    seconds = second_derivatives(model, derivatives)
    if cuts.precision is not None:
        seconds *= cuts.precision**2
    band, border, corner = location_sums(model, rows, seconds)
    if model.scale:
        first, columns, x, s = (
            first_slots(model, rows),
            _cut_columns(rows),
            rows.location,
            rows.scale,
        )
        stretch = hessian_times(model, derivatives, cuts.values) + derivatives[0]
        scaled, by_eta, by_log_scale = _by_predictor(cuts, stretch)
        border = np.concatenate([border, -_by_cut(model, first, scaled, columns, s)], axis=2)
        across = -(s * by_eta) @ x.T
        within = weighted_products(s, -by_log_scale)
        corner = np.block([[corner, across.T], [across, within]])
    return Hessian(band, border, corner)
