"""Labels such as "Don't know" are never fitted as a point of the scale."""

import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ordfit as of
from ordfit.data.non_answers import among_ordered, among_texts, non_answers

SCALE = {1: "Strongly disagree", 2: "Disagree", 3: "Agree", 4: "Strongly agree"}
_WORDINGS = (
    "Don’t know|DON'T KNOW|Refusal|No answer|Not asked in survey|Can't choose|DK/NA|"
    "Missing; Unknown|It depends (SPONTANEOUS)|Both equally (vol.)|"
    "Inap. (not 1 in q3)|NAP, no partner|IAP|Other|Haven't heard enough|"
    "Agree with neither|Skipped on web|I prefer not to say|Weiß nicht|WEISS NICHT|"
    "keine Angabe|k. A.|Verweigert|TNZ: Filter|Kann ich nicht sagen|trifft nicht zu|"
    "Ne sait pas|NSP|Refus|Sans réponse|No sabe / No responde|N.S.|NS/NC|No contesta|"
    "Não sabe|Non so|Weet niet|Vet ikke|En osaa sanoa|Trudno powiedzieć|Nevím|"
    "Nem tudja|Bilmiyorum|Затрудняюсь ответить|Δεν ξέρω|لا أعرف|不知道|わからない|모름|"
    "5. Refused|[5] keine Angabe"
)


def unworded(codes):
    return {code: "x" + "y" * place for place, code in enumerate(codes)}


@pytest.mark.parametrize("label", _WORDINGS.split("|"))
def test_wordings(label):
    assert non_answers(SCALE | {5: label}) == {5}
    assert among_texts([label, *SCALE.values()]) == [label]


@pytest.mark.parametrize(
    "scale",
    [
        "No/Don't know/Yes",
        "No response/Partial response/Complete response",
        "Not sure/Fairly sure/Very sure",
        "trifft nicht zu/trifft eher zu/trifft voll zu",
        "Does not apply/Applies somewhat/Applies fully",
        "Dependent/Needs help/Independent",
        "None/To pain/To speech/Spontaneous",
        "Never refused/Sometimes/Always",
        "Nada/No sé nadar bien/Mucho",
    ],
)
def test_answers_that_sound_like_non_answers(scale):
    assert among_ordered(scale.split("/")) == []


@pytest.mark.parametrize(
    ("answers", "others"),
    [
        ([1, 2, 3, 4], [-1]),
        ([1, 2, 3, 4], [-4]),
        ([1, 2, 3, 4], [-4, -3, -2, -1]),
        ([1, 2, 3, 4, 5], [-5, -2, -1]),
        (range(11), [-2, -1]),
        (range(11), [55, 77, 88, 99]),
        ([1, 2, 3, 4], [6]),
        ([1, 2, 3, 4, 5], [7, 8, 9]),
        (range(1, 8), [9]),
        ([0, 1, 2, 3], [-1, 9, 94, 98]),
        ([1, 2], [8, 9]),
        ([-2, -1, 0, 1, 2], [-9, 8]),
        ([0, 25, 50, 100], [-1, 999]),
        *(
            (scale, [])
            for scale in (
                [-1, 0, 1],
                [-1, 0, 1, 2],
                [-2, -1, 1, 2],
                range(-5, 5),
                [-100, -50, 0, 50, 100],
                [0, 25, 50, 100],
                [0, 33, 66, 99],
                [1, 2, 4, 8],
                [1, 2, 4, 5],
                [1, 2, 3, 5, 6, 7],
                [0, 1, 2, 5, 10],
                [1, 5, 9],
                range(1, 10),
            )
        ),
    ],
)
def test_structure_needs_no_wording(answers, others):
    assert non_answers(unworded([*answers, *others])) == set(others)


@given(st.integers(-10, 10), st.integers(1, 5), st.integers(2, 11))
def test_an_evenly_spaced_scale_is_all_answers(start, step, points):
    upwards = [abs(start) + step * k for k in range(points + 1)]
    assert non_answers(unworded(upwards)) == set()
    assert non_answers(unworded(range(-points * step, points * step + 1, step))) == set()


@pytest.mark.parametrize(
    ("labels", "observed", "others"),
    [
        (unworded([1, 7, 9]), range(1, 8), [9]),
        (unworded([1, 5, 9]), range(1, 6), []),
        (unworded([0, 10, -1, 88]), range(11), [-1, 88]),
        (unworded([-3, 3, -9]), range(-3, 4), [-9]),
        (unworded([-1, 999]), range(18, 90), [-1, 999]),
        ({-2: "x", -1: "keine Angabe", 1: "Ja", 2: "Nein"}, [], [-2, -1]),
        ({0: "a", 1: "b", 2: "c", 7: "7 days"}, [], []),
    ],
)
def test_partly_labelled_scales_and_measurements(labels, observed, others):
    assert non_answers(labels, set(observed)) == set(others)


@pytest.fixture(params=["sav", "dta"])
def survey(request, tmp_path):
    def make(code, label):
        rng = np.random.default_rng(1)
        x = rng.normal(size=200)
        y = 1 + np.searchsorted([-1, 0, 1], x + rng.logistic(size=200))
        data = pd.DataFrame({"x": x, "y": np.where(x > 1, code, y), "z": rng.integers(0, 3, 200)})
        path = tmp_path / f"a.{request.param}"
        write = getattr(pyreadstat, f"write_{request.param}")
        write(data, str(path), variable_value_labels={"y": SCALE | {code: label}})
        return path, data[x <= 1]

    return make


def suggested(formula, data):
    with pytest.raises(of.OrdfitError) as refusal:
        of.fit(formula, data)
    return re.findall(r"levels=(\[.*?\])", str(refusal.value))


@pytest.mark.parametrize(("code", "label"), [(5, "Weiß nicht"), (-1, "Qqq"), (7, "Qqq")])
def test_the_advice_leads_to_the_right_slope(survey, code, label):
    path, answered = survey(code, label)
    data, line = of.read(path), str(list(SCALE.values()))
    assert suggested("y ~ x", data) == suggested("y ~ x", data[data.x > -1]) == [line]
    assert suggested("response ~ x", of.stack(data, "y")) == [line]
    slope = of.fit("y ~ x", of.read(path, na=label)).coef["x"]
    assert slope == pytest.approx(of.fit("y ~ x", answered).coef["x"])


def test_a_non_answer_is_no_baseline(survey):
    fit = of.fit("z ~ y", of.read(survey(-1, "Qqq")[0]))
    assert list(fit.coef.index) == ["y[Disagree]", "y[Agree]", "y[Strongly agree]", "y[Qqq]"]


def test_the_user_may_keep_it_as_an_answer(survey):
    data = of.read(survey(5, "Other")[0], keep="Other")
    assert len(of.fit("y ~ z", data).thresholds) == 4


def test_leaving_out_an_answer_opens_no_gap(survey):
    assert of.read(survey(5, "Fully agree")[0], na={"y": 4})["y"].cat.ordered


def test_an_ordered_categorical_from_elsewhere():
    order = ["Refused", "low", "mid", "high", "Don't know"]
    y = pd.Categorical.from_codes([1, 2, 3, 3, 4], order, ordered=True)
    assert suggested("y ~ 1", {"y": y}) == ["['low', 'mid', 'high']"]
    fit = of.fit("y ~ 1", {"y": y[:4]})
    assert fit.loglik == pytest.approx(np.log([0.25, 0.25, 0.5, 0.5]).sum())
    assert len(fit.thresholds) == 2


def test_text_that_starts_with_its_codes():
    answers = ["1: a", "2: b", "3: c"]
    assert suggested("y ~ 1", {"y": ["-1: q", *answers, "9: r"]}) == [str(answers)]
    assert suggested("y ~ 1", {"y": ["Yes", "Refused"]}) == ["[...]"]
    assert suggested("y ~ 1", {"y": [1, 2, 3, 99]}) == ["[...]"]
