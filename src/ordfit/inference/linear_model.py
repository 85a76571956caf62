"""The linear model, or linear mixed model, of ratings that are taken for numbers."""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.estimation.adjustment import adjusted, cluster_totals
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.sandwich import Units, sandwich
from ordfit.core.integration.group_weights import structure_of
from ordfit.core.integration.structure import Structure, add_transposed, times
from ordfit.core.small_sample.freedom import Freedom, Satterthwaite
from ordfit.core.small_sample.leverage import Factors, corrected_scores
from ordfit.core.small_sample.restricted import restricted
from ordfit.core.small_sample.working import WorkingSection, effect_columns, split_terms
from ordfit.errors import OrdfitError


class Linear(NamedTuple):
    """A linear model's estimates, and a root of their covariance."""

    coefficients: Floats
    root: Floats
    df: float
    """The most that any contrast has."""
    freedom: Freedom | None = None

    def df_of(self, contrasts: Floats) -> Floats:
        """For (contrasts, coefficients)."""
        if self.freedom is None:
            return np.full(len(contrasts), self.df)
        return np.minimum(self.freedom.df((contrasts @ self.root).T), self.df)


def _to_effects(structure: Structure, a: Floats, columns: Floats) -> Floats:
    """(columns, effects): Aᵀ times each of `columns`."""
    sums = np.zeros((len(columns), structure.effects))
    for column, out in zip(columns, sums, strict=True):
        add_transposed(structure.index, a, column[None], out)
    return sums


def _decorrelate(structure: Structure, a: Floats, w: Floats, data: Floats) -> tuple[Floats, float]:
    """V⁻¹ times each row of `data`, and log|V|, for V = W⁻¹ + AAᵀ."""
    factor, out = structure.factorise(a, w[None, None]), data * w
    assert factor is not None
    for column, sums in zip(out, _to_effects(structure, a, out), strict=True):
        column -= w * times(structure.index, a, factor.solve(sums))[0]
    return out, 2 * factor.half_log_determinant()


def _by_reml(
    problem: Problem, structure: Structure, data: Floats, df: float
) -> tuple[Floats, Floats]:
    """V⁻¹ times `data`, the columns and then the scores, at the REML estimate; and its Λ."""
    from scipy.optimize import minimize

    model, rows, free = problem.model, problem.rows, np.flatnonzero(problem.model.free)
    free, parameters = free[free >= model.fixed], np.zeros(model.size)

    def solve(entries: Floats) -> tuple[Floats, float]:
        parameters[free] = entries
        return _decorrelate(structure, structure.loadings(model, parameters), rows.weights, data)

    def deviance(entries: Floats) -> float:
        solved, log_determinant = solve(entries)
        products = solved @ data.T
        whole, columns = (np.linalg.slogdet(m)[1] for m in (products, products[:-1, :-1]))
        return float(log_determinant + columns + df * (whole - columns))

    for factor in model.covariance_factors(parameters):
        factor += 0.5 * np.eye(len(factor))
    best = minimize(deviance, parameters[free], method="BFGS", options={"gtol": 1e-2}).x
    return solve(best)[0], parameters


def _satterthwaite(
    problem: Problem, structure: Structure, parameters: Floats, columns: Floats
) -> Satterthwaite | None:
    """For `columns` with XᵀV⁻¹X = I. The model is its own working model, and already restricted."""
    model, rows = problem.model, problem.rows
    z, w = effect_columns(model, structure, None), rows.weights[None, None]
    across = _to_effects(structure, z, columns * rows.weights)
    terms = split_terms(structure, rows.random, z, np.zeros((1, len(rows))), w, across)
    section = WorkingSection(model, structure, None, w, columns * rows.weights @ columns.T, terms)
    found = restricted(model, [section], parameters, tuple(term.width for term in model.random))
    return None if found is None else Satterthwaite(found.root.T, found.noise, 0 * found.gain)


def _factors(
    problem: Problem, mixed: tuple[Structure, Floats] | None, solved: Floats, cluster: Ints
) -> Factors:
    """Of each cluster's XᵀV⁻¹X, from V⁻¹X: one for each row, and one for each random effect."""
    factors = solved / np.sqrt(problem.rows.weights)
    if mixed is not None:
        structure, parameters = mixed
        owner = np.empty(structure.effects, dtype=np.int32)
        owner[structure.index] = cluster
        effects = _to_effects(structure, structure.loadings(problem.model, parameters), solved)
        cluster, factors = np.append(cluster, owner), np.hstack([factors, effects])
    return cluster, np.ascontiguousarray(factors.T)


def fit_linear(
    problem: Problem, scores: Floats, units: Units | None, small_sample: bool = False
) -> Linear:
    """The slopes of `scores`, one for each of the user's rows, on the location columns.

    `small_sample` gives a mixed model Satterthwaite's df, and takes `units` as clusters for CR2.
    """
    rows, basis = problem.rows, problem.whitening.linear
    y = scores[problem.order] - scores.mean()
    data = np.vstack([np.ones(len(rows)), rows.location[~basis.aliased], y])
    df = rows.weights.sum() - (len(data) - 1)
    if df <= 0:
        raise OrdfitError("The linear model needs more observations than coefficients.")
    solved, mixed = data * rows.weights, None
    if rows.random:
        structure = structure_of(rows)
        solved, parameters = _by_reml(problem, structure, data, df)
        mixed = structure, parameters
    products = solved @ data.T
    root = np.linalg.inv(np.linalg.cholesky(products[:-1, :-1])).T
    slopes = root @ (products[-1, :-1] @ root)
    residual = y - slopes @ data[:-1]
    freedom: Freedom | None = None
    if units is None:
        if small_sample and mixed is not None:
            freedom = _satterthwaite(problem, *mixed, root.T @ data[:-1])
        root = root * np.sqrt(max(solved[-1] @ residual, 0.0) / df)
    elif small_sample and not units.survey:
        cluster, columns = units.of_row[problem.order], root.T @ solved[:-1]
        totals, own = corrected_scores(
            cluster_totals(columns * residual, cluster),
            _factors(problem, mixed, columns, cluster),
            None,
        )
        root, freedom, _ = adjusted(root, totals.T @ totals, own)
    else:
        in_order = units._replace(of_row=units.of_row[problem.order])
        root = sandwich(root, root.T @ solved[:-1] * residual, in_order)
        df = units.df
    back = basis.matrix[~basis.aliased].T
    by_t = small_sample or (units is None and not rows.random)
    coefficients = np.where(basis.aliased, np.nan, back @ slopes[1:])
    return Linear(coefficients, back @ root[1:], df if by_t else np.inf, freedom)
