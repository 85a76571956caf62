"""A mixed model's rows at given random effects, as those of a model without any.

With u known, each entry of Λ is the coefficient of a column z_j u_k. Informations are built on this
view, and `Model.given_effects` says which parameter each of its own is.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.structure import Structure
from ordfit.core.likelihood.cuts import Cuts
from ordfit.core.likelihood.derivatives import location_sums, pull_back
from ordfit.core.likelihood.information import assemble
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE, Model
from ordfit.core.likelihood.rows import Rows


def entries(model: Model, structure: Structure, predictor: int = LOCATION) -> list[tuple[int, int]]:
    """For each estimated entry of a Λ that acts on `predictor`: its j and k in `Structure.z`."""
    return [
        (span.start + j, span.start + k)
        for term, span in zip(model.random, structure.spans, strict=True)
        for j in range(term.width)[term.acting_on(predictor)]
        for k in range(0 if term.correlated else j, j + 1)
    ]


def with_effect_columns(
    model: Model, structure: Structure, rows: Rows, z: Floats, u: Floats
) -> Rows:
    """The rows of `Model.given_effects`, from z and u as (effects per row, rows)."""
    location, scale = (
        np.concatenate([own, *([z[j] * u[k]] for j, k in entries(model, structure, predictor))])
        for predictor, own in ((LOCATION, rows.location), (LOG_SCALE, rows.scale))
    )
    return replace(rows, location=location, scale=scale, random=())


class Moments(NamedTuple):
    """Posterior means for each row. Δ is the distance of its effects from their mode.

    G = D ∂ℓ/∂c, as in `likelihood/workspace.py`, and ΣG is its sum over the slots.
    """

    seconds: Floats
    """(lines, rows): the means of `second_derivatives`."""
    linear: Floats
    """(effects per row, slots, rows): E[G Δ_k]."""
    square: Floats
    """(effects per row, effects per row, rows): E[ΣG Δ_k Δ_l]."""


def has_moments(model: Model, rows: Rows) -> bool:
    """Whether the cuts are linear in each parameter, as `expected_information` needs."""
    return model.random_predictors == 1 and not rows.scaled and not model.continuous


def expected_information(
    model: Model, structure: Structure, joint: Rows, cuts: Cuts, moments: Moments
) -> Floats:
    """The posterior mean of the information that known effects would leave.

    `joint` holds the rows at the mode, and the result is in the parameters of their model.
    """
    wider, z, own = model.given_effects[0], structure.z, entries(model, structure)
    information = np.asarray(assemble(wider, location_sums(wider, joint, moments.seconds)))
    across = np.array([pull_back(wider, joint, cuts, z[j] * moments.linear[k]) for j, k in own])
    information[model.fixed :] += across
    information[:, model.fixed :] += across.T
    products = (z[:, None] * z).reshape(-1, len(joint)) @ moments.square.reshape(-1, len(joint)).T
    j, k = np.transpose(own)
    products = products.reshape((len(z),) * 4)[j[:, None], j, k[:, None], k]
    information[model.fixed :, model.fixed :] -= products
    return information


def in_own_parameters(model: Model, information: Floats) -> Floats:
    """An information of `Model.given_effects`, with zeros for what that leaves out of each Λ."""
    order, whole = model.given_effects[1], np.zeros((model.size, model.size))
    whole[order[:, None], order] = information
    return whole
