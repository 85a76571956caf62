import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import ordfit as of
from ordfit.results.adjustment import adjusted_p

R = json.loads((Path(__file__).parent / "r" / "emmeans.json").read_text())
OWN = ["b2 - b1", "b2 - b3", "b1 - b2 - b3 + b4"]
ENDS = ["conf_low", "conf_high"]


@pytest.fixture(scope="module")
def means(crossed):
    return of.marginal_means(crossed, ["temp", "contact"], type="latent")


@pytest.mark.parametrize("adjust", R["pairs"])
def test_reversed_pairs_match_emmeans(means, adjust):
    found, expected = means.pairs(adjust, reverse=True).frame, R["pairs"][adjust]
    assert found.contrast.tolist() == expected["contrast"]
    assert_allclose(found.p_value, expected["p_value"], rtol=1e-4)
    for name in ("estimate", *ENDS):
        assert_allclose(found[name], expected[name], atol=1e-5)


@pytest.mark.parametrize("adjust", R["above"])
@pytest.mark.parametrize(("side", "sign", "end"), [("above", ">", 0), ("below", "<=", 1)])
def test_one_sided_tests_match_emmeans(means, adjust, side, sign, end):
    found = means.hypothesis([f"{own} {sign} 0.5" for own in OWN], adjust=adjust).frame
    assert_allclose(found.p_value, R[side][adjust]["p_value"], rtol=1e-5)
    assert_allclose(found[ENDS[end]], R[side][adjust]["bound"], rtol=1e-5)
    assert np.isinf(found[ENDS[1 - end]]).all()


def test_equivalence_matches_emmeans(means):
    found = means.hypothesis(OWN, adjust="holm").equivalence(-2, 2)
    for name, expected in R["equivalence"].items():
        assert_allclose(found.frame[name], expected, rtol=1e-5)
    assert "Holm" not in found
    assert "95%" not in found
    assert "90% CI" in of.table(found)


def test_the_false_discovery_rate_is_benjamini_and_hochbergs():
    for p in np.random.default_rng(0).beta(0.3, 1, (20, 9)):
        assert_allclose(adjusted_p(p, "fdr"), stats.false_discovery_control(p))
    assert_allclose(adjusted_p(np.array([0.01, np.nan, 0.02]), "fdr"), [0.03, np.nan, 0.03])


def test_every_kind_of_fit_takes_its_own_t(tested):
    row = tested.tidy().set_index("term").loc["arm"]
    above, below = (stats.t.sf(s * (row.estimate + s) / row.std_error, row.df) for s in (1, -1))
    found = tested.hypothesis(["arm > -1", "1 > arm", "arm = 0"]).frame
    assert_allclose(found.p_value, [above, below, row.p_value], rtol=1e-6)
    assert_allclose(found[ENDS].iloc[2], row[ENDS].astype(float))
    both = tested.equivalence(-1, 1, "arm").frame
    assert_allclose(both.p_value, max(above, below))
    assert_allclose(both[ENDS], tested.tidy(level=0.9).query("term == 'arm'")[ENDS])
    assert_allclose(tested.equivalence(-1, np.inf, ["arm"]).frame.p_value, above)


def test_names_may_hold_operators_or_look_like_rows(ratings):
    labels = dict(zip("abcdef", ["<5", "5-9", ">=10", "a", "a b", "x"], strict=True))
    data = ratings.assign(g=ratings.g.map(labels), b2=ratings.x)
    fit = of.fit("y ~ g + b2 * arm", data, scale="~ arm")
    names = list(fit.coef.index)
    assert_allclose(fit.hypothesis([f"{n} > 0" for n in names]).frame.estimate, fit.coef)
    found = fit.hypothesis(f"`{names[0]}`-b2:arm>1e-1 + 1|2").frame.estimate
    assert_allclose(found, fit.coef.iloc[0] - fit.coef["b2:arm"] - 0.1 - fit.thresholds["1|2"])


def test_a_function_of_one_argument_takes_the_image_of_its_interval(crossed):
    ratios = of.odds_ratios(crossed)
    found = crossed.hypothesis(["exp(temp[warm])", "exp(temp[warm]) = 1"])
    assert_allclose(found.frame[ENDS].iloc[0], ratios.frame[ENDS].iloc[0])
    assert_allclose(found.frame.p_value, [np.nan, ratios.frame.p_value[0]])
    assert "cannot be 0" in found
    same = ratios.hypothesis("temp[warm] > 2"), crossed.hypothesis("temp[warm] > log(2)")
    assert_allclose(*(own.frame.p_value for own in same))
    same = ratios.equivalence(0.2, 5), crossed.equivalence(-np.log(5), np.log(5))
    assert_allclose(*(own.frame.p_value for own in same))
    low, high = crossed.tidy()[ENDS].iloc[-1]
    found = crossed.hypothesis(["temp[warm]:contact[yes]^2", "log(temp[warm]:contact[yes])"]).frame
    assert_allclose(found[ENDS], [[0, max(low**2, high**2)], [-np.inf, np.log(high)]], atol=1e-4)


def test_a_ratio_has_fiellers_interval(crossed):
    names = ["contact[yes]", "temp[warm]"]
    found = crossed.hypothesis("contact[yes] / temp[warm]").frame
    for end in found[ENDS].iloc[0]:
        weights = np.array([1, -end])
        z = (
            weights
            @ crossed.coef[names]
            / np.sqrt(weights @ crossed.vcov.loc[names, names] @ weights)
        )
        assert abs(z) == pytest.approx(special.ndtri(0.975))
    p = crossed.hypothesis(["contact[yes] / temp[warm] = 1", "contact[yes] = temp[warm]"]).frame
    assert p.p_value[0] == pytest.approx(p.p_value[1])


def test_a_ratio_of_probabilities_is_the_comparisons(crossed):
    options = {"variables": "temp", "categories": {"bitter": [4, 5]}}
    found = of.avg_predictions(crossed, **options).hypothesis("b2 / b1").frame
    assert_allclose(
        found[ENDS], of.avg_comparisons(crossed, comparison="ratio", **options).frame[ENDS]
    )


def test_a_posterior_gives_shares_of_its_draws(posterior):
    draws = posterior.draws()
    found = posterior.hypothesis(["g[c] > g[e]", "sd(Intercept | person) < 0.5", "x = 0"])
    shares = (draws["g[c]"] > draws["g[e]"]).mean(), (draws["sd(Intercept | person)"] < 0.5).mean()
    assert_allclose(found.frame.probability, [*shares, np.nan])
    assert_allclose(found.draws().b1, draws["g[c]"] - draws["g[e]"])
    assert "Probability" in of.table(found)
    inside = posterior.equivalence(-0.5, 0.5).frame.set_index("term").probability
    assert_allclose(inside, (draws[inside.index].abs() < 0.5).mean())


def test_the_highest_density_interval_is_the_shortest(posterior):
    ratios = of.odds_ratios(posterior)
    found, draws = ratios.hdi().frame, np.sort(ratios.draws().to_numpy(), axis=0)
    count = round(0.95 * len(draws))
    assert_allclose(found.conf_high - found.conf_low, (draws[count:] - draws[:-count]).min(axis=0))
    assert (found.conf_high < ratios.frame.conf_high).all()
    assert "central" not in ratios.hdi()
    own = posterior.tidy(interval="hdi").query("term == 'x'")[ENDS]
    assert_allclose(own, posterior.hypothesis("x > 0").hdi().frame[ENDS])


def test_a_bootstraps_draws_give_its_intervals(ratings):
    found = of.avg_slopes(of.bootstrap(of.fit("y ~ x", ratings), 50, seed=1))
    assert_allclose(found.draws().quantile([0.025, 0.975]).T, found.frame[ENDS])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda f: f.hypothesis("temp > 0"), r"'temp\[warm\]'"),
        (lambda f: f.hypothesis("b1 > 0"), "names no estimate"),
        (lambda f: f.hypothesis("0 < temp[warm] < 1"), "equivalence"),
        (lambda f: f.hypothesis("temp[warm] != 0"), "cannot be read"),
        (lambda f: f.hypothesis("temp[warm] >"), "cannot be read"),
        (lambda f: f.hypothesis("temp[warm]", adjust="tukey"), "Unknown adjust"),
        (lambda f: f.hypothesis("sd(Intercept | judge) > 0"), "only under a posterior"),
        (lambda f: f.equivalence(1, -1), "the lower first"),
        (lambda f: f.equivalence("a", 1), "two numbers"),
        (lambda f: f.equivalence(-1, 1, "tmp[warm]"), "Did you mean"),
        (lambda f: of.odds_ratios(f).equivalence(-0.2, 0.2), "0.8 and 1.25"),
        (lambda f: of.avg_predictions(f).equivalence(10, 20), "between 0 and 1"),
        (lambda f: of.avg_predictions(f).draws(), "no draws"),
        (lambda f: of.avg_predictions(f).hdi(), "need a posterior"),
    ],
)
def test_refusals(crossed, call, words):
    with pytest.raises(of.OrdfitError, match=words):
        call(crossed)
