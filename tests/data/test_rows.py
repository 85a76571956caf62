import numpy as np
import pandas as pd
import pytest

from ordfit import OrdfitError
from ordfit.design import Dropped, build_design


@pytest.fixture
def data():
    columns = {
        "y": [1, 2, None, 9, 2, 1, 3],
        "x": [1.0, 2.0, np.nan, np.inf, 9.0, 9.0, 3.0],
        "a": ["p", "q", "p", "only here", "", "p", "q"],
        "w": [1, 2, 1, 0, 1, None, 1],
        "unused": None,
    }
    return pd.DataFrame(columns, index=list("abcdefg"))


def test_rows_are_dropped_once_before_anything_is_settled(data):
    design = build_design("y ~ center(x)", data, scale="~ a", weights="w", cluster=list("uuuuuuv"))
    assert design.dropped == Dropped(3, {"y": 1, "x": 1, "a": 1, "w": 1}, 1)
    pd.testing.assert_frame_equal(design.frame, data.loc[["a", "b", "g"]])
    assert design.matrices.location.tolist() == [[-1, 0, 1]]
    assert design.blueprint.scale.columns == ("a[q]",)
    assert design.blueprint.response.labels == ("1", "2", "3")
    assert (design.weights.tolist(), design.cluster.tolist()) == ([1, 2, 1], [0, 0, 1])


def test_later_edits_do_not_reach_the_design():
    data, weights = pd.DataFrame({"y": [1, 2], "x": [1.0, 2.0]}), np.ones(2)
    design = build_design("y ~ x", data, weights=weights)
    data.loc[0, "x"] = weights[0] = 7.0
    assert design.frame.x[0] == design.weights[0] == design.matrices.location[0, 0] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, -2, 1, 1, 1, 1, 1]}, "but are -2 in row 'b'"),
        ({"sampling_weights": [np.inf] * 7}, "sampling_weights must be finite"),
        ({"weights": [1, 2]}, "2 values, but the data have 7 rows"),
        ({"weights": 2}, "one value for each row"),
        ({"weights": "a"}, "must hold numbers"),
        ({"weights": [0] * 7}, "No usable rows.*the weight is 0 in 6"),
        ({"weights": pd.Series(1, index=list("gfedcba"))}, "another order"),
        ({"strata": "unused"}, "'unused' is missing in 7"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(OrdfitError, match=message):
        build_design("y ~ 1", data, **options)
