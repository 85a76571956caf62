"""The profile likelihood of any smooth quantity g of the parameters.

Whatever maximises ℓ − ½κ(g − t)² also maximises ℓ among all parameters with its own value of g. So
a stiff quadratic penalty toward a target t gives an exact point of the profile, and κ(g − t) is the
profile's slope there. One search thus serves coefficients, SDs and correlations alike.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.corrected import around_maximum
from ordfit.core.estimation.curvature import by_differences
from ordfit.core.estimation.fixed import Likelihood
from ordfit.core.estimation.mixed import is_singular
from ordfit.core.estimation.optimiser import maximise
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.starts import triangular
from ordfit.core.integration.integrators import PROPAGATION, Integrator
from ordfit.core.integration.marginal import marginal_likelihood
from ordfit.core.objective import Bordered, Information, Objective, Point

_MANY_ROWS = 2**17
"""With more, propagation is so dear that Laplace stands in for it wherever the two run parallel."""

Quantity = Callable[[Floats], tuple[float, Floats]]
"""From whitened parameters to a value and its gradient."""

_STIFFNESS = 100.0
"""κ, in units of the likelihood's own curvature."""


@dataclass(frozen=True)
class _Penalised:
    """The log-likelihood less ½κ(g − t)². A point's state is the likelihood's own point."""

    likelihood: Objective[Any]
    quantity: Quantity
    stiffness: float
    target: float
    exact: bool

    def penalise(self, point: Point[Any]) -> Point[Point[Any]] | None:
        value, gradient = self.quantity(point.parameters)
        pull = self.stiffness * (value - self.target)
        if not np.isfinite(pull * gradient).all():
            return None
        cost = 0.5 * pull * (value - self.target)
        return Point(point.parameters, point.value - cost, point.gradient - pull * gradient, point)

    def at(
        self, parameters: Floats, near: Point[Point[Any]] | None = None
    ) -> Point[Point[Any]] | None:
        point = self.likelihood.at(parameters, near and near.state)
        return None if point is None else self.penalise(point)

    def stiffen(self, information: Information, parameters: Floats) -> Information:
        gradient = self.quantity(parameters)[1]
        if isinstance(information, Bordered):
            rest = gradient[len(information.diagonal) :]
            return information._replace(
                corner=information.corner + self.stiffness * np.outer(rest, rest)
            )
        return information + self.stiffness * np.outer(gradient, gradient)

    def information(self, point: Point[Point[Any]]) -> Information:
        return self.stiffen(self.likelihood.information(point.state), point.parameters)


class ProfileOrigin(NamedTuple):
    """The maximum that profiles start from."""

    problem: Problem
    likelihood: Objective[Any]
    point: Point[Any]
    """At the maximum, or just beside it if a Λ is singular there."""
    information: Floats | None
    """Measured once, where the objective has no Hessian of its own."""
    loglik: float
    mismatch: float = 0.0
    """That of the integrator."""


def profile_origin(
    problem: Problem, parameters: Floats, loglik: float, integrator: Integrator
) -> ProfileOrigin:
    """From a fit's parameters on the user's scale."""
    model, rows, start = problem.model, problem.rows, problem.whitening.from_user(parameters)
    if not model.random:
        likelihood = Likelihood(model, rows)
        top = likelihood.at(start)
        assert top is not None
        return ProfileOrigin(problem, likelihood, top, None, loglik)
    laplace, quick = marginal_likelihood(model, rows), None
    dear = integrator == PROPAGATION and len(rows) > _MANY_ROWS
    if dear and problem.constraints is None:
        quick = around_maximum(laplace, integrator, start, loglik)
    marginal = quick[0] if quick else laplace.using(integrator)
    point = marginal.at(triangular(problem, start), quick and quick[1])
    assert point is not None
    approximate = marginal.information(point)
    measured = None
    if not dear and not is_singular(problem, start):
        measured = marginal.observed_information(point)
        if measured is None:
            measured = by_differences(marginal, point, approximate, problem.free, lambda: None)
    return ProfileOrigin(
        problem,
        marginal,
        point,
        approximate if measured is None else measured,
        loglik,
        integrator.mismatch,
    )


class ProfilePoint(NamedTuple):
    """One point of a profile."""

    value: float
    depth: float
    """The square root of the likelihood-ratio statistic: twice the fall in log-likelihood."""
    slope: float
    """Of the log-likelihood in the value."""


class ProfileTracer:
    """Follows one side of a profile, starting each search from the last."""

    def __init__(
        self,
        origin: ProfileOrigin,
        quantity: Quantity,
        estimate: float,
        spread: float,
        deepest: float = np.inf,
    ) -> None:
        """`spread` is about one standard error. The profile is known to stay above `deepest`."""
        self.origin, self.estimate, self.spread, self.deepest = origin, estimate, spread, deepest
        likelihood, stiffness = origin.likelihood, _STIFFNESS / spread**2
        self.penalised = _Penalised(likelihood, quantity, stiffness, estimate, likelihood.exact)
        self._return_to_origin()

    def _return_to_origin(self) -> None:
        self.point, information = self.origin.point, self.origin.information
        self.seed: Floats | None = None
        if information is not None:
            self.seed = np.asarray(self.penalised.stiffen(information, self.point.parameters))

    def _maximise(self, target: float) -> bool:
        """Move to the penalised optimum, if that can be found."""
        problem, penalised = self.origin.problem, replace(self.penalised, target=target)
        start = penalised.penalise(self.point)
        if is_singular(problem, self.point.parameters):
            start = penalised.at(triangular(problem, self.point.parameters), start)
        if start is None:
            return False
        tolerance = 1e-8 * problem.unit
        optimum = maximise(
            penalised,
            start,
            problem.free,
            problem.constraints,
            tolerance,
            self.seed,
            mismatch=self.origin.mismatch,
        )
        self.point = optimum.point.state
        if self.seed is not None:
            self.seed = np.asarray(optimum.information)
        return optimum.decrement < 1e-4

    def toward(self, target: float) -> ProfilePoint:
        """The profile just short of `target`, or NaN if no search reaches it."""
        if not self._maximise(target):
            self._return_to_origin()
            if not all(map(self._maximise, np.linspace(self.estimate, target, 5)[1:])):
                return ProfilePoint(np.nan, np.nan, np.nan)
        value = self.penalised.quantity(self.point.parameters)[0]
        depth = np.sqrt(max(2 * (self.origin.loglik - self.point.value), 0.0))
        return ProfilePoint(
            value, min(depth, self.deepest), self.penalised.stiffness * (value - target)
        )

    def confidence_limit(self, depth: float, bound: float) -> float:
        """Where the profile reaches `depth` on the way to `bound`; that bound if it never does."""
        side, room = np.sign(bound - self.estimate), abs(bound - self.estimate)
        inside, outside = 0.0, np.inf
        reach = min(depth * self.spread, 0.9 * room)
        if not room or self.deepest < depth:
            return bound
        for _ in range(40):
            found = self.toward(self.estimate + side * reach)
            if np.isnan(found.value):
                return np.nan
            fall = max(-side * found.slope, 1e-12 / self.spread)
            step = (depth - found.depth) * max(found.depth, 1e-3) / fall  # Newton's, on the depth.
            gone = side * (found.value - self.estimate)
            inside, outside = (reach, outside) if found.depth < depth else (inside, reach)
            if abs(found.depth - depth) < 2e-3 or inside == room:
                return float(self.estimate + side * min(gone + step, room))
            if outside - inside < 1e-6 * self.spread:
                return found.value
            if inside > 1e4 * self.spread:
                return bound
            reach = min(gone + step + fall / self.penalised.stiffness, 3 * reach, room)
            if not inside < reach < outside:
                reach = (inside + outside) / 2 if outside < np.inf else min(2 * inside, room)
        return np.nan
