"""Scenarios that share a narrow design, against each on its own full design."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ordfit as of
from ordfit.effects import averaging, evaluation
from ordfit.uncertainty import Posterior

MODELS = [
    ("y ~ x + age + g + d", {}),
    ("y ~ ns(x, 3) * g * d + age", {"contrasts": "helmert", "link": "probit"}),
    ("y ~ g / x + mo(d) + offset(age / 50)", {"family": "adjacent", "threshold": "equidistant"}),
    ("y ~ g + x + I(x * age) + d", {"scale": "~ d", "link": "log-gamma"}),
    ("y ~ g + age + x", {"thresholds_by": "d"}),
    ("y ~ g + age + d + (1 + x | person)", {"nagq": 1}),
    ("z ~ g * d + x + age", {}),
]


def both_ways(monkeypatch, call):
    folded = call().frame.select_dtypes("number")
    with monkeypatch.context() as patch:
        patch.setattr(averaging, "find_folds", lambda *_: [])
        assert_allclose(folded, call().frame.select_dtypes("number"), rtol=2e-6, atol=1e-9)


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_folding_changes_nothing(study, monkeypatch, formula, options):
    fit, ages = of.fit(formula, study, **options), np.linspace(20, 80, 70).tolist()
    for call in (
        lambda: of.avg_comparisons(fit, random="fitted"),
        lambda: of.avg_comparisons(fit, by="d", at={"d": [0, 1]}, comparison="mean_ratio"),
        lambda: of.comparisons(fit, study[:5], variables={"g": "pairwise", "age": [(20, 30)]}),
        lambda: of.avg_predictions(fit, variables={"age": ages}, by="g"),
        lambda: of.avg_predictions(fit, variables=["g", "d"], at={"x": [0, 1]}),
    ):
        both_ways(monkeypatch, call)


@pytest.fixture(scope="module")
def many_levels(study):
    """One of the levels gave only the lowest answer."""
    data = study.assign(k=np.arange(len(study)) // 2 % 100)
    return data.assign(y=data.y.where(data.k != 5, 1))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("random", ["", " + (1 | person)"])
def test_many_levels_are_interpolated_exactly(many_levels, monkeypatch, random):
    fit = of.fit(f"y ~ x + factor(k){random}", many_levels, nagq=1)
    found, in_cells = [], averaging.in_cells
    monkeypatch.setattr(
        averaging, "in_cells", lambda *a, **k: found.append(in_cells(*a, **k)) or found[-1]
    )
    both_ways(monkeypatch, lambda: of.avg_comparisons(fit, variables="k"))
    assert found[0] is not None


def test_many_levels_under_draws(study, monkeypatch):
    fit = of.fit("y ~ x + factor(k)", study.assign(k=np.arange(len(study)) // 10))
    root = fit.uncertainty.root
    draws = fit.parameters + 0.1 * np.random.default_rng(0).normal(size=(9, len(root))) @ root.T
    drawn = replace(fit, uncertainty=Posterior(parameters=draws))
    both_ways(monkeypatch, lambda: of.avg_predictions(drawn, variables="k"))


def test_a_long_table_comes_in_blocks_and_gives_up_its_joint_array(plain, monkeypatch):
    whole = of.avg_comparisons(plain)
    monkeypatch.setattr(evaluation, "_BLOCK_CELLS", 1)
    assert_allclose(of.avg_comparisons(plain).joint, whole.joint)
    monkeypatch.setattr(evaluation, "_AVERAGED_CELLS", 1)
    bounded = of.avg_comparisons(plain)
    assert_allclose(bounded.frame.std_error, whole.frame.std_error)
    with pytest.raises(of.OrdfitError, match="too large to keep"):
        bounded.hypothesis("b1 = b2")
