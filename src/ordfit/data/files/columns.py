"""From a file's raw columns to clean ones: spaces, missing values, numbers and stray rows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pandas as pd

from ordfit.data.files import numbers
from ordfit.data.files.missing import PLACEHOLDERS, Missing, MissingRules
from ordfit.data.labels import trimmed
from ordfit.errors import caution, refusal

_SUMMARY_WORD = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)
_CLEAN_WORDS = "[!-~]+(?: [!-~]+)*"
_LONG = 10_000


@dataclass(frozen=True)
class _Text:
    """A column of text as its distinct cells, so that each is cleaned once."""

    codes: npt.NDArray[np.intp]
    """Each row's position in `cells`, or -1."""
    cells: list[str | None]
    labels: list[str]
    """The cells that are not missing, each once."""
    numeric: bool
    """Whether most labels are numbers."""
    intact: pd.Series | None = None
    """The column itself, if cleaning changed none of its cells."""

    def spread(self, values: list[str | None] | list[float]) -> pd.Series:
        """The column in which each cell is replaced by its entry in `values`."""
        distinct = pd.Series(values, dtype=None if self.labels else float)
        return pd.Series(distinct.array.take(self.codes, allow_fill=True), copy=False)


def clean_cells(
    raw: pd.DataFrame, rules: MissingRules, decimal: str | None, shown: set[str]
) -> pd.DataFrame:
    """Clean a table whose cells are untyped, as in CSV files and spreadsheets.

    `shown` holds the decimal marks seen in columns that are numbers already.
    """
    raw = _without_summary_row(_without_empty_rows(raw))
    columns = dict(zip(raw.columns, (column for _, column in raw.items()), strict=True))
    missing = {name: rules.for_column(name) for name in columns}
    texts = {
        name: _text(column, missing[name])
        for name, column in columns.items()
        if column.dtype.kind == "O" and not _are_clean_words(column, missing[name])
    }
    marks = {name: numbers.marks_shown(t.labels) for name, t in texts.items() if t.numeric}
    in_file = {decimal} if decimal else shown.union(*marks.values())
    for name, column in columns.items():
        if name in marks:
            mark = _decimal_mark(name, texts[name], marks[name], in_file)
            columns[name] = _as_numbers(texts[name], mark, missing[name])
        elif name in texts:
            columns[name] = _as_text(texts[name])
        else:
            columns[name] = clean_numbers(column, missing[name])
    return pd.DataFrame({name: column.array for name, column in columns.items()}, copy=False)


def clean_typed(column: pd.Series, missing: Missing) -> pd.Series:
    """Clean a column whose type the file states. Text stays text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _clean_categories(column, missing)
    if pd.api.types.infer_dtype(column) == "string":
        text = _text(column, missing)
        return text.spread(text.cells)
    return clean_numbers(column, missing)


def clean_numbers(column: pd.Series, missing: Missing) -> pd.Series:
    """The column with the user's missing codes blanked, as integers if that loses nothing."""
    if column.dtype.kind not in "iuf":
        return column
    if missing.codes and (coded := column.isin(missing.codes)).any():
        column = column.mask(coded)
    if column.dtype == float and _whole(column.to_numpy()[:20]) and _whole(column.to_numpy()):
        return column.astype("int64")
    return column


def _whole(values: npt.NDArray[np.float64]) -> bool:
    return bool(((values == np.rint(values)) & (np.abs(values) < numbers.EXACT_WHOLE)).all())


def _are_clean_words(column: pd.Series, missing: Missing) -> bool:
    """Whether a long column of different texts, such as ids, needs no cleaning.

    Such a column would gain nothing from `_text`, and searching it takes no Python strings.
    """
    if len(column) < _LONG or missing.words or not isinstance(column.dtype, pd.StringDtype):
        return False
    sample = column.iloc[:: len(column) // 300].dropna().tolist()
    if len(set(sample)) < 100 or any(map(numbers.is_number, sample)):
        return False
    return bool(column.str.fullmatch(_CLEAN_WORDS, na=True).all()) and not (
        column.isin(PLACEHOLDERS).any()
    )


def _text(column: pd.Series, missing: Missing) -> _Text:
    codes, distinct = column.factorize()
    written = list(map(str, np.asarray(distinct, object)))
    # One pass over all cells shows that most columns are tidy already.
    joined = "\0".join(written)
    untidy = trimmed(joined) != joined or " \0" in joined or "\0 " in joined
    cells = list(map(trimmed, written)) if untidy else written
    labels = list(dict.fromkeys(cells)) if untidy else cells
    sample = numbers.sample_of(labels)
    numeric = numbers.mostly_numbers([*set(sample) - missing.among(sample, numeric=True)])
    if not (absent := missing.among(labels, numeric)):
        intact = labels and not untidy and isinstance(column.dtype, pd.StringDtype)
        return _Text(codes, [*cells], labels, numeric, column if intact else None)
    present = [label for label in labels if label not in absent]
    return _Text(codes, [None if cell in absent else cell for cell in cells], present, numeric)


def _as_text(text: _Text) -> pd.Series:
    column = text.spread(text.cells) if text.intact is None else text.intact
    logical = 0 < len(text.labels) <= 6 and {t.lower() for t in text.labels} <= {"true", "false"}
    return column.str.lower() == "true" if logical and column.notna().all() else column


def _decimal_mark(name: str, text: _Text, own: set[str], in_file: set[str]) -> str:
    """A column's decimal mark: from its own cells, else from the file's; an error if unclear."""
    for shown in (own, in_file):
        if len(shown) == 1:
            return next(iter(shown))
    if label := next(filter(numbers.is_ambiguous, text.labels), None):
        row = int(np.argmax(text.codes == text.cells.index(label))) + 1
        point, comma = (numbers.spelled_plainly(label, mark) for mark in numbers.MARKS)
        raise refusal(
            "{label!r} in column {name!r} (data row {row:,}) is ambiguous. Pass {decimal='.'} if "
            "it means {point}, or {decimal=','} if it means {comma}.",
            label=label,
            name=name,
            row=row,
            point=point,
            comma=comma,
        )
    return "."


def _as_numbers(text: _Text, mark: str, missing: Missing) -> pd.Series:
    if numbers.are_identifiers(text.labels):
        return text.spread(text.cells)
    plain = [cell and numbers.spelled_plainly(cell, mark) for cell in text.cells]
    if plain.count(None) > text.cells.count(None):
        # Stray words stay, for a fit that uses the column to name them among plain numbers.
        return text.spread([number or cell for number, cell in zip(plain, text.cells, strict=True)])
    return clean_numbers(text.spread([float(number or "nan") for number in plain]), missing)


def _clean_categories(column: pd.Series, missing: Missing) -> pd.Series:
    cleaned: Mapping[object, object] = {
        old: trimmed(old) if isinstance(old, str) else old for old in column.cat.categories
    }
    kept = [
        new
        for new in dict.fromkeys(cleaned.values())
        if not (new == "" or missing.declares(str(new)) or new in missing.codes)
    ]
    positions = np.append(pd.Index(kept).get_indexer(pd.Index(list(cleaned.values()))), -1)
    codes = positions[column.cat.codes]
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(kept), column.cat.ordered))


def _without_empty_rows(raw: pd.DataFrame) -> pd.DataFrame:
    empty = np.arange(len(raw))
    for _, column in raw.items():
        rest = column if len(empty) == len(raw) else column.iloc[empty]
        empty = empty[rest.isna().to_numpy()]
        if not len(empty):
            return raw
    return raw.drop(index=pd.Index(empty)).reset_index(drop=True)


def _without_summary_row(raw: pd.DataFrame) -> pd.DataFrame:
    """Leave out a last row that calls itself a total or a mean, if its figures bear that out."""
    last = raw.iloc[-1].dropna() if len(raw) > 2 else pd.Series()
    if last.empty or not _SUMMARY_WORD.fullmatch(word := trimmed(str(last.iloc[0]))):
        return raw
    if (raw[last.index[0]] == last.iloc[0]).sum() > 1:
        return raw
    for name in last.index[1:]:
        values = pd.to_numeric(raw[name], errors="coerce").to_numpy(float)
        above, figure = values[:-1][np.isfinite(values[:-1])], values[-1]
        is_sum = np.count_nonzero(above) > 1 and np.isclose(figure, above.sum())
        if is_sum or (len(above) > 1 and figure % 1 > 0 and abs(figure - above.mean()) < 0.051):
            caution(f"The last row, {word!r}, sums up the rows above it and was left out.")
            return raw.iloc[:-1]
    return raw
