import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from ordfit import OrdfitError
from ordfit.formulas import Blueprint, build_design

FORMULA = "y ~ ns(x, 3) * flag + factor(k) + offset(scale(x)) + (1 + x | school/room)"
NEW = {"x": 2.5, "flag": True, "k": 2, "a": "q", "school": 1, "room": "B"}


@pytest.fixture
def design(study):
    contrasts = {"k": "helmert", "a": [1, 0, -1]}
    return build_design(FORMULA, study, scale="~ a", nominal="~ center(x)", contrasts=contrasts)


def arrays(matrices):
    random = [array for part in matrices.random for array in (part.codes, part.z)]
    return [matrices.location, matrices.scale, matrices.nominal, matrices.offset, *random]


@pytest.mark.parametrize(
    "copy",
    [
        lambda blueprint: blueprint,
        lambda blueprint: pickle.loads(pickle.dumps(blueprint)),
        lambda blueprint: Blueprint.from_dict(json.loads(json.dumps(blueprint.to_dict()))),
    ],
)
@pytest.mark.parametrize("rows", [[], [7], [50, 3, 3]])
def test_some_rows_encode_as_they_were_fitted(design, copy, rows):
    new = copy(design.blueprint).encode(design.frame.iloc[rows])
    for got, fitted in zip(arrays(new), arrays(design.matrices), strict=True):
        assert_array_equal(got, fitted[..., rows], strict=True)


def test_values_match_across_types(design):
    as_text = {name: str(value) for name, value in NEW.items()}
    as_floats = NEW | {"flag": 1.0, "k": 2.0, "school": 1.0}
    expected = arrays(design.blueprint.encode(NEW))
    for row in (as_text, as_floats):
        for got, wanted in zip(arrays(design.blueprint.encode(row)), expected, strict=True):
            assert_array_equal(got, wanted)


def test_unknown_groups_get_minus_one(design):
    new = NEW | {"school": [1, 1, 9, None, 1], "room": ["B", "C", "B", "B", None]}
    school, room = design.blueprint.encode(new).random
    assert (school.codes.tolist(), room.codes.tolist()) == ([0, 0, -1, -1, 0], [1, -1, -1, -1, -1])
    without = pd.DataFrame(new).drop(columns=["school", "room"])
    assert set(design.blueprint.encode(without, groups=False).random[0].codes) == {-1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": "qq"}, "'a' is 'qq' in row 0.*Did you mean 'q'"),
        ({"k": 3}, "'k' is 3"),
        ({"x": np.nan}, "'x' is missing"),
        ({"x": np.inf}, "'x' is infinite"),
        ({"x": "old"}, "must hold numbers here, but holds 'old'"),
    ],
)
def test_refuses_bad_new_rows(design, change, message):
    with pytest.raises(OrdfitError, match=message):
        design.blueprint.encode(NEW | change)


def test_complete_looks_only_at_predictors(design):
    new = NEW | {"x": [1, None, 1, 1], "a": ["p", "p", " ", "p"], "school": None}
    assert design.blueprint.complete(new).tolist() == [True, False, False, True]


@pytest.mark.parametrize("change", [{"location": 3}, {"offsets": ["eval(x)"]}, {"components": []}])
def test_refuses_a_damaged_description(design, change):
    with pytest.raises(OrdfitError, match="damaged"):
        Blueprint.from_dict(design.blueprint.to_dict() | change)


def test_long_ids_match_exactly_as_text_or_numbers():
    ids = [2**62, 2**62 + 1]
    blueprint = build_design("y ~ (1 | g)", {"y": [1, 2], "g": list(map(str, ids))}).blueprint
    assert blueprint.encode({"g": ids[::-1]}).random[0].codes.tolist() == [1, 0]
