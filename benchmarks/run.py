"""Times every feature beside its peers, in one run, and prints the worst ratios first.

    python benchmarks/run.py [--seed N] [-k PATTERN] [--sizes small] [--python PATH] [--slow]

It needs Rscript on the PATH, and the peers that docs/figures.md lists. A peer that does not run,
or that reaches another answer, is named and left out. Each result also goes to standard error as it
is measured, with all its peers. Without a seed, a fresh one is drawn and printed.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
import warnings
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyreadstat
from features import FEATURES
from timing import time_job
from workloads import STUDIES

import ordfit as of

HERE = Path(__file__).parent
WRITERS = {
    "csv": partial(pd.DataFrame.to_csv, index=False),
    "xlsx": partial(pd.DataFrame.to_excel, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
}


@cache
def saved(name, size, seed, folder, suffix):
    """The path of a study's file."""
    study, path = STUDIES[name], f"{folder}/{name}-{size}.{suffix}"
    WRITERS[suffix](study.simulate(np.random.default_rng(seed), getattr(study, size)), path)
    return path


def time_here(job, names, ours=False):
    if job.language == "shell":
        shell = partial(subprocess.run, shell=True, check=True, capture_output=True, text=True)
        names = {"command": partial(shell, job.call.format(**names))}
        job = job._replace(call="command()")
    return time_job(job._asdict(), names, ours)


@cache
def server(language, python):
    """The process that times one language's peers. It ends when this one does."""
    command = ["Rscript", HERE / "peers.R"] if language == "R" else [python, HERE / "timing.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, text=True, **pipes)


@cache
def time_peer(job, python, **study):
    """Features that share a peer's job share one timing of it."""
    if job.language == "shell":
        try:
            return time_here(job, study)
        except subprocess.CalledProcessError as error:
            return {"error": error.stderr}
    process = server(job.language, python)
    print(json.dumps(job._asdict() | study), file=process.stdin, flush=True)
    for text in process.stdout:
        if text.startswith("ANSWER"):
            return json.loads(text.removeprefix("ANSWER"))
    server.cache_clear()
    return {"error": f"its process ended with status {process.wait()}"}


def objection(feature, ours, theirs):
    """Why a peer's time does not count, if it does not."""
    if "error" in theirs:
        return f"did not run: {theirs['error'].strip()[:200]}"
    relative, absolute = feature.within
    if ours["figure"] is None or math.isclose(
        ours["figure"], theirs["figure"], rel_tol=relative, abs_tol=absolute
    ):
        return None
    return f"reaches {theirs['figure']:.8g}, and ordfit {ours['figure']:.8g}"


class Result(NamedTuple):
    rows: int
    seconds: float
    ratios: dict[str, float]
    """Each peer's time over ordfit's, with the fastest peer first."""

    def cells(self, most=None):
        peers = [f"{rounded(ratio)} × {peer}" for peer, ratio in self.ratios.items()]
        return [f"{self.rows:,}", rounded(1000 * self.seconds), ", ".join(peers[:most])]


def rounded(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def race(feature, study, python, slow):
    """The result, and a note on each peer that does not count."""
    data = pd.read_csv(study["csv"])
    ours = time_here(feature.job, study | {"of": of, "np": np, "data": data}, ours=True)
    ratios, notes = {}, []
    for peer, job in feature.peers.items():
        if slow or not job.slow:
            theirs = time_peer(job, python, **study)
            if why := objection(feature, ours, theirs):
                notes.append(f"- {feature.name}, {len(data):,} rows: {peer} {why}")
            else:
                ratios[peer] = theirs["seconds"] / ours["seconds"]
    return Result(
        len(data), ours["seconds"], dict(sorted(ratios.items(), key=itemgetter(1)))
    ), notes


def line(*cells):
    return f"| {' | '.join(cells)} |"


def print_tables(results, sizes):
    """A line for each feature: those with peers by their worst ratio, and then the others."""
    worst = {
        name: min((ratio for result in own for ratio in result.ratios.values()), default=math.inf)
        for name, own in results.items()
    }
    for raced, names in groupby(sorted(worst, key=worst.get), lambda name: worst[name] < math.inf):
        width = 2 + raced
        print(line("Feature", *["Rows", "ms", "Speed"][:width] * sizes))
        print(line("---", *["---:", "---:", "---"][:width] * sizes))
        for name in names:
            print(line(name, *(cell for own in results[name] for cell in own.cells(1)[:width])))
        print()


def arguments():
    parser, sizes = argparse.ArgumentParser(description=__doc__), ["small", "large"]
    parser.add_argument("--seed", type=int, default=np.random.default_rng().integers(10**6))
    parser.add_argument("-k", default="", help="only features whose name has this pattern in it")
    parser.add_argument("--sizes", nargs="+", choices=sizes, default=sizes)
    parser.add_argument("--python", default=sys.executable, help="the one that has the peers")
    parser.add_argument("--slow", action="store_true", help="also the peers that take minutes")
    parser.add_argument("--alone", action="store_true", help="no peers")
    return parser.parse_args()


def main():
    args, results, notes = arguments(), {}, []
    warnings.simplefilter("ignore")
    print(f"Seed {args.seed}\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for feature in (feature for feature in FEATURES if re.search(args.k, feature.name)):
            feature = feature._replace(peers={}) if args.alone else feature
            for size in args.sizes:
                file = partial(saved, feature.study, size, args.seed, folder)
                study = {"csv": file("csv"), "path": file(feature.suffix), "folder": folder}
                study["formula"] = STUDIES[feature.study].formula
                try:
                    result, objections = race(feature, study, args.python, args.slow)
                except Exception as error:  # The other rows are still wanted.
                    notes.append(f"- {feature.name}, {size}: ordfit FAILED: {error!r}")
                    print(notes[-1], file=sys.stderr)
                    continue
                results.setdefault(feature.name, []).append(result)
                notes += objections
                print(line(feature.name, *result.cells()), *objections, sep="\n", file=sys.stderr)
    print_tables(results, len(args.sizes))
    print(*notes, sep="\n")
    return any("FAILED" in note for note in notes)


if __name__ == "__main__":
    sys.exit(main())
