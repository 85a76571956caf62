"""A model without its estimates: the blueprint's labels joined to the likelihood's model."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ordfit import limits
from ordfit.arrays import Floats, Ints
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

    @cached_property
    def model(self) -> Model:
        blueprint, gaps, family = self.blueprint, np.diff(self.seen), FAMILIES[self.family]
        return Model(
            family,
            LINKS[self.link],
            Thresholds(self.threshold, len(self.seen) - 1),
            blueprint.nominal.width,
            blueprint.location.width,
            blueprint.scale.width,
            tuple(RandomTerm(p.width, p.correlated, p.on_scale) for p in blueprint.random),
            tuple(gaps.tolist()) if family.counts_steps and gaps.max() > 1 else (),
            monotonic_columns(blueprint.location),
        )

    @cached_property
    def cut_labels(self) -> tuple[str, ...]:
        """`1|2`, `2|4`, …"""
        labels = self.blueprint.response.labels
        return tuple(f"{labels[low]}|{labels[high]}" for low, high in pairwise(self.seen.tolist()))

    @property
    def threshold_labels(self) -> tuple[str, ...]:
        """The names of the thresholds' free parameters."""
        return self.cut_labels if self.threshold == "flexible" else self.model.thresholds.names

    def rows(
        self, matrices: Matrices, y: Ints | None = None, weights: Floats | None = None
    ) -> Rows:
        """Arrays for the likelihood. `y` holds positions among the response's levels."""
        count = matrices.location.shape[1]
        if y is None:
            y = np.zeros(count, dtype=np.int32)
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
            f"Each nominal column takes {model.thresholds.size}: use fewer, or fewer terms."
        )


def make_form(
    design: Design, family: str, link: str, threshold: str, keep_empty: bool = False
) -> Form:
    """Flexible thresholds give an empty category probability 0, unless `keep_empty`."""
    response = design.blueprint.response
    chosen = np.flatnonzero(np.bincount(design.y))
    if len(chosen) < 2:
        raise OrdfitError(
            f"The response {response.name!r} is {label(response.levels[chosen[0]])} in every "
            "usable row. A model needs at least two different answers."
        )
    seen = np.arange(len(response.levels)) if keep_empty or threshold != "flexible" else chosen
    form = Form(design.blueprint, family, link, threshold, seen.astype(np.int32))
    check_size(form)
    _check_spacing(form)
    return form
