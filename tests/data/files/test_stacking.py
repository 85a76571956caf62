import numpy as np
import pandas as pd
import polars as pl
import pytest

import ordfit as of

WIDE = pd.DataFrame({"id": ["a", "b"], "q1": [1, 2], "q2": [3, np.nan], "age": [30, 40]}, [7, 7])


def ordered(values, levels):
    return pd.Categorical(values, levels, ordered=True)


@pytest.mark.parametrize("items", [["q1", "q2"], "q*", "q1:q2", "q1, q2", ["q?", "q1"]])
def test_ways_to_name_the_items(items):
    long = of.stack(WIDE, items)
    assert list(long) == ["person", "item", "response", "id", "age"]
    assert long["person"].tolist() == [1, 1, 2, 2]
    assert long["item"].tolist() == ["q1", "q2"] * 2
    assert long["age"].tolist() == [30, 30, 40, 40]
    np.testing.assert_array_equal(long["response"], [1, 3, 2, np.nan])


def test_names_with_colons_and_brackets():
    wide = pd.DataFrame({"Q[a]: x": [1], "Q[a]: y": [2], "Qa": [3]})
    for items in ("Q[a]: x:Q[a]: y", "Q[a]*"):
        assert of.stack(wide, items)["response"].tolist() == [1, 2]


def test_people_response_and_levels_by_name():
    long = of.stack(WIDE, "q*", person="id", response="y", levels=[1, 2, 3, 4])
    assert long["person"].tolist() == list("aabb")
    assert long["y"].dtype == pd.CategoricalDtype([1, 2, 3, 4], ordered=True)
    assert long["y"].cat.codes.tolist() == [0, 2, 1, -1]


def test_items_share_the_fullest_order():
    scale = ["low", "mid", "high"]
    wide = pd.DataFrame({"a": ordered(["high"], scale[::2]), "b": ordered(["mid"], scale)})
    response = of.stack(wide, "a:b")["response"]
    assert response.dtype == pd.CategoricalDtype(scale, ordered=True)
    assert response.tolist() == ["high", "mid"]
    wide["a"] = ordered(["high"], scale[::-1])
    with pytest.raises(of.OrdfitError, match="different scales"):
        of.stack(wide, "a:b")


def test_numbers_beside_text_are_spelled_alike():
    wide = pd.DataFrame({"a": [3.0, np.nan], "b": ["3", "DK"]})
    assert of.stack(wide, "a:b")["response"].dropna().tolist() == ["3", "3", "DK"]


def test_polars_enums_keep_their_order():
    scale = pl.Enum(["low", "high"])
    wide = pl.DataFrame({"a": ["high"], "b": ["low"]}, schema={"a": scale, "b": scale})
    assert of.stack(wide, "a:b")["response"].dtype == pd.CategoricalDtype(["low", "high"], True)


@pytest.mark.parametrize(
    ("items", "options", "words"),
    [
        ("z*", {}, "No column matches"),
        ("q1:q22", {}, "Did you mean 'q2'"),
        ([], {}, "No items"),
        ("q*", {"response": "age"}, "taken"),
        ("q*", {"person": "who"}, "'who'"),
        ("q*", {"levels": [1, 2]}, "'q2' holds 3"),
        ("q*", {"level": [1]}, "'levels'"),
    ],
)
def test_faults_are_named(items, options, words):
    with pytest.raises(of.OrdfitError, match=words):
        of.stack(WIDE, items, **options)
