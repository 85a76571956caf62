"""Cross-validation, predictive checks and the export."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import ordfit as of


def test_loo_matches_exact_refits_by_integration():
    fit = of.bayes("y ~ 1", pd.DataFrame({"y": [0, 1], "n": [4, 11]}), weights="n", seed=1)
    cut = np.linspace(-12, 12, 4001)
    chances = special.expit([cut, -cut])
    joint = stats.t.pdf(cut, 3, 0, 2.5) * chances[0] ** 4 * chances[1] ** 11
    exact = np.log(joint.sum() / (joint / chances).sum(axis=1))
    result = of.loo(fit)
    np.testing.assert_allclose(result.pointwise["elpd"], exact, atol=0.04)
    each = np.repeat(result.pointwise["elpd"], [4, 11])
    assert result.elpd == pytest.approx(each.sum())
    assert result.std_error == pytest.approx(np.sqrt(15) * each.std(ddof=1))
    assert result.p_loo == pytest.approx(1, abs=0.2)


def test_arviz_gets_the_same_draws_and_the_same_loo(judged):
    exported = judged.to_arviz()
    import arviz

    warm = exported.posterior["location"].sel(location_term="temp[warm]")
    np.testing.assert_array_equal(warm.to_numpy().ravel(), judged.draws()["temp[warm]"])
    assert exported.posterior["effects_judge"].shape == (4, 1000, 1, 9)
    ours = of.loo(judged)
    theirs = arviz.loo(exported, pointwise=True, reff=1.0)
    # ArviZ 0.x smooths a tail that is one draw longer than arviz-stats's.
    np.testing.assert_allclose(theirs.pareto_k, ours.pointwise["pareto_k"], atol=0.05)
    each = theirs.elpd_i if hasattr(theirs, "elpd_i") else theirs.loo_i
    np.testing.assert_allclose(each, ours.pointwise["elpd"], atol=2e-3)
    assert "leaves out rows, not groups" in ours


def test_comparison_ranks_the_fits_by_paired_differences(plain, judged):
    table = of.loo_compare(plain, judged).to_pandas()
    difference = of.loo(plain).pointwise["elpd"] - of.loo(judged).pointwise["elpd"]
    assert list(table["model"]) == [judged.formula, plain.formula]
    np.testing.assert_allclose(table["elpd_diff"], [0, difference.sum()])
    np.testing.assert_allclose(table["se_diff"], [0, np.sqrt(72) * difference.std()])
    assert list(of.loo_compare({"a": plain, "b": judged}).to_pandas()["model"]) == ["b", "a"]


def test_an_influential_row_is_named():
    data = pd.DataFrame({"y": [0, 1] * 10 + [1], "lone": [0] * 20 + [1]})
    with pytest.warns(of.OrdfitWarning, match="Separation"):
        fit = of.bayes("y ~ lone", data, seed=1)
    with pytest.warns(of.OrdfitWarning, match=r"Pareto k .* 1 of 21 rows \(20\)"):
        assert "Pareto k is above" in of.loo(fit)


def test_what_cannot_be_compared_is_refused(wine, plain, glance):
    with pytest.raises(of.OrdfitError, match="different rows"):
        of.loo_compare(plain, glance("rating ~ temp", wine.iloc[1:]))
    with pytest.raises(of.OrdfitError, match="at least two"):
        of.loo_compare(plain)
    with pytest.raises(of.OrdfitError, match=r"from of\.bayes"):
        of.loo(of.fit("rating ~ temp", wine))
    with pytest.raises(of.OrdfitError, match="prior_only"):
        of.loo(glance("rating ~ temp", wine, prior_only=True))


def test_replicates_of_a_sound_model_cover_the_data(wine, judged):
    table = of.predictive_check(judged, by="temp").to_pandas()
    shares = pd.crosstab(wine["temp"], wine["rating"], normalize="index")
    np.testing.assert_allclose(table["observed"], shares.to_numpy().ravel())
    np.testing.assert_allclose(table.groupby("temp", observed=True)["estimate"].sum(), 1)
    assert table["observed"].between(table["conf_low"], table["conf_high"]).all()
    fresh = of.predictive_check(judged, by="judge", random="population", nsim=300).to_pandas()
    kept = of.predictive_check(judged, by="judge", nsim=300).to_pandas()
    misses = [(check["estimate"] - check["observed"]).abs().mean() for check in (kept, fresh)]
    assert misses[0] < misses[1]


def test_replicates_show_a_missing_scale_term():
    counts = [10, 80, 10, 45, 10, 45]
    data = pd.DataFrame({"y": [1, 2, 3] * 2, "g": list("aaabbb"), "n": counts})
    check = of.predictive_check(of.bayes("y ~ g", data, weights="n", seed=1), by="g")
    assert list(check.to_pandas()["count"]) == counts
    assert "6 of 6 observed shares lie outside" in check
