"""A model without its estimates: the blueprint's labels joined to the likelihood's model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ordfit import limits
from ordfit.arrays import Bools, Floats, Ints
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.model import Model, Monotonic, RandomTerm
from ordfit.core.likelihood.rows import Groups, Rows
from ordfit.core.likelihood.thresholds import STRUCTURES, Thresholds
from ordfit.data import label
from ordfit.errors import OrdfitError, check_choice, listing, refusal
from ordfit.formulas import Blueprint, Design, Matrices, Part
from ordfit.formulas.monotonic import monotonic_effects
from ordfit.messages import Message


@dataclass(frozen=True, eq=False)
class Form:
    """All that defines a model but the values of its parameters."""

    blueprint: Blueprint
    family: str
    link: str
    threshold: str
    seen: Ints
    """The positions among the response's levels of the categories that the likelihood has.
    The others are empty, and have probability 0."""
    sets: tuple[Ints, ...] = ()
    """With thresholds by item, each item's own among `seen`. Its rows number these from 0."""

    @cached_property
    def model(self) -> Model:
        blueprint, gaps, family = self.blueprint, np.diff(self.seen), FAMILIES[self.family]
        counts = tuple(len(own) - 1 for own in self.sets)
        stepped = family.counts_steps and not self.sets and gaps.max() > 1
        return Model(
            family,
            LINKS[self.link],
            Thresholds(self.threshold, sum(counts) or len(self.seen) - 1, counts),
            blueprint.nominal.width,
            blueprint.location.width,
            blueprint.scale.width,
            tuple(RandomTerm(p.width, p.correlated, p.on_scale) for p in blueprint.random),
            tuple(gaps.tolist()) if stepped else (),
            monotonic_columns(blueprint.location),
        )

    @cached_property
    def items(self) -> tuple[str, ...]:
        """The labels of the levels that have thresholds of their own."""
        name = self.blueprint.thresholds_by
        return () if name is None else tuple(map(label, self.blueprint.variables[name].levels))

    @property
    def option_words(self) -> list[str]:
        """All but the main formula that tells one model from another."""
        formulas = (f"{name} {formula}" for name, formula in self.blueprint.other_formulas.items())
        threshold = self.threshold_words if self.sets else self.threshold
        return [self.family, self.link, threshold, *formulas]

    @property
    def same_categories(self) -> bool:
        """Whether every item, if there are any, has all those in `seen`."""
        return all(len(own) == len(self.seen) for own in self.sets)

    @property
    def threshold_words(self) -> str:
        """`flexible thresholds`, or `symmetric thresholds by item`."""
        by = f" by {self.blueprint.thresholds_by}" * bool(self.sets)
        return f"{self.threshold} thresholds{by}"

    def cuts_between(self, categories: Ints) -> list[str]:
        labels = self.blueprint.response.labels
        return [f"{labels[low]}|{labels[high]}" for low, high in pairwise(categories.tolist())]

    def _by_item(self, each: Iterable[Sequence[str]]) -> tuple[str, ...]:
        starts = [f"{item}: " for item in self.items] or [""]
        return tuple(start + name for start, own in zip(starts, each, strict=True) for name in own)

    @cached_property
    def cut_labels(self) -> tuple[str, ...]:
        """`1|2`, `2|4`, …, or `q1: 1|2` with thresholds by item."""
        return self._by_item(map(self.cuts_between, self.sets or [self.seen]))

    @property
    def threshold_labels(self) -> tuple[str, ...]:
        """The names of the thresholds' free parameters."""
        if self.threshold == "flexible":
            return self.cut_labels
        return self._by_item(own.names for own in self.model.thresholds.each)

    @cached_property
    def _layouts(self) -> NDArray[np.intp]:
        """(items, the model's categories): where each lies in `seen`, or −1 past an item's last."""
        found = np.full((len(self.sets), self.model.categories), -1, dtype=np.intp)
        for layout, own in zip(found, self.sets, strict=True):
            layout[: len(own)] = np.searchsorted(self.seen, own)
        return found

    def among_seen(self, rows: Rows) -> Ints | NDArray[np.intp]:
        """The place in `seen` of each row's answer."""
        return rows.y if rows.threshold_set is None else self._layouts[rows.threshold_set, rows.y]

    def own_scores(self, rows: Rows, scores: Floats) -> Iterator[tuple[Bools | None, Floats]]:
        """Scores of the categories in `seen`, as those of the model's categories on some rows.

        None stands for all the rows.
        """
        if rows.threshold_set is None:
            yield None, scores
            return
        layouts, number = np.unique(self._layouts, axis=0, return_inverse=True)
        of_row = number.ravel()[rows.threshold_set]
        for used in (present := np.unique(of_row)):
            own = np.where(layouts[used] < 0, 0.0, scores[:, layouts[used]])
            yield None if len(present) == 1 else of_row == used, own

    def rows(
        self, matrices: Matrices, y: Ints | None = None, weights: Floats | None = None
    ) -> Rows:
        """Arrays for the likelihood. `y` holds positions among the response's levels."""
        count = matrices.location.shape[1]
        if y is None:
            y = np.zeros(count, dtype=np.int32)
        elif self.sets:
            ranks = np.full((len(self.sets), len(self.blueprint.response.levels)), -1, np.int32)
            for rank, own in zip(ranks, self.sets, strict=True):
                rank[own] = np.arange(len(own))
            y = ranks[matrices.threshold_set, y]
        elif len(self.seen) < len(self.blueprint.response.levels):
            y = np.searchsorted(self.seen, y).astype(np.int32)
        parts = zip(matrices.random, self.blueprint.random, strict=True)
        return Rows(
            np.require(y, np.int32, ("C", "W")),
            np.ones(count) if weights is None else np.require(weights, float, ("C", "W")),
            matrices.nominal,
            matrices.location,
            matrices.scale,
            matrices.offset,
            tuple(Groups(columns.codes, columns.z, part.size) for columns, part in parts),
            threshold_set=matrices.threshold_set,
            scale_offset=matrices.scale_offset,
        )


def monotonic_columns(location: Part) -> tuple[Monotonic, ...]:
    return tuple(Monotonic(effect.columns, effect.span) for effect in monotonic_effects(location))


_OTHER_FAMILIES = {
    **dict.fromkeys(("cumulative", "propodds", "ordinal", "polr", "ocat"), "cumulative"),
    **dict.fromkeys(("sequential", "sratio", "cratio", "stopping", "continuation"), "sequential"),
    **dict.fromkeys(("adjacent", "acat"), "adjacent"),
}
_OTHER_LINKS = {
    **{link: link for link in LINKS},
    **dict.fromkeys(("logistic", "ologit"), "logit"),
    **dict.fromkeys(("normal", "gaussian", "oprobit", "probit_approx"), "probit"),
    "nloglog": "loglog",
    "cauchy": "cauchit",
}
"""What R, Stata and SPSS call the families and links. VGAM adds `link` to the second."""


def _point_to_our_names(family: object, link: object) -> None:
    """Refuse another program's name for a family or link, such as `sratio("probit")`, with ours."""
    words = re.findall(r"\w+", str(family).lower().rpartition("::")[2])
    ours = _OTHER_LINKS.get(str(link).lower().removesuffix("link"))
    if family not in FAMILIES and words and words[0] in _OTHER_FAMILIES:
        inside = (_OTHER_LINKS.get(word.removesuffix("link")) for word in words[1:])
        ours = next(filter(None, inside), ours)
        if words[0] == "cratio":  # It models going on, where the sequential family models stopping.
            ours = {"cloglog": "loglog", "loglog": "cloglog"}.get(str(ours), ours)
        also = "" if ours in (None, link) else Message(" and {link=name}", name=ours)
        raise refusal(
            "Unknown family {given!r}. For that model write {family=name}{also}.",
            given=family,
            name=_OTHER_FAMILIES[words[0]],
            also=also,
        )
    if ours not in (None, link):
        raise refusal(
            "Unknown link {given!r}. For that link write {link=name}.", given=link, name=ours
        )


def check_names(family: str, link: str, threshold: str) -> None:
    if (
        isinstance(family, str)
        and isinstance(link, str)
        and not (family in FAMILIES and link in LINKS)
    ):
        _point_to_our_names(family, link)
    check_choice("family", family, FAMILIES)
    check_choice("link", link, LINKS)
    check_choice("threshold", threshold, STRUCTURES)


def _check_spacing(form: Form) -> None:
    """Where a category's position matters, codes 1, 2, 4 may or may not have lost a 3."""
    response = form.blueprint.response
    if response.declared or not response.numeric or len(response.levels) < 3:
        return
    steps = np.diff(response.levels.astype(float))
    counted = form.model.family.counts_steps
    if (counted or form.threshold != "flexible") and not np.allclose(
        steps, steps[0], rtol=0.02, atol=0
    ):
        user = f"The {form.family} family uses" if counted else "These thresholds use"
        raise refusal(
            "{words} each category's position, and the codes of {name!r} are unevenly spaced: "
            "{labels}. List every category of the scale with {levels=[...]}, including any that "
            "nobody chose.",
            words=user,
            name=response.name,
            labels=listing(response.labels, most=12),
        )


def check_size(form: Form) -> None:
    """Refuse what the kind of response or link does not support, or what is too large."""
    model, name = form.model, form.blueprint.response.name
    if model.link.shaped and model.random:
        raise OrdfitError(
            f"The {form.link} link fits its shape only without random terms. Choose a link of "
            "fixed shape: cloglog and loglog are the skewed ones."
        )
    unsupported = {
        "random terms": model.random,
        "nominal terms": model.nominal,
        "thresholds by item": form.sets,
        f"the {form.family} family": not model.family.latent,
        f"{form.threshold} thresholds": form.threshold != "flexible",
    }
    if model.continuous and any(unsupported.values()):
        raise OrdfitError(
            f"The response {name!r} has {model.categories:,} different values. Above "
            f"{limits.DISCRETE_CATEGORIES} it is continuous, and cannot have "
            f"{listing((what for what, asked in unsupported.items() if asked), last='or')}. "
            "Round it or cut it into bands."
        )
    if not model.continuous and model.size > limits.COLUMNS:
        raise OrdfitError(
            f"The model has {model.size:,} parameters; the limit is {limits.COLUMNS:,}. "
            f"The thresholds take {model.thresholds.size:,}, and so does each nominal column: "
            "use fewer, or fewer terms."
        )


def _own_categories(design: Design, name: str, flexible: bool) -> tuple[Ints, ...]:
    """Each item's chosen categories. Structured thresholds also keep the empty ones between."""
    items, width = design.blueprint.variables[name].levels, len(design.blueprint.response.levels)
    cells = np.unique(np.asarray(design.matrices.threshold_set) * np.int64(width) + design.y)
    sets = np.split(cells % width, np.flatnonzero(np.diff(cells // width)) + 1)
    if constant := [label(item) for item, own in zip(items, sets, strict=True) if len(own) < 2]:
        raise refusal(
            "With {thresholds_by=name}, each level needs at least two different answers, and there "
            "is only one for {labels}. Leave those rows out.",
            name=name,
            labels=listing(constant),
        )
    return tuple(
        np.array(own if flexible else range(own[0], own[-1] + 1), np.int32) for own in sets
    )


def make_form(
    design: Design, family: str, link: str, threshold: str, keep_empty: bool = False
) -> Form:
    """Flexible thresholds give an empty category probability 0, unless `keep_empty`.

    An item with thresholds of its own has the categories that its answers show.
    """
    response = design.blueprint.response
    chosen = np.flatnonzero(np.bincount(design.y))
    if len(chosen) < 2:
        raise OrdfitError(
            f"The response {response.name!r} is {label(response.levels[chosen[0]])} in every "
            "usable row. A model needs at least two different answers."
        )
    seen = np.arange(len(response.levels)) if keep_empty or threshold != "flexible" else chosen
    sets: tuple[Ints, ...] = ()
    if (name := design.blueprint.thresholds_by) is not None:
        sets = _own_categories(design, name, threshold == "flexible")
        seen = np.unique(np.concatenate(sets))
    form = Form(design.blueprint, family, link, threshold, seen.astype(np.int32), sets)
    check_size(form)
    _check_spacing(form)
    return form
