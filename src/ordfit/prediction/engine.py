"""Weighted sums of predictions over rows, as joint arrays under the fit's uncertainty."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.links import SHAPE_STEP
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.prediction.compression import (
    Reduction,
    keep_cuts,
    mean_cut,
    spread_cuts,
)
from ordfit.core.prediction.group_effects import locate_groups
from ordfit.core.prediction.jacobian import Totals, linearise
from ordfit.core.prediction.probabilities import Positions
from ordfit.prediction.draws import Draws
from ordfit.prediction.own_errors import OwnErrors
from ordfit.prediction.quantiles import QuantileCurve
from ordfit.prediction.readout import Readout
from ordfit.prediction.rowwise import own_effects
from ordfit.record.base import FitRecord
from ordfit.record.form import Form

_KNOTS = 65


def _sparse(small: Reduction, columns: int) -> Any:
    """The matrix that takes the model's thresholds to a reduced model's."""
    if small.derivatives is None:
        return None
    from scipy.sparse import csr_array

    return csr_array(small.derivatives, shape=(small.model.thresholds.size, columns))


class Engine:
    """Evaluates one readout of one fit. No row's latent scale may be below `narrowest`."""

    def __init__(
        self, fit: FitRecord, readout: Readout, random: str, narrowest: float = 1.0
    ) -> None:
        self.fit, self.readout, self.random = fit, readout, random
        known, model = fit.uncertainty, fit.form.model
        if random == "fitted" and fit.effects:
            known = known.with_derivatives(fit.parameters)
        self.uncertainty = known
        self._own: OwnErrors | None = None
        anchored = readout.type == "latent" and model.thresholds.flexible
        self._draws = known.vectors(
            fit.parameters, model.blocks["thresholds"] if anchored else None
        )
        self._effects = known.group_effects(own_effects(fit)) if random == "fitted" else []
        self.versions, self._along = len(self._draws), None
        if known.linearised:
            self._small = self._reduce(narrowest)
            self._along = known.directions(_sparse(self._small, model.thresholds.size))
            self.versions += self._along.shape[1]

    def include_groups(self, codes: Sequence[Ints], room: int, averaged: bool) -> None:
        """Carry the errors of these groups' effects, unless draws do. See `OwnErrors`."""
        if self._along is not None and self._effects and any(own.max() >= 0 for own in codes):
            along = replace(self.uncertainty, flat=0 * self.uncertainty.flat).directions()
            self._own = OwnErrors(self.fit, along, codes, room - self.versions, averaged)
            self.versions += self._own.size

    def mixed(self, form: Form, mix: Floats, along_first: bool = False) -> "Engine":
        """For a `form` whose location coefficients are `mix` times the fit's.

        `along_first` adds to a joint array of derivatives the one in the first of those.
        """
        used = np.flatnonzero(mix.any(axis=0))

        def narrowed(model: Model, values: Floats) -> Floats:
            own = model.blocks["location"]
            mixed = values[..., own.start + used] @ mix[:, used].T
            pieces = values[..., : own.start], mixed, values[..., own.stop :]
            return np.concatenate(pieces, axis=-1)

        new = copy(self)
        new.readout = replace(self.readout, form=form)
        new._draws = narrowed(self.fit.form.model, self._draws)
        if self._along is not None:
            model, parameters, scores, derivatives = self._small
            small = form.model
            if model.thresholds != small.thresholds:
                small = replace(small, thresholds=model.thresholds)
            new._small = Reduction(small, narrowed(model, parameters), scores, derivatives)
            new._along = narrowed(model, self._along.T).T
            if along_first:
                unit = np.eye(small.size, 1, -small.blocks["location"].start)
                new._along, new.versions = np.hstack([new._along, unit]), self.versions + 1
        return new

    @property
    def smooth(self) -> bool:
        """Whether `shifted` can serve."""
        return self._own is None and self.readout.type != "quantile"

    def shifted(self, columns: Floats, at: Callable[[Floats], Floats | None]) -> Floats | None:
        """(joint, shifts, ...) where η is shifted by (shifts, location `columns`) times β.

        `at` gives that of an engine `along_first` for shifts of known size, as (draws, shifts).
        """
        joint = at(self._draws[:, self.fit.form.model.blocks["location"]] @ columns.T)
        if joint is None or self._along is None:
            return joint
        moves = columns @ self._along[self._small.model.blocks["location"]]
        joint[1:-1] += moves.T[:, :, None, None] * joint[-1]
        return joint[:-1]

    @property
    def joint(self) -> bool:
        """Whether its joint arrays hold covariances, and not only variances."""
        return self._own is None or self._own.joint

    def finish(self, joint: Floats) -> Floats:
        """The joint array under `uncertainty`, from any function of what `total` gives."""
        return joint if self._own is None else self._own.finish(joint)

    def _values(self, rows: Rows, effects: list[Floats]) -> Floats:
        """(outputs, rows), at the estimates."""
        return Draws.of(self.readout, self._draws, effects, self.random).values(rows)[:, 0]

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
        """The joint array of each run of rows' weighted sum, as (joint, runs, outputs)."""
        if self._along is None:
            draws = Draws.of(self.readout, self._draws, self._effects, self.random)
            return draws.totals(rows, totals, by_curves=not self.uncertainty.flat.size)
        joint = np.empty((self.versions, len(totals.starts), self.readout.size))
        values, jacobian = self._linearise(rows, totals)
        joint[0] = values.T
        joint[1 : 1 + self._along.shape[1]] = np.moveaxis(self._along.T @ jacobian, 0, -1)
        if self._own is not None:
            self._own.add(joint, rows, totals, partial(self._values, rows))
        return joint

    def _linearise(self, rows: Rows, totals: Totals) -> tuple[Floats, Floats]:
        model, parameters, scores, _ = self._small
        at = locate_groups(model, rows, parameters[None], self._effects, self.random != "zero")
        if self.readout.scores is not None:
            pieces = [
                linearise(model, rows, parameters, at, own, totals.over(some))
                for some, own in self.fit.form.own_scores(rows, scores)
            ]
            values, jacobian = (sum(each[1:], each[0]) for each in zip(*pieces, strict=True))
            return values, jacobian
        values = self._values(rows, self._effects)
        jacobian = np.zeros((len(values), model.size, len(totals.starts)))
        if self.readout.type == "latent":
            sets = rows.set_indicators()
            jacobian[0, : len(sets)] = -totals.of(sets)
            jacobian[0, model.blocks["location"]] = totals.of(rows.location)
        else:
            self._quantile_jacobian(rows, at, totals, jacobian)
        return totals.of(values), jacobian

    @cached_property
    def _curve(self) -> QuantileCurve:
        return QuantileCurve.of(self.fit)

    def _quantile_jacobian(self, rows: Rows, at: Positions, totals: Totals, out: Floats) -> None:
        """A quantile moves in steps. Its error follows from the slope of the smoothed curve."""
        model, knots, spots = self._small.model, at.table[0, 0], self.readout.latent_quantiles(at)
        slope = self._curve.slope(spots)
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
