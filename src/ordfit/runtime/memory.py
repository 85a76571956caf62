"""Spares page faults: temporary arrays reuse memory, and long ones get huge pages."""

import ctypes
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from numba import types

from ordfit.arrays import Floats
from ordfit.runtime.compiled import part

_LONG = 1 << 22
"""The bytes from which numpy asks Linux for huge pages."""
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
"""The parameters of glibc's mallopt(3)."""


@cache
def keep_freed_memory() -> None:
    """Allocate one large block and free it untouched, as any work on a large array would.

    glibc returns freed memory to the system, and pays a page fault for each 4 kB when it is needed
    again, until it has seen a block of that size freed (mallopt(3), M_MMAP_THRESHOLD). That is a
    third of the time of a fit on 25,000 rows. Afterwards it keeps up to twice this block.
    """
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        libc.free(ctypes.c_void_p(libc.malloc(ctypes.c_size_t(30 << 20))))


@contextmanager
def reusing_memory(worthwhile: bool) -> Iterator[None]:
    """Keep freed arrays of any length for reuse, and give their memory back at the end.

    glibc otherwise maps each array of over 32 MB afresh, which takes up to a third of the time of a
    fit on ten million rows. It is left as it would have set itself after freeing such an array.
    An allocator that the user has tuned is left alone.
    """
    tuned = worthwhile and any(
        name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ
    )
    libc = ctypes.CDLL(None) if worthwhile and not tuned and sys.platform == "linux" else None
    if libc is None or not hasattr(libc, "gnu_get_libc_version"):
        yield
        return
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_MMAP_MAX, 65536)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(ctypes.c_size_t(0))


if sys.platform == "linux" and hasattr(mmap, "MADV_HUGEPAGE"):
    _PAGE, _ADVICE = mmap.PAGESIZE, mmap.MADV_HUGEPAGE
    _madvise = types.ExternalFunction("madvise", types.intc(types.intp, types.intp, types.intc))

    @part
    def _advise(address: np.intp, length: int) -> None:
        _madvise(address - address % _PAGE, length, _ADVICE)

else:

    @part
    def _advise(address: np.intp, length: int) -> None:
        """Other systems choose their pages themselves."""


@part
def empty(shape: tuple[int, ...]) -> Floats:
    """`np.empty` for kernels. numba's asks for no huge pages, so filling takes six times longer."""
    values = np.empty(shape)
    if values.nbytes >= _LONG:
        _advise(np.intp(values.ctypes.data), values.nbytes)
    return values


@part
def zeros(shape: tuple[int, ...]) -> Floats:
    values = empty(shape)
    values.fill(0.0)
    return values
