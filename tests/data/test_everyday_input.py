import polars as pl
import pytest
from numpy.testing import assert_allclose

import ordfit as of


@pytest.mark.parametrize("slip", ["cold.", "ｃｏｌｄ"])
def test_a_slip_of_typing_never_becomes_a_level(slip):
    wine = of.example("wine").astype({"temp": str})
    wine.loc[0, "temp"] = slip
    with pytest.raises(of.OrdfitError, match=slip):
        of.fit("rating ~ temp", wine)


def test_one_row_and_a_list_of_rows_can_be_predicted():
    wine = of.example("wine")
    fit = of.fit("rating ~ temp + bottle", wine)
    assert_allclose(fit.predict(wine.iloc[0]), fit.predict(wine.head(1)))
    assert_allclose(fit.predict(wine.head().to_dict("records")), fit.predict(wine.head()))


def test_a_column_in_the_index_is_pointed_out():
    with pytest.raises(of.OrdfitError, match="reset_index"):
        of.fit("rating ~ (1 | judge)", of.example("wine").set_index("judge"))


def test_an_unused_column_of_huge_integers_does_no_harm():
    frame = pl.DataFrame({"y": [1, 2, 2, 1]}).with_columns(huge=pl.lit(1, dtype=pl.Int128))
    assert of.fit("y ~ 1", frame).nobs == 4
