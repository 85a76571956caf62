"""Measures for trials: win odds, and the number needed to treat."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.errors import OrdfitError
from ordfit.render.tables import format_number
from ordfit.results.estimates import Estimates
from ordfit.uncertainty import RATIO, Scale, tail_share

THROUGH_INFINITY = "{} or more, or {} or less"
"""The words for an interval of reciprocals whose difference may be 0."""
_MEANING = (
    "One over the difference in probability: for every so many people at a contrast's first value "
    "instead of its second, one more is in the category; if it is negative, one fewer."
)
_SPLIT = (
    "Where the difference's interval includes 0, the interval runs through infinity, which is no "
    "effect: it holds the numbers from its positive end up and its negative end down, but none "
    "between them."
)


def _odds(chance: Any) -> Any:
    return chance / (1 - chance)


def win_odds(superiority: Estimates) -> Estimates:
    """The probability of superiority and its interval as odds, with the same test."""
    own, known, joint = superiority.frame, superiority.uncertainty, superiority.joint
    figures = {name: _odds(own[name]) for name in ("estimate", "conf_low", "conf_high")}
    figures["std_error"] = own["std_error"] / (1 - own["estimate"]) ** 2
    if joint is not None:  # Draws give the odds a mean and an SD of their own.
        joint = known.apply(_odds, joint)
        found = known.summarise(joint, RATIO, tail_share(superiority.level))
        figures |= {name: found[name] for name in ("estimate", "std_error")}
    return replace(superiority, frame=own.assign(**figures), scale=RATIO, joint=joint)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NumbersNeeded(Estimates):
    """Reciprocals have no standard error, so the intervals and tests are the differences'."""

    difference: Estimates

    def _joint(self) -> Floats:
        raise OrdfitError(
            "Numbers needed to treat jump from ∞ to -∞ where there is no effect, so they cannot be "
            "compared, tested or ranked. Do that with the differences in probability."
        )

    def draws(self) -> pd.DataFrame:
        return 1 / self.difference.draws()

    def plot(self, **options: Any) -> Any:
        """Draw them on an axis that has infinity, for no effect, in its middle."""
        from ordfit.render.figures.estimates import draw_reciprocals

        return draw_reciprocals(self.difference, "Number needed to treat (∞: no effect)", options)


def _in_words(low: float, high: float) -> str:
    ends = format_number(low, 1), format_number(high, 1)
    if np.isnan(low):
        return ""
    return THROUGH_INFINITY.format(*ends) if low > 0 > high else " to ".join(ends)


@np.errstate(divide="ignore")
def numbers_needed(difference: Estimates) -> NumbersNeeded:
    """Each end of an interval is one over the other end of the difference's."""
    own = difference.frame
    frame = own.assign(
        estimate=1 / own["estimate"],
        std_error=np.nan,
        conf_low=1 / own["conf_high"],
        conf_high=1 / own["conf_low"],
    )
    hidden, shown, notes = (*difference.hidden, "std_error"), None, (_MEANING,)
    if split := bool(((frame["conf_low"] > 0) & (frame["conf_high"] < 0)).any()):
        words = list(map(_in_words, frame["conf_low"], frame["conf_high"]))
        shown = frame.assign(conf_low=words).drop(columns="conf_high")
    kept = {field.name: getattr(difference, field.name) for field in fields(difference)}
    changed: dict[str, Any] = {
        "frame": frame,
        "title": f"Number needed to treat: {difference.response}",
        "notes": (*notes, *[_SPLIT] * split, *difference.notes),
        "quantity": "Number needed to treat",
        "hidden": hidden,
        "shown": shown,
        "headings": {"conf_low": "interval"} if split else {},
        "scale": Scale(),
        "joint": None,
    }
    return NumbersNeeded(**kept | changed, difference=difference)
