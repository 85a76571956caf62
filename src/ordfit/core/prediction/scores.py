"""How good predictions were. Probabilities are (categories, rows), and answers count from 0."""

import numpy as np

from ordfit.arrays import Bools, Floats, Ints
from ordfit.runtime.compiled import kernel


def mean_log_score(y: Ints, p: Floats, weights: Floats | None) -> float:
    """The mean of −log P(Y = y), unclipped."""
    chances = p[y, np.arange(len(y))]
    with np.errstate(divide="ignore"):
        losses = -np.log(chances if weights is None else np.where(weights > 0, chances, 1.0))
    return float(np.average(losses, weights=weights))


def mean_ranked_score(y: Ints, p: Floats, weights: Floats | None) -> float:
    """The mean of Σ_k (P(Y ≤ k) − [y ≤ k])²."""
    gaps = np.tri(len(p)) @ p - (y <= np.arange(len(p))[:, None])
    return float(np.average((gaps**2).sum(axis=0), weights=weights))


@kernel
def _pairs_in_order(y: Ints, predicted: Floats, weights: Floats) -> float:
    """For rows sorted by `predicted`: the weight of pairs whose answers rise, less those that fall.

    The weight of the earlier rows below each answer, and above it, is kept in a Fenwick tree.
    """
    size = y.max() + 1
    trees, balance, added = np.zeros((2, size + 1)), 0.0, 0
    for i in range(len(y)):
        while predicted[added] < predicted[i]:
            for side, node in enumerate((y[added] + 1, size - y[added])):
                while node <= size:
                    trees[side, node] += weights[added]
                    node += node & -node
            added += 1
        for side, node in enumerate((y[i] + 0, size - 1 - y[i])):
            while node:
                balance += (1 - 2 * side) * weights[i] * trees[side, node]
                node -= node & -node
    return balance


def concordance(y: Ints, predicted: Floats, weights: Floats) -> float:
    """The share of pairs with different answers that `predicted` puts in order; a tie is a half.

    A pair weighs the product of its rows' weights.
    """
    order, each = np.argsort(predicted), np.bincount(y, weights)
    pairs = float(each[1:] @ each.cumsum()[:-1])
    ordered = (
        y[order].astype(np.int32),
        predicted[order].astype(float),
        weights[order].astype(float),
    )
    return 0.5 + _pairs_in_order(*ordered) / pairs / 2 if pairs else np.nan


def bin_edges(predicted: Floats, weights: Floats, bins: int) -> Floats:
    """Values between the predictions that split them into at most `bins` of about equal weight."""
    values, places = np.unique(predicted, return_inverse=True)
    each = np.bincount(places, weights)
    numbers = np.floor((each.cumsum() - each / 2) / each.sum() * bins)
    return np.asarray((values[:-1] + values[1:])[np.diff(numbers) > 0] / 2)


def binned(happened: Bools, predicted: Floats, weights: Floats, edges: Floats) -> Floats:
    """(2, bins): the mean prediction and the observed share in each bin, or NaN if it is empty."""
    bins = (predicted > edges[:, None]).sum(axis=0, dtype=np.int16).astype(np.intp)
    sums = np.array(
        [np.bincount(bins, weights * x, len(edges) + 1) for x in (1, predicted, happened)]
    )
    with np.errstate(invalid="ignore"):
        return np.asarray(sums[1:] / sums[0])
