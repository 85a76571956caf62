"""The log-likelihood without random effects, with its gradient and observed information."""

from functools import reduce

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.cuts import Cuts, cuts_at
from ordfit.core.likelihood.derivatives import Hessian, hessian_sums, pull_back
from ordfit.core.likelihood.links import SHAPE_STEP
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.objective import Bordered, Information
from ordfit.runtime.compiled import kernel
from ordfit.runtime.threads import in_threads


def blocks_of(model: Model, count: int) -> list[slice]:
    """Blocks of rows that fit the cache, yet cost more than the sums that each returns.

    Two would not repay the copying of their rows, nor the waking of threads.
    """
    size = max(2**15 // model.slots, 2048, 2 * model.categories)
    return row_blocks(count, size) if count > 2 * size else [slice(0, count)]


@kernel
def _in_cuts(band: Floats, border: Floats, corner: Floats) -> Floats:
    """Minus a `Hessian` as one matrix, over the entries of the cut table and the slopes."""
    columns, cuts, slopes = border.shape
    first = columns * cuts
    matrix = np.zeros((first + slopes, first + slopes))
    for j in range(columns):
        for cut in range(cuts):
            row = j * cuts + cut
            for k in range(columns):
                other = k * cuts + cut
                matrix[row, other] -= band[0, j, cut, k]
                for lag in range(1, min(len(band), cuts - cut)):
                    value = band[lag, j, cut, k]
                    matrix[row, other + lag] = matrix[row + lag, other] = -value
                    matrix[row, other] += value
                    matrix[row + lag, other + lag] += value
            for k in range(slopes):
                matrix[row, first + k] = matrix[first + k, row] = -border[j, cut, k]
    for j in range(slopes):
        for k in range(slopes):
            matrix[first + j, first + k] = -corner[j, k]
    return matrix


def assemble(model: Model, hessian: Hessian) -> Information:
    """Minus the Hessian, in the threshold structure's parameters."""
    band, border, corner = hessian
    if model.continuous:
        beside = band[1, 0, :-1, 0]
        diagonal = band[0, 0, :, 0] - np.append(beside, 0.0) - np.append(0.0, beside)
        return Bordered(-diagonal, -beside, -border[0], -corner)
    matrix = _in_cuts(*map(np.ascontiguousarray, hessian))
    if model.thresholds.flexible:
        return matrix
    columns, cuts, _ = border.shape
    for _ in range(2):
        table = matrix[:, : columns * cuts].reshape(len(matrix), columns, cuts)
        collected = model.thresholds.collect(table).reshape(len(matrix), -1)
        matrix = np.concatenate([collected.T, matrix[:, columns * cuts :].T])
    return matrix


def _by_shape(model: Model, rows: Rows, cuts: Cuts, centre: float) -> Floats:
    """By differences in λ: the Hessian's column for λ, followed by the derivative in λ."""
    low, high = model.link.shapes_around(cuts.shape)

    def at(shape: float, planes: int) -> tuple[float, Floats]:
        log_p, derivatives = row_terms(
            model, rows.y, rows.weights, cuts._replace(shape=shape), planes
        )
        return log_p.sum(), derivatives

    (below, first_below), (above, first_above) = at(low, 1), at(high, 1)
    middle = centre if low < cuts.shape - 0.999 * SHAPE_STEP else at(low + SHAPE_STEP, 0)[0]
    curve = (above - 2 * middle + below) / SHAPE_STEP**2
    slope = (above - below) / (2 * SHAPE_STEP) + curve * (cuts.shape - low - SHAPE_STEP)
    across = pull_back(model, rows, cuts, (first_above[0] - first_below[0]) / (2 * SHAPE_STEP))
    return np.append(across, [curve, slope])


def _with_shape(information: Information, column: Floats) -> Information:
    if isinstance(information, Bordered):
        cuts = len(information.diagonal)
        border = np.column_stack([information.border, column[:cuts]])
        corner = _grown(information.corner, column[cuts:])
        return information._replace(border=border, corner=corner)
    return _grown(information, column)


def _grown(matrix: Floats, column: Floats) -> Floats:
    return np.block([[matrix, column[:-1, None]], [column[None]]])


def _add_each(totals: list[Floats], pieces: list[Floats]) -> list[Floats]:
    return [total + piece for total, piece in zip(totals, pieces, strict=True)]


def log_likelihood(
    model: Model, rows: Rows, parameters: Floats
) -> tuple[float, Floats, Information]:
    """The value, gradient and observed information, summed over blocks of rows."""

    def sums(block: slice) -> list[Floats]:
        part = rows if block.stop - block.start == len(rows) else rows.take(block)
        cuts = cuts_at(model, part, parameters)
        log_p, derivatives = row_terms(model, part.y, part.weights, cuts, planes=5)
        value = log_p.sum(keepdims=True)
        with np.errstate(all="ignore"):  # A trial step may go where the value is −∞.
            shape = [_by_shape(model, part, cuts, value[0])] if model.link.shaped else []
            gradient = pull_back(model, part, cuts, derivatives[0])
            return [value, gradient, *hessian_sums(model, part, cuts, derivatives), *shape]

    with np.errstate(all="ignore"):
        totals = reduce(_add_each, in_threads(sums, blocks_of(model, len(rows))))
        value, gradient, band, border, corner, *shape = totals
        information = assemble(model, Hessian(band, border, corner))
    if shape:
        gradient = np.append(gradient, shape[0][-1])
        information = _with_shape(information, -shape[0][:-1])
    return float(value[0]), gradient, information
