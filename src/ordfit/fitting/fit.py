"""`Fit`: the record of a model, with the methods that users call on it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ordfit.fitting import summary
from ordfit.prediction import rowwise
from ordfit.record.base import FitRecord
from ordfit.record.tidy import tail_share
from ordfit.record.variance import intraclass_correlations
from ordfit.render.tables import Summary
from ordfit.simulation import answers, residuals


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(FitRecord):
    """An ordinal model with values for its parameters. It never changes."""

    def icc(self, level: float = 0.95) -> pd.DataFrame:
        """Each grouping factor's share of the latent variance that the predictors leave."""
        return intraclass_correlations(self, tail_share(level))

    predict = rowwise.predict
    simulate = answers.simulate
    residuals = residuals.residuals

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        data: bool | str | Sequence[str] = False,
        group_labels: bool = True,
        **unknown: object,
    ) -> None:
        """Write the model to a file that `of.load` reads. The file is replaced whole or not at all.

        Args:
            path: any name; `.json` or `.ordfit` suit it.
            data: True also stores the fitted rows, with the columns that the model uses. Names of
                other columns store those as well.
            group_labels: False leaves out the labels of participants and other groups, and shuffles
                their effects. The loaded model then takes every group for a new one.
        """
        from ordfit.saving import save

        save(self, path, data=data, group_labels=group_labels, **unknown)

    def _method(self) -> tuple[list[tuple[str, str]], list[str]]:
        """The summary's facts and notes on how the parameters were found."""
        return [], []

    def summary(self, level: float = 0.95) -> Summary:
        """The model, its estimates and every caution: text in a terminal, HTML in a notebook."""
        return summary.summarise(self, self.tidy(level=level), level, *self._method())

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def load(path: str | os.PathLike[str]) -> Fit:
    """The model that `fit.save` wrote. The file is only data: no code in it is ever run."""
    from ordfit.saving import read_fit

    loaded: Fit = read_fit(path)
    return loaded
