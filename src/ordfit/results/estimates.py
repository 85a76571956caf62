"""`Estimates`: what every verb returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.core.likelihood.rows import row_blocks
from ordfit.data import label
from ordfit.data.arguments import listed
from ordfit.data.labels import brief, operand
from ordfit.errors import OrdfitError, check_choice, refusal, refuse_unknown
from ordfit.render.tables import Table
from ordfit.results import equations
from ordfit.results.adjustment import ADJUSTMENTS, adjusted_p, adjusted_tail, adjustment_note
from ordfit.results.hypotheses import Hypotheses
from ordfit.results.ranks import Ranks, rank_figures
from ordfit.uncertainty import DIFFERENCE, Figures, Scale, Uncertainty, tail_share
from ordfit.uncertainty.scales import t_statistic

FIGURES = ("estimate", "std_error", "conf_low", "conf_high", "p_value", "p_direction", "df")
_OUTPUTS = ("category", "quantile")
_MOST_PAIRS = 100_000
_ONE_SIDED = "An inequality has a one-sided test and interval: a small p-value shows that it holds."
_PROBABLE = "The probability is that an inequality holds."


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
    """"prediction", "comparison", "slope", "contrast", "coefficient" or "parameter"."""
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
    remarks: tuple[str, ...] = ()
    """The notes about these intervals and tests alone, which no further result inherits."""
    margins: tuple[float, ...] = ()
    """The bounds of a test of equivalence."""
    claims: bool = False
    """Whether the rows are inequalities or equivalences, which need their tests to be read."""
    compared: tuple[str, ...] = ()
    """After `pairs`: the keys whose values each side of a `contrast` gives."""
    tests: tuple[str, ...] = ()
    """For each row, what qualifies its test, such as "one-sided, Holm-adjusted"."""
    tested: Floats | None = None
    """The `statistics`, where the p-values are not plain two-sided ones."""

    @property
    def statistics(self) -> Floats:
        """The z or t behind each p-value, on the scale on which the test is made."""
        return _statistics(self.frame, self.scale) if self.tested is None else self.tested

    @property
    def note(self) -> str:
        """What was estimated, and how every other predictor was held."""
        return " ".join(self.notes)

    @property
    def interval_level(self) -> float:
        """`level`, but for a test of equivalence that of the interval which agrees with it."""
        doubled = self.margins and self.uncertainty.has_tests
        return max(2 * self.level - 1, 0.01) if doubled else self.level

    def _joint(self) -> Floats:
        if self.joint is None:
            raise OrdfitError(
                f"With {len(self.frame):,} rows, this result is too large to keep their joint "
                "uncertainty. Ask for the rows that you want to compare, with newdata."
            )
        return self.joint

    def _concluded(
        self, keys: pd.DataFrame, figures: Figures, title: str, *remarks: str, **changes: Any
    ) -> "Estimates":
        """A result that follows from this one."""
        remarks = tuple(dict.fromkeys(filter(None, remarks)))
        defaults: dict[str, Any] = {"margins": (), "claims": False, "hidden": idle_columns(figures)}
        defaults |= {"tests": (), "tested": None}
        if taken := {name: f"{name}_" for name in keys if name in figures}:
            keys = keys.rename(columns=taken)
            changes["focal"] = tuple(taken.get(n, n) for n in changes.get("focal", self.focal))
        return replace(
            self,
            frame=keys.reset_index(drop=True).assign(**figures),
            title=f"{title}. {self.title}",
            notes=(*(note for note in self.notes if note not in self.remarks), *remarks),
            remarks=remarks,
            keys=tuple(keys.columns),
            **defaults | changes,
        )

    def _contrasts(
        self, keys: pd.DataFrame, figures: Figures, joint: Floats, title: str, *remarks: str
    ) -> "Estimates":
        return self._concluded(
            keys,
            figures,
            title,
            *remarks,
            focal=tuple(name for name in self.focal if name in keys),
            within=(),
            kind="contrast",
            quantity=f"Contrast of {self.quantity.lower()}",
            thresholds=None,
            scale=DIFFERENCE,
            joint=joint,
        )

    def _adjustment(self, adjust: str, choices: Sequence[str]) -> str:
        check_choice("adjust", adjust, choices)
        return adjust if self.uncertainty.has_tests else "none"

    def _families(self, shared: list[str]) -> list[Any]:
        """The places of the rows that agree in `shared`, for each such set."""
        by: Any = shared or np.zeros(len(self.frame))
        family = self.frame.groupby(by, sort=False, observed=True, dropna=False).ngroup().to_numpy()
        return np.split(family.argsort(kind="stable"), np.bincount(family).cumsum()[:-1])

    def _compared(self, by: object) -> tuple[list[str], list[str]]:
        """The keys that tell the members of a pair apart, and those that they share."""
        held = self.within if by is None else tuple(listed(by))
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
    def pairs(
        self, adjust: str = "tukey", *, by: object = None, reverse: bool = False, **unknown: object
    ) -> "Estimates":
        """Every difference `a - b` between rows of the same category and term.

        Args:
            adjust: "tukey", "holm", "bonferroni", "fdr" (the false discovery rate) or "none",
                within each such family of rows. "holm" and "fdr" take Bonferroni's intervals. A
                posterior is not adjusted.
            by: keys to compare within. By default, the call's `by` if it also had `variables`.
            reverse: give `b - a`, the later row less the earlier.
        """
        refuse_unknown(self.pairs, unknown)
        adjust, known = self._adjustment(adjust, ADJUSTMENTS), self.uncertainty
        joint, (across, shared), frame = self._joint(), self._compared(by), self.frame
        families = [members for members in self._families(shared) if len(members) > 1]
        count = sum(len(members) * (len(members) - 1) // 2 for members in families)
        if count > min(_MOST_PAIRS, 10**8 // len(joint)):
            raise OrdfitError(f"That makes {count:,} pairs, which is too many. Compare fewer rows.")
        names = np.array(
            [" ".join(map(_text, row)) for row in frame[across].to_numpy(dtype=object)],
            dtype=object,
        )
        places, pieces, tested = [], [], []
        differences, done = np.empty((len(joint), count)), 0
        for members in families:
            sides = (
                np.tril_indices(len(members), -1) if reverse else np.triu_indices(len(members), 1)
            )
            places.append(members[np.array(sides)])
            first, second = places[-1]
            tail = adjusted_tail(tail_share(self.level), adjust, len(first))
            own, done = differences[:, done : done + len(first)], done + len(first)
            for block in row_blocks(len(joint), 64):
                own[block] = joint[block].take(first, axis=1) - joint[block].take(second, axis=1)
            pieces.append(known.summarise(own, DIFFERENCE, tail))
            if "p_value" in pieces[-1]:
                tested.append(_statistics(pieces[-1], DIFFERENCE))
                pieces[-1]["p_value"] = adjusted_p(pieces[-1]["p_value"], adjust)
        first, second = np.hstack(places)
        keys = frame[shared].iloc[first].rename(columns={"contrast": "step"})
        keys.insert(int("term" in keys), "contrast", names[first] + " - " + names[second])
        result = self._contrasts(
            keys,
            _stacked(pieces),
            differences,
            "Pairwise differences",
            adjustment_note(adjust, ", family by family"),
        )
        focal = tuple(name for name in self.focal if name in shared)
        tests = [_qualifier("", adjust, own.shape[1]) for own in places for _ in own.T]
        return replace(
            result,
            focal=focal,
            compared=() if across == ["contrast"] else (*across,),
            tests=tuple(tests),
            tested=np.concatenate(tested) if tested else None,
        )

    @np.errstate(invalid="ignore")
    def hypothesis(self, hypothesis: object, *, adjust: str = "none") -> "Estimates":
        """Test functions of the estimates. Each row is an equation's left side less its right.

        An inequality is the claim to be shown: it has a one-sided test and interval, or under a
        posterior its `probability`.

        Args:
            hypothesis: an equation or inequality in b1, b2, …, the rows in order, such as
                `"b1 - b2 = b3 - b4"` or `"b1 > b2"`; or a weight for each row; or a list of
                either, or a dict of them by name. Odds ratios and coefficients go by their names.
            adjust: "holm", "bonferroni", "fdr" or "none", over all the hypotheses, as in `pairs`.
        """
        adjust, known = self._adjustment(adjust, ADJUSTMENTS[1:]), self.uncertainty
        named, joint = equations.name_hypotheses(hypothesis), self._joint()
        by_name = self.kind in ("coefficient", "parameter") and self.keys == ("term",)
        names = list(self.frame["term"]) if by_name else []
        tests, by_place = (
            Hypotheses(joint, known, self.scale),
            len(self.frame) * (self.kind != "parameter"),
        )
        tail, found, sides = adjusted_tail(tail_share(self.level), adjust, len(named)), [], []
        for given in named.values():
            if isinstance(given, str):
                equation = equations.parse(given, names, by_place)
                found.append(tests.test(equation, tail))
                sides.append(bool(equation.side))
            else:
                found.append(tests.weighted(given, tail))
                sides.append(False)
        figures = _stacked([tested.figures for tested in found])
        sided, statistics = any(sides), None
        if "p_value" in figures:
            statistics = _statistics(figures, DIFFERENCE, sides)
            figures["p_value"] = adjusted_p(figures["p_value"], adjust)
        said = _ONE_SIDED if known.has_tests else _PROBABLE * ("probability" in figures)
        result = self._contrasts(
            pd.DataFrame({"term": list(named)}),
            figures,
            np.hstack([tested.joint for tested in found]),
            "Hypotheses",
            said * sided,
            *(tested.remark for tested in found),
            adjustment_note(adjust),
        )
        words = "one-sided" if known.has_tests else "that it holds"
        return replace(
            result,
            claims=sided,
            quantity="Left side less right side" if sided else result.quantity,
            tests=tuple(_qualifier(words * side, adjust, len(sides)) for side in sides),
            tested=statistics,
        )

    def _restated(self, figures: Figures, title: str, remark: str, **changes: Any) -> "Estimates":
        """The same rows with other intervals, whose `remark` replaces the note on the usual."""
        usual = self.uncertainty.interval_note(self.level)
        notes = [note.replace(usual, "").strip() for note in self.notes]
        plain = replace(self, notes=tuple(filter(None, notes)))
        return plain._concluded(self.frame[list(self.keys)], figures, title, remark, **changes)

    @np.errstate(all="ignore")
    def equivalence(self, low: float, high: float) -> "Estimates":
        """Whether each row lies between `low` and `high`, which are in the estimates' own units.

        `p_value` is the larger of two one-sided tests. It is under 0.05 where the 90% interval,
        which the table gives, lies within the bounds. A posterior gives the `probability` instead.
        One bound may be infinite, for a test of non-inferiority.
        """
        joint, known, scale = self._joint(), self.uncertainty, self.scale
        numbers = all(isinstance(bound, Real) for bound in (low, high))
        if not numbers or not low < high:
            raise OrdfitError(f"Give two numbers, the lower first, not {low!r} and {high!r}.")
        if not (scale.low < low < scale.high or scale.low < high < scale.high) or (
            scale.transform == "log" and -np.inf < low < 0
        ):
            raise OrdfitError(
                f"These estimates lie between {scale.low:g} and {scale.high:g}. Give the bounds in "
                "their units, such as 0.8 and 1.25 for a ratio."
            )
        level = replace(self, margins=(low, high)).interval_level
        figures = known.summarise(joint, scale._replace(null=None), tail_share(level))
        tested = known.support(joint, scale, low, high)
        figures |= tested | ({"df": figures.pop("df")} if "df" in figures else {})
        claim = f"the quantity lies between {low:g} and {high:g}"
        said = f"A small p-value shows that {claim}, by two one-sided tests, each row by itself."
        if "probability" in figures:
            said = f"The probability is that {claim}."
        remark = f"{said} {known.interval_note(level)}"
        words, statistics = f"between {low:g} and {high:g}", None
        if "p_value" in figures:
            bounds = scale.transformed(np.clip([low, high], scale.low, scale.high))
            lower = scale.transformed(figures["estimate"]) < bounds.mean()
            nearer = {"estimate": scale.transformed(figures["estimate"]) - np.where(lower, *bounds)}
            nearer["std_error"] = scale.transformed_error(figures["estimate"], figures["std_error"])
            statistics = _statistics(figures | nearer, DIFFERENCE, True)
        tests = (f"{'equivalence test' if known.has_tests else 'of lying'} {words}",)
        result = self._restated(figures, "Equivalence", remark, margins=(low, high), claims=True)
        return replace(result, tests=tests * len(self.frame), tested=statistics)

    def ranks(self, *, by: object = None) -> Ranks:
        """Rank the rows that `pairs` would compare, with 1 for the highest estimate.

        `conf_low` and `conf_high` are the best and worst rank that a row may have. With the
        result's `level` of confidence, they hold for all the rows of a ranking at once.

        Args:
            by: keys to rank within, as in `pairs`.
        """
        joint, (across, shared), known = self._joint(), self._compared(by), self.uncertainty
        telling = [
            n for n in self.keys if n not in (*shared, "row") and self.frame[n].nunique() > 1
        ]
        if across == ["row"] and telling and not self.frame.duplicated(shared + telling).any():
            across = telling  # A group's name says more than the number of its row.
        families = self._families(shared)
        figures = rank_figures(self.frame, families, known, joint, self.scale, self.level)
        names = {name: name + "_" * (name in figures) for name in (*shared, *across)}
        frame = self.frame[list(names)].rename(columns=names).assign(**figures)
        order = np.concatenate(
            [own[figures["rank"][own].argsort(kind="stable")] for own in families]
        )
        said = (
            f"Rank 1 is the highest score: the {self.quantity.lower()}. The ranks' "
            f"{100 * self.level:.4g}% intervals hold for all rows of a ranking at once, and each "
            "score's interval by itself."
        )
        return Ranks(
            frame,
            f"Ranks. {self.title}",
            (said, *self.notes),
            hidden=("estimate",),
            shown=frame.iloc[order],
            across=tuple(names[name] for name in across),
            within=tuple(names[name] for name in shared),
            vocabulary=self.vocabulary,
            quantity=self.quantity,
            level=self.level,
        )

    def draws(self) -> pd.DataFrame:
        """A posterior's or bootstrap's draws, in a column for each row: b1, b2, …"""
        if not self.uncertainty.draw_count:
            raise refusal(
                "This result has no draws. They come from {of.bayes} and {of.bootstrap}, and for a "
                "group's own effects only from the first."
            )
        columns = [f"b{place}" for place in range(1, len(self.frame) + 1)]
        draws = self.uncertainty.draws(self._joint())
        return pd.DataFrame(draws, columns=columns, copy=True).rename_axis("draw")

    def hdi(self) -> "Estimates":
        """With a posterior's highest-density intervals: the shortest that hold `level` of it."""
        if "hdi" not in self.uncertainty.intervals:
            raise refusal("Highest-density intervals need a posterior, from {of.bayes}.")
        figures = self.uncertainty.summarise(
            self._joint(), self.scale, tail_share(self.level), "hdi"
        )
        draws = f"{self.uncertainty.draw_count:,} posterior draws"
        remark = f"Means, SDs and the shortest {100 * self.level:.4g}% intervals of {draws}."
        kept = {str(n): own.to_numpy() for n, own in self.frame.items() if n not in self.keys}
        result = self._restated(
            kept | figures, "Highest-density intervals", remark, hidden=self.hidden
        )
        return replace(
            result, notes=(*result.notes, *self.remarks), claims=self.claims, tests=self.tests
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


def _statistics(figures: Any, scale: Scale, one_sided: Any = False) -> Floats:
    """From the p-values, so that the two agree; or from the errors where a p-value is too small."""
    estimate, error, p, df = (
        np.asarray(figures[name], float) for name in ("estimate", "std_error", "p_value", "df")
    )
    null = np.array(scale.null or 0.0)
    p = np.where(one_sided, np.where(p < 1 - 1e-12, 2 * np.minimum(p, 1 - p), 0 * p), p)
    with np.errstate(all="ignore"):
        distance = scale.transformed(estimate) - scale.transformed(null)
        wald = distance / scale.transformed_error(estimate, error)
    return np.where(p <= 1e-300, wald, t_statistic(p, df, estimate - null))


def _qualifier(words: str, adjust: str, count: int) -> str:
    """`words`, and the adjustment of a family of `count` tests."""
    name = f"{adjust.upper() if adjust == 'fdr' else adjust.title()}-adjusted"
    return ", ".join(filter(None, [words, name * (adjust != "none" and count > 1)]))


def _stacked(pieces: Sequence[Figures]) -> Figures:
    """The rows of all pieces, with NaN where one lacks a column."""
    names = dict.fromkeys(name for piece in pieces for name in piece)
    return {
        name: np.concatenate([p.get(name, p["estimate"] * np.nan) for p in pieces])
        for name in names
    }


def _text(value: object) -> str:
    return operand(brief(value) if isinstance(value, float) else label(value))
