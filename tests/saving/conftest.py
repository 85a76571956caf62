import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from ratings import ratings

import ordfit as of

WORDS = ["never", "rarely", "sometimes", "unused", "often"]


def make_study():
    data, rng = ratings(people=24, items=8), np.random.default_rng(0)
    return data.assign(
        person=[f"Person{k}" for k in data["person"]],
        school=data["person"] // 4,
        word=np.array(WORDS)[data["y"].replace({4: 5}) - 1],
        amount=data["y"] + rng.normal(size=len(data)),
        treated=rng.integers(0, 2, len(data)),
        flag=rng.random(len(data)) < 0.5,
        w=rng.integers(1, 4, len(data)),
        gappy=data["x"].mask(data.index % 17 == 0),
        twin=2 * data["x"],
        note="private remark",
    ).set_axis(pd.Index([f"case{k}" for k in data.index], name="case"))


def _pooled(data):
    noise = np.random.default_rng(1).normal(0, 0.2, (3, len(data)))
    return of.pool([of.fit("y ~ x + kind", data.assign(x=data["x"] + e)) for e in noise])


def _continuous(data):
    doubled = pd.concat([data, data.assign(amount=data["amount"] + 0.37)], ignore_index=True)
    return of.fit("amount ~ x + kind", doubled)


MAKERS = {
    "plain": lambda d: of.fit("y ~ x * kind + flag", d, contrasts={"kind": "sum"}),
    "transforms": lambda d: of.fit(
        "y ~ ns(x, 3) + poly(item, 2) + factor(w) + scale(gappy^2) + offset(x - mean(x))",
        d,
        scale="~ kind",
        contrasts={"kind": [[1, 0], [0, 2], [-1, -1]]},
    ),
    "words": lambda d: of.fit(
        "word ~ x", d, levels=WORDS, reverse=True, nominal="~ kind", family="adjacent"
    ),
    "shaped": lambda d: of.fit("y ~ x + kind", d, link="log-gamma", threshold="equidistant"),
    "survey": lambda d: of.fit(
        "y ~ x + kind", d, sampling_weights="w", cluster="person", strata="group"
    ),
    "aliased": lambda d: of.fit("y ~ x + twin + kind", d, weights="w"),
    "continuous": _continuous,
    "nested": lambda d: of.fit("y ~ x + kind + (1 | school/person)", d, nagq=1),
    "slopes": lambda d: of.fit("y ~ x + treated + (1 + x | person)", d, nagq=1),
    "bootstrap": lambda d: of.bootstrap(of.fit("y ~ x + kind", d), 20, seed=1),
    "pooled": _pooled,
    "bayes": lambda d: of.bayes("y ~ x + kind + (1 | person)", d, draws=30, chains=2, seed=1),
    "specified": lambda d: of.specify(
        "y ~ x + (1 | person)", {"x": 0.5}, [-1, 0, 1], sd={"person": 1.0}
    ),
}


@pytest.fixture(scope="session")
def study():
    return make_study()


@pytest.fixture(scope="session")
def fits(study):
    """A function from a name in `MAKERS` to its fit."""

    @cache
    def make(name):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", of.OrdfitWarning)
            return MAKERS[name](study)

    return make


@pytest.fixture(params=MAKERS)
def fit(request, fits):
    return fits(request.param)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def reload(path):
    def through_a_file(fit, **options):
        fit.save(path, **options)
        return of.load(path)

    return through_a_file
