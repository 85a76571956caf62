"""Intervals for ranks that hold for all rows at once.

A row's best rank is one more than the number of rows that are surely above it, and its worst
follows from those surely below. Sure means that their difference exceeds a critical number of its
standard errors.
"""

import numpy as np
from scipy import special

from ordfit.arrays import Floats
from ordfit.uncertainty.base import Uncertainty
from ordfit.uncertainty.scales import DIFFERENCE, Scale


def _unbounded(known: Uncertainty, joint: Floats, scale: Scale) -> Floats:
    """On the log or logit scale of their range, where differences are nearer to normal.

    Ranks are the same on any scale. A mean score's error shrinks toward the ends of its range,
    which would set the extreme rows apart too often.
    """
    low, high = scale.low, scale.high
    if np.isinf(low):
        return joint
    moved = known.apply(lambda x: np.log((x - low) / (high - x if high < np.inf else 1)), joint)
    return moved if np.isfinite(moved).all() else joint


def _leads(known: Uncertainty, joint: Floats) -> Floats:
    """(rows, rows): by how many standard errors each column's row is above each row."""
    estimates, root = known.estimates(joint), known.root_of(joint)
    root = root - root.mean(axis=0)
    errors = root @ root.T
    own = errors.diagonal().copy()
    errors *= -2
    errors += own
    errors += own[:, None]
    # The floor keeps rounding from ordering rows that are the same.
    floor = max(1e-12 * own.max(), (1e-9 * np.abs(estimates).max()) ** 2, 1e-300)
    np.sqrt(errors.clip(floor, out=errors), out=errors)
    return np.asarray(np.divide(estimates - estimates[:, None], errors, out=errors))


def _credible_critical(leads: Floats, draws: Floats, level: float) -> float:
    """The least critical value whose intervals hold all the ranks in `level` of the draws."""
    places = (-draws).argsort(axis=1).argsort(axis=1)
    needed = np.abs(np.sort(-leads, axis=1))[np.arange(len(leads)), places]
    return float(np.quantile(needed.max(axis=1), level, method="higher"))


@np.errstate(all="ignore")
def rank_limits(
    known: Uncertainty, joint: Floats, scale: Scale, level: float, pair_tail: float
) -> Floats:
    """(2, rows): the best and worst rank of each quantity. All must have finite errors.

    `pair_tail` is the tail that makes the intervals of all the pairs hold together.
    """
    joint = _unbounded(known, joint, scale)
    leads, draws = _leads(known, joint), known.draws(joint)
    critical: float | Floats
    if draws is not None and not known.has_tests:
        critical = _credible_critical(leads, draws, level)
    else:  # A pair takes the lesser df of its two rows' distances from the mean.
        df = known.summarise(joint - joint.mean(axis=1)[:, None], DIFFERENCE, pair_tail)["df"]
        each = np.nan_to_num(-special.stdtrit(df, pair_tail), nan=np.inf)
        critical = np.maximum.outer(each, each)
    above = leads > critical
    return np.array([1.0 + above.sum(axis=1), len(above) - above.sum(axis=0)])
