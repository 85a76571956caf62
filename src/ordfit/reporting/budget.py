"""How much work a report may do. It is reckoned from sizes, so that every machine writes the same.

A unit is about a microsecond.
"""

import numpy as np
import pandas as pd

from ordfit.core.integration.integrators import LAPLACE, PROPAGATION
from ordfit.effects.predictors import Predictors
from ordfit.fitting.fit import Fit
from ordfit.record.sample import case_weights

MOST_PREDICTORS = 20
REPLICATES = 100
"""The simulated studies behind a check of shares."""

_EACH_CHECK = 4e6
_MOST_TERMS = 50
_PROPAGATION_COST = 15
_MOST_ROWS, _FEWEST_ROWS = 20_000, 200
_MOST_MERGED = 200_000
_EACH_AVERAGE = 1e6
"""Rows times categories times draws."""


def _distinct_rows(fit: Fit, most: int) -> float:
    """An upper bound on the rows with distinct predictors, each of which is evaluated once."""
    predictors, count = Predictors(fit), 1
    for name in predictors.names:
        values = predictors.few_values(name)
        if values is None or (count := count * len(values)) > most:
            return np.inf
    return count


def rows_to_average(fit: Fit) -> pd.DataFrame | None:
    """A sample of the rows, drawn by their weights, if averaging over all would take long."""
    design, model = fit.fitted_design("The report"), fit.form.model
    draws = max(fit.uncertainty.draw_count, len(fit.imputed), 1)
    nodes = (8 if model.random else 1) * (10 if model.random_predictors > 1 else 1)
    each = draws * min(model.categories, 200) * nodes + model.location
    most = int(np.clip(_EACH_AVERAGE // each, _FEWEST_ROWS, _MOST_ROWS))
    count = len(design.y)
    if count <= most or (count <= _MOST_MERGED and _distinct_rows(fit, most) <= most):
        return None
    weights, rng = case_weights(design), np.random.default_rng(0)
    chances = None if weights is None else weights / weights.sum()
    picks = rng.choice(count, most, replace=weights is not None, p=chances)
    return design.frame.iloc[np.sort(picks)].reset_index(drop=True)


def refits(
    fit: Fit, by_cut: bool = False, columns: int = 1, styled: bool = False, quick: bool = False
) -> int:
    """How often a check may refit the model with more `columns`, which may differ `by_cut`.

    A `styled` refit has a random scale for every grouping factor. A `quick` one is by Laplace.
    """
    model, blueprint = fit.form.model, fit.form.blueprint
    width = model.location + model.scale + columns
    width += (model.nominal + columns * by_cut) * model.thresholds.size
    each_row = (1 + width**2 / 400) * (1 if model.family.latent else model.categories / 2)
    each_row *= 4 if model.link.shaped or model.continuous else 1
    dense = 0
    if model.random:
        effects = sum(len(part.columns) for part in blueprint.random)
        integrator = LAPLACE if quick else fit.integrator or LAPLACE
        nodes = integrator.nodes
        each_row *= _PROPAGATION_COST if integrator == PROPAGATION else 1
        if styled:
            effects += len({part.group for part in blueprint.random})
            effects -= sum(part.scale_intercept for part in blueprint.random)
        if nodes > 1 and (styled or model.random_predictors > 1):
            each_row *= 10 * effects + 8 ** min(effects, 3)
        else:
            each_row *= 10 * effects + 2 * nodes**effects
        dense = sum(sorted(len(part.columns) * part.size for part in blueprint.random)[:-1])
        dense *= nodes == 1
    rows = len(fit.fitted_design("The report").y) * max(2 * len(fit.imputed), 1)
    cost = rows * each_row + dense**3 / 200 + width**3 / 100
    return min(int(_EACH_CHECK // cost), _MOST_TERMS)


def slopes(fit: Fit) -> int:
    """How many random slopes a check may try, each in a refit that costs about two plain ones."""
    return refits(fit) // 2


def share_checks(fit: Fit) -> int:
    """For how many predictors the observed and expected shares may be compared."""
    simulated = fit.form.model.random or fit.uncertainty.draw_count
    rows = len(fit.fitted_design("The report").y) * max(len(fit.imputed), 1)
    return int(_EACH_CHECK // (rows * (0.1 * REPLICATES if simulated else 0.5)))


def affords_own_effects(fit: Fit) -> bool:
    """Whether predictions with each group's own effects may be averaged over all the rows."""
    cells = len(fit.fitted_design("The report").y) * fit.form.model.categories
    return cells * max(fit.uncertainty.draw_count, 200) <= 100 * _EACH_AVERAGE
