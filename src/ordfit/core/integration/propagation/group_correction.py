"""What expectation propagation misses where a group's posterior is skewed.

The likelihood is that of the Gaussian q times the mean, under q, of the product of every row's
ε = p(y | η) / t(η). Expectation propagation takes the ε as independent. The correction takes those
of one group as independent only given the group's effects, and adds for each group

    log E[Π_i r_i(x)],      r_i(x) = E[ε_i | x] / E[ε_i]

where x is the group's effects, standardised under q. With one grouping factor, the sum is exact.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.integration.propagation.groupings import Grouping
from ordfit.core.integration.propagation.normal_rules import (
    MOST_NODES,
    Rule,
    enough_inner_nodes,
    enough_nodes,
    even_rule,
    predictor_rule,
    product_rule,
    spreads,
)
from ordfit.core.integration.propagation.sites import Gaussian, each_root, each_times, in_blocks
from ordfit.core.integration.propagation.tilted import Tilted
from ordfit.core.integration.structure import Places, Structure
from ordfit.core.likelihood.elementary import exp
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import pick_rows, row_blocks
from ordfit.runtime.compiled import kernel

Rules = tuple[Rule, Rule]
"""The nodes for x and for ξ."""

_SAMPLE = 2**14
"""The rows on which the number of nodes is judged."""
_MOST_CELLS = 2**24
"""The groups times nodes that are integrated at once, which bounds the memory."""
_MOST_ALIGNED, _MOST_NESTED = 4, 8
"""With more effects, even four nodes along each make too many, or two where no row feels them."""
_UNFELT = 1e-3


class RowSums(NamedTuple):
    """The gradient as it is gathered. ∂L/∂A is s·uᵀ + `across`·H⁻¹."""

    by_cut: Floats
    s: Floats
    across: Floats
    """Shaped as A is."""


class Tilt(NamedTuple):
    """b·(u − μ) + ½ (u − μ)ᵀG(u − μ): as a factor on q, it moves the moments as the groups do."""

    b: Floats
    g: Floats
    """Stored as H⁻¹ is."""
    own: Floats
    """(1 + P, effects per row, rows): b, and G·H⁻¹Aᵀ, for the part that a row has felt in full."""


@kernel
def _add_to_tilt(
    index: Places, places: Places, linear: Floats, left: Floats, right: Floats, b: Floats, g: Floats
) -> None:
    """Add each row's `linear` term to b, and leftᵀ·right + rightᵀ·left to G."""
    pair = 0
    for j in range(len(index)):
        for i in range(index.shape[1]):
            b[index[j, i]] += linear[j, i]
        for k in range(j, len(index)):
            for p in range(len(left)):
                for i in range(index.shape[1]):
                    g[places[pair, i]] += (
                        left[p, j, i] * right[p, k, i] + left[p, k, i] * right[p, j, i]
                    )
            pair += 1


@kernel
def _add_by_group(groups: Ints, values: Floats, table: Floats) -> None:
    """Add `values` (nodes, rows) to `table` (groups, nodes)."""
    for i in range(len(groups)):
        group = np.uint32(groups[i])
        for k in range(len(values)):
            table[group, k] += values[k, i]


@kernel
def _normalise(table: Floats, log_weights: Floats) -> float:
    """Turn each group's logs at the nodes into its posterior. Give the sum of the log masses."""
    total, flat = 0.0, table.reshape(-1)
    for group in range(len(table)):
        top = -np.inf
        for k in range(len(log_weights)):
            top = max(top, table[group, k] + log_weights[k])
        for k in range(len(log_weights)):
            table[group, k] += log_weights[k] - top
        total += top
    for j in range(len(flat)):
        flat[j] = exp(flat[j])
    for group in range(len(table)):
        mass = 0.0
        for k in range(len(log_weights)):
            mass += table[group, k]
        for k in range(len(log_weights)):
            table[group, k] /= mass
        total += np.log(mass)
    return total


def _turned(whitening: Floats, direction: Floats) -> Floats:
    """`whitening`, reflected so that its first axis lies along each group's `direction` in x."""
    normal = direction.copy()
    normal[0] += np.copysign(np.sqrt(np.square(direction).sum(axis=0)) + 1e-100, direction[0])
    scaled = 2.0 * normal / np.square(normal).sum(axis=0)
    turned: Floats = whitening - scaled[:, None] * each_times(normal[None], whitening)
    return turned


class GroupIntegral:
    """One grouping's part of the correction, under a given q."""

    def __init__(
        self, model: Model, grouping: Grouping, q: Gaussian, structure: Structure, a: Floats
    ) -> None:
        self.model, self.grouping, self.q = model, grouping, q
        self.structure, self.a = structure, a
        root, self.whitening = each_root(q.inverse[grouping.places])
        """(columns, columns, groups): from the effects to x."""
        self.aligned = grouping.intercepts and len(a) == 1 and 1 < len(root) <= _MOST_NESTED
        """Whether the first axis of x is the sum of the effects, so that others need few nodes."""
        if self.aligned:
            self.whitening = _turned(
                self.whitening, np.tensordot(a[0, grouping.columns, 0], root, 1)
            )

    def _rows(self, block: slice) -> slice | NDArray[np.intp]:
        """Among the study's rows, a block of the grouping's."""
        return block if self.grouping.rows is None else self.grouping.rows[block]

    def _split(self, block: slice) -> tuple[Floats, Floats, Floats]:
        """For each row: its group's whitening, B, and the covariance that x leaves to η."""
        whitening, rows = self.whitening.take(self.grouping.codes[block], axis=2), self._rows(block)
        spread = pick_rows(self.q.spread, rows)[:, self.grouping.columns]
        outer = each_times(spread, whitening.swapaxes(0, 1))
        return whitening, outer, pick_rows(self.q.h, rows) - each_times(outer, outer.swapaxes(0, 1))

    def _outer_rule(self, mean: Floats, outer: Floats, explained: Floats) -> Rule:
        """For some rows, with their B and the variances that x explains."""
        columns, groups = self.grouping.effects.shape
        spread = spreads(self.model, mean, explained).max()
        sizes = [spreads(self.model, mean, b[None] ** 2)[0] for b in outer[0, 1:] if self.aligned]
        if sizes and (columns <= _MOST_ALIGNED or max(sizes) < _UNFELT):
            minor = [
                2
                if size < _UNFELT
                else min(max(enough_inner_nodes(size, 0), 4), MOST_NODES[columns])
                for size in sizes
            ]
            return product_rule((min(max(enough_nodes(spread, groups), 4), MOST_NODES[1]), *minor))
        # Three or more effects share out a row's spread.
        nodes = enough_nodes(spread / np.sqrt(columns if columns > 2 else 1), groups)
        return even_rule(max(nodes, 4), columns)

    def rules(self) -> Rules:
        q, block = self.q, slice(None, None, 1 + len(self.grouping.codes) // _SAMPLE)
        sample, (_, outer, left) = self._rows(block), self._split(block)
        mean, whole = q.rows.mean[:, sample], np.einsum("ppi->pi", q.h[..., sample])
        left = np.clip(np.einsum("ppi->pi", left), 0.0, whole)
        others = map(np.any, np.delete(self.a[..., sample], self.grouping.columns, axis=1))
        sizes = zip(spreads(self.model, mean, left), others, strict=True)
        inner = [
            enough_inner_nodes(size, self.a.shape[2]) if varies else 1 for size, varies in sizes
        ]
        return self._outer_rule(mean, outer, whole - left), predictor_rule(inner)

    def _nodes(self, block: slice, rules: Rules) -> tuple[Tilted, Floats, Floats]:
        """A block of rows with their nodes, their groups' whitening, and S⁻¹."""
        whitening, outer, left = self._split(block)
        (root, inverse), rows = each_root(left), self.q.rows.take(self._rows(block))
        tilted = Tilted(self.model, rows, np.ascontiguousarray(outer), rules[0], root, rules[1])
        return tilted, whitening, inverse

    def _posterior(self, rules: Rules) -> tuple[float, Floats, Floats]:
        """The sum over groups, each group's weights on the nodes x, and each row's E[ε]."""
        x, codes, groups = rules[0], self.grouping.codes, self.whitening.shape[2]
        totals, table = np.empty(len(codes)), np.zeros((groups, len(x.weights)))

        def log_ratios(block: slice) -> Floats:
            ratios = self._nodes(block, rules)[0].ratios()
            totals[block] = x.weights @ ratios
            return np.log(ratios, out=ratios)

        for block, values in in_blocks(log_ratios, len(codes), x):
            _add_by_group(codes[block], values, table)
        return _normalise(table, np.log(x.weights)) - float(np.log(totals).sum()), table, totals

    def _add_moments(self, x: Rule, posterior: Floats, tilt: Tilt) -> tuple[Floats, Floats]:
        """Add what moves the mean and covariance of x. Return each group's b, and half of its G."""
        (_, _, columns, multiple, effects, places, _), whitening = self.grouping, self.whitening
        excess = x.nodes[:, None] * x.nodes - np.eye(len(columns))[:, :, None]
        b = each_times((multiple * x.nodes @ posterior.T)[None], whitening)[0]
        half = each_times(multiple * excess @ posterior.T, whitening)
        g, once = each_times(whitening.swapaxes(0, 1), half), np.tri(len(columns), dtype=bool)
        np.add.at(tilt.b, effects.ravel(), b.ravel())
        np.add.at(tilt.g, places[once].ravel(), g[once].ravel())
        return b, half

    def add_to(self, sums: RowSums, tilt: Tilt, rules: Rules) -> float:
        """Add the correction's gradient with q held, and its tilt. Return its value."""
        groups, most = self.whitening.shape[2], _MOST_CELLS // len(rules[0].weights)
        if groups > most:
            known = self.q, self.structure, self.a
            parts = map(self.grouping.part, row_blocks(groups, most))
            integrals = (GroupIntegral(self.model, part, *known) for part in parts)
            return sum(integral.add_to(sums, tilt, rules) for integral in integrals)
        x, (_, codes, columns, multiple, *_), size = rules[0], self.grouping, len(self.a)
        value, posterior, totals = self._posterior(rules)
        b, half = self._add_moments(x, posterior, tilt)

        def add_scores(block: slice) -> tuple[Floats, Floats, Floats]:
            """Return the terms of the tilt that move the rows' ξ, as `_add_to_tilt` takes them."""
            rows, (tilted, whitening, inverse) = self._rows(block), self._nodes(block, rules)
            scores = tilted.scores(
                np.outer(-x.weights, 1.0 / totals[block]), posterior, codes[block]
            )
            by_cut, plain, by_inner, by_outer = (multiple * part for part in scores)
            rest = self.a[..., rows].copy()
            rest[:, columns] -= each_times(tilted.outer, whitening)
            to_xi = each_times(inverse, rest)  # From the row's effects, as `whitening` is to x.
            by_inner[size:] /= 2
            by_effect = each_times(by_inner, to_xi)
            by_effect[:, columns] += each_times(by_outer, whitening)
            sums.by_cut[:, rows] += by_cut
            sums.s[:, rows] += plain[:size]
            sums.across[..., rows] += by_effect[:size]
            linear, right = each_times(plain[None, size:], to_xi)[0], by_effect[size:]
            own, spread = tilt.own[..., rows], self.q.spread[..., rows]
            own[0] += linear
            own[0, columns] += b.take(codes[block], axis=1)
            own[1:] += each_times(tilted.inner, right)
            own[1:] += each_times(each_times(spread, right.swapaxes(0, 1)), to_xi)
            own[1:, columns] += each_times(tilted.outer, half.take(codes[block], axis=2))
            tilt.own[..., rows] = own  # It is a copy unless the rows are a slice.
            return linear, to_xi, right

        for block, terms in in_blocks(add_scores, len(codes), x):
            touched = self.structure.index, self.structure.places
            index, places = (pick_rows(own, self._rows(block)) for own in touched)
            _add_to_tilt(index, places, *terms, tilt.b, tilt.g)
        return multiple * value
