"""The rows of a usage report."""

from codabench_operator.admin_api.history import Usage, UsageQuery
from codabench_operator.views.tables import Cell

UNKNOWN = "unknown"


def rows(found: list[Usage], query: UsageQuery, *, exact: bool) -> list[list[Cell]]:
    keys = ["QUEUE", "PARTICIPANT"] if query.by == "participant" else ["QUEUE"]
    outcomes = ["RUNS", "SUCCEEDED", "FAILED", "CANCELLED", "UNFINISHED"]
    table: list[list[Cell]] = [
        [*keys, *outcomes, "CPU HOURS", "MEMORY GIB HOURS", "GPU HOURS", "UNKNOWN RUNS"]
    ]
    for it in found:
        hours = [it.cpu_hours, it.memory_gib_hours, it.gpu_hours]
        shown: list[Cell] = [round(each, 6) if exact else f"{each:.2f}" for each in hours]
        if it.unknown_runs and not any(hours):
            shown = [UNKNOWN] * len(hours)
        counts = [it.runs, it.succeeded, it.failed, it.cancelled, it.unfinished]
        owner = (
            [it.queue or None, it.participant or None] if query.by == "participant" else [it.queue or None]
        )
        table.append([*owner, *counts, *shown, it.unknown_runs])
    return table
