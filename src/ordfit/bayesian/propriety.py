"""Where the likelihood has no finite maximum: flat priors are refused, and others are noted."""

from collections.abc import Iterator

import numpy as np

from ordfit.bayesian.priors import Prior
from ordfit.core.estimation.estimate import Estimate
from ordfit.core.estimation.problem import Problem
from ordfit.core.likelihood.model import Model
from ordfit.errors import listing, message_listing, refusal
from ordfit.messages import Message
from ordfit.record import reported
from ordfit.record.form import Form


def check_proper(priors: tuple[Prior, ...], maximum: Estimate | None, model: Model) -> None:
    """Refuse flat priors where the likelihood does not bound the parameter, or is left out."""
    marks = np.ones(model.fixed) if maximum is None else maximum.estimability.copy()
    for steps in map(model.steps_of, model.monotonic):
        marks[steps[0]] = np.abs(marks[steps]).sum()
    loose = [
        reported.Label(prior.part, prior.term)
        for j, prior in enumerate(priors)
        if prior.distribution == "flat" and (maximum is None or marks[j] != 0)
    ]
    if not loose:
        return
    if maximum is None:
        why = "a flat prior alone cannot be sampled"
    elif maximum.diagnosis.separated_rows:
        why = "under this separation of the categories the posterior is improper"
    else:
        why = "the data leave that unbounded, so the posterior is improper"
    raise refusal(
        "The prior is flat on {loose}, and {words}. Use the default priors, or a proper one, as "
        "in {priors=example}.",
        loose=listing(name.unique for name in loose),
        words=why,
        example={loose[0].part: "normal(0, 2.5)"},
    )


def prior_cautions(form: Form, problem: Problem, maximum: Estimate | None) -> Iterator[Message]:
    """The coefficients that only the prior keeps finite."""
    if maximum is None:
        return
    labels, aliased = reported.parameter_labels(form), problem.whitening.aliased
    if aliased.any():
        yield Message(
            "Constant or a combination of other columns: {terms}. Only the prior settles that, "
            "and the coefficients that it is tied to. Consider dropping it.",
            code="aliased",
            terms=message_listing([labels[j].mention for j in np.flatnonzero(aliased)]),
        )
    running = [labels[j] for j in np.flatnonzero(np.isinf(maximum.estimability))]
    if slopes := [name.mention for name in running if name.part != "threshold"]:
        cause = "Separation: the" if maximum.diagnosis.separated_rows else "The"
        yield Message(
            "{words} data bound {terms} on one side only, so the prior decides how large the "
            "estimate is. Its sign can be trusted more than its size.",
            code="prior_bound",
            words=cause,
            terms=message_listing(slopes),
        )
