"""Small-sample errors and tests, from `of.fit` to every table."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from studies import quiet_fit

import ordfit as of

R = json.loads((Path(__file__).parent / "r" / "small_sample.json").read_text())
ENDS = ["conf_low", "conf_high"]
MIXED = "y ~ a + w + (1 | g)"


def study(groups=9, each=40, sd=1.0, seed=0):
    """`a` and `x` are constant within groups, and `w` is balanced within them."""
    rng, g = np.random.default_rng(seed), np.repeat(np.arange(groups), each)
    latent = sd * rng.normal(size=groups)[g] + rng.logistic(size=len(g))
    columns = {"g": g, "a": np.array(list("pqr"))[g % 3], "x": g % 2, "w": np.arange(len(g)) % 2}
    return pd.DataFrame(columns | {"y": np.searchsorted([-2, -0.7, 0.7, 2], latent)})


def by_term(table):
    return (table if isinstance(table, pd.DataFrame) else table.to_pandas()).set_index("term")


def sd_row(fit, **options):
    return fit.tidy(**options).query("part == 'sd'").iloc[0]


@pytest.fixture(scope="module")
def mixed():
    return of.fit(MIXED, study())


@pytest.mark.parametrize(
    ("case", "formula", "tolerance"),
    [("between", "y ~ a + x", 1e-6), ("within", "y ~ a + x + w", 0.01)],
)
def test_cr2_gives_the_figures_of_clubsandwich(case, formula, tolerance):
    """Where weights vary within a cluster, the two take different square roots."""
    fit, wanted = of.fit(formula, R["data"], cluster="g"), R[case]
    for name in ("std_error", "df"):
        assert_allclose(fit.tidy()[name], wanted[name], rtol=tolerance)
    for name in ("df_error", "p_value"):
        assert by_term(of.anova(fit)).loc["a", name] == pytest.approx(wanted[name], rel=tolerance)


def test_a_balanced_design_has_the_df_and_errors_of_an_analysis_of_variance(mixed):
    ours, plain = by_term(mixed.tidy()), by_term(of.fit(MIXED, study(), small_sample=False).tidy())
    assert ours["estimate"].equals(plain["estimate"])
    assert ours.loc["a[q]", "df"] == pytest.approx(9 - 3, abs=0.2)
    assert ours.loc["w", "df"] > 1000
    growth = (ours["std_error"] / plain["std_error"]) ** 2
    assert growth[["a[q]", "w"]].tolist() == pytest.approx([9 / 6, 1], rel=0.02)
    assert np.isinf(plain["df"]).all()


def test_random_slopes_nesting_and_crossing_have_their_strata():
    rng, data = (
        np.random.default_rng(1),
        study(groups=24, each=48).assign(i=np.arange(1152) // 2 % 8),
    )
    data = data.assign(s=data["g"] // 4, u=data["g"] // 4 % 2, v=data["i"] % 2)
    latent = data["y"] + rng.normal(size=6)[data["s"]] + 2 * rng.normal(size=8)[data["i"]]
    latent += rng.normal(size=24)[data["g"]] * (data["w"] - 0.5)
    data["y"] = pd.qcut(latent, 5, labels=False)
    for formula, term, df in (
        ("y ~ w + (1 + w | g)", "w", 23),
        ("y ~ u + x + (1 | s/g)", "u", 4),
        ("y ~ u + x + (1 | s/g)", "x", 17),
        ("y ~ v + (1 | g) + (1 | i)", "v", 6),
    ):
        found = by_term(quiet_fit(formula, data, nagq=1).tidy()).loc[term, "df"]
        assert found == pytest.approx(df, rel=0.06), formula


def test_likelihood_ratios_share_the_reference_of_wald_tests(mixed):
    wald, ratio = by_term(of.anova(mixed)), by_term(of.drop1(mixed))
    between = of.anova(of.fit("y ~ w + (1 | g)", study()), mixed).to_pandas().iloc[1]
    assert ratio.loc["a", "df_error"] == pytest.approx(wald.loc["a", "df_error"])
    assert_allclose(ratio["p_value"], wald["p_value"], atol=0.02)
    assert between["p_value"] == pytest.approx(ratio.loc["a", "p_value"], rel=1e-3)
    f = 3 * np.expm1(ratio.loc["a", "statistic"] / 9)
    assert ratio.loc["a", "p_value"] == pytest.approx(stats.f.sf(f, 2, 6), abs=0.01)


def test_a_bootstrapped_fit_keeps_its_likelihood_ratio_tests(mixed):
    drawn = of.bootstrap(mixed, 41, seed=1, jobs=1)
    assert_allclose(*(by_term(of.drop1(fit))["p_value"] for fit in (drawn, mixed)), rtol=1e-3)


def test_a_ratio_between_codings_finds_what_is_tested():
    data = study(groups=12).assign(dose=lambda d: 2000 + d["g"] % 4)
    line, free = (of.fit(f"y ~ {term} + w + (1 | g)", data) for term in ("dose", "factor(dose)"))
    assert of.anova(line, free).to_pandas()["df_error"][1] == pytest.approx(12 - 4, abs=0.3)
    spaced = of.fit("y ~ dose + w + (1 | g)", data, threshold="equidistant")
    assert not of.anova(spaced, line).to_pandas().get("df_error", [np.inf] * 2)[1] < 200


def test_checks_of_assumptions_rest_on_the_answers_within_groups(mixed):
    plain = of.fit(MIXED, study(), small_sample=False)
    for test in (of.nominal_test, of.scale_test):
        ours, theirs = (test(fit).to_pandas()["p_value"] for fit in (mixed, plain))
        assert_allclose(ours, theirs, atol=0.02)


def test_a_profile_interval_ends_where_the_test_reaches_its_level(mixed):
    data = study()
    fit = of.fit("y ~ x + (1 | g)", data)
    end = by_term(fit.tidy("profile")).loc["x", "conf_high"]
    moved = of.fit("y ~ x + offset(o) + (1 | g)", data.assign(o=end * data["x"]))
    assert by_term(of.drop1(moved)).loc["x", "p_value"] == pytest.approx(0.05, abs=1e-3)
    curve = of.profile(fit, "x", level=0.95, steps=2).to_pandas()
    assert curve["signed_root"].abs().max() == pytest.approx(1.96, abs=0.03)


@pytest.mark.parametrize("options", [{}, {"robust": True}])
def test_the_linear_model_gets_the_same_allowance(options):
    data = study(groups=8)
    means = data.groupby("g")[["x", "y"]].mean()
    wanted = stats.ttest_ind(*(means.query(f"x == {k}")["y"] for k in (0, 1))).pvalue
    for fit in (of.fit("y ~ x + (1 | g)", data, **options), of.fit("y ~ x", data, cluster="g")):
        found = of.compare_linear(fit).to_pandas()["linear_p_value"][0]
        assert found == pytest.approx(wanted, rel=0.01)


@pytest.mark.parametrize("test", ["wald", "lr"])
def test_power_is_that_of_the_fit_s_own_tests(test):
    fits = (
        of.fit("y ~ x + (1 | g)", study(6, 20, seed=1), small_sample=on) for on in (True, False)
    )
    ours, plain = (of.power(f, test=test, nsim=40, seed=1).to_pandas()["power"][0] for f in fits)
    assert ours < plain


@pytest.mark.parametrize("seed", range(12))
def test_an_sd_s_interval_agrees_with_its_test_and_its_profile(seed):
    data = study(groups=16, each=12, sd=0.4, seed=seed)
    fit = quiet_fit("y ~ x + (1 | g)", data)
    p = of.anova(of.fit("y ~ x", data), fit).to_pandas()["p_value"][1]
    ends = sd_row(fit)[ENDS].to_numpy(float)
    assert (ends[0] == 0) == (p > 0.05) or 0.04 < p < 0.06
    assert_allclose(ends, sd_row(fit, interval="profile")[ENDS].astype(float), atol=0.06)
    assert_allclose(fit.icc()[ENDS].iloc[0], ends**2 / (ends**2 + np.pi**2 / 3), rtol=1e-6)


def test_an_sd_of_zero_has_an_upper_limit():
    fit = quiet_fit("y ~ x + (1 | g)", study(groups=20, each=10, sd=0, seed=3))
    sd = sd_row(fit)
    assert sd["estimate"] == sd["conf_low"] == fit.icc()["conf_low"][0] == 0
    assert sd["conf_high"] == pytest.approx(sd_row(fit, interval="profile")["conf_high"], rel=0.1)
    assert 0 < fit.icc()["conf_high"][0] < 0.3


@pytest.mark.parametrize(
    ("formula", "options"),
    [(MIXED, {}), (MIXED, {"robust": True}), ("y ~ a + w", {"cluster": "g"})],
)
class TestEachKind:
    def test_many_groups_need_no_allowance(self, formula, options):
        data = study(groups=600, each=8)
        ours, plain = (of.fit(formula, data, small_sample=on, **options) for on in (True, False))
        error = plain.tidy()[["std_error"]].to_numpy()
        assert (np.abs(ours.tidy()[ENDS] - plain.tidy()[ENDS]) < 0.08 * error).all(axis=None)

    def test_units_order_and_frequencies_change_nothing(self, formula, options):
        data, figures = study(), ["p_value", "df"]
        counted = (
            data.value_counts().reset_index().assign(w=lambda d: 1e4 * d["w"], g=lambda d: -d.g)
        )
        first, second = (
            of.fit(formula, data, **options),
            of.fit(formula, counted, weights="count", **options),
        )
        assert_allclose(first.tidy()[figures], second.tidy()[figures], rtol=2e-3)

    def test_a_saved_fit_keeps_its_tests(self, formula, options, tmp_path):
        fit = of.fit(formula, study(), **options)
        fit.save(tmp_path / "fit.json")
        loaded, rows = of.load(tmp_path / "fit.json"), {"a": ["p", "q"], "w": [0, 1]}
        for table in (
            lambda each: each.tidy(),
            lambda each: of.anova(each).to_pandas(),
            lambda each: of.predictions(each, rows).to_pandas(),
        ):
            pd.testing.assert_frame_equal(table(loaded), table(fit))
        assert "Small samples" in loaded.summary()

    def test_what_is_held_does_not_grow_with_the_groups(self, formula, options):
        fits = (of.fit(formula, study(groups, each=6), **options) for groups in (300, 900))
        few, many = ([a.shape for a in vars(fit.uncertainty.freedom).values()] for fit in fits)
        assert few == many


def test_no_degrees_of_freedom_is_an_error():
    data = study(groups=3)
    with pytest.raises(of.OrdfitError, match="No degrees of freedom are left"):
        of.fit("y ~ a", data, cluster="g")
    with pytest.raises(of.OrdfitError, match="no degrees of freedom are left"):
        of.fit("y ~ a:w + (0 + w | g)", data)
    with pytest.raises(of.OrdfitError, match="small_sample must be True or False"):
        of.fit("y ~ w", data, small_sample="no")


def test_what_one_cluster_decides_has_no_test():
    data = study().assign(lone=lambda d: 1 * (d["g"] == 0))
    with pytest.warns(of.OrdfitWarning, match="No degrees of freedom are left for lone"):
        fit = of.fit("y ~ lone + w", data, cluster="g")
    table = by_term(fit.tidy())[["std_error", "p_value", *ENDS]]
    assert table.loc["lone"].isna().all()
    assert table.loc["w"].notna().all()
    assert "no degrees of freedom left" in of.anova(fit)
    with pytest.warns(of.OrdfitWarning, match="9 clusters, small_sample=False makes"):
        of.fit("y ~ w", data, cluster="g", small_sample=False)
