"""Plain text, for terminals and logs."""

import textwrap
import unicodedata
from collections.abc import Sequence

from ordfit.messages import DIRECTION_MARKS
from ordfit.render.tables.blocks import (
    Block,
    Cell,
    Facts,
    Grid,
    GridColumn,
    Heading,
    Paragraph,
)

_LINE = 88
_GAP = _INDENT = "  "


def render(blocks: Sequence[Block]) -> str:
    text = "\n\n".join("\n".join(line.rstrip() for line in _lines(block)) for block in blocks)
    # These fill no cell, and would turn around the figures that follow a label on its line.
    return text.translate(dict.fromkeys(map(ord, DIRECTION_MARKS)))


def width(text: str) -> int:
    """The terminal cells that `text` fills."""
    if text.isascii():
        return len(text)
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def justify(text: str, size: int, right: bool) -> str:
    """`text`, padded to `size` terminal cells."""
    space = " " * (size - width(text))
    return space + text if right else text + space


def _centre(text: str, size: int) -> str:
    return justify(" " * ((size - width(text)) // 2) + text, size, right=False)


def _lines(block: Block) -> list[str]:
    match block:
        case Heading(text):
            return [text, "=" * min(width(text), _LINE)]
        case Facts(pairs):
            size = max(width(name) for name, _ in pairs) + 1
            return [
                line
                for name, value in pairs
                for line in _wrap(value, justify(f"{name}:", size, right=False) + " ")
            ]
        case Paragraph(text, lead):
            return _wrap(text, f"{lead} " if lead else "")
        case Grid():
            return _grid(block)


def _wrap(text: str, lead: str = "") -> list[str]:
    lines = textwrap.wrap(
        text,
        _LINE,
        initial_indent=lead,
        subsequent_indent=" " * width(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines or [lead]


def _grid(grid: Grid) -> list[str]:
    sizes = _column_sizes(grid)
    rule = "-" * len(_GAP.join(" " * size for size in sizes))

    def line(cells: Sequence[Cell]) -> str:
        return _GAP.join(
            _centre(cell.text, size)
            if column.centred
            else justify(_INDENT * cell.indent + cell.text + " " * cell.pad, size, column.numeric)
            for cell, size, column in zip(cells, sizes, grid.columns, strict=True)
        )

    lines = [grid.title] if grid.title else []
    lines += _spanners(grid, sizes)
    lines += [line([Cell(column.heading) for column in grid.columns]), rule]
    for position, row in enumerate(grid.rows):
        if row.section:
            lines += ["", row.section] if position else [row.section]
        lines.append(line(row.cells))
    if grid.notes:
        notes = (" ".join(filter(None, pair)) for pair in grid.led_notes)
        lines += [rule, *(part for note in notes for part in _wrap(note))]
    return lines


def _spanners(grid: Grid, sizes: Sequence[int]) -> list[str]:
    spans = [(span.text, _extent(sizes, span.start, span.count)) for span in grid.spans]
    if not spans:
        return []
    return [
        _GAP.join(_centre(text, size) for text, size in spans),
        _GAP.join(("-" if text else " ") * size for text, size in spans),
    ]


def _column_sizes(grid: Grid) -> list[int]:
    sizes = [column_width(column) for column in grid.columns]
    for span in grid.spans:
        sizes[span.start] += max(width(span.text) - _extent(sizes, span.start, span.count), 0)
    return sizes


def column_width(column: GridColumn) -> int:
    """The terminal cells that the column's heading or widest cell fills."""
    cells = (width(_INDENT * cell.indent + cell.text) + cell.pad for cell in column.cells)
    return max([width(column.heading), *cells])


def _extent(sizes: Sequence[int], start: int, count: int) -> int:
    return sum(sizes[start : start + count]) + len(_GAP) * (count - 1)
