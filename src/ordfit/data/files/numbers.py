"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 or −0,5."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

EXACT_WHOLE = 2**53
"""From here on, floats merge neighbouring whole numbers."""

_PLAIN_SIGNS = str.maketrans("−–’", "--'")
_ACCOUNTANTS_MINUS = re.compile(r"\((\d.*[.,]\d+)\)|(\d.*[.,]\d+)-")
_IDENTIFIER = re.compile(r"0\d{2,}|\d{16,}")
_ONE_MARK = re.compile(r"-?\d*([.,])\d+")
_EITHER_WAY = re.compile(r"[(+\-−–]?[1-9]\d{0,2}[.,]\d{3}[)-]?")


def _grammar(mark: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+)"
    finite = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
    return re.compile(rf"[+-]?(?:{finite}|inf|infinity)", re.IGNORECASE | re.ASCII)


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_POINT = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
MARKS = tuple(_GRAMMARS)


def spelled_plainly(text: str, mark: str) -> str | None:
    """`text` as `float` reads it, if it is a number whose decimal mark is `mark`."""
    if not text.isascii():
        if any(unicodedata.category(char) == "No" for char in text):
            return None  # 10² is not 102
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_SIGNS)
    if text.endswith((")", "-")) and (negative := _ACCOUNTANTS_MINUS.fullmatch(text)):
        text = f"-{negative[1] or negative[2]}"
    return text.translate(_TO_POINT[mark]) if _GRAMMARS[mark].fullmatch(text) else None


@lru_cache(maxsize=4096)
def is_number(text: str) -> bool:
    return any(spelled_plainly(text, mark) for mark in MARKS)


def sample_of(labels: Sequence[str]) -> Sequence[str]:
    """A few hundred labels, evenly spread."""
    return labels[:: len(labels) // 300 + 1]


def mostly_numbers(labels: Sequence[str]) -> bool:
    """Whether over half of `labels` are numbers, judged from a few hundred of them."""
    sample = sample_of(labels)
    return 2 * sum(map(is_number, sample)) > len(sample)


def is_ambiguous(text: str) -> bool:
    """Whether `text` is one number with a decimal point and another with a decimal comma."""
    return _EITHER_WAY.fullmatch(text) is not None


def marks_shown(labels: Iterable[str]) -> set[str]:
    """The decimal marks that some label needs in order to be a number."""
    shown: set[str] = set()
    for label in labels:
        if (plain := _ONE_MARK.fullmatch(label)) and plain[1] in shown:
            continue
        if "." in label or "," in label:
            possible = [mark for mark in MARKS if spelled_plainly(label, mark)]
            shown.update(possible if len(possible) == 1 else ())
    return shown


def are_identifiers(labels: Sequence[str]) -> bool:
    """Whether these are codes, such as 007, that conversion to numbers would merge or damage."""
    if not all(label.isascii() and label.isdigit() for label in labels):
        return False
    distinct = {label.lstrip("0") for label in labels}
    return len(distinct) < len(labels) or any(map(_IDENTIFIER.fullmatch, labels))
