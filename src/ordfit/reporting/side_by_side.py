"""Fits side by side: their parameters, their statistics, and what may be compared."""

from collections.abc import Iterable, Iterator, Sequence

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
from ordfit.render.tables import Table
from ordfit.reporting.references import Factor, Key, factors, reference_note, with_references
from ordfit.reporting.style import Style, headings
from ordfit.uncertainty import PROBABILITY, RATIO, Scale
from ordfit.uncertainty.base import Figures
from ordfit.uncertainty.scales import t_statistic

_TESTS = ("statistic", "p_value", "p_direction")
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
COEFFICIENTS = ("location", "nominal", "scale")
_SCALES = {"share": PROBABILITY, "sd": Scale(0.0), "corr": Scale(-1.0, 1.0)}
_COUNTS = ("groups", "fit")

Fits = dict[str, Fit]
Lines = dict[Key, dict[str, float]]
"""Figures by part and term, and then by column."""


def _lines(frame: pd.DataFrame, parts: Iterable[str]) -> Lines:
    columns = {str(name): own.tolist() for name, own in frame.items() if name != "part"}
    keys = zip(parts, columns.pop("term"), strict=True)
    return {key: {name: own[k] for name, own in columns.items()} for k, key in enumerate(keys)}


def by_column(lines: Lines, keys: Sequence[Key]) -> Figures:
    """The figures of some `keys`, with NaN for those that `lines` lacks."""
    names = dict.fromkeys(name for line in lines.values() for name in line)
    chosen = [lines.get(key, {}) for key in keys]
    return {name: np.array([line.get(name, np.nan) for line in chosen]) for name in names}


def parameters(fit: Fit, level: float, interval: str | None, ratios: bool) -> Lines:
    """`fit.tidy()`, with odds ratios in place of coefficients if `ratios`."""
    frame, model = fit.tidy(interval, level), fit.form.model
    tidy = _lines(frame, frame["part"].tolist())
    tests = [name for name in _TESTS if name in frame]
    for (part, _), line in tidy.items():
        line |= dict.fromkeys(tests if part == "threshold" else (), np.nan)
    if not ratios or not model.location + model.nominal:
        return tidy
    frame, count = (
        odds_ratios(fit, level=level).to_pandas(),
        len(reported.coefficient_columns(model)),
    )
    if tested := "p_value" in tests and "p_value" in frame:
        frame["statistic"] = t_statistic(frame["p_value"], frame["df"], frame["estimate"] - 1)
    found = _lines(frame, ("location" if k < count else "nominal" for k in range(len(frame))))
    with np.errstate(over="ignore"):
        for key in found.keys() & tidy.keys():
            found[key] |= {end: np.exp(tidy[key][end]) for end in ("conf_low", "conf_high")}
            found[key] |= {name: tidy[key][name] for name in tests if tested}
    return found | {key: line for key, line in tidy.items() if key[0] not in _AS_RATIOS}


def scales_of(rows: Iterable[Key], ratios: bool) -> list[Scale]:
    """The range of each row's figures."""
    scales = _SCALES | dict.fromkeys(_AS_RATIOS if ratios else (), RATIO)
    return [scales.get(part, Scale()) for part, _ in rows]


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


def _statistics(fit: Fit, criteria: dict[str, float]) -> Lines:
    found: dict[tuple[str, str], float] = {}
    if fit.sample.rows:
        found |= {("groups", part.group): part.size for part in fit.form.blueprint.random}
        found["fit", "Observations"] = fit.nobs
    found |= {("fit", name): value for name, value in criteria.items()}
    return {key: {"estimate": float(value)} for key, value in found.items()}


def _statistic_text(term: str, value: float, style: Style) -> str:
    counted = value % 1 == 0 and term not in ("Log-likelihood", "AIC", "BIC", "Largest R-hat")
    return f"{value:,.0f}" if counted else style.number(value)


def _description(fit: Fit, style: Style) -> str:
    form, known = fit.form, fit.uncertainty
    response = style.label(form.blueprint.response.name, "term")
    words = [f"{model_name(form).lower()} of {response}", f"{form.link} link"]
    words += [form.threshold_words] * (form.threshold != "flexible" or bool(form.sets))
    words += fit._description() + known.description()
    if fit.sample.robust:
        words.append("sampling weights and " * fit.sample.sampling_weights + "robust errors")
    return ", ".join(words)


def _notes(fits: Fits, style: Style, interval: str | None, ratios: bool) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for name, fit in fits.items():
        alike.setdefault(_description(fit, style), []).append(name)
    for words, names in alike.items():
        lead = f"{listing(names)}: " if len(fits) > 1 else ""
        yield f"{lead}{words}." if lead else f"{words[0].upper()}{words[1:]}."
    ways: dict[str, list[str]] = {}
    for name, fit in fits.items():
        if fit.form.model.location + fit.form.model.nominal:
            response = fit.form.blueprint.response
            last = response.labels[-1]
            towards = f"(towards {style.label(last, response.name)})"
            way = direction(response).categories.replace(f"(towards {last})", towards)
            ways.setdefault(way, []).append(name)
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


def _stub(
    rows: Sequence[Key], found: Sequence[Factor], style: Style
) -> list[tuple[Key, str, bool]]:
    """Each line's key, label and indent. In APA style a factor's name heads its levels."""
    owners = {(own.part, term): own.stem for own in found if own.alone for term in own.terms}
    lines: dict[Key, tuple[str, bool]] = {}
    for part, term in rows:
        if style.apa and (stem := owners.get((part, term))):
            lines.setdefault((part, stem), (style.labels.stem(stem), False))
            lines[part, term] = style.labels.own_level(term), True
        else:
            lines[part, term] = style.label(term, "term"), False
    return [(key, *line) for key, line in lines.items()]


def _cells(
    fit: Fit, figures: Lines, lines: list[Key], style: Style, ratios: bool
) -> dict[str, list[str]]:
    own = by_column(figures, lines)
    cells = style.cells(own, scales_of(lines, ratios))
    references = {(factor.part, factor.reference) for factor in factors(fit) if factor.alone}
    for place, (line, value) in enumerate(zip(lines, own["estimate"], strict=True)):
        if line in references:
            cells["estimate"][place] = "ref."
        elif np.isnan(value):
            cells["estimate"][place] = "n.e." * (line in figures)
        elif line[0] in _COUNTS:
            cells["estimate"][place] = _statistic_text(line[1], value, style)
    return cells


def side_by_side(
    fits: Fits,
    style: Style,
    level: float,
    interval: str | None,
    ratios: bool,
    thresholds: bool,
    references: bool,
) -> Table:
    """A run of columns for each fit, under its name."""
    criteria, remarks = _criteria(fits)
    figures = {}
    for name, fit in fits.items():
        figures[name] = parameters(fit, level, interval, ratios) | _statistics(fit, criteria[name])
        slopes = (line for (part, _), line in figures[name].items() if part in COEFFICIENTS)
        style = style.showing(line["std_error"] for line in slopes)
    keys = dict.fromkeys(key for own in figures.values() for key in own)
    kept = [part for part in _SECTIONS if thresholds or part != "threshold"]
    rows = [key for part in kept for key in keys if key[0] == part]
    found = [own for fit in fits.values() for own in factors(fit)]
    stub = _stub(with_references(rows, found) if references else rows, found, style)
    lines, sections = [line[0] for line in stub], _SECTIONS | (_AS_RATIOS if ratios else {})
    values: dict[str, object] = {"part": [row[0] for row in rows], "term": [row[1] for row in rows]}
    shown = {
        "part": [style.label(sections[part]) for part, _ in lines],
        "term": [line[1] for line in stub],
    }
    titles, spanners = {"term": style.label("Parameter") if style.apa else ""}, {}
    for name, fit in fits.items():
        own = by_column(figures[name], rows)
        cells = _cells(fit, figures[name], lines, style, ratios)
        lead = f"{name}: " if len(fits) > 1 else ""
        values |= {lead + column: own[column] for column in style.columns(own)}
        for column, texts in cells.items():
            shown[lead + column], spanners[lead + column] = texts, name
            titles[lead + column] = style.label(headings(level, fit.uncertainty, cells)[column])
    notes = [*_notes(fits, style, interval, ratios), *remarks]
    rowless = (own.reference for own in found if not any(own.reference == k[1] for k in lines))
    notes += reference_note(rowless, style) * references
    for mark, meaning in (("ref.", "reference level"), ("n.e.", "not estimable")):
        notes += [f"{mark}: {meaning}."] * any(mark in shown[column] for column in spanners)
    if style.statistics is not False and any(fit.form.model.monotonic for fit in fits.values()):
        notes.append("The p-value of a monotonic effect allows for the order of its steps.")
    responses = (style.label(fit.form.blueprint.response.name, "term") for fit in fits.values())
    made = Table(
        pd.DataFrame(values),
        f"Ordinal regression of {listing(dict.fromkeys(responses))}",
        tuple(notes),
        headings=titles,
        spanners=spanners,
        sections="part",
        figures=tuple(spanners),
        shown=pd.DataFrame(shown),
        indented=frozenset(place for place, line in enumerate(stub) if line[2]),
    )
    return style.finish(made)
