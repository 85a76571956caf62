from dataclasses import replace

import numpy as np
import pytest
from studies import FIXED_LINKS, array_study, numerical_jacobian

from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.prediction.group_effects import given_effects, locate_groups
from ordfit.core.prediction.jacobian import Totals, linearise
from ordfit.core.prediction.probabilities import expectations, probabilities


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("sets", [(), (4, 1, 3)])
def test_probabilities_are_the_likelihood_of_each_answer(family, link, sets):
    model, rows, parameters = array_study(family, link, nominal=1, scale=1, sets=sets)
    p = probabilities(model, rows, parameters)
    terms = row_terms(model, rows.y, np.ones(len(rows)), cuts_at(model, rows, parameters), 0)
    assert np.log(p[rows.y, np.arange(len(rows))]) == pytest.approx(terms.log_p, rel=1e-9)
    assert p.sum(axis=0) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("link", FIXED_LINKS)
@pytest.mark.parametrize("sd", [0.05, 1.0, 10.0, 300.0])
def test_population_averages_match_brute_force(family, link, sd):
    model, rows, parameters = array_study(family, link, scale=1, count=200)
    found = probabilities(model, rows, parameters, sd=np.full(len(rows), sd))
    u = np.linspace(-7, 7, 60_001 if sd > 10 else 4001)
    for row in (0, 77):
        copies = rows.take(np.full(len(u), row))
        weights = np.exp(-(u**2) / 2)
        expected = probabilities(model, copies, parameters, shift=sd * u) @ weights / weights.sum()
        assert found[:, row] == pytest.approx(expected, abs=3e-7)


@pytest.mark.parametrize("far", [4.0, 1e6])
def test_a_row_does_not_depend_on_its_neighbours(far):
    model, rows, parameters = array_study("cumulative", "probit", count=300)
    rows.offset[:2], sd = (-2 * far, far), np.full(len(rows), 0.5)
    together = probabilities(model, rows, parameters, sd=sd)
    alone = probabilities(model, rows.take(slice(5)), parameters, sd=sd[:5])
    assert together[:, :5] == pytest.approx(alone, rel=1e-4, abs=1e-15)


def with_unknown_groups(rows):
    return replace(rows, random=tuple(g._replace(codes=0 * g.codes - 1) for g in rows.random))


def population(model, rows, parameters):
    return expectations(model, locate_groups(model, rows, parameters[None]))[:, 0]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("sets", [(), (4, 1, 3)])
@pytest.mark.parametrize(("random", "on_scale"), [("slope", 0), ("slope", 2), ("crossed", 1)])
def test_the_jacobian_of_population_averages_matches_differences(family, sets, random, on_scale):
    study = {"nominal": 1, "scale": 1, "random": random, "count": 10, "sets": sets}
    model, rows, parameters = array_study(family, "logit", "symmetric", on_scale=on_scale, **study)
    rows = with_unknown_groups(rows)
    scores, totals = np.arange(10.0).reshape(2, 5) ** 2, Totals(rows.weights, np.array([0, 7]))

    def averages(at):
        return scores @ totals.of(population(model, rows, at))

    at = locate_groups(model, rows, parameters[None])
    values, jacobian = linearise(model, rows, parameters, at, scores, totals)
    assert values == pytest.approx(averages(parameters))
    wanted = numerical_jacobian(averages, parameters).swapaxes(1, 2)
    assert jacobian == pytest.approx(wanted, rel=1e-4, abs=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("link", FIXED_LINKS)
@pytest.mark.parametrize("factor", [[[1, 0], [0, 0.3]], [[2, 0], [-0.5, 0.6]], [[1, 0], [0.5, 0]]])
def test_averages_over_a_random_scale_match_brute_force(family, link, factor):
    count = 200 if (family, link) == ("cumulative", "logit") else 4  # Many rows are interpolated.
    model, rows, parameters = array_study(family, link, random="slope", on_scale=1, count=count)
    rows.random[0].z[1] = np.arange(len(rows)) % 2
    model.covariance_factors(parameters)[0][:] = factor
    u = np.reshape(np.meshgrid(np.linspace(-6, 6, 301), np.linspace(-6, 6, 61)), (2, -1))
    weights, effects = np.exp(-(u**2).sum(axis=0) / 2), np.array(factor) @ u
    found = population(model, with_unknown_groups(rows), parameters)
    twice = locate_groups(model, with_unknown_groups(rows), np.array([parameters] * 2))
    assert expectations(model, twice)[:, 1] == pytest.approx(found, abs=3e-4)
    for row in (0, 3):
        copies = rows.take(np.full(len(weights), row))
        copies.random[0].codes[:] = np.arange(len(weights))
        expected = probabilities(model, given_effects(model, copies, [effects]), parameters)
        assert found[:, row] == pytest.approx(expected @ weights / weights.sum(), abs=2e-6)
