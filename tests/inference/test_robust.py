import numpy as np
import pytest
from ratings import as_counts, ratings
from scipy import special
from studies import numerical_jacobian

import ordfit as of


def row_logliks(data, parameters, shift=0.0):
    cuts = np.r_[-np.inf, parameters[:3], np.inf]
    eta, y = parameters[3] * data["x"].to_numpy() + shift, data["y"].to_numpy()
    return np.log(special.expit(cuts[y] - eta) - special.expit(cuts[y - 1] - eta))


def by_hand(unit_logliks, parameters, strata):
    scores = numerical_jacobian(unit_logliks, parameters)
    hessian = numerical_jacobian(
        lambda p: numerical_jacobian(unit_logliks, p).sum(axis=0), parameters, 1e-3
    )
    meat = sum((strata == s).sum() * np.cov(scores[strata == s].T) for s in set(strata))
    return np.linalg.inv(hessian) @ meat @ np.linalg.inv(hessian)


@pytest.mark.filterwarnings("ignore:With only 9")
def test_clustered_errors_match_r(r, uneven):
    fit = of.fit("rating ~ temp + contact", uneven, cluster="judge", small_sample=False)
    assert fit.vcov.to_numpy() == pytest.approx(np.array(r["clustered"]), rel=1e-4)


def test_a_survey_design_matches_numerical_scores():
    data = ratings().eval("stratum = person // 10").eval("psu = person % 10")
    data["w"] = np.random.default_rng(1).uniform(10, 90, len(data))
    fit = of.fit("y ~ x", data, sampling_weights="w", strata="stratum", cluster="psu")

    def totals(parameters):
        return np.bincount(data["person"], data["w"] * row_logliks(data, parameters))

    expected = by_hand(totals, fit.parameters.copy(), np.arange(40) // 10)
    assert fit.vcov.to_numpy() == pytest.approx(expected, rel=1e-3, abs=1e-6)


def test_a_mixed_model_matches_numerical_scores():
    data = ratings()
    fit = of.fit("y ~ x + (1 | person)", data, robust=True, nagq=25, small_sample=False)
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)

    def totals(p):
        each = [np.bincount(data["person"], row_logliks(data, p, p[4] * u)) for u in nodes]
        return np.log(weights @ np.exp(each))

    expected = by_hand(totals, fit.tidy()["estimate"].to_numpy(), np.zeros(40))
    assert fit.vcov.to_numpy() == pytest.approx(expected, rel=5e-3, abs=1e-5)


def test_frequencies_count_as_separate_units():
    data = ratings()
    counted = of.fit("y ~ kind", as_counts(data, ["y", "kind"]), weights="n", robust=True)
    assert np.allclose(counted.vcov, of.fit("y ~ kind", data, robust=True).vcov)


@pytest.mark.parametrize(
    "test", [of.drop1, of.nominal_test, of.scale_test, of.aic_table, lambda f: of.anova(f, f)]
)
def test_likelihood_tests_are_refused(test):
    with pytest.raises(of.OrdfitError, match="not valid with sampling weights"):
        test(of.fit("y ~ x", ratings(), cluster="person"))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + (1 | person)", {"cluster": "item"}, "contain every grouping factor"),
        ("y ~ x", {"cluster": "person", "strata": "person"}, "only one cluster"),
    ],
)
def test_impossible_designs_are_refused(formula, options, words):
    with pytest.raises(of.OrdfitError, match=words):
        of.fit(formula, ratings(), **options)
