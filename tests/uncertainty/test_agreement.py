"""Each kind of uncertainty gives the same figures, whichever table asks for them."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ratings import ratings
from scipy import special, stats

import ordfit as of
from ordfit.uncertainty import LargeSample, Posterior

FORMULA = "y ~ x + group + (1 | person)"
ENDS = ["conf_low", "conf_high"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Further(LargeSample):
    """A further kind, whose df differ between linear combinations."""

    def degrees_of_freedom(self, along_root, variance):
        return 3 + 20 * along_root[0] ** 2 / variance

    def f_reference(self, root):
        return 1.0, self.degrees_of_freedom(root.T, (root**2).sum(axis=1)).min()


def posterior(fit):
    noise = np.random.default_rng(0).normal(size=(300, fit.uncertainty.root.shape[1]))
    draws = fit.parameters + noise @ fit.uncertainty.root.T
    return replace(fit, uncertainty=Posterior(parameters=draws))


def pooled(_):
    data, rng = ratings(), np.random.default_rng(1)
    guessed = (rng.integers(1, 5, len(data)) for _ in range(3))
    frames = (data.assign(y=data["y"].where(data.index % 5 > 0, y)) for y in guessed)
    return of.pool(of.fit(FORMULA, frame, nagq=1) for frame in frames)


KINDS = {
    "large sample": lambda fit: fit,
    "robust": lambda _: of.fit(FORMULA, ratings(), nagq=1, robust=True, small_sample=False),
    "few groups": lambda _: of.fit(FORMULA, ratings(), nagq=1),
    "few clusters": lambda _: of.fit(FORMULA, ratings(), nagq=1, robust=True),
    "rubin": pooled,
    "bootstrap": lambda fit: of.bootstrap(fit, 41, seed=1, jobs=1),
    "posterior": posterior,
    "further": lambda fit: replace(
        fit, uncertainty=Further(root=fit.uncertainty.root, flat=fit.uncertainty.flat)
    ),
}


@pytest.fixture(scope="module", params=KINDS)
def fit(request):
    return KINDS[request.param](of.fit(FORMULA, ratings(), nagq=1, small_sample=False))


def row(fit, term):
    return fit.tidy().set_index("term").loc[term]


def test_a_latent_comparison_is_the_coefficient(fit):
    found = of.avg_comparisons(fit, variables="x", type="latent")
    for result in (found, found.hypothesis("b1 = 0")):
        figures = result.frame.select_dtypes(float).iloc[0]
        assert_allclose(figures, row(fit, "x")[figures.index].astype(float), rtol=1e-6)


def test_an_odds_ratio_is_its_exponential(fit):
    ratio, own = of.odds_ratios(fit).frame.iloc[0], row(fit, "x")
    assert_allclose(np.log(ratio[ENDS].astype(float)), own[ENDS].astype(float), rtol=1e-3)
    for name in {"p_value", "p_direction", "df"} & set(own.index):
        assert ratio[name] == pytest.approx(own[name], rel=1e-6, abs=0)


def test_errors_tests_and_covariances_agree(fit):
    assert_allclose(np.diag(fit.vcov) ** 0.5, fit.tidy()["std_error"])
    if fit.uncertainty.has_tests:
        assert_allclose(of.anova(fit).frame["p_value"][0], row(fit, "x")["p_value"], rtol=1e-6)


def test_the_icc_follows_from_the_sd(fit):
    icc, sd, error = fit.icc().iloc[0], row(fit, "Intercept | person"), np.pi**2 / 3
    if fit.uncertainty.draw_count or fit.uncertainty.variance_shapes():
        ends = sd[ENDS].to_numpy(float) ** 2
        assert_allclose(icc[ENDS].astype(float), ends / (ends + error), rtol=1e-3)
        return
    reach = stats.t.ppf([0.025, 0.975], sd["df"]) * 2 * sd["std_error"] / sd["estimate"]
    assert icc["df"] == pytest.approx(sd["df"])
    assert_allclose(
        icc[ENDS].astype(float), special.expit(np.log(sd["estimate"] ** 2 / error) + reach)
    )


def test_df_is_printed_only_where_it_is_finite(fit):
    finite = np.isfinite(row(fit, "x").get("df", np.inf)) or bool(fit.uncertainty.variance_shapes())
    for shown in (fit.summary().tables[0], of.avg_predictions(fit)):
        assert ("df" in shown.frame and "df" not in shown.hidden) == finite


def test_replicates_with_separation_are_infinite_everywhere():
    data = ratings().assign(rare=lambda d: 1 * (d.index < 4))
    data.loc[:3, "y"] = [4, 4, 4, 3]
    drawn = of.bootstrap(of.fit("y ~ x + rare", data), 100, seed=1, jobs=1)
    own, ratio = row(drawn, "rare"), of.odds_ratios(drawn).frame.iloc[1]
    latent = of.avg_comparisons(drawn, variables="rare", type="latent").frame.iloc[0]
    assert own["conf_high"] == latent["conf_high"] == ratio["conf_high"] == np.inf
    assert latent["std_error"] == pytest.approx(own["std_error"])
    assert ratio["std_error"] < 100
    assert ratio["p_value"] == pytest.approx(own["p_value"])
    chances = of.avg_comparisons(drawn, variables="rare").frame
    assert chances[ENDS].abs().le(1).all(axis=None)


def test_what_some_replicates_leave_undefined_has_no_interval():
    drawn = of.bootstrap(of.fit("y ~ x", ratings()), 40, seed=1, jobs=1)
    slope = of.avg_comparisons(drawn, type="latent")
    found = slope.hypothesis(f"log(b1 - {slope.frame['estimate'][0] - 0.01})").frame
    assert found["estimate"][0] == pytest.approx(np.log(0.01))
    assert found[["std_error", *ENDS]].isna().all(axis=None)
