"""The parameters as users read them: labelled, and with each Λ turned into SDs and correlations."""

from itertools import accumulate, combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model, RandomTerm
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


def labels(form: Form) -> list[Label]:
    """Thresholds, nominal, location, scale and shape, then each term's SDs and correlations."""
    blueprint, model = form.blueprint, form.model
    cuts = () if model.continuous else form.threshold_labels
    found = [Label("threshold", cut) for cut in cuts]
    found += [Label("nominal", f"{n} @ {cut}") for n in blueprint.nominal.columns for cut in cuts]
    found += [Label("location", column) for column in blueprint.location.columns]
    found += [Label("scale", column) for column in blueprint.scale.columns]
    found += [Label("link", "lambda")] * model.link.shaped
    for part, term in zip(blueprint.random, model.random, strict=True):
        names = part.columns
        found += [Label("sd", f"{name} | {part.group}") for name in names]
        found += [Label("corr", f"{names[j]}, {names[k]} | {part.group}") for j, k in _pairs(term)]
    return found


def values(model: Model, parameters: Floats) -> Floats:
    """The value of each label, for parameters along the last axis."""
    pieces = [parameters[..., first_reported(model) : model.fixed]]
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
    pieces = [directions[first_reported(model) : model.fixed]]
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
    pieces = [marks[first_reported(model) : model.fixed]]
    for term, factor in zip(model.random, model.covariance_factors(marks), strict=True):
        sd = np.where(factor.any(axis=1), np.nan, 0.0)
        pieces += [sd, np.array([sd[j] + sd[k] for j, k in _pairs(term)])]
    return np.concatenate(pieces)
