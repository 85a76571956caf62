"""Default settings give the exactly integrated likelihood."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from studies import quiet_fit, ratings

import ordfit as of

GRID = np.linspace(-7, 7, 281)
LOG_PRIOR = stats.norm.logpdf(GRID) + np.log(GRID[1] - GRID[0])


def log_chances(fit, rows, effects):
    """Σ log P(answer) over `rows`, for each value of `effects` (…, rows)."""
    cuts = np.concatenate([[-np.inf], fit.thresholds, [np.inf]])
    eta, y = fit.coef["x"] * rows["x"].to_numpy() + effects, rows["y"].to_numpy()
    chances = special.expit(cuts[y] - eta) - special.expit(cuts[y - 1] - eta)
    return np.log(np.maximum(chances, 1e-300)).sum(axis=-1)


def spreads(fit):
    return fit.tidy().query("part in ['sd', 'corr']")["estimate"].to_numpy()


@pytest.mark.parametrize("sd", [1.0, 6.0])
def test_an_intercept(sd):
    data = ratings(1, people=80, items=3, sd=0.2)
    noise = np.random.default_rng(1)
    latent = data["x"] + sd * noise.normal(size=80)[data["person"]] + noise.logistic(size=240)
    data["y"] = 1 + np.digitize(latent, [-1, 1])
    fit = of.fit("y ~ x + (1 | person)", data)
    effects = spreads(fit)[0] * GRID[:, None]
    posteriors = [LOG_PRIOR + log_chances(fit, rows, effects) for _, rows in data.groupby("person")]
    assert fit.loglik == pytest.approx(special.logsumexp(posteriors, axis=1).sum(), abs=0.005)
    assert_allclose(
        fit.ranef()["estimate"], effects[np.argmax(posteriors, axis=1), 0], atol=0.04 * sd
    )
    finest = of.fit("y ~ x + (1 | person)", data, nagq=301).tidy()
    assert (abs(fit.tidy()["estimate"] - finest["estimate"]) < 0.01 * finest["std_error"]).all()


def test_a_correlated_slope():
    data = ratings(2, people=30, items=5, sd=1.5)
    fit = of.fit("y ~ x + (1 + x | person)", data)
    first, second, rho = spreads(fit)
    u, v = GRID[:, None, None], GRID[None, :, None]
    total = 0.0
    for _, rows in data.groupby("person"):
        effects = first * u + second * (rho * u + np.sqrt(1 - rho**2) * v) * rows["x"].to_numpy()
        total += special.logsumexp(LOG_PRIOR[:, None] + LOG_PRIOR + log_chances(fit, rows, effects))
    assert fit.loglik == pytest.approx(total, abs=0.005)


def test_nested_intercepts():
    data = ratings(3, people=32, items=4, sd=1.5)
    data["y"] = np.clip(data["y"] + data["school"] % 3 - 1, 1, 5)
    fit = of.fit("y ~ x + (1 | school/person)", data)
    outer, inner = spreads(fit)
    effects, total = outer * GRID[:, None, None] + inner * GRID[None, :, None], 0.0
    for _, school in data.groupby("school"):
        people = [
            LOG_PRIOR + log_chances(fit, rows, effects) for _, rows in school.groupby("person")
        ]
        total += special.logsumexp(LOG_PRIOR + special.logsumexp(people, axis=2).sum(axis=0))
    assert fit.loglik == pytest.approx(total, abs=0.005)


def test_quadrature_does_not_overflow_on_large_groups():
    data = ratings(4, people=6, items=3000)
    laplace, quadrature = (of.fit("y ~ x + (1 | person)", data, nagq=n) for n in (1, 21))
    assert quadrature.loglik == pytest.approx(laplace.loglik, abs=0.01)


def test_labels_stay_with_their_terms_when_factors_have_equally_many_levels():
    data, rng = ratings(5, people=20, items=20), np.random.default_rng(5)
    latent = 2.5 * rng.normal(size=20)[data["item"]] + 0.5 * rng.normal(size=20)[data["person"]]
    data["y"] = np.digitize(latent + rng.logistic(size=400), [-2, 0, 2])
    for formula in ("y ~ (1 | person) + (1 | item)", "y ~ (1 | item) + (1 | person)"):
        table = quiet_fit(formula, data).tidy().set_index("term")["estimate"]
        assert table["Intercept | item"] > 2 * table["Intercept | person"]


def test_quadrature_is_refused_for_crossed_terms():
    with pytest.raises(of.OrdfitError, match="one grouping factor"):
        of.fit("y ~ x + (1 | person) + (1 | item)", ratings(), nagq=5)


@pytest.mark.parametrize("random", ["(1 + x | person)", "(1 | school/person)"])
@pytest.mark.parametrize("nagq", [1, 3])
def test_sections_of_a_large_study_add_up_to_the_whole(random, nagq, monkeypatch):
    data, options = (
        ratings(6, people=120).sample(frac=1, random_state=0),
        {"nagq": nagq, "robust": True},
    )
    whole = quiet_fit(f"y ~ x + {random}", data, **options)
    monkeypatch.setattr("ordfit.core.integration.marginal.SECTION_ROWS", 200)
    split = quiet_fit(f"y ~ x + {random}", data, **options)
    columns = ["estimate", "std_error"]
    assert split.loglik == pytest.approx(whole.loglik, abs=1e-7)
    assert_allclose(split.tidy()[columns], whole.tidy()[columns], rtol=1e-3, atol=1e-5)
    assert_allclose(split.ranef()[columns], whole.ranef()[columns], atol=1e-4)
