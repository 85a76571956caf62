"""Lays out a fit for reading."""

from collections.abc import Iterator

import numpy as np

from ordfit.core.likelihood.model import Model
from ordfit.errors import listing
from ordfit.messages import Message
from ordfit.record.base import FitRecord
from ordfit.record.direction import direction
from ordfit.record.form import Form
from ordfit.record.items import trait_terms
from ordfit.record.monotonic import monotonic_notes
from ordfit.record.sample import Sample
from ordfit.record.variance import intraclass_correlations, why_no_icc
from ordfit.render.tables import Table

_SECTIONS = {
    "Coefficients": ("location",),
    "Shares of monotonic effects": ("share",),
    "Category-specific coefficients": ("nominal",),
    "Log-scale coefficients": ("scale",),
    "Link shape": ("link",),
    "Thresholds": ("threshold",),
    "Random effects": ("sd", "corr"),
}
_SCALINGS = {
    None: "",
    "size": " at each level (scaled to each group's size)",
    "effective": " at each level (scaled to each group's effective size)",
    "none": " at each level (not scaled)",
}
_POSTERIOR_HEADINGS = {
    "std_error": "SD",
    "p_direction": "P(direction)",
    "r_hat": "R-hat",
    "ess_bulk": "ESS",
}


def model_name(form: Form) -> str:
    """`Cumulative link mixed model`"""
    return f"{form.model.family.title} {'mixed model' if form.model.random else 'model'}"


def _response(form: Form) -> str:
    response = form.blueprint.response
    if len(response.levels) <= 15:
        sign = " > " if direction(response).falling else " < "
        return f"{response.name}: {sign.join(response.labels)}"
    ends = f"from {response.labels[0]} to {response.labels[-1]}"
    return f"{response.name}: {len(response.levels):,} values {ends}"


def _own_categories(form: Form) -> str:
    """`1 to 5 for q1 and q2; 1 to 7 for q3`"""
    labels, found = form.blueprint.response.labels, dict[str, list[str]]()
    for item, own in zip(form.items, form.sets, strict=True):
        run = 2 < len(own) == own[-1] - own[0] + 1
        words = f"{labels[own[0]]} to {labels[own[-1]]}" if run else listing(labels[k] for k in own)
        found.setdefault(words, []).append(item)
    return "; ".join(f"{words} for {listing(items, 4)}" for words, items in found.items())


def _sample_facts(sample: Sample, nobs: float) -> list[tuple[str, str]]:
    rows = f" in {sample.rows:,} weighted rows" if nobs != sample.rows else ""
    facts = [("Observations", f"{round(nobs, 2):,}{rows}")]
    dropped = sample.dropped
    reasons = [f"{dropped.outside:,} outside the subset"] * bool(dropped.outside)
    if dropped.missing:
        columns = listing(f"{name}: {count:,}" for name, count in dropped.by_column.items())
        reasons.append(f"{dropped.missing:,} with missing values ({columns})")
    if dropped.zero_weight:
        reasons.append(f"{dropped.zero_weight:,} with weight 0")
    if reasons:
        facts.append(("Dropped rows", "; ".join(reasons)))
    if sample.robust:
        design = [
            *[f"sampling weights{_SCALINGS[sample.weight_scaling]}"] * sample.sampling_weights,
            *[f"{sample.replicates:,} replicates ({sample.replicate_method})"]
            * bool(sample.replicates),
            *[f"{sample.clusters:,} clusters"] * bool(sample.clusters),
            *[f"{sample.strata:,} strata"] * bool(sample.strata),
            *["a finite population"] * sample.finite_population,
        ]
        facts.append(("Standard errors", f"robust, for {listing(design)}" if design else "robust"))
    return facts


def facts(fit: FitRecord) -> list[tuple[str, str]]:
    form, blueprint = fit.form, fit.form.blueprint
    facts = [("Formula", fit.formula)]
    for name, formula in blueprint.other_formulas.items():
        means = getattr(blueprint, name).column_centres
        centres = listing(f"{term} at {mean:.6g}" for term, mean in means.items())
        facts.append((name.title(), f"{formula}{f' (centred: {centres})' if centres else ''}"))
    facts += [("Response", _response(form)), ("Link", f"{form.link}, {form.threshold_words}")]
    if not form.same_categories:
        facts.append(("Categories", _own_categories(form)))
    if fit.sample.rows:
        facts += _sample_facts(fit.sample, fit.nobs)
        sizes = blueprint.group_counts
        if sizes:
            facts.append(("Groups", ", ".join(f"{name}: {size:,}" for name, size in sizes.items())))
    return facts


def tables(fit: FitRecord, level: float) -> list[Table]:
    tidy = fit.tidy(level=level)
    tail, by_t = 50 * (1 - level), "df" in tidy and np.isfinite(tidy["df"]).any()
    headings = {"conf_low": f"{tail:g}%", "conf_high": f"{100 - tail:g}%", "statistic": "z"}
    headings |= {"statistic": "t"} if by_t else {}
    if "ess_bulk" in tidy:
        tidy["ess_bulk"] = tidy["ess_bulk"].round().astype("Int64")
        headings |= _POSTERIOR_HEADINGS
    tables = []
    for title, parts in _SECTIONS.items():
        rows = tidy[tidy["part"].isin(parts)].reset_index(drop=True)
        hidden = [] if len(parts) > 1 else ["part"]
        hidden += ["statistic", "p_value"] if parts == ("threshold",) else []
        hidden += [name for name in rows.columns[3:] if rows[name].isna().all()]
        hidden += [name for name in ("ess_tail", *["df"] * (not by_t)) if name in rows]
        if len(rows):
            tables.append(Table(rows, title, headings=headings, hidden=tuple(hidden)))
    return tables


def scale_notes(model: Model) -> Iterator[str]:
    """How to read the scale's coefficients and random effects."""
    if model.scale:
        yield "A positive log-scale coefficient means a wider latent spread."
    if model.random_predictors > 1:
        yield (
            "A scale(...) effect acts on the log of a group's latent spread: a positive one means "
            "more extreme answers. Thresholds and coefficients are in a median group's unit."
        )


def notes(fit: FitRecord) -> list[str]:
    model, response = fit.form.model, fit.form.blueprint.response
    notes = []
    if model.location or model.nominal:
        notes.append(
            f"A positive coefficient means {direction(response).onward} categories of "
            f"{response.name}, toward {response.labels[-1]}."
        )
    notes += monotonic_notes(fit.form, fit.uncertainty)
    notes += scale_notes(model)
    if centres := fit.form.blueprint.scale.column_centres:
        notes.append(
            f"In the scale, {listing(centres)} {'is' if len(centres) == 1 else 'are'} centred at "
            "the mean, so thresholds and coefficients are in the latent unit of an ordinary row."
        )
    if fit.form.sets and trait_terms(fit.form.blueprint):
        notes.append(Message("For discriminations and difficulties, use {of.item_parameters}."))
    if model.continuous:
        notes.append(
            Message(
                "The {count:,} thresholds are in {fit.thresholds}.", count=model.thresholds.cuts
            )
        )
    if why_no_icc(fit) is None:
        shares = intraclass_correlations(fit, 0.025)
        pairs = zip(shares["group"], shares["estimate"], strict=True)
        notes.append(
            f"Latent intraclass correlation: {listing(f'{s:.3f} for {g}' for g, s in pairs)}."
        )
    return notes
