"""`datagrid`: rows made to order."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.data.arguments import listed
from ordfit.effects.predictors import Predictors
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit

HELD = "ordfit_held"
"""The key in a grid's `attrs` of each predictor that the user left out, with its value and rule."""


def check_crossing(count: int, what: str) -> None:
    if count > limits.SETTINGS:
        raise OrdfitError(
            f"{what} {count:,} combinations; the limit is {limits.SETTINGS:,}. Give fewer, or "
            "leave some predictors as observed."
        )


def cross_values(predictors: Predictors, given: Mapping[str, object]) -> pd.DataFrame:
    groups = set(predictors.fit.form.blueprint.grouping)
    columns = {
        name: pd.Series(listed(wanted))
        if name in groups and name not in predictors.names
        else pd.Series(predictors.decode(name, predictors.setting(name, wanted).values))
        for name, wanted in given.items()
    }
    sizes = [len(column) for column in columns.values()]
    check_crossing(count := math.prod(sizes), "The grid has")
    places = np.unravel_index(np.arange(count), sizes) if sizes else ()
    crossed = {
        name: columns[name].array.take(place) for name, place in zip(columns, places, strict=True)
    }
    return pd.DataFrame(crossed, pd.RangeIndex(count))


def datagrid(
    fit: Fit, profiles: Mapping[str, Mapping[str, object]] | None = None, /, **values: object
) -> pd.DataFrame:
    """Cross the values given, and hold the other predictors at their mean or mode.

    Args:
        profiles: named ideal types, such as `{"young": {"age": 20}, "old": {"age": 80}}`.
        values: for each predictor a value, a list, or "mean", "median", "mode", "balanced",
            "deciles" or "steps". A grouping factor may be given too, for `random="fitted"`.
    """
    named = {"": {}} if profiles is None else profiles
    if (
        not isinstance(named, Mapping)
        or not named
        or not all(isinstance(p, Mapping) for p in named.values())
    ):
        raise OrdfitError(
            f"Profiles are dicts by name, like {{'young': {{'age': 20}}}}, not {profiles!r}. Give "
            "plain values as keywords: datagrid(fit, age=[20, 80])."
        )
    predictors = Predictors(fit)
    typical = {name: predictors.typical(name) for name in predictors.names}
    chosen = [{**values, **profile} for profile in named.values()]
    pieces = [
        cross_values(predictors, own | {n: r for n, r in typical.items() if n not in own})
        for own in chosen
    ]
    grid = pd.concat(pieces, ignore_index=True)
    if profiles is not None:
        grid.index = pd.Index(
            np.repeat(list(map(str, named)), list(map(len, pieces))), name="profile"
        )
    grid.attrs[HELD] = {
        name: (grid[name].tolist()[0], rule)
        for name, rule in typical.items()
        if not any(name in own for own in chosen)
    }
    return grid
