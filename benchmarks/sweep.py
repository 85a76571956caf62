"""Fits many small simulated studies of all kinds, and looks for crashes and false claims.

    python benchmarks/sweep.py [STUDIES] [--seed N] [--crossed]

A study fails if the fit crashes, leaks a numerical warning, shows a NaN that no caution explains,
or claims convergence while a search from a random start finds a log-likelihood better by 0.001.
A search into a pole of the Laplace approximation finds no log-likelihood, and does not count.
"""

import argparse
import sys
import warnings
from collections import Counter

import joblib
import numpy as np
import pandas as pd

import ordfit as of
from ordfit.core.estimation.fixed import Likelihood
from ordfit.core.estimation.mixed import at_pole
from ordfit.core.estimation.optimiser import maximise
from ordfit.core.estimation.problem import prepare
from ordfit.core.estimation.starts import marginal_start
from ordfit.core.integration.marginal import marginal_likelihood

RANDOM_TERMS = [
    "(1 | g)",
    "(1 + x | g)",
    "(1 + x || g)",
    "(1 | g) + (1 | item)",
    "(1 | g/half)",
    "(1 + x | g) + (1 | item)",
]


def simulate(rng, crossed):
    """Data, a formula and options."""
    groups, each = rng.choice([4, 8, 15, 30]), rng.choice([3, 6, 12])
    g, item = np.divmod(np.arange(groups * each), each)
    count = len(g)
    x, f = rng.normal(size=count), rng.choice(list("abc"), count, p=[0.5, 0.35, 0.15])
    latent = x * rng.choice([0, 0.7, 2.5]) + (f == "c") * rng.choice([0, 1, 4])
    latent += rng.normal(0, rng.choice([0, 0.7, 2]), groups)[g] + rng.logistic(size=count)
    latent += rng.normal(0, rng.choice([0, 0.6]), groups)[g] * x + rng.normal(0, 0.4, each)[item]
    categories = rng.choice([2, 3, 5, 7])
    shares = rng.dirichlet(np.full(categories, 4.0)).cumsum()[:-1]
    y = 1 + np.searchsorted(np.quantile(latent, shares), latent)
    x = x * 10.0 ** rng.integers(-3, 4) + rng.choice([0, 0, 5]) * x.std()
    data = pd.DataFrame({"y": y, "x": x, "f": f, "g": g, "item": item, "half": item % 2})
    mixed = rng.random() < 0.6 or crossed
    links = ["logit", "logit", "probit", "cloglog", "loglog", "cauchit"]
    options = {
        "family": rng.choice(["cumulative", "cumulative", "sequential", "adjacent"]),
        "link": rng.choice(links if mixed else [*links, "aranda-ordaz", "log-gamma"]),
        "threshold": rng.choice(["flexible"] * 3 + ["equidistant", "symmetric", "symmetric2"]),
        "levels": list(range(1, categories + 1)),
    }
    if rng.random() < 0.2:
        options["scale"] = rng.choice(["~ f", "~ x"])
    if rng.random() < 0.2:
        options["nominal"] = rng.choice(["~ f", "~ x"])
    if mixed and rng.random() < 0.4 and not crossed:
        options["nagq"] = 1
    terms = [term for term in RANDOM_TERMS if "item" in term or not crossed]
    return data, "y ~ x + f" + (f" + {rng.choice(terms)}" if mixed else ""), options


def best_restart(fit, rng, starts=5):
    """The highest log-likelihood that searches from random starts reach."""
    problem = prepare(fit.form.model, fit.fitted_rows("The sweep"))
    model, rows = problem.model, problem.rows
    objective = Likelihood(model, rows)
    if model.random:
        objective = marginal_likelihood(model, rows).using(fit.diagnosis.integrator)
    best = -np.inf
    for _ in range(starts):
        start = marginal_start(model, rows, rng.uniform(0.2, 2))
        start[model.blocks["location"]] = rng.normal(0, 1, model.location)
        start[model.blocks["scale"]] = rng.normal(0, 0.3, model.scale)
        start[model.fixed :] = rng.normal(0, 1, model.size - model.fixed)
        point = objective.at(start * problem.free)
        if point is not None:
            limits = (problem.free, problem.constraints, 1e-8)
            optimum = maximise(objective, point, *limits, mismatch=fit.integrator.mismatch)
            if not (model.random and at_pole(objective, optimum)):
                best = max(best, optimum.point.value)
    return best


def outcome(seed, study, crossed):
    """What became of one study, and the details if it failed."""
    rng = np.random.default_rng([seed, study])
    data, formula, options = simulate(rng, crossed)
    where = f"study {study}: {formula} {options}, {len(data)} rows"
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", of.OrdfitWarning)
        try:
            fit = of.fit(formula, data, **options)
            table = fit.tidy()
            str(fit.summary())
        except of.OrdfitError:
            return "refused", None
        except Exception as error:
            return "crashed", f"{where}: {error!r}"
    if not np.isfinite(table[["estimate", "std_error"]]).all(axis=None) and not fit.cautions:
        return "unexplained NaN", where
    if not fit.converged:
        return ("no finite maximum" if fit.estimability.any() else "not converged"), (
            None if fit.cautions else f"{where}: no caution"
        )
    with np.errstate(all="ignore"):
        gain = best_restart(fit, rng) - fit.loglik
    if gain > 0.001:
        return "false optimum", f"{where}: another start gains {gain:.4f}"
    return ("converged with a caution" if fit.cautions else "converged"), None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="?", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--crossed", action="store_true", help="only default crossed fits")
    args = parser.parse_args()
    counts, failures = Counter(), 0
    jobs = (
        joblib.delayed(outcome)(args.seed, study, args.crossed) for study in range(args.studies)
    )
    for kind, failure in joblib.Parallel(-1, return_as="generator")(jobs):
        counts[kind] += 1
        if failure:
            failures += 1
            print(f"{kind}: {failure}", flush=True)
    for kind, count in counts.most_common():
        print(f"{count:5} {kind}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
