"""Ordering submissions as Codabench's leaderboard does."""

import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from codabench_operator.bundle import leaderboard
from codabench_operator.bundle.competition import Column
from codabench_operator.bundle.leaderboard import AVERAGE_RANK, Row, ScoreValues

_STORED_DECIMALS = 10  # Codabench orders by the scores as it stores them, not as it shows them.


@dataclass(frozen=True)
class Standing:
    """A submission's place on the leaderboard."""

    entry: int  # Entries are numbered in the order in which they were given.
    rank: int | None  # A submission whose scores fill no column has no rank.
    rows: list[Row]  # There is one row for each task.


def rank(columns: Sequence[Column], entries: Sequence[Sequence[ScoreValues]]) -> list[Standing]:
    """Orders submissions, each given as its scores on every task. Of equal ones, the earlier comes first."""
    rows = [[leaderboard.row(columns, scores) for scores in entry] for entry in entries]
    ranked = [number for number, entry in enumerate(rows) if any(map(_has_values, entry))]
    # Codabench orders the runs of all tasks together, and a submission stands where its best run does.
    # With several tasks it computes no column for a run, so those columns do not count.
    several = any(len(entry) > 1 for entry in entries)
    deciding = sorted(
        (it for it in columns if (it.primary or not it.hidden) and not (several and it.computation)),
        key=lambda column: not column.primary,
    )
    ranked.sort(key=lambda number: min([_key(it, row) for it in deciding] for row in rows[number]))
    for column in columns:
        if column.computation == AVERAGE_RANK:
            operands = [it for it in columns if it.index in column.operands and not it.hidden]
            usable = [it for it in operands if not (several and it.computation)]
            _fill_average_rank(column, usable, [rows[number] for number in ranked])
            if column.primary:
                ranked.sort(key=lambda number: min(_key(column, row) for row in rows[number]))
    places = {number: place for place, number in enumerate(ranked, 1)}
    order = [*ranked, *(number for number in range(len(rows)) if number not in places)]
    return [Standing(number, places.get(number), rows[number]) for number in order]


def _has_values(row: Row) -> bool:
    return any(value is not None for value in row.values())


def _key(column: Column, row: Row) -> tuple[bool, float]:
    """Sorts the better value first, and a missing one last."""
    value = row[column.key]
    return (True, 0) if value is None else (False, round(_cost(column, value), _STORED_DECIMALS))


def _cost(column: Column, value: float) -> float:
    return value if column.ascending else -value


def _fill_average_rank(column: Column, operands: Sequence[Column], entries: Sequence[list[Row]]) -> None:
    by_operand = [ranks for operand in operands if (ranks := _ranks(operand, entries))]
    for entry, places in zip(entries, zip(*by_operand, strict=True), strict=False):
        for row in filter(_has_values, entry):
            row[column.key] = leaderboard.rounded(statistics.fmean(places), column.precision)


def _ranks(column: Column, entries: Sequence[list[Row]]) -> list[float]:
    """Ranks by the sum over tasks of the values as shown. Ties share the mean of their places."""
    costs: list[float | None] = []
    for entry in entries:
        values = [value for row in entry if (value := row[column.key]) is not None]
        total = sum(leaderboard.rounded(value, column.precision) for value in values)
        costs.append(_cost(column, total) if values else None)
    known = sorted(cost for cost in costs if cost is not None)
    if not known:
        return []
    return [
        len(entries) if cost is None else (bisect_left(known, cost) + 1 + bisect_right(known, cost)) / 2
        for cost in costs
    ]
