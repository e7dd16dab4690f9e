"""A run's receipt: the view of the audit log that says what left the cluster, and what was withheld."""

from collections import Counter
from datetime import datetime
from typing import NamedTuple

from codabench_operator.admin_api.audit import Record, Sending
from codabench_operator.api.policy import Output
from codabench_operator.api.receipt import Outcome, ReceiptEntry
from codabench_operator.api.submission import Submission
from codabench_operator.protocol import Stage

MAX_ROWS = 100

ItemKey = tuple[Output, str, Stage | None]


class _Pending(NamedTuple):
    """A sending whose outcome is not on record."""

    entry: ReceiptEntry
    number: int | None  # A record of a restored chain has none here, since no other chain can complete it.


def _item(entry: ReceiptEntry) -> ItemKey:
    return entry.output, entry.name, entry.stage


class Receipt:
    """The sendings of one run. Two entries of an item that have the same time are about one sending."""

    def __init__(self) -> None:
        self.latest: dict[ItemKey, ReceiptEntry] = {}
        self.failing_since: dict[ItemKey, datetime] = {}  # An item's present series of failures began then.
        self.failures = Counter[ItemKey]()
        self._pending: dict[tuple[ItemKey, datetime], _Pending] = {}
        self._ended: set[tuple[ItemKey, datetime]] = set()
        self._rows: dict[object, ReceiptEntry] = {}

    def add(self, record: Record, *, is_restored: bool = False) -> None:
        assert record.sending
        entry = record.sending.entry()
        item = _item(entry)
        if record.sending.pending:
            self._pending[item, entry.time] = _Pending(entry, None if is_restored else record.number)
            return
        self._pending.pop((item, entry.time), None)
        self._ended.add((item, entry.time))
        if not entry.count:
            return
        self.latest[item] = entry
        if entry.outcome is Outcome.FAILED:
            self.failing_since.setdefault(item, record.time)
            self.failures[item] += 1
        else:
            self.failing_since.pop(item, None)
        self._rows[entry.row_key] = entry.added_to(self._rows.get(entry.row_key))

    def lacks(self, sending: Sending) -> bool:
        """Whether this is news. A sender that was restarted, or that saw no answer, repeats itself."""
        key = (_item(sending), sending.time)
        latest = self.latest.get(_item(sending))
        if key in self._ended or (sending.pending and key in self._pending):
            return False
        was_withheld = latest and latest.outcome is Outcome.WITHHELD and latest.sha256 == sending.sha256
        return not (was_withheld and sending.outcome is Outcome.WITHHELD)

    def pending_number(self, sending: Sending) -> int | None:
        pending = self._pending.get((_item(sending), sending.time))
        return pending.number if pending else None

    def rows(self, submission: Submission) -> list[ReceiptEntry]:
        """Returns the sums for the status. What is pending is left out while its outcome may yet come."""
        rows, status = dict(self._rows), submission.status
        if status.gateway.archived and not submission.unreported:
            for entry, _ in self._pending.values():
                rows[entry.row_key] = entry.added_to(rows.get(entry.row_key))
        for row in status.receipt:  # After a lost volume, the status has what the audit log lacks.
            is_missing = row.row_key not in rows or rows[row.row_key].count < row.count
            if is_missing and row.outcome is not Outcome.FAILED:
                rows[row.row_key] = row
        return list(rows.values())[:MAX_ROWS]
