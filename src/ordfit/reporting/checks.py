"""The tests of a model's assumptions, judged together so that false alarms stay at 5% in all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ordfit import inference
from ordfit.bayesian import BayesFit
from ordfit.core.integration.integrators import LAPLACE, PROPAGATION
from ordfit.errors import OrdfitError, listing
from ordfit.fitting.api import fit_design
from ordfit.fitting.fit import Fit
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.inference.refits import PARTS
from ordfit.inference.slopes import lacking_slopes
from ordfit.inference.styles import unstyled_groups
from ordfit.inference.terms import addable
from ordfit.messages import Message
from ordfit.record.form import make_form
from ordfit.render.tables import Table
from ordfit.reporting import budget
from ordfit.reporting.privacy import for_report, is_measurement
from ordfit.reporting.shares import compare_shares
from ordfit.reporting.subject import ALPHA, MOST_CATEGORIES, Subject

_QUADRATURE_REFITS = 10
_LARGE_GROUP = 10
_SLOW = "Not checked: refitting a model of this size would take long."


class Question(NamedTuple):
    """An assumption, in the words of each place that speaks of it."""

    title: str
    topic: str
    """To follow "no fault in"."""
    fault: str
    """To follow "found that", with a place for the terms."""
    harm: str
    remedy: str
    method: str
    """To follow "tests of"."""
    works: tuple[str, ...] = ()


EQUAL_EFFECTS = Question(
    "Equal effects at every cut",
    "equal effects along the scale",
    "the effect of {} differs along the scale",
    "Shares at one end of the scale may then be off.",
    Message("Consider adding it to {nominal=}."),
    "equal effects at every cut (likelihood ratios)",
)
BRANT = EQUAL_EFFECTS._replace(method="equal slopes (Brant, 1990)", works=("Brant, 1990",))
EQUAL_SPREAD = Question(
    "Equal spread",
    "equal spread of the answers",
    "the spread of the answers varies with {}",
    "That can distort or even reverse a comparison.",
    Message("Consider adding it to {scale=}."),
    "equal spread (likelihood ratios)",
)
SLOPES = Question(
    "Slopes left out",
    "equal effects in all groups",
    "effects differ between groups ({})",
    "The intervals of those effects are then too narrow.",
    "Add that slope to the formula's random term, as in (1 + x | group).",
    "omitted random slopes (likelihood ratios)",
)
STYLES = Question(
    "Response styles",
    "equal use of the scale by all groups",
    "groups differ in how widely they use the scale ({})",
    "Such response styles can bias the estimates.",
    Message("Consider a random term in the scale: {scale='~ (1 | group)'}."),
    "response styles (likelihood ratios)",
)
SHARES = Question(
    "Observed and expected shares",
    "the match of observed and predicted shares",
    "the model misses some observed shares by {}",
    "Those gaps are more than chance.",
    Message("Consider a term in {nominal=} or {scale=}, or a curve for a number."),
    "observed against expected shares in each predictor's subgroups",
)


@dataclass(frozen=True, eq=False)
class Check:
    question: Question
    tests: Table | None = None
    """With a `term` and a `p_value` for each test."""
    remark: str = ""
    """What was not tested, and why."""
    incomplete: bool = False
    """Whether the model assumes something here that was not tested."""
    stand_in: str = ""
    """A note on the fit that was tested, if that is not the report's own."""

    @property
    def count(self) -> int:
        return 0 if self.tests is None else int(self.tests.frame["p_value"].count())


@dataclass(frozen=True, eq=False)
class Checks:
    made: list[Check]

    def family(self, check: Check) -> int:
        """The number of tests by which Bonferroni's method multiplies this check's p-values.

        The shares are a family of their own. A model fitted to them passes so nearly always that
        they add little to the false alarms, and counting them would only blunt the other tests.
        """
        alike = (o for o in self.made if (o.question is SHARES) == (check.question is SHARES))
        return sum(own.count for own in alike)

    def failed(self, check: Check) -> list[str]:
        if check.tests is None:
            return []
        frame = check.tests.frame
        return list(frame["term"][frame["p_value"] * self.family(check) < ALPHA])

    def faults(self) -> list[tuple[Check, str]]:
        """Each check that failed, with what it found."""
        failed = ((check, self.failed(check)) for check in self.made)
        return [
            (own, own.question.fault.format(listing(terms, 4))) for own, terms in failed if terms
        ]


def _tested(subject: Subject, question: Question, found: Table, remark: str = "") -> Check:
    """The first of a test's notes is its advice, for which the report has its own words."""
    frame = found.frame.assign(term=found.frame["term"].map(subject.labels.term))
    incomplete = bool(remark) or bool(frame["p_value"].isna().any())
    return Check(question, replace(found, frame=frame, notes=found.notes[1:]), remark, incomplete)


def _unchecked(question: Question, why: str, advice: str = "") -> Check:
    return Check(question, None, Message.worded(why).then(*[" ", advice] * bool(advice)), True)


def _ratio_tests(subject: Subject, fit: Fit, part: str) -> Check:
    """Add each term to the nominal or the scale `part`, as far as the budget goes."""
    blueprint, by_cut = fit.form.blueprint, part == "nominal"
    question = EQUAL_EFFECTS if by_cut else EQUAL_SPREAD
    call = Message("Run {of.nominal_test(fit)}." if by_cut else "Run {of.scale_test(fit)}.")
    widths = {
        term.label: span.stop - span.start
        for own in (getattr(blueprint, name) for name in PARTS)
        for term, span in zip(own.terms, own.spans, strict=True)
        if term in addable(blueprint, part)
    }
    if not widths:
        return Check(question, remark="The model does not assume this of any term.")
    terms: list[str] = []
    for term, width in widths.items():
        terms += [term] * (len(terms) < budget.refits(fit, by_cut, width, True))
    if not terms:
        return _unchecked(question, _SLOW, call)
    left = listing(subject.labels.term(term) for term in widths if term not in terms)
    remark = Message("For speed, there is no test of {terms}. {call}", terms=left, call=call)
    test = inference.nominal_test if by_cut else inference.scale_test
    return _tested(subject, question, test(fit, terms), remark if left else "")


def _needs_likelihood(question: Question, fit: Fit, option: Message) -> Check:
    if isinstance(fit, BayesFit):
        advice = Message("Fit the model with {it}. Compare the two by {of.loo_compare}.", it=option)
        return _unchecked(question, _SLOW, advice)
    why = "Not checked: likelihood-ratio tests do not hold for these estimates."
    return _unchecked(question, why, Message("To check it, fit the model with {it}.", it=option))


def _equal_effects(subject: Subject, fit: Fit) -> Check:
    model = fit.form.model
    if model.categories < 3:
        return Check(
            EQUAL_EFFECTS, remark="With two categories there is one cut, and no such assumption."
        )
    if model.continuous:
        return _unchecked(EQUAL_EFFECTS, "A continuous response has too many cuts to compare.")
    if fit.has_ratio_tests:
        return _ratio_tests(subject, fit, "nominal")
    if not isinstance(fit, LikelihoodFit) and not fit.imputed:
        return _needs_likelihood(EQUAL_EFFECTS, fit, Message("terms in {nominal=}"))
    if not model.location:
        return Check(EQUAL_EFFECTS, remark="The model does not assume this of any term.")
    if not budget.refits(fit, True, model.location):
        return _unchecked(BRANT, _SLOW, Message("Run {of.brant(fit)}."))
    found = inference.brant(fit)
    frame = found.frame.assign(term=["all terms together", *found.frame["term"][1:]])
    return _tested(subject, BRANT, replace(found, frame=frame.iloc[int(len(frame) == 2) :]))


def _equal_spread(subject: Subject, fit: Fit) -> Check:
    if fit.form.model.categories < 3:
        remark = "With two categories, a change of spread can hardly be told from one of location."
        return Check(EQUAL_SPREAD, remark=remark)
    if fit.has_ratio_tests:
        return _ratio_tests(subject, fit, "scale")
    return _needs_likelihood(EQUAL_SPREAD, fit, Message("terms in {scale=}"))


def _slopes(subject: Subject, fit: Fit) -> Check:
    if fit.imputed:
        return _unchecked(SLOPES, "Not checked: slopes are tested in one imputation at a time.")
    if not isinstance(fit, LikelihoodFit) or not fit.has_ratio_tests:
        return _needs_likelihood(SLOPES, fit, Message("random slopes"))
    names = lacking_slopes(fit)
    if not names:
        return Check(SLOPES, remark="The model lacks no slope that its design allows.")
    call, most = Message("Run {of.slope_test(fit)}."), budget.slopes(fit)
    if not most:
        return _unchecked(SLOPES, _SLOW, call)
    left = listing(map(subject.labels.term, names[most:]))
    remark = Message("For speed, there is no test of {terms}. {call}", terms=left, call=call)
    found = inference.slope_test(fit, names[:most])
    if found.frame.empty:
        return Check(SLOPES, remark="The design cannot tell any further slope from the rest.")
    check = _tested(subject, SLOPES, found, remark if left else "")
    assert check.tests is not None
    frame = check.tests.frame.assign(
        term=[" by ".join(own.rsplit(" | ", 1)) for own in check.tests.frame["term"]]
    )
    return replace(check, tests=replace(check.tests, frame=frame))


def _styles(subject: Subject, fit: Fit) -> Check:
    if not (groups := unstyled_groups(fit)):
        return Check(STYLES, remark="Every grouping factor has a random scale already.")
    if not fit.has_ratio_tests:
        return _needs_likelihood(STYLES, fit, Message("{scale='~ (1 | group)'}"))
    if budget.refits(fit, styled=True) < len(groups):
        return _unchecked(STYLES, _SLOW, Message("Run {of.style_test(fit)}."))
    return _tested(subject, STYLES, inference.style_test(fit))


def _shares(subject: Subject, fit: Fit) -> Check:
    if len(fit.levels) > MOST_CATEGORIES or is_measurement(fit):
        why = "There are too many categories to compare one by one."
        return _unchecked(SHARES, why, Message("Plot {fit.residuals()} instead."))
    names, most = subject.predictors.names, budget.share_checks(fit)
    if not names and fit.form.threshold == "flexible":
        return Check(SHARES, remark="Free thresholds all but ensure that the overall shares match.")
    call = Message("Run {of.observed_expected(fit)}.")
    if not most:
        return _unchecked(SHARES, "Not checked: simulating so many rows would take long.", call)
    frame = compare_shares(subject, names[:most])
    if frame.empty:
        return _unchecked(SHARES, "Not checked: every subgroup is too small to show.")
    left = listing(map(subject.labels.variable, names[most:]))
    remark = Message("For speed, there is no comparison by {terms}. {call}", terms=left, call=call)
    notes = (
        f"Shares outside their own 95% range: {frame['outside'].sum():,} of "
        f"{frame['cells'].sum():,}. Each row gives the one that fits worst; its p allows for that. "
        "The test is cautious, since the model was fitted to these same answers.",
    )
    return Check(SHARES, Table(frame, "", notes), remark if left else "", bool(left))


def _stand_in(fit: Fit) -> tuple[Fit, str]:
    """The fit to test, with a note if it is a quicker one of the same model.

    A Bayesian fit's tests need no sampling. Where groups are large, Laplace's approximation gives
    the ratios of expectation propagation in a small part of the time.
    """
    design, form = fit.fitted_design("The report"), fit.form
    sampled = isinstance(fit, BayesFit) and not fit.prior_only
    large = all(fit.nobs >= _LARGE_GROUP * part.size for part in form.blueprint.random)
    slow = isinstance(fit, LikelihoodFit) and fit.has_ratio_tests and fit.integrator == PROPAGATION
    if not (sampled or (slow and large)) or not (refits := budget.refits(fit, quick=True)):
        return fit, ""
    crossed = large and len({part.group for part in form.blueprint.random}) > 1
    integrator = LAPLACE if slow or crossed or refits < _QUADRATURE_REFITS else None
    try:
        form = make_form(design, form.family, form.link, form.threshold)
        refit = fit_design(design, form, integrator=integrator, small_sample=fit.small_sample)
    except OrdfitError:
        return fit, ""
    how = "maximum likelihood, without priors" if sampled else "the Laplace approximation"
    return refit, f"These tests use the same model fitted by {how}."


def run_checks(subject: Subject) -> Checks:
    fit, made = subject.fit, []
    if fit.design is None:
        return Checks([])
    varied, mixed = bool(fit.form.blueprint.variables), bool(fit.form.model.random)
    tested, note = _stand_in(fit) if varied or mixed else (fit, "")
    plan: list[tuple[Question, Callable[[Subject, Fit], Check], Fit, bool]] = [
        (EQUAL_EFFECTS, _equal_effects, tested, varied),
        (EQUAL_SPREAD, _equal_spread, tested, varied),
        (SLOPES, _slopes, tested, varied and mixed),
        (STYLES, _styles, tested, mixed),
        (SHARES, _shares, fit, True),
    ]
    for question, check, own, applies in plan:
        try:
            made += (
                [replace(check(subject, own), stand_in=note * (own is not fit))] if applies else []
            )
        except OrdfitError as error:
            made.append(_unchecked(question, "Not checked.", for_report(error.message, fit)))
    return Checks(made)
