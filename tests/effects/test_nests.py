import numpy as np
import pandas as pd
import pytest

import ordfit as of

pytestmark = pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")
GENOTYPE, WITHIN = np.array([0, 0, 1, 1, 1, 2]), np.array([0, 1, 0, 1, 2, 0])


@pytest.fixture(scope="module")
def mice():
    rng = np.random.default_rng(1)
    strain, sex = rng.integers(0, 6, 900), rng.choice(["f", "m"], 900)
    y = np.digitize(0.3 * strain + (sex == "m") + rng.logistic(size=900), [0, 1, 2])
    codes = {"strain": strain, "genotype": GENOTYPE[strain], "line": WITHIN[strain]}
    labels = {name: [f"{name[0]}{k}" for k in own] for name, own in codes.items()}
    return pd.DataFrame(labels).assign(sex=sex, y=y)


def means(fit, variables, **options):
    return of.marginal_means(fit, variables, type="mean", **options)


@pytest.mark.parametrize(
    "nest",
    ["genotype/strain", "genotype + strain", "strain + genotype", "genotype + genotype:line"],
)
def test_means_are_those_of_the_strains_that_exist(mice, nest):
    fit, plain = of.fit(f"y ~ {nest} + sex", mice), of.fit("y ~ strain + sex", mice)
    weights = (np.arange(3)[:, None] == GENOTYPE) / np.bincount(GENOTYPE)[:, None]
    expected = means(plain, "strain").hypothesis(weights.tolist()).frame
    found = means(fit, "genotype")
    for column in ("estimate", "std_error"):
        assert found.frame[column].tolist() == pytest.approx(expected[column].tolist(), rel=1e-4)
    assert "within genotype" in found.note
    cells = means(plain, "strain", by="sex").frame["estimate"].to_numpy().reshape(6, 2)
    both = means(fit, "genotype", by="sex")
    assert both.frame["estimate"].tolist() == pytest.approx((weights @ cells).ravel())
    assert both.pairs().frame["contrast"].tolist() == ["g0 - g1", "g0 - g2", "g1 - g2"] * 2
    assert means(fit, "sex").frame["estimate"].tolist() == pytest.approx((weights @ cells).mean(0))
    inner = means(fit, "line" if "line" in nest else "strain").frame["estimate"]
    assert inner.tolist() == pytest.approx(cells.mean(axis=1))


def test_at_chooses_among_the_nested_levels(mice):
    fit = of.fit("y ~ genotype/strain", mice)
    each = means(fit, "strain").frame["estimate"]
    found = means(fit, "genotype", at={"strain": {"s0": 1, "s1": 3, "s2": 1}}).frame["estimate"]
    assert found.tolist() == pytest.approx([(each[0] + 3 * each[1]) / 4, each[2]])
    with pytest.raises(of.OrdfitError, match="do not occur together"):
        means(fit, {"genotype": "g0"}, at={"strain": "s5"})
