"""The record of a Bayesian fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordfit.bayesian.checks import Run
from ordfit.bayesian.priors import Prior
from ordfit.core.estimation.uncertainty import Draws
from ordfit.errors import OrdfitError, check_choice
from ordfit.fitting.fit import Fit
from ordfit.record import reported
from ordfit.render.tables import Summary, Table

_PRIOR_NOTES = {
    "default": "Default priors hold with the predictors centred. Those of the coefficients are the "
    "margins of one normal distribution that allows for correlated columns.",
    "brms": "brms's priors on the thresholds hold at the location predictors' unweighted means.",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BayesFit(Fit):
    """What `of.bayes` returns. Its estimates are posterior means."""

    uncertainty: Draws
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
        values = reported.values(self.form.model, self.uncertainty.parameters)
        return pd.DataFrame(values, index, [name.unique for name in self._labels])

    def tidy(self, interval: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """Each parameter's posterior mean and SD, and an interval that holds `level` of its draws.

        `p_direction` is the probability of the more likely sign. `interval` is "quantile".
        """
        check_choice("interval", interval or "quantile", ("quantile",))
        table = super().tidy(interval, level).drop(columns=["statistic", "p_value"])
        positive = (self.draws().to_numpy() > 0).mean(axis=0)
        direction = np.where(table["part"] == "sd", np.nan, np.maximum(positive, 1 - positive))
        run = self.run
        return table.assign(
            p_direction=direction, r_hat=run.r_hat, ess_bulk=run.ess_bulk, ess_tail=run.ess_tail
        )

    def to_arviz(self, log_likelihood: bool = True) -> Any:
        """The draws for ArviZ: an InferenceData under ArviZ 0.x, and a DataTree from 1.0 on.

        `log_likelihood` adds each observation's, which takes draws times observations of memory.
        """
        from ordfit.bayesian.export import to_arviz

        return to_arviz(self, log_likelihood)

    def _method(self) -> tuple[list[tuple[str, str]], list[str]]:
        run, source = self.run, "prior alone" if self.prior_only else "posterior"
        chains = f"{run.chains} chain{'s' * (run.chains > 1)} of {run.draws:,}"
        checks = (
            f"R-hat at most {run.r_hat.max():.3f}, at least {run.ess_bulk.min():,.0f} effective "
            f"draws, {run.divergences:,} divergent"
        )
        facts = [
            ("Method", f"NUTS on the {source}, seed {run.seed}"),
            ("Draws", f"{chains}, after {run.warmup:,} of warm-up"),
            ("Checks", checks),
        ]
        note = (
            "Estimates are the means of the draws, with their SDs and equal-tailed intervals. "
            "P(direction) is the probability of the more likely sign."
        )
        return facts, [note]

    def prior_summary(self) -> Table:
        """Each parameter's prior, and where it came from."""
        frame = pd.DataFrame([vars(prior) for prior in self.priors])
        notes = [note for source, note in _PRIOR_NOTES.items() if source in set(frame["source"])]
        if self.effects:
            notes.append("An SD's prior is cut off at zero.")
        return Table(frame, "Priors", tuple(notes))

    def summary(self, level: float = 0.95) -> Summary:
        """The model, its estimates, its priors, the sampler's checks and every caution."""
        plain = super().summary(level)
        headings = {"std_error": "SD", "p_direction": "P(direction)", "r_hat": "R-hat"}
        tables = (
            replace(
                table,
                frame=table.frame.assign(ess_bulk=table.frame["ess_bulk"].round().astype("Int64")),
                headings={**table.headings, **headings, "ess_bulk": "ESS"},
                hidden=(*table.hidden, "ess_tail"),
            )
            for table in plain.tables
        )
        title = f"Bayesian {plain.title[0].lower()}{plain.title[1:]}"
        return replace(plain, title=title, tables=(*tables, self.prior_summary()))


def require_bayes(fit: object, purpose: str) -> BayesFit:
    if not isinstance(fit, BayesFit):
        raise OrdfitError(f"{purpose} needs a fit from of.bayes, not a {type(fit).__name__}.")
    return fit
