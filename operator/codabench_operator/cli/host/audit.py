"""The `audit` command, which reports what left the cluster and checks the record of it."""

import json
import re
from collections.abc import Iterable, Iterator

from codabench_operator.api.audit import Head, Record, RecordType, Summary, Total, Verification
from codabench_operator.api.base import now
from codabench_operator.api.history import Period
from codabench_operator.api.policy import Output
from codabench_operator.cli import terminal
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.site.queries import Site
from codabench_operator.cli.tables import Cell, ResultFormat, print_table

UNKNOWN = "(unknown)"
LIMITS = (
    "This shows that no record was changed after it was written, unless all later ones were rewritten too.\n"
    "Only a head that you noted elsewhere and give to the check rules that out, and only up to that head.\n"
    "It does not show that everything which left was recorded, or that the receiver got nothing else."
)
_CSV_TITLES = "TYPE QUEUE HOST KIND OUTCOME COUNT BYTES TIME RUN PARTICIPANT NAME CONTENT BY RECORD SHA-256"


def report(kubectl: Kubectl, period: Period, *, totals_only: bool, output: ResultFormat | None) -> None:
    period.until = period.until or now()  # The totals and the list must cover the same sendings.
    with Site(kubectl) as site:
        summary = site.audit_summary(period)
        records = iter(()) if totals_only else listed(site, period)
        if output in (ResultFormat.JSON, ResultFormat.YAML):
            document = period.dump() | summary.dump() | {"records": [record.dump() for record in records]}
            terminal.dump(document, terminal.Format(output))
        elif output:
            for row in csv_rows(summary, records):
                print_table([row], as_csv=True)
        else:
            _print_text(period, summary, list(records))


def verify(kubectl: Kubectl, head: str, output: ResultFormat | None) -> bool:
    with Site(kubectl) as site:
        found = site.verify(head)
    if output:
        terminal.dump({"intact": not found.problems, **found.dump()}, terminal.Format(output))
    else:
        verdict = ["The audit log is not intact."] if found.problems else []
        terminal.say("\n".join([*verdict, *findings(found, head)]))
    return not found.problems


def findings(found: Verification, head: str) -> list[str]:
    """Says what a verification has found, and what that proves."""
    reaches = ", and include the head that you gave" if head else ""
    lines = [*found.problems] or [
        f"All {found.records:,} records fit together and agree with the receipts{reaches}."
    ]
    if found.unchained:
        lines.append(f"{found.unchained:,} receipt entries are not in the audit log, and cannot be checked.")
    return [*lines, head_text(found.head), *([] if found.problems else [LIMITS])]


def listed(site: Site, period: Period) -> Iterator[Record]:
    for page in site.audit_records(period):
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
    """Names who approved a sending, or who reviewed, erased or restored."""
    if not record.approval:
        return record.by
    name = record.by or ("(unnamed)" if record.number else UNKNOWN)
    return name if record.type is RecordType.REVIEW else f"{record.approval.lower()} by {name}"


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
        about = [terminal.moment(record.time), run_name(record), record.participant, it.name if it else None]
        proof = [record.number, it.sha256 if it else None]
        yield [record.type, record.queue, *what, *about, content(record), decider(record), *proof]


def _total_cells(total: Total) -> list[Cell]:
    return [total.queue or None, total.host or None, total.kind, total.outcome, total.count, total.bytes]


def _print_text(period: Period, summary: Summary, records: list[Record]) -> None:
    assert period.since
    assert period.until
    terminal.say(f"From {terminal.moment(period.since)} until {terminal.moment(period.until)}\n")
    if summary.totals:
        titles: list[Cell] = ["QUEUE", "HOST", "KIND", "OUTCOME", "COUNT", "BYTES"]
        print_table([titles, *map(_total_cells, summary.totals)], as_csv=False)
    else:
        terminal.say("Nothing left the cluster, and nothing was withheld.")
    rows: list[list[Cell]] = [["TIME", "RUN", "KIND", "NAME", "HOST", "OUTCOME", "BYTES", "BY", "CONTENT"]]
    for record in records:
        it = record.sending
        what = (
            [it.kind, it.name, it.host, it.outcome, it.bytes]
            if it
            else [record.type, None, None, record.approval, None]
        )
        rows.append(
            [terminal.moment(record.time), run_name(record), *what, decider(record), content(record) or None]
        )
    if records:
        terminal.say()
        print_table(rows, as_csv=False)
    terminal.say(f"\n{head_text(summary.head)}")
