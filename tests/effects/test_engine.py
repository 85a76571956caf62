"""Errors against numerical derivatives of `predict`, and draws against a loop over them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from studies import covariance, numerical_jacobian

import ordfit as of
from ordfit.uncertainty import Bootstrap, Posterior, Unknown

MODELS = [
    ("y ~ x + g", {"link": "probit", "threshold": "symmetric", "scale": "~ x"}),
    ("y ~ x + g", {"nominal": "~ d", "link": "cloglog"}),
    ("y ~ ns(x, 3) + offset(d)", {"family": "sequential", "nominal": "~ g", "scale": "~ d"}),
    ("y ~ x + g", {"family": "adjacent", "threshold": "equidistant", "nominal": "~ d"}),
    ("y ~ x + g", {"link": "log-gamma"}),
    ("y ~ x + (1 + x | person)", {"scale": "~ d", "nagq": 1}),
    ("y ~ x + (1 | person)", {"family": "sequential", "scale": "~ d", "nagq": 1}),
    ("y ~ x + (1 + x || person)", {"family": "adjacent", "nagq": 1}),
]


def at(fit, parameters):
    return replace(fit, parameters=parameters.copy(), uncertainty=Unknown())


def assert_delta(result, fit, function, tolerance=2e-4):
    jacobian = numerical_jacobian(lambda p: np.ravel(function(at(fit, p))), fit.parameters, 1e-4)
    table = result.to_pandas()
    assert table.estimate.to_numpy() == pytest.approx(np.ravel(function(fit)), rel=1e-5, abs=1e-7)
    errors = np.sqrt(np.diag(jacobian @ covariance(fit) @ jacobian.T))
    assert table.std_error.to_numpy() == pytest.approx(errors, rel=tolerance)


def with_draws(fit, source, count=40):
    root = fit.uncertainty.root
    noise = np.random.default_rng(0).normal(size=(count, root.shape[1]))
    draws = fit.parameters + 0.5 * noise @ root.T
    if source == "posterior":
        return replace(fit, uncertainty=Posterior(parameters=draws))
    known = Bootstrap(parameters=draws, method="parametric", estimability=0 * draws)
    return replace(fit, uncertainty=known)


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_every_model_against_predict(study, formula, options):
    fit = of.fit(formula, study, **options)

    def p(model, rows=study, step=0.0):
        return model.predict(rows.assign(x=rows.x + step), random="population")

    assert_delta(of.predictions(fit, study[:3]), fit, lambda m: p(m, study[:3]))
    assert_delta(of.avg_predictions(fit, by="g"), fit, lambda m: p(m).groupby(study.g).mean())
    ratios = of.avg_comparisons(fit, study[:50], variables={"x": 0.5}, comparison="mean_ratio")
    assert_delta(ratios, fit, lambda m: (p(m, study[:50], 0.5) / p(m, study[:50])).mean())
    slope = (p(fit, step=1e-3) - p(fit, step=-1e-3)).mean() / 2e-3
    assert of.avg_slopes(fit, variables="x").frame.estimate.tolist() == pytest.approx(
        slope.tolist(), abs=1e-6
    )

    drawn = with_draws(fit, "posterior", 12)
    each = np.array([p(at(fit, draw)).mean() for draw in drawn.uncertainty.parameters])
    table = of.avg_predictions(drawn, level=0.8).to_pandas()
    assert table.estimate.to_numpy() == pytest.approx(each.mean(axis=0), abs=1e-6)
    assert table.conf_low.to_numpy() == pytest.approx(np.quantile(each, 0.1, axis=0), abs=1e-6)
    assert p(drawn).mean().to_numpy() == pytest.approx(each.mean(axis=0), abs=1e-6)


@pytest.mark.parametrize(("random", "people"), [("zero", [0, 1, 99, 2]), ("fitted", 99)])
@pytest.mark.parametrize("type", ["latent", "mean"])
def test_given_effects(mixed, study, random, people, type):
    rows = study[:4].assign(person=people)
    result = of.predictions(mixed, rows, random=random, type=type)
    assert_delta(result, mixed, lambda m: m.predict(rows, random=random, type=type))
    known = of.predictions(mixed, study[:4], random=random, type=type).frame["estimate"]
    assert np.allclose(known, mixed.predict(study[:4], random=random, type=type))


def test_a_bootstrap_keeps_the_estimate_and_a_posterior_gives_direction(plain):
    point = of.comparisons(plain, variables="d").to_pandas()
    boot = of.comparisons(with_draws(plain, "cluster bootstrap"), variables="d").to_pandas()
    assert boot.estimate.to_numpy() == pytest.approx(point.estimate.to_numpy())
    posterior = of.avg_comparisons(with_draws(plain, "posterior"), variables="x").to_pandas()
    assert posterior.p_direction[0] == 1
    assert "p_value" not in posterior


def test_population_average_at_an_sd_of_ten():
    model = of.specify("y ~ x + (1 | a) + (1 | b)", {"x": 2}, [-1, 3], sd={"a": 6, "b": 8})
    b = np.linspace(-80, 80, 200_001)
    weights = np.exp(-(b**2) / 200)
    below = 1 / (1 + np.exp(2 + b - np.array([[-1], [3]]))) @ weights / weights.sum()
    found = of.avg_predictions(model, at={"x": 1}, type="cumulative").frame.estimate
    assert found.to_numpy() == pytest.approx(below, abs=1e-7)


@pytest.mark.parametrize("options", [{}, {"scale": "~ x", "link": "probit"}, {"reverse": True}])
def test_continuous_response(study, options):
    data = study[:260].assign(z=np.exp(study.z[:260] / 3))
    fit, rows = of.fit("z ~ x + d", data, **options), study[:3]
    levels = np.array(fit.levels)

    def p(model):
        return model.predict(rows, type="prob").to_numpy()

    assert_delta(of.predictions(fit, rows), fit, lambda m: p(m) @ levels, 1e-3)
    beyond = (levels < 1.2) if "reverse" in options else (levels > 1.2)
    tails = of.predictions(fit, rows, type="exceedance", values=[1.2])
    assert_delta(tails, fit, lambda m: p(m) @ beyond, 1e-3)
    medians = of.predictions(fit, rows, type="quantile").to_pandas()
    assert medians.estimate.tolist() == levels[(p(fit).cumsum(axis=1) < 0.5).sum(axis=1)].tolist()
    assert (medians.std_error / medians.estimate).between(0.03, 0.3).all()


def test_aliased_columns_leave_some_quantities_unknown(study):
    data = study[(study.g != "c") | (study.d == 0)]
    with pytest.warns(of.OrdfitWarning):
        fit = of.fit("y ~ g * d", data)
    grid = pd.DataFrame({"g": ["c", "c"], "d": [0, 1]})
    with pytest.warns(of.OrdfitWarning, match="cannot be estimated"):
        assert fit.predict(grid)[1].isna().tolist() == [False, True]
    with pytest.warns(of.OrdfitWarning, match="cannot be estimated"):
        table = of.marginal_means(fit, "g", type="mean").to_pandas()
    assert table.estimate.isna().tolist() == table.std_error.isna().tolist() == [False, False, True]


def test_separation_gives_limits_without_intervals(study):
    with pytest.warns(of.OrdfitWarning):
        fit = of.fit("y ~ x + g", study.assign(y=study.y.mask(study.g == "c", 4)))
    table = of.marginal_means(fit, "g", categories={"top": [4]}).to_pandas()
    assert table.estimate[2] == pytest.approx(1)
    assert table.conf_low.isna().tolist() == [False, False, True]
    assert of.odds_ratios(fit).frame.estimate[2] == np.inf
    with pytest.warns(of.OrdfitWarning, match="cannot be estimated"):
        assert np.isnan(of.marginal_means(fit, "g", type="latent").frame.estimate[2])


def test_a_pooled_fit_keeps_its_degrees_of_freedom(study):
    noise = np.random.default_rng(0).normal(size=(3, len(study)))
    pooled = of.pool([of.fit("y ~ x", study.assign(x=study.x + own)) for own in noise])
    found = of.avg_comparisons(pooled, type="latent").to_pandas().iloc[0]
    own = pooled.tidy().iloc[-1]
    for column in ("estimate", "conf_low", "p_value"):
        assert found[column] == pytest.approx(own[column], rel=1e-6, abs=0)
