from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from studies import FIXED_LINKS, array_study, numerical_jacobian

from ordfit.core.integration.choice import find_structure
from ordfit.core.integration.integrators import Lattice, Quadrature
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.terms import row_terms


def likelihood(integrator, model, rows):
    return integrator.likelihood(LaplaceLikelihood(model, rows, find_structure(rows.random)))


def assert_exact_gradient(model, rows, parameters):
    objective = likelihood(Lattice(11), model, rows)
    point = objective.at(parameters)
    slopes = numerical_jacobian(lambda p: objective.at(p, point).value, parameters)
    assert_allclose(point.gradient, slopes, rtol=1e-6, atol=1e-6)
    assert_allclose(objective.row_scores(point.state).sum(axis=1), point.gradient, atol=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("link", FIXED_LINKS)
def test_gradient_for_every_family_and_link(family, link):
    study = {"nominal": 1, "scale": 1, "random": "slope", "on_scale": 1, "count": 45}
    assert_exact_gradient(*array_study(family, link, "symmetric", sets=(4, 3), **study))


@pytest.mark.parametrize("random", ["intercept", "three", "nested", "deep"])
@pytest.mark.parametrize("on_scale", [0, 1])
def test_every_nesting_agrees_with_gauss_hermite(random, on_scale):
    study = {"random": random, "on_scale": on_scale, "count": 36}
    model, rows, parameters = array_study("cumulative", "logit", **study)
    assert_exact_gradient(model, rows, parameters)
    found, wanted = (
        likelihood(i, model, rows).at(parameters) for i in (Lattice(13), Quadrature(17))
    )
    assert found.value == pytest.approx(wanted.value, abs=2e-5)
    assert_allclose(found.gradient, wanted.gradient, atol=2e-4)


def straight_liners(family, link):
    """Nine people with thirty rows, of whom five give one answer each and one gives two."""
    model, rows, parameters = array_study(family, link, random="slope", on_scale=1, count=270)
    (groups,) = rows.random
    y = np.where(groups.codes < 5, groups.codes, np.where(groups.codes == 5, rows.y % 2, rows.y))
    location, ones = np.sign(rows.location), np.ones(len(rows))
    random = (groups._replace(z=np.array([ones, ones])),)
    plain = {"weights": ones, "offset": None, "scale_offset": None}
    rows = replace(rows, y=y.astype(np.int32), location=location, random=random, **plain)
    model.covariance_factors(parameters)[0][:] = [[1.5, 0.0], [0.2, 0.8]]
    return model, rows, parameters


@pytest.mark.parametrize(("family", "link"), [("cumulative", "probit"), ("sequential", "logit")])
def test_people_who_always_give_one_answer_are_integrated_as_on_a_dense_grid(family, link):
    model, rows, parameters = straight_liners(family, link)
    (groups,), (factor,) = rows.random, model.covariance_factors(parameters)
    first, second = np.linspace(-6, 6, 1501), np.linspace(-7, 7, 57)
    cuts, table = cuts_at(model, rows, parameters), []
    y, weights = np.tile(rows.y, len(first)), np.ones(len(first) * len(rows))
    for t in second:
        shift, log_scale = (factor @ [first, np.full(len(first), t)])[:, :, None]
        moved = ((cuts.values[:, None] - shift) / np.exp(log_scale)).reshape(model.slots, -1)
        log_p = row_terms(model, y, weights, cuts._replace(values=moved), 0).log_p.clip(-1e6)
        by_group = log_p.reshape(len(first), -1) @ np.eye(groups.levels)[groups.codes]
        table.append(by_group - (first[:, None] ** 2 + t**2) / 2)
    volume = np.log(np.diff(first)[0] * np.diff(second)[0] / (2 * np.pi))
    wanted = (special.logsumexp(table, axis=(0, 1)) + volume).sum()
    found, coarse = (
        likelihood(i, model, rows).at(parameters) for i in (Lattice(11), Quadrature(11))
    )
    assert found.value == pytest.approx(wanted, abs=5e-4)
    assert abs(coarse.value - wanted) > 5e-3


def test_the_nodes_follow_a_long_step():
    model, rows, parameters = straight_liners("cumulative", "logit")
    objective = likelihood(Lattice(11), model, rows)
    moved = objective.at(2.5 * parameters, objective.at(parameters))
    fresh = likelihood(Lattice(13), model, rows).at(2.5 * parameters)
    assert moved.value == pytest.approx(fresh.value, abs=5e-3)
