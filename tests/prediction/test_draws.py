"""Sums over tabulated curves, against the predictions of every draw on every row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ordfit as of
from ordfit.core.prediction.jacobian import Totals
from ordfit.prediction import draws as module
from ordfit.prediction.draws import Draws
from ordfit.prediction.readout import make_readout

MODELS = [
    ("y ~ x + year + offset(u)", {}),
    ("y ~ x + (1 | person)", {"link": "cloglog", "scale": "~ d"}),
    ("y ~ x + (1 + d | person)", {"link": "probit", "nominal": "~ d"}),
    ("y ~ x + (1 + x | person)", {"link": "cauchit"}),
    ("y ~ x", {"family": "adjacent", "thresholds_by": "d"}),
    ("y ~ x", {"family": "sequential", "scale": "~ (1 | d)"}),
]


@pytest.fixture(scope="module")
def data():
    rng, count = np.random.default_rng(0), 6000
    columns = {"x": rng.normal(size=count), "u": rng.normal(size=count) / 4}
    columns |= {"year": rng.integers(1990, 2020, count), "d": rng.integers(0, 2, count)}
    frame = pd.DataFrame(columns).assign(person=np.arange(count) % 20)
    latent = frame.x + np.sin(frame.person) + rng.logistic(size=count) * (1 + frame.d / 2)
    return frame.assign(y=np.searchsorted(np.linspace(-4, 4, 9), latent))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("formula", "options"), MODELS)
@pytest.mark.parametrize("random", ["fitted", "zero"])
def test_curves_give_the_plain_sums(data, monkeypatch, formula, options, random):
    fit, rng = of.fit(formula, data[:600], nagq=1, **options), np.random.default_rng(1)
    root = fit.uncertainty.root
    parameters = fit.parameters + 0.3 * rng.normal(size=(32, root.shape[1])) @ root.T
    effects = [b.estimate + rng.normal(0, 0.2, (32, *b.estimate.shape)) for b in fit.effects]
    strangers = data.assign(person=data.person + 8)
    rows = fit.form.rows(fit.form.blueprint.encode(strangers))
    draws = Draws.of(make_readout(fit.form, "prob"), parameters, effects, random)
    made, tabulate = [], module.tabulate
    monkeypatch.setattr(module, "tabulate", lambda *a: made.append(tabulate(*a)) or made[-1])

    values = draws.values(rows)
    assert_allclose(draws.means(rows), values.mean(axis=1), atol=3e-8)
    totals = Totals(rng.random(len(rows)) / 1000, np.array([0, 3, 2500]))
    expected = np.moveaxis(totals.of(values), 0, -1)
    assert_allclose(draws.totals(rows, totals, by_curves=True), expected, atol=3e-8)
    assert any(curves is not None for curves in made)


def test_the_mean_latent_value_is_that_of_the_mean_draw(data):
    fit, rng = of.fit("y ~ x + (1 | person)", data[:600], nagq=1), np.random.default_rng(1)
    parameters = fit.parameters + rng.normal(0, 0.01, (5, len(fit.parameters)))
    draws = Draws.of(
        make_readout(fit.form, "latent"), parameters, [rng.random((5, 1, 20))], "fitted"
    )
    rows = fit.fitted_rows("")
    assert_allclose(draws.means(rows), draws.values(rows).mean(axis=1))
