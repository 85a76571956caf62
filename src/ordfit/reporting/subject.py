"""What a report is about: the fit, its words, and the one measure in which findings are given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordfit import inference
from ordfit.data import label
from ordfit.data.naming import Labels
from ordfit.data.wordings import usual_order
from ordfit.effects.predictors import Predictors
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.record.direction import direction
from ordfit.record.naming import labels_for, vocabulary_of
from ordfit.reporting import budget
from ordfit.reporting.privacy import is_measurement, shareable

ALPHA = 0.05
MOST_CATEGORIES = 12
_LONGEST_NAME = 60


def quoted(text: str) -> str:
    """Words in quotation marks. A number needs none."""
    return text if text.lstrip("-−").replace(".", "").isdigit() else f"“{text}”"


class _InProse(Labels):
    """Labels that put a question in quotation marks, so that it can stand in a sentence."""

    def variable(self, name: object) -> str:
        words = super().variable(name)
        return quoted(words) if words.endswith("?") and words != name else words


def _default_labels(fit: Fit, labels: Labels) -> dict[object, object]:
    """Words for the items of `of.stack`, and for a standardised predictor."""
    items = {} if fit.design is None else fit.design.frame.attrs.get("items", {})
    words: dict[object, object] = {
        f"item[{name}]": items[name]
        for name in labels.known.levels.get("item", ())
        if name == labels.level("item", name) != items.get(name, name)
    }
    blueprint = fit.form.blueprint
    texts = {text for term in blueprint.location.terms for text in term.factors}
    for name in blueprint.variables:
        # The effects on a latent scale are named in the same way.
        if f"scale({name})" in texts and name not in blueprint.scale_formula.factors:
            words[f"scale({name})"] = f"{labels.variable(name)} (per SD)"
    return words


class Measure(NamedTuple):
    """The share of answers among the `top` categories, or without any, the mean."""

    top: tuple[int, ...]
    name: str
    """Such as "share of answers that are 4 or 5"."""
    options: dict[str, Any]
    """Those that make a verb give it."""
    decimals: int = 0

    def number(self, value: float, sign: str = "") -> str:
        value = round(100 * value if self.top else value, self.decimals) + 0.0
        return f"{value:{sign},.{self.decimals}f}".replace("-", "−")

    def figure(self, value: float) -> str:
        return self.number(value) + "%" * bool(self.top) if np.isfinite(value) else "unknown"

    def interval(self, row: Any) -> str:
        """`12 to 20`, with more decimals if an end would be rounded to zero or onto the other."""
        ends = row["conf_low"], row["conf_high"]
        if not np.isfinite(ends).all():
            return ""

        def shown(end: float, other: float) -> str:
            for more in range(3):
                finer = self._replace(decimals=self.decimals + more).number
                if finer(end) != finer(other) and finer(end).strip("0."):
                    break
            return finer(end)

        return f"{shown(*ends)} to {shown(*ends[::-1])}"

    def gap(self, size: float) -> str:
        """`12 points`"""
        own = self if self.number(size).strip("0.") else self._replace(decimals=self.decimals + 1)
        number = own.number(size)
        return f"{number} point{'s' * (number != '1')}" if self.top else number


@dataclass(frozen=True, eq=False)
class Subject:
    fit: Fit
    full: Labels
    """The user's labels, and else the wording that the file carries."""
    labels: Labels
    """The same for tables and sentences, where a long question goes by its column's name."""

    @classmethod
    def of(cls, fit: Fit, given: object) -> "Subject":
        """Refuses a label that matches nothing."""
        labels_for(given, fit).check()
        fit, known = shareable(fit), vocabulary_of(fit)
        short = {name: text for name, text in known.wording.items() if len(text) <= _LONGEST_NAME}
        brief = replace(known, wording=short)
        words = _default_labels(fit, Labels(given, brief, wording=True))
        words |= given if isinstance(given, Mapping) else {}
        return cls(fit, Labels(words, known, wording=True), _InProse(words, brief, wording=True))

    @cached_property
    def predictors(self) -> Predictors:
        return Predictors(self.fit)

    @cached_property
    def rows(self) -> pd.DataFrame | None:
        """The rows to average over, if not all."""
        return None if self.fit.design is None else budget.rows_to_average(self.fit)

    @property
    def response(self) -> str:
        return self.labels.variable(self.fit.form.blueprint.response.name)

    @cached_property
    def answers(self) -> list[str]:
        """What each category is called."""
        response = self.fit.form.blueprint.response
        if is_measurement(self.fit):
            return list(response.labels)
        return [self.labels.level(response.name, level) for level in self.fit.levels]

    def value(self, name: str, value: float) -> str:
        """A predictor's value, given as a number or a factor's code."""
        if levels := self.predictors[name].levels:
            return self.labels.level(name, levels[int(value)])
        own = self.labels.level(name, value)
        return self.predictors.words(name, value).replace("-", "−") if own == label(value) else own

    def given(self, name: str, values: list[float]) -> list[Any]:
        """The same as a verb takes them."""
        levels = self.predictors[name].levels
        return [levels[int(value)] for value in values] if levels else values

    @cached_property
    def measure(self) -> Measure:
        fit, response = self.fit, self.fit.form.blueprint.response
        count = len(fit.levels)
        if count > MOST_CATEGORIES or is_measurement(fit) or not fit.form.same_categories:
            scores = response.levels.astype(float) if response.numeric else np.arange(count)
            spread = np.sqrt(
                np.cov(scores, aweights=fit.sample.counts if fit.sample.rows else None, ddof=0)
            )
            decimals = int(np.clip(2 - np.floor(np.log10(2 * spread or 1.0)), 0, 10))
            scored = "" if response.numeric else ", scoring the categories 1, 2, 3 and so on"
            return Measure((), f"mean answer{scored}", {"type": "mean"}, decimals)
        words = list(response.labels)
        downward = (
            direction(response).falling if response.numeric else usual_order(words) == words[::-1]
        )
        top = tuple(range(count))[:: -1 if downward else 1][-2 if count > 3 else -1 :]
        name = " or ".join(quoted(self.answers[k]) for k in top)
        pool = {"type": "prob", "categories": {"top": [fit.levels[k] for k in top]}}
        return Measure(top, f"share answering {name}", pool)

    @property
    def averaging(self) -> dict[str, Any]:
        """The options with which a verb averages the measure over the rows."""
        return {"newdata": self.rows, **self.measure.options}

    @cached_property
    def term_tests(self) -> dict[str, float]:
        """The p-value of each term that has one."""
        try:
            tests = inference.anova(self.fit).frame.dropna(subset="p_value")
        except OrdfitError:
            return {}
        return dict(zip(tests["term"], tests["p_value"], strict=True))

    def is_clear(self, term: str) -> bool:
        """Whether a location term's test, or else one of its intervals, excludes no effect."""
        if self.fit.uncertainty.has_tests:
            return self.term_tests.get(term, 1.0) < ALPHA
        part = self.fit.form.blueprint.location
        spans = (
            span for own, span in zip(part.terms, part.spans, strict=True) if own.label == term
        )
        columns = [term, *(column for span in spans for column in part.columns[span])]
        tidy = self.fit.tidy(level=1 - ALPHA / max(len(columns) - 1, 1))
        own = tidy[tidy["term"].isin(columns)]
        return bool((own["conf_low"] * own["conf_high"] > 0).any())
