"""Factors that are nested in others, and the balanced grid of the combinations that exist."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.core.likelihood.rows import group_values
from ordfit.effects.grid import check_crossing
from ordfit.effects.predictors import Predictors, Setting
from ordfit.errors import OrdfitError, listing

Nests = dict[str, list[str]]
"""For each nested factor, those that it lies within."""

_FIRST_ROWS = 500


def _determines(inner: Floats, outer: Floats) -> bool:
    """Whether each value of `inner` occurs with only one of `outer`."""
    return group_values(outer, pd.factorize(inner)[0]) is not None


def _samples(predictors: Predictors) -> pd.DataFrame:
    """The factors and two-valued numbers, on rows that can show what is nested."""
    fit, rows = predictors.fit, predictors.other_rows
    names = [name for name in predictors.names if predictors.has_sample(name)]
    if fit.design is None:  # New rows may lack cells by chance, but nesting leaves columns aliased.
        if rows is None or not np.isnan(fit.estimability).any():
            return pd.DataFrame()
        predictors = Predictors(fit, rows.dropna(subset=names))
    factors = (name for name in names if predictors.few_values(name, 2) is not None)
    return pd.DataFrame({name: predictors.sample(name)[0] for name in factors})


def find_nests(predictors: Predictors) -> tuple[Nests, pd.DataFrame]:
    """What is nested, by the data or by a formula such as `a + a:b`, and the cells that exist."""
    blueprint, rows = predictors.fit.form.blueprint, _samples(predictors)
    parts = blueprint.location, blueprint.nominal, blueprint.scale
    terms = [set(term.variables) for part in parts for term in part.terms]
    names, sizes = list(rows.columns), rows.nunique()
    nests: Nests = {}
    for inner, outer in permutations(names, 2):
        own, other = rows[inner].to_numpy(), rows[outer].to_numpy()
        finer = (sizes[inner], names.index(inner)) > (sizes[outer], names.index(outer))
        held = [outer in term for term in terms if inner in term]
        written = bool(held) and all(held) and any(outer in t and inner not in t for t in terms)
        if written or (
            finer
            and _determines(own[:_FIRST_ROWS], other[:_FIRST_ROWS])
            and _determines(own, other)
        ):
            nests.setdefault(inner, []).append(outer)
    family = [n for n in names if n in nests or any(n in outers for outers in nests.values())]
    cells = rows[family].drop_duplicates()
    complete = len(cells) == np.prod(sizes[family].to_numpy(float))
    return ({}, pd.DataFrame()) if complete or not nests else (nests, cells)


def nested_grid(
    nests: Nests, cells: pd.DataFrame, settings: Mapping[str, Setting]
) -> tuple[pd.DataFrame, Floats]:
    """The combinations of `settings` that exist, with weights that balance each within its nest."""
    grid = pd.DataFrame(index=range(1))
    for inner, outers in nests.items():
        own = cells[[*outers, inner]].drop_duplicates()
        own = own[
            np.all([own[name].isin(settings[name].values) for name in (*outers, inner)], axis=0)
        ]
        shared = [name for name in own if name in grid]
        grid = grid.merge(own, on=shared) if shared else grid.merge(own, how="cross")
        check_crossing(len(grid), "The nested factors make")
    if grid.empty:
        raise OrdfitError(f"These values of {listing(cells)} do not occur together in the data.")
    weights = np.ones(len(grid))
    for name, setting in settings.items():
        shares = grid[name].map(dict(zip(setting.values, setting.shares, strict=True)))
        if outers := nests.get(name, []):
            once = shares * ~grid.duplicated([*outers, name])
            shares = shares / once.groupby([grid[outer] for outer in outers]).transform("sum")
        weights *= shares.fillna(0.0).to_numpy()
    return grid, weights
