"""Simulation-based calibration of `of.bayes` on a small mixed model (Talts et al., 2018).

    python benchmarks/sbc.py [--studies 300] [--seed 1] [--random-scale]

Each study draws parameters from the prior and answers from the model, both with NumPy alone, and
ranks the true values among thinned posterior draws. A right sampler gives uniform ranks.
`--random-scale` gives each group a log scale in place of a slope, and adds a scale coefficient.
"""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats

import ordfit as of
from ordfit.runtime.progress import progress

SLOPES = {"formula": "y ~ x + (1 + x | g)"}
SCALES = {"formula": "y ~ x + (1 | p | g)", "scale": "~ x + (1 | p | g)"}
PRIORS = {
    "threshold": "normal(0, 1.5)",
    "x": "normal(0, 1)",
    "sd": "normal(0, 1)",
    "corr": "lkj(2)",
}
SCALE_PRIORS = {"scale(x)": "normal(0, 0.3)", "sd(scale(Intercept) | g)": "normal(0, 0.5)"}
GROUPS, EACH, CUTS = 10, 8, 3
KEPT, THIN, BINS = 99, 4, 10


def simulate(rng: Generator, scaled: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """A study, and its parameters as `tidy()` orders them, then the first group's effects."""
    cuts, slope = np.sort(rng.normal(0, 1.5, CUTS)), rng.normal()
    sds, correlation = np.abs(rng.normal(0, [1, 0.5 if scaled else 1])), 2 * rng.beta(2, 2) - 1
    covariance = np.outer(sds, sds) * [[1, correlation], [correlation, 1]]
    effects = rng.multivariate_normal([0, 0], covariance, GROUPS)
    group, x = np.repeat(np.arange(GROUPS), EACH), np.tile(np.linspace(-1, 2, EACH), GROUPS)
    (shift, second), error = effects[group].T, rng.logistic(size=len(x))
    zeta = rng.normal(0, 0.3, int(scaled))
    rest = np.exp(zeta * x + second) * error if scaled else second * x + error
    latent = shift + slope * x + rest
    data = pd.DataFrame({"y": np.searchsorted(cuts, latent), "x": x, "g": group})
    return data, np.r_[cuts, slope, zeta, sds, correlation, effects[0]]


def ranks(rng: Generator, scaled: bool) -> pd.Series:
    """One study's ranks from 0 to KEPT, and its divergences."""
    data, truth = simulate(rng, scaled)
    model: dict[str, Any] = SCALES if scaled else SLOPES
    priors = PRIORS | SCALE_PRIORS if scaled else PRIORS
    fit = of.bayes(
        **model,
        data=data,
        levels=range(CUTS + 1),
        priors=priors,
        chains=1,
        draws=KEPT * THIN,
        seed=rng,
    )
    draws = fit.draws()
    own = [f"{term} of group 0" for term in fit.ranef()["term"].unique()]
    draws[own] = fit.uncertainty.effects[0][:, :, 0]
    found = (draws.iloc[::THIN] < truth).sum()
    found["divergences"] = fit.run.divergences
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--random-scale", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore", of.OrdfitWarning)  # One short chain has few effective draws.
    found = []
    with progress("Calibrating", args.studies, "study") as tick:
        for rng in np.random.default_rng(args.seed).spawn(args.studies):
            found.append(ranks(rng, args.random_scale))
            tick()
    table = pd.DataFrame(found)
    print(f"{len(table)} studies, {(table.pop('divergences') > 0).sum()} with a divergence")
    print(f"{'':44}{'ranks in tenths':{4 * BINS}}  p of uniformity")
    for name, column in table.items():
        counts = np.bincount(column * BINS // (KEPT + 1), minlength=BINS)
        print(f"{name:42}{''.join(f'{n:4}' for n in counts)}    {stats.chisquare(counts)[1]:.3f}")


if __name__ == "__main__":
    main()
