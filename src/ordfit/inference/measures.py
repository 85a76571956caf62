"""Single figures for a fit: how much it explains, and how far its terms overlap."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ordfit.core.likelihood.rows import Rows
from ordfit.errors import OrdfitError, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.inference.imputed import each_fit
from ordfit.inference.refits import PARTS, Setup, term_name
from ordfit.record.naming import with_vocabulary
from ordfit.record.variance import (
    error_variance,
    fixed_variance,
    group_variances,
    location_covariance,
    why_no_latent_scale,
)
from ordfit.render.tables import Table


def _from_likelihood(fit: LikelihoodFit, rows: Rows) -> dict[str, float]:
    bare = Setup.of(fit, rows)
    for part in PARTS:
        bare = bare.splice(part, slice(0, len(getattr(rows, part))))
    null = bare.fit(warm=False)
    if null is None:
        raise OrdfitError("There is no R², since the model without predictors did not converge.")
    cox_snell = -np.expm1(2 * (null.loglik - fit.loglik) / fit.nobs)
    return {
        "McFadden": 1 - fit.loglik / null.loglik,
        "McFadden, adjusted": 1 - (fit.loglik - (fit.df - null.df)) / null.loglik,
        "Cox-Snell": cox_snell,
        "Nagelkerke": cox_snell / -np.expm1(2 * null.loglik / fit.nobs),
    }


def _from_latent_scale(fit: Fit, rows: Rows) -> dict[str, float]:
    model, vectors = fit.form.model, fit.parameters[None]
    (fixed,) = fixed_variance(model, location_covariance(rows), vectors)
    groups = group_variances(fit, vectors).sum()
    total = fixed + groups + error_variance(fit, vectors)[0]
    if not model.random:
        return {"McKelvey-Zavoina": fixed / total}
    return {"marginal": fixed / total, "conditional": (fixed + groups) / total}


@with_vocabulary
def r_squared(fit: Fit, **unknown: object) -> Table:
    """Pseudo-R² measures: from the likelihood, and as shares of the latent variance."""
    refuse_unknown(r_squared, unknown)
    check_fit("r_squared", fit)
    if fit.imputed:
        each = [r_squared(own) for own in fit.imputed]
        whole = pd.concat([table.frame for table in each]).groupby("term", sort=False)
        frame = whole.filter(lambda own: len(own) == len(each)).groupby("term", sort=False).mean()
        notes = [*min(each, key=lambda table: len(table.frame)).notes]
        notes.append(f"Each is the mean over {len(each)} imputations.")
        return replace(each[0], frame=frame.reset_index(), notes=tuple(notes))
    form, rows = fit.form, fit.fitted_rows("r_squared()")
    measures: dict[str, float] = {}
    notes = []
    if isinstance(fit, LikelihoodFit) and not fit.firth:
        measures |= _from_likelihood(fit, rows)
        kept = " and the same random terms" if form.model.random else ""
        notes.append(f"The first four compare with the model that has only thresholds{kept}.")
    reason = why_no_latent_scale(form)
    if form.model.link.fixed_variance is None:
        reason = f"the {form.link} link's latent error has no fixed variance"
    elif np.isinf(fit.estimability).any():
        reason = "an estimate is infinite"
    if reason and not measures:
        raise OrdfitError(f"There is no R² without a maximised likelihood, since {reason}.")
    if reason:
        notes.append(f"There is no share of the latent variance: {reason}.")
    else:
        measures |= _from_latent_scale(fit, rows)
        notes.append(
            "marginal is the fixed terms' share of the latent variance; conditional adds the "
            "random terms' share."
            if form.model.random
            else "McKelvey-Zavoina is the predictors' share of the latent variance."
        )
    frame = pd.DataFrame({"term": list(measures), "estimate": list(measures.values())})
    return Table(frame, "Pseudo-R²", tuple(notes), headings={"term": "measure"})


def _inflations(fit: Fit, name: str) -> list[tuple[str, int, float]]:
    """Fox and Monette's generalised VIF: det R₁₁ · det (R⁻¹)₁₁, for the correlations R."""
    part = getattr(fit.form.blueprint, name)
    root = fit._held.root_of(fit._block_joint(name))
    root = np.where(fit.estimability[fit.form.model.blocks[name], None] == 0, root, np.nan)
    errors = np.linalg.norm(root, axis=1)
    known = errors > 0
    unit = root / np.where(known, errors, np.nan)[:, None]
    dual = np.full(root.shape, np.nan)
    dual[known] = np.linalg.pinv(unit[known], rcond=0).T
    found = []
    for term, span in zip(part.terms, part.spans, strict=True):
        vif = np.inf
        if known[span].all():
            vif = np.exp(sum(np.linalg.slogdet(m[span] @ m[span].T)[1] for m in (unit, dual)))
        found.append((term_name(name, term), span.stop - span.start, vif))
    return found


@with_vocabulary
def collinearity(fit: Fit, **unknown: object) -> Table:
    """Variance inflation of each term, from the covariance of the slopes without the thresholds."""
    refuse_unknown(collinearity, unknown)
    check_fit("collinearity", fit)
    if np.isnan(fit._whole_root).all():
        raise OrdfitError("Collinearity is judged from standard errors, and this model has none.")
    parts = [name for name in ("location", "scale") if getattr(fit.form.blueprint, name).width]
    records = [one for own in each_fit(fit) for name in parts for one in _inflations(own, name)]
    frame = pd.DataFrame(records, columns=["term", "df", "vif"])
    if fit.imputed:
        frame = frame.groupby(["term", "df"], sort=False).mean().reset_index()
    frame["se_factor"] = frame["vif"] ** (0.5 / frame["df"])
    notes = ["se_factor, vif^(1 / (2 df)), is how much the other terms widen a term's errors."]
    notes += [f"Each vif is the mean over {len(fit.imputed)} imputations."] * bool(fit.imputed)
    if any(len(term.factors) > 1 for term in fit.form.blueprint.location.terms):
        notes.append("Interactions inflate these figures unless their predictors are centred.")
    if (frame["vif"] == np.inf).any():
        notes.append("An infinite one belongs to a term with a column that has no finite estimate.")
    return Table(frame, "Collinearity", tuple(notes))
