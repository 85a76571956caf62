"""The record of a Bayesian fit."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

import ordfit
from ordfit.bayesian.checks import Run
from ordfit.bayesian.export import to_arviz
from ordfit.bayesian.priors import Prior
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.fitting.recorded import UNSAVED, model_options
from ordfit.formulas.origin import Call
from ordfit.render.tables import Table
from ordfit.uncertainty import Posterior

_PRIOR_NOTES = {
    "default": "Default priors hold with the predictors centred. Those of the coefficients are the "
    "margins of one normal distribution that allows for correlated columns.",
    "brms": "brms's priors on the thresholds hold at the location predictors' unweighted means.",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BayesFit(Fit):
    """What `of.bayes` returns. Its estimates are posterior means."""

    _packages = ("nutpie",)

    uncertainty: Posterior
    priors: tuple[Prior, ...]
    """One for each row of `tidy()`."""
    run: Run
    prior_only: bool = False
    """The draws are from the prior, and the answers played no part."""

    @property
    def converged(self) -> bool:
        """Whether every R-hat and effective size is sound, and no transition diverged."""
        return bool(self.run.mixed.all() and self.run.precise.all() and not self.run.divergences)

    def draws(self) -> pd.DataFrame:
        """The draws of each parameter in `tidy()`, indexed by chain and draw."""
        index = pd.MultiIndex.from_product(
            [range(self.run.chains), range(self.run.draws)], names=["chain", "draw"]
        )
        values = self.uncertainty.draws(self._joint).copy()
        return pd.DataFrame(values, index, [name.unique for name in self._labels])

    def tidy(self, interval: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """Each parameter's posterior mean and SD, and an interval that holds `level` of its draws.

        `p_direction` is the probability of the more likely sign. `interval` is "quantile", or
        "hdi" for the shortest interval.
        """
        run, table = self.run, super().tidy(interval, level)
        return table.assign(r_hat=run.r_hat, ess_bulk=run.ess_bulk, ess_tail=run.ess_tail)

    def to_arviz(self, log_likelihood: bool = True) -> Any:
        """The draws for ArviZ: an InferenceData under ArviZ 0.x, and a DataTree from 1.0 on.

        `log_likelihood` adds each observation's, which takes draws times observations of memory.
        """
        return to_arviz(self, self.uncertainty, self.run, self.prior_only, log_likelihood)

    def _recorded_call(self) -> Call:
        sources = {prior.source for prior in self.priors}
        priors = UNSAVED if "given" in sources else "brms" if "brms" in sources else None
        run = {name: getattr(self.run, name) for name in ("draws", "chains", "warmup", "seed")}
        own = {"priors": priors, "prior_only": self.prior_only}
        return Call(ordfit.bayes, model_options(self) | run | own)

    @property
    def _title(self) -> str:
        return f"Bayesian {super()._title.lower()}"

    @property
    def _method(self) -> str:
        return f"NUTS on the {self._sampled}, seed {self.run.seed}"

    @property
    def _sampled(self) -> str:
        return "prior alone" if self.prior_only else "posterior"

    def _facts(self) -> list[tuple[str, str]]:
        draws = f"{self.run.size}, after {self.run.warmup:,} of warm-up"
        return [*super()._facts(), ("Draws", draws), ("Checks", self.run.checks)]

    def _description(self) -> list[str]:
        return []

    def _methods_text(self) -> str:
        run = self.run
        return (
            f"We sampled the {self._sampled} with the No-U-Turn sampler (Hoffman & Gelman, 2014), "
            f"in {run.size} draws after {run.warmup:,} of warm-up (seed {run.seed}), under the "
            f"priors listed above. The diagnostics (Vehtari et al., 2021) were: {run.checks}. We "
            "report means of the draws with equal-tailed 95% credible intervals."
        )

    @property
    def _works(self) -> tuple[str, ...]:
        return ("Hoffman & Gelman, 2014", "Vehtari et al., 2021")

    def _convergence(self) -> tuple[str, bool]:
        meaning = (
            "The chains agree and are long enough, so the draws can stand for the distribution."
            if self.converged
            else "The chains did not pass their checks, so the figures on this page are unreliable."
        )
        return f"{self.run.checks}. {meaning}", not self.converged

    def _statistics(self) -> dict[str, float]:
        run = self.run
        return {"Largest R-hat": run.r_hat.max(), "Smallest ESS": run.ess_bulk.round().min()}

    def _further_tables(self) -> tuple[Table, ...]:
        return (self.prior_summary(),)

    def prior_summary(self) -> Table:
        """Each parameter's prior, and where it came from."""
        frame = pd.DataFrame([vars(prior) for prior in self.priors])
        notes = [note for source, note in _PRIOR_NOTES.items() if source in set(frame["source"])]
        if self.effects:
            notes.append("An SD's prior is cut off at zero.")
        return Table(frame, "Priors", tuple(notes))


def require_bayes(fit: object, purpose: str) -> BayesFit:
    if not isinstance(fit, BayesFit):
        raise OrdfitError(f"{purpose} needs a fit from of.bayes, not a {type(fit).__name__}.")
    return fit
