"""Refuses designs that cannot identify a variance: a random term's, or that between clusters."""

from ordfit.core.estimation.covariance import Covariance
from ordfit.core.estimation.identification import (
    confounded_terms,
    fixed_per_group,
    scale_is_seen,
)
from ordfit.core.estimation.problem import Problem
from ordfit.core.integration.integrators import Integrator
from ordfit.core.likelihood.model import LOG_SCALE, Model
from ordfit.core.likelihood.rows import Rows, group_values
from ordfit.core.small_sample.freedom import BellMcCaffrey
from ordfit.errors import OrdfitError, listing, refusal
from ordfit.record.form import Form


def _check_scales(form: Form, problem: Problem) -> None:
    parts = form.blueprint.random
    for part, groups in zip(parts, problem.rows.random, strict=True):
        name = repr(part.group)
        if part.scale_intercept and fixed_per_group(problem, groups, LOG_SCALE):
            raise OrdfitError(
                f"The scale's fixed terms already give each group of {name} its own spread, so "
                "nothing is left to estimate how spreads vary. Use it as a predictor or as a "
                "group, not both."
            )
        if part.on_scale and not scale_is_seen(problem, groups):
            raise OrdfitError(
                f"This design cannot identify a random scale for {name}: with two categories and "
                "nothing that varies within its groups, a group's spread cannot be told from its "
                "location. Drop the scale's random term."
            )
    if terms := confounded_terms(problem, LOG_SCALE):
        raise OrdfitError(
            "This design cannot identify the variances of "
            f"{listing(parts[t].scale_formula.label for t in terms)} in the scale. That happens "
            "when a slope does not vary within groups, when a group has no more rows than effects, "
            "or when two terms share their groups and effects. Drop the slope or the repeated term."
        )


def check_identified(form: Form, problem: Problem) -> None:
    parts = form.blueprint.random
    for part, groups in zip(parts, problem.rows.random, strict=True):
        name = repr(part.group)
        if groups.levels == 1:
            raise OrdfitError(f"{name} has only one group, so it has no variance. Drop its term.")
        if groups.levels == len(problem.rows):
            raise OrdfitError(
                f"Each group of {name} has only one row, so its variance cannot be told from the "
                "latent error. Drop its random term."
            )
        if group_values(problem.rows.y, groups.codes, groups.levels) is not None:
            raise OrdfitError(
                f"Within each group of {name} all answers are the same, so its variance has no "
                "finite estimate. Keep one row for each group and drop its random term."
            )
        if part.intercept and fixed_per_group(problem, groups):
            raise OrdfitError(
                f"The fixed terms already give each group of {name} its own intercept, so nothing "
                "is left to estimate its variance. Use it as a predictor or as a group, not both."
            )
    if parts and (terms := confounded_terms(problem)):
        written = listing(f"({' + '.join(parts[t].columns)} | {parts[t].group})" for t in terms)
        raise OrdfitError(
            f"This design cannot identify the variances of {written}. That happens when a slope "
            "does not vary within groups, when a group has no more rows than effects, or when two "
            "terms share their groups and effects. Drop the slope or the repeated term."
        )
    if form.model.random_predictors > 1:
        _check_scales(form, problem)


def check_group_weights(model: Model, rows: Rows, integrator: Integrator | None) -> None:
    """Refuse the models whose methods of integration cannot weight their groups."""
    if rows.group_weights is None:
        return
    if model.random_predictors > 1:
        raise refusal("{group_weights=} cannot go with random terms in the {scale=}.")
    if integrator is None and sum(term.width for term in model.random) > 3:
        raise refusal(
            "With {group_weights=}, more than three random effects on a row cannot be integrated "
            "exactly. Drop some, or accept the Laplace approximation with {nagq=1}."
        )


def check_freedom(form: Form, covariance: Covariance | None) -> None:
    if covariance is None or not isinstance(covariance.freedom, BellMcCaffrey):
        return
    if not covariance.freedom.sees_any(covariance.root[form.model.span("nominal", "location")].T):
        raise OrdfitError(
            "No degrees of freedom are left for robust errors: every comparison in this model "
            "rests on a single cluster, so the variation between clusters cannot be told from the "
            "effects. Each level of a predictor needs at least two clusters."
        )
