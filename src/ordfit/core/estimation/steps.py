"""The step that maximises a quadratic model of the objective, within the constraints."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ordfit.arrays import Bools, Floats
from ordfit.core.dense import inverse_root
from ordfit.core.estimation.constraints import Constraints
from ordfit.core.objective import Bordered, Information


def restrict(matrix: Floats, free: Bools) -> Floats:
    """The rows and columns of the free parameters."""
    return matrix if free.all() else matrix[free][:, free]


def free_root(information: Floats, free: Bools) -> Floats:
    """R, with zeros for the other parameters, such that RRᵀ inverts the free ones' information."""
    own = inverse_root(restrict(information, free))
    if len(own) == len(free):
        return own
    root = np.zeros((len(free), len(own)))
    root[free] = own
    return root


class Elimination(NamedTuple):
    """A bordered information with its thresholds' block T = L D Lᵀ eliminated."""

    pivots: Floats
    multipliers: Floats
    follow: Floats
    """(thresholds, rest): −T⁻¹ · border, how the thresholds best follow each other parameter."""
    rest: Floats
    """The information left for the other parameters."""

    def solve(self, vector: Floats) -> Floats:
        solution: Floats = lapack.dpttrs(self.pivots, self.multipliers, vector)[0]
        return solution


def eliminate(information: Bordered) -> Elimination:
    """In time linear in the thresholds. Their block is damped if it is not positive definite."""
    diagonal, beside, border, corner = information
    for damping in (0.0, *10.0 ** np.arange(-3, 30)):
        pivots, multipliers, failed = lapack.dpttrf(diagonal + damping, beside)
        if not failed:
            break
    follow = -lapack.dpttrs(pivots, multipliers, border)[0] if border.size else border
    return Elimination(pivots, multipliers, follow, corner + border.T @ follow)


def _shortest_within(normals: Floats, bounds: Floats) -> Floats:
    """The shortest x with normals · x ≥ bounds, by Lawson and Hanson's least-distance method."""
    from scipy.optimize import nnls

    lengths = np.maximum(np.linalg.norm(normals, axis=1), 1e-300)
    size = np.abs(bounds / lengths).max()
    system = np.vstack([normals.T, bounds / size]) / lengths
    target = np.eye(1, len(system), len(system) - 1)[0]
    residual: Floats = system @ nnls(system, target, maxiter=50 * sum(system.shape))[0] - target
    return residual[:-1] * float(-size / residual[-1])


def free_step(information: Information, gradient: Floats, free: Bools) -> tuple[Floats, Floats]:
    """Newton's step, and the inverse root along which constraints may bend it."""
    if not isinstance(information, Bordered):
        root = free_root(information, free)
        return root @ (gradient @ root), root
    cuts, eliminated = len(information.diagonal), eliminate(information)
    rest = free[cuts:]
    directions = np.vstack([eliminated.follow, np.eye(len(rest))])[:, rest]
    root = directions @ inverse_root(restrict(eliminated.rest, rest))
    step = root @ (gradient @ root)
    step[:cuts] += eliminated.solve(gradient[:cuts])
    return step, root


def ascent(
    information: Information,
    parameters: Floats,
    gradient: Floats,
    free: Bools,
    constraints: Constraints | None,
) -> Floats:
    """Newton's step. Constraints that it violates are added until it violates none."""
    plain, root = free_step(information, gradient, free)
    if constraints is None:
        return plain
    step, normals = plain, np.empty((0, len(free)))
    for _ in range(50):
        violated = constraints.violated(parameters + step)
        if not len(violated) or (len(normals) and (violated @ (parameters + step)).min() > -1e-9):
            break
        normals = np.vstack([normals, violated])
        step = plain + root @ _shortest_within(normals @ root, -normals @ (parameters + plain))
    return step
