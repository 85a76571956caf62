"""Two arms, changed effects, and the search for a size."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import ordfit as of
from ordfit.fitting.specification import changed_parameters
from ordfit.inference.sizing import find_size
from ordfit.inference.two_arms import treated_shares
from ordfit.record import reported

HMISC = json.loads((Path(__file__).parent / "r" / "planning.json").read_text())


@pytest.mark.parametrize("study", HMISC)
def test_two_arms_agree_with_hmisc(study):
    given = {name: study[name] for name in ("control", "odds_ratio", "alpha")}
    given["allocation"] = study["treated"]
    shares = treated_shares(np.array(study["control"]), study["odds_ratio"])
    np.testing.assert_allclose(shares, study["shares"], atol=1e-10)
    power = of.power(sizes=study["rows"], **given).to_pandas()["power"][0]
    assert power == pytest.approx(study["power"], abs=1e-9)
    found = of.power(target=study["target"], **given).to_pandas().iloc[0]
    assert 2 <= found["rows"] - study["size"] < 4
    assert study["target"] <= found["power"] < study["target"] + 0.005


def test_the_search_finds_whiteheads_size():
    control = np.array([0.2, 0.5, 0.2, 0.1])
    model = of.specify("y ~ arm", {"arm": 0.0}, special.logit(control.cumsum()[:-1]))
    given = {"coef": {"arm": np.log(2)}, "data": {"arm": [0, 1] * 20}, "nsim": 400, "seed": 1}
    found = of.power(model, target=0.8, jobs=1, **given).to_pandas()
    expected = of.power(control=control, odds_ratio=2, target=0.8).to_pandas()
    assert found["rows"][0] == pytest.approx(expected["rows"][0], rel=0.2)
    assert found["conf_low"][0] < 0.8 < found["conf_high"][0]


def exact(statistic):
    def run(size, count):
        power = special.ndtr(statistic(size) - 1.96)
        reach = 2 * np.sqrt(power * (1 - power) / count)
        figures = {"power": power, "conf_low": power - reach, "conf_high": power + reach}
        return pd.DataFrame({"size": [size], "term": "x"} | figures)

    return run


@pytest.mark.parametrize("start", [2, 30, 5000])
@pytest.mark.parametrize(
    "statistic",
    [
        lambda n: 0.2 * n**0.5,
        lambda n: (8 / n + 0.08) ** -0.5,
        lambda n: 0.8 * (n - 2),
        lambda n: 9,
    ],
)
def test_the_search_ends_at_the_target_or_the_first_size_above(start, statistic):
    found = find_size(exact(statistic), start, 10_000, 0.8, 0.05, 500).iloc[0]
    first = next(n for n in range(2, 10_000) if statistic(n) > 1.96 + 0.8416)
    assert found["size"] == first or abs(found["power"] - 0.8) < 0.018


def test_a_power_that_levels_off_is_said_to_be_out_of_reach():
    with pytest.raises(of.OrdfitError, match="No size up to 10,000"):
        find_size(exact(lambda n: (8 / n + 0.25) ** -0.5), 20, 10_000, 0.8, 0.05, 500)


def test_changed_values_give_the_model_that_states_them():
    def model(dose, x, sd, corr):
        return of.specify(
            "y ~ mo(dose) + x + w + (1 + x | g)",
            {"mo(dose)": dose, "x": x, "w": 0.3},
            [-1, 1],
            factors={"dose": [0, 1, 2]},
            shares={"mo(dose)": [0.7, 0.3]},
            sd={"g": 1.0, "x | g": sd},
            corr=[corr],
        )

    for old, corr in ((0.5, 0.4), (0.0, 0.0)):
        before, after = model(0.5, 1.0, old, corr), model(-0.2, 0.0, 2.0, corr)
        found = changed_parameters(before, {"mo(dose)": -0.2, "x": 0}, {"x | g": 2.0})
        values = (reported.values(after.form.model, own) for own in (found, after.parameters))
        np.testing.assert_allclose(*values, atol=1e-12)


def test_a_crossed_search_resizes_the_factor_left_out():
    model = of.specify("y ~ x + (1 | s) + (1 | i)", [1.0], [-1, 1], sd={"s": 1.0, "i": 0.5})
    layout = {"s": [0, 0, 1, 1], "i": [0, 1, 0, 1], "x": [0, 1, 1, 0]}
    with pytest.raises(of.OrdfitError, match="finds one size"):
        of.power(model, target=0.8, data=layout)
    found = of.power(model, {"i": 12}, target=0.8, data=layout, nsim=20, seed=1, jobs=1).to_pandas()
    assert found["i"][0] == 12
    assert 4 <= found["s"][0] <= 25


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"control": [0.2, 0.5]}, "adds up to 0.7"),
        ({"control": [1, 0]}, "two or more"),
        ({"odds_ratio": 1}, "other than 1"),
        ({"odds_ratio": -2}, "positive"),
        ({"target": 80}, "between 0 and 1"),
        ({"sizes": 100}, "one of sizes="),
        ({"coef": {"x": 1}}, "go with a model"),
    ],
)
def test_a_bad_plan_is_refused(given, said):
    with pytest.raises(of.OrdfitError, match=said):
        of.power(**{"control": [0.5, 0.5], "odds_ratio": 2, "target": 0.8} | given)
