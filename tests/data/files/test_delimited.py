import csv
import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import ordfit as of

CLEAN = (
    "id,answer,score,town\n1,None,1.25,Århus\n2,Agree,,Köln\n3,,-1234.5,Köln\n4,Agree,3.125,Nice\n"
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = pd.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "answer": ["None", "Agree", np.nan, "Agree"],
        "score": [1.25, np.nan, -1234.5, 3.125],
        "town": ["Århus", "Köln", "Köln", "Nice"],
    }
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "data.csv"

    def write_and_read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return of.read(path, **options)

    return write_and_read


SAME = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("-1234.5", '"-1,234.5"'),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "separate accent": CLEAN.replace("ö", "o\u0308", 1),
    "title": "Survey, spring\n\n" + CLEAN,
    "title with semicolons": "Umfrage, Mai\nStand;2024\n\n" + GERMAN,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "title as wide as the table": "Survey,of,May,2024\n\n" + CLEAN,
    "empty row under the header": CLEAN.replace("\n", "\n\n", 1),
    "group names": "Who,What,,Where\n" + CLEAN,
    "declared separator": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n2", "\n\n , ,,\n  \n2") + ",,,\n\n",
    "row of dashes": CLEAN.replace("\n1", "\n,-,-,\n1"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on data only": CLEAN.replace("\n", ",\n").replace("town,", "town"),
    "minus sign": CLEAN.replace("-", "−"),
    "accountant's minus": CLEAN.replace("-1234.5", "(1234.5)"),
    **{f"missing {na}": CLEAN.replace(",,", f",{na},") for na in ("NA", "n/a ", ".", "-", "#N/A")},
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_frame(read, form):
    assert_frame_equal(read(SAME[form]), EXPECTED)


@given(
    st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 2) + 0.0), min_size=2, max_size=20),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["très bon", "a, b; c", 'say "no"', "l'été", "1|2"]),
)
def test_what_pandas_writes_comes_back(read, values, dialect, encoding, label):
    frame = pd.DataFrame({"x": values, "label": label, "n": range(len(values))})
    text = frame.to_csv(index=False, sep=dialect[0], decimal=dialect[1])
    assert_frame_equal(read(text.encode(encoding)), frame, check_dtype=False)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        (bytes(range(256)) * 9, "binary"),
        ("1,2\n3,4\n", "row of column names"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2 has 3"),
        ("a;b;c\n1,5;2;3\n4;5\n", "line 3 has 2"),
        ("a,b\n" + "1,2\n" * 500 + "3\n4,5\n", "line 502 has 1"),
        ("a,b\n" + "1,2\n" * 500 + "3,4,5\n", "line 502 has 3"),
        ("a,b\n" + '"x,y",\n' * 500 + '"3,4"\n', "line 502 has 1"),
        ("a,b\n" + "1,x\n" * 500 + '2,"good\n3,y\n4,"bad\n', "quote on line 502"),
        ('a,b\n1,"x\n2,y\n', "quote on line 2"),
        ("a;b\n1;1.234\n2;12\n", "'1.234' in column 'b'"),
        ("a;b\n1;12\n2;1,234\n", "data row 2"),
        ('a,b\n1,"1,234"\n2,12\n', "decimal="),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_faults_are_named(read, content, words):
    with pytest.raises(of.OrdfitError, match=words):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "value"),
    [
        ("a;b\n1;1.234\n", {"decimal": ","}, 1234),
        ("a;b\n1;1.234\n", {"decimal": "."}, 1.234),
        ("a;b\n0,5;1.234\n", {}, 1234),
        ("a;b\n0.5;1,234\n", {}, 1234),
        ("a;b\n" + "1;1.000\n" * 500 + "0,5;2\n", {}, 1000),
        ('a,b\n"1,3",1.234\n', {}, 1.234),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_the_file_or_the_user_settles_ambiguous_numbers(read, content, options, value):
    assert read(content, **options)["b"][0] == value


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "012"],
        ["7"] * 500 + ["07"],
        ["12345678901234567890", "12345678901234567891"],
        ["123456789012345678901234", "123456789012345678901235"],
        ["9007199254740992", "9007199254740993", ""],
    ],
)
def test_identifiers_stay_as_written(read, ids):
    frame = read("id,y\n" + "".join(f"{code},1\n" for code in ids))
    assert frame["id"].fillna("").tolist() == ids


def test_two_digit_padding_is_a_number(read):
    assert read("age,y\n09,1\n12,2\n")["age"].tolist() == [9, 12]


def test_answers_that_look_missing_stay(read):
    frame = read("a,b,c,d\nNone,-,null,NA\nMild,+,overt,EU\n", keep="NA")
    assert frame.iloc[0].tolist() == ["None", "-", "null", "NA"]


def test_na_adds_numbers_and_words_for_all_columns_or_some(read):
    content = "a,b\n-999.0,9\ndon’t know,2\n9,-999\n"
    frame = read(content, na=["-999", "Don't know"])
    np.testing.assert_array_equal(frame, [[np.nan, 9], [np.nan, 2], [9, np.nan]])
    np.testing.assert_array_equal(read(content, na={"b": 9})["b"], [np.nan, 2, -999])
    with pytest.raises(of.OrdfitError, match="no column: 'c'"):
        read(content, na={"c": 9})


def test_stray_words_stay_among_plainly_spelled_numbers(read):
    assert read("a;b\n1;1,5\n2;2,5\n3;lost\n")["b"].tolist() == ["1.5", "2.5", "lost"]


def test_repeated_names_are_numbered(read):
    with pytest.warns(of.OrdfitWarning, match="'a' in column 3 is 'a_3'"):
        frame = read("a,a_2,a,a\n1,2,3,4\n")
    assert frame.iloc[0].to_dict() == {"a": 1, "a_2": 2, "a_3": 3, "a_4": 4}


@pytest.mark.parametrize("sep", ",;\t")
@pytest.mark.parametrize("row", [0, 200])
@pytest.mark.parametrize("piece", ["[1, 2], ", '{"x":1,"y":2},', "abcd"])
def test_a_very_long_cell(read, sep, row, piece):
    limit, frame = csv.field_size_limit(), pd.DataFrame({"y": 1, "trace": ["t"] * 201, "z": None})
    frame.loc[row, "trace"] = piece * 40_000 + "."
    assert_frame_equal(read(frame.to_csv(index=False, sep=sep)).iloc[:, :2], frame.iloc[:, :2])
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("sep", ",;\t|")
@pytest.mark.parametrize("title", ["", "Survey, spring; 2024\n\n"])
@pytest.mark.parametrize("width", [2, 400, 5000])
def test_the_separator_of_narrow_and_wide_tables(read, sep, title, width):
    frame = pd.DataFrame(np.arange(8 * width).reshape(8, -1) % 7 + 0.5).add_prefix("item")
    text = frame.to_csv(index=False, sep=sep, decimal="." if sep == "," else ",")
    assert_frame_equal(read(title + text), frame)


def test_a_name_that_starts_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~export.csv").write_text(CLEAN, encoding="utf-8")
    assert_frame_equal(of.read("~export.csv"), EXPECTED)


def test_a_lone_column_is_not_split(read):
    assert read("rating\n1\n2\n").to_dict("list") == {"rating": [1, 2]}


def test_unnamed_columns_and_numbered_items(read):
    assert list(read(",a,b\nr1,x,y\nr2,z,w\n")) == ["column_1", "a", "b"]
    assert list(read("Title\nid,1,2\n5,1,2\n6,2,2\n")) == ["id", "1", "2"]


def test_totals_and_units_are_left_out_with_a_caution(read):
    with pytest.warns(of.OrdfitWarning, match="Total"):
        assert_frame_equal(read(CLEAN + "Total,,-1230.125,\n"), EXPECTED)
    with pytest.warns(of.OrdfitWarning, match="'years'"):
        assert read("age,mass\nyears,kg\n30,70\n40,80\n")["age"].tolist() == [30, 40]


@pytest.mark.parametrize(
    "text",
    [
        "group,age\n,years\na,30\nb,40\n",
        "group,age\nname,age in years\na,30\nb,40\n",
        "age,age_at_entry\nyears,years\n30,20\n40,25\n",
        "age\n(years)\n30\n40\n",
    ],
)
def test_a_lone_unit_is_no_row_of_data(read, text):
    with pytest.warns(of.OrdfitWarning, match="years.*description") as given:
        assert read(text)["age"].tolist() == [30, 40]
    assert "tests" in given[0].filename


@pytest.mark.parametrize("first", ["Refused", "<5", "65+", "NA"])
def test_an_answer_in_the_first_row_is_no_unit(read, first):
    assert read(f"id,age\na,{first}\nb,30\nc,40\n")["id"].tolist() == ["a", "b", "c"]


def test_one_of_several_stray_words_is_no_unit(read):
    assert len(read("id,age\na,young\nb,30\nc,40\nd,old\ne,50\n")) == 5


@pytest.mark.parametrize(
    ("sep", "title", "names", "cells"),
    [
        *((sep, "", ["name, first", "town, state"], ["Doe, J", "Ames, IA"]) for sep in "\t;"),
        *((sep, "", ["name", "town"], ["Doe, J", "Ames, IA"]) for sep in "\t;|"),
        *((sep, "Survey\n\n", ["y", "media"], ["{}", "TV{};Radio{};Web{}"]) for sep in "\t,|"),
    ],
)
def test_separators_within_cells_never_give_other_columns(read, sep, title, names, cells):
    rows = [sep.join(cells).format(*[row] * 4) for row in range(12)]
    text = title + "\n".join([sep.join(names), *rows])
    assert list(read(text, sep=sep)) == names
    try:
        found = list(read(text))
    except of.OrdfitError as error:
        found = f"sep={sep!r}" in str(error) and names
    assert found == names


def test_total_can_be_an_answer(read):
    assert len(read("relief,n\nNone,4\nPartial,9\nTotal,5\n")) == 3


@pytest.mark.parametrize("imports", ['"{""ImportId"":""a""}","{""ImportId"":""b""}",x\n', ""])
def test_qualtrics(read, imports):
    head = 'StartDate,Progress,Q1\nStart Date,Progress,"How do\nyou feel?"\n'
    frame = read(head + imports + "2022-03-01,100,Good\n2022-03-02,48,\n")
    assert frame["Progress"].tolist() == [100, 48]
    assert frame.attrs["labels"]["Q1"] == "How do you feel?"


def test_surveymonkey(read):
    frame = read(
        "Respondent ID,Age,Like?,,Trust?,\n,Response,Tea,Milk,Tea,Rum\n1,30,a,b,c,d\n2,40,a,a,a,a\n"
    )
    assert list(frame) == ["Respondent ID", "Age", "Like? - Tea", "Milk", "Trust? - Tea", "Rum"]
    assert frame["Age"].tolist() == [30, 40]


def test_other_encodings_and_separators_by_name(read):
    assert read("a b\n1 Да\n".encode("cp1251"), encoding="cp1251", sep=" ")["b"][0] == "Да"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shet": 1}, "Did you mean 'sheet'"),
        ({"sheet": 1}, "does not apply"),
        ({"decimal": ";"}, "decimal"),
        ({"sep": "::"}, "one character"),
        ({"encoding": "nonesuch"}, "nonesuch"),
        ({"na": [None]}, "na="),
    ],
)
def test_bad_options_are_named(read, options, words):
    with pytest.raises(of.OrdfitError, match=words):
        read(CLEAN, **options)


def test_only_local_files_are_read(tmp_path):
    for path, words in [
        ((tmp_path / "a.csv").as_uri(), "not URLs"),
        (tmp_path / "a.csv", "no file"),
        (tmp_path, "folder"),
        (EXPECTED, "path of a file"),
    ]:
        with pytest.raises(of.OrdfitError, match=words):
            of.read(path)


@given(st.text(st.characters(categories=["L", "S"]), min_size=1, max_size=12))
def test_valid_utf8_is_never_read_as_anything_else(read, word):
    label = unicodedata.normalize("NFC", f"x{word}")
    assert read(f"a,b\n1,{label}\n2,y\n")["b"][0] == label


def test_an_unknown_code_page_is_refused(read):
    with pytest.raises(of.OrdfitError, match="encoding="):
        read("a,b\n1,Совсем не согласен\n2,Согласен\n".encode("cp1251"))


@pytest.mark.parametrize(
    ("cell", "options", "clean"),
    [
        ("R x", {}, "R x"),
        ("R  x ", {}, "R x"),
        ("o\u0308", {}, "ö"),
        ("?", {}, ""),
        ("NA", {}, ""),
        ("Refused", {"na": "refused"}, ""),
    ],
)
def test_one_cell_among_many_ids_is_still_cleaned(read, cell, options, clean):
    rows = [f"R_{k},1" for k in range(12_000)]
    rows[7001] = f"{cell},1"
    ids = read("\n".join(["id,y", *rows]), **options)["id"].fillna("")
    assert ids[7000:7003].tolist() == ["R_7000", clean, "R_7002"]


def test_a_short_row_is_found_among_quoted_separators_in_a_long_file(read):
    rows = ['"' + "x," * 20 + '",'] * 15_000
    assert len(read("\n".join(["a,b", "y,1", *rows]))) == 15_001
    with pytest.raises(of.OrdfitError, match="line 15,003 has 1"):
        read("\n".join(["a,b", "y,1", *rows, '"p,q"']))
