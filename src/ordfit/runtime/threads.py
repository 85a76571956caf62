"""Spreads independent pieces of array work over the processor's cores."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_PREFIX = "ordfit-worker"
_MOST = 8
_lock = threading.Lock()
_holders = 0
"""The calls of `serial_blas` that are under way."""
_before: list[tuple[Any, int]] = []
_allowed = _MOST
"""While `serial_blas` holds, the threads that BLAS had before."""


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """The thread pool of one process. A forked child needs its own, as threads are not copied."""
    return ThreadPoolExecutor(size, _PREFIX)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _blas_allowance() -> int:
    """The threads that the user leaves to BLAS, by a variable or through threadpoolctl."""
    if _holders:
        return _allowed
    threaded = (
        library.num_threads
        for library in _blas().lib_controllers
        if getattr(library, "threading_layer", None) not in ("disabled", "sequential")
    )
    return min(filter(None, threaded), default=_MOST)


def thread_count() -> int:
    """The cores to use: NUMBA_NUM_THREADS if set, or else what OpenMP and BLAS are limited to."""
    import numba  # Reading a file needs none of it.

    most = min(int(numba.config.NUMBA_NUM_THREADS), _MOST)
    if "NUMBA_NUM_THREADS" in os.environ:
        return most
    # Apple's BLAS reports no limit. A list gives the threads at each depth of nesting.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    with _lock:
        return min(most, _blas_allowance(), (asked.isdecimal() and int(asked)) or most)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread, or its spinning workers take the cores from ours."""
    global _allowed, _holders
    with _lock:
        _allowed = _blas_allowance()
        if not _holders:
            _before[:] = [(own, own.num_threads) for own in _blas().lib_controllers]
            for library, _ in _before:
                library.set_num_threads(1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            for library, threads in () if _holders else _before:
                library.set_num_threads(threads)


@contextmanager
def lasting_thread_state() -> Iterator[None]:
    """Keep Python's state of a thread that a library started, from one callback to the next.

    Otherwise each callback maps a new stack of frames and frees it, which stalls the other cores.
    """
    owner, before = threading.get_ident(), ctypes.pythonapi.PyGILState_Ensure()
    try:
        yield
    finally:
        if threading.get_ident() == owner:  # A generator may be closed by another thread.
            ctypes.pythonapi.PyGILState_Release(before)


def _in_worker() -> bool:
    return threading.current_thread().name.startswith(_PREFIX)


def blas_in_threads(worthwhile: bool) -> AbstractContextManager[object]:
    """Within `serial_blas`, give one large call the threads that BLAS had, unless ours are busy."""
    if not worthwhile or _in_worker():
        return nullcontext()
    limit: AbstractContextManager[object] = _blas().limit(limits=min(thread_count(), _allowed))
    return limit


def in_threads(work: Callable[[T], R], items: Sequence[T], worthwhile: bool = True) -> Iterator[R]:
    """`work` on each item. Results come in order, so sums never depend on the thread count."""
    if not worthwhile or _in_worker() or len(items) < 2 or thread_count() < 2:
        return map(work, items)
    return _pool(os.getpid(), thread_count()).map(work, items)


def fill_in_threads(fill: Callable[[T], None], items: Sequence[T], worthwhile: bool = True) -> None:
    """`fill` on each item. Each thread takes one run of them, and so has its own new pages."""
    size = -(-len(items) // thread_count()) if worthwhile and len(items) > 1 else len(items)
    runs = [items[start : start + size] for start in range(0, len(items), size or 1)]
    list(in_threads(lambda run: list(map(fill, run)), runs))
