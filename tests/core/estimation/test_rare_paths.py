"""The parts of the search that ordinary studies never reach."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from studies import numerical_jacobian, quiet_fit, ratings

import ordfit as of
from ordfit.core.estimation import fixed, mixed, optimiser, restarts, starts, verification
from ordfit.core.integration import integrators, laplace


def record(monkeypatch, owner, name):
    """The results of each call of a function, which otherwise runs as before."""
    original, results = getattr(owner, name), []

    def recorded(*args, **options):
        results.append(original(*args, **options))
        return results[-1]

    monkeypatch.setattr(owner, name, recorded)
    return results


def test_a_search_that_stops_at_a_false_zero_variance_leaves_it(monkeypatch):
    formula, data = "y ~ x + (1 | person)", ratings(people=130)
    wanted = of.fit(formula, data)
    # The gradient in Λ is zero at Λ = 0, so a search that starts there stays there.
    monkeypatch.setattr(mixed, "with_spread", lambda p, at, size: starts.with_spread(p, at, 0.0))
    monkeypatch.setattr(mixed, "normal_optimum", lambda problem: None)
    higher = record(monkeypatch, verification, "leave_saddle")
    found = of.fit(formula, data, nagq=wanted.nagq)
    assert any(higher)
    assert found.converged
    assert found.loglik == pytest.approx(wanted.loglik, abs=1e-6)


def heavy_tailed(seed):
    data = ratings(seed, people=30, items=3, sd=2.0)
    return partial(quiet_fit, "y ~ x + (1 | person)", data, link="cauchit")


def test_a_search_that_runs_into_a_pole_starts_again(monkeypatch):
    poles = record(monkeypatch, mixed, "at_pole")
    found = heavy_tailed(3)(nagq=1)
    assert (poles[0], poles[-1]) == (True, False)
    assert found.converged
    assert found.tidy()["std_error"].between(0.1, 2).all()


def test_a_fit_that_finds_only_poles_says_so():
    found = heavy_tailed(0)(nagq=1)
    assert not found.converged
    assert any("not at a verified maximum" in caution for caution in found.cautions)
    assert found.tidy()["std_error"].isna().all()


def test_a_search_that_stops_short_says_how_far_off_it_may_be(monkeypatch):
    wanted = of.fit("y ~ x + f", ratings()).tidy()
    monkeypatch.setattr(fixed, "maximise", partial(optimiser.maximise, most=1))
    with pytest.warns(of.OrdfitWarning, match="may still be off by"):
        found = of.fit("y ~ x + f", ratings())
    off = (found.tidy()["estimate"] - wanted["estimate"]).abs() / wanted["std_error"]
    assert not found.converged
    assert found.diagnosis.distance / 4 < off.max() < 1.5 * found.diagnosis.distance


def test_the_cap_on_nodes_is_named(monkeypatch):
    monkeypatch.setitem(integrators._NODES, 1, (2, 3))
    with pytest.warns(of.OrdfitWarning, match="cap of 3 nodes"):
        found = of.fit("y ~ x + (1 | person)", ratings(people=120, items=3, categories=2, sd=3.0))
    assert found.nagq == 3


def test_a_pilot_fit_shortens_a_large_one_and_changes_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.integers(-3, 4, 60_000)
    data = pd.DataFrame({"x": x, "y": np.searchsorted([-1, 0, 2], x + rng.logistic(size=len(x)))})
    pilots = record(monkeypatch, fixed, "_pilot_optimum")
    large = of.fit("y ~ x", data)
    table = of.fit("y ~ x", data.value_counts().reset_index(), weights="count")
    assert [pilot is None for pilot in pilots] == [False, True]
    assert large.diagnosis.iterations < table.diagnosis.iterations
    pd.testing.assert_frame_equal(large.tidy(), table.tidy(), rtol=1e-5)


def test_many_sorted_rows_give_the_fit_of_their_table():
    """Blocks of rows then differ in their means, and no sample of rows has the last answer."""
    rng, count = np.random.default_rng(1), 300_000
    x, arm = np.sort(rng.integers(2000, 2020, count)), np.sort(rng.choice(list("abc"), count))
    y = np.searchsorted([-1, 1], (x - 2010) / 5 + (arm == "b") + rng.logistic(size=count))
    y[1] = 3
    data = pd.DataFrame({"x": x, "twice": 2.0 * x, "arm": arm, "y": y})
    large = quiet_fit("y ~ x + arm + twice", data)
    table = quiet_fit("y ~ x + arm + twice", data.value_counts().reset_index(), weights="count")
    assert np.isnan(large.tidy().set_index("term").loc["twice", "estimate"])
    pd.testing.assert_frame_equal(large.tidy(), table.tidy(), rtol=1e-5)


def test_robust_errors_with_a_fitted_link_are_the_numerical_sandwich():
    data = ratings(people=150)
    found = of.fit("y ~ x", data, link="aranda-ordaz", robust=True)

    def log_p(parameters):
        *cuts, slope, shape = parameters
        c = np.array(cuts)[:, None] - slope * data["x"].to_numpy()
        below = 1 - (1 + shape * np.exp(c)) ** (-1 / shape)
        shares = np.diff(below, axis=0, prepend=0, append=1)
        return np.log(shares[data["y"] - 1, np.arange(len(data))])

    at = found.tidy()["estimate"].to_numpy()
    scores = numerical_jacobian(log_p, at)
    hessian = numerical_jacobian(lambda p: numerical_jacobian(log_p, p).sum(axis=0), at, 1e-4)
    influence = scores @ np.linalg.inv(hessian)
    wanted = np.sqrt(len(data) * influence.var(axis=0, ddof=1))
    assert found.tidy()["std_error"].to_numpy() == pytest.approx(wanted, rel=2e-3)


def test_a_propagated_fit_has_group_effects_where_no_mode_is_found(monkeypatch):
    formula, data = "y ~ x + (1 | person) + (1 | item)", ratings(3)
    wanted, find = quiet_fit(formula, data), laplace.find_mode
    monkeypatch.setattr(
        laplace,
        "find_mode",
        lambda *a: None if a[-1] == 1e-7 and isinstance(a[-2], np.ndarray) else find(*a),
    )
    found = quiet_fit(formula, data).ranef()
    gaps = abs(found["estimate"] - wanted.ranef()["estimate"])
    assert 0 < gaps.max() < 0.3 * found["std_error"].max()


def test_restarts_that_are_cut_short_lose_no_optimum(monkeypatch):
    def optima():
        for seed in range(30):
            rng = np.random.default_rng(seed)
            x = rng.normal(size=40)
            y = np.digitize(3 * x + rng.logistic(size=40), [-1, 1])
            x[:2] += rng.normal(0, 15)
            found = quiet_fit("y ~ x", {"y": y, "x": x}, link="cauchit")
            yield found.loglik, "other_optimum" in [caution.code for caution in found.cautions]

    quick = np.array(list(optima()))
    monkeypatch.setattr(fixed, "_ROUGH", fixed.TOLERANCE)
    assert quick[:, 1].sum() >= 3
    np.testing.assert_allclose(quick, list(optima()), atol=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_a_mixed_fit_is_never_below_the_fit_without_its_effects(seed):
    data = ratings(seed, people=15, items=3).assign(
        y=lambda frame: frame["y"] > frame["y"].median()
    )
    plain, found = (
        quiet_fit(f"y ~ x + f{more}", data, scale="~ x") for more in ("", " + (1 | person)")
    )
    assert found.loglik > plain.loglik - 0.01


def test_optima_that_an_unverified_integral_ranks_are_no_convergence(monkeypatch):
    monkeypatch.setitem(integrators._NODES, 1, (2, 3))
    monkeypatch.setattr(restarts, "best_optimum", lambda first, *_: (first, first.point.value - 1))
    found = quiet_fit("y ~ x + (1 | person)", ratings(people=30, items=3, sd=4.0))
    assert not found.converged
    assert {"not_converged", "node_cap"} <= {caution.code for caution in found.cautions}
