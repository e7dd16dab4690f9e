"""Formatting scores as the competition's leaderboard would show them."""

from collections.abc import Mapping, Sequence

from codabench_operator.cli import terminal
from codabench_operator.cli.competition import COMPUTATIONS, Column

MAX_DECIMALS = 17


def row(columns: Sequence[Column], scores: Mapping[str, float]) -> dict[str, float | None]:
    """Returns each column's value by key. As on Codabench, a computed column ignores missing operands."""
    values = {column.key: scores.get(column.key) for column in columns}
    for column in columns:
        if column.computation:
            operands = [values[other.key] for other in columns if other.index in column.operands]
            if present := [value for value in operands if value is not None]:
                values[column.key] = COMPUTATIONS[column.computation](present)
    return values


def table(columns: Sequence[Column], results: Mapping[str, Mapping[str, float]]) -> str:
    """Formats one line per run. Without columns, every score is shown, unrounded."""
    if not columns:
        keys = list(dict.fromkeys(key for scores in results.values() for key in scores))
        lines = [[name, *(str(scores.get(key, "-")) for key in keys)] for name, scores in results.items()]
        return terminal.table([["NAME", *keys], *lines])
    lines = []
    for name, scores in results.items():
        values = row(columns, scores)
        lines.append([name, *(_cell(values[column.key], column.precision) for column in columns)])
    return terminal.table([["NAME", *(column.title for column in columns)], *lines])


def remarks(columns: Sequence[Column], scores: Mapping[str, float]) -> list[str]:
    """Lists the mismatches between score keys and columns, which Codabench silently ignores."""
    values = row(columns, scores)
    found = []
    if empty := [key for key, value in values.items() if value is None]:
        found.append(f"the leaderboard has columns that the scorer did not fill: {', '.join(empty)}")
    extra = {key: value for key, value in scores.items() if key not in values}
    if columns and extra:
        found.append(f"scores without a leaderboard column: {terminal.scores(extra, 10)}")
    return found


def _cell(value: float | None, precision: int) -> str:
    return "-" if value is None else f"{value:.{min(precision, MAX_DECIMALS)}f}"
