"""With random="fitted", errors include those of the groups' own effects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.special import expit

import ordfit as of
from ordfit.core.estimation.conditional import Conditional
from ordfit.effects import evaluation

CUTS = np.array([-1.5, 0.0, 1.5])
FITTED = {"random": "fitted", "type": "latent"}
FORMULAS = {
    "slopes": "y ~ x + age + (1 + x | g)",
    "nested": "y ~ x + age + (1 + x || g) + (1 | school)",
    "crossed": "y ~ x + age + (1 | g) + (1 | item)",
}


def study(seed=0, groups=24, each=8):
    rng = np.random.default_rng(seed)
    g, item = np.divmod(np.arange(groups * each), each)
    x, age = rng.normal(size=len(g)), rng.normal(size=groups)[g]
    eta = rng.normal(size=groups)[g] + (0.5 + 0.8 * rng.normal(size=groups)[g]) * x
    eta += rng.normal(size=groups)[g // 4] + rng.normal(size=each)[item]
    y = np.searchsorted(CUTS, eta + rng.logistic(size=len(g)))
    return pd.DataFrame({"y": y, "x": x, "age": age, "g": g, "item": item, "school": g // 4})


def covariance(result):
    root = result.uncertainty.root_of(result.joint)
    return root @ root.T


@pytest.mark.parametrize("design", FORMULAS)
def test_at_known_variances_the_covariance_is_hendersons(design):
    """The inverse of the joint Hessian in the fixed parameters and all effects, written out."""
    data = study()
    fit = of.fit(FORMULAS[design], data, nagq=1)
    model, rows, count = fit.form.model, fit.fitted_rows(""), len(data)
    z = np.hstack(
        [np.eye(g.levels)[g.codes] * column[:, None] for g in rows.random for column in g.z]
    )
    factors = zip(model.covariance_factors(fit.parameters), rows.random, strict=True)
    blocks = [np.kron(factor, np.eye(g.levels)) for factor, g in factors]
    x = np.hstack([rows.location.T, z @ block_diag(*blocks)])
    b = np.concatenate([own.estimate for own in fit.effects], axis=None)
    eta = rows.location.T @ fit.parameters[3:5] + z @ b
    edges, steps = np.r_[-50, fit.parameters[:3], 50], np.eye(5)[:, 1:4]
    low, high = (expit(edges[rows.y + k] - eta) for k in (0, 1))
    d_low, d_high = (np.hstack([steps[rows.y + k], -x]) for k in (0, 1))
    f_low, f_high, p = low * (1 - low), high * (1 - high), high - low
    score = (f_high[:, None] * d_high - f_low[:, None] * d_low) / p[:, None]
    information = score.T @ score + np.diag(np.arange(score.shape[1]) >= 5)
    information -= d_high.T * (f_high * (1 - 2 * high) / p) @ d_high
    information += d_low.T * (f_low * (1 - 2 * low) / p) @ d_low
    joint = np.linalg.inv(information)
    root = np.zeros((model.size, 5))
    root[:5] = np.linalg.cholesky(joint[:5, :5])
    known = of.fit(FORMULAS[design], data, nagq=1, small_sample=False).uncertainty
    found = of.predictions(replace(fit, uncertainty=replace(known, root=root)), **FITTED)
    gradient = np.hstack([np.full((count, 3), -1 / 3), x])
    assert covariance(found) == pytest.approx(gradient @ joint @ gradient.T, abs=2e-3)


def test_effects_move_with_the_parameters_as_their_mode_does():
    fit = of.fit(FORMULAS["crossed"], study(), scale="~ x", nagq=1, small_sample=False)
    model, rows = fit.form.model, fit.fitted_rows("")
    exact = replace(fit, uncertainty=replace(fit.uncertainty, root=1e-3 * fit.uncertainty.root))
    step = 1e-4 * np.random.default_rng(0).normal(size=model.size)
    moved, effects = fit.parameters + step, [own.estimate for own in fit.effects]
    factors = model.covariance_factors(moved)
    for _ in range(300):  # At the mode, b is G times its score.
        given = Conditional(model, rows, moved, effects)
        target = given.times([f @ f.T for f in factors], given.scores.effects)
        effects = [0.9 * b + 0.1 * t for b, t in zip(effects, given.by_term(target), strict=True)]
    change = np.concatenate(
        [b - own.estimate for b, own in zip(effects, fit.effects, strict=True)], axis=None
    )
    assert change == pytest.approx(exact.own_errors.moves @ step, abs=0.02 * abs(change).max())


@pytest.mark.parametrize("design", FORMULAS)
def test_errors_stay_when_the_joint_array_is_too_large_to_keep(design, monkeypatch):
    fit = of.fit(FORMULAS[design], study(), nagq=1)
    calls = [
        lambda: of.slopes(fit, variables="x", random="fitted"),
        lambda: of.avg_comparisons(fit, variables="x", comparison="ratio", by="g", random="fitted"),
    ]
    whole = [call().frame["std_error"] for call in calls]
    monkeypatch.setattr(evaluation, "JOINT_CELLS", 1)
    for call, errors in zip(calls, whole, strict=True):
        assert np.allclose(call().frame["std_error"], errors, rtol=1e-6)
        with pytest.raises(of.OrdfitError, match="too large"):
            call().hypothesis("b1 = b2")


@pytest.mark.filterwarnings("ignore:The variance of")
def test_intervals_of_groups_and_of_their_differences_cover():
    rng, g, misses = np.random.default_rng(3), np.arange(20).repeat(8), []
    for _ in range(100):
        b = rng.normal(size=20)
        data = {"g": g, "y": np.searchsorted(CUTS, b[g] + rng.logistic(size=len(g)))}
        means = of.avg_predictions(of.fit("y ~ (1 | g)", data), by="g", **FITTED)
        first, second = np.triu_indices(20, 1)
        both = (means.frame, b), (means.pairs("none").frame, b[first] - b[second])
        misses.append([((f["conf_low"] > t) | (f["conf_high"] < t)).mean() for f, t in both])
    assert np.mean(misses, axis=0) == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize("design", FORMULAS)
@pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")
def test_a_saved_model_keeps_the_errors(design, tmp_path):
    """Exactly with its rows. Without them, closely if the groups have the same predictors."""

    def ratios(data, formula, rows):
        fit = of.fit(formula, data, nagq=1)
        fit.save(tmp_path / "fit.json", data=rows)
        own, loaded = (
            of.predictions(f, data, **FITTED).frame["std_error"]
            for f in (fit, of.load(tmp_path / "fit.json"))
        )
        return loaded / own

    assert np.allclose(ratios(study(), FORMULAS[design], True), 1)
    assert 1 <= ratios(study(), FORMULAS[design], False).mean() < 1.25
    alike = study().assign(x=lambda data: (data["item"] + data["g"]) % 2)
    assert np.allclose(ratios(alike, FORMULAS[design].replace(" + age", ""), False), 1, atol=0.05)


def test_a_file_without_rows_does_not_show_a_groups_predictors(tmp_path):
    data = study(groups=200)
    fit, age = of.fit("y ~ x + age + (1 | g)", data), data.groupby("g")["age"].first()

    def explained(errors):
        columns = np.column_stack([errors.moves, errors.shift, errors.values])
        return age @ columns @ np.linalg.lstsq(columns, age)[0] / (age @ age)

    fit.save(tmp_path / "fit.json")
    assert explained(fit.own_errors) > 0.9
    assert explained(of.load(tmp_path / "fit.json").own_errors) < 0.1


def test_a_bootstrap_gives_about_the_same_errors():
    fit = of.fit("y ~ x + (1 | g)", study())
    drawn = of.bootstrap(fit, 100, seed=1, jobs=1)
    own, other = (of.avg_predictions(f, by="g", **FITTED).frame["std_error"] for f in (fit, drawn))
    assert np.allclose(own, other, rtol=0.15)
