"""Runs many replicates through joblib. Each has its own seed, so the workers never matter."""

import time
from collections.abc import Callable
from numbers import Integral
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from ordfit.data.arguments import Seed, generator
from ordfit.errors import OrdfitError
from ordfit.runtime.progress import progress
from ordfit.runtime.threads import serial_blas, thread_count

Result = TypeVar("Result")

_WORTH_WORKERS = 8.0
"""Seconds of work that repay the start of worker processes."""
_TRIAL = 0.3
"""Seconds of work from which the rest is foreseen."""
_BATCHES_EACH = 20


def _batch(work: Callable[[Generator], Result], entropy: int, numbers: range) -> list[Result]:
    with serial_blas():
        return [work(np.random.default_rng([entropy, number])) for number in numbers]


def replicate(
    work: Callable[[Generator], Result], count: int, seed: Seed, jobs: int | None, what: str
) -> list[Result]:
    """The results of `count` calls, in order.

    Without `jobs`, the workers are those that `joblib.parallel_config` sets, such as a Dask
    cluster's. If it sets none, long work gets this machine's cores.
    """
    import joblib

    if jobs is not None and (not isinstance(jobs, Integral) or jobs == 0):
        raise OrdfitError(f"jobs must be a number of workers, or -1 for every core, not {jobs!r}.")
    entropy, workers = int(generator(seed).integers(2**63)), joblib.effective_n_jobs(jobs)
    results: list[Result] = []
    with progress(what, count, "replicate") as tick:
        started = time.monotonic()
        while workers == 1 and (done := len(results)) < count:
            results += _batch(work, entropy, range(done, done + 1))
            tick()
            spent = time.monotonic() - started
            if not done:  # The first replicate also loads the kernels.
                started += spent
            elif jobs is None and spent > _TRIAL and spent / done * (count - done) > _WORTH_WORKERS:
                workers = jobs = min(joblib.cpu_count(), thread_count())
        if left := range(len(results), count):
            size = -(-len(left) // (_BATCHES_EACH * workers))
            batches = (left[first : first + size] for first in range(0, len(left), size))
            # Memory-mapped arrays would be read-only, for which numba would compile anew.
            parallel = joblib.Parallel(jobs, return_as="generator", max_nbytes=None, batch_size=1)
            for batch in parallel(joblib.delayed(_batch)(work, entropy, b) for b in batches):
                for result in batch:
                    results.append(result)
                    tick()
    return results
