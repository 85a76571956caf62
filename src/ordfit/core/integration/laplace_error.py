"""How much the Laplace approximation matters where quadrature over all effects is out of reach."""

from dataclasses import replace

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.choice import find_structure
from ordfit.core.integration.integrators import Quadrature
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.marginal import Marginal, Modes
from ordfit.core.integration.modes import Mode
from ordfit.core.objective import Point


def _pull(whole: LaplaceLikelihood, mode: Mode, estimates: Floats, term: int) -> Floats:
    """What quadrature over a term's first effects adds to the gradient, all else held."""
    model, groups = whole.model, whole.rows.random[term]
    fixed, width = model.fixed, min(len(groups.z), 3)
    leading, z = model.covariance_factors(estimates)[term][:width, :width], groups.z[:width]
    u = mode.at.u[whole.structure.index[whole.structure.spans[term]][:width]]
    held = mode.at.predictors[0] / (1.0 if mode.cuts.precision is None else mode.cuts.precision)
    held -= np.einsum("pi,pi->i", leading.T @ z, u)
    offset = held if whole.rows.offset is None else held + whole.rows.offset
    rows = replace(whole.rows, offset=offset, random=(groups._replace(z=z),))
    alone = replace(model, random=(model.random[term]._replace(width=width),))
    laplace = LaplaceLikelihood(alone, rows, find_structure(rows.random))
    parameters, pull = np.append(estimates[:fixed], leading), np.zeros(model.size)
    coarse = laplace.at(parameters)
    fine = Quadrature((9, 5, 4)[width - 1]).likelihood(laplace).at(parameters, coarse)
    if coarse is not None and fine is not None:
        change = fine.gradient - coarse.gradient
        pull[:fixed] = change[:fixed]
        model.covariance_factors(pull)[term][:width, :width] = change[fixed:].reshape(width, width)
    return pull


def laplace_error(objective: Marginal, point: Point[Modes], root: Floats) -> tuple[int, float]:
    """The term whose quadrature would move an estimate most, and by how many standard errors."""

    def by_term(section: LaplaceLikelihood, mode: Mode) -> list[Floats]:
        return [_pull(section, mode, point.parameters, t) for t in range(len(section.model.random))]

    pulls = np.sum(list(objective.each(point, by_term)), axis=0)
    moves = np.abs(pulls @ root @ root.T) / np.maximum(np.linalg.norm(root, axis=1), 1e-12)
    return int(moves.max(axis=1).argmax()), float(moves.max())
