"""The likelihood against arithmetic with 60 digits, far into the tails."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose
from scipy import special

from ordfit.core.likelihood import elementary
from ordfit.core.likelihood.cuts import Cuts
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.likelihood.thresholds import Thresholds

SHAPE = mp.mpf(0.5)
# Each link's lower and upper tail, so that the oracle never subtracts from one.
TAILS = {
    "logit": (lambda c: 1 / (1 + mp.exp(-c)), lambda c: 1 / (1 + mp.exp(c))),
    "probit": (mp.ncdf, lambda c: mp.ncdf(-c)),
    "cloglog": (lambda c: -mp.expm1(-mp.exp(c)), lambda c: mp.exp(-mp.exp(c))),
    "loglog": (lambda c: mp.exp(-mp.exp(-c)), lambda c: -mp.expm1(-mp.exp(-c))),
    "cauchit": (lambda c: mp.atan2(1, -c) / mp.pi, lambda c: mp.atan2(1, c) / mp.pi),
    "aranda-ordaz": (
        lambda c: -mp.expm1(-mp.log1p(SHAPE * mp.exp(c)) / SHAPE),
        lambda c: mp.exp(-mp.log1p(SHAPE * mp.exp(c)) / SHAPE),
    ),
    "log-gamma": (
        lambda c: mp.gammainc(4, 0, 4 * mp.exp(SHAPE * c), regularized=True),
        lambda c: mp.gammainc(4, 4 * mp.exp(SHAPE * c), mp.inf, regularized=True),
    ),
}


def log_chance(family, link, y, cuts):
    model = Model(FAMILIES[family], LINKS[link], Thresholds("flexible", 2))
    values = Cuts(np.array(cuts, dtype=float)[:, None], None, float(SHAPE))
    return row_terms(model, np.array([y], np.int32), np.ones(1), values, 0).log_p[0]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("low", [-900, -40, -9, -1.5, -0.2, 0, 2, 8, 30, 150])
def test_the_middle_of_three_categories(link, low):
    if link == "loglog" and low < -200:
        low = -150  # The log-probability itself would overflow.
    with mp.workdps(60):
        below, above = TAILS[link]
        a, b = mp.mpf(low), mp.mpf(low + 0.5)
        expected = {
            "cumulative": below(b) - below(a) if low < 0 else above(a) - above(b),
            "sequential": above(a) * below(b),
            "adjacent": 1 / (below(a) / above(a) + 1 + above(b) / below(b)),
        }
        for family, chance in expected.items():
            found = log_chance(family, link, 1, [low, low + 0.5])
            assert found == pytest.approx(float(mp.log(chance)), rel=1e-9, abs=1e-12)


def test_a_probit_tail_is_not_padded():
    assert log_chance("cumulative", "probit", 0, [-1e30, -9.0]) == pytest.approx(
        -43.628149, abs=1e-6
    )


@pytest.mark.parametrize("link", LINKS)
def test_quantiles_invert_the_link(link):
    shares = np.array([1e-9, 0.2, 0.5, 0.9])
    found = [
        log_chance("cumulative", link, 0, [-1e30, c]) for c in LINKS[link].quantile(shares, 0.5)
    ]
    assert_allclose(np.exp(found), shares, rtol=1e-6)


@njit
def elementary_at(x):
    return (
        elementary.exp(x),
        elementary.log(abs(x)),
        elementary.erfcx(abs(x)),
        elementary.exprel(x / 700),
    )


@given(st.floats(-699, 699).filter(lambda x: abs(x) > 1e-300))
def test_elementary_functions_have_nearly_all_digits(x):
    expected = np.exp(x), np.log(abs(x)), special.erfcx(abs(x)), special.exprel(x / 700)
    assert_allclose(elementary_at(x), expected, rtol=2e-14)


def test_a_category_that_is_ruled_out_leaves_the_adjacent_odds_of_the_others():
    """With the loglog link a cut at −50 has log-odds of −5e21."""
    assert_allclose(
        log_chance("adjacent", "loglog", 2, [-50.0, 0.3]), np.log(-np.expm1(-np.exp(-0.3)))
    )
