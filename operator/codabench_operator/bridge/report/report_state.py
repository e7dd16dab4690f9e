"""The in-memory state of a Submission that is being reported, and the receipt entries for its requests."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from codabench_operator.api.audit import Sending
from codabench_operator.api.base import Json, now
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.receipt import Outcome
from codabench_operator.api.submission import Site, Submission
from codabench_operator.bridge.codabench import CallFailed, Declined, NotSent
from codabench_operator.bridge.gateway_client import GatewayClient, GatewayError
from codabench_operator.bridge.message import Address
from codabench_operator.bridge.progress import PROGRESS, UNREPORTED, Progress
from codabench_operator.bridge.report.progress_store import Gone, ProgressStore
from codabench_operator.kube.client import SUBMISSIONS, Kube, NotFound
from codabench_operator.kube.store import SubmissionStore


class ProgressConflict(Exception):
    """Another bridge has written the progress. Its version is now loaded, so the caller must decide again."""


def unconfirmed(address: Address, output: Output, name: str, body: bytes) -> Sending:
    return Sending(
        output=output,
        name=name,
        outcome=Outcome.FAILED,
        host=address.host,
        bytes=len(body),
        sha256=hashlib.sha256(body).hexdigest(),
        time=now(),
        why="No reply was seen.",
    )


@contextmanager
def confirming(outbox: Callable[[], list[Sending]], *entries: Sending) -> Iterator[None]:
    """Updates the outbox's entries with the outcome of the call in the block."""
    try:
        yield
    except NotSent:
        outbox()[:] = [entry for entry in outbox() if entry not in entries]
        raise
    except CallFailed as error:
        for entry in entries:
            entry.why = f"{'Answered with' if isinstance(error, Declined) else 'Not confirmed:'} {error}."
        raise
    for entry in entries:
        entry.outcome, entry.why = Outcome.SENT, ""


class ReportState:
    """A Submission that is being reported, with its progress. It survives the object's forced deletion."""

    def __init__(
        self,
        submission: Submission,
        kube: Kube,
        gateway: GatewayClient,
        store: SubmissionStore,
        site: Site,
        on_record: Callable[[str], None],
    ) -> None:
        self.submission = submission
        self.deleted = False
        self._kube = kube
        self._gateway = gateway
        self._store = store
        self._site = site
        self._on_record = on_record
        self._progress_store = ProgressStore(submission, kube)
        self._saved = self._progress_store.text
        self.progress = Progress.read(self._saved)
        self._in_flight: list[Sending] = []
        self._saving = asyncio.Lock()

    @property
    def name(self) -> str:
        return self.submission.name

    @property
    def queue(self) -> str:
        return self.submission.queue

    @property
    def address(self) -> Address | None:
        return self._progress_store.address

    def observe(self, submission: Submission) -> None:
        if int(submission.metadata.resource_version) > int(self.submission.metadata.resource_version):
            self.submission = submission

    def mark_deleted(self) -> None:
        self.deleted = True
        self.submission.metadata.deletion_timestamp = self.submission.metadata.deletion_timestamp or now()

    async def find_address(self) -> Address | None:
        """Loads the address and the saved progress. It must be called before the progress is used."""
        if self.address is None:
            async with self._saving:
                if self.address is None and await self._progress_store.read_secret():
                    with suppress(ProgressConflict):
                        self._check_conflict()
        return self.address

    def permission(self, output: Output) -> Permission:
        return self.submission.permission(output, self._site)

    @asynccontextmanager
    async def sending(self, *entries: Sending) -> AsyncIterator[None]:
        """Checks the policy and saves the receipt entries before the block sends a request or frame.

        The same write saves the progress, so that it survives a crash and a second bridge cannot send too.
        """
        self._check_policy(entries)
        decided_on = self.progress
        self._in_flight += entries
        self.progress.outbox += entries
        try:
            try:
                await self.save()
                if self.progress is not decided_on:  # a concurrent save loaded another bridge's progress
                    raise ProgressConflict
            except Exception:
                self.progress.outbox = [entry for entry in self.progress.outbox if entry not in entries]
                raise
            with confirming(lambda: self.progress.outbox, *entries):
                yield
        finally:
            self._in_flight = [entry for entry in self._in_flight if entry not in entries]
            self._on_record(self.name)

    @asynccontextmanager
    async def sending_routinely(self, *entries: Sending) -> AsyncIterator[None]:
        """Does what `sending` does for a poll or a frame, which may be repeated and so needs no write.

        The gateway keeps the entries instead. Only if it cannot are they saved with the progress.
        """
        self._check_policy(entries)
        try:
            await self._gateway.announce(self.name, entries)
        except GatewayError:
            async with self.sending(*entries):
                yield
            return
        sent = list(entries)
        try:
            with confirming(lambda: sent, *entries):
                yield
        finally:
            self.progress.outbox += sent
            self._on_record(self.name)
            if not sent:
                with suppress(GatewayError):
                    await self._gateway.retract(self.name, entries)

    def _check_policy(self, entries: Iterable[Sending]) -> None:
        for entry in entries:
            if self.permission(entry.output) is not Permission.SEND:
                raise PermissionError(f"the policy does not let {entry.output} leave")

    def withhold(self, output: Output) -> None:
        if output not in self.progress.withheld:
            held = self.permission(output) is Permission.HOLD
            why = "It was not approved." if held else "The policy forbids it."
            self.progress.withheld.append(output)
            self.progress.outbox.append(Sending(output=output, outcome=Outcome.WITHHELD, time=now(), why=why))
            self._on_record(self.name)

    async def final_entries(self) -> list[Sending]:
        await self.find_address()
        return [entry for entry in self.progress.outbox if entry not in self._in_flight]

    async def patch(self, patch: Json) -> None:
        if self.deleted:
            return
        patch["metadata"]["uid"] = self.submission.metadata.uid
        try:
            body = await self._kube.patch(SUBMISSIONS, self.name, patch)
        except NotFound:
            self.mark_deleted()
        else:
            self.observe(Submission.model_validate(body))
            self._store.put(body)  # otherwise a late watch event could reopen a closed report

    @property
    def is_saved(self) -> bool:
        return self.deleted or self.progress.text() == self._saved

    async def save(self) -> None:
        """Writes the progress, unless someone else has written theirs since this process last did."""
        async with self._saving:
            while not self.deleted and (text := self.progress.text()) != self._saved:
                try:
                    written = await self._progress_store.write(text)
                except Gone:
                    return self.mark_deleted()
                if written:
                    self._saved = text
                    break
                self._check_conflict()
            saved = Progress.read(self._saved)
            if saved.closed and not saved.outbox and UNREPORTED in self.submission.metadata.annotations:
                await self.patch({"metadata": {"annotations": {UNREPORTED: None, PROGRESS: None}}})

    def _check_conflict(self) -> None:
        stored = self._progress_store.text
        if stored != self._saved:
            saved = Progress.read(self._saved).outbox
            unsaved = [e for e in self.progress.outbox if e not in saved or e in self._in_flight]
            self.progress, self._saved = Progress.read(stored), stored
            ours = {(entry.time, entry.name) for entry in unsaved}
            theirs = [entry for entry in self.progress.outbox if (entry.time, entry.name) not in ours]
            self.progress.outbox = theirs + unsaved
            raise ProgressConflict
