"""The rows of a usage report."""

import math
from collections import Counter

from codabench_operator.admin_api.history import UNDETERMINED, Usage, UsageQuery
from codabench_operator.reasons import Fault, Reason, size_text
from codabench_operator.views.tables import Cell

UNKNOWN = "unknown"
FAILURES = (*Fault, UNDETERMINED, Reason.REJECTED)


def hours_text(hours: float) -> str:
    """A short run's hours keep two digits, so that they do not all read 0.00."""
    return f"{hours:.2f}" if hours >= 0.1 or not hours else f"{hours:.{1 - math.floor(math.log10(hours))}f}"


def total(found: list[Usage]) -> Usage:
    numbers = [name for name, value in Usage(queue="") if isinstance(value, int | float)]
    sums = {name: sum(getattr(it, name) for it in found) for name in numbers}
    sums["peak_memory_bytes"] = max((it.peak_memory_bytes for it in found), default=0)
    failures = sum((Counter(it.failures) for it in found), Counter[str]())
    return Usage.model_validate({"queue": "Total", "failures": failures, **sums})


def rows(found: list[Usage], query: UsageQuery, *, exact: bool) -> list[list[Cell]]:
    keys = ["QUEUE", "PARTICIPANT"] if query.by == "participant" else ["QUEUE"]
    outcomes = ["RUNS", "SUCCEEDED", "FAILED", "CANCELLED", "UNFINISHED"]
    titles = [*keys, *outcomes, "CPU HOURS", "MEMORY GIB HOURS", "GPU HOURS", "UNKNOWN RUNS"]
    failures = [it for it in FAILURES if exact or any(it in usage.failures for usage in found)]
    titles += [f"FAILED: {it.upper()}" for it in failures]
    titles += ["SECONDS", "CPU SECONDS", "PEAK MEMORY BYTES" if exact else "PEAK MEMORY"]
    table: list[list[Cell]] = [[*titles]]
    for it in found:
        hours = [it.cpu_hours, it.memory_gib_hours, it.gpu_hours]
        shown: list[Cell] = [round(each, 6) if exact else hours_text(each) for each in hours]
        if it.unknown_runs and not any(hours):
            shown = [UNKNOWN] * len(hours)
        counts = [it.runs, it.succeeded, it.failed, it.cancelled, it.unfinished]
        owner = (
            [it.queue or None, it.participant or None] if query.by == "participant" else [it.queue or None]
        )
        failed = [it.failures.get(each, 0) for each in failures]
        measured: list[Cell] = [it.seconds, it.cpu_seconds, it.peak_memory_bytes]
        if not exact:
            measured = [f"{it.seconds:.1f}", f"{it.cpu_seconds:.1f}", size_text(it.peak_memory_bytes)]
        if not it.peak_memory_bytes:  # None of these runs was measured.
            measured[1:] = None, None
        table.append([*owner, *counts, *shown, it.unknown_runs, *failed, *measured])
    return table
