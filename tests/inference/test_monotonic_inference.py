"""Tests and intervals of monotonic terms, against closed forms and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from studies import banded, quiet_fit

import ordfit as of
from ordfit.core.small_sample.freedom import Reference
from ordfit.uncertainty.ordered import Steps

DIFFERENCES = np.diff(np.eye(5), axis=0)
"""A root of the covariance of the steps between five equally precise levels."""


def row(table, term):
    frame = table.to_pandas() if hasattr(table, "to_pandas") else table
    return frame.set_index("term").loc[term]


def test_the_tail_is_bartholomews():
    """With equal weights, the level probabilities are Stirling numbers over 5!."""
    weights, statistic = np.array([50, 35, 10, 1]) / 120, 9.0
    law = Steps(np.zeros(4), DIFFERENCES, [4], Reference()).law
    both_ways = 2 * weights @ stats.chi2.sf(statistic, [1, 2, 3, 4])
    assert Reference(law=law).wald_p_value(statistic, 4) == pytest.approx(both_ways, rel=0.04)


@pytest.mark.parametrize(
    ("sizes", "free", "df"), [([4], 0, np.inf), ([2, 2], 0, 8), ([4], 2, np.inf)]
)
def test_p_values_are_uniform_under_the_null(sizes, free, df):
    rng, count = np.random.default_rng(1), 1500
    law = Steps(np.zeros(4), DIFFERENCES, sizes, Reference()).law
    gains = []
    for z in rng.normal(size=(count, 5)):
        steps = Steps(DIFFERENCES @ z, DIFFERENCES, sizes, Reference())
        vars(steps)["law"] = law
        gains.append(steps.statistic)
    gains = np.array(gains) + (rng.chisquare(free, count) if free else 0)
    gains /= 1 if np.isinf(df) else rng.chisquare(df, count) / df
    for level in (0.05, 0.3, 0.8):
        p_value = Reference(df, law=law).wald_p_value(np.quantile(gains, 1 - level), 4 + free)
        assert p_value == pytest.approx(level, abs=3.5 * np.sqrt(level * (1 - level) / count))


@pytest.mark.parametrize(
    "truth", [[0, 0, 0, 0], [1, 1, 1, 1], [0, 4, 0, 0], [-2, 0, 0, 0]], ids=str
)
def test_intervals_cover_and_agree_with_the_test(truth):
    law, missed = Steps(np.zeros(4), DIFFERENCES, [4], Reference()).law, []
    for z in np.random.default_rng(2).normal(size=(200, 5)):
        steps = Steps(truth + DIFFERENCES @ z, DIFFERENCES, [4], Reference())
        vars(steps)["law"] = law
        low, high = steps.interval(0.1, np.inf)[0]
        assert (low > 0 or high < 0) == (steps.test.p_value < 0.2)
        missed.append(not low <= sum(truth) <= high)
    assert 0.08 < np.mean(missed) < 0.27


@pytest.mark.parametrize("rest", ["", " + (1 | person)"])
def test_every_table_gives_the_same_test(rest):
    data = banded(3, effect=0.15)
    fit, without = quiet_fit(f"y ~ mo(band) + x{rest}", data), quiet_fit(f"y ~ x{rest}", data)
    wald, ratio = row(fit.tidy(), "mo(band)"), row(of.drop1(fit), "mo(band)")
    for table in (of.anova(fit), of.anova(fit, type=3), of.odds_ratios(fit), of.standardized(fit)):
        assert row(table, "mo(band)")["p_value"] == pytest.approx(wald["p_value"])
    assert row(of.compare_linear(fit), "mo(band)")["p_value"] == pytest.approx(wald["p_value"])
    assert row(of.anova(without, fit), "Model 2")["p_value"] == pytest.approx(
        ratio["p_value"], 1e-3
    )
    assert ratio["statistic"] == pytest.approx(wald["statistic"] ** 2, rel=0.1)
    chi_squares = stats.chi2.sf(ratio["statistic"], [1, 3])
    assert chi_squares[0] < ratio["p_value"] < chi_squares[1]
    ends = ["conf_low", "conf_high"]
    assert_allclose(
        np.log(row(of.odds_ratios(fit), "mo(band)")[ends].astype(float)), wald[ends].astype(float)
    )


@pytest.mark.parametrize("seed", range(4))
def test_profile_intervals_are_near_walds_on_both_sides_of_zero(seed):
    fit = of.fit("y ~ mo(band) + x", banded(seed, effect=0.2 * seed, people=100))
    wald, profile = (
        fit.tidy(interval=kind).query("part == 'location'") for kind in ("wald", "profile")
    )
    for end in ("conf_low", "conf_high"):
        assert (abs(wald[end] - profile[end]) < 0.15 * wald["std_error"]).all()


def test_tied_levels_are_not_known_to_be_equal():
    data = banded(0, effect=0.0, people=100)
    fit, free = of.fit("y ~ mo(band)", data), of.fit("y ~ factor(band)", data)
    assert (fit.tidy().query("part == 'share'")["estimate"] == 0).any()
    own, plain = (
        of.avg_predictions(each, variables="band", type="latent").pairs("none").to_pandas()
        for each in (fit, free)
    )
    assert_allclose(own["std_error"], plain["std_error"], rtol=0.01)
    assert (own["conf_low"] < plain["conf_low"] + 0.005).all()
    assert (own["conf_high"] > plain["conf_high"] - 0.005).all()
    assert (own["p_value"] > plain["p_value"] - 0.01).all()


def test_a_wrong_order_does_not_make_another_term_significant():
    """The predictor `peak` is a noisy copy of a hump in `band`, and has no effect of its own."""
    data, rng = banded(0, people=200), np.random.default_rng(0)
    hump = 1.0 * data["band"].isin([1, 2])
    data["peak"] = hump + rng.normal(0, 0.5, len(data))
    data["y"] = np.digitize(hump + rng.logistic(size=len(data)), [-1, 0, 1])
    fit, free = of.fit("y ~ mo(band) + peak", data), of.fit("y ~ factor(band) + peak", data)
    expected = row(of.drop1(free), "peak")["p_value"]
    assert row(of.drop1(fit), "peak")["statistic"] > 8
    assert row(of.drop1(fit), "peak")["p_value"] == pytest.approx(expected, rel=1e-4)
    for table in (fit.tidy(), of.anova(fit)):
        assert row(table, "peak")["p_value"] == pytest.approx(expected, abs=0.05)
    assert row(of.nominal_test(fit), "mo(band)")["p_value"] == pytest.approx(
        row(of.nominal_test(free), "factor(band)")["p_value"], rel=1e-4
    )


def test_only_monotonic_models_are_nested_in_a_monotonic_one():
    data = banded(1)
    large = of.fit("y ~ mo(band) + x + f", data)
    assert row(of.anova(of.fit("y ~ band + x", data), large), "Model 2")["df"] == 3
    for term in ("factor(band)", "I((band - 1)^2)"):
        with pytest.raises(of.OrdfitError, match="not monotonic"):
            of.anova(of.fit(f"y ~ {term}", data), large)


def test_the_bootstrap_agrees_with_the_covariance():
    fit = of.fit("y ~ mo(band) + x", banded(0, effect=0.05, people=60))
    drawn, plain = (
        row(of.bootstrap(fit, 300, seed=1, jobs=1).tidy(), "mo(band)"),
        row(fit.tidy(), "mo(band)"),
    )
    assert drawn["std_error"] == pytest.approx(plain["std_error"], rel=0.15)
    assert drawn["p_value"] == pytest.approx(plain["p_value"], abs=0.12)


def test_pooling_keeps_the_order_when_imputations_disagree():
    data = banded(0, effect=0.3)
    fits = [of.fit("y ~ mo(band)", own) for own in (data, data, data.eval("band = 3 - band"))]
    tidy = of.pool(fits).tidy()
    assert tidy.query("part == 'share'")["estimate"].min() >= 0
    assert row(tidy, "mo(band)")["p_value"] > 0.3


@pytest.mark.parametrize("test", ["wald", "lr"])
def test_power_grows_from_the_level(test):
    def power(step):
        truth = of.specify("y ~ mo(band)", [step], [-1, 1], factors={"band": [0, 1, 2, 3]})
        return of.power(truth, data=banded(), test=test, nsim=20, seed=1, jobs=1).to_pandas()

    assert power(0.0)["power"].item() <= 0.2 < 0.9 <= power(0.6)["power"].item()


def test_a_share_has_no_profile():
    with pytest.raises(of.OrdfitError, match="A share has no profile"):
        of.profile(of.fit("y ~ mo(band)", banded()), "mo(band)[1 - 0]")


def test_a_jackknife_agrees_with_the_sandwich_where_steps_are_tied():
    data = banded(0, effect=0.0, people=40)
    for person in range(40):
        data[f"rep{person}"] = (data["person"] != person) * 40 / 39
    options = {"sampling_weights": np.ones(len(data)), "replicate_weights": "rep*"}
    jackknife = of.fit("y ~ mo(band)", data, replicates="jk1", **options)
    clustered = of.fit("y ~ mo(band)", data, cluster="person", small_sample=False)
    assert jackknife.uncertainty.release is not None
    assert_allclose(jackknife.tidy()["std_error"], clustered.tidy()["std_error"], rtol=0.05)


def test_the_report_and_the_table_explain_the_term(tmp_path):
    fit = of.fit("y ~ mo(band) + x", banded())
    of.report(fit, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for words in ("average step", "chi-bar-square", "Charpentier, E. (2020)"):
        assert words in page
    assert "Shares of monotonic effects" in str(of.table(fit, odds_ratios=True))
