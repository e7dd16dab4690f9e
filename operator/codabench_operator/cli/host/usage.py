"""The `usage` command, which sums up runs and the resources that they held."""

from codabench_operator.admin_api.history import Usage, UsageQuery
from codabench_operator.cli import terminal
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.site.queries import Site
from codabench_operator.cli.tables import Cell, ResultFormat, print_table

UNKNOWN = "unknown"


def show(kubectl: Kubectl, query: UsageQuery, output: ResultFormat | None) -> None:
    with Site(kubectl) as site:
        found = site.usage(query)
    if output in (ResultFormat.JSON, ResultFormat.YAML):
        terminal.dump([row.dump() for row in found], terminal.Format(output))
    elif found or output:
        print_table(rows(found, query, exact=bool(output)), as_csv=bool(output))
    else:
        terminal.note("Nothing ran in that period.")
    if unknown := sum(row.unknown_runs for row in found):
        terminal.note(f"The hours leave out the runs whose resources were not recorded: {unknown:,}")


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
        table.append(
            [*[it.queue or None, it.participant or None][: len(keys)], *counts, *shown, it.unknown_runs]
        )
    return table
