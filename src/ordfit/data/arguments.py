"""Checks of the plain arguments that many calls take: counts, flags, lists and seeds."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.random import Generator

from ordfit.arrays import Floats
from ordfit.data.labels import as_values
from ordfit.data.precision import typed_items
from ordfit.errors import OrdfitError, refusal
from ordfit.messages import as_option

Seed = int | Generator | None


def check_count(option: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise OrdfitError(f"{option} must be a whole number of at least {least}, not {value!r}.")


def generator(seed: Seed) -> Generator:
    """The source of random numbers that a user's `seed` stands for."""
    if seed is not None and not isinstance(seed, Generator):
        check_count("seed", seed, least=0)
    return np.random.default_rng(seed)


def check_flag(option: str, value: object) -> None:
    if not isinstance(value, int | np.integer | np.bool_) or value not in (True, False):
        raise OrdfitError(f"{option} must be True or False, not {value!r}.")


def check_share(name: str, value: object, example: float) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise refusal(
            "{name} must lie between 0 and 1, such as {words}, not {value!r}.",
            name=as_option(name),
            words=example,
            value=value,
        )


def listed(given: object) -> list[object]:
    """One value or several, as a list. Text is one value."""
    return typed_items(
        given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )


def numbers(option: str, given: object) -> Floats:
    """One or more finite numbers."""
    found = as_values(listed(given))
    if found.dtype == object or not len(found) or not np.isfinite(found).all():
        raise OrdfitError(f"{option} must hold finite numbers, not {given!r}.")
    return found.astype(float)


def by_name(option: str, given: object) -> dict[str, Any]:
    """A name, a list of names or a dict by name, as a dict."""
    if isinstance(given, Mapping):
        return dict(given)
    names = [] if given is None else listed(given)
    if not all(isinstance(name, str) for name in names):
        raise OrdfitError(f"{option} must name columns, not {given!r}.")
    return dict.fromkeys(map(str, names))
