"""Small matrix products for kernels, as loops that need neither BLAS nor its threads."""

import numpy as np

from ordfit.arrays import Floats
from ordfit.runtime.compiled import loop, part, summing_kernel


@summing_kernel
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@summing_kernel
def total(values: Floats) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@loop
def add_multiple(out: Floats, factor: float, vector: Floats) -> None:
    """out += factor · vector."""
    for i in range(len(out)):
        out[i] += factor * vector[i]


@loop
def add_dots(out: Floats, matrix: Floats, vector: Floats) -> None:
    """out += matrix · vector."""
    for j in range(len(matrix)):
        out[j] += dot(matrix[j], vector)


@loop
def add_mixture(out: Floats, matrix: Floats, vector: Floats) -> None:
    """out += matrixᵀ · vector."""
    for j in range(len(matrix)):
        add_multiple(out, vector[j], matrix[j])


@part
def each_times(left: Floats, right: Floats) -> Floats:
    """The product of each group's matrices. Groups run along the last axis, so this vectorises."""
    out = np.zeros((left.shape[0], right.shape[1], right.shape[2]))
    for j in range(left.shape[0]):
        for m in range(left.shape[1]):
            for k in range(right.shape[1]):
                for g in range(right.shape[2]):
                    out[j, k, g] += left[j, m, g] * right[m, k, g]
    return out


@part
def each_transposed(matrices: Floats) -> Floats:
    out = np.empty((matrices.shape[1], matrices.shape[0], matrices.shape[2]))
    for j in range(matrices.shape[0]):
        for k in range(matrices.shape[1]):
            for g in range(matrices.shape[2]):
                out[k, j, g] = matrices[j, k, g]
    return out
