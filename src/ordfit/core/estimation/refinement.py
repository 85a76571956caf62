"""Takes ever finer integrators, until the next would move no estimate by their `tolerance`.

That next one is the dearest step of all. A large study is spared it where less shows the same.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.optimiser import ROUGH, Optimum
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.restarts import has_one_optimum
from ordfit.core.estimation.steps import free_root
from ordfit.core.integration.integrators import LAPLACE, Integrator, refinements
from ordfit.core.integration.marginal import Marginal, Modes
from ordfit.core.objective import Point

_VALUE, _SHARE_OF_VALUE = 0.4, 2e-5
"""A gap in the log-likelihood counts as one standard error if it is the larger of these."""
_NEARLY = 10.0
"""Integrators within so many tolerances may show by their trend that the finer one is enough."""
_SECTIONS = 4
"""With as many, the one that the last refinement moved most may stand for all."""


class Refined(NamedTuple):
    objective: Marginal
    optimum: Optimum[Modes]
    shown: bool
    """Whether the objective was shown to be fine enough."""
    rougher: Integrator | None = None
    """One that fell just short for a huge study's estimates. Its bias in standard errors grows with
    the rows, but the relative error of its Hessian does not."""


def disagreement(first: Point[Any], second: Point[Any], root: Floats, copies: int = 1) -> float:
    """How many standard errors lie between the estimates of two integrators, seen at one point.

    The points may be of one section, which stands for so many `copies`.
    """
    move = (first.gradient - second.gradient) @ root
    unit = max(_VALUE, _SHARE_OF_VALUE * copies * abs(first.value))
    return copies * max(float(move @ move) ** 0.5, abs(first.value - second.value) / unit)


def _in_section(finer: Marginal, here: Point[Modes], section: int, root: Floats) -> float:
    """The disagreement, if every section were like this one."""
    own, alone = here.state[section], replace(finer, sections=(finer.sections[section],))
    there = alone.at(here.parameters, replace(own, state=(own,)))
    return np.inf if there is None else disagreement(there, own, root, len(finer.sections))


def refine(
    problem: Problem,
    objective: Marginal,
    optimum: Optimum[Modes],
    maximise: Callable[..., Optimum[Modes]],
) -> Refined:
    """The objective that is fine enough, and its optimum."""
    free, ladder = problem.free, refinements(problem.model, objective.structure)
    large, last, worst, rougher = has_one_optimum(problem), None, None, None
    for integrator in ladder[ladder.index(objective.integrator) + 1 :]:
        finer, here, seed = (
            objective.using(integrator),
            optimum.point,
            np.asarray(optimum.information),
        )
        root = free_root(seed, free)
        if worst is not None and _in_section(finer, here, worst, root) < integrator.tolerance:
            return Refined(objective, optimum, True, rougher)
        if (there := finer.at(here.parameters, here)) is None:
            break
        if (gap := disagreement(there, here, root) / integrator.tolerance) < 1:
            return Refined(objective, optimum, True, rougher)
        reached, huge = optimum.decrement < ROUGH, len(finer.sections) >= _SECTIONS
        serves = large and huge and gap < _NEARLY and not integrator.mismatch
        rougher = objective.integrator if serves else None
        objective, optimum = finer, maximise(finer, there, seed=seed if reached else None)
        if large and reached and gap < _NEARLY:
            if last is None and (plain := finer.using(LAPLACE).at(here.parameters, here)):
                last = disagreement(here, plain, root) / integrator.tolerance
            if last and gap**2 / last < 1 / _NEARLY:
                return Refined(objective, optimum, True, rougher)
        if huge:
            pairs = zip(there.state, here.state, strict=True)
            worst = int(np.argmax([disagreement(*pair, root) for pair in pairs]))
        last = gap
    return Refined(objective, optimum, False)
