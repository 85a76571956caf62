"""Runs a command, and turns whatever stops it into one message and an exit status."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from ordfit.cli.interrupts import INTERRUPTED, STOPPED, stop_at_once
from ordfit.errors import OrdfitError, OrdfitWarning
from ordfit.messages import spelled_out

FAILED, MISUSED, PIPE_CLOSED = 1, 2, 141

_RARE_COLLECTIONS = 1_000_000
"""New objects between two collections of garbage. The imports make fewer, and leave none."""


def _fail(message: object, status: int) -> int:
    print(spelled_out(f"ordfit: {message}"), file=sys.stderr)
    return status


def _run(arguments: Sequence[str] | None) -> int:
    from cyclopts import CycloptsError

    from ordfit.cli.commands import app

    said: set[str] = set()

    def show(message: object, *_: object, **__: object) -> None:
        text = message.message.for_shell() if isinstance(message, OrdfitWarning) else str(message)
        if text not in said:
            said.add(text)
            print(spelled_out(f"Caution: {text}"), file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", OrdfitWarning)
            warnings.showwarning = show
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
        sys.stdout.flush()
    except CycloptsError as error:
        return _fail(f"{error} See ordfit --help.", MISUSED)
    except OrdfitError as error:
        return _fail(error.message.for_shell(), FAILED)
    return 0


def _guarded(arguments: Sequence[str] | None) -> int:
    try:
        return _run(arguments)
    except MemoryError:
        return _fail("There is not enough memory. Use fewer rows or a smaller model.", FAILED)
    except KeyboardInterrupt:
        return _fail(STOPPED, INTERRUPTED)
    except OSError as error:
        # What could not be written would fail again when Python flushes it at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED if isinstance(error, BrokenPipeError) else _fail(error, FAILED)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`; or that in `sys.argv`, as the process's only work."""
    if arguments is not None:
        return _guarded(arguments)
    stop_at_once()
    gc.set_threshold(_RARE_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = _guarded(None)
    gc.freeze()  # Spares the collections at exit.
    return status
