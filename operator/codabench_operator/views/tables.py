"""Rows as a table for a terminal, or as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size

from codabench_operator.views import escapes

Cell = str | int | float | None

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(rows: Iterable[Sequence[Cell]]) -> str:
    """Numbers stay numbers. Text can act neither as a formula nor on a terminal."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    return ("'" if cell.startswith(_FORMULA_STARTS) else "") + escapes.plain(cell)


def table(rows: Iterable[Sequence[str]], indent: int = 0) -> str:
    """Formats columns as kubectl does, with no borders and no wrapping."""
    cells = [[escapes.one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = ([*map(set_cell_size, row[:-1], widths), *row[-1:]] for row in cells)
    return "\n".join((" " * indent + "   ".join(row)).rstrip() for row in padded)
