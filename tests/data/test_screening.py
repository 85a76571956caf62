import numpy as np
import pandas as pd
import pytest

from ordfit import OrdfitError
from ordfit.formulas import build_design

AGES = [str(age) for age in range(20, 60)] * 5


def design_of(term, values, name="x"):
    return build_design(f"y ~ {term}", {"y": np.arange(len(values)) % 2, name: values})


@pytest.mark.parametrize(
    ("term", "values", "message"),
    [
        ("x", ["Male", "male", "Female"], "'Male' / 'male'"),
        ("factor(x)", ["a", "a ", "b"], "'a' / 'a '"),
        ("x", ["caf\u00e9", "cafe\u0301", "tea"], "differ only"),
        ("(1 | x)", ["s1", " s1", "s2"], "' s1' / 's1'"),
        ("x", [*AGES, "refused", "?"], r"'\?' \(row 201\) and 'refused' \(row 200\)"),
        ("x", [*map(int, AGES), "refused"], "'refused'"),
        ("log(x)", [*AGES, "refused"], r"'refused' \(row 200\)"),
        ("scale(x)", [*AGES, "refused"], r"'refused' \(row 200\)"),
        ("x", AGES, "stored as text"),
        ("x", [f"2022-03-{day} 10:00" for day in range(1, 29)] * 5, "dates stored as text"),
        ("as.numeric(x)", pd.date_range("2022", periods=4), "days since"),
        ("as.numeric(x)", pd.Categorical(["few", "many"], ordered=True), "their ranks"),
        ("exp(x)", [1, 400], r"'exp\(x\)' reaches 5.22e\+173"),
        ("x", [0, -1e-160], "Change its unit"),
        ("x", [f"{age},5" for age in AGES], "such as '20,5'"),
        ("x", [f"p{i}" for i in range(100)], r"\(1 \| x\)"),
        ("x", [f"p{i}" for i in range(600)] * 10, r"\(1 \| x\)"),
        ("factor(x)", range(6000), r"\(1 \| x\)"),
        ("x", ["a", "a", None], "'a' in every usable row"),
        ("x", pd.date_range("2020", periods=4), "dates"),
        ("x", pd.date_range("2020", periods=4).date, "dates"),
        ("x", [[1], [2]], "lists"),
        ("x", [20, 35, 70, -999], "holds -999"),
        ("x", [1j, 2], "complex"),
        ("x", [1, -np.inf, 2], "infinite in row 1"),
    ],
)
def test_refusals(term, values, message):
    with pytest.raises(OrdfitError, match=message):
        design_of(term, values)


@pytest.mark.parametrize(
    ("term", "values", "caution"),
    [
        ("(1 | x)", ["aB3", "Ab3", "zz9"], "kept apart"),
        ("x", pd.Categorical(["AA", "Aa", "aa"]), "kept apart"),
        ("x", ["1", "2", "3", "unsure"], "'unsure'"),
    ],
)
def test_cautions(term, values, caution):
    (said,) = design_of(term, values).cautions
    assert caution in said


def test_a_numeric_id_as_a_predictor_gets_a_caution():
    assert "(1 | subject_id)" in design_of("subject_id", range(50), "subject_id").cautions[0]
    assert design_of("paid", range(50), "paid").cautions == ()


@pytest.mark.parametrize(
    ("term", "values", "columns"),
    [
        ("x", ["0", "1", "2", "3+"], 3),
        ("x", ["10", "9", "8"], 2),
        ("factor(x)", [*AGES, "refused"], 40),
        ("factor(x)", pd.date_range("2020", periods=3), 2),
        ("x", pd.array([True, None, False, False]), 1),
        ("x", pd.Series([1, 2.5, None, 4], dtype=object), 1),
    ],
)
def test_sound_columns_pass(term, values, columns):
    design = design_of(term, values)
    assert (len(design.matrices.location), design.cautions) == (columns, ())


@pytest.mark.parametrize(("start", "dtype"), [(10**17, np.float64), (10**8, np.float32)])
def test_ids_that_floats_have_merged_get_a_caution(start, dtype):
    assert "more digits" in design_of("(1 | x)", (start + np.arange(99)).astype(dtype)).cautions[0]
    apart = (start + np.arange(99) * (start // 1000)).astype(dtype)
    assert design_of("(1 | x)", apart).cautions == ()


def test_long_ids_are_not_matched_through_floats():
    ids = 2**62 + np.arange(4)
    blueprint = design_of("(1 | x)", ids).blueprint
    assert blueprint.encode({"x": ids[::-1]}).random[0].codes.tolist() == [3, 2, 1, 0]
    assert blueprint.encode({"x": [np.nan, 0.5]}).random[0].codes.tolist() == [-1, -1]
    with pytest.raises(OrdfitError, match="more digits"):
        blueprint.encode({"x": ids.astype(float)})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [pd.Series(["a", "b"], dtype=object), [False, True]])
def test_plain_labels_are_read_without_a_warning(values):
    assert design_of("x", values).matrices.location.tolist() == [[0, 1]]
