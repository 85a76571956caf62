"""Residuals with a known distribution under a true model, although answers are discrete."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.integration.plausible import plausible_effects
from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.likelihood.workspace import FAR
from ordfit.core.prediction.group_effects import given_effects
from ordfit.core.prediction.probabilities import probabilities
from ordfit.data.arguments import Seed, generator
from ordfit.errors import OrdfitError, check_choice, refuse_unknown
from ordfit.record.base import FitRecord
from ordfit.record.variance import why_no_latent_scale
from ordfit.simulation.counts import answer_blocks, answer_index, frequencies


def _shares_around_answer(model: Model, rows: Rows, parameters: Floats) -> list[Floats]:
    """The probabilities of a lower answer than each row's own, of the same, and of a higher."""
    if not model.family.latent:
        shares, side = probabilities(model, rows, parameters), np.arange(model.categories)[:, None]
        return [(shares * (np.sign(side - rows.y) == sign)).sum(axis=0) for sign in (-1, 0, 1)]
    cuts, far = cuts_at(model, rows, parameters), np.full(len(rows), FAR)
    edges = np.vstack([-far, cuts.values, far])
    bands = (cuts._replace(values=edges[k : k + 2]) for k in range(3))
    return [np.exp(row_terms(model, rows.y, rows.weights, band, planes=0).log_p) for band in bands]


def residuals(
    fit: FitRecord,
    type: str = "quantile",
    *,
    random: str = "drawn",
    seed: Seed = None,
    **unknown: object,
) -> pd.Series:
    """One randomised residual for each answer, with the index of the fitted rows.

    Each is a point drawn within the slice of its row's distribution that the answer occupies. A row
    with a frequency weight gives that many.

    Args:
        type: under a true model, "quantile" residuals are standard normal and "uniform" ones
            uniform on 0 to 1. "surrogate" ones are latent errors, with the link's distribution.
        random: "drawn" takes one draw of the group effects given the data, which keeps those
            distributions. "fitted" takes their estimates, which makes residuals a little small.
        seed: a whole number, to get the same residuals again.
    """
    refuse_unknown(residuals, unknown)
    check_choice("type", type, ("quantile", "uniform", "surrogate"))
    check_choice("random", random, ("drawn", "fitted"))
    if type == "surrogate" and (reason := why_no_latent_scale(fit.form)):
        raise OrdfitError(f"There are no surrogate residuals: {reason}. Use type='quantile'.")
    model, rng, rows = fit.form.model, generator(seed), fit.fitted_rows("residuals()")
    index, rows = answer_index(fit, "residuals()"), replace(rows, weights=np.ones(len(rows)))
    effects = [effects.estimate for effects in fit.effects]
    if model.random and random == "drawn":
        counts = fit.fitted_design("residuals()").weights  # A sampling weight adds no answers.
        counted = replace(
            rows, weights=rows.weights if counts is None else counts, group_weights=None
        )
        effects = plausible_effects(model, counted, fit.parameters, rng)
    thirds = _shares_around_answer(model, given_effects(model, rows, effects), fit.parameters)
    values = np.empty(len(index))
    for block, which in answer_blocks(frequencies(fit, "residuals()"), width=10):
        lower, same, higher = (third[which] for third in thirds)
        within = rng.random(len(same))
        below, above = lower + within * same, higher + (1 - within) * same
        if type == "quantile":  # The smaller tail keeps its digits.
            size = special.ndtri(np.minimum(below, above).clip(1e-300))
            values[block] = np.where(below < above, size, -size)
        elif type == "surrogate":
            shape = fit.parameters[model.blocks["shape"]]
            values[block] = model.link.quantile(below.clip(1e-300, 1 - 1e-16), *shape)
        else:
            values[block] = below
    return pd.Series(values, index, name="residual", copy=False)
