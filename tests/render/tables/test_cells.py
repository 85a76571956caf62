import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ordfit.render.tables import format_number, format_p_value
from ordfit.render.tables.cells import format_column


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.5, "1.500"),
        (-0.0, "0.000"),
        (0.0012, "0.0012"),
        (2.7e-9, "2.7e-09"),
        (-3e12, "-3.00e+12"),
        (math.nan, ""),
        (-math.inf, "-inf"),
    ],
)
def test_numbers(value, text):
    assert format_number(value) == text


@given(st.floats(-1e300, 1e300).filter(lambda x: abs(x) > 1e-300), st.integers(0, 8))
def test_no_number_is_shown_as_zero(value, digits):
    assert float(format_number(value, digits)) == pytest.approx(value, rel=0.5, abs=0)


def test_p_values():
    assert [format_p_value(p) for p in (0, 0.0009, 0.04, 1)] == ["<0.001"] * 2 + ["0.040", "1.000"]


@pytest.mark.parametrize(
    ("column", "cells", "figures"),
    [
        (pd.Series([1.0, None, 12.0]), ["1", "", "12"], True),
        (pd.Series([1, None], dtype="Int64"), ["1", ""], True),
        (pd.Series([72, -86.4919], dtype=object), ["72", "-86.492"], True),
        (pd.Series([1.0, 2.5], dtype="category"), ["1", "2.5"], False),
        (pd.Series(["1.50", None]), ["1.50", ""], False),
        (pd.Series([True]), ["True"], False),
        (pd.Series([0.0, 1.0], name="p_value"), ["<0.001", "1.000"], True),
    ],
)
def test_columns(column, cells, figures):
    assert format_column(column, 3) == (cells, figures)
