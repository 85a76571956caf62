from dataclasses import replace

import numpy as np
import pytest
from ratings import ratings

import ordfit as of
from ordfit.inference import refits


def short_of_the_maximum(found):
    return replace(found, diagnosis=replace(found.diagnosis, converged=False, distance=3.0))


@pytest.fixture
def failing(monkeypatch):
    estimate = refits.estimate
    monkeypatch.setattr(refits, "estimate", lambda *a, **k: short_of_the_maximum(estimate(*a, **k)))


@pytest.mark.parametrize("size", [30, 1e6, 1e25])
def test_a_start_far_from_the_data_ends_at_the_maximum(size):
    fit = of.fit("y ~ x + kind", ratings(), scale="~ x")
    setup = refits.Setup.of(fit, fit.fitted_rows("A test"))
    start = np.where(np.arange(len(setup.start)) < len(setup.start) - 1, size, 1) * setup.start
    assert setup._replace(start=start).fit().loglik == pytest.approx(fit.loglik)


@pytest.mark.parametrize("test", [of.drop1, of.nominal_test, of.scale_test])
def test_a_failed_refit_gives_no_figure(failing, test):
    frame = test(of.fit("y ~ x + kind", ratings())).frame
    assert frame[["statistic", "p_value", "loglik", "aic"]].isna().all(axis=None)
    assert set(frame["remark"]) == {"no convergence"}


def test_what_cannot_do_without_a_refit_is_refused(failing):
    fit = of.fit("y ~ x", ratings())
    mixed = [of.fit(f"y ~ {x} + (1 | person)", ratings(), nagq=n) for x, n in (("1", 1), ("x", 5))]
    for call, given in (
        (of.brant, fit),
        (of.brant, mixed[1]),
        (of.r_squared, fit),
        (of.anova, mixed),
    ):
        with pytest.raises(of.OrdfitError, match="did not converge"):
            call(given)
    assert set(of.dichotomized(fit).frame["cut"]) == {"all"}


def test_an_unverified_fit_is_tested_against_nothing():
    small, large = of.fit("y ~ x", ratings()), of.fit("y ~ x + kind", ratings())
    assert of.anova(short_of_the_maximum(small), large).frame["p_value"].isna().all()
    assert of.drop1(short_of_the_maximum(large)).frame["p_value"].isna().all()
