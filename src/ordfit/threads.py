"""Spreads independent pieces of array work over the processor's cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_PREFIX = "ordfit-worker"
_MOST = 8
_lock = threading.Lock()
_limits: list[Any] = []


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count(), _PREFIX)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """The cores to use. NUMBA_NUM_THREADS lowers it, and joblib sets that in its workers."""
    return min(int(numba.config.NUMBA_NUM_THREADS), _MOST)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread, or its spinning workers take the cores from ours."""
    with _lock:
        _limits.append(None if _limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if (outermost := _limits.pop()) is not None:
                outermost.restore_original_limits()


def _in_worker() -> bool:
    return threading.current_thread().name.startswith(_PREFIX)


def blas_in_threads(worthwhile: bool) -> AbstractContextManager[object]:
    """Within `serial_blas`, give one large call all the cores, unless our workers have them."""
    if not worthwhile or _in_worker():
        return nullcontext()
    limit: AbstractContextManager[object] = _blas().limit(limits=thread_count())
    return limit


def in_threads(work: Callable[[T], R], items: Sequence[T], worthwhile: bool = True) -> Iterator[R]:
    """`work` on each item. Results come in order, so sums never depend on the thread count."""
    if not worthwhile or _in_worker() or len(items) < 2 or thread_count() < 2:
        return map(work, items)
    return _pool(os.getpid()).map(work, items)
