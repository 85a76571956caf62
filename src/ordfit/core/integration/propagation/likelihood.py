"""The marginal likelihood of any design, by expectation propagation with the group correction.

With the Gaussian q of `sites.py`, whose mean is μ, and the correction C of `group_correction.py`
and `cycles.py`:

    L = Σ log E_q[p(y_i | η_i) / t_i(η_i)] − ½|μ|² − ½ log|H| + C

The gradient is Fisher's identity: each row's score, averaged over its corrected posterior. A row
feels its own groups' corrections in full. It feels all others through their `Tilt`, which moves μ
by H⁻¹b and H⁻¹ by H⁻¹GH⁻¹. That is the derivative of L to within the terms that L itself omits.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import largest
from ordfit.core.integration.laplace import LaplaceLikelihood, RowGradients
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.propagation.cycles import cycle_gain, gain_slope, may_gain
from ordfit.core.integration.propagation.group_correction import GroupIntegral, RowSums, Rules, Tilt
from ordfit.core.integration.propagation.groupings import Grouping
from ordfit.core.integration.propagation.normal_rules import Rule
from ordfit.core.integration.propagation.sites import (
    FixedPoint,
    Propagator,
    Sites,
    each_times,
    in_blocks,
    row_nodes,
)
from ordfit.core.integration.propagation.tilted import NO_WEIGHT, is_plain_logistic
from ordfit.core.integration.structure import leverages
from ordfit.core.likelihood.cuts import NO_VALUES, Cuts, cuts_at
from ordfit.core.likelihood.rows import Rows, merge_repeats
from ordfit.core.objective import Point

_SAME_NODES = 0.05
"""Within this of where the nodes were chosen they are kept, so that the objective is smooth."""
_SAME_SITES = 0.5
"""After a longer step, Laplace's expansion is a better start than the last sites."""
_RESIDUAL = 100.0
"""The sites' residual that is accepted, as a multiple of the tolerance for a mode."""
_FEW_ROWS = 1000
_DIFFERENCE = 0.01
"""H⁻¹GH⁻¹ is the change in H⁻¹ when H loses this multiple of G, over that multiple."""


class Nodes(NamedTuple):
    parameters: Floats
    """Where they were chosen."""
    rows: Rule
    groupings: tuple[Rules, ...]
    slope: Floats | None = None
    """What cycles add to the gradient, if they add to the value."""


class Propagated(NamedTuple):
    """A point's state."""

    sites: Sites
    """Of a huge design, only their u."""
    nodes: Nodes


def _sites_at(mode: Mode) -> Sites:
    return Sites(mode.at.u, mode.at.predictors, mode.at.rows.s, mode.at.rows.w)


def _covariance_change(propagator: Propagator, found: FixedPoint, g: Floats) -> Floats:
    """H⁻¹GH⁻¹, stored as H⁻¹ is. It overwrites `g`."""
    q = found.q
    g *= -_DIFFERENCE
    after = propagator.structure.factorise(propagator.a, q.rows.w, q.curvature.guesses, g)
    np.subtract(q.inverse if after is None else after.inverse(propagator.accuracy), q.inverse, g)
    g /= _DIFFERENCE
    return g


def _add_rows(propagator: Propagator, found: FixedPoint, sums: RowSums, tilt: Tilt) -> None:
    """Add each row's own scores, under the tilt of other groups. `sums.across` becomes ∂L/∂A."""
    (q, totals, rule), structure, size = found, propagator.structure, len(propagator.a)
    v, change = (
        q.curvature.solve(tilt.b, propagator.accuracy),
        _covariance_change(propagator, found, tilt.g),
    )
    excess = rule.nodes[:, None] * rule.nodes - np.eye(size)[:, :, None]
    powers = np.vstack([rule.nodes, *excess / 2])

    def add_block(block: slice) -> None:
        tilted, inverse = row_nodes(propagator.model, q, rule, block)
        a, places = propagator.a[..., block].copy(), structure.places[:, block].copy()
        own, s, w, index = (
            tilt.own[..., block],
            tilted.rows.s,
            tilted.rows.w,
            structure.index[:, block],
        )
        (spread_change, h_change), moved = leverages(places, a, change), v.take(index)
        felt = each_times(q.spread[..., block], own.swapaxes(0, 1))
        # What the tilt does to the mean and the covariance of the row's x = R⁻¹(η − m).
        shift = each_times(inverse, each_times(a, moved[:, None]) - felt[:, :1])[:, 0]
        half = each_times(h_change - felt[:, 1:], inverse.swapaxes(0, 1))
        weights = 1.0 + powers.T @ np.vstack([shift, *each_times(inverse, half)])
        weights *= rule.weights[:, None] / totals[block]
        by_cut, plain, _, by_x = tilted.scores(weights, weights[:0], tilted.rows.y[:0])
        sums.by_cut[:, block] += by_cut
        by_eta = each_times(by_x[:size] - s[:, None] * shift + each_times(w, half), inverse)
        across = sums.across[..., block] + each_times(by_eta, a)
        across += each_times(w, own[1:]) - s[:, None] * own[0]
        by_a = leverages(places, across, q.inverse)[0] - each_times(w, spread_change)
        by_a += (sums.s[:, block] + plain[:size])[:, None] * q.u.take(index) + s[:, None] * moved
        sums.across[..., block] = by_a

    list(in_blocks(add_block, len(totals), rule))


@dataclass(frozen=True)
class PropagatedLikelihood(LaplaceLikelihood):
    """The marginal log-likelihood. Modes serve only as starts, and for the groups' own effects."""

    groupings: tuple[Grouping, ...] = ()

    @property
    def cost(self) -> int:
        return int(5 * super().cost + 30 * len(self.rows))

    def mode(self, parameters: Floats, near: Any, tolerance: float) -> Mode | None:
        if not isinstance(near, Propagated):
            return super().mode(parameters, near, tolerance)
        # Propagation needed no mode. If none is found, the expansion at q's mean stands in.
        search, u = partial(super().mode, parameters), near.sites.u
        return search(u, self.tolerance) or search(u, np.inf) or search(None, np.inf)

    @cached_property
    def _sited_rows(self) -> Rows:
        """Equal rows put their weight on one site, as a weighted row does, which is more exact.

        Many plain logistic rows gain little by that, and would lose their fast path.
        """
        rows = self.rows
        if len(rows) > _FEW_ROWS and is_plain_logistic(self.model, rows.weights):
            return rows
        cells = np.zeros(len(rows), dtype=np.int64)
        for groups in rows.random:  # An overflow only adds rows that `merge_repeats` tells apart.
            cells = cells * groups.levels + groups.codes
        ordered = np.sort(cells)
        repeated = np.flatnonzero(np.isin(cells, ordered[1:][np.diff(ordered) == 0]))
        if not len(repeated):
            return rows
        (distinct, places), weights = merge_repeats(rows.take(repeated)), rows.weights.copy()
        weights[repeated] = NO_WEIGHT
        weights[repeated[np.unique(places, return_index=True)[1]]] = distinct.weights
        return replace(rows, weights=weights)

    def _propagator(self, cuts: Cuts, a: Floats) -> Propagator:
        tolerance = _RESIDUAL * self.tolerance
        return Propagator(self.model, self._sited_rows, self.structure, cuts, a, tolerance)

    def _propagator_at(self, parameters: Floats) -> Propagator:
        cuts = cuts_at(self.model, self.rows, parameters)
        return self._propagator(
            cuts, self.structure.loadings(self.model, parameters, cuts.precision)
        )

    def _integrate(
        self, propagator: Propagator, found: FixedPoint, rules: tuple[Rules, ...] = ()
    ) -> tuple[RowGradients, tuple[Rules, ...]]:
        """Also the nodes of each grouping, which are chosen here if there are no `rules`."""
        q, a = found.q, propagator.a
        value = found.value
        # Single precision is enough for each row's share, since its rounding errors cancel.
        kind = np.float32 if self.structure.huge else np.float64
        sums = RowSums(*(np.zeros(like.shape, kind) for like in (q.rows.cuts, q.rows.mean, a)))
        own = np.zeros((1 + len(a), *a.shape[1:]), kind)
        tilt = Tilt(np.zeros(len(q.u)), np.zeros(len(q.inverse)), own)
        chosen = []
        for grouping, given in zip_longest(self.groupings, rules):
            integral = GroupIntegral(self.model, grouping, q, self.structure, a)
            chosen.append(given or integral.rules())
            value += integral.add_to(sums, tilt, chosen[-1])
            del integral
        _add_rows(propagator, found, sums, tilt)
        del tilt, own
        by_cut, by_a = (np.asarray(part, float) for part in (sums.by_cut, sums.across))
        return RowGradients(float(value), by_cut, by_a), tuple(chosen)

    def gradients(self, mode: Mode) -> RowGradients:
        """From the mode, where the sites settle from there, and otherwise Laplace's."""
        propagator = self._propagator(mode.cuts, mode.a)
        with np.errstate(all="ignore"):
            found = propagator.converge(_sites_at(mode), None)
            return self._integrate(propagator, found)[0] if found else super().gradients(mode)

    def observed_information(self, mode: Mode) -> None:
        """It has no formula of its own."""

    def _with_cycles(
        self, propagator: Propagator, found: FixedPoint, nodes: Nodes, value: float, new: bool
    ) -> tuple[Nodes, float]:
        """The nodes, with any slope of `cycles.py` if they are `new`, and the whole value."""
        sums = list(zip(self.groupings, nodes.groupings, strict=True))
        if not (may_gain(propagator, found, sums, value) if new else nodes.slope is not None):
            return nodes, value
        # The gain refines the correction, and means nothing if it outweighs that.
        most = abs(value - found.value)
        gain = float(np.clip(np.nan_to_num(cycle_gain(propagator, found, sums)), -most, most))
        if new:
            trusted = gain if abs(gain) < most else 0.0
            slope = gain_slope(self._propagator_at, nodes.parameters, found, sums, trusted)
            nodes = nodes._replace(slope=slope)
        return nodes, value + gain

    def _starts(self, parameters: Floats, near: Point[Any] | None) -> Iterator[Sites]:
        last = None if near is None else near.state
        close = near is not None and largest(parameters - near.parameters) < _SAME_SITES
        if close and isinstance(last, Propagated | Mode) and not self.structure.huge:
            yield last.sites if isinstance(last, Propagated) else _sites_at(last)
        mode = super().mode(
            parameters, last.sites.u if isinstance(last, Propagated) else last, 1e-2
        )
        if mode is not None:
            sites = _sites_at(mode)
            del mode  # It would hold several arrays of the rows' length while the sites settle.
            yield sites

    def at(self, parameters: Floats, near: Point[Any] | None = None) -> Point[Any] | None:
        """The value and gradient, or None where they are not finite or the sites do not settle."""
        nodes = near.state.nodes if near and isinstance(near.state, Propagated) else None
        if nodes and largest(parameters - nodes.parameters) > _SAME_NODES:
            nodes = None
        rule, share = nodes.rows if nodes else None, self.slack if near else 0.0
        with np.errstate(all="ignore"):
            propagator = self._propagator_at(parameters)
            tried = (propagator.converge(s, rule, share) for s in self._starts(parameters, near))
            if (found := next(filter(None, tried), None)) is None:
                return None
            del tried
            sums, rules = self._integrate(propagator, found, nodes.groupings if nodes else ())
            gradient = self.by_parameter(propagator.cuts, propagator.a, sums.by_cut, sums.by_a)
            chosen = nodes or Nodes(parameters, found.rule, rules)
            nodes, value = self._with_cycles(propagator, found, chosen, sums.value, nodes is None)
        if nodes.slope is not None:
            gradient += nodes.slope
        sites = Sites(found.q.u, *[NO_VALUES] * 3) if self.structure.huge else found.q.sites
        finite = -1e100 < value < 1e-6 and largest(gradient) < 1e100
        return Point(parameters, value, gradient, Propagated(sites, nodes)) if finite else None
