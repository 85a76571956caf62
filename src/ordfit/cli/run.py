"""Runs a command, and turns whatever stops it into one message and an exit status."""

import os
import sys
import warnings
from collections.abc import Sequence

from ordfit.errors import OrdfitError, OrdfitWarning

FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def _fail(message: object, status: int) -> int:
    print(f"ordfit: {message}", file=sys.stderr)
    return status


def _run(arguments: Sequence[str] | None) -> int:
    from cyclopts import CycloptsError

    from ordfit.cli.commands import app

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", OrdfitWarning)
            warnings.showwarning = lambda message, *_, **__: print(
                f"Caution: {message}", file=sys.stderr
            )
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
        sys.stdout.flush()
    except CycloptsError as error:
        return _fail(f"{error} See ordfit --help.", MISUSED)
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or in `sys.argv`."""
    try:
        return _run(arguments)
    except OrdfitError as error:
        return _fail(error, FAILED)
    except MemoryError:
        return _fail("There is not enough memory. Use fewer rows or a smaller model.", FAILED)
    except KeyboardInterrupt:
        return _fail("stopped.", INTERRUPTED)
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
