"""Times every feature beside its fastest peer, in one run, and prints the worst ratios first.

    python benchmarks/run.py [--seed N] [-k PART_OF_NAME]

It needs Rscript on the PATH, with the packages that docs/figures.md lists. A peer that is not
installed is named and left out. Without a seed, a fresh one is drawn and printed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from features import FEATURES
from matplotlib import pyplot
from workloads import STUDIES

import ordfit as of
from ordfit.sklearn import OrdinalClassifier


class Share(NamedTuple):
    """A result whose time counts only in this part."""

    part: float


class Timing(NamedTuple):
    seconds: float
    loglik: float | None = None


def tidied(fit):
    fit.tidy()
    return fit


def best_time(call):
    """The best of up to nine runs. A quick call gets a first run that pays for loading."""
    times = []
    while len(times) < 9 and sum(times[1:]) < 0.5 and (len(times) < 2 or sum(times) < 3):
        start = time.perf_counter()
        result = call()
        share = result.part if isinstance(result, Share) else 1.0
        times.append(time.perf_counter() - start)
        pyplot.close("all")
    return Timing(min(times) * share, getattr(result, "loglik", None))


def python_peers():
    found = {"pandas": pd}
    with suppress(ImportError):
        import edi_kernels

        found["edi_kernels"] = edi_kernels
    with suppress(ImportError):
        from skordinal.classifiers import POM

        found["POM"] = POM
    with suppress(ImportError):
        from statsmodels.miscmodels.ordinal_model import OrderedModel

        found["OrderedModel"] = OrderedModel
    return found


@cache
def workload(name, size, seed, folder):
    """The names that a feature's calls see."""
    study, path = STUDIES[name], f"{folder}/{name}-{size}.csv"
    study.simulate(np.random.default_rng(seed), getattr(study, size)).to_csv(path, index=False)
    data = pd.read_csv(path)
    fit = of.fit(study.formula, data)
    arrays = {"X": fit.design.matrices.location.T, "y": data["y"].to_numpy(float)}
    tools = {"of": of, "tidied": tidied, "Share": Share, "OrdinalClassifier": OrdinalClassifier}
    files = {"path": path, "folder": folder, "formula": study.formula}
    return {"data": data, "fit": fit, **files, **arrays, **tools, **python_peers()}


def time_here(call, names):
    if call.startswith("$ "):
        command = call[2:].format(**names)
        return best_time(
            partial(subprocess.run, command, shell=True, check=True, capture_output=True)
        )
    code = compile(call.removeprefix("py: "), "<feature>", "eval")
    return best_time(lambda: eval(code, names))


def time_in_r(r, call, names):
    job = {"call": call, "path": names["path"], "formula": names["formula"]}
    print(json.dumps(job), file=r.stdin, flush=True)
    answer = json.loads(next(line for line in r.stdout if line.startswith("ANSWER"))[6:])
    if "error" in answer:
        raise RuntimeError(answer["error"])
    return Timing(**answer)


def race(r, feature, names):
    """A row of the table: ordfit beside the fastest peer that reaches the same log-likelihood."""
    ours, peers = time_here(feature.call, names), {}
    for peer, call in feature.peers.items():
        timer = time_here if call.startswith(("$ ", "py: ")) else partial(time_in_r, r)
        try:
            theirs = timer(call, names)
        except (RuntimeError, NameError) as error:
            print(f"{feature.name}: {peer} did not run: {error}", file=sys.stderr)
            continue
        gap = 0.0 if None in (ours.loglik, theirs.loglik) else ours.loglik - theirs.loglik
        if abs(gap) > 0.02:
            print(
                f"{feature.name}: ordfit's log-likelihood is {peer}'s {gap:+.3f}", file=sys.stderr
            )
        peers[peer] = theirs.seconds
    fastest = min(peers, key=peers.get, default="")
    seconds = peers.get(fastest, np.nan)
    row = {"feature": feature.name, "rows": len(names["data"]), "ordfit, ms": 1000 * ours.seconds}
    return row | {"peer": fastest, "peer, ms": 1000 * seconds, "ratio": seconds / ours.seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=np.random.default_rng().integers(10**6))
    parser.add_argument("-k", default="", help="only features whose name contains this")
    args, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    script = Path(__file__).with_name("peers.R")
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(["Rscript", script], text=True, **pipes) as r,
    ):
        for feature in (feature for feature in FEATURES if args.k in feature.name):
            for size in ("small", "large"):
                rows.append(race(r, feature, workload(feature.study, size, args.seed, folder)))
                print(*rows[-1].values(), file=sys.stderr)
    table = pd.DataFrame(rows).sort_values("ratio", ignore_index=True)
    print(of.Table(table, f"Seed {args.seed}", digits=1).to_markdown())


if __name__ == "__main__":
    main()
