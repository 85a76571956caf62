"""The report's first page: what matters and how much, what does not, and whether to trust it."""

from collections.abc import Iterator, Mapping

import numpy as np

from ordfit.effects import avg_comparisons
from ordfit.errors import OrdfitError, listing
from ordfit.formulas import Term
from ordfit.messages import Message
from ordfit.record.sample import case_weights
from ordfit.render.tables.blocks import Heading, Paragraph
from ordfit.reporting.checks import Checks
from ordfit.reporting.differences import Difference, chart
from ordfit.reporting.page import Finding, Item, Note
from ordfit.reporting.subject import Subject, quoted

_MOST_SENTENCES = 7
_MOST_INTERACTIONS = 3
_MOST_BARS = 16
_MANY_ITEMS = 5


def _opening(subject: Subject) -> str:
    fit, measure = subject.fit, subject.measure
    sizes = {subject.labels.variable(part.group): part.size for part in fit.form.blueprint.random}
    groups = listing(f"{name} ({size:,})" for name, size in sizes.items())
    said = f"There are {round(fit.nobs, 2):,} answers{f', grouped by {groups}' * bool(groups)}."
    if missing := fit.sample.dropped.missing:
        lost = missing / (missing + fit.sample.rows)
        said += f" Incomplete rows ({missing:,}, or {lost:.0%}) were left out."
    if not measure.top:
        return f"{said} The findings compare the {measure.name}."
    counts = fit.sample.counts
    if weighted := fit.design is not None and fit.sample.sampling_weights:
        design = fit.stacked.fitted_design("The report")
        counts = np.bincount(design.y, case_weights(design), len(counts)).astype(float)
    share = measure.figure(counts[list(measure.top)].sum() / counts.sum())
    top = f"the top{' two' * (len(measure.top) > 1)} of {len(counts)} categories"
    how = f", with{'' if weighted else 'out'} the sampling weights" * fit.sample.sampling_weights
    return f"{said} The {measure.name}, {top}, is {share}{how}. The findings compare that share."


def lead(subject: Subject, name: str) -> str:
    """A predictor's whole wording, to open a paragraph."""
    words = subject.full.variable(name)
    return words if words.endswith(("?", ".", ":", "…")) else f"{words}:"


def in_words(subject: Subject, found: Difference) -> str:
    """One predictor's finding, to follow its `lead`."""
    measure, (low, high) = subject.measure, found.ends
    where = "at" if found.values and subject.predictors[found.name].numeric else "for"

    def at(place: int, interval: bool = False) -> str:
        row = found.at.iloc[place]
        ends = f" ({measure.interval(row)})" * bool(interval and measure.interval(row))
        return f"{measure.figure(row['estimate'])}{ends} {where} {quoted(found.words[place])}"

    if len(found.words) == 2 and found.gap is not None:
        ends = measure.interval(found.gap)
        doubt = f"95% interval {ends}" if ends else "no interval can be given"
        return f"{at(high)} against {at(low)}, a gap of {measure.gap(found.size)} ({doubt})."
    if found.clear or found.gap is None or not np.isfinite(found.gap["conf_high"]):
        return f"from {at(high, True)} down to {at(low, True)}."
    return (
        f"from {at(high)} down to {at(low)}, which could be chance. That gap could also be as "
        f"large as {measure.gap(found.gap['conf_high'])}."
    )


def _gaps_at(subject: Subject, first: Difference, second: Difference) -> str:
    """The gap of one two-valued predictor at each value of another."""
    measure, pair = subject.measure, [first.values[end] for end in first.ends]
    rows = avg_comparisons(
        subject.fit,
        variables={first.name: subject.given(first.name, pair)},
        at={second.name: subject.given(second.name, second.values)},
        by=second.name,
        **subject.averaging,
    ).frame.to_dict("records")
    if not all(measure.interval(row) for row in rows):
        return ""
    names = [subject.labels.variable(own.name) for own in (first, second)]
    gaps = (
        f"{measure.gap(row['estimate'])} ({measure.interval(row)}) where {names[1]} is "
        f"{quoted(words)}"
        for row, words in zip(rows, second.words, strict=True)
    )
    return f" The gap for {names[0]} is {listing(gaps)}."


def _product(subject: Subject, term: Term) -> str:
    return " × ".join(map(subject.labels.variable, term.variables))


def _interaction(subject: Subject, term: Term, found: Mapping[str, Difference]) -> Paragraph:
    said = "the effect of one depends on the other" + "s" * (len(term.variables) > 2) + "."
    pair = [found.get(name) for name in term.variables]
    simple = [own for own in pair if own and len(own.values) == 2]
    try:
        gaps = _gaps_at(subject, *simple) if len(simple) == len(pair) == 2 else ""
    except OrdfitError:
        gaps = ""
    names = listing(map(subject.labels.variable, term.variables))
    return Paragraph(said + (gaps or " The figures above are averages over that."), f"{names}:")


def _sentences(subject: Subject, found: list[Difference], room: int) -> Iterator[Item]:
    for own in found[:room]:
        opening, said = lead(subject, own.name), in_words(subject, own)
        yield Paragraph(said if opening.endswith(":") else said[0].upper() + said[1:], opening)
    if rest := [subject.labels.variable(own.name) for own in found[room:]]:
        yield f"{'Also ' * bool(room)}{listing(rest, 20)}: see Effects."


def _charted(found: Mapping[str, Difference | str]) -> list[Difference]:
    """What the first page draws: a question's many items, or else the largest differences."""
    every = [own for own in found.values() if isinstance(own, Difference)]
    every.sort(key=lambda own: (not own.clear, -own.size))
    many = [own for own in every if own.ranked and own.clear and len(own.words) >= _MANY_ITEMS]
    if many:
        return many[:1]
    chosen, lines = list[Difference](), 0
    for own in every:
        lines += len(own.words) + 1
        if lines > (_MOST_BARS if own.clear else _MOST_BARS // 2 + 1) and chosen:
            break
        chosen.append(own)
    return [own for own in chosen if own.ranked or len(own.words) <= _MOST_BARS]


def drawn_whole(found: Mapping[str, Difference | str]) -> set[str]:
    """The predictors whose every value is in the first page's chart."""
    return {own.name for own in _charted(found) if len(own.words) <= _MOST_BARS}


def _effects(
    subject: Subject, results: Mapping[str, Difference | str], room: int
) -> Iterator[Item]:
    """`room` is the number of predictors that may have a sentence."""
    found = {name: own for name, own in results.items() if isinstance(own, Difference)}
    by_size = sorted(found.values(), key=lambda own: -own.size)
    clear, unclear = ([own for own in by_size if own.clear is side] for side in (True, False))
    joint = [term for term in subject.fit.form.blueprint.location.terms if len(term.variables) > 1]
    joint = [term for term in joint if len(term.factors) > 1]
    matter = [term for term in joint if subject.is_clear(term.label)]
    if shown := _charted(results):
        yield chart(subject, shown, _MOST_BARS)
    if clear or matter:
        yield Heading("What matters")
        yield from _sentences(subject, clear, room)
        yield from (_interaction(subject, term, found) for term in matter[:_MOST_INTERACTIONS])
        if rest := [_product(subject, term) for term in matter[_MOST_INTERACTIONS:]]:
            yield f"These interactions are also clear: {listing(rest)}."
    idle = [_product(subject, term) for term in joint if term not in matter]
    if unclear or idle:
        yield Heading("What shows no clear difference")
        yield from _sentences(subject, unclear, max(room - len(clear), 0))
        if idle:
            yield f"No clear interaction was found for {listing(idle)}."
    if missing := [name for name in subject.predictors.names if name not in found]:
        yield f"Not compared here: {listing(map(subject.labels.variable, missing))}. See Effects."
    if found:
        yield Note(
            "Each comparison keeps the other predictors as they are. Figures are rounded, and "
            "brackets hold 95% intervals. No clear difference is not proof of none, and a "
            "difference is a cause only if the study's design makes it one."
        )


def _trust(subject: Subject, checks: Checks) -> Iterator[Item]:
    verdict, unsound = subject.fit._convergence()
    if unsound:
        yield Finding(f"Not as they stand. {verdict}", True)
    if faults := checks.faults():
        yield "With care. The checks found that the model departs from the data:"
        for check, words in faults:
            yield Finding(f"{words[0].upper()}{words[1:]}. {check.question.harm}", True)
    passed = [own.question.topic for own in checks.made if own.count and not checks.failed(own)]
    if passed:
        opening = "No other fault was found" if faults or unsound else "The checks found no fault"
        yield Finding(f"{opening} in {listing(passed)}.")
    if gaps := [own.question.topic for own in checks.made if own.incomplete]:
        yield f"Not checked, or not in full: {listing(gaps)}. See Checks."
    elif not checks.made:
        yield "No assumption of the model was checked. See Checks."
    yield from (Finding(Message("Caution: {it}", it=own), True) for own in subject.fit.cautions)


def findings_section(
    subject: Subject, found: Mapping[str, Difference | str], checks: Checks
) -> Iterator[Item]:
    fit = subject.fit
    if fit.sample.rows:
        yield _opening(subject)
    if fit.design is None:
        yield "Findings are averages over the fitted rows, which this model does not hold."
    elif getattr(fit, "prior_only", False):
        yield Finding("This fit ignores the answers: every figure describes the priors.", True)
    if fit.design is not None:
        yield from _effects(
            subject, found, max(_MOST_SENTENCES - len(checks.faults()) - len(fit.cautions), 3)
        )
    yield Heading("Can the findings be trusted?")
    yield from _trust(subject, checks)
