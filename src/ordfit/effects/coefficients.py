"""Coefficients made readable: odds ratios and standardised coefficients, each with a sentence."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.data.labels import brief
from ordfit.effects import notes
from ordfit.effects.meanings import Meanings
from ordfit.errors import OrdfitError, check_choice, listing, refusal, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.messages import Message
from ordfit.record import reported
from ordfit.record.direction import direction
from ordfit.record.form import Form
from ordfit.record.naming import vocabulary_of
from ordfit.record.variance import (
    error_variance,
    fixed_variance,
    group_variances,
    location_covariance,
    why_no_latent_scale,
)
from ordfit.results.estimates import Estimates, idle_columns
from ordfit.uncertainty import DIFFERENCE, RATIO, Figures, Scale, tail_share
from ordfit.uncertainty.base import ParameterFunction


def _follow_order(
    fit: Fit, figures: Figures, level: float, convert: Callable[[Floats], Floats]
) -> None:
    """Give each monotonic effect the test that `tidy()` has, and its interval after `convert`."""
    if not fit._steps:
        return
    model, tidy = fit.form.model, fit.tidy(level=level)
    places = [place for place, _ in reported.monotonic_places(model)]
    rows = [reported.coefficient_columns(model).index(e.columns[0]) for e in model.monotonic]
    figures["p_value"][rows] = tidy["p_value"].to_numpy()[places]
    for end in ("conf_low", "conf_high"):
        with np.errstate(over="ignore"):
            figures[end][rows] = convert(tidy[end].to_numpy()[places])


def _interval_notes(fit: Fit, level: float) -> list[str]:
    usual = notes.intervals(fit, level)
    return [
        usual,
        *["A monotonic term's test and interval allow for its order."] * bool(fit._steps),
    ]


def _table(
    fit: Fit,
    columns: dict[str, Any],
    sentences: Sequence[str],
    said: str,
    scale: Scale,
    **details: Any,
) -> Estimates:
    response = fit.form.blueprint.response.name
    return Estimates(
        pd.DataFrame({**columns, "sentence": sentences}),
        f"{details['quantity']}s: {response}",
        (*sentences, said, *_interval_notes(fit, details["level"])),
        keys=("term",),
        kind="coefficient",
        vocabulary=vocabulary_of(fit),
        response=response,
        scale=scale,
        hidden=("sentence", *idle_columns(columns)),
        **details,
    )


def _check(verb: str, fit: Fit, latent: object) -> None:
    check_fit(verb, fit)
    if latent is not None and not isinstance(latent, str):
        raise OrdfitError(f"latent is a name for what the response measures, not {latent!r}.")
    if not fit.form.model.location + fit.form.model.nominal:
        raise OrdfitError(f"{verb}() needs a model with predictors in its formula.")


def why_no_odds_ratios(form: Form) -> str | None:
    """The reason that the model's coefficients are not log odds ratios, if they are not."""
    if form.model.random_predictors > 1:
        return "a random scale gives each group odds ratios of its own"
    if form.blueprint.scaled:
        return "scale terms make them differ from cut to cut"
    return None if form.link == "logit" else f"its link is {form.link}, not logit"


def odds_ratios(
    fit: Fit, *, latent: str | None = None, level: float = 0.95, **unknown: object
) -> Estimates:
    """exp(coefficient): above 1 favours later categories. A nominal term has one for each cut.

    Args:
        latent: what a higher answer is more of, such as "support", for the sentences.
        level: of the intervals.
    """
    refuse_unknown(odds_ratios, unknown)
    _check("odds_ratios", fit, latent)
    form, model = fit.form, fit.form.model
    if reason := why_no_odds_ratios(form):
        raise refusal(
            "This model's coefficients are not log odds ratios: {words}. Use {call}.",
            words=reason,
            call=Message.worded(
                "of.avg_comparisons(fit, type='exceedance', comparison='odds_ratio')",
                "ordfit effects with --type exceedance --comparison odds_ratio",
            ),
        )
    known = fit._held

    def location(vectors: Floats) -> Floats:
        return reported.coefficients(model, vectors[..., model.blocks["location"]])

    def log_ratios(vectors: Floats) -> Floats:
        by_cut = model.cut_table(vectors)[:, 1:].reshape(len(vectors), -1)
        return np.hstack([location(vectors), by_cut])

    def estimability(marks: Floats) -> Floats:
        if model.thresholds.flexible:  # Each cut's ratio then rests on one parameter.
            return np.append(location(marks), marks[model.blocks["nominal"]])
        by_cut = np.where(marks[model.blocks["nominal"]], np.nan, 0.0)
        by_cut = by_cut.reshape(model.nominal, model.thresholds.size).sum(axis=1)
        return np.append(location(marks), by_cut.repeat(model.thresholds.cuts))

    function = ParameterFunction(log_ratios, lambda _, along: log_ratios(along.T).T, estimability)
    joint = known.apply(np.exp, known.propagate(fit.parameters, function))
    marks = estimability(fit.estimability)
    joint[:, marks != 0] = np.nan
    figures = known.summarise(joint, RATIO, tail_share(level))
    figures["estimate"] = np.where(marks == 0, figures["estimate"], np.exp(marks))
    _follow_order(fit, figures, level, np.exp)
    meanings = Meanings(fit)
    sentences = meanings.odds_sentences(figures["estimate"], latent)
    columns = {"term": [name for name, _, _ in meanings.odds_rows], **figures}
    said = f"An odds ratio above 1 favours {direction(form.blueprint.response).categories}."
    said += " For a monotonic term it is the geometric mean over the steps, which differ." * bool(
        model.monotonic
    )
    return _table(
        fit,
        columns,
        sentences,
        said,
        RATIO,
        type="odds_ratio",
        quantity="Odds ratio",
        level=level,
        uncertainty=known,
        joint=joint,
    )


def _latent_sd(fit: Fit, joint: Floats) -> tuple[Floats, Floats]:
    """The joint SD of y*, and the SD of each location column, NaN for one with two values."""
    model, rows = fit.form.model, fit.stacked.fitted_rows("Standardising")
    count = rows.weights.sum() / min(1.0, rows.weights.mean())
    spread = location_covariance(rows) * count / (count - 1)

    def total(vectors: Any) -> Any:
        fixed, groups = fixed_variance(model, spread, vectors), group_variances(fit, vectors)
        return np.sqrt(fixed + groups.sum(axis=1) + error_variance(fit, vectors))

    varied = [
        ((column != column.min()) & (column != column.max())).any() for column in rows.location
    ]
    for coding, span in zip(
        fit.form.blueprint.location.codings, fit.form.blueprint.location.spans, strict=True
    ):
        if all(piece.contrast is not None for piece, _ in coding):
            varied[span] = [np.False_] * (span.stop - span.start)
    sds = np.where(varied, np.sqrt(spread.diagonal()[: model.location]), np.nan)
    return fit._held.apply(total, joint), sds[reported.coefficient_columns(model)]


def _counted(fit: Fit) -> str:
    parts = ["the predictors' part over the fitted rows"]
    if groups := listing(fit.form.blueprint.group_counts):
        slopes = any(part.slopes.width for part in fit.form.blueprint.random)
        parts.append(f"the random effects of {groups}" + " (averaged over the rows)" * slopes)
    averaged = ", averaged over the rows' scales" if fit.form.blueprint.scaled else ""
    return listing([*parts, f"the {fit.form.link} error{averaged}"])


def standardized(
    fit: Fit, *, which: str = "y", latent: str | None = None, level: float = 0.95, **unknown: object
) -> Estimates:
    """Coefficients per SD of the predictor (`std_x`), in SDs of y* (`std_y`), and both (`std_xy`).

    Factors, monotonic terms and 0/1 columns are not standardised in x.

    Args:
        which: "x", "y" or "xy": the one that `estimate`, its interval and the sentences are about.
        latent: what a higher answer is more of, such as "support", for the sentences.
        level: of the intervals.
    """
    refuse_unknown(standardized, unknown)
    _check("standardized", fit, latent)
    check_choice("which", which, ("x", "y", "xy"))
    form, tail = fit.form, tail_share(level)
    if (
        reason := why_no_latent_scale(form)
        or f"the {form.link} link's latent error has no variance" * form.model.link.heavy_tailed
    ):
        raise refusal(
            "Coefficients cannot be standardised: {words}. Use {of.avg_comparisons}.", words=reason
        )
    known = fit._held
    joint = known.propagate(fit.parameters, ParameterFunction())
    sd, sds = _latent_sd(fit, joint)
    block = form.model.blocks["location"]
    beta = np.where(fit.estimability[block] == 0, joint[:, block], np.nan)
    beta = reported.coefficients(form.model, beta)
    by_y = known.apply(lambda b, unit: b / unit[:, None], beta, sd)
    joints = {"coefficient": beta, "std_x": beta * sds, "std_y": by_y, "std_xy": by_y * sds}
    figures = {name: known.summarise(values, DIFFERENCE, tail) for name, values in joints.items()}
    if which == "y":
        _follow_order(fit, figures["std_y"], level, lambda end: end / sd[0])
    sentences, name = [], latent or f"the latent {form.blueprint.response.name}"
    way = direction(form.blueprint.response)
    meanings = Meanings(fit)
    for place, (_, change) in enumerate(meanings.location):
        per_sd = "x" in which and np.isfinite(sds[place])
        key = f"std_{which}" if per_sd else "std_y" if "y" in which else "coefficient"
        value, unit = (
            figures[key]["estimate"][place],
            "standard deviations" if "y" in which else "latent units",
        )
        if per_sd:
            change = change._replace(
                words=change.words.replace("one-unit", f"one-SD ({brief(sds[place])})", 1)
            )
        side = "higher" if (value > 0) != (way.falling and not latent) else "lower"
        if not (latent or way.rising or way.falling):
            side = f"further towards {form.blueprint.response.labels[-1 if value > 0 else 0]}"
        claim = f"{name} is {abs(value):.3g} {unit} {side}"
        sentences.append(meanings.sentence(change, value, claim))
    size = known.summarise(sd[:, None], Scale(), tail)["estimate"][0]
    said = f"The SD of y* is {size:.3f}. Its variance counts {_counted(fit)}. "
    said += f"The estimate and its interval are those of std_{which}."
    said += f" A positive one means {way.categories}." * (not way.rising)
    columns = {
        "term": reported.coefficient_names(form),
        **{key: own["estimate"] for key, own in figures.items()},
    }
    return _table(
        fit,
        columns | figures[f"std_{which}"],
        sentences,
        said,
        DIFFERENCE,
        type="standardized",
        quantity="Standardised coefficient",
        level=level,
        uncertainty=known,
        joint=joints[f"std_{which}"],
    )
