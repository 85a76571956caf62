"""What the latent pictures average over, and the panels into which `by` splits them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.data import to_pandas
from ordfit.effects import avg_predictions
from ordfit.effects.grid import cross_values
from ordfit.effects.mixture import Mixture, latent_mixture
from ordfit.effects.predictors import Predictors
from ordfit.effects.request import Request
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.plot.predicted import settings
from ordfit.record.sample import case_weights
from ordfit.render.figures.chart import Key
from ordfit.render.figures.sheet import Sheet
from ordfit.results.estimates import Estimates

LATENT_OPTIONS = ("newdata", "at", "random", "weights", "level")


@dataclass(frozen=True, eq=False)
class Conditions:
    """A fit with the options of the verbs, and the values that a panel sets on every row."""

    fit: Fit
    options: Mapping[str, Any]
    values: Mapping[str, object]

    def setting(self, name: str, value: object) -> "Conditions":
        return replace(self, values={**self.values, name: value})

    def arguments(self, spared: object = None) -> dict[str, Any]:
        """A verb's arguments, with the panel's values in `at`, except that of `spared`."""
        given: Any = {"at": self.options.get("at")}
        at = Request("plot", self.fit, self.options.get("newdata"), given).at
        at |= {name: [value] for name, value in self.values.items()}
        return {**self.options, "at": {name: own for name, own in at.items() if name != spared}}

    def predict(self, type: str) -> Estimates:
        """Average predictions for a panel. The note omits the values that the heading gives."""
        variables = {name: [value] for name, value in self.values.items()}
        return avg_predictions(self.fit, variables=variables, type=type, **self.arguments())

    def mixture(self) -> Mixture:
        # A mean that separation or aliasing leaves open drifts with the parameters.
        if not np.isfinite(self.predict("latent").frame["estimate"]).all():
            raise OrdfitError(
                "A latent mean is infinite or undetermined here. Use plot.probabilities."
            )
        arguments: Any = self.arguments()
        return latent_mixture(self.fit, arguments.pop("newdata", None), arguments)

    def heading(self, sheet: Sheet) -> str:
        if not self.values:
            return ""
        return Key(np.zeros(1, np.intp), pd.DataFrame([self.values])).names(sheet.relabel, True)[0]


def _nearest(predictors: Predictors, name: str, values: Floats) -> Floats:
    """Each row's value. A number with many values goes to the nearest of `values`."""
    own = predictors.sample(name)[0]
    if predictors.few_values(name) is not None:
        return own
    spots = np.unique(values)
    return spots[np.searchsorted((spots[1:] + spots[:-1]) / 2, own)]


def observed_shares(held: Conditions, name: str, values: list[object]) -> Floats | None:
    """(values, categories): the answers of the fitted rows that have each value and the panel's.

    Rows also match what `at` sets a factor to. None if the average is over other rows or weights.
    """
    fit, predictors = held.fit.stacked, Predictors(held.fit.stacked)
    if fit.design is None or any(held.options.get(n) is not None for n in ("newdata", "weights")):
        return None
    weights = case_weights(fit.design)
    weights = np.ones(len(fit.design.y)) if weights is None else weights
    for other, given in held.arguments(name)["at"].items():
        wanted = predictors.setting(other, given).values
        if (few := predictors.few_values(other)) is not None and np.isin(wanted, few).all():
            weights = weights * np.isin(predictors.sample(other)[0], wanted)
        elif other in held.values:
            return None
    spots = predictors.encode(name, values)
    own = _nearest(predictors, name, spots)
    counts = np.array(
        [np.bincount(fit.design.y, weights * (own == v), len(fit.levels)) for v in spots]
    )
    totals = counts.sum(axis=1, keepdims=True)
    return np.asarray(counts / np.where(totals > 0, totals, np.nan))


def values_of(fit: Fit, wanted: object, newdata: object) -> pd.DataFrame:
    """Every combination of the values of the predictors `wanted`, as `by` takes them."""
    chosen = settings(fit, None, wanted, newdata)
    predictors = Predictors(fit, None if newdata is None else to_pandas(newdata))
    return cross_values(predictors, chosen)


def panels(fit: Fit, by: object, options: Mapping[str, Any]) -> list[Conditions]:
    grid = values_of(fit, by, options.get("newdata"))
    return [
        Conditions(fit, options, {str(name): grid[name].tolist()[row] for name in grid})
        for row in range(len(grid))
    ]
