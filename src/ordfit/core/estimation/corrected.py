"""The maximum of a dear likelihood from a few of its evaluations, where Laplace is close to it.

The gap between the two changes slowly with the parameters. So it is measured at Laplace's optimum,
extended linearly, and added to Laplace's value, which is then maximised again. If that moves far,
the gap is measured there too, and the two measurements give it a curvature along the move.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import largest
from ordfit.core.estimation.optimiser import Optimum
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.steps import ascent
from ordfit.core.integration.integrators import Integrator
from ordfit.core.integration.marginal import Marginal, Modes
from ordfit.core.likelihood.model import Model
from ordfit.core.objective import Point

_LEFT_OVER = 0.01
"""The standard errors by which a further measurement of the gap may be expected to move the fit."""
_MANY_EFFECTS, _MOST_LEFT_OVER = 50_000, 0.05
"""Standard errors shrink as effects grow in number, so beyond so many, more may be left over."""
_MOST_BEND = 0.18
"""The gap's largest share of the curvature, since standard errors rest on Laplace's part."""
_SLIGHT_BEND = 0.04
"""Even twice this share moves the end of a 95% interval by less than 0.1 standard errors."""
_BEND_PER_GAP = 3.0
"""That share is about this many times the gap for each effect, or else the first step's length."""
_LONGEST_STEP = 0.3
"""In whitened parameters. Further than this, the gap is not nearly quadratic."""
_LEAST_SD = 0.01
"""The gap is measured no nearer to a singular Λ, where its slope in Λ would be zero."""
_SITES = 3e-4
"""The tolerance of the dear evaluations, which need not be smooth in the parameters."""
_MOST_ROUNDS = 6


def _coordinates(model: Model, parameters: Floats) -> Floats:
    """The parameters with ΛΛᵀ for each Λ. In these, the gap has a slope even at a boundary."""
    coordinates = parameters.copy()
    for factor in model.covariance_factors(coordinates):
        factor[:] = factor @ factor.T
    return coordinates


class Gap(NamedTuple):
    """A quadratic in the `_coordinates`."""

    centre: Floats
    value: float
    slope: Floats
    curvature: Floats

    def at(self, coordinates: Floats) -> tuple[float, Floats]:
        away = coordinates - self.centre
        slope = self.slope + self.curvature @ away
        return self.value + float(away @ (self.slope + slope)) / 2, slope


@dataclass(frozen=True, kw_only=True)
class Corrected(Marginal):
    """Laplace's likelihood plus a gap, which stands for `integrator`'s near the gap's centre."""

    gap: Gap
    rise = 10.0  # Far off, the gap may grow without bound.

    def add_gap(self, point: Point[Modes], times: float = 1.0) -> Point[Modes]:
        value, slope = self.gap.at(_coordinates(self.model, point.parameters))
        for factor, own in zip(
            *map(self.model.covariance_factors, (point.parameters, slope)), strict=True
        ):
            own[:] = (own + own.T) @ factor
        return replace(
            point, value=point.value + times * value, gradient=point.gradient + times * slope
        )

    def at(self, parameters: Floats, near: Point[Modes] | None = None) -> Point[Modes] | None:
        point = super().at(parameters, near)
        return None if point is None else self.add_gap(point)

    def observed_information(self, point: Point[Modes]) -> Floats | None:
        if (information := super().observed_information(point)) is None:
            return None
        model, moves, bends = self.model, np.eye(self.model.size), np.zeros(information.shape)
        slope = self.gap.at(_coordinates(model, point.parameters))[1]
        for factor, own, move, bend in zip(
            *map(model.covariance_factors, (point.parameters, slope, moves, bends)), strict=True
        ):
            bend[:] = (own + own.T) @ move
            move[:] = move @ factor.T + factor @ move.mT
        return information - bends - moves @ self.gap.curvature @ moves.T


def _off_boundary(model: Model, parameters: Floats) -> Floats:
    moved = parameters.copy()
    for factor in model.covariance_factors(moved):
        left, sizes, right = np.linalg.svd(factor)
        factor += (left * np.maximum(_LEAST_SD - sizes, 0.0)) @ right
    return moved


def _measure(model: Model, plain: Point[Modes], exact: Point[Modes], last: Gap | None) -> Gap:
    """The gap between two values at one point, with the curvature that the first move shows."""
    slope, centre = exact.gradient - plain.gradient, _coordinates(model, plain.parameters)
    for factor, own in zip(*map(model.covariance_factors, (plain.parameters, slope)), strict=True):
        half = np.linalg.solve(factor.T, own.T)
        own[:] = (half + half.T) / 4
    curvature = np.zeros((model.size,) * 2)
    if last is not None and last.curvature.any():
        curvature = last.curvature
    elif last is not None and (reach := last.slope @ (step := centre - last.centre)):
        # The symmetric secant update that is least in the metric of the slope that caused the step.
        miss, lever = slope - last.slope, last.slope / reach
        change = np.outer(miss - lever * (miss @ step) / 2, lever)
        curvature = change + change.T
    return Gap(centre, exact.value - plain.value, slope, curvature)


def _bend(laplace: Marginal, gap: Gap) -> float:
    """About what share of the curvature the gap has."""
    return _BEND_PER_GAP * abs(gap.value) / _effects(laplace)


def _effects(laplace: Marginal) -> int:
    return sum(section.objective.structure.effects for section in laplace.sections)


def around_maximum(
    laplace: Marginal, integrator: Integrator, parameters: Floats, value: float
) -> tuple[Corrected, Point[Modes]] | None:
    """What stands in for `integrator`'s likelihood within a few standard errors of its maximum.

    Its `value` and its slope of zero are known there, so the gap needs no dear evaluation. None if
    the maximum is on a boundary, or the gap may bend by much.
    """
    model = laplace.model
    inside = np.array_equal(_off_boundary(model, parameters), parameters)
    if not inside or (plain := laplace.at(parameters)) is None:
        return None
    gap = _measure(model, plain, replace(plain, value=value, gradient=0.0 * parameters), None)
    corrected = Corrected(model, laplace.sections, integrator, gap=gap)
    return (corrected, corrected.add_gap(plain)) if _bend(laplace, gap) < _SLIGHT_BEND else None


def correct(
    problem: Problem,
    laplace: Marginal,
    exact: Marginal,
    optimum: Optimum[Modes],
    maximise: Callable[..., Optimum[Modes]],
) -> tuple[Corrected, Optimum[Modes]] | None:
    """From Laplace's optimum to that of `exact`. None if the two are too far apart for that."""
    model, rough = laplace.model, exact.changed(lambda each: replace(each, tolerance=_SITES))
    gap, measured, last_move, steps = None, None, 0.0, optimum.iterations
    left_over = min(
        _LEFT_OVER * max(_effects(laplace) / _MANY_EFFECTS, 1.0) ** 0.5, _MOST_LEFT_OVER
    )
    plain: Point[Modes] | None = optimum.point
    for _ in range(_MOST_ROUNDS):
        where = _off_boundary(model, optimum.point.parameters)
        if not np.array_equal(where, optimum.point.parameters):
            plain = laplace.at(where, optimum.point)
        measured = rough.at(where, measured or plain) if plain else None
        if plain is None or measured is None:
            return None
        gap = _measure(model, plain, measured, gap)
        if (bend := _bend(laplace, gap)) > _MOST_BEND:
            return None
        corrected = Corrected(model, laplace.sections, exact.integrator, gap=gap)
        begin, seed = corrected.add_gap(plain), np.asarray(optimum.information)
        step = largest(ascent(seed, where, begin.gradient, problem.free, problem.constraints))
        if step > _LONGEST_STEP:
            return None
        optimum = maximise(corrected, begin, seed=seed)
        move = np.sqrt(2 * max(optimum.point.value - begin.value, 0.0))
        bend = max(bend, move / last_move if last_move else min(step, _MOST_BEND))
        steps, last_move = steps + optimum.iterations, move
        if optimum.decrement > 1e-3 or (bend > _MOST_BEND and move > 3 * _LEFT_OVER):
            return None
        if bend * move < left_over:
            return corrected, optimum._replace(iterations=steps)
        plain = corrected.add_gap(optimum.point, -1.0)
    return None
