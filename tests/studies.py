"""Small simulated studies, as arrays and as frames, and numerical derivatives."""

import warnings

import numpy as np
import pandas as pd

import ordfit as of
from ordfit.core.likelihood.model import Groups, Model, RandomTerm, Rows
from ordfit.core.likelihood.thresholds import Thresholds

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


def array_study(family, link, structure="flexible", nominal=0, scale=0, random=None, count=150):
    """A model with five categories, rows with arbitrary answers, and parameters to evaluate at."""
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
    thresholds = Thresholds(structure, 4)
    widths = tuple(RandomTerm(width, True) for _, width in terms)
    model = Model(family, link, thresholds, nominal, 2, scale, widths)
    rows = Rows(
        rng.integers(0, 5, count).astype(np.int32),
        rng.uniform(0.5, 2, count),
        rng.uniform(-1, 1, (nominal, count)),
        rng.normal(size=(2, count)),
        rng.normal(size=(scale, count)),
        rng.normal(0, 0.2, count),
        groups,
    )
    parameters = rng.normal(0, 0.08, model.layout.size)
    parameters[model.layout.thresholds] += thresholds.nearest(np.array([-1.6, -0.5, 0.5, 1.6]))
    parameters[model.layout.shape] = 0.6
    for factor in model.factors(parameters):
        factor += 0.4 * np.eye(len(factor))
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
    return pd.DataFrame(columns)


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
