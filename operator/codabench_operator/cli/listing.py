"""The `list` command, which shows live Submissions and archived runs in one table."""

from collections import Counter
from collections.abc import Sequence

from codabench_operator.admin_api.history import Page, RunFilter, RunSummary
from codabench_operator.api.base import now
from codabench_operator.cli import runs, terminal
from codabench_operator.cli.errors import Forbidden
from codabench_operator.cli.kubectl import Kubectl, NotRunning
from codabench_operator.cli.site.queries import Site
from codabench_operator.cli.tables import Cell, print_table
from codabench_operator.reasons import Wait

TABLE_ROWS = 200
SCORE_COLUMNS = 500
_CSV_TITLES = "NAME RUN QUEUE PARTICIPANT PHASE REASON FAULT PLACE CREATED COMPLETED NODE WHERE"


def show(
    kubectl: Kubectl, chosen: RunFilter, *, live_only: bool, limit: int | None, output: str | None
) -> None:
    if limit is None and output in (None, "wide"):
        limit = TABLE_ROWS
    with Site(kubectl) as site:
        page = _live(site, chosen, limit) if live_only else _all(site, chosen, limit)
        site.add_places(page.runs)
    for run in page.runs:
        if run.reason == Wait.UNREADABLE:
            terminal.note(f"{run.name}: {run.message}")
    if output in tuple(terminal.Format):
        terminal.dump([run.dump() for run in page.runs], terminal.Format(output))
    elif output == "csv":
        print_table(rows(page.runs), as_csv=True)
    elif not page.runs:
        terminal.note(f"No runs found in namespace {kubectl.namespace()}.")
    elif output == "name":
        terminal.say("\n".join(dict.fromkeys(run.name for run in page.runs)))
    else:
        terminal.say(table(page.runs, wide=output == "wide"))
    if limit and page.total > limit:
        terminal.note(
            f"These are the newest {limit:,} of {page.total:,} runs. See more with --limit or --until."
        )


def _all(site: Site, chosen: RunFilter, limit: int | None) -> Page:
    try:
        return site.runs(chosen, limit)
    except (NotRunning, Forbidden) as error:
        if not (page := _live(site, chosen, limit)).runs:
            raise
        terminal.note(f"Archived runs are left out: {error}")
        return page


def _live(site: Site, chosen: RunFilter, limit: int | None) -> Page:
    found = [RunSummary.of(submission, live=True) for submission in site.live(chosen)]
    return Page(runs=found[-(limit or 0) :], total=len(found))


def whereabouts(run: RunSummary) -> str:
    if run.erased:
        return "erased"
    return "cluster" if run.live else "archive"


def table(entries: Sequence[RunSummary], *, wide: bool) -> str:
    place_title = ["PLACE"] if any(entry.place for entry in entries) else []
    extra_titles = ["TOOK", "NODE", "QUEUE", "PARTICIPANT"] if wide else []
    has_datasets = any(entry.dataset for entry in entries)
    has_phases = (wide or has_datasets) and any(entry.codabench_phase for entry in entries)
    extra_titles += ["CODABENCH-PHASE"] * has_phases + ["DATASET"] * has_datasets
    lines = [["NAME", "RUN", "PHASE", "REASON", *place_title, "AGE", "WHERE", *extra_titles, "SCORES"]]
    for entry in entries:
        took = (
            terminal.duration((entry.completed - entry.created).total_seconds()) if entry.completed else None
        )
        cells = [
            entry.name,
            runs.run_id(entry.uid),
            entry.phase,
            entry.reason if entry.reason != entry.phase else None,
            *([str(entry.place or "")] if place_title else []),
            terminal.age((now() - entry.created).total_seconds()),
            whereabouts(entry),
            *([took, entry.node, entry.queue, entry.participant] if wide else []),
            *([entry.codabench_phase] if has_phases else []),
            *([entry.dataset] if has_datasets else []),
            terminal.scores(entry.scores, None if wide else 3),
        ]
        lines.append([cell or "-" for cell in cells])
    return terminal.table(lines)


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
                runs.run_id(it.uid),
                it.queue,
                it.participant,
                it.phase,
                it.reason,
                it.fault,
                it.place,
                terminal.moment(it.created),
                terminal.moment(it.completed) if it.completed else None,
                it.node,
                whereabouts(it),
                *map((it.scores or {}).get, keys),
                it.codabench_phase,
                it.dataset,
            ]
            for it in entries
        ),
    ]
