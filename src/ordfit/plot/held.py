"""What the latent pictures average over, and the panels into which `by` splits them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordfit.data import to_pandas
from ordfit.effects import avg_predictions
from ordfit.effects.grid import cross_values
from ordfit.effects.mixture import Mixture, latent_mixture
from ordfit.effects.predictors import Predictors
from ordfit.effects.request import Request
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.plot.predicted import settings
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
