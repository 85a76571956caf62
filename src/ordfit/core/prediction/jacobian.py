"""Predictions with their exact Jacobians in the parameters, for each row or summed over runs."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Bools, Floats
from ordfit.core.likelihood.cuts import NO_VALUES, chain_rule
from ordfit.core.likelihood.links import SHAPE_STEP
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.prediction.group_effects import spread_columns
from ordfit.core.prediction.probabilities import Positions, derivatives_at, every_cut, expectations


def _dots(left: Floats, right: Floats) -> Floats:
    """left · rightᵀ. With a few long rows, a matrix product spends most of its time copying."""
    return np.vecdot(left[:, None], right) if len(left) <= 6 else left @ right.T


class Totals(NamedTuple):
    """Weighted sums over runs of neighbouring rows."""

    weights: Floats
    starts: NDArray[np.intp]

    def over(self, some: Bools | None) -> "Totals":
        """The same sums over only `some` rows, or over all for None."""
        return self if some is None else self._replace(weights=self.weights * some)

    def of(self, values: Floats) -> Floats:
        """(..., runs), from (..., rows)."""
        if len(self.starts) == 1:
            return (values @ self.weights)[..., None]
        weighted = values * self.weights
        if len(self.starts) == len(self.weights):
            return weighted
        return np.add.reduceat(weighted, self.starts, axis=-1)

    def against(self, values: Floats, columns: Floats) -> Floats:
        """(..., columns, runs): the sums of each of `values` times each of `columns`."""
        if 32 * len(self.starts) > len(self.weights):
            return self.of(values[..., None, :] * columns)
        weighted = (values * self.weights).reshape(-1, len(self.weights))
        runs = (slice(*ends) for ends in pairwise([*self.starts, len(self.weights)]))
        sums = np.stack([_dots(weighted[:, run], columns[:, run]) for run in runs], axis=-1)
        return sums.reshape(*values.shape[:-1], *sums.shape[1:])


def _by_table(model: Model, rows: Rows, by_table: Floats, mix: Floats, totals: Totals) -> Floats:
    """(outputs, threshold and nominal parameters, runs), from derivatives in τ − n·γ."""
    thresholds, sums = model.thresholds, []
    for number, cuts in enumerate(thresholds.counts):
        own = by_table if rows.threshold_set is None else by_table * (rows.threshold_set == number)
        table = totals.of(own)[:, :, None]
        if model.nominal:
            table = np.concatenate([table, -totals.against(own, rows.nominal)], axis=2)
        latent = model.family.latent
        table = mix[:, :, None, None] * table[:, 0] if latent else np.tensordot(mix, table, 1)
        sums.append(np.moveaxis(table[:, :cuts], 1, -1))
    collected: Floats = thresholds.collect(np.concatenate(sums, axis=-1))
    return collected.swapaxes(2, 3).reshape(len(mix), -1, len(totals.starts))


def linearise(
    model: Model, rows: Rows, parameters: Floats, at: Positions, scores: Floats, totals: Totals
) -> tuple[Floats, Floats]:
    """Totals of `scores` · probabilities: (outputs, runs) and (outputs, parameters, runs)."""
    (p, by_cut, by_spread), blocks = derivatives_at(model, at), model.blocks
    mix = -np.diff(scores, axis=1) if model.family.latent else scores
    cuts, precision = np.empty((0, 0, 0)), NO_VALUES
    if at.log_scale is not None:
        precision = np.exp(-at.log_scale[0])
        cuts = every_cut(model, at).reshape(-1, *by_cut.shape[1:])
    by_table, by_eta, by_log_scale = chain_rule(cuts, precision, np.ascontiguousarray(by_cut))
    jacobian = np.zeros((len(scores), model.size, len(totals.starts)))

    def fill(block: str, by_value: Floats, columns: Floats) -> None:
        if 2 * len(mix) < len(by_value):
            jacobian[:, blocks[block]] += totals.against(mix @ by_value, columns)
        else:
            jacobian[:, blocks[block]] += np.tensordot(mix, totals.against(by_value, columns), 1)

    jacobian[:, : blocks["nominal"].stop] = _by_table(model, rows, by_table, mix, totals)
    fill("location", by_eta, rows.location)
    if at.sd is not None:
        columns = spread_columns(model, rows, parameters, len(by_spread))
        for number, (by_own, spread) in enumerate(zip(by_spread, at.spreads, strict=True)):
            if len(precision) and number < 2:  # A larger scale shrinks a shift as it does the cuts.
                by_own = by_own * precision
                by_log_scale -= by_own * spread
            fill("covariance", by_own, columns[number])
    if model.scale:
        fill("scale", by_log_scale, rows.scale)
    if model.link.shaped:
        shapes = model.link.shapes_around(at.shape)
        low, high = (expectations(model, at._replace(shape=shape))[:, 0] for shape in shapes)
        jacobian[:, blocks["shape"].start] = scores @ totals.of(high - low) / (2 * SHAPE_STEP)
    return scores @ totals.of(p), jacobian
