"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from ordfit.data.files.columns import clean_cells
from ordfit.data.files.header import HEAD_ROWS, Header, find_header
from ordfit.data.files.merged import Merge, is_opendocument, opendocument_merges
from ordfit.data.files.missing import MissingRules
from ordfit.data.files.numbers import EXACT_WHOLE, is_ambiguous
from ordfit.data.labels import trimmed
from ordfit.errors import OrdfitError, caution, suggestion
from ordfit.messages import Message

Cells = Sequence[object]


def read_workbook(
    path: Path, rules: MissingRules, sheet: str | int | None, decimal: str | None
) -> pd.DataFrame:
    try:
        with path.open("rb") as stream:
            rows, merges = _rows(CalamineWorkbook.from_filelike(stream), sheet, path)
    except CalamineError as error:
        raise OrdfitError(f"It is not a readable workbook ({error}). Save it again.") from error
    header = find_header([[_text(cell) for cell in row] for row in rows[:HEAD_ROWS]])
    header = _fill_down(rows, merges, header)
    columns = list(zip(*rows[header.start :], strict=True)) or [()] * len(header.names)
    raw = pd.DataFrame(dict(enumerate(map(_column, columns))))
    frame = clean_cells(header.name_columns(raw), rules, decimal, shown=set())
    frame.attrs["labels"] = header.labels
    return frame


def _rows(
    workbook: CalamineWorkbook, wanted: str | int | None, path: Path
) -> tuple[list[list[Any]], list[Merge]]:
    """A sheet's rows, and the merges among them."""
    names = workbook.sheet_names
    if isinstance(wanted, int) and 0 <= wanted < len(names):
        wanted = names[wanted]
    if wanted is not None and wanted not in names:
        raise OrdfitError(f"It has no sheet {wanted!r}. {suggestion(wanted, names)}")
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    is_ods = is_opendocument(path)
    sheets = [
        workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
        for name in (visible if wanted is None else [str(wanted)])
    ]
    if not sheets or (sheet := _first_table(sheets)).start is None:
        return [], []
    merges = (
        opendocument_merges(path, sheet.name)
        if is_ods
        else (Merge(top, bottom, left) for (top, left), (bottom, _) in sheet.merged_cell_ranges)
    )
    down, across = sheet.start
    return sheet.to_python(), [
        Merge(m.top - down, m.bottom - down, m.column - across) for m in merges
    ]


def _first_table(sheets: Sequence[CalamineSheet]) -> CalamineSheet:
    """The first sheet with several rows and columns, which a cover sheet seldom has."""
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    first = next((sheet for sheet in sheets if min(sheet.height, sheet.width) > 1), largest)
    if largest.height > 2 * first.height:
        caution(
            Message(
                "The sheet {name!r} was read, although {other!r} is much longer. Choose one with "
                "{sheet=}.",
                name=first.name,
                other=largest.name,
            )
        )
    return first


def _fill_down(rows: list[list[Any]], merges: Sequence[Merge], header: Header) -> Header:
    """Give a merged cell's value to each of its rows of data, or to the header if it ends there."""
    names = list(header.names)
    for top, bottom, column in merges:
        if not (0 <= top < len(rows) and 0 <= column < len(names)):
            continue
        if top >= header.start:
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]
        elif bottom == header.start - 1:
            names[column] = names[column] or trimmed(_text(rows[top][column]))
    return replace(header, names=names)


def _column(cells: Cells) -> pd.Series:
    column = pd.Series([None if cell == "" else cell for cell in cells], dtype=object)
    kind = pd.api.types.infer_dtype(column)
    if kind in ("floating", "integer", "mixed-integer-float"):
        return column.astype(float)
    if kind in ("date", "datetime"):
        return column.astype("datetime64[us]")
    return pd.Series([_text(cell).strip() or None for cell in cells], dtype=object)


def _text(cell: object) -> str:
    """A cell as text. A stored number is spelled so that only one reading is possible."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < EXACT_WHOLE:
        return str(int(cell))
    return f"{cell}0" if isinstance(cell, float) and is_ambiguous(str(cell)) else str(cell)
