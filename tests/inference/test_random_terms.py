"""The slope check, `drop1` for random effects, principal components and the boundary's advice."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ordfit as of
from ordfit.inference.random_terms import boundary_p_value

pytestmark = pytest.mark.filterwarnings("ignore:.*boundary fit")


@pytest.fixture(scope="module")
def data():
    """Only the slope of x varies. `arm` is between people, and the rest within."""
    rng = np.random.default_rng(4)
    g, trial = np.divmod(np.arange(30 * 24), 24)
    x, w = trial % 2, rng.normal(size=len(g))
    eta = rng.normal(size=30)[g] + (0.5 + 2 * rng.normal(size=30)[g]) * (x - 0.5) + 0.3 * w
    y = np.searchsorted([-1.5, 0, 1.5], eta + rng.logistic(size=len(g)))
    factors = {"f": pd.Categorical(trial // 8), "many": pd.Categorical(trial // 4)}
    return pd.DataFrame(
        {"g": g, "x": x, "w": w, "arm": g % 2, "step": trial // 8, "y": y} | factors
    )


def by_term(table):
    return table.to_pandas().set_index("term")


def error(fit, term):
    return fit.tidy().set_index("term").loc[term, "std_error"]


@pytest.mark.parametrize("bar", ["|", "||"])
def test_a_slope_is_tested_as_if_it_were_written(data, bar):
    small = of.fit(f"y ~ x + w + arm + (1 + w {bar} g)", data, nagq=1)
    large = of.fit(f"y ~ x + w + arm + (1 + w + x {bar} g)", data, nagq=1)
    expected = of.anova(small, large).to_pandas().iloc[1]
    added, dropped = by_term(of.slope_test(small)), by_term(of.drop1(large, random=True))
    assert (list(added.index), list(dropped.index)) == (["x | g"], ["w | g", "x | g"])
    for row in (added.loc["x | g"], dropped.loc["x | g"]):
        assert row["statistic"] == pytest.approx(expected["statistic"], abs=1e-3)
        assert row["df"] == expected["df"]
        assert np.log(row["p_value"]) == pytest.approx(np.log(expected["p_value"]), abs=1e-2)
    row, sd = added.iloc[0], large.tidy().set_index("term").loc["x | g", "estimate"]
    assert row["estimate"] == pytest.approx(sd, rel=1e-3)
    assert row["std_error"] == pytest.approx(error(small, "x"))
    assert row["std_error_with"] == pytest.approx(error(large, "x"), rel=5e-3)


def test_only_the_true_slope_is_found_and_holm_adjusts(data):
    table = by_term(of.slope_test(of.fit("y ~ arm * x + w + (1 | g)", data)))
    assert list(table.index) == ["x | g", "w | g"]
    found, other = table.iloc[0], table.iloc[1]
    assert found["adjusted_p_value"] == 2 * found["p_value"] < 1e-6
    assert other["adjusted_p_value"] == other["p_value"] > 0.05
    assert found["std_error_with"] > 1.5 * found["std_error"]


def test_the_check_does_not_depend_on_a_predictors_origin_or_unit(data):
    first, second = (
        of.slope_test(of.fit("y ~ x * w + (1 | g)", rows, nagq=1)).to_pandas()["statistic"]
        for rows in (data, data.assign(x=2000 + 10 * data["x"], w=data["w"] / 100 - 1))
    )
    np.testing.assert_allclose(first, second, atol=2e-3)


def test_sparse_groups_are_integrated_accurately():
    rng = np.random.default_rng(1)
    g, x = np.repeat(np.arange(150), 4), rng.normal(size=600)
    y = 1 * (
        (1 + rng.normal(size=150)[g]) * x + 2.5 * rng.normal(size=150)[g] > rng.logistic(size=600)
    )
    small, large = (of.fit(f"y ~ x + ({z} | g)", {"g": g, "x": x, "y": y}) for z in ("1", "1 + x"))
    found = of.slope_test(small).to_pandas()["statistic"][0]
    assert found == pytest.approx(2 * (large.loglik - small.loglik), abs=0.02)


def test_factors_get_a_covariance_or_else_one_variance(data):
    for name, df, written in (("f", 5, "(1 + f | g)"), ("many", 1, "(1 | g) + (1 | g:many)")):
        small, large = (of.fit(f"y ~ {name} + {z}", data, nagq=1) for z in ("(1 | g)", written))
        row = of.slope_test(small).to_pandas().iloc[0]
        assert row["df"] == df
        assert row["statistic"] == pytest.approx(2 * (large.loglik - small.loglik), abs=2e-3)
        assert of.slope_test(large).to_pandas().empty


def test_monotonic_nominal_and_scale_terms(data):
    fit = of.fit("y ~ mo(step) + (1 | p | g)", data, nominal="~ x", scale="~ (1 | p | g)", nagq=1)
    table = by_term(of.slope_test(fit))
    assert list(table["df"].items()) == [("mo(step) | g", 3), ("x | g", 3)]
    assert table.loc["x | g", "p_value"] < 1e-3
    assert list(by_term(of.drop1(fit, random=True))["df"].items()) == [
        ("Intercept | g", 2),
        ("scale(Intercept) | g", 2),
    ]


def test_two_rows_in_a_group_allow_no_slope(data):
    table = of.slope_test(of.fit("y ~ x + (1 | pair)", data.assign(pair=data.index // 2), nagq=1))
    assert table.to_pandas().empty
    assert "cannot tell x | pair" in table.notes[-1]


def test_the_last_intercept_is_tested_against_the_plain_model(data):
    plain, fit = of.fit("y ~ x", data), of.fit("y ~ x + (1 | g)", data)
    row = of.drop1(fit, random=True).to_pandas().iloc[0]
    assert row["loglik"] == pytest.approx(plain.loglik)
    assert row["p_value"] == pytest.approx(stats.chi2.sf(row["statistic"], 1) / 2, rel=1e-9, abs=0)


@pytest.mark.parametrize("width", [1, 2, 3])
def test_the_reference_is_that_of_a_projection_on_the_covariance_matrices(width):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(100_000, width, width))
    kept = np.linalg.eigvalsh((noise + noise.transpose(0, 2, 1)) / 2).clip(0)
    ratios, own = (kept**2).sum(axis=1) + rng.chisquare(width, len(kept)), width * (width + 1) // 2
    p = boundary_p_value(np.quantile(ratios, 0.95), width + own, own)
    assert p == pytest.approx(0.05, abs=0.004)


def test_principal_components_have_their_closed_form():
    sd = {"g": 2.0, "x | g": 2.0, "item": 0.5}
    formula = "y ~ x + (1 + x | g) + (1 | item)"
    model = of.specify(formula, [1], [0], sd=sd, corr={"Intercept, x | g": 0.6})
    table = of.principal_components(model).to_pandas()
    np.testing.assert_allclose(table["sd"], [2 * 1.6**0.5, 2 * 0.4**0.5, 0.5])
    np.testing.assert_allclose(table["cumulative"], [0.8, 1, 1])
    np.testing.assert_allclose(table.loc[0, ["Intercept", "x"]].astype(float), 0.5**0.5)


def test_a_boundary_names_the_effect_to_drop_in_any_units(data):
    for unit in (1, 1e-3):
        fit = of.fit("y ~ x + w + (1 + w + x | g)", data.assign(w=data["w"] * unit), nagq=1)
        (said,) = fit.cautions
        assert "drop w | g first" in said
        assert "ordfit random --kind drop" in said.for_shell()


def test_fits_without_random_terms_or_a_likelihood_are_refused(data):
    plain, robust = of.fit("y ~ x", data), of.fit("y ~ x + (1 | g)", data, robust=True)
    for check in (of.slope_test, of.principal_components, lambda f: of.drop1(f, random=True)):
        with pytest.raises(of.OrdfitError, match="random terms"):
            check(plain)
    with pytest.raises(of.OrdfitError, match="robust errors"):
        of.slope_test(robust)
