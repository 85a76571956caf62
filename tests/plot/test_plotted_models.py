import numpy as np
import pandas as pd
import pytest
from figures import ODD, band, curves, drawn, faults, fitted, intervals, legend, survey, words
from numpy.testing import assert_allclose
from scipy import special, stats

import ordfit as of

ENDS = ["conf_low", "conf_high"]
MIXED = "y ~ log(x) + g + (1 | id)"


@pytest.fixture(scope="module")
def posterior():
    pytest.importorskip("nutpie")
    return of.bayes("y ~ log(x) + g", survey(), chains=2, seed=1)


def test_curves_are_in_original_units_and_equal_the_closed_form():
    fit = fitted("y ~ log(x)")
    (ax,) = drawn(of.plot.probabilities, fit, "x")
    x = curves(ax)[0][:, 0]
    assert_allclose(x[[0, -1]], survey()["x"].agg(["min", "max"]))
    below = special.expit(fit.thresholds.to_numpy()[:, None] - fit.coef.iloc[0] * np.log(x))
    assert_allclose([c[:, 1] for c in curves(ax)], np.diff(below, axis=0, prepend=0, append=1))


@pytest.mark.parametrize("formula", ["y ~ ns(x, 3) + g", "y ~ scale(x) * g + (1 | id)"])
def test_panels_show_average_predictions(formula):
    axes = drawn(of.plot.probabilities, fitted(formula), "x", by="g", kind="panels")
    x = curves(axes[0])[0][:, 0]
    frame = of.avg_predictions(fitted(formula), variables={"g": ODD, "x": x}).frame
    for ax, (_, own) in zip(axes, frame.groupby("category", observed=True), strict=True):
        assert_allclose(np.vstack(curves(ax))[:, 1], own["estimate"])
        assert_allclose(np.hstack([band(each) for each in ax.collections]).T, own[ENDS])


def test_stacked_areas_are_cumulative_probabilities():
    (ax,) = drawn(of.plot.probabilities, fitted(), {"x": range(5, 60)}, kind="stacked")
    frame = of.avg_predictions(fitted(), variables={"x": range(5, 60)}, type="cumulative").frame
    tops = np.array([band(area)[1] for area in ax.collections[:-1]])
    assert_allclose(tops.T.ravel(), frame["estimate"])


def test_effects_stay_inside_a_skewed_predictors_range():
    fit = of.fit("y ~ log(x)", survey().assign(x=survey()["x"] ** 6))
    (ax,) = drawn(of.plot.effects, fit)
    frame = of.avg_comparisons(fit, variables={"x": "iqr"}).frame
    assert_allclose(intervals(ax), frame[ENDS])


def test_latent_means_and_thresholds_give_back_the_probabilities():
    fit = fitted("y ~ g")
    (ax,) = drawn(of.plot.latent, fit, "g")
    cuts = np.array([line.get_xdata()[0] for line in ax.lines[1:]])
    shares = of.avg_predictions(fit, variables="g", type="cumulative").frame["estimate"]
    assert_allclose(special.expit(cuts - curves(ax)[0][:, :1]).ravel(), shares)


def test_latent_differences_are_coefficients_against_the_mean_gap():
    (ax,) = drawn(of.plot.latent_differences, fitted(), {"g": ODD[:2]}, by="x")
    assert_allclose(curves(ax)[0][:, 1], fitted().coef[f"g[{ODD[1]}]"])
    assert ax.lines[-1].get_ydata()[0] == pytest.approx(np.diff(fitted().thresholds).mean())


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_shaded_areas_are_the_probabilities_in_each_scale_group(link):
    fit = fitted("y ~ g", scale="~ g", link=link)
    shares = fit.predict({"g": ODD}).to_numpy()
    for ax, own in zip(drawn(of.plot.latent_density, fit), shares, strict=True):
        assert words(ax.texts) == [f"{share:.1%}" for share in own]
        for area, share in zip(ax.collections, own, strict=True):
            width = np.ptp(area.get_paths()[0].vertices[:, 0])
            assert band(area)[1].mean() * width == pytest.approx(share, abs=0.006)


def test_the_triptych_is_the_inverse_link_of_the_estimates():
    fit = fitted("y ~ g")
    data, cuts, change = drawn(of.plot.triptych, fit, level=0.89)
    observed = pd.crosstab(survey()["g"], survey()["y"], normalize="index")
    assert_allclose([curve[:, 1] for curve in curves(data)[1::2]], observed)
    assert_allclose(np.vstack(curves(cuts))[:, 0], special.expit(fit.thresholds))
    assert_allclose(np.vstack(curves(change))[:, 0], special.expit([0, *fit.coef]), atol=1e-5)
    limits = fit.tidy(level=0.89).query("part == 'location'")[ENDS]
    shown = [bars.get_segments()[0][:, 0] for bars in change.collections[1:]]
    assert_allclose(shown, special.expit(limits), atol=1e-5)


def crossing():
    """A balanced 2 x 2 in which `a` lowers the answers a little at b = no, and else raises them."""
    a, b = np.arange(800) % 2, np.arange(800) // 2 % 2
    latent = a * (3 * b - 0.7) + np.random.default_rng(1).logistic(size=800)
    words = np.array(["no", "yes"])
    return of.fit("y ~ a * b", {"a": words[a], "b": words[b], "y": np.digitize(latent, [-1, 0, 1])})


def test_every_panel_of_the_triptych_averages_as_the_verbs_do():
    fit = crossing()
    top, cuts, change = axes = drawn(of.plot.triptych, fit, "a")
    shares = of.avg_predictions(fit, variables="a").frame["estimate"].to_numpy().reshape(2, -1)
    assert_allclose([curve[:, 1] for curve in curves(top)[::2]], shares)
    assert_allclose(np.vstack(curves(cuts))[:, 0], shares[0].cumsum()[:-1])
    a, b, both = fit.coef
    expected = [
        special.expit(shift + b / 2 - np.array([0, b])).mean() for shift in (0, a + both / 2)
    ]
    assert_allclose(np.vstack(curves(change))[:, 0], expected, atol=1e-3)
    assert all("b as observed" in words([ax.title])[0] for ax in axes)


def test_the_triptych_takes_at_and_by():
    fit = crossing()
    *_, no, yes = drawn(of.plot.triptych, fit, "a", by="b")
    held = drawn(of.plot.triptych, fit, "a", at={"b": "no"})[2]
    a, _, both = fit.coef
    for ax, change, b in ((no, a, "no"), (held, a, "no"), (yes, a + both, "yes")):
        assert curves(ax)[1][0, 0] == pytest.approx(special.expit(change), abs=1e-5)
        assert f"b at {b}" in words([ax.title])[0]
    assert faults(no.figure) == []
    assert no.figure.axes[0].get_ylim() == no.figure.axes[1].get_ylim()


@pytest.mark.parametrize("options", [{}, {"at": {"x": [10, 40]}}, {"random": "zero", "at": "mean"}])
def test_the_density_is_cut_at_the_thresholds_into_average_probabilities(options):
    fit = fitted(MIXED, scale="~ x")
    shares = of.avg_predictions(fit, variables="g", **options).frame["estimate"].to_numpy()
    axes = drawn(of.plot.latent_density, fit, "g", **options)
    for ax, own in zip(axes, shares.reshape(3, -1), strict=True):
        assert_allclose([line.get_xdata()[0] for line in ax.lines[1:]], fit.thresholds)
        widths = [np.ptp(area.get_paths()[0].vertices[:, 0]) for area in ax.collections]
        assert_allclose(
            [band(a)[1].mean() for a in ax.collections] * np.array(widths), own, atol=0.008
        )
    assert "Predictors: x" in axes[-1].get_xlabel()


def test_cutpoints_do_not_depend_on_a_predictors_origin():
    moved = of.fit("y ~ x", survey().assign(x=survey()["x"] + 2000))
    for plot in (of.plot.cutpoints, of.plot.latent_change):
        assert_allclose(*(curves(drawn(plot, f)[0]) for f in (fitted("y ~ x"), moved)), atol=1e-6)


def test_a_posterior_is_transformed_draw_by_draw(posterior):
    (ax,) = drawn(of.plot.latent_change, posterior, "g", at="mean")
    means = special.expit(posterior.draws()[[f"g[{name}]" for name in ODD[1:]]]).mean()
    assert_allclose(np.vstack(curves(ax))[1:, 0], means, atol=1e-5)
    assert faults(drawn(of.plot.triptych, posterior, "x")[0].figure) == []


def test_predictive_check(posterior):
    table = of.predictive_check(posterior, nsim=50)
    (ax,) = drawn(of.plot.predictive_check, table)
    assert_allclose([c[:, 1] for c in curves(ax)], table.frame[["estimate", "observed"]].T)
    assert_allclose(band(ax.collections[0]).T, table.frame[ENDS])


def test_several_fits_side_by_side():
    fits = {"_one": fitted("y ~ g"), "two": fitted()}
    (ax,) = drawn(of.plot.coefficients, fits, "g", level=0.5)
    tables = [fit.tidy(level=0.5).tail(2) for fit in fits.values()]
    assert_allclose(intervals(ax), pd.concat(tables)[ENDS])
    assert legend(ax) == list(fits)


def test_odds_ratios_and_standardised_coefficients():
    (ax,) = drawn(of.plot.odds_ratios, fitted())
    assert_allclose(curves(ax)[0][:, 0], np.exp(fitted().coef))
    (ax,) = drawn(of.plot.standardized, fitted(), which="xy")
    assert_allclose(curves(ax)[0][:, 0], of.standardized(fitted()).frame["std_xy"][:1])


def test_an_infinite_estimate_is_an_arrowhead():
    with pytest.warns(of.OrdfitWarning):
        fit = of.fit(
            "y ~ x + top", survey().assign(top=(survey()["y"] == 5) & (survey()["id"] < 3))
        )
    for plot in (of.plot.coefficients, of.plot.odds_ratios):
        (ax,) = drawn(plot, fit)
        assert [line.get_ydata().tolist() for line in ax.lines if line.get_marker() == ">"] == [[1]]


def test_group_effects_are_ranked_and_keep_their_names():
    (ax,) = drawn(of.plot.group_effects, fitted(MIXED))
    frame = fitted(MIXED).ranef().sort_values("estimate", ascending=False)
    assert words(ax.get_yticklabels()) == list(map(str, frame["level"]))
    assert_allclose(curves(ax)[0][:, 0], frame["estimate"])
    assert_allclose(np.ptp(intervals(ax), axis=1), 2 * stats.norm.isf(0.025) * frame["std_error"])


def test_few_groups_keep_all_their_names_beside_many():
    rng = np.random.default_rng(0)
    room = np.arange(1200) % 120
    habit = rng.normal(size=40)[room // 3] + rng.normal(size=120)[room] + rng.logistic(size=1200)
    data = {"y": np.digitize(habit, [-1, 1]), "school": room // 3, "room": room}
    schools, _ = drawn(of.plot.group_effects, of.fit("y ~ (1 | school/room)", data, nagq=1))
    assert sorted(map(int, words(schools.get_yticklabels()))) == list(range(40))


def test_residuals_follow_their_rows_under_frequency_weights():
    data = of.example("housing")
    fit = of.fit("sat ~ infl", data, weights="n")
    normal, along = drawn(of.plot.residuals, fit, "type")
    values = fit.residuals(seed=0)
    assert_allclose(curves(normal)[1][:, 1], np.sort(values))
    medians = values.groupby(data["type"].loc[values.index].array, observed=True).median()
    assert_allclose(curves(along)[2][:, 1], medians)


def test_observed_against_expected():
    frame = of.observed_expected(fitted(), "g", nsim=20).frame
    axes = drawn(of.plot.observed_expected, fitted(), "g", nsim=20)
    for place, name in enumerate(["expected", "observed"]):
        assert_allclose(np.vstack([curves(ax)[place] for ax in axes])[:, 1], frame[name])


def test_dichotomized_fits_against_the_ordinal_one():
    table = of.dichotomized(fitted())
    (ax,) = drawn(of.plot.dichotomized, table, "log(x)")
    own = table.frame.query("term == 'log(x)'")
    assert_allclose(intervals(ax), own[ENDS][1:])
    assert ax.lines[1].get_xdata()[0] == pytest.approx(fitted().coef["log(x)"])


def test_profiles_and_power():
    table = of.profile(fitted(), "log(x)")
    (ax,) = drawn(of.plot.profile, table)
    assert_allclose(curves(ax)[0], table.frame.sort_values("value")[["value", "signed_root"]].abs())
    table = of.power(fitted("y ~ x"), [40, 80], nsim=10, seed=1, jobs=1)
    (ax,) = drawn(of.plot.power, table)
    assert_allclose(curves(ax)[0], table.frame[["rows", "power"]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: of.plot.probabilities(fitted(), "X"), "Did you mean 'x'"),
        (lambda: of.plot.probabilities(survey(), "x"), "takes a model"),
        (lambda: of.plot.probabilities(fitted(), "x", kind="pie"), "Unknown kind"),
        (lambda: of.plot.latent(fitted(family="sequential")), "no single latent scale"),
        (lambda: of.plot.triptych(fitted("x ~ g")), "continuous response"),
        (lambda: of.plot.group_effects(fitted()), "no group effects"),
        (lambda: of.plot.coefficients(fitted(), "age"), "Unknown term 'age'"),
        (lambda: of.plot.profile(of.brant(fitted())), "the table from of.profile"),
        (lambda: of.plot.dichotomized(of.dichotomized(fitted()), level=0.5), "already made"),
    ],
)
def test_refusals_name_the_remedy(call, message):
    with pytest.raises(of.OrdfitError, match=message):
        call()


def test_a_long_scale_shows_its_mean_and_large_numbers_stay_apart():
    data = survey(categories=30).assign(x=survey()["x"] * 1e6)
    fit = of.fit("y ~ x + g + id", data)
    number, *_ = drawn(of.plot.probabilities, fit)
    (curve,) = curves(number)
    means = of.avg_predictions(fit, variables={"x": curve[:, 0]}, type="mean").frame["estimate"]
    assert_allclose(curve[:, 1], means)
    assert faults(number.figure) == []


def test_the_triptych_names_long_categories():
    fit = fitted(long=True)
    data, *_ = drawn(of.plot.triptych, fit, "g")
    assert (words(data.get_xticklabels()), data.get_xlabel()) == (fit.levels, "y")
