"""Ctrl-C.

A `KeyboardInterrupt` inside an import, a compiler's callback or a finaliser is printed and then
lost. So the process ends at once, except while it has a draft of a file to remove.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130
STOPPED = "stopped."


def _stop(*_: object) -> None:
    try:
        os.write(2, f"ordfit: {STOPPED}\n".encode())
    finally:
        os._exit(INTERRUPTED)


def stop_at_once() -> None:
    """Make Ctrl-C end the process at once, unless it is ignored, as for a background job."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _stop)


@contextmanager
def cleaning_up() -> Iterator[None]:
    """Within the block, Ctrl-C raises `KeyboardInterrupt` as usual."""
    if signal.getsignal(signal.SIGINT) is not _stop:
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, _stop)
