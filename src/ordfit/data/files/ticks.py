"""Tick-all-that-apply questions, as one column of "no" and "yes" for each option."""

import re
from collections.abc import Collection, Mapping
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from ordfit.arrays import Bools
from ordfit.data.files.header import numbered
from ordfit.data.files.renaming import pick
from ordfit.data.labels import folded, label
from ordfit.data.ticked import MOST_OPTIONS, split_cells
from ordfit.errors import listing, refusal

_UNTICKED = {"0", "no", "n", "false", "unchecked", "notselected", "notmentioned", "notquoted"}
_TICKED = {"1", "yes", "y", "x", "true", "checked", "selected", "mentioned", "quoted"}
_SIGNS = str.maketrans({"+": " plus ", "#": " sharp ", "<": " under ", ">": " over "})
_CODES = re.compile(r"\d{1,2}([.,]\d{1,2})*")


def _codes(column: "pd.Series[float]", cells: list[str]) -> list[list[str]]:
    """Lists of codes, of which `1,3` was read as the number 1.3, and so `1,10` as 1.1."""
    lists = [re.split("[.,]", cell) for cell in cells]
    falling = any(int(a) >= int(b) for own in lists for a, b in pairwise(own))
    if column.dtype.kind == "f" and falling:
        raise refusal(
            "The codes in {name!r} cannot be told from decimals. Export the answers as text.",
            name=column.name,
        )
    return lists


def _from_cells(column: pd.Series) -> tuple[dict[str, Bools], Bools]:
    """Who ticked each option that one column lists, and who answered."""
    codes, found = pd.factorize(column)
    cells = list(map(label, found))
    lists = _codes(column, cells) if all(map(_CODES.fullmatch, cells)) else split_cells(cells)
    options = sorted(set(chain.from_iterable(lists)), key=lambda o: (o.isdigit() * len(o), o))
    if not 0 < len(options) <= MOST_OPTIONS:
        raise refusal(
            "{name!r} lists {count:,} options, and {ticks=} takes from 1 to {total}.",
            name=column.name,
            count=len(options),
            total=MOST_OPTIONS,
        )
    ticked = {o: np.array([o in own for own in lists] + [False])[codes] for o in options}
    return ticked, codes >= 0


def _from_columns(frame: pd.DataFrame, names: list[str]) -> tuple[dict[str, Bools], Bools]:
    """The same where each option has a column, which holds its text or a mark if it is ticked."""
    wording, options, ticked = frame.attrs.get("labels", {}), [], []
    for name in names:
        codes, found = pd.factorize(frame[name])
        marks = [folded(label(cell)) not in _UNTICKED for cell in found]
        texts = [label(cell) for cell, mark in zip(found, marks, strict=True) if mark]
        if len(texts) > 1:
            raise refusal(
                "{name!r} holds {values}, and so is no box to tick. Leave it out of {ticks=}, or "
                "list what is no tick in {na=}.",
                name=name,
                values=listing(map(repr, texts), most=3),
            )
        worded = texts and folded(texts[0]) not in _TICKED and not texts[0].isdigit()
        options.append(texts[0] if worded else wording.get(name, name).rpartition(" - ")[2])
        ticked.append(np.array([*marks, False])[codes])
    answered = frame[names].notna().any(axis=1).to_numpy()
    return dict(zip(numbered(options), ticked, strict=True)), answered


def _endings(options: Collection[str], shortened: bool) -> list[str]:
    """Options as parts of plain names; if `shortened`, without the words that open them all."""
    words = [re.findall(r"[^\W_]+", option.translate(_SIGNS)) or [option] for option in options]
    alike = [len(set(place)) == 1 for place in zip(*words, strict=False)][:-1]
    shared = [*alike, False].index(False) * shortened
    endings = ["_".join(own[shared:]) for own in words]
    seen: dict[str, str] = {}
    for ending, option in zip(endings, options, strict=True):
        if (first := seen.setdefault(folded(ending), option)) != option:
            raise refusal(
                "The ticked options {labels} differ only in letter case or punctuation. Give them "
                "one spelling, or different words.",
                labels=f"{first!r} and {option!r}",
            )
    return endings


def with_ticks(frame: pd.DataFrame, ticks: object, none_ticked: bool) -> pd.DataFrame:
    """`frame`, and after its columns those of each question, which `attrs["ticks"]` lists."""
    wording, added = dict(frame.attrs.get("labels", {})), dict[str, object]()
    listed: dict[str, list[str]] = {}
    for given, wanted in _questions(ticks):
        names = [name for own in wanted for name in pick(frame, own)]
        if given is None and len(names) > 1:
            raise refusal(
                "{name!r} is several columns. Give the question a name, as in {ticks=example}.",
                example={"media": wanted[0]},
                name=wanted[0],
            )
        question, several = given or names[0], len(names) > 1
        if question in listed or (question in frame and question not in names):
            raise refusal("The name {name!r} is taken. Give the question another.", name=question)
        ticked, answered = _from_columns(frame, names) if several else _from_cells(frame[names[0]])
        stem = re.sub(r"[^\w.]+", "_", question).strip("_")
        listed[question] = [f"{stem}_{ending}" for ending in _endings(ticked, several)]
        for name, (option, marks) in zip(listed[question], ticked.items(), strict=True):
            if name in frame or name in added:
                raise refusal("The name {name!r} is taken. Give the question another.", name=name)
            codes = np.where(answered | none_ticked, marks, -1)
            added[name] = pd.Categorical.from_codes(codes, pd.Index(["no", "yes"]))
            wording[name] = f"{question}: {option}"
    whole = pd.concat([frame, pd.DataFrame(added, frame.index)], axis=1)
    whole.attrs = {**frame.attrs, "labels": wording, "ticks": listed}
    return whole


def _questions(ticks: object) -> list[tuple[str | None, list[object]]]:
    """Each question's name, if it is given one, and what picks its columns."""
    if isinstance(ticks, Mapping):
        return [
            (str(name), list(own) if isinstance(own, list | tuple) else [own])
            for name, own in ticks.items()
        ]
    if isinstance(ticks, list | tuple):
        return [question for own in ticks for question in _questions(own)]
    return [(None, [ticks])]
