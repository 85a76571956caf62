"""`of.fit`, and R's names for it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

from ordfit import limits
from ordfit.arrays import Floats
from ordfit.core.estimation.estimate import estimate
from ordfit.core.estimation.problem import prepare
from ordfit.core.integration.integrators import Integrator, with_nodes
from ordfit.data.arguments import check_flag
from ordfit.errors import OrdfitError, caution, refusal, refuse_unknown
from ordfit.fitting.cautions import (
    design_cautions,
    estimate_cautions,
    freedom_cautions,
    sample_cautions,
)
from ordfit.fitting.items import check_items, item_cautions, without_sequels
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.fitting.refusals import check_freedom, check_group_weights, check_identified
from ordfit.formulas import Design, build_design
from ordfit.formulas.origin import Call, kept_options
from ordfit.formulas.survey import SurveyOptions
from ordfit.record.absorption import estimability_of
from ordfit.record.form import Form, check_names, make_form
from ordfit.record.sample import adjustable, describe_sample, sampling_units, weighted_rows
from ordfit.runtime.progress import progress
from ordfit.runtime.threads import serial_blas
from ordfit.uncertainty import from_covariance

_SLOW_ROWS = 2_000_000
"""With more rows times random terms, a fit's first step takes seconds."""


def fit(
    formula: str,
    data: object,
    *,
    family: str = "cumulative",
    link: str = "logit",
    threshold: str = "flexible",
    thresholds_by: str | None = None,
    scale: str | None = None,
    nominal: str | None = None,
    levels: Iterable[object] | None = None,
    reverse: bool = False,
    subset: object = None,
    weights: object = None,
    sampling_weights: object = None,
    cluster: object = None,
    strata: object = None,
    fpc: object = None,
    replicate_weights: str | Iterable[str] | None = None,
    replicates: str | tuple[str, float] | None = None,
    group_weights: Mapping[str, object] | None = None,
    weight_scaling: str = "size",
    robust: bool = False,
    contrasts: str | Mapping[str, object] | None = None,
    nagq: int | Literal["auto"] = "auto",
    firth: bool = False,
    small_sample: bool = True,
    **unknown: object,
) -> LikelihoodFit:
    """Fit an ordinal model by maximum likelihood.

    Args:
        formula: as in R and lme4, such as `"rating ~ temp * contact + (1 | judge)"`.
        data: a pandas or polars frame.
        family: "cumulative", "sequential" or "adjacent".
        link: "logit", "probit", "cloglog", "loglog" or "cauchit"; without random terms also
            "aranda-ordaz" and "log-gamma", whose shape is fitted.
        threshold: "flexible", "equidistant", "symmetric" or "symmetric2".
        thresholds_by: a column, such as "item", whose levels each have their own thresholds over
            their own categories.
        scale: a one-sided formula for the log of the latent spread, such as `"~ group"`.
            A number that does not span 0, such as a year, is centred at its mean. It may hold
            `offset()` and random terms; `(1 | p | person)` in both formulas correlates the two.
        nominal: a one-sided formula of terms whose effects differ from cut to cut.
        levels: the response's categories from lowest to highest.
        reverse: turn the response's order around.
        subset: the rows to fit, as a condition such as `"age >= 18 & wave == 'b'"` or a mask.
            The others stay in a survey's design.
        weights: whole frequencies, as a column's name or one value for each row.
        sampling_weights: a survey's inverse probabilities of selection. Errors are then robust.
        cluster: rows that are not independent. Errors are then cluster-robust.
        strata: a survey's strata. Errors are then robust.
        fpc: each stratum's number of clusters in the population.
        replicate_weights: the columns of a survey's replicates: a list, or a pattern like `"rep*"`.
        replicates: how those were made: "brr", "fay", "jk1", "jk2" or "bootstrap". Fay's
            coefficient is 0.5 unless given, as in `("fay", 0.3)`.
        group_weights: the groups' own sampling weights, such as `{"school": "school_weight"}`.
            `sampling_weights` then hold within groups.
        weight_scaling: within each group those sum to its rows ("size"), to its effective size
            ("effective"), or stay as they are ("none").
        robust: use sandwich errors although no design is given.
        contrasts: how factors are coded: a name such as "sum", or a dict by variable.
        nagq: quadrature nodes for each random effect. 1 is the Laplace approximation, and "auto"
            integrates accurately: by quadrature where that is practical, else by propagation.
        firth: reduce the bias, which also keeps estimates finite under separation.
        small_sample: with random terms, clusters or a survey's design, use errors and t and F tests
            that hold their level when groups are few. False gives z tests and errors as R does.
    """
    call = Call(fit, kept_options(locals()))
    refuse_unknown(fit, unknown)
    check_names(family, link, threshold)
    integrator = _integrator(nagq)
    for name, flag in (("robust", robust), ("firth", firth), ("small_sample", small_sample)):
        check_flag(name, flag)
    columns = call.options["replicate_weights"]
    design = build_design(
        formula,
        data,
        scale=scale,
        nominal=nominal,
        levels=call.options["levels"],
        reverse=reverse,
        subset=subset,
        weights=weights,
        sampling_weights=sampling_weights,
        cluster=cluster,
        strata=strata,
        survey=SurveyOptions(fpc, columns, replicates, group_weights, weight_scaling),
        contrasts=contrasts,
        threshold=threshold,
        thresholds_by=thresholds_by,
    )
    design = replace(design, call=call)
    form = make_form(design, family, link, threshold)
    result = fit_design(
        design,
        form,
        integrator=integrator,
        robust=robust,
        firth=firth,
        small_sample=bool(small_sample),
    )
    for message in result.cautions:
        caution(message)
    return result


def _integrator(nagq: object) -> Integrator | None:
    if nagq == "auto":
        return None
    if (
        not isinstance(nagq, Integral)
        or isinstance(nagq, bool)
        or not 1 <= int(nagq) <= limits.NODES
    ):
        raise OrdfitError(
            f"nagq must be 'auto' or a whole number from 1 to {limits.NODES}, not {nagq!r}."
        )
    return with_nodes(int(nagq))


def fit_design(
    design: Design,
    form: Form,
    *,
    integrator: Integrator | None = None,
    robust: bool = False,
    firth: bool = False,
    small_sample: bool = False,
    start: Floats | None = None,
) -> LikelihoodFit:
    """The fit, with its cautions collected but not given as warnings."""
    model = form.model
    if firth and (model.random or model.link.shaped or model.continuous):
        raise refusal(
            "{firth=True} serves models with no random terms, a link of fixed shape and at most "
            "{count} categories. With random terms, use {of.bayes}.",
            count=limits.DISCRETE_CATEGORIES,
        )
    rows = weighted_rows(form, design)
    check_group_weights(model, rows, integrator)
    units = sampling_units(design, rows, robust)
    sample = describe_sample(design, units)
    adjust = small_sample and adjustable(model, sample)
    slow = len(rows) * len(model.random) > _SLOW_ROWS
    with progress("Fitting", slow=slow) as tick, serial_blas():
        check_items(form, rows)
        problem = prepare(model, rows)
        check_identified(form, problem)
        found = estimate(
            problem,
            integrator=integrator,
            start=start,
            firth=firth,
            units=units,
            small_sample=adjust,
            tick=tick,
        )
    check_freedom(form, found.covariance)
    cautions = (
        *sample_cautions(form, sample),
        *design_cautions(units, found),
        *item_cautions(form, rows),
        *estimate_cautions(form, problem, found),
        *freedom_cautions(form, sample, found.covariance, small_sample),
    )
    cautions = without_sequels(cautions)
    return LikelihoodFit(
        form=form,
        parameters=found.parameters,
        estimability=estimability_of(form, found),
        uncertainty=from_covariance(found.covariance, sample.robust),
        effects=found.effects,
        sample=sample,
        design=design,
        cautions=design.cautions + cautions,
        loglik=found.loglik,
        df=found.df,
        diagnosis=found.diagnosis,
        firth=firth,
        small_sample=small_sample,
    )


def clm(formula: str, data: object, **options: Any) -> LikelihoodFit:
    """A cumulative link model: R's name for `fit` with the cumulative family."""
    if options.pop("family", "cumulative") != "cumulative":
        raise OrdfitError("clm and clmm fit the cumulative family. For the others, call of.fit.")
    return fit(formula, data, **options)


def clmm(formula: str, data: object, **options: Any) -> LikelihoodFit:
    """A cumulative link mixed model: R's name for `fit` with random terms."""
    return clm(formula, data, **options)
