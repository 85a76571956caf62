import numpy as np
import pandas as pd
import pytest

from ordfit.record.frame import labelled_frame


@pytest.mark.parametrize("rows", [1, 3])
def test_a_labelled_frame_is_the_plain_one_and_shares_nothing(rows):
    labels = {"part": ["a"] * rows, "term": ["1"] * rows}
    figures = {"estimate": np.arange(rows) / 2, "df": np.full(rows, np.inf)}
    edited = labelled_frame(labels, figures)
    edited.columns.name, edited.loc[0, "estimate"], edited.loc[0, "part"] = "x", 9.0, "b"
    found, plain = labelled_frame(labels, figures), pd.DataFrame(labels | figures)
    pd.testing.assert_frame_equal(found, plain)
    assert figures["estimate"][0] == 0
