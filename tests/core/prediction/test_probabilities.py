from dataclasses import replace

import numpy as np
import pytest
from studies import FIXED_LINKS, array_study, numerical_jacobian

from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.prediction.jacobian import Totals, linearise
from ordfit.core.prediction.probabilities import effect_sd, locate, probabilities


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


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("sets", [(), (4, 1, 3)])
def test_the_jacobian_of_population_averages_matches_differences(family, sets):
    study = {"nominal": 1, "scale": 1, "random": "slope", "count": 20, "sets": sets}
    model, rows, parameters = array_study(family, "logit", "symmetric", **study)
    rows = replace(rows, random=tuple(g._replace(codes=0 * g.codes - 1) for g in rows.random))
    scores, totals = np.arange(10.0).reshape(2, 5) ** 2, Totals(rows.weights, np.array([0, 7]))

    def averages(at):
        return scores @ totals.of(probabilities(model, rows, at, sd=effect_sd(model, rows, at)))

    at = locate(model, rows, parameters[None], sd=effect_sd(model, rows, parameters))
    values, jacobian = linearise(model, rows, parameters, at, scores, totals)
    assert values == pytest.approx(averages(parameters))
    wanted = numerical_jacobian(averages, parameters).swapaxes(1, 2)
    assert jacobian == pytest.approx(wanted, rel=1e-4, abs=1e-3)
