"""Progress on the terminal, shown only once work has taken a couple of seconds."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Tick = Callable[[], None]
"""Called after each unit of work."""

PATIENCE = 2.0
"""Seconds before anything is shown."""


@contextmanager
def progress(what: str, total: int | None = None, unit: str = "step") -> Iterator[Tick]:
    """Give a function to call after each unit of work."""
    start, done, bar = time.monotonic(), 0, None

    def tick() -> None:
        nonlocal done, bar
        done += 1
        if bar is not None:
            bar.update()
        elif time.monotonic() - start > PATIENCE:
            from tqdm import tqdm

            bar = tqdm(desc=what, total=total, initial=done, unit=f" {unit}", leave=False)

    try:
        yield tick
    finally:
        if bar is not None:
            bar.close()
