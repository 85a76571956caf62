"""The share of each category in each subgroup: as observed, and as the model expects."""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.likelihood.rows import Rows
from ordfit.data.arguments import Seed, check_count, generator
from ordfit.errors import OrdfitError, check_choice, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.inference.arguments import check_discrete
from ordfit.inference.imputed import each_fit
from ordfit.record.naming import with_vocabulary
from ordfit.record.subgroups import subgroups
from ordfit.render.tables import Table
from ordfit.runtime.progress import progress
from ordfit.simulation.answers import draw_sample
from ordfit.simulation.counts import frequencies
from ordfit.uncertainty import tail_share

_COLUMNS = ("category", "n", "observed", "expected", "difference", "band_low", "band_high")


def _shares(fit: Fit, rows: Rows, subgroup: NDArray[np.intp], count: int) -> Floats:
    """(subgroups, levels), with NaN for a subgroup that has no rows."""
    width = len(fit.levels)
    answers = fit.form.seen[fit.form.among_seen(rows)]
    cells = np.bincount(subgroup * width + answers, rows.weights, count * width)
    table = cells.reshape(count, width)
    shares: Floats = table / np.where(table.any(axis=1), table.sum(axis=1), np.nan)[:, None]
    return shares


def _simulated(
    fits: Sequence[Fit], subgroup: NDArray[np.intp], kept: bool, nsim: int, rng: Generator
) -> Floats:
    """From the fits in turn. `subgroup` holds the rows of one after another."""
    purpose, samples = "The band of observed_expected()", []
    rows = [own.fitted_rows(purpose) for own in fits]
    own_subgroups = np.split(subgroup, np.cumsum([len(own) for own in rows]))
    each = zip(fits, rows, [frequencies(own, purpose) for own in fits], own_subgroups, strict=False)
    with progress("Simulating", nsim, "replicate") as tick:
        for fit, own, counts, places in islice(cycle(each), nsim):
            effects = [effects.estimate for effects in fit.effects] if kept else None
            drawn, which = draw_sample(fit.form.model, own, fit.parameters, rng, counts, effects)
            samples.append(_shares(fit, drawn, places[which], subgroup.max() + 1))
            tick()
    return np.array(samples)


@with_vocabulary
def observed_expected(
    fit: Fit,
    by: str | Sequence[str] | None = None,
    *,
    random: str = "population",
    bins: int = 4,
    nsim: int = 200,
    level: float = 0.95,
    seed: Seed = 0,
    **unknown: object,
) -> Table:
    """The observed share of each category beside the model's, with a band for chance.

    Args:
        by: columns of the data that define subgroups. They need not be in the model.
        random: "population" averages over the random effects; "fitted" keeps each group's own.
        bins: a number with more than 12 values is cut at quantiles into this many.
        nsim: the simulated samples behind the band, or 0 for no band.
        level: the share of those samples that the band holds.
    """
    refuse_unknown(observed_expected, unknown)
    check_fit("observed_expected", fit)
    check_discrete(fit, "observed_expected")
    check_choice("random", random, ("population", "fitted"))
    check_count("bins", bins, least=2)
    check_count("nsim", nsim, least=0)
    if by is not None and not isinstance(by, Sequence):
        raise OrdfitError(f"by must be a column's name or a list of names, not {by!r}.")
    fits, fit = each_fit(fit), fit.stacked
    rows, tail, levels = fit.fitted_rows("observed_expected()"), tail_share(level), fit.levels
    design, names = fit.fitted_design("observed_expected()"), [by] if isinstance(by, str) else by
    subgroup, frame = subgroups(design, names or (), _COLUMNS, bins)
    sizes = np.bincount(subgroup, rows.weights)
    chances = np.hstack([own.predict(random=random).to_numpy().T for own in fits])
    expected = np.array([np.bincount(subgroup, rows.weights * p) / sizes for p in chances]).T
    frame = frame.loc[frame.index.repeat(len(levels))].reset_index(drop=True)
    frame["category"] = pd.Categorical(levels * len(sizes), levels, ordered=True)
    counts = np.bincount(subgroup, design.weights)
    frame["n"] = counts.repeat(len(levels))
    frame["observed"], frame["expected"] = (
        _shares(fit, rows, subgroup, len(sizes)).ravel(),
        expected.ravel(),
    )
    frame["difference"] = frame["observed"] - frame["expected"]
    notes = ["Expected shares are the mean probabilities of each subgroup's own rows."]
    notes += [f"All {len(fits)} imputations count alike."] * (len(fits) > 1)
    if fit.form.model.random:
        held = "are those fitted" if random == "fitted" else "are integrated over"
        notes.append(f"The random effects {held}.")
    if fit.sample.robust:
        notes.append("There is no band, since the model cannot simulate the sampling design.")
    elif nsim:
        samples = _simulated(fits, subgroup, random == "fitted", nsim, generator(seed))
        frame["band_low"], frame["band_high"] = np.nanquantile(
            samples, [tail, 1 - tail], 0
        ).reshape(2, -1)
        notes.append(
            f"The band holds {100 * level:g}% of {nsim:,} samples from the model. It is a "
            "guide, not a test: the model was fitted to these same answers."
        )
    return Table(frame, "Observed and expected shares", tuple(notes))
