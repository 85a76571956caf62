"""A fit's diagnosis in words. A sound fit has none."""

from collections.abc import Iterator

import numpy as np

from ordfit.core.estimation.covariance import Covariance
from ordfit.core.estimation.estimate import CONVERGED, Estimate
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.sandwich import Units
from ordfit.core.integration.integrators import LAPLACE, PROPAGATION, Lattice
from ordfit.core.small_sample.freedom import BellMcCaffrey
from ordfit.errors import listing, message_listing
from ordfit.messages import Message
from ordfit.record import reported
from ordfit.record.absorption import absorbed
from ordfit.record.form import Form
from ordfit.record.sample import Sample, adjustable, lone_clusters

FEW_GROUPS = 5
FEW_CLUSTERS = 10
DETERMINANT_ERROR = 0.1
"""The standard errors by which a large crossed design's SDs may be off before that is said."""


def sample_cautions(form: Form, sample: Sample) -> Iterator[Message]:
    """Empty categories, and too few groups."""
    response = form.blueprint.response
    if len(empty := np.flatnonzero(sample.counts == 0)):
        names = listing((response.labels[k] for k in empty), last="or")
        kept = len(form.seen) == len(response.levels)
        result = "keeps its place among the thresholds" if kept else "has probability 0"
        yield Message(
            "Nobody chose {terms} of {name!r}. An empty category {words}.",
            code="empty_category",
            terms=names,
            name=response.name,
            words=result,
        )
    for group, size in form.blueprint.group_counts.items():
        if size < FEW_GROUPS:
            yield Message(
                "{name!r} has only {count} groups, which say little about a variance. Consider it "
                "as a predictor instead.",
                code="few_groups",
                name=group,
                count=size,
            )


def design_cautions(units: Units | None, found: Estimate) -> Iterator[Message]:
    """Where a survey's variance needs a stand-in."""
    if units is None or not units.survey:
        return
    if count := lone_clusters(units):
        yield Message(
            "{count:,} {words} only one cluster. Such a cluster is centred on the grand mean, "
            "which tends to make errors too large.",
            code="lone_cluster",
            count=count,
            words="stratum has" if count == 1 else "strata have",
        )
    if units.replicates is not None and found.failed_replicates:
        yield Message(
            "In {count:,} of {total:,} replicates there is no maximum, as when one loses a rare "
            "level or category. A linear step stands in, so its errors may be too small.",
            code="failed_replicates",
            count=found.failed_replicates,
            total=len(units.replicates[0]),
        )


def freedom_cautions(
    form: Form, sample: Sample, covariance: Covariance | None, small_sample: bool
) -> Iterator[Message]:
    """What goes without small-sample errors and tests."""
    if not small_sample and 0 < sample.clusters < FEW_CLUSTERS:
        yield Message(
            "With only {count} clusters, {small_sample=False} makes robust errors too small.",
            code="few_clusters",
            count=sample.clusters,
        )
    if not (
        small_sample and adjustable(form.model, sample) and covariance and covariance.root.size
    ):
        return
    if covariance.freedom is None:
        yield Message(
            "The likelihood is too irregular here for small-sample errors, so tests and intervals "
            "are large-sample ones. With few groups they claim too much: compare with {of.bayes}.",
            code="no_adjustment",
        )
    elif isinstance(covariance.freedom, BellMcCaffrey):
        root = covariance.root[reported.first_reported(form.model) : form.model.fixed]
        lost = zip(reported.labels(form), covariance.freedom.unseen(root.T), strict=False)
        if names := [name.mention for name, blank in lost if blank]:
            yield Message(
                "No degrees of freedom are left for {terms}. What a single cluster decides has no "
                "robust error or test. Merge levels that only one cluster has.",
                code="no_freedom",
                terms=message_listing(names),
            )


def _inestimable(form: Form, problem: Problem, found: Estimate) -> Iterator[Message]:
    """Aliased columns, separation, and whatever else has no finite estimate."""
    if not found.estimability.any():
        return
    model, blueprint, whitening = form.model, form.blueprint, problem.whitening
    columns = blueprint.nominal.columns + blueprint.location.columns
    columns += tuple(f"scale({column})" for column in blueprint.scale.columns)
    aliased = np.flatnonzero(np.append(whitening.linear.aliased, whitening.scale.aliased))
    if len(aliased):
        yield Message(
            "Dropped as constant or a combination of other columns: {terms}. Predictions that "
            "would need {words} are marked as not estimable.",
            code="aliased",
            terms=listing(columns[j] for j in aliased),
            words="it" if len(aliased) == 1 else "them",
        )
    if (overlap := absorbed(form, found)).any():
        marks = zip(
            reported.labels(form), reported.estimability(model, overlap.astype(float)), strict=True
        )
        yield Message(
            "The data cannot tell {terms} from what was dropped, so these have no estimate. "
            "Compare levels with {of.marginal_means}, or fit the inner factor as a random term.",
            code="absorbed",
            terms=message_listing([name.mention for name, mark in marks if mark]),
        )
    estimability = reported.estimability(
        model, np.where(whitening.aliased, 0.0, found.estimability)
    )
    lost = [pair for pair in zip(reported.labels(form), estimability, strict=True) if pair[1] != 0]
    running = [(name, limit) for name, limit in lost if np.isinf(limit)]
    slopes = [(name, limit) for name, limit in running if name.part != "threshold"] or running
    undetermined = message_listing([name.mention for name, limit in lost if np.isnan(limit)])
    if rows := found.diagnosis.separated_rows:
        where = f"Separation in {rows:,} of {len(problem.rows):,} rows"
        where = "Complete separation" if found.loglik > -1e-3 else where
        ways = [n.mention.then(f" goes to {'+' if to > 0 else '-'}infinity") for n, to in slopes]
        remedy = Message("{of.bayes}" if model.random else "{firth=True}")
        yield Message(
            "{words}: {ways}, which separates the categories, so no finite estimate exists. "
            "Estimates that are shown still hold. For finite ones, use {remedy}, or merge sparse "
            "categories.",
            code="separation",
            words=where,
            ways=message_listing(ways),
            remedy=remedy,
        )
    else:
        for name, limit in running:
            what = "The link's shape lambda" if name.part == "link" else f"The scale of {name.term}"
            end = "infinity" if limit > 0 else "minus infinity" if name.part == "link" else "zero"
            cure = "Choose a link of fixed shape" if name.part == "link" else "Drop that scale term"
            yield Message(
                "{terms} goes to {other}: the categories in use do not settle it. Estimates that "
                "are shown still hold. {words}, or use {of.bayes}.",
                code="unbounded",
                terms=what,
                other=end,
                words=cure,
            )
    if undetermined:
        yield Message(
            "The data do not determine {terms}: the likelihood is flat there.",
            code="undetermined",
            terms=undetermined,
        )


def _least_needed(form: Form, problem: Problem, found: Estimate, place: int) -> str | None:
    """Of a singular term's effects that the others determine, the one with the least variance."""
    model, sizes = form.model, {}
    factor = model.covariance_factors(found.parameters)[place]
    directions = factor / np.maximum(np.linalg.norm(factor, axis=1, keepdims=True), 1e-300)
    empty = np.linalg.svd(directions).U[:, found.diagnosis.ranks[place] :]
    for name, span in form.blueprint.random[place].droppable.items():
        if np.linalg.norm(empty[span]) > 1e-3:
            alone = found.parameters.copy()
            model.covariance_factors(alone)[place][np.delete(np.arange(len(factor)), span)] = 0.0
            whitened = model.covariance_factors(problem.whitening.from_user(alone))[place]
            sizes[name] = float(np.linalg.norm(whitened))
    return min(sizes, key=sizes.__getitem__, default=None)


def _boundaries(form: Form, problem: Problem, found: Estimate) -> Iterator[Message]:
    model, diagnosis = form.model, found.diagnosis
    if diagnosis.tied_cuts:
        cuts = [Message("{cut}", cut=cut) for cut in form.cut_labels]
        pairs = [cuts[k].then(" and ", cuts[k + 1]) for k in diagnosis.tied_cuts]
        yield Message(
            "The constraint that keeps the cuts in order binds: {cuts} are tied on some rows, "
            "where the category between them has probability 0. Standard errors condition on "
            "that. The sequential and adjacent families need no such constraint.",
            code="tied_cuts",
            cuts=message_listing(pairs),
        )
    if model.shape(found.parameters) < model.link.least_shape + 1e-7:
        yield Message(
            "lambda is at its boundary of 0, which is the cloglog link. Errors condition on that.",
            code="shape_boundary",
        )
    factors = model.covariance_factors(found.parameters)
    for place, part in enumerate(form.blueprint.random):
        factor, rank = factors[place], diagnosis.ranks[place]
        zero = [name for name, row in zip(part.columns, factor, strict=True) if not row.any()]
        if rank == len(factor):
            continue
        if rank + len(zero) == len(factor):
            what = f"The variance of {listing(zero)} | {part.group} is zero"
        else:
            detail = "a correlation of ±1" if len(factor) == 2 else "some follow from the others"
            what = f"The covariance of the effects of {part.group!r} is singular ({detail})"
        said = Message(
            "{words}: a boundary fit. The other estimates and errors hold, given that boundary.",
            code="singular",
            words=what,
        )
        if len(factor) > 1 and (least := _least_needed(form, problem, found, place)):
            advice = Message(
                "To simplify, drop {terms} first, unless {of.drop1(fit, random=True)} shows a "
                "need for it.",
                terms=least,
            )
            said = said.then(" ", advice)
        yield said


def _search(form: Form, found: Estimate) -> Iterator[Message]:
    diagnosis = found.diagnosis
    if not diagnosis.converged and not np.isinf(found.estimability).any():
        if diagnosis.saddle or diagnosis.unranked or found.covariance is None:
            yield Message(
                "The fit did not converge: it is not at a verified maximum. Try a simpler model.",
                code="not_converged",
            )
        elif diagnosis.distance >= CONVERGED:
            yield Message(
                "The fit did not converge: an estimate may still be off by {statistic:.2g} "
                "standard errors. Try a simpler model.",
                code="not_converged",
                statistic=diagnosis.distance,
            )
    if diagnosis.determinant_error > DETERMINANT_ERROR:
        yield Message(
            "The random effects' SDs may be off by about {statistic:.1f} standard errors. The "
            "design is too large for exact algebra, and the approximation that stands in is rough "
            "where small sets of groups share many rows.",
            code="rough_determinant",
            statistic=diagnosis.determinant_error,
        )
    if diagnosis.other_optimum is not None:
        yield Message(
            "The likelihood has another optimum, at {other:.2f}; the best one found, at "
            "{statistic:.2f}, is reported. A few rows may decide between them.",
            code="other_optimum",
            other=diagnosis.other_optimum,
            statistic=found.loglik,
        )
    if diagnosis.capped and diagnosis.integrator in (LAPLACE, PROPAGATION):
        yield Message(
            "The random effects were integrated by {words}, whose accuracy could not be verified "
            "here: a group's effects are very large, or may have several modes. Compare with "
            "{of.bayes}.",
            code="unverified_integration",
            words=diagnosis.integrator.description,
        )
    elif diagnosis.capped and isinstance(diagnosis.integrator, Lattice):
        yield Message(
            "The groups' grids reached their cap before the estimates were seen to settle. Scales "
            "differ very widely, as when many groups always give one answer: compare with "
            "{of.bayes}, or with a fit that leaves those groups out.",
            code="node_cap",
        )
    elif diagnosis.capped:
        yield Message(
            "Quadrature reached its cap of {count} nodes before the estimates were seen to "
            "settle. The random effects are large or far from normal: compare with {of.bayes}.",
            code="node_cap",
            count=diagnosis.integrator.nodes,
        )


def estimate_cautions(form: Form, problem: Problem, found: Estimate) -> Iterator[Message]:
    yield from _inestimable(form, problem, found)
    yield from _boundaries(form, problem, found)
    yield from _search(form, found)
