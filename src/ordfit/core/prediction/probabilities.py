"""The probability of every category on every row, given random effects or averaged over them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.elementary import exp
from ordfit.core.likelihood.links import fill_tails
from ordfit.core.likelihood.model import Model, Rows, row_blocks
from ordfit.core.likelihood.shaped import shaped_tails
from ordfit.core.likelihood.terms import Cuts, log_scale, row_terms
from ordfit.core.likelihood.workspace import BLOCK, CUT, DENSITY, EXPONENT, LINE, MASS
from ordfit.core.prediction.interpolation import interpolate
from ordfit.core.prediction.normal_average import normal_average
from ordfit.runtime.compiled import kernel

_CELLS = 1 << 17
_SMALL = 1e-5


class Positions(NamedTuple):
    """All that the probabilities of some rows depend on, for each draw of the parameters."""

    table: Floats
    """(draws, 1 + nominal, cuts)"""
    shape: float
    eta: Floats
    """(draws, rows), as are the next two."""
    log_scale: Floats | None
    sd: Floats | None
    """Of the normal shift of `eta` that is integrated over."""
    nominal: Floats
    """(columns, rows)"""


def locate(
    model: Model, rows: Rows, draws: Floats, shift: Floats | None = None, sd: Floats | None = None
) -> Positions:
    """The rows' positions for (draws, parameters). A shaped link takes one draw at a time."""
    layout = model.layout
    table = draws[:, : layout.nominal.stop].reshape(len(draws), 1 + model.nominal, -1)
    eta = draws[:, layout.location] @ rows.location
    for extra in (rows.offset, shift):
        if extra is not None:
            eta += extra
    return Positions(
        model.thresholds.expand(table),
        draws[0, layout.shape.start] if model.shaped else 0.0,
        eta,
        log_scale(model, rows, draws) if model.scale else None,
        None if sd is None else np.broadcast_to(sd, eta.shape),
        rows.nominal,
    )


def effect_sd(model: Model, rows: Rows, parameters: Floats) -> Floats | None:
    """(..., rows): √Σ zᵀΛΛᵀz over the terms in which a row's group is unknown (−1), if any is."""
    variances = []
    for groups, place in zip(rows.random, model.layout.factors, strict=True):
        if (unknown := groups.codes < 0).any():
            factor = parameters[..., place].reshape(*parameters.shape[:-1], len(groups.z), -1)
            loadings = factor.swapaxes(-1, -2) @ (groups.z * unknown)
            variances.append(np.einsum("...ji,...ji->...i", loadings, loadings))
    return np.sqrt(sum(variances[1:], variances[0])) if variances else None


def effect_shift(rows: Rows, effects: Sequence[Floats]) -> Floats | None:
    """(..., rows): Σ z·b over the terms whose group is known. Each b is (..., width, groups)."""
    shifts = [
        np.einsum("...ji,ji->...i", b[..., groups.codes], groups.z * (groups.codes >= 0))
        for groups, b in zip(rows.random, effects, strict=False)
    ]
    return sum(shifts[1:], shifts[0]) if shifts else None


@kernel
def _fill_small_tails(link: int, cuts: Floats, tails: Floats, densities: Floats) -> None:
    work = np.zeros(LINE)
    for start in range(0, len(cuts), BLOCK):
        cut = cuts[start : start + BLOCK]
        tail, density = tails[start : start + BLOCK], densities[start : start + BLOCK]
        for i in range(len(cut)):
            work[CUT + i] = cut[i]
        fill_tails(link, work, len(cut))
        for i in range(len(cut)):
            size = exp(work[EXPONENT + i])
            tail[i] = work[MASS + i] * (size if work[CUT + i] < 0.0 else -size)
            density[i] = work[DENSITY + i] * size


def _small_tails(model: Model, cuts: Floats, shape: float) -> Floats:
    """(2, *cuts.shape): F(c) below zero and F(c) − 1 from there on, and f(c)."""
    if model.shaped:
        exponent, mass, density = shaped_tails(model.link, cuts, shape)[:3]
        return np.array(
            [np.where(cuts < 0, mass, -mass) * np.exp(exponent), density * np.exp(exponent)]
        )
    out = np.empty((2, *cuts.shape))
    _fill_small_tails(model.codes[1], cuts.ravel(), out[0].ravel(), out[1].ravel())
    return out


def _cumulative(model: Model, cuts: Floats, sd: Floats | None, shape: float, rates: bool) -> Floats:
    """Each cut is integrated by itself. Differences of small tails keep their digits."""

    def integrand(moved: Floats, u: Floats) -> Floats:
        tail, density = _small_tails(model, moved[0], shape)
        below = tail + (moved[0] >= 0)
        return np.array([below, density, -u * density]) if rates else below[None]

    if sd is None:
        found, whole = _small_tails(model, cuts, shape), cuts >= 0
    else:
        found = normal_average(
            integrand, cuts.reshape(1, -1), np.tile(sd, len(cuts)), model.link, 1
        )
        found, whole = found.reshape(-1, *cuts.shape), np.zeros(cuts.shape, dtype=bool)
    count = len(cuts)
    out = np.empty((1 + count * (len(found) if rates else 1), cuts.shape[1]))
    out[0], out[count] = found[0, 0] + whole[0], ~whole[-1] - found[0, -1]
    np.subtract(found[0, 1:], found[0, :-1], out=out[1:count])
    out[1:count] += whole[1:].view(np.int8) - whole[:-1].view(np.int8)
    if rates:
        out[count + 1 :] = found[1:].reshape(-1, cuts.shape[1])
    return out


def _stepwise(model: Model, cuts: Floats, sd: Floats | None, shape: float, rates: bool) -> Floats:
    """The other families: the likelihood of each answer in turn."""

    def integrand(moved: Floats, u: Floats | None) -> Floats:
        at, ones = Cuts(np.ascontiguousarray(moved), None, shape), np.ones(moved.shape[1])
        answers = (np.full(len(ones), k, dtype=np.int32) for k in range(model.categories))
        terms = [row_terms(model, y, ones, at, int(rates)) for y in answers]
        p = np.exp([term.log_p for term in terms])
        if not rates:
            return p
        by_cut = p[:, None] * np.array([term.derivatives[0] for term in terms])
        return np.vstack([p, *by_cut, *([] if u is None else [-u * by_cut.sum(axis=1)])])

    if sd is None:
        return integrand(cuts, None)
    return normal_average(integrand, cuts, sd, model.link, model.categories)


def _compact(at: Positions) -> bool:
    """Whether the rows lie so close that no category can hide between the nodes of a first grid."""
    unit = 1.0 if at.log_scale is None else np.exp(at.log_scale.min())
    return bool(np.ptp(at.eta, axis=1).max() < 60 * max(unit, 0 if at.sd is None else at.sd.min()))


def _tabulate(
    model: Model, at: Positions, rates: bool, finish: Callable[[Floats], Floats], costly: bool
) -> Floats:
    family = _cumulative if model.family == "cumulative" else _stepwise
    count = at.table.shape[2]

    def on_block(table: Floats, eta: Floats, *others: Floats) -> Floats:
        cuts, rest = table[:, 0].T[:, :, None] - eta, list(others)
        for j in range(model.nominal):
            cuts -= table[:, 1 + j].T[:, :, None] * rest.pop(0)
        if model.nominal and len(at.table) > 1 and model.family == "cumulative":
            cuts = np.maximum.accumulate(cuts)  # In a draw, cuts that cross are taken to meet.
        sd = None if at.sd is None else rest.pop()
        if rest:
            precision = np.exp(-rest[0])
            cuts, sd = cuts * precision, None if sd is None else sd * precision
        found = family(
            model, cuts.reshape(count, -1), None if sd is None else sd.ravel(), at.shape, rates
        )
        return finish(found).reshape(-1, *eta.shape)

    def function(draws: slice, points: Sequence[Floats]) -> Floats:
        blocks = row_blocks(points[0].shape[1], max(1, _CELLS // (count * len(points[0]))))
        found = [on_block(at.table[draws], *(x[:, block] for x in points)) for block in blocks]
        return found[0] if len(found) == 1 else np.concatenate(found, axis=2)

    coordinates = [at.eta, *(np.broadcast_to(column, at.eta.shape) for column in at.nominal)]
    coordinates += [x for x in (at.log_scale, at.sd) if x is not None]
    if not costly or not _compact(at):
        return function(slice(None), coordinates)
    found = interpolate(function, coordinates)
    if len(at.table) == 1 and at.sd is not None:
        # Ratios and logarithms need the digits of small probabilities, which a series loses.
        values = np.abs(found[: count + 1 if rates else None, 0])
        small = np.flatnonzero((values[values.any(axis=1)] < _SMALL).any(axis=0))
        if len(small):
            found[..., small] = function(slice(None), [x[:, small] for x in coordinates])
    return found


def expectations(model: Model, at: Positions, scores: Floats | None = None) -> Floats:
    """(outputs, draws, rows): the probabilities, times (outputs, categories) `scores` if given."""
    costly = at.sd is not None or (len(at.table) > 1 and model.family != "cumulative")
    if scores is None:
        found = _tabulate(model, at, False, lambda p: p, costly)
    else:
        costly = costly or scores.shape[1] > 30 * len(scores)
        found = _tabulate(model, at, False, lambda p: scores @ p, costly)
    if scores is None or ((scores == 0) | (scores == 1)).all():
        np.clip(found, 0.0, 1.0, out=found)
    return found


class Rates(NamedTuple):
    """Probabilities with derivatives in the scaled cuts and the scaled SD, for one draw.

    The cumulative family differentiates each P(Y ≤ k), whose one slot is its own cut. The others
    differentiate each P(Y = k), with a slot for every cut.
    """

    p: Floats
    """(categories, rows)"""
    by_cut: Floats
    """(probabilities, slots, rows)"""
    by_sd: Floats | None
    """(probabilities, rows)"""


def rates_at(model: Model, at: Positions) -> Rates:
    """The probabilities at the first draw's positions, with their exact derivatives."""
    found = _tabulate(model, at, True, lambda all_: all_, at.sd is not None)[:, 0]
    cuts = at.table.shape[2]
    count, slots = (cuts, 1) if model.family == "cumulative" else (cuts + 1, cuts)
    p, by_cut, by_sd = np.split(found, [cuts + 1, cuts + 1 + count * slots])
    np.clip(p, 0.0, 1.0, out=p)
    return Rates(p, by_cut.reshape(count, slots, -1), None if at.sd is None else by_sd)


def probabilities(
    model: Model,
    rows: Rows,
    parameters: Floats,
    shift: Floats | None = None,
    sd: Floats | None = None,
) -> Floats:
    """(categories, rows), for one vector of parameters.

    Args:
        shift: added to each row's linear predictor, such as z·b from `effect_shift`.
        sd: of a further, normal shift to integrate over, such as that from `effect_sd`.
    """
    return expectations(model, locate(model, rows, parameters[None], shift, sd))[:, 0]
