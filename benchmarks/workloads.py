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
    data["w"], data["n"] = rng.uniform(0.5, 2, rows).round(3), rng.integers(1, 4, rows)
    return data.assign(cluster=np.arange(rows) // 10, stratum=np.arange(rows) // 50, N=40)


def jackknife(rng: Generator, rows: int) -> pd.DataFrame:
    """A survey with 30 replicates, each of which leaves out a part of the clusters."""
    # svyolr would take a column named w for each replicate's weights.
    data = sample_survey(rng, rows).rename(columns={"w": "wt"})
    kept = {f"rep{k + 1}": data["cluster"] % 30 != k for k in range(30)}
    return data.assign(**{name: (data["wt"] * kept[name] * 30 / 29).round(4) for name in kept})


def bands(rng: Generator, rows: int) -> pd.DataFrame:
    """An ordered predictor with uneven steps, two of which are 0."""
    data = predictors(rng, rows, 3)
    band = rng.integers(7, size=rows)
    eta = data.to_numpy() @ [0.5, -0.3, 0.2] + np.array([0, 0.6, 0.6, 0.8, 1.3, 1.3, 1.4])[band]
    return data.assign(band=band, y=rate(rng, eta, 5))


def weighted_panel(rng: Generator, subjects: int) -> pd.DataFrame:
    data = panel(rng, subjects, 20, 1.5)
    data["subject_weight"] = rng.uniform(5, 15, subjects).round(2).repeat(20)
    return data.assign(w=rng.uniform(0.5, 2, len(data)).round(3))


def styles(rng: Generator, subjects: int) -> pd.DataFrame:
    """Participants differ in how widely they use the scale."""
    subject = np.repeat(np.arange(subjects), 20)
    data = predictors(rng, len(subject), 2)
    eta = data.to_numpy() @ [0.8, -0.3] + rng.normal(size=subjects)[subject]
    spread = rng.lognormal(0, 0.4, subjects)[subject]
    return data.assign(subject=subject, y=rate(rng, eta, 7, spread))


def questionnaire(rng: Generator, people: int, items: int = 10) -> pd.DataFrame:
    """Each item has its own thresholds and discrimination."""
    trait = rng.normal(size=people)
    answers = np.concatenate([rate(rng, rng.uniform(0.8, 2.2) * trait, 5) for _ in range(items)])
    names = np.repeat([f"q{j:02}" for j in range(items)], people)
    return pd.DataFrame({"person": np.tile(np.arange(people), items), "item": names, "y": answers})


def votes(rng: Generator, rows: int) -> pd.DataFrame:
    """Yes or no, about ten times from each rater and fifty times on each item."""
    rater, item = rng.integers(rows // 10, size=rows), rng.integers(rows // 50, size=rows)
    data = predictors(rng, rows, 3)
    eta = data.to_numpy() @ [0.5, -0.3, 0.2] + rng.normal(0, 1.5, rows // 10)[rater]
    eta += rng.normal(size=rows // 50)[item]
    return data.assign(rater=rater, item=item, y=rate(rng, eta, 2))


class Study(NamedTuple):
    simulate: Callable[[Generator, int], pd.DataFrame]
    formula: str
    small: int
    large: int


STUDIES = {
    "survey": Study(sample_survey, terms(4) + " + region", 300, 100_000),
    # The same, small enough for the slowest peers to finish.
    "poll": Study(sample_survey, terms(4) + " + region", 300, 10_000),
    # Smaller still: ordinal's errors of predictions take memory with the square of the rows.
    "ballot": Study(sample_survey, terms(4) + " + region", 300, 2000),
    "replicates": Study(jackknife, terms(4) + " + region", 300, 10_000),
    "bands": Study(bands, terms(3) + " + mo(band)", 300, 100_000),
    "continuous": Study(continuous, terms(5), 500, 100_000),
    "panel": Study(lambda r, n: panel(r, n, 20, 2.0), terms(5) + " + (1 | subject)", 25, 2000),
    "diary": Study(lambda r, n: panel(r, n, 20, 2.0), terms(5) + " + (1 | subject)", 25, 500),
    "weighted": Study(weighted_panel, terms(5) + " + (1 | subject)", 25, 2000),
    "styles": Study(styles, terms(2) + " + (1 | subject)", 30, 1000),
    "items": Study(questionnaire, "y ~ (1 | person)", 200, 5000),
    "annotations": Study(votes, terms(3) + " + (1 | rater) + (1 | item)", 1000, 100_000),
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
