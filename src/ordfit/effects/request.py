"""What the verbs share: their options, checked, and the way from scenarios to a result."""

import math
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.arrays import Floats
from ordfit.data import to_pandas
from ordfit.data.arguments import by_name
from ordfit.effects import notes
from ordfit.effects.averaging import Measure
from ordfit.effects.cases import Cases, Move, Observed, Scenario, make_cases, observe, subgroups
from ordfit.effects.empty_cells import empty_cells
from ordfit.effects.evaluation import Evaluation, Task, shared_cells, shared_subgroups
from ordfit.effects.grid import HELD, check_crossing
from ordfit.effects.predictors import RULES, Predictors, Setting, frame_values
from ordfit.errors import OrdfitError, caution, check_choice, check_options, refusal
from ordfit.fitting.fit import Fit, check_fit
from ordfit.messages import Message
from ordfit.prediction.readout import RANDOM, Readout, make_readout
from ordfit.record.imputations import check_same_rows
from ordfit.record.naming import vocabulary_of
from ordfit.results.estimates import FIGURES, Estimates, idle_columns
from ordfit.uncertainty import Scale, Uncertainty, tail_share

_RESERVED = ("term", "contrast", "category", "quantile", "value", "step", *FIGURES)


class Options(TypedDict, total=False):
    """The options of every verb. `predictions` describes them."""

    by: str | Sequence[str] | None
    at: str | Mapping[str, object] | None
    type: str | None
    categories: Mapping[str, Sequence[object]] | None
    scores: object
    values: object
    q: object
    random: str
    weights: object
    level: float


class Line(NamedTuple):
    """One or two scenarios, and the labels of the table's rows that they give."""

    labels: dict[str, object]
    scenarios: tuple[Scenario, ...]


class Plan(NamedTuple):
    """The cases of a call, and what is said of them."""

    observed: Observed
    cases: Cases
    labels: pd.DataFrame
    """Of each subgroup."""
    held: str
    """How the predictors and the random effects were held."""


def _readout(fit: Fit, options: Options) -> Readout:
    given: Mapping[str, object] = options
    extras = {name: given.get(name) for name in ("categories", "scores", "values", "q")}
    readout = make_readout(fit.form, options.get("type"), **extras)
    if readout.type == "quantile" and not fit.form.model.continuous:
        raise refusal(
            "A quantile of a few categories has no standard error. Use {type='cumulative'} here, "
            "or {predict}.",
            predict=Message.worded("fit.predict(type='quantile')", "ordfit predict"),
        )
    if readout.type in ("cumulative", "exceedance") and extras["values"] is None:
        assert readout.scores is not None  # The last category's chance is always 1, or always 0.
        return replace(readout, labels=readout.labels[:-1], scores=readout.scores[:-1])
    return readout


def _for_all(predictors: Predictors, rule: str, spared: Collection[str]) -> dict[str, object]:
    """One rule for all predictors that it suits. Beside means, factors take their mode."""
    check_choice("rule for at", rule, RULES)
    numeric = {name: predictors[name].numeric for name in predictors.names if name not in spared}
    if rule in ("mean", "median", "mode"):
        return {name: rule if number else "mode" for name, number in numeric.items()}
    if rule == "balanced":
        return {
            n: rule for n, number in numeric.items() if not number or predictors.is_indicator(n)
        }
    return {name: rule for name, number in numeric.items() if number}


class Request:
    """One call of a verb."""

    def __init__(self, verb: str, fit: Fit, newdata: object, options: Options) -> None:
        known = Options.__annotations__
        check_options(verb, options, [*known, "newdata", "variables"])
        check_fit(verb, fit)
        self.fit, self.weights = fit, options.get("weights")
        self.random, self.level = options.get("random", "population"), options.get("level", 0.95)
        check_choice("random", self.random, RANDOM)
        self.tail = tail_share(self.level)
        self.readout = _readout(fit, options)
        self.frame = None if newdata is None else to_pandas(newdata)
        self.predictors = Predictors(fit, self.frame)
        self.by = list(by_name("by", options.get("by")))
        at = options.get("at") or {}
        self.at_all = isinstance(at, str)
        if isinstance(at, str):
            at = _for_all(self.predictors, at, self.by)
        elif not isinstance(at, Mapping):
            raise OrdfitError(f"at must be a dict like {{'age': [20, 40]}} or a rule, not {at!r}.")
        self.at = {self.predictors[name].name: given for name, given in at.items()}
        self.grid_words = ""
        """What `frame` is, where it is a verb's own grid and not the user's rows."""

    def settings(self) -> tuple[dict[str, Setting], list[str]]:
        """The settings, and the predictors that are at their local means."""
        local = [
            name
            for name, given in self.at.items()
            if isinstance(given, str)
            and given == "local_mean"
            and self.by
            and self.predictors[name].numeric
        ]
        settings = {
            n: self.predictors.setting(n, given) for n, given in self.at.items() if n not in local
        }
        check_crossing(math.prod(len(s.values) for s in settings.values()), "The settings make")
        return settings, local

    def _at_each(self, lines: Sequence[Line], shown: Mapping[str, Setting]) -> list[Line]:
        """Every line at each value of the predictors that are both in `at` and in `by`."""
        crossed = []
        for line, values in product(lines, product(*(s.values for s in shown.values()))):
            moves = tuple(
                Move(name, "set", value) for name, value in zip(shown, values, strict=True)
            )
            labels = line.labels | {move.name: move for move in moves}
            crossed.append(Line(labels, tuple(moves + scenario for scenario in line.scenarios)))
        return crossed

    def _line_labels(self, lines: Sequence[Line]) -> pd.DataFrame:
        """A label is text, or the move that sets a predictor."""
        columns = {}
        for name, first in lines[0].labels.items():
            cells: list[Any] = [line.labels[name] for line in lines]
            if isinstance(first, Move):
                columns[free_name(name)] = self.predictors.decode(
                    name, np.array([m.amount for m in cells])
                )
            else:
                columns[name] = cells
        return pd.DataFrame(columns, range(len(lines)))

    def _row_labels(self, observed: Observed, cases: Cases, taken: Collection[str]) -> pd.DataFrame:
        """Each row's own label, unless a grid only counts its rows, and its predictors."""
        frame, columns = observed.frame, {}
        if frame.index.name is not None or HELD not in frame.attrs:
            columns[free_name(str(frame.index.name or "row"))] = frame.index.to_flat_index()
        if self.random == "fitted":
            groups = self.fit.form.blueprint.grouping
            columns |= {free_name(name): frame[name].array for name in groups if name in frame}
        columns |= {free_name(n): frame_values(column) for n, column in cases.columns.items()}
        return pd.DataFrame({n: v for n, v in columns.items() if n not in taken}, range(len(frame)))

    def _by_row(self, work: Evaluation, scale: Scale) -> tuple[dict[str, Floats], Floats | None]:
        count = work.quantities
        most = limits.DESIGN_CELLS // 10
        if self.fit.form.model.continuous:  # Each output then brings a parameter of its own.
            most = min(most, 500 * limits.DESIGN_CELLS // work.engines[0].versions ** 2)
        if count > most:
            raise OrdfitError(
                f"The table would have {count:,} rows; the limit is {most:,}. "
                "Average over the rows with the avg_ form of this call, or pass fewer."
            )
        return work.each_row(scale, self.tail)

    def plan(
        self,
        scenarios: Sequence[Scenario],
        by: list[str],
        settings: Mapping[str, Setting],
        local: list[str],
    ) -> Plan:
        """The cases on which `scenarios` are taken."""
        fixed = set.intersection(*({m.name for m in s if m.kind == "set"} for s in scenarios))
        settings = {name: setting for name, setting in settings.items() if name not in fixed}
        local = [name for name in local if name not in fixed]
        free = [name for name in self.predictors.names if name not in {*fixed, *settings}]
        frame = self.frame
        if frame is None and self.fit.design is None and not free and not by:
            frame = pd.DataFrame(index=range(1))
        observed = observe(self.predictors, frame, dict.fromkeys(free + by), self.weights)
        subgroup, labels = subgroups(self.predictors, observed, by)
        cases = make_cases(self.predictors, observed, subgroup, settings, local, self.random)
        cases = replace(cases, columns={name: cases.columns[name] for name in free})
        left = [] if self.grid_words else [name for name in free if name not in by]
        held = (
            notes.adjustment(observed, left, settings, local, self.frame is None),
            notes.random_effects(self.fit, self.random, cases.codes),
        )
        return Plan(observed, cases, labels, " ".join(filter(None, held)))

    def by_imputation(self) -> list["Request"]:
        """The same call of each imputation's fit, if it needs their rows or groups; else itself."""
        own_rows = self.frame is None and self.fit.design is not None
        if not self.fit.imputed or not (own_rows or (self.random == "fitted" and self.fit.effects)):
            return [self]
        requests = [copy(self) for _ in self.fit.imputed]
        for request, fit in zip(requests, self.fit.imputed, strict=True):
            request.fit, request.predictors = fit, Predictors(fit, self.frame)
        return requests

    def run(
        self, lines: Sequence[Line], measure: Measure, scale: Scale, wording: notes.Wording
    ) -> Estimates:
        """The table of `lines`, for each subgroup or, unless they are averaged, each row."""
        settings, local = self.settings()
        shown = {name: settings.pop(name) for name in self.by if name in settings}
        lines, by = self._at_each(lines, shown), [name for name in self.by if name not in shown]
        groups = [line.scenarios for line in lines]
        scenarios = [scenario for group in groups for scenario in group]
        plans = [own.plan(scenarios, by, settings, local) for own in self.by_imputation()]
        (observed, cases, _, held), labels = plans[0], shared_subgroups([p.labels for p in plans])
        free, heads, averaged = (
            list(cases.columns),
            self._line_labels(lines),
            wording.averaged or bool(by),
        )
        task = Task(self.readout, self.random, groups, measure, averaged)
        if not averaged:
            check_same_rows([plan.observed.frame for plan in plans])
        work = Evaluation(self.fit, [plan.cases for plan in plans], task)
        if averaged:
            figures, kept = work.averages(scale, self.tail)
            labels = labels.rename(
                columns=lambda n: f"{n} (observed)" if free_name(n) in heads else free_name(n)
            )
        else:
            figures, kept = self._by_row(work, scale)
            labels = shared_cells([self._row_labels(*plan[:2], heads.columns) for plan in plans])
        over = notes.averaging(observed, self.frame is None, by, averaged and bool(free or by))
        said = [self.grid_words or over, held, notes.imputations(self.fit, self.frame is None)]
        if wording.kind == "comparison":
            terms = [(str(line.labels["term"]), line.scenarios) for line in lines]
            said.append(empty_cells(cases, observed.weights, terms))
        focal = [n for n in heads.columns if n not in ("term", "contrast")]
        focal += list(labels.columns) if averaged else _varying(observed, labels)
        result = self._result(
            heads, labels, figures, replace(wording, averaged=averaged), said, work.uncertainty
        )
        within = [free_name(name) for name in self.by] if len(focal) > len(self.by) else []
        return replace(
            result, focal=tuple(focal), within=tuple(within), scale=scale, joint=kept, held=held
        )

    def _result(
        self,
        heads: pd.DataFrame,
        labels: pd.DataFrame,
        figures: dict[str, Floats],
        wording: notes.Wording,
        said: list[str],
        uncertainty: Uncertainty,
    ) -> Estimates:
        readout, size = self.readout, len(figures["estimate"])
        line, unit, output = np.unravel_index(
            np.arange(size), (len(heads), len(labels), size // len(heads) // len(labels))
        )
        keys = {name: heads[name].array.take(line) for name in heads.columns}
        keys |= {name: labels[name].array.take(unit) for name in labels.columns}
        if readout.labels and not wording.single:
            codes, names = pd.factorize(pd.Index(readout.labels))
            name = "quantile" if readout.type == "quantile" else "category"
            keys[name] = pd.Categorical.from_codes(codes[output], names, ordered=True).copy()
        if problem := notes.lost(uncertainty, figures):
            caution(problem)
        latent = (
            readout.type == "latent"
            and wording.kind == "prediction"
            and not (self.fit.form.model.continuous or self.fit.form.sets)
        )
        cuts = self.fit.form.model.cut_table(self.fit.parameters)[0]
        thresholds = pd.Series(cuts - cuts.mean(), self.fit.form.cut_labels) if latent else None
        said = [wording.meaning, notes.meaning(readout, thresholds), *said, problem]
        return Estimates(
            pd.DataFrame(keys | figures, copy=False),
            wording.title(readout),
            (" ".join(filter(None, said)), notes.intervals(self.fit, self.level)),
            keys=tuple(keys),
            kind=wording.kind,
            vocabulary=vocabulary_of(self.fit),
            type=readout.type,
            quantity=wording.quantity(readout),
            averaged=wording.averaged,
            level=self.level,
            response=self.fit.form.blueprint.response.name,
            thresholds=thresholds,
            category_name=notes.category_name(readout),
            uncertainty=uncertainty,
            hidden=idle_columns(figures),
        )


def free_name(name: str) -> str:
    """A column's name, unless a result needs that for a column of its own."""
    return f"{name}_" if name in _RESERVED else name


def _varying(observed: Observed, labels: pd.DataFrame) -> list[str]:
    """What tells rows apart: a grid's varying columns, or else the rows' labels."""
    if HELD not in observed.frame.attrs:
        return list(labels.columns[:1])
    if observed.frame.index.name is not None and observed.frame.index.is_unique:
        return list(labels.columns[:1])
    given = [free_name(str(name)) for name in observed.frame if free_name(str(name)) in labels]
    return [name for name in dict.fromkeys([*given, *labels.columns]) if labels[name].nunique() > 1]
