"""One run's scores as the competition's leaderboard would show them."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence

from codabench_operator.cli import terminal
from codabench_operator.cli.competition import Column
from codabench_operator.cli.tables import Cell

Scores = Mapping[str, float]
Row = dict[str, float | None]

COMPUTATIONS: dict[str, Callable[[list[float]], float]] = {
    "avg": statistics.mean,
    "sum": sum,
    "min": min,
    "max": max,
}
AVERAGE_RANK = "avg_rank"  # It depends on the other submissions, so `ranking` computes it.
MAX_DECIMALS = 17
_UNROUNDED = 2**31  # No bundle can give this precision.


def row(columns: Sequence[Column], scores: Scores) -> Row:
    """Returns each column's value by key. As on Codabench, a computed column ignores missing operands."""
    values = {column.key: None if column.computation else scores.get(column.key) for column in columns}
    for column in columns:
        if compute := COMPUTATIONS.get(column.computation):
            operands = [values[other.key] for other in columns if other.index in column.operands]
            if present := [value for value in operands if value is not None]:
                values[column.key] = compute(present)
    return values


def columns_for(results: Iterable[Iterable[str]]) -> list[Column]:
    """Returns a column for every score, for runs that have no leaderboard."""
    keys = dict.fromkeys(key for scores in results for key in scores)
    return [Column(index, key, key, _UNROUNDED) for index, key in enumerate(keys)]


def cells(columns: Sequence[Column], values: Mapping[str, float | None], *, exact: bool) -> list[Cell]:
    """Returns the values in the columns' order. Unless `exact`, each has its column's precision."""
    return [values.get(it.key) if exact else _cell(values.get(it.key), it.precision) for it in columns]


def table(columns: Sequence[Column], rows: Mapping[str, Mapping[str, float | None]]) -> str:
    """Formats one line per run. Without columns, every value is shown, unrounded."""
    columns = columns or columns_for(rows.values())
    lines = [
        [name, *(str(cell or "-") for cell in cells(columns, values, exact=False))]
        for name, values in rows.items()
    ]
    return terminal.table([["NAME", *(column.title for column in columns)], *lines])


def unfilled(columns: Sequence[Column], scores: Scores) -> list[str]:
    """Returns the keys that the scorer should have written and did not."""
    return [column.key for column in columns if not column.computation and column.key not in scores]


def fills_none(columns: Sequence[Column], scores: Scores) -> bool:
    """Whether there is a leaderboard, and none of the scores would be on it."""
    return bool(columns) and not any(not it.computation and it.key in scores for it in columns)


def remarks(columns: Sequence[Column], scores: Scores) -> list[str]:
    """Lists the mismatches between score keys and columns, which Codabench silently ignores."""
    found = []
    if empty := unfilled(columns, scores):
        lead = "no score fills a column. The" if fills_none(columns, scores) else "the"
        found.append(f"{lead} leaderboard has columns that the scorer did not fill: {', '.join(empty)}")
    keys = {column.key for column in columns}
    if columns and (extra := {key: value for key, value in scores.items() if key not in keys}):
        found.append(f"scores without a leaderboard column: {terminal.scores(extra, 10)}")
    return found


def rounded(value: float, precision: int) -> float:
    # Python cannot round the largest floats to tens or more, and Codabench cannot store them.
    return round(value, precision) if abs(value) < 1e300 else value


def _cell(value: float | None, precision: int) -> str | None:
    if value is None:
        return None
    if precision == _UNROUNDED:
        return str(value)
    return f"{rounded(value, precision):.{min(max(precision, 0), MAX_DECIMALS)}f}"
