"""Expectation propagation with the group correction, against exact integration."""

from dataclasses import replace

import numpy as np
import pytest
from crossed import blocks_study, distance_from_exact, exact_loglik
from numpy.testing import assert_allclose
from scipy import special
from scipy.stats import qmc
from studies import FIXED_LINKS, RANDOM, array_study, numerical_jacobian

from ordfit.core.estimation.estimate import estimate
from ordfit.core.estimation.problem import prepare
from ordfit.core.integration.cholesky import blocked_structure
from ordfit.core.integration.forest import batch_groups
from ordfit.core.integration.integrators import LAPLACE, PROPAGATION
from ordfit.core.integration.iterative import iterative_structure
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.propagation import group_correction, groupings, normal_rules
from ordfit.core.integration.propagation.groupings import find_groupings
from ordfit.core.integration.quadrature import QuadratureLikelihood
from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.model import RandomTerm
from ordfit.core.likelihood.rows import Groups
from ordfit.core.likelihood.terms import row_terms


def propagated(model, rows, structure=blocked_structure):
    return PROPAGATION.likelihood(LaplaceLikelihood(model, rows, structure(rows.random), 1e-10, 0))


def widened(model, parameters, factor=3.0):
    """With location effects so large that Laplace is poor."""
    large = model.in_latent_units & (np.arange(model.size) >= model.fixed)
    return np.where(large, factor, 1.0) * parameters


def assert_gradient(objective, parameters, atol):
    point = objective.at(parameters)
    moves = np.linalg.qr(np.random.default_rng(0).normal(size=(len(parameters), 3)))[0]
    slopes = numerical_jacobian(
        lambda t: objective.at(parameters + moves @ t, point).value, np.zeros(3), 1e-4
    )
    assert_allclose(point.gradient @ moves, slopes, atol=atol)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("link", FIXED_LINKS)
@pytest.mark.parametrize("on_scale", [0, 1])
def test_gradient_for_every_family_and_link(family, link, on_scale):
    study = {"nominal": 1, "scale": 1, "random": "crossed", "on_scale": on_scale, "count": 60}
    model, rows, parameters = array_study(family, link, "equidistant", **study)
    assert_gradient(propagated(model, rows), parameters, atol=0.05)


@pytest.mark.parametrize("random", RANDOM)
def test_gradient_for_every_design(random):
    model, rows, parameters = array_study("cumulative", "logit", random=random, count=90)
    objective = propagated(model, replace(rows, weights=np.ones(90)))
    assert_gradient(objective, widened(model, parameters), atol=0.01)


def test_the_logistic_fast_path_is_the_general_one():
    model, rows, parameters = array_study("cumulative", "logit", random="sparse", scale=1)
    fast, general = (
        propagated(model, replace(rows, weights=np.full(150, weight))).at(parameters)
        for weight in (1.0, 1.0 + 1e-13)
    )
    assert fast.value == pytest.approx(general.value, abs=1e-8)
    assert_allclose(fast.gradient, general.gradient, atol=1e-6)


@pytest.mark.parametrize("random", ["intercept", "slope", "three", "nested", "deep"])
@pytest.mark.parametrize("on_scale", [0, 1])
def test_nested_designs_get_the_value_of_quadrature(random, on_scale):
    study = {"random": random, "count": 54, "on_scale": on_scale, "sets": (4, 1, 3)}
    model, rows, parameters = array_study("cumulative", "logit", **study)
    parameters, structure = widened(model, parameters), blocked_structure(rows.random)
    exact = QuadratureLikelihood(model, rows, structure, 1e-9, 0, 21, batch_groups(structure, 21))
    found, wanted = propagated(model, rows).at(parameters), exact.at(parameters)
    assert found.value == pytest.approx(wanted.value, abs=0.01)
    assert_allclose(found.gradient, wanted.gradient, atol=0.05)


@pytest.mark.parametrize("width", [4, 5, 7])
def test_many_effects_in_one_factor_match_monte_carlo(width):
    model, rows, parameters = array_study("cumulative", "logit", count=40)
    rng, codes = np.random.default_rng(2), np.arange(40, dtype=np.int32) % 8
    z, y = np.vstack([np.ones(40), rng.normal(size=(width - 1, 40))]), 4 * (rows.y > 1)
    factor = np.diag([2.0] + [0.6] * (width - 1))
    rows = replace(rows, y=y.astype(np.int32), random=(Groups(codes, z, 8),))
    model, parameters = (
        replace(model, random=(RandomTerm(width, True),)),
        np.append(parameters, factor),
    )
    shifts = z.T @ factor @ special.ndtri(qmc.Sobol(width, seed=1).random(2**16)).T
    copies = replace(rows, random=()).take(np.repeat(np.arange(40), 2**16))
    cuts = cuts_at(model, copies, parameters)
    log_p = row_terms(model, copies.y, copies.weights, cuts, 0, shifts.ravel()).log_p
    wanted = np.log(np.exp(log_p.reshape(5, 8, -1).sum(axis=0)).mean(axis=1)).sum()
    objective = propagated(model, rows)
    assert objective.at(parameters).value == pytest.approx(wanted, abs=0.03)
    assert LAPLACE.likelihood(objective).at(parameters).value < wanted - 0.3


@pytest.mark.parametrize(
    ("family", "link", "categories", "second", "shape"),
    [
        ("cumulative", "logit", 2, None, (60, 3, 2, 1)),
        ("cumulative", "logit", 2, None, (15, 8, 2, 3)),
        ("cumulative", "probit", 2, None, (25, 8, 2, 1)),
        ("cumulative", "cloglog", 5, None, (25, 8, 2, 1)),
        ("sequential", "loglog", 4, None, (25, 8, 2, 1)),
        ("adjacent", "logit", 4, None, (25, 8, 2, 1)),
        ("adjacent", "cloglog", 4, None, (25, 8, 2, 1)),
        ("cumulative", "cauchit", 3, None, (10, 8, 2, 7)),
        ("cumulative", "logit", 3, "slope", (6, 8, 2, 2)),
        ("cumulative", "probit", 5, "scale", (6, 6, 2, 4)),
    ],
)
def test_the_fit_is_at_the_exact_maximum(family, link, categories, second, shape):
    model, rows = blocks_study(family, link, categories, second, shape)
    found = estimate(prepare(model, rows))
    assert found.diagnosis.converged
    assert not found.diagnosis.capped
    assert distance_from_exact(model, rows, found, shape) < 0.1
    error = found.loglik - exact_loglik(model, rows, found.parameters, shape)
    assert abs(error) < 0.2


def models_study():
    """Raters by prompts by models, where some raters come back to a prompt for a second model."""
    model, rows, parameters = array_study("cumulative", "logit", count=400)
    rng = np.random.default_rng(3)
    rater, prompt, answer = (rng.integers(top, size=400) for top in (80, 25, 3))
    numbered = [np.unique(own, return_inverse=True) for own in (rater, prompt, 3 * prompt + answer)]
    random = tuple(Groups(c.astype(np.int32), np.ones((1, 400)), len(own)) for own, c in numbered)
    model = replace(model, random=(RandomTerm(1, True),) * 3)
    rows = replace(rows, weights=np.ones(400), random=random)
    return model, rows, np.append(parameters, [1.5, 1.0, 0.6])


@pytest.mark.parametrize(
    ("module", "name", "value", "atol"),
    [
        (group_correction, "_MOST_CELLS", 200, 1e-9),
        (group_correction, "_MOST_ALIGNED", 0, 3e-3),
        (groupings, "_FEW_SHARED", 0.0, 3e-3),
    ],
)
def test_the_savings_of_the_group_correction_change_nothing(module, name, value, atol, monkeypatch):
    monkeypatch.setattr(normal_rules, "_MANY_ROWS", 0)
    model, rows, parameters = models_study()
    objective = propagated(model, rows)
    assert any(each.rows is not None for each in objective.groupings)
    found = objective.at(parameters)
    monkeypatch.setattr(module, name, value)
    wanted = propagated(model, rows).at(parameters)
    assert found.value == pytest.approx(wanted.value, abs=atol)
    assert_allclose(found.gradient, wanted.gradient, atol=10 * atol)


def test_row_scores_add_up_to_the_gradient():
    model, rows, parameters = array_study("sequential", "probit", random="sparse", scale=1)
    objective = propagated(model, rows)
    point = objective.at(parameters)
    scores = objective.row_scores(objective.mode(parameters, point.state, np.inf))
    assert_allclose(scores.sum(axis=1), point.gradient, atol=1e-4)


def test_an_iterative_factorisation_gives_the_same_where_it_is_exact():
    model, rows = blocks_study("cumulative", "logit", 2, shape=(1, 100, 4, 1))
    parameters = np.array([0.2, 0.8, 2.0, 0.7])
    wanted, found = (
        propagated(model, rows, kind).at(parameters)
        for kind in (blocked_structure, iterative_structure)
    )
    assert found.value == pytest.approx(wanted.value, abs=1e-6)
    assert_allclose(found.gradient, wanted.gradient, atol=1e-5)


@pytest.mark.parametrize("random", RANDOM)
def test_each_two_rows_are_counted_once_with_all_the_effects_that_they_share(random):
    rows = array_study("cumulative", "logit", random=random, count=420)[1]
    structure = blocked_structure(rows.random)
    shared = structure.index[:, :, None] == structure.index[:, None]
    counted = np.zeros(shared.shape, dtype=int)
    for kept, codes, columns, multiple, *_ in find_groupings(rows.random, structure):
        kept = np.arange(420) if kept is None else kept
        counted[np.ix_(columns, kept, kept)] += multiple * (codes[:, None] == codes)
    assert ((counted == shared) | np.eye(420, dtype=bool)).all()


def test_deep_nesting_is_exact_where_two_levels_have_no_variance():
    model, rows, parameters = array_study("cumulative", "logit", random="deep", count=108)
    ones, number = rows.random[0].z, np.arange(108, dtype=np.int32)
    more = Groups(number % 54, ones, 54), Groups(number * 0, ones, 1)
    five = replace(model, random=model.random + 2 * model.random[:1])
    parameters, structure = widened(model, parameters), blocked_structure(rows.random)
    exact = QuadratureLikelihood(model, rows, structure, 1e-9, 0, 21, batch_groups(structure, 21))
    found = propagated(five, replace(rows, random=rows.random + more)).at(np.r_[parameters, 0, 0])
    assert found.value == pytest.approx(exact.at(parameters).value, abs=0.01)
    assert_allclose(found.gradient[:-2], exact.at(parameters).gradient, atol=0.05)
