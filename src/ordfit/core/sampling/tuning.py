"""Fits the sampler's coordinates to the posterior, so that it looks nearly standard normal.

Each round finds the mode, measures the curvature there, and renews the changes of coordinates.
In these coordinates the mode is that of Laplace's approximation times the prior, so it is finite
under separation and off the boundary at a zero variance. Poor tuning costs time, never accuracy.
"""

from collections.abc import Callable

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.integration.choice import find_structure
from ordfit.core.likelihood.model import LOG_SCALE, Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.sampling.density import FREE, Target, log_density, term_starts
from ordfit.core.sampling.linearised import Linearised, linearise, uninformed
from ordfit.core.sampling.marginal import MarginalDensity
from ordfit.core.sampling.ordering import distinct_points, find_ordering
from ordfit.core.sampling.priors import Priors
from ordfit.core.sampling.rows import pack_answers
from ordfit.errors import OrdfitError

Density = Callable[[Target, Floats, Floats], tuple[float, Floats]]

_ROUNDS = 10
_STEP = 0.3
"""Differences span this many posterior SDs, which smooths over the corners of a constraint."""

_FIRST_LOG_SD = -1.2
"""Where the search for the SD of a random scale starts."""

_FAR = 6.0
"""A tail is heavy if it has fallen by under 40% of a normal one's fall at `_FAR` SDs."""

_LENGTHENING = 0.03
"""The k of a heavy tail. More mixes faster, but makes transitions diverge."""


def _find_mode(target: Target, density: Density) -> tuple[Floats, Floats]:
    """The position and the state at the mode, or as near as the search comes."""
    from scipy.optimize import minimize

    state, origin = target.empty_state(), np.zeros(target.dimension)
    base = density(target, state, origin)[0]
    if not np.isfinite(base):
        raise OrdfitError(
            "The posterior is zero where the search starts. Check that the priors and any offset "
            "are on the link's scale, where values are usually between -10 and 10."
        )

    def loss(position: Floats) -> tuple[float, Floats]:
        value, gradient = density(target, state, position)
        usable = np.isfinite(value) and np.isfinite(gradient).all()
        return (base - value, -gradient) if usable else (1e10, np.zeros(len(origin)))

    found = minimize(
        loss, origin, jac=True, method="L-BFGS-B", options={"maxiter": 100, "gtol": 0.02}
    )
    density(target, state, found.x)
    return found.x, state


def _measure(target: Target, density: Density) -> tuple[Floats, Floats]:
    """By differences in x at the centre: minus the Hessian, and the fixed parameters' Jacobian."""
    state, size, fixed = target.empty_state(), len(target.root), target.starts[0, FREE]
    curvature, jacobian = np.zeros((size, size)), np.zeros((size, fixed))
    for j in range(size):
        for step in (_STEP, -_STEP):
            gradient = density(target, state, step * np.eye(1, target.dimension, j)[0])[1]
            curvature[j] -= gradient[:size] / (2 * step)
            jacobian[j] += target.priors.shares.coordinates(state[:fixed]) / (2 * step)
    return np.nan_to_num((curvature + curvature.T) / 2, posinf=0.0, neginf=0.0), jacobian


def _tails(target: Target) -> Floats:
    """Lengthen each coordinate of a fixed parameter on any side where its density falls slowly."""
    state, tails = target.empty_state(), np.zeros(target.tails.shape)
    top = log_density(target, state, np.zeros(target.dimension))[0]
    for j in range(target.starts[0, FREE]):
        for side, reach in enumerate((-_FAR, _FAR)):
            far = log_density(target, state, reach * np.eye(1, target.dimension, j)[0])[0]
            tails[side, j] = _LENGTHENING * (top - far < _FAR**2 / 5)
    return tails


def find_target(
    model: Model, rows: Rows, priors: Priors, start: Floats, prior_only: bool = False
) -> Target:
    """The posterior for whitened rows, tuned from the fixed parameters `start`."""
    points, starts, fixed = distinct_points(rows), term_starts(model, rows), model.fixed
    if prior_only:
        rows = rows.take(slice(0))
    structure = find_structure(rows.random) if model.random and not prior_only else None

    def linearised_at(state: Floats) -> Linearised:
        return linearise(model, rows, structure, state) if structure else uninformed(model, rows)

    size, variance = starts[-1, FREE], 1 / (1.0 + rows.weights.sum())
    target = Target(
        answers=pack_answers(model, rows),
        priors=priors,
        starts=starts,
        ordering=find_ordering(model, points, variance * np.eye(fixed)),
        linearised=uninformed(model, rows),
        centre=np.append(priors.shares.coordinates(start), np.zeros(size - fixed)),
        root=np.sqrt(variance) * np.eye(size),
        tails=np.zeros((2, size)),
    )

    def tuned(target: Target, marginal: MarginalDensity | None) -> Target:
        """By the `marginal` density, or afresh by the sampler's own if that meets a pole."""
        first, origin, density = target, np.zeros(target.dimension), marginal or log_density
        target = target._replace(linearised=linearised_at(target.state_at(origin)))
        for left in reversed(range(_ROUNDS)):
            if marginal and not marginal.holds_at(target, origin):
                return tuned(first, None)
            position, state = _find_mode(target, density)
            if marginal and not marginal.holds_at(target, position):
                return tuned(first, None)
            centre = target.centre + position[:size] @ target.root
            target = target._replace(centre=centre, linearised=linearised_at(state))
            curvature, jacobian = _measure(target, density)
            values, vectors = np.linalg.eigh(curvature)
            widen = vectors / np.sqrt(np.maximum(np.abs(values), 0.01)) @ vectors.T
            target = target._replace(root=widen @ target.root)
            if not left or (values.min() > 0.6 and values.max() < 1.6):
                break
            spread = widen @ jacobian
            ordering = find_ordering(model, points, spread.T @ spread)
            centre = np.append(priors.shares.coordinates(state[:fixed]), centre[fixed:])
            target = target._replace(ordering=ordering, centre=centre)
        return target._replace(tails=_tails(target))

    if not structure or not (
        model.random_predictors > 1 or (model.scale and model.thresholds.sets)
    ):
        return tuned(target, None)
    for term, first in zip(model.random, starts[:, FREE], strict=False):
        target.centre[first : first + term.width][term.acting_on(LOG_SCALE)] = _FIRST_LOG_SD
    return tuned(target, MarginalDensity(model, rows, structure))
