"""Fits with random effects: the search, the choice of integrator, and the check of the optimum."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import is_above
from ordfit.core.estimation import restarts
from ordfit.core.estimation.corrected import correct
from ordfit.core.estimation.curvature import classify_directions
from ordfit.core.estimation.fixed import fit_fixed
from ordfit.core.estimation.optimiser import CLOSE, ROUGH, Optimum, maximise
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.refinement import refine
from ordfit.core.estimation.starts import normal_optimum, offset_start, triangular, with_spread
from ordfit.core.estimation.steps import restrict
from ordfit.core.estimation.tabulated import by_tables
from ordfit.core.estimation.verification import verify
from ordfit.core.integration.integrators import LAPLACE, PROPAGATION, Integrator, refinements
from ordfit.core.integration.marginal import Marginal, Modes, marginal_likelihood
from ordfit.core.likelihood.model import Model
from ordfit.core.objective import Point
from ordfit.errors import OrdfitError
from ordfit.runtime.progress import Tick

SINGULAR = 2e-3
"""A whitened Λ has lost rank along a direction with a smaller standard deviation than this."""


_ROUGH_MODE = 0.02
"""How exactly the mode is found at a start that is only a guess."""

_FALSE_PEAK = 1.0
"""Laplace's value is as a rule too low. Where it is too high by this, its optimum may be false."""
_RIVAL = 3.0
"""Propagation does not go on from an optimum of Laplace's that it finds so far below its best."""
_FEW_ROWS = 300
"""With no more, propagation is cheap, and is used for every step and for the Hessian."""
_TRUSTED = 0.2
"""The standard errors by which the group correction may move a fit that is not log-concave."""
_WIDEST = 4.5
"""Effects are vast if their SD is more than so many times the link's own."""
_LEAD_RISE, _POLE_RISE = 10.0, 1e6
"""A random scale gives Laplace poles, near which modes are slow to find. Its search is given up
when the decrement rises so many times: soon, if it only leads the way for a better integrator."""


class MixedOptimum(NamedTuple):
    objective: Marginal
    optimum: Optimum[Modes]
    measured: bool = False
    """Whether the optimum's information is the true one, and not BFGS's."""
    capped: bool = False
    """Whether the finest integrator was used without showing it to be accurate."""
    other_optimum: float | None = None
    rougher: Integrator | None = None
    """One whose Hessian may serve."""


def is_singular(problem: Problem, parameters: Floats) -> bool:
    """Whether any whitened Λ has lost rank."""
    factors = problem.model.covariance_factors(parameters)
    return any(np.linalg.svd(factor, compute_uv=False)[-1] < SINGULAR for factor in factors)


def _is_vast(model: Model, parameters: Floats) -> bool:
    """Whether the effects on the location are too wide for anything but quadrature."""
    variance = np.square(parameters[model.fixed :][model.in_latent_units[model.fixed :]]).sum()
    steps = model.slots if model.family.counts_steps else 1
    return bool(steps * variance > _WIDEST**2 * (model.link.fixed_variance or 3.0))


def at_pole(objective: Marginal, optimum: Optimum[Modes]) -> bool:
    """Whether a search ran toward a singular H, where Laplace's value grows without bound.

    Only a log-likelihood that is not concave lets H fall below the identity.
    """
    if optimum.decrement <= CLOSE or objective.integrator == PROPAGATION:
        return False
    least = min(objective.each(optimum.point, lambda _, mode: mode.curvature.least_pivot()))
    return least < (1.0 if optimum.decrement > 1e6 else 0.5)


@dataclass(frozen=True)
class _Search:
    problem: Problem
    laplace: Marginal
    tick: Tick
    plain: Callable[[], Point[Any]]
    """The optimum at Λ = 0, whose own search tries many more starts."""
    close: float = CLOSE
    """The decrement at which its searches stop."""
    refit: bool = False
    """Whether a start may be so near the optimum that its value must be exact."""

    def maximise(
        self,
        objective: Marginal,
        point: Point[Modes],
        tolerance: float | None = None,
        seed: Floats | None = None,
    ) -> Optimum[Modes]:
        problem, mismatch = self.problem, objective.integrator.mismatch
        limits = (problem.free, problem.constraints, (tolerance or self.close) * problem.unit)
        rise = objective.rise
        if objective is self.laplace and problem.model.random_predictors > 1:
            rise = _LEAD_RISE if tolerance == ROUGH else _POLE_RISE
        options: dict[str, Any] = {"tick": self.tick, "mismatch": mismatch, "rise": rise}
        return maximise(objective, point, *limits, seed, **options)

    def hand_over(
        self, start: Point[Modes], led: Optimum[Modes], integrator: Integrator
    ) -> MixedOptimum | None:
        """Go on by `integrator` from where Laplace has `led`, or from `start` if it went astray."""
        objective, begin, seed = self.laplace.using(integrator), None, None
        if led.decrement <= ROUGH:
            begin, seed = objective.at(led.point.parameters, led.point), np.asarray(led.information)
        if begin is None or begin.value < led.point.value - _FALSE_PEAK:
            first = objective.at(start.parameters, start)
            if first is not None and (begin is None or first.value > begin.value):
                begin, seed = first, None
        if begin is None:
            return None
        if (
            seed is not None
            and integrator != PROPAGATION
            and restarts.has_one_optimum(self.problem)
        ):
            # Laplace's own Hessian spares more dear steps than it costs.
            exact = self.laplace.observed_information(led.point)
            if exact is not None and is_above(restrict(exact, self.problem.free), 0.0):
                seed = exact
        return MixedOptimum(objective, self.maximise(objective, begin, seed=seed))

    def from_start(self, start: Floats, integrator: Integrator) -> MixedOptimum | None:
        """Laplace is cheap, and brings any other integrator close to its optimum."""
        shortcut = integrator == PROPAGATION and len(self.problem.rows) > _FEW_ROWS
        # The gap that `correct` measures also holds any error of a quicker factorisation.
        leader = self.laplace.quicker() if shortcut else self.laplace
        point = (leader if self.refit else leader.tightened(_ROUGH_MODE)).at(start)
        if point is None:
            return None
        if integrator == LAPLACE:
            return MixedOptimum(leader, self.maximise(leader, point))
        led = self.maximise(leader, point, ROUGH)
        if shortcut and led.decrement <= ROUGH:
            exact = self.laplace.using(integrator)
            if near := correct(self.problem, leader, exact, led, self.maximise):
                return MixedOptimum(*near)
        return self.hand_over(point, led, integrator)

    def refine(self, found: MixedOptimum) -> MixedOptimum:
        finer, optimum, shown, rougher = refine(self.problem, *found[:2], self.maximise)
        return found._replace(objective=finer, optimum=optimum, capped=not shown, rougher=rougher)

    def trusts_propagation(self, optimum: Optimum[Modes]) -> bool:
        """Where nothing is log-concave, it still misses a fraction of the group correction."""
        model, point = self.problem.model, optimum.point
        if _is_vast(model, point.parameters):
            return False
        if model.family.is_concave(model.link):
            return True
        if (plain := self.laplace.changed(PROPAGATION.uncorrected).at(point.parameters)) is None:
            return False
        root = classify_directions(self.problem, point.parameters, optimum.information).root
        return bool(np.linalg.norm((plain.gradient - point.gradient) @ root) < _TRUSTED)

    def _rival_search(self, first: MixedOptimum) -> Callable[[Floats], Optimum[Modes] | None]:
        """Propagation is dear, so it goes on from each of Laplace's other optima only once."""
        objective, top = self.laplace.using(PROPAGATION), first.optimum.point
        known = [self.lead(top.parameters)]

        def search(start: Floats) -> Optimum[Modes] | None:
            led = self.lead(start)
            if led is None or any(
                own and abs(own.point.value - led.point.value) < 1e-3 for own in known
            ):
                return None
            known.append(led)
            begin = objective.at(led.point.parameters, led.point)
            if begin is None or begin.value < top.value - _RIVAL:
                return None
            return self.maximise(objective, begin, seed=np.asarray(led.information))

        return search

    def lead(self, start: Floats) -> Optimum[Modes] | None:
        """Laplace's optimum from `start`, unless that search fails."""
        point = self.laplace.at(start)
        led = None if point is None else self.maximise(self.laplace, point)
        return led if led and led.decrement <= ROUGH else None

    @property
    def _fixed_start(self) -> Floats:
        heavy = self.problem.model.link.heavy_tailed
        return self.plain().parameters if heavy else offset_start(self.problem)

    def starts(self, given: Floats | None) -> Iterator[Floats]:
        """Each is tried if the effects have no mode at the one before."""
        problem = self.problem
        if given is not None:
            yield triangular(problem, given)
        elif restarts.has_one_optimum(problem) and (guess := normal_optimum(problem)) is not None:
            yield guess
        for size in (0.6, 0.05):
            yield with_spread(problem, self._fixed_start, size)

    def _without_effects(self, value: float) -> Iterator[Floats]:
        """The optimum at Λ = 0, if that beats `value`."""
        model = self.problem.model
        if not replace(model, random=()).concave and self.plain().value > value + 1e-3:
            yield np.pad(self.plain().parameters, (0, model.size - model.fixed))

    def restart(self, first: MixedOptimum, count: int) -> MixedOptimum:
        """The best of `first` and the optima from other starts, `count` of them scattered."""
        problem, integrator = self.problem, first.objective.integrator
        objective = self.laplace.using(integrator)

        def alone(start: Floats) -> Optimum[Modes] | None:
            point = objective.at(start)
            return None if point is None else self.maximise(objective, point)

        def whole_search(start: Floats) -> Optimum[Modes] | None:
            if integrator != LAPLACE and len(self.laplace.structure.z) == 1:
                return alone(start)  # Laplace would lead all to its own optima.
            found = self.from_start(start, integrator)
            return None if found is None or at_pole(objective, found.optimum) else found.optimum

        search = self._rival_search(first) if integrator == PROPAGATION else whole_search
        scattered = restarts.scattered_starts(problem)
        starts = chain(restarts.spread_starts(problem, self._fixed_start), islice(scattered, count))
        sound: Optimum[Modes] | None = first.optimum
        if at_pole(first.objective, first.optimum):
            sound = next(filter(None, map(search, starts)), None)
        if sound is None:
            return first
        led = integrator != LAPLACE and len(self.laplace.structure.z) > 1
        unled_starts = restarts.unled_starts(problem, integrator == PROPAGATION) if led else ()
        unled = map(alone, chain(unled_starts, self._without_effects(sound.point.value)))
        margin = 1e-4 * problem.unit
        best, other = restarts.best_optimum(sound, search, starts, scattered, margin, unled)
        if best is not first.optimum:
            first = first._replace(objective=objective)
        return first._replace(optimum=best, other_optimum=other)


def fit_mixed(
    problem: Problem, integrator: Integrator | None, start: Floats | None, errors: bool, tick: Tick
) -> MixedOptimum:
    """The maximum by `integrator`, or by as fine a one as it takes. `errors` also verifies it."""
    large, refit = restarts.has_one_optimum(problem), start is not None
    # The Hessian finishes the search, and need be no nearer the maximum than nodes are exact.
    close = Integrator.tolerance**2 if large and errors else CLOSE
    laplace = marginal_likelihood(problem.model, problem.rows)
    plain = cache(lambda: fit_fixed(problem.without_random(), None, tick)[0].point)
    search = _Search(problem, laplace, tick, plain, close, refit)
    ladder = () if integrator else refinements(problem.model, laplace.structure)
    first = integrator or ladder[0]
    starts = search.starts(start)
    begin = next(starts)
    doubts = dict.fromkeys(("singular", "capped", "by_laplace"), False)
    if first != LAPLACE and not restarts.mixed_restarts(problem, **doubts, refit=refit):
        quick = by_tables(problem, laplace, ladder[1:] or [first], begin, tick)
        if quick is not None and not is_singular(problem, quick[1].point.parameters):
            return MixedOptimum(*quick, measured=True)
    best = next(filter(None, (search.from_start(x, first) for x in chain([begin], starts))), None)
    if best is None and ladder == (PROPAGATION,):
        return fit_mixed(problem, LAPLACE, start, errors, tick)._replace(capped=True)
    if best is None:
        raise OrdfitError("The random effects have no finite mode. Check the offset and weights.")
    best = search.refine(best) if len(ladder) > 1 else best
    if count := restarts.mixed_restarts(
        problem,
        singular=is_singular(problem, best.optimum.point.parameters),
        capped=best.capped,
        by_laplace=best.objective.integrator == LAPLACE,
        refit=refit,
    ):
        before, best = best, search.restart(best, count)
        if len(ladder) > 1 and best.optimum is not before.optimum:
            best = search.refine(best)
    if not errors or at_pole(best.objective, best.optimum):
        return best
    optimum, measured = verify(problem, best.objective, best.optimum, tick, best.rougher)
    best = best._replace(optimum=optimum, measured=measured)
    if best.objective.integrator == PROPAGATION:
        best = best._replace(capped=not search.trusts_propagation(optimum))
    elif best.objective.integrator == LAPLACE and best.other_optimum is not None:
        best = best._replace(capped=_is_vast(problem.model, optimum.point.parameters))
    return best
