from dataclasses import replace

import joblib
import numpy as np
import pytest
from ratings import as_counts, ratings

import ordfit as of
from ordfit.core.likelihood.information import log_likelihood
from ordfit.inference.refits import Setup, copy_clusters


@pytest.mark.parametrize(
    ("rest", "options", "method"),
    [
        (" + (1 | person)", {"nagq": 1}, "parametric"),
        (" + (1 | person)", {"nagq": 1, "robust": True}, "cluster"),
        ("", {"cluster": "person"}, "cluster"),
        ("", {"cluster": "person", "strata": "pair", "sampling_weights": "w"}, "cluster"),
    ],
)
def test_errors_agree_with_the_formulas(rest, options, method):
    data = ratings(people=60).eval("pair = person // 2").eval("w = 1 + item % 3")
    fit = of.fit(f"y ~ x + group{rest}", data, **options)
    drawn = of.bootstrap(fit, 300, seed=1)
    assert drawn.coef.equals(fit.coef)
    assert np.allclose(drawn.tidy()["std_error"], fit.tidy()["std_error"], rtol=0.15)
    assert f"{method} bootstrap, 300 replicates, of which 0 failed" in drawn.summary()


@pytest.mark.parametrize("method", ["parametric", "cluster"])
def test_frequencies_are_separate_answers(method):
    fit = of.fit("y ~ kind", as_counts(ratings(), ["y", "kind"]).eval("n = n * 1e6"), weights="n")
    errors = of.bootstrap(fit, 300, method=method, seed=1).tidy()["std_error"]
    assert np.allclose(errors, fit.tidy()["std_error"], rtol=0.15, atol=0)


def test_the_verbs_use_the_draws():
    fit = of.fit("y ~ group", ratings(sd=2))
    drawn = of.bootstrap(fit, 100, cluster="person", seed=1)
    naive, honest = (of.avg_comparisons(f, type="mean").to_pandas() for f in (fit, drawn))
    assert honest["estimate"][0] == pytest.approx(naive["estimate"][0])
    assert honest["std_error"][0] > 2 * naive["std_error"][0]


def test_a_cluster_drawn_twice_is_two_clusters():
    data = ratings().eval("school = person // 10")
    with pytest.warns(of.OrdfitWarning):
        rows = of.fit("y ~ x + (1 | school/person)", data).fitted_rows("test")
    copied, _ = copy_clusters(rows, rows.random[0].codes, np.array([1, 3, 1]))
    assert [groups.levels for groups in copied.random] == [3, 30]
    assert np.array_equal(copied.y, data["y"].to_numpy().reshape(4, -1)[[1, 3, 1]].ravel() - 1)


@pytest.mark.parametrize("lost", [1, 2, 4])
@pytest.mark.parametrize(
    "options", [{}, {"nominal": "~ group"}, {"family": "sequential"}, {"family": "adjacent"}]
)
@pytest.mark.filterwarnings("ignore:Nobody chose")
def test_a_resample_that_loses_a_category_is_kept(lost, options):
    data = ratings()
    fit = of.fit("y ~ x", data, **options)
    rows = fit.fitted_rows("test").take(np.flatnonzero(data["y"] != lost))
    found = Setup.of(fit, rows).refit(rows)
    direct = of.fit("y ~ x", data[data["y"] != lost], levels=[1, 2, 3, 4], **options)
    assert log_likelihood(fit.form.model, rows, found.parameters)[0] == pytest.approx(direct.loglik)


def test_an_end_category_that_is_often_lost_has_an_open_interval():
    data = ratings()
    data.loc[0, "y"] = 5
    drawn = of.bootstrap(of.fit("y ~ x", data), 60, seed=1)
    assert (drawn.failed, drawn.tidy()["conf_high"][3]) == (0, np.inf)
    assert drawn.tidy()["std_error"].max() < 1
    assert "made an estimate infinite (4|5)" in drawn.summary()


def test_a_continuous_response_is_resampled():
    data = ratings().assign(y=lambda d: d["y"] + np.random.default_rng(1).normal(size=len(d)))
    fit = of.fit("y ~ x", data)
    error = of.bootstrap(fit, 200, seed=1).tidy()["std_error"][0]
    assert error == pytest.approx(fit.tidy()["std_error"][0], rel=0.15)


def test_replicates_that_lose_a_level_are_counted():
    fit = of.fit("y ~ rare", ratings().eval("rare = person == 3"))
    with pytest.warns(of.OrdfitWarning, match="replicates failed"):
        drawn = of.bootstrap(fit, 60, cluster="person", seed=1)
    assert 10 < drawn.failed == 60 - len(drawn.uncertainty.parameters)


def test_one_seed_gives_one_result_on_any_workers(mixed):
    distributed = pytest.importorskip("distributed")

    def run(**options):
        draws = of.bootstrap(mixed, 12, seed=3, **options).uncertainty.parameters
        return draws.tolist(), of.power(mixed, 12, nsim=6, seed=3, **options).to_csv()

    alone = run(jobs=1)
    assert run(jobs=2) == alone
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        assert run() == alone
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_impossible_bootstraps_are_refused(plain):
    with pytest.raises(of.OrdfitError, match="ignore the clusters"):
        of.bootstrap(plain, method="parametric", cluster="judge")
    with pytest.raises(of.OrdfitError, match="contain every grouping factor"):
        of.bootstrap(of.fit("y ~ x + (1 | person)", ratings()), cluster="item")
    with pytest.raises(of.OrdfitError, match="fitted rows"):
        of.bootstrap(replace(plain, design=None))


@pytest.mark.parametrize("formula", ["y ~ x + twice + group", "y ~ top + group"])
@pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")
def test_what_the_fit_cannot_estimate_its_bootstrap_cannot(formula):
    data = ratings().eval("twice = 2 * x").eval("top = (y == 4) & (item < 2)")
    fit = of.fit(formula, data)
    drawn, moved = of.bootstrap(fit, 20, seed=1), data.eval("x = x + item % 2")
    for ask in (lambda f: of.avg_comparisons(f, type="latent"), of.odds_ratios):
        plain, again = (ask(f).to_pandas()[["estimate", "std_error"]] for f in (fit, drawn))
        assert plain["std_error"].isna().any()
        assert plain["std_error"].notna().any()
        assert again.isna().equals(plain.isna())
    assert drawn.predict(moved).equals(fit.predict(moved))
    assert replace(drawn, design=None).predict(moved).equals(fit.predict(moved))


def test_a_lost_end_category_does_not_carry_off_the_latent_scale():
    data = ratings()
    data.loc[0, "y"] = 5
    fit = of.fit("y ~ group", data)
    drawn = of.bootstrap(fit, 200, seed=1)
    plain, again = (of.marginal_means(f, "group", type="latent") for f in (fit, drawn))
    ratios = again.to_pandas()["std_error"] / plain.to_pandas()["std_error"]
    assert ratios.between(0.4, 1.2).all()
    assert again.pairs().to_pandas()["std_error"][0] == pytest.approx(drawn.tidy()["std_error"][4])
