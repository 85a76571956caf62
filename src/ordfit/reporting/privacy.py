"""Keeps each participant's own values off the report.

A number from the data is shown only if several rows share it. Any other gives way to a round one
that lies well inside the data, so that no edge, end or quartile is somebody's value.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from ordfit.arrays import Bools, Floats, Ints
from ordfit.data import Response, label
from ordfit.effects.predictors import Predictors
from ordfit.fitting.fit import Fit
from ordfit.formulas import Design
from ordfit.messages import Message, as_caution

SHARED = 5
"""The rows that must share a value before it is shown, and that lie beyond any other shown."""
MOST_ANSWERS = 25


@dataclass(frozen=True, eq=False)
class ValueCounts:
    """A column's distinct values in rising order, and how many observations have each."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, column: Floats, counts: Floats | None = None) -> "ValueCounts":
        values, codes = np.unique(column, return_inverse=True)
        return cls(values, np.bincount(codes, counts).astype(float))

    @property
    def shared(self) -> Floats:
        """The values that enough rows share to be shown. Those of a 0/1 column always are."""
        if self.values.tolist() == [0, 1]:
            return self.values
        return self.values[self.counts >= SHARED]

    def rounded(self, wanted: object) -> Floats:
        """The nearest numbers to `wanted` that may be shown: sorted, and without repeats."""
        shared, total, wished = self.shared, self.counts.cumsum(), np.asarray(wanted, dtype=float)
        if len(shared) == len(self.values):
            low, high = self.values[[0, -1]]
        elif total[-1] < 2 * SHARED:
            return np.empty(0)
        else:
            low, high = self.values[np.searchsorted(total, [SHARED, total[-1] - SHARED + 1])]
        wished = wished.clip(low, high)
        width = np.ptp(self.values[np.searchsorted(total, total[-1] * np.array([0.25, 0.75]))])
        if not (width := min(width, high - low) or high - low):
            return np.intersect1d(wished, shared)
        digits = -int(np.floor(np.log10(width / 3)))
        step = 10.0**-digits
        inward = np.round(wished / step).clip(np.ceil(low / step), np.floor(high / step))
        return np.unique(np.where(np.isin(wished, shared), wished, np.round(inward * step, digits)))

    def quantiles(self, shares: object) -> Floats:
        total = self.counts.cumsum()
        return self.rounded(self.values[np.searchsorted(total, total[-1] * np.asarray(shares))])

    def bands(self, column: Floats, count: int) -> pd.Categorical:
        """`column` cut near its quantiles, with the outer bands left open."""
        edges = self.quantiles(np.arange(1, count) / count)
        edges = edges[edges < self.values[-1]]
        ends = [label(edge) for edge in edges.tolist()]
        names = ["any"]
        if ends:
            inner = (f"over {low} to {high}" for low, high in pairwise(ends))
            names = [f"up to {ends[0]}", *inner, f"over {ends[-1]}"]
        dtype = pd.CategoricalDtype(pd.Index(names), ordered=True)
        return pd.Categorical.from_codes(np.searchsorted(edges, column), dtype=dtype)


def predictor_counts(fit: Fit, name: str) -> tuple[Floats, ValueCounts]:
    """A numeric predictor on the fitted rows, and the counts of its distinct values."""
    fit = fit.stacked
    column = Predictors(fit).sample(name)[0]
    return column, ValueCounts.of(column, fit.fitted_design("The report").weights)


def _people(design: Design) -> Ints | None:
    """Whose each row is, as far as that is known: by `of.stack`, the most groups, or clusters."""
    if "items" in design.frame.attrs and "person" in design.frame:
        return pd.factorize(design.frame["person"])[0].astype(np.int32)
    sizes = [part.size for part in design.blueprint.random]
    return design.matrices.random[np.argmax(sizes)].codes if sizes else design.cluster


def open_groups(fit: Fit, codes: Ints, count: int) -> Bools:
    """Which subgroups of the rows may have their answers shown: not few rows, nor one person's."""
    design = fit.fitted_design("The report")
    enough: Bools = np.bincount(codes, design.weights, count) >= SHARED
    if (people := _people(design)) is None:
        return enough
    one_each = np.zeros(count, dtype=people.dtype)
    one_each[codes] = people
    return enough & (np.bincount(codes, people != one_each[codes], count) > 0)


def is_measurement(fit: Fit) -> bool:
    """Whether the response's levels are participants' own numbers rather than a scale's points."""
    response = fit.form.blueprint.response
    if not response.numeric:
        return False
    if len(response.levels) > MOST_ANSWERS:
        return True
    steps = np.diff(response.levels.astype(float))
    rare = ((fit.sample.counts > 0) & (fit.sample.counts < SHARED)).any()
    even = np.allclose(steps, steps[0]) and (len(steps) > 2 or abs(steps[0]) == 1)
    return bool(rare and not response.declared and not even)


@dataclass(frozen=True, eq=False)
class _RankedResponse(Response):
    """A response whose levels are labelled by their ranks, in place of their values."""

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(f"value {rank + 1}" for rank in range(len(self.levels)))


def for_report(message: Message, fit: Fit) -> Message:
    """A caution or an error without its private fields. Cuts are named unless they are values."""
    return message.shared(keep=() if is_measurement(fit) else ("cut",))


def cuts_by_rank(text: str, fit: Fit) -> str:
    """`text` with each cut such as `1.5|2.7` called as the `shareable` form of `fit` calls it."""
    response = fit.form.blueprint.response
    ranks = dict(zip(map(label, response.levels.tolist()), response.labels, strict=True))
    words = (word.split("|") for word in text.split(" "))
    return " ".join("|".join(map(ranks.get, w, w)) if len(w) == 2 else "|".join(w) for w in words)


def shareable(fit: Fit) -> Fit:
    """The fit with cautions and labels that may go on the page."""
    fit = replace(fit, cautions=tuple(for_report(as_caution(c), fit) for c in fit.cautions))
    if not is_measurement(fit):
        return fit
    blueprint = fit.form.blueprint
    ranked = _RankedResponse(
        **{f.name: getattr(blueprint.response, f.name) for f in fields(Response)}
    )
    return replace(fit, form=replace(fit.form, blueprint=replace(blueprint, response=ranked)))
