"""The simulated studies that ordfit and its peers are timed on, each small and large."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator


def rate(rng: Generator, eta: Any, categories: int, scale: Any = 1.0) -> np.ndarray:
    """Cut a logistic latent variable at unevenly spaced points into 1..categories."""
    latent = np.asarray(eta + scale * rng.logistic(size=len(eta)))
    shares = np.linspace(0, 1, categories + 1)[1:-1] ** 1.6
    return 1 + np.searchsorted(np.quantile(latent, shares), latent)


def predictors(rng: Generator, rows: int, columns: int) -> pd.DataFrame:
    values = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    return pd.DataFrame(values.round(4), columns=[f"x{j + 1}" for j in range(columns)])


def survey(rng: Generator, rows: int, columns: int, categories: int) -> pd.DataFrame:
    data = predictors(rng, rows, columns)
    eta = data.to_numpy() @ rng.normal(0, 0.3, columns)
    data["region"] = rng.choice(list("ABCDE"), rows)
    eta += 0.4 * (data["region"] == "B").to_numpy()
    data["y"] = rate(rng, eta, categories, np.exp(0.15 * data["x1"]))
    return data


def continuous(rng: Generator, rows: int) -> pd.DataFrame:
    data = predictors(rng, rows, 5)
    data["y"] = np.exp(0.3 * (data.to_numpy() @ rng.normal(0, 0.4, 5) + rng.logistic(size=rows)))
    return data.round({"y": 7})


def panel(rng: Generator, subjects: int, each: int, sd: float, slope_sd: float = 0) -> pd.DataFrame:
    """Four predictors describe the participant, the fifth the trial."""
    subject = np.repeat(np.arange(subjects), each)
    data = predictors(rng, subjects, 4).iloc[subject].reset_index(drop=True)
    data["x5"] = rng.normal(size=len(subject)).round(4)
    eta = data.to_numpy() @ [-0.4, 0.8, 0.2, 1.2, -0.45]
    eta += rng.normal(0, sd, subjects)[subject]
    eta += rng.normal(0, slope_sd, subjects)[subject] * data["x5"].to_numpy()
    return data.assign(subject=[f"s{s}" for s in subject], y=rate(rng, eta, 9))


def experiment(rng: Generator, subjects: int, items: int, slope_sd: float) -> pd.DataFrame:
    """A 2 x 2 design in a Latin square, participants crossed with items."""
    subject, item = np.divmod(np.arange(subjects * items), items)
    cell = (subject + item) % 4
    a, b = cell // 2 - 0.5, cell % 2 - 0.5
    design = np.column_stack([np.ones(len(a)), a, b, a * b])
    by_subject = rng.normal(0, [1.2, slope_sd, slope_sd, slope_sd], (subjects, 4))
    by_item = rng.normal(0, [0.7, slope_sd, 0, 0], (items, 4))
    eta = (design * ([0, 0.9, -0.5, 0.4] + by_subject[subject] + by_item[item])).sum(axis=1)
    names = {"subject": [f"s{s}" for s in subject], "item": [f"i{i}" for i in item]}
    return pd.DataFrame({"a": a, "b": b, **names, "y": rate(rng, eta, 7)})


def schools(rng: Generator, count: int) -> pd.DataFrame:
    room = np.repeat(np.arange(count * 5), 20)
    data = predictors(rng, len(room), 3)
    eta = data.to_numpy() @ [0.5, -0.3, 0.2]
    eta += rng.normal(0, 0.6, count)[room // 5] + rng.normal(0, 0.5, count * 5)[room]
    names = {"school": [f"s{r // 5}" for r in room], "room": [f"r{r % 5}" for r in room]}
    return data.assign(**names, y=rate(rng, eta, 4))


def terms(count: int) -> str:
    return "y ~ " + " + ".join(f"x{j + 1}" for j in range(count))


def sample_survey(rng: Generator, rows: int) -> pd.DataFrame:
    data = survey(rng, rows, 4, 5)
    return data.assign(w=rng.uniform(0.5, 2, rows).round(3), cluster=np.arange(rows) // 10)


class Study(NamedTuple):
    simulate: Callable[[Generator, int], pd.DataFrame]
    formula: str
    small: int
    large: int


STUDIES = {
    "survey": Study(sample_survey, terms(4) + " + region", 300, 100_000),
    # The same, small enough for the slowest peers to finish.
    "poll": Study(sample_survey, terms(4) + " + region", 300, 10_000),
    "continuous": Study(continuous, terms(5), 500, 100_000),
    "panel": Study(lambda r, n: panel(r, n, 20, 2.0), terms(5) + " + (1 | subject)", 25, 2000),
    "pilot": Study(lambda r, n: panel(r, n, 10, 1.5), "y ~ x1 + x5 + (1 | subject)", 20, 200),
    "slopes": Study(
        lambda r, n: panel(r, n, 20, 1.5, 0.6), terms(5) + " + (1 + x5 | subject)", 25, 1000
    ),
    "crossed": Study(
        lambda r, n: experiment(r, n, 48, 0), "y ~ a * b + (1 | subject) + (1 | item)", 12, 600
    ),
    "maximal": Study(
        lambda r, n: experiment(r, n, 32, 0.7),
        "y ~ a * b + (1 + a * b | subject) + (1 + a | item)",
        24,
        300,
    ),
    "nested": Study(schools, terms(3) + " + (1 | school/room)", 10, 400),
}
