"""One run's scores as the competition's leaderboard would show them."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence

from codabench_operator.bundle.competition import Column

ScoreValues = Mapping[str, float]
Row = dict[str, float | None]

COMPUTATIONS: dict[str, Callable[[list[float]], float]] = {
    "avg": statistics.mean,
    "sum": sum,
    "min": min,
    "max": max,
}
AVERAGE_RANK = "avg_rank"  # A rank depends on the other submissions, so `ranking` computes it.
UNROUNDED = 2**31  # No bundle can give this precision.


def row(columns: Sequence[Column], scores: ScoreValues) -> Row:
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
    return [Column(index, key, key, UNROUNDED) for index, key in enumerate(keys)]


def unfilled(columns: Sequence[Column], scores: ScoreValues) -> list[str]:
    """Returns the keys that the scorer should have written and did not."""
    return [column.key for column in columns if not column.computation and column.key not in scores]


def fills_none(columns: Sequence[Column], scores: ScoreValues) -> bool:
    """Whether there is a leaderboard, and none of the scores would be on it."""
    return bool(columns) and not any(not it.computation and it.key in scores for it in columns)


def rounded(value: float, precision: int) -> float:
    # Python cannot round the largest floats to tens or more, and Codabench cannot store them.
    return round(value, precision) if abs(value) < 1e300 else value
