"""Dense algebra with little overhead. LAPACK sees a C-ordered upper triangle as a lower one."""

import numpy as np
from scipy.linalg import blas, lapack

from ordfit.arrays import Floats
from ordfit.runtime.compiled import kernel
from ordfit.runtime.threads import blas_in_threads

_LARGE = 500


@kernel
def largest(vector: Floats) -> float:
    """max |vector|, or NaN."""
    size = 0.0
    for value in vector:
        size = size if abs(value) <= size or size != size else abs(value)
    return size


def cholesky_in_place(matrix: Floats) -> bool:
    """Overwrite the upper triangle with U, where UᵀU is the matrix. False if there is none."""
    with blas_in_threads(len(matrix) > _LARGE):
        return not lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)[1]


def is_above(matrix: Floats, least: float) -> bool:
    """Whether every eigenvalue of a symmetric matrix exceeds `least`."""
    return cholesky_in_place(matrix - least * np.eye(len(matrix)))


def made_positive(information: Floats) -> Floats:
    """With each eigenvalue replaced by its size, or by a floor, so that a step goes uphill."""
    if is_above(information, 1e-6):
        return information
    values, vectors = np.linalg.eigh(information)
    return np.asarray((vectors * np.maximum(np.abs(values), 1e-6)) @ vectors.T)


def inverse_root(information: Floats) -> Floats:
    """R with RRᵀ the inverse. Curvature is made positive where it is not."""
    if not information.size:
        return information
    floor = 1e-14 * np.abs(information.diagonal()).max() + 1e-200
    padded = information.copy()
    padded.flat[:: len(padded) + 1] += floor
    factor, failed = lapack.dpotrf(padded.T, overwrite_a=True)
    if not failed:
        return np.asarray(lapack.dtrtri(factor)[0])
    values, vectors = np.linalg.eigh(information)
    return np.asarray(vectors / np.sqrt(np.maximum(np.abs(values), 1e4 * floor)))


def solve_upper(upper: Floats, vectors: Floats, transposed: bool) -> Floats:
    """U⁻¹, or U⁻ᵀ, times each of `vectors`."""
    if len(vectors) == 1:
        return np.asarray(blas.dtrsv(upper.T, vectors[0], lower=True, trans=not transposed)[None])
    return np.asarray(blas.dtrsm(1.0, upper.T, vectors.T, lower=True, trans_a=not transposed).T)


@kernel
def _mirror(matrix: Floats) -> None:
    for start in range(0, len(matrix), 16):
        for j in range(start, len(matrix)):
            for i in range(start, min(start + 16, j)):
                matrix[j, i] = matrix[i, j]


def symmetric_inverse(upper: Floats, out: Floats) -> None:
    """Write all of (UᵀU)⁻¹ into `out`."""
    out[:] = upper
    with blas_in_threads(len(upper) > _LARGE):
        lapack.dpotri(out.T, lower=True, overwrite_c=True)
    _mirror(out)
