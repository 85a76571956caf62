"""New answers from a model: on arrays for bootstraps and checks, and as a frame for users."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from ordfit import limits
from ordfit.arrays import Floats, Ints
from ordfit.core.likelihood.cuts import linear_predictor, log_scale
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Groups, Rows
from ordfit.core.prediction.group_effects import given_effects
from ordfit.core.prediction.probabilities import probabilities
from ordfit.data import to_pandas
from ordfit.data.arguments import Seed, check_count, generator
from ordfit.data.frames import select
from ordfit.errors import OrdfitError, check_choice, refusal, refuse_unknown
from ordfit.formulas import RandomPart
from ordfit.prediction.readout import check_order
from ordfit.prediction.rowwise import own_effects
from ordfit.record.base import FitRecord
from ordfit.simulation.counts import (
    answer_blocks,
    answer_index,
    check_repeats,
    frequencies,
    most_rows,
    repeated_rows,
    row_width,
)


def draw_effects(model: Model, rows: Rows, parameters: Floats, rng: Generator) -> list[Floats]:
    """For each random term, fresh b as (width, groups)."""
    terms = zip(model.covariance_factors(parameters), rows.random, strict=True)
    return [factor @ rng.standard_normal((len(factor), groups.levels)) for factor, groups in terms]


def draw_answers(
    model: Model,
    rows: Rows,
    parameters: Floats,
    rng: Generator,
    effects: Sequence[Floats] | None = None,
) -> Ints:
    """One category of the model for each row, given each term's b, or else with fresh ones."""
    if effects is None:
        effects = draw_effects(model, rows, parameters, rng)
    rows, uniform = given_effects(model, rows, effects), rng.random(len(rows))
    if not model.family.latent or model.nominal or rows.threshold_set is not None:
        at_most = probabilities(model, rows, parameters)[:-1].cumsum(axis=0)
        found: Ints = (uniform >= at_most).sum(axis=0, dtype=np.int32)
        if rows.threshold_set is not None:  # Rounding must not lead past an item's last category.
            found = found.clip(0, np.array(model.thresholds.counts, np.int32)[rows.threshold_set])
        return found
    error = model.link.quantile(uniform, *parameters[model.blocks["shape"]])
    if rows.scaled:
        error *= np.exp(log_scale(model, rows, parameters))
    latent = linear_predictor(model, rows, parameters) + error
    return np.searchsorted(model.cut_table(parameters)[0], latent).astype(np.int32)


def draw_sample(
    model: Model,
    rows: Rows,
    parameters: Floats,
    rng: Generator,
    counts: NDArray[np.int64] | None = None,
    effects: Sequence[Floats] | None = None,
) -> tuple[Rows, NDArray[np.intp]]:
    """Rows with new answers, and the row behind each. `counts` answers per row come as weights."""
    if counts is None:
        answers = draw_answers(model, rows, parameters, rng, effects)
        return replace(rows, y=answers), np.arange(len(rows))
    if model.continuous:
        # Single answers, or a table of rows by values: whichever is smaller.
        cells, total = len(rows) * model.categories, int(counts.sum())
        if min(cells, total) > max(len(rows), most_rows(rows)):
            check_repeats("Simulating a continuous response", rows, total)
        if total <= cells:
            rows = repeated_rows(rows, which := np.repeat(np.arange(len(rows)), counts))
            return replace(rows, y=draw_answers(model, rows, parameters, rng, effects)), which
    if effects is None:
        effects = draw_effects(model, rows, parameters, rng)
    shares = probabilities(model, given_effects(model, rows, effects), parameters)
    table = rng.multinomial(counts, (shares / shares.sum(axis=0)).T)
    which, y = table.nonzero()
    return replace(
        rows.take(which), y=y.astype(np.int32), weights=table[which, y].astype(float)
    ), which


def _numbered(part: RandomPart, groups: Groups, frame: pd.DataFrame, known: int) -> Groups:
    """New groups numbered after the `known` ones. A row with no label is a group of its own."""
    labels = np.full(len(frame), np.nan)
    if set(part.grouping) <= set(map(str, frame.columns)):
        columns = pd.DataFrame({k: v.array for k, v in select(frame, part.grouping).items()})
        labels = columns.groupby(list(columns), sort=False, observed=True).ngroup().to_numpy(float)
    labels = np.where(np.isnan(labels), -1.0 - np.arange(len(frame)), labels)
    codes, new = groups.codes.copy(), groups.codes < 0
    codes[new], distinct = pd.factorize(labels[new])
    codes[new] += known
    return Groups(codes, groups.z, known + len(distinct))


def new_rows(fit: FitRecord, newdata: object, kept: bool = False) -> Rows:
    """Rows to draw answers for. Unless the fitted groups are `kept`, every group is new."""
    frame, form = to_pandas(newdata), fit.form
    rows = form.rows(form.blueprint.encode(frame, groups=kept))
    parts = zip(form.blueprint.random, rows.random, strict=True)
    random = tuple(_numbered(part, g, frame, part.size * kept) for part, g in parts)
    check_order(form, fit.parameters, rows, frame.index)
    return replace(rows, random=random)


def _true_values(fit: FitRecord, count: int, rng: Generator) -> list[tuple[Floats, list[Floats]]]:
    """The parameters and fitted effects behind each replicate."""
    vectors, effects = fit.uncertainty.predictive(fit.parameters, own_effects(fit))
    picks = np.zeros(count, dtype=int)
    if len(vectors) > 1:
        picks = rng.choice(len(vectors), count, replace=count > len(vectors))
    return [(vectors[d], [b[d % len(b)] for b in effects]) for d in picks]


def _allocate(nsim: int, rows: int, kind: np.dtype[np.generic]) -> NDArray[np.generic]:
    """An empty (nsim, rows) array, or a refusal before any answer is drawn."""
    cells = int(nsim) * rows
    if cells > limits.DESIGN_CELLS:
        raise OrdfitError(
            f"That takes {cells:,} values; the limit is {limits.DESIGN_CELLS:,}. Ask for fewer."
        )
    try:
        return np.empty((nsim, rows), kind)
    except MemoryError:
        raise OrdfitError(f"There is no memory for {cells:,} values. Ask for fewer.") from None


def simulate(
    fit: FitRecord,
    nsim: int = 1,
    *,
    newdata: object = None,
    random: str = "population",
    seed: Seed = None,
    **unknown: object,
) -> pd.DataFrame:
    """Draw new answers, with one column for each replicate and the index of the rows.

    A fitted row with a frequency weight gives that many separate answers. A Bayesian fit uses one
    posterior draw for each replicate.

    Args:
        nsim: the number of replicates.
        newdata: rows to draw answers for, in place of the fitted ones.
        random: "population" draws fresh effects for every group in each replicate. "fitted" keeps
            those of the fitted groups and draws the others. "zero" leaves them out.
        seed: a whole number, to get the same answers again.
    """
    refuse_unknown(simulate, unknown)
    check_choice("random", random, ("population", "fitted", "zero"))
    check_count("nsim", nsim)
    model, rng, response = fit.form.model, generator(seed), fit.form.blueprint.response
    if random == "fitted" and model.random and not fit.effects:
        raise refusal("This model has no fitted group effects. Use {random='population'}.")
    if newdata is None:
        rows, index = fit.fitted_rows("simulate()"), answer_index(fit, "simulate()")
    else:
        frame = to_pandas(newdata)
        rows, index = new_rows(fit, frame, random == "fitted" and bool(model.random)), frame.index
    counts = frequencies(fit, "simulate()") if newdata is None else None
    numbers = response.numeric and np.array_equal(response.levels, np.sort(response.levels))
    codes = np.arange(len(response.levels), dtype=np.min_scalar_type(-len(response.levels)))
    values = (response.levels if numbers else codes)[fit.form.seen]
    answers = _allocate(nsim, len(index), values.dtype)
    width = row_width(rows) + (0 if model.continuous else model.categories)
    for out, (parameters, fitted) in zip(answers, _true_values(fit, nsim, rng), strict=True):
        effects = [] if random == "zero" else draw_effects(model, rows, parameters, rng)
        for b, kept in zip(effects, fitted if random == "fitted" else (), strict=False):
            b[:, : kept.shape[1]] = kept
        for block, which in answer_blocks(counts, width):
            some = rows if counts is None else rows.take(which)
            drawn = replace(some, y=draw_answers(model, some, parameters, rng, effects))
            out[block] = values[fit.form.among_seen(drawn)]
    names = [f"sim_{number + 1}" for number in range(nsim)]
    if numbers:
        return pd.DataFrame(answers.T, index, names, copy=False)
    kind = pd.CategoricalDtype(pd.Index(response.levels), ordered=True)
    columns = (pd.Categorical.from_codes(column, dtype=kind) for column in answers)
    return pd.DataFrame(dict(zip(names, columns, strict=True)), index, copy=False)
