"""The record that every kind of fit shares: a model, its parameters and their uncertainty."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.estimation.estimate import GroupEffects
from ordfit.core.estimation.uncertainty import Covariance, Draws
from ordfit.core.likelihood.rows import Rows
from ordfit.errors import OrdfitError, check_choice
from ordfit.formulas import Design
from ordfit.record import reported
from ordfit.record.absorption import absorbed
from ordfit.record.form import Form
from ordfit.record.sample import Sample, case_weights
from ordfit.record.tidy import parameter_table, tail_share, wald_limits


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitRecord:
    """An ordinal model with values for its parameters. It never changes."""

    form: Form
    parameters: Floats
    """On the user's scale, in the order of `form.model.blocks`. Always finite."""
    limits: Floats
    """For each parameter: 0 if it is estimated, ±∞ if it runs there, NaN if it is undetermined."""
    uncertainty: Covariance | Draws | None
    effects: tuple[GroupEffects, ...] = ()
    sample: Sample | None = None
    design: Design | None = None
    """The fitted rows, where the fit has them."""
    cautions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.parameters.flags.writeable = False
        if (lost := absorbed(self.form, self.parameters, self.limits, self.uncertainty)).any():
            object.__setattr__(self, "limits", np.where(lost, np.nan, self.limits))

    @property
    def formula(self) -> str:
        return self.form.blueprint.formula

    @property
    def levels(self) -> list[object]:
        """The response's categories from lowest to highest, empty ones included."""
        return list(self.form.blueprint.response.levels.tolist())

    @property
    def nobs(self) -> float:
        """The number of observations: the rows, each counted as often as its frequency weight."""
        total = 0.0 if self.sample is None else float(self.sample.counts.sum())
        return round(total) if np.isclose(total, round(total), rtol=1e-12) else total

    def fitted_design(self, purpose: str) -> Design:
        """The fitted rows, or an error that says that `purpose` needs them."""
        if self.design is None:
            raise OrdfitError(
                f"{purpose} needs the fitted rows, which this model does not hold. Pass newdata "
                "where the call takes it, or save the fit with data=True."
            )
        return self.design

    def fitted_rows(self, purpose: str) -> Rows:
        """The fitted rows as the likelihood takes them."""
        design = self.fitted_design(purpose)
        return self.form.rows(design.matrices, design.y, case_weights(design))

    @cached_property
    def _labels(self) -> list[reported.Label]:
        return reported.labels(self.form)

    @cached_property
    def _estimates(self) -> Floats:
        model = self.form.model
        if isinstance(self.uncertainty, Draws) and self.uncertainty.source == "posterior":
            means: Floats = reported.values(model, self.uncertainty.parameters).mean(axis=0)
        else:
            means = reported.values(model, self.parameters)
        return means + reported.limits_of(model, self.limits)

    @cached_property
    def _whole_root(self) -> Floats:
        """R with RRᵀ the covariance of the reported parameters, dropped columns being held at 0."""
        model, known = self.form.model, self.uncertainty
        if isinstance(known, Covariance):
            return reported.changes(model, self.parameters, known.root)
        if isinstance(known, Draws):
            draws = reported.values(model, known.parameters)
            root: Floats = (draws - draws.mean(axis=0)).T / np.sqrt(len(draws) - 1)
            return root
        return np.full((len(self._labels), 1), np.nan)

    @cached_property
    def _root(self) -> Floats:
        """`_whole_root`, with NaN for what has no finite estimate."""
        root, estimated = self._whole_root, np.isfinite(self._estimates)[:, None]
        return np.where(estimated, root if root.size else 0.0, np.nan)

    @property
    def coef(self) -> pd.Series:
        """The nominal, location and scale coefficients. Scale ones are labelled `scale(term)`."""
        slope = [name.part in ("nominal", "location", "scale") for name in self._labels]
        names = pd.Index([name.unique for name in self._labels], name="term")
        return pd.Series(self._estimates[slope], names[slope], name="estimate")

    @property
    def thresholds(self) -> pd.Series:
        """The real cut-points, whatever their structure."""
        model = self.form.model
        cuts = model.cut_table(self.parameters)[0]
        if self.limits[model.blocks["thresholds"]].any():
            limits, basis = self.limits[model.blocks["thresholds"]], model.thresholds
            with np.errstate(invalid="ignore"):
                shares = limits[None] if basis.flexible else limits[:, None] * basis.basis
                cuts = cuts + np.where(basis.flexible or basis.basis != 0, shares, 0.0).sum(axis=0)
        return pd.Series(
            cuts, pd.Index(self.form.cut_labels, name="term"), name="estimate", copy=True
        )

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance of the parameters in `tidy()`."""
        names = [name.unique for name in self._labels]
        return pd.DataFrame(self._root @ self._root.T, names, names)

    def tidy(self, interval: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """One row for each parameter, with an interval that covers it with probability `level`.

        `interval` is "wald"; "profile" for a fit by maximum likelihood; or "quantile" for a fit
        with draws, where that is the default.
        """
        limits = self._limits(interval, tail_share(level))
        limits = np.where(np.isfinite(self._estimates), limits, np.nan)
        errors = np.linalg.norm(self._root, axis=1)
        return parameter_table(self._labels, self._estimates, errors, limits)

    @property
    def _intervals(self) -> tuple[str, ...]:
        return ("wald", "quantile") if isinstance(self.uncertainty, Draws) else ("wald",)

    def _limits(self, interval: str | None, tail: float) -> Floats:
        """(2, parameters): the ends of the intervals."""
        known = self.uncertainty
        if isinstance(known, Draws) and interval in (None, "quantile"):
            draws = reported.values(self.form.model, known.parameters)
            return np.quantile(draws, [tail, 1 - tail], axis=0)
        check_choice("interval", interval or "wald", self._intervals)
        errors = np.linalg.norm(self._root, axis=1)
        return wald_limits(self._labels, self._estimates, errors, -special.ndtri(tail))

    def ranef(self) -> pd.DataFrame:
        """Each group's effects, with their standard deviations given the data."""
        if not self.effects:
            raise OrdfitError(
                "This model has no group effects: it was not fitted with a (1 | group) term."
            )
        frames = [
            pd.DataFrame(
                {
                    "group": part.group,
                    "level": np.tile(np.array(part.levels, dtype=object), len(part.columns)),
                    "term": np.repeat(np.array(part.columns, dtype=object), part.size),
                    "estimate": effects.estimate.ravel(),
                    "std_error": effects.std_error.ravel(),
                }
            )
            for part, effects in zip(self.form.blueprint.random, self.effects, strict=True)
        ]
        return pd.concat(frames, ignore_index=True)
