"""The scale of each item of a questionnaire: declared, turned around, or numbered."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from ordfit.data.columns import read_column
from ordfit.data.labels import spelled
from ordfit.data.non_answers import among_ordered
from ordfit.data.response import settle_response
from ordfit.errors import OrdfitError, listing, refusal
from ordfit.messages import Message, Segment, shell_word

Scale = Sequence[str | float]
"""Answers from lowest to highest."""

_MANY = 30
_COMMON = 0.05
"""Among so many answers, a highest one with this share may well be the end of the item's scale."""


def on_scale(item: pd.Series, levels: Scale) -> pd.Series:
    """The item as an ordered categorical with these levels, which must hold all its answers."""
    if isinstance(levels, str) or not np.iterable(levels):
        raise OrdfitError(f"levels must list the answers from lowest to highest, not {levels!r}.")
    scale = pd.Index([spelled(level) for level in levels])
    if scale.has_duplicates:
        raise OrdfitError(f"levels holds {scale[scale.duplicated()][0]!r} twice. List it once.")
    positions, answers = item.factorize()
    places = scale.get_indexer(pd.Index([spelled(answer) for answer in answers]))
    if (places < 0).any():
        raise refusal(
            "The item {name!r} holds {labels}, off the scale {scale!r}. Add it to {levels=}, "
            "or read it as missing with {na=}.",
            name=item.name,
            labels=listing(map(repr, answers[places < 0].tolist())),
            scale=list(levels),
        )
    dtype = pd.CategoricalDtype(pd.Index(list(levels)), ordered=True)
    coded = pd.Categorical.from_codes(np.append(places, -1)[positions], dtype=dtype)
    return pd.Series(coded, name=item.name)


def _is_ordered(item: pd.Series) -> bool:
    return isinstance(item.dtype, pd.CategoricalDtype) and bool(item.cat.ordered)


def _numbers(item: pd.Series) -> pd.Series:
    """An item without a declared order, which only numbers can do without."""
    try:
        return pd.to_numeric(item.astype(object) if item.dtype.kind == "O" else item) * 1
    except (TypeError, ValueError):
        raise refusal(
            "The item {name!r} holds text, which has no order of its own. Give the answers from "
            "lowest to highest with {levels=[...]}.",
            name=item.name,
        ) from None


def _turned_numbers(item: pd.Series, others: list[pd.Series]) -> pd.Series:
    """Reflected between the ends that all the numeric items reach together."""
    own, pooled = _numbers(item), pd.concat([_numbers(item), *others]).dropna()
    if own.isna().all():
        return own
    # Once reflected, a missing-value code such as 99 would pass for a rating.
    settle_response(read_column(pooled, "the items"), pooled.index, None, False, [])
    low, high = pooled.min(), pooled.max()
    if (
        own.max() < high
        and own.count() >= _MANY
        and (own == own.max()).sum() >= _COMMON * own.count()
    ):
        short = list(range(int(low), int(own.max()) + 1))
        flag = {item.name: ",".join(map(str, short))}
        raise refusal(
            "The item {name!r} goes up to {value} and others to {values}, so the scale to reverse "
            "it on is unclear. Give each item's answers from lowest to highest, as in "
            "{example}.",
            name=item.name,
            value=spelled(own.max()),
            values=spelled(high),
            example=Message.from_segments(
                [
                    Segment(
                        f"levels={ {item.name: short} }",
                        f"--item-levels {shell_word(flag)}",
                        "example",
                    )
                ]
            ),
        )
    return pd.Series(high - own + low, name=item.name)


def _answers_among(item: pd.Series, off_scale: Collection[str] | None) -> np.ndarray:
    """The positions of an ordered item's categories that are no "Don't know"."""
    categories = item.cat.categories
    if off_scale is None:
        off_scale = among_ordered(list(map(spelled, categories)))
    return np.flatnonzero(~categories.isin(off_scale))


def _turned(item: pd.Series, off_scale: Collection[str] | None) -> pd.Series:
    """With the first answer for the last, and so on. What is off the scale stays as it is."""
    answers = _answers_among(item, off_scale)
    codes = np.append(np.arange(len(item.cat.categories)), -1)
    codes[answers] = answers[::-1]
    scale = pd.CategoricalDtype(item.cat.categories, ordered=True)
    return pd.Series(pd.Categorical.from_codes(codes[item.cat.codes], dtype=scale), name=item.name)


def _ranked(item: pd.Series, off_scale: Collection[str] | None) -> pd.Series:
    """Each answer's place on the item's scale, from 1. Plain numbers are their own ranks."""
    if not _is_ordered(item):
        return _numbers(item)
    answers = item.cat.categories[_answers_among(item, off_scale)]
    return (ranks := on_scale(item, answers.tolist()).cat.codes.astype("Int64") + 1).mask(
        ranks == 0
    )


def on_own_scales(
    items: list[pd.Series],
    scales: Mapping[str, Scale],
    reverse: Collection[str],
    ranks: bool,
    off_scale: Mapping[str, Collection[str]],
) -> list[pd.Series]:
    """The items on their declared `scales`, with those in `reverse` turned around.

    `off_scale` has the labels that a file sets apart from each item's answers.
    """
    plain = [item for item in items if item.dtype.kind in "iuf" and item.name not in scales]
    found = []
    for given in items:
        name = str(given.name)
        item = on_scale(given, scales[name]) if name in scales else given
        aside = () if name in scales else off_scale.get(name)
        if name in reverse:
            item = _turned(item, aside) if _is_ordered(item) else _turned_numbers(item, plain)
        found.append(_ranked(item, aside) if ranks else item)
    if len(scales) < len(items) and not ranks:
        # Beside plain numbers, a declared scale is no limit on the other items' answers.
        numeric = all(item.dtype.kind in "iuf" for item in items)
        return [_numbers(item) for item in found] if numeric and scales else found
    return found
