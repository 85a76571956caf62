"""Maximises any objective: by Newton's method where it has a Hessian, and by BFGS where not."""

from dataclasses import replace
from math import inf
from typing import Generic, NamedTuple

from ordfit.arrays import Bools, Floats
from ordfit.core.dense import largest
from ordfit.core.estimation.constraints import Constraints
from ordfit.core.estimation.steps import ascent
from ordfit.core.objective import Bordered, Information, Objective, Point, State
from ordfit.runtime.progress import Tick

ROUGH, CLOSE, FINAL = 1e-2, 1e-6, 1e-10
"""Newton decrements at which a mixed model's search is near its optimum, stops, and is polished."""


class Optimum(NamedTuple, Generic[State]):
    """Where a search stopped. It is a true optimum only if `decrement` is small."""

    point: Point[State]
    information: Information
    """The last that the search used."""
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
    objective: Objective[State], point: Point[State], step: Floats, mismatch: float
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
        if mismatch and slope > 0:  # As far as the values may be off, the gradients decide.
            by_gradients = length * (slope + float(step @ trial.gradient)) / 2
            gain = max(gain, min(by_gradients, gain + mismatch * length * slope**0.5))
        if gain >= 1e-4 * length * slope - rounding:
            return trial
        length *= min(max(0.5 * length * slope / (length * slope - gain), 0.1), 0.5)
    return None


def maximise(
    objective: Objective[State],
    point: Point[State],
    free: Bools,
    constraints: Constraints | None,
    tolerance: float,
    information: Floats | None = None,
    most: int = 300,
    tick: Tick = lambda: None,
    mismatch: float = 0.0,
    rise: float = inf,
    still: float = 0.0,
) -> Optimum[State]:
    """Search from `point` until the decrement is below `tolerance`, or no step gains anything.

    An objective without an exact Hessian starts from `information` if that is given. Otherwise its
    own approximation is used while the steps are long, and is then refined by BFGS.
    `mismatch` is how far the gradient may be from that of the value, per standard error.
    The search is given up if the decrement grows to `rise` times its least, as toward a pole.
    A hundred times the tolerance is enough once the step would move no parameter by `still`.
    """
    if constraints and (inside := constraints.admit(point.parameters)) is not point.parameters:
        if (admitted := objective.at(inside, point)) is None:
            return Optimum(replace(point, value=-inf), objective.information(point), inf, 0)
        point = admitted
    renewed, stalls, least = information is None, 0, inf
    current: Information = objective.information(point) if information is None else information
    for iteration in range(most + 1):
        step = ascent(current, point.parameters, point.gradient, free, constraints)
        decrement = float(step @ point.gradient)
        least = min(least, max(decrement, 1.0))
        if decrement < tolerance or (decrement < 100 * tolerance and largest(step) < still):
            break
        if iteration == most or stalls > 10 or decrement > rise * least:
            break
        reached = _line_search(objective, point, step, mismatch)
        if reached is None:
            break
        renewed = renewed and decrement > max(5.0, 1e-2 * abs(point.value)) and iteration < 10
        if objective.exact or renewed or isinstance(current, Bordered):
            current = objective.information(reached)
        else:
            moved, fall = reached.parameters - point.parameters, point.gradient - reached.gradient
            current = _bfgs(current, moved, fall)
        # Gains far below those promised, step after step, mean a kink or a pole.
        stalls = stalls + 1 if reached.value - point.value < 1e-4 * decrement else 0
        point = reached
        tick()
    return Optimum(point, current, abs(decrement), iteration)
