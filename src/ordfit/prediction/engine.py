"""The one engine: a readout totalled over rows, as a joint array under the fit's uncertainty."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_solve_banded

from ordfit.arrays import Floats
from ordfit.core.estimation.uncertainty import Covariance, Draws, Pooled, Resampled
from ordfit.core.likelihood.links import SHAPE_STEP
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.core.prediction.compression import (
    Reduction,
    ThresholdMap,
    keep_cuts,
    mean_cut,
    spread_cuts,
)
from ordfit.core.prediction.jacobian import Totals, linearise
from ordfit.core.prediction.probabilities import Positions, effect_sd, effect_shift, locate
from ordfit.prediction.readout import Readout
from ordfit.prediction.rowwise import by_draw, flat_directions, own_effects
from ordfit.record.base import FitRecord
from ordfit.uncertainty.joint import FLAT_STEP, Source

_KNOTS = 65


def _carry_over(known: Covariance, links: ThresholdMap, old: int) -> tuple[Floats, Floats]:
    """The root and flat directions where new thresholds are linear in the `old` ones."""
    from scipy.sparse import csr_array

    new = int(links[1][0].max(initial=0)) + 1
    matrix: Any = csr_array(links, shape=(new, old))
    root, flat = (np.vstack([matrix @ part[:old], part[old:]]) for part in (known.root, known.flat))
    if known.band is None:
        return root, flat
    solved = (
        matrix @ cho_solve_banded((known.band, True), matrix[some].toarray().T, check_finite=False)
        for some in row_blocks(new, 16)
    )
    covariance = np.hstack(list(solved))
    sizes = np.sqrt(covariance.diagonal())
    variances, axes = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    extra = np.zeros((len(root), new))
    extra[:new] = sizes[:, None] * axes * np.sqrt(np.maximum(variances, 0.0))
    return np.hstack([root, extra]), flat


def _directions(
    fit: FitRecord, known: Covariance, root: Floats, flat: Floats
) -> tuple[Source, Floats]:
    """(parameters, directions) for derivatives to be taken along, and what they are."""
    unknown = np.flatnonzero(np.isnan(root).any(axis=1))
    own = 1.0 * (np.arange(len(root))[:, None] == unknown)
    last = known.root.shape[1]
    between = tuple(range(last - fit.imputations, last)) if isinstance(fit, Pooled) else ()
    source = Source(None, root.shape[1], flat.shape[1], between)
    return source, np.hstack([np.nan_to_num(root), flat, own])


def _hold_lost_cuts(fit: FitRecord, draws: Floats, limits: Floats) -> None:
    """Put an end cut that a replicate lost at its fitted distance from the nearest one left.

    The latent scale is measured from the mean threshold, which such a cut would carry off.
    """
    place = fit.form.model.blocks["thresholds"]
    fitted, finite = fit.parameters[place], ~np.isinf(limits[:, place])
    for draw in np.flatnonzero(finite.any(axis=1) & ~finite.all(axis=1)):
        nearest = np.arange(len(fitted)).clip(*np.flatnonzero(finite[draw])[[0, -1]])
        draws[draw, place] = draws[draw, place][nearest] + (fitted - fitted[nearest])


def _versions(fit: FitRecord, known: Draws, latent: bool = False) -> tuple[Source, Floats]:
    """(versions, parameters): the estimates, the draws, and a step along each flat direction."""
    flat = flat_directions(fit)
    vectors = np.vstack([fit.parameters, known.parameters, fit.parameters + FLAT_STEP * flat.T])
    if latent and fit.form.threshold == "flexible" and isinstance(fit, Resampled):
        _hold_lost_cuts(fit, vectors[1:], np.where(fit.limits == 0, fit.draw_limits, 0.0))
    return Source(known.source, flat=flat.shape[1]), vectors


def parameter_joint(fit: FitRecord, first: int) -> tuple[Source, Floats]:
    """The parameters from `first` on, which is past the thresholds, as a joint array."""
    known, point = fit.uncertainty, fit.parameters[None, first:]
    if isinstance(known, Draws):
        source, vectors = _versions(fit, known)
        return source, vectors[:, first:]
    if known is None:
        return Source(), point.copy()
    source, along = _directions(fit, known, known.root[first:], known.flat[first:])
    return source, np.vstack([point, along.T])


class Engine:
    """Evaluates one readout of one fit. No row's latent scale may be below `narrowest`."""

    def __init__(
        self, fit: FitRecord, readout: Readout, random: str, narrowest: float = 1.0
    ) -> None:
        self.fit, self.readout, self.random = fit, readout, random
        known, self._draws, self._effects = fit.uncertainty, fit.parameters[None], own_effects(fit)
        self.source, self.versions, self._along = Source(), 1, None
        if isinstance(known, Draws):
            self.source, self._draws = _versions(fit, known, readout.type == "latent")
            self.versions = len(self._draws)
            if known.effects and random == "fitted":
                self._effects = [
                    np.vstack(b) for b in zip(self._effects, known.effects, strict=True)
                ]
        elif known is not None:
            self._small = self._reduce(narrowest)
            parts, links = (known.root, known.flat), self._small.derivatives
            if links is not None:
                parts = _carry_over(known, links, fit.form.model.thresholds.size)
            self.source, self._along = _directions(fit, known, *parts)
            self.versions = 1 + self._along.shape[1]

    def _reduce(self, narrowest: float) -> Reduction:
        model, parameters, type = self.fit.form.model, self.fit.parameters, self.readout.type
        if type == "latent":
            return mean_cut(model, parameters)
        if type == "quantile":
            return keep_cuts(model, parameters, spread_cuts(model, _KNOTS), np.empty(0))
        return self.readout.reduce(parameters, narrowest)

    @cached_property
    def row_cost(self) -> int:
        """About how many numbers one row needs while it is being totalled with others."""
        if self._along is None:
            return self.readout.size
        model = self._small.model
        return model.categories * (1 if model.family.latent else model.categories)

    def total(self, rows: Rows, totals: Totals) -> Floats:
        """(versions, runs, outputs)"""
        joint = np.empty((self.versions, len(totals.starts), self.readout.size))
        if self._along is None:
            for batch, values in by_draw(
                self.readout, rows, self._draws, self._effects, self.random
            ):
                joint[batch] = np.moveaxis(totals.of(values), 0, -1)
            return joint
        values, jacobian = self._linearise(rows, totals)
        joint[0], joint[1:] = values.T, np.moveaxis(self._along.T @ jacobian, 0, -1)
        return joint

    def _linearise(self, rows: Rows, totals: Totals) -> tuple[Floats, Floats]:
        model, parameters, scores, _ = self._small
        shift = effect_shift(rows, self._effects) if self.random == "fitted" else None
        sd = None if self.random == "zero" else effect_sd(model, rows, parameters)
        at = locate(model, rows, parameters[None], shift, sd)
        if self.readout.scores is not None:
            return linearise(model, rows, parameters, at, scores, totals)
        (_, values), *_ = by_draw(self.readout, rows, self._draws, self._effects, self.random)
        jacobian = np.zeros((len(values), model.size, len(totals.starts)))
        if self.readout.type == "latent":
            jacobian[0, 0] = -totals.of(np.ones(len(rows)))
            jacobian[0, model.blocks["location"]] = totals.of(rows.location)
        else:
            self._quantile_jacobian(rows, at, totals, jacobian)
        return totals.of(values[:, 0]), jacobian

    @cached_property
    def _curve(self) -> tuple[Floats, Floats, float]:
        """The response against the thresholds, and a bandwidth for that curve's slope."""
        form, cuts = self.fit.form, self.fit.parameters[self.fit.form.model.blocks["thresholds"]]
        response = form.blueprint.response
        answers = response.levels[form.seen] if response.numeric else form.seen
        width = np.ptp(np.quantile(cuts, [0.25, 0.75])) * len(cuts) ** -0.2 / 2
        return cuts, answers[:-1].astype(float), float(width)

    def _quantile_jacobian(self, rows: Rows, at: Positions, totals: Totals, out: Floats) -> None:
        """A quantile moves in steps. Its error follows from the slope of the smoothed curve."""
        model, knots, (cuts, answers, width) = self._small.model, at.table[0, 0], self._curve
        spots = self.readout.latent_quantiles(at)
        low, high = (np.clip(spots, cuts[0], cuts[-1]) + side * width for side in (-1, 1))
        rise = np.interp(high, cuts, answers) - np.interp(low, cuts, answers)
        slope = rise / (np.minimum(high, cuts[-1]) - np.maximum(low, cuts[0]))
        for own, spot, rate in zip(out, spots, slope, strict=True):
            place = np.interp(spot, knots, np.arange(len(knots)))
            shares = np.maximum(1 - np.abs(place - np.arange(len(knots))[:, None]), 0.0)
            own[model.blocks["thresholds"]] = -totals.against(rate, shares)
        out[:, model.blocks["location"]] = totals.against(slope, rows.location)
        out[:, model.blocks["scale"]] = totals.against(slope * (spots - at.eta), rows.scale)
        if model.link.shaped:
            shapes = model.link.shapes_around(at.shape)
            low, high = (self.readout.latent_quantiles(at._replace(shape=s)) for s in shapes)
            out[:, model.blocks["shape"].start] = totals.of(slope * (high - low)) / (2 * SHAPE_STEP)
