"""SPSS, Stata and SAS files, whose variables carry value labels and missing codes."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from ordfit.data.files.columns import clean_numbers, clean_typed
from ordfit.data.files.missing import Missing, MissingRules
from ordfit.data.files.value_labels import categorical, names_categories
from ordfit.data.labels import trimmed
from ordfit.data.non_answers import non_answers
from ordfit.data.precision import as_typed
from ordfit.errors import OrdfitError, caution, listing, refusal
from ordfit.messages import Message
from ordfit.runtime.atomic import expanded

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
_FORMAT_WIDTH = re.compile(r"\d*(\.\d*)?$")


@dataclass(frozen=True)
class _Variable:
    codes: pd.Series
    labels: Mapping[float | str, str]
    missing_ranges: Sequence[Mapping[str, float | str]]
    missing: Missing

    def is_missing(self, codes: pd.Series) -> pd.Series:
        """Which of `codes` the file or the user declares missing, by code or by label."""
        named = [code for code, label in self.labels.items() if self.missing.declares(label)]
        return codes.isin([*named, *self.missing.codes]) | self.is_missing_in_file(codes)

    def is_missing_in_file(self, codes: pd.Series) -> pd.Series:
        found = pd.Series(False, codes.index)
        for bounds in self.missing_ranges:
            low, high = bounds["lo"], bounds["hi"]
            found |= codes == low if low == high else codes.between(low, high)
        return found


@dataclass(frozen=True)
class _Decoded:
    column: pd.Series
    blanked: Sequence[str] = ()
    """The labels of undeclared codes that were made missing."""
    off_scale: list[str] | None = None
    """The categories that are no answers; none at all if the user keeps them as answers."""


def _call(reader: Callable[..., Any], path: Path, encoding: str | None, wanted: str) -> Any:
    try:
        return reader(str(path.absolute()), **({"encoding": encoding} if encoding else {}))
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        OverflowError,
        UnicodeError,
    ) as error:
        cause = str(error).rstrip(".!")
        raise refusal("{cause}. Check that {wanted}.", cause=cause, wanted=wanted) from error


def _check_transport(path: Path) -> None:
    """Refuse a truncated .xpt file, or one of several data sets: pyreadstat misreads both."""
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
        value_labels = _catalog_labels(catalog, meta.variable_to_label, encoding)
    decoded = {}
    for name in raw.columns:
        if meta.readstat_variable_types.get(name) == "float":
            raw[name] = _as_stored(raw[name])
        labels = {code: trimmed(label) for code, label in value_labels.get(name, {}).items()}
        ranges = meta.missing_ranges.get(name, ())
        decoded[name] = _decode(_Variable(raw[name], labels, ranges, rules.for_column(name)))
    blanked = [f"{label!r} in {name!r}" for name, d in decoded.items() for label in d.blanked]
    if blanked:
        caution(
            Message(
                "The labelled codes for {labels} are not measurements and were read as missing. "
                "List them in {na=} to confirm that, or in {keep=} to keep them.",
                labels=listing(blanked),
            )
        )
    frame = pd.DataFrame({name: d.column for name, d in decoded.items()}, copy=False)
    frame.attrs["off_scale"] = {
        name: d.off_scale for name, d in decoded.items() if d.off_scale is not None
    }
    frame.attrs["labels"] = {
        n: trimmed(text) for n, text in meta.column_names_to_labels.items() if text
    }
    return frame


def _catalog_labels(
    catalog: str | os.PathLike[str], formats: Mapping[str, str], encoding: str | None
) -> dict[str, Mapping[float | str, str]]:
    """The value labels of each variable, whose format in `formats` may carry a width and a dot."""

    def bare(name: str) -> str:
        return _FORMAT_WIDTH.sub("", name).upper()

    wanted = Message("{catalog=path} is a whole .sas7bcat file", path=str(catalog))
    stored = _call(pyreadstat.read_sas7bcat, expanded(catalog), encoding, wanted)[1].value_labels
    known = {bare(name): labels for name, labels in stored.items()}
    found = {name: known[bare(form)] for name, form in formats.items() if bare(form) in known}
    if not found:
        raise refusal(
            "None of its variables has a format of {catalog=path}. Name the catalog that belongs "
            "to it, or leave the option out.",
            path=str(catalog),
        )
    return found


def _as_stored(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Stata's short floats as they were typed. pyreadstat widens 0.1 to 0.10000000149."""
    numbers = pd.to_numeric(column, errors="coerce")  # Tagged missing values are letters.
    typed = as_typed(numbers.to_numpy("float32"))
    return column.mask(numbers.notna(), pd.Series(typed, column.index))


def _decode(variable: _Variable) -> _Decoded:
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
    return _Decoded(categorical(column, labels, ordered=False) if labels else column)


def _decode_numbers(codes: pd.Series, variable: _Variable) -> _Decoded:
    # Stata and SAS label their missing values too, under letters.
    labelled = pd.Series(
        [code for code in variable.labels if not isinstance(code, str)], dtype=float
    )
    labels = {code: variable.labels[code] for code in labelled[~variable.is_missing(labelled)]}
    observed = set(codes.dropna().unique().tolist())
    # The codes in `na` count here, or leaving out an answer would open a gap in the scale.
    codebook = {c: variable.labels[c] for c in labelled[~variable.is_missing_in_file(labelled)]}
    apart = non_answers(codebook, observed) & labels.keys()
    off_scale = {code for code in apart if labels[code] not in variable.missing.kept}
    scale, answers = labels.keys() - off_scale, observed - off_scale
    if not names_categories(scale, answers):
        column = clean_numbers(codes.mask(codes.isin(off_scale)), variable.missing)
        return _Decoded(column, [labels[code] for code in sorted(off_scale & observed)])
    # A "Don't know" or a stray code must pass neither for an end of the scale nor for a baseline.
    low, high = min(scale), max(scale)
    last = {code for code in observed if code in off_scale or not low <= code <= high}
    in_use = {code: label for code, label in labels.items() if code in scale or code in observed}
    column = categorical(codes.astype(float), in_use, not last, last)
    if last:
        return _Decoded(column, off_scale=column.cat.categories[-len(last) :].tolist())
    return _Decoded(column, off_scale=[] if apart - off_scale else None)
