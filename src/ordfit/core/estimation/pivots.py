"""Turns bootstrap replicates into draws whose quantiles cover, with few groups or clusters.

Replicates scatter around the estimates as those do around the truth. Their own quantiles therefore
repeat a variance's downward bias in place of removing it, and take the coefficients' errors as
known. Here each replicate gives a pivot, which is solved for the truth. In a balanced linear model
that gives the exact intervals: χ² for a variance, and t for a coefficient.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.estimation.conditional import Conditional, covariance_root, matrix_power
from ordfit.core.estimation.sandwich import Units
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Groups, Rows

_FLOOR = 1e-3
"""The share of its noise that is added to a variance, so that one of 0 still shows that noise."""
_LEAST_RATIO = 0.02
"""Bounds a pivot, which with hardly any groups could make a draw too wide to compute with."""


class Spread(NamedTuple):
    """A term's G is seen only as G + `noise`, the covariance of its groups' unshrunk estimates."""

    noise: Floats
    slack: Floats
    """What one step of scoring would add to G, if it could go beyond its boundary."""


class Stretches(NamedTuple):
    factors: Floats
    df: float
    widening: float
    """The SD of the t variable that they make."""


def _covariances(model: Model, parameters: Floats) -> list[Floats]:
    return [factor @ factor.T for factor in model.covariance_factors(parameters)]


def _moments(rows: Rows) -> list[Floats]:
    return [groups.z * rows.weights @ groups.z.T / groups.levels for groups in rows.random]


def spreads(given: Conditional) -> list[Spread]:
    model, rows = given.model, given.rows
    weight = max(given.scores.w[0, 0].sum() / rows.weights.sum(), 1e-12)
    floors = (np.diag(_FLOOR / (weight * m.diagonal()).clip(1e-100)) for m in _moments(rows))
    floored = [g + f for g, f in zip(_covariances(model, given.parameters), floors, strict=True)]
    factors, found = list(map(covariance_root, floored)), []
    left = given.mean_blocks(given.factorise(factors)[0])
    pieces = zip(model.random, factors, left, given.by_term(given.scores.effects), strict=True)
    for term, factor, unknown, scores in pieces:
        pattern = term.pattern | term.pattern.T
        total = factor @ matrix_power((np.eye(len(factor)) - unknown) * pattern, -1) @ factor.T
        squares = scores @ scores.T / scores.shape[1] * pattern
        found.append(Spread(total - factor @ factor.T, total @ squares @ total - total))
    return found


def boundary_slack(given: Conditional, ranks: Sequence[int]) -> Floats:
    """How far each G would go beyond its boundary, laid out as the Λ are."""
    model, slack = given.model, np.zeros(given.model.size)
    if all(rank == term.width for rank, term in zip(ranks, model.random, strict=True)):
        return slack
    terms = model.covariance_factors(slack), _covariances(model, given.parameters), spreads(given)
    for out, covariance, (noise, step), rank in zip(*terms, ranks, strict=True):
        unit = covariance_root(noise + np.diag(1e-9 * noise.diagonal()))
        inverse = np.linalg.pinv(unit, rcond=0)
        null = np.linalg.eigh(inverse @ covariance @ inverse.T)[1][:, : len(out) - rank]
        beyond = matrix_power(-null.T @ inverse @ step @ inverse.T @ null, 1)
        out[:] = -unit @ null @ beyond @ null.T @ unit.T
    return slack


def _solved_factor(fitted: Floats, noise: Floats, slack: Floats, replicate: Floats) -> Floats:
    """The Λ nearest `fitted` whose G stands to the fit's as the fit's does to the replicate's.

    The replicates scatter around the fit's G plus `slack`.
    """
    unit = covariance_root(fitted @ fitted.T + noise)
    inverse = np.linalg.pinv(unit, rcond=0)
    centred = matrix_power(np.eye(len(unit)) + inverse @ slack @ inverse.T, -0.5) @ inverse
    ratios, axes = np.linalg.eigh(centred @ (replicate + noise) @ centred.T)
    solved = axes / ratios.clip(_LEAST_RATIO) @ axes.T - inverse @ noise @ inverse.T
    root = matrix_power(solved, 0.5)
    left, _, right = np.linalg.svd(root.T @ inverse @ fitted)
    return np.asarray(unit @ root @ left @ right)


def solve_variances(given: Conditional, draws: Floats, slack: Floats, own_slack: Floats) -> None:
    """Replace each Λ in (draws, parameters). `slack` is each replicate's `boundary_slack`.

    `own_slack` is the fit's, if its groups were resampled, and otherwise 0.
    """
    model = given.model
    pieces = map(model.covariance_factors, (given.parameters, own_slack, draws, slack))
    terms = zip(model.random, spreads(given), *pieces, strict=True)
    for term, (noise, _), fitted, centre, factors, beyond in terms:
        whole = [slice(None)] if term.correlated else [slice(j, j + 1) for j in range(term.width)]
        for factor, own in zip(factors, beyond, strict=True):
            replicate, factor[:] = factor @ factor.T + own, 0.0
            for part in whole:
                factor[part, part] = _solved_factor(
                    *(m[part, part] for m in (fitted, noise, centre, replicate))
                )


def at_own_variances(given: Conditional, draws: Floats, deviations: Floats) -> Floats:
    """The fixed parameters' `deviations`, with the spread that each draw's variances give them."""
    model, sds = given.model, np.sqrt((deviations**2).mean(axis=0))
    left, sizes, right = np.linalg.svd(
        deviations / np.where(sds > 0, sds, 1.0), full_matrices=False
    )
    kept = sizes > 1e-7 * sizes[0]
    scale = np.sqrt(len(draws))
    places, basis = left[:, kept] * scale, sizes[kept, None] * right[kept] * sds / scale
    by_fixed, by_effects = given.changes(np.pad(basis, ((0, 0), (0, model.size - model.fixed))))
    known = -(by_fixed @ basis.T + basis @ by_fixed.T) / 2

    def information(parameters: Floats) -> Floats:
        factors = model.covariance_factors(parameters)
        pulls = given.times([factor.T for factor in factors], by_effects)
        return np.asarray(known - given.inverse_products(given.factorise(factors)[0], pulls))

    unit = matrix_power(information(given.parameters), -0.5)
    inverse = np.linalg.pinv(unit, hermitian=True)
    for place, draw in zip(places, draws, strict=True):
        ratios, axes = np.linalg.eigh(unit @ information(draw) @ unit)
        # Where the expansion has no maximum it says nothing, and the replicate stays as it is.
        gains = np.where(ratios > _LEAST_RATIO / 4, ratios, 1.0) ** -0.5 - 1
        place += unit @ (axes * gains) @ axes.T @ inverse @ place
    return np.asarray(places @ basis)


def cluster_stretches(rows: Rows, units: Units, count: int, rng: Generator) -> Stretches:
    """A factor for each replicate's deviations, which turns a normal variable into t.

    A survey's df are its design's. Others are the clusters, fewer if they are unequal, less the
    columns that vary only between them, whose share of the variance resampling has lost too.
    """
    clusters = df = units.df
    if not units.survey:
        sizes = np.bincount(units.of_row, rows.weights, len(units.repeats)) / units.repeats
        first = Groups(units.of_row, sizes, len(sizes)).one_row_each()[units.of_row]
        clusters = max(float((units.repeats @ sizes) ** 2 / (units.repeats @ sizes**2)), 3.0)
        df = max(clusters - 1 - sum((x == x[first]).all() for x in rows.location), 2.0)
    squares = special.chdtri(df, (rng.permutation(count) + 0.5) / count)
    return Stretches(np.sqrt(clusters / squares), float(df), float(np.mean(df / squares) ** 0.5))
