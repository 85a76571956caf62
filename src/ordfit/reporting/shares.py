"""Whether the model gives each predictor's subgroups the answers that they really gave."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ordfit import inference
from ordfit.arrays import Floats, Ints
from ordfit.bayesian import BayesFit, predictive_check
from ordfit.fitting.fit import Fit
from ordfit.inference.share_tests import binomial_p_values, design_variances
from ordfit.reporting import budget
from ordfit.reporting.privacy import open_groups, predictor_counts
from ordfit.reporting.subject import Subject

_MOST_VALUES = 12
_BY = "subgroup of the report"
_BAND = 0.9


def _subgroups(subject: Subject, name: str | None, fit: Fit) -> tuple[Ints, list[str]]:
    """Each row's subgroup, and their names. A number is in bands unless its values may show."""
    if name is None:
        return np.zeros(len(fit.fitted_design("The report").y), dtype=np.int32), ["all answers"]
    column = replace(subject.predictors, fit=fit).sample(name)[0]
    if levels := subject.predictors[name].levels:
        return column.astype(np.int32), [subject.value(name, k) for k in range(len(levels))]
    spread = predictor_counts(subject.fit, name)[1]
    if len(spread.shared) == len(spread.values) <= _MOST_VALUES:
        codes = np.searchsorted(spread.values, column).astype(np.int32)
        return codes, [subject.value(name, value) for value in spread.values]
    bands = spread.bands(column, 4)
    return bands.codes.astype(np.int32), list(bands.categories)


def _with_subgroups(subject: Subject, name: str | None, fit: Any) -> Any:
    frame = fit.design.frame.copy(deep=False)
    frame[_BY] = pd.Categorical(_subgroups(subject, name, fit)[0])
    members = tuple(_with_subgroups(subject, name, own) for own in fit.imputed)
    own = {"members": members} if members else {}
    return replace(fit, design=replace(fit.design, frame=frame), **own)


def _cells(subject: Subject, name: str | None, chances: Floats | None) -> pd.DataFrame:
    """Each subgroup's `observed` and `expected` shares, with their `n` and `variance`."""
    fit = _with_subgroups(subject, name, subject.fit)
    if isinstance(fit, BayesFit):
        frame = predictive_check(fit, _BY, nsim=budget.REPLICATES).frame
        sizes = frame.groupby(_BY, observed=True)["count"].transform("sum")
        return frame.assign(expected=frame["estimate"], variance=frame["std_error"] ** 2, n=sizes)
    simulated = budget.REPLICATES * bool(fit.form.model.random)
    frame = inference.observed_expected(fit, _BY, nsim=simulated, level=_BAND).frame
    frame["n"] /= max(len(fit.imputed), 1)
    if chances is not None:
        codes = _subgroups(subject, name, fit)[0]
        own = dict(zip(np.unique(codes), design_variances(fit, codes, chances), strict=True))
        unseen = np.full(len(chances), np.inf)
        return frame.assign(
            variance=np.concatenate([own.get(k, unseen) for k in frame[_BY].unique()])
        )
    width = frame["band_high"] - frame["band_low"] if simulated else 0.0
    return frame.assign(variance=(width / (2 * special.ndtri((1 + _BAND) / 2))) ** 2)


def compare_shares(subject: Subject, names: list[str]) -> pd.DataFrame:
    """A row for each predictor: its worst cell, with a p-value that allows for all its cells.

    Subgroups of so few participants that their shares would give their answers away are left out.
    """
    fit, records = subject.fit, []
    chances = fit.predict().to_numpy().T if fit.sample.robust else None
    for name in [*names, *[None] * (not names)]:
        codes, words = _subgroups(subject, name, fit)
        cells = _cells(subject, name, chances)
        cells["answer"] = np.resize(subject.answers, len(cells))
        shown = open_groups(fit, codes, len(words))[cells[_BY].to_numpy(int)]
        cells = cells[shown & (cells["expected"] > 0)]
        if cells.empty:
            continue
        p = binomial_p_values(cells)
        worst = cells.iloc[np.lexsort((-(cells["observed"] - cells["expected"]).abs(), p))[0]]
        term = "all answers" if name is None else subject.labels.variable(name)
        records.append(
            {
                "term": term,
                "cell": f"{words[int(worst[_BY])]}: {worst['answer']}",
                "observed": f"{worst['observed']:.1%}",
                "expected": f"{worst['expected']:.1%}",
                "cells": len(cells),
                "outside": int((p < 0.05).sum()),
                "p_value": min(p.min() * len(cells), 1.0),
            }
        )
    return pd.DataFrame(records)
