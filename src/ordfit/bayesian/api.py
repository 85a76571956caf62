"""`of.bayes`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Real

import numpy as np

from ordfit import limits
from ordfit.arrays import Floats
from ordfit.bayesian.checks import assess, run_cautions
from ordfit.bayesian.levels import anchors, threshold_prior_factor, without_empty_levels
from ordfit.bayesian.naming import PriorRequest, read_request
from ordfit.bayesian.priors import Anchor, Placement, choose_priors, in_order_of
from ordfit.bayesian.propriety import check_proper, prior_cautions
from ordfit.bayesian.record import BayesFit
from ordfit.core.estimation.estimate import Estimate, GroupEffects, estimate
from ordfit.core.estimation.problem import Problem, prepare
from ordfit.core.estimation.starts import offset_start
from ordfit.core.estimation.whitening import whiten
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import merge_repeats, row_blocks
from ordfit.core.sampling.nuts import Settings, load_extra, sample
from ordfit.core.sampling.tuning import find_target
from ordfit.data.arguments import Seed, check_count, check_flag, generator
from ordfit.data.frames import to_pandas
from ordfit.data.rows import usable_rows
from ordfit.errors import OrdfitError, caution, refusal, refuse_unknown
from ordfit.fitting.cautions import sample_cautions
from ordfit.fitting.items import check_items, item_cautions
from ordfit.fitting.refusals import check_identified
from ordfit.formulas import Design, build_design
from ordfit.formulas.origin import Call, kept_options
from ordfit.formulas.subset import chosen_rows
from ordfit.formulas.survey import SurveyOptions
from ordfit.messages import Message
from ordfit.record import reported
from ordfit.record.form import Form, check_names, make_form
from ordfit.record.sample import describe_sample
from ordfit.runtime.threads import serial_blas
from ordfit.uncertainty import Posterior

_SURVEY = Message("A posterior has no design-based errors: use {of.fit} for those")
_NOT_BAYESIAN = {
    "sampling_weights": _SURVEY.then(
        Message(". If the weights count rows, pass them as {weights=}.")
    ),
    "cluster": _SURVEY.then(", or model the clusters with a term (1 | cluster)."),
    "strata": _SURVEY.then(", or use the strata as a predictor."),
    **dict.fromkeys(("robust", *SurveyOptions._fields), _SURVEY.then(".")),
    "small_sample": "A posterior needs no adjustment for few groups.",
    "nagq": "The group effects are sampled, so there is no quadrature.",
    "firth": "The default priors already keep the estimates finite.",
}


def bayes(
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
    contrasts: str | Mapping[str, object] | None = None,
    priors: str | Mapping[str, str] | tuple[str, Mapping[str, str]] | None = None,
    prior_only: bool = False,
    draws: int = 1000,
    chains: int = 4,
    warmup: int = 300,
    seed: Seed = None,
    target_accept: float | None = None,
    **unknown: object,
) -> BayesFit:
    """Sample the posterior of an ordinal model. The arguments up to `contrasts` are `of.fit`'s.

    Args:
        priors: "default", "brms", or a dict such as `{"age": "normal(0, 1)", "sd":
            "exponential(1)"}`, whose keys name parameters or whole parts. The pair
            `("brms", {...})` leaves the rest to brms's priors instead of the default ones.
        prior_only: sample the prior, and ignore the answers.
        draws: kept in each chain.
        chains: run side by side.
        warmup: draws that tune each chain, and are not kept.
        seed: the same seed gives the same draws. Without one, the summary shows the one used.
        target_accept: the step size's target. By default it rises while transitions diverge.
    """
    call = Call(bayes, kept_options(locals()))
    for name, reason in _NOT_BAYESIAN.items():
        value = unknown.pop(name, None)
        if value is not None and value is not False:
            raise refusal("{of.bayes} does not take {name}. {words}", name=name, words=reason)
    refuse_unknown(bayes, unknown)
    check_names(family, link, threshold)
    check_flag("prior_only", prior_only)
    settings = _settings(chains, draws, warmup, seed, target_accept)
    design = build_design(
        formula,
        data,
        scale=scale,
        nominal=nominal,
        levels=call.options["levels"],
        reverse=reverse,
        subset=subset,
        weights=weights,
        contrasts=contrasts,
        threshold=threshold,
        thresholds_by=thresholds_by,
    )
    design = replace(design, call=call)
    form = make_form(design, family, link, threshold, keep_empty=True)
    if not prior_only:
        form = without_empty_levels(form, describe_sample(design).counts)
    _check_supported(form, settings)
    request = read_request(priors, reported.labels(form))
    listed = (
        _listed_location(design, data, weights, subset)
        if request.preset == "brms"
        else design.matrices.location
    )
    result = _sample_design(design, form, request, listed.mean(axis=1), bool(prior_only), settings)
    for message in result.cautions:
        caution(message)
    return result


def _settings(chains: int, draws: int, warmup: int, seed: Seed, accept: float | None) -> Settings:
    for name, count, least in (("chains", chains, 1), ("draws", draws, 10), ("warmup", warmup, 20)):
        check_count(name, count, least)
    if accept is not None and not (isinstance(accept, Real) and 0 < accept < 1):
        raise OrdfitError(f"target_accept must lie between 0 and 1, such as 0.95, not {accept!r}.")
    rng = generator(seed)
    number = seed if isinstance(seed, int | np.integer) else rng.integers(2**31)
    return Settings(int(chains), int(draws), int(warmup), int(number), accept and float(accept))


def _check_supported(form: Form, settings: Settings) -> None:
    model = form.model
    if model.link.shaped:
        raise refusal(
            "{of.bayes} needs a link of fixed shape, and the {name} link's is fitted. Use "
            "{of.fit}, or choose cloglog or loglog, which are the skewed ones.",
            name=form.link,
        )
    if model.continuous:
        raise refusal(
            "The response {name!r} has {count:,} different values. Above {total} it is "
            "continuous, which {of.bayes} does not sample. Round it, cut it into bands, or use "
            "{of.fit}.",
            name=form.blueprint.response.name,
            count=model.categories,
            total=limits.DISCRETE_CATEGORIES,
        )
    if not model.fixed:
        raise OrdfitError("The model has no free threshold or coefficient. Add a predictor.")
    each = model.size + sum(len(p.columns) * p.size for p in form.blueprint.random)
    if (
        total := settings.chains * (settings.draws + settings.warmup)
    ) * each > limits.SAMPLED_VALUES:
        raise OrdfitError(
            f"{total:,} draws, with the warm-up, of {each:,} parameters and group effects are more "
            f"than the limit of {limits.SAMPLED_VALUES:,} values. Ask for fewer draws or chains."
        )


def _listed_location(design: Design, data: object, weights: object, subset: object) -> Floats:
    """The location columns that brms centres: each complete row once, even if its weight is 0."""
    if design.dropped.zero_weight:
        blueprint, frame = design.blueprint, to_pandas(data)
        names = [
            n
            for n in (blueprint.response.name, *blueprint.variables, *blueprint.grouping)
            if n in frame
        ]
        with suppress(OrdfitError):  # A level that only such rows have is no column of the model.
            complete = usable_rows(
                frame, names, {"counts": weights}, chosen_rows(frame, subset)
            ).frame
            return blueprint.encode(complete, groups=False).location
    return design.matrices.location


def _start(problem: Problem, maximum: Estimate | None) -> Floats:
    """The fixed parameters at the likelihood's maximum, where it has a plain one."""
    model = problem.model
    if maximum is None:
        shares = [np.arange(1, cuts + 1) / (cuts + 1) for cuts in model.thresholds.counts]
        even = model.link.quantile(np.concatenate(shares))
        start = model.thresholds.nearest(even)
        return np.append(start, np.zeros(model.fixed - len(start)))
    if maximum.diagnosis.converged:
        return problem.whitening.from_user(maximum.parameters)[: model.fixed]
    return offset_start(problem)[: model.fixed]


def _mean_parameters(model: Model, parameters: Floats) -> Floats:
    """The posterior mean. Each Λ is the Cholesky factor of the mean SDs and correlations."""
    mean: Floats = parameters.mean(axis=0)
    for factor, drawn in zip(*map(model.covariance_factors, (mean, parameters)), strict=True):
        sds = np.linalg.norm(drawn, axis=2, keepdims=True)
        side_by_side = np.hstack(list(drawn / sds)) / np.sqrt(len(drawn))
        lower = np.linalg.qr(side_by_side.T).R.T
        factor[:] = sds.mean(axis=0) * lower * np.sign(lower.diagonal())
        factor *= np.tri(len(factor))
    return mean


def _mean_effects(drawn: Floats) -> GroupEffects:
    """The mean and SD over the draws, without the copy of them all that `std` makes."""
    mean, squares = drawn.mean(axis=0), np.zeros(drawn.shape[1:])
    for block in row_blocks(len(drawn), max(1, 2**20 // mean.size)):
        squares += ((drawn[block] - mean) ** 2).sum(axis=0)
    return GroupEffects(mean, np.sqrt(squares / (len(drawn) - 1)))


def _sample_design(
    design: Design,
    form: Form,
    request: PriorRequest,
    centre: Floats,
    prior_only: bool,
    settings: Settings,
) -> BayesFit:
    model, labels = form.model, reported.labels(form)
    load_extra()
    rows = form.rows(design.matrices, design.y, design.weights)
    with serial_blas():
        check_items(form, rows)
        if model.random and not prior_only:
            check_identified(form, prepare(model, rows))
        moved = {} if prior_only else anchors(model, rows)
        anchored = {j: Anchor(cut, form.cut_labels[cut]) for j, cut in moved.items()}
        place = Placement(
            anchored, centre, 1.0 if prior_only else threshold_prior_factor(model, rows)
        )
        own = reported.parameter_labels(form) + [x for x in labels if x.part in ("sd", "corr")]
        whitening, numbers, described = choose_priors(model, rows, own, request, place)
        whitened, order = whiten(whitening, merge_repeats(rows)[0])
        problem = Problem(model, whitened, order, whitening, None)
        marginal = problem.without_random()
        if model.scale and model.random and form.sets:  # Only the groups settle an item's scale.
            marginal = prepare(model, rows)
        maximum = None if prior_only else estimate(marginal)
        check_proper(described, maximum, model)
        target = find_target(model, whitened, numbers, _start(marginal, maximum), prior_only)
        chains = sample(problem, target, settings)
    drawn, facts = chains.draws, describe_sample(design)
    run = assess(settings, chains, reported.values(model, drawn.parameters))
    return BayesFit(
        form=form,
        parameters=_mean_parameters(model, drawn.parameters),
        estimability=np.zeros(model.size),
        uncertainty=Posterior(parameters=drawn.parameters, effects=drawn.effects),
        effects=tuple(map(_mean_effects, drawn.effects)),
        sample=facts,
        design=design,
        cautions=(
            *design.cautions,
            *(() if prior_only else (*sample_cautions(form, facts), *item_cautions(form, rows))),
            *prior_cautions(form, marginal, maximum),
            *run_cautions(run, labels),
        ),
        priors=in_order_of(labels, described),
        run=run,
        prior_only=prior_only,
    )
