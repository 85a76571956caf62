"""Item parameters and information against mirt, and reliability against simulated effects."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import special
from studies import quiet_fit

import ordfit as of
from ordfit.cli import main

FITS = json.loads((Path(__file__).parent / "r" / "figures.json").read_text())["fits"]


@pytest.mark.parametrize("case", FITS, ids=lambda case: case["name"])
def test_against_mirt(long, case):
    options = {"thresholds_by": "item", "small_sample": False, **case["options"]}
    fit = quiet_fit("y ~ (1 | person)", long, **options)
    found = of.item_parameters(fit).to_pandas()
    assert_allclose(fit.loglik, case["loglik"], atol=3e-3)
    assert_allclose(found["estimate"], case["estimate"], atol=2e-3)
    if case["std_error"]:
        assert_allclose(found["std_error"], case["std_error"], rtol=0.01)
    trait, total = of.plot.item_information(fit, ax=Figure()).axes[1].lines[0].get_data()
    assert_allclose(np.interp([-2, 0, 1], trait, total), case["information"], rtol=3e-3)


def test_the_reference_item_changes_nothing(long, graded):
    options = {"thresholds_by": "item", "scale": "~ item", "contrasts": {"item": "sum"}}
    other = of.fit(graded.formula, long, **options)
    first, second = (of.item_parameters(f).frame.iloc[:, 2:6] for f in (graded, other))
    assert_allclose(first, second, rtol=2e-3, atol=1e-4)


def test_the_curves_are_those_of_the_parameters(graded):
    a, low, high = of.item_parameters(graded).frame.query("item == 'q6'")["estimate"]
    lines = of.plot.item_curves(graded, "q6", ax=Figure()).lines
    trait = lines[0].get_xdata()
    above = [1, *(1 / (1 + np.exp(-a * (trait - b))) for b in (low, high)), 0]
    for k, line in enumerate(lines):
        assert_allclose(line.get_ydata(), above[k] - above[k + 1], atol=1e-6)


def test_they_need_items_and_a_trait(long):
    for fit in (of.fit("y ~ (1 | person)", long), of.fit("y ~ x", long, thresholds_by="item")):
        with pytest.raises(of.OrdfitError, match="thresholds for each item and a trait"):
            of.item_parameters(fit)
    with pytest.raises(of.OrdfitError, match="has none"):
        of.reliability(fit)


def test_a_finely_rated_probit_model_has_the_classical_reliability():
    model = of.specify("y ~ (1 | id)", None, np.linspace(-7, 7, 150), sd=[0.8], link="probit")
    found = of.reliability(model, pd.DataFrame({"id": np.arange(30) // 5})).frame
    assert_allclose(found["estimate"], [0.64 / 1.64, 0.64 / (0.64 + 1 / 5)], atol=1e-3)
    assert found["answers"].tolist() == [1, 5]


@pytest.mark.parametrize(
    ("items", "sd", "cuts"),
    [(5, 1.5, [-2, -0.7, 0.7, 2]), (9, 2.5, [1, 3, 4.5]), (20, 2, [3]), (3, 3, [0]), (1, 1, [0])],
)
def test_reliability_against_exact_posterior_means_even_with_a_floor(items, sd, cuts):
    rng, grid = np.random.default_rng(0), np.linspace(-6, 6, 121)
    trait = rng.normal(size=40_000)
    y = np.searchsorted(cuts, sd * trait[:, None] + rng.logistic(size=(len(trait), items)))
    chances = np.diff(special.expit(np.r_[-99, cuts, 99][:, None] - sd * grid), axis=0)
    counts = (y[:, :, None] == np.arange(len(chances))).sum(axis=1)
    means = special.softmax(counts @ np.log(chances) - grid**2 / 2, axis=1) @ grid
    model = of.specify("y ~ (1 | id)", None, cuts, sd=[sd])
    found = of.reliability(model, pd.DataFrame({"id": np.arange(2 * items) // items})).frame
    assert_allclose(found["estimate"][1], np.corrcoef(means, trait)[0, 1] ** 2, atol=0.015)


def test_reliability_of_items_and_raters_against_their_true_effects():
    rng, count, family = np.random.default_rng(3), 3000, "adjacent"
    data = pd.DataFrame(
        {"item": np.arange(4 * count) // 4, "rater": rng.integers(0, 60, 4 * count)}
    )
    truth = {"item": rng.normal(0, 1.2, count), "rater": rng.normal(0, 0.8, 60)}
    data["shift"] = truth["item"][data["item"]] + truth["rater"][data["rater"]]
    model = of.specify("y ~ shift", [1], [-1.5, 0, 1.5], family=family)
    data["y"] = model.simulate(newdata=data, seed=1)["sim_1"]
    fit = of.fit("y ~ (1 | item) + (1 | rater)", data, family=family)
    found = of.reliability(fit).frame.set_index(["group", "basis"])["estimate"]
    for group, own in fit.ranef().groupby("group"):
        by_all = np.corrcoef(own["estimate"], truth[group])[0, 1] ** 2
        effect = pd.Series(truth[group][data[group]])
        by_one = effect.groupby(data["y"]).transform("mean").var() / effect.var()
        assert_allclose(found[group], [by_one, by_all], atol=0.025)


def test_its_errors_agree_with_the_bootstrap(long):
    fit = of.fit("y ~ (1 | person)", long, thresholds_by="item")
    found, drawn = (of.reliability(f).frame for f in (fit, of.bootstrap(fit, 100, seed=1, jobs=1)))
    assert_allclose(found["std_error"], drawn["std_error"], rtol=0.25)


def test_the_command_line(wide, tmp_path, capsys):
    wide.assign(q1=6 - wide["q1"]).to_csv(file := tmp_path / "wide.csv", index=False)
    flags = ["--stack", "q1:q6", "--reverse-items", "q1", "--item-levels", "q1=1,2,3,4,5"]
    flags += ["--thresholds-by", "item", "--scale", "~ item", "--format", "csv"]
    for command in ("items", "reliability"):
        out = tmp_path / f"{command}.csv"
        assert not main([command, str(file), "y ~ (1 | person)", *flags, "--output", str(out)])
    assert_allclose(pd.read_csv(tmp_path / "items.csv")["estimate"], FITS[0]["estimate"], atol=2e-3)
    assert 0.7 < pd.read_csv(out)["estimate"][1] < 0.85
