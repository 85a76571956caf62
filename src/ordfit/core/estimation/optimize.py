"""One climb for every objective: Newton's method where it has a Hessian, and BFGS where not."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from ordfit.arrays import Bools, Floats
from ordfit.core.dense import largest
from ordfit.core.estimation.constraints import Constraints
from ordfit.core.estimation.steps import ascent
from ordfit.core.likelihood.information import Bordered, Information
from ordfit.runtime.progress import Tick

State = TypeVar("State")


@dataclass(frozen=True)
class Point(Generic[State]):
    """An objective at one vector of parameters, with whatever helps to evaluate it nearby."""

    parameters: Floats
    value: float
    gradient: Floats
    state: State


class Objective(Protocol[State]):
    @property
    def exact(self) -> bool:
        """Whether `information` is minus the true Hessian, and not only a guide to it."""

    def at(self, parameters: Floats, near: Point[State] | None = None) -> Point[State] | None:
        """The objective, or None where it is not finite."""

    def information(self, point: Point[State]) -> Information: ...


class Summit(NamedTuple, Generic[State]):
    point: Point[State]
    information: Information
    """The last that the climb used."""
    decrement: float
    """gᵀH⁻¹g: twice the gain that is left, and the squared distance in standard errors."""
    iterations: int


def _bfgs(information: Floats, step: Floats, fall: Floats) -> Floats:
    """The update with Powell's damping, which keeps the matrix positive definite."""
    expected = information @ step
    curvature, seen = step @ expected, step @ fall
    if curvature <= 0:
        return information
    if seen < 0.2 * curvature:
        share = 0.8 * curvature / (curvature - seen)
        fall, seen = share * fall + (1 - share) * expected, 0.2 * curvature
    return information + fall[:, None] * (fall / seen) - expected[:, None] * (expected / curvature)


def _line_search(
    objective: Objective[State], point: Point[State], step: Floats
) -> Point[State] | None:
    """The first of ever shorter steps that gains what it should, up to rounding."""
    length = min(1.0, (3.0 + largest(point.parameters)) / largest(step))
    slope, rounding = float(step @ point.gradient), 1e-13 * abs(point.value)
    for _ in range(25):
        trial = objective.at(point.parameters + length * step, point)
        if trial is None:
            length /= 2
            continue
        gain = trial.value - point.value
        if gain >= 1e-4 * length * slope - rounding:
            return trial
        length *= min(max(0.5 * length * slope / (length * slope - gain), 0.1), 0.5)
    return None


def climb(
    objective: Objective[State],
    point: Point[State],
    free: Bools,
    constraints: Constraints | None,
    tolerance: float,
    information: Floats | None = None,
    most: int = 300,
    tick: Tick = lambda: None,
) -> Summit[State]:
    """Go uphill until the decrement is below `tolerance`, or no step gains anything.

    An objective without an exact Hessian starts from `information` if that is given. Otherwise its
    guide is used while the steps are long, and is then refined by BFGS.
    """
    guided, stalls = information is None, 0
    current: Information = objective.information(point) if information is None else information
    for iteration in range(most + 1):
        step = ascent(current, point.parameters, point.gradient, free, constraints)
        decrement = float(step @ point.gradient)
        if decrement < tolerance or iteration == most or stalls > 10:
            break
        reached = _line_search(objective, point, step)
        if reached is None:
            break
        guided = guided and decrement > 5.0 and iteration < 10
        if objective.exact or guided or isinstance(current, Bordered):
            current = objective.information(reached)
        else:
            moved, fall = reached.parameters - point.parameters, point.gradient - reached.gradient
            current = _bfgs(current, moved, fall)
        # Gains far below those promised, step after step, mean a kink or a pole.
        stalls = stalls + 1 if reached.value - point.value < 1e-4 * decrement else 0
        point = reached
        tick()
    return Summit(point, current, abs(decrement), iteration)


def explore(
    first: Summit[State],
    climb_from: Callable[[Floats], Summit[State] | None],
    starts: Iterable[Floats],
    reserve: Iterable[Floats],
    margin: float,
) -> tuple[Summit[State], float | None]:
    """The best of `first` and the climbs from `starts`, and the value of the next true optimum.

    If they disagree, a dozen starts of the `reserve` are tried too. An earlier summit is kept
    unless a later one is better by `margin`.
    """
    summits = [first, *filter(None, map(climb_from, starts))]
    if np.ptp([summit.point.value for summit in summits if summit.decrement < 1e-6] or 0.0) > 1e-3:
        summits += filter(None, map(climb_from, islice(reserve, 12)))
    top = max(summit.point.value for summit in summits)
    best = next(summit for summit in summits if summit.point.value >= top - margin)
    optima = (summit.point.value for summit in summits if summit.decrement < 1e-6)
    return best, max((value for value in optima if value < top - 0.01), default=None)
