"""What the group correction misses where several groups share the same few others.

It takes a group's rows as independent given the group's effects. But when people answer the same
two or three items, those items' effects move together under q, and so do each person's rows. Each
group's loadings B on the location are therefore stretched, until the covariances that they give its
rows add up to the true ones.

What that adds to the likelihood is small and smooth. So it is measured only where it matters, and
is extended linearly, with a slope from differences.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.propagation.group_correction import GroupIntegral, Rules
from ordfit.core.integration.propagation.groupings import Grouping
from ordfit.core.integration.propagation.sites import FixedPoint, Gaussian, Propagator, each_times
from ordfit.core.likelihood.model import LOCATION

_PER_ERROR = 0.025
"""A gain of this times the rows, over the root of the effects, moves a fit by about one error."""
_LEAST_MOVE, _LEAST_GAIN = 0.03, 0.05
"""In standard errors and in the log-likelihood. What is smaller is left out."""
_GAIN_PER_EXCESS = 6.0
"""The gain is at most about this many times the correction, times the covariances' excess."""
_LEAST_CORRECTION = 1e-3
"""For each effect. Below it the posteriors are so nearly normal that nothing is looked at."""
_SAMPLE = 32
"""The groups on which the excess is judged."""
_MOST_VALUES = 1 << 25
"""Groups times effects. In a larger design that is all connected, the gain is left out."""
_BOUNDS = (0.25, 4.0)
"""On the square of a stretch."""
_MOST_TAKEN = 0.95
"""Of the variance that a group's effects leave to a row."""
_STEP, _SITES = 0.01, 1e-3
"""The step of the differences in whitened parameters, and the tolerance of their sites."""


class Gain(NamedTuple):
    value: float
    slope: Floats


class _Stretched(GroupIntegral):
    stretch: Floats | None = None

    def _split(self, block: slice) -> tuple[Floats, Floats, Floats]:
        whitening, outer, left = super()._split(block)
        if self.stretch is None:
            return whitening, outer, left
        # A row's variance stays what it is, so B can take no more than is left.
        room = left[LOCATION, LOCATION] / (np.square(outer[LOCATION]).sum(axis=0) + 1e-300)
        most = np.sqrt(1.0 + _MOST_TAKEN * np.maximum(room, 0.0))
        left += each_times(outer, outer.swapaxes(0, 1))
        outer[LOCATION] *= np.minimum(self.stretch.take(self.grouping.codes[block]), most)
        left -= each_times(outer, outer.swapaxes(0, 1))
        sds = np.sqrt(np.maximum(np.einsum("ppi->pi", left), 0.0))
        return whitening, outer, np.clip(left, -sds[:, None] * sds, sds[:, None] * sds)

    def covariances(self) -> Floats:
        """(2, groups): the sum of the covariances between a group's rows, under q and by B."""
        q, codes, rows = self.q, self.grouping.codes, self._rows(slice(None))
        totals = np.zeros((self.whitening.shape[2], self.structure.effects))
        np.add.at(totals, (codes, self.structure.index[:, rows]), self.a[LOCATION][:, rows])
        true = np.einsum("ge,ge->g", q.curvature.solve_all(totals, 1e-6), totals)
        outer = self._split(slice(None))[1][LOCATION]
        by_loadings = sum(np.bincount(codes, b) ** 2 - np.bincount(codes, b * b) for b in outer)
        return np.array([true - np.bincount(codes, q.h[LOCATION, LOCATION, rows]), by_loadings])

    def gain(self, stretch: Floats, rules: Rules) -> float:
        """What the grouping's sum gains, given each group's `stretch`."""
        before = self._posterior(rules)[0]
        self.stretch = stretch
        return self.grouping.multiple * (self._posterior(rules)[0] - before)


def _squared_stretch(covariances: Floats) -> Floats:
    return np.asarray(np.clip((covariances[0] + 1e-9) / (covariances[1] + 1e-9), *_BOUNDS))


def _integral(propagator: Propagator, q: Gaussian, grouping: Grouping) -> _Stretched:
    return _Stretched(propagator.model, grouping, q, propagator.structure, propagator.a)


def _gain(propagator: Propagator, q: Gaussian, sums: Sequence[tuple[Grouping, Rules]]) -> float:
    """Groupings over the same effects share one stretch, so that overlaps still cancel."""
    effects, integrals = propagator.structure.effects, []
    covariances: dict[bytes, Floats] = defaultdict(partial(np.zeros, (2, effects)))
    for grouping, rules in sums:
        integral, total = (
            _integral(propagator, q, grouping),
            covariances[grouping.columns.tobytes()],
        )
        np.add.at(total.T, grouping.effects[0], grouping.multiple * integral.covariances().T)
        integrals.append((integral, total, rules))
    return sum(
        integral.gain(np.sqrt(_squared_stretch(total[:, integral.grouping.effects[0]])), rules)
        for integral, total, rules in integrals
    )


def cycle_gain(
    propagator_at: Callable[[Floats], Propagator],
    parameters: Floats,
    found: FixedPoint,
    sums: Sequence[tuple[Grouping, Rules]],
    value: float,
) -> Gain | None:
    """At the `parameters` where the sites were `found`. None where it would change nothing.

    `sums` are those of the group correction, and `value` is the log-likelihood with them.
    """
    effects, width = len(found.q.u), found.q.spread.shape[1]
    moving = _LEAST_MOVE * _PER_ERROR * len(found.totals) / effects**0.5
    sums = [pair for pair in sums if len(pair[0].columns) < width]
    groups = max((grouping.effects.shape[1] for grouping, _ in sums), default=np.inf)
    if groups * effects > _MOST_VALUES:
        return None
    if not abs(correction := value - found.value) > _LEAST_CORRECTION * effects:
        return None
    propagator = propagator_at(parameters)
    finest = max(
        (grouping for grouping, _ in sums if grouping.multiple > 0),
        key=lambda g: g.effects.shape[1],
    )
    sample = _integral(propagator, found.q, finest.part(slice(0, _SAMPLE)))
    excess = np.abs(_squared_stretch(sample.covariances()) - 1).mean()
    if not _GAIN_PER_EXCESS * excess * abs(correction) > min(moving, _LEAST_GAIN):
        return None
    if not abs(gain := _gain(propagator, found.q, sums)) < abs(correction):
        return None  # It refines the correction, and means nothing if it outweighs that.
    if abs(gain) < moving:
        return Gain(gain, np.zeros(len(parameters)))
    gains = []
    for moved in parameters + _STEP * np.eye(1 + len(parameters), len(parameters), -1):
        near = replace(propagator_at(moved), tolerance=_SITES)
        if (there := near.converge(found.q.sites, found.rule)) is None:
            return None
        gains.append(_gain(near, there.q, sums))
    return (
        Gain(gains[0], (np.array(gains[1:]) - gains[0]) / _STEP)
        if np.isfinite(gains).all()
        else None
    )
