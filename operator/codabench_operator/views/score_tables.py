"""Scores as the cells of a table, in the columns of a competition's leaderboard."""

from collections.abc import Mapping, Sequence

from codabench_operator.bundle import leaderboard
from codabench_operator.bundle.competition import Column
from codabench_operator.bundle.leaderboard import ScoreValues, columns_for, fills_none, rounded, unfilled
from codabench_operator.views import figures, tables
from codabench_operator.views.tables import Cell

MAX_DECIMALS = 17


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
    return tables.table([["NAME", *(column.title for column in columns)], *lines])


def remarks(columns: Sequence[Column], scores: ScoreValues) -> list[str]:
    """Lists the mismatches between score keys and columns, which Codabench silently ignores."""
    found = []
    if empty := unfilled(columns, scores):
        lead = "no score fills a column. The" if fills_none(columns, scores) else "the"
        found.append(f"{lead} leaderboard has columns that the scorer did not fill: {', '.join(empty)}")
    keys = {column.key for column in columns}
    if columns and (extra := {key: value for key, value in scores.items() if key not in keys}):
        found.append(f"scores without a leaderboard column: {figures.scores(extra, 10)}")
    return found


def _cell(value: float | None, precision: int) -> str | None:
    if value is None:
        return None
    if precision == leaderboard.UNROUNDED:
        return str(value)
    return f"{rounded(value, precision):.{min(max(precision, 0), MAX_DECIMALS)}f}"
