"""Carries the errors of the groups' own effects into a joint array of derivatives.

The effects add to the derivatives along the parameters' directions, since they move with those, and
bring directions of their own. There may be millions of those, of which one quantity touches few.
So where the array would be too large, several directions share one *slot* with random signs.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.estimation.conditional import matrix_power
from ordfit.core.estimation.effect_errors import column_spans
from ordfit.core.likelihood.rows import Rows
from ordfit.core.prediction.jacobian import Totals
from ordfit.record.base import FitRecord

_AMPLE = 1 << 14
"""With so many slots for a column of effects, sharing them moves an error by under 1%."""
_FEWEST = 8
_STEP = 1e-3
"""Of a column's typical error."""


class OwnErrors:
    """For the groups in `codes`, with about `room` numbers to spend on each quantity."""

    def __init__(
        self, fit: FitRecord, along: Floats, codes: Sequence[Ints], room: int, averaged: bool
    ) -> None:
        from scipy.sparse import csr_array

        errors, self._effects = fit.own_errors, [effects.estimate for effects in fit.effects]
        root, rng = errors.root, np.random.default_rng(0)
        self._spans = spans = column_spans([b.shape for b in self._effects])
        self._columns = [(t, j) for t, b in enumerate(self._effects) for j in range(len(b))]
        asked = np.zeros(root.shape[0])
        for span, (t, _) in zip(spans, self._columns, strict=True):
            asked[span][codes[t][codes[t] >= 0]] = 1.0
        touched = [s.start + np.flatnonzero((asked @ abs(root))[s]) for s in spans]
        largest, most = max(map(len, touched)), min(room // len(spans), _AMPLE)
        self.joint = most >= largest or most == _AMPLE
        """Whether different quantities have the right covariance, as each has its variance."""
        most = most if self.joint else max(most, _FEWEST) if averaged else 1
        starts = np.cumsum([0, *(min(len(own), most) for own in touched)])
        slot = [
            start + np.arange(len(own)) % most for start, own in zip(starts, touched, strict=False)
        ]
        used = np.concatenate(touched)
        signs = rng.choice([-1.0, 1.0], len(used))
        slots = csr_array((signs, (used, np.concatenate(slot))), shape=(len(asked), starts[-1]))
        self._sparse, self._variances = root @ slots, errors.variances
        self._dense = [errors.moves, errors.mix @ along, np.c_[errors.shift, root @ errors.axes]]
        outside = np.eye(len(errors.variances)) - errors.axes[used].T @ errors.axes[used]
        self._axes = np.vstack([matrix_power(outside, 0.5), slots.T @ errors.axes])
        sds = np.sqrt(root.power(2).sum(axis=1))
        self._steps = [_STEP * sds[span].mean() for span in spans]
        self.size = 1 + len(self._axes)
        """The directions that it adds."""

    def _gradients(self, rows: Rows, totals: Totals, at: Callable[[list[Floats]], Floats]) -> Any:
        """(runs × outputs, effects), by moving all the groups of one column at a time."""
        from scipy.sparse import csr_array

        run = np.repeat(np.arange(len(totals.starts)), np.diff(totals.starts, append=len(rows)))
        pieces = []
        for (t, j), span, step in zip(self._columns, self._spans, self._steps, strict=True):
            sides, codes = [], rows.random[t].codes
            for side in (step, -step):
                effects = [b[None] for b in self._effects]
                effects[t] = effects[t] + side * (np.arange(effects[t].shape[1]) == j)[:, None]
                sides.append(at(effects))
            slopes = (sides[0] - sides[1]) * (totals.weights * (codes >= 0) / (2 * step or 1.0))
            quantity = run * len(slopes) + np.arange(len(slopes))[:, None]
            pieces.append((slopes, quantity, np.tile(span.start + codes.clip(0), len(slopes))))
        values, *places = (np.concatenate(part, axis=None) for part in zip(*pieces, strict=True))
        shape = len(totals.starts) * len(slopes), self._spans[-1].stop
        return csr_array((values, tuple(places)), shape=shape)

    def add(
        self, joint: Floats, rows: Rows, totals: Totals, at: Callable[[list[Floats]], Floats]
    ) -> None:
        """To a joint array whose last `size` rows are unset. `at` gives (outputs, rows)."""
        gradients, (moves, along, own) = self._gradients(rows, totals, at), self._dense
        flat, slots = joint.reshape(len(joint), -1), len(joint) - self.size + own.shape[1]
        flat[1 : -self.size] += (gradients @ moves @ along).T
        flat[-self.size : slots] = (gradients @ own).T
        flat[slots:] = (gradients @ self._sparse).T.toarray()

    def finish(self, joint: Floats) -> Floats:
        """With the slots and the axes, which overlap, turned into independent directions."""
        first, count = len(joint) - len(self._axes), len(self._variances)
        leading, slots = joint[first : first + count].copy(), joint[first + count :]
        if not self.joint:
            variance = (slots**2).sum(axis=0) + np.tensordot(self._variances - 1, leading**2, 1)
            return np.concatenate([joint[:first], np.sqrt(variance.clip(0.0))[None]])
        if count:
            joint[first : first + count] = 0.0
            joint[first:] += np.tensordot(self._axes * (np.sqrt(self._variances) - 1), leading, 1)
        return joint
