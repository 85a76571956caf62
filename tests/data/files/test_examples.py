import pytest

import ordfit as of


def test_examples_match_their_published_totals():
    assert of.example("wine")["rating"].value_counts().sort_index().tolist() == [5, 22, 26, 12, 7]
    assert of.example("housing")["n"].sum() == 1681
    assert of.example("pillok")["n"].sum() == 24993


@pytest.mark.parametrize(("name", "response"), [("housing", "sat"), ("pillok", "pillok")])
def test_text_responses_are_ordered_and_credited(name, response):
    frame = of.example(name)
    assert frame[response].cat.ordered
    assert frame.notna().all(axis=None)
    assert frame.attrs["credit"]


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(of.OrdfitError, match="Did you mean 'wine'"):
        of.example("wines")
