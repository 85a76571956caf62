"""The bias of estimated SDs where each person gives only a few ratings.

    python benchmarks/crossed_bias.py [STUDIES] [--seed N]

In each study 300 people, with an SD of 2, rate a few of 60 items, with an SD of 1. The yardstick is
quadrature on the same people and noise without the items' effects.
"""

import argparse
import itertools
import warnings

import joblib
import numpy as np
import pandas as pd

import ordfit as of

PEOPLE, ITEMS = 300, 60
CUTS = {2: [0.3], 5: [-2.5, -0.8, 0.8, 2.5]}


def study(seed, categories, each):
    """Each method's estimates."""
    rng, person = np.random.default_rng(seed), np.repeat(np.arange(PEOPLE), each)
    item = rng.random((PEOPLE, ITEMS)).argsort(axis=1)[:, :each].ravel()
    x = rng.normal(size=len(item))
    alone = x + rng.normal(0, 2, PEOPLE)[person] + rng.logistic(size=len(x))
    crossed = alone + rng.normal(size=ITEMS)[item]
    methods = {
        "one factor": (alone, "", "auto"),
        "crossed": (crossed, " + (1 | item)", "auto"),
        "crossed, Laplace": (crossed, " + (1 | item)", 1),
    }
    warnings.simplefilter("ignore", of.OrdfitWarning)
    records = []
    for method, (latent, more, nagq) in methods.items():
        data = {"y": np.digitize(latent, CUTS[categories]), "x": x, "person": person, "item": item}
        fit = of.fit("y ~ x + (1 | person)" + more, data, nagq=nagq)
        found = fit.tidy().set_index("term")["estimate"]
        sds = {name: found.get(f"Intercept | {name}") for name in ("person", "item")}
        design = {"categories": categories, "ratings": each, "method": method}
        records.append(design | sds | {"failed": not fit.converged})
    return records


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="?", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    designs = itertools.product(CUTS, (2, 3, 4), range(args.studies))
    jobs = (joblib.delayed(study)([args.seed, *design], *design[:2]) for design in designs)
    found = pd.DataFrame(itertools.chain.from_iterable(joblib.Parallel(-1)(jobs)))
    figures = {"person": ["mean", "sem", "max"], "item": ["mean", "max"], "failed": "sum"}
    by_design = found.groupby(["categories", "ratings", "method"], sort=False)
    print(by_design.agg(figures).round(2).to_string())


if __name__ == "__main__":
    main()
