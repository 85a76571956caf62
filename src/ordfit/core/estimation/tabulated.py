"""A short cut to the optimum of a questionnaire's model, whose parameters are many.

Tables over fixed nodes find the maximum and its Hessian at a fraction of the cost of adaptive
quadrature, which then only has to agree. Whatever is irregular is left to the ordinary search.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.curvature import classify_directions
from ordfit.core.estimation.optimiser import CLOSE, FINAL, Optimum, maximise
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.refinement import disagreement
from ordfit.core.integration.integrators import Integrator
from ordfit.core.integration.marginal import Marginal, Modes
from ordfit.core.integration.tables import Posterior, TabulatedLikelihood, find_cells
from ordfit.core.objective import Point
from ordfit.runtime.progress import Tick

_FEWEST_PARAMETERS = 16
"""With fewer, a Hessian by differences is cheap."""
_ROWS_PER_CELL = 16
_FIRST_STEP, _FINEST_STEP = 0.3, 0.02
_NARROWEST = 0.85
"""A posterior's SD, in steps, at which a normal one's integral is off by a millionth."""
_MOST_VALUES = 30_000_000
"""In one array over the nodes."""
_MOST_STEPS = 60


def _search(
    problem: Problem, start: Floats, tick: Tick
) -> tuple[TabulatedLikelihood, Optimum[Posterior]] | None:
    """The optimum on nodes that are fine enough there, if it is reached."""
    cells, groups = (
        find_cells(problem.rows, len(problem.rows) // _ROWS_PER_CELL),
        problem.rows.random,
    )
    if cells is None:
        return None
    tables, seed = TabulatedLikelihood(problem.model, cells, _FIRST_STEP), None
    each = max(groups[0].levels, len(cells.rows) * problem.model.size)
    while tables.step >= _FINEST_STEP and each * len(tables.nodes) <= _MOST_VALUES:
        if (point := tables.at(start)) is None:
            break
        narrowest = tables.moments(point)[1].min()
        if narrowest > tables.step / 2:
            tolerance = CLOSE * problem.unit
            found = maximise(tables, point, problem.free, None, tolerance, seed, _MOST_STEPS, tick)
            narrowest = tables.moments(found.point)[1].min()
            if narrowest > _NARROWEST * tables.step:
                return (tables, found) if found.decrement < tolerance else None
            start, seed = found.point.parameters, np.asarray(found.information)
        tables = replace(tables, step=max(narrowest, tables.step / 2))
    return None


def _near(laplace: Marginal, point: Point[Posterior], means: Floats) -> Point[Modes]:
    """A warm start for every section's mode, from the groups' posterior `means`."""
    starts = []
    for objective, _, (groups,) in laplace.sections:
        u = np.empty(objective.structure.effects)
        u[objective.structure.index[0]] = means[groups][objective.rows.random[0].codes]
        starts.append(Point(point.parameters, point.value, point.gradient, u))
    return Point(point.parameters, point.value, point.gradient, tuple(starts))


def by_tables(
    problem: Problem,
    laplace: Marginal,
    integrators: Iterable[Integrator],
    start: Floats,
    tick: Tick,
) -> tuple[Marginal, Optimum[Modes]] | None:
    """The maximum by the first of `integrators` that is exact there, with the true information.

    None unless each row has one effect, rows are of few kinds, and the maximum is regular.
    """
    model, free = problem.model, problem.free
    plain = [term.width for term in model.random] == [1] and model.random_predictors == 1
    plain = plain and problem.constraints is None and problem.rows.group_weights is None
    if not plain or free.sum() < _FEWEST_PARAMETERS:
        return None
    if (searched := _search(problem, start, tick)) is None:
        return None
    tables, found = searched
    information, tolerance = tables.observed_information(found.point), problem.unit * FINAL
    root = classify_directions(problem, found.point.parameters, information).root
    if root.shape[1] < free.sum():
        return None
    exact = maximise(tables, found.point, free, None, tolerance, information, 3).point
    point: Point[Modes] | None = _near(laplace, exact, tables.moments(exact)[0])
    for integrator in integrators:
        objective = laplace.using(integrator)
        if (point := objective.at(exact.parameters, point)) is None:
            return None
        if disagreement(point, exact, root) < Integrator.tolerance:
            polished = maximise(objective, point, free, None, problem.unit * CLOSE / 4, information)
            steps = found.iterations + polished.iterations
            return objective, polished._replace(information=information, iterations=steps)
    return None
