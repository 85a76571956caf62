"""The response's categories and their order."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.arrays import Ints
from ordfit.data.columns import Column, as_series, distinct, read_column
from ordfit.data.labels import Values, as_numbers, as_values, folded, label, match, shown
from ordfit.data.screening import (
    declare_missing,
    finite_range,
    first_row,
    missing_codes,
    name_cells,
    screen_spellings,
    stray_words,
)
from ordfit.data.wordings import off_scale, usual_order
from ordfit.errors import OrdfitError, listing, suggestion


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
            raise OrdfitError(
                f"The response {self.name!r} is missing in "
                f"{first_row(answers.missing, series.index)}. Leave such rows out."
            )
        return _place(answers, self.levels, series.index)


def settle_response(
    column: Column, index: pd.Index, levels: object, reverse: bool, cautions: list[str]
) -> tuple[Response, Ints]:
    """Decide the order of a complete column's answers, code them, and add any `cautions`."""
    if column.kind == "number":
        finite_range(column, index)
    declared = levels is not None or column.kind == "ordered"
    if levels is not None:
        order = _declared(levels)
        codes = _place(column, order, index)
    elif column.kind == "ordered" and column.levels is not None:
        codes, order = column.values, _numbers_if_possible(column.levels)
        cautions.extend(screen_spellings(column.name, order, case_may_matter=True))
    else:
        codes, order = _natural_order(column, index)
    if len(order) < 2:
        raise OrdfitError(
            f"The response {column.name!r} is {shown(order[0])} in every usable row. "
            "A model needs at least two different answers."
        )
    if levels is None and order.dtype.kind in "iuf":
        cautions.extend(_screen_codes(column.name, np.sort(order) if declared else order))
    if reverse:
        codes, order = np.int32(len(order) - 1) - codes, order[::-1].copy()
    return Response(column.name, order, declared), codes


def _numbers_if_possible(levels: Values) -> Values:
    numbers = as_numbers(levels)
    return numbers if numbers is not None and pd.Index(numbers).is_unique else levels


def _declared(levels: object) -> Values:
    if not isinstance(levels, Iterable) or isinstance(levels, str | set | frozenset | Mapping):
        raise OrdfitError(
            "levels must list the answers from lowest to highest, as in "
            f"levels=['low', 'medium', 'high'], not {levels!r}."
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
    rows = first_row((places < 0)[codes], index)
    near = suggestion(unknown[0], levels.tolist()) if levels.dtype == object else ""
    hint = f"{near} " if near.endswith("?") else ""
    raise OrdfitError(
        f"The response {column.name!r} holds {listing(map(shown, unknown))} ({rows}), but its "
        f"levels are {listing(map(shown, levels), most=12)}. {hint}Correct the value, add it to "
        f"levels=, or {declare_missing(unknown)}."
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


def _ask_for_order(column: Column, index: pd.Index) -> str:
    start = f"The response {column.name!r}"
    if column.kind == "date":
        return f"{start} holds dates or times. Turn them into numbers, such as days."
    words, _ = stray_words(column)
    if words:
        remedy = "If the words are answers on the scale, give the whole order with levels=[...]."
        return f"The response {name_cells(column, words, index)} {remedy}"
    found = column.coded()[1].tolist()
    if len(found) > limits.DISCRETE_CATEGORIES:
        return (
            f"{start} holds {len(found):,} different texts, such as {found[0]!r}. "
            "It must hold numbers, or labels whose order is given with levels=[...]."
        )
    spellings = {folded(text): text.strip() for text in reversed(found)}
    answers = list(reversed(spellings.values())) if len(spellings) < len(found) else found
    rated = [text for text in answers if not off_scale(text)]
    rated = rated if len(rated) > 1 else answers
    usual = usual_order(rated)
    advice = "Check that this runs" if usual else "Put these in order"
    message = (
        f"{start} holds text, which has no order of its own. {advice} from lowest to highest, "
        f"and pass it:\n    levels={usual or rated!r}"
    )
    if aside := [text for text in answers if text not in rated]:
        message += (
            f"\nThat leaves out {listing(map(repr, aside))}. If such an answer is off the scale, "
            f"{declare_missing(aside)}; if not, add it."
        )
    if len(spellings) < len(found):
        variants = listing(repr(text) for text in found if text not in answers)
        message += f"\nFirst respell {variants}: only case, spacing or a stop sets them apart."
    return message


def _doubtful_codes(levels: list[float]) -> list[float]:
    """A 9 or -1 beside the ratings 1 to 5 often stands for no answer, but may be one."""
    first = 0 if 0 in levels else 1
    top = next(number for number in count(first) if number not in levels) - 1
    rest = [level for level in levels if level not in range(first, top + 1)]
    if top - first < 2 or not set(rest) <= ({-1, 7, 8, 9} if first else {7, 8, 9}):
        return []
    far = max(levels) > top + 3 and top + 2 not in levels
    return rest if far else [level for level in rest if level == -1]


def _screen_codes(name: str, levels: Values) -> Iterator[str]:
    """Look for codes of missing answers among the sorted numeric `levels`."""
    codes = missing_codes(levels)
    few = levels.tolist() if len(levels) <= 12 else []
    doubtful = _doubtful_codes(few)
    if not codes and not doubtful:
        return
    whole = ", ".join(map(label, few)) or "..."
    message = (
        f"The response {name!r} holds {listing(map(label, codes or doubtful))}, apart from its "
        f"other values. If that means 'no answer', {declare_missing(codes or doubtful)}. "
        f"If it is a real answer, say so with levels=[{whole}]."
    )
    if codes:
        raise OrdfitError(message)
    yield message
