"""Robust errors, H⁻¹BH⁻¹, for independent rows, clusters and strata."""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.estimation.problem import Problem
from ordfit.core.likelihood.cuts import cut_changes, cuts_at
from ordfit.core.likelihood.derivatives import row_scores
from ordfit.core.likelihood.links import SHAPE_STEP
from ordfit.core.likelihood.terms import row_terms


class Units(NamedTuple):
    """The independent units of a sample."""

    of_row: Ints
    """Each row's unit."""
    stratum: Ints
    """Each unit's stratum."""
    repeats: Floats
    """How many identical units each stands for."""


def fixed_scores(problem: Problem, parameters: Floats, root: Floats) -> Floats:
    """(directions, rows): each row's score along each column of `root`."""
    model, rows = problem.model, problem.rows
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


def sandwich(root: Floats, scores: Floats, units: Units) -> Floats:
    """The robust root, from the model's `root` and the rows' `scores` along its columns.

    B sums the outer products of the units' totals, centred within each stratum of G units and
    scaled by G / (G − 1).
    """
    of_row, stratum, repeats = units
    sizes = np.bincount(stratum, repeats)
    scaled = np.empty((len(scores), len(stratum)))
    for out, score in zip(scaled, scores, strict=True):
        totals = np.bincount(of_row, score, len(stratum))
        out[:] = totals / repeats - (np.bincount(stratum, totals) / sizes)[stratum]
    scaled *= np.sqrt(repeats * (sizes / (sizes - 1))[stratum])
    values, vectors = np.linalg.eigh(scaled @ scaled.T)
    robust: Floats = root @ (vectors * np.sqrt(np.maximum(values, 0.0)))
    return robust
