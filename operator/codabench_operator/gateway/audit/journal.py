"""The one way to the audit log: it appends records, and keeps the views of them in step."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from sqlite3 import Connection
from weakref import WeakValueDictionary

from codabench_operator.admin_api.audit import Record, RecordType, Sending
from codabench_operator.api.base import now
from codabench_operator.api.receipt import Outcome, ReceiptEntry
from codabench_operator.api.submission import Submission
from codabench_operator.gateway import metrics
from codabench_operator.gateway.archive.database import Arguments, Database, IndexLost, Result
from codabench_operator.gateway.archive.volume import Archive
from codabench_operator.gateway.audit import rows
from codabench_operator.gateway.audit.chain import Chain
from codabench_operator.gateway.audit.receipt import Receipt

MAX_CACHED = 500


class Journal:
    """Each method that adds a record returns once it is on disk, or raises `OSError`."""

    def __init__(self, archive: Archive, changed: Callable[[str], None]) -> None:
        self.chain = Chain(archive)
        self.database = Database(archive.root, rows.SCHEMA)
        self.lock = asyncio.Lock()  # The chain stands still for whoever holds this.
        self._root, self._changed = archive.root, changed
        self._receipts: WeakValueDictionary[str, Receipt] = WeakValueDictionary()
        self._recent: deque[Receipt] = deque(maxlen=MAX_CACHED)

    async def append(self, *records: Record) -> None:
        async with self.lock:
            await self._append(*records)

    async def note(self, submission: Submission, *sendings: Sending) -> None:
        """Records those of a run's sendings that are not on record yet."""
        async with self.lock:
            receipt = await self._receipt(submission.archive_path)
            news = list(filter(receipt.lacks, sendings))
            records = [Record.of_sending(submission, sending, now()) for sending in news]
            for record, sending in zip(records, news, strict=True):
                record.completes = receipt.pending_number(sending)
            await self._append(*records)
        for sending in news:
            if sending.outcome is Outcome.SENT:
                metrics.SENT_BYTES.labels(sending.output).inc(sending.bytes)
        if any(not sending.pending for sending in news):
            self._changed(submission.name)

    async def note_reading(self, submission: Submission, user: str) -> None:
        """Records that a user reads a run's logs or outputs, once a day."""
        record = Record.of_action(submission, RecordType.READING, user)
        midnight = record.time.replace(hour=0, minute=0, second=0, microsecond=0)
        async with self.lock:
            if not await self.ask(rows.has_read, submission.archive_path, user, midnight):
                await self._append(record)

    async def receipt(self, run: str) -> Receipt:
        """Returns the receipt of the run with that folder. It stays current for as long as it is held."""
        if receipt := self._receipts.get(run):
            return receipt
        async with self.lock:
            return await self._receipt(run)

    async def entries(self, run: str) -> list[ReceiptEntry]:
        found = await self.ask(rows.sendings, self._root, run)
        return [record.sending.entry() for _, record in found if record.sending]

    async def ask(
        self, question: Callable[[Connection, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Brings the index up to date with the files, and puts a question to it."""
        while True:
            with suppress(IndexLost):
                if await self.database.run(rows.follow, self._root):
                    return await self.database.run(question, *arguments)

    def forget_receipts(self) -> None:
        """Has the receipts read again, once a restore has brought earlier records of their runs."""
        self._receipts.clear()

    async def _receipt(self, run: str) -> Receipt:
        if not (receipt := self._receipts.get(run)):
            receipt = Receipt()
            for chain, record in await self.ask(rows.sendings, self._root, run):
                receipt.add(record, is_restored=chain != self.chain.name)
            self._receipts[run] = receipt
            self._recent.append(receipt)
        return receipt

    async def _append(self, *records: Record) -> None:
        if records:
            await asyncio.to_thread(self.chain.append, records)
        for record in records:
            if record.sending and (receipt := self._receipts.get(record.run or "")):
                receipt.add(record)
