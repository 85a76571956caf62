"""Robust errors, H⁻¹BH⁻¹, for independent rows, clusters, strata and replicate weights."""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.estimation.problem import Problem
from ordfit.core.likelihood.cuts import cut_changes, cuts_at
from ordfit.core.likelihood.derivatives import row_scores
from ordfit.core.likelihood.information import blocks_of
from ordfit.core.likelihood.links import SHAPE_STEP
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.terms import row_terms
from ordfit.runtime.threads import fill_in_threads


class Units(NamedTuple):
    """The independent units of a sample. A survey's may include some that have no row."""

    of_row: Ints
    """Each row's unit."""
    stratum: Ints
    """Each unit's stratum."""
    repeats: Floats
    """How many identical units each stands for."""
    df: float
    """The degrees of freedom of the variances that they give."""
    survey: bool = False
    """Whether they are a survey's, whose tests take `df` as it is."""
    unsampled: Floats | None = None
    """For each stratum, the share of the population's units that is not in the sample."""
    replicates: tuple[Floats, float] | None = None
    """In place of strata: the (replicates, units) shares by which the weights change, and what
    multiplies the replicates' sum of squares."""


def fixed_scores(problem: Problem, parameters: Floats, root: Floats) -> Floats:
    """(directions, rows): each row's score along each column of `root`."""
    model, rows = problem.model, problem.rows
    if len(blocks := blocks_of(model, len(rows))) == 1:
        return _block_scores(model, rows, parameters, root)
    scores = np.empty((root.shape[1], len(rows)))

    def fill(block: slice) -> None:
        scores[:, block] = _block_scores(model, rows.take(block), parameters, root)

    fill_in_threads(fill, blocks)
    return scores


def _block_scores(model: Model, rows: Rows, parameters: Floats, root: Floats) -> Floats:
    cuts = cuts_at(model, rows, parameters)
    first = row_terms(model, rows.y, rows.weights, cuts, planes=1).derivatives[0]
    if model.continuous:
        scores = np.zeros((root.shape[1], len(rows)))
        for score, direction in zip(scores, root.T, strict=True):
            score[:] = (first * cut_changes(model, rows, cuts, direction)).sum(axis=0)
    else:
        scores = root[: model.blocks["scale"].stop].T @ row_scores(model, rows, cuts, first)
    if model.link.shaped:
        pair = (cuts._replace(shape=shape) for shape in model.link.shapes_around(cuts.shape))
        below, above = (row_terms(model, rows.y, rows.weights, moved, 0).log_p for moved in pair)
        scores += np.outer(root[model.blocks["shape"].start], (above - below) / (2 * SHAPE_STEP))
    return scores


def from_deviations(root: Floats, deviations: Floats) -> Floats:
    """A root of the sum of squares of `deviations`, which lie along the columns of `root`."""
    values, vectors = np.linalg.eigh(deviations @ deviations.T)
    robust: Floats = root @ (vectors * np.sqrt(np.maximum(values, 0.0)))
    return robust


def _totals(scores: Floats, units: Units) -> Floats:
    totals = np.empty((len(scores), len(units.stratum)))
    for out, score in zip(totals, scores, strict=True):
        out[:] = np.bincount(units.of_row, score, len(out))
    return totals


def replicate_steps(scores: Floats, units: Units) -> Floats:
    """(directions, replicates): how each replicate's weights move the estimates, to first order."""
    assert units.replicates is not None
    return _totals(scores, units) @ units.replicates[0].T


def sandwich(root: Floats, scores: Floats, units: Units) -> Floats:
    """The robust root, from the model's `root` and the rows' `scores` along its columns.

    B sums the outer products of the units' totals, centred within each stratum of G units and
    scaled by G / (G − 1). A unit that is alone in its stratum is centred on the grand mean.
    """
    if units.replicates is not None:
        return from_deviations(root, np.sqrt(units.replicates[1]) * replicate_steps(scores, units))
    stratum, repeats, totals = units.stratum, units.repeats, _totals(scores, units)
    sizes = np.bincount(stratum, repeats)
    alone = sizes < 2
    for total in totals:
        means = np.where(alone, total.sum() / sizes.sum(), np.bincount(stratum, total) / sizes)
        total[:] = total / repeats - means[stratum]
    gains = sizes / np.where(alone, sizes, sizes - 1)
    gains *= 1.0 if units.unsampled is None else units.unsampled
    totals *= np.sqrt(repeats * gains[stratum])
    return from_deviations(root, totals)
