"""The decorators that compile row loops with numba, and the notice that explains the wait."""

import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numba
from numba.core import event

P = ParamSpec("P")
R = TypeVar("R")


def _compile(function: Callable[P, R], **options: object) -> Callable[P, R]:
    # Fused multiply-adds are the only liberty: the kernels rely on infinities and NaN.
    shared = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
    compiled: Callable[P, R] = numba.njit(**(shared | options))(function)
    return compiled


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    return _compile(function, cache=True, nogil=True)


def summing_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A `kernel` whose sums may be reordered, so that they vectorise. It calls no other."""
    return _compile(function, cache=True, nogil=True, fastmath={"contract", "reassoc"})


def part(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call."""
    return _compile(function, no_cpython_wrapper=True)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function of scalars into its callers' loops, so that those vectorise."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)


class _Notice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("ordfit."):
            self.said = True
            print("ordfit is compiling for this computer, which happens once ...", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Nothing is said when a function is ready."""


event.register("numba:compile", _Notice())
