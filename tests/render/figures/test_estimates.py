import numpy as np
import pandas as pd
import pytest
from figures import ODD, band, curves, drawn, fitted, intervals, legend, survey, words
from numpy.testing import assert_allclose

import ordfit as of
from ordfit.render.figures.estimates import KINDS, arrange

ENDS = ["conf_low", "conf_high"]


def test_a_number_gives_a_curve_and_band_for_each_category():
    result = of.avg_predictions(fitted(), variables={"x": np.arange(60, 5, -5)})
    (ax,) = drawn(result.plot)
    groups = result.frame.sort_values("x").groupby("category", observed=True)
    for (_, own), curve, ribbon in zip(groups, curves(ax), ax.collections, strict=True):
        assert_allclose(curve, own[["x", "estimate"]])
        assert_allclose(band(ribbon).T, own[ENDS])


def test_a_factor_gives_grouped_bars():
    result = of.avg_predictions(fitted(), variables="g")
    (ax,) = drawn(result.plot)
    bars = sorted(ax.patches, key=lambda bar: bar.get_x())
    assert_allclose([bar.get_height() for bar in bars], result.frame["estimate"])
    assert words(ax.get_xticklabels()) == ODD


def test_contrasts_give_dots_and_ratios_a_log_axis():
    result = of.avg_comparisons(fitted(), type="mean", comparison="ratio")
    (ax,) = drawn(result.plot)
    assert ax.get_xscale() == "log"
    assert_allclose(curves(ax)[0][:, 0], result.frame["estimate"])
    assert_allclose(intervals(ax), result.frame[ENDS])
    assert words(ax.get_yticklabels())[0] == "x: +1"


def test_rows_give_a_dot_each():
    result = of.predictions(fitted(), survey().head(30))
    (ax,) = drawn(result.plot)
    for (_, own), dots in zip(
        result.frame.groupby("category", observed=True), curves(ax), strict=True
    ):
        assert_allclose(dots[:, 0], np.sort(own["estimate"]), atol=0.01)
    with pytest.raises(of.OrdfitError, match="an estimate for each row"):
        drawn(result.plot, kind="bars")


def test_a_grid_made_by_hand_gives_curves():
    grid = pd.merge(pd.DataFrame({"x": range(10, 30)}), pd.DataFrame({"g": ODD}), how="cross")
    (ax,) = drawn(of.predictions(fitted(), grid, type="mean").plot)
    assert [len(curve) for curve in curves(ax)] == [20] * 3
    assert legend(ax) == ODD


def test_columns_can_be_given_other_parts():
    result = of.avg_predictions(fitted(), variables=["x", "g"])
    axes = drawn(result.plot, color="g")
    assert [ax.get_title() for ax in axes] == [f"y: {k}" for k in range(1, 6)]
    assert legend(axes[0]) == ODD
    with pytest.raises(of.OrdfitError, match="Unknown column for panel"):
        result.plot(panel="age")


def test_only_whole_distributions_are_stacked():
    with pytest.raises(of.OrdfitError, match="all the categories"):
        of.avg_predictions(fitted(), categories={"top": [4, 5]}).plot(kind="stacked")


RESULTS = {
    "overall": lambda fit: of.avg_predictions(fit, type="mean"),
    "crossed": lambda fit: of.avg_predictions(fit, variables={"x": [9, 20], "g": ODD[:2]}),
    "in turn": lambda fit: of.avg_predictions(fit, variables=["x", "g"], cross=False),
    "profiles": lambda fit: of.predictions(fit, of.datagrid(fit, {"a": {"x": 9}, "b": {"x": 30}})),
    "slopes": lambda fit: of.avg_slopes(fit, by="g", type="mean"),
    "pairs": lambda fit: of.marginal_means(fit, "g").pairs(),
    "hypothesis": lambda fit: of.avg_predictions(fit).hypothesis("b1 = b2"),
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_estimate_gets_a_place_of_its_own_in_every_form(name):

    result = RESULTS[name](fitted(categories=3))
    for kind in set(KINDS) - {"stacked", "diverging", "rows"}:
        chart = arrange(result, kind)[1]
        keys = [*chart.along, *chart.series, *chart.panels]
        assert len(result.frame) == 1 or not result.frame.duplicated(keys).any()
    axes = drawn(result.plot, kind="dots")
    found = np.concatenate([curve[:, 0] for ax in axes for curve in curves(ax)])
    assert_allclose(np.sort(found), np.sort(result.frame["estimate"]))
