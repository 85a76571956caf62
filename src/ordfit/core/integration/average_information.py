"""An approximation to a mixed model's information that costs about one gradient.

At the mode, each entry of Λ acts like the coefficient of a column z_j u_k. The approximation is the
information of the fixed parameters and those coefficients, less what the random effects take up.
Its block for Λ is doubled, which makes it the average information of a linear mixed model.
"""

from dataclasses import replace

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.structure import add_transposed
from ordfit.core.likelihood.derivatives import hessian_sums, row_scores
from ordfit.core.likelihood.expansion import moved_cuts
from ordfit.core.likelihood.information import assemble
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE
from ordfit.core.likelihood.terms import row_terms


def average_information(likelihood: LaplaceLikelihood, mode: Mode) -> Floats:
    """(parameters, parameters), at `mode`. It need not be positive definite."""
    model, rows, structure = likelihood.model, likelihood.rows, likelihood.structure
    u, blocks, numbers = mode.at.u[structure.index], model.blocks, np.arange(model.size)
    columns = [[rows.location], [rows.scale]]
    places = [[numbers[: blocks["location"].stop]], [numbers[blocks["scale"]]]]
    entries = model.covariance_factors(numbers)
    for term, span, own in zip(model.random, structure.spans, entries, strict=True):
        for p, z, place, estimated in zip(
            term.predictors, structure.z[span], own, term.pattern, strict=True
        ):
            columns[p].append(z * u[span][estimated])
            places[p].append(place[estimated])
    rows = replace(rows, location=np.vstack(columns[LOCATION]), scale=np.vstack(columns[LOG_SCALE]))
    wider = replace(model, location=len(rows.location), scale=len(rows.scale), random=())
    cuts = moved_cuts(mode.cuts, mode.at.predictors)
    derivatives = row_terms(model, rows.y, rows.weights, cuts, planes=5).derivatives
    joint = np.asarray(assemble(wider, hessian_sums(wider, rows, cuts, derivatives)))
    across = np.zeros((len(joint), structure.effects))
    for p, a in enumerate(mode.a):
        by_cut = mode.at.rows.by_cut[1 + p]
        if len(mode.a) > 1:  # `row_scores` takes derivatives in the moved cuts.
            by_cut = by_cut * np.exp(mode.at.predictors[LOG_SCALE])
        for column, out in zip(row_scores(wider, rows, cuts, by_cut), across, strict=True):
            add_transposed(structure.index, a[None], column[None], out)
    order, information = np.concatenate([*places[0], *places[1]]), np.zeros((model.size,) * 2)
    information[np.ix_(order, order)] = joint - mode.curvature.inverse_products(across)
    information[model.fixed :, model.fixed :] *= 2.0
    return information
