"""Receipts: each run's list of what left the cluster, stored in the archive and summarized in the status."""

import math
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import ValidationError

from codabench_operator.api.audit import Record, Sending
from codabench_operator.api.policy import Output
from codabench_operator.api.status import Outcome, ReceiptEntry
from codabench_operator.api.submission import Submission
from codabench_operator.gateway import metrics
from codabench_operator.gateway.archive import Archive
from codabench_operator.gateway.audit.chain import AuditLog
from codabench_operator.protocol import RECEIPT, Stage

PROCESS = uuid.uuid4().hex
MAX_CACHED = 500
MAX_ROWS = 100
# The status may lag behind the archive by this many seconds, so that several changes share one write.
SOON, LATER = 0.3, 10.0

Item = tuple[Output, str, Stage | None]


def _item(entry: ReceiptEntry) -> Item:
    return entry.output, entry.name, entry.stage


@dataclass
class _Receipt:
    """One Submission's receipt in memory, grouped into status rows and indexed by item."""

    rows: dict[tuple[Item, Outcome, str], ReceiptEntry] = field(default_factory=dict)
    latest: dict[Item, ReceiptEntry] = field(default_factory=dict)
    seen: set[tuple[Item, datetime]] = field(default_factory=set)
    failing_since: dict[Item, datetime] = field(default_factory=dict)
    due: float = math.inf  # the deadline for writing new entries to the status

    def add(self, entry: ReceiptEntry) -> None:
        item = _item(entry)
        self.latest[item] = entry
        self.seen.add((item, entry.time))
        if entry.outcome is Outcome.FAILED:
            self.failing_since.setdefault(item, entry.time)
        else:
            self.failing_since.pop(item, None)
        key = item, entry.outcome, entry.host
        if row := self.rows.get(key):
            entry = entry.model_copy(
                update={"bytes": row.bytes + entry.bytes, "count": row.count + entry.count}
            )
        self.rows[key] = entry


class Receipts:
    """Reads and appends to the Submissions' receipts, and caches the recently used ones."""

    def __init__(self, archive: Archive, audit: AuditLog, changed: Callable[[str], None]) -> None:
        self._archive, self._audit = archive, audit
        self._changed = changed
        self._cache: OrderedDict[str, _Receipt] = OrderedDict()

    def rows(self, submission: Submission) -> list[ReceiptEntry]:
        return list(self._load(submission).rows.values())[:MAX_ROWS]

    def latest(self, submission: Submission, item: Item) -> ReceiptEntry | None:
        return self._load(submission).latest.get(item)

    def failing_since(self, submission: Submission, item: Item) -> datetime | None:
        """Returns when the item's current series of consecutive failures began."""
        return self._load(submission).failing_since.get(item)

    def has(self, submission: Submission, entry: ReceiptEntry) -> bool:
        return (_item(entry), entry.time) in self._load(submission).seen

    def add(self, submission: Submission, entry: ReceiptEntry) -> None:
        receipt = self._load(submission)
        receipt.add(entry.entry() if isinstance(entry, Sending) else entry)
        archived = self._append(submission, entry)
        # The status is where the bridge learns of a new page.
        can_wait = archived and entry.output is not Output.DETAILED_RESULTS
        receipt.due = min(receipt.due, time.monotonic() + (LATER if can_wait else SOON))
        if entry.outcome is Outcome.SENT:
            metrics.SENT_BYTES.labels(entry.output).inc(entry.bytes)
        self._changed(submission.name)

    def due_in(self, submission: Submission) -> float | None:
        """Returns the seconds until the status must be given the new rows, or None if it is up to date."""
        receipt, clock = self._load(submission), time.monotonic()
        if self.rows(submission) == submission.status.receipt:
            receipt.due = math.inf
            return None
        # Rows without a deadline were left by an earlier gateway process.
        if submission.status.phase.final or receipt.due == math.inf:
            receipt.due = min(receipt.due, clock + SOON)
        return max(receipt.due - clock, 0)

    @contextmanager
    def sending(self, submission: Submission, unconfirmed: ReceiptEntry) -> Iterator[None]:
        """Writes a marker file, so that `unconfirmed` is recorded even if the process dies in the block."""
        folder = self._archive.folder(submission)
        marker = folder / f".sending-{PROCESS}-{uuid.uuid4().hex}"
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            marker.write_text(unconfirmed.model_dump_json(by_alias=True))
        yield
        marker.unlink(missing_ok=True)

    def _append(self, submission: Submission, entry: ReceiptEntry) -> bool:
        return self._audit.append(Record.of_sending(submission, Sending(**dict(entry))))

    def _load(self, submission: Submission) -> _Receipt:
        uid = submission.metadata.uid
        if uid not in self._cache:
            self._cache[uid] = self._read(submission)
            if len(self._cache) > MAX_CACHED:
                self._cache.popitem(last=False)
        self._cache.move_to_end(uid)
        return self._cache[uid]

    def _read(self, submission: Submission) -> _Receipt:
        receipt, folder = _Receipt(), self._archive.folder(submission)
        for marker in folder.glob(".sending-*"):
            if PROCESS not in marker.name:
                with suppress(ValidationError):
                    self._append(submission, ReceiptEntry.model_validate_json(marker.read_bytes()))
                marker.unlink()
        with suppress(FileNotFoundError), (folder / RECEIPT).open("rb") as lines:
            for line in lines:
                with suppress(ValidationError):  # a full disk may have truncated the line
                    receipt.add(ReceiptEntry.model_validate_json(line))
        for row in submission.status.receipt:  # the status may have rows that a full archive could not store
            key = _item(row), row.outcome, row.host
            archived = receipt.rows.get(key)
            if not archived or archived.count < row.count:
                receipt.rows[key] = row
                receipt.latest.setdefault(_item(row), row)
        return receipt
