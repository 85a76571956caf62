"""Rubin's rules: one fit from the fits of several imputed data sets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.estimation.estimate import GroupEffects
from ordfit.core.estimation.uncertainty import Covariance
from ordfit.errors import OrdfitError, caution, check_choice, refuse_unknown
from ordfit.fitting.api import fit_design
from ordfit.fitting.fit import Fit
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.formulas import Matrices
from ordfit.inference.refits import settled
from ordfit.record import reported
from ordfit.record.tidy import wald_limits

_MOST_FREEDOM = 1e9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledFit(Fit):
    """What `of.pool` returns. Its covariance's last `imputations` directions lie between them."""

    imputations: int

    @cached_property
    def _missing_share(self) -> Floats:
        """The share of each variance that is due to the missing values."""
        squares = self._whole_root**2
        share: Floats = squares[:, -self.imputations :].sum(axis=1) / squares.sum(axis=1).clip(
            1e-300
        )
        return share

    @cached_property
    def _freedom(self) -> Floats:
        return (self.imputations - 1) / np.maximum(self._missing_share**2, 1 / _MOST_FREEDOM)

    def term_freedom(self, parts: Sequence[str]) -> list[float]:
        """For each term of these parts, the least of its coefficients' degrees of freedom."""
        found = []
        for name in parts:
            part = getattr(self.form.blueprint, name)
            own = self._freedom[[label.part == name for label in self._labels]]
            by_column = own.reshape(part.width, -1)
            found += [float(np.fmin.reduce(by_column[span], axis=None)) for span in part.spans]
        return found

    def _limits(self, interval: str | None, tail: float) -> Floats:
        check_choice("interval", interval or "wald", ("wald",))
        errors, critical = np.linalg.norm(self._root, axis=1), -special.stdtrit(self._freedom, tail)
        return wald_limits(self._labels, self._estimates, errors, critical.astype(float))

    def tidy(self, interval: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """With t tests on Rubin's `df`, and `fmi`, the fraction of missing information."""
        table, df, share = super().tidy(interval, level), self._freedom, self._missing_share
        table["p_value"] = 2 * special.stdtr(df, -np.abs(table["statistic"].to_numpy()))
        exact = df >= (self.imputations - 1) * _MOST_FREEDOM * 0.999
        table = table.assign(df=np.where(exact, np.inf, df), fmi=share + (1 - share) * 2 / (df + 3))
        table.loc[~np.isfinite(self._estimates), ["df", "fmi"]] = np.nan
        return table

    def _method(self) -> tuple[list[tuple[str, str]], list[str]]:
        method = f"maximum likelihood, pooled over {self.imputations} imputations by Rubin's rules"
        note = (
            "Tests and intervals here use t with Rubin's df; fmi is the fraction of missing "
            "information. Counts, and averages over rows, use the first imputation's rows."
        )
        return [("Method", method)], [note]


def _arrays(matrices: Matrices) -> list[Floats]:
    offset = [] if matrices.offset is None else [matrices.offset]
    effects = (columns.z for columns in matrices.random)
    return [matrices.location, matrices.scale, matrices.nominal, *offset, *effects]


def _outline(fit: Fit) -> dict[str, object]:
    form, blueprint = fit.form, fit.form.blueprint
    return {
        "formula": blueprint.parsed,
        "family, link or thresholds": (form.family, form.link, form.threshold),
        "set of chosen categories": form.cut_labels,
        "set of factor levels or coefficients": reported.labels(form),
        "set of groups": [part.levels for part in blueprint.random],
    }


def _in_terms_of(first: LikelihoodFit, fit: LikelihoodFit, number: int) -> LikelihoodFit:
    """The fit with the first one's transforms, since `scale(x)` or a spline moves with the data."""
    for (what, wanted), found in zip(_outline(first).items(), _outline(fit).values(), strict=True):
        if found != wanted:
            raise OrdfitError(
                f"Fits 1 and {number} differ in their {what}, so their parameters do not match. "
                "Fit one model to every imputation, and merge levels that some of them lack."
            )
    design, blueprint = fit.fitted_design("pool()"), first.form.blueprint
    matrices = blueprint.encode(design.frame)
    if all(map(np.array_equal, _arrays(matrices), _arrays(design.matrices))):
        return fit
    design = replace(design, blueprint=blueprint, matrices=matrices)
    robust = fit.sample is not None and fit.sample.robust
    for start in (fit.parameters, None):
        again = fit_design(
            design,
            first.form,
            integrator=fit.diagnosis.integrator,
            robust=robust,
            firth=fit.firth,
            start=start,
        )
        if again.converged:
            break
    if not settled(again):
        raise OrdfitError(
            f"Fit {number} did not converge with the first fit's transforms. Transform the "
            "predictors in the data, in the same way for every imputation."
        )
    return again


def _aligned(fit: Fit) -> tuple[Floats, Covariance]:
    """The estimates with each Λ turned into the Cholesky factor of ΛΛᵀ, which is unique."""
    known, model = fit.uncertainty, fit.form.model
    if not isinstance(known, Covariance):
        raise OrdfitError("pool() needs fits with a covariance: converged, and not bootstrapped.")
    stacked = np.column_stack([fit.parameters, known.root, known.flat])
    places = (place.ravel() for place in model.covariance_factors(np.arange(model.size)))
    for factor, place in zip(model.covariance_factors(fit.parameters), places, strict=True):
        turn, upper = np.linalg.qr(factor.T)
        turn *= np.where(upper.diagonal() < 0, -1.0, 1.0)
        turned = np.einsum("jpd,pq->jqd", stacked[place].reshape(*factor.shape, -1), turn)
        stacked[place] = turned.reshape(factor.size, -1)
    root, flat = np.hsplit(stacked[:, 1:], [known.root.shape[1]])
    return stacked[:, 0], Covariance(root, flat, known.band)


def _between(estimates: Floats) -> Floats:
    """Deviations along the first axis, whose squares add up to (1 + 1/m) B."""
    count = len(estimates)
    scaled: Floats = (estimates - estimates.mean(axis=0)) * np.sqrt((1 + 1 / count) / (count - 1))
    return scaled


def _pooled_effects(effects: Sequence[GroupEffects]) -> GroupEffects:
    estimates, errors = np.array(effects).swapaxes(0, 1)
    variance = (errors**2).mean(axis=0) + (_between(estimates) ** 2).sum(axis=0)
    return GroupEffects(estimates.mean(axis=0), np.sqrt(variance))


def pool(*fits: LikelihoodFit | Iterable[LikelihoodFit], **unknown: object) -> PooledFit:
    """Combine fits of one model to several imputed data sets, given singly or as a list."""
    refuse_unknown("pool", unknown, ["fits"])
    given = list(fits[0] if len(fits) == 1 and isinstance(fits[0], Iterable) else fits)
    each = [fit for fit in given if isinstance(fit, LikelihoodFit)]
    if len(each) < max(len(given), 2):
        raise OrdfitError("pool() takes two or more fits from of.fit, one for each imputation.")
    first, count = each[0], len(each)
    each = [_in_terms_of(first, fit, number) for number, fit in enumerate(each, 1)]
    vectors, within = zip(*map(_aligned, each), strict=True)
    estimates = np.array(vectors)
    root = np.hstack([*(known.root / np.sqrt(count) for known in within), _between(estimates).T])
    band = None if within[0].band is None else np.mean([known.band for known in within], axis=0)
    with np.errstate(invalid="ignore"):
        limits = np.sum([fit.limits for fit in each], axis=0)
    messages = [message for fit in each for message in fit.cautions]
    cautions = [
        f"In {messages.count(m)} of {count} imputations: {m}" for m in dict.fromkeys(messages)
    ]
    if (estimates == estimates[0]).all():
        cautions.append("All the fits are the same. Check that each used its own imputation.")
        caution(cautions[-1])
    return PooledFit(
        form=first.form,
        parameters=estimates.mean(axis=0),
        limits=limits,
        uncertainty=Covariance(root, np.hstack([known.flat for known in within]), band),
        effects=tuple(map(_pooled_effects, zip(*(fit.effects for fit in each), strict=True))),
        sample=first.sample,
        design=first.design,
        cautions=tuple(cautions),
        imputations=count,
    )
