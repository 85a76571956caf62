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
from ordfit.core.small_sample.leverage import Expected, Factors, corrected_scores, possible_answers
from ordfit.core.small_sample.restricted import restricted
from ordfit.core.small_sample.spread import Spreads
from ordfit.core.small_sample.working import WorkingSection, working_section

_MANY_ANSWERS = 20
"""With more categories, the answers that were given stand in for the expectation over all, and the
thresholds count only through their common shift."""

_RARE = -16.0
"""Answers with a lower log-probability, such as those between tied cuts, add no information."""


class Adjustment(NamedTuple):
    """A new root of the covariance, and what tests and intervals need beyond it."""

    root: Floats
    freedom: Freedom
    spreads: Spreads | None = None


def adjusted(
    root: Floats,
    covariance: Floats,
    freedom: Satterthwaite | BellMcCaffrey,
    spreads: Spreads | None = None,
) -> Adjustment:
    """From a `covariance` and its `freedom`, in the coordinates of the columns of `root`.

    No column vanishes, so that slopes along the new ones still determine those along the old.
    """
    values, vectors = np.linalg.eigh(covariance)
    sizes = np.sqrt(np.maximum(values, 1e-18 * values[-1] + 1e-200))
    moved = replace(freedom, axes=freedom.axes @ (vectors / sizes))
    return Adjustment(root @ (vectors * sizes), moved, spreads)


def cluster_totals(scores: Floats, cluster: Ints) -> Floats:
    """(clusters, directions), centred, since a bias-reduced fit's do not sum to zero."""
    totals = np.array([np.bincount(cluster, score) for score in scores]).T
    return np.ascontiguousarray(totals - totals.mean(axis=0))


def _factors(rows: Rows, scores: Floats, log_p: Floats | None = None) -> Floats:
    """Factors of the information, from weighted scores, and for possible answers their chances."""
    size = rows.weights**-0.5 if log_p is None else np.exp(log_p / 2) * rows.weights**-0.5
    return np.multiply(scores.T, size[:, None], order="C")


def _log_p(model: Model, rows: Rows, parameters: Floats) -> Floats:
    return row_terms(model, rows.y, np.ones(len(rows)), cuts_at(model, rows, parameters), 0).log_p


def _with_leverage(model: Model, axes: Floats) -> tuple[Floats, int]:
    """A rotation of `axes` (fixed parameters, coordinates), and how many of its first get CR2."""
    if model.categories <= _MANY_ANSWERS or model.continuous:
        return np.eye(axes.shape[1]), axes.shape[1]
    table = model.blocks["nominal"].stop
    shifts = np.kron(np.eye(1 + model.nominal), model.thresholds.shift).T
    shifts = np.linalg.lstsq(axes, np.pad(shifts, ((0, model.fixed - table), (0, 0))))[0]
    wanted = np.hstack([axes[table:].T, shifts])
    turn, sizes, _ = np.linalg.svd(wanted / (np.linalg.norm(wanted, axis=0) + 1e-300))
    return turn, max(int((sizes > 1e-6).sum()), 1)


def _corrected(
    totals: Floats, own: Factors, expected: Expected | None
) -> tuple[Floats, BellMcCaffrey]:
    """CR2 along the first coordinates, which the factors cover, and G / (G − 1) along the rest."""
    covered = own[1].shape[1]
    totals[:, covered:] *= np.sqrt(len(totals) / (len(totals) - 1))
    totals[:, :covered], freedom = corrected_scores(totals[:, :covered], own, expected)
    return totals, replace(freedom, axes=freedom.axes @ np.eye(covered, totals.shape[1]))


def adjust_clustered(
    problem: Problem, parameters: Floats, root: Floats, cluster: Ints
) -> Adjustment | None:
    """CR2 for a model without random terms. `cluster` follows the problem's rows."""
    model, rows, size = problem.model, problem.rows, root.shape[1]
    if not size:
        return None
    turn, covered = _with_leverage(model, root)
    axes = root = root @ turn
    if model.continuous:  # Its root leaves out the thresholds, whose common shift has leverage.
        shift = np.arange(model.size) < model.thresholds.size
        axes, covered = np.column_stack([root, shift / np.sqrt(rows.weights.sum())]), size + 1

    def expected(heavy: Bools) -> Iterator[Factors]:
        for which, part in possible_answers(model, rows, heavy[cluster]):
            log_p = _log_p(model, part, parameters)
            with np.errstate(all="ignore"):
                scores = fixed_scores(replace(problem, rows=part), parameters, axes)
            yield cluster[which], _factors(part, np.where(log_p > _RARE, scores, 0.0), log_p)

    scores = fixed_scores(problem, parameters, axes)
    totals, freedom = _corrected(
        cluster_totals(scores, cluster),
        (cluster, _factors(rows, scores[:covered])),
        expected if model.categories <= _MANY_ANSWERS else None,
    )
    totals, freedom = totals[:, :size], replace(freedom, axes=freedom.axes[:, :size])
    found = adjusted(root, totals.T @ totals, freedom)
    if model.continuous:  # Only the slopes' part of the sandwich takes linear memory.
        found.root[model.blocks["thresholds"]] = np.nan
    return found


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
        follow = -mode.curvature.solve_all(pulled)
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
        first = np.where(log_p > _RARE, first, 0.0) if possible else first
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
    totals = cluster_totals(root.T @ objective.row_scores(point), cluster)
    return _corrected(
        totals,
        (np.concatenate(owners), np.concatenate(factors)),
        expected if objective.model.categories <= _MANY_ANSWERS else None,
    )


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
) -> Adjustment | None:
    """Restricted variances, or CR2 if there are clusters. None if there is no working model."""
    model, point = problem.model, mixed.optimum.point
    if not root.size:
        return None
    # The first columns leave the variances alone, and so give the covariance at known variances.
    _, sizes, turn = np.linalg.svd(root[model.fixed :])
    root, free = root @ turn[::-1].T, len(turn) - int((sizes > 1e-9).sum())
    if not free:
        return None
    work = partial(working_section, axes=root[: model.fixed, :free])
    working = list(mixed.objective.each(point, work))
    found = restricted(model, working, point.parameters, ranks)
    spreads = None if found is None else _for_user(problem, point.parameters, found.spreads)
    freedom: Satterthwaite | BellMcCaffrey
    if cluster is not None:
        turn, covered = _with_leverage(model, root[: model.fixed, :free])
        root[:, :free] = root[:, :free] @ turn
        working = [section.within(turn[:, :covered]) for section in working]
        totals, freedom = _mixed_scores(mixed, working, root, covered, cluster)
        covariance = totals.T @ totals
    elif found is None:
        return None
    else:
        axes = found.root.T @ np.eye(free, len(turn))
        freedom = Satterthwaite(axes, found.noise, found.gain)
        covariance = np.eye(len(turn)) + axes.T @ found.gain @ axes
    return adjusted(root, covariance, freedom, spreads)
