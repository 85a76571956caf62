"""Cells of a workbook that are merged down several rows."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Merge(NamedTuple):
    """Rows count from 0, and `bottom` is the last one inside."""

    top: int
    bottom: int
    column: int


def is_opendocument(path: Path) -> bool:
    """Whether a workbook is an .ods file, whatever its name."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "content.xml" in archive.namelist()


def opendocument_merges(path: Path, sheet: str) -> Iterator[Merge]:
    """The merges in an .ods file, which calamine does not report."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    if b"number-rows-spanned" not in content:
        return
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    table = next(table for table in tables if table.get(f"{_TABLE}name") == sheet)
    top = 0
    for row in table.iter(f"{_TABLE}table-row"):
        column = 0
        for cell in row:
            if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                yield Merge(top, top + height - 1, column)
            column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        top += int(row.get(f"{_TABLE}number-rows-repeated", 1))
