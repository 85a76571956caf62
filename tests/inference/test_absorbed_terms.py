import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import ordfit as of

pytestmark = pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")


def study(seed=0):
    """Twelve people, each in one arm and of one age. The seed only names them."""
    rng, person = np.random.default_rng(1), np.arange(600) % 12
    x = rng.normal(size=600)
    latent = x + rng.normal(size=12)[person] + rng.logistic(size=600)
    names = np.random.default_rng(seed).permutation(list("abcdefghijkl"))
    columns = {"person": names[person], "arm": np.where(person % 2, "new", "old"), "x": x}
    return pd.DataFrame(columns).assign(age=20 + person**2, y=np.digitize(latent, [-1, 0, 1]))


@pytest.mark.parametrize("kind", [2, 3])
@pytest.mark.parametrize(
    "formula", ["arm + person", "person + arm", "age + person", "arm*x + person"]
)
def test_wald_tests_have_the_df_of_likelihood_ratios_under_any_names(formula, kind):
    fits = [of.fit(f"y ~ {formula} + x", study(seed)) for seed in range(3)]
    first, *others = (of.anova(fit, type=kind).to_pandas().set_index("term") for fit in fits)
    for other in others:
        pd.testing.assert_frame_equal(first, other, rtol=1e-4)
    absorbed = first.loc["age" if "age" in formula else "arm"]
    assert (absorbed["df"], np.isnan(absorbed["p_value"])) == (0, True)
    ratios = of.drop1(fits[0]).to_pandas().set_index("term")
    assert first["df"][ratios.index].tolist() == ratios["df"].tolist()


@pytest.mark.parametrize("outer", ["arm", "age"])
def test_the_inner_factor_is_tested_on_the_contrasts_that_are_left(outer):
    data = study()
    alone, people = of.fit("y ~ person + x", data), data.groupby("person")[outer].first()
    trait = (people == "old" if outer == "arm" else people).to_numpy(float)
    contrasts, names = linalg.null_space([trait[1:] - trait[0]]).T, alone.coef.index[:-1]
    values = contrasts @ alone.coef[names]
    covariance = contrasts @ alone.vcov.loc[names, names].to_numpy() @ contrasts.T
    found = of.anova(of.fit(f"y ~ {outer} + person + x", data)).frame["statistic"][1]
    assert found == pytest.approx(values @ np.linalg.solve(covariance, values), rel=1e-5)


def test_an_absorbed_coefficient_is_shown_nowhere(tmp_path):
    fit = of.fit("y ~ arm + person + x", study())
    fit.save(tmp_path / "fit.json")
    drawn = of.bootstrap(fit, 20, seed=1, jobs=1)
    for each in (fit, of.load(tmp_path / "fit.json"), drawn, of.pool(fit, fit)):
        assert each.tidy().set_index("term").loc["arm[old]"].iloc[1:].isna().all()
        assert of.anova(each).frame["p_value"].isna().tolist() == [True, False, False]
    for verb in (of.odds_ratios, of.standardized, of.compare_linear):
        assert np.isnan(verb(fit).frame["estimate"][0])
    assert np.isnan(of.brant(fit).frame["p_value"][1])
    assert fit.coef["x"] == pytest.approx(of.fit("y ~ person + x", study()).coef["x"])
    assert "cannot tell arm[old]" in " ".join(fit.cautions)


def test_a_term_that_is_dropped_whole_leaves_the_smaller_model():
    data = study().assign(total=lambda d: d.x + d.age)
    whole, smaller = of.fit("y ~ x + age + total", data), of.fit("y ~ x + age", data)
    assert whole.coef[:2].tolist() == pytest.approx(smaller.coef.tolist())
