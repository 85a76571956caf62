"""The usual order of well-known answer wordings. It is offered in a message, never applied."""

import re
from collections.abc import Sequence

from ordfit.data.bands import band_order

# Scales whose answers are listed from low to high; commas join answers of equal rank.
_KNOWN_SCALES = (
    "never; almost never, hardly ever; very rarely; rarely, seldom; occasionally;"
    "sometimes, some of the time;"
    "about half the time; often, frequently; very often, very frequently;"
    "usually, most of the time; almost always; always, all of the time",
    "extremely liberal; very liberal; liberal; slightly liberal, somewhat liberal;"
    "moderate, middle of the road, moderate middle of the road;"
    "slightly conservative, somewhat conservative; conservative; very conservative;"
    "extremely conservative",
    "never; yearly; monthly; weekly; daily",
    "terrible, very poor, very bad; poor, bad; below average; fair, average, ok, neutral;"
    "above average; good; very good; excellent",
    "none, absent, normal; minimal, very mild; mild, slight; moderate; marked; severe;"
    "very severe, extreme",
    "none; very low; low; medium, moderate, middle, mid, average; high; very high",
    "not at all; very little; a little, a little bit, slightly; somewhat; moderately;"
    "quite a bit, quite a lot; a lot, very, much; very much, a great deal; extremely, completely",
    "definitely not; probably not; no; maybe, possibly, unsure, might or might not; yes;"
    "probably, probably yes; definitely, definitely yes",
)
_NEGATIVE = {"worse", "bad", "poor", "difficult", "oppose", "false", "negative", "less"}
_MIDDLE = {"neither", "neutral", "undecided", "same", "unchanged"}
_STRENGTH = {
    **dict.fromkeys(("slightly", "little", "mildly"), 1),
    **dict.fromkeys(("somewhat", "moderately", "fairly", "rather", "partly", "tend"), 2),
    **dict.fromkeys(("very", "strongly", "much", "highly"), 4),
    **dict.fromkeys(("extremely", "completely", "totally", "entirely", "all"), 5),
}
_FILLERS = {"a", "at", "to", "not"}
_LEADING_NUMBER = re.compile(r"\s*\(?[$€£]?(-?\d{1,9}(?:,\d{3}){0,3})")


def usual_order(labels: Sequence[str]) -> list[str] | None:
    """`labels` from low to high, if they are a familiar scale, bands, or numbered."""
    if bands := band_order(labels):
        return bands
    words = [re.findall(r"[^\W_]+", text.casefold()) for text in labels]
    candidates: list[Sequence[float | None]] = [
        _on_known_scale(words, ladder) for ladder in _KNOWN_SCALES
    ]
    candidates += [_by_strength(words), [_leading_number(text) for text in labels]]
    for ranks in candidates:
        ranked = {rank: text for rank, text in zip(ranks, labels, strict=True) if rank is not None}
        if len(ranked) == len(labels):
            return [ranked[rank] for rank in sorted(ranked)]
    return None


def _on_known_scale(answers: list[list[str]], ladder: str) -> list[int | None]:
    steps = enumerate(ladder.split(";"))
    ranks = {text.strip(): rank for rank, step in steps for text in step.split(",")}
    return [ranks.get(" ".join(words)) for words in answers]


def _by_strength(answers: list[list[str]]) -> list[int | None]:
    """Ranks of answers like "strongly disagree": a side of one topic, times a strength."""
    ranks: list[int | None] = []
    topics = set()
    for words in answers:
        if _MIDDLE.intersection(words):
            ranks.append(0)
            continue
        topic = " ".join(w for w in words if w not in _STRENGTH and w not in _FILLERS)
        stem = re.sub("^(dis|un|in|im)+", "", topic)
        opposed = stem != topic and not topic.startswith(("import", "interest"))
        negative = "not" in words or opposed or topic in _NEGATIVE
        strength = max((_STRENGTH[word] for word in words if word in _STRENGTH), default=3)
        ranks.append(-strength if negative else strength)
        if topic not in _NEGATIVE:
            topics.add(stem)
    return ranks if len(topics) == 1 else [None] * len(answers)


def _leading_number(text: str) -> float | None:
    """The number that starts a label such as "3 - Fair"."""
    found = _LEADING_NUMBER.match(text)
    return None if found is None else int(found[1].replace(",", ""))
