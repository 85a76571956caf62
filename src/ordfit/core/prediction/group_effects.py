"""What random effects do to a row: known ones move it, and unknown ones spread it.

A row's group is unknown where its code is −1. Stacked over those terms, Λᵀz gives a vector of
loadings for the location, and one for the log scale. The effects' distribution on the row depends
only on their lengths and the angle between them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE, Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.prediction.probabilities import Positions, locate


def effect_shift(
    model: Model, rows: Rows, effects: Sequence[Floats], predictor: int = LOCATION
) -> Floats | None:
    """(..., rows): Σ z·b on one predictor, over known groups. Each b is (..., width, groups)."""
    shifts = []
    for term, groups, b in zip(model.random, rows.random, effects, strict=False):
        own = term.acting_on(predictor)
        for j, z in enumerate(groups.z[own] * (groups.codes >= 0), own.start):
            shift = b[..., j, :].take(groups.codes, axis=-1)
            shifts.append(shift if (z == 1).all() else np.multiply(shift, z, out=shift))
    return sum(shifts[1:], shifts[0]) if shifts else None


def given_effects(model: Model, rows: Rows, effects: Sequence[Floats]) -> Rows:
    """The rows without random terms, and with one draw of the effects in their offsets."""

    def total(offset: Floats | None, predictor: int) -> Floats | None:
        shift = effect_shift(model, rows, effects, predictor)
        return offset if shift is None else shift if offset is None else shift + offset

    offset, scale_offset = total(rows.offset, LOCATION), total(rows.scale_offset, LOG_SCALE)
    return replace(rows, offset=offset, scale_offset=scale_offset, random=())


def _loadings(model: Model, rows: Rows, parameters: Floats, predictor: int) -> Floats:
    """(..., effects, rows): Λᵀz over the columns that act on one predictor, for unknown groups."""
    pieces = []
    factors = model.covariance_factors(parameters)
    for term, groups, factor in zip(model.random, rows.random, factors, strict=True):
        own = term.acting_on(predictor)
        pieces.append(factor[..., own, :].swapaxes(-1, -2) @ (groups.z[own] * (groups.codes < 0)))
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=-2)


def _length(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("...ji,...ji->...i", vectors, vectors)))


def _over(values: Floats, lengths: Floats) -> Floats:
    return values / np.where(lengths > 0, lengths, np.inf)[..., None, :]


def _split(model: Model, rows: Rows, parameters: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The location's loadings across the scale's, the unit vector along those, and both lengths."""
    location, scale = (_loadings(model, rows, parameters, p) for p in (LOCATION, LOG_SCALE))
    scale_sd = _length(scale)
    along = _over(scale, scale_sd)
    lean = np.einsum("...ji,...ji->...i", location, along)
    return location - lean[..., None, :] * along, along, lean, scale_sd


def effect_spreads(model: Model, rows: Rows, parameters: Floats) -> list[Floats]:
    """`Positions.spreads`, each (..., rows). There are none if every group is known."""
    terms = zip(model.random, rows.random, strict=True)
    unknown = [term for term, groups in terms if (groups.codes < 0).any()]
    if not any(term.on_scale for term in unknown):
        return [_length(_loadings(model, rows, parameters, LOCATION))] if unknown else []
    across, _, lean, scale_sd = _split(model, rows, parameters)
    return [_length(across), lean, scale_sd]


def spread_columns(model: Model, rows: Rows, parameters: Floats, count: int) -> list[Floats]:
    """For each of `count` spreads, (entries of every Λ, rows): its derivatives."""
    across, along, lean, scale_sd = _split(model, rows, parameters)
    rest, turn = _over(across, _length(across)), _over(across, scale_sd)
    by_loadings = [(rest, -lean * _over(rest, scale_sd)), (along, turn), (0 * along, along)]
    if count == 1:
        by_loadings = [(rest, 0 * rest)]
    found = []
    for pair in by_loadings:
        columns, first = [], 0
        for term, groups in zip(model.random, rows.random, strict=True):
            for predictor, z in zip(term.predictors, groups.z * (groups.codes < 0), strict=True):
                columns.append(z * pair[predictor][first : first + term.width])
            first += term.width
        found.append(np.vstack(columns))
    return found


def locate_groups(
    model: Model, rows: Rows, draws: Floats, effects: Sequence[Floats] = (), integrate: bool = True
) -> Positions:
    """`locate` with known groups' `effects`. Those of the others are integrated over, or are 0."""
    at = locate(model, rows, draws, effect_shift(model, rows, effects))
    if (widening := effect_shift(model, rows, effects, LOG_SCALE)) is not None:
        log_scale = widening + (np.zeros(at.eta.shape) if at.log_scale is None else at.log_scale)
        at = at._replace(log_scale=log_scale)
    spreads = effect_spreads(model, rows, draws) if integrate else []
    sd, lean, scale_sd = (*spreads, None, None, None)[:3]
    return at._replace(sd=sd, lean=lean, scale_sd=scale_sd)
