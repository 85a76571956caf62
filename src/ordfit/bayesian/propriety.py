"""Where the likelihood has no finite maximum: flat priors are refused, and others are noted."""

from collections.abc import Iterator

import numpy as np

from ordfit.bayesian.priors import Prior
from ordfit.core.estimation.estimate import Estimate
from ordfit.core.estimation.problem import Problem
from ordfit.errors import OrdfitError, listing
from ordfit.record import reported
from ordfit.record.form import Form


def check_proper(priors: tuple[Prior, ...], maximum: Estimate | None) -> None:
    """Refuse flat priors where the likelihood does not bound the parameter, or is left out."""
    loose = [
        reported.Label(prior.part, prior.term)
        for j, prior in enumerate(priors)
        if prior.distribution == "flat" and (maximum is None or maximum.estimability[j] != 0)
    ]
    if not loose:
        return
    if maximum is None:
        why = "a flat prior alone cannot be sampled"
    elif maximum.diagnosis.separated_rows:
        why = "under this separation of the categories the posterior is improper"
    else:
        why = "the data leave that unbounded, so the posterior is improper"
    raise OrdfitError(
        f"The prior is flat on {listing(name.unique for name in loose)}, and {why}. Use the "
        f"default priors, or a proper one, as in priors={{{loose[0].part!r}: 'normal(0, 2.5)'}}."
    )


def prior_cautions(form: Form, problem: Problem, maximum: Estimate | None) -> Iterator[str]:
    """The coefficients that only the prior keeps finite."""
    if maximum is None:
        return
    labels, aliased = reported.labels(form), problem.whitening.aliased
    if aliased.any():
        yield (
            "Constant or a combination of other columns: "
            f"{listing(labels[j].unique for j in np.flatnonzero(aliased))}. Only the prior settles "
            "that, and the coefficients that it is tied to. Consider dropping it."
        )
    running = [labels[j] for j in np.flatnonzero(np.isinf(maximum.estimability))]
    if slopes := [name.unique for name in running if name.part != "threshold"]:
        cause = "Separation: the" if maximum.diagnosis.separated_rows else "The"
        yield (
            f"{cause} data bound {listing(slopes)} on one side only, so the prior decides how "
            "large the estimate is. Its sign can be trusted more than its size."
        )
