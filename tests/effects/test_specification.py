"""The published figures are from Lukas Sönning's notes on ordinal regression, chapter 5."""

import pickle

import numpy as np
import pandas as pd
import pytest

import ordfit as of

LAYOUT = {"levels": range(1, 6), "factors": {"gender": ["f", "m"]}, "threshold": "symmetric"}


def test_published_probabilities():
    cuts = {"central.1": -0.81539, "central.2": 0.20360, "spacing.1": 0.39671}
    model = of.specify(
        "rating ~ dob_c + gender", {"dob_c": -1.1840, "genderm": -0.5843}, cuts, **LAYOUT
    )
    grid = of.datagrid(model, dob_c=(np.arange(1940, 2001, 20) - 1975) / 25, gender=["f", "m"])
    table = of.predictions(model, grid).to_pandas()
    assert (100 * table.estimate).round().to_numpy().reshape(4, 10).tolist() == [
        [5, 2, 11, 7, 74, 9, 4, 16, 9, 62],
        [13, 5, 20, 10, 53, 21, 7, 24, 10, 38],
        [27, 9, 25, 9, 30, 40, 10, 23, 7, 19],
        [49, 10, 21, 6, 14, 64, 9, 16, 4, 9],
    ]
    assert table.conf_low.isna().all()


def test_published_latent_means():
    cuts = {"central.1": -0.86376, "central.2": 0.15823, "spacing.1": 0.39761}
    model = of.specify("rating ~ dob_c * gender", [-1.3333, -0.6857, 0.2916], cuts, **LAYOUT)
    means = of.marginal_means(model, "gender", at={"dob_c": 1}, type="latent")
    assert means.frame.estimate.round(2).tolist() == [-0.98, -1.37]
    assert means.thresholds.sum() == pytest.approx(0)


def test_a_fit_can_be_written_out_again(study):
    formula, options = "y ~ scale(x) + g + (1 + x | person)", {"scale": "~ d", "nominal": "~ d"}
    fit = of.fit(formula, study, nagq=1, **options)
    tidy = fit.tidy().set_index(["part", "term"]).estimate.sort_index()
    model = of.specify(
        formula, fit.coef, fit.thresholds, sd=tidy["sd"], corr=tidy["corr"], data=study, **options
    )
    model = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(model.predict(study), fit.predict(random="population"), atol=1e-7)
    assert "specified" in model.summary()


@pytest.mark.parametrize(
    ("formula", "arguments", "words"),
    [
        ("y ~ x", ({"x": 1}, [1, 0]), "must rise"),
        ("y ~ x", ({}, [0, 1]), "needs a value for 'x'"),
        ("y ~ g", ({"g[b]": 1}, [0, 1]), "factors="),
        ("y ~ factor(g)", ([1], [0, 1]), "factors="),
        ("y ~ scale(x)", ([1], [0, 1]), "data="),
        ("y ~ x + (1 | id)", ([1], [0, 1]), "sd needs a value"),
    ],
)
def test_bad_specifications(formula, arguments, words):
    with pytest.raises(of.OrdfitError, match=words):
        of.specify(formula, *arguments)


def test_calls_that_need_rows_ask_for_them():
    with pytest.raises(of.OrdfitError, match="newdata"):
        of.avg_predictions(of.specify("y ~ x", [1], [0, 1]))
