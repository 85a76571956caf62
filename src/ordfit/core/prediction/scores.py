"""How good predictions were. Probabilities are (categories, rows), and answers count from 0."""

import numpy as np

from ordfit.arrays import Bools, Floats, Ints


def mean_log_score(y: Ints, p: Floats, weights: Floats | None) -> float:
    """The mean of −log P(Y = y), unclipped."""
    chances = p[y, np.arange(len(y))]
    with np.errstate(divide="ignore"):
        losses = -np.log(chances if weights is None else np.where(weights > 0, chances, 1.0))
    return float(np.average(losses, weights=weights))


def mean_ranked_score(y: Ints, p: Floats, weights: Floats | None) -> float:
    """The mean of Σ_k (P(Y ≤ k) − [y ≤ k])²."""
    gaps = p.cumsum(axis=0) - (y <= np.arange(len(p))[:, None])
    return float(np.average((gaps**2).sum(axis=0), weights=weights))


def concordance(y: Ints, predicted: Floats, weights: Floats) -> float:
    """The share of pairs with different answers that `predicted` puts in order; a tie is a half.

    A pair weighs the product of its rows' weights. As in a merge sort, each is counted once, at the
    highest bit in which its answers differ.
    """
    ranks, ordered, pairs = np.unique(predicted, return_inverse=True)[1], 0.0, 0.0
    answers, count = y.astype(np.int64), len(y)
    for bit in range(int(y.max()).bit_length()):
        firsts = (answers >> (bit + 1)) * count
        order = np.argsort(firsts + ranks, kind="stable")
        answers, ranks, weights = answers[order], ranks[order], weights[order]
        firsts = firsts[order]
        keys, upper = firsts + ranks, (answers >> bit) & 1 == 1
        lower = np.append(0.0, np.where(upper, 0.0, weights).cumsum())
        start, below, through, end = (
            lower[np.searchsorted(keys, x[upper])] for x in (firsts, keys, keys + 1, firsts + count)
        )
        ordered += weights[upper] @ ((below + through) / 2 - start)
        pairs += weights[upper] @ (end - start)
    return ordered / pairs if pairs else np.nan


def bin_edges(predicted: Floats, weights: Floats, bins: int) -> Floats:
    """Values between the predictions that split them into at most `bins` of about equal weight."""
    values, places = np.unique(predicted, return_inverse=True)
    each = np.bincount(places, weights)
    numbers = np.floor((each.cumsum() - each / 2) / each.sum() * bins)
    return np.asarray((values[:-1] + values[1:])[np.diff(numbers) > 0] / 2)


def binned(happened: Bools, predicted: Floats, weights: Floats, edges: Floats) -> Floats:
    """(2, bins): the mean prediction and the observed share in each bin, or NaN if it is empty."""
    bins = np.searchsorted(edges, predicted)
    sums = np.array(
        [np.bincount(bins, weights * x, len(edges) + 1) for x in (1, predicted, happened)]
    )
    with np.errstate(invalid="ignore"):
        return np.asarray(sums[1:] / sums[0])
