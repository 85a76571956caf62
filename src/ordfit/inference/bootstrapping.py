"""The parametric and the cluster bootstrap."""

from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.estimation import pivots
from ordfit.core.estimation.conditional import Conditional
from ordfit.core.estimation.estimate import Estimate
from ordfit.core.estimation.sandwich import Units
from ordfit.core.estimation.whitening import find_whitening
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.data.arguments import Seed, check_count, generator
from ordfit.data.rows import usable_rows
from ordfit.errors import OrdfitError, caution, check_choice, refusal, refuse_unknown
from ordfit.fitting.fit import Fit
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.inference.refits import Setup, copy_clusters, renumbered
from ordfit.inference.replicates import replicate
from ordfit.messages import Message
from ordfit.record.sample import sampling_units
from ordfit.runtime.threads import serial_blas
from ordfit.simulation.answers import draw_sample
from ordfit.simulation.counts import frequencies
from ordfit.uncertainty import Bootstrap

_MANY_FAILURES = 0.01
_MOST_DF = 1e4

Draw = tuple[Floats, Floats, Floats] | None
"""A replicate's parameters, their estimability and `boundary_slack`; or None if it failed."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BootstrapFit(LikelihoodFit):
    """A fit whose errors and intervals come from bootstrap replicates."""

    uncertainty: Bootstrap

    @property
    def failed(self) -> int:
        """The replicates that gave no estimate, and are not among the draws."""
        return self.uncertainty.failed


def _draw(model: Model, rows: Rows, found: Estimate | None) -> Draw:
    if found is None:
        return None
    given = Conditional.at(model, rows, found.parameters, found.effects)
    return found.parameters, found.estimability, pivots.boundary_slack(given, found.diagnosis.ranks)


def _parametric(setup: Setup, counts: NDArray[np.int64] | None, rng: Generator) -> Draw:
    rows = draw_sample(setup.model, setup.rows, setup.start, rng, counts)[0]
    return _draw(setup.model, rows, setup.refit(rows))


def resample(rows: Rows, units: Units, rng: Generator) -> Rows:
    """Units drawn with replacement within each stratum.

    Drawing all G units of a stratum would shrink its variance by (G − 1) / G, which is a half for
    the usual two. So a survey's strata give G − 1, weighted up to make the whole, and a finite
    population draws the weights toward their own (Rao and Wu's method). A unit that is alone in its
    stratum is doubled or left out.
    """
    order, strata = np.argsort(units.stratum, kind="stable"), np.bincount(units.stratum)
    times, gain = np.zeros(len(order), dtype=np.intp), np.ones(len(order))
    for members in np.split(order, strata.cumsum()[:-1]):
        size = units.repeats[members].sum()
        if drawn := round(size) - units.survey:
            times[members] = rng.multinomial(drawn, units.repeats[members] / size)
            gain[members] = size / drawn
        else:
            times[members] = 2 * rng.integers(2)
    if rows.random and rows.group_weights is None:  # A weight would repeat answers, not the group.
        picked = np.repeat(np.arange(units.of_row.max() + 1), times[: units.of_row.max() + 1])
        return copy_clusters(rows, units.of_row, picked)[0]
    gain *= times / units.repeats
    if units.unsampled is not None:
        gain = 1 + (gain - 1) * np.sqrt(units.unsampled)[units.stratum]
    gain = gain[units.of_row]
    by_group = None if rows.group_weights is None else rows.group_weights * gain
    rows = replace(rows, weights=rows.weights * gain, group_weights=by_group)
    return renumbered(rows.take(np.flatnonzero(gain)))


def _clustered(setup: Setup, units: Units, aliased: int, rng: Generator) -> Draw:
    rows = resample(setup.rows, units, rng)
    found = setup.refit(rows)
    doubtful = found is not None and np.isnan(found.estimability).any()
    # Without one of a factor's levels, the other coefficients may mean something else.
    if doubtful and find_whitening(setup.model, rows).aliased.sum() > aliased:
        return None
    return _draw(setup.model, rows, found)


def resampled_units(fit: Fit, rows: Rows, cluster: str | None) -> Units:
    design = fit.fitted_design("bootstrap()")
    if design.survey is not None and design.survey.replicates is not None:
        raise OrdfitError(
            "This fit's errors already come from its replicate weights, which do not say what the "
            "clusters are. There is nothing for a bootstrap to resample."
        )
    if cluster is not None and design.survey is not None:
        if design.survey.fpc is not None:
            raise OrdfitError("The fpc counts the fit's own clusters, so leave cluster= out.")
        strata = 1 if design.strata is None else design.strata.max() + 1
        design = replace(design, survey=replace(design.survey, absent=np.zeros(strata)))
    if cluster is not None:
        labelled = usable_rows(design.frame, [], {"cluster": cluster})
        if labelled.dropped.missing:
            raise OrdfitError(
                f"cluster is missing in {labelled.dropped.missing:,} of the fitted rows. "
                "Fill it in, or refit without those rows."
            )
        design = replace(design, cluster=labelled.codes("cluster", []))
    try:
        units = sampling_units(design, rows, robust=True)
    except OrdfitError as error:
        raise refusal(
            "A cluster bootstrap needs the same clusters as robust errors do. {cause} For crossed "
            "random terms, use method='parametric'.",
            cause=error.message,
        ) from None
    assert units is not None
    if units.unsampled is not None and rows.random and rows.group_weights is None:
        raise OrdfitError(
            "To bootstrap a mixed model of a finite population, fit it with group_weights. They "
            "are 1 if all groups had the same chance."
        )
    if (units.repeats[units.of_row] != 1).any():
        frequencies(fit, "bootstrap()")
    return units


@serial_blas()
def _pivoted(
    fit: LikelihoodFit, rows: Rows, stretches: Floats | None, replicates: Floats
) -> Floats:
    """The draws that the replicates, as (3, replicates, parameters), give. See `pivots`."""
    (draws, estimability, slack), model = replicates.copy(), fit.form.model
    given = Conditional.at(model, rows, fit.parameters, fit.effects)
    finite = (estimability == 0) & (fit.estimability == 0)
    deviations = np.where(finite, draws - fit.uncertainty.released(fit.parameters), 0.0)[
        :, : model.fixed
    ]
    if model.random:
        own = pivots.boundary_slack(given, fit.diagnosis.ranks) * (stretches is not None)
        pivots.solve_variances(given, draws, slack, own)
    if stretches is not None:
        wider = deviations * stretches[:, None]
    else:
        wider = pivots.at_own_variances(given, draws, deviations) if model.random else deviations
    draws[:, : model.fixed] += wider - deviations
    if model.family.latent and model.thresholds.flexible and not model.nominal:
        ends = np.cumsum(model.thresholds.counts)
        for cuts in np.split(draws[:, : ends[-1]], ends[:-1], axis=1):
            cuts[:] = np.maximum.accumulate(cuts, axis=1)
    return np.asarray(draws)


def bootstrap(
    fit: LikelihoodFit,
    draws: int = 1000,
    *,
    method: str | None = None,
    cluster: str | None = None,
    seed: Seed = None,
    jobs: int | None = None,
    **unknown: object,
) -> BootstrapFit:
    """The same fit with bootstrap draws, which `tidy()` and every interpreting verb then use.

    Args:
        draws: the number of replicates.
        method: "parametric" draws new effects and answers from the model. "cluster" resamples
            whole clusters within strata, and is the default with `cluster` or robust errors.
        cluster: the column to resample by. By default the fit's clusters, else its outermost
            groups, else its single answers.
        seed: a whole number. One seed gives one result, with any number of workers.
        jobs: worker processes, or -1 for every core. By default those that
            `joblib.parallel_config` sets, or else this machine's cores once the work is long.
    """
    refuse_unknown(bootstrap, unknown)
    if not isinstance(fit, LikelihoodFit):
        raise OrdfitError(f"bootstrap() takes a fit from of.fit, not a {type(fit).__name__}.")
    check_count("draws", draws, least=2)
    clustered = cluster is not None or fit.sample.robust
    method = ("cluster" if clustered else "parametric") if method is None else method
    check_choice("method", method, ("parametric", "cluster"))
    setup = Setup.of(fit, fit.fitted_rows("bootstrap()"))
    # A bootstrap fails on a boundary, so replicates leave the steps of monotonic effects free.
    setup = setup.ordered(())._replace(start=fit.uncertainty.released(fit.parameters))
    units = resampled_units(fit, setup.rows, cluster) if method == "cluster" else None
    if units is not None:
        aliased = int(find_whitening(setup.model, setup.rows).aliased.sum())
        work = partial(_clustered, setup, units, aliased)
    elif clustered:
        raise OrdfitError(
            "A parametric bootstrap would ignore the clusters or the sampling design. "
            "Use method='cluster'."
        )
    else:
        work = partial(_parametric, setup, frequencies(fit, "bootstrap()"))
    rng = generator(seed)
    good = [draw for draw in replicate(work, draws, rng, jobs, "Bootstrap") if draw is not None]
    failed = draws - len(good)
    message = (
        f"{failed:,} of {draws:,} bootstrap replicates failed: they lost a predictor's level, or "
        "had no maximum."
    )
    if len(good) < 2:
        raise OrdfitError(f"{message} Merge rare levels, or fit a simpler model.")
    cautions = fit.cautions
    if failed > _MANY_FAILURES * draws:
        cautions += (
            Message(
                "{words} Intervals from the rest may be too narrow.",
                code="failed_replicates",
                words=message,
            ),
        )
        caution(cautions[-1])
    replicates = np.array(good).transpose(1, 0, 2)
    parameters, estimability = replicates[:2].copy()
    stretches, df, widening = None, np.inf, 1.0
    if fit.small_sample:
        if units is not None:
            stretches, df, widening = pivots.cluster_stretches(setup.rows, units, len(good), rng)
        parameters = _pivoted(fit, setup.rows, stretches, replicates)
    estimability[:, fit.estimability != 0] = 0.0
    known = Bootstrap(
        flat=fit.uncertainty.flat,
        release=fit.uncertainty.release,
        parameters=parameters,
        method=method,
        estimability=estimability,
        failed=failed,
        df=df if df < _MOST_DF else np.inf,
        widening=widening,
    )
    kept = {field.name: getattr(fit, field.name) for field in fields(LikelihoodFit)}
    kept |= {"uncertainty": known, "cautions": cautions}
    return BootstrapFit(**kept)
