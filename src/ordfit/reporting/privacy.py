"""Keeps each participant's own values off the report.

A number from the data is shown only if several rows share it. Any other gives way to a round one
that lies well inside the data, so that no edge, end or quartile is somebody's value.
"""

import re
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.data import Response, label
from ordfit.data.quotations import anonymous
from ordfit.effects.predictors import Predictors
from ordfit.fitting.fit import Fit

SHARED = 5
"""The rows that must share a value before it is shown, and that lie beyond any other shown."""
MOST_ANSWERS = 25


@dataclass(frozen=True, eq=False)
class Spread:
    """A column's distinct values in rising order, and how many observations have each."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, column: Floats, counts: Floats | None = None) -> "Spread":
        values, codes = np.unique(column, return_inverse=True)
        return cls(values, np.bincount(codes, counts).astype(float))

    @property
    def shared(self) -> Floats:
        """The values that may be shown. A 0/1 column's say nothing about anybody."""
        if self.values.tolist() == [0, 1]:
            return self.values
        return self.values[self.counts >= SHARED]

    def rounded(self, wanted: object) -> Floats:
        """For `wanted`, the distinct numbers nearby that may be shown, in rising order."""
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


def predictor_spread(fit: Fit, name: str) -> tuple[Floats, Spread]:
    """A numeric predictor on the fitted rows, and its spread."""
    column = Predictors(fit).sample(name)[0]
    return column, Spread.of(column, fit.fitted_design("The report").weights)


def is_measured(fit: Fit) -> bool:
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
class _Ranked(Response):
    """A response whose values go by their ranks."""

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(f"value {rank + 1}" for rank in range(len(self.levels)))


def without_values(message: str, fit: Fit) -> str:
    """A caution or an error without the rows, labels and values that it quotes."""
    message = re.sub(
        r"holds [-\d].*?, (far|apart) from", r"holds values \1 from", anonymous(message)
    )
    message = re.sub(r",? (for example |as )?with na=\[.*?\]( when reading the file)?", "", message)
    message = re.sub(r"levels=\[[-\d][^]]*\]", "levels=[...]", message)
    if is_measured(fit):
        message = re.sub(r"-?[\d.e+-]*\d\|-?[\d.e+-]*\d", "a cut", message)
    return message


def shareable(fit: Fit) -> Fit:
    """The fit with cautions and labels that may go on the page."""
    fit = replace(fit, cautions=tuple(without_values(message, fit) for message in fit.cautions))
    if not is_measured(fit):
        return fit
    blueprint = fit.form.blueprint
    ranked = _Ranked(**{f.name: getattr(blueprint.response, f.name) for f in fields(Response)})
    return replace(fit, form=replace(fit.form, blueprint=replace(blueprint, response=ranked)))
