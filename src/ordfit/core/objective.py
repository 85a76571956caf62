"""What an optimiser needs of the function that it maximises."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from ordfit.arrays import Floats

State = TypeVar("State")


class Bordered(NamedTuple):
    """A continuous response's information: tridiagonal in its thresholds, dense in the rest."""

    diagonal: Floats
    beside: Floats
    border: Floats
    """(thresholds, rest)"""
    corner: Floats


Information = Floats | Bordered
"""Minus the Hessian of a log-likelihood."""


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
        """Whether `information` is minus the true Hessian, and not an approximation to it."""

    def at(self, parameters: Floats, near: Point[State] | None = None) -> Point[State] | None:
        """The objective, or None where it is not finite. `near` is a warm start."""

    def information(self, point: Point[State]) -> Information: ...
