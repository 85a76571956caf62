"""Small simulated studies, as arrays and as frames, and numerical derivatives."""

import warnings

import numpy as np
import pandas as pd

import ordfit as of
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.model import Model, RandomTerm
from ordfit.core.likelihood.rows import Groups, Rows
from ordfit.core.likelihood.thresholds import Thresholds

FIXED_LINKS = [name for name, link in LINKS.items() if not link.shaped]
RANDOM = {
    "intercept": lambda i: [(i % 9, 1)],
    "slope": lambda i: [(i % 9, 2)],
    "three": lambda i: [(i % 5, 3)],
    "nested": lambda i: [(i % 4, 1), (i % 12, 1)],
    "deep": lambda i: [(i % 2, 1), (i % 18, 1), (i % 6, 1)],
    "crossed": lambda i: [(i % 7, 2), (i % 10, 2)],
    "sparse": lambda i: [(i // 3, 2), ((i * 7) % 29, 1)],
    "nested_crossed": lambda i: [(i % 20, 1), (i % 10, 2), (i % 3, 1), (i % 7, 1)],
}


def array_study(
    family,
    link,
    structure="flexible",
    nominal=0,
    scale=0,
    random=None,
    count=150,
    on_scale=0,
    sets=(),
):
    """A model with five categories, rows with arbitrary answers, and parameters to evaluate at.

    The last `on_scale` columns of the first random term act on the log scale, which then
    has an offset too.
    """
    rng = np.random.default_rng(1)
    terms = RANDOM[random](np.arange(count)) if random else []
    groups = tuple(
        Groups(
            codes.astype(np.int32),
            np.vstack([np.ones(count), rng.normal(size=(width - 1, count))]),
            codes.max() + 1,
        )
        for codes, width in terms
    )
    thresholds = Thresholds(structure, sum(sets) or 4, sets)
    widths = tuple(
        RandomTerm(width, True, on_scale * (t == 0)) for t, (_, width) in enumerate(terms)
    )
    model = Model(FAMILIES[family], LINKS[link], thresholds, nominal, 2, scale, widths)
    own_set = np.arange(count, dtype=np.int32) // 2 % len(thresholds.counts)
    rows = Rows(
        (rng.integers(0, 5, count) % (1 + np.array(thresholds.counts)[own_set])).astype(np.int32),
        rng.uniform(0.5, 2, count),
        rng.uniform(-1, 1, (nominal, count)),
        rng.normal(size=(2, count)),
        rng.normal(size=(scale, count)),
        rng.normal(0, 0.2, count),
        groups,
        own_set if sets else None,
        np.random.default_rng(2).normal(0, 0.2, count) if on_scale else None,
    )
    parameters = rng.normal(0, 0.08, model.size)
    parameters[model.blocks["thresholds"]] += thresholds.nearest(
        np.concatenate([[-1.6, -0.5, 0.5, 1.6][:n] for n in thresholds.counts])
    )
    parameters[model.blocks["shape"]] = 0.6
    for term, factor in zip(model.random, model.covariance_factors(parameters), strict=True):
        factor += np.diag(0.4 - 0.25 * term.predictors)
    return model, rows, parameters


def numerical_jacobian(function, at, step=1e-5):
    """Central differences, with the parameters along the last axis."""
    moves = step * np.eye(len(at))
    return np.stack(
        [(np.asarray(function(at + m)) - function(at - m)) / (2 * step) for m in moves], axis=-1
    )


def ratings(seed=0, people=24, items=8, categories=5, sd=1.0):
    """Simulated answers `y` of people to items, with a number `x` and a factor `f`."""
    rng = np.random.default_rng(seed)
    person, item = np.divmod(np.arange(people * items), items)
    x, f = rng.normal(size=len(item)), rng.choice(["a", "b"], len(item))
    latent = 0.8 * x + 0.7 * (f == "b") + rng.logistic(size=len(item))
    latent += sd * (rng.normal(size=people)[person] + 0.8 * rng.normal(size=items)[item])
    latent += sd * 0.8 * rng.normal(size=people)[person] * x
    y = 1 + np.searchsorted(np.quantile(latent, np.arange(1, categories) / categories), latent)
    columns = {"y": y, "x": x, "f": f, "person": person, "item": item, "school": person // 4}
    columns["form"] = (person + item) % 2
    return pd.DataFrame(columns)


def styled_ratings(seed=0, people=40, items=12, spread=0.5, straight=0, categories=5):
    """Answers of people who differ in their log scale, of whom the first few never vary."""
    rng = np.random.default_rng(seed)
    person, item = np.divmod(np.arange(people * items), items)
    x, f = rng.normal(size=len(item)), rng.choice(["a", "b"], len(item))
    error = np.exp(spread * rng.normal(size=people))[person] * rng.logistic(size=len(item))
    latent = 0.8 * x + 0.7 * (f == "b") + rng.normal(size=people)[person] + error
    latent += 0.4 * rng.normal(size=items)[item]
    y = np.searchsorted(np.quantile(latent, np.arange(1, categories) / categories), latent)
    y = 1 + np.where(person < straight, person % categories, y)
    columns = {"y": y, "x": x, "f": f, "person": person, "item": item, "school": person // 4}
    return pd.DataFrame(columns)


def banded(seed=0, effect=0.4, people=24):
    """`ratings` whose answers move by `effect` with each step of an ordered `band`, from 0 to 3."""
    data, rng = ratings(seed, people), np.random.default_rng([seed, 1])
    band = rng.integers(4, size=len(data))
    latent = effect * (band - 1.5) + 0.5 * data["x"] + rng.logistic(size=len(data))
    latent += 0.8 * rng.normal(size=people)[data["person"]]
    return data.assign(band=band, y=1 + np.digitize(latent, [-1.2, 0, 1.2]))


def quiet_fit(*args, **options):
    """`of.fit`, with cautions left in the fit and not raised."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", of.OrdfitWarning)
        return of.fit(*args, **options)


def covariance(fit):
    """Of all the parameters, with a continuous response's banded part written out."""
    root, band = fit.uncertainty.root, fit.uncertainty.band
    whole = root @ root.T
    if band is not None:
        lower = np.diag(band[0]) + np.diag(band[1, :-1], -1)
        whole[: len(lower), : len(lower)] += np.linalg.inv(lower @ lower.T)
    return whole
