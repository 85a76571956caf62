"""What a fit says about its rows, and the sampling design behind robust errors."""

from dataclasses import dataclass

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.estimation.sandwich import Units
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Groups, Rows, enclosing
from ordfit.errors import OrdfitError, refusal
from ordfit.formulas import Design, Dropped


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
    indicators: tuple[str, ...] = ()
    """In a loaded model, the numeric predictors that are 0 or 1."""
    effect_moments: tuple[Floats, ...] = ()
    """In a loaded model, the mean of zzᵀ for each random term."""


NO_SAMPLE = Sample(0, np.zeros(0), Dropped(0, {}, 0))
"""That of a model which was specified, and not fitted."""


def adjustable(model: Model, sample: Sample) -> bool:
    """Whether small-sample errors come from the model's groups or from CR2, as no survey's do."""
    return bool(model.random or sample.clusters) and not (sample.sampling_weights or sample.strata)


def case_weights(design: Design) -> Floats | None:
    """Frequencies times sampling weights, of which the second are scaled to average one."""
    if design.sampling_weights is None:
        return design.weights
    scaled: Floats = design.sampling_weights / np.average(
        design.sampling_weights, weights=design.weights
    )
    return scaled if design.weights is None else scaled * design.weights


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
            codes = np.unique(cells, return_inverse=True)[1].astype(np.int32)
        if _encloses_all_groups(rows, codes):
            return codes
    raise refusal(
        "Robust errors need clusters that contain every grouping factor: no group may span two "
        "clusters or strata. Name a {cluster=} that encloses them, or leave robust errors out."
    )


def sampling_units(design: Design, rows: Rows, robust: bool) -> Units | None:
    """The independent units, or None where the errors are the model's own."""
    if design.sampling_weights is not None and rows.random:
        raise refusal(
            "Sampling weights cannot be used with random terms, which would need a weight at each "
            "level. Drop the random terms and name the groups with {cluster=} instead."
        )
    given = (design.sampling_weights, design.cluster, design.strata)
    if not robust and all(option is None for option in given):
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
    sizes = np.bincount(stratum, repeats)
    if sizes.min() < 2:
        row = design.frame.index[np.flatnonzero(stratum[of_row] == sizes.argmin())[0]]
        where = "The sample" if design.strata is None else f"The stratum of row {row}"
        raise OrdfitError(
            f"{where} has only one cluster, so its variance is unknown. Robust errors need at "
            "least two in each stratum: merge small strata, or choose smaller clusters."
        )
    return Units(of_row, stratum, repeats)


def describe_sample(design: Design, units: Units | None = None) -> Sample:
    levels = len(design.blueprint.response.levels)
    clustered = units is not None and (design.cluster is not None or bool(design.blueprint.random))
    return Sample(
        rows=len(design.y),
        counts=np.bincount(design.y, design.weights, levels).astype(float),
        dropped=design.dropped,
        sampling_weights=design.sampling_weights is not None,
        robust=units is not None,
        clusters=len(units.stratum) if units is not None and clustered else 0,
        strata=0 if design.strata is None else int(design.strata.max()) + 1,
    )
