"""The log posterior density in the sampler's coordinates, with its gradient.

A *position* is x followed by the noise ε of each group effect. `centre + (x + kx³) · root` gives
the *free* parameters: the fixed ones before their cuts are put in order, then each term's
coordinates of Λ. k is zero except in a heavy tail, as of an empty end category's threshold.
A *state* is the whitened parameters in the model's order, followed by the effects b.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.products import add_dots, add_mixture, add_multiple
from ordfit.core.sampling.effects import place_effects, pull_through_effects
from ordfit.core.sampling.factors import fill_factor, pull_through_factor
from ordfit.core.sampling.linearised import Linearised
from ordfit.core.sampling.ordering import Ordering, pull_through_order, put_in_order
from ordfit.core.sampling.priors import Priors, add_priors
from ordfit.core.sampling.rows import Answers, add_likelihood
from ordfit.core.sampling.shares import pull_through_shares, share_out
from ordfit.runtime.compiled import kernel, part

SD, FREE, FACTOR, EFFECT, INFORMATION = range(5)
"""The columns of `Target.starts`."""


class Target(NamedTuple):
    answers: Answers
    priors: Priors
    starts: NDArray[np.int64]
    """(terms + 1, 5): where each term begins among the SDs, the free parameters, the model's
    parameters, the effects and the information."""
    ordering: Ordering
    linearised: Linearised
    centre: Floats
    root: Floats
    tails: Floats
    """(2, free): the k of each coordinate below and above zero."""

    @property
    def dimension(self) -> int:
        """The length of a position."""
        return int(self.starts[-1, FREE] + self.starts[-1, EFFECT])

    def empty_state(self) -> Floats:
        return np.empty(self.starts[-1, FACTOR] + self.starts[-1, EFFECT])

    def state_at(self, position: Floats) -> Floats:
        state = self.empty_state()
        log_density(self, state, position)
        return state


def term_starts(model: Model, rows: Rows) -> NDArray[np.int64]:
    sizes = [(0, model.fixed, model.fixed, 0, 0)]
    for (width, correlated, _), groups in zip(model.random, rows.random, strict=True):
        free = width * (width + 1) // 2 if correlated else width
        sizes.append((width, free, width**2, width * groups.levels, width**2 * groups.levels))
    return np.cumsum(sizes, axis=0, dtype=np.int64)


@part
def _share(vector: Floats, starts: NDArray[np.int64], term: int, column: int) -> Floats:
    return vector[starts[term, column] : starts[term + 1, column]]


@part
def _by_group(vector: Floats, starts: NDArray[np.int64], term: int) -> Floats:
    """A term's share of the effects, as (width, 1, groups)."""
    width = starts[term + 1, SD] - starts[term, SD]
    share = vector[starts[term, EFFECT] : starts[term + 1, EFFECT]]
    return share.reshape((width, 1, len(share) // width))


@part
def _stretch_tails(tails: Floats, position: Floats) -> tuple[Floats, Floats, Floats]:
    """x + k x³, its derivative, and the derivative of that one's log."""
    size = tails.shape[1]
    values, slopes, by_jacobian = np.empty(size), np.empty(size), np.empty(size)
    for j in range(size):
        x = position[j]
        k = tails[int(x > 0.0), j]
        values[j], slopes[j] = x + k * x**3, 1.0 + 3.0 * k * x * x
        by_jacobian[j] = 6.0 * k * x / slopes[j]
    return values, slopes, by_jacobian


@part
def _factor(state: Floats, starts: NDArray[np.int64], term: int) -> Floats:
    width = starts[term + 1, SD] - starts[term, SD]
    return state[starts[term, FACTOR] : starts[term + 1, FACTOR]].reshape((width, width))


@part
def _log_given_order(
    target: Target, state: Floats, free: Floats, noise: Floats, by_free: Floats, by_noise: Floats
) -> float:
    """The log-density in the ordered parameters and ε. Fills `state`, and adds to the gradients."""
    starts, near, lkj = target.starts, target.linearised, target.priors.lkj
    fixed, effects = free[: starts[0, FREE]], state[starts[-1, FACTOR] :]
    state.fill(0.0)
    add_multiple(state[: len(fixed)], 1.0, fixed)
    total, score, sds = 0.0, near.score.copy(), np.empty(starts[-1, SD])
    terms = []
    add_mixture(score, near.slopes, fixed)
    for t in near.order:
        own, factor = _share(free, starts, t, FREE), _factor(state, starts, t)
        total += fill_factor(own, lkj[t], factor, _share(sds, starts, t, SD))
        for e in range(near.bounds[t], near.bounds[t + 1]):
            score[near.links[0, e]] -= near.coupling[e] * effects[near.links[1, e]]
        h, w = _by_group(score, starts, t), _share(near.information, starts, t, INFORMATION)
        placed = place_effects(
            factor, w.reshape((len(h), len(h), -1)), h, _by_group(noise, starts, t)
        )
        add_multiple(_share(effects, starts, t, EFFECT), 1.0, placed.b.ravel())
        total += placed.log_density
        terms.append(placed)

    by_fixed, by_sds = by_free[: len(fixed)], np.zeros(len(sds))
    by_effects, by_score = np.zeros(len(effects)), np.zeros(len(effects))
    total += add_priors(target.priors, fixed, sds, by_fixed, by_sds)
    total += add_likelihood(target.answers, fixed, effects, by_fixed, by_effects)

    for rank in range(len(terms) - 1, -1, -1):
        t = near.order[rank]
        h, own_noise = _by_group(score, starts, t), _by_group(noise, starts, t)
        by_factor, by_h, by_own_noise = pull_through_effects(
            terms[rank], h, own_noise, _by_group(by_effects, starts, t)
        )
        add_multiple(_share(by_score, starts, t, EFFECT), 1.0, by_h.ravel())
        add_multiple(_share(by_noise, starts, t, EFFECT), 1.0, by_own_noise.ravel())
        for e in range(near.bounds[t], near.bounds[t + 1]):
            by_effects[near.links[1, e]] -= near.coupling[e] * by_score[near.links[0, e]]
        own, by_own = _share(free, starts, t, FREE), _share(by_free, starts, t, FREE)
        factor, by_own_sds = _factor(state, starts, t), _share(by_sds, starts, t, SD)
        pull_through_factor(own, lkj[t], factor, by_factor, by_own_sds, by_own)
    add_dots(by_fixed, near.slopes, by_score)
    return total


@kernel
def log_density(target: Target, state: Floats, position: Floats) -> tuple[float, Floats]:
    """The log-density up to a constant, and its gradient in the position. Fills `state`."""
    size, fixed = len(target.centre), target.starts[0, FREE]
    free, by_free, gradient = target.centre.copy(), np.zeros(size), np.zeros(len(position))
    x, slopes, by_jacobian = _stretch_tails(target.tails, position)
    add_mixture(free, target.root, x)
    total, slacks, normals = put_in_order(target.ordering, free[:fixed])
    of_shares, coordinates, shares = share_out(target.priors.shares, free[:fixed])
    total += of_shares
    total += _log_given_order(target, state, free, position[size:], by_free, gradient[size:])
    pull_through_shares(target.priors.shares, coordinates, shares, by_free[:fixed])
    pull_through_order(target.ordering, slacks, normals, by_free[:fixed])
    add_dots(gradient, target.root, by_free)
    for j in range(size):
        gradient[j] = gradient[j] * slopes[j] + by_jacobian[j]
        total += math.log(slopes[j])
    return total, gradient
