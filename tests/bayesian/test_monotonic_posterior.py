"""The posterior of a monotonic term, against sums on a grid and against its prior."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from studies import banded

import ordfit as of


def test_the_posterior_matches_a_grid():
    x, lower, higher = np.arange(3), np.array([9, 4, 5]), np.array([4, 8, 7])
    data = {"x": np.r_[x, x], "y": np.repeat([1, 2], 3), "n": np.r_[lower, higher]}
    priors = {"threshold": "normal(0, 2)", "mo(x)": "normal(0, 1)"}
    tidy = of.bayes("y ~ mo(x)", data, weights="n", priors=priors, draws=5000, seed=1).tidy()
    grid = np.meshgrid(np.linspace(-4, 4, 81), np.linspace(-3, 3, 81), np.arange(0.005, 1, 0.01))
    cut, average, share = grid
    density = stats.norm.pdf(cut, 0, 2) * stats.norm.pdf(average)
    for reached, below, above in zip((0, share, 1), lower, higher, strict=True):
        chance = special.expit(cut - 2 * average * reached)
        density *= chance**below * (1 - chance) ** above
    means = np.array([np.average(values, weights=density) for values in grid])
    sds = np.sqrt([np.average(values**2, weights=density) for values in grid] - means**2)
    assert (abs(tidy["estimate"][:3] - means) < 0.04 * sds).all()
    assert_allclose(tidy["std_error"][:3], sds, rtol=0.03)


@pytest.mark.parametrize("priors", [None, {"location": "normal(0, 0.7)"}])
def test_the_prior_is_the_one_that_is_stated(priors):
    options = {"scale": "~ f" if priors else None, "priors": priors, "prior_only": True, "seed": 1}
    fit = of.bayes("y ~ x + mo(band) * f", banded(), draws=3000, **options)
    draws, stated = fit.draws(), fit.prior_summary().to_pandas()
    assert stated["term"].tolist() == fit.tidy()["term"].tolist()
    for _, (part, term, distribution, _) in stated.iterrows():
        if part == "share":
            assert distribution == "dirichlet(1)"
            assert stats.kstest(draws[term], stats.beta(1, 2).cdf).statistic < 0.05
        elif part == "location":
            sd = float(distribution.removeprefix("normal(0, ").removesuffix(")"))
            assert stats.kstest(draws[term], stats.norm(0, sd).cdf).statistic < 0.05


def test_shares_take_no_other_prior():
    with pytest.raises(of.OrdfitError, match="always have a uniform Dirichlet"):
        of.bayes("y ~ mo(band)", banded(), priors={"share": "normal(0, 1)"})
