"""A fit's diagnosis in words. A sound fit has none."""

from collections.abc import Iterator

import numpy as np

from ordfit.core.estimation.estimate import CONVERGED, Estimate
from ordfit.core.estimation.problem import Problem
from ordfit.errors import listing
from ordfit.record import reported
from ordfit.record.absorption import absorbed
from ordfit.record.form import Form
from ordfit.record.sample import Sample

FEW_GROUPS = 5
FEW_CLUSTERS = 10
LAPLACE_ERROR = 0.25
"""The standard errors by which Laplace may be off before that is said."""


def sample_cautions(form: Form, sample: Sample) -> Iterator[str]:
    """Empty categories, and too few groups or clusters."""
    response = form.blueprint.response
    if len(empty := np.flatnonzero(sample.counts == 0)):
        names = listing((response.labels[k] for k in empty), last="or")
        kept = len(form.seen) == len(response.levels)
        result = "keeps its place among the thresholds" if kept else "has probability 0"
        yield f"Nobody chose {names} of {response.name!r}. An empty category {result}."
    for group, size in {part.group: part.size for part in form.blueprint.random}.items():
        if size < FEW_GROUPS:
            yield (
                f"{group!r} has only {size} groups, which say little about a variance. "
                "Consider it as a predictor instead."
            )
    if 0 < sample.clusters < FEW_CLUSTERS:
        yield f"With only {sample.clusters} clusters, robust errors tend to be too small."


def _inestimable(form: Form, problem: Problem, found: Estimate) -> Iterator[str]:
    """Aliased columns, separation, and whatever else has no finite estimate."""
    if not found.estimability.any():
        return
    model, blueprint, whitening = form.model, form.blueprint, problem.whitening
    columns = blueprint.nominal.columns + blueprint.location.columns
    columns += tuple(f"scale({column})" for column in blueprint.scale.columns)
    aliased = np.flatnonzero(np.append(whitening.linear.aliased, whitening.scale.aliased))
    if len(aliased):
        yield (
            f"Dropped as constant or a combination of other columns: "
            f"{listing(columns[j] for j in aliased)}. Predictions that would need "
            f"{'it' if len(aliased) == 1 else 'them'} are marked as not estimable."
        )
    if (overlap := absorbed(form, found)).any():
        marks = zip(
            reported.labels(form), reported.estimability(model, overlap.astype(float)), strict=True
        )
        yield (
            f"The data cannot tell {listing(name.unique for name, mark in marks if mark)} from "
            "what was dropped, so these have no estimate. Compare levels with of.marginal_means, "
            "or fit the inner factor as a random term."
        )
    estimability = reported.estimability(
        model, np.where(whitening.aliased, 0.0, found.estimability)
    )
    lost = [pair for pair in zip(reported.labels(form), estimability, strict=True) if pair[1] != 0]
    running = [(name, limit) for name, limit in lost if np.isinf(limit)]
    slopes = [(name, limit) for name, limit in running if name.part != "threshold"] or running
    undetermined = listing(name.unique for name, limit in lost if np.isnan(limit))
    if rows := found.diagnosis.separated_rows:
        where = f"Separation in {rows:,} of {len(problem.rows):,} rows"
        where = "Complete separation" if found.loglik > -1e-3 else where
        ways = listing(
            f"{name.unique} goes to {'+' if limit > 0 else '-'}infinity" for name, limit in slopes
        )
        remedy = "of.bayes" if model.random else "firth=True"
        yield (
            f"{where}: {ways}, which separates the categories, so no finite estimate exists. "
            "Estimates that are shown still hold. "
            f"For finite ones, use {remedy}, or merge sparse categories."
        )
    else:
        for name, limit in running:
            what = "The link's shape lambda" if name.part == "link" else f"The scale of {name.term}"
            end = "infinity" if limit > 0 else "minus infinity" if name.part == "link" else "zero"
            remedy = (
                "Choose a link of fixed shape" if name.part == "link" else "Drop that scale term"
            )
            yield (
                f"{what} goes to {end}: the categories in use do not settle it. "
                f"Estimates that are shown still hold. {remedy}, or use of.bayes."
            )
    if undetermined:
        yield f"The data do not determine {undetermined}: the likelihood is flat there."


def _boundaries(form: Form, found: Estimate) -> Iterator[str]:
    model, diagnosis = form.model, found.diagnosis
    if diagnosis.tied_cuts:
        cuts = form.cut_labels
        pairs = listing(f"{cuts[k]} and {cuts[k + 1]}" for k in diagnosis.tied_cuts)
        yield (
            f"The constraint that keeps the cuts in order binds: {pairs} are tied on some rows, "
            "where the category between them has probability 0. Standard errors condition on that. "
            "The sequential and adjacent families need no such constraint."
        )
    if model.shape(found.parameters) < model.link.least_shape + 1e-7:
        yield "lambda is at its boundary of 0, which is the cloglog link. Errors condition on that."
    factors = model.covariance_factors(found.parameters)
    for part, factor, rank in zip(form.blueprint.random, factors, diagnosis.ranks, strict=True):
        zero = [name for name, row in zip(part.columns, factor, strict=True) if not row.any()]
        if rank == len(factor):
            continue
        if rank + len(zero) == len(factor):
            what = f"The variance of {listing(zero)} | {part.group} is zero"
        else:
            detail = "a correlation of ±1" if len(factor) == 2 else f"rank {rank} of {len(factor)}"
            what = f"The covariance of the effects of {part.group!r} is singular ({detail})"
        yield f"{what}: a boundary fit. The other estimates and errors hold, given that boundary."


def _search(form: Form, found: Estimate) -> Iterator[str]:
    diagnosis = found.diagnosis
    if not diagnosis.converged and not np.isinf(found.estimability).any():
        if diagnosis.saddle or found.covariance is None:
            yield "The fit did not converge: it is not at a verified maximum. Try a simpler model."
        elif diagnosis.distance >= CONVERGED:
            yield (
                f"The fit did not converge: an estimate may still be off by "
                f"{diagnosis.distance:.2g} standard errors. Try a simpler model."
            )
    if diagnosis.other_optimum is not None:
        yield (
            f"The likelihood has another optimum, at {diagnosis.other_optimum:.2f}; the best one "
            f"found, at {found.loglik:.2f}, is reported. A few rows may decide between them."
        )
    if diagnosis.capped:
        yield (
            f"Quadrature reached its cap of {diagnosis.integrator.nodes} nodes before the "
            "estimates were seen to settle. The random effects are large or far from normal: "
            "compare with of.bayes."
        )
    if diagnosis.laplace_error is not None and diagnosis.laplace_error[1] > LAPLACE_ERROR:
        term, size = diagnosis.laplace_error
        group = form.blueprint.random[term].group
        yield (
            f"The Laplace approximation is rough here: quadrature over {group!r} would move an "
            f"estimate by about {size:.1f} standard errors, because its groups say little each. "
            "of.bayes needs no such approximation."
        )


def estimate_cautions(form: Form, problem: Problem, found: Estimate) -> Iterator[str]:
    yield from _inestimable(form, problem, found)
    yield from _boundaries(form, found)
    yield from _search(form, found)
