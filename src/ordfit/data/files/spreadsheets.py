"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ordfit.data.files.columns import clean_cells
from ordfit.data.files.header import HEAD_ROWS, find_header
from ordfit.data.files.missing import MissingRules
from ordfit.data.files.numbers import EXACT_WHOLE, is_ambiguous
from ordfit.errors import OrdfitError, caution, suggestion

Cells = Sequence[object]


def read_workbook(
    path: Path, rules: MissingRules, sheet: str | int | None, decimal: str | None
) -> pd.DataFrame:
    try:
        with path.open("rb") as stream:
            rows = _rows(CalamineWorkbook.from_filelike(stream), sheet)
    except CalamineError as error:
        raise OrdfitError(f"It is not a readable workbook ({error}). Save it again.") from error
    header = find_header([[_text(cell) for cell in row] for row in rows[:HEAD_ROWS]])
    columns = list(zip(*rows[header.start :], strict=True)) or [()] * len(header.names)
    raw = pd.DataFrame(dict(enumerate(map(_column, columns))))
    frame = clean_cells(header.name_columns(raw), rules, decimal, shown=set())
    frame.attrs["labels"] = header.labels
    return frame


def _rows(workbook: CalamineWorkbook, sheet: str | int | None) -> Sequence[Cells]:
    names = workbook.sheet_names
    if sheet is None:
        return _first_table(workbook)
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        sheet = names[sheet]
    if sheet not in names:
        raise OrdfitError(f"It has no sheet {sheet!r}. {suggestion(sheet, names)}")
    return workbook.get_sheet_by_name(str(sheet), load_merged_cells=False).to_python()


def _first_table(workbook: CalamineWorkbook) -> Sequence[Cells]:
    """The first visible sheet with several rows and columns, which a cover sheet seldom has."""
    visible = (s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible)
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in visible]
    if not sheets:
        return []
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    first = next((sheet for sheet in sheets if min(sheet.height, sheet.width) > 1), largest)
    if largest.height > 2 * first.height:
        caution(
            f"The sheet {first.name!r} was read, although {largest.name!r} is much longer. "
            "Choose one with sheet=."
        )
    return first.to_python()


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
