"""Lets the C library reuse the memory of temporary arrays."""

import ctypes
import sys
from functools import cache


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
