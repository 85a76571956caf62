import numpy as np
import pytest
from studies import array_study

from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import FIXED_LINKS
from ordfit.core.likelihood.model import LINKS
from ordfit.core.likelihood.terms import cuts_at, row_terms
from ordfit.core.prediction.probabilities import probabilities


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("link", LINKS)
def test_probabilities_are_the_likelihood_of_each_answer(family, link):
    model, rows, parameters = array_study(family, link, nominal=1, scale=1)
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
