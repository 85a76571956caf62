"""The report on the data: rows used and dropped, answers, predictors and groups."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ordfit.data import label
from ordfit.data.labels import brief
from ordfit.effects.predictors import Predictors
from ordfit.errors import listing
from ordfit.record.direction import direction
from ordfit.render.tables import Table
from ordfit.render.tables.blocks import Facts
from ordfit.reporting.page import Bar, Chart, Item
from ordfit.reporting.privacy import MOST_ANSWERS, ValueCounts, is_measurement
from ordfit.reporting.subject import Subject

_BANDS = 8
_MOST_PREDICTORS = 50


def _answers(subject: Subject) -> Iterator[Item]:
    fit, name = subject.fit, subject.response
    response, counts = fit.form.blueprint.response, fit.sample.counts
    way, names, measured = direction(response), subject.answers, is_measurement(fit)
    order = "From highest to lowest." if way.falling else "In the model's order."
    if measured:
        yield f"{name} has {len(counts):,} values, which are counted in bands."
        values = response.levels.astype(float)
        # Sampling weights are not in these counts, so each is a number of observations.
        bands = ValueCounts.of(values, counts).bands(values, _BANDS)
        names = list(bands.categories)
        counts = np.bincount(bands.codes, counts, len(names)).astype(float)
    elif len(counts) > MOST_ANSWERS:
        places = np.searchsorted(counts.cumsum() / counts.sum(), [0.25, 0.5, 0.75])
        quartiles = listing(names[k] for k in places)
        yield f"{name} has {len(counts):,} values, with quartiles {quartiles}."
        return
    bars = (
        Bar(words, f"{share:.1%}", f"n = {label(round(count, 1))}", share, np.nan, np.nan)
        for words, count, share in zip(names, counts, counts / counts.sum(), strict=True)
    )
    note = "From lowest to highest." if way.rising or measured else order
    note += " Without sampling weights." * fit.sample.sampling_weights
    yield Chart("The answers as given", tuple(bars), note)


def _distribution(subject: Subject, predictors: Predictors, name: str) -> str:
    variable = predictors[name]
    if variable.numeric:
        return f"mean {brief(predictors.mean(name))}, SD {brief(predictors.sd(name))}"
    if len(variable.levels) > MOST_ANSWERS:
        return f"{len(variable.levels):,} levels"
    codes, weights = predictors.sample(name)
    counts = np.bincount(codes.astype(int), weights, len(variable.levels))
    shares = enumerate(counts / counts.sum())
    return "; ".join(f"{subject.value(name, code)} ({share:.0%})" for code, share in shares)


def _predictors(subject: Subject) -> Iterator[Item]:
    fit, predictors = subject.fit, Predictors(subject.fit.stacked)
    names, rows = predictors.names[:_MOST_PREDICTORS], []
    for name in names:
        words = subject.full.variable(name)
        rows.append(
            (words + f" ({name})" * (words != name), _distribution(subject, predictors, name))
        )
    notes = ["With the sampling weights."] * bool(fit.sample.sampling_weights)
    if more := len(predictors.names) - len(names):
        notes.append(f"{more:,} more predictors are not listed.")
    if rows:
        yield Table(pd.DataFrame(rows, columns=["Predictor", "Values"]), "Predictors", tuple(notes))


def _groups(subject: Subject) -> Iterator[Item]:
    design, rows = subject.fit.fitted_design("The report"), {}
    for part, columns in zip(design.blueprint.random, design.matrices.random, strict=True):
        sizes = np.bincount(columns.codes, design.weights)
        rows[part.group] = (
            subject.labels.variable(part.group),
            part.size,
            *np.quantile(sizes, [0.25, 0.5, 0.75]),
        )
    if rows:
        sized = ["Lower quartile", "Median", "Upper quartile"]
        frame = pd.DataFrame(rows.values(), columns=["Grouping factor", "Groups", *sized])
        yield Table(frame, "Groups, and the answers in each", digits=1)


def data_section(subject: Subject) -> Iterator[Item]:
    fit = subject.fit
    if not fit.sample.rows:
        yield "This model was specified, not fitted, so there are no data to describe."
        return
    facts = {"Dropped rows": "none", **dict(fit.summary().facts)}
    wanted = ("Observations", "Dropped rows", "Standard errors")
    yield Facts(tuple((name, facts[name]) for name in wanted if name in facts))
    if fit.sample.dropped.missing:
        share = fit.sample.dropped.missing / (fit.sample.dropped.missing + fit.sample.rows)
        yield (
            f"Incomplete rows, {share:.1%} of all, were dropped. That can bias the estimates if "
            "whether a value is missing depends on the answer."
        )
    yield from _answers(subject)
    if fit.design is None:
        yield "This model was saved without its rows, so its predictors cannot be described."
    else:
        yield from _predictors(subject)
        yield from _groups(subject)
