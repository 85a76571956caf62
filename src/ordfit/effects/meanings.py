"""What a coefficient means, in a sentence."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.data.labels import brief, label
from ordfit.data.naming import Labels
from ordfit.effects.predictors import Predictors, reference_level
from ordfit.errors import listing
from ordfit.fitting.fit import Fit
from ordfit.formulas import Part
from ordfit.formulas.components import Component, subject
from ordfit.formulas.evaluation import unwrap
from ordfit.formulas.functions import arguments
from ordfit.formulas.syntax import parse
from ordfit.messages import Message
from ordfit.record import reported
from ordfit.record.direction import direction
from ordfit.record.sample import columns_within_groups

_TRENDS = ("linear", "quadratic", "cubic")


class Change(NamedTuple):
    """What one unit of a column means."""

    words: str
    condition: str = ""
    plain: bool = True
    """Whether the column can change by itself, so that its coefficient is an effect."""
    between: tuple[str, ...] = ()
    """The grouping factors within whose groups the column is not known to vary."""


def _share_of(share: float, name: str, start: str, end: str) -> str:
    if np.isclose(share, 1):
        return f"{name} = {end} rather than {start}"
    near = Fraction(share).limit_denominator(50)
    size = f"{near} of" if share < 1 and np.isclose(float(near), share) else f"{share:.3g} times"
    return (
        f"{'half' if np.isclose(share, 0.5) else size} the change in {name} from {start} to {end}"
    )


def _contrast_words(piece: Component, column: int, name: str, levels: list[str]) -> str:
    """The comparison of levels that a column's coefficient estimates, from the inverse coding."""
    assert piece.contrast is not None
    if piece.contrast.scheme == "poly" and len(levels) > 2:
        trend = _TRENDS[column] if column < len(_TRENDS) else f"degree {column + 1}"
        return (
            f"a one-unit increase in the {trend} trend of {name} from {levels[0]} to {levels[-1]}"
        )
    coding = piece.coding
    weights = np.linalg.pinv(coding - coding.mean(axis=1, keepdims=True))[:, column].round(10)
    up, down = np.flatnonzero(weights > 0), np.flatnonzero(weights < 0)
    if np.ptp(weights[up]) or np.ptp(weights[down]):
        parts = (f"{w:.3g} on {level}" for w, level in zip(weights, levels, strict=True) if w)
        return f"the contrast of {name} that puts weights of {listing(parts)}"
    if len(levels) > 2 and len(up) == 1 and np.isclose(weights.max(), 1 - 1 / len(levels)):
        return f"{name} = {levels[up[0]]} rather than the average of all its levels"
    start, end = (
        "the average of " * (len(side) > 1) + listing(levels[k] for k in side)
        for side in (down, up)
    )
    return _share_of(weights[up].sum(), name, start, end)


def _odds(fit: Fit, labels: Labels, latent: str | None, cut: int | None) -> str:
    """The odds that a coefficient multiplies: at every cut, or at one."""
    response, family = fit.form.blueprint.response, fit.form.model.family
    way, name = direction(response), labels.variable(response.name)
    if cut is None:
        # A latent quality is named so that the model's later categories are more of it.
        more, less = ("higher", "lower") if latent else (way.onward, way.backward)
        name = latent or name
        noun = name if more != "later" else f"categories of {name}"
        beyond = "below" if more == "lower" else "beyond"
        words = {"more": more, "less": less, "noun": noun, "beyond": beyond}
        return family.odds.format(name=name, **words) + way.end
    form, item = fit.form, fit.form.model.thresholds.owners[cut]
    places = np.concatenate(form.sets or [form.seen])[cut + item : cut + item + 2]
    low, high = (response.labels[place] for place in places)
    name = latent if latent and way.rising else name
    onward = "" if way.rising or way.falling else f" (towards {response.labels[-1]})"
    beyond = "below" if way.falling else "beyond"
    words = {"after": way.after, "beyond": beyond, "towards": onward}
    where = f" for {form.blueprint.thresholds_by} {form.items[item]}" if form.sets else ""
    return family.odds_at_cut.format(name=name, low=low, high=high, **words) + where


@dataclass(frozen=True, eq=False)
class Meanings:
    """The sentences of a fit's coefficients, with variables and levels called by `labels`."""

    fit: Fit
    labels: Labels = field(default_factory=Labels)

    def _codes(self, name: str) -> float | None:
        """For a number that is a contrast code, such as -0.5 or 0.5: the upper of the two."""
        predictors = Predictors(self.fit)
        if name not in predictors.names or not predictors.has_sample(name):
            return None
        found = predictors.few_values(name, 2)
        coded = found is not None and found.tolist() in ([-0.5, 0.5], [-1, 1])
        return float(found[1]) if found is not None and coded else None

    def _standardising(self, piece: Component) -> tuple[str, str, str] | None:
        """Of `scale(x)` or `center(x)`: what x is called, its zero, and one unit of it."""
        node = unwrap(parse(piece.text))
        if node.kind != "call" or node.text not in ("scale", "center"):
            return None
        given, (centre, unit) = arguments(node), self.fit.form.blueprint.constants[node.label]
        name = self.labels.variable(given["x"].label)
        step = f"an increase of one SD of {name} ({brief(unit)})"
        if node.text == "center" or given.keys() & {"center", "scale"}:
            step = "a one-unit increase" if unit == 1 else f"an increase of {brief(unit)}"
            step += f" in {name}"
        return name, brief(centre) if "center" in given else "at its mean", step

    def _unit_change(self, piece: Component, column: int, in_full: bool) -> Change:
        variable, predictors = subject(parse(piece.text)).label, Predictors(self.fit)
        name, own = self.labels.variable(variable), piece.names(in_full)[column]
        if piece.basis is not None:
            return Change(f"{own} is one column of a curve", plain=False)
        if piece.contrast is None:
            if standardised := self._standardising(piece):
                return Change(standardised[2])
            if variable in predictors.names and predictors.is_indicator(variable):
                return Change(f"{name} = 1 rather than 0")
            if code := self._codes(variable):
                return Change(_share_of(0.5 / code, name, label(-code), label(code)))
            return Change(f"a one-unit increase in {name}")
        levels = [self.labels.level(variable, level) for level in piece.levels]
        if piece.monotonic:
            unit = "step" if piece.span < len(levels) else "unit"
            return Change(f"one {unit} up in {name}, on average from {levels[0]} to {levels[-1]}")
        if in_full:
            return Change(f"a one-unit increase in the indicator {own}")
        if (base := reference_level(piece)) is None:
            return Change(_contrast_words(piece, column, name, levels))
        start = levels.pop(piece.levels.index(base))
        return Change(_share_of(1, name, start, levels[column]))

    def _at_zero(self, piece: Component) -> str:
        variable = subject(parse(piece.text)).label
        name = self.labels.variable(variable)
        if piece.contrast is None:
            if standardised := self._standardising(piece):
                return f"{standardised[0]} is {standardised[1]}"
            return f"{name} is {'midway between its two values' if self._codes(variable) else 0}"
        base = piece.levels[0] if piece.monotonic else reference_level(piece)
        if base is not None:
            return f"{name} is {self.labels.level(variable, base)}"
        if np.allclose(piece.coding.sum(axis=1), 0):
            return f"{name} is averaged over its levels"
        return f"the contrasts of {name} are 0"

    @cached_property
    def _varying(self) -> set[tuple[str, str]]:
        design = self.fit.design
        return set(columns_within_groups(design) if design else self.fit.sample.varies_within)

    def _between(self, column: str) -> tuple[str, ...]:
        groups = self.fit.form.blueprint.group_counts
        return tuple(group for group in groups if (column, group) not in self._varying)

    def _changes(self, part: Part) -> Iterator[Change]:
        blueprint = self.fit.form.blueprint
        every = blueprint.location.codings + blueprint.nominal.codings
        codings = [[piece for piece, _ in coding] for coding in every]
        for coding, span in zip(part.codings, part.spans, strict=True):
            if len(coding) > 1:
                yield from (
                    Change(f"{name} is part of an interaction", plain=False)
                    for name in part.columns[span]
                )
                continue
            ((piece, in_full),) = coding
            reads = set(parse(piece.text).variables)
            others = [other for own in codings for other in own if other.text != piece.text]
            shared = any(reads & set(parse(other.text).variables) for other in others)
            partners = [o for own in codings if any(p.text == piece.text for p in own) for o in own]
            zeros = dict.fromkeys(self._at_zero(o) for o in partners if o.text != piece.text)
            for column, name in enumerate(part.columns[span]):
                if shared:
                    yield Change(f"{name} shares its predictor with another term", plain=False)
                    continue
                yield self._unit_change(piece, column, in_full)._replace(
                    condition=f" where {listing(zeros)}" if zeros else "",
                    between=self._between(name),
                )

    @cached_property
    def location(self) -> list[tuple[str, Change]]:
        """Each location coefficient's label, and what it means."""
        form, part = self.fit.form, self.fit.form.blueprint.location
        changes, columns = list(self._changes(part)), reported.coefficient_columns(form.model)
        return [
            (name, changes[j]._replace(words=changes[j].words.replace(part.columns[j], name)))
            for name, j in zip(reported.coefficient_names(form), columns, strict=True)
        ]

    @cached_property
    def odds_rows(self) -> list[tuple[str, Change, int | None]]:
        """The same for each odds ratio, with its cut if it belongs to one."""
        form, nominal = self.fit.form, self.fit.form.blueprint.nominal
        rows: list[tuple[str, Change, int | None]] = [(*own, None) for own in self.location]
        for name, change in zip(nominal.columns, self._changes(nominal), strict=True):
            rows += [(f"{name} @ {cut}", change, k) for k, cut in enumerate(form.cut_labels)]
        return rows

    def sentence(self, change: Change, value: float, claim: str) -> str:
        if not change.plain:
            return Message(
                "{terms}, so it has no effect by itself: use {of.avg_comparisons}.",
                code="no_own_effect",
                terms=change.words,
            )
        if not np.isfinite(value):
            return f"The effect of {change.words} cannot be estimated."
        groups = self.fit.form.blueprint.group_counts
        within = listing(self.labels.variable(g) for g in groups if g not in change.between)
        between = listing(map(self.labels.variable, change.between))
        same = f" for the same {within}" if within else ""
        equal = f" and the random effects of {between}" if between else ""
        return (
            f"With {change.words}{change.condition}, {claim}{same}, other predictors{equal} being "
            "equal."
        )

    def odds_sentences(self, ratios: Floats, latent: str | None = None) -> list[str]:
        """A sentence for each of `odds_rows`. `latent` names what a higher answer is more of."""
        sentences = []
        for (_, change, cut), ratio in zip(self.odds_rows, ratios, strict=True):
            size = f" ({100 * abs(ratio - 1):.3g}% {'higher' if ratio > 1 else 'lower'})"
            odds = _odds(self.fit, self.labels, latent, cut)
            claim = f"{odds} are multiplied by {brief(ratio)}{size * bool(ratio < 2)}"
            sentences.append(self.sentence(change, ratio or np.nan, claim))
        return sentences
