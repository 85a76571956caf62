"""The order of bands such as "Under 18", "18-24" and "65+", read from their numbers."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

_MOST_BANDS = 200
_LONGEST = 120
_NUMBER = r"\d{1,12}(?:[.,'’]\d{1,9}|\s\d{3}(?!\d)){0,4}"
_BAND = re.compile(
    rf"(?P<before>\D*?)(?P<low>(?:(?<!\w)-)?{_NUMBER})"
    rf"(?:(?P<between>\D+?)(?P<high>(?:(?<=\s)-)?{_NUMBER}))?(?P<after>\D*)"
)
_THROUGH = re.compile(r"[-–—~<]|\s(to|and|or|but|through|thru|bis|à|a|et|y|tot|till)\b")
_BELOW = re.compile(
    r"[<≤]|\b(under|below|less|fewer|younger|lower|before|earlier|up to|at most|no more"
    r"|unter|bis|weniger|jünger|moins|menos|meno)\b"
)
_ABOVE = re.compile(
    r"[>≥+]|\b(over|above|more|older|greater|higher|longer|after|later|plus|up|at least"
    r"|über|ab|mehr|älter|más|mais|più|oltre)\b"
)
_NOTHING = re.compile(r"none|never|zero|nothing|no (income|time|children)")
_MULTIPLES = {"k|thousand|tsd": 1e3, "million|mio|mn": 1e6, "billion|bn": 1e9}
_DAYS = {
    "sec|second": 1 / 86400,
    "min|minute": 1 / 1440,
    "h|hr|hour": 1 / 24,
    "day": 1.0,
    "wk|week": 7.0,
    "mo|month": 365 / 12,
    "yr|year": 365.0,
}

Span = tuple[float, float]


def _unit(units: dict[str, float], *texts: str) -> float | None:
    """The size of the unit that opens the first of `texts` to have one."""
    sizes = (s for text in texts for u, s in units.items() if re.match(rf"[\s+]*({u})s?\b", text))
    return next(sizes, None)


def _number(text: str, decimal: str) -> float:
    whole, _, fraction = re.sub(rf"[^-\d{decimal}]", "", text).partition(decimal)
    grouped = re.search(rf"[^-\d{decimal}](?!\d{{3}}(?!\d))", text)
    return math.nan if grouped or decimal in fraction else float(f"{whole}.{fraction}")


def _span(band: re.Match[str], decimal: str, timed: bool) -> Span:
    """The two ends of a band, of which one is infinite if it is open."""
    before, between, after = band["before"], band["between"] or "", band["after"]
    low, high = (_number(text, decimal) for text in (band["low"], band["high"] or band["low"]))
    millions = {"m": 1e6} if re.search("[$€£]", before) else {}
    multiples = _MULTIPLES | millions
    high *= _unit(multiples, after) or 1
    # "25-50k" shares its multiple, and "500-2k" does not.
    shared = low * (_unit(multiples, between, after) or 1)
    low = shared if shared <= high else low
    if timed:
        low, high = low * (_unit(_DAYS, between, after) or 1), high * (_unit(_DAYS, after) or 1)
    if between:
        joined = _THROUGH.search(between) or (before in ("(", "[") and after in (")", "]"))
        return (low, high) if joined and low < high else (math.nan, math.nan)
    if _BELOW.search(words := f"{before} {after}"):
        return -math.inf, high
    return (low, math.inf) if _ABOVE.search(words) else (low, high)


def band_order(labels: Sequence[str]) -> list[str] | None:
    """`labels` from low to high, if most of them are bands that do not overlap.

    "None" comes first. Other labels with no number, such as "Prefer not to say", come last.
    """
    if len(labels) > _MOST_BANDS or max(map(len, labels), default=0) > _LONGEST:
        return None
    if not re.search(r"\d", "".join(labels)):
        return None
    shapes = set(re.sub(r"\d+", " 0 ", "\0".join(labels).casefold()).split("\0"))
    if not any(s.count("0") > 1 or _BELOW.search(s) or _ABOVE.search(s) for s in shapes):
        return None  # Neither ranges nor open ends, as with ids such as "s17".
    plain = {text: text.casefold().replace("−", "-").strip() for text in labels}
    words = [text for text in labels if not re.search(r"\d", text)]
    matches = {text: _BAND.fullmatch(plain[text]) for text in labels if text not in words}
    bands = {text: band for text, band in matches.items() if band}
    if len(bands) < max(2, len(words), len(matches)):
        return None
    timed = all(_unit(_DAYS, band["after"]) for band in bands.values())
    first = [text for text in words if _NOTHING.fullmatch(plain[text])]
    for decimal in ".,":
        spans = {text: _span(band, decimal, timed) for text, band in bands.items()}
        if not all(low <= high for low, high in spans.values()):
            continue
        if all(low == high for low, high in spans.values()):
            return None
        # "0" comes before "Less than 5", which reaches down to it.
        least = 0.0 if (0, 0) in spans.values() else -math.inf
        spans = {t: (least if a == -math.inf and b > 0 else a, b) for t, (a, b) in spans.items()}
        ranked = sorted(spans, key=spans.__getitem__)
        joints = ((spans[a][1], spans[b][0]) for a, b in pairwise(ranked))
        if all(end <= start or math.isclose(end, start) for end, start in joints):
            return [*first, *ranked, *(text for text in words if text not in first)]
    return None
