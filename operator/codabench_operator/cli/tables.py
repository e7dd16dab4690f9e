"""Printing rows as a table for the terminal, or as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from enum import StrEnum

from codabench_operator.cli import terminal

Cell = str | int | float | None

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class ResultFormat(StrEnum):
    """A machine-readable format for results."""

    CSV = "csv"
    JSON = "json"
    YAML = "yaml"


def print_table(rows: Iterable[Sequence[Cell]], *, as_csv: bool) -> None:
    if as_csv:
        print(csv_text(rows), end="", flush=True)
    else:
        terminal.say(terminal.table([["-" if cell is None else str(cell) for cell in row] for row in rows]))


def csv_text(rows: Iterable[Sequence[Cell]]) -> str:
    """Numbers stay numbers. Text can act neither as a formula nor on a terminal."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    return ("'" if cell.startswith(_FORMULA_STARTS) else "") + terminal.plain(cell)
