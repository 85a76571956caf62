"""From codes and their value labels to categoricals, without mistaking a code for an answer."""

from collections.abc import Mapping, Set

import pandas as pd

from ordfit.data.labels import spelled


def names_categories(labelled: Set[float], observed: Set[float]) -> bool:
    """Whether labels name a variable's categories, rather than some points of a numeric scale."""
    unlabelled = observed - labelled
    if len(labelled) <= len(unlabelled) or not observed & labelled:
        return False
    between = any(min(labelled) < code < max(labelled) for code in unlabelled)
    return not between or len(labelled) >= 3 * len(unlabelled)


def categorical(
    codes: pd.Series,
    labels: Mapping[float, str] | Mapping[str, str],
    ordered: bool,
    last: Set[float] = frozenset(),
) -> pd.Series:
    """Categories in the order of their codes, but for `last`. A bare code stands for itself."""
    known = pd.Index([*labels]).union(pd.Index(codes.dropna().unique())).sort_values()
    known = known[known.isin(last).argsort(kind="stable")]
    bare = list(map(spelled, known))
    names = pd.Index([labels.get(code) or text for code, text in zip(known, bare, strict=True)])
    distinct = [
        f"{name} ({text})" if shared else name
        for name, text, shared in zip(names, bare, names.duplicated(keep=False), strict=True)
    ]
    positions = known.get_indexer(pd.Index(codes))
    return pd.Series(pd.Categorical.from_codes(positions, pd.Index(distinct), ordered))
