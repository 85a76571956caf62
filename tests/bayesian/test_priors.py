import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ordfit as of

SEPARATED = pd.DataFrame({"y": [1, 2, 1, 2] * 25 + [3] * 4, "rare": [0] * 100 + [1] * 4})


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(5, 2, 90), "g": rng.choice(["a", "b"], 90)})
    return data.assign(id=np.arange(90) % 10, y=rng.integers(1, 4, 90), s=rng.uniform(1, 2, 90))


def follows(draws, law):
    return stats.kstest(draws, law.cdf).statistic < 0.04


def test_the_prior_alone_is_what_was_asked_for(study):
    priors = {
        "threshold": "normal(1, 2)",
        "1|2": "student_t(8, -1, 0.5)",
        "x": "normal(0.3, 0.1)",
        "scale": "normal(0, 0.2)",
        "sd": "exponential(2)",
        "sd(x | id)": "gamma(3, 10)",
        "corr": "lkj(2)",
    }
    formula, options = "y ~ x * g + (1 + x + g | id)", {"family": "sequential", "scale": "~ s"}
    fit = of.bayes(formula, study, **options, priors=priors, prior_only=True, draws=1500, seed=1)
    draws = fit.draws()
    assert follows(draws["1|2"], stats.t(8, -1, 0.5))
    assert follows(draws["2|3"], stats.norm(1, 2))
    assert follows(draws["x"], stats.norm(0.3, 0.1))
    assert follows(draws["scale(s)"], stats.norm(0, 0.2))
    assert follows(draws["sd(Intercept | id)"], stats.expon(scale=0.5))
    assert follows(draws["sd(x | id)"], stats.gamma(3, scale=0.1))
    for name in draws.filter(like="corr"):
        assert follows(draws[name], stats.beta(2.5, 2.5, -1, 2))
    assert "prior alone" in fit.summary()


def test_printed_default_priors_are_those_in_use(study):
    fit = of.bayes("y ~ x * g", study, priors={"x": "normal(0, 1)"}, prior_only=True, seed=1)
    for prior in fit.priors[3:]:
        sd = float(prior.distribution.removeprefix("normal(0, ").removesuffix(")"))
        assert prior.source == "default"
        assert follows(fit.draws()[prior.term], stats.norm(0, sd))


def test_brms_thresholds_hold_at_the_mean_of_the_predictors(study):
    priors = ("brms", {"location": "normal(1, 1)"})
    fit = of.bayes("y ~ x", study, family="adjacent", priors=priors, prior_only=True, seed=1)
    draws = fit.draws()
    assert follows(draws["1|2"] - study["x"].mean() * draws["x"], stats.t(3, 0, 2.5))


def test_default_priors_are_blind_to_the_answers(study, glance):
    fits = [
        glance("y ~ x + (1 | id)", data, prior_only=True)
        for data in (study, study.assign(y=1 + (study["x"] > 3) + 1 * (study["x"] > 4)))
    ]
    assert fits[0].priors == fits[1].priors
    np.testing.assert_allclose(fits[0].draws(), fits[1].draws())


def test_default_priors_ignore_units_and_origin(study):
    first, second = (
        of.bayes("y ~ x * g + (1 + x | id)", data, seed=1).tidy().set_index("term")
        for data in (study, study.assign(x=1000 * study["x"] + 1e6))
    )
    for term in ("x", "x:g[b]", "x | id"):
        difference = 1000 * second["estimate"][term] - first["estimate"][term]
        assert abs(difference) < 0.1 * first["std_error"][term]


def test_separation_stays_finite_even_for_a_rare_level():
    with pytest.warns(of.OrdfitWarning, match="Separation.*rare"):
        fit = of.bayes("y ~ rare", SEPARATED, seed=1)
    assert 4 < fit.coef["rare"] < 12
    assert fit.converged


def test_flat_priors_are_refused_under_separation():
    with pytest.raises(of.OrdfitError, match=r"flat on rare.*separation"):
        of.bayes("y ~ rare", SEPARATED, priors="brms")


def test_flat_priors_allow_an_empty_end_category(wine):
    with pytest.warns(of.OrdfitWarning, match="Nobody chose 6"):
        fit = of.bayes("rating ~ temp", wine, levels=range(1, 7), priors="brms", seed=1)
    assert fit.thresholds.index[-1] == "5|6"
    assert fit.converged


def test_an_aliased_column_is_left_to_the_prior(study):
    data = study.assign(twice=2 * study["x"])
    with pytest.warns(of.OrdfitWarning, match="twice. Only the prior"):
        draws = of.bayes("y ~ x + twice", data, seed=1).draws()
    assert draws["x"].std() > 10 * (draws["x"] + 2 * draws["twice"]).std()
    with pytest.raises(of.OrdfitError, match="improper"):
        of.bayes("y ~ x + twice", data, priors="brms")


def test_a_name_with_two_meanings_must_be_spelt_out(study, glance):
    data = study.rename(columns={"s": "location"})
    with pytest.raises(of.OrdfitError, match="two meanings"):
        of.bayes("y ~ x + location", data, priors={"location": "normal(0, 1)"})
    priors = {"location(location)": "normal(0, 1)", "location(*)": "cauchy(0, 2)", "g[b]": "flat"}
    fit = glance("y ~ x + location", data, nominal="~ g", priors=priors)
    shown = [prior.distribution for prior in fit.priors[2:]]
    assert shown == ["flat", "flat", "cauchy(0, 2)", "normal(0, 1)"]


@pytest.mark.parametrize(
    ("priors", "words"),
    [
        ("brm", "Did you mean 'brms'"),
        (3, "priors must be"),
        ({"g[c]": "normal(0, 1)"}, "does not have"),
        ({"x": "exponential(1)"}, r"normal\(centre, scale\)"),
        ({"x": (0, 1)}, "as text"),
        ({"x": "normal(0)"}, r"as normal\(centre, scale\)"),
        ({"x": "normal(0, sd(x))"}, "with numbers"),
        ({"x": "normal(0, -1)"}, "scale must be finite and positive"),
        ({"x": "normal(nan, 1)"}, "centre must be finite"),
        ({"sd": "flat"}, "exponential"),
        ({"corr(Intercept, x | id)": "lkj(3)"}, "share one LKJ"),
        ({"x": "flat"}, "flat prior alone"),
    ],
)
def test_bad_priors_are_refused(study, priors, words):
    with pytest.raises(of.OrdfitError, match=words):
        of.bayes("y ~ x + g + (1 + x + g | id)", study, priors=priors, prior_only=True)


def test_a_terms_name_covers_its_levels_and_brms_leaves_the_spacing_flat():
    priors = ("brms", {"temp": "normal(0, 1)"})
    post = of.bayes(
        "rating ~ temp", of.example("wine"), threshold="equidistant", priors=priors, seed=1
    )
    assert [prior.distribution for prior in post.priors] == [
        "student_t(3, 0, 2.5)",
        "flat",
        "normal(0, 1)",
    ]


@pytest.mark.parametrize("light", [1, 0])
def test_brms_centres_on_the_rows_whatever_their_weights(study, light):
    data = study.assign(n=np.where(study["x"] > 6, 50, light))
    options = {"priors": ("brms", {"location": "normal(1, 1)"}), "prior_only": True, "seed": 1}
    draws = of.bayes("y ~ x", data, family="adjacent", weights="n", **options).draws()
    assert follows(draws["1|2"] - study["x"].mean() * draws["x"], stats.t(3, 0, 2.5))
