"""Likelihood-ratio tests of single terms: dropped, freed across the cuts, or given a scale."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.core.estimation.estimate import Estimate
from ordfit.errors import OrdfitError, refuse_unknown
from ordfit.fitting.fit import Fit
from ordfit.fitting.maximum import LikelihoodFit, with_likelihood
from ordfit.formulas import Blueprint, Design, Part, Term
from ordfit.formulas.formula import by_degree
from ordfit.formulas.parts import code_terms, make_part
from ordfit.inference.arguments import check_discrete, choose
from ordfit.inference.hypotheses import ratio_reference, ratio_uncertainty, with_error_df
from ordfit.inference.imputed import RATIO_NOTE, common_loglik, each_likelihood, pooled_ratio
from ordfit.inference.monotonic import order_notes
from ordfit.inference.random_terms import drop_random
from ordfit.inference.refits import (
    PARTS,
    Setup,
    columns_of,
    components,
    settled,
    term_name,
)
from ordfit.inference.styles import each_with_styles
from ordfit.messages import Message
from ordfit.record.form import monotonic_columns
from ordfit.record.naming import with_vocabulary
from ordfit.render.tables import Table
from ordfit.runtime.progress import progress
from ordfit.runtime.threads import serial_blas
from ordfit.uncertainty import from_covariance

Change = Callable[[Setup], Setup]

_COLUMNS = ["term", "statistic", "df", "p_value", "df_error", "loglik", "aic", "remark"]
_REMARKS = {
    "tied cuts": "the cuts would cross and were held in order, so the p-value is approximate",
    "separation": "an estimate is infinite, so the p-value is approximate",
    "no change": "the data cannot tell the two models apart, so there is no test",
    "no convergence": "the fit or the refit is at no verified maximum, so there is no test",
    "too large": f"the model would have more than {limits.COLUMNS:,} parameters",
}


def droppable(blueprint: Blueprint) -> dict[str, Change]:
    """For each term that no other contains, how to take it out."""
    changes: dict[str, Change] = {}
    for name in PARTS:
        part: Part = getattr(blueprint, name)
        others = part.terms + (blueprint.nominal.terms if name == "location" else ())
        for term, span in zip(part.terms, part.spans, strict=True):
            if not any(other.contains(term) for other in others):
                changes[term_name(name, term)] = partial(Setup.splice, part=name, span=span)
    return changes


def _recode(design: Design, name: str, part: Part, setup: Setup) -> Setup:
    whole = slice(0, getattr(design.blueprint, name).width)
    part = design.centred(part) if name == "scale" else part
    setup = setup.splice(name, whole, columns_of(design, part))
    return setup.ordered(monotonic_columns(part)) if name == "location" else setup


def _recodings(design: Design) -> dict[str, Change]:
    """The drops that change how other terms are coded, as dropping a:x from a:x + b:x does."""
    pieces, changes = components(design.blueprint), dict[str, Change]()
    for name in PARTS:
        terms = getattr(design.blueprint, name).terms
        before = code_terms(terms, pieces)
        for term in terms:
            rest = [other for other in terms if other != term]
            after = code_terms(rest, pieces)
            if any(a[1] != b[1] for t in rest for a, b in zip(after[t], before[t], strict=True)):
                part = make_part(rest, after)
                changes[term_name(name, term)] = partial(_recode, design, name, part)
    return changes


def _drops(fit: LikelihoodFit) -> dict[str, Change]:
    design = fit.fitted_design("drop1()")
    recoded = _recodings(design)
    return {name: recoded.get(name, cut) for name, cut in droppable(design.blueprint).items()}


def _add(design: Design, name: str, term: Term, setup: Setup) -> Setup:
    """With a term added to a part, coded as it would be in that part's formula."""
    part: Part = getattr(design.blueprint, name)
    codings = code_terms(by_degree((*part.terms, term)), components(design.blueprint))
    wider = make_part([*part.terms, term], codings)
    columns = columns_of(design, design.centred(wider) if name == "scale" else wider)
    columns = columns[wider.spans[-1]]
    if name == "nominal" and any(piece.monotonic for piece, _ in wider.codings[-1]):
        setup = setup.ordered(())  # The nominal columns take the place of its steps.
    return setup.splice(name, slice(part.width, part.width), columns)


def addable(blueprint: Blueprint, name: str) -> list[Term]:
    """The model's terms that a part lacks. Items with their own thresholds need no nominal one."""
    terms = (term for part in PARTS for term in getattr(blueprint, part).terms)
    present, items = getattr(blueprint, name).terms, blueprint.thresholds_by
    new = (term for term in dict.fromkeys(terms) if term not in present)
    return [term for term in new if name != "nominal" or items not in term.variables]


def _additions(fit: LikelihoodFit, name: str) -> dict[str, Change]:
    design = fit.fitted_design(f"{name}_test()")
    new = addable(design.blueprint, name)
    return {term.label: partial(_add, design, name, term) for term in new}


def _remark(fit: LikelihoodFit, found: Estimate) -> str:
    if found.df == fit.df:
        return "no change"
    gain = (found.loglik - fit.loglik) * np.sign(found.df - fit.df)
    if gain < -0.01:
        return "no convergence"
    if found.diagnosis.tied_cuts:
        return "tied cuts"
    return "separation" if np.isinf([*found.estimability, *fit.estimability]).any() else ""


def _test(fit: LikelihoodFit, setup: Setup, changed: Setup) -> dict[str, Any]:
    if not changed.model.continuous and changed.model.size > limits.COLUMNS:
        return {"remark": "too large"}
    larger = changed.model.size > setup.model.size
    changed = changed.adjusted_as(fit) if larger else changed
    found = changed.fit() if settled(fit) else None
    if found is not None and _remark(fit, found) == "no convergence":
        found = changed.fit(warm=False)
    if found is None or _remark(fit, found) == "no convergence":
        return {"remark": "no convergence"}
    df, remark = abs(found.df - fit.df), _remark(fit, found)
    statistic = 2 * abs(found.loglik - fit.loglik) if not remark.startswith("no ") else np.nan
    reference = (
        ratio_reference(setup, changed, from_covariance(found.covariance))
        if larger
        else ratio_reference(changed, setup, ratio_uncertainty(fit))
    )
    return {
        "statistic": statistic,
        "df": df,
        "p_value": reference.ratio_p_value(statistic, df),
        "loglik": found.loglik,
        "aic": 2 * (found.df - found.loglik),
        "remark": remark,
        "df_error": reference.df,
        "notes": order_notes(reference, statistic),
    }


def _own_figures(fit: LikelihoodFit) -> str:
    return f"The fit itself has log-likelihood {fit.loglik:.2f} and AIC {fit.aic:.2f}."


def _pooled_test(
    fits: list[LikelihoodFit], setups: list[Setup], changed: list[Setup], common: float
) -> dict[str, Any]:
    """`common` is the imputations' `common_loglik` without the change."""
    tests = pd.DataFrame(map(_test, fits, setups, changed), columns=_COLUMNS)
    remark = max(tests["remark"], key=["", *_REMARKS].index)
    if tests["statistic"].isna().any():
        return {"remark": remark}
    found = pooled_ratio(tests, 2 * abs(common_loglik(changed) - common))
    return found | {"remark": remark if "statistic" in found else "no convergence"}


def _table(
    fits: list[LikelihoodFit],
    changes: list[dict[str, Change]],
    terms: str | Iterable[str] | None,
    title: str,
    meaning: str,
) -> Table:
    """`fits` holds one fit, or each imputation's. Each has its own `changes`."""
    fit, names, pooled = fits[0], list(changes[0]), len(fits) > 1
    setups = [Setup.of(own, own.fitted_rows("A likelihood-ratio test")) for own in fits]
    chosen, records = [names[place] for place in choose(terms, names)], []
    common = common_loglik(setups) if pooled else np.nan
    with progress("Refitting", len(chosen), "term") as tick, serial_blas():
        for name in chosen:
            changed = [own[name](setup) for own, setup in zip(changes, setups, strict=True)]
            found = (
                _pooled_test(fits, setups, changed, common)
                if pooled
                else _test(fit, *setups, *changed)
            )
            records.append({"term": name, **found})
            tick()
    frame, said = with_error_df(pd.DataFrame(records, columns=_COLUMNS))
    if pooled:
        frame, said = frame.drop(columns=["loglik", "aic"]), []
    notes = [
        meaning if records else "The model has no term to test.",
        *said,
        *dict.fromkeys(note for record in records for note in record.get("notes", ())),
        "A pooled fit has no log-likelihood or AIC." if pooled else _own_figures(fit),
        *[RATIO_NOTE.format(len(fits))] * pooled,
        *[f"Every model uses {fit.integrator.description}."] * bool(fit.form.model.random),
    ]
    remarks = [f"{k.capitalize()}: {v}." for k, v in _REMARKS.items() if k in set(frame["remark"])]
    return Table(frame, title, (*notes, *remarks), hidden=() if remarks else ("remark",))


def _added_terms(
    fits: list[LikelihoodFit],
    part: str,
    terms: str | Iterable[str] | None,
    title: str,
    meaning: str,
) -> Table:
    """Tests of each term that `part` lacks. In a mixed model they allow for response styles."""
    fit, changes = fits[0], [_additions(own, part) for own in fits]
    names = [list(changes[0])[place] for place in choose(terms, list(changes[0]))]
    bases, notes = each_with_styles(fits) if names else (fits, [])
    table = _table(bases, changes, terms if terms is None else names, title, meaning)
    if (base := bases[0]) is not fit and len(fits) == 1:
        own = f"With that alone, the model has log-likelihood {base.loglik:.2f}"
        notes = [f"{notes[0]} {own} and AIC {base.aic:.2f}."]
        said = [_own_figures(fit) if note == _own_figures(base) else note for note in table.notes]
        table = replace(table, notes=tuple(said))
    return replace(table, notes=(*table.notes, *notes))


@with_vocabulary
def drop1(
    fit: Fit, terms: str | Iterable[str] | None = None, *, random: bool = False, **unknown: object
) -> Table:
    """Test each term that no other contains, by the likelihood ratio of the model without it.

    Terms outside the location are named `scale(term)` and `nominal(term)`. `random=True` tests the
    random effects instead, which are named like `"x | person"` and `"Intercept | item"`.
    """
    refuse_unknown(drop1, unknown)
    if random not in (True, False):
        raise OrdfitError(f"random must be True or False, not {random!r}. Name effects in terms=.")
    if random:
        return drop_random(with_likelihood(fit, "drop1(random=True)"), terms)
    fits = each_likelihood(fit, "drop1()")
    meaning = "Each row compares the fit with the model that lacks that term."
    return _table(
        fits, list(map(_drops, fits)), terms, "Likelihood-ratio tests of single terms", meaning
    )


@with_vocabulary
def nominal_test(fit: Fit, terms: str | Iterable[str] | None = None, **unknown: object) -> Table:
    """Test, term by term, that an effect is the same at every cut: proportional odds, for logit."""
    refuse_unknown(nominal_test, unknown)
    fits = each_likelihood(fit, "nominal_test()")
    check_discrete(fit, "nominal_test")
    meaning = Message(
        "Each row lets one term's effect differ from cut to cut. A small p-value speaks for "
        "adding it to {nominal=}."
    )
    title = "Likelihood-ratio tests of equal effects at every cut"
    return _added_terms(fits, "nominal", terms, title, meaning)


@with_vocabulary
def scale_test(fit: Fit, terms: str | Iterable[str] | None = None, **unknown: object) -> Table:
    """Test, term by term, that the latent spread does not depend on it."""
    refuse_unknown(scale_test, unknown)
    fits = each_likelihood(fit, "scale_test()")
    meaning = Message(
        "Each row lets the latent spread depend on one term. A small p-value speaks for adding it "
        "to {scale=}."
    )
    return _added_terms(fits, "scale", terms, "Likelihood-ratio tests of equal spread", meaning)
