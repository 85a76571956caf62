"""What a fit says about its rows, and the sampling design behind robust errors."""

from dataclasses import dataclass, replace

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.estimation.sandwich import Units
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Groups, Rows, enclosing, group_values
from ordfit.data.columns import distinct
from ordfit.errors import refusal
from ordfit.formulas import Design, Dropped
from ordfit.formulas.survey import Survey
from ordfit.record.form import Form


@dataclass(frozen=True, eq=False)
class Sample:
    """Facts about the fitted rows, which outlive the rows themselves."""

    rows: int
    counts: Floats
    """How often each of the response's levels was chosen."""
    dropped: Dropped
    sampling_weights: bool = False
    robust: bool = False
    """Whether errors come from the design and not from the likelihood."""
    clusters: int = 0
    strata: int = 0
    """Like `clusters`, with those of a survey that have no fitted row."""
    finite_population: bool = False
    replicates: int = 0
    replicate_method: str | None = None
    weight_scaling: str | None = None
    """How weights are scaled within groups, if the groups have their own."""
    indicators: tuple[str, ...] = ()
    """In a loaded model, the numeric predictors that are 0 or 1."""
    effect_moments: tuple[Floats, ...] = ()
    """In a loaded model, the mean of zzᵀ for each random term."""
    varies_within: tuple[tuple[str, str], ...] = ()
    """In a loaded model, what `columns_within_groups` gave."""


NO_SAMPLE = Sample(0, np.zeros(0), Dropped(0, {}, 0))
"""That of a model which was specified, and not fitted."""


def adjustable(model: Model, sample: Sample) -> bool:
    """Whether there are groups, clusters or a survey's design for small-sample errors to heed."""
    survey = sample.sampling_weights or sample.strata or sample.finite_population
    return bool(model.random or sample.clusters or survey)


def group_weights(design: Design) -> Floats | None:
    return design.survey.group_weights if design.survey else None


def case_weights(design: Design) -> Floats | None:
    """Frequencies times sampling weights, of which the second are scaled to average one.

    With group weights they stay as they are, since their scale within a group is part of the model.
    """
    if (scaled := design.sampling_weights) is None:
        return design.weights
    if group_weights(design) is None:
        scaled = scaled / np.average(scaled, weights=design.weights)
    return scaled if design.weights is None else scaled * design.weights


def weighted_rows(form: Form, design: Design) -> Rows:
    """The design's rows as the likelihood takes them."""
    rows = form.rows(design.matrices, design.y, case_weights(design))
    return replace(rows, group_weights=group_weights(design))


def _encloses_all_groups(rows: Rows, codes: Ints) -> bool:
    clusters = Groups(codes, np.empty(0), int(codes.max()) + 1)
    return all(enclosing(groups, clusters) is not None for groups in rows.random)


def _clusters(design: Design, rows: Rows) -> Ints | None:
    """The clusters that were named, or else a mixed model's outermost groups."""
    if design.cluster is None and not rows.random:
        return None
    offered = [g.codes for g in rows.random] if design.cluster is None else [design.cluster]
    for codes in offered:
        if design.strata is not None:  # A cluster label in two strata is two clusters.
            cells = design.strata * np.int64(codes.max() + 1) + codes
            codes = distinct(cells)[0]
        if _encloses_all_groups(rows, codes):
            return codes
    raise refusal(
        "Robust errors need clusters that contain every grouping factor: no group may span two "
        "clusters or strata. Name a {cluster=} that encloses them, or leave robust errors out."
    )


def _unsampled(fpc: Floats, sizes: Floats) -> Floats:
    """`Units.unsampled`, for strata with `sizes` sampled units."""
    sampled = fpc if fpc.max() <= 1 else sizes[: len(fpc)] / fpc
    if sampled.max() > 1:
        raise refusal(
            "{fpc=} is {statistic:g} where {count:,.0f} clusters were sampled. It is the number in "
            "the population, so it cannot be smaller. Without {cluster=}, each row is a cluster.",
            statistic=fpc[sampled.argmax()],
            count=sizes[sampled.argmax()],
        )
    return np.append(1.0 - sampled, np.ones(len(sizes) - len(fpc)))


def _in_survey(units: Units, survey: Survey) -> Units:
    """With the survey's other units, its replicates, and its degrees of freedom.

    These are clusters less strata, where no stratum gives more than it has clusters with rows.
    """
    if (replicates := survey.replicates) is not None:
        pair = replicates.changes, replicates.factor
        return units._replace(df=replicates.df, survey=True, replicates=pair)
    present = np.bincount(units.stratum, units.repeats, len(survey.absent))
    sizes, emptied = present + survey.absent, np.flatnonzero(survey.absent).astype(np.int32)
    unsampled = None if survey.fpc is None else _unsampled(survey.fpc, sizes)
    each = np.minimum(sizes - 1, present) * (unsampled is None or unsampled > 0)
    return Units(
        units.of_row,
        np.append(units.stratum, emptied),
        np.append(units.repeats, survey.absent[emptied]),
        float(min(each.sum(), units.df)),
        survey=True,
        unsampled=unsampled,
    )


def sampling_units(design: Design, rows: Rows, robust: bool) -> Units | None:
    """The independent units, or None where the errors are the model's own."""
    if not robust and design.cluster is None and design.survey is None:
        return None
    of_row = _clusters(design, rows)
    if of_row is None:
        of_row = np.arange(len(rows), dtype=np.int32)
        repeats = np.ones(len(rows)) if design.weights is None else design.weights
    else:
        repeats = np.ones(of_row.max() + 1)
    stratum = np.zeros(len(repeats), dtype=np.int32)
    if design.strata is not None:
        stratum[of_row] = design.strata
    units = Units(of_row, stratum, repeats, float(repeats.sum()) - 1)
    units = units if design.survey is None else _in_survey(units, design.survey)
    if units.df >= 1:
        return units
    if units.replicates is not None:
        cause = "the replicate weights do not vary on the fitted rows. Check their columns"
    elif repeats.sum() < 2:
        cause = "the fitted rows are in only one cluster. Choose smaller clusters"
    elif units.unsampled is not None and not units.unsampled.all():
        cause = "each stratum was sampled whole, or has only one cluster. Check the fpc"
    else:
        cause = "each stratum has only one cluster. Merge strata, or choose smaller clusters"
    raise refusal("The design has no degrees of freedom left for errors: {words}.", words=cause)


def lone_clusters(units: Units) -> int:
    """The strata that have a variance, and only one cluster to show it."""
    alone = np.bincount(units.stratum, units.repeats) < 2
    alone[units.stratum[units.of_row].max() + 1 :] = False
    return int((alone if units.unsampled is None else alone & (units.unsampled > 0)).sum())


def describe_sample(design: Design, units: Units | None = None) -> Sample:
    levels, survey = len(design.blueprint.response.levels), design.survey
    clustered = design.cluster is not None or bool(design.blueprint.random)
    replicates = survey.replicates if survey else None
    return Sample(
        rows=len(design.y),
        counts=np.bincount(design.y, design.weights, levels).astype(float),
        dropped=design.dropped,
        sampling_weights=design.sampling_weights is not None,
        robust=units is not None,
        clusters=round(units.repeats.sum()) if units is not None and clustered else 0,
        strata=len(survey.absent) if survey and design.strata is not None else 0,
        finite_population=survey is not None and survey.fpc is not None,
        replicates=len(replicates.changes) if replicates else 0,
        replicate_method=replicates.method if replicates else None,
        weight_scaling=survey.weight_scaling if survey else None,
    )


def columns_within_groups(design: Design) -> tuple[tuple[str, str], ...]:
    """Each location or nominal column, paired with each grouping factor that it varies within."""
    blueprint, matrices, pairs = design.blueprint, design.matrices, []
    names = blueprint.location.columns + blueprint.nominal.columns
    for part, columns in zip(blueprint.random, matrices.random, strict=True):
        for name, values in zip(names, [*matrices.location, *matrices.nominal], strict=True):
            if group_values(values, columns.codes, part.size) is None:
                pairs.append((name, part.group))
    return tuple(dict.fromkeys(pairs))
