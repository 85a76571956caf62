"""Awkward data get a diagnosis in place of a failure."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special
from studies import quiet_fit, ratings

import ordfit as of


def cautioned(match, *args, **options):
    with pytest.warns(of.OrdfitWarning) as caught:
        fit = of.fit(*args, **options)
    assert [str(warning.message) for warning in caught] == list(fit.cautions)
    assert match in fit.summary()
    return fit


@pytest.mark.parametrize("random", ["", " + (1 | person)", " + (1 | person) + (1 | item)"])
@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
@pytest.mark.parametrize(("answer", "sign"), [(5, "+"), (1, "-")])
def test_separation_names_the_predictor_and_keeps_the_rest(random, family, answer, sign):
    data = ratings(1).assign(treated=np.arange(192) % 7 == 0).astype({"treated": int})
    data.loc[data["treated"] == 1, "y"] = answer
    options = {"family": family, "nagq": 1}
    fit = cautioned(f"treated goes to {sign}infinity", "y ~ x + treated" + random, data, **options)
    limit = quiet_fit("y ~ x" + random, data[data["treated"] == 0], **options)
    assert fit.coef["treated"] == float(f"{sign}inf")
    assert not fit.converged
    assert_allclose(fit.loglik, limit.loglik, atol=1e-5)
    kept = fit.tidy().query("term != 'treated'")[["estimate", "std_error"]]
    assert_allclose(kept, limit.tidy()[["estimate", "std_error"]], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_complete_separation_names_only_the_predictor_that_separates(link):
    data = ratings(2)
    data["y"] = 1 + (data["x"] > -0.4) + (data["x"] > 0.5)
    fit = cautioned("Complete separation: x goes to +infinity, which", "y ~ x + f", data, link=link)
    assert "firth=True" in fit.summary()
    assert fit.loglik > -1e-3


def test_a_large_coefficient_is_not_called_separation():
    data = ratings(2, people=200)
    data["y"] = 1 + (60 * data["x"] + np.random.default_rng(0).logistic(size=1600) > 0)
    fit = of.fit("y ~ x", data)
    assert fit.converged
    assert fit.coef["x"] > 30


def test_firth_adds_a_half_to_each_cell_of_a_two_by_two_table():
    table = pd.DataFrame({"y": [1, 2, 2], "x": [0, 0, 1], "n": [7, 3, 6]})
    fit = of.fit("y ~ x", table, weights="n", firth=True)
    assert_allclose(fit.coef["x"], np.log(6.5 / 0.5) - np.log(3.5 / 7.5), rtol=1e-5)


def test_firth_adds_a_half_to_the_end_categories_of_a_cumulative_logit():
    fit = of.fit(
        "y ~ 1", pd.DataFrame({"y": [1, 2, 3, 4], "n": [2, 5, 1, 4]}), weights="n", firth=True
    )
    assert_allclose(fit.thresholds, special.logit(np.array([2.5, 7.5, 8.5]) / 13), rtol=1e-5)


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_firth_is_finite_under_complete_separation(family, link):
    data = pd.DataFrame({"x": np.arange(18.0), "y": np.arange(18) // 6})
    fit = of.fit("y ~ x", data, family=family, link=link, firth=True)
    assert fit.converged
    assert 0 < fit.coef["x"] < 5
    assert np.isfinite(fit.tidy()["std_error"]).all()


def test_a_zero_variance_leaves_the_errors_of_the_plain_model():
    data = pd.concat([ratings(3, people=2).assign(person=p) for p in range(8)])
    fit = cautioned("variance of Intercept | person is zero", "y ~ x + (1 | person)", data)
    table, plain = fit.tidy(), of.fit("y ~ x", data).tidy()
    assert fit.converged
    assert table["estimate"].iloc[-1] == 0
    assert_allclose(table["std_error"][:-1], plain["std_error"], rtol=1e-4)


def test_a_correlation_of_one_is_reported_with_errors_for_the_rest():
    rng = np.random.default_rng(4)
    data = ratings(4, people=30, items=10)
    latent = rng.normal(size=30)[data["person"]] * (1.5 + data["x"]) + rng.logistic(size=300)
    data["y"] = np.digitize(latent, [-1.5, 0, 1.5])
    table = cautioned("correlation of ±1", "y ~ x + (1 + x | person)", data, nagq=1).tidy()
    assert table["estimate"].iloc[-1] == 1
    assert np.isfinite(table["std_error"][:-1]).all()


@pytest.mark.parametrize("random", ["", " + (1 | person)"])
def test_aliased_columns_are_named_and_dropped(random):
    data = ratings(5).eval("z = item * 0.1").eval("total = x + z + 3").assign(same=2.5)
    fit = cautioned("columns: total and same", "y ~ x + z + total + same" + random, data)
    plain = of.fit("y ~ x + z" + random, data)
    assert fit.coef[["total", "same"]].isna().all()
    assert_allclose(fit.coef[:2], plain.coef, rtol=1e-5)
    assert_allclose(fit.thresholds, plain.thresholds, rtol=1e-5)
    assert fit.aic == pytest.approx(plain.aic)


def test_an_empty_category_stays_and_its_cuts_are_one():
    data = ratings(6).query("y != 3")
    fit = cautioned("Nobody chose 3", "y ~ x", data, levels=[1, 2, 3, 4, 5])
    assert fit.levels == [1, 2, 3, 4, 5]
    assert list(fit.thresholds.index) == ["1|2", "2|4", "4|5"]
    assert fit.loglik == pytest.approx(of.fit("y ~ x", data).loglik)


def test_an_empty_category_keeps_its_place_in_the_adjacent_family():
    data = ratings(6).query("y != 3")
    fit = cautioned("Nobody chose 3", "y ~ x", data, family="adjacent", levels=[1, 2, 3, 4, 5])

    def deviance(p):
        scores = np.append(0, p[:3]) + p[3] * np.outer(data["x"], [1, 2, 4, 5])
        return -special.log_softmax(scores, axis=1)[data[["y"]].to_numpy() == [1, 2, 4, 5]].sum()

    direct = optimize.minimize(deviance, np.zeros(4))
    assert_allclose([fit.loglik, fit.coef["x"]], [-direct.fun, direct.x[3]], atol=1e-5)
    with pytest.raises(of.OrdfitError, match="unevenly spaced"):
        of.fit("y ~ x", data, family="adjacent")


def crossing_data():
    rng = np.random.default_rng(8)
    x = rng.uniform(-1, 3, 300)
    middle = rng.random(300) < np.clip(0.5 - 0.4 * x, 0, 1)
    return pd.DataFrame(
        {"x": x, "y": np.where(middle, 2, rng.choice([1, 3], 300)), "g": np.arange(300) % 20}
    )


def test_cuts_stay_in_order_at_the_constrained_optimum():
    data = crossing_data()
    fit = cautioned("1|2 and 2|3 are tied", "y ~ 1", data, nominal="~ x")
    ends = data["x"].agg(["min", "max"]).to_numpy()

    def deviance(p):
        below = special.expit(p[:2] - np.outer(data["x"], p[2:]))
        chances = np.diff(below, prepend=0, append=1)
        return -np.log(np.maximum(chances[np.arange(300), data["y"] - 1], 1e-300)).sum()

    order = {"type": "ineq", "fun": lambda p: p[1] - p[0] - ends * (p[3] - p[2])}
    direct = optimize.minimize(deviance, [-1, 1, 0, 0], constraints=order, tol=1e-12)
    assert fit.converged
    assert_allclose(fit.tidy()["estimate"], direct.x, atol=1e-4)
    gap = np.array([-1, 1, ends[1], -ends[1]])
    assert gap @ fit.vcov.to_numpy() @ gap == pytest.approx(0, abs=1e-12)


def test_cuts_stay_in_order_with_random_effects():
    data = crossing_data()
    fit = cautioned("1|2 and 2|3 are tied", "y ~ (1 | g)", data, nominal="~ x")
    assert fit.converged
    assert fit.loglik >= quiet_fit("y ~ 1", data, nominal="~ x").loglik - 1e-6
    assert np.diff(fit.thresholds)[0] - np.diff(fit.coef)[0] * data["x"].max() > -1e-8


@pytest.mark.parametrize(("answers", "end"), [([2, 3], "zero"), ([1, 5], "infinity")])
def test_a_runaway_scale_is_named(answers, end):
    data = ratings(9, people=40)
    data.loc[data.index % 5 == 0, ["f", "y"]] = [["c", answers[k % 3 > 0]] for k in range(64)]
    fit = cautioned(f"scale of f[c] goes to {end}", "y ~ f", data, scale="~ f")
    rest = of.fit("y ~ f", data[data["f"] != "c"], scale="~ f")
    assert_allclose(fit.coef[rest.coef.index], rest.coef, atol=2e-3)


def test_a_scale_predictor_far_from_zero_changes_nothing():
    data = ratings(10).eval("year = 2006 + item")
    data.loc[(data["item"] > 5) & (data["y"] == 2), "y"] = 1
    data.loc[(data["item"] > 5) & (data["y"] == 4), "y"] = 5
    fit, centred = (of.fit("y ~ x", data, scale=s) for s in ("~ year", "~ I(year - 2010)"))
    assert fit.loglik == pytest.approx(centred.loglik)
    assert abs(fit.coef["scale(year)"]) * 2000 > 100
    assert_allclose(fit.predict(), centred.predict(), atol=1e-8)
    assert fit.simulate(seed=1).equals(centred.simulate(seed=1))
    first, second = (of.avg_comparisons(f).to_pandas()["std_error"] for f in (fit, centred))
    assert_allclose(first, second, rtol=1e-5)


def test_a_term_that_is_also_nominal_keeps_its_shift_under_thresholds_mirrored_about_zero():
    plain = of.fit("y ~ f", ratings(14), threshold="symmetric2")
    freed = of.fit("y ~ f", ratings(14), threshold="symmetric2", nominal="~ f")
    assert list(freed.coef.index) == ["f[b] @ spacing.1", "f[b] @ spacing.2", "f[b]"]
    assert freed.loglik >= plain.loglik


def test_cauchit_finds_the_better_of_two_optima():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=80), [40, 45, 50, 55])
    y = np.append(np.digitize(2 * x[:80] + rng.standard_cauchy(80), [-1, 1]), [0, 0, 0, 0])
    fit = cautioned("another optimum", "y ~ x", pd.DataFrame({"x": x, "y": y}), link="cauchit")
    assert fit.coef["x"] > 1
    assert fit.loglik > fit.diagnosis.other_optimum


def test_few_groups_get_a_caution():
    assert cautioned("only 3 groups", "y ~ x + (1 | school)", ratings(11, people=12)).converged


def test_propagation_is_said_to_be_unverified_only_with_heavy_tails_and_few_answers():
    formula = "y ~ x + (1 | person) + (1 | item)"
    sparse = ratings(12, people=600, sd=2).sample(frac=0.3, random_state=0)
    assert not of.fit(formula, sparse).cautions
    assert not of.fit(formula, ratings(12, people=60, items=20), link="cauchit").cautions
    cautioned("accuracy could not be verified", formula, sparse, link="cauchit")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + (1 | row)", "only one row"),
        ("y ~ x + (1 | one)", "only one group"),
        ("y ~ x + (1 | answer)", "all answers are the same"),
        ("y ~ factor(item) + (1 | item)", "its own intercept"),
        ("y ~ x + (1 + odd | person)", "cannot identify"),
        ("y ~ x + (1 | person) + (1 | twin)", "cannot identify"),
        ("y ~ x + (1 + x + I(2 * x) | person)", "cannot identify"),
        ("y ~ x + (1 + late | pair)", "cannot identify"),
    ],
)
def test_a_variance_that_cannot_be_identified_is_refused(formula, message):
    data = ratings(13).assign(
        row=range(192), one=1, late=np.arange(192) % 2, pair=np.arange(192) // 2
    )
    data = data.assign(answer=data["y"], odd=data["person"] % 2, twin=-data["person"])
    with pytest.raises(of.OrdfitError, match=message):
        of.fit(formula, data)


@pytest.mark.parametrize("seed", range(12))
def test_variances_that_are_truly_zero_converge_with_sane_intervals(seed):
    fit = quiet_fit("y ~ x + (1 + x | person)", ratings(seed, people=100, items=12, sd=0))
    assert fit.converged
    assert not (fit.tidy().query("part == 'sd'")["conf_high"] > 2).any()
