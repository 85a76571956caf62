import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ordfit import OrdfitError
from ordfit.formulas import build_design

MEANS = np.array([1.0, 3.0, 8.0])


@pytest.mark.parametrize(
    ("choice", "estimates"),
    [
        ("q", {"a[p]": -2, "a[r]": 5}),
        ({"reference": "r"}, {"a[p]": -7, "a[q]": -5}),
        ("contr.sum", {"a[S.p]": -3, "a[S.q]": -1}),
        (("sum", "p"), {"a[S.q]": -1, "a[S.r]": 4}),
        ("deviation", {"a[D.q]": 2, "a[D.r]": 7}),
        ("helmert", {"a[H.q]": 1, "a[H.r]": 2}),
        ("successive", {"a[q - p]": 2, "a[r - q]": 5}),
        ([[0, 0], [1, 0], [1, 1]], {"a[1]": 2, "a[2]": 5}),
        ({"trend": {"r": 1, "p": -1, "q": 0}}, {"a[trend]": 3.5}),
        (pd.DataFrame({"last": [0, 0, 1]}), {"a[last]": 6}),
    ],
)
def test_coefficients_mean_what_their_labels_say(study, choice, estimates):
    design = build_design("y ~ a", study, contrasts={"a": choice})
    columns = np.vstack([np.ones(3), design.matrices.location[:, :3]]).T
    assert design.blueprint.location.columns == tuple(estimates)
    assert_allclose(np.linalg.lstsq(columns, MEANS)[0][1:], list(estimates.values()))


@pytest.mark.parametrize("key", ["k", "factor(k)"])
@pytest.mark.parametrize("choice", [10, "10", ("treatment", "10"), {"reference": 10.0}])
def test_a_numeric_reference_level(study, key, choice):
    design = build_design("y ~ factor(k)", study, contrasts={key: choice})
    assert design.blueprint.location.columns == ("factor(k)[1]", "factor(k)[2]")


@pytest.mark.parametrize(
    ("contrasts", "message"),
    [
        ("summ", "Did you mean 'sum'"),
        ({"aa": "sum"}, "no column 'aa'"),
        ({"x": "sum"}, "as a number"),
        ({"factor(a)": "sum"}, "is written a"),
        ({"a": ("treatment", "z")}, "no level 'z'"),
        ({"a": ("poly", "p")}, "no reference level"),
        ({"a": [1, 2]}, "one row for each"),
        ({"a": np.eye(3)}, "independent columns"),
        ({"a": {"c": {"p": 1, "q": 0, "z": 2}}}, "one row for each"),
        ({"a": sum}, "a scheme's name"),
    ],
)
def test_refusals(study, contrasts, message):
    with pytest.raises(OrdfitError, match=message):
        build_design("y ~ a + x", study, contrasts=contrasts)
