"""Checks for the slips of data entry that would change a model in silence.

Each check raises an `OrdfitError` where the slip is plain, and yields a caution where the data
could be meant as they are.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.arrays import Bools
from ordfit.data.columns import Column
from ordfit.data.labels import Values, as_number, folded, label, shown, trimmed
from ordfit.data.ticked import look_ticked
from ordfit.errors import OrdfitError, listing, refusal
from ordfit.messages import Message

_MISSING_CODE = re.compile(r"-[789]|-?(9+[5-9]|55+|66+|77+|88+)")
_LONG_CODES = (-99999, -9999, -999, -99, 999, 9999, 99999)
_ID_NAME = re.compile(r"(?i:(.*[_. ])?id|(subj(ect)?|participant|respondent)(id)?)|.*[a-z]I[dD]")
_FORMATTED_NUMBER = re.compile(r"\s*-?[$€£]?\s*-?\d[\d.,\s]*[%$€£]?\s*")
_DATE = re.compile(r"(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4})([ T]\d\d?:.*)?")
_FEW_LEVELS = 20
COUNT_DAYS = "Turn them into a number, such as days since the start."
_MAGNITUDE = 1e100
"""The variances of a column and of its coefficient must both fit in a float."""


def first_row(where: Bools, index: pd.Index) -> str:
    """`row 7`, or `row 7 and 2 more`, by the frame's own index."""
    others = int(where.sum()) - 1
    return f"row {shown(index[int(where.argmax())])}" + (f" and {others:,} more" if others else "")


def finite_range(column: Column, index: pd.Index) -> tuple[float, float]:
    """The least and greatest of a complete column's numbers, which must be finite."""
    low, high = column.ends
    if low == -np.inf or high == np.inf:
        raise refusal(
            "{name!r} is infinite in {row}. Correct the value, or set it to missing.",
            name=column.name,
            row=first_row(np.isinf(column.values), index),
        )
    return low, high


def check_magnitude(column: Column) -> None:
    """Refuse finite numbers that are too large or too small to compute with."""
    size = max(map(abs, column.ends))
    if size > _MAGNITUDE or 0 < size < 1 / _MAGNITUDE:
        raise OrdfitError(
            f"The size of {column.name!r} reaches {size:.3g}, but must reach between "
            f"{1 / _MAGNITUDE:g} and {_MAGNITUDE:g}. Change its unit, or take its logarithm."
        )


def screen_long_ids(name: str, ids: Values, dtype: np.dtype[np.generic]) -> Iterator[Message]:
    """Look for neighbours among the sorted `ids` that floats of `dtype` barely separate."""
    if dtype.kind != "f":
        return
    steps = np.spacing(np.abs(ids[1:]).astype(dtype))
    if ((steps > 1) & (np.diff(ids) < 3 * steps.astype(np.float64))).any():
        yield Message(
            "{name!r} holds ids with more digits than its floats can keep, so different ids may "
            "have become one. Read that column as text.",
            code="long_ids",
            name=name,
        )


def missing_codes(levels: Values) -> list[float]:
    """Those of the sorted distinct numbers that look like -999 or 99 and lie far from the rest."""
    start, stop = 0, len(levels)
    while start < stop and levels[start] < 0 and _MISSING_CODE.fullmatch(label(levels[start])):
        start += 1
    while (
        start < stop and levels[stop - 1] > 0 and _MISSING_CODE.fullmatch(label(levels[stop - 1]))
    ):
        stop -= 1
    if stop - start in (0, 1, len(levels)) or (levels + levels[::-1] == 0).all():
        return []
    low, high = float(levels[start]), float(levels[stop - 1])
    span = high - low
    rating_scale = span <= max(10, 2 * (stop - start))
    far_below = low - (span / 2 if low >= 0 else 2 * span + 10)
    far_above = high + 2 * span
    below = [code for code in levels[:start].tolist() if code < far_below]
    above = [c for c in levels[stop:].tolist() if c > far_above and (rating_scale or c > 100)]
    return below + above


def screen_numbers(column: Column, index: pd.Index) -> Iterator[Message]:
    """Look for infinite values, missing-value codes and ids in a numeric predictor."""
    low, high = finite_range(column, index)
    name = column.name
    if (low in _LONG_CODES or high in _LONG_CODES) and (codes := missing_codes(column.coded()[1])):
        raise refusal(
            "{name!r} holds {values}, far from its other values. If that means 'no answer', "
            "{remedy}. If it is a real value, change the column's unit in the data.",
            name=name,
            values=listing(map(label, codes)),
            remedy=declare_missing(codes),
        )
    if _ID_NAME.fullmatch(name):
        levels = column.coded()[1]
        if levels.dtype.kind in "iu" and len(levels) > _FEW_LEVELS:
            yield Message(
                "{name!r} looks like an id, but is fitted as a quantity. {words}",
                code="id_as_number",
                name=name,
                words=as_group(name),
            )


def declare_missing(values: list[float] | list[str]) -> Message:
    """The advice to declare `values` as missing when reading the file."""
    return Message(
        "set it to missing, for example with {na=na} when reading the file", na=values[:8]
    )


def as_group(name: str) -> str:
    """The advice to move an id from the predictors to a random term."""
    quoted = name if name.replace(".", "_").isidentifier() else f"`{name}`"
    return f"If it names participants or items, write (1 | {quoted})."


def screen_spellings(name: str, levels: Values, *, case_may_matter: bool) -> Iterator[Message]:
    """Look for labels that differ only in spacing or letter case."""
    if levels.dtype != object or len({folded(level) for level in levels.tolist()}) == len(levels):
        return
    alike: dict[str, list[str]] = {}
    for level in levels.tolist():
        alike.setdefault(folded(level), []).append(level)
    clashes = [group for group in alike.values() if len(group) > 1]
    padded = [g for g in clashes if len({trimmed(level) for level in g}) < len(g)]
    examples = listing((" / ".join(map(repr, group[:4])) for group in padded or clashes), most=3)
    found = Message(
        "{name!r} has labels that differ only in letter case, spacing or a final stop: {labels}. ",
        name=name,
        labels=examples,
    )
    how = f"data[{name!r}].str.strip().str.lower()"
    mend = Message.worded(
        f"one spelling, as with {how}.", f"one spelling, as in Python with {how}."
    )
    if padded:
        raise OrdfitError(found.then("To merge them, give them ", mend))
    mend = Message("If they mean the same, give them {mend}", mend=mend)
    if not case_may_matter:
        raise OrdfitError(found.then(mend, " If not, make the column a categorical."))
    yield found.then("They are kept apart. ", mend, code="similar_labels")


def stray_words(column: Column) -> tuple[list[str], int]:
    """The words in a text column that is mostly numbers, and how many distinct numbers it has."""
    codes, levels = column.coded()
    if levels.dtype != object:
        return [], 0
    is_word = np.array([as_number(level) is None for level in levels.tolist()])
    numbers = int((~is_word).sum())
    if numbers < 2 or (numbers <= is_word.sum() and is_word[codes].mean() > 0.2):
        return [], 0
    return levels[is_word].tolist(), numbers


def name_cells(column: Column, words: list[str], index: pd.Index) -> Message:
    """The message on a numeric column that holds `words`: in which rows, and what to do."""
    codes, levels = column.coded()
    known = levels.tolist()
    cells = [f"{word!r} ({first_row(codes == known.index(word), index)})" for word in words[:5]]
    more = f", and {len(words) - 5:,} other words" if len(words) > 5 else ""
    return Message(
        "{name!r} holds numbers, but also {words_found}. Correct each such cell, or {remedy}.",
        name=column.name,
        words_found=listing(cells) + more,
        remedy=declare_missing(words),
    )


def screen_factor(
    column: Column, index: pd.Index, cases: float, *, asked: bool
) -> Iterator[Message]:
    """Look at a categorical predictor on `cases` observations; `asked` if written `factor(x)`."""
    name, levels = column.name, column.coded()[1]
    if not asked:
        yield from (cautions := list(_screen_type(column, index)))
        count = len(levels)
        if count > limits.FACTOR_LEVELS or count > max(_FEW_LEVELS, cases / 2):
            if cautions and cautions[0].code == "ticked_options":
                raise OrdfitError(cautions[0])
            raise OrdfitError(
                f"{name!r} has {count:,} different values in {len(index):,} rows, and each would "
                f"get its own coefficient. {as_group(name)} If you do want them all, wrap it in "
                "factor()."
            )
    declared = asked or column.kind != "text"
    yield from screen_spellings(name, levels, case_may_matter=declared)


def _screen_type(column: Column, index: pd.Index) -> Iterator[Message]:
    """Look for a column that is not meant as categories at all."""
    name, override = column.name, "If its values are categories, wrap it in factor()."
    if column.kind == "date":
        raise OrdfitError(f"{name!r} holds dates or times. {COUNT_DAYS} {override}")
    if column.kind == "ordered":
        return
    texts = [level for level in column.coded()[1].tolist() if isinstance(level, str)]
    if column.kind == "text" and len(texts) > _FEW_LEVELS and all(map(_DATE.fullmatch, texts)):
        raise OrdfitError(
            f"{name!r} holds dates stored as text, such as {texts[0]!r}. Read them with "
            f"pd.to_datetime. {COUNT_DAYS} {override}"
        )
    formatted = [t for t in texts if _FORMATTED_NUMBER.fullmatch(t) and as_number(t) is None]
    if len(formatted) > max(10, len(texts) / 2):
        raise OrdfitError(
            f"{name!r} holds numbers written as text, such as {formatted[0]!r}. Convert them to "
            f"plain numbers. {override}"
        )
    if column.kind == "text" and look_ticked(texts):
        yield Message(
            "{name!r} seems to list several ticked options in a cell, so each combination is "
            "a category. For an effect of each option, read the file with {ticks=name}. "
            "If the combinations are meant, wrap it in factor().",
            code="ticked_options",
            name=name,
        )
    words, numbers = stray_words(column)
    if words and numbers > 10:
        raise OrdfitError(name_cells(column, words, index).then(f" {override}"))
    # A label such as "5 or more" is a top category, not a slip.
    if words and not all(re.search(r"\d", word) for word in words):
        found = name_cells(column, words, index)
        yield found.then(f" It is fitted as categories. {override}", code="words_among_numbers")
    if not words and numbers > _FEW_LEVELS and column.kind == "text":
        raise OrdfitError(
            f"{name!r} holds {numbers:,} different numbers stored as text. Convert them with "
            f"pd.to_numeric. {override} {as_group(name)}"
        )
