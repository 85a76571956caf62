"""wine.xls and wine.ods hold the shipped wine data below two rows, written by xlwt and odfpy."""

import gzip
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

import ordfit as of

FORMULA = "rating ~ temp + contact"
WINE = of.example("wine").astype({"temp": str, "contact": str})


def check_fit(frame):
    pd.testing.assert_series_equal(of.fit(FORMULA, frame).coef, of.fit(FORMULA, WINE).coef)


@pytest.mark.parametrize("name", ["wine.xls", "wine.ods"])
def test_workbooks(name):
    check_fit(of.read(Path(__file__).with_name(name)))


@pytest.mark.parametrize("version", [5, 8])
def test_sas_transport(tmp_path, version):
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(WINE, str(path), file_format_version=version)
    check_fit(of.read(path))
    whole = path.read_bytes()
    library_header = 240
    for spoilt, words in [(whole + whole[library_header:], "2 data sets"), (whole[:-99], "whole")]:
        path.write_bytes(spoilt)
        with pytest.raises(of.OrdfitError, match=words):
            of.read(path)


def test_spss_portable(tmp_path):
    pyreadstat.write_por(WINE, str(tmp_path / "a.por"))
    check_fit(of.read(tmp_path / "a.por").rename(columns=str.lower))


def test_a_catalog_labels_the_variables_that_have_its_formats(tmp_path):
    path, catalog = tmp_path / "a.xpt", tmp_path / "formats.sas7bcat"
    frame = pd.DataFrame({"v": [3.0, 1.0], "q": [8.0, 1.0], "s": 2.0, "g": "f", "n": 1.0})
    formats = {"v": "amount8.", "q": "Q1F", "s": "SATISFACTION12.2", "g": "$SEX.", "n": "BEST12."}
    pyreadstat.write_xport(frame, str(path), variable_format=formats)
    with pytest.raises(of.OrdfitError, match=r"catalog=.*formats"):
        of.read(path, catalog=catalog)
    catalog.write_bytes(
        gzip.decompress(Path(__file__).with_name(f"{catalog.name}.gz").read_bytes())
    )
    labelled = of.read(path, catalog=catalog)
    assert labelled.iloc[0].tolist() == ["Many", "Weiß nicht", "Medium", "Woman", 1]
    assert labelled["v"].dtype == pd.CategoricalDtype(["None", "Some", "Many"], ordered=True)
    assert not labelled["q"].cat.ordered
    pyreadstat.write_xport(frame, str(path))
    with pytest.raises(of.OrdfitError, match="None of its variables"):
        of.read(path, catalog=catalog)


def test_a_stata_float_is_the_decimal_that_was_typed(tmp_path):
    doses = [0.1, 0.2, None, 0.3]
    pd.DataFrame({"dose": doses}, dtype="float32").to_stata(tmp_path / "d.dta", write_index=False)
    assert of.read(tmp_path / "d.dta")["dose"].equals(pd.Series(doses))
