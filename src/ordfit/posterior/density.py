"""The log posterior density in the sampler's coordinates, with its gradient.

A *position* is x followed by the noise ε of each group effect. `centre + x · root` gives the *free*
parameters: the fixed ones before their cuts are put in order, then each term's coordinates of Λ.
A *state* is the whitened parameters in the model's layout, followed by the effects b.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.compiled import kernel, part
from ordfit.likelihood.model import Model, Rows
from ordfit.posterior.effects import place_effects, pull_through_effects
from ordfit.posterior.factors import fill_factor, pull_through_factor
from ordfit.posterior.ordering import Ordering, pull_through_order, put_in_order
from ordfit.posterior.priors import Priors, add_priors
from ordfit.posterior.products import add_dots, add_mixture, add_multiple
from ordfit.posterior.rows import Answers, add_likelihood

SD, FREE, FACTOR, EFFECT, INFORMATION = range(5)
"""The columns of `Target.starts`."""


class Linearised(NamedTuple):
    """What the rows say about the effects near the mode, as `effects.py` uses it."""

    information: Floats
    """Each term's W as (width, width, groups), one after another."""
    pull: Floats
    """(effects,): h where the fixed parameters are zero."""
    slopes: Floats
    """(fixed, effects): the derivatives of h."""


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
    sizes = [(0, model.layout.fixed, model.layout.fixed, 0, 0)]
    for (width, correlated), groups in zip(model.random, rows.random, strict=True):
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


@kernel
def log_density(target: Target, state: Floats, position: Floats) -> tuple[float, Floats]:
    """The log-density up to a constant, and its gradient in the position. Fills `state`."""
    starts, (information, pull, slopes), lkj = target.starts, target.linearised, target.priors.lkj
    free, pull = target.centre.copy(), pull.copy()
    add_mixture(free, target.root, position)
    fixed, noise = free[: starts[0, FREE]], position[len(free) :]
    total, slacks, normals = put_in_order(target.ordering, fixed)
    add_mixture(pull, slopes, fixed)
    state.fill(0.0)
    add_multiple(state[: len(fixed)], 1.0, fixed)
    effects, sds, terms = state[starts[-1, FACTOR] :], np.empty(starts[-1, SD]), []
    for t in range(len(lkj)):
        own, own_sds = _share(free, starts, t, FREE), _share(sds, starts, t, SD)
        width, h = len(own_sds), _by_group(pull, starts, t)
        for j in range(width):
            own_sds[j] = math.exp(own[j])
        factor = _share(state, starts, t, FACTOR).reshape((width, width))
        total += fill_factor(own, lkj[t], factor)
        w = _share(information, starts, t, INFORMATION).reshape((width, width, h.shape[2]))
        placed = place_effects(factor, w, h, _by_group(noise, starts, t))
        add_multiple(_share(effects, starts, t, EFFECT), 1.0, placed.b.ravel())
        total += placed.log_density
        terms.append((factor, placed))

    by_free, by_sds, by_effects = np.zeros(len(free)), np.zeros(len(sds)), np.zeros(len(effects))
    by_fixed, by_pull = by_free[: len(fixed)], np.zeros(len(effects))
    total += add_priors(target.priors, fixed, sds, by_fixed, by_sds)
    total += add_likelihood(target.answers, fixed, effects, by_fixed, by_effects)

    gradient = np.zeros(len(position))
    for t in range(len(lkj)):
        factor, placed = terms[t]
        h, by_b = _by_group(pull, starts, t), _by_group(by_effects, starts, t)
        by_factor, by_h, by_noise = pull_through_effects(
            placed, h, _by_group(noise, starts, t), by_b
        )
        add_multiple(_share(by_pull, starts, t, EFFECT), 1.0, by_h.ravel())
        add_multiple(_share(gradient[len(free) :], starts, t, EFFECT), 1.0, by_noise.ravel())
        own, by_own = _share(free, starts, t, FREE), _share(by_free, starts, t, FREE)
        pull_through_factor(own, lkj[t], factor, by_factor, _share(by_sds, starts, t, SD), by_own)
    add_dots(by_fixed, slopes, by_pull)
    pull_through_order(target.ordering, slacks, normals, by_fixed)
    add_dots(gradient, target.root, by_free)
    return total, gradient
