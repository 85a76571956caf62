"""`Estimates`: what every verb returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.data import label
from ordfit.effects import contrasts
from ordfit.effects.predictors import brief, by_name
from ordfit.errors import OrdfitError, check_choice, refusal, refuse_unknown
from ordfit.render.tables import Table
from ordfit.uncertainty import DIFFERENCE, Scale, Uncertainty, tail_share

FIGURES = ("estimate", "std_error", "conf_low", "conf_high", "p_value", "p_direction", "df")
_OUTPUTS = ("category", "quantile")
_MOST_PAIRS = 100_000


def idle_columns(figures: Mapping[str, Floats]) -> tuple[str, ...]:
    """The columns that say nothing in print: `df`, where none is finite."""
    return ("df",) if "df" in figures and not np.isfinite(figures["df"]).any() else ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimates(Table):
    """A table of quantities with their joint uncertainty, and a note of what they are."""

    keys: tuple[str, ...]
    """The columns that say what a row is. The others hold figures."""
    focal: tuple[str, ...] = ()
    """The keys that the call varied: `variables`, then `by`, a grid's columns or row labels."""
    within: tuple[str, ...] = ()
    """The focal keys that `pairs` stays within."""
    kind: str
    """"prediction", "comparison", "slope", "contrast" or "coefficient"."""
    type: str
    """What is predicted, such as "prob" or "latent"; or "odds_ratio" or "standardized"."""
    quantity: str
    """A name for an axis."""
    averaged: bool = True
    level: float
    response: str
    category_name: str = ""
    """A name for the axis of the categories, if that is not just the response's."""
    held: str = ""
    """The part of the note that says how the other predictors and random effects were held."""
    thresholds: pd.Series | None = None
    """For predictions on the latent scale: the cuts, shifted as the estimates are."""
    scale: Scale = field(default_factory=Scale)
    """The quantity's range, its `null` value, and whether it is read on a log scale."""
    uncertainty: Uncertainty
    joint: Floats | None = None
    """The rows' joint array under `uncertainty`, unless that is too large to keep."""

    @property
    def note(self) -> str:
        """What was estimated, and how every other predictor was held."""
        return " ".join(self.notes)

    def _joint(self) -> Floats:
        if self.joint is None:
            raise OrdfitError(
                f"With {len(self.frame):,} rows, this result is too large to keep their joint "
                "uncertainty. Ask for the rows that you want to compare, with newdata."
            )
        return self.joint

    def _contrasts(
        self,
        keys: pd.DataFrame,
        figures: Mapping[str, Floats],
        joint: Floats,
        title: str,
        note: str,
    ) -> "Estimates":
        return replace(
            self,
            frame=keys.reset_index(drop=True).assign(**figures),
            title=f"{title}. {self.title}",
            notes=(*self.notes, note) if note else self.notes,
            keys=tuple(keys.columns),
            focal=tuple(name for name in self.focal if name in keys),
            within=(),
            kind="contrast",
            quantity=f"Contrast of {self.quantity.lower()}",
            thresholds=None,
            scale=DIFFERENCE,
            joint=joint,
            hidden=idle_columns(figures),
        )

    def _compared(self, by: object) -> tuple[list[str], list[str]]:
        """The keys that tell the members of a pair apart, and those that they share."""
        held = self.within if by is None else tuple(by_name("by", by))
        for name in held:
            check_choice("column for by", name, self.keys)
        own = [name for name in ("term", "contrast", *_OUTPUTS) if name in self.keys]
        choices = [[name for name in self.focal if name not in held]]
        choices += [
            [name] for name in ("contrast", "term", *_OUTPUTS) if name in own and name not in held
        ]
        for across in choices:
            shared = [name for name in dict.fromkeys([*own, *held]) if name not in across]
            if across == ["term"] and "contrast" in shared:
                across, shared = ["term", "contrast"], [n for n in shared if n != "contrast"]
            if across and (self.frame.duplicated(shared).any() if shared else len(self.frame) > 1):
                return across, [name for name in self.keys if name in shared]
        raise refusal("There are no two rows to compare. Ask for more with {variables=} or {by=}.")

    @np.errstate(invalid="ignore")  # Bootstrap draws may be infinite.
    def pairs(self, adjust: str = "tukey", *, by: object = None, **unknown: object) -> "Estimates":
        """Every difference `a - b` between rows of the same category and term.

        Args:
            adjust: "tukey", "holm", "bonferroni" or "none", within each such family of rows.
                Holm's method takes Bonferroni's intervals. A posterior is not adjusted.
            by: keys to compare within. By default, the call's `by` if it also had `variables`.
        """
        refuse_unknown("pairs", unknown, ("adjust", "by"))
        check_choice("adjust", adjust, contrasts.ADJUSTMENTS)
        if not self.uncertainty.has_tests:
            adjust = "none"
        joint, (across, shared), frame = self._joint(), self._compared(by), self.frame
        family = (
            frame.groupby(shared, sort=False, observed=True).ngroup().to_numpy()
            if shared
            else np.zeros(len(frame), dtype=int)
        )
        sizes = np.bincount(family)
        if (count := int((sizes * (sizes - 1) // 2).sum())) > min(_MOST_PAIRS, 10**8 // len(joint)):
            raise OrdfitError(f"That makes {count:,} pairs, which is too many. Compare fewer rows.")
        names = np.array(
            [" ".join(map(_text, row)) for row in frame[across].to_numpy(dtype=object)],
            dtype=object,
        )
        firsts, seconds, pieces = [], [], []
        for members in (np.flatnonzero(family == number) for number in np.flatnonzero(sizes > 1)):
            first, second = (members[side] for side in np.triu_indices(len(members), 1))
            firsts.append(first)
            seconds.append(second)
            tail = contrasts.adjusted_tail(tail_share(self.level), adjust, len(members))
            pieces.append(
                self.uncertainty.summarise(joint[:, first] - joint[:, second], DIFFERENCE, tail)
            )
            if "p_value" in pieces[-1]:
                pieces[-1]["p_value"] = contrasts.adjusted_p(
                    pieces[-1]["p_value"], adjust, len(members)
                )
        first, second = np.concatenate(firsts), np.concatenate(seconds)
        keys = frame[shared].iloc[first].rename(columns={"contrast": "step"})
        keys.insert(int("term" in keys), "contrast", names[first] + " - " + names[second])
        figures = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        note = f"Intervals and p-values have the {adjust.title()} adjustment, family by family."
        result = self._contrasts(
            keys,
            figures,
            joint[:, first] - joint[:, second],
            "Pairwise differences",
            note * (adjust != "none"),
        )
        return replace(result, focal=tuple(name for name in self.focal if name in shared))

    @np.errstate(invalid="ignore")
    def hypothesis(self, hypothesis: object) -> "Estimates":
        """Test functions of the estimates against zero.

        Args:
            hypothesis: an equation in b1, b2, …, the rows in order, such as `"b1 - b2 = b3 - b4"`;
                or a weight for each row; or a list of either, or a dict of them by name.
        """
        named = contrasts.name_hypotheses(hypothesis)
        joint = np.stack(
            [contrasts.evaluate(h, self._joint(), self.uncertainty) for h in named.values()], axis=1
        )
        figures = self.uncertainty.summarise(joint, DIFFERENCE, tail_share(self.level))
        return self._contrasts(
            pd.DataFrame({"term": list(named)}), figures, joint, "Hypotheses", ""
        )

    def describe(self) -> Table:
        """The mean, SD and range of the estimates over the rows, for each term and category."""
        shared = [name for name in ("term", "contrast", *_OUTPUTS) if name in self.keys]
        statistics: Sequence[Any] = ["mean", "std", "min", "median", "max"]
        frame = self.frame.groupby(shared or np.zeros(len(self.frame)), sort=False, observed=True)
        found = frame["estimate"].agg(list(statistics)).rename(columns={"std": "sd"})
        notes = (self.notes[0], "Every row counts once.")
        return Table(found.reset_index(drop=not shared), f"{self.title}, over the rows", notes)

    def plot(self, **options: Any) -> Any:
        """Draw the estimates with their intervals."""
        from ordfit.render.figures.estimates import draw_estimates

        return draw_estimates(self, **options)


def _text(value: object) -> str:
    text = brief(value) if isinstance(value, float) else label(value)
    return f"({text})" if " - " in text or text.startswith("-") else text
