"""An approximation to a mixed model's information that costs about one gradient.

It is the information of the rows at the mode (`joint.py`), less what the random effects take up.
Its block for Λ is doubled, which makes it the average information of a linear mixed model.
A random scale makes observed informations indefinite, so products of scores stand in for them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.integration.joint import in_own_parameters, with_effect_columns
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.structure import Structure, add_each_transposed
from ordfit.core.likelihood.cuts import take_cuts
from ordfit.core.likelihood.derivatives import hessian_sums, row_scores, weighted_products
from ordfit.core.likelihood.expansion import moved_cuts
from ordfit.core.likelihood.information import assemble
from ordfit.core.likelihood.model import LOCATION, Model
from ordfit.core.likelihood.rows import Rows, pick_rows, row_blocks
from ordfit.core.likelihood.terms import row_terms

_BLOCK_ROWS = 2**15 + 2**14
"""Rows that are worked on at once: a whole section, as a rule."""


def _per_answer(rows: Rows) -> Floats:
    return 1 / np.where(rows.weights > 0, rows.weights, 1.0)


def _joint(
    model: Model, structure: Structure, rows: Rows, mode: Mode, block: slice, across: Floats
) -> Floats:
    """A block's information at the mode. That between the parameters and u is added to `across`."""

    def own(values: NDArray[Any]) -> NDArray[Any]:
        return pick_rows(values, block)

    if block.stop - block.start < len(rows):
        rows = rows.take(block)
    index, wider = own(structure.index), model.given_effects[0]
    rows = with_effect_columns(model, structure, rows, structure.z[:, block], mode.at.u[index])
    cuts = moved_cuts(take_cuts(mode.cuts, block), own(mode.at.predictors))
    if len(mode.a) > 1:
        first = row_terms(model, rows.y, rows.weights, cuts, planes=1).derivatives[0]
        scores, each = row_scores(wider, rows, cuts, first), _per_answer(rows)
        along = np.einsum("pji,pi->ji", own(mode.a), own(mode.at.rows.s) * each)
        add_each_transposed(index, along, scores, across)
        return weighted_products(scores, each)
    scores = row_scores(wider, rows, cuts, own(mode.at.rows.by_cut[1]))
    add_each_transposed(index, own(mode.a[LOCATION]), scores, across)
    derivatives = row_terms(model, rows.y, rows.weights, cuts, planes=5).derivatives
    return np.asarray(assemble(wider, hessian_sums(wider, rows, cuts, derivatives)))


def average_information(likelihood: LaplaceLikelihood, mode: Mode) -> Floats:
    """(parameters, parameters), at `mode`. It need not be positive definite."""
    model, rows, structure = likelihood.model, likelihood.rows, likelihood.structure
    across = np.zeros((len(model.given_effects[1]), structure.effects))
    joint = sum(
        _joint(model, structure, rows, mode, block, across)
        for block in row_blocks(len(rows), _BLOCK_ROWS)
    )
    curvature, s = mode.curvature, mode.at.rows.s
    if len(s) > 1:
        curvature = structure.factorise(mode.a, s[:, None] * s * _per_answer(rows)) or curvature
    information = in_own_parameters(model, joint - curvature.inverse_products(across, 1e-2))
    information[model.fixed :, model.fixed :] *= 2.0
    return information
