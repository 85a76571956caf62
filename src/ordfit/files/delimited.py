"""CSV and its relatives. pandas parses the rows; the checks around it keep it from guessing."""

import csv
import io
import re
import statistics
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

from ..errors import OrdfitError
from .columns import clean_cells
from .header import HEAD_ROWS, Header, find_header, marks_in
from .missing import MissingRules
from .numbers import EXACT_WHOLE

_SEPARATORS = "\t;,|"
_SAMPLE = 200_000
_SCAN_BLOCK = 1 << 18
_LINE = re.compile(r".*\n|.+")
_QUOTED = re.compile(r'"[^"]*"')
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")


@dataclass(frozen=True)
class _Record:
    cells: list[str]
    start: int
    end: int


@dataclass(frozen=True)
class _Body:
    """The rows under the header, in UTF-8."""

    data: bytes
    sep: str
    width: int
    decimal: str
    missing: list[str]

    def parse(self, as_text: Sequence[int] | None = None) -> pd.DataFrame:
        """All columns with the types that pandas infers, or else just the columns `as_text`."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            return pd.read_csv(
                io.BytesIO(self.data),
                sep=self.sep,
                header=None,
                names=list(range(self.width)),
                usecols=as_text,
                dtype=None if as_text is None else str,
                decimal=self.decimal,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=self.missing,
            )


def read_delimited(
    path: Path,
    rules: MissingRules,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    text = _decode(path.read_bytes(), encoding)
    sep = sep or _separator(text[:_SAMPLE])
    head = list(islice(_records(text, sep), HEAD_ROWS))
    header = find_header([record.cells for record in head])
    _refuse_unsplit(header, sep)
    start, first_rows = head[header.start - 1].end, head[header.start :]
    _refuse_ragged(text, iter(first_rows), header)

    shown = marks_in([record.cells for record in first_rows])
    mark = decimal or (next(iter(shown)) if len(shown) == 1 else None)
    width = max([len(header.names), *(len(record.cells) for record in first_rows)])
    body = _Body(text[start:].encode(), sep, width, mark or ".", rules.spellings)
    try:
        raw = body.parse()
    except pd.errors.ParserError as error:
        _refuse_ragged(text, _records(text, sep, start), header)
        raise OrdfitError(f"Its rows cannot be split. Check the quotes. {error}".strip()) from error
    if not _is_rectangular(body, raw, header):
        _refuse_ragged(text, _records(text, sep, start), header)
    del text
    # Between commas, a bare 1.234 has a decimal point.
    if doubtful := _doubtful_columns(body, raw, mark_known=bool(mark) or sep == ","):
        raw[doubtful] = body.parse(as_text=doubtful)
    frame = clean_cells(header.name_columns(raw), rules, decimal, shown)
    frame.attrs["labels"] = header.labels
    return frame


def _decode(data: bytes, encoding: str | None) -> str:
    """The file's text, with one kind of line end."""
    if encoding:
        try:
            text = data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise OrdfitError(f"encoding={encoding!r} does not fit it: {error}.") from error
    else:
        match = charset_normalizer.from_bytes(
            data,
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            threshold=1.0,
            preemptive_behaviour=False,
        ).best()
        text = "" if match is None else str(match)
    sample = text[:_SAMPLE]
    if (len(data) > 3 and not text) or 100 * len(_CONTROL.findall(sample)) > len(sample):
        raise OrdfitError(
            "It is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding, as in "
            "encoding='cp1251', or if it is a binary file, give it the extension of its format."
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", "").removeprefix("\ufeff")


def _separator(sample: str) -> str:
    if declared := re.match(r'"?sep=(.)"?\n', sample):
        return declared[1]
    lines = _QUOTED.sub("", sample).split("\n")[:HEAD_ROWS]
    counts = [sum(map(line.count, _SEPARATORS)) for line in lines]
    # Titles and notes, which hold few separators, would confuse the sniffer.
    typical = statistics.median_high([count for count in counts if count] or [1])
    table = [line for line, count in zip(lines, counts, strict=True) if 3 * count >= typical]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff("\n".join(table).replace("'", ""), _SEPARATORS).delimiter
    except csv.Error:
        return max(",;\t", key="".join(table).count)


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


def _refuse_unsplit(header: Header, sep: str) -> None:
    for other in _SEPARATORS.replace(sep, ""):
        if len(header.names) == 1 and other in header.names[0] and other != ",":
            raise OrdfitError(f"Its header is one field, yet holds {other!r}. Pass sep={other!r}.")


def _refuse_ragged(text: str, records: Iterator[_Record], header: Header) -> None:
    named = max(position for position, name in enumerate(header.names, 1) if name)
    for record in records:
        cells = record.cells
        short = len(cells) < named and any(map(str.strip, cells))
        if short or any(map(str.strip, cells[len(header.names) :])):
            remedy = (
                "Complete the row, or delete it if it is a note"
                if short
                else "Put quotes around cells that hold the separator, or name every column"
            )
            raise OrdfitError(
                f"The header has {named} fields, but line {_line_number(text, record.start):,} has "
                f"{len(cells)}: {text[record.start : record.end].strip()[:60]!r}. {remedy}."
            )


def _is_rectangular(body: _Body, raw: pd.DataFrame, header: Header) -> bool:
    """A quick proof that each line is one full row; pandas pads short rows in silence."""
    if raw.iloc[:, len(header.names) :].notna().any(axis=None):
        return False
    if body.data.count(b"\n") + (not body.data.endswith(b"\n")) != len(raw):
        return False
    if raw[body.width - 1].notna().all():
        return True
    skeleton = body.data.translate(None, bytes(set(range(256)) - {ord(body.sep), ord('"')}))
    return len(_QUOTED.sub("", skeleton.decode())) == len(raw) * (body.width - 1)


def _doubtful_columns(body: _Body, raw: pd.DataFrame, mark_known: bool) -> list[int]:
    """The columns whose conversion by pandas may have lost something."""
    padded = _has_leading_zeros(body)
    points_unclear = not mark_known and b"." in body.data

    def doubtful(column: pd.Series) -> bool:
        if column.dtype.kind not in "iuf":
            return pd.api.types.infer_dtype(column) not in ("string", "boolean", "empty")
        if points_unclear and column.dtype.kind == "f":
            return True
        if (column.iloc[:HEAD_ROWS].dropna().mod(1) > 0).any():
            return False
        return padded or bool(column.max() >= EXACT_WHOLE)

    return [position for position in range(body.width) if doubtful(raw[position])]


def _has_leading_zeros(body: _Body) -> bool:
    """Whether any cell may start like 007. A regular expression takes ten times as long."""
    data = np.frombuffer(body.data, np.uint8)
    for start in range(0, len(data), _SCAN_BLOCK):
        block = data[start : start + _SCAN_BLOCK + 2]
        before, first, second = block[:-2], block[1:-1], block[2:]
        opens = (before == ord(body.sep)) | (before <= ord('"'))
        if (opens & (first == ord("0")) & (second - ord("0") < 10)).any():
            return True
    return re.match(rb"0\d", body.data) is not None
