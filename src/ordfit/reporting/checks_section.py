"""The report's checks, each with what it means for this fit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from ordfit import inference
from ordfit.bayesian import BayesFit, predictive_check
from ordfit.core.integration.integrators import LAPLACE
from ordfit.effects.predictors import Predictors
from ordfit.errors import OrdfitError, listing
from ordfit.fitting.api import fit_design
from ordfit.fitting.fit import Fit
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.inference.refits import PARTS
from ordfit.inference.styles import unstyled_groups
from ordfit.inference.terms import addable
from ordfit.messages import Message
from ordfit.record.form import make_form
from ordfit.record.variance import why_no_icc
from ordfit.render.tables import Table, format_p_value
from ordfit.render.tables.blocks import Heading
from ordfit.reporting import budget
from ordfit.reporting.across import MOST_ACROSS
from ordfit.reporting.page import Finding, Item
from ordfit.reporting.privacy import for_report, is_measurement, predictor_counts

_ALPHA = 0.05
_LARGE_SAMPLE = 10_000
_HIGH_INFLATION = 5
_WIDE_GAP = 0.05
_FEWEST_REPLICATES = 100
_MOST_LINES = 30
_MOST_SUBGROUPS = 12
_QUADRATURE_REFITS = 10
_HEADINGS = {
    "term": "Term",
    "statistic": "χ²",
    "p_value": "p",
    "remark": "Remark",
    "estimate": "Estimate",
    "vif": "VIF",
    "se_factor": "SE factor",
}


def _shown(found: Table, code: str = "") -> Table:
    """The table as the page sets it. Its title's `code` tells the methods which test it was."""
    found = replace(found, title=Message("{words}", code, words=found.title))
    hidden = (*found.hidden, "loglik", "aic")
    return replace(found, digits=2, headings=_HEADINGS | dict(found.headings), hidden=hidden)


def _test_finding(fit: Fit, tests: pd.DataFrame, claim: str, remedy: str) -> Finding:
    tests = tests.dropna(subset="p_value")
    if tests.empty:
        return Finding("No test could be computed, so this assumption is unchecked.", True)
    small = tests[tests["p_value"] < _ALPHA]
    if small.empty:
        least = format_p_value(tests["p_value"].min())
        return Finding(
            f"There is no clear evidence that {claim} (smallest p = {least}). That does not "
            "prove the assumption: in a small sample, these tests miss much."
        )
    said = f"For {listing(small['term'])}, there is evidence that {claim} (p < 0.05). {remedy}"
    if small["p_value"].min() * len(tests) >= _ALPHA:
        said += f" Among {len(tests)} tests, though, this could well be chance."
    if fit.nobs >= _LARGE_SAMPLE:
        said += " In a sample so large, a departure too small to matter can be significant."
    return Finding(said, True)


def _ratio_tests(fit: Fit, part: str, claim: str, remedy: str) -> Iterator[Item]:
    """Add each term to the nominal or the scale `part`, as far as the budget goes."""
    blueprint = fit.form.blueprint
    call = Message("{of.nominal_test(fit)}" if part == "nominal" else "{of.scale_test(fit)}")
    parts = [getattr(blueprint, name) for name in PARTS]
    widths = {
        term.label: span.stop - span.start
        for own in parts
        for term, span in zip(own.terms, own.spans, strict=True)
        if term in addable(blueprint, part)
    }
    if not widths and fit.form.sets:
        yield f"There is no term to test: {blueprint.thresholds_by} has thresholds of its own."
        return
    if not widths:
        yield f"Every term is already a {part} term, so the model does not assume this."
        return
    allowed = ((term, budget.refits(fit, part == "nominal", n, True)) for term, n in widths.items())
    terms: list[str] = []
    for term, most in allowed:
        terms += [term] * (len(terms) < most)
    if not terms:
        yield Message(
            "Not checked: refitting a model of this size would take long. Run {call}.", call=call
        )
        return
    test = inference.nominal_test if part == "nominal" else inference.scale_test
    found = test(fit, terms)
    yield _test_finding(fit, found.frame, claim, remedy)
    if len(terms) < len(widths):
        yield Message.worded(f"For speed, {len(terms)} of {len(widths):,} terms are tested. ").then(
            call, " tests all."
        )
    yield _shown(replace(found, notes=(found.notes[0], *found.notes[2:])), "ratio_test")


def _equal_effects(fit: Fit) -> Iterator[Item]:
    claim = "an effect differs from cut to cut"
    remedy = "Its single coefficient is then an average over the cuts. Consider a nominal term."
    if fit.form.model.categories < 3:
        yield "With two categories there is one cut, so the model does not assume this."
    elif fit.form.model.continuous:
        yield "A continuous response has a cut at every value, too many to compare."
    elif fit.has_ratio_tests:
        yield from _ratio_tests(fit, "nominal", claim, remedy)
    elif not isinstance(fit, LikelihoodFit) and not fit.imputed:
        yield _needs_likelihood(fit, "nominal")
    elif not fit.form.model.location:
        yield "Every term is already a nominal term, so the model does not assume this."
    elif not budget.refits(fit, True, fit.form.model.location):
        yield Message(
            "Not checked: refitting a model of this size would take long. Run {of.brant(fit)}."
        )
    else:
        found = inference.brant(fit)
        overall = found.frame["term"].mask(found.frame.index == 0, "all terms together")
        yield _test_finding(fit, found.frame.assign(term=overall), claim, remedy)
        yield _shown(found, "brant_test")


def _needs_likelihood(fit: Fit, part: str) -> str:
    if isinstance(fit, BayesFit):
        return Message(
            "Not checked. Fit the model with {words} terms, and compare by {of.loo_compare}.",
            words=part,
        )
    return Message(
        "Likelihood-ratio tests do not hold for these estimates. To "
        "check this, fit the model with {words} terms and test them with {of.anova(fit)}.",
        words=part,
    )


def _equal_spread(fit: Fit) -> Iterator[Item]:
    if fit.form.model.categories < 3:
        yield "With two categories, a change of spread can hardly be told from one of location."
    elif fit.has_ratio_tests:
        remedy = "Unequal spread can distort or reverse a coefficient. Consider a scale term."
        yield from _ratio_tests(fit, "scale", "the latent spread varies with a term", remedy)
    else:
        yield _needs_likelihood(fit, "scale")


def _styles(fit: Fit) -> Iterator[Item]:
    if not fit.has_ratio_tests:
        yield "Not checked: this needs a plain fit by maximum likelihood, for of.style_test."
    elif not (groups := unstyled_groups(fit)):
        yield "Every grouping factor has a random scale, so the model does not assume one spread."
    elif budget.refits(fit, styled=True) < len(groups):
        yield "Not checked: refitting a model of this size would take long. Run of.style_test(fit)."
    else:
        found = inference.style_test(fit)
        claim = "groups differ in how widely they use the scale"
        remedy = "Consider a random term in the scale, as in scale='~ (1 | group)'."
        yield _test_finding(fit, found.frame, claim, remedy)
        notes = (found.notes[0].partition(" A small")[0], *found.notes[1:])
        yield _shown(replace(found, notes=notes, headings={"term": "Grouping factor"}))


def _with_subgroups(fit: Fit, name: str) -> tuple[Fit, str]:
    """The fit and a column to group its rows by: `name`, in bands unless its values may show."""
    if not Predictors(fit)[name].numeric:
        return fit, name
    spread, banded = predictor_counts(fit, name)[1], f"{name}, in bands"
    if len(spread.shared) == len(spread.values) <= _MOST_SUBGROUPS:
        return fit, name

    def with_bands(own: Any) -> Any:
        frame = own.design.frame.copy(deep=False)
        frame[banded] = spread.bands(Predictors(own).sample(name)[0], 4)
        members = {"members": tuple(map(with_bands, own.imputed))} if own.imputed else {}
        return replace(own, design=replace(own.design, frame=frame), **members)

    return with_bands(fit), banded


def _shares(fit: Fit) -> Iterator[Item]:
    if len(fit.levels) > MOST_ACROSS or is_measurement(fit):
        yield Message(
            "There are too many categories to compare one by one. Plot {fit.residuals()} instead."
        )
        return
    predictors = Predictors(fit)
    few = [name for name in predictors.names if len(predictors[name].levels) <= 6]
    fit, by = _with_subgroups(fit, few[0]) if few else (fit, None)
    count, flexible = budget.replicates(fit), fit.form.threshold == "flexible"
    if isinstance(fit, BayesFit):
        found = predictive_check(fit, by, nsim=max(count, _FEWEST_REPLICATES))
        own = {"estimate": "expected", "conf_low": "band_low", "conf_high": "band_high"}
        frame = found.frame.drop(columns=["count", "std_error"]).rename(columns=own)
    else:
        found = inference.observed_expected(fit, by, nsim=count * (count >= _FEWEST_REPLICATES))
        frame = found.frame.drop(columns=["n", "difference"])
    gap = (frame["observed"] - frame["expected"]).abs().max()
    said = f"Observed and expected shares differ by at most {100 * gap:.1f} percentage points"
    said += f" in the subgroups of {by}." if by else "."
    concern, meaning = gap > _WIDE_GAP, "With no band, it is not known how much of that is chance."
    if "band_low" in frame:
        outside = ~frame["observed"].between(frame["band_low"] - 1e-9, frame["band_high"] + 1e-9)
        said += f" {outside.sum()} of {len(frame)} lie outside the 95% band for chance."
        concern = outside.mean() > 2 * _ALPHA
        meaning = "The model misses something there: consider scale or nominal terms, or a curve."
    if not concern:
        meaning = "The model reproduces these shares"
        meaning += ", as free thresholds all but ensure." if by is None and flexible else "."
    yield Finding(f"{said} {meaning}", bool(concern))
    titles = {name: name.replace("_", " ").capitalize() for name in frame.columns[bool(by) :]}
    yield Table(frame, found.title, found.notes, headings=titles)


def _collinearity(fit: Fit) -> Iterator[Item]:
    if len(fit.form.blueprint.location.terms) < 2:
        yield "With fewer than two fixed terms, none can overlap with another."
        return
    found = inference.collinearity(fit)
    frame = found.frame
    high = frame["term"][frame["se_factor"] ** 2 > _HIGH_INFLATION]
    if len(high):
        yield Finding(
            f"The data can hardly tell {listing(high)} from the other terms, so single "
            "coefficients are imprecise. Predictions within the data's range are not harmed.",
            True,
        )
    else:
        widest = frame["se_factor"].max()
        yield Finding(
            f"The terms overlap little: no error is widened more than {widest:.2f} times."
        )
    if len(frame) > _MOST_LINES:
        title = f"Collinearity: the {_MOST_LINES} largest"
        found = replace(found, frame=frame.nlargest(_MOST_LINES, "se_factor"), title=title)
    yield _shown(found)


def _clustering(fit: Fit) -> Iterator[Item]:
    if reason := why_no_icc(fit):
        yield f"There is no latent intraclass correlation: {reason}."
        return
    shares = fit.icc()
    pairs = zip(shares["group"], shares["estimate"], strict=True)
    yield Finding(
        "Of the latent variance that the predictors leave, "
        f"{listing(f'{share:.0%} lies between the groups of {group}' for group, share in pairs)}. "
        "The larger that share, the more alike a group's answers are, and the more it would "
        "mislead to treat them as independent."
    )


def _by_likelihood(fit: Fit) -> Fit:
    """A Bayesian fit's model by maximum likelihood, whose tests need no further sampling."""
    if not isinstance(fit, BayesFit) or fit.prior_only or not (refits := budget.refits(fit)):
        return fit
    design, form = fit.fitted_design("The report"), fit.form
    try:
        form = make_form(design, form.family, form.link, form.threshold)
        return fit_design(
            design, form, integrator=None if refits >= _QUADRATURE_REFITS else LAPLACE
        )
    except OrdfitError:
        return fit


def checks_section(fit: Fit) -> Iterator[Item]:
    model = fit.form.model
    odds = fit.form.link == "logit" and model.family.latent
    checks: dict[str, Callable[[Fit], Iterator[Item]]] = {}
    if fit.form.blueprint.variables:
        checks["Proportional odds" if odds else "Equal effects at every cut"] = _equal_effects
        checks["Equal spread"] = _equal_spread
        checks["Collinearity"] = _collinearity
    checks["Predictive check" if isinstance(fit, BayesFit) else "Observed and expected"] = _shares
    if model.random:
        checks["Differences between groups"] = _clustering
        checks["Response styles"] = _styles
    yield Heading("Convergence")
    verdict, concern = fit._convergence()
    yield verdict if concern is None else Finding(verdict, concern)
    if fit.design is None:
        yield "The other checks need the fitted rows, which this model does not hold."
        return
    tested = _by_likelihood(fit) if fit.form.blueprint.variables or model.random else fit
    for title, check in checks.items():
        yield Heading(title)
        subject = tested if check in (_equal_effects, _equal_spread, _styles) else fit
        if subject is not fit:
            yield "This check uses the same model fitted by maximum likelihood, without priors."
        try:
            yield from check(subject)
        except OrdfitError as error:
            yield Message("Not checked. {why}", why=for_report(error.message, fit))
    if not fit.form.blueprint.variables:
        yield "Without predictors, there are no effects, spreads or overlaps to check."
