"""An approximation to a mixed model's information that costs about one gradient.

At the mode, each entry of Λ acts like the coefficient of a column z_j u_k. The approximation is the
information of the fixed parameters and those coefficients, less what the random effects take up.
Its block for Λ is doubled, which makes it the average information of a linear mixed model.
A random scale makes observed informations indefinite, so products of scores stand in for them.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.structure import Places, Structure
from ordfit.core.likelihood.cuts import Cuts
from ordfit.core.likelihood.derivatives import hessian_sums, row_scores, weighted_products
from ordfit.core.likelihood.expansion import moved_cuts
from ordfit.core.likelihood.information import assemble
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE, Model
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.core.likelihood.terms import row_terms
from ordfit.runtime.compiled import kernel

_BLOCK_ROWS = 2**15 + 2**14
"""Rows that are worked on at once: a whole section, as a rule."""


@kernel
def _add_columns(index: Places, a: Floats, by_row: Floats, out: Floats) -> None:
    """out += Aᵀ · by_rowᵀ for one predictor, with `out` as (effects, columns)."""
    for j in range(len(index)):
        for i in range(index.shape[1]):
            for c in range(len(by_row)):
                out[index[j, i], c] += a[j, i] * by_row[c, i]


def _per_answer(rows: Rows) -> Floats:
    return 1 / np.where(rows.weights > 0, rows.weights, 1.0)


def _joint(
    model: Model, structure: Structure, rows: Rows, mode: Mode, block: slice, across: Floats
) -> Floats:
    """A block's information in the fixed parameters and the coefficients of the z_j u_k.

    Its information between those and u is added to `across`.
    """

    def own(values: NDArray[Any]) -> NDArray[Any]:
        return np.ascontiguousarray(values[..., block])

    if block.stop - block.start < len(rows):
        rows = rows.take(block)
    index, predictors, (values, precision, shape) = (
        own(structure.index),
        own(mode.at.predictors),
        mode.cuts,
    )
    u, columns = mode.at.u[index], [[rows.location], [rows.scale]]
    for term, span in zip(model.random, structure.spans, strict=True):
        for p, z, estimated in zip(term.predictors, structure.z[span], term.pattern, strict=True):
            columns[p].append(z[block] * u[span][estimated])
    rows = replace(rows, location=np.vstack(columns[LOCATION]), scale=np.vstack(columns[LOG_SCALE]))
    wider = replace(model, location=len(rows.location), scale=len(rows.scale), random=())
    cuts = Cuts(own(values), None if precision is None else own(precision), shape)
    cuts = moved_cuts(cuts, predictors)
    if len(mode.a) > 1:
        first = row_terms(model, rows.y, rows.weights, cuts, planes=1).derivatives[0]
        scores, each = row_scores(wider, rows, cuts, first), _per_answer(rows)
        along = np.einsum("pji,pi->ji", own(mode.a), own(mode.at.rows.s) * each)
        _add_columns(index, along, scores, across)
        return weighted_products(scores, each)
    scores = row_scores(wider, rows, cuts, own(mode.at.rows.by_cut[1]))
    _add_columns(index, own(mode.a[LOCATION]), scores, across)
    derivatives = row_terms(model, rows.y, rows.weights, cuts, planes=5).derivatives
    return np.asarray(assemble(wider, hessian_sums(wider, rows, cuts, derivatives)))


def average_information(likelihood: LaplaceLikelihood, mode: Mode) -> Floats:
    """(parameters, parameters), at `mode`. It need not be positive definite."""
    model, rows, structure = likelihood.model, likelihood.rows, likelihood.structure
    blocks, numbers = model.blocks, np.arange(model.size)
    places = [[numbers[: blocks["location"].stop]], [numbers[blocks["scale"]]]]
    for term, own in zip(model.random, model.covariance_factors(numbers), strict=True):
        for p, place, estimated in zip(term.predictors, own, term.pattern, strict=True):
            places[p].append(place[estimated])
    order, information = np.concatenate([*places[0], *places[1]]), np.zeros((model.size,) * 2)
    across = np.zeros((structure.effects, len(order)))
    joint = sum(
        _joint(model, structure, rows, mode, block, across)
        for block in row_blocks(len(rows), _BLOCK_ROWS)
    )
    curvature, s = mode.curvature, mode.at.rows.s
    if len(s) > 1:
        curvature = structure.factorise(mode.a, s[:, None] * s * _per_answer(rows)) or curvature
    information[np.ix_(order, order)] = joint - curvature.inverse_products(across.T, 1e-2)
    information[model.fixed :, model.fixed :] *= 2.0
    return information
