import numpy as np
import pytest
from numpy.testing import assert_allclose
from studies import array_study, numerical_jacobian

from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.derivatives import hessian_times, pull_back, row_scores
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.information import log_likelihood
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.likelihood.thresholds import STRUCTURES

every_family = pytest.mark.parametrize("family", FAMILIES)
every_link = pytest.mark.parametrize("link", LINKS)


@every_family
@every_link
def test_row_derivatives_match_differences(family, link):
    model, rows, parameters = array_study(family, link)
    cuts, step = cuts_at(model, rows, parameters), 1e-5

    def terms(change):
        moved = cuts._replace(values=cuts.values + change)
        return row_terms(model, rows.y, rows.weights, moved, planes=5)

    found = terms(0.0).derivatives
    along = (terms(step).derivatives - terms(-step).derivatives) / (2 * step)
    assert_allclose(found[1:3], along[:2], rtol=1e-6, atol=1e-7)
    for m, unit in enumerate(np.eye(model.slots)[:, :, None]):
        above, below = terms(step * unit), terms(-step * unit)
        assert_allclose(found[0, m], (above.log_p - below.log_p) / (2 * step), atol=1e-7)
        column = (above.derivatives[0] - below.derivatives[0]) / (2 * step)
        assert_allclose(hessian_times(model, found, unit + 0 * cuts.values), column, atol=1e-6)


@every_family
@every_link
@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("sets", [(), (4, 2, 3)])
def test_gradient_and_information_match_differences(family, link, structure, sets):
    model, rows, parameters = array_study(family, link, structure, nominal=2, scale=2, sets=sets)
    _, gradient, information = log_likelihood(model, rows, parameters)
    slopes = numerical_jacobian(lambda p: log_likelihood(model, rows, p)[0], parameters)
    curves = numerical_jacobian(lambda p: log_likelihood(model, rows, p)[1], parameters)
    assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-6)
    assert_allclose(information, -curves, rtol=1e-4, atol=1e-4)


@every_family
def test_row_scores_add_up_to_the_gradient(family):
    model, rows, parameters = array_study(family, "probit", "symmetric", nominal=2, scale=1)
    cuts = cuts_at(model, rows, parameters)
    first = row_terms(model, rows.y, rows.weights, cuts, planes=1).derivatives[0]
    scores = row_scores(model, rows, cuts, first)
    assert_allclose(scores.sum(axis=1), pull_back(model, rows, cuts, first))


@every_family
@every_link
def test_derivatives_along_any_direction_match_differences(family, link):
    model, rows, parameters = array_study(family, link)
    cuts, step = cuts_at(model, rows, parameters), 1e-5
    direction = np.random.default_rng(0).normal(size=cuts.values.shape)

    def derivatives(length):
        moved = cuts._replace(values=cuts.values + length * direction)
        return row_terms(model, rows.y, rows.weights, moved, 3, direction=direction).derivatives

    along = (derivatives(step) - derivatives(-step)) / (2 * step)
    assert_allclose(derivatives(0.0)[1:], along[:2], rtol=1e-5, atol=1e-6)
