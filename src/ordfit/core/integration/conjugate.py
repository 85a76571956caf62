"""Solves with a large sparse H by conjugate gradients.

The trees of the first side share no row, so they are eliminated exactly, which halves the steps.
For the other effects, the preconditioner is the inverse of each tree's block, plus their part of
X(E⁻¹ − D⁻¹)Xᵀ from `coarse.py`.
"""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.graph import Graph
from ordfit.core.integration.structure import Places
from ordfit.core.products import add_multiple, dot
from ordfit.runtime.compiled import kernel

_MOST_STEPS = 5000


@kernel
def _add_entries(to: Places, of: Places, values: Floats, x: Floats, out: Floats) -> None:
    """out += M · x, where M has these values in the rows `to` and the columns `of`."""
    for e in range(len(values)):
        out[to[e]] += values[e] * x[of[e]]


@kernel
def _add_within(
    first: Places,
    second: Places,
    values: Floats,
    side: tuple[int, int, int, int],
    x: Floats,
    out: Floats,
) -> None:
    """out += M · x, for a symmetric M whose diagonal and other entries lie in two ranges."""
    for j in range(np.uint64(side[0]), np.uint64(side[1])):
        out[j] += values[j] * x[j]
    for e in range(np.uint64(side[2]), np.uint64(side[3])):
        j, k, value = first[e], second[e], values[e]
        to_j, to_k = value * x[k], value * x[j]
        out[j] += to_j
        out[k] += to_k


@kernel
def _add_multiple(out: Floats, factor: float, vector: Floats) -> None:
    add_multiple(out, factor, vector)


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

    def _within(self, values: Floats, leading: bool, x: Floats, out: Floats) -> None:
        """out += the trees' blocks of `values` times x, on the first side or on all others."""
        graph, (effects, entries) = self.graph, self.graph.leading
        side = 0, effects, graph.effects, entries
        if not leading:
            side = effects, graph.effects, entries, graph.within
        _add_within(graph.first, graph.second, values, side, x, out)

    def _across(self, upper: bool, x: Floats, out: Floats) -> None:
        """out += one triangle of the links times x."""
        graph, links = self.graph, slice(self.graph.within, None)
        to, of = (graph.first, graph.second) if upper else (graph.second, graph.first)
        _add_entries(to[links], of[links], self.values[links], x, out)

    def _precondition(self, residual: Floats, out: Floats) -> float:
        """Beyond the first side. Also gives the squared length, in nearly the norm of H⁻¹."""
        rest = slice(self.graph.leading[0], None)
        out[rest] = 0.0
        self._within(self.blocks, False, residual, out)
        _add_coarse(self.directions[rest], self.coarse, residual[rest], out[rest])
        return dot(residual[rest], out[rest])

    def _multiply(self, step: Floats, image: Floats) -> None:
        """Complete `step` on the first side so that H · step is 0 there, and write the rest."""
        lead = self.graph.leading[0]
        step[:lead], image[:] = 0.0, 0.0
        self._across(True, step, image)
        np.negative(image[:lead], out=image[:lead])
        self._within(self.blocks, True, image, step)
        self._across(False, step, image)
        self._within(self.values, False, step, image)

    def solve(self, vector: Floats, accuracy: float, start: Floats | None = None) -> Floats:
        """H⁻¹ · vector, to a share `accuracy` of its length, searched from `start`.

        Steps stop early in a direction of no positive curvature, where the result is still uphill.
        """
        rest, known = slice(self.graph.leading[0], None), 0.0
        x, step, image = (np.zeros(len(vector)) for _ in range(3))
        if start is not None:
            for either in (True, False):
                self._within(self.values, either, start, step)
                self._across(either, start, step)
            known, vector = abs(dot(vector, start)), vector - step
        self._within(self.blocks, True, vector, x)
        self._across(False, x, image)
        residual = vector - image
        size = self._precondition(residual, step)
        goal = accuracy**2 * max(size + dot(vector, x), known)
        for _ in range(_MOST_STEPS if size > goal else 0):
            self._multiply(step, image)
            if not (curvature := dot(step[rest], image[rest])) > 0.0:
                break
            _add_multiple(x, size / curvature, step)
            _add_multiple(residual[rest], -size / curvature, image[rest])
            before, size = size, self._precondition(residual, image)
            if size <= goal:
                break
            step[rest] *= size / before
            step[rest] += image[rest]
        return x if start is None else x + start
