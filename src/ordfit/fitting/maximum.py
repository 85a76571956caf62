"""The record of a fit by maximum likelihood."""

import math
from dataclasses import dataclass

from ordfit.arrays import Floats
from ordfit.core.estimation.estimate import Diagnosis
from ordfit.fitting.fit import Fit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodFit(Fit):
    """What `of.fit` returns."""

    loglik: float
    df: int
    """The number of estimated parameters."""
    diagnosis: Diagnosis
    firth: bool = False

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
    def nagq(self) -> int:
        """The quadrature nodes for each random effect. 1 is the Laplace approximation."""
        return self.diagnosis.integrator.nodes

    @property
    def _intervals(self) -> tuple[str, ...]:
        return (*super()._intervals, "profile")

    def _limits(self, interval: str | None, tail: float) -> Floats:
        if interval != "profile":
            return super()._limits(interval, tail)
        from ordfit.fitting.profile import profile_limits

        return profile_limits(self, tail)

    def _method(self) -> tuple[list[tuple[str, str]], list[str]]:
        method = "bias-reduced maximum likelihood" if self.firth else "maximum likelihood"
        facts = [
            ("Method", f"{method}, {'converged' if self.converged else 'no verified maximum'}")
        ]
        if self.form.model.random:
            facts.append(
                ("Integration", self.diagnosis.integrator.description.removeprefix("the "))
            )
        if self.sample is not None and self.sample.sampling_weights:
            return [*facts, ("Pseudo log-likelihood", f"{self.loglik:.2f}")], []
        criteria = f"({self.df:,} parameters; AIC {self.aic:.2f}, BIC {self.bic:.2f})"
        return [*facts, ("Log-likelihood", f"{self.loglik:.2f} {criteria}")], []
