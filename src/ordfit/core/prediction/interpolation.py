"""A costly, smooth function of a few coordinates on many rows, from its values on a small grid.

Each draw of the parameters gets a Chebyshev series on the box that its rows span. The series grows
until its last coefficients vanish, and is given up if the grid would rival the rows in number.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.rows import row_blocks
from ordfit.runtime.compiled import kernel

Smooth = Callable[[slice, Sequence[Floats]], Floats]
"""From some draws, and coordinates that are each (draws, points), to (outputs, draws, points)."""

_TOLERANCE = 2e-8
_MOST_POINTS = 1500
_FEWEST_ROWS = 64
_CELLS = 1 << 16
_PIECE = 18
"""The nodes in each cell of `in_cells`."""


@cache
def chebyshev(count: int) -> tuple[Floats, Floats]:
    """Rising nodes from −1 to 1, and the matrix from values at them to a series' coefficients."""
    angles = np.linspace(np.pi, 0.0, count)
    return np.cos(angles), np.linalg.inv(np.cos(angles[:, None] * np.arange(count)))


@kernel
def _fill_polynomials(x: Floats, out: Floats) -> None:
    for d in range(len(x)):
        at = x[d]
        for i in range(len(at)):
            out[d, 0, i] = 1.0
            out[d, 1, i] = at[i]
        for j in range(2, out.shape[1]):
            older, old, new = out[d, j - 2], out[d, j - 1], out[d, j]
            for i in range(len(at)):
                new[i] = 2.0 * at[i] * old[i] - older[i]


def polynomials(x: Floats, count: int) -> Floats:
    """(draws, count, points): the first two or more Chebyshev polynomials at (draws, points)."""
    out = np.empty((len(x), count, x.shape[1]))
    _fill_polynomials(np.ascontiguousarray(x), out)
    return out


def _series(
    function: Smooth, draws: slice, centres: Floats, radii: Floats, counts: list[int]
) -> tuple[Floats, list[int]] | None:
    """Coefficients (outputs, draws, *counts), with `counts` raised as far as they need to be."""
    while math.prod(counts) <= _MOST_POINTS:
        grid = np.meshgrid(*(chebyshev(count)[0] for count in counts), indexing="ij")
        points = [
            c[draws] + r[draws] * x.ravel() for c, r, x in zip(centres, radii, grid, strict=True)
        ]
        series = function(draws, points)
        series, least = (
            series.reshape(*series.shape[:2], *counts),
            _TOLERANCE * np.abs(series).max(),
        )
        for count in counts:
            series = np.tensordot(series, chebyshev(count)[1], (2, 1))
        short = [
            count > 1 and np.abs(series.take([-2, -1], axis=2 + axis)).max() > least
            for axis, count in enumerate(counts)
        ]
        if not any(short):
            return series, counts
        counts = [
            count + more * (2 + count // 4) for count, more in zip(counts, short, strict=True)
        ]
    return None


def _evaluate(series: Floats, scaled: list[Floats]) -> Floats:
    """The series at coordinates in −1 to 1, one for each of its axes."""
    outputs, draws, *counts = series.shape
    rows, width = scaled[0].shape[1], max(counts[0], outputs * math.prod(counts[1:]))
    stacked = np.ascontiguousarray(np.moveaxis(series, (1, 2), (0, -1))).reshape(
        draws, -1, counts[0]
    )
    out = np.empty((outputs, draws, rows))
    for some in row_blocks(draws, max(1, _CELLS // (width * rows))):
        for block in row_blocks(rows, max(256, 2 * _CELLS // width)):
            values = stacked[some] @ polynomials(scaled[0][some, block], counts[0])
            for x, count in zip(scaled[:0:-1], counts[:0:-1], strict=True):
                values = values.reshape(len(values), -1, count, values.shape[-1])
                values = np.einsum("doji,dji->doi", values, polynomials(x[some, block], count))
            out[:, some, block] = values.swapaxes(0, 1)
    return out


def interpolate(function: Smooth, coordinates: Sequence[Floats]) -> Floats:
    """`function` on all draws, to about 1e-8 of its largest value."""
    everything, (draws, rows) = slice(None), coordinates[0].shape
    if rows < _FEWEST_ROWS or len(coordinates) > 16:
        return function(everything, coordinates)
    low = np.array([x.min(axis=1, keepdims=True) for x in coordinates])
    high = np.array([x.max(axis=1, keepdims=True) for x in coordinates])
    centres, radii = (high + low) / 2, (high - low) / 2
    moving = (radii > 1e-14 * np.abs(centres)).any(axis=(1, 2))
    counts = [(4 if axis else 12) if moves else 1 for axis, moves in enumerate(moving)]
    widest = int(radii[0].argmax())
    found = _series(function, slice(widest, widest + 1), centres, radii, counts)
    if found is not None and draws > 1:
        worthwhile = 2 * math.prod(found[1]) < rows
        found = _series(function, everything, centres, radii, found[1]) if worthwhile else None
    if found is None:
        return function(everything, coordinates)
    series = found[0].squeeze(tuple(2 + np.flatnonzero(~moving)))
    if not moving.any():
        return np.repeat(series[..., None], rows, axis=2)
    radii[radii == 0] = 1.0
    scaled = [(coordinates[j] - centres[j]) * (1 / radii[j]) for j, m in enumerate(moving) if m]
    return _evaluate(series, scaled)


def in_cells(function: Callable[[Floats], Floats], x: Floats, width: float) -> Floats | None:
    """A costly function of one coordinate at (draws, points), from its values at common nodes.

    `function` takes nodes to (draws, nodes, ...), where any number of values may stand for a single
    draw. Short cells of about `width` keep the digits of small values. The result is None if the
    nodes would rival the points in number.
    """
    nodes, transform = chebyshev(_PIECE)
    cells = np.unique((x - x.min()) // width, return_inverse=True)[1].reshape(x.shape)
    members = [cells == cell for cell in range(min(cells.max() + 1, x.shape[1] // _PIECE + 1))]
    if 1.5 * _PIECE * len(members) > x.shape[1]:
        return None
    low, high = np.array([(x[own].min(), x[own].max()) for own in members]).T
    centres, radii = (high + low) / 2, np.maximum(high - low, 1e-3 * width) / 2
    values = function((centres[:, None] + radii[:, None] * nodes).ravel())
    series = transform @ values.reshape(len(values), len(members), _PIECE, -1)
    if not np.abs(series[:, :, -2:]).max() <= _TOLERANCE * np.abs(values).max():
        return in_cells(function, x, width / 2) if 1e-3 * width < np.ptp(x) else None
    scaled = (x - centres[cells]) / radii[cells]
    out = np.zeros((len(values), x.shape[1], series.shape[3]))
    for some in row_blocks(len(values), max(1, _CELLS // x.shape[1])):
        own = some if len(x) > 1 else slice(None)
        basis = polynomials(scaled[own], _PIECE).swapaxes(1, 2)
        for cell, inside in enumerate(members):
            out[some] += (basis * inside[own, :, None]) @ series[some, cell]
    return out.reshape(*out.shape[:2], *values.shape[2:])
