"""From a prepared problem to estimates on the user's scale, with their errors and a diagnosis."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.adjustment import Adjustment, adjust_clustered, adjust_mixed
from ordfit.core.estimation.covariance import Covariance
from ordfit.core.estimation.curvature import Directions, classify_directions
from ordfit.core.estimation.divergence import find_divergence
from ordfit.core.estimation.firth import fit_firth
from ordfit.core.estimation.fixed import fit_fixed
from ordfit.core.estimation.mixed import SINGULAR, MixedOptimum, fit_mixed
from ordfit.core.estimation.monotonic import release, search_directions, tied_steps
from ordfit.core.estimation.optimiser import Optimum
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.replication import replicated
from ordfit.core.estimation.sandwich import Units, fixed_scores, sandwich
from ordfit.core.integration.integrators import LAPLACE, Integrator
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.modes import Mode
from ordfit.core.small_sample.freedom import DesignFreedom
from ordfit.runtime.memory import reusing_memory
from ordfit.runtime.progress import Tick
from ordfit.runtime.threads import serial_blas

CONVERGED = 1e-3
"""A fit has converged if Newton's step would move no estimate by this many standard errors."""
_LONG = 2**18
"""With more rows, the arrays that a step of a crossed fit frees are worth keeping for the next."""


class GroupEffects(NamedTuple):
    """One random term's b, as (width, groups), and its conditional standard deviation."""

    estimate: Floats
    std_error: Floats


@dataclass(frozen=True)
class Diagnosis:
    """How the search ended, and what is irregular about its optimum."""

    converged: bool
    iterations: int
    distance: float
    """The most that one more Newton step would move an estimate, in standard errors."""
    integrator: Integrator = LAPLACE
    capped: bool = False
    """The automatic choice reached its finest integrator, and did not see that to be accurate."""
    saddle: bool = False
    separated_rows: int = 0
    tied_cuts: tuple[int, ...] = ()
    """Cuts that meet the next one on some row."""
    ranks: tuple[int, ...] = ()
    """Of each random term's covariance."""
    other_optimum: float | None = None
    """The log-likelihood of a lower local optimum, if one was met."""
    determinant_error: float = 0.0
    """The standard errors by which a large crossed design's log|H| may move a variance."""

    @property
    def unranked(self) -> bool:
        """Whether there are two optima, and the integration is too rough to say which is higher."""
        return self.capped and self.other_optimum is not None


@dataclass(frozen=True, eq=False)
class Estimate:
    parameters: Floats
    """Finite even where no finite estimate exists: they then give the limiting probabilities."""
    loglik: float
    df: int
    covariance: Covariance | None
    estimability: Floats
    """For each parameter: 0 if it is estimated, ±∞ if it diverges, NaN if it is undetermined."""
    effects: tuple[GroupEffects, ...]
    diagnosis: Diagnosis
    failed_replicates: int = 0
    """A survey's replicates that have no maximum, and were taken to first order."""


def _section_effects(section: LaplaceLikelihood, mode: Mode, factors: list[Floats]) -> list[Floats]:
    """For each term, (2, width, groups): b = Λu, and the root of the diagonal of ΛH⁻¹Λᵀ."""
    structure, inverse, effects = section.structure, mode.curvature.inverse(), []
    for groups, span, factor in zip(section.rows.random, structure.spans, factors, strict=True):
        covariances = inverse[structure.group_places(span, groups)]
        variances = np.maximum(np.einsum("jp,pqg,jq->jg", factor, covariances, factor), 0.0)
        places = structure.index[span, groups.one_row_each()]
        found = np.array([factor @ mode.at.u[places], np.sqrt(variances)])
        weights = structure.weights
        effects.append(found if weights is None else found / np.sqrt(weights[places[0]]))
    return effects


def _group_effects(
    problem: Problem, fit: MixedOptimum, user: Floats
) -> tuple[tuple[GroupEffects, ...], float]:
    """Also `Diagnosis.determinant_error`, which needs the same modes."""
    whole = [np.empty((2, len(groups.z), groups.levels)) for groups in problem.rows.random]
    factors, sections, error = problem.model.covariance_factors(user), fit.objective.sections, 0.0

    def work(section: LaplaceLikelihood, mode: Mode) -> tuple[list[Floats], float]:
        checked = mode.curvature.error() if fit.measured else 0.0
        return _section_effects(section, mode, factors), checked

    found = fit.objective.each(fit.optimum.point, work)
    for section, (effects, own_error) in zip(sections, found, strict=True):
        error += own_error * (len(section.objective.rows) / len(problem.rows)) ** 0.5
        for out, groups, own in zip(whole, section.groups, effects, strict=True):
            out[:, :, groups] = own
    return tuple(GroupEffects(*term) for term in whole), error


def _on_boundary(problem: Problem, parameters: Floats) -> tuple[Floats, tuple[int, ...]]:
    """The parameters with each nearly singular Λ made exactly so, and the ranks."""
    parameters, ranks = parameters.copy(), []
    for factor in problem.model.covariance_factors(parameters):
        left, sizes, right = np.linalg.svd(factor)
        ranks.append(int((sizes >= SINGULAR).sum()))
        if ranks[-1] < len(factor):
            factor[:] = (left * np.where(sizes < SINGULAR, 0.0, sizes)) @ right
            factor[np.linalg.norm(factor, axis=1) < 1e-9] = 0.0
    return parameters, tuple(ranks)


def _covariance(
    problem: Problem,
    whitened: Floats,
    directions: Directions,
    adjustment: Adjustment | None,
    released: Floats | None,
) -> Covariance:
    whitening, aliased = problem.whitening, np.flatnonzero(problem.whitening.aliased)
    lost = np.zeros((len(whitened), len(aliased)))
    lost[aliased, np.arange(len(aliased))] = 1.0
    root, flat, _, band = directions
    moved = whitening.push_forward(whitened, np.hstack([root, flat, lost]))
    if band is not None:
        band = band / (whitening.unit * whitening.stretch(whitening.to_user(whitened)))
    more = (None, None) if adjustment is None else adjustment[1:]
    root, flat = np.hsplit(moved, [root.shape[1]])
    return Covariance(root, flat, band, *more, release=released)


def _robust(
    problem: Problem,
    whitened: Floats,
    mixed: MixedOptimum | None,
    root: Floats,
    units: Units,
    refit: bool,
    tick: Tick,
) -> tuple[Floats, int]:
    """The design's root, and how many of its replicates failed, if it has any to `refit`."""
    if mixed is None:
        scores = fixed_scores(problem, whitened, root)
    else:
        scores = root.T @ mixed.objective.row_scores(mixed.optimum.point)
    units = units._replace(of_row=units.of_row[problem.order])
    if units.replicates is not None and refit and root.size and not problem.model.continuous:
        return replicated(problem, whitened, root, scores, units, tick)
    root = sandwich(root, scores, units)
    if problem.model.continuous:  # Only the slopes' part of the sandwich takes linear memory.
        root[problem.model.blocks["thresholds"]] = np.nan
    return root, 0


def _adjust(
    problem: Problem,
    whitened: Floats,
    mixed: MixedOptimum | None,
    root: Floats,
    ranks: tuple[int, ...],
    units: Units | None,
) -> Adjustment | None:
    cluster = None if units is None else units.of_row[problem.order]
    if mixed is not None:
        return adjust_mixed(problem, mixed, root, ranks, cluster)
    return None if cluster is None else adjust_clustered(problem, whitened, root, cluster)


def _search(
    problem: Problem,
    integrator: Integrator | None,
    start: Floats | None,
    firth: bool,
    errors: bool,
    tick: Tick,
) -> tuple[Optimum[Any], MixedOptimum | None, float | None]:
    """The optimum, a mixed model's details, and the value of any other optimum."""
    if problem.model.random:
        mixed = fit_mixed(problem, integrator, start, errors, tick)
        return mixed.optimum, mixed, mixed.other_optimum
    optimum, other = (
        (fit_firth(problem, start, tick), None) if firth else fit_fixed(problem, start, tick)
    )
    return optimum, None, other


def estimate(
    problem: Problem,
    *,
    integrator: Integrator | None = None,
    start: Floats | None = None,
    firth: bool = False,
    units: Units | None = None,
    errors: bool = True,
    small_sample: bool = False,
    tick: Tick = lambda: None,
) -> Estimate:
    """Maximise the likelihood.

    Args:
        integrator: for the random effects. None takes as fine a one as they need.
        start: parameters on the user's scale, such as an earlier fit's.
        units: the sample's independent units, for robust errors.
        errors: False spares a mixed model its Hessian, and with it the covariance and the check
            of the optimum.
        small_sample: adjust the covariance for few groups, or the tests for few `units`.
        tick: called after each step.
    """
    whitening = problem.whitening
    begin = None if start is None or problem.model.continuous else whitening.from_user(start)
    with serial_blas(), reusing_memory(len(problem.model.random) > 1 and len(problem.rows) > _LONG):
        optimum, mixed, other = search_directions(
            problem,
            begin,
            lambda directed: _search(directed, integrator, begin, firth, errors, tick),
            lambda searched: searched[0],
        )
        found, measured = optimum.point.parameters, mixed is None or mixed.measured
        directions = classify_directions(problem, found, optimum.information)
        estimability, flat, separated = find_divergence(problem, found, directions.flat)
        directions, zero = directions._replace(flat=flat), tied_steps(problem, found)
        released = release(problem, optimum.point, directions.root) if zero else None
        whitened, ranks = _on_boundary(problem, found)
        adjustment, failed, survey = None, 0, units is not None and units.survey
        if small_sample and measured and not survey:
            adjustment = _adjust(problem, found, mixed, directions.root, ranks, units)
        if adjustment is not None:
            directions = directions._replace(root=adjustment.root, band=None)
        elif units is not None:
            refit = not firth and not zero  # Refits would deviate by the release of tied steps.
            root, failed = _robust(problem, found, mixed, directions.root, units, refit, tick)
            directions = directions._replace(root=root, band=None)
            if small_sample and survey:
                adjustment = Adjustment(root, DesignFreedom(units.df))
    user = whitening.to_user(whitened)
    user[zero] = 0.0
    effects, determinant_error = _group_effects(problem, mixed, user) if mixed else ((), 0.0)
    distance, saddle = (
        float(np.sqrt(optimum.decrement / problem.unit)),
        bool(directions.rising.size),
    )
    verified = distance < CONVERGED and not saddle and (measured or not errors)
    tied = problem.constraints.tied(found) if problem.constraints else []
    diagnosis = Diagnosis(
        converged=verified and not estimability.any(),
        iterations=optimum.iterations,
        distance=distance,
        integrator=mixed.objective.integrator if mixed else LAPLACE,
        capped=mixed.capped if mixed else False,
        saddle=saddle,
        separated_rows=separated,
        tied_cuts=tuple(sorted({cut for cut, _ in tied})),
        ranks=ranks,
        other_optimum=other,
        determinant_error=determinant_error,
    )
    if diagnosis.unranked:
        diagnosis = replace(diagnosis, converged=False)
    return Estimate(
        user,
        float(optimum.point.value),
        int(problem.free.sum()),
        _covariance(problem, whitened, directions, adjustment, released) if measured else None,
        np.where(whitening.aliased, np.nan, estimability),
        effects,
        diagnosis,
        failed,
    )
