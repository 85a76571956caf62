import numpy as np
import pytest
from ratings import as_counts, ratings
from scipy import stats

import ordfit as of

pytestmark = pytest.mark.filterwarnings("ignore:.*boundary fit")


def test_one_more_effect_is_tested_by_the_mixture(plain, mixed):
    row = of.anova(mixed, plain).frame.iloc[1]
    assert row["statistic"] == pytest.approx(2 * (mixed.loglik - plain.loglik))
    assert row["p_value"] == pytest.approx(stats.chi2.sf(row["statistic"], 1) / 2)
    fits = [of.fit(f"y ~ x + ({z} | person)", ratings(), nagq=1) for z in ("1", "1 + x")]
    row = of.anova(fits).frame.iloc[1]
    assert row["p_value"] == pytest.approx(stats.chi2.sf(row["statistic"], [1, 2]).mean())


def test_fits_are_brought_to_one_integration():
    data = ratings()
    small, large = (of.fit(f"y ~ x + (1 | person){more}", data) for more in ("", " + (1 | item)"))
    table = of.anova(small, large)
    assert list(table.frame["loglik"]) == [small.loglik, large.loglik]
    assert "refitted" not in table
    for rough in ((small.formula, large), (large.formula, small)):
        refitted = of.anova(of.fit(rough[0], data, nagq=1), rough[1])
        assert list(refitted.frame["loglik"]) == pytest.approx(table.frame["loglik"], abs=0.003)
        assert "Model 1 was refitted" in refitted
    assert "bootstrap=1000" in of.anova(of.fit("y ~ x", data), large)


def test_the_bootstrap_test_agrees_with_the_chi_square_where_that_holds():
    data = as_counts(ratings(sd=0).eval("odd = item % 2"), ["y", "odd"])
    fits = [of.fit(f"y ~ {terms}", data, weights="n") for terms in ("1", "odd")]
    exact, drawn = (of.anova(*fits, bootstrap=b, seed=1).frame["p_value"][1] for b in (0, 600))
    assert drawn == pytest.approx(exact, abs=0.06)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ kind + group", {}, "location terms"),
        ("y ~ x + kind", {"link": "probit"}, "its link"),
        ("y ~ x + kind", {"family": "adjacent"}, "its family"),
        ("y ~ x * kind", {"threshold": "equidistant"}, "its thresholds"),
        ("y ~ I(2 * x)", {}, "as many parameters"),
        ("y ~ x + gappy", {}, "different rows"),
        ("y ~ x + kind", {"reverse": True}, "different rows"),
    ],
)
def test_fits_without_a_test_are_refused(formula, options, words):
    data = ratings().assign(gappy=lambda d: d["item"].where(d.index > 0))
    with pytest.raises(of.OrdfitError, match=words):
        of.anova(of.fit("y ~ x", data), of.fit(formula, data, **options))


def test_nesting_is_judged_by_columns_and_not_by_names():
    data = ratings()
    fits = [
        of.fit("y ~ x + kind", data, threshold="equidistant"),
        of.fit("y ~ x + kind", data),
        of.fit("y ~ poly(x, 2)", data, nominal="~ kind"),
    ]
    assert of.anova(fits).frame["df"].tolist()[1:] == [1, 5]


def test_akaike_weights(plain, mixed):
    table = of.aic_table({"plain": plain, "mixed": mixed}).frame
    assert table["model"].tolist() == ["mixed", "plain"]
    assert table["weight"][1] / table["weight"][0] == pytest.approx(
        np.exp((mixed.aic - plain.aic) / 2)
    )


@pytest.mark.parametrize("contrasts", ["treatment", "helmert"])
def test_type_3_matches_r_under_any_contrasts(r, uneven, contrasts):
    table = of.anova(of.fit("rating ~ temp * contact", uneven, contrasts=contrasts), type=3)
    assert table.frame["statistic"].tolist() == pytest.approx(r["type_3"]["statistic"], rel=1e-4)


def test_type_2_is_the_test_given_no_interaction():
    fit = of.fit("y ~ kind * group", ratings())
    beta, covariance = fit.coef.to_numpy(), fit.vcov.to_numpy()[3:, 3:]
    pull = covariance[:2, 3:] @ np.linalg.inv(covariance[3:, 3:])
    kind, variance = beta[:2] - pull @ beta[3:], covariance[:2, :2] - pull @ covariance[3:, :2]
    assert of.anova(fit).frame["statistic"][0] == pytest.approx(
        kind @ np.linalg.solve(variance, kind)
    )


@pytest.mark.filterwarnings("ignore:Dropped as constant")
def test_wald_tests_cover_every_part_and_an_empty_cell():
    data = ratings().query("not (kind == 'c' and group == 'old')")
    fit = of.fit("y ~ kind * group", data, scale="~ x", nominal="~ I(item > 5)")
    table = of.anova(fit).frame.set_index("term")
    assert table["df"].tolist() == [2, 1, 1, 3, 1]
    z = fit.tidy().query("part == 'scale'")["statistic"].item()
    assert table.loc["scale(x)", "statistic"] == pytest.approx(z**2)
    assert of.anova(fit, type=3).frame["df"].tolist() == [1, 0, 1, 3, 1]
