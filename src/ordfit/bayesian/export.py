"""Hands a fit's draws to ArviZ, of either generation."""

from typing import Any

import numpy as np

from ordfit import limits
from ordfit.arrays import Floats
from ordfit.bayesian.checks import Run
from ordfit.bayesian.pointwise import log_probabilities
from ordfit.core.sampling.nuts import load_extra
from ordfit.errors import OrdfitError
from ordfit.record.base import FitRecord
from ordfit.simulation.counts import single_answers
from ordfit.uncertainty import Posterior

Axes = dict[str, list[str]]
"""The labels along each dimension after the chain and the draw."""


def _variables(fit: FitRecord, posterior: Posterior) -> dict[str, tuple[Floats, Axes]]:
    """One variable for each part of `tidy()`, and one for each random term's effects."""
    table, values, found = fit.tidy(), posterior.draws(fit._joint), {}
    for part in dict.fromkeys(table["part"]):
        own = (table["part"] == part).to_numpy()
        found[part] = values[:, own], {f"{part}_term": table["term"][own].tolist()}
    for term, b in zip(fit.form.blueprint.random, posterior.effects, strict=True):
        name = f"effects_{term.group}".replace("/", "_")  # A DataTree reads a slash as a path.
        while name in found:
            name += "_"
        found[name] = b, {f"{name}_term": list(term.columns), f"{name}_level": list(term.levels)}
    return found


def to_arviz(
    fit: FitRecord, posterior: Posterior, run: Run, prior_only: bool, log_likelihood: bool
) -> Any:
    load_extra()
    import arviz

    variables = _variables(fit, posterior)

    def by_chain(values: Floats) -> Floats:
        return values.reshape(run.chains, run.draws, *values.shape[1:]).copy()

    stats = {
        "diverging": run.diverging,
        "reached_max_treedepth": run.saturated,
        "energy": run.energy,
    }
    groups: dict[str, dict[str, object]] = {
        "prior" if prior_only else "posterior": {
            name: by_chain(values) for name, (values, _) in variables.items()
        },
        "sample_stats_prior" if prior_only else "sample_stats": {
            name: np.array(values) for name, values in stats.items()
        },
    }
    if log_likelihood and not prior_only:
        rows = single_answers(fit, "to_arviz(log_likelihood=True)")[0]
        if len(rows) * run.chains * run.draws > limits.SAMPLED_VALUES:
            raise OrdfitError(
                f"The log-likelihood of {len(rows):,} observations in every draw is more than the "
                f"limit of {limits.SAMPLED_VALUES:,} values. Pass log_likelihood=False."
            )
        log_p = log_probabilities(fit.form.model, rows, posterior)
        groups["log_likelihood"] = {"answer": log_p.reshape(run.chains, run.draws, -1)}
        groups["observed_data"] = {"answer": fit.form.seen[fit.form.among_seen(rows)]}
    labels = {
        "coords": {dim: names for _, axes in variables.values() for dim, names in axes.items()},
        "dims": {"answer": ["row"]} | {name: list(axes) for name, (_, axes) in variables.items()},
    }
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, **labels)
    return arviz.from_dict(groups, **labels)
