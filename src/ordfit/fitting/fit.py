"""`Fit`: the record of a model, with the methods that users call on it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

import ordfit
from ordfit.core.integration.integrators import LAPLACE, Integrator
from ordfit.errors import OrdfitError
from ordfit.fitting import summary, updating
from ordfit.fitting.recorded import model_options, survey_options
from ordfit.formulas.origin import Call
from ordfit.prediction import rowwise
from ordfit.record.base import FitRecord
from ordfit.record.variance import intraclass_correlations
from ordfit.render.tables import Summary, Table
from ordfit.simulation import answers, residuals
from ordfit.uncertainty import tail_share

if TYPE_CHECKING:
    from ordfit.results.estimates import Estimates


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(FitRecord):
    """An ordinal model with values for its parameters. It never changes."""

    _packages: ClassVar[tuple[str, ...]] = ()
    """The optional packages that made it, for a report to name."""

    firth: bool = False
    """Whether the estimates are bias-reduced."""
    small_sample: bool = True
    """Whether its errors, and those of refits, allow for few groups or clusters."""

    def icc(self, level: float = 0.95) -> pd.DataFrame:
        """Each grouping factor's share of the latent variance that the predictors leave."""
        return intraclass_correlations(self, tail_share(level))

    @property
    def integrator(self) -> Integrator | None:
        """How the random effects were integrated out. None leaves a refit to choose."""
        return None

    @property
    def has_ratio_tests(self) -> bool:
        """Whether likelihood ratios and information criteria are valid for it."""
        return False

    predict = rowwise.predict
    simulate = answers.simulate
    residuals = residuals.residuals

    def hypothesis(
        self, hypothesis: object, *, adjust: str = "none", level: float = 0.95
    ) -> "Estimates":
        """Test coefficients or thresholds by name, as in `"temp[warm] > contact[yes]"`.

        Only a posterior has hypotheses about SDs and correlations, such as
        `"sd(Intercept | judge) > 1"`. The rest is as in `Estimates.hypothesis`.
        """
        from ordfit.results.parameters import parameters

        return parameters(self, level).hypothesis(hypothesis, adjust=adjust)

    def equivalence(
        self, low: float, high: float, terms: object = None, *, level: float = 0.95
    ) -> "Estimates":
        """Whether each coefficient lies between `low` and `high`, as in `Estimates.equivalence`.

        Args:
            terms: a coefficient's name, or a list of them; by default all in `coef`.
        """
        from ordfit.results.parameters import parameters

        chosen = list(self.coef.index) if terms is None else terms
        return parameters(self, level, chosen).equivalence(low, high)

    def update(self, formula: str | None = None, **changes: Any) -> Any:
        """A new fit with these changes, and all the other options of this one.

        It has the same rows, less any that lack a new variable, unless `data` or `subset` is given.
        A loaded model needs `data`, and any option that named columns or rows, such as `weights`.

        Args:
            formula: in which `.` is the same side of the old one, as in `". ~ . + x - (1 | item)"`.
                A random term takes the place of any whose effects it includes.
            changes: `data`, or options of the function that made the fit, such as `link="probit"`.
                `scale` and `nominal` take a dot too, and None removes them.
        """
        call = self.design.call if self.design is not None else None
        return updating.update(self, call or self._recorded_call(), formula, changes)

    def _recorded_call(self) -> Call:
        """The call that would make this model, for one that was loaded or specified."""
        laplace = self.form.model.random and self.integrator == LAPLACE
        method: dict[str, Any] = {"firth": self.firth, "small_sample": self.small_sample}
        method |= {"nagq": 1} if laplace else {}
        return Call(ordfit.fit, model_options(self) | survey_options(self) | method)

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

    @property
    def _title(self) -> str:
        return summary.model_name(self.form)

    @property
    def _method(self) -> str:
        """How the parameters were found, in a few words."""
        return "specified, not fitted"

    def _facts(self) -> list[tuple[str, str]]:
        """The same for a summary, with the outcome."""
        return [("Method", self._method)]

    def _description(self) -> list[str]:
        """The same for the line under a table of several models."""
        return [self._method]

    def _methods_text(self) -> str:
        """The same for a paper's methods."""
        return f"The parameters' source was: {self._method}."

    @property
    def _works(self) -> tuple[str, ...]:
        """The works that `_methods_text` cites."""
        return ()

    def _convergence(self) -> tuple[str, bool | None]:
        """A report's verdict on the search, and whether that is a concern, if there was one."""
        return f"There is no single search to check: {self._method}.", None

    def _statistics(self) -> dict[str, float]:
        """Figures of the whole fit for the foot of a table, by name."""
        return {}

    def _further_tables(self) -> tuple[Table, ...]:
        """What a summary or report shows after the estimates."""
        return ()

    def summary(self, level: float = 0.95) -> Summary:
        """The model, its estimates and every caution: text in a terminal, HTML in a notebook."""
        known, names = self._held, [name.unique for name in self._labels]
        return Summary(
            self._title,
            (*summary.facts(self), *self._facts(), *known.summary_facts()),
            (*summary.tables(self, level), *self._further_tables()),
            (*summary.notes(self), *known.summary_notes(self._joint, names)),
            self.cautions,
        )

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def check_fit(function: str, fit: object) -> None:
    if not isinstance(fit, Fit):
        raise OrdfitError(
            f"{function}() takes a model from of.fit, of.bayes or of.specify first, not a "
            f"{type(fit).__name__}."
        )


def load(path: str | os.PathLike[str]) -> Fit:
    """The model that `fit.save` wrote. The file is only data: no code in it is ever run."""
    from ordfit.saving import read_fit

    loaded: Fit = read_fit(path)
    return loaded
