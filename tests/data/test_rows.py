import numpy as np
import pandas as pd
import pytest

from ordfit import OrdfitError
from ordfit.formulas import Dropped, build_design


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


def _frame_on(kind, arrays):
    if kind == "pandas":
        return pd.DataFrame(arrays, copy=False)
    if kind == "polars":
        return pytest.importorskip("polars").DataFrame(arrays)
    if kind == "dict":
        return arrays
    table = pytest.importorskip("pyarrow").table(arrays)
    return table if kind == "arrow" else table.to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize("kind", ["pandas", "polars", "dict", "arrow", "arrow-backed"])
@pytest.mark.parametrize("rows", [12, 500_000])
def test_writes_to_the_caller_s_arrays_do_not_reach_the_design(kind, rows):
    steps = np.arange(rows)
    arrays = {"y": steps % 3, "x": steps / 2, "z": steps + 1.0, "g": steps % 4, "w": np.ones(rows)}
    before = pd.DataFrame(arrays, copy=True)
    design = build_design("y ~ x + log(z) + (1 | g)", _frame_on(kind, arrays), weights=arrays["w"])
    for values in arrays.values():
        values[:] = 7
    for name in "yxzg":
        assert np.array_equal(design.frame[name], before[name])
    assert (design.weights == 1).all()
    assert np.array_equal(design.y, before.y)


def test_a_small_frame_s_other_columns_are_copied_too():
    group = np.array([1, 2])
    design = build_design("y ~ 1", pd.DataFrame({"y": [1, 2], "group": group}, copy=False))
    group[:] = 7
    assert design.frame.group.tolist() == [1, 2]


def test_frequencies_are_whole_numbers():
    data = {"y": [1, 2, 3], "w": [3, 0.1 * 3 * 10, 1523.4]}
    with pytest.raises(OrdfitError, match=r"\('w'\).* 1523.4 in row 2.*sampling_weights="):
        build_design("y ~ 1", data, weights="w")
    assert build_design("y ~ 1", data, weights=[3, 0.1 * 3 * 10, 1]).weights.tolist() == [3, 3, 1]
    assert build_design("y ~ 1", data, sampling_weights="w").sampling_weights[2] == 1523.4
