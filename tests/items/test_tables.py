"""The likelihood from tables over fixed nodes, against adaptive quadrature and differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from studies import quiet_fit

from ordfit.core.estimation import mixed
from ordfit.core.estimation.problem import prepare
from ordfit.core.integration.integrators import Quadrature
from ordfit.core.integration.marginal import marginal_likelihood
from ordfit.core.integration.tables import TabulatedLikelihood, find_cells

MODELS = [
    ("y ~ (1 | person)", {"scale": "~ item"}),
    ("y ~ arm + (1 | person)", {"family": "adjacent", "scale": "~ arm", "weights": "n"}),
    ("y ~ offset(n / 4) + (1 | person)", {"family": "sequential", "link": "cloglog"}),
    ("y ~ (0 + n | person)", {"family": "sequential", "nominal": "~ arm", "link": "probit"}),
]


@pytest.fixture(scope="module")
def data(long):
    return long.assign(n=1 + long["person"] % 2)


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_value_gradient_and_hessian(data, formula, options):
    fit = quiet_fit(formula, data, thresholds_by="item", nagq=1, **options)
    problem = prepare(fit.form.model, fit.fitted_rows(""))
    here = problem.whitening.from_user(fit.parameters) * 1.05
    tables = TabulatedLikelihood(problem.model, find_cells(problem.rows, 1000), 0.1)
    exact = marginal_likelihood(problem.model, problem.rows).using(Quadrature(63)).at(here)
    point = tables.at(here)
    assert_allclose(point.value, exact.value, atol=1e-5)
    assert_allclose(point.gradient, exact.gradient, atol=1e-4)
    steps = 1e-5 * np.eye(len(here))
    falls = [(tables.at(here - s).gradient - tables.at(here + s).gradient) / 2e-5 for s in steps]
    assert_allclose(tables.observed_information(point), falls, rtol=2e-4, atol=5e-3)


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_the_short_cut_gives_the_ordinary_fit(data, formula, options, monkeypatch):
    taken, by_tables = [], mixed.by_tables
    monkeypatch.setattr(mixed, "by_tables", lambda *a: taken.append(by_tables(*a)) or taken[-1])
    quick = quiet_fit(formula, data, thresholds_by="item", nagq=31, **options)
    assert taken[0] is not None
    monkeypatch.setattr(mixed, "by_tables", lambda *_: None)
    slow = quiet_fit(formula, data, thresholds_by="item", nagq=31, **options)
    assert quick.converged
    assert_allclose(quick.loglik, slow.loglik, atol=1e-6)
    columns = ["estimate", "std_error"]
    assert_allclose(quick.tidy()[columns], slow.tidy()[columns], rtol=1e-3, atol=1e-4)
    assert_allclose(quick.ranef()[columns], slow.ranef()[columns], atol=1e-4)
