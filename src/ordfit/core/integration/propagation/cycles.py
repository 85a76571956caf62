"""What the group correction misses where several groups share the same few others.

It takes a group's rows as independent given the group's effects. But when people answer the same
two or three items, those items' effects move together under q, and so do each person's rows. Each
group's loadings B on the location are therefore stretched, until the covariances that they give its
rows add up to the true ones.

What that adds to the likelihood is small and smooth. So it is measured only where it matters, and
its slope comes from differences, which serve for as long as the nodes do.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.propagation.group_correction import GroupIntegral, Rules
from ordfit.core.integration.propagation.groupings import Grouping
from ordfit.core.integration.propagation.sites import FixedPoint, Gaussian, Propagator, each_times
from ordfit.core.integration.propagation.tilted import NO_WEIGHT
from ordfit.core.likelihood.model import LOCATION

Sums = Sequence[tuple[Grouping, Rules]]
"""Those of the group correction, each with its nodes."""

_PER_ERROR = 0.025
"""A gain of this times the rows, over the root of the effects, moves a fit by about one error."""
_LEAST_MOVE = 0.03
"""In standard errors. A slope that would move the fit less is left out, and at a tenth the gain."""
_GAIN_PER_EXCESS = 6.0
"""The gain is at most about this many times the correction, times the covariances' excess."""
_LEAST_CORRECTION, _FEW_ROWS = 1e-3, 1000
"""With less for each effect, posteriors are nearly normal, and only a small study is looked at."""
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
        counted = q.rows.weights[rows] > NO_WEIGHT
        np.add.at(
            totals, (codes, self.structure.index[:, rows]), self.a[LOCATION][:, rows] * counted
        )
        true = np.einsum("ge,ge->g", q.curvature.solve_all(totals, 1e-6), totals)
        outer = self._split(slice(None))[1][LOCATION] * counted
        by_loadings = sum(np.bincount(codes, b) ** 2 - np.bincount(codes, b * b) for b in outer)
        return np.array(
            [true - np.bincount(codes, q.h[LOCATION, LOCATION, rows] * counted), by_loadings]
        )

    def gain(self, stretch: Floats, rules: Rules) -> float:
        """What the grouping's sum gains, given each group's `stretch`."""
        before = self._posterior(rules)[0]
        self.stretch = stretch
        return self.grouping.multiple * (self._posterior(rules)[0] - before)


def _squared_stretch(covariances: Floats) -> Floats:
    return np.asarray(np.clip((covariances[0] + 1e-9) / (covariances[1] + 1e-9), *_BOUNDS))


def _integral(propagator: Propagator, q: Gaussian, grouping: Grouping) -> _Stretched:
    return _Stretched(propagator.model, grouping, q, propagator.structure, propagator.a)


def _with_other_effects(found: FixedPoint, sums: Sums) -> Sums:
    return [pair for pair in sums if len(pair[0].columns) < found.q.spread.shape[1]]


def cycle_gain(propagator: Propagator, found: FixedPoint, sums: Sums) -> float:
    """Groupings over the same effects share one stretch, so that their overlaps still cancel."""
    effects, integrals = propagator.structure.effects, []
    covariances: dict[bytes, Floats] = defaultdict(partial(np.zeros, (2, effects)))
    for grouping, rules in _with_other_effects(found, sums):
        integral = _integral(propagator, found.q, grouping)
        total = covariances[grouping.columns.tobytes()]
        np.add.at(total.T, grouping.effects[0], grouping.multiple * integral.covariances().T)
        integrals.append((integral, total, rules))
    return sum(
        integral.gain(np.sqrt(_squared_stretch(total[:, integral.grouping.effects[0]])), rules)
        for integral, total, rules in integrals
    )


def _sites(found: FixedPoint) -> int:
    return int(np.count_nonzero(found.q.rows.weights > NO_WEIGHT))


def _moving_gain(found: FixedPoint) -> float:
    """The least gain that moves a fit noticeably."""
    return float(_LEAST_MOVE * _PER_ERROR * _sites(found) / len(found.q.u) ** 0.5)


def may_gain(propagator: Propagator, found: FixedPoint, sums: Sums, value: float) -> bool:
    """Whether the gain is worth measuring, beside a log-likelihood of this `value`."""
    effects, own = (
        len(found.q.u),
        [g for g, _ in _with_other_effects(found, sums) if g.multiple > 0],
    )
    finest = max(own, key=lambda grouping: grouping.effects.shape[1], default=None)
    if finest is None or finest.effects.shape[1] * effects > _MOST_VALUES:
        return False
    correction = abs(value - found.value)
    if _sites(found) > _FEW_ROWS and not correction > _LEAST_CORRECTION * effects:
        return False
    sample = _integral(propagator, found.q, finest.part(slice(0, _SAMPLE)))
    excess = np.abs(_squared_stretch(sample.covariances()) - 1).mean()
    return bool(_GAIN_PER_EXCESS * excess * correction > _moving_gain(found) / 10)


def gain_slope(
    propagator_at: Callable[[Floats], Propagator],
    parameters: Floats,
    found: FixedPoint,
    sums: Sums,
    gain: float,
) -> Floats:
    """At the `parameters` where the sites were `found`. Zeros if it is negligible or unknown."""
    gains, nothing = [], np.zeros(len(parameters))
    if abs(gain) < _moving_gain(found):
        return nothing
    for moved in parameters + _STEP * np.eye(1 + len(parameters), len(parameters), -1):
        near = replace(propagator_at(moved), tolerance=_SITES)
        if (there := near.converge(found.q.sites, found.rule)) is None:
            return nothing
        gains.append(cycle_gain(near, there, sums))
    return np.subtract(gains[1:], gains[0]) / _STEP if np.isfinite(gains).all() else nothing
