import numpy as np
import pytest
from ratings import ratings

import ordfit as of


@pytest.mark.parametrize(
    ("name", "operator"), [("drop1", "*"), ("scale_test", "*"), ("nominal_test", "+")]
)
def test_tables_match_r(r, uneven, name, operator):
    table = getattr(of, name)(of.fit(f"rating ~ temp {operator} contact", uneven)).to_pandas()
    assert table[["term", "df"]].to_dict("list") == {k: r[name][k] for k in ("term", "df")}
    assert table["statistic"].tolist() == pytest.approx(r[name]["statistic"], abs=1e-4)


@pytest.mark.parametrize("threshold", ["flexible", "equidistant", "symmetric"])
@pytest.mark.parametrize("rest", ["", " + (1 | person)"])
def test_each_row_is_the_ratio_of_two_ordinary_fits(rest, threshold):
    data, formula = ratings(), f"y ~ poly(x, 2) + kind{rest}"
    options = {"threshold": threshold, "nagq": 5, "scale": "~ group"}
    fit = of.fit(formula, data, **options)
    others = [
        (of.drop1, "kind", f"y ~ poly(x, 2){rest}", {}),
        (of.drop1, "scale(group)", formula, {"scale": None}),
        (of.nominal_test, "kind", formula, {"nominal": "~ kind"}),
        (of.scale_test, "kind", formula, {"scale": "~ group + kind"}),
    ]
    for test, term, changed, extra in others:
        other, row = of.fit(changed, data, **options | extra), test(fit, term).frame.iloc[0]
        assert row["statistic"] == pytest.approx(2 * abs(fit.loglik - other.loglik), abs=1e-3)
        assert row["df"] == abs(fit.df - other.df)


def test_cuts_that_cannot_shift_keep_the_location_effect():
    fit = of.fit("y ~ kind", ratings(), threshold="symmetric2")
    row = of.nominal_test(fit).frame.iloc[0]
    assert (row["df"], row["loglik"] > fit.loglik) == (2, True)


def test_separation_and_tied_cuts_are_named(plain):
    assert of.nominal_test(plain).frame["remark"].tolist() == ["separation", ""]
    data = ratings().query("not (y == 2 and kind == 'a')")
    table = of.nominal_test(of.fit("y ~ kind", data))
    assert "held in order" in table
    assert table.frame["p_value"][0] < 0.001


def test_a_model_without_terms_and_an_unknown_term(wine, plain):
    assert "no term to test" in of.drop1(of.fit("rating ~ 1", wine))
    with pytest.raises(of.OrdfitError, match="Did you mean 'temp'"):
        of.drop1(plain, "tmp")


def test_profile_curves_cross_the_limits_of_r(r, uneven):
    curves = of.profile(of.fit("rating ~ temp + contact", uneven), steps=20).to_pandas()
    for (_, curve), limits in zip(curves.groupby("term", sort=False), r["profile"], strict=True):
        crossings = np.interp([-1.959964, 1.959964], curve["signed_root"], curve["value"])
        assert crossings == pytest.approx(limits, abs=2e-3)


def test_a_drop_that_recodes_another_term_equals_the_refit():
    data = ratings()
    fit = of.fit("y ~ group:x + kind:x", data)
    rows = of.drop1(fit).to_pandas().itertuples()
    for row, rest in zip(rows, ["kind:x", "group:x"], strict=True):
        smaller = of.fit(f"y ~ {rest}", data)
        assert (row.df, row.loglik) == (fit.df - smaller.df, pytest.approx(smaller.loglik))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ kind * group + x", {"scale": "~ group"}),
        ("y ~ x + kind", {"scale": "~ kind * group + item", "nominal": "~ group"}),
        ("y ~ group:x + kind:x", {}),
    ],
)
def test_type_3_is_the_wald_test_of_the_sum_coded_fit(formula, options):
    data = ratings(people=80)
    summed = of.fit(formula, data, contrasts="sum", **options)
    table = of.anova(of.fit(formula, data, **options), type=3).to_pandas()
    part = summed.form.blueprint.location
    for span, statistic in zip(part.spans, table["statistic"], strict=False):
        names = list(part.columns[span])
        values, covariance = summed.coef[names], summed.vcov.loc[names, names]
        assert statistic == pytest.approx(values @ np.linalg.solve(covariance, values), rel=1e-3)


@pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")
def test_a_factor_with_an_infinite_coefficient_has_a_blank_wald_test():
    data = ratings()
    data.loc[data["kind"] == "c", "y"] = 4
    table = of.anova(of.fit("y ~ x + kind", data)).to_pandas()
    assert table["statistic"].isna().tolist() == [False, True]
