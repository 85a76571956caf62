"""Profiles of a model with monotonic effects, any of which may turn round along the way."""

from collections.abc import Sequence

import numpy as np

from ordfit.core.estimation.monotonic import directed, direction_losses, signs_of
from ordfit.core.estimation.profile import ProfileOrigin, ProfilePoint, ProfileTracer, Quantity

_WITHIN_REACH = 12.0
"""Directions are followed unless the quadratic model puts their log-likelihood this much lower."""
_MOST_DIRECTIONS = 16


def in_each_direction(origin: ProfileOrigin) -> list[ProfileOrigin]:
    """The origin with its effects held to the fitted directions, and then to each likely other."""
    problem, point, information = origin.problem, origin.point, origin.information
    if not problem.model.monotonic:
        return [origin]
    signs = signs_of(problem, point.parameters)
    curvature = origin.likelihood.information(point) if information is None else information
    losses = direction_losses(problem, point, curvature, signs)
    others = [own for own in losses if own != signs and losses[own] < _WITHIN_REACH]
    likely = [signs, *sorted(others, key=losses.__getitem__)][:_MOST_DIRECTIONS]
    return [origin._replace(problem=directed(problem, own)) for own in likely]


class TurningTracer(ProfileTracer):
    """Follows the highest of the profiles that the effects' directions give."""

    def __init__(
        self,
        origins: Sequence[ProfileOrigin],
        quantity: Quantity,
        estimate: float,
        spread: float,
        deepest: float,
    ) -> None:
        super().__init__(origins[0], quantity, estimate, spread, deepest)
        self.each = [ProfileTracer(own, quantity, estimate, spread, deepest) for own in origins]

    def toward(self, target: float) -> ProfilePoint:
        found = [tracer.toward(target) for tracer in self.each]
        costs = [point.depth**2 + point.slope**2 / self.penalised.stiffness for point in found]
        return found[int(np.argmin(np.nan_to_num(costs, nan=np.inf)))]
