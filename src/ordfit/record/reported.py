"""The parameters as users read them: labelled, and with each Λ turned into SDs and correlations.

The steps of a monotonic effect become one coefficient, their average, and a share for each.
"""

from collections.abc import Callable
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model, RandomTerm
from ordfit.formulas.monotonic import monotonic_effects
from ordfit.messages import Message
from ordfit.record.form import Form


class Label(NamedTuple):
    part: str
    term: str

    @property
    def unique(self) -> str:
        """A name that no parameter of another part has."""
        return f"{self.part}({self.term})" if self.part in ("scale", "sd", "corr") else self.term

    @property
    def mention(self) -> Message:
        """`unique` as a field. A cut's name is private, as it holds values of the response."""
        if self.part in ("threshold", "nominal"):
            return Message("{cut}", cut=self.unique)
        return Message("{terms}", terms=self.unique)


def first_reported(model: Model) -> int:
    """Tables leave out a continuous response's thresholds, and begin at this parameter."""
    return model.thresholds.size if model.continuous else 0


def _pairs(term: RandomTerm) -> list[tuple[int, int]]:
    return list(combinations(range(term.width), 2)) if term.correlated else []


def sd_pairs(model: Model) -> NDArray[np.intp]:
    """(correlations, 2): the places of each one's two SDs among all the SDs."""
    firsts = accumulate((term.width for term in model.random), initial=0)
    terms = zip(model.random, firsts, strict=False)
    return np.array(
        [np.add(pair, first) for term, first in terms for pair in _pairs(term)], np.intp
    )


def coefficient_columns(model: Model) -> list[int]:
    """The location column of each coefficient. A monotonic effect has that of its first step."""
    later = {j for effect in model.monotonic for j in effect.columns[1:]}
    return [j for j in range(model.location) if j not in later]


def coefficients(model: Model, location: Floats) -> Floats:
    """The location coefficients, from that block of parameters along the last axis."""
    if not model.monotonic:
        return location
    averaged = location.copy()
    with np.errstate(invalid="ignore"):
        for columns, span in model.monotonic:
            averaged[..., columns[0]] = location[..., list(columns)].sum(axis=-1) / span
    return averaged[..., coefficient_columns(model)]


def coefficient_names(form: Form) -> list[str]:
    """The labels of the location coefficients."""
    part = form.blueprint.location
    effects = {effect.columns[0]: effect.label for effect in monotonic_effects(part)}
    return [effects.get(j, part.columns[j]) for j in coefficient_columns(form.model)]


def monotonic_places(model: Model) -> list[tuple[int, slice]]:
    """For each monotonic effect, the places of its coefficient and its shares among the labels."""
    first, columns = (
        model.blocks["location"].start - first_reported(model),
        coefficient_columns(model),
    )
    ends = accumulate((len(e.columns) for e in model.monotonic), initial=first + len(columns))
    pairs = zip(model.monotonic, pairwise(ends), strict=True)
    return [(first + columns.index(effect.columns[0]), slice(*own)) for effect, own in pairs]


def _fixed(model: Model, along: Floats, shares: Callable[[list[int]], Floats]) -> Floats:
    """The fixed labels' figures from the parameters', both along the last axis.

    `shares` gives those of one effect's shares, from the places of its steps.
    """
    first, block = first_reported(model), model.blocks["location"]
    if not model.monotonic:
        return along[..., first : model.fixed]
    with np.errstate(all="ignore"):
        own = [shares(model.steps_of(effect)) for effect in model.monotonic]
    before, after = along[..., first : block.start], along[..., block.stop : model.fixed]
    return np.concatenate([before, coefficients(model, along[..., block]), *own, after], axis=-1)


def parameter_labels(form: Form) -> list[Label]:
    """One label for each fixed parameter from `first_reported` on.

    A monotonic effect's first step has the label of its coefficient, and the others their shares'.
    """
    every = labels(form)
    before = [label for label in every if label.part in ("threshold", "nominal")]
    after = [label for label in every if label.part in ("scale", "link")]
    names = dict(zip(coefficient_columns(form.model), coefficient_names(form), strict=True))
    steps = enumerate(form.blueprint.location.columns)
    location = (Label("location", names[j]) if j in names else Label("share", s) for j, s in steps)
    return [*before, *location, *after]


def labels(form: Form) -> list[Label]:
    """Thresholds, nominal, location, shares, scale, shape, then SDs and correlations by term."""
    blueprint, model = form.blueprint, form.model
    cuts = () if model.continuous else form.threshold_labels
    found = [Label("threshold", cut) for cut in cuts]
    found += [Label("nominal", f"{n} @ {cut}") for n in blueprint.nominal.columns for cut in cuts]
    found += [Label("location", name) for name in coefficient_names(form)]
    steps = (j for effect in model.monotonic for j in effect.columns)
    found += [Label("share", blueprint.location.columns[j]) for j in steps]
    found += [Label("scale", column) for column in blueprint.scale.columns]
    found += [Label("link", "lambda")] * model.link.shaped
    for part, term in zip(blueprint.random, model.random, strict=True):
        names = part.columns
        found += [Label("sd", f"{name} | {part.group}") for name in names]
        found += [Label("corr", f"{names[j]}, {names[k]} | {part.group}") for j, k in _pairs(term)]
    return found


def values(model: Model, parameters: Floats) -> Floats:
    """The value of each label, for parameters along the last axis."""

    def shares(steps: list[int]) -> Floats:
        own = parameters[..., steps]
        return np.asarray(own / own.sum(axis=-1, keepdims=True) + 0.0)  # The sum turns −0 into 0.

    pieces = [_fixed(model, parameters, shares)]
    for term, factor in zip(model.random, model.covariance_factors(parameters), strict=True):
        sd = np.linalg.norm(factor, axis=-1, keepdims=True)
        unit = factor / np.where(sd > 0, sd, np.nan)
        pieces.append(sd[..., 0])
        for j, k in _pairs(term):
            correlation = (unit[..., j, :] * unit[..., k, :]).sum(axis=-1, keepdims=True)
            pieces.append(np.where(abs(correlation) > 1 - 1e-12, np.sign(correlation), correlation))
    return np.concatenate(pieces, axis=-1)


def derivatives(model: Model, parameters: Floats, directions: Floats) -> Floats:
    """The Jacobian of `values` times (parameters, directions); NaN for a value on its boundary."""

    def shares(steps: list[int]) -> Floats:
        total, moved = parameters[steps].sum(), directions[steps].T
        return np.asarray((moved - np.outer(moved.sum(axis=1), parameters[steps] / total)) / total)

    pieces = [_fixed(model, directions.T, shares).T]
    factors = map(model.covariance_factors, (parameters, directions.T))
    for term, factor, moved in zip(model.random, *factors, strict=True):
        sd = np.linalg.norm(factor, axis=1)
        sd[sd == 0] = np.nan
        unit = factor / sd[:, None]
        along = np.einsum("jp,dkp->jkd", unit, moved)
        pieces.append(along.diagonal().T)
        for j, k in _pairs(term):
            rho = unit[j] @ unit[k]
            turn = (along[k, j] - rho * along[j, j]) / sd[j] + (
                along[j, k] - rho * along[k, k]
            ) / sd[k]
            pieces.append(turn[None] * (1.0 if abs(rho) <= 1 - 1e-12 else np.nan))
    return np.vstack(pieces)


def estimability(model: Model, marks: Floats) -> Floats:
    """Each label's estimability (0, ±∞ or NaN), from each parameter's."""
    pieces = [_fixed(model, marks, lambda j: np.full(len(j), np.nan if marks[j].any() else 0.0))]
    for term, factor in zip(model.random, model.covariance_factors(marks), strict=True):
        sd = np.where(factor.any(axis=1), np.nan, 0.0)
        pieces += [sd, np.array([sd[j] + sd[k] for j, k in _pairs(term)])]
    return np.concatenate(pieces)
