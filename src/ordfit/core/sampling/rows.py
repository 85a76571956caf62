"""The log-likelihood given the group effects, with its gradient, in one compiled pass."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.integration.structure import Places, add_transposed, times
from ordfit.core.likelihood.cuts import chain_rule, first_slots, place_cuts
from ordfit.core.likelihood.derivatives import add_by_cut
from ordfit.core.likelihood.elementary import exp
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE, Model
from ordfit.core.likelihood.rows import Groups, Rows
from ordfit.core.likelihood.terms import fill_terms
from ordfit.core.products import add_dots, add_mixture, add_multiple, total
from ordfit.runtime.compiled import part


class Answers(NamedTuple):
    """A model and its rows, as the kernel takes them."""

    family: int
    link: int
    gaps: Floats
    basis: Floats
    """(padded cuts, threshold parameters)"""
    ends: Floats
    """(1 + nominal, padded cuts): the padded table when all parameters are zero."""
    first: Ints
    y: Ints
    weights: Floats
    nominal: Floats
    columns: Floats
    """(1 + nominal, rows): 1 and −n, or nothing without nominal terms."""
    location: Floats
    scale: Floats
    offsets: Floats
    """(predictors, rows)"""
    z: Floats
    """(predictors, effects per row, rows), with zeros where an effect acts on the other one."""
    places: Places
    """The effect that each entry of z multiplies: term by term, each as (width, groups)."""


def first_effects(random: tuple[Groups, ...]) -> list[int]:
    """Where each term's effects begin, and where the last end."""
    return list(accumulate((len(groups.z) * groups.levels for groups in random), initial=0))


def group_effects(model: Model, rows: Rows, states: Floats) -> list[Floats]:
    """Each term's b as (…, width, groups), from states along the last axis."""
    pieces = np.split(states[..., model.size :], first_effects(rows.random)[1:], axis=-1)
    return [
        piece.reshape(*states.shape[:-1], len(groups.z), groups.levels)
        for piece, groups in zip(pieces, rows.random, strict=False)
    ]


def pack_answers(model: Model, rows: Rows) -> Answers:
    count, thresholds = len(rows), model.thresholds
    index = [
        first + j * groups.levels + groups.codes
        for first, groups in zip(first_effects(rows.random), rows.random, strict=False)
        for j in range(len(groups.z))
    ]
    z = np.vstack([np.empty((0, count)), *(groups.z for groups in rows.random)])
    predictors = np.concatenate([[], *(term.predictors for term in model.random)])
    scaled = rows.scaled or model.random_predictors > 1
    offsets = (rows.offset, rows.scale_offset)[: 1 + scaled]
    return Answers(
        *model.codes,
        np.ascontiguousarray(thresholds.pad(thresholds.basis[:, None], 0.0)[:, 0].T),
        thresholds.pad(np.zeros((1 + model.nominal, thresholds.cuts))),
        first_slots(model, rows),
        rows.y,
        rows.weights,
        rows.nominal,
        np.vstack([np.ones((int(model.nominal > 0), count)), -rows.nominal]),
        rows.location,
        rows.scale,
        np.array([np.zeros(count) if offset is None else offset for offset in offsets]),
        np.array([z * (predictors == p)[:, None] for p in range(len(offsets))]),
        np.array(index, dtype=np.uint32).reshape(len(index), count),
    )


@part
def add_likelihood(
    data: Answers, fixed: Floats, effects: Floats, by_fixed: Floats, by_effects: Floats
) -> float:
    """The weighted log-likelihood. Its gradient is added to `by_fixed` and `by_effects`."""
    table, each, count, slots = data.ends.copy(), data.basis.shape[1], len(data.y), len(data.gaps)
    location = each * len(table)
    scale = location + len(data.location)
    for j in range(len(table)):
        add_dots(table[j], data.basis, fixed[j * each :])
    predictors = times(data.places, data.z, effects)
    eta, precision = predictors[LOCATION], np.empty(count if len(predictors) > 1 else 0)
    add_multiple(predictors.ravel(), 1.0, data.offsets.ravel())
    add_mixture(eta, data.location, fixed[location:])
    add_mixture(predictors[-1], data.scale, fixed[scale:])
    for i in range(len(precision)):
        precision[i] = exp(-min(max(predictors[LOG_SCALE, i], -50.0), 50.0))
    cuts = place_cuts(table, data.first, data.nominal, eta, precision, slots)

    log_p, by_cut, nothing = np.empty(count), np.empty((1, slots, count)), np.empty((0, 0))
    unused = eta[:0], nothing, np.empty((0, 0, 0))
    fill_terms(
        data.family, data.link, data.gaps, data.y, data.weights, cuts, *unused, log_p, by_cut
    )

    by_row, by_eta, by_log_scale = chain_rule(cuts.reshape(by_cut.shape), precision, by_cut)
    by_table = np.zeros((len(table), table.shape[1], 1))
    add_by_cut(data.first, by_row[0], data.columns, nothing, by_table)
    for j in range(len(table)):
        add_mixture(by_fixed[j * each : (j + 1) * each], data.basis, by_table[j].ravel())
    add_dots(by_fixed[location:], data.location, by_eta[0])
    add_dots(by_fixed[scale:], data.scale, by_log_scale[0])
    add_transposed(data.places, data.z[:1], by_eta, by_effects)
    add_transposed(data.places, data.z[1:], by_log_scale, by_effects)
    return total(log_p)
