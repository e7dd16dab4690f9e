"""Receipts: each run's list of what left the cluster, stored in the archive and summarized in the status."""

import hashlib
import math
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from codabench_operator.api.audit import POLL, Record, Sending
from codabench_operator.api.policy import Output
from codabench_operator.api.receipt import Outcome, ReceiptEntry
from codabench_operator.api.submission import Submission
from codabench_operator.gateway import metrics
from codabench_operator.gateway.archive import Archive
from codabench_operator.gateway.audit.chain import AuditLog
from codabench_operator.protocol import RECEIPT, Stage

PROCESS = uuid.uuid4().hex
MAX_CACHED = 500
MAX_ROWS = 100
_OF_BRIDGE = ".announced-"
# The status may lag behind the archive by this many seconds, so that several changes share one write.
SOON, LATER = 0.3, 10.0

Item = tuple[Output, str, Stage | None]


def _item(entry: ReceiptEntry) -> Item:
    return entry.output, entry.name, entry.stage


def _is_routine(entry: ReceiptEntry) -> bool:
    """Polls and live frames go on for as long as a run does, so they cause no status write."""
    return entry.name == POLL or (entry.output is Output.LIVE_LOG and entry.outcome is not Outcome.WITHHELD)


def _write_marker(marker: Path, unconfirmed: ReceiptEntry) -> None:
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.write_text(unconfirmed.model_dump_json(by_alias=True))


@dataclass
class _Receipt:
    """One Submission's receipt in memory, grouped into status rows and indexed by item."""

    rows: dict[object, ReceiptEntry] = field(default_factory=dict)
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
        self.rows[entry.row_key] = entry.added_to(self.rows.get(entry.row_key))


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
        if not (can_wait and _is_routine(entry)):
            receipt.due = min(receipt.due, time.monotonic() + (LATER if can_wait else SOON))
        if entry.outcome is Outcome.SENT:
            metrics.SENT_BYTES.labels(entry.output).inc(entry.bytes)
        self._changed(submission.name)

    def due_in(self, submission: Submission) -> float | None:
        """Returns the seconds until the status must be given the new rows, or None if it is up to date."""
        receipt, clock = self._load(submission), time.monotonic()
        rows, status = self.rows(submission), submission.status
        changed = [row for row in rows if row not in status.receipt]
        is_routine = receipt.due == math.inf and not status.phase.final and all(map(_is_routine, changed))
        if rows == status.receipt or is_routine:
            receipt.due = math.inf
            return None
        # Rows without a deadline were left by an earlier gateway process.
        if (status.phase.final and not submission.unreported) or receipt.due == math.inf:
            receipt.due = min(receipt.due, clock + SOON)
        return max(receipt.due - clock, 0)

    @contextmanager
    def sending(self, submission: Submission, unconfirmed: ReceiptEntry) -> Iterator[None]:
        """Writes a marker file, so that `unconfirmed` is recorded even if the process dies in the block."""
        marker = self._archive.folder(submission) / f".sending-{PROCESS}-{uuid.uuid4().hex}"
        with suppress(OSError):
            _write_marker(marker, unconfirmed)
        yield
        marker.unlink(missing_ok=True)

    def announce(self, submission: Submission, bridge: str, unconfirmed: ReceiptEntry) -> None:
        """Writes a marker file for what a bridge process is about to send, as `sending` does."""
        self._load(submission)
        _write_marker(self._bridge_marker(submission, bridge, unconfirmed), unconfirmed)

    def settle(self, submission: Submission, bridge: str, entries: list[Sending]) -> None:
        """Adds a bridge process's entries, and those that any other announced and never confirmed."""
        for entry in entries:
            if not self.has(submission, entry):  # A restarted bridge may send an entry again.
                self.add(submission, entry)
            self.retract(submission, bridge, entry)
        for marker in self._archive.folder(submission).glob(f"{_OF_BRIDGE}*"):
            if not marker.name.startswith(f"{_OF_BRIDGE}{bridge}-"):
                with suppress(ValidationError):
                    left = ReceiptEntry.model_validate_json(marker.read_bytes())
                    if not self.has(submission, left):
                        self.add(submission, left)
                marker.unlink()

    def retract(self, submission: Submission, bridge: str, entry: ReceiptEntry) -> None:
        self._bridge_marker(submission, bridge, entry).unlink(missing_ok=True)

    def _bridge_marker(self, submission: Submission, bridge: str, entry: ReceiptEntry) -> Path:
        key = hashlib.sha256(f"{entry.time.timestamp()} {entry.name}".encode()).hexdigest()[:16]
        return self._archive.folder(submission) / f"{_OF_BRIDGE}{bridge}-{key}"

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
            archived = receipt.rows.get(row.row_key)
            if not archived or archived.count < row.count:
                receipt.rows[row.row_key] = row
                receipt.latest.setdefault(_item(row), row)
        return receipt
