"""A pooled fit uses every imputation in every verb and check, in whatever order they come."""

import numpy as np
import pandas as pd
import pytest
from ratings import ratings
from scipy import stats

import ordfit as of

CALLS = {
    "tidy": lambda f: f.tidy(),
    "by": lambda f: of.avg_predictions(f, by="kind", type="mean"),
    "rows": lambda f: of.predictions(f, type="mean"),
    "own": lambda f: of.avg_slopes(f, by="person", type="mean", random="fitted"),
    "sd": lambda f: of.avg_comparisons(f, variables={"x": "sd"}, comparison="ratio"),
    "means": lambda f: of.marginal_means(f, "kind").pairs(),
    "standardized": of.standardized,
    "predict": lambda f: f.predict(),
    "residuals": lambda f: f.residuals(seed=1).to_frame(),
    "anova": of.anova,
    "drop1": of.drop1,
    "nominal_test": lambda f: of.nominal_test(f, "x"),
    "scale_test": lambda f: of.scale_test(f, "x"),
    "style_test": of.style_test,
    "brant": of.brant,
    "dichotomized": of.dichotomized,
    "observed_expected": lambda f: of.observed_expected(f, "x", nsim=20),
    "r_squared": of.r_squared,
    "collinearity": of.collinearity,
    "compare_linear": of.compare_linear,
}


def imputations():
    data = ratings()
    for seed in range(3):
        guesses = np.random.default_rng(seed).normal(seed / 2, 1, len(data))
        yield data.assign(x=data["x"].where(data.index % 4 > 0, guesses))


@pytest.fixture(scope="module")
def fits():
    return [of.fit("y ~ x + kind + (1 | person)", data, nagq=1) for data in imputations()]


@pytest.fixture(scope="module")
def versions(fits, tmp_path_factory):
    path = tmp_path_factory.mktemp("pooled") / "fit.json"
    of.pool(fits[::-1]).save(path, data=True)
    return of.pool(fits), of.load(path)


def frame(result):
    return result if isinstance(result, pd.DataFrame) else result.frame


@pytest.mark.parametrize("call", CALLS)
def test_neither_order_nor_saving_changes_a_result(versions, call):
    one, other = (frame(CALLS[call](fit)) for fit in versions)
    pd.testing.assert_frame_equal(one, other, check_categorical=False)
    assert one.select_dtypes(float).notna().any().all()


@pytest.mark.parametrize("call", ["by", "rows", "own"])
def test_verbs_follow_barnard_and_rubin(fits, call):
    each = [CALLS[call](fit).frame for fit in fits]
    estimates, errors, df = (
        np.array([f[c] for f in each]) for c in ("estimate", "std_error", "df")
    )
    between = 4 / 3 * estimates.var(axis=0, ddof=1)
    total, complete = (errors**2).mean(axis=0) + between, stats.hmean(df)
    observed = (1 - 2 / (complete + 3)) * complete * (1 - between / total)
    pooled = CALLS[call](of.pool(fits)).frame
    assert np.allclose(pooled["estimate"], estimates.mean(axis=0))
    assert np.allclose(pooled["std_error"], np.sqrt(total))
    assert np.allclose(1 / pooled["df"], (between / total) ** 2 / 2 + 1 / observed)


def test_checks_combine_the_imputations_own(fits):
    pooled = of.pool(fits)
    for call, column in [
        (of.r_squared, "estimate"),
        (of.collinearity, "vif"),
        (of.dichotomized, "estimate"),
        (of.compare_linear, "linear_estimate"),
        (lambda f: of.observed_expected(f, "kind", nsim=0), "expected"),
    ]:
        mean = np.mean([call(fit).frame[column] for fit in fits], axis=0)
        assert np.allclose(call(pooled).frame[column], mean)


@pytest.mark.filterwarnings("ignore:All the fits are the same")
def test_pooled_ratios_are_those_of_the_stacked_rows():
    each = list(imputations())
    small, large = ([of.fit(formula, d) for d in each] for formula in ("y ~ kind", "y ~ x + kind"))
    own = np.mean([2 * (b.loglik - a.loglik) for a, b in zip(small, large, strict=True)])
    whole = of.drop1(of.fit("y ~ x + kind", pd.concat(each)), "x").frame["statistic"][0] / 3
    increase = 2 * (own - whole)
    p = stats.f.sf(whole / (1 + increase), 1, 2 * (1 + 1 / increase) ** 2)
    assert of.drop1(of.pool(large), "x").frame["p_value"][0] == pytest.approx(p, rel=1e-3)
    compared = of.anova(of.pool(large), of.pool(small)).frame
    assert compared["p_value"][1] == pytest.approx(p, rel=1e-3)
    with pytest.raises(of.OrdfitError, match="same imputations"):
        of.anova(of.pool(large), of.pool(small[:2]))


def test_a_file_without_rows_pools_the_groups_own_effects(fits, tmp_path):
    pooled, rows = of.pool(fits), ratings().head(30)
    pooled.save(tmp_path / "fit.json")
    both = pooled, of.load(tmp_path / "fit.json")
    one, other = (of.predictions(f, rows, type="mean", random="fitted").frame for f in both)
    assert np.allclose(one["estimate"], other["estimate"])
    assert np.allclose(one["std_error"], other["std_error"], rtol=0.1)
    pooled.save(tmp_path / "fit.json", group_labels=False)
    pd.testing.assert_frame_equal(of.load(tmp_path / "fit.json").tidy(), pooled.tidy())


def test_what_the_imputations_do_not_share_is_refused(fits):
    with pytest.raises(of.OrdfitError, match="differ between the imputations"):
        of.avg_predictions(of.pool(fits), by="x")
    uneven = of.pool(of.fit("y ~ x", d.iloc[k:]) for k, d in enumerate(imputations()))
    assert of.avg_slopes(uneven).frame["std_error"].notna().all()
    with pytest.raises(of.OrdfitError, match="different rows"):
        uneven.predict()


def test_the_report_runs_every_check(fits, tmp_path):
    page = of.report(of.pool(fits), tmp_path / "report.html").read_text()
    assert "rule D4" in page
    assert "Not checked. " not in page
    assert "do not hold for these" not in page
