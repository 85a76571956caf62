"""The report on the parameters."""

from collections.abc import Iterator
from dataclasses import replace

from ordfit.effects import odds_ratios
from ordfit.effects.coefficients import why_no_odds_ratios
from ordfit.fitting.fit import Fit
from ordfit.inference import item_parameters, reliability
from ordfit.messages import Message
from ordfit.record.items import trait_terms
from ordfit.record.monotonic import monotonic_notes
from ordfit.reporting import budget, pictures
from ordfit.reporting.page import Item
from ordfit.reporting.privacy import cuts_by_rank, is_measurement
from ordfit.reporting.publication import table

_MOST_SENTENCES = 12
_MOST_THRESHOLDS = 24
_MOST_ITEM_PARAMETERS = 60


def _for_page(sentence: str) -> str:
    if not isinstance(sentence, Message) or sentence.code != "no_own_effect":
        return sentence
    return f"{sentence.fields['terms']}, so it has no effect by itself: see Effects below."


def _odds_ratios(fit: Fit) -> Iterator[Item]:
    if fit.form.link != "logit":
        yield f"There are no odds ratios: they need the logit link, not {fit.form.link}."
    elif reason := why_no_odds_ratios(fit.form):
        yield f"There are no odds ratios: {reason}."
    else:
        found = odds_ratios(fit)
        sentences = list(dict.fromkeys(map(_for_page, found.notes[: len(found.frame)])))
        yield table(replace(found, notes=found.notes[len(found.frame) :]))
        yield from sentences[:_MOST_SENTENCES]


def _items(fit: Fit) -> Iterator[Item]:
    found = item_parameters(fit)
    frame = found.frame
    if is_measurement(fit) or len(frame) > _MOST_ITEM_PARAMETERS:
        frame = frame[frame["term"] == "discrimination"]
    yield replace(found, frame=frame, digits=2, hidden=(*found.hidden, "df"))
    yield from pictures.item_information(fit)
    if fit.design is not None and budget.refits(fit):
        found = reliability(fit)
        yield replace(found, digits=2, hidden=(*found.hidden, "df"))


def estimates_section(fit: Fit) -> Iterator[Item]:
    model = fit.form.model
    few = model.thresholds.size <= _MOST_THRESHOLDS
    bare = replace(fit, cautions=())
    yield table(bare, uncertainty="both", thresholds=few, digits=3, title="Parameters")
    if not few:
        yield f"The {model.thresholds.size:,} thresholds are left out."
    if is_measurement(fit) and (few or model.nominal):
        yield "The response's values are numbered in the model's order, and are not shown."
    if model.scale:
        yield "A positive log-scale coefficient means a wider latent spread."
    if model.random_predictors > 1:
        yield (
            "A scale(…) effect acts on the logarithm of a group's latent spread: a positive one "
            "means more extreme answers. Thresholds and coefficients are in a median group's unit."
        )
    yield from monotonic_notes(fit.form, fit.uncertainty)
    if model.location + model.nominal:
        yield from pictures.coefficients(fit)
        yield from _odds_ratios(fit)
    if fit.form.sets and trait_terms(fit.form.blueprint):
        yield from _items(fit)
    for further in fit._further_tables():  # Their names were written when the model was fitted.
        frame = further.frame.map(lambda c: cuts_by_rank(c, fit) if isinstance(c, str) else c)
        yield replace(further, frame=frame) if is_measurement(fit) else further
