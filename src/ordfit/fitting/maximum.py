"""The record of a fit by maximum likelihood."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ordfit.core.estimation.estimate import Diagnosis
from ordfit.core.integration.integrators import PROPAGATION, Integrator
from ordfit.errors import refusal
from ordfit.fitting.fit import Fit
from ordfit.fitting.profile import profile_intervals
from ordfit.uncertainty import Figures


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodFit(Fit):
    """What `of.fit` returns."""

    loglik: float
    df: int
    """The number of estimated parameters."""
    diagnosis: Diagnosis

    @property
    def aic(self) -> float:
        return 2 * (self.df - self.loglik)

    @property
    def bic(self) -> float:
        return self.df * math.log(self.nobs) - 2 * self.loglik

    @property
    def converged(self) -> bool:
        """Whether a finite maximum was reached, as the gradient and the Hessian there show."""
        return self.diagnosis.converged

    @property
    def nagq(self) -> int | Literal["auto"]:
        """The nodes for each random effect: 1 for Laplace, and "auto" for propagation."""
        return "auto" if self.integrator == PROPAGATION else self.integrator.nodes

    @property
    def _intervals(self) -> tuple[str, ...]:
        return (*super()._intervals, "profile")

    def _figures(self, interval: str | None, tail: float) -> Figures:
        if interval != "profile":
            return super()._figures(interval, tail)
        with_likelihood(self, "A profile likelihood")
        low, high = profile_intervals(self, self.loglik, self.integrator, tail)
        figures, share = super()._figures("wald", tail), [x.part == "share" for x in self._labels]
        low[share], high[share] = figures["conf_low"][share], figures["conf_high"][share]
        return figures | {"conf_low": low, "conf_high": high}

    @property
    def integrator(self) -> Integrator:
        return self.diagnosis.integrator

    @property
    def has_ratio_tests(self) -> bool:
        return not self.firth and not self.sample.robust

    @property
    def _method(self) -> str:
        return f"{'bias-reduced ' * self.firth}maximum likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        outcome = "converged" if self.converged else "no verified maximum"
        facts = [("Method", f"{self._method}, {outcome}")]
        if self.form.model.random:
            facts.append(("Integration", self.integrator.description.removeprefix("the ")))
        if self.sample.sampling_weights:
            return [*facts, ("Pseudo log-likelihood", f"{self.loglik:.2f}")]
        criteria = f"({self.df:,} parameters; AIC {self.aic:.2f}, BIC {self.bic:.2f})"
        return [*facts, ("Log-likelihood", f"{self.loglik:.2f} {criteria}")]

    def _description(self) -> list[str]:
        return [self._method, *[self.integrator.description] * bool(self.form.model.random)]

    def _methods_text(self) -> str:
        method = f"maximum {'pseudo-' * self.sample.sampling_weights}likelihood"
        method += " with bias reduction (Firth, 1993)" * self.firth
        method += f", integrating by {self.integrator.description}" * bool(self.form.model.random)
        errors = dict(self.summary().facts).get("Standard errors", "from the observed information")
        return f"Parameters were estimated by {method}. {self.uncertainty.methods_sentence(errors)}"

    @property
    def _works(self) -> tuple[str, ...]:
        return (*["Firth, 1993"] * self.firth, *self.uncertainty.works)

    def _convergence(self) -> tuple[str, bool]:
        if self.converged:
            said = "The search reached an optimum, as the gradient and curvature there confirm."
        elif np.isinf(self.estimability).any():
            said = (
                "Some estimates are infinite, so the likelihood has no finite maximum. Their "
                "errors and tests do not exist, and the checks below are approximate."
            )
        else:
            said = "No maximum was verified, so the figures on this page are unreliable."
        return said, not self.converged

    def _statistics(self) -> dict[str, float]:
        """Nothing, unless the log-likelihood is a maximum that describes the sample."""
        if self.firth or self.sample.sampling_weights:
            return {}
        return {
            "Parameters": self.df,
            "Log-likelihood": self.loglik,
            "AIC": self.aic,
            "BIC": self.bic,
        }


def with_likelihood(fit: object, purpose: str) -> LikelihoodFit:
    """The fit, if its likelihood is one that ratios and criteria can rest on."""
    if not isinstance(fit, LikelihoodFit):
        raise refusal(
            "{words} needs a maximised likelihood, as {of.fit} gives, not a {other}. Compare "
            "Bayesian fits with {of.loo_compare}, and test terms of a pooled one with "
            "{of.anova(fit)}.",
            words=purpose,
            other=type(fit).__name__,
        )
    if fit.sample.robust:
        raise refusal(
            "{words} is not valid with sampling weights, clusters, strata or robust errors, "
            "because the likelihood does not describe such a sample. Use the Wald tests and "
            "intervals, which do: {of.anova(fit)}, {of.brant(fit)} and {fit.tidy()}.",
            words=purpose,
        )
    if fit.firth:
        raise refusal(
            "{words} needs the likelihood's maximum, which {firth=True} moves away from. Refit "
            "without it, or use {of.anova(fit)} and {fit.tidy()}.",
            words=purpose,
        )
    return fit
