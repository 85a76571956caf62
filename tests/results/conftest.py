import numpy as np
import pandas as pd
import pytest

import ordfit as of


@pytest.fixture(scope="session")
def crossed():
    return of.fit("rating ~ temp * contact", of.example("wine"))


@pytest.fixture(scope="session")
def ratings():
    """Six levels, rated 40 times each by 12 people."""
    rng, level = np.random.default_rng(0), np.arange(240) % 6
    person, x = np.arange(240) // 20, rng.normal(size=240)
    latent = np.array([0, 2.5, 0.3, -2, 0.1, 1])[level] + rng.normal(0, 0.5, 12)[person] + 0.5 * x
    y = np.searchsorted([-1.5, 0, 1.5], latent + rng.logistic(size=240))
    columns = {"y": y, "x": x, "person": person, "arm": person % 2, "w": rng.uniform(1, 2, 240)}
    return pd.DataFrame(columns).assign(g=np.array(list("abcdef"))[level])


@pytest.fixture(scope="session")
def posterior(ratings):
    return of.bayes("y ~ g + x + arm + (1 | person)", ratings, seed=1)


@pytest.fixture(scope="session", params=["large", "groups", "survey", "pooled", "bootstrap"])
def tested(request, ratings):
    """Each kind of fit that has p-values."""
    formula = "y ~ g + x + arm"
    if request.param == "groups":
        return of.fit(f"{formula} + (1 | person)", ratings)
    if request.param == "survey":
        return of.fit(formula, ratings, sampling_weights="w", cluster="person")
    if request.param == "pooled":
        noise = np.random.default_rng(1).normal(0, 0.3, (4, len(ratings)))
        return of.pool([of.fit(formula, ratings.assign(x=ratings.x + own)) for own in noise])
    fit = of.fit(formula, ratings)
    return of.bootstrap(fit, 200, seed=1) if request.param == "bootstrap" else fit
