"""Reads a prior that is written as in Stan, such as `student_t(3, 0, 2.5)`."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from ordfit.core.sampling.priors import Law
from ordfit.errors import OrdfitError, listing


class _Kind(NamedTuple):
    arguments: tuple[str, ...]
    law: Callable[..., Law]


_KINDS = {
    "flat": _Kind((), Law),
    "normal": _Kind(("centre", "scale"), lambda centre, scale: Law(math.inf, centre, scale)),
    "student_t": _Kind(("df", "centre", "scale"), Law),
    "cauchy": _Kind(("centre", "scale"), lambda centre, scale: Law(1.0, centre, scale)),
    "exponential": _Kind(("rate",), lambda rate: Law(rate=rate)),
    "gamma": _Kind(("shape", "rate"), lambda shape, rate: Law(power=shape - 1, rate=rate)),
    "lkj": _Kind(("eta",), lambda eta: Law(power=eta - 1)),
}
_LOCATED = ("normal", "student_t", "cauchy")
_SUITED = {"sd": (*_LOCATED, "exponential", "gamma"), "corr": ("lkj",)}


class Distribution(NamedTuple):
    name: str
    arguments: tuple[float, ...] = ()

    @property
    def law(self) -> Law:
        return _KINDS[self.name].law(*self.arguments)

    def __str__(self) -> str:
        numbers = ", ".join(f"{value:.4g}" for value in self.arguments)
        return f"{self.name}({numbers})" if numbers else self.name


def _usage(name: str) -> str:
    arguments = _KINDS[name].arguments
    return f"{name}({', '.join(arguments)})" if arguments else name


def read_distribution(text: object, part: str, key: str) -> Distribution:
    """The prior that the user gave under `key`, for parameters of `part`."""
    suited = _SUITED.get(part, (*_LOCATED, "flat"))
    found = re.fullmatch(r"(\w+) *(?:\((.*)\))?", text.strip()) if isinstance(text, str) else None
    if found is None or found[1] not in suited:
        raise OrdfitError(
            f"The prior for {key!r} is {text!r}. Write it as text, with numbers in "
            f"{listing(map(_usage, suited), last='or')}."
        )
    names = _KINDS[found[1]].arguments
    try:
        numbers = dict(zip(names, map(float, found[2].split(",") if found[2] else ()), strict=True))
    except ValueError:
        raise OrdfitError(
            f"The prior for {key!r} is {text!r}. Write it as {_usage(found[1])}, with numbers."
        ) from None
    for name, value in numbers.items():
        if not math.isfinite(value) or (name != "centre" and value <= 0):
            wanted = "finite" if name == "centre" else "finite and positive"
            raise OrdfitError(f"The prior for {key!r} is {text!r}. Its {name} must be {wanted}.")
    return Distribution(found[1], tuple(numbers.values()))
