"""The probability of every category on every row, given random effects or averaged over them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.cuts import NO_VALUES, Cuts, linear_predictor, log_scale, place_cuts
from ordfit.core.likelihood.links import fill_tails
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.likelihood.workspace import CHUNK, CUT, DENSITY, LINE, MASS, SIZE
from ordfit.core.prediction.interpolation import interpolate
from ordfit.core.prediction.normal_average import normal_average
from ordfit.core.prediction.scale_average import scale_average, scale_nodes
from ordfit.runtime.compiled import kernel

_CELLS = 1 << 17
_SMALL = 1e-5
_KINDS = 16
_ROWS_PER_SET = 128
"""With fewer, one draw is tabulated for all sets of thresholds at once."""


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
    threshold_set: Ints | None = None
    """If it is given, `table` holds one set after another, each padded to the same length."""

    lean: Floats | None = None
    scale_sd: Floats | None = None
    """For a random scale that is integrated over: a second standard normal t adds `scale_sd` · t to
    the log scale and `lean` · t to `eta`. `sd` is then that of the shift which t leaves."""

    @property
    def spreads(self) -> list[Floats]:
        """As many of `sd`, `lean` and `scale_sd` as there are."""
        return [x for x in (self.sd, self.lean, self.scale_sd) if x is not None]

    def take(self, rows: NDArray[np.intp]) -> "Positions":
        """Some of the rows."""
        by_row = ("eta", "log_scale", "sd", "nominal", "threshold_set", "lean", "scale_sd")
        held: dict[str, Any] = {name: getattr(self, name) for name in by_row}
        return self._replace(**{n: x[..., rows] for n, x in held.items() if x is not None})

    def of_set(self, number: int, cuts: int, rows: NDArray[np.intp]) -> "Positions":
        """The `rows` that use one set of thresholds, of `cuts` cuts with its padding."""
        table = self.table[:, :, number * cuts : (number + 1) * cuts]
        return self.take(rows)._replace(table=table, threshold_set=None)


def locate(
    model: Model, rows: Rows, draws: Floats, shift: Floats | None = None, sd: Floats | None = None
) -> Positions:
    """The rows' positions for (draws, parameters). A shaped link takes one draw at a time."""
    table, eta = model.cut_table(draws), linear_predictor(model, rows, draws)
    if rows.threshold_set is not None:
        by_set = model.thresholds.pad(table).reshape(*table.shape[:2], -1, model.thresholds.stride)
        table = by_set[..., 1:-1].reshape(*table.shape[:2], -1)
    return Positions(
        table,
        model.shape(draws[0]),
        eta if shift is None else eta + shift,
        log_scale(model, rows, draws) if rows.scaled else None,
        None if sd is None else np.broadcast_to(sd, eta.shape),
        rows.nominal,
        rows.threshold_set,
    )


def every_cut(model: Model, at: Positions) -> Floats:
    """(cuts, draws × rows). `at.nominal` may have a value for each draw and row."""
    (draws, columns, length), count = at.table.shape, at.eta.shape[1]
    cuts = length if at.threshold_set is None else model.categories - 1
    first = np.empty(at.eta.size, dtype=np.int32)
    first.reshape(draws, count)[:] = np.arange(draws)[:, None] * length
    if at.threshold_set is not None:
        first += np.tile(at.threshold_set * cuts, draws)
    table = np.array(at.table.swapaxes(0, 1), order="C").reshape(columns, -1)
    nominal = np.array(at.nominal, order="C").reshape(columns - 1, at.eta.size)
    precision = NO_VALUES if at.log_scale is None else np.exp(-at.log_scale).ravel()
    return place_cuts(table, first, nominal, at.eta.flatten(), precision, cuts)


@kernel
def _fill_small_tails(link: int, cuts: Floats, tails: Floats, densities: Floats) -> None:
    work = np.zeros(LINE)
    for start in range(0, len(cuts), CHUNK):
        cut = cuts[start : start + CHUNK]
        tail, density = tails[start : start + CHUNK], densities[start : start + CHUNK]
        for i in range(len(cut)):
            work[CUT + i] = cut[i]
        fill_tails(link, work, len(cut))
        for i in range(len(cut)):
            size = work[SIZE + i]
            tail[i] = work[MASS + i] * (size if work[CUT + i] < 0.0 else -size)
            density[i] = work[DENSITY + i] * size


def _small_tails(
    model: Model, cuts: Floats, shape: float, tails: Floats, densities: Floats
) -> None:
    """Write F(c) below zero and F(c) − 1 from there on, and f(c), into contiguous arrays."""
    if model.link.tails is None:
        _fill_small_tails(model.link.code, cuts.ravel(), tails.ravel(), densities.ravel())
        return
    exponent, mass, density = model.link.tails(cuts, shape)[:3]
    tails[:], densities[:] = np.array([np.where(cuts < 0, mass, -mass), density]) * np.exp(exponent)


@kernel
def _fill_differences(tails: Floats, cuts: Floats, p: Floats) -> None:
    """The categories' probabilities, from the first of `_small_tails` at the `cuts`."""
    last = len(cuts) - 1
    for i in range(cuts.shape[1]):
        p[0, i] = tails[0, i] + (cuts[0, i] >= 0.0)
    for k in range(1, last + 1):
        for i in range(cuts.shape[1]):
            straddles = 1.0 * (cuts[k, i] >= 0.0) - 1.0 * (cuts[k - 1, i] >= 0.0)
            p[k, i] = tails[k, i] - tails[k - 1, i] + straddles
    for i in range(cuts.shape[1]):
        p[last + 1, i] = (cuts[last, i] < 0.0) - tails[last, i]


def _latent(
    model: Model, cuts: Floats, sd: Floats | None, shape: float, derive: bool, slack: float
) -> Floats:
    """With one latent variable, each cut is integrated alone. Small tails keep their digits."""

    def integrand(moved: Floats, u: Floats) -> Floats:
        found = np.empty((2 + derive, len(u)))
        _small_tails(model, moved[0], shape, found[0], found[1])
        found[0] += moved[0] >= 0
        if derive:
            np.multiply(found[1], -u, out=found[2])
        return found if derive else found[:1]

    count, points = cuts.shape
    if sd is None:
        out, tails = np.empty((1 + 2 * count, points)), np.empty(cuts.shape)
        _small_tails(model, cuts, shape, tails, out[count + 1 :])
        _fill_differences(tails, cuts, out)
        return out if derive else out[: count + 1]
    found = normal_average(integrand, cuts.reshape(1, -1), np.tile(sd, count), model.link, 1, slack)
    p = np.diff(found[0].reshape(count, points), axis=0, prepend=0.0, append=1.0)
    return np.vstack([p, found[1:].reshape(-1, points)]) if derive else p


def _stepwise(
    model: Model, cuts: Floats, sd: Floats | None, shape: float, derive: bool, slack: float
) -> Floats:
    """The other families: the likelihood of each answer in turn."""

    def integrand(moved: Floats, u: Floats | None) -> Floats:
        at, ones = Cuts(np.ascontiguousarray(moved), None, shape), np.ones(moved.shape[1])
        answers = (np.full(len(ones), k, dtype=np.int32) for k in range(model.categories))
        terms = [row_terms(model, y, ones, at, int(derive)) for y in answers]
        p = np.exp([term.log_p for term in terms])
        if not derive:
            return p
        by_cut = p[:, None] * np.array([term.derivatives[0] for term in terms])
        return np.vstack([p, *by_cut, *([] if u is None else [-u * by_cut.sum(axis=1)])])

    if sd is None:
        return integrand(cuts, None)
    return normal_average(integrand, cuts, sd, model.link, model.categories, slack)


def _is_compact(at: Positions) -> bool:
    """Whether the rows lie so close that no category can hide between the nodes of a first grid."""
    unit = 1.0 if at.log_scale is None else np.exp(at.log_scale.min())
    return bool(np.ptp(at.eta, axis=1).max() < 60 * max(unit, 0 if at.sd is None else at.sd.min()))


def _apart(model: Model, at: Positions) -> list[tuple[NDArray[np.intp], Positions]]:
    """Rows that are better tabulated separately: by their thresholds, or by a few random scales."""
    sets = len(model.thresholds.sets)
    if at.threshold_set is not None and (len(at.eta) > 1 or at.eta.size > _ROWS_PER_SET * sets):
        members = [np.flatnonzero(at.threshold_set == g) for g in range(sets)]
        cuts = model.categories - 1
        return [(rows, at.of_set(g, cuts, rows)) for g, rows in enumerate(members) if len(rows)]
    if at.scale_sd is None or len(at.eta[0]) < _KINDS * 8:
        return []
    kinds = np.unique(sum(x[0] for x in at.spreads), return_inverse=True)[1]
    members = [np.flatnonzero(kinds == k) for k in range(min(kinds.max(), _KINDS) + 1)]
    return [(rows, at.take(rows)) for rows in members] if 1 < len(members) <= _KINDS else []


def _tabulate(
    model: Model, at: Positions, derive: bool, finish: Callable[[Floats], Floats], costly: bool
) -> Floats:
    if pieces := _apart(model, at):
        tables = [_tabulate(model, own, derive, finish, costly) for _, own in pieces]
        order = np.argsort(np.concatenate([rows for rows, _ in pieces]))
        return np.concatenate(tables, axis=2)[..., order]
    family, sets = _latent if model.family.latent else _stepwise, at.threshold_set
    count = at.table.shape[2] if sets is None else model.categories - 1
    nodes = None
    if at.sd is not None and at.lean is not None and at.scale_sd is not None:
        units = 1.0 if at.log_scale is None else np.exp(at.log_scale)
        spreads = at.sd / units, at.lean / units, at.scale_sd
        nodes = scale_nodes(model.link, *spreads, rough=len(at.table) > 1)

    def on_block(table: Floats, eta: Floats, *others: Floats) -> Floats:
        log_scale = None if at.log_scale is None else others[model.nominal]
        nominal = np.array(others[: model.nominal])
        own = None if sets is None else others[-1 - len(at.spreads)][0].astype(np.int32)
        cuts = every_cut(model, Positions(table, at.shape, eta, log_scale, None, nominal, own))
        if model.nominal and len(at.table) > 1 and model.family.latent:
            cuts = np.maximum.accumulate(cuts)  # In a draw, cuts that cross are taken to meet.
        unit = 1.0 if log_scale is None or at.sd is None else np.exp(log_scale)

        def shifted(cuts: Floats, sd: Floats | None, slack: float = 0.0) -> Floats:
            return family(model, cuts, sd, at.shape, derive, slack)

        if nodes is None:
            found = shifted(cuts, None if at.sd is None else (others[-1] / unit).ravel())
        else:
            sd, lean = ((x / unit).ravel() for x in others[-3:-1])
            found = scale_average(shifted, cuts, sd, lean, others[-1].ravel(), nodes)
        return finish(found).reshape(-1, *eta.shape)

    def function(draws: slice, points: Sequence[Floats]) -> Floats:
        blocks = row_blocks(points[0].shape[1], max(1, _CELLS // (count * len(points[0]))))
        found = [on_block(at.table[draws], *(x[:, block] for x in points)) for block in blocks]
        return found[0] if len(found) == 1 else np.concatenate(found, axis=2)

    coordinates = [at.eta, *(np.broadcast_to(column, at.eta.shape) for column in at.nominal)]
    coordinates += [] if at.log_scale is None else [at.log_scale]
    coordinates += ([] if sets is None else [sets[None].astype(float)]) + at.spreads
    if not costly or sets is not None or not _is_compact(at):
        return function(slice(None), coordinates)
    found = interpolate(function, coordinates)
    if len(at.table) == 1 and at.sd is not None:
        # Ratios and logarithms need the digits of small probabilities, which a series loses.
        values = np.abs(found[: count + 1 if derive else None, 0])
        small = np.flatnonzero((values[values.any(axis=1)] < _SMALL).any(axis=0))
        if len(small):
            found[..., small] = function(slice(None), [x[:, small] for x in coordinates])
    return found


def expectations(model: Model, at: Positions, scores: Floats | None = None) -> Floats:
    """(outputs, draws, rows): the probabilities, times (outputs, categories) `scores` if given."""
    costly = at.sd is not None or (len(at.table) > 1 and not model.family.latent)
    if scores is None or (len(scores) == scores.shape[1] and (scores == np.eye(len(scores))).all()):
        found = _tabulate(model, at, False, lambda p: p, costly)
    else:
        costly = costly or scores.shape[1] > 30 * len(scores)
        found = _tabulate(model, at, False, lambda p: scores @ p, costly)
    if scores is None or ((scores == 0) | (scores == 1)).all():
        np.clip(found, 0.0, 1.0, out=found)
    return found


class Derivatives(NamedTuple):
    """Probabilities with derivatives in the scaled cuts and the scaled spreads, for one draw.

    The cumulative family differentiates each P(Y ≤ k), whose one slot is its own cut. The others
    differentiate each P(Y = k), with a slot for every cut.
    """

    p: Floats
    """(categories, rows)"""
    by_cut: Floats
    """(probabilities, slots, rows)"""
    by_spread: Floats
    """(spreads, probabilities, rows), for each of `Positions.spreads`."""


def derivatives_at(model: Model, at: Positions) -> Derivatives:
    """The probabilities at the first draw's positions, with their exact derivatives."""
    found = _tabulate(model, at, True, lambda all_: all_, at.sd is not None)[:, 0]
    cuts = model.categories - 1
    count, slots = (cuts, 1) if model.family.latent else (cuts + 1, cuts)
    p, by_cut, by_spread = np.split(found, [cuts + 1, cuts + 1 + count * slots])
    np.clip(p, 0.0, 1.0, out=p)
    by_spread = by_spread.reshape(len(at.spreads), count, p.shape[1])
    return Derivatives(p, by_cut.reshape(count, slots, -1), by_spread)


def probabilities(
    model: Model,
    rows: Rows,
    parameters: Floats,
    shift: Floats | None = None,
    sd: Floats | None = None,
) -> Floats:
    """(categories, rows), for one vector of parameters.

    Args:
        shift: added to each row's linear predictor, such as z·b.
        sd: of a further, normal shift to integrate over.
    """
    return expectations(model, locate(model, rows, parameters[None], shift, sd))[:, 0]
