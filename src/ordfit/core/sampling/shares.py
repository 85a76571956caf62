"""Gives each monotonic effect's steps one sign, and their shares a uniform Dirichlet prior.

The D linear functions that give an effect's steps first hold *coordinates*: the steps' total, then
the logarithm of each later step's share over the first one's. The parameters are then moved, by as
little as it takes, so that those functions hold the steps themselves. The total's own prior is one
of the laws in `Priors`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model
from ordfit.core.products import add_dots, add_mixture, dot
from ordfit.runtime.compiled import part


class Shares(NamedTuple):
    steps: Floats
    """(steps, fixed): each step as a linear function of the whitened parameters."""
    moves: Floats
    """(steps, fixed): what raises one step by 1, and leaves the others alone."""
    starts: NDArray[np.int64]
    """(effects + 1,): where each effect begins among the steps."""

    def coordinates(self, fixed: Floats) -> Floats:
        """The inverse of `share_out`. Steps that do not share a sign are given equal shares."""
        steps = self.steps @ fixed
        wanted = np.zeros(len(steps))
        for first, last in zip(self.starts, self.starts[1:], strict=False):
            own = steps[first:last]
            wanted[first] = own.sum()
            if (own * own[0] > 1e-12 * own.sum() ** 2).all():
                wanted[first + 1 : last] = np.log(own[1:] / own[0])
        return np.asarray(fixed + (wanted - steps) @ self.moves)


def find_shares(model: Model, to_user: Floats) -> Shares:
    """`to_user` is the linear map from the whitened fixed parameters to the user's."""
    steps = to_user[[j for effect in model.monotonic for j in model.steps_of(effect)]]
    sizes = [0, *(len(effect.columns) for effect in model.monotonic)]
    moves = np.linalg.solve(steps @ steps.T, steps)
    return Shares(steps, np.ascontiguousarray(moves), np.cumsum(sizes, dtype=np.int64))


@part
def share_out(shares: Shares, fixed: Floats) -> tuple[float, Floats, Floats]:
    """Move `fixed` in place. Gives the shares' log-density, the coordinates and the shares."""
    count = shares.starts[-1]
    given, parts, change = np.zeros(count), np.zeros(count), np.zeros(count)
    add_dots(given, shares.steps, fixed)
    log_density = 0.0
    for e in range(len(shares.starts) - 1):
        first, last = shares.starts[e], shares.starts[e + 1]
        top, total = 0.0, 0.0
        for j in range(first + 1, last):
            top = max(top, given[j])
        for j in range(first, last):
            log_part = (given[j] if j > first else 0.0) - top
            parts[j] = math.exp(log_part)
            total += parts[j]
            log_density += log_part
        log_density -= (last - first) * math.log(total)
        for j in range(first, last):
            parts[j] /= total
            change[j] = given[first] * parts[j] - given[j]
    add_mixture(fixed, shares.moves, change)
    return log_density, given, parts


@part
def pull_through_shares(shares: Shares, given: Floats, parts: Floats, by_fixed: Floats) -> None:
    """Turn a gradient in the moved parameters into one in the unmoved, with the shares' own."""
    by_steps, change = np.zeros(len(given)), np.zeros(len(given))
    add_dots(by_steps, shares.moves, by_fixed)
    for e in range(len(shares.starts) - 1):
        first, last = shares.starts[e], shares.starts[e + 1]
        by_total = dot(parts[first:last], by_steps[first:last])
        change[first] = by_total - by_steps[first]
        for j in range(first + 1, last):
            by_share = given[first] * (by_steps[j] - by_total) - (last - first)
            change[j] = parts[j] * by_share + 1.0 - by_steps[j]
    add_mixture(by_fixed, shares.steps, change)
