"""The decorators that compile row loops with numba, their cache, and the notice of the wait.

numba keys its cache on a kernel's own file. But machine code also holds the functions that the
kernel calls and the constants that they read, and pip leaves the cache behind on an upgrade. So the
key here covers all of those.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ParamSpec, TypeVar

import numba
import numpy as np
from numba.core import caching, event, types
from numba.core.runtime import rtsys

P = ParamSpec("P")
R = TypeVar("R")

_ONCE = "ordfit is compiling for this computer, which happens once ..."
_EVERY_RUN = (
    "ordfit is compiling for this computer. "
    "To keep the result for later runs, set NUMBA_CACHE_DIR to a folder that you can write ..."
)
_sources: dict[str, bytes] = {}
"""The hash of each module that has compiled code."""


def _compile(function: Callable[P, R], **options: object) -> Callable[P, R]:
    # Fused multiply-adds are the only liberty: the kernels rely on infinities and NaN.
    shared = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
    shared["_nrt"] = True  # Or a function that a `loop` calls could make no array.
    _note_source(function)
    compiled: Callable[P, R] = numba.njit(**(shared | options))(function)
    return compiled


def _cached(compiled: Callable[P, R]) -> Callable[P, R]:
    _note_source(_compile)  # This file sets the options of the compiler.
    vars(compiled)["_cache"] = _Cache(compiled)
    return compiled


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    return _cached(_compile(function, nogil=True))


def summing_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A `kernel` whose sums may be reordered, so that they vectorise. It calls no other."""
    return _cached(_compile(function, nogil=True, fastmath={"contract", "reassoc"}))


def part(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call."""
    return _compile(function, no_cpython_wrapper=True)


def loop(function: Callable[P, R]) -> Callable[P, R]:
    """A `part` that makes and returns no array, and so need not count references to any."""
    return _compile(function, no_cpython_wrapper=True, _nrt=False)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function of scalars into its callers' loops, so that those vectorise."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)


def entry_point(compiled: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Callable[P, R]:
    """A kernel's code for arguments of exactly these types, which it does not check.

    That spares each call the microseconds that it takes to find the types in nested tuples.
    """
    dispatcher: Any = compiled
    found: Callable[P, R] = dispatcher.compile(tuple(map(numba.typeof, args)))
    return found


def _note_source(function: Any) -> None:
    """Hash a function's file as it is imported: by the first call, an upgrade may have come."""
    if function.__module__ not in _sources:
        module: Any = sys.modules[function.__module__]
        source = module.__loader__.get_data(module.__file__)
        _sources[function.__module__] = hashlib.sha256(source).digest()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _ingredients(value: Any, names: list[str], seen: set[int]) -> Iterator[bytes]:
    """The code and constants that numba freezes from `value`, for a kernel's cache key."""
    if isinstance(value, int | float | complex | str | bytes | np.generic | np.ndarray | None):
        yield pickle.dumps(value)
    elif isinstance(value, tuple):
        yield repr((len(value), getattr(value, "_fields", None))).encode()
        for item in value:
            yield from _ingredients(item, names, seen)
    elif isinstance(value, type):
        yield repr((value.__name__, getattr(value, "_fields", None))).encode()
    elif isinstance(value, ModuleType):
        if value.__name__.startswith("ordfit."):
            yield from _ingredients(_mentioned(vars(value), names), [], seen)
    elif hasattr(value, "py_func") and id(value) not in seen:
        seen.add(id(value))
        function = value.py_func
        names = list(_names(function.__code__))
        yield _sources.get(function.__module__, b"")
        read = _mentioned(function.__globals__, names)
        yield from _ingredients((read, function.__defaults__), names, seen)


def _mentioned(namespace: dict[str, Any], names: list[str]) -> tuple[Any, ...]:
    return tuple(namespace[name] for name in names if name in namespace)


def _fields(kind: Any) -> tuple[Any, ...]:
    """The names in an argument's named tuples, which machine code reads by position."""
    if not isinstance(kind, types.BaseTuple):
        return ()
    return (getattr(kind, "fields", None), *map(_fields, kind))


class _Files(caching.FunctionCache):  # type: ignore[misc]
    """One kernel's cache files. Their names hold the key, so a cut-off write mixes no two."""

    def __init__(self, function: Any, key: str) -> None:
        super().__init__(function)
        module = function.__module__.rpartition(".")[2]
        self.stem, self.key = f"{module}.{function.__name__}.{sys.implementation.cache_tag}", key
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, f"{self.stem}.{key}", key)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """As numba's, less its import of the whole compiler, which is a tenth of a short run."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), tuple(map(_fields, signature))

    def remove_outdated(self) -> None:
        for file in Path(self.cache_path).glob(f"{self.stem}.*.nb[ic]"):
            if self.key not in file.name:
                file.unlink(missing_ok=True)


class _Cache(caching.NullCache):  # type: ignore[misc]
    """A lazy disk cache for one kernel. A failure to read or write it is ignored."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    @cached_property
    def files(self) -> _Files | None:
        """Where the kernel is kept, or None if no folder can be written."""
        ingredients = b"".join(_ingredients(self._dispatcher, [], set()))
        key = hashlib.sha256(_sources[__name__] + ingredients).hexdigest()
        try:
            return _Files(self._dispatcher.py_func, key[:16])
        except (OSError, RuntimeError):
            return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self.files is None:
            return None
        try:
            return self.files.load_overload(signature, context)
        except Exception:
            # Unpickling a damaged file, or a class that has moved, can raise anything.
            with suppress(OSError):
                self.files.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self.files is not None:
            # The disk may be full, and then a damaged index is still in place.
            with suppress(Exception):
                self.files.remove_outdated()
                self.files.save_overload(signature, compiled)


class _Notice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        cache = getattr(started.data["dispatcher"], "_cache", None)
        if not self.said and isinstance(cache, _Cache):
            self.said = True
            print(_ONCE if cache.files else _EVERY_RUN, file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Do nothing: only the start of compiling is announced."""


event.register("numba:compile", _Notice())
