"""Marginal means: predictions averaged over a balanced grid."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ordfit.data.arguments import by_name
from ordfit.effects.nests import Nests, find_nests, nested_grid
from ordfit.effects.notes import Wording
from ordfit.effects.predicting import predict_lines, prediction_lines
from ordfit.effects.request import Options, Request, free_name
from ordfit.errors import OrdfitError, listing
from ordfit.fitting.fit import Fit
from ordfit.results.estimates import Estimates


def _means(request: Request, focal: dict[str, Any]) -> Estimates:
    # As in emmeans, the first variable changes fastest, which decides the sign of each pair.
    backwards = prediction_lines(request, dict(reversed(focal.items())), True)
    lines = [line._replace(labels=dict(reversed(line.labels.items()))) for line in backwards]
    return predict_lines(request, lines, Wording("prediction", True, heading="Marginal"))


def _nested_means(
    request: Request, focal: dict[str, Any], nests: Nests, cells: pd.DataFrame
) -> Estimates:
    """The cells that exist are the rows, and nested factors that are shown make subgroups."""
    predictors, by, settings = request.predictors, request.by, {}
    for name in map(str, cells):
        wishes = focal.get(name), request.at.pop(name, None), "balanced"
        settings[name] = predictors.setting(name, next(w for w in wishes if w is not None))
    grid, weights = nested_grid(nests, cells, settings)
    for inner in [name for name in [*focal, *by] if name in nests]:
        # A label that recurs in several nests means something else in each.
        outers = [name for name in nests[inner] if name not in focal and name not in by]
        focal |= {n: None for n in outers if (cells.groupby(inner)[n].nunique() > 1).any()}
    shown = [name for name in [*focal, *by] if name in settings]
    request.frame = pd.DataFrame({n: predictors.decode(n, grid[n].to_numpy()) for n in settings})
    request.weights, request.by = weights, [*(n for n in by if n not in settings), *shown]
    within = listing(f"{inner} within {listing(outers)}" for inner, outers in nests.items())
    held = "; ".join(setting.words for name, setting in settings.items() if name not in shown)
    request.grid_words = f"Only the nested levels that exist count: {within}"
    request.grid_words += f", with {held}." if held else "."
    result = _means(request, {name: wanted for name, wanted in focal.items() if name not in shown})

    def ranks(name: str) -> Any:
        column = result.frame[free_name(name)]
        if name not in settings:
            return pd.factorize(column)[0]
        return (
            pd.Index(settings[name].values)
            .unique()
            .get_indexer(pd.Index(predictors.encode(name, column.tolist())))
        )

    names = tuple(map(free_name, [*focal, *by]))
    order = np.lexsort([np.arange(len(result.frame)), *map(ranks, [*reversed(by), *focal])])
    columns = [*names, *(name for name in result.frame if name not in names)]
    return replace(
        result,
        frame=result.frame[columns].iloc[order].reset_index(drop=True),
        joint=None if result.joint is None else result.joint[:, order],
        keys=(*names, *(key for key in result.keys if key not in names)),
        focal=names,
        within=names[len(focal) :] if focal else (),
    )


def marginal_means(
    fit: Fit, variables: object = None, *, newdata: object = None, **options: Unpack[Options]
) -> Estimates:
    """Predictions for each level of `variables`, averaged over a balanced grid as emmeans does it.

    Other factors, and numbers that have only two values, are balanced; other numbers are at their
    means. A nested factor is balanced over the levels that each nest has. `at` overrides these.
    `by` names predictors within whose levels `pairs()` compares. The other options are those of
    `predictions`; `newdata` serves a model that holds no rows.
    """
    request = Request("marginal_means", fit, newdata, options)
    predictors, focal = request.predictors, by_name("variables", variables)
    if request.weights is not None:
        raise OrdfitError("marginal_means() has no rows to weight. Use at={name: {value: weight}}.")
    if request.random == "fitted":
        raise OrdfitError("marginal_means() has no groups: random must be 'population' or 'zero'.")
    for name in request.by:
        if name in focal:
            raise OrdfitError(f"{name!r} is in both variables and by. Choose one.")
        if name not in request.at:
            request.at[name] = np.asarray(
                predictors.decode(name, predictors.focal_values(name))
            ).tolist()
    for name in predictors.names:
        if name not in focal and name not in request.at:
            request.at[name] = "mean" if predictors.few_values(name, 2) is None else "balanced"
    nests, cells = find_nests(predictors)
    if nests:
        return _nested_means(request, focal, nests, cells)
    request.frame = pd.DataFrame(index=range(1))
    return _means(request, focal)
