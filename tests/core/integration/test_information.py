from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import FIXED_LINKS, RANDOM, array_study, numerical_jacobian, quiet_fit

from ordfit.core.estimation import verification
from ordfit.core.integration import laplace_information, quadrature
from ordfit.core.integration.integrators import Lattice, with_nodes
from ordfit.core.integration.marginal import marginal_likelihood
from ordfit.core.likelihood.families import FAMILIES


def assert_exact_information(nodes, model, rows, parameters, tolerance=2e-5):
    integrator = with_nodes(nodes) if isinstance(nodes, int) else nodes
    objective = marginal_likelihood(model, rows).using(integrator).tightened(1e-11)
    point, free = objective.at(parameters), np.ix_(model.free, model.free)
    wanted = -numerical_jacobian(lambda p: objective.at(p, point).gradient, parameters)[free]
    found = objective.observed_information(point)[free]
    assert_allclose(found, wanted, atol=tolerance * np.abs(wanted).max())


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("link", FIXED_LINKS)
@pytest.mark.parametrize("nodes", [1, 201])
def test_information_for_every_family_and_link(family, link, nodes):
    random = "slope" if nodes == 1 else "intercept"
    study = array_study(family, link, "symmetric", nominal=1, random=random, count=60)
    assert_exact_information(nodes, *study)


@pytest.mark.parametrize("random", RANDOM)
def test_laplace_information_for_every_design(random):
    assert_exact_information(1, *array_study("cumulative", "logit", random=random))


@pytest.mark.parametrize("random", ["intercept", "three", "nested", "deep"])
def test_quadrature_information_for_every_forest(random):
    assert_exact_information(15, *array_study("cumulative", "logit", random=random, count=60))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("nodes", [1, 15])
def test_information_with_several_sets_of_thresholds(family, nodes):
    assert_exact_information(nodes, *array_study(family, "probit", random="slope", sets=(4, 1, 3)))


@pytest.mark.parametrize("nodes", [1, 15])
def test_information_with_uncorrelated_effects(nodes):
    model, rows, parameters = array_study("cumulative", "logit", random="three", count=60)
    model = replace(model, random=(model.random[0]._replace(correlated=False),))
    assert_exact_information(nodes, model, rows, parameters * model.free)


@pytest.mark.parametrize("nodes", [1, 15])
def test_information_with_group_weights(nodes):
    model, rows, parameters = array_study("cumulative", "logit", random="nested")
    outer, inner = (1.0 + groups.codes % (3 + t) for t, groups in enumerate(rows.random))
    weights = np.array([outer, outer * inner])
    rows = replace(rows, weights=rows.weights * weights[1], group_weights=weights)
    assert_exact_information(nodes, model, rows, parameters)


def test_rows_that_are_evaluated_twice_give_the_same(monkeypatch):
    model, rows, parameters = array_study("adjacent", "logit", random="nested")
    objective = marginal_likelihood(model, rows).using(with_nodes(5))

    def everything():
        point = objective.at(parameters)
        return np.concatenate(
            [point.value, point.gradient, objective.observed_information(point)], axis=None
        )

    whole = everything()
    monkeypatch.setattr(quadrature, "_MOST_KEPT", 2000)
    assert_allclose(everything(), whole, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("on_scale", [0, 1])
def test_quadrature_information_with_scale_terms(family, on_scale):
    study = {"nominal": 1, "scale": 2, "random": "slope", "on_scale": on_scale, "count": 60}
    assert_exact_information(31, *array_study(family, "probit", **study))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("random", ["slope", "nested", "deep"])
def test_lattice_information(family, random):
    study = {"scale": 1, "random": random, "on_scale": 1, "count": 36, "sets": (4, 1, 3)}
    model, rows, parameters = array_study(family, "logit", **study)
    assert_exact_information(Lattice(11), model, rows.take(np.arange(40) % 36), parameters)


@pytest.mark.parametrize("study", [{"scale": 1}, {"on_scale": 1}])
def test_laplace_leaves_scale_terms_to_differences(study):
    model, rows, parameters = array_study("cumulative", "logit", random="slope", **study)
    objective = marginal_likelihood(model, rows)
    assert objective.observed_information(objective.at(parameters)) is None


def crossed_fit():
    rng, count, sizes = np.random.default_rng(5), 30_000, {"a": 1000, "b": 1000}
    data = pd.DataFrame({name: rng.integers(size, size=count) for name, size in sizes.items()})
    data["x"] = rng.normal(size=count)
    latent = data["x"] + sum(rng.normal(size=size)[data[name]] for name, size in sizes.items())
    data["y"] = np.digitize(latent + rng.logistic(size=count), [-1.5, 0, 1.5])
    return quiet_fit("y ~ x + (1 | a) + (1 | b)", data, nagq=1, small_sample=False)


def test_probes_give_the_errors_that_differences_do(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(verification, "by_differences", None)
        probed = crossed_fit().tidy()
    monkeypatch.setattr(laplace_information, "_PROBED_ERROR", 0.0)
    columns = ["estimate", "std_error"]
    assert_allclose(probed[columns], crossed_fit().tidy()[columns], rtol=2e-3)


def test_probes_that_scatter_are_not_used():
    noise = np.random.default_rng(0).normal(size=(16, 1, 1))
    steady = np.diag([1e6, 1.0]) + noise * np.diag([1e3, 0.0])
    assert laplace_information._agree(steady)
    assert not laplace_information._agree(steady + noise * np.diag([0.0, 0.1]))
