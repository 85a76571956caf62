"""The report on the parameters."""

from collections.abc import Iterator
from dataclasses import replace

from ordfit.effects import odds_ratios
from ordfit.fitting.fit import Fit
from ordfit.reporting import pictures
from ordfit.reporting.page import Item
from ordfit.reporting.privacy import is_measured, without_values
from ordfit.reporting.publication import table

_MOST_SENTENCES = 12
_MOST_THRESHOLDS = 24


def _odds_ratios(fit: Fit) -> Iterator[Item]:
    if fit.form.link != "logit":
        yield f"There are no odds ratios: they need the logit link, not {fit.form.link}."
    elif fit.form.model.scale:
        yield "There are no odds ratios: with scale terms, they would differ from cut to cut."
    else:
        found = odds_ratios(fit)
        said = found.frame["sentence"].str.replace("use of.avg_comparisons", "see Effects below")
        sentences = list(dict.fromkeys(said))
        yield table(replace(found, notes=found.notes[len(found.frame) :]))
        yield from sentences[:_MOST_SENTENCES]


def estimates_section(fit: Fit) -> Iterator[Item]:
    model = fit.form.model
    few = model.thresholds.size <= _MOST_THRESHOLDS
    bare = replace(fit, cautions=())
    yield table(bare, uncertainty="both", thresholds=few, digits=3, title="Parameters")
    if not few:
        yield f"The {model.thresholds.size:,} thresholds are left out."
    if is_measured(fit) and (few or model.nominal):
        yield "The response's values are numbered in the model's order, and are not shown."
    if model.scale:
        yield "A positive log-scale coefficient means a wider latent spread."
    if model.location + model.nominal:
        yield from pictures.coefficients(fit)
        yield from _odds_ratios(fit)
    for further in fit._further_tables():  # Their names were written when the model was fitted.
        frame = further.frame.map(lambda c: without_values(c, fit) if isinstance(c, str) else c)
        yield replace(further, frame=frame) if is_measured(fit) else further
