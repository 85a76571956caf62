import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from ordfit import OrdfitError
from ordfit.data import to_pandas
from ordfit.formulas import build_design

ORDER = ["low", "mid", "high"]
COLUMNS = {
    "y": ["high", "low", "high", None, "low", "low", "low"],
    "x": [1.5, 2.0, 4.0, 1.0, None, 1.0, 1.0],
    "a": ["q", "p", "p", "p", "p", None, "p"],
    "flag": [True, False, True, True, True, True, None],
    "id": [2**60, 2**60 + 1, 2**60, None, 1, 1, 1],
}


def in_polars(**types):
    return pl.DataFrame(COLUMNS, schema_overrides={"y": pl.Enum(ORDER), **types})


def in_pandas():
    nullable = {name: pd.array(values) for name, values in COLUMNS.items()}
    return pd.DataFrame(nullable).astype({"y": pd.CategoricalDtype(ORDER, ordered=True)})


@pytest.mark.parametrize(
    "make",
    [
        in_pandas,
        lambda: in_pandas().convert_dtypes(dtype_backend="pyarrow"),
        lambda: dict(in_pandas()),
        in_polars,
        lambda: in_polars(a=pl.Categorical).lazy(),
        lambda: pa.Table.from_pandas(in_pandas()).replace_schema_metadata(),
    ],
)
def test_every_kind_of_frame_gives_one_design(make):
    design = build_design("y ~ x + a + flag + (1 | id)", make())
    assert design.blueprint.response.labels == tuple(ORDER)
    assert design.y.tolist() == [2, 0, 2]
    assert_array_equal(design.matrices.location, [[1.5, 2, 4], [1, 0, 0], [1, 0, 1]])
    assert design.matrices.random[0].codes.tolist() == [0, 1, 0]


def test_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import datetime, polars as pl
from ordfit.data import to_pandas
columns = {"a": ["q", None], "e": ["b", "a"], "n": [None, None], "l": [[1], []]}
data = pl.DataFrame(columns, schema_overrides={"e": pl.Enum(["b", "a"]), "n": pl.String})
frame = to_pandas(data.with_columns(d=pl.Series([datetime.date.today(), None])))
print(frame.a[0], *frame.e.cat.categories, frame.isna().sum().sum())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "q b a 4\n", result.stderr


def test_pandas_passes_as_it_is():
    frame = in_pandas()
    assert to_pandas(frame) is frame


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("survey.csv", r"of.read\('survey.csv'\)"),
        ([1, 2], "not list"),
        ({"y": [1, 2], "x": [1]}, "one length"),
        ({"y": [], "x": []}, "no rows"),
        (pd.DataFrame([[1, 2, 3]], columns=["y", "x", "x"]), "several columns called 'x'"),
        ({"y": [1, 2], "x-ray": [1, 2]}, "backticks"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(OrdfitError, match=message):
        build_design("y ~ x", data)
