"""H for large sparse crossed designs, whose Cholesky factor would fill in.

Solves are exact, by conjugate gradients. log|H| is the sum of three parts:

    the large sides alone, by belief propagation            beliefs.py
    what that misses along their communities                coarse.py
    the small sides' effects F given the others, exactly    −log|(H⁻¹)_FF|

`inverse` is the exact derivative of that sum in H, so a likelihood and its gradient agree.
"""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.beliefs import invert_trees, propagate
from ordfit.core.integration.coarse import Directions, Restricted, find_directions
from ordfit.core.integration.conjugate import System
from ordfit.core.integration.graph import Graph, find_graph, number_effects
from ordfit.core.integration.sides import find_sides
from ordfit.core.integration.structure import (
    EXACT,
    Factorisation,
    Guesses,
    Places,
    Structure,
    assemble,
)
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Groups
from ordfit.runtime.compiled import summing_kernel
from ordfit.runtime.threads import in_threads, serial_blas

SMALL_EFFECTS = 64
"""The most effects of small factors that are treated exactly. Each costs a solve."""
_ROUGH = 1e-4
"""The least accuracy of the variances at which log|H| counts as known."""
_CHECKED = 32
"""The effects of each term whose variances are compared with exact ones."""


@summing_kernel
def _add_products(first: Places, second: Places, root: Floats, out: Floats) -> None:
    """out += the stored entries of root · rootᵀ."""
    for e in range(len(out)):
        total = 0.0
        for c in range(root.shape[1]):
            total += root[first[e], c] * root[second[e], c]
        out[e] += total


class IterativeFactorisation(Factorisation):
    """Only a solve is prepared at once. The rest is worked out when it is first asked for."""

    guesses: Guesses

    def __init__(
        self,
        structure: "IterativeStructure",
        system: System,
        restricted: Restricted,
        near: Guesses | None,
    ) -> None:
        self._structure, self._system, self._restricted = structure, system, restricted
        self._accuracy, self._log_determinant, self._inverse = np.inf, np.nan, np.empty(0)
        self.guesses = replace(near or Guesses())

    def _column(self, effect: int, accuracy: float, start: Floats | None = None) -> Floats:
        """One column of H⁻¹."""
        return self.solve(np.eye(1, self._structure.effects, effect)[0], accuracy, start)

    def _condition(self, inverse: Floats, accuracy: float) -> float:
        """The small sides' part of log|H|. Its derivatives go into `inverse`."""
        graph, count, starts = self._system.graph, self._structure.small, self.guesses.columns
        large = graph.effects - count

        def column(k: int) -> Floats:
            return self._column(large + k, accuracy, None if starts is None else starts[k])

        self.guesses.columns = columns = np.array(list(in_threads(column, range(count))))
        sizes, axes = np.linalg.eigh(columns[:, large:])
        if not sizes.min() > 0.0:
            return np.nan
        inverse[large : graph.effects] = 0.0
        _add_products(graph.first, graph.second, columns.T @ (axes / np.sqrt(sizes)), inverse)
        return -float(np.log(sizes).sum())

    def _settle(self, accuracy: float) -> None:
        """Find log|H| and its derivatives, unless they are known to `accuracy` already."""
        if self._accuracy <= accuracy:
            return
        structure, (graph, values, *_) = self._structure, self._system
        large = structure.effects - structure.small
        if structure.small:
            values = np.where(graph.second < large, values, 0.0)
            values[large : graph.effects] = 1.0
        total, inverse, start = propagate(graph, values, self.guesses.beliefs, accuracy)
        self.guesses.beliefs = None if structure.huge and not graph.singles.stop else start
        total += structure.directions.correct(graph, self._restricted, inverse)
        if structure.small:
            total += self._condition(inverse, accuracy / 100)  # Its error is of first order.
        self._log_determinant, self._inverse, self._accuracy = total, inverse, accuracy

    def half_log_determinant(self) -> float:
        self._settle(_ROUGH if self._accuracy <= _ROUGH else EXACT)
        return self._log_determinant / 2

    def least_pivot(self) -> float:
        variance = self.inverse()[: self._structure.effects].max()
        return min(1.0, float(variance) ** -0.5) if np.isfinite(self._log_determinant) else 0.0

    def solve(self, vector: Floats, accuracy: float = EXACT, start: Floats | None = None) -> Floats:
        return self._system.solve(vector, accuracy, start)

    def solve_all(self, vectors: Floats, accuracy: float = EXACT) -> Floats:
        found = in_threads(lambda vector: self.solve(vector, accuracy), list(vectors))
        return np.array(list(found)).reshape(vectors.shape)

    def inverse_products(self, vectors: Floats, accuracy: float = EXACT) -> Floats:
        products = vectors @ self.solve_all(vectors, accuracy).T
        return np.asarray(products + products.T) / 2

    def inverse(self, accuracy: float = EXACT) -> Floats:
        self._settle(accuracy)
        return self._inverse

    @serial_blas()
    def error(self) -> float:
        # In the log of a term's SD, log|H|/2 has the slope Σ(1 − V) over the variances V of its
        # effects, and the information is about 2Σ(1 − V)². Some of each V are found exactly.
        variances, errors = self.inverse()[: self._structure.effects], []
        for numbers in self._structure.numbers:
            effects = numbers.ravel()
            chosen = effects[(2 * np.arange(_CHECKED) + 1) * len(effects) // (2 * _CHECKED)]
            exact = list(
                in_threads(lambda effect: self._column(effect, 1e-3)[effect], list(chosen))
            )
            information = 2 * np.square(1.0 - variances[effects]).sum()
            slope = len(effects) * np.mean(np.subtract(exact, variances[chosen]))
            errors.append(abs(slope) / np.sqrt(information + 1e-4))
        return float(max(errors))


@dataclass(frozen=True)
class IterativeStructure(Structure):
    """Time and memory grow with the rows, and log|H| has a small error that can be measured."""

    graph: Graph
    directions: Directions
    numbers: tuple[Places, ...]
    """For each term, (width, groups): its effects."""
    small: int
    """How many of the last effects belong to small sides."""

    @property
    def nested(self) -> bool:
        return False

    @property
    def cost(self) -> int:
        return len(self.graph.first) * (1 + self.small // 4)

    def by_factor(self, by_loading: Floats) -> Floats:
        if self.z.strides[1]:
            return super().by_factor(by_loading)
        return np.outer(self.z[:, 0], by_loading.sum(axis=1))

    def loadings(self, model: Model, parameters: Floats, precision: Floats | None = None) -> Floats:
        if self.z.strides[1] or precision is not None:
            return super().loadings(model, parameters, precision)
        one = Structure.loadings(replace(self, z=self.z[:, :1]), model, parameters)
        return np.broadcast_to(one, (*one.shape[:2], self.z.shape[1]))

    def factorise(
        self, a: Floats, w: Floats, near: Guesses | None = None, added: Floats | None = None
    ) -> IterativeFactorisation | None:
        graph = self.graph
        values, blocks = np.zeros(len(graph.first)), np.empty(graph.within)
        assemble(self.places, a, w, values)
        if added is not None:
            values += added
        values[: self.effects] += 1.0
        restricted = self.directions.restrict(graph, values)
        coarse = restricted.preconditioner()
        if coarse is None or np.isnan(invert_trees(graph, values, blocks)).any():
            return None
        system = System(graph, values, blocks, self.directions.of, coarse)
        found = IterativeFactorisation(self, system, restricted, near)
        if len(w) > 1 or w.min() < -1e-9:  # H may be indefinite, and propagation then fails.
            found.inverse(1e-3)
            return found if np.isfinite(found._log_determinant) else None
        return found


def iterative_structure(
    random: tuple[Groups, ...], small_effects: int = SMALL_EFFECTS
) -> IterativeStructure:
    sides = find_sides(random, small_effects)
    numbers = number_effects(random, sides)
    index = np.vstack([own.take(g.codes, axis=1) for own, g in zip(numbers, random, strict=True)])
    directions = find_directions(random, sides, numbers)
    graph, places = find_graph(sides, index)
    spans = tuple(slice(*ends) for ends in pairwise(accumulate(map(len, numbers), initial=0)))
    z = np.vstack([groups.z for groups in random])
    if z.min() == z.max() == 1.0:  # Intercepts need take no memory, here or in A.
        z = np.broadcast_to(1.0, z.shape)
    small = sum(int(side.sizes.sum()) for side in sides if side.small)
    return IterativeStructure(
        spans, z, index, places, graph.effects, graph, directions, tuple(numbers), small
    )
