"""One joint draw of the random effects, given the data and the parameters.

The modes have taken up some of each row's error, and would leave residuals too small.
"""

import numpy as np
from numpy.random import Generator

from ordfit.arrays import Floats
from ordfit.core.integration.choice import find_structure
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.structure import add_transposed, times
from ordfit.core.likelihood.expansion import gauss_newton, moved_cuts
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.terms import row_terms
from ordfit.errors import OrdfitError

_SWEEPS = 30


def _noise(likelihood: LaplaceLikelihood, a: Floats, w: Floats, rng: Generator) -> Floats:
    """Normal with covariance H = I + AᵀWA, so that H⁻¹ times it has H⁻¹."""
    noise = rng.standard_normal(likelihood.structure.effects)
    first, normal = np.sqrt(w[0, 0].clip(0.0)), rng.standard_normal(w.shape[1:])
    by_row = first * normal
    if len(w) > 1:
        across = w[0, 1] / np.where(first > 0, first, np.inf)
        by_row[1] = across * normal[0] + np.sqrt((w[1, 1] - across**2).clip(0.0)) * normal[1]
    add_transposed(likelihood.structure.index, a, by_row, noise)
    return noise


def _by_metropolis(likelihood: LaplaceLikelihood, mode: Mode, rng: Generator) -> Floats:
    """A random scale's posterior is skewed, so each group takes a random walk from its mode."""
    model, rows, structure = likelihood.model, likelihood.rows, likelihood.structure
    w = gauss_newton(mode.at.rows)
    curvature = structure.factorise(mode.a, w) or mode.curvature
    u, log_p = mode.at.u, mode.at.rows.log_p
    for _ in range(_SWEEPS):
        steps = 1.5 * curvature.solve(_noise(likelihood, mode.a, w, rng))
        for groups, span in zip(rows.random, structure.spans, strict=True):
            own, moved = structure.index[span, groups.one_row_each()], u.copy()
            moved[own] += steps[own]
            cuts = moved_cuts(mode.cuts, times(structure.index, mode.a, moved))
            proposed = row_terms(model, rows.y, rows.weights, cuts, planes=0).log_p
            gain = np.bincount(groups.codes, proposed - log_p)
            gain -= 0.5 * (moved[own] ** 2 - u[own] ** 2).sum(axis=0)
            taken = gain > -rng.standard_exponential(groups.levels)
            moved[own] = np.where(taken, moved[own], u[own])
            u, log_p = moved, np.where(taken[groups.codes], proposed, log_p)
    return u


def plausible_effects(model: Model, rows: Rows, parameters: Floats, rng: Generator) -> list[Floats]:
    """Each term's b as (width, groups). Shifts alone are drawn from the normal approximation."""
    structure = find_structure(rows.random)
    likelihood = LaplaceLikelihood(model, rows, structure)
    mode = likelihood.mode(parameters, None, 1e-7)
    if mode is None:
        raise OrdfitError("The group effects have no mode to draw around. Use random='fitted'.")
    if model.random_predictors > 1:
        u = _by_metropolis(likelihood, mode, rng)
    else:
        u = mode.at.u + mode.curvature.solve(_noise(likelihood, mode.a, mode.at.rows.w, rng))
    terms = zip(rows.random, structure.spans, model.covariance_factors(parameters), strict=True)
    return [factor @ u[structure.index[span, g.one_row_each()]] for g, span, factor in terms]
