import numpy as np
import pandas as pd
import pytest

import ordfit as of
from ordfit.data.precision import as_typed
from ordfit.formulas import build_design


@pytest.fixture
def data():
    rng, dose = np.random.default_rng(1), np.tile([0, 0.1, 0.3, 0.7, 1.1], 40)
    return pd.DataFrame({"dose": dose, "y": np.digitize(dose + rng.logistic(size=200), [0, 1])})


@pytest.mark.parametrize("kind", [np.float32, np.float16])
def test_short_floats_become_what_they_print_as(kind):
    rng = np.random.default_rng(2)
    numbers = rng.normal(size=40_000) * 10.0 ** rng.integers(-3, 4, 40_000)
    limits = np.finfo(kind)
    short = np.r_[numbers, numbers.round(2), 0, np.nan, np.inf, limits.max].astype(kind)
    wide = as_typed(short)
    np.testing.assert_array_equal(wide.astype(kind), short)
    np.testing.assert_array_equal(wide[40_000:-1], short[40_000:-1].astype(str).astype(float))


@pytest.mark.parametrize("kind", ["float32", "Float32"])
@pytest.mark.parametrize(
    "term",
    [
        *(f"I(dose {sign} {cut})" for sign in ("<", "<=", ">", ">=", "==") for cut in (0.1, 0.7)),
        *("I(dose %in% c(0.1, 0.7))", "floor(dose * 10)", "ifelse(dose != 0.3, 1, 0)"),
        *("factor(dose)", "factor(dose * 10)", "factor(pmin(dose, 0.3))", "I(dose > median(dose))"),
    ],
)
def test_a_term_is_the_same_in_either_precision(data, term, kind):
    short = data.astype({"dose": kind})
    one, other = (build_design(f"y ~ {term}", frame) for frame in (short, data))
    assert one.blueprint.location.columns == other.blueprint.location.columns
    for found in (one.matrices, one.blueprint.encode(data), other.blueprint.encode(short)):
        np.testing.assert_array_equal(found.location, other.matrices.location)


def test_effects_and_settings_are_the_same_in_either_precision(data):
    short = data.astype({"dose": "float32"})
    one, other = (of.fit("y ~ I(dose > 0.1)", frame) for frame in (short, data))
    for options in ({}, {"by": "dose"}, {"at": {"dose": "balanced"}}, {"variables": "dose"}):
        tables = (of.avg_predictions(fit, **options).to_pandas() for fit in (one, other))
        pd.testing.assert_frame_equal(*tables)
    wanted = of.avg_predictions(other, at={"dose": 0.1}).to_pandas()
    for value in (np.float32(0.1), short.dose[1:2], short.dose.unique()[1:2]):
        pd.testing.assert_frame_equal(
            of.avg_predictions(one, at={"dose": value}).to_pandas(), wanted
        )


def test_levels_may_come_from_a_short_column(data):
    short = data.astype({"dose": "float32"})
    assert of.fit("dose ~ y", short, levels=short.dose.unique()).levels == [0, 0.1, 0.3, 0.7, 1.1]
