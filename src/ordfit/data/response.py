"""The response's categories and their order."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.arrays import Ints
from ordfit.data.columns import Column, as_series, distinct, read_column
from ordfit.data.labels import Values, as_numbers, as_values, folded, label, match, shown
from ordfit.data.non_answers import among_ordered, among_texts
from ordfit.data.screening import (
    declare_missing,
    finite_range,
    first_row,
    missing_codes,
    name_cells,
    screen_spellings,
    stray_words,
)
from ordfit.data.wordings import usual_order
from ordfit.errors import OrdfitError, listing, refusal, suggestion
from ordfit.messages import Message


@dataclass(frozen=True, eq=False)
class Response:
    """The ordered categories of the outcome."""

    name: str
    levels: Values
    """From lowest to highest, with declared ones that nobody chose."""
    declared: bool
    """Whether the order came from `levels=` or an ordered categorical."""

    @property
    def numeric(self) -> bool:
        """Whether the levels are numbers. Text that is all numbers has been converted."""
        return self.levels.dtype.kind in "iuf"

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The levels as text."""
        return tuple(map(label, self.levels.tolist()))

    def encode(self, column: object) -> Ints:
        """Each answer's position in `levels`. A missing or unknown answer is an error."""
        series = as_series(column, self.name)
        answers = read_column(series, self.name)
        if answers.missing is not None:
            raise refusal(
                "The response {name!r} is missing in {row}. Leave such rows out.",
                name=self.name,
                row=first_row(answers.missing, series.index),
            )
        return _place(answers, self.levels, series.index)


def settle_response(
    column: Column, index: pd.Index, levels: object, reverse: bool, cautions: list[Message]
) -> tuple[Response, Ints]:
    """Decide the order of a complete column's answers, code them, and add any `cautions`."""
    if column.kind == "number":
        finite_range(column, index)
    declared = levels is not None or column.kind == "ordered"
    if levels is not None:
        order = _declared(levels)
        codes = _place(column, order, index)
    elif column.kind == "ordered" and column.levels is not None:
        codes, order = _own_order(column, column.levels)
        cautions.extend(screen_spellings(column.name, order, case_may_matter=True))
    else:
        codes, order = _natural_order(column, index)
    if len(order) < 2:
        raise OrdfitError(
            f"The response {column.name!r} is {shown(order[0])} in every usable row. "
            "A model needs at least two different answers."
        )
    if levels is None and order.dtype.kind in "iuf":
        _refuse_codes(column.name, np.sort(order) if declared else order)
    if reverse:
        codes, order = np.int32(len(order) - 1) - codes, order[::-1].copy()
    return Response(column.name, order, declared), codes


def _own_order(column: Column, levels: Values) -> tuple[Ints, Values]:
    """An ordered categorical's codes and levels, less any "Don't know" that nobody chose."""
    worded = levels.dtype == object and column.off_scale is None
    aside = among_ordered(levels.tolist()) if worded else []
    if not aside or len(levels) - len(aside) < 2:
        return column.values, _numbers_if_possible(levels)
    is_answer = ~np.isin(levels, aside)
    if chosen := [text for text in column.coded()[1].tolist() if text in aside]:
        raise refusal(
            "The response {name!r} has {labels} in its order. If such an answer is off the scale, "
            "{remedy}; if not, add it to this and pass it:\n    {levels=order}",
            name=column.name,
            labels=listing(map(repr, chosen)),
            remedy=declare_missing(chosen),
            order=levels[is_answer].tolist(),
        )
    return match(levels, levels[is_answer])[column.values], _numbers_if_possible(levels[is_answer])


def _numbers_if_possible(levels: Values) -> Values:
    numbers = as_numbers(levels)
    return numbers if numbers is not None and pd.Index(numbers).is_unique else levels


def _declared(levels: object) -> Values:
    if not isinstance(levels, Iterable) or isinstance(levels, str | set | frozenset | Mapping):
        raise refusal(
            "levels must list the answers from lowest to highest, as in {levels=['low', 'medium', "
            "'high']}, not {given!r}.",
            given=levels,
        )
    items = list(levels)
    if len(items) < 2 or pd.Series(items).hasnans:
        raise OrdfitError(f"levels must list two or more answers, none missing, not {items!r}.")
    order = as_values(items)
    if order.dtype.kind == "f" and np.isinf(order).any():
        raise OrdfitError("levels holds an infinite value. Give that answer a finite code.")
    repeated = order[pd.Index(order).duplicated()]
    if len(repeated):
        raise OrdfitError(f"levels lists {shown(repeated[0])} more than once. List each once.")
    return _numbers_if_possible(order)


def _place(column: Column, levels: Values, index: pd.Index) -> Ints:
    codes, found = column.coded()
    places = match(found, levels)
    if (places >= 0).all():
        return places[codes]
    unknown = found[places < 0].tolist()
    near = suggestion(unknown[0], levels.tolist()) if levels.dtype == object else ""
    raise refusal(
        "The response {name!r} holds {values} ({row}), but its levels are {known}. {hint}Correct "
        "the value, add it to {levels=}, or {remedy}.",
        name=column.name,
        values=listing(map(shown, unknown)),
        row=first_row((places < 0)[codes], index),
        hint=f"{near} " if near.endswith("?") else "",
        remedy=declare_missing(unknown),
        known=listing(map(shown, levels), most=12),
    )


def _natural_order(column: Column, index: pd.Index) -> tuple[Ints, Values]:
    codes, found = column.coded()
    if column.kind == "number" or found.dtype == bool:
        return codes, found
    numbers = as_numbers(found)
    if numbers is None:
        raise OrdfitError(_ask_for_order(column, index))
    places, order = distinct(numbers)
    return places[codes], order


def _ask_for_order(column: Column, index: pd.Index) -> Message:
    """Why a response of text or dates has no order, and the levels to pass."""
    start = Message("The response {name!r} holds ", name=column.name)
    if column.kind == "date":
        return start.then("dates or times. Turn them into numbers, such as days.")
    if words := stray_words(column)[0]:
        return Message(
            "The response {cells} If the words are answers on the scale, give the whole order "
            "with {levels=[...]}.",
            cells=name_cells(column, words, index),
        )
    found = column.coded()[1].tolist()
    if len(found) > limits.DISCRETE_CATEGORIES:
        many = Message("{count:,} different texts, such as {x!r}. ", count=len(found), x=found[0])
        remedy = Message(
            "It must hold numbers, or labels whose order is given with {levels=[...]}."
        )
        return start.then(many, remedy)
    spellings = {folded(text): text.strip() for text in reversed(found)}
    answers = list(reversed(spellings.values())) if len(spellings) < len(found) else found
    off_scale = {*among_texts(answers), *(column.off_scale or ())}
    aside = [text for text in answers if text in off_scale]
    rated = [text for text in answers if text not in off_scale]
    if aside and len(rated) < 2:
        return start.then(
            Message("fewer than two answers besides {labels}. ", labels=listing(map(repr, aside))),
            Message("If that is on the scale too, give the whole order with {levels=[...]}."),
        )
    usual = usual_order(rated)
    advice = "Check that this runs" if usual else "Put these in order"
    message = start.then(
        f"text, which has no order of its own. {advice} from lowest to highest, and pass it:",
        Message("\n    {levels=order}", order=usual or rated),
    )
    if aside:
        message = message.then(
            Message("\nThat leaves out {labels}. ", labels=listing(map(repr, aside))),
            "If such an answer is off the scale, ",
            declare_missing(aside).then("; if not, add it."),
        )
    if len(spellings) < len(found):
        variants = listing(repr(text) for text in found if text not in answers)
        respell = Message("\nFirst respell {labels}: ", labels=variants)
        message = message.then(respell, "only case, spacing or a stop sets them apart.")
    return message


def _codes_beside_ratings(levels: list[float]) -> list[float]:
    """The codes that stand apart from a run of ratings, such as 9 or -1 beside 1 to 5."""
    first = 0 if 0 in levels else 1
    top = next(number for number in count(first) if number not in levels) - 1
    below = [level for level in levels if level < first]
    above = [level for level in levels if level > top]
    if top - first < 2 or len(below) + len(above) + top - first + 1 < len(levels):
        return []
    if not set(above) <= {7, 8, 9} or not set(below) <= set(range(-9, 0)):
        return []
    # Counts start at 0 and thin out, so they need a wider gap.
    far = max(levels) > top + 3 - first and top + 2 not in levels
    # A scale that runs through 0, or mirrors its upper half, is bipolar.
    bipolar = len(below) >= top - 1 if first else max(below, default=0) >= -top
    return ([] if bipolar else below) + (above if far else [])


def _refuse_codes(name: str, levels: Values) -> None:
    """Refuse codes of missing answers among the sorted numeric `levels`."""
    codes = missing_codes(levels)
    if len(levels) <= 20:
        codes = sorted(
            codes + _codes_beside_ratings([v for v in levels.tolist() if v not in codes])
        )
    if codes:
        raise refusal(
            "The response {name!r} holds {values}, apart from its other values. If that means 'no "
            "answer', {remedy}. If it is a real answer, list the whole scale with {levels=[...]}.",
            name=name,
            values=listing(map(label, codes)),
            remedy=declare_missing(codes),
        )
