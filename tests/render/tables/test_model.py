import csv
import io
import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import dataclass

import docx
import markdown
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html

import ordfit.render.tables
from ordfit import OrdfitError
from ordfit.render.tables import Summary, Table

LABELS = ["1|2", "<b>", "50% & more", "temp[warm]", "=1+1", "[a](b)", "*x* _y_ `z`", "&lt; $1 \\"]


def labelled(labels=LABELS):
    frame = pd.DataFrame({"term": labels, "estimate": -np.arange(len(labels)) / 4})
    return Table(frame, "Title <i>", ("1. τ ≤ β̂·x, R̂ → χ² 中 <script>",))


def side_by_side():
    frame = pd.DataFrame(
        {"part": ["A", "A", "B"], "term": list("xyz"), "a": [1.5, -10, 2.7e-9], "n": [1, 20, 3]}
    )
    spanners = {"a": "Model", "n": "Model"}
    return Table(frame, sections="part", headings={"a": "Estimate"}, spanners=spanners)


def summary():
    return Summary("Fit", (("Link", "logit"),), (labelled(), side_by_side()), ("N.",), ("Mind.",))


def first_cells(page):
    return [cell.text_content() for cell in html.fromstring(page).xpath("//tbody/tr/td[1]")]


def test_text_lines_up_decimal_points_under_spanners_and_sections():
    assert str(side_by_side()).splitlines() == [
        "          Model",
        "      -------------",
        "term   Estimate   n",
        "-------------------",
        "A",
        "x       1.500     1",
        "y     -10.000    20",
        "",
        "B",
        "z       2.7e-09   3",
    ]


def test_labels_stay_text_in_html_and_markdown():
    rendered = markdown.markdown(labelled().to_markdown(), extensions=["tables"])
    for page in (labelled().to_html(), rendered):
        assert first_cells(page) == LABELS
        assert not html.fromstring(page).xpath("//script|//i|//ol")


@given(st.text("ab1 |\\*_[]()<>&;#`~$!{}", min_size=1).map(str.strip).filter(bool))
def test_any_label_survives_markdown(label):
    page = markdown.markdown(labelled([label]).to_markdown(), extensions=["tables"])
    assert first_cells(page) == [label]


def test_labels_stay_text_in_word(tmp_path):
    summary().save(tmp_path / "a.docx")
    document = docx.Document(tmp_path / "a.docx")
    assert [row.cells[0].text for row in document.tables[0].rows] == ["term", *LABELS]
    assert document.tables[1].cell(0, 2).text == "Model"
    assert document.paragraphs[-1].text == "Caution: Mind."


def test_csv_disarms_formulas_and_keeps_numbers():
    frame = pd.DataFrame({"=h": ["=1+1", "-1|0", "-2", "@a"], "x": [-1 / 3, np.nan, np.inf, 1]})
    assert list(csv.reader(io.StringIO(Table(frame).to_csv()))) == [
        ["'=h", "x"],
        ["'=1+1", repr(-1 / 3)],
        ["'-1|0", ""],
        ["-2", "inf"],
        ["'@a", "1.0"],
    ]


def test_json_is_valid_with_nan_and_infinity():
    table = Table(pd.DataFrame({"x": [np.nan, -np.inf, 1 / 3], "n": pd.array([1, None, 3])}))
    assert json.loads(table.to_json(), parse_constant=pytest.fail)["rows"] == [
        {"x": None, "n": 1},
        {"x": "-Infinity", "n": None},
        {"x": 1 / 3, "n": 3},
    ]


def test_latex_escapes_labels_and_signs():
    latex = labelled().to_latex()
    for piece in (r"1\textbar{}2", r"50\% \& more", r"{[}a{]}", r"$-$0.250", r"$\hat{\beta}$"):
        assert piece in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    body = labelled().to_latex() + summary().to_latex() + labelled(LABELS * 10).to_latex()
    source = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}"
    (tmp_path / "a.tex").write_text(source + r"\end{document}", encoding="utf-8")
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "-draftmode", "a.tex"], cwd=tmp_path, capture_output=True
    )
    assert run.returncode == 0, run.stdout[-600:]


@pytest.mark.parametrize("suffix", ["txt", "md", "html", "tex", "csv", "json"])
def test_no_format_passes_on_control_characters(tmp_path, suffix):
    nasty = "a\x1b[2J\x9b\u202e"
    table = Table(pd.DataFrame({nasty: [nasty]}), nasty, (nasty,))
    Summary(nasty, ((nasty, nasty),), (table,), (nasty,), (nasty,)).save(tmp_path / f"a.{suffix}")
    assert not set((tmp_path / f"a.{suffix}").read_text("utf-8")) & set("\x1b\x9b\u202e")


def test_only_repr_elides_long_tables():
    table = Table(pd.DataFrame({"n": range(1000, 1500)}))
    assert "1250" in str(table)
    assert "1250" not in repr(table)
    assert "20 of 500 rows" in repr(table)


def test_a_labelled_index_is_shown_and_a_row_count_is_not():
    assert Table(pd.DataFrame({"x": [1]}, index=["age"])).to_csv() == ",x\nage,1\n"
    assert Table(pd.DataFrame({"x": [1]}, index=[7])).to_csv() == "x\n1\n"


def test_subclasses_print_as_tables_and_pickle():
    @dataclass(frozen=True)
    class Result(Table):
        extra: int = 0

    assert repr(Result(labelled().frame)) == str(Table(labelled().frame))
    assert str(pickle.loads(pickle.dumps(summary()))) == str(summary())


def test_to_pandas_is_a_copy():
    table = labelled()
    frame = table.to_pandas()
    frame.loc[0, "estimate"] = 9
    assert table.frame["estimate"][0] == 0


def test_summary_holds_all_its_parts():
    assert all(words in summary() for words in ("Link: logit", "temp[warm]", "Caution: Mind."))
    assert summary().to_pandas()["table"].tolist() == ["Title <i>"] * len(LABELS) + [""] * 3
    assert json.loads(summary().to_json())["facts"] == {"Link": "logit"}


def test_bad_options_are_named(tmp_path):
    with pytest.raises(OrdfitError, match=r"'\.pdf'"):
        labelled().save(tmp_path / "a.pdf")
    with pytest.raises(OrdfitError, match="digits"):
        Table(pd.DataFrame(), digits=-1)


def test_word_without_its_extra_gives_the_install_line(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    monkeypatch.delitem(sys.modules, "ordfit.render.tables.word", raising=False)
    monkeypatch.delattr(ordfit.render.tables, "word", raising=False)
    with pytest.raises(OrdfitError, match=r"ordfit\[word\]"):
        labelled().save(tmp_path / "a.docx")
    assert not list(tmp_path.iterdir())
