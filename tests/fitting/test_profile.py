import numpy as np
import pytest
from ratings import ratings
from scipy import optimize, stats

import ordfit as of
from ordfit.core.integration.choice import find_structure
from ordfit.core.integration.laplace import LaplaceLikelihood

CRITICAL = stats.chi2.ppf(0.95, 1)


@pytest.mark.parametrize(
    ("rest", "options"),
    [
        ("", {}),
        ("", {"scale": "~ group", "link": "probit"}),
        ("", {"nominal": "~ group", "family": "sequential"}),
        ("", {"link": "log-gamma"}),
        (" + (1 | person)", {"nagq": 7}),
    ],
)
def test_a_slope_held_at_its_limit_loses_the_critical_deviance(rest, options):
    data = ratings().eval("x = 50 * x + 100")
    fit = of.fit(f"y ~ x + kind{rest}", data, small_sample=False, **options)
    for limit in fit.tidy("profile").set_index("term").loc["x", ["conf_low", "conf_high"]]:
        held = data.assign(o=limit * data["x"])
        null = of.fit(f"y ~ kind + offset(o){rest}", held, **options)
        assert 2 * (fit.loglik - null.loglik) == pytest.approx(CRITICAL, abs=2e-3)


def test_a_continuous_response_is_profiled():
    data = ratings().assign(y=lambda d: d["y"] + np.random.default_rng(1).normal(size=len(d)))
    fit = of.fit("y ~ x + kind", data)
    held = data.assign(o=fit.tidy("profile")["conf_high"][0] * data["x"])
    deviance = 2 * (fit.loglik - of.fit("y ~ kind + offset(o)", held).loglik)
    assert deviance == pytest.approx(CRITICAL, abs=2e-3)


def test_sds_and_a_correlation_agree_with_direct_optimisation():
    data = ratings(effect=np.random.default_rng(2).normal(0.5, 1, 40).repeat(12))
    fit = of.fit("y ~ x + (1 + x | person)", data, nagq=1, small_sample=False)
    rows, tidy = fit.fitted_rows("test"), fit.tidy("profile")
    laplace = LaplaceLikelihood(fit.form.model, rows, find_structure(rows.random))

    def deviance(rest, place, value):
        *fixed, first, second, rho = np.insert(rest, place, value)
        factor = [first, 0, second * rho, second * np.sqrt(1 - min(rho**2, 1))]
        point = laplace.at(np.array([*fixed, *factor]))
        return 1e6 if point is None else 2 * (fit.loglik - point.value)

    for place, end in [(4, "conf_low"), (5, "conf_high"), (6, "conf_low")]:
        start = np.delete(tidy["estimate"], place)
        best = optimize.minimize(deviance, start, (place, tidy[end][place]), "SLSQP")
        assert best.fun == pytest.approx(CRITICAL, abs=0.01)


@pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")
@pytest.mark.parametrize("seed", range(6))
def test_a_variance_near_zero_has_an_interval_from_zero(seed):
    fit = of.fit("y ~ x + (1 | item)", ratings(seed, sd=0))
    sd = fit.tidy("profile").iloc[-1]
    assert sd["conf_low"] == pytest.approx(0, abs=1e-6)
    assert sd["estimate"] < sd["conf_high"] < 1


@pytest.mark.filterwarnings("ignore:.*boundary fit")
@pytest.mark.parametrize("seed", [3, 11, 27])
def test_a_correlation_is_free_if_an_sd_may_be_zero(seed):
    fit = of.fit(
        "y ~ x + (1 + x | person)", ratings(seed, people=15, items=8), nagq=1, small_sample=False
    )
    slope, correlation = fit.tidy("profile")[["conf_low", "conf_high"]].to_numpy()[-2:]
    assert (slope[0], *correlation) == pytest.approx((0, -1, 1), abs=1e-6)


@pytest.mark.parametrize("options", [{"cluster": "person"}, {"firth": True}])
def test_profiles_are_refused_without_a_true_maximum_likelihood(options):
    with pytest.raises(of.OrdfitError, match="profile likelihood"):
        of.fit("y ~ x", ratings(), **options).tidy("profile")
