"""Rubin's rules: one fit from the fits of several imputed data sets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.estimate import GroupEffects
from ordfit.core.likelihood.model import Model
from ordfit.core.small_sample.freedom import Reference
from ordfit.errors import OrdfitError, caution, refuse_unknown
from ordfit.fitting.api import fit_design
from ordfit.fitting.fit import Fit
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.formulas.blueprint import Blueprint
from ordfit.inference.imputed import F
from ordfit.inference.refits import settled
from ordfit.messages import Message, as_caution
from ordfit.record import reported
from ordfit.record.imputations import dealt
from ordfit.uncertainty import LargeSample, Rubin
from ordfit.uncertainty.ordered import Steps
from ordfit.uncertainty.rubin import between


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledFit(Fit):
    """What `of.pool` returns."""

    uncertainty: Rubin
    members: tuple[LikelihoodFit, ...] = ()
    """Each imputation's fit, in a fixed order of their own. A saved model may lack them."""

    @property
    def imputed(self) -> tuple[LikelihoodFit, ...]:
        return self.members

    @property
    def has_ratio_tests(self) -> bool:
        return bool(self.members) and all(fit.has_ratio_tests for fit in self.members)

    def update(self, formula: str | None = None, **changes: Any) -> "PooledFit":
        """Each imputation's fit with these changes, pooled."""
        if "data" in changes or not self.members:
            raise OrdfitError(
                "A pooled fit is updated from its own imputations, so it takes no data= and a "
                "loaded one cannot be. Fit each imputation, and pool those fits."
            )
        return pool(fit.update(formula, **changes) for fit in self.members)

    @property
    def imputations(self) -> int:
        return self.uncertainty.imputations

    @property
    def _method(self) -> str:
        return f"maximum likelihood, pooled over {self.imputations} imputations by Rubin's rules"

    def _methods_text(self) -> str:
        intervals = self.uncertainty.interval_note(0.95)
        return f"Parameters were estimated by {self._method}. We give {intervals}"

    def _convergence(self) -> tuple[str, bool | None]:
        if not self.members:
            return super()._convergence()
        verdict, concern = max((fit._convergence() for fit in self.members), key=lambda own: own[1])
        return (
            f"In {'one or more imputations' if concern else 'every imputation'}: {verdict}",
            concern,
        )


def _transforms(blueprint: Blueprint) -> tuple[object, ...]:
    """All that a model's columns learnt from its rows."""
    return blueprint.parts, blueprint.constants, blueprint.variables


def _what_must_match(fit: Fit) -> dict[str, object]:
    form, blueprint = fit.form, fit.form.blueprint
    return {
        "formula": (blueprint.parsed, blueprint.scale_offsets),
        "family, link or thresholds": (form.family, form.link, form.threshold),
        "set of chosen categories": form.cut_labels,
        "set of factor levels or coefficients": reported.labels(form),
        "set of groups": [part.levels for part in blueprint.random],
    }


def _check_match(fits: Sequence[Fit]) -> None:
    first, *others = map(_what_must_match, fits)
    for number, own in enumerate(others, 2):
        if what := next((what for what in first if own[what] != first[what]), None):
            raise OrdfitError(
                f"Fits 1 and {number} differ in their {what}, so their parameters do not match. "
                "Fit one model to every imputation, and merge levels that some of them lack."
            )


def _in_terms_of(first: LikelihoodFit, fit: LikelihoodFit, number: int) -> LikelihoodFit:
    """The fit with another's transforms, since `scale(x)` or a spline moves with the data."""
    design, blueprint = fit.fitted_design("pool()"), first.form.blueprint
    if _transforms(design.blueprint) == _transforms(blueprint):
        return replace(fit, form=first.form, design=replace(design, blueprint=blueprint))
    design = replace(design, blueprint=blueprint, matrices=blueprint.encode(design.frame))
    for start in (fit.parameters, None):
        again = fit_design(
            design,
            first.form,
            integrator=fit.diagnosis.integrator,
            robust=fit.sample.robust,
            firth=fit.firth,
            small_sample=fit.small_sample,
            start=start,
        )
        if again.converged:
            break
    if not settled(again):
        raise OrdfitError(
            f"Fit {number} did not converge with another fit's transforms. Transform the "
            "predictors in the data, in the same way for every imputation."
        )
    return again


def _aligned(fit: F) -> F:
    """The fit with each Λ turned into the Cholesky factor of ΛΛᵀ, which is unique."""
    known, model = fit.uncertainty, fit.form.model
    if not isinstance(known, LargeSample):
        raise OrdfitError("pool() needs fits with a covariance: converged, and not bootstrapped.")
    if not model.random:
        return fit
    stacked = np.vstack(
        [fit.parameters, known.released(fit.parameters), known.root.T, known.flat.T]
    )
    for factors in model.covariance_factors(stacked):
        turn, upper = np.linalg.qr(factors[0].T)
        factors[:] = factors @ (turn * np.where(upper.diagonal() < 0, -1.0, 1.0))
    root, flat = np.hsplit(stacked[2:].T, [known.root.shape[1]])
    release = None if known.release is None else stacked[1] - stacked[0]
    known = replace(known, root=root, flat=flat, release=release)
    return replace(fit, parameters=stacked[0], uncertainty=known)


def _in_order(model: Model, mean: Floats, free: Floats, root: Floats) -> Floats:
    """The mean estimates, unless imputations differ in the direction of a monotonic effect.

    Its steps are then the ordered ones nearest to those that are `free` of the order, and the other
    parameters follow their regression on them.
    """
    for places in map(model.steps_of, model.monotonic):
        if mean[places].min() < 0 < mean[places].max():
            steps = Steps(free[places], root[places], [len(places)], Reference()).ordered
            if np.isfinite(steps).all():
                mean = (
                    mean
                    + np.nan_to_num(root) @ np.linalg.lstsq(root[places], steps - mean[places])[0]
                )
                mean[places] = steps
    return mean


def _pooled_effects(effects: Sequence[GroupEffects]) -> GroupEffects:
    estimates, errors = np.array(effects).swapaxes(0, 1)
    variance = (errors**2).mean(axis=0) + (between(estimates) ** 2).sum(axis=0)
    return GroupEffects(estimates.mean(axis=0), np.sqrt(variance))


def pool_estimates(fits: Sequence[Fit]) -> PooledFit:
    """Rubin's rules for the parameters alone, of fits that share their transforms."""
    aligned: list[Any] = [_aligned(fit) for fit in fits]
    vectors, within = [fit.parameters for fit in aligned], [fit.uncertainty for fit in aligned]
    free = np.array([known.released(own) for known, own in zip(within, vectors, strict=True)])
    known, model = Rubin.of(free, within), fits[0].form.model
    pooled = _in_order(model, np.mean(vectors, axis=0), free.mean(axis=0), known.root)
    with np.errstate(invalid="ignore"):
        estimability = np.sum([fit.estimability for fit in fits], axis=0)
    return PooledFit(
        form=fits[0].form,
        parameters=pooled,
        estimability=estimability,
        uncertainty=replace(known, release=free.mean(axis=0) - pooled if model.monotonic else None),
    )


def pool(*fits: LikelihoodFit | Iterable[LikelihoodFit], **unknown: object) -> PooledFit:
    """Combine fits of one model to several imputed data sets, given singly or as a list."""
    refuse_unknown(pool, unknown)
    given = list(fits[0] if len(fits) == 1 and isinstance(fits[0], Iterable) else fits)
    each = [fit for fit in given if isinstance(fit, LikelihoodFit)]
    if len(each) < max(len(given), 2):
        raise OrdfitError("pool() takes two or more fits from of.fit, one for each imputation.")
    _check_match(each)
    ranked = sorted(enumerate(each, 1), key=lambda pair: (pair[1].loglik, *pair[1].parameters))
    first, count = ranked[len(each) // 2][1], len(each)
    each = [_aligned(_in_terms_of(first, fit, number)) for number, fit in ranked]
    messages = [message for fit in each for message in map(as_caution, fit.cautions)]
    cautions = [
        Message(
            "In {count} of {total} imputations: {caution}",
            count=messages.count(m),
            total=count,
            code=m.code,
            caution=m,
        )
        for m in dict.fromkeys(messages)
    ]
    if all(np.array_equal(fit.parameters, each[0].parameters) for fit in each):
        cautions.append(
            Message(
                "All the fits are the same. Check that each used its own imputation.",
                code="same_fits",
            )
        )
        caution(cautions[-1])
    return replace(
        pool_estimates(each),
        members=tuple(each),
        effects=tuple(map(_pooled_effects, zip(*(fit.effects for fit in each), strict=True))),
        sample=replace(first.sample, counts=np.mean([fit.sample.counts for fit in each], axis=0)),
        design=dealt([fit.fitted_design("pool()") for fit in each]),
        small_sample=first.small_sample,
        cautions=tuple(cautions),
    )
