"""How the latent variance divides between the groups and the error."""

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.estimation.uncertainty import Covariance, Draws
from ordfit.errors import OrdfitError
from ordfit.record.base import FitRecord
from ordfit.record.form import Form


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
    if form.model.scale:
        return "with scale terms, it differs from row to row"
    if fit.sample is None and any(part.slopes.width for part in form.blueprint.random):
        return (
            "with random slopes it is averaged over the fitted rows, which this model does not hold"
        )
    return why_no_latent_scale(form)


def effect_moments(fit: FitRecord) -> list[Floats]:
    """For each random term, the mean of zzᵀ over the fitted rows."""
    if not any(part.slopes.width for part in fit.form.blueprint.random):
        return [np.ones((1, 1)) for _ in fit.form.model.random]
    if fit.sample is not None and fit.sample.effect_moments:
        return list(fit.sample.effect_moments)
    rows = fit.fitted_rows("The variance due to random slopes")
    return [groups.z * (rows.weights / rows.weights.sum()) @ groups.z.T for groups in rows.random]


def intraclass_correlations(fit: FitRecord, tail: float) -> pd.DataFrame:
    """A term's variance is zᵀΛΛᵀz, averaged over the rows. Intervals are on the logit scale."""
    if reason := why_no_icc(fit):
        raise OrdfitError(f"There is no latent intraclass correlation: {reason}.")
    model, known = fit.form.model, fit.uncertainty
    owners = [part.group for part in fit.form.blueprint.random]
    groups = list(dict.fromkeys(owners))
    draws = known.parameters if isinstance(known, Draws) else np.empty((0, model.size))
    vectors = np.vstack([fit.parameters, draws])
    variances, slopes = (
        np.zeros((len(vectors), len(groups))),
        np.zeros((len(groups), model.size)),
    )
    for owner, moments, place in zip(
        owners, effect_moments(fit), model.covariance_factors(np.arange(model.size)), strict=True
    ):
        factors = vectors[:, place]
        variances[:, groups.index(owner)] += (factors * (moments @ factors)).sum(axis=(1, 2))
        slopes[groups.index(owner), place] = 2 * moments @ factors[0]
    totals = variances.sum(axis=1, keepdims=True) + (model.link.fixed_variance or np.nan)
    shares = variances / totals
    estimate, error = shares[0], np.full(len(groups), np.nan)
    if isinstance(known, Draws):
        estimate = shares[1:].mean(axis=0) if known.source == "posterior" else estimate
        error, limits = (
            shares[1:].std(axis=0, ddof=1),
            np.quantile(shares[1:], [tail, 1 - tail], axis=0),
        )
    else:
        if isinstance(known, Covariance):
            jacobian = (slopes - np.outer(estimate, slopes.sum(axis=0))) / totals[0]
            used = jacobian.any(axis=0)
            root = jacobian[:, used] @ known.root[used]
            error = np.where(estimate > 0, np.linalg.norm(root, axis=1), np.nan)
        reach = special.ndtri([[tail], [1 - tail]]) * error / (estimate * (1 - estimate))
        limits = special.expit(special.logit(estimate) + reach)
    columns = {
        "estimate": estimate,
        "std_error": error,
        "conf_low": limits[0],
        "conf_high": limits[1],
    }
    return pd.DataFrame({"group": groups, **columns})
