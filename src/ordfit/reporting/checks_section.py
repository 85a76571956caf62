"""The report's checks, each with what it means for this fit."""

from collections.abc import Iterator

from ordfit import inference
from ordfit.errors import OrdfitError, listing
from ordfit.messages import Message
from ordfit.record.variance import why_no_icc
from ordfit.render.tables import Table
from ordfit.render.tables.blocks import Heading
from ordfit.reporting.checks import EQUAL_EFFECTS, Check, Checks
from ordfit.reporting.page import Finding, Item
from ordfit.reporting.privacy import for_report
from ordfit.reporting.subject import Subject

_LARGE_SAMPLE = 10_000
_HIGH_INFLATION = 5
_HEADINGS = {
    "term": "Term",
    "cell": "Subgroup and answer",
    "observed": "Observed",
    "expected": "Expected",
    "statistic": "Statistic",
    "df": "df",
    "p_value": "p",
    "overall_p_value": "Adjusted p",
}


def _table(found: Table, count: int, note: str) -> Table:
    frame = found.frame.assign(overall_p_value=(found.frame["p_value"] * count).clip(upper=1))
    if "remark" in frame:
        remarks = frame["remark"].fillna("").map(lambda words: f" ({words})" * bool(words))
        frame["term"] += remarks
    frame = frame[[name for name in _HEADINGS if name in frame]]
    return Table(
        frame,
        "",
        (" ".join([*found.notes, note]).strip(),),
        2,
        headings=_HEADINGS,
        figures=("observed", "expected"),
    )


def _one_check(subject: Subject, checks: Checks, check: Check) -> Iterator[Item]:
    question, form = check.question, subject.fit.form
    odds = question.title == EQUAL_EFFECTS.title and form.link == "logit"
    yield Heading("Proportional odds" if odds and form.model.family.latent else question.title)
    if failed := checks.failed(check):
        said = f"There is evidence that {question.fault.format(listing(failed))}. {question.harm} "
        large = " In a sample so large, a departure too small to matter can be significant."
        advice = question.remedy, large * (subject.fit.nobs >= _LARGE_SAMPLE)
        yield Finding(Message.worded(said).then(*advice), True)
    elif check.count:
        tests = f"These {check.count} tests" if check.count > 1 else "This test"
        yield Finding(f"{tests} found no clear fault in {question.topic}.")
    elif check.tests is not None:
        yield Finding("No test could be computed, so this assumption is unchecked.", True)
    if check.remark:
        yield check.remark
    if check.tests is not None:
        yield _table(check.tests, checks.family(check), check.stand_in)


def _collinearity(subject: Subject) -> Iterator[Item]:
    """Overlap breaks no assumption. It can only explain why an effect is not clear."""
    frame = inference.collinearity(subject.fit).frame
    factors = dict(zip(frame["term"], frame["se_factor"], strict=True))
    high = [term for term, factor in factors.items() if factor**2 > _HIGH_INFLATION]
    if not high:
        widest = frame["se_factor"].max()
        yield f"The terms overlap little: no error is widened more than {widest:.2f} times."
    for clear, meaning in (
        (True, "Even so, the data establish these effects."),
        (False, "That may be why these effects are not clear. Predictions are not harmed."),
    ):
        own = [term for term in high if subject.is_clear(term) is clear]
        sizes = (f"{subject.labels.term(term)} ({factors[term]:.1f} times)" for term in own)
        if own:
            yield f"Overlap with other terms widens the errors of {listing(sizes)}. {meaning}"


def _clustering(subject: Subject) -> Iterator[Item]:
    if reason := why_no_icc(subject.fit):
        yield f"There is no latent intraclass correlation: {reason}."
        return
    shares = subject.fit.icc()
    pairs = zip(map(subject.labels.variable, shares["group"]), shares["estimate"], strict=True)
    yield (
        "Of the latent variance that the predictors leave, "
        f"{listing(f'{share:.0%} lies between the groups of {group}' for group, share in pairs)}. "
        "The larger that share, the more alike a group's answers are."
    )


def checks_section(subject: Subject, checks: Checks) -> Iterator[Item]:
    fit = subject.fit
    if (count := sum(check.count for check in checks.made)) > 1:
        yield (
            f"These checks make {count} tests. An adjusted p allows for that, and only one below "
            "0.05 counts as a fault, so a correct model raises an alarm about one time in 20 at "
            "most. Passing proves nothing: in a small sample, tests miss much."
        )
    yield Heading("Convergence")
    verdict, concern = fit._convergence()
    yield verdict if concern is None else Finding(verdict, concern)
    if fit.design is None:
        yield "The other checks need the fitted rows, which this model does not hold."
        return
    for check in checks.made:
        yield from _one_check(subject, checks, check)
    for title, describe, applies in (
        ("Collinearity", _collinearity, len(fit.form.blueprint.location.terms) > 1),
        ("Differences between groups", _clustering, bool(fit.form.model.random)),
    ):
        try:
            yield from [Heading(title), *describe(subject)] if applies else []
        except OrdfitError as error:
            yield Heading(title)
            yield Message("Not shown. {why}", why=for_report(error.message, fit))
