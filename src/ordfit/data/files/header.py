"""Find the column names among a table's first rows: below titles, above survey tools' extras."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import pandas as pd

from ordfit.data.files.missing import PLACEHOLDERS
from ordfit.data.files.numbers import is_number, marks_shown, mostly_numbers
from ordfit.data.labels import trimmed
from ordfit.data.non_answer_wordings import worded_as_non_answers
from ordfit.errors import OrdfitError, caution, listing

HEAD_ROWS = 120
"""How many rows to judge the layout from."""

_PREAMBLE_ROWS = 50
_TITLE_ROWS = 2
_QUALTRICS_WORDING = {"Start Date", "Response ID", "ResponseID", "Recorded Date"}
_NEARLY_A_NUMBER = re.compile(r"[<>≤≥~$€£+−-]?\s*\d")
_SURVEYMONKEY_ID = re.compile(r"respondent[ _]?id", re.IGNORECASE)
_SURVEYMONKEY_FILLERS = {"", "Response", "Open-Ended Response"}

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: Row
    """One for each field of the header row; empty where a column has no name."""
    start: int
    """The position of the first row of data."""
    wording: Row = ()
    """Each column's question, where the file has it."""

    def name_columns(self, raw: pd.DataFrame) -> pd.DataFrame:
        """`raw`, whose columns are numbered, under these names and without blank margins."""
        names = {
            position: name or f"column_{position + 1}"
            for position, name in enumerate(self.names)
            if name or raw[position].notna().any()
        }
        kept = raw if len(names) == raw.shape[1] else raw[list(names)]
        return kept.set_axis(numbered(list(names.values())), axis=1)

    @property
    def labels(self) -> dict[str, str]:
        return {name: text for name, text in zip(self.names, self.wording, strict=False) if text}


def numbered(names: Row) -> list[str]:
    """`names` with `_2`, `_3` and so on after each repeat, of which a caution tells."""
    taken, uses, distinct = set(names), Counter[str](), []
    for name in names:
        uses[name] += 1
        if name and uses[name] > 1:
            while f"{name}_{uses[name]}" in taken:
                uses[name] += 1
            name = f"{name}_{uses[name]}"
            taken.add(name)
        distinct.append(name)
    pairs = enumerate(zip(names, distinct, strict=True), 1)
    if changes := [f"{old!r} in column {k} is {new!r}" for k, (old, new) in pairs if old != new]:
        caution(f"Repeated column names were numbered: {listing(changes)}.")
    return distinct


def find_header(head: Sequence[Row]) -> Header:
    """The header of the table that begins with the rows `head`."""
    clean = {cell: trimmed(cell) for cell in set().union(*head)}
    tidied = {position: list(map(clean.__getitem__, row)) for position, row in enumerate(head)}
    filled = {position: row for position, row in tidied.items() if any(row)}
    if not filled:
        raise OrdfitError("It is empty.")
    width = max(map(len, filled.values()))
    positions = list(filled)
    rows = [row + [""] * (width - len(row)) for row in filled.values()]
    top = _after_title(rows, positions) or _names_row(rows)
    names, wording, extra = _survey_rows(rows[top:])
    if len(rows[top]) > 1 and all(is_number(name) for name in names if name):
        raise OrdfitError(
            f"Row {positions[top] + 1} holds only numbers. Add a row of column names above it."
        )
    fields = max(len(filled[position]) for position in positions[top : top + extra + 1])
    return Header(numbered(names[:fields]), positions[top + extra] + 1, wording)


def marks_in(rows: Sequence[Row]) -> set[str]:
    """The decimal marks that the numeric columns of these rows of data show."""
    columns = ([*{*map(str.strip, {*cells})} - {""}] for cells in zip_longest(*rows, fillvalue=""))
    return set().union(*(marks_shown(cells) for cells in columns if mostly_numbers(cells)))


def _after_title(rows: Sequence[Row], positions: Sequence[int]) -> int:
    """The row of names that an empty row sets off from a title, however wide that is; or 0."""
    gaps = [row for row in range(1, len(rows) - 1) if positions[row] > positions[row - 1] + 1]
    if not gaps or gaps[0] > _TITLE_ROWS or gaps[0] + 1 in gaps:
        return 0
    names, below = rows[gaps[0]], rows[gaps[0] + 1 :]
    return gaps[0] if all(names) and _numeric_columns(below) and _is_heading(names, below) else 0


def _names_row(rows: Sequence[Row]) -> int:
    """The first row that names every column in use, or failing that, most of them."""
    used = [position for position, cells in enumerate(zip(*rows, strict=True)) if any(cells)]
    broad = [2 * sum(map(bool, row)) > len(used) for row in rows[:_PREAMBLE_ROWS]]
    first_broad = broad.index(True) if any(broad) else 0
    for position, row in enumerate(rows[:_PREAMBLE_ROWS]):
        if _is_surveymonkey(rows[position:]):
            return position
        # Data frames are saved with their first column, the row names, unnamed.
        if all(row[column] for column in used[1:]):
            if position == 0 or _is_heading(row, rows[position + 1 :]):
                return position
            break
    # Items may be named by numbers, but their table then opens with a named column.
    return first_broad if _is_heading(rows[first_broad][:1], rows[first_broad + 1 :]) else 0


def _is_heading(row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` is unlike the data below: it has no numbers, and no cell that recurs."""
    return not any(
        is_number(cell) or any(other[column] == cell for other in below)
        for column, cell in enumerate(row)
        if cell
    )


def _numeric_columns(rows: Sequence[Row]) -> list[int]:
    columns = ([cell for cell in cells[:20] if cell] for cells in zip(*rows, strict=True))
    return [position for position, cells in enumerate(columns) if mostly_numbers(cells)]


def _survey_rows(rows: Sequence[Row]) -> tuple[Row, Row, int]:
    """The names, the questions' wording, and how many more rows belong to the header."""
    names, second, third = (*rows[:3], (), ())[:3]
    if _is_surveymonkey(rows):
        return *_surveymonkey_names(names, second), 1
    if _is_import_row(third):
        return names, second, 2
    if _is_import_row(second) or _is_rule(second):
        return names, (), 1
    if _QUALTRICS_WORDING.intersection(second):
        return names, second, 1
    if _describes_columns(second, rows[2:]):
        words = listing((repr(cell) for cell in second if cell), most=3)
        caution(f"The row under the column names ({words}) was read as their description.")
        return names, second, 1
    return names, (), 0


def _is_import_row(row: Row) -> bool:
    return any(cell.startswith(('{"ImportId"', "{'ImportId'")) for cell in row)


def _is_rule(row: Row) -> bool:
    """Whether `row` only underlines the names, or says that no column has a unit."""
    return len(row) > 2 and set("".join(row)) == {"-"}


def _describes_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` holds units or questions: words above columns of numbers."""
    if not _is_heading(row, below):
        return False
    numeric = _numeric_columns(below)
    if len(words := {row[column] for column in numeric} - PLACEHOLDERS) != 1:
        return len(words) > 1
    # One word could be an answer instead: "Refused", "<5", or one of several among the numbers.
    (word,) = words
    cells = {other[column] for other in below for column in numeric if row[column] == word}
    answer = _NEARLY_A_NUMBER.match(word) or worded_as_non_answers([word])
    return not answer and all(map(is_number, cells - PLACEHOLDERS))


def _is_surveymonkey(rows: Sequence[Row]) -> bool:
    if len(rows) < 2 or not rows[0][0] or rows[1][0]:
        return False
    spans_items = not all(rows[0])
    has_fillers = any(cell and cell in _SURVEYMONKEY_FILLERS for cell in rows[1])
    if _SURVEYMONKEY_ID.fullmatch(rows[0][0]):
        return spans_items or has_fillers
    return spans_items and has_fillers


def _surveymonkey_names(questions: Row, items: Row) -> tuple[Row, Row]:
    """A question spans its items. An item goes by its own name, unless that is shared."""
    uses = Counter([*questions, *items])
    names, wording, question = [], [], ""
    for heading, item in zip(questions, items, strict=True):
        question = heading or question
        if item in _SURVEYMONKEY_FILLERS:
            names.append(heading)
            wording.append(heading)
        else:
            wording.append(f"{question} - {item}")
            names.append(item if uses[item] == 1 and not is_number(item) else wording[-1])
    return names, wording
