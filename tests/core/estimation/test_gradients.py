import numpy as np
import pytest
from numpy.testing import assert_allclose
from studies import RANDOM, array_study, numerical_jacobian

from ordfit.core.integration.laplace import Laplace
from ordfit.core.integration.quadrature import with_nodes
from ordfit.core.integration.structure import find_structure
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import FIXED_LINKS


def objective_for(nodes, *args, **kwargs):
    model, rows, parameters = array_study(*args, **kwargs)
    laplace = Laplace(model, rows, find_structure(rows.random), tolerance=1e-11, slack=0.0)
    return with_nodes(laplace, nodes), parameters


def assert_exact_gradient(objective, parameters):
    point = objective.at(parameters)
    slopes = numerical_jacobian(lambda p: objective.at(p, point).value, parameters)
    assert_allclose(point.gradient, slopes, rtol=1e-6, atol=1e-6)
    assert_allclose(objective.row_scores(point.state).sum(axis=1), point.gradient, atol=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("link", FIXED_LINKS)
@pytest.mark.parametrize("nodes", [1, 3])
def test_gradient_for_every_family_and_link(family, link, nodes):
    study = {"nominal": 1, "scale": 1, "random": "slope"}
    assert_exact_gradient(*objective_for(nodes, family, link, "symmetric", **study))


@pytest.mark.parametrize("random", RANDOM)
def test_laplace_gradient_for_every_design(random):
    assert_exact_gradient(*objective_for(1, "cumulative", "logit", scale=1, random=random))


@pytest.mark.parametrize("random", ["intercept", "slope", "three", "nested", "deep"])
@pytest.mark.parametrize("nodes", [2, 5])
def test_quadrature_gradient_follows_its_nodes(random, nodes):
    assert_exact_gradient(*objective_for(nodes, "cumulative", "cloglog", random=random, count=40))


@pytest.mark.parametrize("random", RANDOM)
def test_sparse_factor_matches_dense_algebra(random):
    objective, parameters = objective_for(1, "cumulative", "logit", random=random)
    structure, (_, a, trial, factor, _) = objective.structure, objective.at(parameters).state
    dense = np.zeros((a.shape[1], structure.effects))
    np.put_along_axis(dense, structure.index.T.astype(int), a.T, axis=1)
    curvature = np.eye(structure.effects) + dense.T * trial.along[1] @ dense
    assert_allclose(2 * factor.half_log_determinant(), np.linalg.slogdet(curvature)[1])
    assert_allclose(factor.solve(trial.u), np.linalg.solve(curvature, trial.u), atol=1e-12)
    p, q = np.triu_indices(len(a))
    wanted = np.linalg.inv(curvature)[structure.index[p], structure.index[q]]
    assert_allclose(factor.inverse()[structure.places], wanted, atol=1e-12)


def test_the_designs_reach_both_kinds_of_coupling():
    kinds = [find_structure(array_study("cumulative", "logit", random=r)[1].random) for r in RANDOM]
    assert {structure.dense for structure in kinds if structure.tail} == {True, False}
