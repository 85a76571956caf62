import numpy as np
import pandas as pd
import pytest

import ordfit as of
from ordfit.formulas.subset import chosen_rows

FRAME = pd.DataFrame(
    {
        "age": [10, 20, np.nan, 40, np.nan],
        "wave": ["a", "b", "b", None, "a"],
        "is in": [1, 0, 1, np.nan, 0],
    }
)


@pytest.mark.parametrize(
    ("subset", "rows"),
    [
        ("age >= 18 & wave == 'b'", [1]),
        ("age >= 18 | wave == 'b'", [1, 2, 3]),
        ("!(age >= 18)", [0]),
        ("!(age >= 18 & wave == 'b')", [0, 4]),
        ("!(wave %in% c('a'))", [1, 2, 3]),
        ("!is.na(age) & age > mean(age)", [3]),
        ("is in", [0, 2]),
        ("!`is in`", [1, 4]),
        (FRAME["age"] > 15, [1, 3]),
        (pd.array([True, None, False, True, False]), [0, 3]),
    ],
)
def test_missing_values_count_as_in_r(subset, rows):
    assert np.flatnonzero(chosen_rows(FRAME, subset)).tolist() == rows


@pytest.mark.parametrize(
    ("subset", "words"),
    [
        ("age > 99", "none of the 5 rows"),
        ("age", "true or false"),
        ("wave", "true or false"),
        ([0, 1, 2, 3, 4], "true or false"),
        ([True, False], "has 2 values"),
        ("18 <= age < 65", "two comparisons"),
        ("age > 1 and age < 9", "with &, | and !"),
        ("lg(age) > 1", "cannot call lg"),
        ("TRUE", "uses no column"),
        ("agee > 1", "Did you mean 'age'"),
        ("wave == 'c'", "is never 'c'"),
    ],
)
def test_what_is_no_condition_is_refused(subset, words):
    with pytest.raises(of.OrdfitError, match=words):
        chosen_rows(FRAME, subset)


@pytest.mark.parametrize("options", [{}, {"cluster": "stratum"}])
def test_outside_a_survey_it_is_the_fit_of_those_rows(households, options):
    households.loc[households["area"] == "c", "x"] = np.nan
    formula, kept = "y ~ scale(x) + area", households.query("area != 'c' and stratum > 1")
    fit = of.fit(formula, households, subset="area != 'c' & stratum > 1", **options)
    pd.testing.assert_frame_equal(fit.tidy(), of.fit(formula, kept, **options).tidy())
    assert dict(fit.summary().facts)["Dropped rows"] == f"{352 - len(kept)} outside the subset"


def test_a_posterior_takes_a_subset(households):
    pytest.importorskip("nutpie")
    options = {"draws": 400, "chains": 2, "seed": 1}
    fit = of.bayes("y ~ x", households, subset="age >= 18", **options)
    assert fit.coef.equals(of.bayes("y ~ x", households.query("age >= 18"), **options).coef)
