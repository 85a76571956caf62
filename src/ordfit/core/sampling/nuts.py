"""Draws from a posterior with nutpie's NUTS, on the user's scale."""

import threading
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle, islice
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Bools, Floats
from ordfit.core.estimation.problem import Problem
from ordfit.core.likelihood.model import LOCATION
from ordfit.core.likelihood.rows import row_blocks
from ordfit.core.sampling.density import Target, log_density
from ordfit.core.sampling.rows import group_effects, pack_answers
from ordfit.errors import OrdfitError
from ordfit.runtime.compiled import entry_point
from ordfit.runtime.extras import needs_extra
from ordfit.runtime.progress import progress
from ordfit.runtime.threads import lasting_thread_state, thread_count

ACCEPTANCES = (0.85, 0.95, 0.99)
"""The target acceptance rates that are tried in turn, for as long as transitions diverge."""

_BLOCK_VALUES = 2**20

# Generous allowances: for nutpie itself, for each running chain and each of its coordinates, for
# the record of each transition, and for the copies of each parameter's draw that the checks make.
_SAMPLER_BYTES = 2**29
_THREAD_BYTES, _COORDINATE_BYTES, _STATISTICS_BYTES, _PARAMETER_BYTES = 2**27, 2000, 1000, 64


@dataclass(frozen=True)
class Settings:
    chains: int
    draws: int
    warmup: int
    seed: int
    target_accept: float | None
    """None tries each of `ACCEPTANCES`."""


class Draws(NamedTuple):
    """On the user's scale."""

    parameters: Floats
    """(draws, parameters)"""
    effects: tuple[Floats, ...]
    """For each random term, b as (draws, width, groups)."""


class Chains(NamedTuple):
    draws: Draws
    """One chain after another."""
    target_accept: float
    diverging: Bools
    """(chains, draws), as are the rest."""
    saturated: Bools
    """The trajectory was cut off at the greatest tree depth."""
    energy: Floats


def load_extra(sampler: bool = True) -> None:
    """Import the extra, or say how to install it. Its `sampler` alone takes a second."""
    with needs_extra("bayes", "A Bayesian fit"), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # ArviZ 0.x announces its successor.
        import arviz_stats.base  # noqa: F401

        if sampler:
            import nutpie  # noqa: F401


def _reserve(problem: Problem, target: Target, settings: Settings) -> Floats:
    """Room for the kept states. The sampler aborts the process if memory runs out, so its own
    needs, and those of the checks on the parameters, are tried for here as well."""
    kept, width = settings.chains * settings.draws, len(target.empty_state())
    total = settings.chains * (settings.warmup + settings.draws)
    working = (
        min(settings.chains, thread_count()) * (_THREAD_BYTES + _COORDINATE_BYTES * width)
        + _SAMPLER_BYTES
        + _STATISTICS_BYTES * total
        + _PARAMETER_BYTES * kept * problem.model.size
    )
    # nutpie sets aside seven vectors for each transition, and fills two of them.
    stored, vectors = 8 * kept * width, 8 * total * target.dimension
    sizes = [stored + working + 2 * vectors, *[vectors] * 5]
    try:
        trial = [np.empty(size, dtype=np.uint8) for size in sizes]
        del trial
        return np.empty((kept, width))
    except MemoryError:
        raise OrdfitError(
            f"{kept:,} draws of {width:,} parameters and group effects need about "
            f"{sum(sizes) / 1e9:.1f} GB of memory, which is more than is available. "
            "Ask for fewer draws or chains."
        ) from None


def _on_user_scale(problem: Problem, states: Floats) -> Draws:
    """The effects are converted in place, and stay views of `states`."""
    model, whitening = problem.model, problem.whitening
    parameters = whitening.to_user(np.ascontiguousarray(states[:, : model.size].T))
    stretch = whitening.unit * whitening.stretch(parameters)[:, None, None]
    effects = tuple(group_effects(model, problem.rows, states))
    for block in row_blocks(len(states), max(1, _BLOCK_VALUES // states.shape[1])):
        for term, basis, b in zip(model.random, whitening.random, effects, strict=True):
            unit = np.where(term.predictors == LOCATION, stretch[block], 1.0)
            b[block] = basis.matrix.T * unit @ b[block]
    return Draws(np.ascontiguousarray(parameters.T), effects)


def _run(
    problem: Problem,
    target: Target,
    settings: Settings,
    accept: float,
    states: Floats,
    tick: Callable[[], None],
) -> Chains:
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    size, one_chain, firsts = target.dimension, threading.Lock(), count(0, settings.draws)
    rowless = target._replace(answers=pack_answers(problem.model, problem.rows.take(slice(0))))
    density = entry_point(log_density, target, target.empty_state(), np.empty(size))

    def make_density() -> Callable[[Floats], tuple[float, Floats]]:
        return partial(density, target, target.empty_state())

    def make_expand(*seeds: int) -> Callable[[Floats], dict[str, Floats]]:
        # nutpie would hold several copies of each state, so it gets only the state's row. A chain
        # goes round its own rows, and its kept draws overwrite the warm-up.
        def own_rows() -> Iterator[int]:
            first = next(firsts)
            rows = cycle(range(first, first + settings.draws))
            with lasting_thread_state():
                yield from islice(rows, settings.warmup + settings.draws - 1)
            yield from rows

        rows = own_rows()

        def expand(position: Floats) -> dict[str, Floats]:
            with one_chain:
                tick()
                row = next(rows)
            log_density(rowless, states[row], position)
            return {"row": np.array([row], dtype=float)}

        return expand

    compiled = from_pyfunc(
        size,
        make_density,
        make_expand,
        [np.dtype(float)],
        [(1,)],
        ["row"],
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
    order = trace.posterior["row"].to_numpy().ravel().astype(np.intp)
    for columns in row_blocks(states.shape[1], max(1, _BLOCK_VALUES // len(states))):
        states[:, columns] = states[order, columns]
    draws = _on_user_scale(problem, states)
    names = ("diverging", "maxdepth_reached", "energy")
    return Chains(draws, accept, *(trace.sample_stats[name].to_numpy() for name in names))


def sample(problem: Problem, target: Target, settings: Settings) -> Chains:
    """Run the chains side by side; again with smaller steps if any transition diverges."""
    total = settings.chains * (settings.warmup + settings.draws)
    states = _reserve(problem, target, settings)
    for accept in ACCEPTANCES if settings.target_accept is None else (settings.target_accept,):
        with progress(f"Sampling (target_accept {accept})", total, "draw") as tick:
            chains = _run(problem, target, settings, accept, states, tick)
        if not chains.diverging.any():
            break
    return chains
