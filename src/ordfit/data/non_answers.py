"""Which of a variable's labelled codes are no points of its scale, such as 9 "Don't know"."""

import re
from collections.abc import Mapping, Sequence, Set
from itertools import count, pairwise

from ordfit.data.non_answer_wordings import worded_as_non_answers

_LONG_FILLER = re.compile(r"9+[4-9]|6{2,}|7{2,}|8{2,}")
_SHORT_FILLERS = (7, 8, 9)
_CODE_IN_FRONT = re.compile(r"\s*[\[(]?(-\d{1,6}(?=\s)|-?\d{1,6}(?=\s*[\]).:=–-]))\W+(?=[^\W\d])")

Labels = Mapping[float, str]


def non_answers(labels: Labels, observed: Set[float] = frozenset()) -> set[float]:
    """The labelled codes that lie off the scale, by their place among the codes or by wording."""
    words = {code: _without_code(text) for code, text in labels.items()}
    worded = _worded(words)
    codes = (observed | labels.keys()) - worded
    # A label with a figure in it, such as "99 or older", is a measurement.
    plain = {code for code in labels.keys() - worded if not re.search(r"\d", words[code])}
    above = plain & _above_the_scale({c for c in codes if c >= 0}, labels.keys() - worded)
    below = plain & _below_the_scale(codes - above, labels.keys() - above, worded)
    return worded | above | below


def among_texts(texts: Sequence[str]) -> list[str]:
    """The non-answers among `texts`, which have no order, but may start with their codes."""
    fronts = {text: _CODE_IN_FRONT.match(text) for text in texts}
    coded = {float(front[1]): text for text, front in fronts.items() if front}
    if len(coded) == len(texts):
        found = {coded[code] for code in non_answers(coded)}
    else:
        worded = worded_as_non_answers(list(map(_without_code, texts)))
        found = {text for text in texts if _without_code(text) in worded}
    return [text for text in texts if text in found]


def among_ordered(texts: Sequence[str]) -> list[str]:
    """The non-answers among ordered `texts`."""
    off = _worded(dict(enumerate(map(_without_code, texts))))
    return [text for place, text in enumerate(texts) if place in off]


def _without_code(text: str) -> str:
    """Codebooks often repeat the code in its label: "[-1] keine Angabe", "9. Refused"."""
    front = _CODE_IN_FRONT.match(text)
    return text[front.end() :] if front else text


def _worded(labels: Labels) -> set[float]:
    """The codes worded as non-answers, but for a midpoint, as in "No", "Don't know", "Yes"."""
    texts = worded_as_non_answers(list(labels.values()))
    worded = {code for code, text in labels.items() if text in texts}
    answers = sorted(labels.keys() - worded)
    if not answers:
        return worded
    half = len(answers) // 2
    middle = (answers[half - 1], answers[half]) if len(answers) % 2 == 0 else (0, 0)
    centre = (answers[0] + answers[-1]) / 2
    return {c for c in worded if c < 0 or not (middle[0] < c < middle[1] and abs(c - centre) < 1)}


def _is_filler(code: float) -> bool:
    """Whether `code` is one of those that codebooks in any language use for a missing value."""
    return code in _SHORT_FILLERS or bool(_LONG_FILLER.fullmatch(f"{code:.15g}"))


def _above_the_scale(codes: Set[float], labelled: Set[float]) -> set[float]:
    """Those of `codes`, none of them negative, that a gap sets off from the answers below."""
    points = sorted(codes & labelled)
    if not points or (len(points) > 2 and len({b - a for a, b in pairwise(points)}) == 1):
        return set()
    long = {code for code in points if code > 9 and _is_filler(code)}
    top = max(codes - long, default=float("inf"))
    found = {code for code in long if code > top + 1}
    points = [code for code in points if code not in found]
    if len(points) < 3:
        return found
    unlabelled = codes - labelled
    run = next(n for n in count(1) if points[0] + n not in points)
    if run == 1 and unlabelled:
        # Only the ends of the scale are labelled.
        scale = [code for code in points if code <= max(*unlabelled, points[0]) + 1]
        rest = [code for code in points[len(scale) :] if code in _SHORT_FILLERS]
        evenly = len({b - a for a, b in pairwise(points)}) == 1
        apart = len(scale) > 1 and not evenly and len(scale) + len(rest) == len(points)
        return found | {code for code in rest if apart and code > scale[-1] + 1}
    rest = points[run:]
    if run < 2 or not rest or any(points[run - 1] < code < rest[0] for code in unlabelled):
        return found
    short_block = len(rest) < run and run > 2 and rest[-1] - rest[0] == len(rest) - 1
    return found | set(rest) if short_block or all(map(_is_filler, rest)) else found


def _below_the_scale(codes: Set[float], labelled: Set[float], worded: Set[float]) -> set[float]:
    """The negative `codes` that are not the lower half of a bipolar scale."""
    negative = {code for code in codes if code < 0}
    positive = {code for code in codes if code > 0}
    if not negative or not positive:
        return set()
    if worded & {-1, -2} and negative <= labelled:
        return negative
    mirrored = {-code for code in positive & labelled}
    depth = next(n for n in count(1) if -n not in negative) - 1
    lowest: float = -depth if 0 in codes and 2 * depth >= max(positive) else 0
    # Surveys number their missing values from -1 down, which can mirror 1 to 4 by chance.
    if mirrored and mirrored <= negative and (0 in codes or len(mirrored) < 4 or -1 not in codes):
        lowest = min(lowest, *mirrored)
    if measured := {code for code in negative - labelled if not _is_filler(-code)}:
        # Unlabelled negative values show that the scale goes below zero.
        lowest = min(lowest, *measured)
        return {code for code in negative if code < lowest - 1 and _is_filler(-code)}
    return {code for code in negative if code < lowest}
