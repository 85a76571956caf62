"""The cut formula and its chain rule, for the likelihood, the sampler and predictions alike.

    c = (τ − n·γ − η) · precision     η = x·β + offset     precision = exp(−s·ζ − scale offset)

Random effects add to η and to the log scale.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows, pick_rows
from ordfit.core.likelihood.workspace import FAR
from ordfit.runtime.compiled import kernel
from ordfit.runtime.memory import empty, zeros

NO_VALUES = np.empty(0)
"""Stands for None in a kernel's arguments."""


class Cuts(NamedTuple):
    """The cuts c that each row's probability depends on."""

    values: Floats
    """(slots, rows)"""
    precision: Floats | None
    """What `values` are already multiplied by; None without scale terms."""
    shape: float = 0.0
    """The link's λ."""


def take_cuts(cuts: Cuts, rows: slice | NDArray[np.intp]) -> Cuts:
    """Those of some of the rows."""
    values, precision, shape = cuts
    own = None if precision is None else pick_rows(precision, rows)
    return Cuts(pick_rows(values, rows), own, shape)


@kernel
def place_cuts(
    table: Floats, first: Ints, nominal: Floats, eta: Floats, precision: Floats, slots: int
) -> Floats:
    """(slots, rows): the cuts from column `first` of a `table` of τ and γ on, within ±FAR.

    `precision` may be empty.
    """
    cuts = empty((slots, len(eta)))
    for m in range(slots):
        for i in range(len(eta)):
            cuts[m, i] = table[0, np.uint32(first[i] + m)] - eta[i]
        for j in range(nominal.shape[0]):
            for i in range(len(eta)):
                cuts[m, i] -= table[1 + j, np.uint32(first[i] + m)] * nominal[j, i]
        for i in range(len(eta)):
            cut = cuts[m, i] * precision[i] if len(precision) else cuts[m, i]
            cuts[m, i] = FAR if cut > FAR else -FAR if cut < -FAR else cut
    return cuts


@kernel
def chain_rule(cuts: Floats, precision: Floats, by_cut: Floats) -> tuple[Floats, Floats, Floats]:
    """From derivatives in the cuts to those in τ − n·γ, in η and in the log scale.

    `by_cut` is (functions, slots, rows), as is the first result; the others are (functions, rows).
    `cuts` has that shape too, or serves every function. If `precision` is empty, so is the last.
    """
    functions, slots, count = by_cut.shape
    by_table = np.empty(by_cut.shape) if len(precision) else by_cut
    by_eta, by_log_scale = zeros((functions, count)), zeros((functions, len(precision)))
    for f in range(functions):
        own = f if len(cuts) > 1 else 0
        for m in range(slots):
            for i in range(len(precision)):
                by_log_scale[f, i] -= by_cut[f, m, i] * cuts[own, m, i]
            for i in range(len(precision)):
                by_table[f, m, i] = by_cut[f, m, i] * precision[i]
            for i in range(count):
                by_eta[f, i] -= by_table[f, m, i]
    return by_table, by_eta, by_log_scale


def first_slots(model: Model, rows: Rows) -> Ints:
    """The column of a padded table that each row's slot 0 takes."""
    first = rows.y if model.family.latent else np.ones(len(rows), dtype=np.int32)
    if rows.threshold_set is None:
        return first
    return first + rows.threshold_set * np.int32(model.thresholds.stride)


def linear_predictor(model: Model, rows: Rows, parameters: Floats) -> Floats:
    """η = x·β + offset, for parameters along the last axis."""
    eta: Floats = parameters[..., model.blocks["location"]] @ rows.location
    return eta if rows.offset is None else eta + rows.offset


def log_scale(model: Model, rows: Rows, parameters: Floats) -> Floats:
    """s·ζ + scale offset, for parameters along the last axis, short of an overflow in exp."""
    fitted = parameters[..., model.blocks["scale"]] @ rows.scale
    return np.clip(fitted if rows.scale_offset is None else fitted + rows.scale_offset, -350, 350)


def _own_cuts(
    model: Model, rows: Rows, table: Floats, eta: Floats, precision: Floats | None
) -> Floats:
    scaling = NO_VALUES if precision is None else precision
    return place_cuts(table, first_slots(model, rows), rows.nominal, eta, scaling, model.slots)


def cuts_at(model: Model, rows: Rows, parameters: Floats) -> Cuts:
    """The cuts of each row's own answer, before any random effects."""
    table = model.thresholds.pad(model.cut_table(parameters))
    precision = np.exp(-log_scale(model, rows, parameters)) if rows.scaled else None
    values = _own_cuts(model, rows, table, linear_predictor(model, rows, parameters), precision)
    return Cuts(values, precision, model.shape(parameters))


def cut_changes(model: Model, rows: Rows, cuts: Cuts, direction: Floats) -> Floats:
    """(slots, rows): the derivative of `cuts` along a direction in the parameters."""
    table = model.thresholds.pad(model.cut_table(direction), 0.0)
    eta = direction[model.blocks["location"]] @ rows.location
    change = _own_cuts(model, rows, table, eta, cuts.precision)
    if cuts.precision is None:
        return change
    return change - cuts.values * (direction[model.blocks["scale"]] @ rows.scale)
