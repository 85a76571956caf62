"""SPSS, Stata and SAS files, whose variables carry value labels and missing codes."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from ordfit.data.files.columns import clean_numbers, clean_typed
from ordfit.data.files.missing import Missing, MissingRules, tidy
from ordfit.data.files.value_labels import categorical, names_categories, non_answers
from ordfit.errors import OrdfitError, caution, listing

_READERS = {
    # Only with `user_missing` does pyreadstat tell which labels belong to missing codes.
    ".sav": partial(pyreadstat.read_sav, user_missing=True),
    ".zsav": partial(pyreadstat.read_sav, user_missing=True),
    ".por": pyreadstat.read_por,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}
_TRANSPORT_RECORD = 80


@dataclass(frozen=True)
class _Variable:
    codes: pd.Series
    labels: Mapping[float | str, str]
    missing_ranges: Sequence[Mapping[str, float | str]]
    missing: Missing

    def is_missing(self, codes: pd.Series) -> pd.Series:
        """Which of `codes` the file or the user declares missing, by code or by label."""
        named = [code for code, label in self.labels.items() if self.missing.declares(label)]
        found = codes.isin([*named, *self.missing.codes])
        for bounds in self.missing_ranges:
            low, high = bounds["lo"], bounds["hi"]
            found |= codes == low if low == high else codes.between(low, high)
        return found


def _call(reader: Callable[..., Any], path: Path, encoding: str | None, wanted: str) -> Any:
    try:
        return reader(str(path.expanduser()), **({"encoding": encoding} if encoding else {}))
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        OverflowError,
        UnicodeError,
    ) as error:
        raise OrdfitError(f"{str(error).rstrip('.!')}. Check that {wanted}.") from error


def _check_transport(path: Path) -> None:
    """pyreadstat reads a second data set as rows of the first, and a cut file up to the cut."""
    data = path.read_bytes()
    if (members := data.count(b"HEADER RECORD*******MEMB")) > 1:
        raise OrdfitError(f"It holds {members} data sets. Export the one that you want by itself.")
    if len(data) % _TRANSPORT_RECORD:
        raise OrdfitError("It ends within a record. Check that it is a whole .xpt file.")


def read_labelled(
    path: Path,
    rules: MissingRules,
    encoding: str | None,
    catalog: str | os.PathLike[str] | None,
) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix == ".xpt":
        _check_transport(path)
    raw, meta = _call(_READERS[suffix], path, encoding, f"it is a whole {suffix} file")
    value_labels = meta.variable_value_labels
    if catalog is not None:
        wanted = f"catalog={str(catalog)!r} is a whole .sas7bcat file"
        formats = _call(pyreadstat.read_sas7bcat, Path(catalog), encoding, wanted)[1].value_labels
        value_labels = {n: formats.get(f, {}) for n, f in meta.variable_to_label.items()}
    columns, blanked = {}, []
    for name in raw.columns:
        labels = {code: tidy(label) for code, label in value_labels.get(name, {}).items()}
        ranges = meta.missing_ranges.get(name, ())
        columns[name], gone = _decode(_Variable(raw[name], labels, ranges, rules.for_column(name)))
        blanked += [f"{label!r} in {name!r}" for label in gone]
    if blanked:
        caution(
            f"The labelled codes for {listing(blanked)} are not measurements and were read as "
            "missing. List them in na= to confirm that, or in keep= to keep them."
        )
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs["labels"] = {
        n: tidy(text) for n, text in meta.column_names_to_labels.items() if text
    }
    return frame


def _decode(variable: _Variable) -> tuple[pd.Series, list[str]]:
    """The variable's column, and the labels of any undeclared codes that were made missing."""
    codes = variable.codes
    if variable.labels or variable.missing_ranges:
        codes = codes.mask(variable.is_missing(codes))
    if codes.dtype.kind == "O" and pd.api.types.infer_dtype(codes) in ("integer", "empty"):
        codes = codes.astype(float)
    if codes.dtype.kind in "iuf" and variable.labels:
        return _decode_numbers(codes, variable)
    column = clean_typed(codes, variable.missing)
    present = set(column.dropna().unique()) if variable.labels else set()
    labels = {c: text for c, text in variable.labels.items() if isinstance(c, str) and c in present}
    return categorical(column, labels, ordered=False) if labels else column, []


def _decode_numbers(codes: pd.Series, variable: _Variable) -> tuple[pd.Series, list[str]]:
    # Stata and SAS label their missing values too, under letters.
    labelled = pd.Series(
        [code for code in variable.labels if not isinstance(code, str)], dtype=float
    )
    labels = {code: variable.labels[code] for code in labelled[~variable.is_missing(labelled)]}
    observed = set(codes.dropna().unique().tolist())
    off_scale = {c for c in non_answers(labels, observed) if labels[c] not in variable.missing.kept}
    scale, answers = labels.keys() - off_scale, observed - off_scale
    if not names_categories(scale, answers):
        column = clean_numbers(codes.mask(codes.isin(off_scale)), variable.missing)
        return column, [labels[code] for code in sorted(off_scale & observed)]
    # A "Don't know" or a stray code must not pass for the top of the scale.
    ordered = min(scale) <= min(observed) and max(observed) <= max(scale)
    in_use = {code: label for code, label in labels.items() if code in scale or code in observed}
    return categorical(codes.astype(float), in_use, ordered), []
