"""H = LLᵀ on the pattern of `pattern.py`: the factor, solves, and H⁻¹ within the pattern.

The forest is eliminated by loops, and the dense tail by LAPACK. The entries of H⁻¹ follow
Takahashi's recurrence, which needs no entry outside the pattern.
"""

import math
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.dense import cholesky_in_place, solve_upper, symmetric_inverse
from ordfit.core.integration.pattern import Pattern, find_pattern
from ordfit.core.integration.structure import (
    EXACT,
    Factorisation,
    Guesses,
    Places,
    Structure,
    assemble,
)
from ordfit.core.likelihood.rows import Groups
from ordfit.runtime.compiled import kernel, summing_kernel

Starts = NDArray[np.int64]
_KEPT_VALUES = 1 << 23
"""An inverse with fewer entries is kept, for the Hessian and the groups' errors."""


@kernel
def _factor_forest(parent: Ints, starts: Starts, forest: Floats, coupling: Floats) -> bool:
    """Add the identity and eliminate, in place. False if H is not positive definite."""
    depth = forest.shape[1]
    for j in range(len(parent)):
        pivot = forest[j, 0] + 1.0
        if not pivot > 0.0:
            return False
        forest[j, 0] = math.sqrt(pivot)
        scale = 1.0 / forest[j, 0]
        own, count = np.uint64(starts[j]), np.uint64(starts[j + 1] - starts[j])
        for e in range(count):
            coupling[own + e] *= scale
        for up in range(1, depth):
            forest[j, up] *= scale
        above, up = parent[j], 1
        while above >= 0:
            link, theirs = forest[j, up], np.uint64(starts[above])
            for further in range(up, depth):
                forest[above, further - up] -= link * forest[j, further]
            for e in range(count):
                coupling[theirs + e] -= link * coupling[own + e]
            above, up = parent[above], up + 1
    return True


@kernel
def _downdate_tail(starts: Starts, columns: Places, coupling: Floats, tail: Floats) -> None:
    """tail −= BᵀB for a sparse coupling B."""
    for j in range(len(starts) - 1):
        stop = np.uint64(starts[j + 1])
        for e in range(np.uint64(starts[j]), stop):
            row, value = columns[e], coupling[e]
            for f in range(e, stop):
                tail[row, columns[f]] -= value * coupling[f]


@summing_kernel
def _times_tail(
    starts: Starts, columns: Places, coupling: Floats, tail: Floats, out: Floats
) -> None:
    """out = B · tail within the pattern of a sparse coupling B."""
    for j in range(len(starts) - 1):
        start, stop = np.uint64(starts[j]), np.uint64(starts[j + 1])
        for e in range(start, stop):
            row, total = columns[e], 0.0
            for f in range(start, stop):
                total += tail[row, columns[f]] * coupling[f]
            out[e] = total


@kernel
def _forward(
    parent: Ints, starts: Starts, columns: Places, forest: Floats, coupling: Floats, out: Floats
) -> None:
    """Eliminate the forest from each row of `out`."""
    size = np.uint64(len(parent))
    for x in out:
        for j in range(len(parent)):
            x[j] = value = x[j] / forest[j, 0]
            above, up = parent[j], 1
            while above >= 0:
                x[above] -= forest[j, up] * value
                above, up = parent[above], up + 1
            for e in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                x[size + columns[e]] -= coupling[e] * value


@summing_kernel
def _backward(
    parent: Ints, starts: Starts, columns: Places, forest: Floats, coupling: Floats, out: Floats
) -> None:
    size = np.uint64(len(parent))
    for x in out:
        for j in range(len(parent) - 1, -1, -1):
            value, above, up = x[j], parent[j], 1
            while above >= 0:
                value -= forest[j, up] * x[above]
                above, up = parent[above], up + 1
            for e in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                value -= coupling[e] * x[size + columns[e]]
            x[j] = value / forest[j, 0]


@summing_kernel
def _invert_forest(
    parent: Ints,
    starts: Starts,
    forest: Floats,
    coupling: Floats,
    weights: Floats,
    inverse: Floats,
    across: Floats,
) -> None:
    """From the roots down. `across` comes in as B · (the tail of H⁻¹). `weights` may be empty."""
    path = np.empty(forest.shape[1], dtype=np.int64)
    for j in range(len(parent) - 1, -1, -1):
        length, above = 0, j
        while above >= 0:
            path[length] = above
            length, above = length + 1, parent[above]
        scale = 1.0 / forest[j, 0]
        own, count = np.uint64(starts[j]), np.uint64(starts[j + 1] - starts[j])
        diagonal = scale * weights[j] if len(weights) else scale
        for up in range(1, length):
            total, link, theirs = 0.0, forest[j, up], np.uint64(starts[path[up]])
            for e in range(count):
                total += coupling[own + e] * across[theirs + e]
            for e in range(count):
                across[own + e] += link * across[theirs + e]
            for other in range(1, length):
                total += forest[j, other] * inverse[path[min(up, other)], abs(up - other)]
            inverse[j, up] = -scale * total
            diagonal -= link * inverse[j, up]
        for e in range(count):
            across[own + e] *= -scale
            diagonal -= coupling[own + e] * across[own + e]
        inverse[j, 0] = scale * diagonal


@dataclass(frozen=True)
class BlockedCholesky(Factorisation):
    """L, in the three pieces of its pattern. The tail holds Lᵀ."""

    pattern: Pattern
    forest: Floats
    coupling: Floats
    tail: Floats
    weights: Floats | None = None
    """`Structure.weights`, which change the determinant and the inverse."""
    _kept: list[Floats] = field(default_factory=list, init=False)
    """The inverse, once found. In Python 3.11, `cached_property` makes all threads take turns."""

    def half_log_determinant(self) -> float:
        if self.weights is not None:
            return float(self.weights @ np.log(self.forest[:, 0]))
        return float(np.log(self.forest[:, 0]).sum() + np.log(self.tail.diagonal()).sum())

    def least_pivot(self) -> float:
        return float(min(self.forest[:, 0].min(), self.tail.diagonal().min(initial=1.0)))

    def forward(self, vectors: Floats) -> Floats:
        """L⁻¹ · each of `vectors`."""
        s, size, x = self.pattern.for_loops, self.pattern.tail, np.array(vectors, order="C")
        _forward(s.parent, s.starts, s.columns, self.forest, self.coupling, x)
        if size:
            rest = x[:, -size:]
            if not s.tail:
                rest = rest - x[:, :-size] @ self.coupling.reshape(-1, size)
            x[:, -size:] = solve_upper(self.tail, rest, transposed=True)
        return x

    def backward(self, x: Floats) -> Floats:
        """L⁻ᵀ · each row of `x`, in place."""
        s, size = self.pattern.for_loops, self.pattern.tail
        if size:
            x[:, -size:] = rest = solve_upper(self.tail, x[:, -size:], transposed=False)
            if not s.tail:
                x[:, :-size] -= rest @ self.coupling.reshape(-1, size).T
        _backward(s.parent, s.starts, s.columns, self.forest, self.coupling, x)
        return x

    def solve_all(self, vectors: Floats, accuracy: float = EXACT) -> Floats:
        return self.backward(self.forward(vectors))

    def solve(self, vector: Floats, accuracy: float = EXACT, start: Floats | None = None) -> Floats:
        solution: Floats = self.solve_all(vector[None])[0]
        return solution

    def inverse_products(self, vectors: Floats, accuracy: float = EXACT) -> Floats:
        halves = self.forward(vectors)
        return np.asarray(halves @ halves.T)

    def inverse(self, accuracy: float = EXACT) -> Floats:
        if self._kept:
            return self._kept[0]
        s, values = self.pattern, self.pattern.zeros()
        forest, across, tail = s.pieces(values)
        if s.tail:
            symmetric_inverse(self.tail, tail)
            if s.dense:
                np.matmul(self.coupling.reshape(-1, s.tail), tail, out=across.reshape(-1, s.tail))
            else:
                _times_tail(s.starts, s.columns, self.coupling, tail, across)
        weights = values[:0] if self.weights is None else self.weights
        _invert_forest(s.parent, s.starts, self.forest, self.coupling, weights, forest, across)
        if s.size < _KEPT_VALUES:
            self._kept.append(values)
        return values


def factorise_values(s: Pattern, values: Floats, weights: Floats | None) -> BlockedCholesky | None:
    """From the `values` of AᵀWA, which are overwritten. None if H is indefinite."""
    forest, coupling, tail = s.pieces(values)
    if not _factor_forest(s.parent, s.starts, forest, coupling):
        return None
    if s.tail:
        tail.ravel()[:: s.tail + 1] += 1.0
        if s.dense:
            block = coupling.reshape(-1, s.tail)
            tail -= block.T @ block
        else:
            _downdate_tail(s.starts, s.columns, coupling, tail)
        if not cholesky_in_place(tail):
            return None
    return BlockedCholesky(s, forest, coupling, tail, weights)


@dataclass(frozen=True)
class BlockedStructure(Structure):
    """Exact for any design, at a cost that grows with the cube of the tail."""

    pattern: Pattern

    @property
    def nested(self) -> bool:
        return not self.pattern.tail

    @property
    def cost(self) -> int:
        return -(-(self.pattern.tail**3) // 200)

    def factorise(
        self, a: Floats, w: Floats, near: Guesses | None = None, added: Floats | None = None
    ) -> BlockedCholesky | None:
        values = self.pattern.zeros() if added is None else added.copy()
        assemble(self.places, a, w, values)
        return factorise_values(self.pattern, values, self.weights)


def blocked_structure(random: tuple[Groups, ...]) -> BlockedStructure:
    pattern, terms, index, places = find_pattern(random)
    ends = dict(zip(terms, accumulate(len(random[t].z) for t in terms), strict=True))
    spans = tuple(slice(ends[t] - len(groups.z), ends[t]) for t, groups in enumerate(random))
    z = np.vstack([random[t].z for t in terms])
    return BlockedStructure(spans, z, index, places, len(pattern.parent) + pattern.tail, pattern)
