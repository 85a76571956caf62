"""What a large study's search leaves out changes none of its results."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import array_study, numerical_jacobian, quiet_fit

import ordfit as of
from ordfit.core.estimation import refinement, verification
from ordfit.core.estimation.corrected import Corrected, Gap
from ordfit.core.estimation.curvature import error_along
from ordfit.core.estimation.estimate import estimate
from ordfit.core.estimation.problem import prepare
from ordfit.core.estimation.starts import normal_optimum
from ordfit.core.estimation.steps import free_step
from ordfit.core.integration import marginal
from ordfit.core.integration.integrators import LAPLACE, with_nodes
from ordfit.core.integration.marginal import marginal_likelihood


def panel(seed, people, each, sd, categories=5):
    rng, person = np.random.default_rng(seed), np.repeat(np.arange(people), each)
    x = rng.normal(size=len(person))
    effects = rng.normal(0, [sd, sd / 3], (people, 2))[person]
    latent = effects[:, 0] + x * (0.7 + effects[:, 1]) + rng.logistic(size=len(x))
    y = np.searchsorted(np.quantile(latent, np.arange(1, categories) / categories), latent)
    return pd.DataFrame({"y": y, "x": x, "person": person})


def assert_same_fit(found, wanted, errors=0.005):
    first, second = found.tidy(), wanted.tidy()
    assert (abs(first["estimate"] - second["estimate"]) / second["std_error"]).max() < 0.01
    assert_allclose(first["std_error"], second["std_error"], rtol=errors)
    assert found.loglik == pytest.approx(wanted.loglik, abs=0.004)


@pytest.mark.parametrize(
    ("each", "sd", "categories"), [(3, 2, 2), (8, 3, 5), (20, 1.5, 9), (30, 4, 3)]
)
@pytest.mark.parametrize(("random", "nodes"), [("1", 101), ("1 + x", 41)])
def test_the_chosen_nodes_give_the_fit_of_far_more(each, sd, categories, random, nodes):
    data, formula = panel(each, 1500 // each, each, sd, categories), f"y ~ x + ({random} | person)"
    found = quiet_fit(formula, data, small_sample=False)
    assert_same_fit(found, quiet_fit(formula, data, nagq=nodes, small_sample=False))


def test_the_worst_section_stands_for_all(monkeypatch):
    data, formula = panel(1, 1000, 4, 2.5), "y ~ x + (1 | person)"
    wanted, tried, in_section = of.fit(formula, data, nagq=101), [], refinement._in_section
    monkeypatch.setattr(marginal, "SECTION_ROWS", 800)
    monkeypatch.setattr(refinement, "_NEARLY", 0.0)
    monkeypatch.setattr(
        refinement, "_in_section", lambda *a: tried.append(in_section(*a)) or tried[-1]
    )
    assert_same_fit(of.fit(formula, data), wanted)
    assert tried[-1] < 0.005


@pytest.mark.parametrize(("sd", "used"), [(1.8, 7), (2.5, 15)])
def test_a_huge_study_takes_its_hessian_from_nodes_that_nearly_suffice(sd, used, monkeypatch):
    data, formula = panel(1, 1000, 4, sd), "y ~ x + (1 | person)"
    wanted, nodes = of.fit(formula, data, nagq=101), []
    formula_of = marginal.Marginal.observed_information

    def recorded(objective, point):
        nodes.append(objective.integrator.nodes)
        return formula_of(objective, point)

    monkeypatch.setattr(marginal, "SECTION_ROWS", 800)
    monkeypatch.setattr(marginal.Marginal, "observed_information", recorded)
    found = of.fit(formula, data)
    assert (nodes[-1], found.nagq) == (used, 15)
    assert_same_fit(found, wanted)


@pytest.mark.parametrize("nodes", [2, 3, 5, 15])
def test_few_nodes_get_the_errors_of_their_own_likelihood(nodes, monkeypatch):
    data, formula = panel(2, 200, 6, 3), "y ~ x + (1 | person)"
    found = of.fit(formula, data, nagq=nodes, small_sample=False)
    monkeypatch.setattr(verification, "_by_formula", lambda *_: None)
    assert_same_fit(found, quiet_fit(formula, data, nagq=nodes, small_sample=False))


@pytest.mark.parametrize("factor", [1.0, 1.02, 0.5])
def test_one_difference_measures_how_far_a_hessian_is_off(factor):
    model, rows, parameters = array_study("cumulative", "logit", random="slope")
    problem = prepare(model, rows)
    objective = marginal_likelihood(model, problem.rows)
    optimum = problem.whitening.from_user(estimate(problem, integrator=LAPLACE).parameters)
    point = objective.tightened(1e-11).at(optimum + 0.01 * parameters * problem.free)
    information = factor * objective.observed_information(point)
    step, _ = free_step(information, point.gradient, problem.free)
    found = error_along(objective, point, information, step, problem.free)
    assert found == pytest.approx(abs(1 / factor - 1), abs=5e-4)


def test_a_wrong_formula_gives_way_to_differences(monkeypatch):
    data, formula = panel(3, 100, 12, 1.5), "y ~ x + (1 + x | person)"
    wanted, right = of.fit(formula, data, nagq=1), marginal.Marginal.observed_information
    monkeypatch.setattr(marginal.Marginal, "observed_information", lambda *a: 1.05 * right(*a))
    assert_same_fit(of.fit(formula, data, nagq=1), wanted, errors=0.001)


def test_the_start_from_moments_is_near_the_optimum():
    model, rows, _ = array_study("cumulative", "probit", random="nested_crossed", count=4200)
    rng = np.random.default_rng(0)
    shifts = (0.4 * rng.normal(size=g.levels)[g.codes] for g in rows.random)
    latent = [0.5, -0.3] @ rows.location + sum(shifts) + rng.normal(size=len(rows))
    answers = np.searchsorted([-1.5, -0.4, 0.3, 1.4], latent).astype(np.int32)
    problem = prepare(model, replace(rows, y=answers, offset=None))
    start = problem.whitening.to_user(normal_optimum(problem))
    assert_allclose(start[: model.fixed], estimate(problem).parameters[: model.fixed], atol=0.25)


def test_a_measured_gap_adds_its_own_curvature():
    model, rows, parameters = array_study("cumulative", "logit", random="crossed")
    rng, laplace = np.random.default_rng(0), marginal_likelihood(model, rows).tightened(1e-11)
    slope, half = rng.normal(size=model.size), rng.normal(size=(model.size, model.size))
    objective = Corrected(
        model, laplace.sections, gap=Gap(0.9 * parameters, 0.3, slope, half + half.T)
    )
    point, free = objective.at(parameters), np.ix_(model.free, model.free)
    wanted = -numerical_jacobian(lambda p: objective.at(p, point).gradient, parameters)
    assert_allclose(objective.observed_information(point)[free], wanted[free], atol=1e-3)


@pytest.mark.parametrize("nodes", [1, 7])
def test_a_long_step_gives_huge_groups_their_true_value(nodes):
    model, rows, parameters = array_study("cumulative", "logit", random="intercept")
    objective = marginal_likelihood(model, replace(rows, weights=1e5 * rows.weights))
    objective, moves = objective.using(with_nodes(nodes)), np.random.default_rng(0)
    near = objective.at(parameters)
    for _ in range(20):
        moved = parameters + moves.uniform(-0.2, 0.2, model.size)
        moved[-1] += moves.uniform(0.5, 4.0)
        assert objective.at(moved, near).value == pytest.approx(objective.at(moved).value, abs=0.01)
