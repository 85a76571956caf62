"""The report on the data: rows used and dropped, answers, predictors and groups."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ordfit.data import label
from ordfit.data.labels import brief
from ordfit.effects.predictors import Predictors
from ordfit.errors import listing
from ordfit.fitting.fit import Fit
from ordfit.record.direction import direction
from ordfit.render.tables import Table
from ordfit.render.tables.blocks import Facts
from ordfit.reporting import pictures
from ordfit.reporting.page import Item
from ordfit.reporting.privacy import MOST_ANSWERS, ValueCounts, is_measurement

_BANDS = 8
_MOST_PREDICTORS = 50


def _answers(fit: Fit) -> Iterator[Item]:
    response, counts = fit.form.blueprint.response, fit.sample.counts
    way, names, measured = direction(response), response.labels, is_measurement(fit)
    order = "From highest to lowest." if way.falling else "In the model's order."
    if measured:
        yield f"{response.name} has {len(counts):,} values, which are counted in bands."
        values = response.levels.astype(float)
        # Sampling weights are not in these counts, so each is a number of observations.
        bands = ValueCounts.of(values, counts).bands(values, _BANDS)
        names = tuple(bands.categories)
        counts = np.bincount(bands.codes, counts, len(names)).astype(float)
    elif len(counts) > MOST_ANSWERS:
        places = np.searchsorted(counts.cumsum() / counts.sum(), [0.25, 0.5, 0.75])
        quartiles = listing(names[k] for k in places)
        yield f"{response.name} has {len(counts):,} values, with quartiles {quartiles}."
        return
    percents = [f"{share:.1%}" for share in counts / counts.sum()]
    frame = pd.DataFrame({"category": names, "Count": counts, "Share": percents})
    notes = (
        "From lowest to highest." if way.rising or measured else order,
        *["Without sampling weights."] * fit.sample.sampling_weights,
    )
    yield Table(
        frame, "Answers", notes, 1, headings={"category": response.name}, figures=("Share",)
    )
    if not measured:
        yield from pictures.answers(fit)


def _distribution(predictors: Predictors, name: str) -> str:
    variable = predictors[name]
    if variable.numeric:
        return f"mean {brief(predictors.mean(name))}, SD {brief(predictors.sd(name))}"
    if len(variable.levels) > MOST_ANSWERS:
        return f"{len(variable.levels):,} levels"
    codes, weights = predictors.sample(name)
    counts = np.bincount(codes.astype(int), weights, len(variable.levels))
    shares = zip(variable.levels, counts / counts.sum(), strict=True)
    return ", ".join(f"{label(level)} {share:.0%}" for level, share in shares)


def _predictors(fit: Fit) -> Iterator[Item]:
    predictors = Predictors(fit.stacked)
    names = predictors.names[:_MOST_PREDICTORS]
    rows = [
        (name, "number" if predictors[name].numeric else "factor", _distribution(predictors, name))
        for name in names
    ]
    notes = ["With the sampling weights."] * bool(fit.sample.sampling_weights)
    if more := len(predictors.names) - len(names):
        notes.append(f"{more:,} more predictors are not listed.")
    if rows:
        frame = pd.DataFrame(rows, columns=["Predictor", "Kind", "Distribution"])
        yield Table(frame, "Predictors", tuple(notes))


def _groups(fit: Fit) -> Iterator[Item]:
    design, rows = fit.fitted_design("The report"), {}
    for part, columns in zip(design.blueprint.random, design.matrices.random, strict=True):
        sizes = np.bincount(columns.codes, design.weights)
        rows[part.group] = (part.group, part.size, *np.quantile(sizes, [0.25, 0.5, 0.75]))
    if rows:
        sized = ["Lower quartile", "Median", "Upper quartile"]
        frame = pd.DataFrame(rows.values(), columns=["Grouping factor", "Groups", *sized])
        yield Table(frame, "Groups", digits=1, spanners=dict.fromkeys(sized, "Answers in a group"))


def data_section(fit: Fit) -> Iterator[Item]:
    if not fit.sample.rows:
        yield "This model was specified, not fitted, so there are no data to describe."
        return
    facts = {"Dropped rows": "none", **dict(fit.summary().facts)}
    wanted = ("Observations", "Dropped rows", "Standard errors", "Groups")
    yield Facts(tuple((name, facts[name]) for name in wanted if name in facts))
    if fit.sample.dropped.missing:
        share = fit.sample.dropped.missing / (fit.sample.dropped.missing + fit.sample.rows)
        yield (
            f"Incomplete rows, {share:.1%} of all, were dropped. That can bias the estimates if "
            "whether a value is missing depends on the answer."
        )
    yield from _answers(fit)
    if fit.design is None:
        yield "This model was saved without its rows, so its predictors cannot be described."
    else:
        yield from _predictors(fit)
        yield from _groups(fit)
