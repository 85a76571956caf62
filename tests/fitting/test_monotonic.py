"""Monotonic terms: the constrained maximum, its invariances, and what is refused."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special
from studies import banded, numerical_jacobian, quiet_fit

import ordfit as of
from ordfit.core.likelihood.families import FAMILIES
from ordfit.record import reported

seeds = st.integers(0, 1000)
formulas = st.sampled_from(
    ["mo(band) + x", "mo(band) * f", "f / mo(band)", "mo(band) + (1 | person)"]
)
models = st.fixed_dictionaries(
    {
        "family": st.sampled_from(list(FAMILIES)),
        "link": st.sampled_from(["logit", "probit", "cloglog"]),
        "scale": st.sampled_from([None, None, "~ f"]),
        "nominal": st.sampled_from([None, None, "~ x"]),
    }
)


def direct_maximum(y, plain, effects):
    """The best cumulative logit fit over all signs of the `effects`, by SciPy's bounded search."""
    columns, cuts = np.column_stack([*plain, *effects]), y.max() - 1

    def deviance(p):
        tau = np.r_[-np.inf, p[0] + np.r_[0, np.exp(p[1:cuts]).cumsum()], np.inf]
        eta = columns @ p[cuts:]
        return -np.log(special.expit(tau[y] - eta) - special.expit(tau[y - 1] - eta)).sum()

    found = []
    for sides in product([(0, None), (None, 0)], repeat=len(effects)):
        bounds = [(None, None)] * (cuts + len(plain))
        bounds += [side for side, own in zip(sides, effects, strict=True) for _ in own.T]
        start = np.zeros(len(bounds))
        found.append(optimize.minimize(deviance, start, bounds=bounds, tol=1e-12))
    best = min(found, key=lambda result: result.fun)
    return -best.fun, best.x[cuts + len(plain) :].reshape(len(effects), -1)


@pytest.mark.parametrize("seed", range(6))
def test_the_maximum_is_the_best_over_all_directions(seed):
    data = banded(seed, effect=0.3 * (seed % 2))
    steps, b = 1.0 * (data[["band"]].to_numpy() >= [1, 2, 3]), 1.0 * (data["f"] == "b").to_numpy()
    loglik, expected = direct_maximum(data["y"].to_numpy(), [b], [steps, steps * b[:, None]])
    fit = of.fit("y ~ mo(band) * f", data)
    tidy = fit.tidy()
    assert_allclose(fit.loglik, loglik, atol=1e-6)
    assert_allclose(fit.coef[["mo(band)", "mo(band):f[b]"]], expected.mean(axis=1), atol=1e-3)
    shares = tidy.query("part == 'share'")["estimate"].to_numpy().reshape(2, 3)
    assert_allclose(shares * expected.sum(axis=1, keepdims=True), expected, atol=2e-3)


@pytest.mark.parametrize("rest", ["", " + (1 | person)", " + offset(x)"])
@pytest.mark.parametrize("family", FAMILIES)
def test_an_order_that_does_not_bind_leaves_the_factors_fit(family, rest):
    data = banded(1, effect=1.5)
    ordered = of.fit(f"y ~ mo(band){rest}", data, family=family)
    free = of.fit(f"y ~ factor(band){rest}", data, family=family)
    assert_allclose(ordered.loglik, free.loglik, atol=1e-5)
    assert_allclose(3 * ordered.coef.iloc[0], free.coef.iloc[-1], rtol=1e-3)
    assert_allclose(ordered.predict(), free.predict(), atol=1e-4)


def test_two_levels_are_an_indicator():
    data = banded(2).eval("band = band // 2")
    ordered, plain = (of.fit(f"y ~ {term} + x", data).tidy() for term in ("mo(band)", "band"))
    figures = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    assert_allclose(ordered.query("part != 'share'")[figures], plain[figures], rtol=1e-5)


@given(seeds, formulas, models)
def test_weights_and_row_order_change_nothing(seed, formula, options):
    data = banded(seed).assign(n=np.random.default_rng(seed).integers(1, 3, 192))
    weighted = quiet_fit(f"y ~ {formula}", data, weights="n", **options)
    assume(weighted.converged)
    rows = data.loc[data.index.repeat(data["n"])].sample(frac=1, random_state=seed)
    repeated = quiet_fit(f"y ~ {formula}", rows, **options)
    assert_allclose(repeated.loglik, weighted.loglik, atol=1e-5)
    figures = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]
    first, second = (
        fit.tidy().query("part == 'location'")[figures] for fit in (weighted, repeated)
    )
    assert_allclose(first, second, rtol=5e-3, atol=1e-3)


@given(seeds, formulas, models)
def test_reversing_the_predictor_mirrors_its_effect(seed, formula, options):
    data = banded(seed)
    up = quiet_fit(f"y ~ {formula}", data, **options)
    assume(up.converged)
    down = quiet_fit(f"y ~ {formula}", data.eval("band = 10 - band"), **options)
    assert_allclose(down.loglik, up.loglik, atol=1e-5)
    assert_allclose(down.predict(), up.predict(), atol=1e-3)
    first, second = (
        fit.tidy().query("part == 'location' and term.str.contains('mo')") for fit in (up, down)
    )
    assert_allclose(first["p_value"], second["p_value"], rtol=5e-3)
    mirrored = -second[["estimate", "conf_high", "conf_low"]].to_numpy()
    assert_allclose(first[["estimate", "conf_low", "conf_high"]], mirrored, atol=2e-3)


@given(seeds, st.sampled_from([{}, {"firth": True}, {"link": "cauchit"}]), st.booleans())
def test_every_search_keeps_the_order(seed, options, mixed):
    rest = " + (1 | person)" * (mixed and "firth" not in options)
    fit = quiet_fit(f"y ~ mo(band) + offset(x){rest}", banded(seed, effect=0.0), **options)
    shares = fit.tidy().query("part == 'share'")["estimate"]
    assert shares.min() >= 0
    assert shares.sum() == pytest.approx(1)


def test_a_continuous_response_keeps_the_order():
    data = banded(3, effect=0.0)
    data = pd.concat([data, data]).assign(y=np.random.default_rng(0).normal(size=384))
    fit, free = of.fit("y ~ mo(band)", data), of.fit("y ~ factor(band)", data)
    assert fit.converged
    assert fit.tidy().query("part == 'share'")["estimate"].min() == 0
    assert of.fit("y ~ band", data).loglik < fit.loglik < free.loglik


def test_derivatives_of_the_reported_values_match_differences():
    model = quiet_fit("y ~ x + mo(band) * f + (1 + x | person)", banded(4), scale="~ x").form.model
    at = np.random.default_rng(0).uniform(0.2, 1.0, model.size)
    expected = numerical_jacobian(lambda p: reported.values(model, p), at)
    assert_allclose(reported.derivatives(model, at, np.eye(model.size)), expected, atol=1e-7)


def test_levels_come_in_the_order_that_was_declared():
    data, names = banded(5), ["none", "some", "most", "all"]
    data["text"] = np.array(names)[data["band"]]
    data["ordered"] = pd.Categorical(data["text"], [*names, "unused"], ordered=True)
    listed = 'mo(ordered(text, levels = c("none", "some", "most", "all")))'
    terms = ["mo(band)", "mo(ordered)", listed, "mo(ordered(band^2))", "mo(2 * band)"]
    averages = [of.fit(f"y ~ {term}", data).coef.iloc[0] for term in terms]
    assert_allclose(averages, averages[0] * np.array([1, 1, 1, 1, 0.5]))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ mo(f)", {}, "those of 'f' have none"),
        ("y ~ mo(factor(f))", {}, "have none"),
        ("y ~ mo(x)", {}, "needs whole numbers"),
        ("y ~ mo(ordered(x))", {}, "the limit is 120"),
        ("y ~ mo(band) + band", {}, "would not be monotonic"),
        ("y ~ mo(band):mo(item)", {}, "two monotonic terms"),
        ("y ~ log(mo(band))", {}, "around a whole predictor"),
        ("y ~ x", {"scale": "~ mo(band)"}, r"write factor\(band\)"),
        ("y ~ x", {"nominal": "~ mo(band)"}, r"write factor\(band\)"),
        ("y ~ x + (mo(band) | person)", {}, r"write factor\(band\)"),
    ],
)
def test_what_has_no_meaning_is_refused(formula, options, words):
    with pytest.raises(of.OrdfitError, match=words):
        of.fit(formula, banded(), **options)


def test_a_specified_model_repeats_the_fit():
    data = banded(6).eval("band = band ** 2")
    fit = of.fit("y ~ mo(band) * f", data)
    shares = fit.tidy().query("part == 'share'").set_index("term")["estimate"]
    factors = {"band": [0, 1, 4, 9], "f": ["a", "b"]}
    given = of.specify(fit.formula, fit.coef, fit.thresholds, factors=factors, shares=shares)
    assert_allclose(given.predict(data), fit.predict(data), atol=1e-10)


def test_specified_shares_are_equal_by_default_and_must_add_up():
    model = ("y ~ mo(dose)", {"mo(dose)": 0.5}, [0.0])
    factors = {"dose": ["low", "mid", "high"]}
    chances = of.specify(*model, factors=factors).predict(pd.DataFrame(factors))
    assert_allclose(special.logit(chances.iloc[:, 1]), [0, 0.5, 1], atol=1e-12)
    with pytest.raises(of.OrdfitError, match="add up to 1"):
        of.specify(*model, factors=factors, shares={"mo(dose)": [0.5, 0.7]})
    with pytest.raises(of.OrdfitError, match="List the levels"):
        of.specify(*model)


def test_a_saved_fit_keeps_its_tests(tmp_path):
    fit = of.fit("y ~ mo(band) * f + (1 | person)", banded(7, effect=0.0))
    fit.save(tmp_path / "fit.json")
    assert fit.uncertainty.release is not None
    pd.testing.assert_frame_equal(of.load(tmp_path / "fit.json").tidy(), fit.tidy())
