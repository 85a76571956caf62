import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import ordfit as of


def test_posterior_matches_integration_on_a_grid():
    counts = np.array([3, 0, 5])
    data = pd.DataFrame({"y": [1, 3], "n": [3, 5]})
    with pytest.warns(of.OrdfitWarning, match="Nobody chose 2"):
        fit = of.bayes("y ~ 1", data, levels=[1, 2, 3], weights="n", seed=1)
    low, gap = np.meshgrid(np.linspace(-8, 6, 400), (np.arange(800) + 0.5) / 80)
    density = special.expit(low) ** counts[0] * special.expit(-low - gap) ** counts[2]
    density *= stats.t.pdf(low, 3, 0, 2.5) * stats.t.pdf(low + gap, 3, 0, 2.5)
    for cut, row in zip((low, low + gap), fit.tidy().itertuples(), strict=True):
        mean = np.average(cut, weights=density)
        sd = np.sqrt(np.average((cut - mean) ** 2, weights=density))
        assert row.estimate == pytest.approx(mean, abs=0.08 * sd)
        assert row.std_error == pytest.approx(sd, rel=0.08)


def test_default_priors_leave_a_clear_effect_alone(plain):
    assert plain.coef["temp[warm]"] == pytest.approx(2.50, rel=0.05)


@pytest.mark.parametrize(
    "options",
    [
        {"link": "probit", "scale": "~ x"},
        {"family": "sequential", "link": "cloglog", "nominal": "~ g"},
        {"family": "adjacent", "threshold": "equidistant"},
        {"threshold": "symmetric", "nominal": "~ g"},
    ],
    ids=str,
)
def test_a_large_study_agrees_with_maximum_likelihood(options):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.integers(3, 7, 6000), "g": rng.choice(["a", "b"], 6000)})
    data["y"] = np.digitize(0.5 * data["x"] + rng.logistic(size=6000), [1, 2.2, 3.4])
    got = of.bayes("y ~ x", data, seed=1, **options).tidy()
    expected = of.fit("y ~ x", data, **options).tidy()
    assert list(got["term"]) == list(expected["term"])
    assert ((got["estimate"] - expected["estimate"]).abs() < 0.25 * expected["std_error"]).all()
    np.testing.assert_allclose(got["std_error"], expected["std_error"], rtol=0.1)


def test_group_effects_come_back_on_the_users_scale():
    rng = np.random.default_rng(4)
    group, day = np.repeat(np.arange(12), 200), np.tile([100.0, 400.0], 1200)
    spread = np.where(rng.random(2400) < 0.5, 5, 6)
    eta = rng.normal(0, 1, 12)[group] + rng.normal(0, 0.004, 12)[group] * day
    y = np.digitize(eta + np.exp(0.3 * (spread - 5)) * rng.logistic(size=2400), [-1, 1])
    data = pd.DataFrame({"y": y, "g": group, "day": day, "s": spread - 4})
    call = {"formula": "y ~ day + (1 + day | g)", "data": data, "scale": "~ s"}
    got, expected = of.bayes(**call, seed=1).ranef(), of.fit(**call, nagq=1).ranef()
    assert ((got["estimate"] - expected["estimate"]).abs() < 0.6 * got["std_error"]).all()


def test_a_mixed_model_mixes_well_and_says_so(judged):
    table = judged.tidy(level=0.89)
    assert judged.converged
    assert table["r_hat"].max() <= 1.01
    assert table["ess_bulk"].min() > 2000
    assert "p_value" not in table
    draws = judged.draws()
    np.testing.assert_allclose(table["conf_low"], draws.quantile(0.055))
    assert table["p_direction"][0] == (draws["1|2"] < 0).mean()
    assert judged.parameters[-1] == pytest.approx(table["estimate"].iloc[-1])
    for words in ("0 divergent", "student_t(3, 0, 2.5)", "normal(0, 5)", "R-hat", "seed 1"):
        assert words in judged.summary()


def test_a_seed_repeats_the_draws(wine, glance):
    first = glance("rating ~ temp + (1 | judge)", wine, seed=None)
    again = glance("rating ~ temp + (1 | judge)", wine, seed=first.run.seed)
    other = glance("rating ~ temp + (1 | judge)", wine, seed=first.run.seed + 1)
    assert first.draws().equals(again.draws())
    assert not first.draws().equals(other.draws())


def test_a_fit_survives_pickling(judged):
    assert pickle.loads(pickle.dumps(judged)).tidy().equals(judged.tidy())


def test_nominal_cuts_stay_in_order_where_the_constraint_binds():
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 1, 150)
    latent = rng.logistic(size=150)
    y = (latent > 0).astype(int) + (latent > np.maximum(2 - 4 * x, 0))
    fit = of.bayes("y ~ 1", pd.DataFrame({"y": y, "x": x}), nominal="~ x", seed=1)
    low, high, slope_low, slope_high = fit.uncertainty.parameters.T[:, :, None]
    gaps = high - low - (slope_high - slope_low) * x
    assert 0 < gaps.min() < 0.001
    assert fit.run.divergences == 0


def test_a_zero_variance_is_sampled_without_divergences():
    data = pd.DataFrame({"y": np.tile([1, 2, 3, 2], 40), "g": np.repeat(np.arange(20), 8)})
    fit = of.bayes("y ~ 1 + (1 | g)", data, seed=1)
    assert fit.converged
    assert fit.tidy()["conf_low"].iloc[-1] < 0.02


def test_a_bad_run_says_what_to_try(wine):
    with pytest.warns(of.OrdfitWarning) as caught:
        fit = of.bayes("rating ~ temp + (1 | judge)", wine, draws=40, target_accept=0.02, seed=1)
    said = " ".join(str(warning.message) for warning in caught)
    for words in ("diverged", "target_accept=0.99", "R-hat", "too few effective", "draws=1000"):
        assert words in said
        assert words in fit.summary()
    assert not fit.converged


def test_one_chain_has_an_r_hat(wine, glance):
    assert np.isfinite(glance("rating ~ temp", wine, chains=1).tidy()["r_hat"]).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sampling_weights": "judge"}, "design-based"),
        ({"cluster": "judge"}, r"\(1 \| cluster\)"),
        ({"nagq": 7}, "no quadrature"),
        ({"link": "log-gamma"}, "fixed shape"),
        ({"chain": 2}, "Did you mean 'chains'"),
        ({"draws": 0}, "draws must be"),
        ({"draws": 10**9}, "fewer draws"),
        ({"seed": -1}, "seed must be"),
        ({"target_accept": 1}, "between 0 and 1"),
        ({"prior_only": "yes"}, "True or False"),
    ],
)
def test_bad_options_are_refused(wine, options, words):
    with pytest.raises(of.OrdfitError, match=words):
        of.bayes("rating ~ temp", wine, **options)


def test_a_continuous_response_is_refused():
    with pytest.raises(of.OrdfitError, match="continuous"):
        of.bayes("y ~ 1", pd.DataFrame({"y": np.arange(300.0)}))


def test_a_missing_extra_gives_the_install_line(wine, monkeypatch):
    monkeypatch.setitem(sys.modules, "nutpie", None)
    with pytest.raises(of.OrdfitError, match=r'pip install "ordfit\[bayes\]"'):
        of.bayes("rating ~ temp", wine)


def test_the_verbs_summarise_the_draws(wine, plain):
    draws = plain.draws()
    cold, warm = (special.expit(draws["1|2"] - step * draws["temp[warm]"]) for step in (0, 1))
    row = wine.iloc[[0]]
    change = of.comparisons(plain, newdata=row, variables="temp", level=0.89).to_pandas().iloc[0]
    assert plain.predict(row).iloc[0, 0] == pytest.approx(cold.mean(), rel=0.02)
    assert change["estimate"] == pytest.approx((warm - cold).mean())
    assert change["conf_low"] == pytest.approx((warm - cold).quantile(0.055))
