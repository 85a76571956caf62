"""One step of Fisher's scoring in the fixed parameters, on which score tests rest."""

from dataclasses import replace

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.conditional import matrix_power
from ordfit.core.integration.choice import find_structure
from ordfit.core.integration.integrators import Integrator
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.structure import add_transposed
from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.derivatives import row_scores
from ordfit.core.likelihood.expansion import expand
from ordfit.core.likelihood.model import LOCATION, Model
from ordfit.core.likelihood.rows import Rows


def scoring_step(
    model: Model, rows: Rows, parameters: Floats, integrator: Integrator | None
) -> tuple[Floats, Floats] | None:
    """The step, and a root of its covariance, for the parameters before the link's shape.

    Group effects are held at their mode for the expected information, and then profiled out of it.
    None if they have no mode.
    """
    size, predictors, point = model.blocks["scale"].stop, np.zeros((1, len(rows))), None
    if model.random:
        structure = find_structure(rows.random)
        laplace = LaplaceLikelihood(model, rows, structure)
        point = (integrator.likelihood(laplace) if integrator else laplace).at(parameters)
        if point is None or (mode := laplace.mode(parameters, None, 1e-7)) is None:
            return None
        a, predictors, across = mode.a, mode.at.predictors, np.zeros((size, structure.effects))
    information, score, w = (
        np.zeros((size, size)),
        np.zeros(size),
        0 * predictors[:, None] * predictors,
    )
    for answer in range(model.categories):
        each = replace(rows, y=np.full_like(rows.y, answer), weights=np.ones(len(rows)))
        cuts = cuts_at(model, each, parameters)
        with np.errstate(all="ignore"):
            log_p, by_cut, s, _, _ = expand(model, each, cuts, predictors)
        possible = log_p > -30.0
        counts, s = (
            np.where(possible, rows.weights * np.exp(log_p), 0.0),
            np.where(possible, s, 0.0),
        )
        by_log_scale = -predictors[LOCATION] * s[LOCATION] if model.scale else None
        scores = row_scores(model, each, cuts, np.where(possible, by_cut[0], 0.0), by_log_scale)
        information += scores * counts @ scores.T
        score += scores @ (rows.weights * (rows.y == answer))
        if point is not None:
            w += counts * s[:, None] * s
            for own, out in zip(scores, across, strict=True):
                add_transposed(structure.index, a, own * counts * s, out)
    sizes = np.sqrt(information.diagonal().clip(1e-300))
    if point is not None and (curvature := structure.factorise(a, w)):
        score, information = point.gradient[:size], information - curvature.inverse_products(across)
    root = matrix_power(information / sizes / sizes[:, None], -0.5) / sizes[:, None]
    return root @ (score @ root), root
