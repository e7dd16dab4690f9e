"""Printing results as a table, or as data for a script."""

import json
from collections.abc import Iterable, Sequence
from enum import StrEnum

import yaml

from codabench_operator.cli import terminal
from codabench_operator.views import tables
from codabench_operator.views.tables import Cell, csv_text


class Format(StrEnum):
    """A machine-readable output format."""

    JSON = "json"
    YAML = "yaml"


class ResultFormat(StrEnum):
    """A machine-readable format for results."""

    CSV = "csv"
    JSON = "json"
    YAML = "yaml"


def wants_document(output: str | None) -> bool:
    return output in tuple(Format)


def dump(document: object, output: str | None) -> None:
    if output == Format.JSON:
        terminal.say(json.dumps(document, indent=2))
    else:
        terminal.say(yaml.safe_dump(document, sort_keys=False).rstrip())


def print_table(rows: Iterable[Sequence[Cell]], *, as_csv: bool = False) -> None:
    if as_csv:
        print(csv_text(rows), end="", flush=True)
    else:
        terminal.say(tables.table([["-" if cell is None else str(cell) for cell in row] for row in rows]))
