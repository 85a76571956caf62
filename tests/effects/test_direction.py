import numpy as np
import pandas as pd
import pytest
from figures import drawn

import ordfit as of

WORDS = ["low", "mid", "high", "top"]


def study():
    """x raises y."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=500)
    y = 1 + np.digitize(x + rng.logistic(size=500), [-1, 0, 1])
    return pd.DataFrame({"x": x, "y": y, "word": np.array(WORDS)[y - 1]})


@pytest.mark.parametrize(
    ("family", "common", "at_a_cut"),
    [
        ("cumulative", "lower rather than higher y (towards 1)", "y below 4"),
        ("sequential", "going below any level", "going on below 4"),
        ("adjacent", "the lower of two", "y at 3 rather than 4"),
    ],
)
def test_odds_of_reversed_numbers(family, common, at_a_cut):
    for formula, nominal, expected in (("y ~ x", None, common), ("y ~ 1", "~ x", at_a_cut)):
        found = of.odds_ratios(
            of.fit(formula, study(), nominal=nominal, family=family, reverse=True)
        )
        assert found.frame["estimate"][0] < 1
        assert expected in found.frame["sentence"][0]
        assert "favours lower categories" in found.note


def test_notes_and_axes_of_reversed_numbers():
    fit = of.fit("y ~ x", study(), reverse=True)
    for type, side, share in (
        ("cumulative", "at or above", "y >= 3"),
        ("exceedance", "below", "y < 3"),
    ):
        found = of.avg_predictions(fit, type=type)
        assert found.frame["estimate"][1] == pytest.approx(study().eval(share).mean(), abs=0.01)
        assert f"y {side} each" in found.note
        assert drawn(found.plot)[0].get_xlabel() == f"y {side}"
    assert "a lower answer" in of.avg_comparisons(fit, comparison="superiority").note
    assert "deviations higher" in of.standardized(fit).frame["sentence"][0]
    for table in (fit.summary(), of.table(fit), of.compare_linear(fit)):
        assert "means lower categories" in " ".join(table.notes)
    assert dict(fit.summary().facts)["Response"] == "y: 4 > 3 > 2 > 1"


def test_labels_are_never_called_higher():
    fit = of.fit("word ~ 1", study(), nominal="~ x", levels=WORDS, reverse=True)
    assert "word after top (towards low)" in of.odds_ratios(fit).frame["sentence"][0]
    assert "in the order from top to low" in of.avg_predictions(fit, type="exceedance").note
    fit = of.fit("word ~ x", study(), levels=WORDS, reverse=True)
    assert "further towards top" in of.standardized(fit).frame["sentence"][0]


def test_an_infinite_coefficient_at_one_cut_is_no_finite_ratio():
    data = study().assign(b=lambda d: (d.y < 4) * (d.index % 2))
    with pytest.warns(of.OrdfitWarning, match="Separation"):
        row = of.odds_ratios(of.fit("y ~ x", data, nominal="~ b")).frame.iloc[-1]
    assert (row["estimate"], "cannot be estimated" in row["sentence"]) == (0, True)
