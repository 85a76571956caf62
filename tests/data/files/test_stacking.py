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


def by_item(long):
    return {name: own["response"].tolist() for name, own in long.groupby("item", observed=True)}


def test_numbers_are_reversed_between_the_ends_of_all_items():
    wide = pd.DataFrame({"q1": [1, 3, 5], "q2": [2, 2, 4], "q3": [5.0, None, 1.0]})
    long = of.stack(wide, "q*", reverse="q2:q3").fillna(0)
    assert by_item(long) == {"q1": [1, 3, 5], "q2": [4, 4, 2], "q3": [1, 0, 5]}


def test_a_shorter_scale_is_reversed_only_once_it_is_declared():
    wide = pd.DataFrame({"five": [1, 2, 5] * 12, "seven": [1, 4, 7] * 12, "more": [3, 5, 6] * 12})
    with pytest.raises(of.OrdfitError, match=r"goes up to 5 and others to 7.*levels=\{'five'"):
        of.stack(wide, "*", reverse=["five"])
    found = by_item(of.stack(wide, "*", reverse=["five", "seven"], levels={"five": range(1, 6)}))
    assert (found["five"][:3], found["seven"][:3]) == ([5, 4, 1], [7, 4, 1])


def test_reversing_hides_no_code_for_a_missing_answer():
    wide = pd.DataFrame({"q1": [1, 2, 3, 4, 5], "q2": [1, 2, 99, 4, 5]})
    with pytest.raises(of.OrdfitError, match="99"):
        of.stack(wide, "q*", reverse="q2")


def test_words_are_reversed_in_their_order_and_a_non_answer_stays():
    order = ["Never", "Sometimes", "Always", "Don't know"]
    words = pd.DataFrame({"a": ["Never", "Always", "Don't know"], "b": order[:3]})
    ordered = words.astype(pd.CategoricalDtype(order, ordered=True))
    assert by_item(of.stack(ordered, "a,b", reverse="a"))["a"] == ["Always", "Never", "Don't know"]
    assert by_item(of.stack(words, "b", reverse="b", levels=order[:3]))["b"] == order[2::-1]
    with pytest.raises(of.OrdfitError, match="holds text"):
        of.stack(words, "a,b", reverse="a")
    with pytest.raises(of.OrdfitError, match="Don't know"):
        of.stack(ordered, "a,b", ranks=True)


def test_items_with_other_wordings_share_their_ranks():
    wide = pd.DataFrame({"a": ["no", "yes", None], "b": ["low", "high", "mid"], "c": [1, 4, 2]})
    levels = {"a": ["no", "yes"], "b": ["low", "mid", "high"]}
    with pytest.raises(of.OrdfitError, match="ranks=True"):
        of.stack(wide, "a:b", levels=levels)
    long = of.stack(wide, "a:c", levels=levels, ranks=True, reverse="b").fillna({"response": 0})
    assert by_item(long) == {"a": [1, 2, 0], "b": [3, 1, 2], "c": [1, 4, 2]}


@pytest.mark.parametrize("options", [{"reverse": True}, {"reverse": "q9"}, {"ranks": "yes"}])
def test_bad_options_are_refused(options):
    with pytest.raises(of.OrdfitError):
        of.stack(pd.DataFrame({"q1": [1, 2], "q2": [2, 1]}), "q*", **options)
