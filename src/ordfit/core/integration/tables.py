"""The marginal likelihood of one effect for each group, where rows are of few kinds.

In a questionnaire, all who give one answer to one item share a *cell*. On nodes that are the same
for every group, a cell's log-probabilities are worked out once, and a group only adds up its cells.
The nodes are evenly spaced, which is very accurate once no posterior is narrower than their step.

Cells at nodes are the rows of a model without random terms, in which Λ is the slope of z·u. With
their expected counts as weights they give the gradient, and the information that known effects
would leave. Less the posterior variance of each group's score, that is the observed information
(Louis, 1982).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.dense import made_positive
from ordfit.core.integration.joint import in_own_parameters
from ordfit.core.likelihood.cuts import Cuts, cuts_at
from ordfit.core.likelihood.derivatives import pull_back, row_scores
from ordfit.core.likelihood.information import log_likelihood
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Groups, Rows, row_blocks
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.objective import Point
from ordfit.runtime.compiled import kernel
from ordfit.runtime.threads import in_threads

_REACH = 6.5
"""Of the nodes, in SDs of the effect."""
_NEGLIGIBLE = 1e-7
"""A node with less of a group's posterior adds nothing to the variance of its score."""
_BLOCK_CELLS = 1 << 14
"""Groups times parameters whose scores are held at once, at each node that counts."""
_IMPOSSIBLE = -1e6


class Cells(NamedTuple):
    """A study's rows as cells, sorted by group."""

    rows: Rows
    """One for each cell."""
    starts: Ints
    """Where each group begins among the next two, and where the last ends."""
    cell: Ints
    weights: Floats


def find_cells(rows: Rows, most: int) -> Cells | None:
    """The cells of rows with one random term, or None if there are more than `most`."""
    (groups,), (first, kind) = rows.random, rows.kinds()
    if len(first) > most:
        return None
    cell = kind * (rows.y.max() + 1) + rows.y
    used = np.bincount(cell) > 0
    if (count := int(used.sum())) > most:
        return None
    cell, order = (used.cumsum(dtype=np.int32) - 1)[cell], np.argsort(groups.codes, kind="stable")
    starts = np.append(0, np.bincount(groups.codes).cumsum()).astype(np.int32)
    one_each = rows.take(Groups(cell, np.empty(0), count).one_row_each())
    return Cells(one_each, starts, cell[order], rows.weights[order])


@kernel
def _add_cells(starts: Ints, cell: Ints, weights: Floats, table: Floats, out: Floats) -> None:
    """Add to `out` (groups, nodes) each group's cells of `table` (cells, nodes)."""
    for group in range(len(out)):
        for i in range(starts[group], starts[group + 1]):
            own, weight = np.uint32(cell[i]), weights[i]
            for node in range(table.shape[1]):
                out[group, node] += weight * table[own, node]


@kernel
def _expected_counts(
    starts: Ints, cell: Ints, weights: Floats, posterior: Floats, out: Floats
) -> None:
    """Add to `out` (cells, nodes) the `posterior` (groups, nodes) of every answer."""
    for group in range(len(posterior)):
        for i in range(starts[group], starts[group + 1]):
            own, weight = np.uint32(cell[i]), weights[i]
            for node in range(out.shape[1]):
                out[own, node] += weight * posterior[group, node]


@kernel
def _score_deviations(
    starts: Ints, cell: Ints, weights: Floats, shares: Floats, scores: Floats
) -> Floats:
    """For each positive entry of `shares` (groups, nodes), the root of that share times the group's
    score there, less its mean. `scores` is (nodes, cells, parameters).
    """
    size, first = scores.shape[2], 0
    out, mean = np.zeros(((shares > 0.0).sum(), size)), np.empty(size)
    for group in range(len(shares)):
        row, total = first, 0.0
        mean[:] = 0.0
        for node in range(shares.shape[1]):
            if shares[group, node] > 0.0:
                for i in range(starts[group], starts[group + 1]):
                    own, weight = np.uint32(cell[i]), weights[i]
                    for p in range(size):
                        out[row, p] += weight * scores[node, own, p]
                for p in range(size):
                    mean[p] += shares[group, node] * out[row, p]
                row, total = row + 1, total + shares[group, node]
        for node in range(shares.shape[1]):
            if shares[group, node] > 0.0:
                root, inverse = np.sqrt(shares[group, node]), 1.0 / total
                for p in range(size):
                    out[first, p] = root * (out[first, p] - inverse * mean[p])
                first += 1
    return out


class Posterior(NamedTuple):
    """Of every group's effect, with the rows of cells at nodes that it was made from."""

    shares: Floats
    """(groups, nodes)"""
    counts: Floats
    """The expected count of each of those rows."""
    cuts: Cuts
    by_cut: Floats


@dataclass(frozen=True)
class TabulatedLikelihood:
    """The objective on nodes that are `step` SDs of the effect apart."""

    model: Model
    cells: Cells
    step: float
    exact: bool = False

    @cached_property
    def nodes(self) -> Floats:
        half = np.ceil(_REACH / self.step)
        return np.arange(-half, half + 1) * self.step

    @cached_property
    def _plain(self) -> tuple[Model, Rows, NDArray[np.intp]]:
        """The model of cells at nodes, its rows, and which parameter each of its own is."""
        (model, order), count = self.model.given_effects, len(self.cells.rows)
        rows = self.cells.rows.take(np.repeat(np.arange(count), len(self.nodes)))
        location = np.vstack([rows.location, rows.random[0].z * np.tile(self.nodes, count)])
        return model, replace(rows, location=location, random=(), weights=np.ones(len(rows))), order

    def at(
        self, parameters: Floats, near: Point[Posterior] | None = None
    ) -> Point[Posterior] | None:
        (model, rows, order), answers, nodes = self._plain, self.cells[1:], self.nodes
        cuts = cuts_at(model, rows, parameters[order])
        log_p, (by_cut,) = row_terms(model, rows.y, rows.weights, cuts, planes=1)
        table = np.maximum(log_p, _IMPOSSIBLE).reshape(-1, len(nodes))
        prior = np.log(self.step / np.sqrt(2 * np.pi)) - nodes**2 / 2
        shares, counts = np.tile(prior, (len(self.cells.starts) - 1, 1)), np.zeros(table.shape)
        _add_cells(*answers, table, shares)
        top = shares.max(axis=1, keepdims=True)
        if not top.min() > _IMPOSSIBLE / 2:
            return None
        shares -= top
        totals = np.exp(shares.clip(-60.0, out=shares), out=shares).sum(axis=1, keepdims=True)
        shares /= totals
        _expected_counts(*answers, shares, counts)
        gradient = np.empty(len(order))
        gradient[order] = pull_back(model, rows, cuts, by_cut * counts.ravel())
        posterior = Posterior(shares, counts.ravel(), cuts, by_cut)
        return Point(parameters, float((top + np.log(totals)).sum()), gradient, posterior)

    def moments(self, point: Point[Posterior]) -> tuple[Floats, Floats]:
        """The posterior mean and SD of each group's u."""
        mean = point.state.shares @ self.nodes
        return mean, np.sqrt(np.maximum(point.state.shares @ self.nodes**2 - mean**2, 0.0))

    def _louis(self, point: Point[Posterior], shares: Floats) -> Floats:
        """The information, with the variance of each group's score taken under `shares`."""
        (model, rows, order), (_, starts, cell, weights) = self._plain, self.cells
        _, counts, cuts, by_cut = point.state
        known = log_likelihood(model, replace(rows, weights=counts), point.parameters[order])[2]
        scores = row_scores(model, rows, cuts, by_cut).reshape(len(order), -1, len(self.nodes))
        scores = np.ascontiguousarray(scores.T)

        def variance(block: slice) -> Floats:
            moved = _score_deviations(starts[block.start :], cell, weights, shares[block], scores)
            return moved.T @ moved

        blocks = row_blocks(len(shares), max(32, _BLOCK_CELLS // len(order)))
        unknown = sum(in_threads(variance, blocks))
        return in_own_parameters(self.model, np.asarray(known) - unknown)

    def observed_information(self, point: Point[Posterior]) -> Floats:
        shares = point.state.shares
        return self._louis(point, np.where(shares > _NEGLIGIBLE, shares, 0.0))

    def information(self, point: Point[Posterior]) -> Floats:
        """With each score taken as linear between two nodes, and made positive definite."""
        (mean, sd), shares = self.moments(point), np.zeros(point.state.shares.shape)
        apart = np.maximum(np.rint(2 * sd / self.step), 1).astype(np.intp)
        low = np.rint((mean - self.nodes[0]) / self.step - apart / 2).astype(np.intp)
        low, groups = low.clip(0, len(self.nodes) - 1 - apart), np.arange(len(shares))
        shares[groups, low] = shares[groups, low + apart] = (
            2 * (sd / (apart * self.step)) ** 2 + 1e-30
        )
        return made_positive(self._louis(point, shares))
