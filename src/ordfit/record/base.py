"""The record that every kind of fit shares: a model, its parameters and their uncertainty."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.core.estimation.conditional import Conditional
from ordfit.core.estimation.effect_errors import EffectErrors, effect_errors, independent_errors
from ordfit.core.estimation.estimate import GroupEffects
from ordfit.core.likelihood.rows import Rows
from ordfit.core.small_sample.spread import Variances
from ordfit.errors import OrdfitError, check_choice, refusal
from ordfit.formulas import Design
from ordfit.messages import Message
from ordfit.record import imputations, reported
from ordfit.record.form import Form
from ordfit.record.frame import labelled_frame
from ordfit.record.monotonic import effect_steps, follow_order
from ordfit.record.sample import NO_SAMPLE, Sample, weighted_rows
from ordfit.record.spreads import effect_variances
from ordfit.uncertainty import DIFFERENCE, Figures, Scale, Uncertainty, Unknown, tail_share
from ordfit.uncertainty.base import ParameterFunction
from ordfit.uncertainty.ordered import Steps, chosen_parameters

_SCALES = {"sd": Scale(0.0, np.inf, None, "sd"), "corr": Scale(-1.0, 1.0, 0.0, "fisher")}
_UNTESTED = ("sd", "corr", "link", "share")
"""Zero is a boundary of SDs and shares and no null value of a shape, so these get no Wald test."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitRecord:
    """A model with values for its parameters. `Fit` adds prediction, simulation and saving."""

    form: Form
    parameters: Floats
    """On the user's scale, in the order of `form.model.blocks`. Always finite."""
    estimability: Floats
    """For each parameter: 0 if it is estimated, ±∞ if it diverges, NaN if it is undetermined."""
    uncertainty: Uncertainty = field(default_factory=Unknown)
    effects: tuple[GroupEffects, ...] = ()
    effect_errors: EffectErrors | None = None
    """In a model that was saved without its rows, what stands in for them in `own_errors`."""
    sample: Sample = NO_SAMPLE
    design: Design | None = None
    """The fitted rows, where the fit has them."""
    cautions: tuple[Message, ...] = ()

    def __post_init__(self) -> None:
        self.parameters.flags.writeable = False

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
        total = float(self.sample.counts.sum())
        return round(total) if np.isclose(total, round(total), rtol=1e-12) else total

    def fitted_design(self, purpose: str) -> Design:
        """The fitted rows, or an error that says that `purpose` needs them."""
        if self.design is None:
            raise refusal(
                "{words} needs the fitted rows, which this model does not hold. Pass {newdata} "
                "where the call takes it, or save the fit with {data=True}.",
                words=purpose,
            )
        return self.design

    def fitted_rows(self, purpose: str) -> Rows:
        """The fitted rows as the likelihood takes them."""
        return weighted_rows(self.form, self.fitted_design(purpose))

    @property
    def imputed(self) -> tuple[Any, ...]:
        """The fit of each imputation, if this one pools them."""
        return ()

    @cached_property
    def _stacked(self) -> Self:
        design = imputations.stacked([own.design for own in self.imputed])
        return replace(self, design=design)

    @property
    def stacked(self) -> Self:
        """For describing the rows: with those of every imputation, each at its share of weight."""
        return self._stacked if self.imputed and self.design else self

    def errors_of_effects(self, shareable: bool = False) -> EffectErrors:
        """Worked out from the fitted rows. See `effect_errors`."""
        rows = self.fitted_rows("The error of a group's effect")
        known = self._held.with_derivatives(self.parameters)
        root = known.root_of(known.propagate(self.parameters, ParameterFunction()))
        given = Conditional.at(self.form.model, rows, self.parameters, self.effects)
        return effect_errors(given, root, shareable)

    @cached_property
    def own_errors(self) -> EffectErrors:
        """The joint errors of the groups' effects, as far as the model knows them."""
        if self.design is not None:
            return self.errors_of_effects()
        sds = [own.std_error for own in self.effects]
        return self.effect_errors or independent_errors(sds, len(self.parameters))

    @cached_property
    def _labels(self) -> list[reported.Label]:
        return reported.labels(self.form)

    @cached_property
    def _held(self) -> Uncertainty:
        """The uncertainty with dropped columns held at 0, as tables of coefficients take them."""
        flat = self.uncertainty.flat
        return replace(self.uncertainty, flat=flat[:, :0]) if flat.size else self.uncertainty

    def _block_joint(self, name: str) -> Floats:
        """The joint array of one block of the parameters, under `_held`."""
        block = chosen_parameters(self.form.model.blocks[name])
        return self._held.propagate(self.parameters, block)

    @cached_property
    def _shifts(self) -> Floats:
        """How far the parameters in `tidy()` would move without the order of monotonic effects."""
        step = self.uncertainty.released(self.parameters) - self.parameters
        return np.nan_to_num(
            reported.derivatives(self.form.model, self.parameters, step[:, None])[:, 0]
        )

    @cached_property
    def _steps(self) -> list[Steps]:
        """The test and interval of each monotonic effect."""
        return effect_steps(self.form.model, self.parameters, self.uncertainty)

    @cached_property
    def _joint(self) -> Floats:
        """The joint array of the parameters in `tidy()`, under `_held`."""
        parts = reported.values, reported.derivatives, reported.estimability
        values, derivatives, estimability = (partial(part, self.form.model) for part in parts)
        function = ParameterFunction(values, derivatives, estimability)
        return self._held.propagate(self.parameters, function)

    @cached_property
    def _estimates(self) -> Floats:
        marks = reported.estimability(self.form.model, self.estimability)
        return self._held.estimates(self._joint) + marks

    @cached_property
    def _whole_root(self) -> Floats:
        """R, such that RRᵀ is the covariance of the parameters in `tidy()`."""
        return self._held.root_of(self._joint)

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
        if self.estimability[model.blocks["thresholds"]].any():
            marks, basis = self.estimability[model.blocks["thresholds"]], model.thresholds
            with np.errstate(invalid="ignore"):
                shares = marks[None] if basis.flexible else marks[:, None] * basis.basis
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
        with draws, where that is the default. `df` is infinite for a z test. With small-sample
        errors, an SD's default interval follows its likelihood. A pooled fit adds `fmi`, the
        fraction of missing information.
        """
        figures = self._figures(interval, tail_share(level))
        parts, terms = ([name[k] for name in self._labels] for k in range(2))
        columns = {"estimate": self._estimates, "std_error": figures.pop("std_error")}
        if "p_value" in figures:
            tested = np.array([part not in _UNTESTED for part in parts], dtype=bool)
            statistic = figures.pop("statistic", self._estimates / columns["std_error"])
            columns["statistic"] = np.where(tested, statistic, np.nan)
            columns["p_value"] = np.where(tested, figures.pop("p_value"), np.nan)
        return labelled_frame({"part": parts, "term": terms}, columns | figures)

    @property
    def _intervals(self) -> tuple[str, ...]:
        return self.uncertainty.intervals

    def _figures(self, interval: str | None, tail: float) -> Figures:
        """The columns of `tidy()` that the uncertainty gives. They are NaN without an estimate."""
        check_choice("interval", interval or self._intervals[0], self._intervals)
        known, joint = self._held, self._joint
        figures = known.summarise(joint, DIFFERENCE, tail, interval) | known.diagnostics(joint)
        for part, scale in _SCALES.items():
            if own := [j for j, name in enumerate(self._labels) if name.part == part]:
                found = known.summarise(joint[:, own], scale, tail, interval)
                for name in figures.keys() & {"conf_low", "conf_high", "p_direction"}:
                    figures[name][own] = found.get(name, np.nan)
        if self._variances is not None:
            self._follow_likelihood(figures, self._variances, tail)
        if self._steps:
            follow_order(figures, self.form.model, self._steps, self._estimates, self._shifts, tail)
        if self.form.model.monotonic and "p_direction" in figures:
            figures["p_direction"][[name.part == "share" for name in self._labels]] = np.nan
        del figures["estimate"]
        if (finite := np.isfinite(self._estimates)).all():
            return figures
        return {name: np.where(finite, values, np.nan) for name, values in figures.items()}

    @cached_property
    def _variances(self) -> Variances | None:
        """The random effects' variances, where the shape of their likelihood is known."""
        return effect_variances(self.form.model, self.parameters, self._held)

    def _follow_likelihood(self, figures: Figures, variances: Variances, tail: float) -> None:
        """Give each SD the interval of its likelihood, and each correlation the df of its SDs."""
        parts = np.array([name.part for name in self._labels])
        sd, corr = parts == "sd", parts == "corr"
        low, high = figures["conf_low"], figures["conf_high"]
        low[sd], high[sd] = np.sqrt(variances.limits(tail))
        figures["df"][sd] = variances.df
        if corr.any():
            figures["df"][corr] = df = variances.df[reported.sd_pairs(self.form.model)].min(axis=1)
            with np.errstate(all="ignore"):
                low[corr], high[corr] = _SCALES["corr"].wald_interval(
                    self._estimates[corr], figures["std_error"][corr], df, tail
                )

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
