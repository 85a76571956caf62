"""Random terms and offsets in the scale, from the formula to all that is read off a fit."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from studies import quiet_fit, styled_ratings

import ordfit as of
from ordfit.effects.mixture import latent_mixture
from ordfit.inference import styles

TAGGED = {"formula": "y ~ x + f + (1 | p | person)", "scale": "~ f + (1 | p | person)"}


@pytest.fixture(scope="module")
def data():
    return styled_ratings(people=90)


@pytest.fixture(scope="module")
def fit(data):
    return of.fit(data=data, **TAGGED)


def given(fit, x, f, shift, log_scale):
    """P(Y ≤ k) by hand, with the effects along the last axis."""
    eta = fit.coef["x"] * x + fit.coef["f[b]"] * (f == "b") + shift
    spread = np.exp(fit.coef["scale(f[b])"] * (f == "b") + log_scale)
    return special.expit((fit.thresholds.to_numpy()[:, None] - eta) / spread)


def test_labels(fit):
    assert fit.tidy()["term"].tolist()[-3:] == [
        "Intercept | person",
        "scale(Intercept) | person",
        "Intercept, scale(Intercept) | person",
    ]
    assert fit.ranef()["term"].unique().tolist() == ["Intercept", "scale(Intercept)"]
    assert dict(fit.summary().facts)["Scale"] == "~ f + (1 | p | person)"


def test_population_averages_integrate_over_both_effects(fit):
    first, second, corr = fit.tidy()["estimate"].to_numpy()[-3:]
    u, v = np.reshape(np.meshgrid(*[np.linspace(-6, 6, 97)] * 2), (2, -1))
    effects = first * u, second * (corr * u + np.sqrt(1 - corr**2) * v)
    wanted = given(fit, 0.5, "b", *effects) @ special.softmax(-(u**2 + v**2) / 2)
    new = pd.DataFrame({"x": [0.5], "f": ["b"]})
    found = fit.predict(new, type="cumulative", random="population")
    assert_allclose(found.to_numpy()[0, :-1], wanted, atol=1e-6)
    assert_allclose(of.predictions(fit, new, type="cumulative").frame["estimate"][:4], wanted, 1e-5)
    drawn = fit.simulate(newdata=new.iloc[[0] * 40_000], seed=1)["sim_1"]
    assert_allclose([(drawn <= k).mean() for k in range(1, 5)], wanted, atol=0.01)


def test_known_groups_keep_their_own_scale(fit):
    effects = fit.ranef().query("level == '7'")["estimate"].to_numpy()
    new = pd.DataFrame({"x": [0.5], "f": ["b"], "person": [7]})
    for random, own in (("fitted", effects), ("zero", 0 * effects)):
        found = fit.predict(new, type="cumulative", random=random).to_numpy()[0, :-1]
        assert_allclose(found, given(fit, 0.5, "b", *own)[:, 0], atol=1e-9)
        drawn = fit.simulate(newdata=new.iloc[[0] * 20_000], random=random, seed=1)["sim_1"]
        assert_allclose([(drawn <= k).mean() for k in range(1, 5)], found, atol=0.015)


def test_a_specified_model_predicts_as_the_fit_does(fit, data):
    table = fit.tidy().set_index("term")
    sd, corr = (table["estimate"][table["part"] == part] for part in ("sd", "corr"))
    known = {"sd": sd, "corr": corr, "factors": {"f": ["a", "b"]}}
    model = of.specify(coef=fit.coef, thresholds=fit.thresholds, **TAGGED, **known)
    new = data[["x", "f"]].head()
    assert_allclose(model.predict(new), fit.predict(new), atol=1e-9)


def test_residuals_are_standard_normal():
    data = styled_ratings(people=500, items=5, spread=0.7)
    fit = quiet_fit("y ~ x + f + (1 | person)", data, scale="~ (1 | person)")
    residuals = np.concatenate([fit.residuals(seed=seed) for seed in range(4)])
    assert residuals.std() == pytest.approx(1, abs=0.03)
    assert stats.kurtosis(residuals) == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("keep", [False, True])
def test_saving_keeps_random_scales_and_offsets(data, tmp_path, keep):
    scale = "~ offset(x / 10) + (1 + f | p | person) + (1 | item)"
    fit = quiet_fit(TAGGED["formula"], data, scale=scale, nagq=1)
    fit.save(tmp_path / "fit.json", data=keep)
    loaded = of.load(tmp_path / "fit.json")
    assert str(loaded.summary()) == str(fit.summary())
    new = data.head(3)
    assert_allclose(loaded.predict(new, random="population"), fit.predict(new, random="population"))


def test_saving_keeps_the_integrator(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    assert of.load(tmp_path / "fit.json").integrator == fit.integrator


def test_what_has_no_meaning_says_why(fit):
    with pytest.raises(of.OrdfitError, match="odds ratios of its own"):
        of.odds_ratios(fit)
    with pytest.raises(of.OrdfitError, match="differs from group to group"):
        fit.icc()


def test_anova_tests_the_variance_and_the_correlation(fit, data):
    plain = of.fit("y ~ x + f + (1 | person)", data, scale="~ f")
    apart = of.fit("y ~ x + f + (1 | person)", data, scale="~ f + (1 | person)")
    table = of.anova(plain, apart, fit).frame
    gains = 2 * np.diff([plain.loglik, apart.loglik, fit.loglik])
    assert_allclose(table["statistic"][1:], gains, atol=0.01)
    assert_allclose(table["p_value"][1:], stats.chi2.sf(table["statistic"][1:], 1) * [0.5, 1])
    row = of.style_test(plain).frame.iloc[0]
    assert row["statistic"] == pytest.approx(gains[0], abs=0.01)
    assert row["p_value"] == pytest.approx(table["p_value"][1], rel=0.02)
    assert row["estimate"] == pytest.approx(apart.tidy()["estimate"].iloc[-1], abs=1e-3)


def test_checks_share_one_refit_that_goes_with_the_fit(data, monkeypatch):
    refits, fit_design = [], styles.fit_design

    def recorded(*args, **options):
        refits.append(weakref.ref(found := fit_design(*args, **options)))
        return found

    monkeypatch.setattr(styles, "fit_design", recorded)
    plain = of.fit("y ~ x + (1 | person)", data)
    for check in (of.style_test, of.scale_test, of.nominal_test):
        assert check(plain).frame["p_value"].notna().all()
    del plain
    gc.collect()
    assert [refit() for refit in refits] == [None]


def test_a_random_scale_does_not_hold_a_random_location(data):
    location = of.fit("y ~ x + (1 | person)", data)
    scale = of.fit("y ~ x + f", data, scale="~ (1 | person)")
    with pytest.raises(of.OrdfitError, match="cannot reproduce its random terms"):
        of.anova(location, scale)


@pytest.mark.parametrize(("test", "part"), [(of.scale_test, "scale"), (of.nominal_test, "nominal")])
def test_checks_of_a_mixed_model_allow_for_styles(data, test, part):
    formula, styled = "y ~ x + f + (1 | person)", {"scale": "~ (1 | person)"}
    found = test(of.fit(formula, data), "f")
    added = styled | {part: "~ f" + " + (1 | person)" * (part == "scale")}
    gain = quiet_fit(formula, data, **added).loglik - of.fit(formula, data, **styled).loglik
    assert found.frame["statistic"][0] == pytest.approx(2 * gain, abs=0.005)
    assert "let the spread differ by person" in found.notes[-1]


def test_checks_stay_plain_where_nobody_differs_in_style():
    data = styled_ratings(people=1, items=30).iloc[np.tile(np.arange(30), 40)]
    data = data.assign(person=np.repeat(np.arange(40), 30))
    data["x"] += data["person"] % 5
    plain = quiet_fit("y ~ x + (1 | person)", data)
    assert of.style_test(plain).frame[["estimate", "p_value"]].to_numpy().tolist() == [[0, 1]]
    gain = quiet_fit("y ~ x + (1 | person)", data, scale="~ x").loglik - plain.loglik
    assert of.scale_test(plain).frame["statistic"][0] == pytest.approx(2 * gain, abs=0.005)


@pytest.mark.parametrize("family", ["cumulative", "sequential"])
def test_people_with_one_answer_or_always_the_same_are_fitted(family):
    data = styled_ratings(people=150, straight=15)
    data = data[(data["person"] < 120) | (data["item"] == 0)]
    fit = of.fit("y ~ x + (1 | person)", data, scale="~ (1 | person)", family=family)
    assert fit.converged
    scales = fit.ranef().query("term == 'scale(Intercept)'")["estimate"].to_numpy()
    assert np.isfinite(scales).all()
    assert scales[:15].mean() < -0.5


@pytest.mark.parametrize("cut", [1, 4])
def test_rare_binary_answers_are_fitted_although_laplace_has_poles(data, cut):
    assert quiet_fit(data=data.assign(y=data["y"] > cut), **TAGGED).converged


@pytest.mark.parametrize("random", ["", " + (1 | person)"])
@pytest.mark.parametrize("level", [0.0, 12.0])
def test_an_offset_is_a_scale_coefficient_that_is_held(data, random, level):
    free = of.fit(f"y ~ x + f{random}", data, scale=f"~ x{random}")
    data = data.assign(known=free.coef["scale(x)"] * data["x"] + level)
    held = of.fit(f"y ~ x + f{random}", data, scale=f"~ offset(known){random}")
    assert held.loglik == pytest.approx(free.loglik, abs=1e-3)
    assert_allclose(held.coef / np.exp(level), free.coef[["x", "f[b]"]], atol=1e-3)
    for setting in ("fitted", "population"):
        assert_allclose(held.predict(random=setting), free.predict(random=setting), atol=3e-4)


def test_the_report_and_the_latent_density_hold_the_random_scale(fit, data, tmp_path):
    of.report(fit, tmp_path / "styled.html")
    of.report(of.fit("y ~ x + (1 | person)", data), tmp_path / "plain.html")
    styled, plain = ((tmp_path / f"{name}.html").read_text("utf-8") for name in ("styled", "plain"))
    assert "intercepts in the logarithm of the scale, by person" in styled
    assert "There is evidence that groups differ in how widely" in plain
    mixture = latent_mixture(fit, None, {})
    cuts = (fit.thresholds.to_numpy()[:, None] - mixture.centres) / mixture.scales
    wanted = of.avg_predictions(fit, type="cumulative").frame["estimate"][:4]
    assert_allclose(special.expit(cuts) @ mixture.shares, wanted, atol=1e-3)


def test_a_tag_is_no_column_and_serves_nested_factors(data):
    options = {"scale": "~ (1 | 1 | school/person)", "nagq": 1}
    fit = quiet_fit("y ~ x + f - f + (1 | 1 | school/person)", data, **options)
    assert fit.tidy().query("part == 'corr'")["term"].tolist() == [
        "Intercept, scale(Intercept) | school",
        "Intercept, scale(Intercept) | school:person",
    ]
    joined = quiet_fit("y ~ x + f - f + (1 | p | person) + (0 + x | p | person)", data)
    assert joined.loglik == quiet_fit("y ~ x + (1 + x | person)", data).loglik


@pytest.mark.parametrize(
    ("formula", "scale", "words"),
    [
        ("y ~ (1 | p | person)", "~ (1 | p | item)", "tag p is used with person and item"),
        ("y ~ (1 | p | person) + (1 | p | item)", None, "tag p is used with"),
        ("y ~ (1 | p | school)", "~ (1 | p | school:person)", "tag p is used with"),
        ("y ~ (1 || p || person)", None, "between two single bars"),
        ("y ~ x", "~ (1 | row)", "only one row"),
        ("y ~ x", "~ factor(item) + (1 | item)", "its own spread"),
        (
            "y ~ x",
            "~ (1 + odd | person)",
            r"variances of \(1 \+ odd \| person\) in the scale",
        ),
        ("y ~ (1 | p | person)", "~ (1 | p | person) + (1 | person)", "in the scale"),
        ("y ~ (1 + odd | person)", "~ (1 | person)", r"variances of \(Intercept \+ odd"),
        ("yes ~ school + (1 | person)", "~ (1 | person)", "two categories"),
        ("y ~ x", "~ offset(person)", r"offset\(log\(spread\)\)"),
    ],
)
def test_refusals(data, formula, scale, words):
    data = data.assign(row=range(len(data)), yes=data["y"] > 3, odd=data["person"] % 2)
    with pytest.raises(of.OrdfitError, match=words):
        of.fit(formula, data, scale=scale)


def test_style_test_needs_groups_that_can_show_a_style(data):
    with pytest.raises(of.OrdfitError, match="needs a model with random terms"):
        of.style_test(of.fit("y ~ x", data))
    binary = of.fit("yes ~ (1 | person)", data.assign(yes=data["y"] > 3))
    assert of.style_test(binary).frame["remark"].tolist() == ["not identified"]
