"""A mixed model's rows at given random effects, as those of a model without any.

With u known, each entry of Λ is the coefficient of a column z_j u_k. Informations are built on this
view, and `Model.given_effects` says which parameter each of its own is.
"""

from dataclasses import replace

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.structure import Structure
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


def in_own_parameters(model: Model, information: Floats) -> Floats:
    """An information of `Model.given_effects`, with zeros for what that leaves out of each Λ."""
    order, whole = model.given_effects[1], np.zeros((model.size, model.size))
    whole[order[:, None], order] = information
    return whole
