import numpy as np
import pytest
from ratings import as_counts, ratings
from scipy import special, stats

import ordfit as of


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
def test_residuals_of_a_true_model_have_their_promised_laws(family):
    data, formula = ratings(people=200, sd=2), "y ~ x + (1 | person)"
    data["y"] = of.fit(formula, data, family=family, nagq=1).simulate(seed=1)["sim_1"]
    fit = of.fit(formula, data, family=family, nagq=1)
    assert stats.kstest(fit.residuals(seed=1), "norm").pvalue > 0.05
    assert stats.kstest(fit.residuals("uniform", seed=2), "uniform").pvalue > 0.05
    assert fit.residuals(random="fitted", seed=1).std() < fit.residuals(seed=1).std()


def test_a_surrogate_lies_between_the_cuts_of_its_answer():
    data = ratings(sd=0)
    fit = of.fit("y ~ x", data, link="cloglog")
    latent = fit.residuals("surrogate", seed=1) + fit.coef["x"] * data["x"]
    assert (1 + np.searchsorted(fit.thresholds, latent) == data["y"]).all()


def test_residuals_show_a_missing_curve():
    data = ratings(sd=0, effect=1.5).eval("w = (2 * (item % 2) - 1) * sqrt(x + 5)")
    found = of.fit("y ~ w", data).residuals(seed=1)
    assert stats.pearsonr(found, data["w"] ** 2).pvalue < 0.001


def test_far_tails_keep_their_digits():
    data = ratings(people=400, sd=0, effect=3)
    data.loc[0, ["x", "y"]] = -14.0, 4
    fit = of.fit("y ~ x", data)
    least = -special.ndtri(special.expit(-14 * fit.coef["x"] - fit.thresholds.iloc[-1]))
    assert 8.3 < least < fit.residuals(seed=1)[0] < least + 1


def test_frequencies_give_one_residual_for_each_answer():
    fit = of.fit("y ~ kind", as_counts(ratings(), ["y", "kind"]), weights="n")
    assert fit.residuals(seed=1).nunique() == 480


def test_surrogates_need_a_latent_scale():
    with pytest.raises(of.OrdfitError, match="adjacent family"):
        of.fit("y ~ x", ratings(), family="adjacent").residuals("surrogate")
