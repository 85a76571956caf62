import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ordfit as of


def figures(result, column="estimate"):
    return result.to_pandas()[column].to_numpy()


def test_settings_are_averaged_with_their_weights(plain, study):
    found = of.avg_predictions(plain, at={"age": {30: 3, 60: 1}, "g": "balanced"})
    each = [
        w * plain.predict(study.assign(age=a, g=g)).mean()
        for a, w in [(30, 3), (60, 1)]
        for g in "abc"
    ]
    assert figures(found) == pytest.approx(sum(each).to_numpy() / 12)
    assert "age at 30 (75%) and 60 (25%)" in found.note
    assert "x and d as observed" in found.note


def test_local_means_and_deciles(plain, study):
    local = study.assign(age=study.groupby("g").age.transform("mean"))
    found = of.avg_predictions(plain, by="g", at={"age": "local_mean"})
    assert figures(found) == pytest.approx(
        plain.predict(local).groupby(study.g).mean().to_numpy().ravel()
    )
    midpoints = study.age.quantile(np.arange(0.05, 1, 0.1)).tolist()
    named, listed = (of.avg_predictions(plain, at={"age": ages}) for ages in ("deciles", midpoints))
    assert figures(named) == pytest.approx(figures(listed))


def test_a_step_at_each_location(plain):
    apart = of.avg_comparisons(plain, variables={"age": 30}, at={"age": [20, 40]}, by="age")
    spans = of.avg_comparisons(plain, variables={"age": [[20, 50], [40, 70]]})
    assert figures(apart) == pytest.approx(figures(spans))
    assert apart.frame.age.unique().tolist() == [20, 40]


def test_default_contrasts_and_the_reference_level(plain, study):
    table = of.avg_comparisons(plain, type="mean").to_pandas()
    assert table.contrast.tolist() == ["+1", "b - a", "c - a", "+1", "1 - 0"]
    fit = of.fit("y ~ relevel(g, 'b')", study)
    assert of.avg_comparisons(fit, type="mean").frame.contrast.tolist() == ["a - b", "c - b"]


def test_odds_ratio_and_superiority(plain):
    grid = of.datagrid(plain)
    odds = of.comparisons(plain, grid, variables="d", type="exceedance", comparison="odds_ratio")
    own = of.odds_ratios(plain).to_pandas().set_index("term").loc["d"]
    for column in ("estimate", "conf_low", "p_value"):
        assert figures(odds, column) == pytest.approx(own[column])
    low, high = figures(of.avg_predictions(plain, variables={"g": ["a", "b"]})).reshape(2, -1)
    wins = np.tril(np.outer(high, low), -1).sum() + high @ low / 2
    found = of.avg_comparisons(plain, variables={"g": ["a", "b"]}, comparison="superiority")
    assert figures(found) == pytest.approx([wins])


def test_weights_equal_repeated_rows(study):
    data = study[:150].assign(n=1 + np.arange(150) % 3)
    fits = (
        of.fit("y ~ x + g", data, weights="n"),
        of.fit("y ~ x + g", data.loc[data.index.repeat(data.n)]),
    )
    for call in (
        lambda fit: of.avg_comparisons(fit, variables={"x": ["sd", "iqr", 1]}, by="d"),
        lambda fit: of.marginal_means(fit, "g"),
        of.standardized,
    ):
        pd.testing.assert_frame_equal(*(call(fit).to_pandas() for fit in fits), rtol=1e-5)


def test_pairs_and_hypotheses(plain):
    means = of.marginal_means(plain, "g", by="d", type="latent")
    raw = means.pairs("none").to_pandas()
    assert raw.contrast.tolist() == ["a - b", "a - c", "b - c"] * 2
    z = np.abs(raw.estimate / raw.std_error)
    tukey = stats.studentized_range.sf(z * np.sqrt(2), 3, np.inf)
    assert figures(means.pairs(), "p_value") == pytest.approx(tukey, abs=1e-9)
    assert figures(means.pairs("bonferroni"), "p_value") == pytest.approx(
        np.minimum(1, 3 * raw.p_value)
    )
    assert figures(means.pairs("holm"), "p_value").max() == pytest.approx(raw.p_value.max())
    tests = means.hypothesis(["b1 = b3", [1, 0, -1, 0, 0, 0], "log(exp(b1) / exp(b3))"])
    assert figures(tests, "std_error") == pytest.approx(raw.std_error[0])


def test_ideal_types(plain):
    types = of.datagrid(plain, {"young": {"age": 20, "g": "b"}, "old": {"age": 80, "g": "a"}})
    result = of.predictions(plain, types)
    assert set(result.pairs().frame.contrast) == {"young - old"}
    assert figures(result.pairs()) == pytest.approx(-plain.predict(types).diff().iloc[1].to_numpy())
    assert "(mean)" in result.note
    assert pickle.loads(pickle.dumps(result)).to_text() == result.to_text()


def test_summary_of_rows(plain):
    found = of.predictions(plain).describe().to_pandas()
    assert found.sd.to_numpy() == pytest.approx(plain.predict().std().to_numpy())


def test_an_empty_category_stays_without_an_interval(study):
    with pytest.warns(of.OrdfitWarning):
        fit = of.fit("y ~ x", study[study.y != 2], levels=[1, 2, 3, 4])
    table = of.avg_predictions(fit).to_pandas()
    assert table.estimate[1] == 0
    assert table.conf_low.isna().tolist() == [False, True, False, False]
    assert np.isnan(figures(of.avg_comparisons(fit, comparison="ratio"))[1])


def test_slopes_under_a_logarithm(study):
    data = study.assign(income=np.exp(3 * study.x))
    fit = of.fit("y ~ log(income)", data)
    found = figures(of.slopes(fit, type="latent"))
    assert found == pytest.approx((fit.coef.iloc[0] / data.income).to_numpy(), rel=1e-5)


def test_sentences_follow_the_direction(study):
    said = [
        of.odds_ratios(of.fit("y ~ x", study, reverse=r), latent="joy").note for r in (False, True)
    ]
    assert "higher rather than lower joy (towards 4)" in said[0]
    assert "(towards 1)" in said[1]
    assert "% lower" in said[1]
    assert "% lower" not in said[0]


def test_standardising_counts_the_random_effects(mixed, study):
    tidy = mixed.tidy().set_index("part").estimate
    (a, b), rho = tidy["sd"], tidy["corr"]
    groups = (a**2 + 2 * rho * a * b * study.x + (b * study.x) ** 2).mean()
    total = mixed.predict(type="latent", random="zero").var() + groups + np.pi**2 / 3
    result = of.standardized(mixed)
    assert figures(result, "std_y") == pytest.approx(mixed.coef.to_numpy() / np.sqrt(total))
    assert "for the same person" in of.odds_ratios(mixed).note


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda f: of.avg_predictions(f, tpye="mean"), "Did you mean 'type'"),
        (lambda f: of.avg_predictions(f, variables="agee"), "Did you mean 'age'"),
        (lambda f: of.avg_predictions(f, at={"g": "z"}), "no level 'z'"),
        (lambda f: of.avg_predictions(f, at={"g": "mean"}), "is a factor"),
        (lambda f: of.avg_predictions(f, at={"age": "local_mean"}), "by="),
        (lambda f: of.avg_predictions(f, categories={"top": [9]}), "not a category"),
        (lambda f: of.avg_predictions(f, level=95), "between 0 and 1"),
        (lambda f: of.avg_comparisons(f, variables={"age": [1, 2, 3]}), "give two"),
        (lambda f: of.avg_comparisons(f, type="latent", comparison="ratio"), "means nothing"),
        (lambda f: of.avg_slopes(f, variables="g"), "has no slope"),
        (lambda f: of.avg_predictions(f).hypothesis("open('x')"), "cannot be read"),
        (lambda f: of.avg_predictions(f).hypothesis("b9"), "b1 to b4"),
        (lambda f: of.avg_predictions(f, type="mean").pairs(), "no two rows"),
        (lambda f: of.predictions(f.coef), "takes a model"),
    ],
)
def test_bad_requests(plain, call, words):
    with pytest.raises(of.OrdfitError, match=words):
        call(plain)


def test_only_what_the_model_supports(study):
    with pytest.raises(of.OrdfitError, match="no single latent scale"):
        of.predictions(of.fit("y ~ x", study, family="adjacent"), type="latent")
    with pytest.raises(of.OrdfitError, match="not logit"):
        of.odds_ratios(of.fit("y ~ x", study, link="probit"))
    with pytest.raises(of.OrdfitError, match="no variance"):
        of.standardized(of.fit("y ~ x", study, link="cauchit"))


def test_marginal_means_of_two_factors_are_paired_in_the_order_of_emmeans():
    fit = of.fit("rating ~ temp + contact", of.example("wine"))
    pairs = of.marginal_means(fit, ["temp", "contact"], type="latent").pairs().to_pandas()
    assert pairs["contrast"][[0, 3]].tolist() == ["cold no - warm no", "warm no - cold yes"]
    assert pairs["estimate"][3] == pytest.approx(fit.coef["temp[warm]"] - fit.coef["contact[yes]"])


@pytest.mark.parametrize("rule", ["mean", "median"])
def test_one_rule_holds_numbers_at_their_centre_and_factors_at_their_mode(plain, study, rule):
    typical = {name: [study[name].agg(rule)] for name in ("x", "age", "d")} | {"g": ["a"]}
    expected = plain.predict(typical).iloc[0].tolist()
    assert of.avg_predictions(plain, at=rule).frame.estimate.tolist() == pytest.approx(expected)
    older = plain.predict(typical | {"age": [typical["age"][0] + 10]}).iloc[0]
    change = of.avg_comparisons(plain, variables={"age": 10}, at=rule).frame.estimate
    assert change.tolist() == pytest.approx((older - expected).tolist())
