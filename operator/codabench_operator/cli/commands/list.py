"""The `list` command, which shows live Submissions and archived runs in one table."""

from typing import Annotated, Literal, get_args

import typer

from codabench_operator.admin_api.history import Page, RunFilter, RunSummary
from codabench_operator.cli import filters, options, printing, terminal
from codabench_operator.cli.printing import print_table
from codabench_operator.client.queries import SiteClient
from codabench_operator.errors import Forbidden, NotRunning
from codabench_operator.reasons import Wait
from codabench_operator.views.listing import rows, table

TABLE_ROWS = 200
ListFormat = Literal["wide", "name", "csv", "json", "yaml"]


def main(
    kubectl: options.Cluster,
    *,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only the runs of this name.")] = None,
    chosen: filters.ChosenRuns,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Only the newest N, or all for 0. A table has 200.")
    ] = None,
    live_only: Annotated[
        bool, typer.Option("--live", help="Leave out the runs that only the archive has.")
    ] = False,
    held: Annotated[
        bool, typer.Option("--held", help="Only the failed runs whose logs an approval would release.")
    ] = False,
    output: Annotated[
        ListFormat | None,
        options.choice("--output", "-o", among=get_args(ListFormat), help="Another format."),
    ] = None,
) -> None:
    chosen.name = name or ""
    chosen.state = "held" if held else None
    if limit is None and output in (None, "wide"):
        limit = TABLE_ROWS
    with SiteClient(kubectl) as site:
        page = _live(site, chosen, limit) if live_only else _all(site, chosen, limit)
        site.add_places(page.runs)
    for run in page.runs:
        if run.reason == Wait.UNREADABLE:
            terminal.note(f"{run.name}: {run.message}")
    if printing.wants_document(output):
        printing.dump([run.dump() for run in page.runs], output)
    elif output == "csv":
        print_table(rows(page.runs), as_csv=True)
    elif not page.runs:
        terminal.note(f"No runs found in {kubectl.whereabouts()}.")
    elif output == "name":
        terminal.say("\n".join(dict.fromkeys(run.name for run in page.runs)))
    else:
        terminal.say(table(page.runs, wide=output == "wide"))
    if limit and page.total > limit:
        message = f"These are the newest {limit:,} of {page.total:,} runs. See more with --limit or --until."
        terminal.note(message)


def _all(site: SiteClient, chosen: RunFilter, limit: int | None) -> Page:
    try:
        return site.runs(chosen, limit)
    except (NotRunning, Forbidden) as error:
        if not (page := _live(site, chosen, limit)).runs:
            raise
        terminal.note(f"Archived runs are left out: {error}")
        return page


def _live(site: SiteClient, chosen: RunFilter, limit: int | None) -> Page:
    found = [RunSummary.of(submission, live=True) for submission in site.live(chosen)]
    return Page(runs=found[-(limit or 0) :], total=len(found))
