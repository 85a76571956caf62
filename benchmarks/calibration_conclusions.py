"""The studies of `calibration.py` for equivalence, one-sided tests, ranks and trial measures."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from calibration_studies import CUTS, Errors, Fitter, Scenario, answers, misses, rejects
from numpy.random import Generator
from scipy.special import expit
from scipy.stats import rankdata

import ordfit as of

AT_MOST = (0.0, 5.0)


def on_the_margin(rng: Generator, fit: Fitter, groups: int, each: int, margin: float) -> Errors:
    """The effect equals the margin, so to show that it is smaller is an error."""
    g = np.repeat(np.arange(groups), each)
    y = answers(rng, margin * (g % 2) + (each > 1) * rng.normal(size=groups)[g])
    model = fit("y ~ x" + " + (1 | g)" * (each > 1), {"g": g, "x": g % 2, "y": y})
    return {
        "equivalence": rejects(model.equivalence(-margin, margin), "x"),
        "odds ratio": rejects(of.odds_ratios(model).hypothesis({"x": f"x > exp({margin})"}), "x"),
    }


def any_rank_missed(result: Any, truth: np.ndarray) -> bool:
    """Rows that truly tie must each be allowed all the ranks that they share."""
    found, best, worst = result.ranks().frame, rankdata(-truth, "min"), rankdata(-truth, "max")
    return not ((found["conf_low"] <= best) & (worst <= found["conf_high"])).all()


def ranked_levels(rng: Generator, fit: Fitter, levels: int, spread: float, raters: int) -> Errors:
    rater, a = np.divmod(np.arange(levels * raters * 4) // 4, levels)
    truth = spread * np.linspace(-1, 1, levels)
    data = {"a": pd.Categorical(a), "y": answers(rng, truth[a] + rng.normal(size=raters)[rater])}
    means = of.marginal_means(fit("y ~ a + (1 | rater)", data | {"rater": rater}), "a", type="mean")
    return {"ranks": any_rank_missed(means, truth)}


def ranked_groups(rng: Generator, fit: Fitter, groups: int, sd: float) -> Errors:
    g, truth = (
        np.repeat(np.arange(groups), rng.integers(10, 100, groups)),
        rng.normal(0, sd, groups),
    )
    model = fit("y ~ 1 + (1 | g)", {"g": g, "y": answers(rng, truth[g])})
    means = of.avg_predictions(model, by="g", random="fitted", type="mean")
    return {"ranks": any_rank_missed(means, truth)}


def trial(rng: Generator, fit: Fitter, rows: int, effect: float) -> Errors:
    x = np.arange(rows) % 2
    model = fit("y ~ x", {"x": x, "y": answers(rng, effect * x)})
    low, high = (np.diff(expit(np.array([-np.inf, *CUTS, np.inf]) - eta)) for eta in (0, effect))
    chance, needed = high @ (low.cumsum() - low / 2), 1 / (high - low)[3:].sum()
    odds = of.avg_comparisons(model, comparison="win_odds").frame
    own = of.avg_comparisons(model, comparison="nnt", categories={"good": [4, 5]}).frame.iloc[0]
    sides = own["conf_low"] <= needed, needed <= own["conf_high"]
    held = any(sides) if own["conf_low"] > own["conf_high"] else all(sides)
    return {"win_odds": misses(odds, chance / (1 - chance)), "nnt": not held}


CONCLUSIONS = {
    "margin: 800 rows": Scenario(partial(on_the_margin, groups=800, each=1, margin=0.5)),
    "margin: 10 groups": Scenario(partial(on_the_margin, groups=10, each=20, margin=2.0)),
    "ranks: 10 equal levels": Scenario(
        partial(ranked_levels, levels=10, spread=0.0, raters=8), 0.5
    ),
    "ranks: 10 close levels": Scenario(
        partial(ranked_levels, levels=10, spread=0.3, raters=8), 0.5, AT_MOST
    ),
    "ranks: 8 groups": Scenario(partial(ranked_groups, groups=8, sd=0.5), 0.5, AT_MOST),
    "ranks: 60 groups": Scenario(partial(ranked_groups, groups=60, sd=0.7), 0.25, AT_MOST),
    "trial: 150 rows": Scenario(partial(trial, rows=150, effect=0.5)),
}
