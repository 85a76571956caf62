"""Thresholds by item: against separate fits, and in everything that takes a fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import quiet_fit, ratings

import ordfit as of
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.thresholds import STRUCTURES

BY = {"thresholds_by": "item"}
LACKING = {"q1": [6, 7], "q2": [1, 7], "q3": [], "q4": [3, 4, 5, 6, 7], "q6": [3, 5, 6, 7]}


def each_item(long):
    return [(item, own) for item, own in long.groupby("item", observed=True)]


@pytest.mark.parametrize("threshold", STRUCTURES[:3])
@pytest.mark.parametrize("family", FAMILIES)
def test_items_that_share_nothing_are_separate_fits(long, family, threshold):
    data, options = long[long["item"] != "q6"], {"family": family, "threshold": threshold}
    whole = of.fit("y ~ item / x", data, **BY, **options)
    apart = {item: of.fit("y ~ x", own, **options) for item, own in each_item(data)}
    assert_allclose(whole.loglik, sum(fit.loglik for fit in apart.values()), atol=1e-7)
    assert whole.df == sum(fit.df for fit in apart.values())
    together = of.avg_slopes(whole, variables="x", by="item").to_pandas()
    for item, fit in apart.items():
        assert_allclose(
            whole.thresholds[[f"{item}: {c}" for c in fit.thresholds.index]],
            fit.thresholds,
            atol=1e-5,
        )
        own = together[(together["item"] == item) & together["category"].isin(fit.levels)]
        columns = ["estimate", "std_error"]
        assert_allclose(own[columns], of.avg_slopes(fit).to_pandas()[columns], atol=1e-6)


@pytest.mark.parametrize("link", LINKS)
def test_with_equal_categories_it_is_a_nominal_term(link):
    data = ratings(2, items=4, people=150).astype({"item": str})
    by, nominal = (quiet_fit("y ~ x", data, link=link, **o) for o in (BY, {"nominal": "~ item"}))
    assert_allclose(by.loglik, nominal.loglik, atol=1e-6)
    for type in ("prob", "mean"):
        first, second = (of.avg_comparisons(f, type=type).to_pandas() for f in (by, nominal))
        assert_allclose(*(f[["estimate", "std_error"]] for f in (first, second)), atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("threshold", STRUCTURES)
def test_a_category_that_an_item_lacks_is_never_predicted_or_drawn(long, family, threshold):
    fit = quiet_fit("y ~ x + (1 | person)", long, family=family, threshold=threshold, **BY)
    chances, drawn = fit.predict(random="population"), fit.simulate(3, seed=1)
    assert_allclose(chances.sum(axis=1), 1, atol=1e-9)
    for item, lacking in LACKING.items():
        own = long["item"] == item
        lacking = [k for k in lacking if threshold == "flexible" or (item, k) != ("q6", 3)]
        assert chances.loc[own, lacking].to_numpy().max(initial=0) == 0
        assert not drawn[own].isin(lacking).any(axis=None)
        assert chances[own].drop(columns=lacking).to_numpy().min() > 0


def test_expected_shares_and_residuals_follow_each_item(graded):
    shares = of.observed_expected(graded, "item", nsim=40).to_pandas()
    assert_allclose(shares["observed"], shares["expected"], atol=0.02)
    assert (shares["band_low"] <= shares["expected"] + 1e-12).all()
    assert (shares["band_high"] >= shares["expected"] - 1e-12).all()
    residuals = graded.residuals(seed=1).groupby(graded.design.frame["item"], observed=True)
    assert_allclose(residuals.mean(), 0, atol=0.15)
    assert_allclose(residuals.std(), 1, atol=0.12)


def test_the_latent_mean_is_measured_from_the_items_own_thresholds(graded):
    found = of.marginal_means(graded, "item", type="latent", at={"x": 0, "arm": "a"}).to_pandas()
    items = graded.thresholds.index.str[:2]
    assert_allclose(found["estimate"], -graded.thresholds.groupby(items).mean())
    variance = graded.vcov.loc[graded.thresholds.index, graded.thresholds.index].to_numpy()
    errors = [
        variance[np.ix_(items == item, items == item)].mean() ** 0.5 for item in items.unique()
    ]
    assert_allclose(found["std_error"], errors)


def test_numbered_items_are_a_factor_and_need_no_location_term(long, graded):
    data = long.assign(item=long["item"].cat.codes + 1)
    fit = of.fit("y ~ item + x + arm + (1 | person)", data, scale="~ item", **BY)
    assert_allclose(fit.parameters, graded.parameters, atol=1e-6)
    assert_allclose(fit.predict(data.head(8)), graded.predict(long.head(8)), atol=1e-6)


def test_an_interaction_with_the_items_is_coded_beside_their_thresholds(long):
    short, full = (of.fit(f"y ~ {terms}", long, **BY) for terms in ("arm + item:arm", "item * arm"))
    assert_allclose(short.loglik, full.loglik)
    assert short.df == full.df == 23 + 6
    summed = of.fit("y ~ item * arm", long, contrasts="sum", **BY)
    assert_allclose(*(of.anova(f, type=3).frame["statistic"] for f in (full, summed)), rtol=1e-5)
    assert_allclose(
        of.anova(full, type=3).frame["statistic"][0], summed.tidy()["statistic"][23] ** 2, rtol=1e-5
    )


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x + odd", {}, "nothing is left to estimate odd"),
        ("y ~ x + (1 | item)", {}, "own intercept"),
        ("y ~ 1", {"scale": "~ item"}, "something that the levels share"),
        ("y ~ x", {"nominal": "~ item"}, "already differ"),
        ("y ~ x", {"thresholds_by": "iten"}, "Did you mean 'item'"),
        ("y ~ x", {"thresholds_by": ["item"]}, "one column"),
        ("y ~ x", {"thresholds_by": "y"}, "cannot also be"),
        ("y ~ x", {"thresholds_by": "one"}, "only one for True"),
    ],
)
@pytest.mark.parametrize("fitter", [of.fit, of.bayes])
def test_what_has_no_meaning_says_why(long, fitter, formula, options, cause):
    data = long.assign(odd=long["item"].cat.codes % 2, one=long["y"] == 1)
    with pytest.raises(of.OrdfitError, match=cause):
        fitter(formula, data, **BY | options)


def test_an_item_that_points_the_other_way_is_named(wide):
    turned = of.stack(wide.assign(q1=6 - wide["q1"]), "q1:q5", response="y")
    with pytest.warns(of.OrdfitWarning, match="answers to q1 fall"):
        of.fit("y ~ (1 | person)", turned, **BY)
    codes = [
        message.code
        for message in quiet_fit("y ~ (1 | person)", turned, scale="~ item", **BY).cautions
    ]
    assert codes[0] == "opposed_items"
    assert "unbounded" not in codes


def test_the_likelihood_ratio_against_common_thresholds():
    data = ratings(2, items=4, people=100).astype({"item": str})
    common, shifted = (of.fit(f"y ~ x{more} + (1 | person)", data) for more in ("", " + item"))
    own = of.fit("y ~ x + (1 | person)", data, **BY)
    nominal = of.fit("y ~ x + (1 | person)", data, nominal="~ item")
    columns = ["statistic", "df", "p_value"]
    found, wanted = (of.anova(common, shifted, last).frame[columns] for last in (own, nominal))
    assert_allclose(found, wanted, rtol=1e-3)
    assert 0 < of.anova(shifted, own, bootstrap=9, seed=1, jobs=1).frame["p_value"][1] <= 1
    with pytest.raises(of.OrdfitError, match="cannot reproduce its thresholds"):
        of.anova(
            of.fit("y ~ x", data, threshold="equidistant", **BY), of.fit("y ~ x * f * I(x^2)", data)
        )
    binary = of.dichotomized(own).frame.query("term == 'x'")
    assert_allclose(
        binary["estimate"],
        of.dichotomized(nominal).frame.query("term == 'x'")["estimate"],
        atol=1e-3,
    )


def test_categories_that_items_lack_count_in_that_test(long):
    found = of.anova(of.fit("y ~ x", long), of.fit("y ~ x", long, **BY))
    assert found.frame["df"][1] == 5 * 6
    assert "nobody chose" in found.notes[-1]


def test_checks_free_every_cut_of_every_item(long):
    fit, freed = (of.fit("y ~ x + arm", long, **BY, **o) for o in ({}, {"nominal": "~ arm"}))
    found = of.nominal_test(fit, "arm").frame
    assert_allclose(found[["statistic", "df"]], [[2 * (freed.loglik - fit.loglik), 22]], atol=1e-5)
    assert of.brant(fit).frame["df"].tolist() == [44, 22, 22]
    assert_allclose(freed.predict().sum(axis=1), 1)
    assert "y after 2 for item q2" in of.odds_ratios(freed).frame["sentence"][5].replace(
        "above", "after"
    )
    with pytest.raises(of.OrdfitError, match="differ in their categories"):
        of.dichotomized(fit)


def test_the_linear_model_has_an_intercept_for_each_item(long):
    found = of.compare_linear(of.fit("y ~ x", long, **BY)).frame
    columns = np.column_stack([long["x"], pd.get_dummies(long["item"])])
    assert_allclose(found["linear_estimate"], np.linalg.lstsq(columns, long["y"])[0][0])


@pytest.mark.parametrize("method", ["parametric", "cluster"])
def test_a_bootstrap_survives_the_loss_of_an_items_category(long, method):
    small = long[long["person"] <= 45]
    fit = of.fit("y ~ x + (1 | person)", small, **BY)
    again = of.bootstrap(fit, 60, method=method, seed=1, jobs=1)
    assert again.uncertainty.failed <= 2
    assert np.isinf(again.uncertainty.estimability).any()
    ratio = (again.tidy()["std_error"] / fit.tidy()["std_error"]).iloc[-2:]
    assert_allclose(ratio, 1, atol=0.4)


def test_a_specified_model_is_the_fitted_one(graded, long):
    sd = graded.tidy()["estimate"].iloc[-1]
    same = of.specify(
        graded.formula,
        graded.coef,
        graded.thresholds,
        sd=[sd],
        scale="~ item",
        factors={"arm": ["a", "b"]},
        **BY,
    )
    assert_allclose(*(f.predict(long, random="population") for f in (same, graded)), atol=1e-9)


def test_power_from_a_specified_questionnaire():
    cuts = {"a": [-1, 0, 1], "b": [0.3]}
    model = of.specify("y ~ x + (1 | person)", {"x": 1.5}, cuts, sd=[1], **BY)
    layout = pd.DataFrame({"person": [1, 1, 2, 2], "item": [*"abab"], "x": [0, 0, 1, 1]})
    assert_allclose(
        model.predict(layout, random="zero").iloc[1], [0.574443, 0.425557, 0, 0], atol=1e-6
    )
    assert of.power(model, 150, data=layout, nsim=10, seed=1, jobs=1).frame["power"][0] > 0.8
    with pytest.raises(of.OrdfitError, match="each item's cuts"):
        of.specify("y ~ 1", thresholds=[0, 1], **BY)


def test_the_posterior_lies_around_the_maximum(long, graded):
    fit = of.bayes(graded.formula, long, scale="~ item", chains=2, draws=500, seed=1, **BY)
    found, wanted = (of.item_parameters(f).frame for f in (fit, graded))
    assert (abs(found["estimate"] - wanted["estimate"]) < 0.6 * wanted["std_error"]).all()
    assert_allclose(found["std_error"], wanted["std_error"], rtol=0.3)
    shares = of.predictive_check(fit, "item", nsim=40).frame
    assert_allclose(shares["observed"], shares["estimate"], atol=0.02)


@pytest.mark.parametrize("data", [False, True])
def test_a_saved_model_is_whole(graded, long, tmp_path, data):
    graded.save(tmp_path / "model.json", data=data)
    loaded = of.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.predict(long), graded.predict(long))
    pd.testing.assert_frame_equal(*(of.item_parameters(f).frame for f in (loaded, graded)))


def test_summaries_and_reports_say_what_was_fitted(graded, tmp_path):
    facts = dict(graded.summary().facts)
    assert facts["Link"] == "logit, flexible thresholds by item"
    assert "2 to 6 for q2; 1 to 7 for q3 and q5" in facts["Categories"]
    of.report(graded, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("Item parameters", "Reliability", "level of item"))
    with pytest.raises(of.OrdfitError, match="item_curves"):
        of.plot.cutpoints(graded)


@pytest.mark.parametrize("scale", ["~ item", "~ item + (1 | person)"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_few_rows_get_the_predictions_that_they_get_among_many(long, family, scale):
    fit = quiet_fit("y ~ x + (1 | person)", long, family=family, scale=scale, nagq=1, **BY)
    many = long.assign(x=np.linspace(-3, 3, len(long)))
    assert len(many) > 128 * 6  # So each item's rows are tabulated by themselves.
    places = np.arange(0, len(many), 37)
    few, whole = (of.predictions(fit, rows).to_pandas() for rows in (many.iloc[places], many))
    for name in ("estimate", "std_error"):
        expected = whole[name].to_numpy().reshape(len(many), -1)[places]
        assert_allclose(few[name], expected.ravel(), atol=2e-6)
