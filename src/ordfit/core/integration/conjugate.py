"""Solves with a large sparse H by conjugate gradients.

The preconditioner is the inverse of each tree's block, plus X(E⁻¹ − D⁻¹)Xᵀ from `coarse.py`.
"""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.graph import Graph
from ordfit.core.integration.structure import Places
from ordfit.core.products import dot
from ordfit.runtime.compiled import kernel

_MOST_STEPS = 5000


@kernel
def _multiply(first: Places, second: Places, values: Floats, x: Floats, out: Floats) -> None:
    """out = M · x, for a symmetric M stored as H is."""
    for j in range(len(x)):
        out[j] = values[j] * x[j]
    for e in range(np.uint64(len(x)), np.uint64(len(values))):
        j, k, value = first[e], second[e], values[e]
        to_j, to_k = value * x[k], value * x[j]
        out[j] += to_j
        out[k] += to_k


@kernel
def _advance(length: float, step: Floats, image: Floats, x: Floats, residual: Floats) -> None:
    for j in range(len(x)):
        x[j] += length * step[j]
        residual[j] -= length * image[j]


@kernel
def _add_coarse(of: Places, coarse: Floats, x: Floats, out: Floats) -> None:
    """out += X · coarse · Xᵀ · x, for `coarse` as (blocks, size, size)."""
    blocks, size, _ = coarse.shape
    sums, moves, j = np.zeros(blocks * size), np.zeros(blocks * size), 0
    while j < len(x):  # Runs of one direction are summed in a register.
        own, total = of[j], 0.0
        while j < len(x) and of[j] == own:
            total, j = total + x[j], j + 1
        sums[own] += total
    for b in range(blocks):
        for k in range(size):
            for j in range(size):
                moves[b * size + j] += coarse[b, k, j] * sums[b * size + k]
    for j in range(len(x)):
        out[j] += moves[of[j]]


class System(NamedTuple):
    """H with its preconditioner."""

    graph: Graph
    values: Floats
    blocks: Floats
    """The inverse of each tree's block."""
    directions: Places
    coarse: Floats

    def _precondition(self, residual: Floats, out: Floats) -> float:
        """Also gives the residual's squared length, in nearly the norm of H⁻¹."""
        _multiply(self.graph.first, self.graph.second, self.blocks, residual, out)
        _add_coarse(self.directions, self.coarse, residual, out)
        return dot(residual, out)

    def solve(self, vector: Floats, accuracy: float, start: Floats | None = None) -> Floats:
        """H⁻¹ · vector, with a share `accuracy` of the error that `start`, or else 0, has.

        Steps stop early in a direction of no positive curvature, where the result is still uphill.
        """
        residual, (step, image) = vector.copy(), np.empty((2, len(vector)))
        entries, x = (self.graph.first, self.graph.second, self.values), np.zeros(len(vector))
        size = self._precondition(residual, step)
        rounding = 1e-26 * size
        if start is not None:
            x[:] = start
            _multiply(*entries, x, image)
            residual -= image
            size = self._precondition(residual, step)
        goal = max(accuracy**2 * size, rounding)
        for _ in range(_MOST_STEPS if size > goal else 0):
            _multiply(*entries, step, image)
            if not (curvature := dot(step, image)) > 0.0:
                break
            _advance(size / curvature, step, image, x, residual)
            before, size = size, self._precondition(residual, image)
            if size <= goal:
                break
            step *= size / before
            step += image
        return x
