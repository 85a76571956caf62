"""From codes and their value labels to categoricals, without mistaking a code for an answer."""

import re
from collections.abc import Mapping, Set

import pandas as pd

_NO_ANSWER = re.compile(
    r"(\w+ )?missing( (value|data|by design))?|refus(ed|al)\b.*|(do not|don['’]?t) know\b.*"
    r"|no (answer|response)|not (applicable|answered|asked|stated|ascertained|reached)"
    r"|prefer not to \w+|can['’]?t choose|inapplicable|skipped|omitted|dk|iap|n/?a",
    re.IGNORECASE,
)
_FILLER_CODE = re.compile(r"9+[6-9]|7{2,}|8{2,}")


def non_answers(labels: Mapping[float, str], observed: Set[float]) -> set[float]:
    """The labelled codes that lie off the scale and look like missing values."""
    worded = {code for code, label in labels.items() if _NO_ANSWER.fullmatch(label)}
    fillers = {code for code in labels if _is_filler(code, labels)}
    scale = (observed | labels.keys()) - worded - fillers
    if not scale:
        return worded
    low, high = min(scale), max(scale)
    apart = {code for code in fillers if code > high + 1 or (code < low - 1 and low >= 0)}
    return apart | {code for code in worded if not low < code < high}


def _is_filler(code: float, labels: Mapping[float, str]) -> bool:
    """Whether `code` is one of those that codebooks in any language use for a missing value."""
    if any(char.isdigit() for char in labels[code]):
        return False  # such as "99 or older"
    if code in (8, 9):
        return {1, 2} <= labels.keys() and 7 not in labels
    return -code not in labels if code < 0 else bool(_FILLER_CODE.fullmatch(f"{code:.0f}"))


def names_categories(labelled: Set[float], observed: Set[float]) -> bool:
    """Whether labels name a variable's categories, rather than some points of a numeric scale."""
    unlabelled = observed - labelled
    if len(labelled) <= len(unlabelled) or not observed & labelled:
        return False
    between = any(min(labelled) < code < max(labelled) for code in unlabelled)
    return not between or len(labelled) >= 3 * len(unlabelled)


def categorical(
    codes: pd.Series, labels: Mapping[float, str] | Mapping[str, str], ordered: bool
) -> pd.Series:
    """Categories in the order of their codes. A code without a label stands for itself."""
    known = pd.Index([*labels]).union(pd.Index(codes.dropna().unique())).sort_values()
    spelled = [f"{code:.15g}" if isinstance(code, float) else str(code) for code in known]
    names = pd.Index([labels.get(code) or text for code, text in zip(known, spelled, strict=True)])
    distinct = [
        f"{name} ({text})" if shared else name
        for name, text, shared in zip(names, spelled, names.duplicated(keep=False), strict=True)
    ]
    positions = known.get_indexer(pd.Index(codes))
    return pd.Series(pd.Categorical.from_codes(positions, pd.Index(distinct), ordered))
