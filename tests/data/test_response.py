import numpy as np
import pandas as pd
import pytest

from ordfit import OrdfitError
from ordfit.data.wordings import usual_order
from ordfit.formulas import build_design


def design_of(answers, **options):
    return build_design("y ~ 1", {"y": answers}, **options)


@pytest.mark.parametrize(
    ("answers", "options", "labels", "codes"),
    [
        ([10.0, 2.0, 2.5], {}, ("2", "2.5", "10"), [2, 0, 1]),
        (["10", "2", " 2.0", "-1"], {}, ("-1", "2", "10"), [2, 1, 1, 0]),
        ([True, False], {}, ("False", "True"), [1, 0]),
        (np.float32([0.1, 0.3]), {"levels": [0.1, 0.2, 0.3]}, ("0.1", "0.2", "0.3"), [0, 2]),
        (np.int8([-100, 100] * 50), {}, ("-100", "100"), [0, 1] * 50),
        ([1, 3], {"levels": ["1", "2", "3"]}, ("1", "2", "3"), [0, 2]),
        (["1", "3.0"], {"levels": range(1, 4)}, ("1", "2", "3"), [0, 2]),
        (["1", "2+"], {"levels": [0, 1, "2+"]}, ("0", "1", "2+"), [1, 2]),
        ([1, 2, 2, 3], {"reverse": True}, ("3", "2", "1"), [2, 1, 1, 0]),
        (pd.Categorical(["a", "z"], ["z", "m", "a"], ordered=True), {}, ("z", "m", "a"), [2, 0]),
        (pd.Categorical([3, 1], [3, 2, 1]), {}, ("1", "3"), [1, 0]),
        (["None", "Some"], {"levels": ["None", "Some"]}, ("None", "Some"), [0, 1]),
        ([1, 2, 99], {"levels": [1, 2, 99]}, ("1", "2", "99"), [0, 1, 2]),
    ],
)
def test_order(answers, options, labels, codes):
    design = design_of(answers, **options)
    assert design.blueprint.response.labels == labels
    assert design.y.tolist() == design.blueprint.response.encode(answers).tolist() == codes
    assert design.y.dtype == np.int32


def test_a_continuous_response_is_ranked():
    answers = np.random.default_rng(1).lognormal(0, 3, 5000)
    design = design_of(answers)
    response = design.blueprint.response
    assert (response.levels[design.y] == answers).all()
    assert (np.diff(response.levels) > 0).all()
    assert (response.numeric, response.declared) == (True, False)


@pytest.mark.parametrize(
    ("answers", "options", "message"),
    [
        (["Agree", "Neutral", "Disagree"], {}, r"levels=\['Disagree', 'Neutral', 'Agree'\]"),
        (pd.Categorical(["b", "a"]), {}, r"Put these in order.*\n.*levels=\['a', 'b'\]"),
        (["Agree", "agree ", "Disagree"], {}, "respell 'agree '"),
        (["Agree", "agree ", "No"], {"levels": ["No", "Agree"]}, "'agree '.*Did you mean 'Agree'"),
        ([1, 2, 6], {"levels": [1, 2, 3]}, r"holds 6 \(row 2\).*na=\[6\]"),
        (["1", "2", "3", "n/a"], {}, r"'n/a' \(row 3\).*na=\['n/a'\]"),
        ([1, 2, 3, 4, 5, -999], {}, r"holds -999.*na=\[-999\].*levels="),
        ([1, 2, 3, 4, 5, 98, 99], {}, "holds 98 and 99"),
        (["1", "2", "5", "-9"], {}, "holds -9"),
        ([0, 10, 20, 50, 100, 999], {}, "holds 999"),
        ([*range(101), -99], {}, "holds -99"),
        ([1, 2, np.inf], {}, "infinite in row 2"),
        ([4, 4], {}, "at least two"),
        (pd.date_range("2020", periods=3), {}, "dates"),
        ([1, 2], {"levels": "1,2"}, "must list"),
        ([1, 2], {"levels": [1, 2, np.inf]}, "infinite"),
        ([1, 2], {"levels": {1, 2}}, "must list"),
        ([1, 2], {"levels": [1, 2, 2.0]}, "more than once"),
        ([1, 2], {"levels": [1, 2, None]}, "none missing"),
    ],
)
def test_refusals(answers, options, message):
    with pytest.raises(OrdfitError, match=message):
        design_of(answers, **options)


@pytest.mark.parametrize(
    "answers",
    [
        [0, 10, 20, 50, 100],
        [1, 5, 25, 50, 75, 95, 99],
        [1, 10, 100, 1000],
        [-9, 0, 9],
        [-2, -1, 1, 2],
        range(-9, 4),
        range(100),
        range(1, 10),
        [0, 1, 2, 3, 4, 9, 22],
    ],
)
def test_real_scales_pass(answers):
    assert design_of(answers).cautions == ()


@pytest.mark.parametrize("code", [8, 9, -1, -4])
def test_a_code_beside_the_ratings_is_refused_unless_declared(code):
    answers = [1, 2, 3, 4, 5, code]
    with pytest.raises(OrdfitError, match=f"holds {code},"):
        design_of(answers)
    assert design_of(answers, levels=answers).y.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree/Disagree/Somewhat disagree/Neither agree nor disagree/Agree",
        "Very dissatisfied/Dissatisfied/Neutral/Satisfied/Very satisfied",
        "Not at all important/Slightly important/Important/Very important",
        "Very unlikely/Unlikely/Likely/Extremely likely",
        "Much worse/Worse/About the same/Better/Much better",
        "Never/Rarely/Sometimes/Often/Always",
        "poor/fair/good/very_good/excellent",
        "None/Mild/Moderate/Severe",
        "Never/Rarely/Some of the time/Most of the time/Always",
        "Very liberal/Liberal/Moderate; middle of the road/Slightly conservative/Conservative",
        "Under $5,000/$5,000 - $24,999/$25,000 - $99,999/$100,000+",
        "< 18/18-29/30-60/> 60",
        "1 - Awful/2/3/10 - Superb",
    ],
)
def test_offers_the_usual_order(scale):
    assert usual_order(sorted(scale.split("/"))) == scale.split("/")


@pytest.mark.parametrize("labels", [["red", "very blue"], ["Agree", "Disagree", "Don't know"]])
def test_offers_no_order_for_other_words(labels):
    assert usual_order(labels) is None


def test_answers_that_differ_by_rounding_error_are_one():
    answers = [0.1 + 0.2, 0.3, 0.7 - 0.4, 0.1, 0.3 + 1e-11]
    design = design_of(answers)
    assert design.blueprint.response.labels == ("0.1", "0.3", "0.30000000001")
    assert (
        design.y.tolist() == design.blueprint.response.encode(answers).tolist() == [1, 1, 1, 0, 2]
    )
    assert design_of([0.1 * 3, 0.1], levels=[0.3, 0.2, 0.1]).y.tolist() == [0, 2]


@pytest.mark.parametrize("dtype", ["Float32", "float32[pyarrow]", "category"])
def test_single_precision_answers_read_as_typed(dtype):
    answers = pd.Series(np.float32([0.1, 0.3, np.nan])).astype(dtype)
    assert design_of(answers).blueprint.response.labels == ("0.1", "0.3")


@pytest.mark.parametrize(
    ("answers", "named"),
    [
        ([0, 1, 2, 3, 7, 9], "7 and 9"),
        ([0, 1, 2, 3, 4, 9], "9"),
        ([1, 2, 3, 4, 5, 8, 9], "8 and 9"),
    ],
)
def test_every_doubtful_code_is_named(answers, named):
    with pytest.raises(OrdfitError, match=f"holds {named},"):
        design_of(answers)


@pytest.mark.parametrize(
    "answers", [[-1, 0, 1, 2], [0, 1, 2, 3, 4, 7], [0, 1, 2, 3, 5, 9], [1, 2, 3, 4, 5, 7, 8, 9]]
)
def test_a_sparse_scale_gets_no_caution(answers):
    assert design_of(answers).cautions == ()


def test_the_line_to_paste_leaves_out_answers_off_the_scale():
    with pytest.raises(OrdfitError) as refusal:
        design_of(["Agree", "Don't know", "Disagree", "Unfamiliar (N/A)"])
    assert "levels=['Disagree', 'Agree']" in str(refusal.value)
    assert """na=["Don't know", 'Unfamiliar (N/A)']""" in str(refusal.value)
