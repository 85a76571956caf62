from dataclasses import replace

import numpy as np
import pytest
from ratings import ratings
from scipy import stats

import ordfit as of


def imputations(**options):
    data = ratings(**options)
    for seed in range(4):
        guesses = np.random.default_rng(seed).normal(seed, 1, len(data))
        yield data.assign(x=data["x"].where(data.index % 9 > 0, guesses))


def test_rubins_rules():
    fits = [of.fit("y ~ x + kind + (1 | person)", d, small_sample=False) for d in imputations()]
    pooled = of.pool(fits)
    estimates, errors = (np.array([f.tidy()[c] for f in fits]) for c in ("estimate", "std_error"))
    between = 1.25 * estimates.var(axis=0, ddof=1)
    total = (errors**2).mean(axis=0) + between
    df, tidy = 3 * (total / between) ** 2, pooled.tidy()
    assert np.allclose(tidy[["estimate", "std_error", "df"]].T, [estimates.mean(0), total**0.5, df])
    x = tidy.iloc[3]
    assert x["conf_high"] == pytest.approx(stats.t.ppf(0.975, df[3], x["estimate"], x["std_error"]))
    assert x["p_value"] == pytest.approx(2 * stats.t.sf(x["statistic"], df[3]))
    assert of.anova(pooled).frame["p_value"][0] == pytest.approx(x["p_value"])
    assert "4 imputations" in pooled.summary()


def test_the_rotation_of_a_factor_does_not_matter():
    slopes = np.random.default_rng(2).normal(0.5, 1, 40).repeat(12)
    fits = [of.fit("y ~ x + (1 + x | person)", d, nagq=1) for d in imputations(effect=slopes)]
    turn = np.eye(8)
    turn[4:, 4:] = np.kron(np.eye(2), [[-0.6, 0.8], [0.8, 0.6]])
    known = fits[0].uncertainty
    turned = replace(
        fits[0],
        parameters=turn @ fits[0].parameters,
        uncertainty=replace(known, root=turn @ known.root),
    )
    figures = ["estimate", "std_error"]
    assert np.allclose(of.pool(turned, *fits[1:]).tidy()[figures], of.pool(fits).tidy()[figures])


def test_transforms_are_those_of_the_imputation_in_the_middle():
    scaled, raw = (of.pool(of.fit(f"y ~ {x}", d) for d in imputations()) for x in ("scale(x)", "x"))
    middle = sorted(imputations(), key=lambda data: of.fit("y ~ x", data).loglik)[2]
    assert scaled.coef.iloc[0] == pytest.approx(raw.coef["x"] * middle["x"].std())


def test_fits_that_do_not_match_are_refused(plain):
    data = ratings()
    for other, words in [("y < 4", "chosen categories"), ("kind != 'a'", "factor levels")]:
        with pytest.raises(of.OrdfitError, match=words):
            of.pool(of.fit("y ~ kind", data), of.fit("y ~ kind", data.query(other)))
    with pytest.raises(of.OrdfitError, match="two or more"):
        of.pool(plain)
