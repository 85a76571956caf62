"""Predictions with their exact Jacobians in the parameters, for each row or summed over runs."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model, Rows
from ordfit.core.likelihood.shaped import SHAPE_STEP, shape_pair
from ordfit.core.prediction.probabilities import Positions, Rates, expectations, rates_at


class Totals(NamedTuple):
    """Weighted sums over runs of neighbouring rows."""

    weights: Floats
    starts: NDArray[np.intp]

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
        sums = np.stack([weighted[:, run] @ columns[:, run].T for run in runs], axis=-1)
        return sums.reshape(*values.shape[:-1], *sums.shape[1:])


def _by_log_scale(at: Positions, rates: Rates, by_cut: Floats, by_sd: Floats | None) -> Floats:
    """A larger scale shrinks the cuts and the SD alike."""
    cuts = at.table[0, 0][:, None] - at.table[0, 1:].T @ at.nominal - at.eta
    own = len(by_cut) < len(rates.p)
    stretch: Floats = (by_cut * (cuts[:, None] if own else cuts)).sum(axis=1)
    return -stretch if by_sd is None or at.sd is None else -stretch - by_sd * at.sd


def _sd_columns(model: Model, rows: Rows, parameters: Floats, sd: Floats) -> Floats:
    """(entries of every Λ, rows): the derivatives of √Σ zᵀΛΛᵀz."""
    columns = []
    for groups, factor in zip(rows.random, model.factors(parameters), strict=True):
        z = groups.z * (groups.codes < 0)
        columns.append((z[:, None] * (factor.T @ z)).reshape(-1, len(rows)))
    return np.vstack(columns) / np.where(sd > 0, sd, 1.0)


def linearise(
    model: Model, rows: Rows, parameters: Floats, at: Positions, scores: Floats, totals: Totals
) -> tuple[Floats, Floats]:
    """Totals of `scores` · probabilities: (outputs, runs) and (outputs, parameters, runs)."""
    rates, layout = rates_at(model, at), model.layout
    by_cut, by_sd = rates.by_cut, rates.by_sd
    if at.log_scale is not None:
        precision = np.exp(-at.log_scale[0])
        by_cut, by_sd = by_cut * precision, None if by_sd is None else by_sd * precision
    cumulative = model.family == "cumulative"
    mix = -np.diff(scores, axis=1) if cumulative else scores
    jacobian = np.zeros((len(scores), layout.size, len(totals.starts)))

    def add(place: slice, by_value: Floats, columns: Floats) -> None:
        if 2 * len(mix) < len(by_value):
            jacobian[:, place] = totals.against(mix @ by_value, columns)
        else:
            jacobian[:, place] = np.tensordot(mix, totals.against(by_value, columns), 1)

    table = totals.of(by_cut)[:, :, None]
    if model.nominal:
        table = np.concatenate([table, -totals.against(by_cut, rows.nominal)], axis=2)
    table = mix[:, :, None, None] * table[:, 0] if cumulative else np.tensordot(mix, table, 1)
    table = model.thresholds.collect(np.moveaxis(table, 1, -1))
    jacobian[:, : layout.nominal.stop] = table.swapaxes(2, 3).reshape(
        len(scores), -1, len(totals.starts)
    )
    add(layout.location, by_cut[:, 0] if cumulative else by_cut.sum(axis=1), rows.location)
    jacobian[:, layout.location] *= -1
    if model.scale:
        add(layout.scale, _by_log_scale(at, rates, by_cut, by_sd), rows.scale)
    if by_sd is not None and at.sd is not None:
        add(slice(layout.fixed, None), by_sd, _sd_columns(model, rows, parameters, at.sd[0]))
    if model.shaped:
        shapes = shape_pair(model.link, at.shape)
        low, high = (expectations(model, at._replace(shape=shape))[:, 0] for shape in shapes)
        jacobian[:, layout.shape.start] = scores @ totals.of(high - low) / (2 * SHAPE_STEP)
    return scores @ totals.of(rates.p), jacobian
