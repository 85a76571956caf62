"""The data's own shares and means, with bootstrapped intervals, to lay over predictions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats, Ints
from ordfit.effects.predictors import Predictors
from ordfit.effects.request import Request
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.formulas import Design
from ordfit.plot.units import independent_units
from ordfit.record.sample import case_weights
from ordfit.render.figures.chart import CURVE, OBSERVED
from ordfit.results.estimates import Estimates
from ordfit.uncertainty.shares import wilson_interval

_REPLICATES = 2000
_MOST_UNITS = 1000
_MOST_BINS = 8
_ROWS_IN_BIN = 20


class _Cells(NamedTuple):
    """The fitted rows that a figure shows, each in the cell of one prediction."""

    rows: Ints
    codes: Ints
    total: int


def _nearest(x: Floats, spots: Floats) -> Ints:
    order = np.argsort(spots)
    return np.asarray(order[np.searchsorted((spots[order][1:] + spots[order][:-1]) / 2, x)])


def _places(predictors: Predictors, name: str, spots: Floats) -> Ints:
    """Each row's place among the values at which a predictor is shown, or -1.

    Along a curve, rows are pooled in bins of equal size, each at the value nearest to its mean.
    """
    (x, weights), few = predictors.sample(name), predictors.few_values(name) is not None
    if len(spots) <= CURVE or not predictors[name].numeric:
        places = _nearest(x, spots)
        return np.where(spots[places] == x, places, -1) if few else places
    inside = (x >= spots.min()) & (x <= spots.max())
    if not few and inside.any():
        count = int(np.clip(inside.sum() // _ROWS_IN_BIN, 2, _MOST_BINS))
        bins = np.searchsorted(np.quantile(x[inside], np.arange(1, count) / count), x)
        kept = inside * (1.0 if weights is None else weights)
        x = np.bincount(bins, kept * x)[bins] / np.bincount(bins, kept)[bins].clip(1e-300)
    return np.where(inside, _nearest(x, spots), -1)


def _cells(design: Design, request: Request, variables: Mapping[str, object]) -> _Cells:
    """Cells in the order of the verb's rows. Rows also match what `at` sets a factor to."""
    predictors = request.predictors
    codes, kept, count = np.zeros(len(design.y), np.int32), np.ones(len(design.y), bool), 1
    for name, given in request.at.items():
        few = None if name in variables else predictors.few_values(name)
        if few is not None and np.isin(wanted := predictors.setting(name, given).values, few).all():
            kept &= np.isin(predictors.sample(name)[0], wanted)
    for name, given in variables.items():
        spots = predictors.setting(name, given).values
        places = _places(predictors, name, spots)
        codes, kept, count = codes * len(spots) + places, kept & (places >= 0), count * len(spots)
    rows = np.flatnonzero(kept)
    return _Cells(rows.astype(np.int32), codes[rows], count)


def _units(design: Design, cells: _Cells) -> tuple[Ints, Floats, Floats]:
    """Each row's unit, how many units each stands for, and the row's weight in one of them."""
    weights = case_weights(design)
    weights = np.ones(len(cells.rows)) if weights is None else weights[cells.rows]
    groups = independent_units(design)
    if groups is None and design.weights is not None:
        repeats = design.weights[cells.rows]
        alike = pd.DataFrame({0: cells.codes, 1: design.y[cells.rows], 2: weights / repeats})
        units = alike.groupby([0, 1, 2]).ngroup().to_numpy()
        totals = np.bincount(units, repeats).astype(float)
        return units.astype(np.int32), totals, weights / totals[units]
    units = np.arange(len(weights)) if groups is None else pd.factorize(groups[cells.rows])[0]
    return units.astype(np.int32), np.ones(units.max() + 1), weights


def _bootstrapped(design: Design, cells: _Cells, request: Request) -> Floats:
    """(cells, outputs, 3): each weighted mean with its percentile interval.

    With few units in a cell, the percentiles are moved out as far as a t interval would be.
    """
    readout, rng, tail = request.readout, np.random.default_rng(0), request.tail
    assert readout.scores is not None
    answers = np.searchsorted(readout.form.seen, design.y[cells.rows])
    if readout.kept is not None:
        answers = np.searchsorted(readout.kept, answers)
    filled, cell = np.unique(cells.codes, return_inverse=True)
    units, repeats, weights = _units(design, cells)
    present = np.unique(units.astype(np.int64) * len(filled) + cell)
    sizes = np.bincount(present % len(filled), repeats[present // len(filled)])
    whole = weights * repeats[units]
    copies = np.ones(len(units)) if design.weights is None else design.weights[cells.rows]
    effective = np.bincount(cell, whole) ** 2 / np.bincount(cell, whole**2 / copies)
    if len(repeats) > _MOST_UNITS and (repeats == 1).all():  # Random batches vary as units do.
        batches = rng.permutation(len(repeats)).astype(np.int32) % _MOST_UNITS
        units, repeats = batches[units], np.ones(_MOST_UNITS)
    replicates = int(np.clip(10 * _REPLICATES * _MOST_UNITS // len(repeats), 200, _REPLICATES))
    drawn = rng.multinomial(round(repeats.sum()), repeats / repeats.sum(), replicates)
    drawn, slots = np.vstack([repeats, drawn]), units * np.int64(len(filled)) + cell

    def totals(values: Floats) -> Floats:
        sums = np.bincount(slots, values, len(repeats) * len(filled))
        return np.asarray(drawn @ sums.reshape(len(repeats), -1)).T

    found, mass = np.full((cells.total, len(readout.scores), 3), np.nan), totals(weights)
    df = np.maximum(sizes - 1, 1)
    tails = special.ndtr(np.sqrt(1 + 1 / df) * special.stdtrit(df, tail))
    for output, scores in enumerate(readout.scores):
        means = totals(weights * scores[answers]) / np.where(mass > 0, mass, np.nan)
        each = zip(means[:, 1:], tails, strict=True)
        ends = np.array([np.nanquantile(own, [share, 1 - share]) for own, share in each]).T
        if readout.probability:  # Resampling finds no doubt in a share of 0, and little near it.
            low, high = wilson_interval(means[:, 0], effective, tail)
            ends = np.array([np.minimum(ends[0], low), np.maximum(ends[1], high)])
        found[filled, output] = np.c_[means[:, 0], np.where(sizes > 1, ends, np.nan).T]
    return found


def why_not_observed(fit: Fit, options: Mapping[str, Any]) -> str | None:
    """Why the fitted rows cannot be set against these predictions, if they cannot."""
    if fit.design is None:
        return "the model holds no rows"
    if any(options.get(name) is not None for name in ("newdata", "weights")):
        return "with newdata or weights, the predictions are not those of the fitted rows"
    if options.get("type") in ("latent", "quantile"):
        return "it shows shares and means, not latent values or quantiles"
    return None


def with_observed(
    result: Estimates, fit: Fit, variables: Mapping[str, object], options: Mapping[str, Any]
) -> Estimates:
    """The `result` of `avg_predictions`, with `OBSERVED` for the rows that have each value."""
    if reason := why_not_observed(fit, options):
        raise OrdfitError(f"observed=True is not available: {reason}.")
    given: Any = {name: value for name, value in options.items() if name != "newdata"}
    request, design = Request("plot", fit, None, given), fit.fitted_design("A plot of the data")
    cells, figures = _cells(design, request, variables), np.full((len(result.frame), 3), np.nan)
    if len(cells.rows):
        figures = _bootstrapped(design, cells, request).reshape(-1, 3)
    return replace(result, frame=result.frame.assign(**dict(zip(OBSERVED, figures.T, strict=True))))
