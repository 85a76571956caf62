"""The small-sample adjustment of a fit's covariance: for its random terms, or for its clusters.

A covariance's root changes only by a mixing of its columns, so all this works on whitened rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Bools, Floats, Ints
from ordfit.core.estimation.mixed import MixedOptimum
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.sandwich import fixed_scores
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.structure import times
from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.derivatives import row_scores
from ordfit.core.likelihood.expansion import moved_cuts
from ordfit.core.likelihood.model import LOG_SCALE, Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.small_sample.freedom import BellMcCaffrey, Freedom, Satterthwaite
from ordfit.core.small_sample.leverage import Factors, corrected_scores, possible_answers
from ordfit.core.small_sample.restricted import restricted
from ordfit.core.small_sample.spread import Spreads
from ordfit.core.small_sample.working import WorkingSection, working_section

_MANY_ANSWERS = 20
"""With more categories, the answers that were given stand in for the expectation over all."""


class Adjustment(NamedTuple):
    """What a fit's tests and intervals need beyond its covariance."""

    freedom: Freedom
    spreads: Spreads | None = None


def _mixed_root(
    root: Floats, values: Floats, vectors: Floats, freedom: Freedom
) -> tuple[Floats, Freedom]:
    """The root after its covariance, in its own coordinates, takes these eigenvalues and vectors.

    No column vanishes, so that slopes along the new ones still determine those along the old.
    """
    sizes = np.sqrt(np.maximum(values, 1e-18 * values[-1] + 1e-200))
    return root @ (vectors * sizes), replace(freedom, axes=freedom.axes @ (vectors / sizes))


def _totals(scores: Floats, cluster: Ints) -> Floats:
    """(clusters, directions), centred, since a bias-reduced fit's do not sum to zero."""
    totals = np.array([np.bincount(cluster, score) for score in scores]).T
    return np.ascontiguousarray(totals - totals.mean(axis=0))


def _factors(rows: Rows, scores: Floats, log_p: Floats | None = None) -> Floats:
    """Factors of the information, from weighted scores, and for possible answers their chances."""
    size = rows.weights**-0.5 if log_p is None else np.exp(log_p / 2) * rows.weights**-0.5
    return np.multiply(scores.T, size[:, None], order="C")


def _log_p(model: Model, rows: Rows, parameters: Floats) -> Floats:
    return row_terms(model, rows.y, np.ones(len(rows)), cuts_at(model, rows, parameters), 0).log_p


def adjust_clustered(
    problem: Problem, parameters: Floats, root: Floats, cluster: Ints
) -> tuple[Floats, Adjustment]:
    """CR2 for a model without random terms. `cluster` follows the problem's rows."""
    model, rows, axes = problem.model, problem.rows, root
    if model.continuous:  # Its root leaves out the thresholds, whose common shift has leverage.
        shift = np.arange(model.size) < model.thresholds.size
        axes = np.column_stack([root, shift / np.sqrt(rows.weights.sum())])

    def expected(heavy: Bools) -> Iterator[Factors]:
        for which, part in possible_answers(model, rows, heavy[cluster]):
            log_p = _log_p(model, part, parameters)
            with np.errstate(all="ignore"):
                scores = fixed_scores(replace(problem, rows=part), parameters, axes)
            yield cluster[which], _factors(part, np.where(log_p > -16, scores, 0.0), log_p)

    scores = fixed_scores(problem, parameters, axes)
    totals, freedom = corrected_scores(
        _totals(scores, cluster),
        (cluster, _factors(rows, scores)),
        expected if model.categories <= _MANY_ANSWERS else None,
    )
    totals, freedom = (
        totals[:, : root.shape[1]],
        replace(freedom, axes=freedom.axes[:, : root.shape[1]]),
    )
    root, moved = _mixed_root(root, *np.linalg.eigh(totals.T @ totals), freedom)
    return root, Adjustment(moved)


class _MarginalFactors:
    """Factors of a section's information on the fixed parameters, with the effects following them.

    A row's factor is its score along such a joint move. Each effect's prior adds one more.
    """

    def __init__(
        self,
        objective: LaplaceLikelihood,
        mode: Mode,
        working: WorkingSection,
        parameters: Floats,
        axes: Floats,
        cluster: Ints,
    ) -> None:
        self.model, self.rows, index = objective.model, objective.rows, objective.structure.index
        self.parameters, self.axes, self.cluster = parameters, axes, cluster
        pulled = working.pulled(self.model.covariance_factors(parameters))
        follow = np.array([-mode.curvature.solve(column) for column in pulled])
        self.predictors = mode.at.predictors
        self.shifts = np.array([times(index, mode.a, column) for column in follow])
        owner = np.empty(follow.shape[1], dtype=np.int32)
        owner[index] = cluster
        self.prior: Factors = owner, np.ascontiguousarray(follow.T)

    def _of(self, which: Ints | slice, rows: Rows, possible: bool) -> Factors:
        model, predictors = self.model, np.ascontiguousarray(self.predictors[:, which])
        cuts = moved_cuts(cuts_at(model, rows, self.parameters), predictors)
        log_p, (first,) = row_terms(model, rows.y, rows.weights, cuts, planes=1)
        log_p = log_p / rows.weights
        first = np.where(log_p > -16, first, 0.0) if possible else first
        scores, shifts = self.axes.T @ row_scores(model, rows, cuts, first), self.shifts[..., which]
        if len(predictors) == 1:
            scores -= shifts[:, 0] * first.sum(axis=0)
        else:
            scores -= shifts[:, 0] * first.sum(axis=0) * np.exp(-predictors[LOG_SCALE])
            scores -= shifts[:, LOG_SCALE] * (first * cuts.values).sum(axis=0)
        return self.cluster[which], _factors(rows, scores, log_p if possible else None)

    def own(self) -> list[Factors]:
        return [self.prior, self._of(slice(None), self.rows, possible=False)]

    def expected(self, heavy: Bools) -> Iterator[Factors]:
        yield self.prior
        for which, rows in possible_answers(self.model, self.rows, heavy[self.cluster]):
            yield self._of(which, rows, possible=True)


def _mixed_scores(
    mixed: MixedOptimum, working: list[WorkingSection], root: Floats, free: int, cluster: Ints
) -> tuple[Floats, BellMcCaffrey]:
    """CR2 along the first `free` columns of `root`, and G / (G − 1) along the variances'."""
    objective, point = mixed.objective, mixed.optimum.point
    axes, modes = root[: objective.model.fixed, :free], objective.each(point, lambda _, mode: mode)
    sources = [
        _MarginalFactors(
            section.objective, mode, own, point.parameters, axes, cluster[section.rows]
        )
        for section, mode, own in zip(objective.sections, modes, working, strict=True)
    ]

    def expected(heavy: Bools) -> Iterator[Factors]:
        for source in sources:
            yield from source.expected(heavy)

    owners, factors = zip(*(piece for source in sources for piece in source.own()), strict=True)
    totals = _totals(root.T @ objective.row_scores(point), cluster)
    totals[:, free:] *= np.sqrt(len(totals) / (len(totals) - 1))
    totals[:, :free], freedom = corrected_scores(
        totals[:, :free],
        (np.concatenate(owners), np.concatenate(factors)),
        expected if objective.model.categories <= _MANY_ANSWERS else None,
    )
    return totals, replace(freedom, axes=freedom.axes @ np.eye(free, root.shape[1]))


def _for_user(problem: Problem, parameters: Floats, spreads: Spreads) -> Spreads:
    """With each term's matrices on the user's scale."""
    model, marked = problem.model, parameters.copy()
    for factor in model.covariance_factors(marked):
        factor[:] = np.eye(len(factor))
    entries = np.zeros((3 + spreads.root.shape[1], model.size))
    entries[:, model.fixed :] = [spreads.noise, spreads.bias, spreads.slack, *spreads.root.T]
    maps = model.covariance_factors(problem.whitening.to_user(marked))
    for matrices, change in zip(model.covariance_factors(entries), maps, strict=True):
        matrices[:] = change @ matrices @ change.T
    entries = entries[:, model.fixed :]
    return Spreads(entries[0], entries[1], entries[2], entries[3:].T, spreads.groups)


def adjust_mixed(
    problem: Problem,
    mixed: MixedOptimum,
    root: Floats,
    ranks: tuple[int, ...],
    cluster: Ints | None,
) -> tuple[Floats, Adjustment] | None:
    """Restricted variances, or CR2 if there are clusters. None if there is no working model."""
    model, point = problem.model, mixed.optimum.point
    # The first columns leave the variances alone, and so give the covariance at known variances.
    _, sizes, turn = np.linalg.svd(root[model.fixed :])
    root, free = root @ turn[::-1].T, len(turn) - int((sizes > 1e-9).sum())
    if not free:
        return None
    work = partial(working_section, axes=root[: model.fixed, :free])
    working = list(mixed.objective.each(point, work))
    found = restricted(model, working, point.parameters, ranks)
    spreads = found and _for_user(problem, point.parameters, found.spreads)
    freedom: Freedom
    if cluster is not None:
        totals, freedom = _mixed_scores(mixed, working, root, free, cluster)
        covariance = totals.T @ totals
    elif found is None:
        return None
    else:
        axes = found.root.T @ np.eye(free, len(turn))
        freedom = Satterthwaite(axes, found.noise, found.gain)
        covariance = np.eye(len(turn)) + axes.T @ found.gain @ axes
    root, freedom = _mixed_root(root, *np.linalg.eigh(covariance), freedom)
    return root, Adjustment(freedom, spreads)
