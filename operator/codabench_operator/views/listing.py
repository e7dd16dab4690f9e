"""Lists of runs, as a table and as the rows of a spreadsheet."""

from collections import Counter
from collections.abc import Sequence

from codabench_operator.admin_api.history import RunSummary
from codabench_operator.api.base import now
from codabench_operator.api.status import Phase
from codabench_operator.reasons import Reason
from codabench_operator.views import figures, run_facts, tables
from codabench_operator.views.tables import Cell

SCORE_COLUMNS = 500
_CSV_TITLES = "NAME RUN QUEUE PARTICIPANT PHASE REASON FAULT PLACE CREATED COMPLETED NODE WHERE"


def whereabouts(run: RunSummary) -> str:
    if run.erased:
        return "erased"
    return "cluster" if run.live else "archive"


def shown_reason(run: RunSummary) -> str | None:
    """Returns what the phase does not say. A run can be scored although its ingestion has crashed."""
    if run.crashed and run.phase in (Phase.SUCCEEDED, Phase.AWAITING_APPROVAL):
        return Reason.INGESTION_FAILED
    return run.reason if run.reason != run.phase else None


def table(entries: Sequence[RunSummary], *, wide: bool) -> str:
    place_title = ["PLACE"] if any(entry.place for entry in entries) else []
    extra_titles = ["TOOK", "NODE", "QUEUE", "PARTICIPANT"] if wide else []
    has_datasets = any(entry.dataset for entry in entries)
    has_phases = (wide or has_datasets) and any(entry.codabench_phase for entry in entries)
    extra_titles += ["CODABENCH-PHASE"] * has_phases + ["DATASET"] * has_datasets
    lines = [["NAME", "RUN", "PHASE", "REASON", *place_title, "AGE", "WHERE", *extra_titles, "SCORES"]]
    for entry in entries:
        took = (
            figures.duration((entry.completed - entry.created).total_seconds()) if entry.completed else None
        )
        cells = [
            entry.name,
            run_facts.run_id(entry.uid),
            entry.phase,
            shown_reason(entry),
            *([str(entry.place or "")] if place_title else []),
            figures.age((now() - entry.created).total_seconds()),
            whereabouts(entry),
            *([took, entry.node, entry.queue, entry.participant] if wide else []),
            *([entry.codabench_phase] if has_phases else []),
            *([entry.dataset] if has_datasets else []),
            figures.scores(entry.scores, None if wide else 3),
        ]
        lines.append([cell or "-" for cell in cells])
    return tables.table(lines)


def score_keys(entries: Sequence[RunSummary]) -> list[str]:
    """Returns the runs' commonest score keys, the commonest first."""
    counts = Counter(key for entry in entries for key in entry.scores or ())
    return [key for key, _ in counts.most_common(SCORE_COLUMNS)]


def rows(entries: Sequence[RunSummary]) -> list[list[Cell]]:
    """Returns the rows for a spreadsheet, with a column for each of the commonest scores."""
    keys = score_keys(entries)
    return [
        [*_CSV_TITLES.split(), *keys, "CODABENCH-PHASE", "DATASET"],
        *(
            [
                it.name,
                run_facts.run_id(it.uid),
                it.queue,
                it.participant,
                it.phase,
                it.reason,
                it.fault,
                it.place,
                figures.moment(it.created),
                figures.moment(it.completed) if it.completed else None,
                it.node,
                whereabouts(it),
                *map((it.scores or {}).get, keys),
                it.codabench_phase,
                it.dataset,
            ]
            for it in entries
        ),
    ]
