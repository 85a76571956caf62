"""Profile likelihoods of the parameters that a fit reports."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.estimation.monotonic_profile import TurningTracer, in_each_direction
from ordfit.core.estimation.problem import prepare
from ordfit.core.estimation.profile import (
    ProfileOrigin,
    ProfilePoint,
    ProfileTracer,
    Quantity,
    profile_origin,
)
from ordfit.core.integration.integrators import Integrator
from ordfit.errors import caution, listing
from ordfit.record import reported
from ordfit.record.base import FitRecord
from ordfit.runtime.progress import progress
from ordfit.runtime.threads import serial_blas

_FIGURES = ["estimate", "std_error"]


def _quantity(origin: ProfileOrigin, place: int) -> Quantity:
    model, whitening = origin.problem.model, origin.problem.whitening
    size, first = model.size, reported.first_reported(model)
    directions = np.eye(size, size - first, -first)

    def evaluate(whitened: Floats) -> tuple[float, Floats]:
        user, moved = whitening.to_user(whitened), whitening.push_forward(whitened, directions)
        gradient = np.nan_to_num(reported.derivatives(model, user, moved)[place])
        return float(reported.values(model, user)[place]), np.append(np.zeros(first), gradient)

    if model.scale or model.monotonic or place + first >= model.fixed:
        return evaluate
    line = evaluate(origin.point.parameters)[1]
    return lambda whitened: (float(line @ whitened), line)


def _bounds(fit: FitRecord, part: str) -> tuple[float, float]:
    least = {"sd": 0.0, "corr": -1.0, "link": fit.form.model.link.least_shape}.get(part, -np.inf)
    return least, 1.0 if part == "corr" else np.inf


def _spread(origin: ProfileOrigin, quantity: Quantity, error: float) -> float:
    """The standard error, unless a boundary makes that no guide to the profile's width."""
    unit = float(np.linalg.norm(quantity(origin.point.parameters)[1])) or 1.0
    return min(error, unit) if error > 0 else 0.2 * unit


def _depth_without_an_sd(origin: ProfileOrigin, tidy: pd.DataFrame, place: int) -> float:
    """A correlation is free once either of its SDs is zero, so its profile falls no further."""
    model, depths = origin.problem.model, []
    first = model.fixed + len(model.monotonic)
    for term in model.random:
        pairs = list(combinations(range(first, first + term.width), 2)) if term.correlated else []
        first += term.width
        for sd in pairs[place - first] if 0 <= place - first < len(pairs) else ():
            quantity, (estimate, error) = _quantity(origin, sd), tidy.iloc[sd][_FIGURES]
            tracer = ProfileTracer(origin, quantity, estimate, _spread(origin, quantity, error))
            depths.append(tracer.toward(0.0).depth)
        first += len(pairs)
    return float(np.fmin.reduce(depths, initial=np.inf))


def _tracers(
    fit: FitRecord, loglik: float, integrator: Integrator, places: Sequence[int]
) -> Iterator[tuple[int, int, ProfileTracer, float]]:
    """For each side of each parameter with a finite estimate: its place, side, tracer and bound."""
    problem = prepare(fit.form.model, fit.fitted_rows("A profile likelihood"))
    tidy = fit.tidy(interval="wald")
    usable = np.isfinite(tidy["estimate"]) & (tidy["part"] != "share")
    places = [place for place in places if usable.iloc[place]]
    with serial_blas(), progress("Profiling", len(places), "parameter") as tick:
        origin = profile_origin(problem, fit.parameters, loglik, integrator)
        origin, *others = in_each_direction(origin)
        trace = (
            partial(TurningTracer, [origin, *others]) if others else partial(ProfileTracer, origin)
        )
        for place in places:
            quantity, (estimate, error) = _quantity(origin, place), tidy.iloc[place][_FIGURES]
            part, deepest = tidy["part"].iloc[place], _depth_without_an_sd(origin, tidy, place)
            spread = _spread(origin, quantity, error)
            spread = min(spread, 0.3) if part == "corr" else spread
            for side, bound in enumerate(_bounds(fit, part)):
                yield place, side, trace(quantity, estimate, spread, deepest), bound
            tick()


def depths(fit: FitRecord, tail: float) -> Floats:
    """(2, labels): the root of the likelihood ratio at each end of each interval."""
    deviate, parts = -special.ndtri(tail), np.array([label.part for label in fit._labels])
    found = np.full((2, len(parts)), deviate)
    for place in np.flatnonzero((parts != "sd") & (parts != "corr")):
        found[:, place] = fit._held.ratio_reference(fit._whole_root[place, None]).depth(tail)
    if (variances := fit._variances) is not None:
        found[0, parts == "sd"] = variances.lower_depth(tail)
        found[1, parts == "sd"] = variances.depth_at(variances.limits(tail)[1])
        for place, pair in zip(
            np.flatnonzero(parts == "corr"), reported.sd_pairs(fit.form.model), strict=True
        ):
            found[:, place] *= np.sqrt(variances.inflation[pair].max())
    return found


def _reach(fit: FitRecord, tail: float) -> Floats:
    """`depths`, but deeper where a monotonic effect's order asks for it."""
    reach, places = depths(fit, tail), reported.monotonic_places(fit.form.model)
    for steps, (place, _) in zip(fit._steps, places, strict=False):
        df = fit._held.f_reference(fit._whole_root[place, None])[1]
        reach[:, place] *= np.sqrt(steps.interval(tail, df)[1])
    return reach


def profile_intervals(fit: FitRecord, loglik: float, integrator: Integrator, tail: float) -> Floats:
    """(2, labels): where each profile has fallen enough to leave `tail` beyond it."""
    ends = np.full((2, len(reported.labels(fit.form))), np.nan)
    lost: list[str] = []
    reach = _reach(fit, tail)
    for place, side, tracer, bound in _tracers(fit, loglik, integrator, range(ends.shape[1])):
        ends[side, place] = tracer.confidence_limit(reach[side, place], bound)
        lost += [reported.labels(fit.form)[place].unique] * bool(np.isnan(ends[side, place]))
    if fit._steps:  # As Wald intervals do, the others also hold the model without the order.
        shifts = fit._shifts.copy()
        shifts[[place for place, _ in reported.monotonic_places(fit.form.model)]] = 0.0
        bounds = np.array([_bounds(fit, label.part) for label in fit._labels]).T
        ends = (ends + np.array([np.minimum(shifts, 0.0), np.maximum(shifts, 0.0)])).clip(*bounds)
    if lost:
        caution(
            f"The profile of {listing(dict.fromkeys(lost))} could not be followed to its limit, "
            "which is left blank. Use of.bootstrap for an interval."
        )
    return ends


def profile_curves(
    fit: FitRecord,
    loglik: float,
    integrator: Integrator,
    places: Sequence[int],
    tail: float,
    steps: int,
) -> dict[int, list[ProfilePoint]]:
    """Each profile from its lower limit to its upper, in `steps` steps on each side."""
    curves: dict[int, list[ProfilePoint]] = {}
    reach = _reach(fit, tail)
    for place, side, tracer, bound in _tracers(fit, loglik, integrator, places):
        curve = curves.setdefault(place, [ProfilePoint(tracer.estimate, 0.0, 0.0)])
        span = tracer.confidence_limit(reach[side, place], bound) - tracer.estimate
        if not np.isfinite(span):
            span = 10 * tracer.spread * np.sign(bound - tracer.estimate)
        for share in np.arange(steps, 0, -1) / steps if span else ():
            curve.append(tracer.toward(tracer.estimate + share * span))
    return {p: sorted(s for s in curve if not np.isnan(s.value)) for p, curve in curves.items()}
