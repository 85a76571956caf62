"""Mean bias reduction, whose estimates stay finite under separation (Firth 1993; Kosmidis 2014).

With F the expected information and p_ik the probability that row i answers k, it solves

    ∇ℓ + ½ Σ_ik weight_i · tr(F⁻¹∇²p_ik) · ∇log p_ik = 0

by scoring. This is not the gradient of any function, so steps are judged by what is left of it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.optimiser import Optimum
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.starts import offset_start
from ordfit.core.estimation.steps import ascent, free_root
from ordfit.core.likelihood.cuts import Cuts, cut_changes, cuts_at
from ordfit.core.likelihood.derivatives import hessian_times, pull_back, row_scores
from ordfit.core.likelihood.information import blocks_of, log_likelihood
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.objective import Information, Point
from ordfit.runtime.progress import Tick


def _answers(problem: Problem, parameters: Floats) -> Iterator[tuple[Rows, Cuts, Floats, Floats]]:
    """Blocks of rows with each possible answer: their cuts, expected counts and derivatives."""
    model = problem.model
    for block in blocks_of(model, len(problem.rows)):
        part = problem.rows.take(block)
        for category in range(model.categories):
            rows = replace(part, y=np.full_like(part.y, category))
            cuts = cuts_at(model, rows, parameters)
            log_p, derivatives = row_terms(model, rows.y, np.ones(len(rows)), cuts, planes=5)
            if model.family.latent:  # A category between tied cuts tells nothing.
                log_p[cuts.values[1] - cuts.values[0] < 1e-7] = -np.inf
            yield rows, cuts, rows.weights * np.exp(log_p), derivatives


def _adjusted(problem: Problem, parameters: Floats) -> Point[Information]:
    """The log-likelihood with the adjusted score as its gradient, and F as its state."""
    model, free = problem.model, problem.free
    value, score, _ = log_likelihood(model, problem.rows, parameters)
    expected = np.zeros((len(free), len(free)))
    if not np.isfinite(value):
        return Point(parameters, -np.inf, score, expected)
    for rows, cuts, counts, derivatives in _answers(problem, parameters):
        scores = row_scores(model, rows, cuts, derivatives[0])
        expected += scores * counts @ scores.T
    axes = free_root(expected, free)
    for rows, cuts, counts, derivatives in _answers(problem, parameters):
        first, trace = derivatives[0], np.zeros(len(rows))
        for axis in axes.T:
            change = cut_changes(model, rows, cuts, axis)
            growth = axis[model.blocks["scale"]] @ rows.scale
            second_change = -growth * (2 * change + growth * cuts.values)
            curve = change * hessian_times(model, derivatives, change) + first * second_change
            trace += curve.sum(axis=0) + (first * change).sum(axis=0) ** 2
        score += pull_back(model, rows, cuts, first * (0.5 * counts * trace))
    return Point(parameters, value, score, expected)


def fit_firth(problem: Problem, start: Floats | None, tick: Tick) -> Optimum[Information]:
    """The root of the adjusted score, with the expected information there."""

    def scoring_step(parameters: Floats) -> tuple[Point[Information], Floats, float]:
        point = _adjusted(problem, parameters)
        if point.value == -np.inf:
            return point, parameters, np.inf
        step = ascent(point.state, parameters, point.gradient, problem.free, problem.constraints)
        return point, step, abs(float(step @ point.gradient))

    start = offset_start(problem) if start is None else start
    point, step, left = scoring_step(
        start if problem.constraints is None else problem.constraints.admit(start)
    )
    length = 1.0
    for iteration in range(500):  # noqa: B007
        if left < 1e-12 * problem.unit or length < 1e-6:
            break
        trial = scoring_step(point.parameters + step * min(length, 2.0 / np.abs(step).max()))
        # Scoring overshoots where the adjustment outweighs the data; then the next step turns back.
        if trial[2] == np.inf or step @ trial[0].gradient < -0.5 * left:
            length /= 2
        else:
            (point, step, left), length = trial, min(1.0, 1.5 * length)
        tick()
    return Optimum(point, point.state, left, iteration)
