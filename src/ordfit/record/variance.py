"""How the latent variance divides between the fixed terms, the groups and the error.

Each part is averaged over the fitted rows, and is an analytic function of (vectors, parameters).
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Bools, Floats
from ordfit.core.likelihood.links import SHAPE_STEP
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE, Model
from ordfit.core.likelihood.rows import Rows
from ordfit.errors import OrdfitError
from ordfit.record.base import FitRecord
from ordfit.record.form import Form
from ordfit.record.spreads import variance_sums
from ordfit.uncertainty import PROBABILITY, Figures
from ordfit.uncertainty.base import ParameterFunction


def why_no_latent_scale(form: Form) -> str | None:
    """The reason that the model has no single latent variable, if it has none."""
    if not form.model.family.latent:
        return f"the {form.family} family has no single latent scale"
    return (
        "with nominal terms, each cut has a latent scale of its own" if form.model.nominal else None
    )


def why_no_icc(fit: FitRecord) -> str | None:
    form = fit.form
    if not form.model.random:
        return "the model has no random terms"
    if form.model.link.fixed_variance is None:
        return f"the {form.link} link's latent error has no variance"
    if form.model.random_predictors > 1:
        return "with a random scale, the error's variance differs from group to group"
    if form.blueprint.scaled:
        return "with scale terms, it differs from row to row"
    described = fit.design is not None or fit.sample.effect_moments
    if not described and any(part.has_slopes for part in form.blueprint.random):
        return (
            "with random slopes it is averaged over the fitted rows, which this model does not hold"
        )
    return why_no_latent_scale(form)


def effect_moments(fit: FitRecord) -> list[Floats]:
    """For each random term, the mean of zzᵀ over the fitted rows."""
    if not any(part.has_slopes for part in fit.form.blueprint.random):
        return [np.ones((term.width,) * 2) for term in fit.form.model.random]
    if fit.sample.effect_moments:
        return list(fit.sample.effect_moments)
    rows = fit.stacked.fitted_rows("The variance due to random slopes")
    return [groups.z * (rows.weights / rows.weights.sum()) @ groups.z.T for groups in rows.random]


def location_covariance(rows: Rows) -> Floats:
    """Of the location columns and then any offset, over the weighted rows."""
    x = rows.location if rows.offset is None else np.vstack([rows.location, rows.offset])
    centred = x - np.average(x, axis=1, weights=rows.weights)[:, None]
    return np.asarray(centred * (rows.weights / rows.weights.sum()) @ centred.T)


def fixed_variance(model: Model, covariance: Floats, vectors: Any) -> Any:
    """(vectors,): the variance of x·β + offset, from `location_covariance`."""
    ones = np.ones((len(vectors), len(covariance) - model.location))
    beta = np.hstack([vectors[:, model.blocks["location"]], ones])
    return ((beta @ covariance) * beta).sum(axis=1)


def group_variances(fit: FitRecord, vectors: Any) -> Any:
    """(vectors, random terms): zᵀΛΛᵀz over the effects that act on the location."""
    model = fit.form.model
    variances = np.zeros((len(vectors), len(model.random)), vectors.dtype)
    terms = zip(model.random, effect_moments(fit), model.covariance_factors(vectors), strict=True)
    for t, (term, moments, factor) in enumerate(terms):
        own = term.predictors == LOCATION
        moved = moments[np.ix_(own, own)] @ factor[:, own]
        variances[:, t] = (factor[:, own] * moved).sum(axis=(1, 2))
    return variances


def _link_variance(model: Model, vectors: Any) -> Any:
    link = model.link
    if not link.shaped or link.variance is None:
        return np.full(len(vectors), link.fixed_variance or np.nan)
    shapes = vectors[:, model.blocks["shape"].start]
    if not np.iscomplexobj(shapes):
        return link.variance(shapes)
    low, high = link.variance(np.array(link.shapes_around(shapes[0].real)))
    return link.variance(shapes.real) + 1j * shapes.imag * (high - low) / (2 * SHAPE_STEP)


def error_variance(fit: FitRecord, vectors: Any) -> Any:
    """(vectors,): the link's variance times the mean squared scale, E exp(2 s·ζ + 2 w·b)."""
    model = fit.form.model
    if not fit.form.blueprint.scaled:
        return _link_variance(model, vectors)
    rows, squares = fit.stacked.fitted_rows("The latent variance"), []
    for vector in vectors:
        exponent = vector[model.blocks["scale"]] @ rows.scale
        exponent = exponent if rows.scale_offset is None else exponent + rows.scale_offset
        factors = model.covariance_factors(vector)
        for term, groups, factor in zip(model.random, rows.random, factors, strict=True):
            if (own := term.predictors == LOG_SCALE).any():
                exponent = exponent + ((factor[own].T @ groups.z[own]) ** 2).sum(axis=0)
        squares.append(np.average(np.exp(2 * exponent), weights=rows.weights))
    return _link_variance(model, vectors) * np.array(squares)


def _by_likelihood(fit: FitRecord, owned: Bools, shares: Figures, tail: float) -> Figures:
    """The shares' intervals from those of their variances. `owned` is (random terms, factors)."""
    model, weights = fit.form.model, np.zeros((owned.shape[1], len(fit.parameters)))
    pieces = zip(model.covariance_factors(weights), owned, effect_moments(fit), strict=True)
    for own, factor, moments in pieces:
        own[factor] = moments
    of_factors = partial(variance_sums, model, fit.parameters, fit._held, weights)
    if (alone := of_factors()) is None:
        return {}
    rest = alone.estimate.sum() - alone.estimate + error_variance(fit, fit.parameters[None])
    # The odds of a share are its variance over the rest, whose error counts toward their own.
    jointly = of_factors(shares["std_error"] * rest / (1 - shares["estimate"]) ** 2) or alone
    ends, own_low = jointly.limits(tail), alone.limits(tail)[0]
    ends[0] = np.where(ends[0] * own_low > 0, ends[0], own_low)
    low, high = ends / (ends + rest)
    return {"conf_low": low, "conf_high": high, "df": jointly.df}


def intraclass_correlations(fit: FitRecord, tail: float) -> pd.DataFrame:
    """Each grouping factor's share of the variance of the groups and the error together."""
    if reason := why_no_icc(fit):
        raise OrdfitError(f"There is no latent intraclass correlation: {reason}.")
    owners, known = [part.group for part in fit.form.blueprint.random], fit._held
    groups = list(dict.fromkeys(owners))

    def shares(vectors: Any) -> Any:
        variances = group_variances(fit, vectors) @ (np.array(owners)[:, None] == groups)
        return variances / (variances.sum(axis=1) + error_variance(fit, vectors))[:, None]

    joint = known.apply(shares, known.propagate(fit.parameters, ParameterFunction()))
    figures = known.summarise(joint, PROBABILITY, tail)
    figures |= _by_likelihood(fit, np.array(owners)[:, None] == groups, figures, tail)
    return pd.DataFrame({"group": groups, **figures})
