"""A model's predictors: their distribution in the sample, and the values that users set them to.

A value is held as the design holds it: a number, or a factor's code.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.data import label
from ordfit.data.arguments import listed, numbers
from ordfit.data.columns import Column, read_columns
from ordfit.data.labels import as_values, brief, match, shown
from ordfit.errors import OrdfitError, listing, refusal, suggestion
from ordfit.fitting.fit import Fit
from ordfit.formulas import Variable, bases
from ordfit.formulas.components import Component, subject
from ordfit.formulas.syntax import parse
from ordfit.record.sample import case_weights

RULES = ("mean", "median", "mode", "balanced", "deciles", "steps", "local_mean")
_ROOT = re.compile(r"(log\w*|sqrt)\(|\^ *[-(\d]*[./]")
_FEW = 12
"""A number with no more distinct values can be balanced over them, or shown at each."""


def reference_level(component: Component) -> object | None:
    """The level that a factor's columns compare the others with, under treatment coding."""
    if component.contrast is None:
        return None
    coding = component.coding
    unused = np.flatnonzero(~coding.any(axis=0))
    treatment = (
        len(unused) == 1 and np.isin(coding, (0, 1)).all() and (coding.sum(axis=1) == 1).all()
    )
    return component.levels[unused[0]] if treatment else None


class Setting(NamedTuple):
    """The values that a predictor takes in turn, their shares of an average, and that in words."""

    values: Floats
    shares: Floats
    words: str


@dataclass(frozen=True, eq=False)
class Predictors:
    """Statistics come from the fitted rows, or from `other_rows` where the model has none."""

    fit: Fit
    other_rows: pd.DataFrame | None = None
    _fitted: dict[str, Column] = field(default_factory=dict, init=False)

    @property
    def names(self) -> list[str]:
        return list(self.fit.form.blueprint.variables)

    def __getitem__(self, name: object) -> Variable:
        variables = self.fit.form.blueprint.variables
        if not isinstance(name, str) or name not in variables:
            hint = suggestion(name, variables) if variables else "It has none."
            raise OrdfitError(f"{name!r} is not a predictor of this model. {hint}")
        return variables[name]

    def components(self) -> list[Component]:
        blueprint = self.fit.form.blueprint
        parts = blueprint.location, blueprint.nominal, blueprint.scale
        return [piece for part in parts for piece in part.components]

    def reference(self, name: str) -> int:
        """The code of a factor's reference level, or else of its first."""
        for piece in self.components():
            if (
                subject(parse(piece.text)).text == name
                and (level := reference_level(piece)) is not None
            ):
                return int(self.encode(name, level)[0])
        return 0

    def has_sample(self, name: str) -> bool:
        return self.fit.design is not None or (
            self.other_rows is not None and name in self.other_rows
        )

    def sample(self, name: str) -> tuple[Floats, Floats | None]:
        """A predictor's values on the sample's rows, and their weights."""
        if not self.has_sample(name):
            raise refusal(
                "This model holds no rows to describe {name!r}. Give its values, or pass "
                "{newdata} that has the column.",
                name=name,
            )
        design = self.fit.design
        frame = self.other_rows if design is None else design.frame
        assert frame is not None
        column, index = self.read(frame, [name])[name], frame.index
        if column.missing is not None:
            column, index = column.take(column.present), index[column.present]
        values = self[name].conform(column, index).values
        return values.astype(float, copy=False), None if design is None else case_weights(design)

    def read(self, frame: pd.DataFrame, names: Collection[str]) -> dict[str, Column]:
        """Columns of `frame`. Those of the fitted rows are read only once."""
        if self.fit.design is None or frame is not self.fit.design.frame:
            return read_columns(frame, names)
        if new := [name for name in names if name not in self._fitted]:
            self._fitted.update(read_columns(frame, new))
        return {name: self._fitted[name] for name in names}

    def _whole_sample(self, name: str) -> tuple[Floats, Floats | None]:
        """`sample` over the rows of every imputation."""
        return (replace(self, fit=self.fit.stacked) if self.fit.imputed else self).sample(name)

    def _counts(self, name: str) -> tuple[Floats, Floats | None]:
        """The sample with weights that count rows, also where they were given as shares."""
        x, weights = self._whole_sample(name)
        return x, None if weights is None else weights / min(1.0, weights.mean())

    def mean(self, name: str) -> float:
        return bases.mean(*self._whole_sample(name))

    def sd(self, name: str) -> float:
        x, weights = self._counts(name)
        return bases.spread(x, bases.mean(x, weights), weights) if len(x) > 1 else 0.0

    def quantiles(self, name: str, shares: Any) -> Floats:
        x, weights = self._counts(name)
        return bases.quantiles(x, np.asarray(shares, dtype=float), weights)

    def few_values(self, name: str, most: int = _FEW) -> Floats | None:
        """A factor's codes, or the distinct values of a number that has few."""
        if not self[name].numeric:
            return np.arange(float(len(self[name].levels)))
        x = self._whole_sample(name)[0]
        if len(set(x[: 20 * most].tolist())) > most:
            return None
        return found if len(found := np.unique(x)) <= most else None

    def is_indicator(self, name: str) -> bool:
        """Whether a number is always 0 or 1."""
        if self.fit.design is None and self.fit.sample.rows:
            return name in self.fit.sample.indicators
        found = self.few_values(name, 2) if self.has_sample(name) else None
        return found is not None and found.tolist() == [0, 1]

    def is_under_root(self, name: str) -> bool:
        """Whether a number is read by a logarithm or a root, which bend sharply near zero."""
        blueprint = self.fit.form.blueprint
        texts = [*(p.text for p in self.components()), *blueprint.offsets, *blueprint.scale_offsets]
        return any(name in parse(text).variables and _ROOT.search(text) for text in texts)

    def encode(self, name: str, given: object) -> Floats:
        """The user's value or values."""
        levels, values = self[name].levels, listed(given)
        if not levels:
            return numbers(f"The values of {name!r}", given)
        if not values:
            raise OrdfitError(f"Give at least one value for {name!r}.")
        codes = match(as_values(values), as_values(levels))
        if (codes < 0).any():
            unknown = values[codes.argmin()]
            raise refusal(
                "{name!r} has no level {value}. {hint}",
                name=name,
                value=shown(unknown),
                hint=suggestion(unknown, levels),
            )
        return codes.astype(float)

    def column(self, name: str, values: Floats) -> Column:
        if levels := self[name].levels:
            return Column(name, "categorical", values.astype(np.int32), as_values(levels))
        return Column(name, "number", values)

    def decode(self, name: str, values: Floats) -> Any:
        """Values for a frame."""
        if self[name].numeric and (values % 1 == 0).all() and (np.abs(values) < 2**53).all():
            return values.astype(np.int64)
        return frame_values(self.column(name, values))

    def words(self, name: str, value: float) -> str:
        return label(self[name].levels[int(value)]) if self[name].levels else brief(value)

    def _by_rule(self, name: str, rule: str) -> Floats:
        if rule == "mode":
            x, weights = self._whole_sample(name)
            values, codes = np.unique(x, return_inverse=True)
            return np.atleast_1d(values[np.bincount(codes, weights).argmax()])
        if rule == "balanced":
            if (few := self.few_values(name)) is None:
                raise OrdfitError(
                    f"{name!r} has too many values to balance. Use 'steps', or list some."
                )
            return few
        if not self[name].numeric:
            raise OrdfitError(
                f"{name!r} is a factor and has no {rule!r}. Use 'mode', 'balanced' or levels."
            )
        if rule == "local_mean":
            raise refusal(
                "'local_mean' for {name!r} goes in {at=}, with {by=} to name the subgroups.",
                name=name,
            )
        if rule == "steps":
            low, high = self.quantiles(name, [0.05, 0.95])
            return np.linspace(low, high, 10)
        if rule == "mean":
            return np.array([self.mean(name)])
        return self.quantiles(name, [0.5] if rule == "median" else np.arange(0.05, 1, 0.1))

    def is_rule(self, name: str, given: object) -> bool:
        """A factor's level comes before a rule of the same name."""
        if not isinstance(given, str) or given in self[name].levels:
            return False
        if self[name].numeric and given not in RULES:
            raise OrdfitError(f"Unknown rule {given!r} for {name!r}. {suggestion(given, RULES)}")
        return given in RULES

    def setting(self, name: str, given: object) -> Setting:
        """From a value, a list, `{value: weight}` or a rule."""
        rule = str(given) if self.is_rule(name, given) else ""
        values = self._by_rule(name, rule) if rule else self.encode(name, given)
        shares, items = np.ones(len(values)), [self.words(name, value) for value in values]
        if isinstance(given, Mapping):
            shares = numbers(f"The weights for {name!r}", list(given.values()))
            if shares.min() < 0 or shares.sum() == 0:
                raise OrdfitError(
                    f"The weights for {name!r} must not be negative or all 0: {given!r}."
                )
            items = [
                f"{item} ({100 * s / shares.sum():.3g}%)"
                for item, s in zip(items, shares, strict=True)
            ]
        how = {"deciles": "decile midpoints", "steps": "even steps"}.get(rule, rule)
        if len(values) > 1 and not isinstance(given, Mapping) and rule != "balanced":
            how = f"{how}, equally weighted".lstrip(", ")
        words = f"{name} at {listing(items, most=10)}" + (f" ({how})" if how else "")
        return Setting(values, shares / shares.sum(), words)

    def typical(self, name: str) -> str:
        """The rule for the average unit."""
        return "mean" if self[name].numeric else "mode"

    def focal_values(self, name: str) -> Floats:
        """The values at which to show a focal predictor: all of few, or else five quantiles."""
        few = self.few_values(name)
        return np.unique(self.quantiles(name, np.linspace(0, 1, 5))) if few is None else few


def frame_values(column: Column) -> Any:
    """A column for a result's frame. Labels keep their order."""
    if column.levels is None:
        return column.values
    if column.levels.dtype != object and (column.levels[:-1] < column.levels[1:]).all():
        return column.levels[column.values]
    return pd.Categorical.from_codes(column.values, pd.Index(column.levels))
