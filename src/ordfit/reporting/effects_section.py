"""The report on what each predictor does to the answers."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ordfit.effects import avg_comparisons, avg_predictions
from ordfit.errors import OrdfitError, listing
from ordfit.messages import Message
from ordfit.render.tables import Table
from ordfit.render.tables.blocks import Heading
from ordfit.reporting import budget, pictures
from ordfit.reporting.differences import Difference, chart, spots
from ordfit.reporting.findings_section import in_words
from ordfit.reporting.page import Item, Note
from ordfit.reporting.privacy import for_report
from ordfit.reporting.subject import Measure, Subject, quoted

_MOST_INTERACTIONS = 3
_MOST_PICTURES = 6
_MOST_LEVELS = 20
_MOST_PANELS = 6
_CURVE_POINTS = 25
_EACH_ANSWER = Measure((0,), "share", {"type": "prob"}, 1)


def _table(columns: dict[str, list[str]], title: str, *notes: str) -> Table:
    """A table of text, whose columns after the first hold figures."""
    names = [str(place) for place in range(len(columns))]
    frame = pd.DataFrame(dict(zip(names, columns.values(), strict=True)))
    headings = {name: words.strip() for name, words in zip(names, columns, strict=True)}
    return Table(frame, title, notes, headings=headings, figures=tuple(names[1:]), centred=True)


def _changes(measure: Measure, frame: pd.DataFrame) -> dict[str, list[str]]:
    rows = frame.to_dict("records")
    sizes = [measure.number(own, "+") if np.isfinite(own) else "" for own in frame["estimate"]]
    return {"Difference": sizes, "95% interval": list(map(measure.interval, rows))}


def _every_answer(subject: Subject, found: Difference) -> Table:
    """Each category's share at the two values."""
    fit, wanted = subject.fit, {found.name: subject.given(found.name, found.values)}
    shares = avg_predictions(fit, subject.rows, variables=wanted, type="prob").frame["estimate"]
    change = avg_comparisons(fit, subject.rows, variables=wanted, type="prob").frame
    low, high = ([*map(_EACH_ANSWER.figure, own)] for own in shares.to_numpy().reshape(2, -1))
    # Spaces keep the keys apart, whatever the levels are called.
    columns = {"Answer": subject.answers, f" {found.words[0]}": low, f"{found.words[1]} ": high}
    title = f"Every answer, by {subject.labels.variable(found.name)}"
    note = f"Differences are in percentage points: {' less '.join(map(quoted, found.words[::-1]))}."
    return _table(columns | _changes(_EACH_ANSWER, change), title, note)


def _against_reference(subject: Subject, found: Difference) -> Table:
    name, measure = found.name, subject.measure._replace(decimals=subject.measure.decimals or 1)
    base = subject.predictors.reference(name)
    base = found.values.index(base) if base in found.values else 0
    given, others = subject.given(name, found.values), np.delete(range(len(found.values)), base)
    pairs = {name: [[given[base], given[other]] for other in others]}
    change = avg_comparisons(subject.fit, variables=pairs, **subject.averaging).frame
    columns = {f" {subject.labels.variable(name)}": [found.words[other] for other in others]}
    note = f"Differences in the {measure.name}{', in percentage points' * bool(measure.top)}."
    return _table(columns | _changes(measure, change), f"Against {quoted(found.words[base])}", note)


def _along(subject: Subject, name: str) -> list[Any]:
    """Where to draw a predictor: at its levels or few values, or over all but its extremes."""
    values = spots(subject, name, np.linspace(0.025, 0.975, _CURVE_POINTS).tolist())
    if subject.predictors.few_values(name) is None:
        return list(np.linspace(values[0], values[-1], _CURVE_POINTS).tolist())
    return subject.given(name, values)


def _one_predictor(subject: Subject, found: Difference, drawn: bool, room: bool) -> Iterator[Item]:
    """`drawn` if the first page has its chart, and `room` if it may have a picture."""
    name, measure, said = found.name, subject.measure, in_words(subject, found)
    yield f"The {measure.name} {'is' if len(found.words) == 2 else 'runs'} {said}"
    if len(found.words) > 2 and not drawn:
        yield chart(subject, [found])
    if not found.values:
        return
    if len(found.values) == 2 and measure.top and len(subject.answers) > 2:
        yield _every_answer(subject, found)
    elif 2 < len(found.values) <= _MOST_LEVELS and not subject.predictors[name].numeric:
        yield _against_reference(subject, found)
    if room and subject.predictors.few_values(name, 2) is None and subject.predictors[name].numeric:
        wanted = {name: _along(subject, name)}
        curve = avg_predictions(subject.fit, variables=wanted, **subject.averaging)
        yield from pictures.predictions(subject, curve)


def _interaction(subject: Subject, pair: tuple[str, ...]) -> Iterator[Item]:
    predictors = subject.predictors
    first, second = sorted(pair, key=lambda name: -len(predictors[name].levels or range(99)))
    if (
        len(predictors[first].levels) > _MOST_LEVELS
        or len(predictors[second].levels) > _MOST_PANELS
    ):
        yield "There are too many combinations of levels to show."
        return
    panels = subject.given(second, spots(subject, second, [0.1, 0.5, 0.9]))
    wanted = {first: _along(subject, first), second: panels}
    names = [subject.labels.variable(name) for name in (first, second)]
    yield f"The model lets the effect of {names[0]} depend on {names[1]}. This shows them together."
    together = avg_predictions(subject.fit, variables=wanted, **subject.averaging)
    yield from pictures.predictions(subject, together)


def _or_why_not(subject: Subject, items: Iterator[Item]) -> Iterator[Item]:
    try:
        yield from items
    except OrdfitError as error:
        yield Message("Not shown. {why}", why=for_report(error.message, subject.fit))


def _only_answers(subject: Subject) -> Iterator[Item]:
    fit, measure = subject.fit, subject.measure
    rows = pd.DataFrame(index=range(1)) if fit.design is None else None
    (row,) = avg_predictions(fit, rows, **measure.options).frame.to_dict("records")
    ends = f" (95% interval {measure.interval(row)})" * bool(measure.interval(row))
    figure = measure.figure(row["estimate"])
    yield f"The model has no predictors. It puts the {measure.name} at {figure}{ends}."


def effects_section(
    subject: Subject, found: Mapping[str, Difference | str], drawn: set[str]
) -> Iterator[Item]:
    """`drawn` are the predictors whose whole chart is on the first page."""
    fit, names = subject.fit, subject.predictors.names
    if not names:
        yield from _or_why_not(subject, _only_answers(subject))
    elif fit.design is None:
        yield "Effects are averages over the fitted rows, which this model does not hold."
        return
    else:
        yield Note(
            "Each predictor is changed in turn while the others stay as observed, and the model's "
            "predictions are averaged. A number goes from about its lower to its upper quartile, "
            "or over most of its range if those are equal or its effect is a curve."
        )
    if names and fit.design is not None and subject.rows is not None:
        yield Note(
            f"To keep this page quick, the averages are over a random sample of "
            f"{len(subject.rows):,} of the {len(fit.design.y):,} rows."
        )
    if len(names) > budget.MOST_PREDICTORS:
        yield Message(
            "These are the formula's first {count} of {total:,} predictors. "
            "{of.avg_comparisons(fit)} gives them all.",
            count=budget.MOST_PREDICTORS,
            total=len(names),
        )
    numbers = [name for name in names if subject.predictors[name].numeric][:_MOST_PICTURES]
    for name, own in found.items():
        yield Heading(subject.full.variable(name))
        if isinstance(own, Difference):
            yield from _or_why_not(
                subject, _one_predictor(subject, own, name in drawn, name in numbers)
            )
        else:
            yield Message("Not shown. {why}", why=own)
    blueprint = fit.form.blueprint
    terms = (*blueprint.location.terms, *blueprint.nominal.terms, *blueprint.scale.terms)
    pairs = dict.fromkeys(term.variables for term in terms if len(term.variables) == 2)
    for pair in list(pairs)[:_MOST_INTERACTIONS]:
        yield Heading(f"{listing(map(subject.labels.variable, pair))} together")
        yield from _or_why_not(subject, _interaction(subject, pair))
