"""Progress on standard error, shown only once work has taken a couple of seconds."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Tick = Callable[[], None]
"""Called after each unit of work, from any thread."""

PATIENCE = 2.0
"""Seconds before a bar is shown. A log waits five times as long for its first line."""


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook, where a line can be redrawn."""
    return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")


@contextmanager
def progress(
    what: str, total: int | None = None, unit: str = "step", slow: bool = False
) -> Iterator[Tick]:
    """Give a function to call after each unit of work.

    A log gets plain lines instead of a bar: one each time that the work has taken thrice as long.
    If even the first unit is known to be `slow`, the bar is shown at once.
    """
    start, done, due, lock = time.monotonic(), 0, PATIENCE, threading.Lock()
    bar: Any = None

    def show(seconds: float) -> None:
        nonlocal bar, due
        if _is_watched():
            from tqdm import tqdm

            bar = tqdm(desc=what, total=total, initial=done, unit=f" {unit}", leave=False)
        elif seconds >= 5 * PATIENCE:
            count = f"{done:,}" if total is None else f"{done:,} of {total:,}"
            print(f"{what}: {unit} {count} after {seconds:.0f} s", file=sys.stderr, flush=True)
            due = 3 * seconds

    def tick() -> None:
        nonlocal done
        with lock:
            done += 1
            if bar is not None:
                bar.update()
            elif (seconds := time.monotonic() - start) > due and sys.stderr is not None:
                show(seconds)

    try:
        if slow and sys.stderr is not None:
            show(0.0)
        yield tick
    finally:
        if bar is not None:
            bar.close()
