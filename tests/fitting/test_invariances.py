"""Properties that hold for every family, link, threshold structure and random term."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats
from studies import FIXED_LINKS, array_study, quiet_fit, ratings, styled_ratings

from ordfit.core.estimation.problem import prepare
from ordfit.core.estimation.restarts import mixed_restarts
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.thresholds import STRUCTURES

RANDOM = [
    "",
    " + (1 | person)",
    " + (1 + x | person)",
    " + (1 + x || person)",
    " + (1 | person) + (1 | item)",
    " + (1 | school/person)",
]
seeds = st.integers(0, 1000)
formulas = st.sampled_from(RANDOM).map("y ~ x + f{}".format)
models = st.fixed_dictionaries(
    {
        "family": st.sampled_from(list(FAMILIES)),
        "link": st.sampled_from(FIXED_LINKS),
        "threshold": st.sampled_from(STRUCTURES),
        "scale": st.sampled_from([None, None, "~ f"]),
        "nominal": st.sampled_from([None, None, "~ f"]),
        "thresholds_by": st.sampled_from([None, None, "form"]),
    }
)


def sound_fit(formula, data, **options):
    fit = quiet_fit(formula, data, **options)
    assume(fit.converged and not fit.diagnosis.capped)
    return fit


def assert_same(first, second, columns=("estimate", "std_error")):
    assert_allclose(first.loglik, second.loglik, atol=1e-6)
    assert_allclose(first.tidy()[list(columns)], second.tidy()[list(columns)], rtol=1e-3, atol=1e-4)


@given(seeds, formulas, models)
def test_weights_equal_repeated_rows(seed, formula, options):
    data = ratings(seed).assign(n=np.random.default_rng(seed).integers(0, 3, 192))
    weighted = sound_fit(formula, data, weights="n", **options)
    repeated = quiet_fit(formula, data.loc[data.index.repeat(data["n"])], **options)
    assert_same(weighted, repeated)
    assert weighted.nobs == repeated.nobs


@given(seeds, formulas, models)
def test_row_order_and_group_labels_change_nothing(seed, formula, options):
    data = ratings(seed)
    shuffled = data.sample(frac=1, random_state=seed)
    shuffled["person"] = [f"p{(7 * person) % 24}" for person in shuffled["person"]]
    assert_same(sound_fit(formula, data, **options), quiet_fit(formula, shuffled, **options))


@given(seeds, formulas, models, st.sampled_from([1e-7, 1e8]))
def test_units_change_nothing(seed, formula, options, unit):
    data = ratings(seed)
    origin = 0 if "||" in formula or options["threshold"] == "symmetric2" else 2000
    plain = sound_fit(formula, data, **options)
    moved = quiet_fit(formula, data.assign(x=(data["x"] + origin) * unit), **options)
    assert_allclose(moved.loglik, plain.loglik, atol=1e-6)
    assert_allclose(moved.coef["x"] * unit, plain.coef["x"], rtol=1e-4)
    assert_allclose(moved.vcov.loc["x", "x"] * unit**2, plain.vcov.loc["x", "x"], rtol=1e-3)


DISTRIBUTIONS = {
    "logit": stats.logistic,
    "probit": stats.norm,
    "cloglog": stats.gumbel_l,
    "loglog": stats.gumbel_r,
    "cauchit": stats.cauchy,
}


@pytest.mark.parametrize("link", FIXED_LINKS)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("threshold", ["flexible", "equidistant", "symmetric"])
def test_two_categories_are_binary_regression(family, link, threshold):
    data, law = ratings(3, categories=2), DISTRIBUTIONS[link]

    def deviance(p):
        cut = p[0] - p[1] * data["x"].to_numpy()
        return -np.where(data["y"] == 1, law.logcdf(cut), law.logsf(cut)).sum()

    direct = optimize.minimize(deviance, [0.0, 0.0])
    fit = quiet_fit("y ~ x", data, family=family, link=link, threshold=threshold)
    assert_allclose(fit.loglik, -direct.fun, atol=1e-7)
    assert_allclose(fit.tidy()["estimate"], direct.x, atol=1e-4)


@given(seeds, formulas, st.sampled_from(list(FAMILIES)), st.sampled_from(FIXED_LINKS[:4]))
def test_with_two_categories_the_families_agree(seed, formula, family, link):
    data = ratings(seed, categories=2, items=16)
    fit = sound_fit(formula, data, link=link)
    assert_same(fit, quiet_fit(formula, data, link=link, family=family))


@given(seeds, formulas, st.sampled_from(FIXED_LINKS), st.sampled_from(STRUCTURES))
def test_reversing_the_scale_mirrors_a_cumulative_model(seed, formula, link, threshold):
    data, mirror = ratings(seed), {"cloglog": "loglog", "loglog": "cloglog"}.get(link, link)
    up = sound_fit(formula, data, link=link, threshold=threshold)
    down = quiet_fit(formula, data, link=mirror, threshold=threshold, reverse=True)
    assert_allclose(down.loglik, up.loglik, atol=1e-6)
    assert_allclose(down.coef, -up.coef, atol=1e-4)
    assert_allclose(down.thresholds, -up.thresholds[::-1], atol=1e-4)


@given(seeds, formulas, models, st.sampled_from(["fitted", "population", "zero"]))
def test_probabilities_lie_within_bounds_and_add_up(seed, formula, options, random):
    chances = sound_fit(formula, ratings(seed), **options).predict(random=random).to_numpy()
    assert chances.min() >= 0
    assert chances.max() <= 1
    assert_allclose(chances.sum(axis=1), 1, atol=1e-9)


STYLES = [
    ("y ~ x + f + (1 | person)", "~ (1 | person)"),
    ("y ~ x + f + (1 | p | person)", "~ f + offset(item / 20) + (1 | p | person)"),
    ("y ~ x + f + (1 | person) + (1 | item)", "~ (1 | person)"),
]


@pytest.mark.parametrize(("formula", "scale"), STYLES)
@pytest.mark.parametrize(("family", "link"), [("cumulative", "probit"), ("adjacent", "logit")])
def test_a_random_scale_keeps_the_invariances(formula, scale, family, link):
    data = styled_ratings(people=60, items=18, spread=0.4)
    data["n"] = np.random.default_rng(0).choice([1, 1, 1, 2], len(data))
    options = {"scale": scale, "family": family, "link": link, "small_sample": False}
    # Propagation gives a weighted row one site and its copies one each, so they agree only nearly.
    options["nagq"] = 1 if "(1 | item)" in formula else "auto"
    weighted = quiet_fit(formula, data, weights="n", **options)
    other = data.loc[data.index.repeat(data["n"])].sample(frac=1, random_state=0)
    other["person"] = [f"p{(7 * person) % 60}" for person in other["person"]]
    other["x"] = 1e6 * other["x"]
    mirrored = quiet_fit(formula, other, reverse=True, **options)
    assert weighted.converged
    assert mirrored.loglik == pytest.approx(weighted.loglik, abs=5e-3)
    first, second = (fit.tidy().iloc[4:] for fit in (weighted, mirrored))
    units = np.where(first["term"] == "x", 1e6, 1.0)
    signs = np.where(first["part"].isin(["location", "corr"]), -1.0, 1.0)
    gaps = (second["estimate"] * units * signs - first["estimate"]) / first["std_error"]
    assert gaps.abs().max() < 0.02
    assert_allclose(second["std_error"] * units, first["std_error"], rtol=0.01)


def test_counted_rows_are_restarted_no_more_than_repeated_ones():
    model, rows, _ = array_study("cumulative", "logit", scale=1, random="intercept")
    doubts = dict.fromkeys(("singular", "capped", "by_laplace", "refit"), False)
    counted = replace(rows, weights=np.full(len(rows), 20.0))
    repeated = rows.take(np.arange(len(rows)).repeat(20))
    found = [mixed_restarts(prepare(model, own), **doubts) for own in (rows, counted, repeated)]
    assert found[0] > 0
    assert found[1:] == [0, 0]
