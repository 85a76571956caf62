"""The parameters' posterior by Laplace's approximation, to tune the sampler under a random scale.

The sampler's own density holds W fixed. But stretching the thresholds, and every group's scale with
them, flattens each group's W. Its mode misses that gain in volume, and may lie ten SDs from the
bulk of the posterior. So it is where items have scales and thresholds of their own.
"""

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.structure import Structure
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.objective import Point
from ordfit.core.sampling.density import Target, log_density
from ordfit.core.sampling.linearised import uninformed
from ordfit.core.sampling.rows import group_effects, pack_answers

_STEP = 1e-5
_POLE = 0.2
"""Where a pivot of H falls below this, Laplace's value is on its way to infinity."""


class MarginalDensity:
    """Stands in for `log_density`. The noise ε is left standard normal, and b is at its mode."""

    def __init__(self, model: Model, rows: Rows, structure: Structure) -> None:
        self._likelihood = LaplaceLikelihood(model, rows, structure, 1e-6, 0.0)
        self._no_rows = pack_answers(model, rows.take(slice(0))), uninformed(model, rows)
        self._near: Point[Mode] | None = None

    def holds_at(self, target: Target, position: Floats) -> bool:
        """Whether the approximation is finite there, and not near one of its poles."""
        if not np.isfinite(self(target, target.empty_state(), position)[0]) or self._near is None:
            return False
        return self._near.state.curvature.least_pivot() > _POLE

    def __call__(self, target: Target, state: Floats, position: Floats) -> tuple[float, Floats]:
        likelihood, (answers, linearised) = self._likelihood, self._no_rows
        model, rows, structure = likelihood.model, likelihood.rows, likelihood.structure
        prior = target._replace(answers=answers, linearised=linearised)
        value, gradient = log_density(prior, state, position)
        parameters = state[: model.size].copy()
        point = likelihood.at(parameters, self._near)
        if point is None:
            return -np.inf, gradient
        self._near = point
        for j in range(len(target.root)):
            moved = prior.state_at(position + _STEP * np.eye(1, len(position), j)[0])
            gradient[j] += point.gradient @ (moved[: model.size] - parameters) / _STEP
        terms = rows.random, structure.spans, model.covariance_factors(parameters)
        for groups, span, factor, b in zip(*terms, group_effects(model, rows, state), strict=True):
            b[:] = factor @ point.state.at.u[structure.index[span, groups.one_row_each()]]
        return value + point.value, gradient
