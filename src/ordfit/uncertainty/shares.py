"""The interval of an observed share."""

import numpy as np
from scipy import special

from ordfit.arrays import Floats


def wilson_interval(share: Floats, size: Floats | int, tail: float) -> Floats:
    """(2, shares): Wilson's limits for shares of `size` trials, with `tail` beyond each."""
    pull = special.ndtri(1 - tail) ** 2 / size
    reach = np.sqrt(pull * (share * (1 - share)).clip(0) + pull**2 / 4)
    limits = (share + pull / 2 + np.array([-reach, reach])) / (1 + pull)
    return np.asarray(limits.round(12).clip(0, 1))
