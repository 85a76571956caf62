"""The order of a factor's levels: that of bands, and that which `factor()` lists."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ordfit as of
from ordfit.data.bands import band_order

INCOMES = ["$0 - $24,999", "$25,000 - $49,999", "$100,000 - $149,999", "$150,000+"]


@pytest.mark.parametrize(
    "bands",
    [
        INCOMES,
        ["Under 18", "18-24", "25–34", "65+", "Prefer not to say"],
        ["< 18", "18-29", "45-60", "> 60"],
        ["17 or younger", "18 to 64", "65 and over"],
        ["Less than $10k", "$10k-$50k", "50-200k", "$200k - $1.5 million", "Over $2m"],
        ["unter 500 €", "500 bis 999 €", "1.000 bis 1.999 €", "10.000 € und mehr"],
        ["0,5-1,5", "1,5-9", "10 000 - 20 000"],
        ["None", "1-30 minutes", "31-60 minutes", "Between 1 and 2 hours", "More than 6 hours"],
        ["Less than 6 months", "6-12 months", "1-2 years", "2 to less than 10 years", "10+ years"],
        ["0", "Less than 1", "1", "2-9", "10 or more"],
        ["(-20, -5]", "(-5, 0]", "(0, 5]", "(5, 10]", "(10, 20]"],
        ["Age 5-9", "Age 10-14"],
    ],
)
def test_bands_run_from_low_to_high(bands):
    for seed in range(5):
        assert band_order(np.random.default_rng(seed).permutation(bands).tolist()) == bands


@pytest.mark.parametrize(
    "labels",
    [
        ["2020-01", "2020-02"],
        ["2020-01-05", "2020-02-05"],
        ["1-2", "1-3", "2-3"],
        ["T1", "T10", "T2"],
        ["a", "b", "c", "1-2", "3-4"],
        ["ISCED 2", "ISCED 3A, 4", "ISCED 3B, C"],
    ],
)
def test_other_text_is_no_band(labels):
    assert band_order(labels) is None


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    band = rng.integers(4, size=300)
    return pd.DataFrame(
        {
            "y": np.digitize(0.5 * band + rng.logistic(size=300), [0, 1.5]),
            "income": np.array(INCOMES)[band],
            "size": rng.choice(["low", "mid", "high"], 300),
            "dose": rng.integers(1, 4, 300),
        }
    )


def test_bands_fit_as_their_categorical_does(data):
    fit = of.fit("y ~ income", data)
    typed = data.assign(income=pd.Categorical(data["income"], INCOMES, ordered=True))
    pd.testing.assert_series_equal(fit.coef, of.fit("y ~ income", typed).coef)
    assert_allclose(of.fit("y ~ mo(income)", data).coef, of.fit("y ~ mo(income)", typed).coef)
    contrasts = of.avg_comparisons(fit, type="mean").frame["contrast"].tolist()
    assert contrasts == [f"({band}) - ({INCOMES[0]})" for band in INCOMES[1:]]
    assert of.observed_expected(fit, "income", nsim=0).frame["income"][::3].tolist() == INCOMES


@pytest.mark.parametrize(
    ("name", "listed", "order"),
    [("size", "'low', 'mid', 'high'", ["low", "mid", "high"]), ("dose", "3, 1, 2", [3, 1, 2])],
)
def test_listed_levels_set_the_order_of_results(data, tmp_path, name, listed, order):
    of.fit(f"y ~ factor({name}, levels = c({listed}))", data).save(tmp_path / "m.json", data=True)
    fit, plain = of.load(tmp_path / "m.json"), of.fit(f"y ~ factor({name})", data)
    for how in ({"variables": name}, {"by": name}):
        found, usual = (of.avg_predictions(own, type="mean", **how).frame for own in (fit, plain))
        assert found[name].tolist() == order
        assert_allclose(found["estimate"], usual.set_index(name)["estimate"].loc[order], 1e-6)
    steps = of.avg_comparisons(fit, variables={name: "sequential"}, type="mean").frame["contrast"]
    assert steps.tolist() == [f"{order[1]} - {order[0]}", f"{order[2]} - {order[1]}"]
    assert of.observed_expected(fit, name, nsim=0).frame[name][::3].tolist() == order


def test_a_saved_model_keeps_the_order_that_it_has(data, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ordfit.data.columns.band_order", lambda labels: None)
        fit = of.fit("y ~ income + dose", data)
        fit.save(tmp_path / "m.json", data=True)
        predicted, tests = fit.predict(data), of.drop1(fit).frame
    loaded = of.load(tmp_path / "m.json")
    assert_allclose(loaded.predict(data), predicted)
    assert_allclose(loaded.predict(), predicted)
    assert_allclose(of.drop1(loaded).frame["p_value"], tests["p_value"], 1e-5)
    assert of.avg_predictions(loaded, by="income").frame["income"][::3].tolist() == sorted(INCOMES)
