"""Leaving out whole groups: against R, plain quadrature and refits."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import ordfit as of
from ordfit.bayesian import whole_groups
from ordfit.record.grouping import grouping

R = Path(__file__).parent / "r"
quick = pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")


@quick
@pytest.mark.parametrize(("nodes", "error"), [(whole_groups._NODES, 0.02), ((101,), 0.001)])
def test_groups_match_r(judged, monkeypatch, nodes, error):
    monkeypatch.setattr(whole_groups, "_NODES", nodes)
    draws = np.loadtxt(R / "wine-draws.csv", delimiter=",")
    stored = replace(judged.uncertainty, parameters=draws[:, :7], effects=(draws[:, None, 7:],))
    ours = of.loo(replace(judged, uncertainty=stored), by="judge")
    theirs = json.loads((R / "groups.json").read_text())
    for name, times in {"elpd": 1, "p_loo": 1, "pareto_k": 5}.items():
        assert ours.pointwise[name].to_numpy() == pytest.approx(theirs[name], abs=times * error)
    assert ours.std_error == pytest.approx(theirs["std_error"], abs=error)


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    person, item = np.divmod(np.arange(16 * 8), 8)
    x, half = rng.normal(size=len(item)), item % 2
    eta = x * rng.normal(1, 0.7, 16)[person] + rng.normal(0, 1.3, 16)[person]
    eta += rng.normal(0, 0.6, 8)[item] + rng.normal(0, 0.7, (16, 2))[person, half]
    y = np.digitize(eta + rng.logistic(size=len(x)), [-1.5, 0, 1.5])
    y[person == 3] = 3
    columns = {"person": person, "item": item, "half": half, "n": 1 + (item == 0)}
    return pd.DataFrame({"y": y, "x": x, **columns})


def chances(fit, rows, eta, log_scale=0.0):
    """(draws, nodes): the probability of all the rows' answers, for eta (draws, nodes, rows)."""
    theta = fit.uncertainty.parameters
    cuts = np.pad(theta[:, :3], [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
    y, eta = rows["y"].to_numpy(), eta + theta[:, 3, None, None] * rows["x"].to_numpy()
    low, high = (special.expit((cuts[:, None, k] - eta) / np.exp(log_scale)) for k in (y, y + 1))
    return ((high - low) ** rows["n"].to_numpy()).prod(axis=2)


def by_grid(kind, fit, rows):
    """One person's log-likelihood in each draw, by the trapezoid rule on the prior."""
    u = np.linspace(-5.5, 5.5, 61)
    w = np.exp(-(u**2) / 2) / np.exp(-(u**2) / 2).sum()
    theta, x = fit.uncertainty.parameters, rows["x"].to_numpy()
    factors = fit.form.model.covariance_factors(theta)
    if kind in ("intercept", "crossed"):
        items = fit.uncertainty.effects[1][:, :1, rows["item"]] if kind == "crossed" else 0
        return np.log(chances(fit, rows, factors[0] * u[:, None] + items) @ w)
    pairs = np.array(np.meshgrid(u, u, indexing="ij")).reshape(2, -1)
    if kind == "nested":
        eta = (factors[0][:, 0] * pairs[0] + factors[1][:, 0] * pairs[1])[..., None]
        halves = [chances(fit, own, eta).reshape(-1, 61, 61) @ w for _, own in rows.groupby("half")]
        return np.log(halves[0] * halves[1] @ w)
    first, second = (factors[0] @ pairs).swapaxes(0, 1)[..., None]
    if kind == "slope":
        return np.log(chances(fit, rows, first + second * x) @ np.outer(w, w).ravel())
    fixed = theta[:, 4, None, None] * x
    return np.log(chances(fit, rows, first, second + fixed) @ np.outer(w, w).ravel())


MODELS = {
    "slope": ("y ~ x + (1 + x | person)", {}),
    "crossed": ("y ~ x + (1 | person) + (1 | item)", {}),
    "nested": ("y ~ x + (1 | person) + (1 | person:half)", {}),
    "scale": ("y ~ x + (1 | p | person)", {"scale": "~ x + (1 | p | person)"}),
}


@quick
@pytest.mark.parametrize("kind", MODELS)
def test_integrals_match_a_grid(study, kind):
    formula, options = MODELS[kind]
    fit = of.bayes(formula, study, weights="n", seed=1, chains=1, draws=100, warmup=100, **options)
    groups = grouping(fit, "person", "").groups
    each = whole_groups.WholeGroups(fit.form.model, fit.fitted_rows(""), fit.uncertainty, groups)
    exact = np.array([by_grid(kind, fit, study[study["person"] == g]) for g in range(4)]).T
    errors = each.integrate()[0][:, :4] - exact
    assert errors.std() < 0.08
    assert np.abs(np.log(np.exp(-errors).mean(axis=0))).max() < 0.03
    assert (each.log_likelihoods(slice(20), 401)[:, :4] - exact[:20]).std() < 0.015


@quick
def test_groups_match_refits_without_each(study):
    study = study[study["person"] < 10]
    options = {
        "weights": "n",
        "seed": 1,
        "chains": 2,
        "draws": 500,
        "warmup": 100,
        "target_accept": 0.85,
        "priors": {"x": "normal(0, 2)"},
    }
    options["priors"] |= {"threshold": "normal(0, 3)", "sd": "normal(0, 2)"}
    fits = (
        of.bayes("y ~ x + (1 | person)", study[study["person"] != g], **options)
        for g in range(-1, 10)
    )
    ours = of.loo(next(fits), by="person").pointwise["elpd"]
    exact = [
        np.log(np.exp(by_grid("intercept", fit, study[study["person"] == g])).mean())
        for g, fit in enumerate(fits)
    ]
    assert ours.to_numpy() == pytest.approx(exact, abs=0.25)
    assert ours.sum() == pytest.approx(sum(exact), abs=0.5)


def test_groups_of_one_row_are_rows(plain):
    groups = of.loo(plain, by=["judge", "bottle"])
    assert groups.pointwise.to_numpy() == pytest.approx(of.loo(plain).pointwise.to_numpy())
    assert groups.pointwise.index[1] == "1:2"


@quick
def test_only_like_results_are_compared(plain, judged):
    results = [of.loo(fit, by="judge") for fit in (plain, judged)]
    table = of.loo_compare(*results).to_pandas()
    assert table.equals(of.loo_compare(plain, judged, by="judge").to_pandas())
    assert table["elpd_diff"].min() == pytest.approx(-abs(results[0].elpd - results[1].elpd))
    for other in (plain, of.loo(plain), of.loo(plain, by="bottle")):
        with pytest.raises(of.OrdfitError, match="not comparable"):
            of.loo_compare(results[1], other)


@pytest.mark.parametrize(("by", "words"), [("jugde", "judge"), (3, "column's name"), ([], "name")])
def test_groups_must_be_columns(plain, by, words):
    with pytest.raises(of.OrdfitError, match=words):
        of.loo(plain, by=by)
