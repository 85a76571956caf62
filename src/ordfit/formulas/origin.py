"""What a design was made from, so that it can be made again with changes."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from inspect import signature
from typing import Any, NamedTuple

import pandas as pd

from ordfit.arrays import Bools


class Origin(NamedTuple):
    """It is never saved, and is pickled only if all its rows were fitted."""

    data: pd.DataFrame
    """All the user's rows, of which a survey needs even those that were not fitted."""
    complete: Bools
    """Those that are in the subset, and have all that the model reads."""


class Call(NamedTuple):
    """`of.fit` or `of.bayes`, with the options that it was given."""

    function: Callable[..., Any]
    options: dict[str, Any]


_NOT_OPTIONS = ("formula", "data", "unknown")


def option_names(function: Callable[..., Any]) -> list[str]:
    return [name for name in signature(function).parameters if name not in _NOT_OPTIONS]


def _kept(value: object) -> object:
    return list(value) if isinstance(value, Iterator) else copy(value)


def kept_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """A fitting function's options, out of reach of the caller's later edits."""
    return {
        name: value if value is None else _kept(value)
        for name, value in given.items()
        if name not in _NOT_OPTIONS
    }
