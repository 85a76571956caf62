"""How often the tests reject a true null, and how residuals of a true model are distributed.

    python benchmarks/null_tests.py [--replicates N] [--seed N] [--jobs N]

Each simulated study has 50 participants who give 12 ratings in four categories.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats

import ordfit as of
from ordfit.inference.replicates import replicate

PARTICIPANTS, EACH, CUTS = 50, 12, (-1.0, 0.3, 1.5)
RESIDUALS = {"uniform": "uniform", "quantile": "norm", "surrogate": "logistic"}


def simulate(sd: float, rng: Generator) -> pd.DataFrame:
    """A proportional-odds study in which `x` and `treated` matter and `idle` does not."""
    person = np.repeat(np.arange(PARTICIPANTS), EACH)
    x, idle = rng.normal(size=(2, len(person)))
    treated = np.arange(len(person)) % 2
    latent = 0.5 * x + 0.6 * treated + rng.normal(0, sd, PARTICIPANTS)[person]
    y = 1 + np.searchsorted(CUTS, latent + rng.logistic(size=len(person)))
    return pd.DataFrame({"y": y, "x": x, "idle": idle, "treated": treated, "person": person})


def p_values(sd: float, rng: Generator) -> dict[str, float]:
    """Every test on one study. All their null hypotheses are true."""
    data, fixed, groups = simulate(sd, rng), "y ~ x + treated + idle", " + (1 | person)"
    with warnings.catch_warnings(action="ignore", category=of.OrdfitWarning):
        fit = of.fit(fixed + groups if sd else fixed, data)
        tables = {
            "likelihood ratio": of.drop1(fit, "idle"),
            "nominal": of.nominal_test(fit, "treated"),
            "scale": of.scale_test(fit, "treated"),
            "Brant": of.brant(fit),
        }
        if not sd:
            tables["variance of zero"] = of.anova(fit, of.fit(fixed + groups, data))
    found = {name: t.frame["p_value"].iloc[int("zero" in name)] for name, t in tables.items()}
    for kind, law in RESIDUALS.items():
        found[f"{kind} residuals (KS)"] = stats.kstest(fit.residuals(kind, seed=rng), law).pvalue
    return found | {"SD": fit.residuals(seed=rng).std()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    for name, sd in {"Without random effects": 0.0, "With a random intercept, SD 1": 1.0}.items():
        work = partial(p_values, sd)
        found = pd.DataFrame(replicate(work, args.replicates, args.seed, args.jobs, name))
        print(f"{name}. Quantile residuals have a mean SD of {found.pop('SD').mean():.4f}.")
        table = {"% rejected at 5%": 100 * (found < 0.05).mean(), "no test": found.isna().sum()}
        print(pd.DataFrame(table).round(2), end="\n\n")


if __name__ == "__main__":
    main()
