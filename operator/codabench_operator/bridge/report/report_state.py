"""The in-memory state of a Submission that is being reported, and the receipt entries for its requests."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from codabench_operator.admin_api.audit import POLL, UNCONFIRMED, Sending
from codabench_operator.api.base import Json, now
from codabench_operator.api.names import UNREPORTED_ANNOTATION
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.receipt import Outcome
from codabench_operator.api.submission import SitePolicies, Submission
from codabench_operator.bridge.codabench import CallFailed, Declined, NotSent, RemoteSubmission, form
from codabench_operator.bridge.gateway_client import GatewayClient, GatewayError
from codabench_operator.bridge.message import Address
from codabench_operator.bridge.progress import PROGRESS, Progress
from codabench_operator.bridge.report.progress_store import Gone, ProgressStore
from codabench_operator.kube.client import SUBMISSIONS, Kube, NotFound
from codabench_operator.kube.store import SubmissionStore


class ProgressConflict(Exception):
    """Another bridge has written the progress. Its version is now loaded, so the caller must decide again."""


def pending(address: Address, output: Output, name: str, body: bytes) -> Sending:
    """Returns the entry that is recorded before a request is made."""
    return Sending(
        output=output,
        name=name,
        outcome=Outcome.FAILED,
        host=address.host,
        bytes=len(body),
        sha256=hashlib.sha256(body).hexdigest(),
        time=now(),
        why=UNCONFIRMED,
        pending=True,
    )


class ReportState:
    """A Submission that is being reported, with its progress. It survives the object's forced deletion."""

    def __init__(
        self,
        submission: Submission,
        kube: Kube,
        gateway: GatewayClient,
        store: SubmissionStore,
        site: SitePolicies,
        on_change: Callable[[str], None],
    ) -> None:
        self.submission = submission
        self.deleted = False
        self._kube = kube
        self._gateway = gateway
        self._store = store
        self._site = site
        self._on_change = on_change
        self._progress_store = ProgressStore(submission, kube)
        self._saved = self._progress_store.text
        self.progress = Progress.read(self._saved)
        self.unsaved_polls = 0
        self.reply: RemoteSubmission | None = None  # Codabench gave this answer to the latest call.
        self.told_wait = ""  # The status text gives this reason for the wait.
        self.shown_wait = ""  # The live view shows this one.
        self._unrecorded: list[Sending] = []  # If these are lost, the pending entries stand.
        self._withheld: set[Output] = set()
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

    def permission(self, output: Output, name: str = "") -> Permission:
        return self.submission.permission(output, self._site, name)

    @property
    def has_score_rules(self) -> bool:
        return self.submission.policy(self._site).scores is not None

    async def announce(self, entry: Sending) -> None:
        """Checks the policy, and has the gateway record what is about to leave."""
        if self.permission(entry.output) is not Permission.SEND:
            raise PermissionError(f"the policy does not let {entry.output} leave")
        try:
            await self.record(entry)
        except GatewayError as error:
            raise NotSent(f"it cannot be recorded, since {error}") from None

    @asynccontextmanager
    async def sending(self, entry: Sending, *, locked: bool = True) -> AsyncIterator[None]:
        """Records a request and saves the progress before the block makes it, and then notes its outcome."""
        decided_on = self.progress
        ended = unsent = entry.ended(Outcome.FAILED).model_copy(update={"count": 0, "bytes": 0})
        await self.announce(entry)
        try:
            if locked:
                self.progress.sendings += 1
                self._count_polls()
                await self.save()
            if self.progress is not decided_on:  # a concurrent save loaded another bridge's progress
                raise ProgressConflict
            ended = entry.ended(Outcome.FAILED, "No reply was seen.")
            yield
            ended = entry.ended(Outcome.SENT)
        except NotSent:
            ended = unsent
            raise
        except CallFailed as error:
            ended.why = f"{'Answered with' if isinstance(error, Declined) else 'Not confirmed:'} {error}."
            raise
        finally:
            self._note(ended)

    def withhold(self, output: Output, name: str = "") -> None:
        if output not in self._withheld:
            why = self.submission.why_withheld(output, self._site)
            self._withheld.add(output)
            self._note(Sending(output=output, name=name, outcome=Outcome.WITHHELD, time=now(), why=why))

    def close(self) -> None:
        self._count_polls()
        self.progress.closed = True

    def live_log_entry(self, address: Address) -> Sending:
        """Returns the one entry for all frames. Its time is the run's, so every bridge makes the same."""
        entry = pending(address, Output.LIVE_LOG, "", b"")
        entry.time = self.submission.status.start_time or entry.time
        entry.sha256 = ""
        entry.outcome, entry.why = Outcome.SENT, "It is still open, so its size is not on record yet."
        return entry

    async def record(self, *entries: Sending) -> None:
        """Gives the gateway these entries, after those that wait."""
        waiting = list(self._unrecorded)
        closing = self._closing_entries()
        if given := [*self.progress.outbox, *waiting, *closing, *entries]:
            await self._gateway.record(self.name, given)
        self._unrecorded = [entry for entry in self._unrecorded if entry not in waiting]
        self.progress.outbox = [entry for entry in self.progress.outbox if entry not in given]

    def _closing_entries(self) -> list[Sending]:
        """Returns the sums that a closed report adds: its polls, and the end of its live log."""
        progress = self.progress
        address = self.address
        entries = []
        if progress.closed and address and progress.polls:
            polls = pending(address, Output.STATUS, POLL, form(address)).ended(Outcome.SENT)
            polls.time = self.submission.metadata.creation_timestamp
            polls.count, polls.bytes = progress.polls, progress.polls * polls.bytes
            entries.append(polls)
        if progress.closed and address and progress.has_live_log:
            entries.append(self.live_log_entry(address).ended(Outcome.SENT))
            entries[-1].bytes = progress.relayed_bytes
        return entries

    def _count_polls(self) -> None:
        """Polls carry no data and go on for hours, so they are saved only along with something else."""
        self.progress.polls += self.unsaved_polls
        self.unsaved_polls = 0

    def _note(self, entry: Sending) -> None:
        self._unrecorded.append(entry)
        self._on_change(self.name)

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

    async def mark_reported(self) -> None:
        if self.submission.unreported:
            await self.patch({"metadata": {"annotations": {UNREPORTED_ANNOTATION: None, PROGRESS: None}}})

    def _check_conflict(self) -> None:
        stored = self._progress_store.text
        if stored != self._saved:
            self.progress, self._saved = Progress.read(stored), stored
            self.reply = None
            raise ProgressConflict
