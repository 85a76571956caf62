"""Coefficients made readable: odds ratios and standardised coefficients, each with a sentence."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.data import label
from ordfit.data.labels import brief
from ordfit.effects import notes
from ordfit.effects.predictors import Predictors, reference_level
from ordfit.errors import OrdfitError, check_choice, listing, refusal, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.formulas import Part
from ordfit.formulas.components import Component, subject
from ordfit.formulas.syntax import parse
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


class _Change(NamedTuple):
    """What one unit of a column means."""

    words: str
    condition: str = ""
    plain: bool = True
    """Whether the column can change by itself, so that its coefficient is an effect."""


def _unit_change(predictors: Predictors, piece: Component, column: int, in_full: bool) -> _Change:
    name = subject(parse(piece.text)).label
    if piece.contrast is None:
        if piece.basis is not None:
            return _Change(f"{piece.names(in_full)[column]} is one column of a curve", plain=False)
        if name in predictors.names and predictors.is_indicator(name):
            return _Change(f"{name} = 1 rather than 0")
        return _Change(f"a one-unit increase in {name}")
    if piece.monotonic:
        first, last = label(piece.levels[0]), label(piece.levels[-1])
        unit = "step" if piece.span < len(piece.levels) else "unit"
        return _Change(f"one {unit} up in {name}, on average from {first} to {last}")
    base = reference_level(piece)
    if base is None or in_full:
        return _Change(f"a one-unit increase in the contrast {piece.names(in_full)[column]}")
    others = [level for level in piece.levels if level != base]
    return _Change(f"{name} = {label(others[column])} rather than {label(base)}")


def _at_zero(piece: Component) -> str:
    name, base = subject(parse(piece.text)).label, reference_level(piece)
    if piece.contrast is None:
        return f"{name} is 0"
    base = piece.levels[0] if piece.monotonic else base
    return f"the contrasts of {name} are 0" if base is None else f"{name} is {label(base)}"


def _changes(fit: Fit, part: Part) -> Iterator[_Change]:
    predictors, blueprint = Predictors(fit), fit.form.blueprint
    codings = [
        [piece for piece, _ in c] for c in blueprint.location.codings + blueprint.nominal.codings
    ]
    for coding, span in zip(part.codings, part.spans, strict=True):
        if len(coding) > 1:
            yield from (
                _Change(f"{name} is part of an interaction", plain=False)
                for name in part.columns[span]
            )
            continue
        ((piece, in_full),) = coding
        reads = set(parse(piece.text).variables)
        others = [other for pieces in codings for other in pieces if other.text != piece.text]
        partners = [
            o for pieces in codings if any(p.text == piece.text for p in pieces) for o in pieces
        ]
        zeros = dict.fromkeys(_at_zero(other) for other in partners if other.text != piece.text)
        for column, name in enumerate(part.columns[span]):
            if any(reads & set(parse(other.text).variables) for other in others):
                yield _Change(f"{name} shares its predictor with another term", plain=False)
            else:
                change = _unit_change(predictors, piece, column, in_full)
                yield change._replace(condition=f" where {listing(zeros)}" if zeros else "")


def _location_changes(fit: Fit) -> list[tuple[str, _Change]]:
    """Each location coefficient's label, and what it means."""
    part, found = fit.form.blueprint.location, []
    changes, columns = list(_changes(fit, part)), reported.coefficient_columns(fit.form.model)
    for name, j in zip(reported.coefficient_names(fit.form), columns, strict=True):
        found.append(
            (name, changes[j]._replace(words=changes[j].words.replace(part.columns[j], name)))
        )
    return found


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


def _sentence(fit: Fit, change: _Change, value: float, claim: str) -> str:
    if not change.plain:
        return Message(
            "{terms}, so it has no effect by itself: use {of.avg_comparisons}.",
            code="no_own_effect",
            terms=change.words,
        )
    if not np.isfinite(value):
        return f"The effect of {change.words} cannot be estimated."
    groups = listing(dict.fromkeys(part.group for part in fit.form.blueprint.random))
    same = f" for the same {groups}" if groups else ""
    return f"With {change.words}{change.condition}, {claim}{same}, other predictors being equal."


def _odds(fit: Fit, latent: str | None, cut: int | None) -> str:
    """The odds that a coefficient multiplies: at every cut, or at one."""
    response, family = fit.form.blueprint.response, fit.form.model.family
    way, name = direction(response), response.name
    if cut is None:
        # A latent quality is named so that the model's later categories are more of it.
        more, less = ("higher", "lower") if latent else (way.onward, way.backward)
        name = latent or name
        noun = name if more != "later" else f"categories of {name}"
        beyond = "below" if more == "lower" else "beyond"
        words = {"more": more, "less": less, "noun": noun, "beyond": beyond}
        return family.odds.format(name=name, **words) + way.end
    form, item = fit.form, fit.form.model.thresholds.owners[cut]
    places = np.concatenate(form.sets or [form.seen])[cut + item : cut + item + 2]
    low, high = (response.labels[place] for place in places)
    name = latent if latent and way.rising else name
    onward = "" if way.rising or way.falling else f" (towards {response.labels[-1]})"
    beyond = "below" if way.falling else "beyond"
    words = {"after": way.after, "beyond": beyond, "towards": onward}
    where = f" for {form.blueprint.thresholds_by} {form.items[item]}" if form.sets else ""
    return family.odds_at_cut.format(name=name, low=low, high=high, **words) + where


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


def _check(verb: str, fit: Fit, unknown: dict[str, object], latent: object) -> None:
    refuse_unknown(verb, unknown, ("latent", "level", *["which"] * (verb == "standardized")))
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
    _check("odds_ratios", fit, unknown, latent)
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
    rows: list[tuple[str, _Change, int | None]] = [(*own, None) for own in _location_changes(fit)]
    for name, change in zip(
        form.blueprint.nominal.columns, _changes(fit, form.blueprint.nominal), strict=True
    ):
        rows += [(f"{name} @ {cut}", change, place) for place, cut in enumerate(form.cut_labels)]
    sentences = []
    for (_, change, place), ratio in zip(rows, figures["estimate"], strict=True):
        size = f"{100 * abs(ratio - 1):.3g}% {'higher' if ratio > 1 else 'lower'}"
        claim = (
            f"{_odds(fit, latent, place)} are multiplied by {brief(ratio)}"
            + f" ({size})" * bool(ratio < 2)
        )
        sentences.append(_sentence(fit, change, ratio or np.nan, claim))
    columns = {"term": [name for name, _, _ in rows], **figures}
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
    if groups := listing(dict.fromkeys(part.group for part in fit.form.blueprint.random)):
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
    _check("standardized", fit, unknown, latent)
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
    for place, (_, change) in enumerate(_location_changes(fit)):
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
        sentences.append(_sentence(fit, change, value, claim))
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
