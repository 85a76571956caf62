"""Uncertainty from draws of the parameters: a posterior's, or a bootstrap's replicates.

After the estimates, a joint array holds the values under each draw, and then at a short step from
the estimates along each flat direction.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Bools, Floats
from ordfit.errors import listing
from ordfit.uncertainty.base import Figures, ParameterFunction, Uncertainty, where_estimable
from ordfit.uncertainty.delta import LargeSample
from ordfit.uncertainty.scales import Scale

_STEP = 1e-5
_DIVERGENT_SDS = 4.0
"""A quantity diverges in a replicate if its diverging parameters move it by so many of its SDs."""
_FEWEST_REGULAR = 5
"""Replicates without divergence, from which such an SD can be judged."""


def _equal_tailed(draws: Floats, tail: float) -> Floats:
    """(2, quantities): quantiles of (draws, quantities). Infinite draws count, and NaN do not."""
    ordered = draws.T.copy()
    ordered.sort(axis=1)
    counts, gapped = np.full(len(ordered), len(draws)), np.isnan(ordered[:, -1])
    counts[gapped] -= np.isnan(ordered[gapped]).sum(axis=1)
    places, rows = np.outer([tail, 1 - tail], (counts - 1).clip(0)), np.arange(len(ordered))
    below, above = (ordered[rows, side(places).astype(int)] for side in (np.floor, np.ceil))
    between = below + (places % 1) * (above - below)
    return np.asarray(np.where(np.isinf(below) | (places % 1 == 0), below, between))


def _shortest(draws: Floats, tail: float) -> Floats:
    """(2, quantities): the narrowest interval that leaves out twice `tail` of the draws."""
    ordered, span = np.sort(draws, axis=0), int((1 - 2 * tail + 1e-12) * len(draws))
    span = min(span, len(draws) - 1)
    first = (ordered[span:] - ordered[: len(draws) - span]).argmin(axis=0)
    return np.take_along_axis(ordered, np.array([first, first + span]), axis=0)


def _deviations(draws: Floats, used: Bools) -> Floats:
    """The `used` draws less their mean, scaled so that their squares add up to their variance."""
    counts, values = used.sum(axis=0), np.where(used, draws, 0.0)
    counts = np.where(counts > 1, counts, np.nan)
    return np.asarray((values - values.sum(axis=0) / counts) * used / np.sqrt(counts - 1))


@dataclass(frozen=True, eq=False, kw_only=True)
class Drawn(Uncertainty):
    parameters: Floats
    """(draws, parameters), on the user's scale."""

    @property
    def draw_count(self) -> int:
        return len(self.parameters)

    def vectors(self, parameters: Floats, anchored: slice | None = None) -> Floats:
        steps = _STEP * self.flat.T.reshape(-1, len(parameters))
        return np.vstack([parameters, self.parameters, parameters + steps])

    def draws(self, joint: Floats) -> Floats:
        return joint[1 : 1 + self.draw_count]

    def root_of(self, joint: Floats) -> Floats:
        draws = self.draws(joint)
        return _deviations(draws, np.isfinite(draws)).T


@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior(Drawn):
    """Means, SDs and equal-tailed intervals of a posterior's draws."""

    has_tests = False
    intervals = ("quantile", "hdi")
    error_name = "posterior SD"
    headings: ClassVar[dict[str, str]] = {"std_error": "SD", "interval": "CrI"}

    effects: tuple[Floats, ...] = ()
    """For each random term, b as (draws, width, groups)."""

    def group_effects(self, estimates: Sequence[Floats]) -> list[Floats]:
        return [np.vstack(b) for b in zip(estimates, self.effects, strict=False)] or list(estimates)

    def predictive(self, parameters: Floats, effects: list[Floats]) -> tuple[Floats, list[Floats]]:
        return self.parameters, list(self.effects) or effects

    def with_groups_in(self, orders: Sequence[NDArray[np.intp]]) -> Self:
        pairs = zip(self.effects, orders, strict=False)
        return replace(self, effects=tuple(b[..., order] for b, order in pairs))

    def estimates(self, joint: Floats) -> Floats:
        return np.asarray(self.draws(joint).mean(axis=0))

    def thinned(self, count: int) -> Self:
        kept = slice(None, None, max(1, self.draw_count // count))
        effects = tuple(b[kept] for b in self.effects)
        return replace(self, parameters=self.parameters[kept], effects=effects)

    def _figures(self, joint: Floats, scale: Scale, tail: float, interval: str) -> Figures:
        draws = self.draws(joint)
        figures = {"estimate": self.estimates(joint), "std_error": draws.std(axis=0, ddof=1)}
        ends = _shortest if interval == "hdi" else _equal_tailed
        figures["conf_low"], figures["conf_high"] = ends(draws, tail)
        if scale.null is not None:
            sides = (draws > scale.null).mean(axis=0), (draws < scale.null).mean(axis=0)
            figures["p_direction"] = np.maximum(*sides)
        return figures

    def support(self, joint: Floats, scale: Scale, low: float, high: float) -> Figures:
        draws = self.draws(joint)
        inside = np.where(np.isnan(draws), np.nan, (low < draws) & (draws < high))
        return {"probability": inside.mean(axis=0)}

    def interval_note(self, level: float) -> str:
        draws = f"{self.draw_count:,} posterior draws"
        return f"Means, SDs and central {100 * level:.4g}% intervals of {draws}."

    def summary_notes(self, joint: Floats, names: Sequence[str]) -> list[str]:
        return [
            "Estimates are the means of the draws, with their SDs and equal-tailed intervals. "
            "P(direction) is the probability of the more likely sign."
        ]

    def description(self) -> list[str]:
        return ["means of the draws with equal-tailed credible intervals"]


@dataclass(frozen=True, eq=False, kw_only=True)
class _BootstrapCovariance(LargeSample):
    @property
    def _method(self) -> str:
        return "the delta method, with the bootstrap's covariance"


@dataclass(frozen=True, eq=False, kw_only=True)
class Bootstrap(Drawn):
    """The fit's own estimates, with the SDs and percentile intervals of bootstrap draws.

    Separation or an empty end category makes parameters diverge in some replicates. A quantity that
    diverges with them is infinite there: it counts in intervals, but not in errors. To find those,
    a joint array ends with each such replicate moved a short step further.
    """

    intervals = ("quantile", "wald")

    method: str
    """"parametric" or "cluster"."""
    estimability: Floats
    """(draws, parameters): 0, ±∞ or NaN in each replicate. 0 where the fit has no estimate."""
    failed: int = 0
    """The replicates that gave no estimate, and are not among the draws."""
    df: float = np.inf
    """Of the t distribution to which the draws of a cluster bootstrap were stretched."""
    widening: float = 1.0
    """How much that raised their SD, which standard errors leave out."""

    def root_of(self, joint: Floats) -> Floats:
        return super().root_of(joint) / self.widening

    def f_reference(self, root: Floats) -> tuple[float, float]:
        """Hotelling's, as for any covariance from few clusters."""
        left = self.df - len(root) + 1
        return (1.0, left) if np.isinf(left) else (left / self.df, left if left > 0 else np.nan)

    @cached_property
    def _irregular(self) -> Bools:
        return np.asarray(self.estimability.any(axis=1))

    def vectors(self, parameters: Floats, anchored: slice | None = None) -> Floats:
        vectors, diverging = super().vectors(parameters), self.estimability != 0
        draws = self.draws(vectors)
        if anchored is not None:
            self._anchor(draws[:, anchored], parameters[anchored], anchored)
            lost = np.isinf(self.estimability[:, anchored])
            diverging[~lost.all(axis=1), anchored] &= ~lost[~lost.all(axis=1)]
        further = draws + _STEP * diverging * (draws - parameters)
        return np.vstack([vectors, further[self._irregular]])

    def _anchor(self, cuts: Floats, fitted: Floats, place: slice) -> None:
        """Put each lost end cut as far from its neighbour as it is in any draw that keeps both.

        A category that nobody chose is rarer than one that somebody did, but not infinitely so.
        """
        finite = ~np.isinf(self.estimability[:, place])
        gaps = np.where(finite[:, 1:] & finite[:, :-1], np.diff(cuts, axis=1), 0.0)
        widest = np.append(0.0, np.maximum(gaps.max(axis=0), np.diff(fitted)).cumsum())
        for d in np.flatnonzero(finite.any(axis=1) & ~finite.all(axis=1)):
            nearest = np.arange(len(fitted)).clip(*np.flatnonzero(finite[d])[[0, -1]])
            cuts[d] = cuts[d, nearest] + (widest - widest[nearest])

    def with_derivatives(self, parameters: Floats) -> Uncertainty:
        deviations = np.nan_to_num(_deviations(self.parameters, self.estimability == 0))
        flat = self.flat.reshape(len(parameters), -1)
        return _BootstrapCovariance(root=np.linalg.qr(deviations)[1].T, flat=flat)

    def propagate(self, parameters: Floats, function: ParameterFunction) -> Floats:
        joint = super().propagate(parameters, function)
        for d in np.flatnonzero(self._irregular):
            if function.estimability is not None:
                joint[1 + d] += function.estimability(self.estimability[d])
        return joint

    def apply(self, function: Callable[..., Any], *joints: Floats) -> Floats:
        """What a regular replicate leaves undefined, such as log(−1), has no interval."""
        joint = super().apply(function, *joints).copy()
        draws = self.draws(joint)
        draws[:, np.isnan(draws[~self._irregular]).any(axis=0)] = np.nan
        return joint

    def thinned(self, count: int) -> Self:
        kept = slice(None, None, max(1, self.draw_count // count))
        return replace(self, parameters=self.parameters[kept], estimability=self.estimability[kept])

    def _with_divergence(self, joint: Floats, scale: Scale) -> Floats:
        """The draws, at the end of `scale` wherever they diverge."""
        draws, count = self.draws(joint), int(self._irregular.sum())
        if not count or len(draws) - count < _FEWEST_REGULAR or np.isfinite(scale.high):
            return draws
        draws, own = draws.copy(), draws[self._irregular]
        moved = (scale.transformed(joint[-count:]) - scale.transformed(own)) / _STEP
        sd = scale.transformed(draws[~self._irregular]).std(axis=0, ddof=1)
        diverges = np.isfinite(moved) & (np.abs(moved) > _DIVERGENT_SDS * sd)
        draws[self._irregular] = np.where(diverges, np.where(moved > 0, scale.high, scale.low), own)
        return draws

    def _figures(self, joint: Floats, scale: Scale, tail: float, interval: str) -> Figures:
        draws, df = self._with_divergence(joint, scale), np.full(joint.shape[1], self.df)
        tested = scale.transformed(draws) if scale.transform == "log" else draws
        used, along_flat = np.isfinite(tested), joint[1 + len(draws) :][: self.flat.shape[1]]
        estimate, error = where_estimable(
            joint[0],
            np.linalg.norm(_deviations(draws, used), axis=0) / self.widening,
            np.linalg.norm(along_flat - joint[0], axis=0) / _STEP,
        )
        shift = None
        if self.release is not None:  # The replicates are free of any order, and centred so.
            shift = np.where(used, draws, 0.0).sum(axis=0) / used.sum(axis=0) - estimate
        figures = {"estimate": estimate, "std_error": error}
        figures["conf_low"], figures["conf_high"] = (
            scale.wald_interval(estimate, error, df, tail, shift)
            if interval == "wald"
            else _equal_tailed(draws, tail)
        )
        if scale.null is not None:
            spread = (
                scale.transformed_error(estimate, error)
                if tested is draws
                else np.linalg.norm(_deviations(tested, used), axis=0) / self.widening
            )
            figures["p_value"] = scale.p_value(estimate, spread, df, shift)
        return figures | {"df": df}

    def interval_note(self, level: float) -> str:
        draws = f"{self.draw_count:,} {self.method} bootstrap draws"
        return f"Standard errors and {100 * level:.4g}% percentile intervals from {draws}."

    def test_notes(self) -> list[str]:
        return [f"The covariance is that of the {self.method} bootstrap."]

    @property
    def _run(self) -> str:
        count = f"{self.draw_count + self.failed:,} replicates, of which {self.failed:,} failed"
        return f"{self.method} bootstrap, {count}"

    def summary_facts(self) -> list[tuple[str, str]]:
        return [("Uncertainty", self._run)]

    def summary_notes(self, joint: Floats, names: Sequence[str]) -> list[str]:
        notes = ["Standard errors are the SDs of the draws, and intervals their quantiles."]
        if np.isfinite(self.df):
            notes.append("The draws are stretched to t on df, which the errors leave out.")
        if (infinite := np.isinf(self.draws(joint))).any():
            which = listing(names[j] for j in np.flatnonzero(infinite.any(axis=0)).tolist())
            notes.append(
                f"In {infinite.any(axis=1).sum():,} replicates, an empty end category or "
                f"separation made an estimate infinite ({which}). Such values count in intervals, "
                "but not in standard errors."
            )
        return notes

    def description(self) -> list[str]:
        return [f"{self.method} bootstrap errors and intervals"]

    def methods_sentence(self, errors: str) -> str:
        return f"Errors and 95% percentile intervals are from the {self._run}."
