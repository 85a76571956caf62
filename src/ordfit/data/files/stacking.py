"""`stack`: from one column per item to one row per answer."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ordfit.data.frames import matching_columns, to_pandas, without_dictionary
from ordfit.errors import OrdfitError, listing, refusal, refuse_unknown, suggestion
from ordfit.messages import Message


def stack(
    data: object,
    items: str | Iterable[str],
    *,
    response: str = "response",
    person: str | None = None,
    levels: Sequence[str | float] | None = None,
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
    """
    refuse_unknown("stack", unknown, ("response", "person", "levels"))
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
    answers = _answers([without_dictionary(wide[name]) for name in chosen], levels)
    long = {
        "person": people.array.take(rows),
        "item": pd.Categorical.from_codes(columns, pd.Index(chosen)),
        response: answers.array.take(columns * len(wide) + rows),
    }
    stacked = pd.concat([pd.DataFrame(long), others.take(rows).reset_index(drop=True)], axis=1)
    known = wide.attrs.get("off_scale", {})
    if levels is not None or any(name in known for name in chosen):
        aside = [text for name in chosen if levels is None for text in known.get(name, ())]
        stacked.attrs["off_scale"] = {response: list(dict.fromkeys(aside))}
    return stacked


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


def _answers(items: list[pd.Series], levels: Sequence[str | float] | None) -> pd.Series:
    """The items one after another, on the scale that they share."""
    if levels is not None:
        return _on_scale(items, list(levels))
    factors = [item for item in items if isinstance(item.dtype, pd.CategoricalDtype)]
    if factors and all(item.cat.ordered for item in factors):
        return _on_scale(items, _shared_order(factors))
    if all(item.dtype.kind in "iufb" for item in items):
        return pd.concat(items, ignore_index=True)
    # Among text, 3 and 3.0 must be the same answer as "3".
    return pd.concat(items, ignore_index=True).astype(object).map(_spelled, na_action="ignore")


def _spelled(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _shared_order(factors: list[pd.Series]) -> list[str | float]:
    fullest = max(factors, key=lambda item: len(item.cat.categories))
    order = fullest.cat.categories
    for item in factors:
        positions = order.get_indexer(item.cat.categories)
        if (positions < 0).any() or (np.diff(positions) < 0).any():
            raise refusal(
                "The items {first} and {second} have different scales. Stack only items on one "
                "scale, or give its order with {levels=[...]}.",
                first=f"{fullest.name!r} ({listing(order)})",
                second=f"{item.name!r} ({listing(item.cat.categories)})",
            )
    return list(order)


def _on_scale(items: list[pd.Series], levels: list[str | float]) -> pd.Series:
    scale = pd.Index([_spelled(level) for level in levels])
    if scale.has_duplicates:
        raise OrdfitError(f"levels holds {scale[scale.duplicated()][0]!r} twice. List it once.")
    codes = []
    for item in items:
        positions, answers = item.factorize()
        places = scale.get_indexer(pd.Index([_spelled(answer) for answer in answers]))
        if (places < 0).any():
            raise refusal(
                "The item {name!r} holds {labels}, off the scale {scale!r}. Add it to {levels=}, "
                "or read it as missing with {na=}.",
                name=item.name,
                labels=listing(map(repr, answers[places < 0].tolist())),
                scale=levels,
            )
        codes.append(np.append(places, -1)[positions])
    dtype = pd.CategoricalDtype(pd.Index(levels), ordered=True)
    return pd.Series(pd.Categorical.from_codes(np.concatenate(codes), dtype=dtype))
