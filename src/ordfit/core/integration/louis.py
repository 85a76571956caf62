"""The pieces of Louis's (1982) identity that every method of integration shares.

The observed information is the posterior mean of the one that known effects would leave, less the
posterior variance of the score. Results are in the parameters of `Model.given_effects`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.integration.joint import entries, with_effect_columns
from ordfit.core.integration.structure import Structure
from ordfit.core.likelihood.cuts import Cuts
from ordfit.core.likelihood.derivatives import location_sums, pull_back, row_scores
from ordfit.core.likelihood.information import assemble
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE, Model
from ordfit.core.likelihood.rows import Rows
from ordfit.runtime.compiled import summing_kernel


class Moments(NamedTuple):
    """Posterior means of each row's weighted second derivatives, some times entries of (1, u).

    They are in τ − n·γ, and in minus the location and minus the log scale, which are P predictors.
    """

    seconds: Floats
    """(lines, rows): in τ − n·γ alone, as `second_derivatives` orders them."""
    across: Floats
    """(P, 1 + depth, slots, rows)"""
    within: Floats
    """(P, P, 1 + depth, 1 + depth, rows)"""


def multipliers(model: Model, structure: Structure) -> NDArray[np.intp]:
    """For each parameter, the entry of (1, u) that multiplies its column."""
    location, scale = ([1 + k for _, k in entries(model, structure, p)] for p in range(2))
    plain = [0] * model.blocks["location"].stop
    return np.array(plain + location + [0] * model.scale + scale, dtype=np.intp)


@summing_kernel
def _corner(columns: Floats, kinds: NDArray[np.intp], within: Floats) -> Floats:
    """The information between `columns`, each of which has a predictor and an entry of (1, u)."""
    corner = np.empty((len(columns), len(columns)))
    for a in range(len(columns)):
        for b in range(a + 1):
            weights, total = within[kinds[b, 0], kinds[a, 0], kinds[b, 1], kinds[a, 1]], 0.0
            for i in range(len(weights)):
                total -= weights[i] * columns[a, i] * columns[b, i]
            corner[a, b] = corner[b, a] = total
    return corner


@dataclass(frozen=True)
class KnownEffects:
    """Some of the rows, with their z and their cuts before any random effects."""

    model: Model
    structure: Structure
    rows: Rows
    z: Floats
    cuts: Cuts

    @cached_property
    def _columns(self) -> Rows:
        ones = np.ones((len(self.z), 1))
        return with_effect_columns(self.model, self.structure, self.rows, self.z, ones)

    def jacobian(self, lines: int) -> Floats:
        """(lines, parameters, rows): from the first lines to the score, short of `multipliers`."""
        (wider, _), rows, slots = self.model.given_effects, self._columns, self.model.slots
        precision = np.ones(len(rows)) if self.cuts.precision is None else self.cuts.precision
        cuts = Cuts(np.zeros(self.cuts.values.shape), precision)
        units = np.eye(lines, slots + 1)[:, :, None] * rows.weights
        return np.array(
            [row_scores(wider, rows, cuts, unit[:slots], unit[slots]) for unit in units]
        )

    def moments(self, wide: Floats, pairs: Floats) -> Moments:
        """From the means of `node_lines.py`: the `wide` ones times all products of (1, u)."""
        slots, weights, precision = self.model.slots, self.rows.weights, self.cuts.precision
        scaling = weights if precision is None else weights * precision
        twice = scaling if precision is None else scaling * precision
        shift = wide[:, :, :slots] * twice
        seconds = np.vstack([shift[0, 0], pairs * twice])
        if wide.shape[2] == slots:
            return Moments(seconds, shift[:1], shift.sum(axis=2)[None, None])
        stretch = wide[:, :, slots:-1] * scaling
        both = stretch.sum(axis=2)
        within = np.array([[shift.sum(axis=2), both], [both, wide[:, :, -1] * weights]])
        return Moments(seconds, np.array([shift[0], stretch[0]]), within)

    def information(self, moments: Moments) -> Floats:
        """The posterior mean of the rows' information."""
        model, rows, cuts = self.model, self.rows, Cuts(self.cuts.values, None)
        first, by = model.blocks["location"].stop, multipliers(model, self.structure)
        columns = np.vstack([self._columns.location[model.location :], self._columns.scale])
        acts = [LOCATION] * (len(columns) - len(self._columns.scale))
        kinds = list(zip(acts + [LOG_SCALE] * len(self._columns.scale), by[first:], strict=True))
        information, plain = np.empty((len(by), len(by))), replace(model, scale=0)
        information[:first, :first] = assemble(model, location_sums(model, rows, moments.seconds))
        for row, (column, kind) in enumerate(zip(columns, kinds, strict=True), first):
            across = pull_back(plain, rows, cuts, column * moments.across[kind])
            information[row, :first] = information[:first, row] = across
        within = np.ascontiguousarray(moments.within)
        information[first:, first:] = _corner(columns, np.array(kinds, np.intp), within)
        return information
