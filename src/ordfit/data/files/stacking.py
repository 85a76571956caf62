"""`stack`: from one column per item to one row per answer."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import takewhile

import numpy as np
import pandas as pd

from ordfit.data.arguments import check_flag
from ordfit.data.files.item_scales import Scale, on_own_scales, on_scale
from ordfit.data.frames import matching_columns, to_pandas, without_dictionary
from ordfit.data.labels import spelled
from ordfit.errors import OrdfitError, listing, refusal, refuse_unknown, suggestion
from ordfit.messages import Message


def stack(
    data: object,
    items: str | Iterable[str],
    *,
    response: str = "response",
    person: str | None = None,
    levels: Scale | Mapping[str, Scale] | None = None,
    reverse: str | Iterable[str] | None = None,
    ranks: bool = False,
    **unknown: object,
) -> pd.DataFrame:
    """One row for each person and item, ready for `response ~ (1 | person) + (1 | item)`.

    The result has `person`, `item` and the response, then the other columns of `data`.

    Args:
        data: a pandas or polars frame with one column per item.
        items: column names, patterns such as `"q*"`, or ranges such as `"q1:q9"`; one of them,
            a list, or a string with commas between them.
        response: the name of the new column of answers.
        person: the column that identifies people. By default the column `person` if there is
            one, or else the number of the row, from 1.
        levels: the answers from lowest to highest. By default the items' own shared order.
            A dict such as `{"q1:q4": [1, 2, 3, 4, 5]}` gives some items a scale of their own.
        reverse: negatively worded items, named like `items`. Each is turned around on its scale.
        ranks: number each item's categories from 1, so that items with other wordings can share
            the response.
    """
    refuse_unknown(stack, unknown)
    check_flag("ranks", ranks)
    wide = _with_plain_names(to_pandas(data))
    chosen = _select(list(wide.columns), items)
    others = wide.drop(columns=chosen)
    people = _people(others, person)
    others = others.drop(columns="person", errors="ignore")
    if response in ("person", "item", *others.columns):
        remedy = Message.worded("Choose another with response=", "Rename the formula's response")
        raise refusal("The name {name!r} is taken. {remedy}.", name=response, remedy=remedy)
    if "item" in others.columns:
        raise OrdfitError("The data already have a column 'item'. Rename it before stacking.")
    rows = np.repeat(np.arange(len(wide)), len(chosen))
    columns = np.tile(np.arange(len(chosen)), len(wide))
    scales, shared = _scales(chosen, levels)
    known = wide.attrs.get("off_scale", {})
    each = on_own_scales(
        [without_dictionary(wide[name]) for name in chosen],
        scales,
        _reversed(chosen, reverse),
        ranks,
        known,
    )
    answers = _answers(each, None if ranks else shared)
    long = {
        "person": people.array.take(rows),
        "item": pd.Categorical.from_codes(columns, pd.Index(chosen)),
        response: answers.array.take(columns * len(wide) + rows),
    }
    stacked = pd.concat([pd.DataFrame(long), others.take(rows).reset_index(drop=True)], axis=1)
    if not ranks and (len(scales) == len(chosen) or any(name in known for name in chosen)):
        aside = [text for name in chosen if name not in scales for text in known.get(name, ())]
        stacked.attrs["off_scale"] = {response: list(dict.fromkeys(aside))}
    if "ticks" in wide.attrs:
        stacked.attrs["ticks"] = wide.attrs["ticks"]
    stacked.attrs |= _wording(wide.attrs.get("labels", {}), chosen, response)
    return stacked


def _wording(labels: Mapping[str, str], items: list[str], response: str) -> dict[Hashable, object]:
    """The columns' `labels`, and the wording of the `items`.

    Survey tools word an item as "question - item". The question that all share is the response's.
    """
    parts = [labels.get(name, name).split(" - ") for name in items]
    shared = sum(1 for _ in takewhile(lambda own: len(set(own)) == 1, zip(*parts, strict=False)))
    shared = min(shared, min(map(len, parts)) - 1)
    question = {response: " - ".join(parts[0][:shared])} if shared else {}
    return {
        "labels": {name: words for name, words in labels.items() if name not in items} | question,
        "items": {name: " - ".join(own[shared:]) for name, own in zip(items, parts, strict=True)},
    }


def _with_plain_names(data: pd.DataFrame) -> pd.DataFrame:
    if data.columns.has_duplicates:
        repeated = data.columns[data.columns.duplicated()][0]
        raise OrdfitError(f"Several columns are called {repeated!r}. Give each its own name.")
    new_index = all(name and name not in data.columns for name in data.index.names)
    return data.reset_index(drop=not new_index).rename(columns=str)


def _select(names: list[str], items: str | Iterable[str]) -> list[str]:
    if isinstance(items, str):
        items = (
            [items]
            if matching_columns(names, items)
            else [part.strip() for part in items.split(",")]
        )
    chosen: list[str] = []
    for pattern in map(str, items):
        if not (found := matching_columns(names, pattern)):
            wrong = next((end for end in pattern.split(":") if end not in names), pattern)
            raise OrdfitError(f"No column matches the item {pattern!r}. {suggestion(wrong, names)}")
        chosen += found
    if not chosen:
        raise OrdfitError("No items were named. Give columns, a pattern 'q*' or a range 'q1:q9'.")
    return list(dict.fromkeys(chosen))


def _scales(
    items: list[str], levels: Scale | Mapping[str, Scale] | None
) -> tuple[dict[str, Scale], Scale | None]:
    """The declared scale of each item that has one, and the scale of all if there is just one."""
    if levels is None:
        return {}, None
    if not isinstance(levels, Mapping):
        return dict.fromkeys(items, scale := list(levels)), scale
    return {name: own for named, own in levels.items() for name in _select(items, named)}, None


def _reversed(items: list[str], reverse: object) -> list[str]:
    if isinstance(reverse, str):
        return _select(items, reverse)
    if reverse is not None and not isinstance(reverse, Iterable):
        raise OrdfitError(f"reverse names items, such as ['q2', 'q5'], and is not {reverse!r}.")
    named = [] if reverse is None else list(reverse)
    return _select(items, named) if named else []


def _people(others: pd.DataFrame, person: str | None) -> pd.Series:
    if person is None:
        return others["person"] if "person" in others else pd.Series(range(1, len(others) + 1))
    if person not in others:
        raise refusal(
            "{person=name} is no other column. {hint}", name=person, hint=suggestion(person, others)
        )
    if person != "person" and "person" in others:
        raise refusal("The data already have a column 'person'. Rename it, or omit {person=}.")
    return others[person]


def _answers(items: list[pd.Series], levels: Scale | None) -> pd.Series:
    """The items one after another, on the scale that they share."""
    if levels is not None:
        return pd.concat([on_scale(item, levels) for item in items], ignore_index=True)
    factors = [item for item in items if isinstance(item.dtype, pd.CategoricalDtype)]
    if factors and all(item.cat.ordered for item in factors):
        return _answers(items, _shared_order(factors))
    if all(item.dtype.kind in "iufb" for item in items):
        return pd.concat(items, ignore_index=True)
    # Among text, 3 and 3.0 must be the same answer as "3".
    return pd.concat(items, ignore_index=True).astype(object).map(spelled, na_action="ignore")


def _shared_order(factors: list[pd.Series]) -> list[str | float]:
    fullest = max(factors, key=lambda item: len(item.cat.categories))
    order = fullest.cat.categories
    for item in factors:
        positions = order.get_indexer(item.cat.categories)
        if (positions < 0).any() or (np.diff(positions) < 0).any():
            raise refusal(
                "The items {first} and {second} have different scales. If they belong on one, give "
                "its order with {levels=[...]}. If not, number each item's categories with "
                "{ranks=True}, and fit with {thresholds_by='item'}.",
                first=f"{fullest.name!r} ({listing(order)})",
                second=f"{item.name!r} ({listing(item.cat.categories)})",
            )
    return list(order)
