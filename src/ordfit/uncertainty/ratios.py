"""Fieller's interval and test for a ratio whose two parts may have either sign."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ordfit.arrays import Floats
from ordfit.uncertainty.base import Figures, Uncertainty
from ordfit.uncertainty.scales import DIFFERENCE


class Ratio(NamedTuple):
    """Of two joint arrays, each of one quantity."""

    known: Uncertainty
    above: Floats
    below: Floats

    def figures(self, tail: float, null: float) -> Figures:
        """The interval holds each r for which `above` − r · `below` may be zero."""
        known, parts = self.known, np.hstack([self.above, self.below])
        figures = known.summarise(known.apply(np.divide, self.above, self.below), DIFFERENCE, tail)
        if not known.has_tests:
            return figures
        root, estimates = known.root_of(parts), known.estimates(parts)
        critical = special.stdtrit(figures["df"][0], tail)
        (c, b), (_, a) = np.outer(estimates, estimates) - critical**2 * root @ root.T
        ways = np.array([[-1.0], [1.0]])
        ends = ways * np.inf if a <= 0 else (b + ways * np.sqrt(np.maximum(b * b - a * c, 0))) / a
        tested = known.summarise(self.above - null * self.below, DIFFERENCE, tail)
        return figures | {"conf_low": ends[0], "conf_high": ends[1], "p_value": tested["p_value"]}
