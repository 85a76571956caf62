"""Times one job in Python. As a script, it does so for a peer, in the peers' own environment.

The script reads one line of JSON for each job, and answers with one line, as peers.R does.
"""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd


def time_job(job, names, ours=False):
    """The best time of up to forty runs, and the figure of the last result.

    ordfit's first run may compile, so it always gets a second. It is also prepared afresh for each
    run, so that it gains nothing from what a fit remembers.
    """
    call, times, spent = compile(job["call"], "<job>", "eval"), [], []
    while len(times) < 1 + ours or (len(times) < 40 and sum(spent[1:]) < 0.3 and sum(spent) < 3):
        began = time.perf_counter()
        if ours or not times:
            exec(job["before"], names)
        start = time.perf_counter()
        result = eval(call, names)
        end = time.perf_counter()
        names["out"] = result
        times.append((end - start) / eval(job["per"], names))
        spent.append(end - began)
    figure = float(eval(job["figure"], names)) if job["figure"] else None
    return {"seconds": min(times), "figure": figure}


def main():
    warnings.simplefilter("ignore")
    for job in map(json.loads, sys.stdin):
        try:
            answer = time_job(job, job | {"data": pd.read_csv(job["csv"]), "np": np, "pd": pd})
        except Exception as error:
            answer = {"error": repr(error)}
        print("\nANSWER", json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
