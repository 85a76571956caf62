import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from studies import FIXED_LINKS, RANDOM, array_study, numerical_jacobian

from ordfit.core.integration.choice import find_structure
from ordfit.core.integration.integrators import with_nodes
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.terms import row_terms


def objective_for(nodes, *args, **kwargs):
    model, rows, parameters = array_study(*args, **kwargs)
    base = LaplaceLikelihood(model, rows, find_structure(rows.random), tolerance=1e-11, slack=0.0)
    return with_nodes(nodes).likelihood(base), parameters


def assert_exact_gradient(objective, parameters):
    point = objective.at(parameters)
    slopes = numerical_jacobian(lambda p: objective.at(p, point).value, parameters)
    assert_allclose(point.gradient, slopes, rtol=1e-6, atol=1e-6)
    assert_allclose(objective.row_scores(point.state).sum(axis=1), point.gradient, atol=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("link", FIXED_LINKS)
@pytest.mark.parametrize("nodes", [1, 3])
@pytest.mark.parametrize("on_scale", [0, 1])
def test_gradient_for_every_family_and_link(family, link, nodes, on_scale):
    study = {"nominal": 1, "scale": 1, "random": "slope", "on_scale": on_scale}
    assert_exact_gradient(*objective_for(nodes, family, link, "symmetric", **study))


@pytest.mark.parametrize("random", RANDOM)
@pytest.mark.parametrize("on_scale", [0, 1])
def test_laplace_gradient_for_every_design(random, on_scale):
    study = {"scale": 1 - on_scale, "random": random, "on_scale": on_scale}
    assert_exact_gradient(*objective_for(1, "cumulative", "logit", **study))


@pytest.mark.parametrize("random", ["intercept", "slope", "three", "nested", "deep"])
@pytest.mark.parametrize(("nodes", "on_scale"), [(2, 0), (5, 0), (3, 1)])
def test_quadrature_gradient_follows_its_nodes(random, nodes, on_scale):
    study = {"random": random, "count": 40, "on_scale": on_scale}
    assert_exact_gradient(*objective_for(nodes, "cumulative", "cloglog", **study))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("nodes", [1, 3])
def test_gradient_with_several_sets_of_thresholds(family, nodes):
    study = {"scale": 1, "random": "slope", "on_scale": 1, "sets": (4, 1, 3)}
    assert_exact_gradient(*objective_for(nodes, family, "probit", **study))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_random_scale_is_integrated_as_on_a_plain_grid(family):
    objective, parameters = objective_for(61, family, "logit", random="slope", on_scale=1, count=36)
    model, rows = objective.model, objective.rows
    (groups,), (factor,) = rows.random, model.covariance_factors(parameters)
    u, cuts = np.linspace(-6, 6, 61), cuts_at(model, rows, parameters)
    log_weights, table = np.log(np.exp(-(u**2) / 2) / np.exp(-(u**2) / 2).sum()), []
    for j, k in np.ndindex(len(u), len(u)):
        shift, log_scale = groups.z * (factor @ u[[j, k]])[:, None]
        moved = cuts._replace(values=(cuts.values - shift * cuts.precision) / np.exp(log_scale))
        log_p = row_terms(model, rows.y, rows.weights, moved, 0).log_p
        table.append(np.bincount(groups.codes, log_p) + log_weights[j] + log_weights[k])
    wanted = special.logsumexp(table, axis=0).sum()
    assert objective.at(parameters).value == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("random", RANDOM)
@pytest.mark.parametrize("on_scale", [0, 1])
def test_sparse_factorisation_matches_dense_algebra(random, on_scale):
    study = {"random": random, "on_scale": on_scale}
    objective, parameters = objective_for(1, "cumulative", "logit", **study)
    structure, (_, a, at, found, _) = objective.structure, objective.at(parameters).state
    dense = np.zeros((len(a), a.shape[2], structure.effects))
    np.put_along_axis(dense, structure.index.T[None].astype(int), a.swapaxes(1, 2), axis=2)
    curvature = np.eye(structure.effects) + np.einsum("pij,pqi,qik->jk", dense, at.rows.w, dense)
    inverse = np.linalg.inv(curvature)
    assert_allclose(2 * found.half_log_determinant(), np.linalg.slogdet(curvature)[1])
    assert_allclose(found.solve(at.u), inverse @ at.u, atol=1e-12)
    assert_allclose(
        found.inverse_products(dense[0, :3]), dense[0, :3] @ inverse @ dense[0, :3].T, atol=1e-12
    )
    p, q = np.triu_indices(len(structure.z))
    wanted = inverse[structure.index[p], structure.index[q]]
    assert_allclose(found.inverse()[structure.places], wanted, atol=1e-12)


def test_the_designs_reach_both_kinds_of_coupling():
    studies = [array_study("cumulative", "logit", random=random)[1] for random in RANDOM]
    patterns = [find_structure(rows.random).pattern for rows in studies]
    assert {pattern.dense for pattern in patterns if pattern.tail} == {True, False}
