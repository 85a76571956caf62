"""Strata, clusters, subpopulations and replicates, against R's survey package."""

import numpy as np
import pytest
from scipy import stats

import ordfit as of

FORMULA = "y ~ x + area"
DESIGN = {"sampling_weights": "w", "strata": "stratum", "cluster": "psu"}
REPLICATES = {"sampling_weights": "w", "replicate_weights": "rep*"}
ADULTS = {"subset": "age >= 18"}


def check_against(fit, figures):
    assert fit.tidy()["estimate"].to_numpy() == pytest.approx(figures["estimate"], abs=1e-5)
    assert fit.vcov.to_numpy() == pytest.approx(np.array(figures["vcov"]), rel=2e-3, abs=2e-5)


@pytest.mark.parametrize(
    ("name", "options", "df"),
    [
        ("whole", {}, 11),
        ("subset", ADULTS, 10),  # Of the strata, one has no adult.
        ("finite", {"fpc": "population"}, 9),  # Two were sampled whole.
        ("finite_subset", {"fpc": "population"} | ADULTS, 9),
        ("unclustered_subset", {"cluster": None} | ADULTS, 246),
    ],
)
def test_designs_match_r(r, households, name, options, df):
    fit = of.fit(FORMULA, households, **DESIGN | options)
    check_against(fit, r[name])
    assert (fit.tidy()["df"] == df).all()


def test_a_lone_cluster_is_centred_on_the_grand_mean(r, households):
    with pytest.warns(of.OrdfitWarning, match="2 strata have only one cluster.*grand mean"):
        fit = of.fit(FORMULA, households, **DESIGN | {"strata": "lonely"})
    check_against(fit, r["lonely"])
    assert (fit.tidy()["df"] == r["lonely"]["df"]).all()


@pytest.mark.parametrize("column", ["y", "x", "w", "zero"])
def test_rows_that_are_lost_in_any_way_stay_in_the_design(r, households, column):
    households = households.astype({"y": float})
    lost = ("w", 0.0) if column == "zero" else (column, np.nan)
    households.loc[households["age"] < 18, lost[0]] = lost[1]
    fit = of.fit(FORMULA, households, **DESIGN)
    check_against(fit, r["subset"])
    assert "22 clusters and 11 strata" in str(fit.summary())


def test_frequencies_stand_for_rows_outside_the_subset_too(households):
    counted = households.assign(n=1 + households.index % 3)
    options = {"sampling_weights": "w", "strata": "stratum", "fpc": 200} | ADULTS
    short = of.fit(FORMULA, counted, weights="n", **options)
    long = of.fit(FORMULA, counted.loc[counted.index.repeat(counted["n"])], **options)
    assert np.allclose(short.vcov, long.vcov)
    assert short.tidy()["df"].equals(long.tidy()["df"])


def test_an_fpc_may_be_the_share_that_was_sampled(r, households):
    fit = of.fit(FORMULA, households, **DESIGN, fpc=2 / households["population"])
    check_against(fit, r["finite"])


@pytest.mark.parametrize(
    ("name", "method", "df"),
    [
        ("brr", "brr", 11),
        ("fay", ("fay", 0.3), 11),
        ("fay", "Fay(0.3)", 11),
        ("jk1", "jk1", 21),
        ("jk2", "jk2", 11),
        ("bootstrap", "bootstrap", 11),
    ],
)
def test_replicates_match_r(r, replicated, name, method, df):
    fit = of.fit(FORMULA, replicated(name), **REPLICATES, replicates=method)
    check_against(fit, r[name])
    assert (fit.tidy()["df"] == df).all()


def test_replicate_columns_are_picked_by_list_range_or_pattern(replicated):
    data = replicated("brr").rename(columns={"w": "rep"}).drop(columns=["psu", "lonely"])
    for given in ("rep*", "rep1:rep12", [f"rep{k}" for k in range(1, 13)]):
        options = {"sampling_weights": "rep", "replicate_weights": given, "replicates": "brr"}
        assert of.fit("y ~ x", data, **options).sample.replicates == 12
    assert not of.fit("y ~ .", data, **options).coef.index.str.startswith("rep").any()


def test_the_wrong_method_is_noticed(replicated):
    with pytest.warns(of.OrdfitWarning, match="vary 0.7 times as much"):
        of.fit(FORMULA, replicated("fay"), **REPLICATES, replicates="brr")


def test_a_replicate_that_loses_a_level_is_linearised(replicated):
    data = replicated("jk1").eval("rare = stratum == 1 and psu == 1 and x > 0")
    with pytest.warns(of.OrdfitWarning, match="1 of 22 replicates"):
        fit = of.fit("y ~ x + rare", data, **REPLICATES, replicates="jk1")
    assert (fit.tidy()["std_error"] < 1).all()


def test_tests_use_t_and_the_adjusted_f(r, households):
    fit = of.fit(FORMULA, households, **DESIGN)
    b, v = np.array(r["whole"]["estimate"]), np.array(r["whole"]["vcov"])
    x = fit.tidy().set_index("term").loc["x"]
    assert x["p_value"] == pytest.approx(2 * stats.t.sf(b[3] / v[3, 3] ** 0.5, 11), rel=1e-2)
    wald = b[4:] @ np.linalg.solve(v[4:, 4:], b[4:])
    area = of.anova(fit).to_pandas().set_index("term").loc["area"]
    assert area["p_value"] == pytest.approx(stats.f.sf(wald * 10 / 22, 2, 10), rel=1e-2)
    assert (of.avg_slopes(fit, variables="x").to_pandas()["df"] == 11).all()
    assert (of.dichotomized(fit).to_pandas()["df"] == 11).all()
    assert "t on the design's 11 df" in str(fit.summary())
    large = of.fit(FORMULA, households, **DESIGN, small_sample=False)
    assert np.allclose(large.vcov, fit.vcov)
    assert np.isinf(large.tidy()["df"]).all()


def test_a_term_with_more_coefficients_than_df_has_no_test(households):
    fit = of.fit("y ~ x + factor(age %% 5)", households.query("stratum < 4"), **DESIGN)
    table = of.anova(fit)
    assert table.to_pandas()["p_value"].isna().tolist() == [False, True]
    assert "more coefficients than the clusters can test" in " ".join(table.notes)


def test_refits_follow_the_design(replicated):
    """With two clusters in a stratum, half samples and the sandwich agree to first order."""
    data = replicated("fay")
    by_strata = of.fit("y ~ x", data, **DESIGN, **ADULTS)
    by_replicates = of.fit("y ~ x", data, **REPLICATES, replicates="fay(0.3)", **ADULTS)
    for check, column in ((of.brant, "p_value"), (of.compare_linear, "linear_p_value")):
        one, other = (check(fit).to_pandas()[column] for fit in (by_strata, by_replicates))
        assert one.to_numpy() == pytest.approx(other.to_numpy(), rel=1e-4)


@pytest.mark.filterwarnings("ignore:2 strata")
@pytest.mark.parametrize("options", [{"fpc": "population"} | ADULTS, {"strata": "lonely"}])
def test_the_bootstrap_has_the_variance_of_the_design(households, options):
    fit = of.fit("y ~ x", households, **DESIGN | options)
    drawn = of.bootstrap(fit, 400, seed=1, jobs=1)
    assert np.diag(drawn.vcov) ** 0.5 == pytest.approx(np.diag(fit.vcov) ** 0.5, rel=0.15)


def test_replicates_are_not_bootstrapped(replicated):
    fit = of.fit("y ~ x", replicated("brr"), **REPLICATES, replicates="brr")
    with pytest.raises(of.OrdfitError, match="already come from"):
        of.bootstrap(fit)


@pytest.mark.parametrize(
    "options", [DESIGN | {"fpc": "population"}, REPLICATES | {"replicates": "brr"}]
)
def test_a_design_is_saved(replicated, tmp_path, options):
    fit = of.fit(FORMULA, replicated("brr"), **options, **ADULTS)
    for data in (False, True):
        fit.save(tmp_path / "fit.json", data=data)
        loaded = of.load(tmp_path / "fit.json")
        assert str(loaded.summary()) == str(fit.summary())
    assert of.brant(loaded).to_pandas().equals(of.brant(fit).to_pandas())


BRR = REPLICATES | {"replicates": "brr"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (DESIGN | {"cluster": "stratum"}, "no degrees of freedom left.*only one cluster"),
        (DESIGN | {"fpc": 2}, "no degrees of freedom left.*sampled whole"),
        (DESIGN | {"subset": "stratum == 1 & psu == 1"}, "rows are in only one cluster"),
        (DESIGN | {"fpc": "age"}, "varies within a stratum"),
        (DESIGN | {"fpc": "stratum"}, "is 1 where 2 clusters were sampled"),
        (DESIGN | {"fpc": 0}, "must be positive"),
        (BRR | {"replicate_weights": "wt*"}, r"No column matches 'wt\*'"),
        (BRR | {"replicate_weights": ["rep1"]}, "at least two columns"),
        (BRR | {"replicate_weights": np.ones((352, 4))}, "names of columns"),
        (BRR | {"replicate_weights": "times*"}, "If they are multipliers"),
        (BRR | {"replicate_weights": ["rep1", "gaps"]}, "'gaps' is missing"),
        (BRR | {"replicates": None}, "says how they were made"),
        (BRR | {"replicates": "jk"}, "Did you mean 'jk"),
        (BRR | {"replicates": ("fay", 1)}, "below 1"),
        (BRR | {"strata": "stratum"}, "already stand for the design"),
        (BRR | {"sampling_weights": None}, "full sample's sampling_weights"),
        ({"replicates": "brr"}, "goes with replicate_weights"),
    ],
)
def test_impossible_designs_are_refused(replicated, options, words):
    data = replicated("brr").assign(gaps=lambda d: d["w"].where(d.index > 0))
    data = data.join(data.filter(like="rep").div(data["w"], axis=0).add_prefix("times"))
    with pytest.raises(of.OrdfitError, match=words):
        of.fit("y ~ x", data, **options)
