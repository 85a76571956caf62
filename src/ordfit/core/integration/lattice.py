"""The trapezoid rule on a lattice of each group's own, for one grouping factor or nested ones.

With a random scale a group's posterior is a funnel, and for someone who always gives one answer
its top is flat and its walls are steep. Gauss–Hermite quadrature then converges slowly, and rests
on a curvature at the mode that says little about the whole. Here the mode and H only suggest a
first box of nodes. Each group's box is widened until it holds the integrand and refined until it
resolves it, and nodes that carry no weight are dropped. The cost goes to the groups that need it.

The nodes stay where they are in u, so the posterior mean of the rows' scores is the exact gradient,
and `louis.py` gives the exact information. They are laid again when a long step has moved the
posterior, and never in the short steps that end a search. Enclosing groups are nearly normal, and
share one fixed rule.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement
from typing import NamedTuple, TypeVar

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.dense import largest
from ordfit.core.integration.cholesky import BlockedCholesky
from ordfit.core.integration.forest import (
    GroupBatch,
    Index,
    batch_groups,
    inverse_transpose,
    score_variance,
    sum_levels,
)
from ordfit.core.integration.joint import in_own_parameters
from ordfit.core.integration.laplace import LaplaceLikelihood, RowGradients
from ordfit.core.integration.lattice_kernels import (
    Counts,
    Leaves,
    Nodes,
    Sums,
    lay_nodes,
    sum_cells,
)
from ordfit.core.integration.louis import KnownEffects, multipliers
from ordfit.core.integration.modes import Mode, Near
from ordfit.core.integration.node_lines import Lines, gradient_lines, information_lines
from ordfit.core.likelihood.cuts import take_cuts
from ordfit.core.likelihood.rows import merge_repeats
from ordfit.core.likelihood.workspace import CHUNK
from ordfit.runtime.threads import in_threads

R = TypeVar("R")


class Fineness(NamedTuple):
    """How closely a lattice follows the integrand."""

    tolerance: float
    """The relative error of one group's integral."""
    fall: float
    """Nodes reach this far below the log-integrand's top, and further in well-measured groups."""
    most: int
    """Nodes in one group's box at which refining stops; six times as many for three effects."""
    step: float
    reach: float
    """The enclosing groups' rule, in SDs."""


FINENESS = {
    11: Fineness(3e-5, 12.0, 6_000, 1.0, 6.0),
    13: Fineness(1e-6, 15.0, 15_000, 0.75, 7.5),
    15: Fineness(3e-8, 18.0, 36_000, 0.5, 9.0),
}
"""By about how many nodes lie across a normal posterior."""

_SHORT_STEP = 0.01
"""In whitened parameters. After a shorter step the nodes are kept without a look."""
_DRIFT = 0.3
"""How far a posterior may move in its own SDs, or widen on the log scale, under the same nodes."""
_MOST_VALUES = 1 << 25
"""In one array for the information. Beyond it, differences of the gradient take less memory."""
_NO_JACOBIAN = np.empty((0, 0, 0))


class _Batch(NamedTuple):
    """A batch of groups whose repeated rows are merged."""

    groups: GroupBatch
    distinct: Index
    """One of each kind of row, leaf by leaf."""
    kinds: Index
    """Each of the batch's rows' place in `distinct`."""
    starts: Counts
    y: Ints
    weights: Floats


class _Lattices(NamedTuple):
    """A batch's nodes, as `lattice_kernels.py` describes them."""

    origins: Floats
    bases: Floats
    nodes: Nodes
    bounds: Counts
    log_weights: Floats
    """(leaves, cells): a node's volume, and the leaf's share of the enclosing groups' prior."""
    centre: Floats
    root: Floats
    """The mode and L⁻ᵀ along each path, when the nodes were laid."""

    def suit(self, centre: Floats, root: Floats) -> bool:
        moved = np.linalg.solve(self.root, (centre - self.centre)[:, :, None])
        widened = np.log(root.diagonal(0, 1, 2) / self.root.diagonal(0, 1, 2))
        return bool(max(np.abs(moved).max(), 3 * np.abs(widened).max()) < _DRIFT)


@dataclass
class _Memory:
    """What a likelihood keeps from one evaluation to the next."""

    batches: list[_Batch] = field(default_factory=list)
    lattices: dict[int, _Lattices] = field(default_factory=dict)
    parameters: Floats | None = None
    doubted: bool = True
    """Whether a long step has been taken since the lattices were last looked at."""


@dataclass(frozen=True)
class LatticeLikelihood(LaplaceLikelihood):
    """The marginal log-likelihood, to a stated accuracy for every group."""

    fineness: Fineness = FINENESS[11]
    memory: _Memory = field(default_factory=_Memory)

    @property
    def cost(self) -> int:
        return int(super().cost + len(self.rows) * 10 ** len(self.structure.z))

    def mode(self, parameters: Floats, near: Near | None, tolerance: float) -> Mode | None:
        memory, last = self.memory, self.memory.parameters
        memory.doubted |= last is None or largest(parameters - last) > _SHORT_STEP
        memory.parameters = parameters
        return super().mode(parameters, near, tolerance)

    def _merged(self, groups: GroupBatch) -> _Batch:
        merged, kinds = merge_repeats(self.rows.take(groups.rows))
        one = np.empty(len(merged), dtype=np.intp)
        one[kinds] = np.arange(len(kinds))
        order = np.argsort(groups.leaf[one], kind="stable")
        starts = np.append(0, np.bincount(groups.leaf[one]).cumsum())
        places = groups.rows[one[order]], np.argsort(order)[kinds]
        return _Batch(groups, *places, starts, merged.y[order], merged.weights[order])

    def _outer_nodes(self) -> Floats:
        half = round(self.fineness.reach / self.fineness.step)
        return self.fineness.step * np.arange(-half, half + 1.0)

    def _lay(self, data: Leaves, shares: Floats, centre: Floats, root: Floats) -> _Lattices:
        (tolerance, fall, most, step, _), x = self.fineness, self._outer_nodes()
        own = int((shares == 1).all(axis=0).sum())
        outer = shares.shape[1] - own
        grid = x[np.indices((len(x),) * outer).reshape(outer, len(x) ** outer)[::-1]]
        origins = np.ascontiguousarray(centre[:, None] + (root[:, :, own:] @ grid).mT)
        bases = np.repeat(root[:, None, :own, :own], grid.shape[1], axis=1)
        widths = root.diagonal(0, 1, 2)
        # The information in the parameters is a difference of two terms that grow with H.
        falls = fall - 2 * np.log(np.minimum(widths[:, :own].min(axis=1), 1.0))
        nodes = lay_nodes(data, origins, bases, falls, tolerance, most * 6 ** max(own - 2, 0))
        log_root_tau = 0.5 * np.log(2 * np.pi)
        priors = np.log(step * widths[:, None, own:]) - 0.5 * origins[:, :, own:] ** 2
        log_weights = (np.log(bases.diagonal(0, 2, 3)) - log_root_tau).sum(axis=2)
        log_weights += ((priors - log_root_tau) * shares[:, None, own:]).sum(axis=2)
        return _Lattices(origins, bases, *nodes, log_weights, centre, root)

    def _lattices(self, number: int, data: Leaves, mode: Mode) -> _Lattices:
        memory, groups = self.memory, self.memory.batches[number].groups
        kept = memory.lattices.get(number)
        if kept is None or memory.doubted:
            assert isinstance(mode.curvature, BlockedCholesky)
            centre = mode.at.u[groups.paths]
            root = inverse_transpose(mode.curvature.forest, groups.paths)
            if kept is None or not kept.suit(centre, root):
                kept = memory.lattices[number] = self._lay(data, groups.shares, centre, root)
        return kept

    def _sums(
        self, number: int, mode: Mode, lines: Lines, wanted: Counts, jacobian: Floats = _NO_JACOBIAN
    ) -> tuple[float, Floats, Floats]:
        """A batch's log-integral, the `wanted` means as (means, rows), and its score's variance."""
        groups, distinct, _, starts, y, weights = self.memory.batches[number]
        cuts, a = mode.cuts.values.take(distinct, axis=1), mode.a.take(distinct, axis=2)
        data, size = Leaves(*self.model.codes, starts, y, weights, cuts, a), jacobian.shape[1]
        lattices, most_rows = self._lattices(number, data, mode), int(np.diff(starts).max())
        shares, own = np.ones(lattices.log_weights.shape), lattices.bases.shape[2]
        by = multipliers(self.model, self.structure)[:size]
        outputs = np.zeros((*shares.shape, size)), np.zeros((size, size))
        sums = Sums(lines, wanted, np.zeros((len(y), len(wanted))), jacobian, by, *outputs)

        def table(sums: Sums) -> Floats:
            return sum_cells(data, *lattices[:4], shares, most_rows, sums) + lattices.log_weights

        variance = sums.variance
        if own == a.shape[1]:
            return float(table(sums).sum()), sums.means.T, variance
        firsts, above, nodes = groups.firsts[own - 1], groups.firsts[own:], len(self._outer_nodes())
        nothing = sums._replace(lines=Lines(0, 0, 0), wanted=wanted[:0], multipliers=by[:0])
        value, chances = sum_levels(
            np.add.reduceat(table(nothing), firsts).T, np.zeros(nodes), above
        )
        shares[:] = np.repeat(chances.T, np.diff(firsts, append=len(shares)), axis=0)
        table(sums)
        if size:
            scores = np.add.reduceat(sums.scores, firsts).transpose(2, 0, 1).copy()
            variance += score_variance(scores, chances, nodes, above, None)
        return value, sums.means.T, variance

    def _integrate_batch(self, number: int, mode: Mode, out: RowGradients) -> float:
        """Write the batch's own rows of `out`, and return its log-integral."""
        groups, _, kinds, *_ = self.memory.batches[number]
        lines, depth, slots = gradient_lines(self.model), len(self.structure.z), self.model.slots
        wanted = [(line, j, 0) for j in range(1 + depth) for line in range(lines.first)]
        value, means, _ = self._sums(number, mode, lines, np.array(wanted))
        by_row = (means[:, kinds] * self.rows.weights[groups.rows]).reshape(
            1 + depth, lines.first, -1
        )
        out.by_cut[:, groups.rows] = by_row[0, :slots]
        out.by_a[:, :, groups.rows] = (
            -by_row[1:, :slots].sum(axis=1),
            *by_row[1:, slots:].swapaxes(0, 1),
        )
        return value

    def _batch_information(self, number: int, mode: Mode) -> Floats:
        model, structure, lines = self.model, self.structure, information_lines(self.model)
        _, distinct, _, _, _, weights = self.memory.batches[number]
        rows, z = replace(self.rows.take(distinct), weights=weights), structure.z[:, distinct]
        known = KnownEffects(model, structure, rows, z, take_cuts(mode.cuts, distinct))
        low, high = np.triu_indices(1 + len(z))
        wanted = [(line, 0, 0) for line in range(lines.wide, lines.pairs)]
        wanted += [
            (line, j, k)
            for j, k in combinations_with_replacement(range(1 + len(z)), 2)
            for line in range(lines.first, lines.wide)
        ]
        _, means, variance = self._sums(
            number, mode, lines, np.array(wanted), known.jacobian(lines.first)
        )
        pairs, products = np.vsplit(means, [lines.pairs - lines.wide])
        wide = np.empty((1 + len(z), 1 + len(z), lines.wide - lines.first, len(rows)))
        wide[low, high] = wide[high, low] = products.reshape(len(low), -1, len(rows))
        return known.information(known.moments(wide, pairs)) - variance

    def _each_batch(self, work: Callable[[int], R]) -> list[R]:
        memory = self.memory
        if not memory.batches:
            memory.batches = [*map(self._merged, batch_groups(self.structure, 12))]

        def quietly(number: int) -> R:
            with np.errstate(all="ignore"):
                return work(number)

        found = list(in_threads(quietly, range(len(memory.batches))))
        memory.doubted = False
        return found

    def gradients(self, mode: Mode) -> RowGradients:
        out = RowGradients(0.0, np.empty(mode.cuts.values.shape), np.empty(mode.a.shape))
        values = self._each_batch(lambda number: self._integrate_batch(number, mode, out))
        return out._replace(value=sum(values))

    def observed_information(self, mode: Mode) -> Floats | None:
        lines, largest_group = (
            information_lines(self.model),
            np.bincount(self.structure.index[0]).max(),
        )
        by_row = lines.first * self.model.size + lines.wide * (1 + len(self.structure.z)) ** 2
        if max(by_row * len(self.rows) / 8, largest_group * lines.pairs * CHUNK) > _MOST_VALUES:
            return None
        found = self._each_batch(lambda number: self._batch_information(number, mode))
        return in_own_parameters(self.model, np.sum(found, axis=0))
