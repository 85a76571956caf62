"""Fits side by side: their parameters, their statistics, and what may be compared."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ordfit.effects import odds_ratios
from ordfit.errors import OrdfitError, listing
from ordfit.fitting.fit import Fit
from ordfit.fitting.summary import model_name
from ordfit.inference import aic_table
from ordfit.inference.nesting import check_same_rows
from ordfit.messages import code_of
from ordfit.record import reported
from ordfit.record.direction import direction
from ordfit.render.tables import Table, format_number
from ordfit.reporting.style import STARS_NOTE, Style, headings

_KEYS = ["part", "term"]
_SECTIONS = {
    "location": "Coefficients",
    "share": "Shares of monotonic effects",
    "nominal": "Category-specific coefficients",
    "scale": "Log-scale coefficients",
    "link": "Link shape",
    "threshold": "Thresholds",
    "sd": "Random effects: standard deviations",
    "corr": "Random effects: correlations",
    "groups": "Groups",
    "fit": "Fit",
}
_AS_RATIOS = {"location": "Odds ratios", "nominal": "Category-specific odds ratios"}

Fits = dict[str, Fit]


def parameters(fit: Fit, level: float, interval: str | None, ratios: bool) -> pd.DataFrame:
    """`fit.tidy()` by part and term, with odds ratios in place of coefficients if `ratios`."""
    tidy, model = fit.tidy(interval, level).set_index(_KEYS), fit.form.model
    if not ratios or not model.location + model.nominal:
        return tidy
    found = odds_ratios(fit, level=level).to_pandas()
    count = len(reported.coefficient_columns(model))
    found["part"] = np.where(np.arange(len(found)) < count, "location", "nominal")
    found = found.set_index(_KEYS)
    shared, ends = found.index.intersection(tidy.index), ["conf_low", "conf_high"]
    with np.errstate(over="ignore"):
        found.loc[shared, ends] = np.exp(tidy.loc[shared, ends])
    if "p_value" in tidy and "p_value" in found:
        found.loc[shared, "p_value"] = tidy.loc[shared, "p_value"]
    return pd.concat([found, tidy[~tidy.index.isin(list(_AS_RATIOS), level="part")]])


def _same_rows(fits: Fits) -> bool:
    try:
        if fitted := {name: fit for name, fit in fits.items() if fit.sample.rows}:
            check_same_rows(fitted)
    except OrdfitError:
        return False
    return True


def _criteria(fits: Fits) -> tuple[dict[str, dict[str, float]], list[str]]:
    """Each fit's statistics, with likelihoods under one integration where possible."""
    criteria = {name: fit._statistics() for name, fit in fits.items()}
    mixed = {n: f for n, f in fits.items() if f.form.model.random and "AIC" in criteria[n]}
    if len({fit.integrator for fit in mixed.values()}) < 2 or not _same_rows(mixed):
        return criteria, []
    try:
        common = aic_table(mixed)
    except OrdfitError:
        return criteria, [
            "The methods of integration differ, so log-likelihoods, AIC and BIC cannot be compared."
        ]
    for name, *figures in common.frame[["model", "loglik", "aic", "bic"]].itertuples(index=False):
        criteria[name] |= zip(("Log-likelihood", "AIC", "BIC"), figures, strict=True)
    lead = "The methods of integration differ, so log-likelihoods, AIC and BIC are from one method."
    how = (note for note in common.notes if code_of(note) == "integration")
    return criteria, [" ".join([lead, *how, "The estimates are each model's own."])]


def _statistics(fit: Fit, criteria: dict[str, float]) -> pd.Series:
    found: dict[tuple[str, str], float] = {}
    if fit.sample.rows:
        found |= {("groups", part.group): part.size for part in fit.form.blueprint.random}
        found["fit", "Observations"] = fit.nobs
    found |= {("fit", name): value for name, value in criteria.items()}
    return pd.Series(list(found.values()), pd.MultiIndex.from_tuples(found, names=_KEYS), float)


def _statistic_text(term: str, value: float) -> str:
    if term in ("Log-likelihood", "AIC", "BIC", "Largest R-hat"):
        return format_number(value, 3 if "R-hat" in term else 2)
    return f"{value:,.0f}" if value % 1 == 0 else f"{value:,.2f}"


def _description(fit: Fit) -> str:
    form, known = fit.form, fit.uncertainty
    words = [f"{model_name(form).lower()} of {form.blueprint.response.name}", f"{form.link} link"]
    words += [form.threshold_words] * (form.threshold != "flexible" or bool(form.sets))
    words += fit._description() + known.description()
    if fit.sample.robust:
        words.append("sampling weights and " * fit.sample.sampling_weights + "robust errors")
    return ", ".join(words)


def _notes(fits: Fits, interval: str | None, ratios: bool) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for name, fit in fits.items():
        alike.setdefault(_description(fit), []).append(name)
    for words, names in alike.items():
        lead = f"{listing(names)}: " if len(fits) > 1 else ""
        yield f"{lead}{words}." if lead else f"{words[0].upper()}{words[1:]}."
    ways: dict[str, list[str]] = {}
    for name, fit in fits.items():
        if fit.form.model.location + fit.form.model.nominal:
            ways.setdefault(direction(fit.form.blueprint.response).categories, []).append(name)
    for way, names in ways.items():
        where = f" in {listing(names)}" * (len(ways) > 1)
        yield (
            f"An odds ratio above 1 favours {way}{where}. Other estimates are log odds."
            if ratios
            else f"A positive coefficient means {way}{where}."
        )
    if interval == "profile":
        yield "Intervals are from the profile likelihood."
    forms = [fit.form for fit in fits.values()]
    if len({(form.family, form.link) for form in forms}) > 1:
        yield "Coefficients of different families or links are on different scales."
    if len({bool(form.model.random) for form in forms}) > 1:
        yield "A mixed model's coefficients hold within a group, and so tend to be larger."
    if not _same_rows(fits):
        yield (
            "The models were fitted to different rows or answers, so their log-likelihoods, AIC "
            "and BIC cannot be compared."
        )
    for name, fit in fits.items():
        lead = f"Caution, {name}" if len(fits) > 1 else "Caution"
        yield from (f"{lead}: {caution}" for caution in fit.cautions)


def side_by_side(
    fits: Fits, style: Style, level: float, interval: str | None, ratios: bool, thresholds: bool
) -> Table:
    """A run of columns for each fit, under its name."""
    criteria, remarks = _criteria(fits)
    figures = {}
    for name, fit in fits.items():
        statistics = _statistics(fit, criteria[name]).to_frame("estimate")
        figures[name] = pd.concat([parameters(fit, level, interval, ratios), statistics])
    keys = dict.fromkeys(key for own in figures.values() for key in own.index)
    kept = [part for part in _SECTIONS if thresholds or part != "threshold"]
    rows = [key for part in kept for key in keys if key[0] == part]
    sections = _SECTIONS | (_AS_RATIOS if ratios else {})
    values: dict[str, object] = {"part": [row[0] for row in rows], "term": [row[1] for row in rows]}
    shown = {
        "part": [sections[part] for part, _ in rows],
        "term": [style.label(term, "term") for _, term in rows],
    }
    titles, spanners = {"term": ""}, {}
    for name, fit in fits.items():
        own = figures[name].reindex(rows)
        own.loc[own.index.isin(["threshold"], level=0), ["p_value", "p_direction"]] = np.nan
        cells = style.cells(own)
        for place, ((part, term), value) in enumerate(zip(rows, own["estimate"], strict=True)):
            if part in ("groups", "fit") and not np.isnan(value):
                cells["estimate"][place] = _statistic_text(term, value)
            elif np.isnan(value) and (part, term) in figures[name].index:
                cells["estimate"][place] = "n.e."
        lead = f"{name}: " if len(fits) > 1 else ""
        values |= {lead + column: own[column].to_numpy() for column in style.columns(own)}
        for column, texts in cells.items():
            shown[lead + column], spanners[lead + column] = texts, name
            titles[lead + column] = headings(level, fit.uncertainty)[column]
    notes = [*_notes(fits, interval, ratios), *remarks, *[STARS_NOTE] * style.stars]
    notes += ["n.e.: not estimable."] * any("n.e." in texts for texts in shown.values())
    responses = dict.fromkeys(style.label(f.form.blueprint.response.name) for f in fits.values())
    return Table(
        pd.DataFrame(values),
        f"Ordinal regression of {listing(responses)}",
        tuple(notes),
        style.digits,
        headings=titles,
        spanners=spanners,
        sections="part",
        figures=tuple(spanners),
        shown=pd.DataFrame(shown),
    )
