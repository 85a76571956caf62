"""Default settings give the exactly integrated likelihood."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from studies import quiet_fit, ratings

import ordfit as of
from ordfit.core.integration import choice, marginal
from ordfit.core.integration.propagation.likelihood import PropagatedLikelihood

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


CROSSED = "y ~ x + (1 | person) + (1 | item)"


def test_a_crossed_factor_of_noise_invents_no_optimum():
    """Nearly every row is its own group, and Laplace has a false peak at a huge slope."""
    wine = of.example("wine").assign(noise=np.arange(72) % 65)
    formula = "rating ~ temp + contact + (1 | judge)"
    plain, wider = (quiet_fit(formula + more, wine) for more in ("", " + (1 | noise)"))
    assert wider.converged
    assert -0.01 < wider.loglik - plain.loglik < 2
    assert of.anova(plain, wider).frame["p_value"][1] > 0.05


def test_a_crossed_factor_without_variance_leaves_the_fit_by_quadrature():
    """Each item gets a copy of the same answers."""
    once = ratings(7, people=150, items=2, categories=2, sd=2.5)
    copies = [
        once.assign(person=once["person"] + 150 * k, item=(once.index + k) % 3) for k in range(3)
    ]
    data = pd.concat(copies, ignore_index=True)
    exact, crossed = quiet_fit("y ~ x + (1 | person)", data), quiet_fit(CROSSED, data)
    assert crossed.loglik == pytest.approx(exact.loglik, abs=0.005)
    assert crossed.coef["x"] == pytest.approx(exact.coef["x"], abs=0.002)
    by_person = crossed.ranef()["estimate"][:450]
    assert_allclose(by_person, exact.ranef()["estimate"], atol=0.01)


@pytest.mark.parametrize(("items", "formula"), [(3, CROSSED), (12, CROSSED + " + (0 + x | item)")])
def test_laplace_with_a_measured_gap_stands_in_for_propagation(items, formula, monkeypatch):
    data, calls = ratings(8, people=200, items=items, sd=1.2), []
    propagate = PropagatedLikelihood.at
    monkeypatch.setattr(PropagatedLikelihood, "at", lambda *a: calls.append(0) or propagate(*a))
    quick = quiet_fit(formula, data)
    assert 1 <= len(calls) <= 3
    monkeypatch.setattr("ordfit.core.estimation.mixed.correct", lambda *_: None)
    full = quiet_fit(formula, data)
    assert quick.converged
    assert full.converged
    assert quick.loglik == pytest.approx(full.loglik, abs=0.003)
    found, wanted = quick.tidy(), full.tidy()
    assert not (abs(found["estimate"] - wanted["estimate"]) > 0.02 * wanted["std_error"]).any()
    assert_allclose(found["std_error"], wanted["std_error"], rtol=0.04)


def test_a_propagated_fit_is_saved_refitted_and_profiled(tmp_path):
    data = ratings(9, people=120, items=8, categories=3, sd=1.5).sample(frac=0.5, random_state=0)
    fit = of.fit(CROSSED, data, small_sample=False)
    fit.save(tmp_path / "fit.json")
    assert of.load(tmp_path / "fit.json").integrator == fit.integrator
    assert of.fit(CROSSED, data, nagq=fit.nagq).loglik == fit.loglik
    low = fit.tidy(interval="profile").set_index("term").loc["x", "conf_low"]
    held = of.fit(CROSSED.replace("x", "offset(held)"), data.assign(held=low * data["x"]))
    assert 2 * (fit.loglik - held.loglik) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.02)


@pytest.mark.parametrize("corrected", [True, False])
def test_a_quicker_factorisation_leads_to_the_same_fit(corrected, monkeypatch):
    data = ratings(10, people=300, items=150, sd=0.8).sample(frac=0.05, random_state=0)
    wanted, built = of.fit(CROSSED, data), []
    monkeypatch.setattr(marginal, "_QUICKER_TAIL", 0)
    monkeypatch.setattr(marginal, "_SECTION_CUBE", 1)
    monkeypatch.setattr(choice, "TOLERATED", np.inf)
    build = choice.iterative_structure
    monkeypatch.setattr(choice, "iterative_structure", lambda r: built.append(0) or build(r))
    if not corrected:
        monkeypatch.setattr("ordfit.core.estimation.mixed.correct", lambda *_: None)
    found = of.fit(CROSSED, data)
    assert built
    assert found.loglik == pytest.approx(wanted.loglik, abs=0.003)
    assert_allclose(found.parameters, wanted.parameters, atol=0.002)
    assert_allclose(found.ranef()["std_error"], wanted.ranef()["std_error"], rtol=0.02)
