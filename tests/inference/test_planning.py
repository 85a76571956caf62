import numpy as np
import pytest
from ratings import ratings
from scipy import stats

import ordfit as of
from ordfit.inference.planning import resized


@pytest.mark.parametrize("test", ["wald", "lr"])
@pytest.mark.parametrize(("rest", "now", "size"), [("", 480, 300), (" + (1 | person)", 40, 25)])
def test_power_follows_the_standard_error(test, rest, now, size):
    fit = of.fit(f"y ~ x{rest}", ratings(effect=0.25), nagq=1)
    z = fit.tidy()["statistic"][3] * np.sqrt(size / now)
    row = of.power(fit, size, test=test, nsim=200, seed=1).frame.iloc[0]
    assert row["power"] == pytest.approx(stats.norm.cdf(z - 1.96), abs=3 * row["std_error"])
    wilson = stats.binomtest(round(200 * row["power"]), 200).proportion_ci(method="wilson")
    assert [row["conf_low"], row["conf_high"]] == pytest.approx(list(wilson))


@pytest.mark.parametrize(("people", "items"), [(10, 5), (100, 30)])
@pytest.mark.filterwarnings("ignore:.*boundary fit")
def test_a_resized_design_stays_crossed_and_balanced(people, items):
    rows = of.fit("y ~ x + group + (1 | person) + (1 | item)", ratings()).fitted_rows("test")
    rows = resized(rows, {0: people, 1: items}, np.random.default_rng(1))
    person, item = rows.random
    assert (person.levels, item.levels, len(rows)) == (people, items, people * items)
    assert len(set(zip(person.codes, item.codes, strict=True))) == len(rows)
    assert rows.location[1].mean() == 0.5


def test_a_continuous_response_has_power_too():
    data = ratings().assign(y=lambda d: d["y"] + np.random.default_rng(1).normal(size=len(d)))
    row = of.power(of.fit("y ~ x", data), 600, nsim=20, seed=1).frame.iloc[0]
    assert (row["failed"], row["power"] > 0.9) == (0, True)


def test_a_specified_model_without_an_effect_is_rejected_at_the_level():
    model = of.specify("y ~ x + (1 | id)", {"x": 0.0}, [-1, 1], sd={"id": 1.0})
    layout = {"id": 1, "x": [0, 1] * 4}
    row = of.power(model, 40, data=layout, alpha=0.2, nsim=200, seed=1).frame.iloc[0]
    assert row["conf_low"] < 0.2 < row["conf_high"]
    with pytest.raises(of.OrdfitError, match="layout of the study"):
        of.power(model, 40)


def test_bad_plans_are_refused(mixed):
    for bad, words in [
        ({"judges": 5}, "Did you mean 'judge'"),
        ([1], "at least 2"),
        (10**9, "rows"),
    ]:
        with pytest.raises(of.OrdfitError, match=words):
            of.power(mixed, bad)
