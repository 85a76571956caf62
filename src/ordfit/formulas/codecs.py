"""Codecs, which turn records into plain JSON values and check those values on the way back.

A codec is fixed in the source. A stored value never chooses a class, a function or a module.
"""

import base64
import math
import pkgutil
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.data.labels import as_values


class Damaged(ValueError):
    """A stored value that no version of ordfit wrote."""


class Codec(NamedTuple):
    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]


def require(holds: object, fault: str) -> None:
    if not holds:
        raise Damaged(fault)


def _typed(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise Damaged(f"{type(value).__name__} in place of {types[0].__name__}")
    return value


def _count(value: Any) -> Any:
    require(_typed(value, int) >= 0, "a negative count")
    return value


def _finite(value: Any) -> float:
    require(math.isfinite(_typed(value, float, int)), "a number that is not finite")
    return float(value)


def _levels(values: Any) -> Any:
    require(set(map(type, _typed(values, list))) <= {str, int, float, bool}, "not labels")
    require(len(set(values)) == len(values), "a label is repeated")
    return values


TEXT = Codec(str, lambda value: _typed(value, str))
FLAG = Codec(bool, lambda value: _typed(value, bool))
COUNT = Codec(int, _count)
FINITE = Codec(float, _finite)
NUMBER = Codec(
    lambda value: float(value) if math.isfinite(value) else str(float(value)),
    lambda value: float(value) if value in ("nan", "inf", "-inf") else _finite(value),
)
LEVELS = Codec(list, lambda values: tuple(_levels(values)))
VALUES = Codec(np.ndarray.tolist, lambda values: as_values(_levels(values)))
"""Distinct labels or numbers: `LEVELS` as a tuple, and `VALUES` as an array."""


def choice(names: Collection[str]) -> Codec:
    def load(value: Any) -> Any:
        require(_typed(value, str) in names, f"unknown name {value[:40]!r}")
        return value

    return Codec(str, load)


def optional(codec: Codec) -> Codec:
    return Codec(
        lambda value: None if value is None else codec.dump(value),
        lambda value: None if value is None else codec.load(value),
    )


def each(codec: Codec) -> Codec:
    """A tuple of any length."""
    return Codec(
        lambda values: [codec.dump(value) for value in values],
        lambda values: tuple(codec.load(value) for value in _typed(values, list)),
    )


def pair(first: Codec, second: Codec) -> Codec:
    def load(values: Any) -> tuple[Any, Any]:
        require(len(_typed(values, list)) == 2, "not a pair")
        return first.load(values[0]), second.load(values[1])

    return Codec(lambda values: [first.dump(values[0]), second.dump(values[1])], load)


def by_name(codec: Codec) -> Codec:
    """A dict with any names."""
    return Codec(
        lambda values: {name: codec.dump(value) for name, value in values.items()},
        lambda values: {name: codec.load(value) for name, value in _typed(values, dict).items()},
    )


def fields(**codecs: Codec) -> Codec:
    """A dict with exactly these names."""

    def load(stored: Any) -> dict[str, Any]:
        for name in sorted(_typed(stored, dict).keys() ^ codecs.keys()):
            raise Damaged(f"{name[:40]!r} is {'missing' if name in codecs else 'not expected'}")
        loaded = {}
        for name, codec in codecs.items():
            try:
                loaded[name] = codec.load(stored[name])
            except Damaged as error:
                raise Damaged(f"{name}: {error}") from None
        return loaded

    return Codec(lambda given: {name: c.dump(given[name]) for name, c in codecs.items()}, load)


def record(kind: Callable[..., Any] | str, /, **codecs: Codec) -> Codec:
    """An object with these attributes. A class of a higher layer is given as `module:Class`."""
    plain = fields(**codecs)

    def load(stored: Any) -> Any:
        return (pkgutil.resolve_name(kind) if isinstance(kind, str) else kind)(**plain.load(stored))

    return Codec(lambda given: plain.dump({name: getattr(given, name) for name in codecs}), load)


def one_of(variants: Mapping[str, tuple[type, Codec]]) -> Codec:
    """An object of one of several classes, stored as `{its name here: its value}`."""

    def dump(given: Any) -> dict[str, Any]:
        return {
            name: codec.dump(given)
            for name, (kind, codec) in variants.items()
            if type(given) is kind
        }

    def load(stored: Any) -> Any:
        require(len(_typed(stored, dict)) == 1, "not one kind of value")
        ((name, value),) = stored.items()
        return variants[choice(list(variants)).load(name)][1].load(value)

    return Codec(dump, load)


def array(dimensions: int, *dtypes: str) -> Codec:
    """An array as its little-endian bytes. One of another type is stored as the first of `dtypes`.

    It keeps its order in memory, on which the last digits of sums depend.
    """
    plain = fields(dtype=choice(dtypes), shape=each(COUNT), order=choice(("C", "F")), base64=TEXT)

    def dump(given: NDArray[Any]) -> Any:
        dtype = given.dtype.name if given.dtype.name in dtypes else dtypes[0]
        steps = given.squeeze().strides if given.size > 1 else (0,)
        order: Any = "F" if steps[0] < steps[-1] else "C"
        raw = given.astype(np.dtype(dtype).newbyteorder("<"), copy=False).tobytes(order)
        text = base64.b64encode(raw).decode()
        return plain.dump({"dtype": dtype, "shape": given.shape, "order": order, "base64": text})

    def load(stored: Any) -> NDArray[Any]:
        dtype, shape, order, text = plain.load(stored).values()
        require(len(shape) == dimensions, f"{len(shape)} dimensions in place of {dimensions}")
        flat = np.frombuffer(base64.b64decode(text), np.dtype(dtype).newbyteorder("<"))
        require(flat.size == math.prod(shape), f"{flat.size} values for the shape {shape}")
        loaded: NDArray[Any] = flat.astype(dtype).reshape(shape, order=order)
        return loaded

    return Codec(dump, load)


VECTOR, MATRIX, CODES = array(1, "float64"), array(2, "float64"), array(1, "int32")
