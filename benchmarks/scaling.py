"""Times large and lopsided fits, each in a fresh process, with the memory that the fit adds.

python benchmarks/scaling.py [--seed N] [--times 1 10] [STUDY ...]

Memory is the rise of the resident set's peak over its size with the data in place (Linux only).
"""

import argparse
import multiprocessing
import re
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from workloads import STUDIES, continuous, panel, predictors, rate, survey, terms

import ordfit as of

INTERCEPT = terms(5) + " + (1 | subject)"
RATED = terms(3) + " + (1 | rater) + (1 | prompt)"


def many_categories(rng, subjects):
    data = panel(rng, subjects, 40, 1.5)
    return data.assign(y=rate(rng, data["x1"] + rng.normal(size=subjects).repeat(40), 100))


def nesting(rng, rows):
    sizes = {"a": 5000, "b": 500, "c": 100, "d": 20, "e": 5}
    data = pd.DataFrame({name: np.arange(rows) // size for name, size in sizes.items()})
    effects = sum(rng.normal(0, 0.6, data[name].max() + 1)[data[name]] for name in sizes)
    x = rng.normal(size=rows)
    return data.assign(x=x, y=rate(rng, x + effects, 5))


def annotations(rng, rows, communities=1, models=1):
    """Ten ratings a rater and fifty a prompt, of which some are far more popular than others.

    Raters see only their own community's prompts, and rate every model's answer to each.
    """
    rows, communities = round(rows), round(communities)
    raters, prompts, pairs = rows // 10, rows // 50 // communities, rows // models
    popularity = np.arange(1, prompts + 1) ** -0.7
    rater = rng.integers(raters, size=pairs).repeat(models)
    prompt = rng.choice(prompts, pairs, p=popularity / popularity.sum()).repeat(models)
    prompt, model = prompt * communities + rater % communities, np.arange(rows) % models
    data = predictors(rng, rows, 3)
    eta = data.to_numpy() @ [0.5, -0.3, 0.2] + rng.normal(0, 1.5, raters)[rater]
    eta += rng.normal(0, 1, rows // 50)[prompt]
    if models > 1:
        eta += rng.normal(0, 0.5, (rows // 50, models))[prompt, model]
        data["model"] = model
    return data.assign(rater=rater, prompt=prompt, y=rate(rng, eta, 5))


CROSSED = {
    "crossed": (lambda r, k: annotations(r, 10**6 * k), RATED),
    "crossed, 4 models": (
        lambda r, k: annotations(r, 10**6 * k, models=4),
        RATED + " + (1 | prompt:model)",
    ),
    "crossed, communities": (lambda r, k: annotations(r, 10**6 * k, communities=100 * k), RATED),
}

LAPLACE = {"nagq": 1, "small_sample": False}
DESIGN = {"sampling_weights": "w", "cluster": "cluster", "strata": "stratum", "fpc": "N"}
REPLICATES = {"sampling_weights": "wt", "replicate_weights": "rep*", "replicates": "jk1"}
LEVELS = {"sampling_weights": "w", "group_weights": {"subject": "subject_weight"}}

# Studies of workloads.py, with their sizes and options.
FEATURES = {
    "random scale": ("styles", 1_000, {"scale": "~ (1 | subject)"}),
    "thresholds by item": ("items", 20_000, {"thresholds_by": "item", "scale": "~ item"}),
    "mo()": ("bands", 200_000, {}),
    "survey design": ("survey", 200_000, DESIGN),
    "30 replicate weights": ("replicates", 100_000, REPLICATES),
    "group weights": ("weighted", 5_000, LEVELS),
    "CR2": ("survey", 200_000, {"cluster": "cluster"}),
    "CR2, mixed": ("panel", 5_000, {"robust": True}),
}


def enlarged(study, size, options):
    return lambda r, k: STUDIES[study].simulate(r, size * k), STUDIES[study].formula, options


# Each is run at its size and at ten times that.
SHAPES = {
    "20 columns": (lambda r, k: survey(r, 10**6 * k, 16, 7), terms(16) + " + region", {}),
    "500 columns": (lambda r, k: survey(r, 10**4 * k, 500, 5), terms(500), {}),
    "continuous response": (lambda r, k: continuous(r, 10**5 * k), terms(5), {}),
    "groups of 20, Laplace": (lambda r, k: panel(r, 10**4 * k, 20, 1.5), INTERCEPT, LAPLACE),
    "groups of 20": (lambda r, k: panel(r, 10**4 * k, 20, 1.5), INTERCEPT, {}),
    "groups of 2": (lambda r, k: panel(r, 5 * 10**4 * k, 2, 1.5), INTERCEPT, {}),
    "8 huge groups": (lambda r, k: panel(r, 8, 25_000 * k, 1.5), INTERCEPT, {}),
    "100 categories, mixed": (lambda r, k: many_categories(r, 500 * k), INTERCEPT, {}),
    "5 nested levels": (lambda r, k: nesting(r, 10**5 * k), "y ~ x + (1 | a/b/c/d/e)", {}),
    **{name: enlarged(*feature) for name, feature in FEATURES.items()},
    **{f"{name}, Laplace": (*study, LAPLACE) for name, study in CROSSED.items()},
    **{name: (*study, {}) for name, study in CROSSED.items()},
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure(name, times, seed):
    warnings.simplefilter("ignore", of.OrdfitWarning)
    simulate, formula, options = SHAPES[name]
    data = simulate(np.random.default_rng(seed), times)
    of.fit("rating ~ temp + (1 | judge)", of.example("wine"))
    if name.startswith("crossed"):  # Loads or compiles the loops for large crossed designs.
        of.fit(formula, simulate(np.random.default_rng(seed), 0.15), **options)
    if name in FEATURES:
        study = STUDIES[FEATURES[name][0]]
        of.fit(formula, study.simulate(np.random.default_rng(seed), 4 * study.small), **options)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start, used = megabytes("VmRSS"), time.perf_counter(), time.process_time()
    fit = of.fit(formula, data, **options)
    seconds, peak = time.perf_counter() - start, megabytes("VmHWM")
    assert fit.converged
    return name, len(data), seconds, time.process_time() - used, round(peak - before), round(peak)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    parser.add_argument("studies", nargs="*", metavar="STUDY", help="; ".join(SHAPES))
    args = parser.parse_args()
    jobs = [(name, times, args.seed) for name in args.studies or SHAPES for times in args.times]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = pool.starmap(measure, jobs, chunksize=1)
    columns = ["study", "rows", "seconds", "CPU seconds", "added MB", "process MB"]
    print(of.Table(pd.DataFrame(rows, columns=columns), digits=2).to_markdown())


if __name__ == "__main__":
    main()
