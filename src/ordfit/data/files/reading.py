"""`read`: any data file that researchers have, as a clean frame."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ordfit.data.files.missing import MissingRules, MissingValues, Values
from ordfit.data.files.numbers import MARKS
from ordfit.data.files.renaming import new_names, renamed
from ordfit.data.files.ticks import with_ticks
from ordfit.errors import OrdfitError, check_choice, refusal, refuse_unknown
from ordfit.messages import as_option
from ordfit.runtime.atomic import expanded
from ordfit.runtime.extras import needs_extra

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LABELLED = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")
_PARQUET = (".parquet", ".pq")
_OTHER_FORMATS = (".json", ".jsonl", ".xml", ".html", ".pdf", ".docx", ".rds", ".rda", ".rdata")


def read(
    path: str | os.PathLike[str],
    *,
    na: MissingValues | None = None,
    keep: Values | None = None,
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    catalog: str | os.PathLike[str] | None = None,
    rename: Mapping[Any, str] | None = None,
    ticks: object = None,
    none_ticked: bool = False,
    **unknown: object,
) -> pd.DataFrame:
    """Read a local CSV, TSV, Excel, SPSS, Stata, SAS or Parquet file, chosen by its extension.

    Titles, empty rows, stray spaces and the extra header rows of Qualtrics and SurveyMonkey are
    left out. Value labels become categoricals in the order of their codes. The wording of the
    questions, where the file has it, is in `attrs["labels"]`.

    Args:
        na: more values that are missing, such as `[-999, "Don't know"]`; or a dict of them by
            column, alone or in that list. A labelled value may be named by code or by label.
        keep: text that is an answer although it looks missing, such as `"NA"`.
        sheet: a workbook's sheet, by name or by position from 0. By default the first table.
        sep: the separator of a text file, if it is not found.
        decimal: `"."` or `","`, for a file whose numbers, such as 1,234, could be read either way.
        encoding: for text that is not UTF-8, UTF-16 or Windows-1252.
        catalog: the .sas7bcat file that holds a SAS file's value labels.
        rename: new names, such as `{"Q2.2": "gender", 16: "rating"}`. A column goes by its name,
            its wording, a pattern such as `"Do you*Trek*"`, or its number from 1.
        ticks: tick-all-that-apply questions: a column with cells like "TV;Radio", a dict such as
            `{"media": "4:9"}` for one with a column for each option, or a list of these. Each
            option becomes a column of "no" and "yes", and in a formula the name stands for all.
        none_ticked: count a row with no tick as "no" to every option, and not as missing.
    """
    refuse_unknown(read, unknown)
    file, rules = _local_file(path), MissingRules(na, keep)
    if decimal is not None:
        check_choice("decimal", decimal, MARKS)
    if sep is not None and not (
        isinstance(sep, str) and len(sep.encode()) == 1 and sep not in '"\r\n'
    ):
        raise OrdfitError(f"sep must be one character, such as ';' or '\\t', not {sep!r}.")
    if none_ticked and not ticks:
        raise refusal("{none_ticked=True} goes with {ticks=}.")
    how = sheet, sep, decimal, encoding, catalog
    frame = _read_file(path, file, rules, *how)
    changes = {} if rename is None else new_names(frame, rename)
    if rules.names_any(changes.values()):  # Only the file could say which columns these are.
        frame = _read_file(path, file, replace(rules, renamed=changes), *how)
    rules.check_columns([*frame.columns, *changes.values()])
    frame = renamed(frame, changes) if changes else frame
    frame = with_ticks(frame, ticks, none_ticked) if ticks else frame
    frame.attrs = {key: value for key, value in frame.attrs.items() if value}
    return frame


def _read_file(path: object, file: Path, rules: MissingRules, *how: Any) -> pd.DataFrame:
    try:
        frame = _read_format(file, rules, *how)
        if frame.empty:
            raise OrdfitError("It has column names but no rows of data.")
    except (OrdfitError, OSError) as error:
        why = f"{error.strerror or error}." if isinstance(error, OSError) else error.message
        raise refusal("Cannot read {path!r}. {why}", path=str(path), why=why) from error.__cause__
    return frame


def _local_file(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise OrdfitError(f"read() takes the path of a file, not a {type(path).__name__}.")
    if "://" in str(path):
        raise OrdfitError("read() takes local files, not URLs. Download the file first.")
    file = expanded(path)
    if not os.path.exists(file):
        raise OrdfitError(f"There is no file {str(path)!r}. Check its name and folder.")
    if file.is_dir():
        raise OrdfitError(f"{str(path)!r} is a folder. Name a file in it.")
    return file


def _check_options(file: Path, sheet: object, sep: object, catalog: object) -> None:
    suffix = file.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise OrdfitError(f"{suffix} files are not read. Export the table as CSV.")
    for option, value, applies in (
        ("sheet", sheet, suffix in _WORKBOOKS),
        ("sep", sep, suffix not in _WORKBOOKS + _LABELLED + _PARQUET),
        ("catalog", catalog, suffix in (".sas7bdat", ".xpt")),
    ):
        if value is not None and not applies:
            raise refusal(
                "{flag} does not apply to this kind of file. Leave it out.", flag=as_option(option)
            )


def _read_format(
    file: Path,
    rules: MissingRules,
    sheet: str | int | None,
    sep: str | None,
    decimal: str | None,
    encoding: str | None,
    catalog: str | os.PathLike[str] | None,
) -> pd.DataFrame:
    _check_options(file, sheet=sheet, sep=sep, catalog=catalog)
    suffix = file.suffix.lower()
    with needs_extra("files", f"A {suffix} file"):
        if suffix in _WORKBOOKS:
            from ordfit.data.files.spreadsheets import read_workbook

            return read_workbook(file, rules, sheet, decimal)
        if suffix in _LABELLED:
            from ordfit.data.files.labelled import read_labelled

            return read_labelled(file, rules, encoding, catalog)
        if suffix in _PARQUET:
            from ordfit.data.files.parquet import read_parquet

            return read_parquet(file, rules)
    from ordfit.data.files.delimited import read_delimited

    return read_delimited(file, rules, sep, decimal, encoding)
