"""CSV and its relatives. pandas parses the rows; the checks around it keep it from guessing."""

import csv
import io
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from ordfit.data.files.columns import clean_cells
from ordfit.data.files.header import HEAD_ROWS, Header, find_header, marks_in
from ordfit.data.files.missing import MissingRules
from ordfit.data.files.numbers import EXACT_WHOLE
from ordfit.errors import OrdfitError, refusal

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = "\t;,|"
_SAMPLE = 200_000
_SEPARATOR_SAMPLE = 20_000
_CELL_LIMIT_LOCK = threading.Lock()
_SCAN_BLOCK = 1 << 18
_LINE = re.compile(r".*\n|.+")
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
_OTHER_ALPHABET = re.compile("[À-ÿ]{5}")
"""What a Cyrillic or Greek word looks like in Windows-1252."""


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    """Lift the csv module's limit on a cell, which holds for the whole process, for a while."""
    with _CELL_LIMIT_LOCK:
        before = csv.field_size_limit(2**31 - 1)
        try:
            yield
        finally:
            csv.field_size_limit(before)


@dataclass(frozen=True)
class _Record:
    cells: list[str]
    start: int
    end: int


@dataclass(frozen=True)
class _Body:
    """The rows under the header."""

    data: bytes
    """The whole file in UTF-8."""
    start: int
    """Where in `data` the rows begin."""
    header: Header
    sep: str
    width: int
    marks: set[str]
    """The decimal marks that the first rows show."""

    def parse(
        self, decimal: str, missing: list[str], as_text: list[int] | None = None
    ) -> pd.DataFrame:
        """All columns with the types that pandas infers, or else just the columns `as_text`."""
        stream = io.BytesIO(self.data)
        stream.seek(self.start)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            return pd.read_csv(
                stream,
                sep=self.sep,
                header=None,
                names=list(range(self.width)),
                usecols=as_text,
                dtype=None if as_text is None else str,
                decimal=decimal,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=missing,
            )

    def blocks(self, overlap: int = 0) -> Iterator[NDArray[np.uint8]]:
        """The rows' bytes in pieces that fit the cache, each with `overlap` on either side."""
        data = np.frombuffer(self.data, np.uint8)
        for start in range(self.start, len(data), _SCAN_BLOCK):
            yield data[start - overlap : start + _SCAN_BLOCK + overlap]

    def count(self, char: str) -> int:
        return sum(int(np.count_nonzero(block == ord(char))) for block in self.blocks())

    @_cells_of_any_length()
    def check_every_row(self) -> None:
        """Scan the rows one by one, and raise an error at the first with too few or many cells."""
        text = self.data.decode()
        start = len(self.data[: self.start].decode())
        _refuse_ragged(text, _records(text, self.sep, start), self.header, self.sep)


def read_delimited(
    path: Path, rules: MissingRules, sep: str | None, decimal: str | None, encoding: str | None
) -> pd.DataFrame:
    body = _find_body(_decode(path.read_bytes(), encoding), sep)
    # Between commas, a bare 1.234 has a decimal point.
    marks = {decimal} if decimal else {"."} if body.sep == "," else body.marks
    mark = "," if marks == {","} else "."
    try:
        raw = body.parse(mark, rules.spellings)
    except pd.errors.ParserError as error:
        body.check_every_row()
        raise OrdfitError(f"Check its quotes and separators. {error}".strip()) from error
    if not _is_rectangular(body, raw):
        body.check_every_row()
    if doubtful := _doubtful_columns(body, raw, mark_known=len(marks) == 1):
        raw[doubtful] = body.parse(mark, rules.spellings, as_text=doubtful)
    frame = clean_cells(body.header.name_columns(raw), rules, decimal, body.marks)
    frame.attrs["labels"] = body.header.labels
    return frame


@_cells_of_any_length()
def _find_body(text: str, sep: str | None) -> _Body:
    named, sep = bool(sep), sep or _separator(text)
    head = list(islice(_records(text, sep), HEAD_ROWS))
    header = find_header([record.cells for record in head])
    _refuse_ragged(text, head[header.start :], header, sep)
    if not named:
        _refuse_two_readings(text, head, header, sep)
    rows = [record.cells for record in head[header.start :]]
    start = len(text[: head[header.start - 1].end].encode())
    width = max([len(header.names), *map(len, rows)])
    return _Body(text.encode(), start, header, sep, width, marks_in(rows))


def _decode(data: bytes, encoding: str | None) -> str:
    """The file's text, with one kind of line end."""
    if encoding:
        try:
            text = data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise refusal(
                "{encoding=given} does not fit it: {error}.", given=encoding, error=error
            ) from error
    else:
        # With next to nothing to rate, it takes the first encoding in which all bytes are valid.
        text = str(from_bytes(data, steps=1, chunk_size=1, cp_isolation=_ENCODINGS).best() or "")
    _refuse_garbled(data, text[:_SAMPLE], named=bool(encoding))
    if "\0" in text:
        text = text.replace("\0", "")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff")


def _refuse_garbled(data: bytes, sample: str, named: bool) -> None:
    binary = (len(data) > 3 and not sample) or 100 * len(_CONTROL.findall(sample)) > len(sample)
    word = None if named else _OTHER_ALPHABET.search(sample)
    if binary or (word and word[0].encode("cp1252") in data):
        raise refusal(
            "It is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding, as in "
            "{encoding='cp1251'}, or if it is a binary file, give it the extension of its format."
        )


def _separator(text: str) -> str:
    """The separator that Excel's first line declares, or that the first rows show, if any."""
    if declared := re.match(r'"?sep=(.)"?\n', text):
        return declared[1]
    sample = text[:_SEPARATOR_SAMPLE]
    if not any(other in sample for other in _SEPARATORS.replace(",", "")):
        return ","
    from clevercsv import Detector  # Its import takes a tenth of a second.

    dialect = Detector().detect(sample, delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _records(text: str, sep: str, start: int = 0) -> Iterator[_Record]:
    end = start

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text, end):
            end = line.end()
            yield line[0]

    try:
        for cells in csv.reader(lines(), delimiter=sep, skipinitialspace=True):
            if text.find("\n", start, end - 1) >= 0:
                # A stray quote swallows the rows up to the next one, and ends inside a cell.
                next(
                    csv.reader([text[start:end]], delimiter=sep, skipinitialspace=True, strict=True)
                )
            yield _Record(cells, start, end)
            start = end
    except csv.Error as error:
        raise OrdfitError(
            f"A quote on line {_line_number(text, start):,} is not closed. Close or remove it."
        ) from error


def _line_number(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _refuse_ragged(text: str, records: Iterable[_Record], header: Header, sep: str) -> None:
    named = max(position for position, name in enumerate(header.names, 1) if name)
    for record in records:
        cells = record.cells
        short = len(cells) < named and any(map(str.strip, cells))
        if short or any(map(str.strip, cells[len(header.names) :])):
            fields = "1 field" if named == 1 else f"{named} fields"
            remedy = (
                "Complete the row, or delete it if it is a note"
                if short
                else "Put quotes around cells that hold the separator, or name every column"
            )
            line = text[record.start : record.end].strip()
            found = (
                f"The header has {fields}, but line {_line_number(text, record.start):,} has "
                f"{len(cells)}: {line[:60]!r}. {remedy}. If the separator is not {sep!r}"
            )
            if other := next((mark for mark in _SEPARATORS if mark != sep and mark in line), None):
                raise refusal("{found}, name it, as in {sep=mark}.", found=found, mark=other)
            raise refusal("{found}, name it with {sep=}.", found=found)


def _refuse_two_readings(text: str, head: list[_Record], header: Header, sep: str) -> None:
    """Refuse a table that another separator would also split into even rows.

    Commas are common within cells, so they count only if they would make a title the header.
    """
    lines = [text[record.start : record.end] for record in head]
    title = [line for line in lines[: header.start - 1] if line.strip()][-1:] or [""]
    table = [line for line in lines[header.start - 1 :] if line.strip()]
    if len(table) < 2 or any('"' in line for line in table):
        return
    for other in _SEPARATORS.replace(sep, ""):
        counts = {line.count(other) for line in table + title * (other == ",")}
        if len(counts) == 1 and 0 not in counts:
            raise refusal(
                "Both {found!r} and {mark!r} split its rows evenly. Name the separator, as in "
                "{sep=mark}.",
                found=sep,
                mark=other,
            )


def _is_rectangular(body: _Body, raw: pd.DataFrame) -> bool:
    """A quick proof that each line is one full row; pandas pads short rows in silence."""
    if any(raw[extra].notna().any() for extra in range(len(body.header.names), body.width)):
        return False
    if body.count("\n") + (not body.data.endswith(b"\n")) != len(raw):
        return False
    if raw[body.width - 1].notna().all():
        return True
    return body.count(body.sep) - _quoted_separators(body) == len(raw) * (body.width - 1)


def _quoted_separators(body: _Body) -> int:
    if body.data.find(b'"', body.start) < 0:
        return 0
    found, inside = 0, False
    for block in body.blocks():
        quoted = np.logical_xor.accumulate(block == ord('"')) ^ inside
        found, inside = found + int(np.count_nonzero(quoted & (block == ord(body.sep)))), quoted[-1]
    return found


def _doubtful_columns(body: _Body, raw: pd.DataFrame, mark_known: bool) -> list[int]:
    """The columns whose conversion by pandas may have lost something."""
    padded = _has_leading_zeros(body)
    points_unclear = not mark_known and b"." in body.data

    def doubtful(column: pd.Series) -> bool:
        if column.dtype.kind not in "iuf":
            return pd.api.types.infer_dtype(column) not in ("string", "boolean", "empty")
        values = column.to_numpy()
        if values.dtype.kind == "f":
            if points_unclear:
                return True
            if (np.abs(np.modf(values[:HEAD_ROWS])[0]) > 0).any():
                return False
        return padded or bool((values >= EXACT_WHOLE).any())

    return [position for position, (_, column) in enumerate(raw.items()) if doubtful(column)]


def _has_leading_zeros(body: _Body) -> bool:
    """Whether any cell may start like 007. A regular expression takes ten times as long."""
    for block in body.blocks(overlap=1):
        before, first, second = block[:-2], block[1:-1], block[2:]
        opens = (before == ord(body.sep)) | (before <= ord('"'))
        if (opens & (first == ord("0")) & (second - ord("0") < 10)).any():
            return True
    return False
