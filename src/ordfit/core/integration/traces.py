"""tr(H⁻¹ΔH⁻¹Δ′) for small changes Δ in a blocked H, which is how log|H| curves.

In general it is −Δ′ times the change that Δ makes in H⁻¹, which takes a factorisation for each Δ.
A dense coupling needs only its forest F factorised again. With the coupling B, Y = F⁻¹B, the tail's
Schur complement S and R = ΔB − ΔF·Y, the rest is

    2 tr(S⁻¹RᵀF⁻¹R′) + tr(S⁻¹ΔS S⁻¹ΔS′),      ΔS = ΔT − ½ (ΔB + R)ᵀY − ½ Yᵀ(ΔB + R)

Differences hold fewer digits than single precision does, so that serves for their products.

With a long tail, the trace is the mean of (L⁻¹ΔL⁻ᵀξ)·(L⁻¹Δ′L⁻ᵀξ) over a few vectors ξ of scattered
signs (Hutchinson, 1989). Only what lies off the diagonals makes that vary, and there is little.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.dense import solve_upper
from ordfit.core.integration.cholesky import BlockedCholesky, BlockedStructure, factorise_values
from ordfit.core.integration.pattern import Pattern
from ordfit.core.integration.structure import add_each_transposed, assemble, times_each
from ordfit.core.likelihood.rows import row_blocks
from ordfit.runtime.compiled import kernel
from ordfit.runtime.threads import fill_in_threads, in_threads

Singles = NDArray[np.float32]

_WORTH_THREADS = 1 << 19
_FEW_VALUES = 1 << 12
"""Forests with no more entries are factorised side by side, as one."""
_PROBES = 16
Loadings = tuple[Floats, Floats]
"""A and W."""


@kernel
def _residuals(
    parent: Ints, factor: Floats, y: Floats, forest: Floats, r: Floats, both: Singles, out: Singles
) -> None:
    """From ΔF and ΔB, which `r` holds at first: `both` = ΔB + R, and `out` = L⁻¹R."""
    width = r.shape[1]
    for j in range(len(r)):
        for e in range(width):
            both[j, e] = r[j, e]
    for j in range(len(r)):
        above, up = j, 0
        while above >= 0:
            change = forest[j, up]
            for e in range(width):
                r[j, e] -= change * y[above, e]
            for e in range(width if up else 0):
                r[above, e] -= change * y[j, e]
            above, up = parent[above], up + 1
    for j in range(len(r)):
        for e in range(width):
            both[j, e] += r[j, e]
    for j in range(len(r)):
        scale, above, up = 1.0 / factor[j, 0], parent[j], 1
        for e in range(width):
            out[j, e] = r[j, e] * scale
        while above >= 0:
            link = factor[j, up]
            for e in range(width):
                r[above, e] -= link * out[j, e]
            above, up = parent[above], up + 1


def _by_inverses(
    pattern: Pattern, weights: Floats | None, matrix: Floats, changes: Floats
) -> Floats | None:
    inverses = np.vstack([matrix, matrix + changes])
    together = 1 if pattern.tail or pattern.size > _FEW_VALUES else len(inverses)
    whole = pattern.repeated(together)
    copies = None if weights is None else np.tile(weights, together)
    for values in inverses.reshape(-1, whole.size):
        if (factorised := factorise_values(whole, values, copies)) is None:
            return None
        values[:] = factorised.inverse()
    counts = np.full(pattern.size, -2.0)
    forest, _, tail = pattern.pieces(counts)
    forest[:, 0] = tail.ravel()[:: len(tail) + 1] = -1.0
    return np.asarray((changes * counts) @ (inverses[1:] - inverses[0]).T)


def _whitening(curvature: BlockedCholesky, inverse: Floats) -> Callable[[Floats, Singles], None]:
    """For a dense coupling: writes each change as a vector, whose products are the tail's part."""
    pattern, size, upper = curvature.pattern, curvature.pattern.tail, np.triu(curvature.tail)
    # H⁻¹ against the tail is −Y·S⁻¹ in the forest.
    y = -pattern.pieces(inverse)[1].reshape(-1, size) @ (upper.T @ upper)
    root = solve_upper(upper, np.eye(size), transposed=True).astype(np.float32)
    half_y, wide_root = (y.T / 2).astype(np.float32), root * np.float32(2**0.5)

    def whiten(changes: Floats, out: Singles) -> None:
        both, residuals = np.empty((2, len(changes), *y.shape), np.float32)
        schur = np.empty((len(changes), size, size), np.float32)
        for k, change in enumerate(changes):
            forest, coupling, schur[k] = pattern.pieces(change)
            own = coupling.reshape(y.shape), both[k], residuals[k]
            _residuals(pattern.parent, curvature.forest, y, forest, *own)
        schur.reshape(len(changes), -1)[:, :: size + 1] /= 2
        schur -= half_y @ both
        np.matmul(residuals, wide_root, out=out[:, size:])
        np.matmul(root.T @ (schur + schur.mT), root, out=out[:, :size])

    return whiten


def probed_products(
    structure: BlockedStructure,
    curvature: BlockedCholesky,
    here: Loadings,
    moved: Sequence[Loadings],
) -> Floats:
    """(probes, moved, moved): independent estimates of `change_products`."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, structure.effects))
    probes = curvature.backward(signs)

    def whitened(loadings: Loadings) -> Floats:
        ((a,), ((w,),)), product = loadings, np.zeros(probes.shape)
        add_each_transposed(structure.index, a, times_each(structure.index, a, probes) * w, product)
        return curvature.forward(product)

    base, *others = in_threads(whitened, [here, *moved])
    changes = np.stack([own - base for own in others], axis=1)
    return changes @ changes.mT


def change_products(
    structure: BlockedStructure,
    curvature: BlockedCholesky,
    inverse: Floats,
    here: Loadings,
    moved: Sequence[Loadings],
) -> Floats | None:
    """(moved, moved), as A and W go from `here` to each of those. None if H turns indefinite."""
    pattern, matrix, count = structure.pattern, structure.pattern.zeros(), len(moved)
    assemble(structure.places, *here, matrix)
    whiten = _whitening(curvature, inverse) if pattern.tail and pattern.dense else None
    changes = np.empty((count, pattern.size))
    vectors = np.empty((count, structure.effects, pattern.tail if whiten else 0), np.float32)

    def fill(block: slice) -> None:
        for change, pair in zip(changes[block], moved[block], strict=True):
            assemble(structure.places, *pair, np.negative(matrix, out=change))
        if whiten:
            whiten(changes[block], vectors[block])

    fill_in_threads(fill, row_blocks(count, -(-count // 2)), vectors.size > _WORTH_THREADS)
    rest, flat = pattern.for_loops, vectors.reshape(count, -1)
    products = _by_inverses(rest, structure.weights, matrix[: rest.size], changes[:, : rest.size])
    return None if products is None else products + flat @ flat.T
