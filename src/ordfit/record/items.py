"""A model with thresholds by item, seen as a questionnaire that measures one trait."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.prediction.probabilities import Positions, expectations
from ordfit.data.columns import Column
from ordfit.data.labels import as_values
from ordfit.errors import check_choice, refusal
from ordfit.formulas import Blueprint, Matrices, Part
from ordfit.formulas.evaluation import Evaluator
from ordfit.record.form import Form

_STEP = 1e-3


def item_terms(blueprint: Blueprint, part: Part) -> list[int]:
    """The places of a part's terms that depend on the item and on nothing else."""
    alone = (blueprint.thresholds_by,)
    return [place for place, term in enumerate(part.terms) if term.variables == alone]


def trait_terms(blueprint: Blueprint) -> dict[str, int]:
    """The random terms with an intercept, by grouping factor. The first has the most groups."""
    ranked = sorted(enumerate(blueprint.random), key=lambda pair: -pair[1].size)
    return {part.group: term for term, part in ranked if part.intercept}


def find_trait(form: Form, group: str | None, purpose: str) -> int:
    """The random term whose intercept is the trait."""
    terms = trait_terms(form.blueprint)
    if not form.sets or not terms:
        raise refusal(
            "{words} needs thresholds for each item and a trait for each person. Fit a model like "
            "'y ~ (1 | person)' with {thresholds_by='item'}.",
            words=purpose,
        )
    if group is None:
        return next(iter(terms.values()))
    check_choice("group", group, terms)
    return terms[group]


def item_rows(form: Form) -> Rows:
    """One row for each item, with every other column at 0 and no random terms."""
    blueprint, name = form.blueprint, str(form.blueprint.thresholds_by)
    codes = np.arange(len(form.sets), dtype=np.int32)
    column = Column(name, "categorical", codes, as_values(blueprint.variables[name].levels))
    items = Evaluator({name: column}, pd.RangeIndex(len(codes)), blueprint.constants)

    def columns(part: Part) -> Floats:
        found = np.zeros((part.width, len(codes)))
        for place in item_terms(blueprint, part):
            found[part.spans[place]] = part.term_columns(place, items)
        return found

    location, scale, nominal = map(
        columns, (blueprint.location, blueprint.scale, blueprint.nominal)
    )
    alone = replace(form, blueprint=replace(blueprint, random=()))
    return alone.rows(Matrices(location, scale, nominal, None, (), threshold_set=codes))


def held_in_words(form: Form, term: int) -> str:
    """What the trait is, and what `item_rows` holds fixed."""
    blueprint, part = form.blueprint, form.blueprint.random[term]
    said = f"The trait is the intercept of {part.group}, with mean 0 and SD 1."
    if len(blueprint.variables) > 1:
        said += " Other predictors are at 0 or at their reference level."
    return said + " Other random effects are 0." * (len(blueprint.random) + part.width > 2)


def curves(model: Model, at: Positions) -> tuple[Floats, Floats]:
    """Probabilities (categories, draws, rows), and each answer's information about its η."""
    if at.scale_sd is None and at.sd is not None and at.sd.max() < 1e-6:
        at = at._replace(sd=None)
    count = at.eta.shape[1]
    step = _STEP * (np.ones(at.eta.shape) if at.log_scale is None else np.exp(at.log_scale))
    twice = at.take(np.tile(np.arange(count), 2))
    found = expectations(model, twice._replace(eta=twice.eta + np.hstack([-step, step])))
    low, high = found[..., :count], found[..., count:]
    p = (low + high) / 2
    return p, (((high - low) / (2 * step)) ** 2 / np.maximum(p, 1e-12)).sum(axis=0)
