"""How often ordfit's default tests reject a true null, and its default intervals miss the truth.

    python benchmarks/calibration.py [--studies N] [--seed N] [--jobs N] [--quick] [NAME ...]

Every figure should be 5%. One fails if it lies outside its band by more than two Monte Carlo
errors. Beside it stands the figure that `small_sample=False` gives for the same studies.
"""

import argparse
import copy
import sys
import warnings
from functools import partial

import pandas as pd
from calibration_conclusions import CONCLUSIONS
from calibration_studies import SCENARIOS, Errors, Scenario, Study
from numpy.random import Generator

import ordfit as of
from ordfit.inference.replicates import replicate

QUICK = ("6 groups", "8 items", "8 clusters", "factor of 20 groups", "survey of", "SD of 1")
QUICK_STUDIES = 300


def both_ways(study: Study, compare: bool, rng: Generator) -> list[Errors]:
    """One study by default, and then, from the same data, with large-sample errors."""
    fits = [of.fit, partial(of.fit, small_sample=False)][: 1 + compare]
    with warnings.catch_warnings(action="ignore", category=of.OrdfitWarning):
        return [study(copy.deepcopy(rng), fit) for fit in fits]


def report(name: str, scenario: Scenario, args: argparse.Namespace) -> list[bool]:
    """Print a scenario's lines, and say whether each holds."""
    work, (low, high) = partial(both_ways, scenario.study, not args.quick), scenario.band
    try:
        found = replicate(work, int(scenario.share * args.studies), args.seed, args.jobs, name)
    except of.OrdfitError as error:
        print(f"{name:36} refused: {error}")
        return [False]
    ours, *others = (100 * pd.DataFrame(way, dtype=float) for way in zip(*found, strict=True))
    held = []
    for call, rate in ours.mean().items():
        noise = max(ours[call].sem(), 0.2)
        held.append(low - 2 * noise <= rate <= high + 2 * noise)
        beside = "".join(f"{other[call].mean():13.1f}%" for other in others)
        verdict = "" if held[-1] else f"  OUTSIDE {low} to {high}"
        print(f"{name:36} {call:13} {rate:5.1f}% ± {noise:.1f}{beside}{verdict}", flush=True)
    return held


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--studies", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="a slice, with the defaults only")
    args = parser.parse_args()
    args.studies = args.studies or (QUICK_STUDIES if args.quick else 2000)
    names = args.names or ([f"few: {name}" for name in QUICK] if args.quick else [""])
    print(f"{'Scenario':36} {'Call':13} {'Default':>12}" + "  Large-sample" * (not args.quick))
    held = []
    for name, scenario in (SCENARIOS | CONCLUSIONS).items():
        if any(part in name for part in names):
            held += report(name, scenario, args)
    print(f"{sum(held)} hold, {len(held) - sum(held)} fail")
    return int(not held or not all(held))


if __name__ == "__main__":
    sys.exit(main())
