"""The audit log's records and verifications, as the report and the console show them."""

import json
import re
from collections.abc import Iterable, Iterator

from codabench_operator.admin_api.audit import Head, Record, RecordType, Summary, Total, Trust, Verification
from codabench_operator.api.policy import Output
from codabench_operator.views import figures
from codabench_operator.views.tables import Cell

UNKNOWN = "(unknown)"
LIMITS = (
    "This shows that no record was changed after it was written, unless all later ones were rewritten too.\n"
    "Only a head that you noted elsewhere and give to the check rules that out, and only up to that head.\n"
    "It does not show that everything which left was recorded, or that the receiver got nothing else."
)
_CSV_TITLES = "TYPE QUEUE HOST KIND OUTCOME COUNT BYTES TIME RUN PARTICIPANT NAME CONTENT BY RECORD SHA-256"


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
    name = reviewer(record)
    return name if record.type is RecordType.REVIEW else f"{record.approval.lower()} by {name}"


def reviewer(record: Record) -> str:
    return record.by or (UNKNOWN if record.imported else "(unnamed)")


def content(record: Record) -> str | None:
    """Returns the scores, the status text or the comment that a record holds."""
    sending = record.sending
    if record.pruned or record.heads:
        return json.dumps(record.pruned or record.heads)
    if not sending:
        withheld = f"Withheld: {', '.join(record.withheld)}. " if record.withheld else ""
        return f"{withheld}{record.comment or ''}".strip() or record.comment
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
        cells = ["total", *total_cells(total)]
        yield [*cells, *[None] * (len(titles) - len(cells))]
    for record in records:
        it = record.sending
        what: list[Cell] = [None, None, record.approval, None, None]
        if it:
            what = [it.host, it.kind, it.outcome, it.count, it.bytes]
        name = it.name if it else record.order
        about = [figures.moment(record.time), run_name(record), record.participant, name]
        proof = [record.number, it.sha256 if it else None]
        yield [record.type, record.queue, *what, *about, content(record), decider(record), *proof]


def total_cells(total: Total) -> list[Cell]:
    return [total.queue or None, total.host or None, total.kind, total.outcome, total.count, total.bytes]
