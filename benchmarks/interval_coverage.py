"""How often 95% intervals cover population-averaged probabilities and comparisons.

    python benchmarks/interval_coverage.py [studies]

Each simulated study crosses 60 participants with 40 items, in two conditions of a Latin square.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import special

import ordfit as of

PARTICIPANTS, ITEMS = 60, 40
CUTS = np.array([-2.0, -0.6, 0.6, 2.0])
EFFECT, PARTICIPANT_SD, ITEM_SD = 0.8, 1.0, 0.6


def truth() -> np.ndarray:
    """The probabilities in each condition and their differences, by a dense sum."""
    u = np.linspace(-8, 8, 4001)
    shifts = np.hypot(PARTICIPANT_SD, ITEM_SD) * u + np.array([0, EFFECT])[:, None, None]
    below = special.expit(CUTS[:, None] - shifts) @ special.softmax(-(u**2) / 2)
    p = np.diff(below, prepend=0, append=1)
    return np.concatenate([*p, p[1] - p[0]])


def study(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    person, item = np.divmod(np.arange(PARTICIPANTS * ITEMS), ITEMS)
    treated = (person + item) % 2
    latent = EFFECT * treated + rng.logistic(size=len(item))
    latent += (
        rng.normal(0, PARTICIPANT_SD, PARTICIPANTS)[person] + rng.normal(0, ITEM_SD, ITEMS)[item]
    )
    y = 1 + np.searchsorted(CUTS, latent)
    return pd.DataFrame({"y": y, "treated": treated, "person": person, "item": item})


def intervals(seed: int) -> pd.DataFrame:
    fit = of.fit("y ~ treated + (1 | person) + (1 | item)", study(seed))
    results = of.avg_predictions(fit, variables="treated"), of.avg_comparisons(fit)
    return pd.concat([result.to_pandas() for result in results], ignore_index=True)


def main() -> int:
    studies, true = int(sys.argv[1]) if sys.argv[1:] else 1000, truth()
    warnings.simplefilter("ignore", of.OrdfitWarning)
    tables = map(intervals, range(studies))
    coverage = np.mean([(t.conf_low <= true) & (true <= t.conf_high) for t in tables], axis=0)
    names = ["control", "treated", "difference"]
    print(f"Coverage in {studies:,} simulated studies, by category")
    print(pd.DataFrame(coverage.reshape(3, -1), names, range(1, 6)).round(3))
    return int(not ((coverage >= 0.93) & (coverage <= 0.97)).all())


if __name__ == "__main__":
    sys.exit(main())
