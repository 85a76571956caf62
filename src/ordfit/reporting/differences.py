"""How the report's measure differs with each predictor: the figures behind findings and effects."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.data.wordings import usual_order
from ordfit.effects import avg_comparisons, avg_predictions
from ordfit.errors import OrdfitError
from ordfit.formulas.syntax import parse
from ordfit.messages import Message
from ordfit.reporting import budget
from ordfit.reporting.page import Bar, Chart
from ordfit.reporting.privacy import for_report, open_groups, predictor_counts
from ordfit.reporting.subject import ALPHA, Subject
from ordfit.results.adjustment import adjusted_tail

MOST_LEVELS = 60
_FEWEST_RANKED = 3


@dataclass(frozen=True, eq=False)
class Difference:
    """The measure at some values of one predictor, and the gap between two of them."""

    name: str
    values: list[float]
    """Numbers, or a factor's codes. Empty for the items of a random term."""
    words: list[str]
    at: pd.DataFrame
    """The measure at each value, with its interval."""
    gap: "pd.Series[Any] | None"
    """The highest less the lowest. Among several, its interval allows for that choice."""
    clear: bool
    ranked: bool = False
    """Whether the values have no order of their own."""
    withheld: int = 0
    """The levels left out because so few participants have them."""

    @property
    def ends(self) -> tuple[int, int]:
        return _ends(self.at)

    @property
    def size(self) -> float:
        return float(self.at["estimate"].max() - self.at["estimate"].min())


def _ends(at: pd.DataFrame) -> tuple[int, int]:
    """The places of the lowest and the highest estimate."""
    order = np.argsort(at["estimate"].to_numpy(), kind="stable")[: at["estimate"].count()]
    if len(order) < 2:
        raise OrdfitError("The data do not determine its effect.")
    return int(order[0]), int(order[-1])


def _apart(name: str, values: Floats) -> list[float]:
    if len(values) < 2:
        raise OrdfitError(
            f"So few rows differ in {name} that any comparison would show their own values."
        )
    return list(values.tolist())


def spots(subject: Subject, name: str, shares: list[float]) -> list[float]:
    """A factor's codes, or a number's values near these quantiles, as far as they may be shown."""
    predictors = subject.predictors
    if not predictors[name].numeric:
        codes, count = predictors.sample(name)[0].astype(np.int32), len(predictors[name].levels)
        return _apart(name, np.flatnonzero(open_groups(subject.fit, codes, count)).astype(float))
    spread = predictor_counts(subject.fit, name)[1]
    found = spread.rounded(predictors.quantiles(name, shares))
    return _apart(
        name, spread.quantiles([0, 1]) if min(len(found) + 1, len(spread.values)) < 3 else found
    )


def _ranked(subject: Subject, name: str, words: list[str]) -> bool:
    variable, design = subject.predictors[name], subject.fit.fitted_design("The report")
    if variable.numeric or len(words) < _FEWEST_RANKED or not isinstance(variable.levels[0], str):
        return False
    ordered = getattr(design.frame[name].dtype, "ordered", False)
    return not ordered and usual_order(words) is None


def _difference(subject: Subject, name: str) -> Difference:
    fit, levels = subject.fit, subject.predictors[name].levels
    if len(levels) > MOST_LEVELS:
        advice = (
            "Its {count:,} levels are too many to show. {of.avg_comparisons(fit)} compares them."
        )
        raise OrdfitError(Message(advice, count=len(levels)))
    pieces = {p.text: p for p in subject.predictors.components() if name in parse(p.text).variables}
    curved = len(pieces) > 1 or any(piece.basis for piece in pieces.values())
    values = spots(subject, name, [0.1, 0.3, 0.5, 0.7, 0.9] if curved else [0.25, 0.75])
    withheld, given = max(len(levels) - len(values), 0), subject.given(name, values)
    at = avg_predictions(fit, variables={name: given}, **subject.averaging).frame
    monotonic = not curved and any(piece.monotonic for piece in pieces.values())
    tail = adjusted_tail(ALPHA / 2, "tukey", 2 if monotonic else len(values))
    pair = {name: [given[end] for end in _ends(at)]}
    gap = avg_comparisons(fit, variables=pair, level=1 - 2 * tail, **subject.averaging).frame.iloc[
        0
    ]
    blueprint = fit.form.blueprint
    parts = (blueprint.location, blueprint.nominal, blueprint.scale)
    terms = [term.label for part in parts for term in part.terms if name in term.variables]
    clear = bool(gap["conf_low"] > 0)
    if len(values) > 2 and not withheld and len(terms) == 1 and terms[0] in subject.term_tests:
        clear = subject.is_clear(terms[0])
    words = [subject.value(name, value) for value in values]
    ranked = not monotonic and _ranked(subject, name, words)
    return Difference(name, values, words, at, gap, clear, ranked, withheld)


def _random_items(subject: Subject) -> dict[str, Difference | str]:
    """The items of `of.stack` as a random term. Unlike other groups, these are nobody's."""
    fit, design = subject.fit, subject.fit.fitted_design("The report")
    known = set(design.frame.attrs.get("items", ()))
    parts = [part for part in fit.form.blueprint.random if part.group == "item"]
    if not parts or not known.issuperset(parts[0].levels) or not budget.affords_own_effects(fit):
        return {}
    at = avg_predictions(fit, by="item", random="fitted", **subject.measure.options).frame
    if at["estimate"].count() < 2:
        return {}
    wording = design.frame.attrs["items"]
    words = [subject.labels.level("item", item) for item in at["item"]]
    words = [
        wording[item] if own == item else own for item, own in zip(at["item"], words, strict=True)
    ]
    clear = bool(at["conf_low"].max() > at["conf_high"].min())
    return {"item": Difference("item", [], words, at, None, clear, ranked=True)}


def differences(subject: Subject) -> dict[str, Difference | str]:
    """For each predictor within the budget: its figures, or why there are none."""
    if subject.fit.design is None:
        return {}
    found = _random_items(subject)
    for name in subject.predictors.names[: budget.MOST_PREDICTORS]:
        try:
            found[name] = _difference(subject, name)
        except OrdfitError as error:
            found[name] = for_report(error.message, subject.fit)
    return found


def chart(subject: Subject, shown: Iterable[Difference], most: int = MOST_LEVELS) -> Chart:
    """The measure at each value. Of more than `most` ranked values, both ends are kept."""
    measure, shown, frames, notes = subject.measure, list(shown), [], []
    for own in shown:
        frame = own.at.assign(words=own.words, part=subject.full.variable(own.name))
        if own.ranked:
            frame = frame.sort_values("estimate", ascending=False, kind="stable")
        if len(frame) > most:
            notes.append(f"The {len(frame) - most} in the middle are under Effects.")
            frame = pd.concat([frame.head(most // 2), frame.tail(most - most // 2)])
        if own.withheld:
            notes.append(f"Left out, with too few participants: {own.withheld} of the levels.")
        frames.append(frame)
    rows = pd.concat(frames)
    places = rows[["estimate", "conf_low", "conf_high"]].to_numpy(float)
    if not measure.top:
        low, high = np.nanmin(places), np.nanmax(places)
        places = 0.03 + 0.94 * (places - low) / (high - low or 1.0)
    bars = tuple(
        Bar(
            row["words"],
            measure.figure(row["estimate"]),
            measure.interval(row),
            place,
            low,
            high,
            row["part"] * (len(shown) > 1),
        )
        for row, (place, low, high) in zip(rows.to_dict("records"), places.clip(0, 1), strict=True)
    )
    by = f", by {subject.labels.variable(shown[0].name)}" * (len(shown) == 1)
    note = " ".join(["The model's estimates, with 95% intervals.", *notes])
    return Chart(measure.name[0].upper() + measure.name[1:] + by, bars, note, bool(measure.top))
