"""Times every feature beside its peers, in one run, and prints the worst ratios first.

    python benchmarks/run.py [--seed N] [-k PATTERN] [--sizes small] [--python PATH] [--slow]

It needs Rscript on the PATH, and the peers that docs/figures.md lists. A peer that does not run,
or that reaches another answer, is named and left out. Each row also goes to standard error as it
is measured. Without a seed, a fresh one is drawn and printed.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
import warnings
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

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
def time_peer(job, process, **study):
    """Features that share a peer's job share one timing of it."""
    if process is None:
        try:
            return time_here(job, study)
        except subprocess.CalledProcessError as error:
            return {"error": error.stderr}
    print(json.dumps(job._asdict() | study), file=process.stdin, flush=True)
    return json.loads(next(line for line in process.stdout if line.startswith("ANSWER"))[6:])


def objection(feature, ours, theirs):
    """Why a peer's time does not count, if it does not."""
    if "error" in theirs:
        return f"did not run: {theirs['error'].strip()}"
    relative, absolute = feature.within
    if ours["figure"] is None or math.isclose(
        ours["figure"], theirs["figure"], rel_tol=relative, abs_tol=absolute
    ):
        return None
    return f"reaches {theirs['figure']:.8g}, and ordfit {ours['figure']:.8g}"


def race(feature, study, processes, slow):
    """A row of the table, and a note on each peer that does not count."""
    data = pd.read_csv(study["csv"])
    ours = time_here(feature.job, study | {"of": of, "np": np, "data": data}, ours=True)
    row = {"Feature": feature.name, "Rows": len(data), "ordfit, ms": 1000 * ours["seconds"]}
    ratios, notes = {}, []
    for peer, job in feature.peers.items():
        if slow or not job.slow:
            theirs = time_peer(job, processes.get(job.language), **study)
            if why := objection(feature, ours, theirs):
                notes.append(f"- {feature.name}, {len(data):,} rows: {peer} {why}")
            else:
                ratios[peer] = theirs["seconds"] / ours["seconds"]
    if ratios:
        fastest, *others = sorted(ratios, key=ratios.get)
        row |= {"Fastest peer": fastest, "Ratio": ratios[fastest]}
        row["Other peers"] = ", ".join(f"{peer} {rounded(ratios[peer])}" for peer in others)
    return row, notes


def rounded(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def markdown(table):
    rule = ["---:" if kind.kind in "if" else "---" for kind in table.dtypes]
    lines = [table.columns, rule, *table.map(rounded).to_numpy()]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def print_tables(rows):
    """The races by their ratios, and then the features that had no peer, each on one line."""
    if raced := [row for row in rows if "Ratio" in row]:
        print(markdown(pd.DataFrame(raced).sort_values("Ratio")))
    if alone := [row for row in rows if "Ratio" not in row]:
        table = pd.DataFrame(alone).set_index("Feature")
        sizes = [part for _, part in table.groupby(table.groupby("Feature").cumcount())]
        print(markdown(pd.concat(sizes, axis=1).reset_index().fillna("")))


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
    args, rows, notes = arguments(), [], []
    warnings.simplefilter("ignore")
    print(f"Seed {args.seed}\n", flush=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    servers = {"R": ["Rscript", HERE / "peers.R"], "Python": [args.python, HERE / "timing.py"]}
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        processes = {
            language: stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            for language, command in servers.items()
            if not args.alone
        }
        for feature in (feature for feature in FEATURES if re.search(args.k, feature.name)):
            feature = feature._replace(peers={}) if args.alone else feature
            for size in args.sizes:
                file = partial(saved, feature.study, size, args.seed, folder)
                study = {"csv": file("csv"), "path": file(feature.suffix), "folder": folder}
                study["formula"] = STUDIES[feature.study].formula
                try:
                    row, objections = race(feature, study, processes, args.slow)
                except Exception as error:  # The other rows are still wanted.
                    notes.append(f"- {feature.name}, {size}: ordfit FAILED: {error!r}")
                    print(notes[-1], file=sys.stderr)
                    continue
                rows.append(row)
                notes += objections
                print(
                    " | ".join(map(rounded, row.values())), *objections, sep="\n", file=sys.stderr
                )
    print_tables(rows)
    print(*notes, sep="\n")
    return any("FAILED" in note for note in notes)


if __name__ == "__main__":
    sys.exit(main())
