"""A continuous response's thousands of thresholds, as the few that a quantity needs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.thresholds import Thresholds
from ordfit.core.prediction.interpolation import chebyshev, polynomials

ThresholdMap = tuple[Floats, tuple[NDArray[np.intp], NDArray[np.intp]]]
"""The derivatives of new thresholds in the old, as a sparse matrix's entries and their places."""

_NODES = 12


class Reduction(NamedTuple):
    """A smaller model in which `scores` times the probabilities is the same quantity."""

    model: Model
    parameters: Floats
    scores: Floats
    """(outputs, the smaller model's categories)"""
    derivatives: ThresholdMap | None = None


def _with_cuts(model: Model, parameters: Floats, cuts: Floats) -> tuple[Model, Floats]:
    smaller = replace(model, thresholds=Thresholds("flexible", len(cuts)))
    return smaller, np.append(cuts, parameters[model.thresholds.size :])


def keep_cuts(
    model: Model, parameters: Floats, kept: NDArray[np.intp], scores: Floats
) -> Reduction:
    """Only the cuts `kept`, with the categories between them merged."""
    derivatives = np.ones(len(kept)), (np.arange(len(kept)), kept)
    return Reduction(*_with_cuts(model, parameters, parameters[kept]), scores, derivatives)


def spread_cuts(model: Model, most: int) -> NDArray[np.intp]:
    """The places of at most `most` cuts, from the first to the last and closest in the tails."""
    ranks = (1 - np.cos(np.linspace(0, np.pi, most))) / 2 * (model.thresholds.cuts - 1)
    return np.unique(ranks.round().astype(np.intp))


def mean_cut(model: Model, parameters: Floats) -> Reduction:
    """One cut for each set of thresholds, at its mean. The model has no nominal terms."""
    thresholds, sets = model.thresholds, len(model.thresholds.counts)
    shares = thresholds.collect(1 / np.array(thresholds.counts)[thresholds.owners])
    derivatives = shares, (thresholds.parameter_owners, np.arange(len(shares)))
    cuts = np.bincount(thresholds.parameter_owners, shares * parameters[: len(shares)], sets)
    smaller = replace(model, thresholds=thresholds.freed([1] * sets))
    return Reduction(smaller, np.append(cuts, parameters[len(shares) :]), np.empty(0), derivatives)


def compress_mean(model: Model, parameters: Floats, scores: Floats, narrowest: float) -> Reduction:
    """The mean of `scores`, on rows whose latent scale is at least `narrowest`.

    The mean is the last score less Σ_k Δ_k F((τ_k − η)/σ), where Δ holds the steps between scores.
    Within a short cell of the latent scale F is a polynomial in τ, so its thresholds can hand
    their steps to a few nodes.
    """
    cuts, steps = parameters[model.blocks["thresholds"]], np.diff(scores)
    width = 3 * model.link.resolution * narrowest
    nodes, transform = chebyshev(_NODES)
    cells = np.split(np.arange(len(cuts)), np.flatnonzero(np.diff(cuts // width)) + 1)
    places, pieces, total = [], [], 0
    for cell in cells:
        own = cuts[cell]
        if len(cell) <= _NODES or own[0] == own[-1]:
            places.append(own)
            pieces.append((steps[cell], total + np.arange(len(cell)), cell))
        else:
            centre, radius = (own[-1] + own[0]) / 2, (own[-1] - own[0]) / 2
            shares = (
                transform.T @ polynomials((own[None] - centre) / radius, _NODES)[0] * steps[cell]
            )
            places.append(centre + radius * nodes)
            targets = np.repeat(total + np.arange(_NODES), len(cell))
            pieces.append((shares.ravel(), targets, np.tile(cell, _NODES)))
        total += len(places[-1])
    shares, new, old = (np.concatenate(piece) for piece in zip(*pieces, strict=True))
    handed = np.bincount(new, shares, total)
    derivatives = shares / np.where(handed == 0, 1.0, handed)[new], (new, old)
    merged = np.cumsum(np.append(scores[0], handed))[None]
    return Reduction(*_with_cuts(model, parameters, np.concatenate(places)), merged, derivatives)
