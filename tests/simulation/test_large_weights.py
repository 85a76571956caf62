"""Whatever takes the answers behind frequency weights one by one."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from ratings import as_counts, ratings

import ordfit as of


def counted(times, **options):
    data = as_counts(ratings(), ["y", "kind"])
    return of.fit("y ~ kind", data.assign(n=data["n"] * times), weights="n", **options)


def peak(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("family", ["cumulative", "adjacent"])
def test_weights_give_what_repeated_rows_give(monkeypatch, family):
    monkeypatch.setattr("ordfit.simulation.counts._BLOCK_CELLS", 500)
    data = as_counts(ratings(), ["y", "kind"])
    short = of.fit("y ~ kind", data, weights="n", family=family)
    long = of.fit("y ~ kind", data.loc[data.index.repeat(data["n"])], family=family)
    pd.testing.assert_series_equal(short.residuals(seed=1), long.residuals(seed=1), atol=1e-6)
    pd.testing.assert_frame_equal(short.simulate(3, seed=1), long.simulate(3, seed=1))


@pytest.mark.parametrize("verb", ["residuals", "simulate"])
def test_little_is_held_beside_the_result(monkeypatch, verb):
    monkeypatch.setattr("ordfit.simulation.counts._BLOCK_CELLS", 50_000)
    getattr(counted(1), verb)()
    fit = counted(1000)
    assert peak(getattr(fit, verb)) < 20 * fit.nobs


@pytest.mark.parametrize("verb", [of.Fit.residuals, of.Fit.simulate, of.plot.residuals])
@pytest.mark.parametrize("times", [500_000, 10**10])
def test_too_many_answers_are_refused_before_memory_is_taken(verb, times):
    fit = counted(times)

    def refused():
        with pytest.raises(of.OrdfitError, match="the limit is 25,000,000"):
            verb(fit)

    assert peak(refused) < 1e6


def test_a_continuous_response_is_drawn_as_counts():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    data = pd.DataFrame({"x": x, "y": x + rng.logistic(size=300), "n": 10**7})
    fit = of.fit("y ~ x", data, weights="n")
    draws = of.bootstrap(fit, 20, seed=1, jobs=1).tidy().set_index("term").loc["x"]
    wald = fit.tidy().set_index("term").loc["x"]
    assert draws["std_error"] == pytest.approx(wald["std_error"], rel=0.5)
    assert draws["conf_low"] < wald["estimate"] < draws["conf_high"]
