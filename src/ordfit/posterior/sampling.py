"""Draws from a posterior with nutpie's NUTS, on the user's scale."""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Bools, Floats
from ordfit.estimation.problem import Problem
from ordfit.estimation.uncertainty import Draws
from ordfit.extras import needs_extra
from ordfit.posterior.density import Target, log_density
from ordfit.posterior.rows import group_effects, pack_answers
from ordfit.progress import progress
from ordfit.threads import thread_count

ACCEPTANCES = (0.85, 0.95, 0.99)
"""The target acceptance rates that are tried in turn, for as long as transitions diverge."""


@dataclass(frozen=True)
class Settings:
    chains: int
    draws: int
    warmup: int
    seed: int
    target_accept: float | None
    """None tries each of `ACCEPTANCES`."""


class Chains(NamedTuple):
    draws: Draws
    """One chain after another."""
    target_accept: float
    diverging: Bools
    """(chains, draws), as are the rest."""
    saturated: Bools
    """The trajectory was cut off at the greatest tree depth."""
    energy: Floats


def load_sampler() -> None:
    """Import the extra, or say how to install it."""
    with needs_extra("bayes", "A Bayesian fit"), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # ArviZ 0.x announces its successor.
        import arviz_stats.base  # noqa: F401
        import nutpie  # noqa: F401


def _on_user_scale(problem: Problem, states: Floats) -> Draws:
    model, whitening = problem.model, problem.whitening
    parameters = whitening.to_user(np.ascontiguousarray(states[:, : model.layout.size].T))
    stretch = whitening.stretch(parameters)[:, None, None]
    effects = zip(whitening.random, group_effects(model, problem.rows, states), strict=True)
    return Draws(
        np.ascontiguousarray(parameters.T),
        "posterior",
        tuple(basis.matrix.T * stretch @ b for basis, b in effects),
    )


def _run(
    problem: Problem, target: Target, settings: Settings, accept: float, tick: Callable[[], None]
) -> Chains:
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    states, size, one_chain = len(target.empty_state()), target.dimension, threading.Lock()
    rowless = target._replace(answers=pack_answers(problem.model, problem.rows.take(slice(0))))

    def make_density() -> Callable[[Floats], tuple[float, Floats]]:
        # No Python frame may lie between: in nutpie's threads each one maps fresh memory.
        return partial(log_density, target, target.empty_state())

    def expand(position: Floats) -> dict[str, Floats]:
        with one_chain:
            tick()
        return {"state": rowless.state_at(position)}

    compiled = from_pyfunc(
        size,
        make_density,
        lambda *seeds: expand,
        [np.dtype(float)],
        [(states,)],
        ["state"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
    )
    running = nutpie.sample(
        compiled,
        draws=settings.draws,
        tune=settings.warmup,
        chains=settings.chains,
        cores=min(settings.chains, thread_count()),
        seed=settings.seed % 2**64,
        target_accept=accept,
        save_warmup=False,
        progress_bar=False,
        blocking=False,  # A blocking call would answer Ctrl-C with half a trace.
    )
    try:
        trace = running.wait()
    except KeyboardInterrupt:
        running.cancel()
        raise
    draws = _on_user_scale(problem, trace.posterior["state"].to_numpy().reshape(-1, states))
    names = ("diverging", "maxdepth_reached", "energy")
    return Chains(draws, accept, *(trace.sample_stats[name].to_numpy() for name in names))


def sample(problem: Problem, target: Target, settings: Settings) -> Chains:
    """Run the chains side by side; again with smaller steps if any transition diverges."""
    total = settings.chains * (settings.warmup + settings.draws)
    for accept in ACCEPTANCES if settings.target_accept is None else (settings.target_accept,):
        with progress(f"Sampling (target_accept {accept})", total, "draw") as tick:
            chains = _run(problem, target, settings, accept, tick)
        if not chains.diverging.any():
            break
    return chains
