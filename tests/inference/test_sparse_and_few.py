"""Bootstrap intervals with few groups, Brant's test in sparse tables, and quantiles."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ordfit as of

pytestmark = pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")


def balanced(seed, sd, groups=8, each=40):
    """Nearly a linear model: a probit with many categories."""
    rng, g = np.random.default_rng(seed), np.arange(groups).repeat(each)
    latent = sd * rng.normal(size=groups)[g] + rng.normal(size=len(g))
    y = np.searchsorted(np.quantile(latent, np.arange(1, 8) / 8), latent)
    return {"g": g, "x": g % 2, "y": y}


def test_a_bootstrap_of_a_balanced_design_gives_chi_square_and_t():
    fit = of.fit("y ~ x + (1 | g)", balanced(1, 0.6), link="probit", nagq=1)
    drawn = of.bootstrap(fit, 500, seed=1, jobs=1)
    slope, sd = (drawn.tidy(level=0.8).iloc[k] for k in (-2, -1))
    noise = 1.07 / 40
    squares = 8 * (sd["estimate"] ** 2 + noise)
    exact = np.sqrt(squares / stats.chi2.ppf([0.9, 0.1], 6) - noise)
    assert [sd["conf_low"], sd["conf_high"]] == pytest.approx(exact, rel=0.1)
    width = 2 * stats.t.ppf(0.9, 6) * np.sqrt(squares / 6 / 2)
    assert slope["conf_high"] - slope["conf_low"] == pytest.approx(width, rel=0.12)
    ends = sd[["conf_low", "conf_high"]].to_numpy(float) ** 2
    icc = drawn.icc(0.8)[["conf_low", "conf_high"]].iloc[0]
    assert np.allclose(icc, ends / (1 + ends), atol=1e-3)
    verb = of.avg_comparisons(drawn, variables="x", type="latent", level=0.8).frame
    assert verb["conf_high"][0] == pytest.approx(slope["conf_high"])


@pytest.mark.parametrize("method", ["parametric", "cluster"])
def test_a_bootstrap_gives_an_sd_of_zero_an_upper_limit(method):
    fits = (of.fit("y ~ x + (1 | g)", balanced(seed, 0.0, each=10)) for seed in range(9))
    fit = next(fit for fit in fits if fit.tidy()["estimate"].iloc[-1] == 0)
    sd = of.bootstrap(fit, 100, method=method, seed=1, jobs=1).tidy().iloc[-1]
    assert sd["conf_low"] == 0
    assert 0.5 < sd["conf_high"] < 5


def sparse_table(rng, rows=100, scale=1.0):
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    latent = 0.8 * data["a"] + rng.logistic(size=rows) * scale ** data["b"]
    return data.assign(y=np.searchsorted(np.linspace(-2.5, 2.5, 6), latent))


@pytest.mark.parametrize("options", [{}, {"scale": "~ c"}, {"robust": True}])
def test_brant_holds_its_level_in_a_sparse_table(options):
    rng = np.random.default_rng(4)
    fits = (of.fit("y ~ a + b + c", sparse_table(rng), **options) for _ in range(150))
    p = np.array([of.brant(fit).frame["p_value"][0] for fit in fits])
    assert np.mean(~(p > 0.05)) < 0.1
    assert np.mean(p) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("options", [{}, {"scale": "~ c"}])
def test_the_score_test_is_near_the_likelihood_ratio_and_finds_the_column(options):
    fit = of.fit("y ~ a + b", sparse_table(np.random.default_rng(5), 600, 1.3), **options)
    found = of.brant(fit)
    assert "score test" in found.notes[0]
    ratios = of.nominal_test(fit, ["a", "b"]).frame["statistic"].to_numpy()
    assert found.frame["statistic"][1:].to_numpy() == pytest.approx(ratios, rel=0.25, abs=2)
    assert found.frame["p_value"][2] < 0.001


def test_a_quantiles_interval_follows_a_transform_of_the_response():
    rng = np.random.default_rng(6)
    x = rng.normal(size=400)
    y, ends = x + rng.logistic(size=400), []
    for response in (y, np.exp(y)):
        fit = of.fit("y ~ x", {"x": x, "y": response})
        found = of.predictions(fit, {"x": [-1, 1.5]}, type="quantile", q=[0.5, 0.9]).frame
        ends.append(found[["conf_low", "estimate", "conf_high"]].to_numpy())
    assert np.log(ends[1]) == pytest.approx(ends[0], abs=0.05)
