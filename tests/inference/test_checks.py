import numpy as np
import pandas as pd
import pytest
from ratings import as_counts, ratings
from scipy import special, stats

import ordfit as of


def test_brant_matches_the_published_formula():
    data = ratings()
    x = np.column_stack([np.ones(len(data)), data["x"]])
    fits = [of.fit("b ~ x", data.assign(b=1 * (data["y"] > k))) for k in (1, 2, 3)]
    above = [special.expit(f.coef["x"] * x[:, 1] - f.thresholds.iloc[0]) for f in fits]

    def products(j, k):
        return x.T * (above[max(j, k)] - above[j] * above[k]) @ x

    def covariance(j, k):
        return (np.linalg.inv(products(j, j)) @ products(j, k) @ np.linalg.inv(products(k, k)))[
            1, 1
        ]

    steps = np.diff(np.eye(3), axis=0)
    middle = steps @ [[covariance(j, k) for k in range(3)] for j in range(3)] @ steps.T
    gaps = steps @ [f.coef["x"] for f in fits]
    found = of.brant(of.fit("y ~ x", data)).frame["statistic"]
    assert found.tolist() == pytest.approx([gaps @ np.linalg.solve(middle, gaps)] * 2, rel=1e-4)


@pytest.mark.parametrize(
    ("rest", "options"), [(" + (1 | person)", {}), ("", {"family": "sequential"})]
)
def test_brant_for_richer_models_is_near_the_likelihood_ratio(rest, options):
    fit = of.fit(f"y ~ group{rest}", ratings(people=100), **options)
    ratio = of.nominal_test(fit).frame["statistic"][0]
    assert of.brant(fit).frame["statistic"][1] == pytest.approx(ratio, rel=0.05)


def test_a_clustered_brant_test_is_not_swayed_by_copied_rows():
    data = ratings(people=200, sd=0)
    plain = of.brant(of.fit("y ~ x", data)).frame["statistic"]
    once, twice = (of.fit("y ~ x", pd.concat([data] * n), cluster="person") for n in (1, 2))
    assert np.allclose(of.brant(once).frame["statistic"], of.brant(twice).frame["statistic"])
    assert np.allclose(of.brant(once).frame["statistic"], plain, rtol=0.3)


@pytest.mark.parametrize(
    ("family", "rows"),
    [("cumulative", "y > 0"), ("sequential", "y > 1"), ("adjacent", "1 < y < 4")],
)
def test_dichotomized_fits_are_ordinary_binary_fits(family, rows):
    data, terms = ratings(), "x + (1 | person)"
    table = of.dichotomized(of.fit(f"y ~ {terms}", data, family=family, nagq=7))
    binary = of.fit(f"b ~ {terms}", data.query(rows).eval("b = 1 * (y > 2)"), nagq=7).tidy()
    figures = ["estimate", "std_error"]
    assert np.allclose(table.frame.query("cut == '2|3'")[figures], binary[figures], atol=1e-3)
    assert "term all 1|2 2|3 3|4" in table


def test_r_squared_has_its_closed_forms(wine, plain, mixed):
    counts = wine["rating"].value_counts()
    null, found = counts @ np.log(counts / 72), of.r_squared(plain).frame.set_index("term")
    explained = np.var(plain.coef @ plain.design.matrices.location)
    expected = {
        "McFadden": 1 - plain.loglik / null,
        "Nagelkerke": (1 - np.exp((null - plain.loglik) / 36)) / (1 - np.exp(null / 36)),
        "McKelvey-Zavoina": explained / (explained + np.pi**2 / 3),
    }
    assert found["estimate"][list(expected)].to_dict() == pytest.approx(expected)
    marginal, conditional = of.r_squared(mixed).frame["estimate"].iloc[-2:]
    assert (conditional - marginal) / (1 - marginal) == pytest.approx(mixed.icc()["estimate"][0])


def test_collinearity_follows_the_determinants_and_ignores_origins():
    data = ratings().eval("w = x + item / 10 + 2000")
    fit = of.fit("y ~ kind + x + w", data)
    v, det = fit.vcov.to_numpy()[3:, 3:], np.linalg.det
    vif = of.collinearity(fit).frame["vif"]
    assert vif[0] == pytest.approx(det(v[:2, :2]) * det(v[2:, 2:]) / det(v))
    assert vif[2] == pytest.approx(1 / (1 - data["x"].corr(data["w"]) ** 2), rel=0.15)


def test_the_linear_mixed_model_matches_r(r, uneven):
    table = of.compare_linear(of.fit("rating ~ temp + contact + (1 | judge)", uneven)).frame
    assert np.allclose(table[["linear_estimate", "linear_std_error"]], r["linear"], rtol=1e-3)


def test_the_linear_model_is_least_squares_on_the_scores():
    data, scores = ratings(), np.array([0, 1, 5, 6])
    counted = as_counts(data.eval("x = item % 3"), ["y", "x"])
    row = of.compare_linear(of.fit("y ~ x", counted, weights="n"), scores=scores).frame.iloc[0]
    line = stats.linregress(data["item"] % 3, scores[data["y"] - 1])
    found = row[["linear_estimate", "linear_std_error", "linear_p_value"]].tolist()
    assert found == pytest.approx([line.slope, line.stderr, line.pvalue])


def test_unequal_spreads_reverse_the_means():
    cuts, films = np.array([-np.inf, 0, 1, 2, 3, np.inf]), {"a": (3, 0.7), "b": (3.6, 3)}
    counts = [
        {"film": film, "y": y, "n": round(5000 * share) + 1}
        for film, (centre, spread) in films.items()
        for y, share in enumerate(np.diff(special.ndtr((cuts - centre) / spread)), 1)
    ]
    fit = of.fit("y ~ film", pd.DataFrame(counts), weights="n", scale="~ film", link="probit")
    table = of.compare_linear(fit).frame
    assert table["term"].tolist() == ["film[b]", "film[b - a]"]
    assert set(table["verdict"]) == {"reversed"}


def test_a_saturated_model_expects_what_it_observed():
    data = ratings()
    fit = of.fit("y ~ 1", as_counts(data, ["y", "kind"]), nominal="~ kind", weights="n")
    table = of.observed_expected(fit, "kind").frame
    observed = pd.crosstab(data["kind"], data["y"], normalize="index").to_numpy().ravel()
    assert np.allclose(table[["observed", "expected"]].T, observed)
    width = 2 * 1.96 * np.sqrt(observed * (1 - observed) / table["n"])
    assert np.allclose(table["band_high"] - table["band_low"], width, rtol=0.3)


def test_a_predictor_that_was_left_out_falls_outside_the_band():
    table = of.observed_expected(of.fit("y ~ kind + (1 | person)", ratings(effect=2)), "x").frame
    assert table["x"].nunique() == 4
    assert table["observed"][0] > table["band_high"][0] > table["expected"][0]
