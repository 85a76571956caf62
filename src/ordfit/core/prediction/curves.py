"""Sums of predictions over thousands of draws and of rows, where the rows differ only in η.

Under one draw the predictions are then curves in η, whatever the family, the link and the effects
that are integrated over. Each curve is tabulated as polynomials on short, even cells. One look-up
gives eight outputs at once, which costs about as much as a single exponential.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.prediction.interpolation import chebyshev
from ordfit.runtime.compiled import kernel

_LANES = 8
_TERMS = 6
_CELL = _LANES * _TERMS
_LAST_TERM = 1e-7
"""The most that a cell's last Chebyshev term may be, of the largest value. The error is a
twentieth of it or less."""
_NODES, _TO_CHEBYSHEV = chebyshev(_TERMS)
_TO_POWERS = np.linalg.inv(np.vander((_NODES + 1) / 2))


@kernel
def _add_curves(
    tables: Floats,
    origins: Floats,
    width: float,
    eta: Floats,
    weights: Floats,
    places: NDArray[np.intp],
    stride: int,
    lanes: int,
    out: Floats,
) -> None:
    """`lanes` is `_LANES`: a loop of constant length would be unrolled, and not vectorised."""
    cells, rest = np.empty(len(weights), dtype=np.uint32), np.empty(len(weights))
    last, rate = tables.shape[1] // _CELL - 1.0, 1.0 / width
    for d in range(len(eta)):
        table, origin, sums = tables[d], origins[d], out[d * stride * _LANES :]
        for i in range(len(weights)):
            x = (eta[d, i] - origin) * rate
            cell = np.floor(last if x > last else x if x > 0.0 else 0.0)
            cells[i], rest[i] = np.int32(cell) * _CELL, x - cell
        for i in range(len(weights)):
            first, t, weight = np.uint64(cells[i]), rest[i], weights[i]
            at = np.uint64(places[i] * _LANES)
            for k in range(np.uint64(lanes)):
                value = table[first + k]
                for term in range(1, _TERMS):
                    value = value * t + table[first + k + np.uint64(term * _LANES)]
                sums[at + k] += weight * value


def _aligned(*shape: int) -> Floats:
    """Zeros that begin on a cache line, so that no eight lanes straddle two."""
    whole = np.zeros(math.prod(shape) + _LANES)
    return whole[-whole.ctypes.data // 8 % _LANES :][: math.prod(shape)].reshape(shape)


class Curves(NamedTuple):
    """Some draws' predictions as functions of η."""

    tables: Floats
    """(sets of eight outputs, draws, cells × terms × lanes)"""
    origins: Floats
    """Where each draw's first cell begins."""
    width: float
    outputs: int

    def zeros(self, places: int) -> Floats:
        """What `add` adds to."""
        return _aligned(len(self.tables), places * _LANES)

    def add(
        self, sums: Floats, eta: Floats, weights: Floats, places: NDArray[np.intp], stride: int
    ) -> None:
        """Add the weighted predictions at (draws, rows) to place `stride` · draw + `places`."""
        for tables, out in zip(self.tables, sums, strict=True):
            _add_curves(tables, self.origins, self.width, eta, weights, places, stride, _LANES, out)

    def read(self, sums: Floats) -> Floats:
        """(outputs, places)"""
        by_lane = sums.reshape(len(sums), -1, _LANES).swapaxes(1, 2)
        return by_lane.reshape(-1, by_lane.shape[2])[: self.outputs]


def tabulate(
    function: Callable[[Floats], Floats], origins: Floats, span: float, width: float, most: int
) -> Curves | None:
    """Curves from `origins` on, in cells of `width` or less. None if they need over `most` points.

    `function` takes η as (draws, points) to (outputs, draws, points).
    """
    while (span / width + 1) * _TERMS <= most:
        cells = int(span / width) + 1
        points = (np.arange(cells)[:, None] + (_NODES + 1) / 2).ravel() * width
        values = function(origins[:, None] + points)
        outputs, flat = len(values), values.reshape(-1, _TERMS)
        excess = np.abs(flat @ _TO_CHEBYSHEV[-1]).max() / _LAST_TERM
        if excess <= (largest := np.abs(flat).max()):
            tables = _aligned(-(-outputs // _LANES), len(origins), cells * _TERMS, _LANES)
            for k, powers in enumerate((flat @ _TO_POWERS.T).reshape(values.shape)):
                tables[k // _LANES, :, :, k % _LANES] = powers
            return Curves(tables.reshape(*tables.shape[:2], -1), origins, width, outputs)
        width *= 0.9 * (largest / excess) ** (1 / (_TERMS - 1))
    return None
