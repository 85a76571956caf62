import numpy as np
import pandas as pd
import pytest
from scipy import special

import ordfit as of


@pytest.fixture(scope="module")
def wine():
    return of.fit("rating ~ temp + (1 | judge)", of.example("wine"))


def test_one_row_out_for_each_row_in(wine):
    rows = pd.DataFrame(
        {"temp": ["cold", None, "warm"], "judge": [1, 1, 99]}, index=["c", "a", "a"]
    )
    p = wine.predict(rows)
    assert p.index.equals(rows.index)
    assert p.columns.tolist() == wine.levels
    assert (
        p[1].isna().tolist()
        == wine.predict(rows, type="class").isna().tolist()
        == [False, True, False]
    )
    own = special.expit(wine.thresholds - wine.ranef().estimate[0])
    assert p.iloc[0].cumsum().to_numpy()[:-1] == pytest.approx(own.to_numpy())
    assert p.iloc[2].to_numpy() == pytest.approx(
        wine.predict(rows, random="population").iloc[2].to_numpy()
    )
    assert wine.predict(rows[:0]).shape == (0, 5)


def test_types_agree(wine):
    p = wine.predict().to_numpy()
    assert wine.predict(type="exceedance").to_numpy() == pytest.approx(
        1 - p.cumsum(axis=1), abs=1e-7
    )
    assert wine.predict(type="mean", scores=[0, 0, 0, 1, 1]).to_numpy() == pytest.approx(
        p[:, 3:].sum(axis=1), abs=1e-7
    )
    assert wine.predict(type="class").tolist() == (1 + p.argmax(axis=1)).tolist()
    quartiles = wine.predict(type="quantile", q=[0.25, 0.75])
    assert quartiles[0.75].tolist() == (1 + (p.cumsum(axis=1) < 0.75).sum(axis=1)).tolist()


def test_tails_keep_their_digits():
    p = of.specify("y ~ x", [1], [0, 1], link="probit").predict({"x": [-20]})
    assert p[3][0] == pytest.approx(special.ndtr(-21), rel=1e-10, abs=0)


def test_crossing_cuts_give_the_valid_range():
    model = of.specify("y ~ 1", {"x @ 1|2": 0, "x @ 2|3": 0.5}, [0, 1], nominal="~ x")
    assert np.all(model.predict({"x": [-5, 2]}) >= 0)
    with pytest.raises(of.OrdfitError, match="x from -inf to 2"):
        model.predict({"x": [0, 3]})
