"""Workbooks, labelled files and Parquet."""

import datetime
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import ordfit as of

SCALE = {1: "None", 2: "Some", 3: "Many", 4: "All"}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_is_cleaned_like_text(tmp_path):
    day = datetime.date(2024, 1, 2)
    rows = [["Title"], [], ["id", "x ", "y", "day"], ["007", 1.234, " None", day], []]
    rows += [["7", "n/a", "Some", None], ["8", 2, "Some", day]]
    frame = of.read(workbook(tmp_path / "a.xlsx", cover=[["About"], ["Us"]], data=rows))
    assert frame["id"].tolist() == ["007", "7", "8"]
    np.testing.assert_array_equal(frame["x"], [1.234, np.nan, 2])
    assert frame["y"].tolist() == ["None", "Some", "Some"]
    assert frame["day"][0] == pd.Timestamp(day)


def test_merged_cells_count_in_each_of_their_rows(tmp_path):
    rows = [[], [None, "arm", "Ratings"], [None, None, "q1", "q2"], [None, "new", 1, 2]]
    rows += [[None, None, 3, 4], [None, None, 5, 6], [None, "old", 7, 8], [None, None, 9, 1]]
    book = openpyxl.load_workbook(path := workbook(tmp_path / "a.xlsx", data=rows))
    for cells in ("B2:B3", "C2:D2", "B4:B5", "B7:B8"):
        book.active.merge_cells(cells)
    book.save(path)
    frame = of.read(path)
    assert list(frame) == ["arm", "q1", "q2"]
    assert frame["arm"].fillna("").tolist() == ["new", "new", "", "old", "old"]


def test_merged_cells_in_opendocument(tmp_path):
    def row(first, second):
        return f"<table:table-row>{first}{second}</table:table-row>"

    def cell(text, span=1):
        start = f'<table:table-cell office:value-type="string" table:number-rows-spanned="{span}">'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    rows = row(cell("y"), cell("arm")) + row(cell(1), cell("new", 2))
    rows += row(cell(2), "<table:covered-table-cell/>") + row(cell(3), cell("old"))
    wine = Path(__file__).with_name("wine.ods")
    with zipfile.ZipFile(wine) as old, zipfile.ZipFile(tmp_path / "a.ods", "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name == "content.xml":
                start, end = data.index(b"<table:table-row"), data.index(b"</table:table>")
                data = data[:start] + rows.encode() + data[end:]
            new.writestr(name, data)
    assert of.read(tmp_path / "a.ods")["arm"].tolist() == ["new", "new", "old"]


@pytest.mark.parametrize("form", ["table", "pandas", "parquet", "stacked"])
def test_an_ordered_arrow_dictionary_keeps_its_order(tmp_path, form):
    wine = of.example("wine")
    words = pd.Categorical.from_codes(wine["rating"] - 1, list("zyxwv"), ordered=True)
    table = pa.table({"y": pa.array(words), "temp": pa.array(wine["temp"].astype("category"))})
    table = pa.concat_tables([table[:30], table[30:]])
    data = table if form == "table" else table.to_pandas(types_mapper=pd.ArrowDtype)
    if form == "parquet":
        data.to_parquet(tmp_path / "a.parquet")
        data = of.read(tmp_path / "a.parquet")
    if form == "stacked":
        data = of.stack(data, "y", response="y")
    fits = of.fit("y ~ temp", data), of.fit("rating ~ temp", wine)
    ours, plain = (of.avg_predictions(fit, by="temp").to_pandas()["estimate"] for fit in fits)
    np.testing.assert_allclose(ours, plain)


def test_choosing_a_sheet(tmp_path):
    codes, data = [["name", "text"], ["a", "b"]], [["a", "b"]] + [[1, 2]] * 9
    path = workbook(tmp_path / "a.xlsx", codes=codes, data=data)
    assert len(of.read(path, sheet="data")) == len(of.read(path, sheet=1)) == 9
    with pytest.warns(of.OrdfitWarning, match="'data' is much longer"):
        of.read(path)
    with pytest.raises(of.OrdfitError, match="Did you mean 'data'"):
        of.read(path, sheet="Data")


@pytest.fixture
def spss(tmp_path):
    def column(values, labels, ranges=(), **options):
        pyreadstat.write_sav(
            pd.DataFrame({"v": values}),
            str(tmp_path / "a.sav"),
            variable_value_labels={"v": labels},
            missing_ranges={"v": list(ranges)} if ranges else None,
        )
        return of.read(tmp_path / "a.sav", **options)["v"]

    return column


def test_labels_are_ordered_by_code_without_missing_codes(spss):
    column = spss([4, 1, 9, 97, 2], SCALE | {9: "Lost", 97: "x"}, [9, {"lo": 90, "hi": 99}])
    assert column.dtype == pd.CategoricalDtype(list(SCALE.values()), ordered=True)
    assert column.cat.codes.tolist() == [3, 0, -1, -1, 1]


@pytest.mark.parametrize(("code", "label"), [(5, "Don't know"), (9, "weiß nicht"), (-9, "k. A.")])
def test_a_non_answer_never_passes_for_an_end_of_the_scale(spss, code, label):
    labels = SCALE | {code: label}
    assert not spss([1, 2, code], labels).cat.ordered
    for clean in (spss([1, code], labels, na=label), spss([1, code], labels, na=code)):
        assert clean.dtype == pd.CategoricalDtype(list(SCALE.values()), ordered=True)
        assert clean.isna().tolist() == [False, True]
    assert spss([1, 2], labels).dtype == clean.dtype


def test_a_stray_code_is_kept_and_unorders_the_scale(spss):
    column = spss([1, 2, -999], SCALE)
    assert column.tolist() == ["None", "Some", "-999"]
    assert not column.cat.ordered


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1, 2, 4, 7], {1: "Low", 7: "High"}),
        ([1, 4, 7], {1: "Low", 7: "High"}),
        ([1, 2, 4, 9], {1: "Low", 9: "High"}),
        ([-3, 0, 1, 3], {-3: "Bad", 3: "Good"}),
        ([20, 31, 99], {99: "99 or older"}),
        ([20, 31, 45], {999: "Refused", 998: "Don't know"}),
    ],
)
def test_partly_labelled_variables_stay_numbers(spss, values, labels):
    assert spss(values, labels).tolist() == values


def test_undeclared_missing_codes_leave_a_numeric_variable(spss):
    values, labels = [20, 31, 999, -1], {999: "keine Angabe", -1: "Refused"}
    with pytest.warns(of.OrdfitWarning, match="'Refused' in 'v'"):
        np.testing.assert_array_equal(spss(values, labels), [20, 31, np.nan, np.nan])
    kept = spss(values, labels, na=999, keep="Refused")
    np.testing.assert_array_equal(kept, [20, 31, np.nan, -1])


def test_codes_that_share_a_label_stay_apart(spss):
    assert spss([1, 2], {1: "Low", 2: "Low", 3: "High"}).tolist() == ["Low (1)", "Low (2)"]


def test_labelled_text(spss):
    column = spss(["m", "f", "x", ""], {"f": "Woman", "m": "Man"}, ["x"])
    assert column.cat.categories.tolist() == ["Woman", "Man"]
    assert column.cat.codes.tolist() == [1, 0, -1, -1]


def test_stata_with_lettered_missing_values(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"v": [2, "a", 1]}),
        str(tmp_path / "a.dta"),
        column_labels=["How many?"],
        variable_value_labels={"v": SCALE | {"a": "Refused"}},
        missing_user_values={"v": ["a"]},
    )
    frame = of.read(tmp_path / "a.dta")
    assert frame["v"].dtype == pd.CategoricalDtype(list(SCALE.values()), ordered=True)
    assert frame["v"].cat.codes.tolist() == [1, -1, 0]
    assert frame.attrs["labels"] == {"v": "How many?"}


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"y": [1, 9], "g": ["None", ""]}), str(tmp_path / "a.xpt"))
    frame = of.read(tmp_path / "a.xpt", na=9)
    assert frame.iloc[0].tolist() == [1, "None"]
    assert frame.iloc[1].isna().all()


def test_parquet_keeps_its_types(tmp_path):
    order = pd.Categorical(["low", "DK", "high"], ["low", "high", "DK"], ordered=True)
    columns = {"y": pa.array(order), "id": [2**53, 2**53 + 1, None], "t": ["1 ", "2", ""]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    frame = of.read(tmp_path / "a.parquet", na="DK")
    assert frame["y"].dtype == pd.CategoricalDtype(["low", "high"], ordered=True)
    assert frame["y"].cat.codes.tolist() == [0, -1, 1]
    assert frame["id"].nunique() == 2
    assert frame["t"].dropna().tolist() == ["1", "2"]


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "dta", "sas7bdat", "parquet", "json"])
@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n" * 99], ids=["empty", "text"])
def test_damaged_files_are_named(tmp_path, suffix, content):
    (tmp_path / f"a.{suffix}").write_bytes(content)
    with pytest.raises(of.OrdfitError, match=f"Cannot read .*a.{suffix}"):
        of.read(tmp_path / f"a.{suffix}")


def test_a_missing_extra_gives_the_install_line(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    monkeypatch.delitem(sys.modules, "ordfit.data.files.labelled", raising=False)
    (tmp_path / "a.sav").touch()
    with pytest.raises(of.OrdfitError, match=r"ordfit\[files\]"):
        of.read(tmp_path / "a.sav")
