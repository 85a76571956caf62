"""Posterior predictive checks: the observed share of each category against replicated studies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.bayesian.record import BayesFit, require_bayes
from ordfit.data.arguments import Seed, check_count, generator
from ordfit.errors import OrdfitError, check_choice, refuse_unknown
from ordfit.record.subgroups import subgroups
from ordfit.render.tables import Table
from ordfit.runtime.progress import progress
from ordfit.simulation.answers import draw_sample
from ordfit.simulation.counts import frequencies
from ordfit.uncertainty import tail_share

_COLUMNS = ("category", "count", "observed", "estimate", "std_error", "conf_low", "conf_high")
_EFFECTS = {
    "fitted": "Replicates keep the fitted groups' effects.",
    "population": "Replicates draw new effects for every group.",
}


def predictive_check(
    fit: BayesFit,
    by: str | Sequence[str] | None = None,
    *,
    nsim: int = 1000,
    level: float = 0.95,
    random: str = "fitted",
    seed: Seed = None,
    **unknown: object,
) -> Table:
    """Each category's `observed` share, beside its mean and interval over replicated studies.

    A fit with `prior_only=True` gives the prior predictive check.

    Args:
        by: columns of the data, whose subgroups are checked separately.
        nsim: the number of replicates, each from one draw.
        level: the share of the replicates that an interval holds.
        random: "fitted" keeps each group's effects, and "population" draws new ones.
        seed: by default the fit's own.
    """
    refuse_unknown(predictive_check, unknown)
    check_choice("random", random, tuple(_EFFECTS))
    check_count("nsim", nsim, least=2)
    purpose, tail = "predictive_check()", tail_share(level)
    model, known = require_bayes(fit, purpose).form.model, fit.uncertainty
    rows, counts = fit.fitted_rows(purpose), frequencies(fit, purpose)
    names = by if isinstance(by, list | tuple) else [] if by is None else [by]
    codes, keys = subgroups(fit.fitted_design(purpose), map(str, names), _COLUMNS)
    width, places = len(fit.levels), fit.form.seen
    cells, rng = len(keys) * width, generator(fit.run.seed if seed is None else seed)
    if nsim * cells > limits.DESIGN_CELLS // 4:
        raise OrdfitError(
            f"{nsim:,} replicates of {len(keys):,} subgroups are too many. Lower nsim, or cut a "
            "numeric column in by= into bands."
        )
    observed = np.bincount(codes * width + places[fit.form.among_seen(rows)], rows.weights, cells)
    sizes, shares = (
        np.bincount(codes, rows.weights).repeat(width),
        np.empty((nsim, cells)),
    )
    picks = rng.choice(len(known.parameters), nsim, replace=nsim > len(known.parameters))
    with progress("Replicating", nsim, "replicate") as tick:
        for share, d in zip(shares, picks, strict=True):
            effects = [b[d] for b in known.effects] if random == "fitted" else None
            new, which = draw_sample(model, rows, known.parameters[d], rng, counts, effects)
            answers = places[fit.form.among_seen(new)]
            share[:] = np.bincount(codes[which] * width + answers, new.weights, cells) / sizes
            tick()
    low, high = np.quantile(shares, [tail, 1 - tail], axis=0)
    seen, category = observed / sizes, np.tile(fit.form.blueprint.response.levels, len(keys))
    figures = (np.rint(observed).astype(int), seen, shares.mean(axis=0), shares.std(axis=0, ddof=1))
    columns = (pd.Categorical(category, fit.levels, ordered=True), *figures, low, high)
    frame = keys.iloc[np.arange(len(keys)).repeat(width)].reset_index(drop=True)
    outside = int(((seen < low) | (seen > high)).sum())
    notes = (
        f"Shares of each category: observed, and over {nsim:,} replicates of the study. "
        f"{outside:,} of {cells:,} observed shares lie outside their {100 * level:g}% intervals.",
        *[_EFFECTS[random]] * bool(model.random),
    )
    title = f"{'Prior' if fit.prior_only else 'Posterior'} predictive check"
    return Table(frame.join(pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))), title, notes)
