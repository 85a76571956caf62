"""The linear model that takes the ratings for numbers, and where it disagrees with the fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.estimation.problem import prepare
from ordfit.core.likelihood.model import LOCATION, Model, RandomTerm
from ordfit.core.likelihood.rows import Rows
from ordfit.core.small_sample.freedom import Reference
from ordfit.data import label
from ordfit.data.labels import difference
from ordfit.errors import OrdfitError, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.inference.imputed import each_fit, pool_figures
from ordfit.inference.linear_model import Linear, fit_linear
from ordfit.inference.refits import units_of
from ordfit.prediction.readout import make_readout
from ordfit.record import reported
from ordfit.record.direction import direction
from ordfit.record.naming import with_vocabulary
from ordfit.record.sample import adjustable
from ordfit.render.tables import Table
from ordfit.runtime.threads import serial_blas
from ordfit.uncertainty import DIFFERENCE, tail_share
from ordfit.uncertainty.ordered import Steps
from ordfit.uncertainty.rubin import between


def _scores(fit: Fit, scores: Sequence[float] | None) -> Floats:
    """A number for each of the model's categories, rising in the same direction as they do."""
    table = make_readout(fit.form, "mean", scores=scores).scores
    assert table is not None
    if table[0, -1] == table[0, 0]:
        raise OrdfitError("scores must differ between the lowest category and the highest.")
    rising: Floats = table[0] * np.sign(table[0, -1] - table[0, 0])
    return rising


def _reversals(fit: Fit, ordinal: Floats, linear: Floats) -> Iterator[tuple[str, Floats]]:
    """The pairs of a factor's levels that the two models order differently, with their contrast."""
    part = fit.form.blueprint.location
    for term, ((piece, _), *others), span in zip(part.terms, part.codings, part.spans, strict=True):
        if others or piece.contrast is None or any(other.contains(term) for other in part.terms):
            continue
        if piece.monotonic:
            continue
        coding = piece.coding.T
        first, second = (
            coding @ np.nan_to_num(b[span], neginf=-1e9, posinf=1e9) for b in (ordinal, linear)
        )
        for i, j in np.argwhere(
            (first[:, None] > first + 1e-9) & (second[:, None] < second - 1e-9)
        ):
            contrast = np.zeros(part.width)
            contrast[span] = coding[i] - coding[j]
            yield f"{term}[{difference(label(piece.levels[i]), label(piece.levels[j]))}]", contrast


def _figures(model: Linear, contrasts: Floats) -> Floats:
    """(3, contrasts): the estimates, errors and df."""
    pairs = [(contrast[contrast != 0], contrast != 0) for contrast in contrasts]
    estimate = [weights @ model.coefficients[used] for weights, used in pairs]
    error = [np.linalg.norm(weights @ model.root[used]) for weights, used in pairs]
    return np.array([estimate, error, model.df_of(contrasts)])


def _pooled(models: list[Linear], contrasts: Floats) -> tuple[Floats, Floats, Floats]:
    """The same for one model, or pooled over each imputation's."""
    return pool_figures(*np.stack([_figures(model, contrasts) for model in models], axis=1))


def _tests(name: str, models: list[Linear], contrasts: Floats) -> dict[str, Floats]:
    with np.errstate(invalid="ignore", divide="ignore"):
        estimate, error, df = _pooled(models, contrasts)
        p = 2 * special.stdtr(df, -np.abs(estimate / error))
    return {f"{name}estimate": estimate, f"{name}std_error": error, f"{name}p_value": p}


def _ordinal_tests(fit: Fit, values: Floats, contrasts: Floats) -> dict[str, Floats]:
    """The same for the fit's location parameters, with these `values`, under its uncertainty."""
    known, joint = fit._held, fit._block_joint("location")
    with np.errstate(invalid="ignore"):
        estimate = np.array([c[c != 0] @ values[c != 0] for c in contrasts])
        joint = np.column_stack([joint[:, c != 0] @ c[c != 0] for c in contrasts])
        figures = known.summarise(joint, DIFFERENCE, 0.025)
        error = np.where(np.isfinite(estimate), figures["std_error"], np.nan)
        p_value = figures.get("p_value", 2 * special.ndtr(-np.abs(estimate / error)))
    return {
        "estimate": estimate,
        "std_error": error,
        "p_value": np.where(error > 0, p_value, np.nan),
    }


def _keep_order(frame: pd.DataFrame, fit: Fit, linear: list[Linear], contrasts: Floats) -> None:
    """Hold the linear model's steps to an order too, and give both models the test of that."""
    model, slopes = fit.form.model, np.array([each.coefficients for each in linear])
    roots = [each.root / np.sqrt(len(linear)) for each in linear]
    root = np.hstack([*roots, between(slopes).T]) if len(linear) > 1 else roots[0]
    for number, (columns, span) in enumerate(model.monotonic):
        row, own = reported.coefficient_columns(model).index(columns[0]), list(columns)
        reference = Reference(float(_pooled(linear, contrasts[row, None])[2][0]))
        steps = Steps(slopes.mean(axis=0)[own], root[own], [len(own)], reference)
        frame.loc[row, "linear_estimate"] = steps.total / span
        frame.loc[row, "linear_p_value"] = steps.test.p_value
        if fit._steps:
            frame.loc[row, "p_value"] = fit._steps[number].test.p_value


def _verdicts(frame: pd.DataFrame, alpha: float) -> list[str]:
    ordinal, linear = frame["p_value"] < alpha, frame["linear_p_value"] < alpha
    opposed = frame["estimate"] * frame["linear_estimate"] < 0
    cases = {
        "no test": frame["p_value"].isna() | frame["linear_p_value"].isna(),
        "reversed": opposed & ordinal & linear,
        "ordinal only": ordinal & ~linear,
        "linear only": linear & ~ordinal,
        "signs differ": opposed,
    }
    return [str(verdict) for verdict in np.select(list(cases.values()), list(cases), "agree")]


def _without_random_scales(model: Model, rows: Rows) -> tuple[Model, Rows]:
    """With only the random effects on the location, and no offset in the scale."""
    terms, random = [], []
    for term, groups in zip(model.random, rows.random, strict=True):
        if len(z := groups.z[term.acting_on(LOCATION)]):
            terms.append(RandomTerm(len(z), term.correlated))
            random.append(groups._replace(z=z))
    rows = replace(rows, random=tuple(random), scale_offset=None)
    return replace(model, random=tuple(terms)), rows


def _linear(fit: Fit, scores: Sequence[float] | None) -> Linear:
    """The linear model's location coefficients."""
    model, rows = fit.form.model, fit.fitted_rows("compare_linear()")
    values, units = _scores(fit, scores)[fit.form.among_seen(rows)], units_of(fit, rows)
    model, rows = _without_random_scales(model, rows)
    adjust = fit.small_sample and adjustable(model, fit.sample)
    columns = np.vstack([rows.set_indicators()[1:], rows.nominal, rows.location])
    flexible = model.thresholds.freed(model.thresholds.counts)
    plain = replace(
        model, thresholds=flexible, nominal=0, scale=0, location=len(columns), monotonic=()
    )
    with serial_blas():
        problem = prepare(
            plain, replace(rows, nominal=columns[:0], scale=columns[:0], location=columns)
        )
        whole = fit_linear(problem, values, units, adjust)
    return whole._replace(
        coefficients=whole.coefficients[-model.location :], root=whole.root[-model.location :]
    )


@with_vocabulary
def compare_linear(
    fit: Fit, *, scores: Sequence[float] | None = None, level: float = 0.95, **unknown: object
) -> Table:
    """Set each location coefficient beside that of the linear model on the ratings as numbers.

    The linear model has the same fixed and random terms, and the same robust errors. Further rows
    give each pair of a factor's levels that the two models put in opposite orders.

    Args:
        scores: a number for each category. By default the levels if numeric, else their ranks.
        level: a test is significant below 1 − level.
    """
    refuse_unknown(compare_linear, unknown)
    check_fit("compare_linear", fit)
    model, rows, alpha = fit.form.model, fit.fitted_rows("compare_linear()"), 2 * tail_share(level)
    if not model.location or rows.offset is not None:
        raise OrdfitError(
            "compare_linear() needs location terms, and no offset, which has no value in ratings."
        )
    model = _without_random_scales(model, rows)[0]
    adjust = fit.small_sample and adjustable(model, fit.sample)
    linear = [_linear(each, scores) for each in each_fit(fit)]
    own = (
        fit._held.estimates(fit._block_joint("location"))
        + fit.estimability[model.blocks["location"]]
    )
    pairs = dict(_reversals(fit, own, np.mean([each.coefficients for each in linear], axis=0)))
    names = reported.coefficient_names(fit.form)
    contrasts = np.vstack([reported.coefficients(model, np.eye(model.location)).T, *pairs.values()])
    frame = pd.DataFrame(
        {
            "kind": ["coefficient"] * len(names) + ["reversed pair"] * len(pairs),
            "term": [*names, *pairs],
            **_ordinal_tests(fit, own, contrasts),
            **_tests("linear_", linear, contrasts),
        }
    )
    _keep_order(frame, fit, linear, contrasts)
    frame["verdict"] = _verdicts(frame, alpha)
    notes = (
        "The linear model takes the categories as numbers, with one spread for all rows"
        + (f"; it is fitted by REML{'' if adjust else ', with z tests'}." if model.random else ".")
        + " Its tests allow for few groups or clusters." * adjust,
        f"At p < {alpha:.3g}: 'reversed' is significant in opposite directions, 'only' is "
        "significant in one model, and 'signs differ' in neither. No p-value is adjusted.",
        f"In both, a positive estimate means {direction(fit.form.blueprint.response).categories}.",
    )
    figures = list(frame.columns[2:-1])
    return Table(
        frame,
        "The ordinal model beside the linear one",
        notes,
        headings={name: name.removeprefix("linear_") for name in figures},
        spanners={name: "Linear" if "linear" in name else "Ordinal" for name in figures},
        sections="kind" if pairs else None,
        hidden=("kind",),
    )
