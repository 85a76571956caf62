import numpy as np
import pandas as pd
import pytest
from figures import ODD, drawn, fitted, legend, survey, words
from numpy.testing import assert_allclose

import ordfit as of


def heights(ax):
    return [bar.get_height() for bar in ax.patches]


def test_counts_keep_weights_and_empty_categories():
    data = {"y": ["lo", "hi", "hi", None], "n": [2, 3, 4, 9]}
    (ax,) = drawn(of.plot.counts, data, "y", levels=["lo", "mid", "hi"], weights="n")
    assert heights(ax) == [2, 0, 7]
    assert words(ax.get_xticklabels()) == ["lo", "mid", "hi"]


def test_text_is_never_put_in_alphabetical_order():
    with pytest.raises(of.OrdfitError, match="levels="):
        of.plot.counts({"y": ["low", "high"]}, "y")


@pytest.mark.parametrize("kind", ["stacked", "diverging"])
def test_bars_are_the_crosstab(kind):
    table = pd.crosstab(survey()["g"], survey()["y"], normalize="index").to_numpy()
    (ax,) = drawn(of.plot.shares, fitted(), by="g", kind=kind)
    assert_allclose([bar.get_width() for bar in ax.patches], table.T.ravel())
    start = -(table[:, :2].sum(axis=1) + table[:, 2] / 2) * (kind == "diverging")
    lefts = start + (table.cumsum(axis=1) - table).T
    assert_allclose([bar.get_x() for bar in ax.patches], lefts.ravel(), atol=1e-12)
    assert words(ax.get_yticklabels()) == ODD


def test_items_share_a_scale_and_keep_their_own_answers():
    data = {"low": [1, 1, 2, np.nan], "high": [2, 3, 3, 3]}
    (ax,) = drawn(of.plot.shares, data, ["low", "high"], sort=True)
    assert (words(ax.get_yticklabels()), legend(ax)) == (["high", "low"], ["1", "2", "3"])
    assert_allclose([bar.get_width() for bar in ax.patches], [0, 2 / 3, 1 / 4, 1 / 3, 3 / 4, 0])


def test_a_column_may_have_one_of_our_names():
    data = {"y": [1, 2, 2], "category": ["a", "a", "b"]}
    (ax,) = drawn(of.plot.shares, data, "y", by="category", kind="grouped")
    assert (heights(ax), ax.get_xlabel()) == ([0.5, 0, 0.5, 1], "category")


def test_predictors_are_in_their_original_units():
    number, factor = drawn(of.plot.predictors, fitted())
    assert_allclose(heights(number), np.histogram(survey()["x"], len(number.patches))[0])
    assert number.patches[0].get_x() == pytest.approx(survey()["x"].min())
    assert heights(factor) == survey()["g"].value_counts()[ODD].tolist()


def test_a_continuous_response_is_binned():
    fit = fitted("x ~ g")
    assert sum(heights(drawn(of.plot.counts, fit)[0])) == 400
    assert len(legend(drawn(of.plot.shares, fit, by="g")[0])) == 7
