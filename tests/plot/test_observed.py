"""The data over predictions, long scales, and what `predictors` counts."""

import numpy as np
import pandas as pd
import pytest
from figures import ODD, curves, drawn, faults, fitted, intervals, legend, struck, survey, words
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import ordfit as of
from ordfit.plot.observed import with_observed

BARS = ["observed_low", "observed_high"]


def observed(fit, variables, **options):
    result = of.avg_predictions(fit, variables=variables, **options)
    return with_observed(result, fit, variables, options).frame


def numeric():
    return survey().assign(y=survey()["y"].astype(int), h=np.arange(400) % 3)


@pytest.mark.parametrize("kind", [None, "bars", "dots", "panels"])
def test_circles_are_the_shares_in_every_form(kind):
    axes = drawn(of.plot.probabilities, fitted(), "g", observed=True, kind=kind)
    circles = [line for ax in axes for line in ax.lines if line.get_mfc() == "white"]
    shown = np.hstack([line.get_xydata()[:, int(kind != "dots")] for line in circles])
    shares = pd.crosstab(survey()["g"], survey()["y"], normalize="index")
    assert_allclose(np.sort(shown), np.sort(shares, axis=None))
    assert legend(axes[0])[-2:] == ["Model", "Observed"]
    assert not faults(axes[0].figure)


def test_each_mean_meets_its_own_prediction_and_has_about_the_t_interval():
    data = numeric()
    found = observed(of.fit("y ~ g + h", data), {"h": [2, 0], "g": ODD[::-1]}, type="mean")
    assert len(found) == 6
    for row in found.itertuples():
        y = data["y"][(data["g"] == row.g) & (data["h"] == row.h)]
        assert row.observed == pytest.approx(y.mean())
        usual = stats.t.interval(0.95, len(y) - 1, y.mean(), y.sem())
        assert_allclose([row.observed_low, row.observed_high], usual, atol=0.4 * y.sem())


def test_a_curve_has_bins_of_equal_size():
    data = numeric()
    (ax,) = drawn(of.plot.probabilities, of.fit("y ~ x", data), type="mean", observed=True)
    circles = curves(ax)[1][np.isfinite(curves(ax)[1][:, 1])]
    bins = data.groupby(pd.qcut(data["x"], 8), observed=True)[["x", "y"]].mean()
    assert_allclose(circles[:, 1], bins["y"])
    steps = curves(ax)[0][:, 0]
    assert circles[:, 0].tolist() == [steps[abs(steps - mean).argmin()] for mean in bins["x"]]


def test_tails_of_a_continuous_response():
    data = survey()
    found = observed(of.fit("x ~ g", data), {"g": ODD}, type="exceedance", values=[15, 30])
    wanted = [(data["x"][data["g"] == g] > value).mean() for g in ODD for value in (15, 30)]
    assert_allclose(found["observed"], wanted)


def test_frequencies_act_as_rows_and_copies_within_a_cluster_add_nothing():
    data, given = numeric(), ({"g": ODD},)
    plain = observed(of.fit("y ~ g", data), *given, type="mean")
    counted = data.groupby(["g", "y"]).size().reset_index(name="n")
    copies = pd.concat([data.assign(row=range(400))] * 5, ignore_index=True)
    for fit in (of.fit("y ~ g", counted, weights="n"), of.fit("y ~ g", copies, cluster="row")):
        found = observed(fit, *given, type="mean")
        assert_allclose(found["observed"], plain["observed"])
        assert_allclose(found[BARS], plain[BARS], atol=0.04)


def test_batches_of_many_weighted_rows_give_the_linearised_interval():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.integers(5, size=6000), "g": np.arange(6000) % 2})
    data["w"] = rng.lognormal(size=6000)
    found = observed(of.fit("y ~ g", data, sampling_weights="w"), {"g": [0]}, type="mean")
    own = data[data["g"] == 0]
    mean = np.average(own["y"], weights=own["w"])
    error = np.linalg.norm(own["w"] * (own["y"] - mean)) / own["w"].sum()
    assert_allclose(found[BARS].iloc[0], stats.norm.interval(0.95, mean, error), atol=0.3 * error)


def test_a_share_of_nothing_has_wilsons_interval():
    row = observed(of.fit("rating ~ temp", of.example("wine")), {"temp": ["cold"]}).iloc[-1]
    wanted = stats.binomtest(0, 36).proportion_ci(method="wilson")
    assert_allclose(row[["observed", *BARS]].astype(float), [0, *wanted], atol=1e-12)


@pytest.mark.parametrize(
    "options", [{"type": "latent"}, {"newdata": survey()}, {"kind": "stacked"}, {"observed": "no"}]
)
def test_what_cannot_be_observed_is_refused(options):
    with pytest.raises(of.OrdfitError, match="observed"):
        drawn(of.plot.probabilities, fitted(), "g", **{"observed": True} | options)


def test_nine_categories_get_panels_or_else_error_bars():
    fit = fitted(categories=9)
    assert [len(curves(ax)) for ax in drawn(of.plot.probabilities, fit, "x")] == [1] * 9
    (ax,) = drawn(of.plot.probabilities, fit, "x", kind="lines")
    wanted = of.avg_predictions(fit, variables={"x": intervals(ax)[:3, 0]}).frame[::9]
    assert len(intervals(ax)) == 27
    assert_allclose(intervals(ax, 1)[:3], wanted[["conf_low", "conf_high"]], atol=1e-3)


@pytest.mark.parametrize("size", [None, (5, 4), (4, 2.8)])
def test_no_line_runs_through_a_densitys_shares(size):
    figure = of.plot.latent_density(fitted(categories=7), {"g": ODD[:2]}, ax=Figure(size))
    assert not struck(figure)


def heights(ax):
    return [bar.get_height() for bar in ax.patches]


def test_traits_count_people():
    data = numeric().assign(kind=np.where(survey()["id"] < 5, "b", "a"))
    fit = of.fit("y ~ factor(kind, levels = c('b', 'a')) + g + (1 | id)", data)
    trait, varying = drawn(of.plot.predictors, fit)
    assert heights(trait) == [5, 15]
    assert words(trait.get_xticklabels()) == ["b", "a"]
    assert sum(heights(varying)) == 400
    assert words([trait.yaxis.label, varying.yaxis.label]) == [
        "Count, once per id",
        "Count of rows",
    ]
    assert heights(*drawn(of.plot.predictors, data, "kind", person="id")) == [15, 5]
    long = data.rename(columns={"id": "person"})
    assert heights(*drawn(of.plot.predictors, long, "kind")) == [15, 5]
