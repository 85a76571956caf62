"""The report on the parameters."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ordfit.effects import odds_ratios
from ordfit.effects.coefficients import why_no_odds_ratios
from ordfit.effects.meanings import Meanings
from ordfit.fitting.fit import Fit
from ordfit.fitting.summary import scale_notes
from ordfit.inference import item_parameters, reliability
from ordfit.messages import code_of
from ordfit.record.items import trait_terms
from ordfit.record.monotonic import monotonic_notes
from ordfit.render.tables import Table
from ordfit.reporting import budget, pictures
from ordfit.reporting.page import Item
from ordfit.reporting.privacy import cuts_by_rank, is_measurement
from ordfit.reporting.publication import table
from ordfit.reporting.subject import Subject

_MOST_SENTENCES = 8
_MOST_THRESHOLDS = 24
_MOST_ITEM_PARAMETERS = 60


def _table(subject: Subject, shown: Fit | Table, **options: Any) -> Table:
    options["labels"] = subject.labels
    return table(shown, **options)


def _odds_ratios(subject: Subject) -> Iterator[Item]:
    fit = subject.fit
    if reason := why_no_odds_ratios(fit.form):
        yield f"This model has no odds ratios: {reason}."
        return
    found, meanings = odds_ratios(fit), Meanings(fit, subject.labels)
    sentences = meanings.odds_sentences(found.frame["estimate"].to_numpy())
    plain = [own for own in sentences if code_of(own) != "no_own_effect"]
    yield _table(
        subject,
        replace(found, notes=found.notes[len(sentences) :]),
        title="Odds ratios",
    )
    yield from plain if len(plain) <= _MOST_SENTENCES else [f"For example: {plain[0]}"]
    if len(plain) < len(sentences):
        yield "A column of an interaction or a curve has no effect by itself: see Effects."


def _items(subject: Subject) -> Iterator[Item]:
    fit = subject.fit
    found = item_parameters(fit)
    frame = found.frame
    if is_measurement(fit) or len(frame) > _MOST_ITEM_PARAMETERS:
        frame = frame[frame["term"] == "discrimination"]
    frame = frame.assign(
        item=[
            subject.labels.level(str(fit.form.blueprint.thresholds_by), own)
            for own in frame["item"]
        ]
    )
    yield replace(found, frame=frame, digits=2, hidden=(*found.hidden, "df"))
    yield from pictures.item_information(subject)
    if fit.design is not None and budget.refits(fit):
        found = reliability(fit)
        yield replace(found, digits=2, hidden=(*found.hidden, "df"))


def estimates_section(subject: Subject) -> Iterator[Item]:
    fit, model = subject.fit, subject.fit.form.model
    few = model.thresholds.size <= _MOST_THRESHOLDS
    bare = replace(fit, cautions=())
    yield _table(
        subject,
        bare,
        uncertainty="both",
        thresholds=few,
        digits=3,
        title="Parameters",
    )
    if not few:
        yield f"The {model.thresholds.size:,} thresholds are left out."
    if is_measurement(fit) and (few or model.nominal):
        yield "The response's values are numbered in the model's order, and are not shown."
    yield from scale_notes(model)
    yield from monotonic_notes(fit.form, fit.uncertainty)
    if model.location + model.nominal:
        yield from _odds_ratios(subject)
    if fit.form.sets and trait_terms(fit.form.blueprint):
        yield from _items(subject)
    for further in fit._further_tables():  # Their names were written when the model was fitted.
        frame = further.frame.map(lambda c: cuts_by_rank(c, fit) if isinstance(c, str) else c)
        yield replace(further, frame=frame) if is_measurement(fit) else further
