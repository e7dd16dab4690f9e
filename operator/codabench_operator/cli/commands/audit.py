"""The `audit` command, which reports what left the cluster and checks the record of it."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated

import typer

from codabench_operator.admin_api.audit import Record, RecordType, Scope, Summary, Trust
from codabench_operator.api.base import now
from codabench_operator.api.policy import Output
from codabench_operator.api.receipt import Outcome
from codabench_operator.cli import filters, options, printing, terminal
from codabench_operator.cli.printing import ResultFormat, print_table
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.queries import SiteClient
from codabench_operator.views import audit, figures
from codabench_operator.views.tables import Cell

Table = list[list[Cell]]

MAX_SCORES_TEXT = 120
_VERBS = {RecordType.READING: "read", RecordType.ERASURE: "erased"}


def main(
    kubectl: options.Cluster,
    period: filters.ChosenPeriod,
    queue: filters.QueueFlag = None,
    totals: Annotated[bool, typer.Option("--totals", help="Show only the totals.")] = False,
    each: Annotated[bool, typer.Option("--each", help="List each record, and not each run.")] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Look for edited or removed records instead.")
    ] = False,
    head: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT", help="With --verify, a head that an earlier report printed. Repeatable."
        ),
    ] = None,
    allow_pruned: Annotated[
        bool,
        typer.Option("--allow-pruned", help="With --head, accept that retention has removed records since."),
    ] = False,
    output: options.ResultsFlag = None,
) -> None:
    heads = [text.strip().lower() for text in head or ()]
    if allow_pruned and not heads:
        raise typer.BadParameter("it goes with --verify and --head", param_hint="--allow-pruned")
    if heads and not (verify and all(map(audit.is_head, heads))):
        message = "give it with --verify, as the 64 digits that a report printed"
        raise typer.BadParameter(message, param_hint="--head")
    if verify and (period.since or period.until or queue or totals or each or output is ResultFormat.CSV):
        message = "it checks the whole log, so it takes no period or queue, and makes no table"
        raise typer.BadParameter(message, param_hint="--verify")
    if verify:
        _verify(kubectl, Trust(heads=heads, allow_pruned=allow_pruned), output)
    elif period.since:
        _report(kubectl, Scope(**dict(period), queue=queue), totals_only=totals, each=each, output=output)
    else:
        raise typer.BadParameter("give a period, such as --since 30d, or --verify", param_hint="--since")


def _report(
    kubectl: Kubectl, scope: Scope, *, totals_only: bool, each: bool, output: ResultFormat | None
) -> None:
    scope.until = scope.until or now()  # The totals and the list must cover the same sendings.
    with SiteClient(kubectl) as site:
        summary = site.audit_summary(scope)
        records = iter(()) if totals_only else site.audit_records(scope)
        if printing.wants_document(output):
            document = scope.dump() | summary.dump() | {"records": [record.dump() for record in records]}
            printing.dump(document, output)
        elif output:
            for row in audit.csv_rows(summary, records):
                print_table([row], as_csv=True)
        else:
            _print_text(scope, summary, [_record_table(records)] if each else _run_tables(records))


def _verify(kubectl: Kubectl, trust: Trust, output: ResultFormat | None) -> None:
    with SiteClient(kubectl) as site:
        found = site.verify(trust)
    if output:
        printing.dump({"intact": not found.problems, **found.dump()}, output)
    else:
        verdict = ["The audit log is not intact."] if found.problems else []
        terminal.say("\n".join([*verdict, *audit.findings(found, trust)]))
    options.exit_unless(not found.problems)


def _print_text(scope: Scope, summary: Summary, tables: list[Table]) -> None:
    assert scope.since
    assert scope.until
    of_queue = f", for the queue {scope.queue}" if scope.queue else ""
    terminal.say(f"From {figures.moment(scope.since)} until {figures.moment(scope.until)}{of_queue}\n")
    if summary.totals:
        titles: list[Cell] = ["QUEUE", "HOST", "KIND", "OUTCOME", "COUNT", "BYTES"]
        print_table([titles, *map(audit.total_cells, summary.totals)])
    else:
        terminal.say("Nothing left the cluster, and nothing was withheld.")
    for table in tables:
        if table[1:]:
            terminal.say()
            print_table(table)
    terminal.say(f"\n{audit.head_text(summary.head)}")


def _record_table(records: Iterable[Record]) -> Table:
    rows: Table = [["TIME", "RUN", "KIND", "NAME", "HOST", "OUTCOME", "BYTES", "BY", "CONTENT"]]
    for record in records:
        it = record.sending
        what: list[Cell] = [record.type, record.order, None, record.approval, None]
        if it:
            what = [it.kind, it.name, it.host, it.outcome, it.bytes]
        rows.append(
            [
                figures.moment(record.time),
                audit.run_name(record),
                *what,
                audit.decider(record),
                audit.content(record) or None,
            ]
        )
    return rows


@dataclass
class _RunLine:
    """The sum of one run's records."""

    first: Record
    sent: dict[str, None] = field(default_factory=dict)  # The keys of each of these serve as an ordered set.
    hosts: dict[str, None] = field(default_factory=dict)
    people: dict[str, None] = field(default_factory=dict)
    bytes: int = 0
    scores: str | None = None

    def add(self, record: Record) -> None:
        if it := record.sending:
            self.sent[it.kind if it.outcome is Outcome.SENT else f"{it.kind} (unconfirmed)"] = None
            self.hosts[it.host] = None
            self.bytes += it.bytes
            self.scores = audit.content(record) if it.output is Output.SCORES else self.scores
        if record.approval:
            self.people[f"{record.approval.lower()} by {audit.reviewer(record)}"] = None
        elif record.by:
            self.people[f"{_VERBS.get(record.type, record.type)} by {record.by}"] = None

    @property
    def cells(self) -> list[Cell]:
        sent, hosts, people = (", ".join(it) or None for it in (self.sent, self.hosts, self.people))
        run = [figures.moment(self.first.time), audit.run_name(self.first), self.first.participant]
        scores = self.scores and textwrap.shorten(self.scores, MAX_SCORES_TEXT, placeholder=" ...")
        return [*run, sent, hosts, self.bytes, people, scores]


def _run_tables(records: Iterable[Record]) -> list[Table]:
    """Returns a table with one line for each run, and one of the records that concern no run."""
    runs: dict[str, _RunLine] = {}
    others: Table = [["TIME", "ACTION", "SUBJECT", "BY", "CONTENT"]]
    for record in records:
        if record.run:
            runs.setdefault(record.run, _RunLine(record)).add(record)
        else:
            others.append(
                [figures.moment(record.time), record.type, record.order, record.by, audit.content(record)]
            )
    titles: list[Cell] = ["TIME", "RUN", "PARTICIPANT", "SENT", "HOSTS", "BYTES", "PEOPLE", "SCORES"]
    return [[titles, *(line.cells for line in runs.values())], others]
