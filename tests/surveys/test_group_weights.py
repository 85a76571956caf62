"""Weights at each level of a mixed model, against direct integration and copied groups."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special
from studies import numerical_jacobian

import ordfit as of
from ordfit.core.integration import marginal

BY_SCHOOL = {"group_weights": {"school": "school_weight"}}


@pytest.fixture
def pupils():
    rng, room = np.random.default_rng(5), np.repeat(np.arange(72), 6)
    school, x = room // 3, rng.normal(size=len(room))
    eta = (0.7 + 0.6 * rng.normal(size=24)[school]) * x + rng.normal(size=24)[school]
    eta += rng.normal(size=72)[room] + rng.logistic(size=len(room))
    data = {"school": school, "room": room % 3, "x": x, "y": np.searchsorted([-1, 1], eta)}
    data |= {"school_weight": rng.integers(1, 4, 24)[school], "w": rng.uniform(1, 4, len(room))}
    return pd.DataFrame(data | {"room_weight": rng.integers(1, 3, 72)[room]})


def copied(data, group):
    copies = data.iloc[np.repeat(np.arange(len(data)), data[f"{group}_weight"])]
    number = copies.groupby(level=0).cumcount().to_numpy()
    return copies.assign(**{group: copies[group] + 100 * number}).reset_index(drop=True)


@pytest.mark.parametrize("nagq", [1, 5])
@pytest.mark.parametrize(
    ("terms", "weighted", "options"),
    [
        ("(1 | school)", ["school"], {}),
        ("(1 | school)", ["school"], {"scale": "~ x", "family": "sequential"}),
        ("(1 + x | school)", ["school"], {}),
        ("(1 | school/room)", ["room"], {}),
        ("(1 | school/room)", ["room", "school"], {}),
        ("(1 + x | school) + (1 | school:room)", ["room", "school"], {}),
    ],
)
def test_a_weight_of_two_is_a_doubled_group(pupils, terms, weighted, options, nagq):
    formula, doubled = f"y ~ x + {terms}", pupils
    for group in weighted:
        doubled = copied(doubled, group)
    weights = {group: f"{group}_weight" for group in weighted}
    fit = of.fit(formula, pupils, group_weights=weights, nagq=nagq, **options)
    plain = of.fit(formula, doubled, nagq=nagq, small_sample=False, **options)
    assert fit.converged
    assert np.allclose(fit.tidy()["estimate"], plain.tidy()["estimate"], atol=2e-4)
    effects = fit.ranef().merge(plain.ranef(), on=["group", "level", "term"])
    assert np.allclose(effects["estimate_x"], effects["estimate_y"], atol=1e-3)
    if "room" not in weighted:
        assert np.allclose(effects["std_error_x"], effects["std_error_y"], atol=1e-3)
    slopes = (of.avg_slopes(each, variables="x").to_pandas()["estimate"] for each in (fit, plain))
    assert np.allclose(*slopes, atol=1e-4)


@pytest.mark.parametrize("scaling", ["size", "effective", "none"])
def test_estimates_and_errors_match_direct_integration(pupils, scaling):
    options = {"sampling_weights": "w", "weight_scaling": scaling, **BY_SCHOOL}
    fit = of.fit("y ~ x + (1 | school)", pupils, **options)
    school, x, y, w = (pupils[name].to_numpy() for name in ("school", "x", "y", "w"))
    total, squares = np.bincount(school, w), np.bincount(school, w**2)
    w = w * {"size": 18 / total, "effective": total / squares, "none": np.ones(24)}[scaling][school]
    grid = np.linspace(-6, 6, 241)

    def totals(p):
        cuts, eta = np.r_[-np.inf, p[:2], np.inf], p[2] * x + p[3] * grid[:, None]
        rows = w * np.log(special.expit(cuts[y + 1] - eta) - special.expit(cuts[y] - eta))
        inner = rows.reshape(len(grid), 24, 18).sum(axis=2) - grid[:, None] ** 2 / 2
        return pupils["school_weight"].to_numpy()[::18] * special.logsumexp(inner, axis=0)

    table = fit.tidy()
    found = table["estimate"].to_numpy()
    scores = numerical_jacobian(totals, found)
    hessian = numerical_jacobian(lambda p: numerical_jacobian(totals, p).sum(axis=0), found, 1e-3)
    bread = np.linalg.inv(hessian)
    assert (np.abs(bread @ scores.sum(axis=0)) < 0.01 * table["std_error"]).all()
    expected = bread @ (24 * np.cov(scores.T)) @ bread
    assert fit.vcov.to_numpy() == pytest.approx(expected, rel=1e-2, abs=1e-4)
    assert (table["df"] == 23).all()


def test_neither_the_unit_of_the_weights_nor_sections_matter(pupils, monkeypatch):
    formula = "y ~ x + (1 | school/room)"
    fit = of.fit(formula, pupils, sampling_weights="w", **BY_SCHOOL)
    monkeypatch.setattr(marginal, "SECTION_ROWS", 64)
    larger = pupils.eval("w = w * (1 + school)").eval("school_weight = 1e6 * school_weight")
    again = of.fit(
        formula, larger.sample(frac=1, random_state=1), sampling_weights="w", **BY_SCHOOL
    )
    pd.testing.assert_frame_equal(again.tidy(), fit.tidy(), atol=1e-3)


def test_the_linear_model_is_weighted_alike(pupils):
    formula = "y ~ x + (1 | school)"
    fits = of.fit(formula, pupils, **BY_SCHOOL), of.fit(formula, copied(pupils, "school"))
    one, other = (of.compare_linear(fit).to_pandas()["linear_estimate"] for fit in fits)
    assert np.allclose(one, other, atol=1e-4)


def test_residuals_do_not_take_a_groups_weight_for_more_answers(pupils):
    fit = of.fit("y ~ x + (1 | school)", pupils, **BY_SCHOOL)
    plain = replace(fit, design=of.fit(fit.formula, pupils).design)
    assert np.allclose(fit.residuals(seed=1), plain.residuals(seed=1))


def test_weights_of_one_give_robust_errors(pupils):
    formula = "y ~ x + (1 | school)"
    fit = of.fit(formula, pupils, group_weights={"school": 1})
    assert np.allclose(fit.vcov, of.fit(formula, pupils, robust=True, small_sample=False).vcov)


def test_groups_outside_the_subset_stay_in_the_design(pupils):
    formula, options = "y ~ x + (1 | school)", BY_SCHOOL | {"nagq": 7}
    fit = of.fit(formula, pupils, subset="school < 12", **options)
    alone = of.fit(formula, pupils.query("school < 12"), **options)
    assert np.allclose(fit.vcov / (24 / 23), alone.vcov / (12 / 11), atol=1e-6)


def test_refits_and_saved_models_keep_the_weights(pupils, tmp_path):
    fit = of.fit("y ~ x + (1 | school)", pupils, sampling_weights="w", **BY_SCHOOL)
    fit.save(tmp_path / "fit.json", data=True)
    split = of.dichotomized(of.load(tmp_path / "fit.json")).to_pandas().query("cut == '0|1'")
    binary = of.fit(fit.formula, pupils.eval("y = y > 0"), sampling_weights="w", **BY_SCHOOL)
    for column in ("estimate", "std_error", "df"):
        assert np.allclose(split[column], binary.tidy()[column], rtol=1e-2)
    drawn = of.bootstrap(fit, 100, seed=1, jobs=1)
    assert np.diag(drawn.vcov) ** 0.5 == pytest.approx(np.diag(fit.vcov) ** 0.5, rel=0.3)


@pytest.mark.parametrize(
    ("terms", "options", "words"),
    [
        ("(1 | school)", {"group_weights": {"school": "w"}}, "vary within a group"),
        ("(1 | school)", {"group_weights": {"school": "room"}}, "vary within a group"),
        ("(1 | school)", {"group_weights": {"school": -1}}, "not negative"),
        ("(1 | school)", {"group_weights": {"schol": 1}}, "Did you mean 'school'"),
        ("(1 | school)", {"group_weights": "school_weight"}, "names each grouping factor"),
        ("(1 | school)", {"weight_scaling": "none"}, "goes with group_weights"),
        ("(1 | school)", {"sampling_weights": "w"}, "unless the groups have their own"),
        ("(1 | school) + (1 | room)", BY_SCHOOL, "are crossed"),
        ("(1 + x | school/room)", BY_SCHOOL, "nagq=1"),
        ("1", BY_SCHOOL, "groups no random term"),
    ],
)
def test_impossible_weights_are_refused(pupils, terms, options, words):
    with pytest.raises(of.OrdfitError, match=words):
        of.fit(f"y ~ x + {terms}", pupils, **options)
