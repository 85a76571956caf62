"""The test and interval of monotonic effects, whose steps are estimated under an order.

Both start from the steps as they would be without the order, since only those are normal. Their
covariance and degrees of freedom are whatever the fit's uncertainty gives.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.cones import MOST_EFFECTS, ChiBar, best_distance, chi_bar, nearest, whitener
from ordfit.core.small_sample.freedom import Reference
from ordfit.uncertainty.base import ParameterFunction, Uncertainty, WaldTest

_STIFFNESS = 1e4
"""Of the penalty that holds the steps to a total, in units of the total's own precision."""


def chosen_parameters(places: Sequence[int] | slice) -> ParameterFunction:
    """Some of the parameters, as a function of all."""
    at = places if isinstance(places, slice) else list(places)
    return ParameterFunction(lambda v: v[:, at], lambda _, along: along[at], lambda m: m[at])


@dataclass(frozen=True, eq=False)
class Steps:
    """Normal estimates of the steps of one or more effects, each of which is monotonic."""

    values: Floats
    root: Floats
    sizes: Sequence[int]
    """How many steps each effect has."""
    reference: Reference
    """For all the steps at once."""

    @classmethod
    def under(
        cls, known: Uncertainty, values: Floats, root: Floats, sizes: Sequence[int]
    ) -> "Steps":
        shrink, df = known.f_reference(root) if np.isfinite(root).all() else (1.0, np.nan)
        return cls(values, root, sizes, Reference(df, shrink))

    @classmethod
    def of(cls, known: Uncertainty, parameters: Floats, places: Sequence[int]) -> "Steps":
        """The one effect whose steps are the parameters at `places`."""
        root = known.root_of(known.propagate(parameters, chosen_parameters(places)))
        return cls.under(known, known.released(parameters)[list(places)], root, [len(places)])

    @cached_property
    def _white(self) -> Floats | None:
        usable = np.isfinite(self.values).all() and not np.isnan(self.reference.df)
        return whitener(self.root) if usable else None

    @cached_property
    def law(self) -> ChiBar | None:
        """None where it is unknown or too dear. The steps are then tested as a factor's."""
        if self._white is None or len(self.sizes) > MOST_EFFECTS:
            return None
        return chi_bar(self._white, self.sizes)

    @cached_property
    def statistic(self) -> float:
        """Wald's statistic for no effect, less the part that goes against the order."""
        if self._white is None:
            return np.nan
        point = self._white @ self.values
        lost = 0.0 if self.law is None else best_distance(self._white, point, self.sizes)
        return max(float(point @ point) - lost, 0.0)

    def _p_value(self, statistic: float) -> float:
        return self.reference._replace(law=self.law).wald_p_value(statistic, len(self.values))

    @cached_property
    def test(self) -> WaldTest:
        """Of no effect, against one in either direction."""
        p_value = self._p_value(self.statistic)
        return WaldTest(self.statistic, len(self.values), self.reference.df, p_value)

    def _with_total(self, total: float) -> tuple[Floats, float]:
        """The sizes of the nearest steps of one sign with this sum, and their distance."""
        assert self._white is not None
        weight = _STIFFNESS / np.linalg.norm(self.root.sum(axis=0))
        cone, point = self._white * np.copysign(1.0, total), self._white @ self.values
        penalised = np.vstack([cone, np.full(len(point), weight)])
        sizes = nearest(penalised, np.append(point, weight * abs(total)))[0]
        return sizes, float(((cone @ sizes - point) ** 2).sum())

    @cached_property
    def ordered(self) -> Floats:
        """Of one effect: the nearest steps that share a sign."""
        if self._white is None:
            return np.full(len(self.values), np.nan)
        point = self._white @ self.values
        (up, above), (down, below) = (nearest(sign * self._white, point) for sign in (1, -1))
        return up if above <= below else -down

    @property
    def total(self) -> float:
        return float(self.ordered.sum())

    def interval(self, tail: float, df: float) -> tuple[Floats, Floats]:
        """Of one effect's total: its ends, and how many times the usual statistic each one takes.

        It holds the totals that the statistic does not reject. An order pushes the end levels
        outward wherever their neighbours are about equal to them. So toward zero the critical value
        grows from the usual one, by t on `df`, to that of the test, as the end steps shrink within
        their errors. At zero it is the test's, so the two agree. Simulation chose the rate.
        """
        from scipy.optimize import brentq

        if np.isnan(self.test.p_value) or np.isnan(df):
            return np.full(2, np.nan), np.ones(2)
        usual = strict = float(special.stdtrit(df, tail)) ** 2
        while self._p_value(strict) > 2 * tail:
            strict *= 2
        strict = brentq(lambda t: self._p_value(t) - 2 * tail, 0.0, strict, xtol=1e-9)
        least, errors = self._with_total(self.total)[1], np.linalg.norm(self.root, axis=1)
        error, side = float(np.linalg.norm(self.root.sum(axis=0))), np.copysign(1.0, self.total)

        def critical(sizes: Floats, inward: bool) -> float:
            tied = float(np.exp(-2 * sizes / errors)[[0, -1]].mean())
            return usual + inward * (strict - usual) * tied

        def excess(total: float, inward: bool) -> float:
            sizes, distance = self._with_total(total)
            return distance - least - critical(sizes, inward)

        def end(inside: float, way: float, inward: bool) -> float:
            reach = error
            while excess(inside + way * reach, inward) < 0:
                reach *= 2
            return float(brentq(excess, inside, inside + way * reach, (inward,), 1e-9 * error))

        if excess(0.0, True) > 0:
            inner = float(brentq(excess, 0.0, self.total, (True,), 1e-9 * error))
        else:
            inner = end(0.0, -side, True)
        ends = np.array([inner, end(self.total, side, False)])
        factors = np.array([critical(self._with_total(inner)[0], True) / usual, 1.0])
        return ends[:: int(side)], factors[:: int(side)]
