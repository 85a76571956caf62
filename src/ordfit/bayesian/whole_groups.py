"""The likelihood of each whole group under each draw, with the group's own effects integrated out.

A term is a group's own if each of its levels lies within one group. The other terms, crossed with
the groups or around them, keep their drawn effects.

For each draw, Newton's steps give a normal approximation to the posterior of a group's own effects.
Its nodes are a lattice in the normal's quantiles, with their mirror images, shifted so that one
node is the sampler's own draw of those effects. Any node would give the same set of nodes, so one
over the estimated likelihood is unbiased, whatever the number of effects or of nodes. That is the
ratio by which a group is left out. More nodes only lessen its noise.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse, special

from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.cuts import NO_VALUES, Cuts, cuts_at
from ordfit.core.likelihood.expansion import expand, gauss_newton, moved_cuts
from ordfit.core.likelihood.model import LOCATION, Model
from ordfit.core.likelihood.rows import Groups, Rows, enclosing, row_blocks
from ordfit.core.likelihood.terms import row_terms
from ordfit.errors import OrdfitError
from ordfit.runtime.progress import progress
from ordfit.runtime.threads import in_threads, serial_blas
from ordfit.uncertainty import Posterior

MOST_EFFECTS = 300
"""In one group, since their curvature is factorised as a dense matrix for every draw."""

_NODES = (1, 3, 7, 17, 37)
_NOISE = 0.05
"""The SD of a log-likelihood's error, averaged over groups, at which the nodes are enough."""
_TRIAL_DRAWS = 32
_CELLS = 1 << 16


def _matrix(entries: list[tuple[Any, Any, Any]], shape: tuple[int, int]) -> Any:
    """A sparse matrix from runs of values with their rows and columns."""
    if not entries:
        return sparse.csr_array(shape)
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((values, (rows, columns)), shape=shape)


def _times(vectors: Floats, matrices: Floats) -> Floats:
    return np.asarray(np.einsum("dgj,dgjk->dgk", vectors, matrices))


@cache
def _generator(nodes: int, size: int) -> Floats:
    """Korobov's lattice in `size` dimensions, with the multiplier that spreads its points best."""
    tried = np.array([[pow(a, j, nodes) for j in range(size)] for a in range(1, max(nodes, 2))])
    points = np.arange(nodes)[:, None, None] * tried / nodes % 1
    unevenness = (1 + points**2 - points + 1 / 6).prod(axis=2).sum(axis=0)
    return np.asarray(tried[unevenness.argmin()] / nodes)


class WholeGroups:
    """The rows in their groups. Own effects are padded to (groups, size), term after term."""

    def __init__(self, model: Model, rows: Rows, draws: Posterior, groups: Groups) -> None:
        self.model, self.rows, self.draws, self.count = model, rows, draws, groups.levels
        self.parents = {
            t: found
            for t, term in enumerate(rows.random)
            if (found := enclosing(term, groups)) is not None
        }
        """For each own term, the group of each of its levels."""
        self._most = {t: int(np.bincount(found).max()) for t, found in self.parents.items()}
        self.size = sum(most * model.random[t].width for t, most in self._most.items())
        if self.size > MOST_EFFECTS:
            raise OrdfitError(
                f"A group holds up to {self.size:,} random effects; the limit for leaving it out "
                f"is {MOST_EFFECTS}. Leave out the smaller groups within it."
            )
        self._places: dict[int, Ints] = {}
        first = 0
        for t, parent in self.parents.items():
            order, width = np.argsort(parent, kind="stable"), model.random[t].width
            rank = np.argsort(order) - np.searchsorted(parent[order], parent)
            self._places[t] = parent * self.size + first + rank * width + np.arange(width)[:, None]
            first += self._most[t] * width
        every, total = np.arange(len(rows)), self.count * self.size
        self._sum = _matrix([(np.ones(len(rows)), groups.codes, every)], (self.count, len(rows)))
        columns: list[list[tuple[Floats, Ints]]] = [[] for _ in range(model.random_predictors)]
        for t, places in self._places.items():
            codes, z, _ = rows.random[t]
            for p, values, own in zip(model.random[t].predictors, z, places, strict=True):
                columns[p].append((values, own[codes]))
        self._z = [_matrix([(z, every, j) for z, j in own], (len(rows), total)) for own in columns]
        self._products = {
            (p, q): _matrix(
                [(z * w, j * self.size + k % self.size, every) for z, j in one for w, k in other],
                (total * self.size, len(rows)),
            )
            for p, one in enumerate(columns)
            for q, other in enumerate(columns)
        }
        self._mean = self._padded([b.mean(axis=0, keepdims=True) for b in draws.effects], 1)
        self._real = self._padded([np.ones((1, *b.shape[1:])) for b in draws.effects], 1)

    def _padded(self, effects: list[Floats], draws: int) -> Floats:
        """(draws, groups, size), from each term's (draws, width, levels)."""
        padded = np.zeros((draws, self.count * self.size))
        for t, places in self._places.items():
            padded[:, places] = effects[t]
        return padded.reshape(draws, self.count, self.size)

    def _factor(self, parameters: Floats) -> Floats:
        """(draws, size, size): Λ for all of one group's padded effects."""
        factors, first = self.model.covariance_factors(parameters), 0
        whole = np.zeros((len(parameters), self.size, self.size))
        for t, most in self._most.items():
            span = slice(first, first := first + most * self.model.random[t].width)
            whole[:, span, span] = np.kron(np.eye(most), factors[t])
        return whole

    def _on_rows(self, b: Floats) -> Floats:
        """(predictors, rows, draws): what padded effects add to the location and the log scale."""
        return np.array([z @ b.reshape(len(b), -1).T for z in self._z])

    def _others(self, effects: list[Floats], draws: int) -> Floats:
        """The same for the terms that keep their drawn effects."""
        shift = np.zeros((len(self._z), len(self.rows), draws))
        for t, (codes, z, _) in enumerate(self.rows.random):
            for j, p in enumerate(() if t in self.parents else self.model.random[t].predictors):
                shift[p] += z[j, :, None] * effects[t][:, j].T.take(codes, axis=0)
        return shift

    def log_likelihoods(self, chosen: slice, nodes: int) -> Floats:
        """(draws, groups), with `nodes` points in the lattice."""
        model, size, parameters = self.model, self.size, self.draws.parameters[chosen]
        effects, draws = [b[chosen] for b in self.draws.effects], len(parameters)
        y, weights = self.rows.y.repeat(draws), self.rows.weights.repeat(draws)
        each = [cuts_at(model, self.rows, vector) for vector in parameters]
        cuts = Cuts(np.stack([c.values for c in each], axis=-1).reshape(model.slots, -1), None)
        others, unit = self._others(effects, draws), None
        if self.rows.scaled:
            unit = np.ones(others.shape)
            unit[LOCATION] = np.array([c.precision for c in each]).T

        def predictors(own: Floats) -> Floats:
            return (own + others if unit is None else (own + others) * unit).reshape(len(own), -1)

        def given(b: Floats) -> Floats:
            own = predictors(self._on_rows(b))
            moved, shift = (cuts, own[0]) if len(own) == 1 else (moved_cuts(cuts, own), NO_VALUES)
            log_p = row_terms(model, y, weights, moved, 0, shift).log_p
            return np.asarray(self._sum @ log_p.reshape(-1, draws)).T

        if not size:
            return given(np.empty((draws, self.count, 0)))
        factor = self._factor(parameters)
        turned = factor.swapaxes(1, 2)
        at, steps = self._on_rows(self._mean), 1 if nodes == 1 else 3
        for left in reversed(range(steps)):
            terms = expand(model, replace(self.rows, y=y, weights=weights), cuts, predictors(at))
            s, w = terms.s.reshape(others.shape), gauss_newton(terms).reshape(-1, *others.shape)
            if unit is not None:
                s, w = s * unit, w * unit * unit[:, None]
            pulls = zip(self._z, s + (w * at).sum(axis=1), strict=True)
            pull = (
                np.transpose(sum(z.T @ own for z, own in pulls)).reshape(draws, -1, size) @ factor
            )
            entries = sum(products @ w[pair] for pair, products in self._products.items())
            curvature = np.transpose(entries).reshape(draws, -1, size, size)
            root = np.linalg.cholesky(np.eye(size) + turned[:, None] @ curvature @ factor[:, None])
            inverse = np.linalg.inv(root) if size > 1 else 1 / root
            mode = _times(_times(pull, inverse.swapaxes(2, 3)), inverse)
            if left:
                at = at + np.clip(self._on_rows(mode @ turned) - at, -1.0, 1.0)
        # Nodes a little wider than the approximation reach its errors in the tails.
        wider = 1 + self._real * (0.5 / size if nodes > 3 else 0.0)
        drawn = self._padded(effects, draws) @ np.linalg.inv(turned)
        start = _times(drawn - mode, root) / wider
        stride, quantiles, found = _generator(nodes, size), special.ndtr(start), []
        for k in range(nodes):
            x = special.ndtri(((quantiles + k * stride) % 1).clip(1e-16)) if k else start
            step = _times(x * wider, inverse)
            for u in (mode + step, mode - step):
                found.append(given(u @ turned) + (x**2 - u**2).sum(axis=2) / 2)
        volume = np.log(wider / root.diagonal(axis1=2, axis2=3)).sum(axis=2)
        return np.asarray(np.logaddexp.reduce(found) - np.log(2 * nodes) + volume)

    def _batches(self, draws: int, step: int = 1) -> list[slice]:
        size = max(1, _CELLS // max(len(self.rows), self.count * self.size**2))
        return [slice(b.start * step, b.stop * step, step) for b in row_blocks(draws, size)]

    def _trial(self, nodes: int) -> Floats:
        batches = self._batches(_TRIAL_DRAWS, len(self.draws.parameters) // _TRIAL_DRAWS)
        return np.vstack([self.log_likelihoods(batch, nodes) for batch in batches])

    def integrate(self) -> tuple[Floats, Floats]:
        """The log-likelihoods as (draws, groups), and the variance of each group's errors."""
        found, draws = [], len(self.draws.parameters)
        with serial_blas(), progress("Leaving out", draws, "draw") as tick:
            for nodes in _NODES:
                noise = ((self._trial(nodes) - self._trial(8 * nodes - 1)) ** 2).mean(axis=0)
                if noise.mean() < _NOISE**2:
                    break
            for batch in in_threads(lambda b: self.log_likelihoods(b, nodes), self._batches(draws)):
                found.append(batch)
                for _ in batch:
                    tick()
        return np.vstack(found), noise
