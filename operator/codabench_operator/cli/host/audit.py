"""The `audit` command, which reports what left the cluster and checks the record of it."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from codabench_operator.admin_api.audit import (
    Head,
    Record,
    RecordType,
    Scope,
    Summary,
    Total,
    Trust,
    Verification,
)
from codabench_operator.api.base import now
from codabench_operator.api.policy import Output
from codabench_operator.api.receipt import Outcome
from codabench_operator.cli import terminal
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.site.queries import Site
from codabench_operator.cli.tables import Cell, ResultFormat, print_table

Table = list[list[Cell]]

UNKNOWN = "(unknown)"
MAX_SCORES_TEXT = 120
_VERBS = {RecordType.READING: "read", RecordType.ERASURE: "erased"}
LIMITS = (
    "This shows that no record was changed after it was written, unless all later ones were rewritten too.\n"
    "Only a head that you noted elsewhere and give to the check rules that out, and only up to that head.\n"
    "It does not show that everything which left was recorded, or that the receiver got nothing else."
)
_CSV_TITLES = "TYPE QUEUE HOST KIND OUTCOME COUNT BYTES TIME RUN PARTICIPANT NAME CONTENT BY RECORD SHA-256"


def report(
    kubectl: Kubectl, scope: Scope, *, totals_only: bool, each: bool, output: ResultFormat | None
) -> None:
    scope.until = scope.until or now()  # The totals and the list must cover the same sendings.
    with Site(kubectl) as site:
        summary = site.audit_summary(scope)
        records = iter(()) if totals_only else listed(site, scope)
        if output in (ResultFormat.JSON, ResultFormat.YAML):
            document = scope.dump() | summary.dump() | {"records": [record.dump() for record in records]}
            terminal.dump(document, terminal.Format(output))
        elif output:
            for row in csv_rows(summary, records):
                print_table([row], as_csv=True)
        else:
            _print_text(scope, summary, [_record_table(records)] if each else _run_tables(records))


def verify(kubectl: Kubectl, trust: Trust, output: ResultFormat | None) -> bool:
    with Site(kubectl) as site:
        found = site.verify(trust)
    if output:
        terminal.dump({"intact": not found.problems, **found.dump()}, terminal.Format(output))
    else:
        verdict = ["The audit log is not intact."] if found.problems else []
        terminal.say("\n".join([*verdict, *findings(found, trust)]))
    return not found.problems


def findings(found: Verification, trust: Trust) -> list[str]:
    """Says what a verification has found, and what that proves."""
    reaches = ", and include the head that you gave" if trust.heads else ""
    lines = [*found.problems] or [f"All {found.records:,} records fit together{reaches}."]
    for chain, number in found.pruned.items():
        lines.append(
            f"The first {number:,} records of the chain {chain} have been pruned, and were not checked."
        )
    if found.unchained:
        lines.append(
            f"{found.unchained:,} records were imported from older receipts, and are protected only since."
        )
    return [*lines, head_text(found.head), *([] if found.problems else [LIMITS])]


def listed(site: Site, scope: Scope) -> Iterator[Record]:
    for page in site.audit_records(scope):
        if page.unreadable:
            raise CliError(
                f"the audit log has been changed. See: {site.kubectl.hint('codabench', 'audit', '--verify')}"
            )
        yield from page.records


def is_head(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{64}", text) is not None


def head_text(head: Head) -> str:
    return f"Head: {head.sha256} (record {head.number})"


def run_name(record: Record) -> str | None:
    return record.run.split("/")[1] if record.run else None


def decider(record: Record) -> str | None:
    """Names who approved a sending, or who acted."""
    if not record.approval:
        return record.by
    name = _reviewer(record)
    return name if record.type is RecordType.REVIEW else f"{record.approval.lower()} by {name}"


def _reviewer(record: Record) -> str:
    return record.by or (UNKNOWN if record.imported else "(unnamed)")


def content(record: Record) -> str | None:
    """Returns the scores, the status text or the comment that a record holds."""
    sending = record.sending
    if record.pruned or record.heads:
        return json.dumps(record.pruned or record.heads)
    if not sending:
        return record.comment
    if sending.output is Output.SCORES:
        return (
            UNKNOWN if sending.scores is None else " ".join(f"{k}={v!r}" for k, v in sending.scores.items())
        )
    if sending.output is Output.STATUS:
        return UNKNOWN if sending.text is None else sending.text
    return None


def csv_rows(summary: Summary, records: Iterable[Record]) -> Iterator[list[Cell]]:
    """Yields the whole report as one table, whose first column says what each row is."""
    titles = _CSV_TITLES.split()
    yield [*titles]
    yield ["head", *[None] * (len(titles) - 3), summary.head.number, summary.head.sha256]
    for total in summary.totals:
        cells = ["total", *_total_cells(total)]
        yield [*cells, *[None] * (len(titles) - len(cells))]
    for record in records:
        it = record.sending
        what = (
            [it.host, it.kind, it.outcome, it.count, it.bytes]
            if it
            else [None, None, record.approval, None, None]
        )
        about = [
            terminal.moment(record.time),
            run_name(record),
            record.participant,
            it.name if it else record.order,
        ]
        proof = [record.number, it.sha256 if it else None]
        yield [record.type, record.queue, *what, *about, content(record), decider(record), *proof]


def _total_cells(total: Total) -> list[Cell]:
    return [total.queue or None, total.host or None, total.kind, total.outcome, total.count, total.bytes]


def _print_text(scope: Scope, summary: Summary, tables: list[Table]) -> None:
    assert scope.since
    assert scope.until
    of_queue = f", for the queue {scope.queue}" if scope.queue else ""
    terminal.say(f"From {terminal.moment(scope.since)} until {terminal.moment(scope.until)}{of_queue}\n")
    if summary.totals:
        titles: list[Cell] = ["QUEUE", "HOST", "KIND", "OUTCOME", "COUNT", "BYTES"]
        print_table([titles, *map(_total_cells, summary.totals)], as_csv=False)
    else:
        terminal.say("Nothing left the cluster, and nothing was withheld.")
    for table in tables:
        if table[1:]:
            terminal.say()
            print_table(table, as_csv=False)
    terminal.say(f"\n{head_text(summary.head)}")


def _record_table(records: Iterable[Record]) -> Table:
    rows: Table = [["TIME", "RUN", "KIND", "NAME", "HOST", "OUTCOME", "BYTES", "BY", "CONTENT"]]
    for record in records:
        it = record.sending
        what: list[Cell] = [record.type, record.order, None, record.approval, None]
        if it:
            what = [it.kind, it.name, it.host, it.outcome, it.bytes]
        rows.append(
            [terminal.moment(record.time), run_name(record), *what, decider(record), content(record) or None]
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
            self.scores = content(record) if it.output is Output.SCORES else self.scores
        if record.approval:
            self.people[f"{record.approval.lower()} by {_reviewer(record)}"] = None
        elif record.by:
            self.people[f"{_VERBS.get(record.type, record.type)} by {record.by}"] = None

    @property
    def cells(self) -> list[Cell]:
        sent, hosts, people = (", ".join(it) or None for it in (self.sent, self.hosts, self.people))
        run = [terminal.moment(self.first.time), run_name(self.first), self.first.participant]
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
                [terminal.moment(record.time), record.type, record.order, record.by, content(record)]
            )
    titles: list[Cell] = ["TIME", "RUN", "PARTICIPANT", "SENT", "HOSTS", "BYTES", "PEOPLE", "SCORES"]
    return [[titles, *(line.cells for line in runs.values())], others]
