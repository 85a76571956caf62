import dataclasses
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import special
from studies import numerical_jacobian, quiet_fit, ratings

import ordfit as of
from ordfit import limits
from ordfit.core.likelihood.information import log_likelihood
from ordfit.record import reported

WINE = "rating ~ temp + contact + (1 | judge)"


@pytest.fixture(scope="module")
def wine():
    return of.clmm(WINE, of.example("wine"))


def test_the_record_is_labelled_and_frozen(wine):
    assert list(wine.coef.index) == ["temp[warm]", "contact[yes]"]
    assert list(wine.thresholds.index) == ["1|2", "2|3", "3|4", "4|5"]
    assert (wine.nobs, wine.levels, wine.converged) == (72, [1, 2, 3, 4, 5], True)
    assert wine.aic == pytest.approx(14 - 2 * wine.loglik)
    assert wine.bic == pytest.approx(7 * np.log(72) - 2 * wine.loglik)
    assert_allclose(np.sqrt(np.diag(wine.vcov)), wine.tidy()["std_error"])
    with pytest.raises(dataclasses.FrozenInstanceError):
        wine.loglik = 0.0
    edited = wine.coef
    edited.iloc[0] = 0.0
    assert wine.coef.iloc[0] > 3
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(wine)).tidy(), wine.tidy())


def test_an_sd_gets_a_positive_interval_and_no_p_value(wine):
    row = wine.tidy().iloc[-1]
    assert 0 < row["conf_low"] < row["estimate"] < row["conf_high"]
    assert np.isnan(row["p_value"])


def test_the_summary_says_how_to_read_the_fit():
    data = of.example("wine").astype({"judge": float})
    data.loc[[0, 5], "judge"] = np.nan
    summary = of.fit(WINE, data, link="probit").summary()
    for words in ("probit", "higher categories", "quadrature", "2 with missing values (judge: 2)"):
        assert words in summary
    assert "<table" in summary._repr_html_()


def test_the_intraclass_correlation_is_the_groups_share(wine):
    sd, error = wine.tidy().iloc[-1][["estimate", "std_error"]]
    total = sd**2 + np.pi**2 / 3
    expected = [sd**2 / total, error * 2 * sd * np.pi**2 / 3 / total**2]
    assert_allclose(wine.icc().iloc[0][["estimate", "std_error"]].astype(float), expected)
    with pytest.raises(of.OrdfitError, match="no single latent scale"):
        of.fit(WINE, of.example("wine"), family="sequential").icc()


def test_errors_of_sds_and_correlations_follow_the_delta_method():
    fit = of.fit("y ~ x + (1 + x | person)", ratings(2, people=40, sd=1.5), nagq=1)
    model = fit.form.model
    jacobian = numerical_jacobian(lambda p: reported.values(model, p), fit.parameters)
    root = jacobian @ fit.uncertainty.root
    assert_allclose(fit.vcov, root @ root.T, atol=1e-8)


def test_a_groups_error_is_the_curvature_at_its_mode(wine):
    data, first = of.example("wine").query("judge == 1"), wine.ranef().iloc[0]
    eta = wine.coef.iloc[0] * (data["temp"] == "warm") + wine.coef.iloc[1] * (
        data["contact"] == "yes"
    )
    cuts, y = np.concatenate([[-np.inf], wine.thresholds, [np.inf]]), data["rating"].astype(int)

    def log_posterior(b):
        chances = special.expit(cuts[y] - eta - b) - special.expit(cuts[y - 1] - eta - b)
        return np.log(chances).sum() - b**2 / (2 * wine.tidy()["estimate"].iloc[-1] ** 2)

    values = [log_posterior(first["estimate"] + step) for step in (-1e-3, 0, 1e-3)]
    assert first["std_error"] == pytest.approx((-np.diff(values, 2)[0] / 1e-6) ** -0.5, rel=1e-4)


def test_polars_gives_the_same_fit():
    data = ratings()
    frame = pl.DataFrame({name: data[name].tolist() for name in data})
    formula = "y ~ x * f + (1 | person)"
    pd.testing.assert_frame_equal(of.fit(formula, frame).tidy(), of.fit(formula, data).tidy())


@pytest.mark.parametrize(
    "options", [{}, {"scale": "~ f"}, {"link": "log-gamma"}, {"cluster": "person"}]
)
def test_a_continuous_response_equals_the_dense_fit(options, monkeypatch):
    data = ratings(1, people=30)
    data["y"] = np.exp(data["x"] + np.random.default_rng(1).logistic(size=240))
    banded = of.fit("y ~ x + f", data, **options)
    assert "threshold" not in set(banded.tidy()["part"])
    assert len(banded.thresholds) == 239
    assert "239 thresholds are in" in banded.summary()
    table, grid = banded.tidy(), {"x": [-2, 0, 1], "f": ["a", "b", "b"]}
    asked = [{"type": "mean"}, {"type": "exceedance", "values": [0.05, 1, 20]}]
    found = [of.predictions(banded, grid, **what).to_pandas() for what in asked]
    monkeypatch.setattr(limits, "DISCRETE_CATEGORIES", 1000)
    dense = of.fit("y ~ x + f", data, **options)
    columns = ["estimate", "std_error"]
    assert_allclose(table[columns], dense.tidy()[columns][239:], rtol=1e-4)
    if "cluster" not in options:
        for what, ours in zip(asked, found, strict=True):
            exact = of.predictions(dense, grid, **what).to_pandas()
            assert_allclose(ours["estimate"], exact["estimate"], rtol=1e-4)
            assert_allclose(ours["std_error"], exact["std_error"], rtol=0.002)


def test_a_saved_continuous_fits_covariance_does_not_give_away_its_rows(tmp_path):
    data = ratings(1, people=100)
    data = data.assign(y=np.random.default_rng(2).normal(size=800)).sort_values("y")
    of.fit("y ~ x", data).save(tmp_path / "model.json")
    fit = of.load(tmp_path / "model.json")
    bends = np.diff(np.diff(fit.uncertainty.root[:799, 0]) / np.diff(fit.thresholds))
    assert np.count_nonzero(np.abs(bends) > 1e-10) < 80
    assert abs(np.corrcoef(bends, data["x"].rolling(2).sum()[2:-1])[0, 1]) < 0.2


def test_errors_on_the_users_scale_invert_the_users_information():
    data = ratings(3).eval("z = 4 + item / 2").eval("x = 3 + x")
    fit = of.fit("y ~ x + z", data, scale="~ z", nominal="~ f", threshold="symmetric")
    _, gradient, information = log_likelihood(fit.form.model, fit.fitted_rows(""), fit.parameters)
    assert_allclose(gradient, 0, atol=1e-3)
    assert_allclose(fit.vcov, np.linalg.inv(information), rtol=1e-4, atol=1e-8)


def test_threads_do_not_change_the_result(monkeypatch):
    data = ratings(4, people=5000)
    formulas = ("y ~ x + f", "y ~ x + (1 | person)")
    shared = [quiet_fit(formula, data).tidy() for formula in formulas]
    monkeypatch.setattr("ordfit.runtime.threads.thread_count", lambda: 1)
    for formula, table in zip(formulas, shared, strict=True):
        pd.testing.assert_frame_equal(quiet_fit(formula, data).tidy(), table, rtol=1e-9)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"lnk": "probit"}, "Did you mean 'link'"),
        ("y ~ x", {"link": "probt"}, "Did you mean 'probit'"),
        ("y ~ x", {"family": "poisson"}, "Choose from 'cumulative'"),
        ("y ~ x", {"nagq": 0}, "nagq must be"),
        ("y ~ x", {"firth": "yes"}, "True or False"),
        ("y ~ (1 | person)", {"firth": True}, "no random terms"),
        ("y ~ (1 | person)", {"link": "log-gamma"}, "only without random terms"),
        ("y ~ (1 + x + f | person)", {"nagq": 200}, "grid of 8,000,000 nodes"),
        ("x ~ f + (1 | person)", {}, "cannot have random terms"),
        ("x ~ 1", {"nominal": "~ f"}, "cannot have nominal terms"),
        ("one ~ x", {"levels": [1, 2]}, "at least two different answers"),
    ],
)
def test_bad_options_say_what_to_do(formula, options, message):
    with pytest.raises(of.OrdfitError, match=message):
        of.fit(formula, ratings(people=30).assign(one=1), **options)


def test_clm_is_for_the_cumulative_family():
    with pytest.raises(of.OrdfitError, match=r"of\.fit"):
        of.clm("y ~ x", ratings(), family="adjacent")
