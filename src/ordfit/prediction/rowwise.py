"""`fit.predict`: one prediction for each row, without intervals."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.data import to_pandas
from ordfit.data.columns import read_columns
from ordfit.errors import caution, check_choice, refusal, refuse_unknown
from ordfit.prediction.draws import Draws
from ordfit.prediction.readout import RANDOM, TYPES, Readout, check_order, make_readout
from ordfit.record.base import FitRecord
from ordfit.record.imputations import check_same_rows
from ordfit.runtime.progress import Tick, progress
from ordfit.runtime.threads import serial_blas

_BLOCK_ROWS = 1 << 15
_NUDGE = 0.01


def group_codes(fit: FitRecord, frame: pd.DataFrame, random: str) -> list[Ints]:
    """For each random term, the group whose effects a row gets, or −1 to integrate over them."""
    present = set(map(str, frame.columns))
    return [
        part.codes(read_columns(frame, part.grouping))
        if random == "fitted" and fit.effects and present.issuperset(part.grouping)
        else np.full(len(frame), -1, dtype=np.int32)
        for part in fit.form.blueprint.random
    ]


def own_effects(fit: FitRecord) -> list[Floats]:
    """Each term's estimated b, as a single draw."""
    return [effects.estimate[None] for effects in fit.effects]


def point_predictions(
    fit: FitRecord, readout: Readout, rows: Rows, random: str, tick: Tick = lambda: None
) -> Floats:
    """(outputs, rows): posterior means, or else the estimates, with NaN where there are none."""
    draws = Draws.of(readout, *fit.uncertainty.predictive(fit.parameters, own_effects(fit)), random)
    found = draws.means(rows, tick)
    if (flat := fit.uncertainty.flat).size:
        # An irrational mixture of the flat directions moves whatever any one of them moves.
        mixture = np.exp(np.linspace(0.0, 1.0, flat.shape[1]))
        nudged = draws.parameters + _NUDGE * (flat @ mixture) / np.linalg.norm(mixture)
        gauge = make_readout(fit.form, "latent") if readout.type == "quantile" else readout
        before, after = (
            replace(draws, readout=gauge, parameters=at).values(rows)
            for at in (draws.parameters, nudged)
        )
        unit = 1.0 if gauge.scores is None else max(np.ptp(gauge.scores), 1e-300)
        found[:, np.abs(after - before).max(axis=(0, 1)) > 1e-5 * _NUDGE * unit] = np.nan
    return found


def _answers(p: Floats, shares: Floats | None) -> Floats:
    """The positions of the likeliest categories, or of those at the quantiles `shares`."""
    if shares is None:
        places = p.argmax(axis=0)[None]
    else:
        places = (p.cumsum(axis=0)[:-1] < shares[:, None, None] - 1e-12).sum(axis=1)
    return np.where(np.isnan(p[0]), np.nan, places + 1.0)


def _as_levels(fit: FitRecord, ranks: Floats) -> Any:
    response, codes = fit.form.blueprint.response, np.nan_to_num(ranks).astype(int) - 1
    if not response.numeric:
        return pd.Categorical.from_codes(codes, pd.Index(response.levels), ordered=True)
    return (
        response.levels[codes]
        if (codes >= 0).all()
        else np.where(codes < 0, np.nan, response.levels[codes])
    )


def on_frame(
    fit: FitRecord, readout: Readout, frame: pd.DataFrame, random: str, fitted: bool
) -> Floats:
    if fit.imputed and fitted:
        frames = [own.fitted_design("predict").frame for own in fit.imputed]
        check_same_rows(frames)
        pairs = zip(fit.imputed, frames, strict=True)
        each = (on_frame(own, readout, rows, random, True) for own, rows in pairs)
        return np.asarray(sum(each) / len(frames))
    if fit.imputed and fit.effects and random == "fitted":
        each = (on_frame(own, readout, frame, random, False) for own in fit.imputed)
        return np.asarray(sum(each) / len(fit.imputed))
    blueprint = fit.form.blueprint
    if len(frame) * readout.size > limits.DESIGN_CELLS:
        raise refusal(
            "{count:,} rows by {total:,} categories is more than the limit of {most:,} cells. "
            "Predict fewer rows at a time, or use {type='mean'}.",
            count=len(frame),
            total=readout.size,
            most=limits.DESIGN_CELLS,
        )
    out = np.full((readout.size, len(frame)), np.nan)
    usable = np.arange(len(frame)) if fitted else np.flatnonzero(blueprint.complete(frame))
    if not len(usable):
        return out
    frame = frame if len(usable) == len(frame) else frame.iloc[usable]
    matrices = (
        fit.fitted_design("predict").matrices if fitted else blueprint.encode(frame, groups=False)
    )
    rows = fit.form.rows(matrices)
    terms = zip(rows.random, group_codes(fit, frame, random), strict=True)
    rows = replace(rows, random=tuple(groups._replace(codes=codes) for groups, codes in terms))
    check_order(fit.form, fit.parameters, rows, frame.index)
    tabulates = fit.form.model.continuous or fit.uncertainty.draw_count
    with serial_blas(), progress("Predicting") as tick:
        for block in row_blocks(len(rows), _BLOCK_ROWS * (4 if tabulates else 1)):
            out[:, usable[block]] = point_predictions(fit, readout, rows.take(block), random, tick)
            tick()
    if lost := int(np.isnan(out[0, usable]).sum()):
        caution(
            f"Predictions for {lost:,} of {len(out[0]):,} rows cannot be estimated and are NaN: "
            "they depend on coefficients that aliased columns or separation leave undetermined."
        )
    return out


def predict(
    fit: FitRecord,
    newdata: object = None,
    *,
    type: str | None = None,
    random: str = "fitted",
    scores: object = None,
    categories: object = None,
    values: object = None,
    q: object = None,
    **unknown: object,
) -> Any:
    """Predict each row: a frame with a column for each category, or a series of single values.

    The result has the index of `newdata`, and NaN where a predictor is missing. A Bayesian fit
    gives posterior means. For intervals and averages, see `of.predictions`.

    Args:
        newdata: a pandas or polars frame, or a dict of columns; the fitted rows by default.
        type: "prob" (the default), "cumulative" for P(Y ≤ k), "exceedance" for P(Y > k), "mean"
            (the default for a continuous response), "latent" for the linear predictor less the
            mean threshold, "class" for the likeliest category, or "quantile".
        random: "fitted" gives known groups their own effects, and integrates over those of new or
            unnamed groups, term by term. "population" integrates over all; "zero" sets all to 0.
        scores: for the mean, a number for each category; by default the levels, or their ranks.
        categories: pools of categories, such as `{"agree": [4, 5]}`.
        values: where to take cumulative or exceedance probabilities; by default at every category.
        q: one quantile or a list of them; the median by default.
    """
    refuse_unknown(predict, unknown)
    check_choice("random", random, RANDOM)
    check_choice("type", "prob" if type is None else type, (*TYPES, "class"))
    if type == "class" and categories is not None:
        raise refusal("{categories=} goes with {type='prob'}, not 'class'.")
    options = {"scores": scores, "categories": categories, "values": values, "q": q}
    asked = make_readout(fit.form, "prob" if type == "class" else type, **options)
    frame = fit.fitted_design("predict").frame if newdata is None else to_pandas(newdata)
    counted = type == "class" or (type == "quantile" and not fit.form.model.continuous)
    readout = make_readout(fit.form, "prob") if counted else asked
    found: Any = on_frame(fit, readout, frame, random, newdata is None)
    if counted:
        found = [_as_levels(fit, ranks) for ranks in _answers(found, asked.shares)]
    if type == "class" or not asked.labels:
        return pd.Series(found[0], frame.index, name=type or asked.type)
    if counted:
        return pd.DataFrame(dict(zip(asked.labels, found, strict=True)), frame.index)
    return pd.DataFrame(found.T, frame.index, pd.Index(asked.labels))
