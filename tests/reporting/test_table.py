import json

import numpy as np
import pytest

import ordfit as of

WINE = of.example("wine")
MIXED = "rating ~ temp + contact + (1 | judge)"


@pytest.fixture(scope="module")
def plain():
    return of.fit("rating ~ temp + contact", WINE)


@pytest.fixture(scope="module")
def mixed():
    return of.fit(MIXED, WINE)


def by_term(table):
    return table.to_pandas().set_index("term")


def test_fits_line_up_by_term(plain, mixed):
    table = of.table({"A": plain, "B": mixed}, stars=True, labels={"temp[warm]": "Warm"})
    found = by_term(table)
    for name, fit in (("A", plain), ("B", mixed)):
        tidy = fit.tidy().set_index("term")
        assert np.allclose(found.loc[tidy.index, f"{name}: std_error"], tidy["std_error"])
        assert found.loc["AIC", f"{name}: estimate"] == fit.aic
    assert np.isnan(found.loc["Intercept | judge", "A: estimate"])
    assert "Warm 2.50*** 0.53 <0.001 3.06*** 0.60 <0.001" in table
    assert "cannot be compared" not in table


def test_odds_ratios_are_exponentials_and_thresholds_are_not(plain):
    found = by_term(of.table(plain, odds_ratios=True, interval="profile"))
    tidy, columns = plain.tidy("profile").set_index("term"), ["estimate", "conf_low", "conf_high"]
    assert np.allclose(
        found.loc[plain.coef.index, columns], np.exp(tidy.loc[plain.coef.index, columns])
    )
    assert np.allclose(found.loc["1|2", columns].tolist(), tidy.loc["1|2", columns].tolist())


def test_criteria_come_from_one_method_of_integration(mixed):
    laplace = of.fit(MIXED, WINE, nagq=1)
    table = of.table(laplace, mixed, names=["rough", "fine"])
    found = by_term(table)
    assert found.loc["AIC", "rough: estimate"] == pytest.approx(mixed.aic, abs=1e-4)
    assert found.loc["temp[warm]", "rough: estimate"] == laplace.coef["temp[warm]"]
    assert "rough was refitted" in table


def test_different_rows_and_links_are_said(plain):
    table = of.table(plain, of.fit(plain.formula, WINE[1:], link="probit"))
    assert "different rows" in table
    assert "different scales" in table


def test_a_posterior_and_a_survey_fit_have_no_aic(plain):
    survey = of.fit(plain.formula, WINE.assign(w=1 + WINE.index % 3), sampling_weights="w")
    table = of.table(plain, survey, of.bayes(plain.formula, WINE, seed=1), uncertainty="both")
    assert by_term(table).loc["AIC"].filter(like="estimate").notna().tolist() == [1, 0, 0]
    assert "95% CI p Estimate SD 95% CrI P(direction)" in table


def test_an_aliased_column_is_marked_and_its_caution_kept():
    with pytest.warns(of.OrdfitWarning):
        table = of.table(of.fit("rating ~ temp + copy", WINE.assign(copy=WINE["temp"])))
    assert "copy[warm] n.e." in table
    assert "Caution: Dropped" in table


def test_categories_go_across(mixed):
    result = of.avg_predictions(mixed, variables=["temp", "contact"])
    table = of.table(result, across=["contact", "category"])
    wide = table.to_pandas().set_index("temp")
    for row in result.frame.itertuples():
        assert wide.loc[row.temp, f"rating {row.contact}, {row.category}: conf_low"] == row.conf_low
    assert result.notes[0] in table
    assert "contact = no contact = yes" in table
    assert len(of.table(result).frame) == 4
    assert len(of.table(result, across=[]).frame) == 20


def test_rows_with_the_same_keys_stay_apart(plain):
    result = of.avg_comparisons(plain, variables={"temp": [["cold", "warm"], ["cold", "warm"]]})
    assert len(of.table(result).frame) == 2


def test_labels_stay_text(plain):
    table = of.table(plain, plain, names=["<b>", "=1+1"], labels={"temp[warm]": "50% & more"})
    assert "<b>" not in table.to_html()
    assert r"50\% \& more" in table.to_latex()
    assert r"1\|2" in table.to_markdown()
    assert ",'=1+1: estimate" in table.to_csv()
    assert json.loads(table.to_json())["rows"][0]["<b>: estimate"] == plain.coef.iloc[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"names": ["a", "b"]}, "each of the 1 fits"),
        ({"uncertainty": "ci"}, "Unknown uncertainty"),
        ({"digit": 2}, "Did you mean 'digits'"),
        ({"digits": -1}, "whole number"),
        ({"across": "category"}, "does not apply"),
        ({"labels": ["a"]}, "must be a dict"),
    ],
)
def test_bad_options_are_refused(plain, options, words):
    with pytest.raises(of.OrdfitError, match=words):
        of.table(plain, **options)


def test_only_fits_and_results_are_taken(plain):
    for given in ((), (WINE,), (plain, of.odds_ratios(plain))):
        with pytest.raises(of.OrdfitError, match="takes one or more fits"):
            of.table(*given)
    with pytest.raises(of.OrdfitError, match="level= does not apply"):
        of.table(of.odds_ratios(plain), level=0.9)
