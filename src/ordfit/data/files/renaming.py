"""Columns picked by their name, number or wording, and given new names."""

import re
from collections import Counter
from collections.abc import Mapping

import pandas as pd

from ordfit.data.frames import matching_columns
from ordfit.data.labels import trimmed
from ordfit.errors import listing, refusal, suggestion


def pick(frame: pd.DataFrame, wanted: object) -> list[str]:
    """The columns of a name, a wording, a number from 1, a pattern `q*`, or a range `4:9`."""
    names, text = list(frame.columns), trimmed(str(wanted))
    if (text not in names or not isinstance(wanted, str)) and (
        numbers := re.fullmatch(r"(\d{1,9})(?::(\d{1,9}))?", text)
    ):
        first, last = sorted(map(int, (numbers[1], numbers[2] or numbers[1])))
        if first < 1 or last > len(names):
            raise refusal(
                "There is no column {name}: they are numbered from 1 to {count:,}.",
                name=last if first else first,
                count=len(names),
            )
        return names[first - 1 : last]
    wording = frame.attrs.get("labels", {})
    asked = set(matching_columns(list(wording.values()), text))
    found = matching_columns(names, text) or [n for n in names if wording.get(n) in asked]
    if not found:
        raise refusal("No column matches {name!r}. {hint}", name=text, hint=suggestion(text, names))
    return found


def new_names(frame: pd.DataFrame, rename: object) -> dict[str, str]:
    """The option `rename`, as each column's name in the file and its new one."""
    if not isinstance(rename, Mapping) or not all(
        isinstance(new, str) and new.strip() for new in rename.values()
    ):
        raise refusal("Give each column a new name, as in {rename=example}.", example={"Q1": "age"})
    changes: dict[str, str] = {}
    for wanted, new in rename.items():
        old, *others = found = pick(frame, wanted)
        if others:
            raise refusal(
                "{name!r} matches {count} columns: {words}. Rename one at a time.",
                name=wanted,
                count=len(found),
                words=listing(map(repr, found), most=3),
            )
        if changes.setdefault(old, new) != new:
            raise refusal("The column {name!r} is renamed twice. Give it one name.", name=old)
    name, uses = Counter(changes.get(name, name) for name in frame.columns).most_common(1)[0]
    if uses > 1:
        raise refusal("Two columns would be called {name!r}. Choose another name.", name=name)
    return changes


def renamed(frame: pd.DataFrame, changes: Mapping[str, str]) -> pd.DataFrame:
    """`frame` under new names, which its `attrs` follow. A name in words stays as the wording."""
    attrs = dict(frame.attrs)
    attrs["labels"] = {old: old for old in changes if " " in old} | attrs.get("labels", {})
    frame = frame.rename(columns=changes)
    frame.attrs = {
        key: {changes.get(name, name): own for name, own in value.items()}
        if key in ("labels", "off_scale")
        else value
        for key, value in attrs.items()
    }
    return frame
