"""Uploads of logs and outputs. Each is sent, held for approval or withheld, and the receipt says which."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Self

from yarl import URL

from codabench_operator import protocol
from codabench_operator.admin_api.audit import UNCONFIRMED, Sending
from codabench_operator.api.base import now
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.receipt import Outcome, ReceiptEntry
from codabench_operator.api.submission import Submission
from codabench_operator.formats.zip_reader import TooManyFiles
from codabench_operator.gateway.archive.files import file_size, read_blocks
from codabench_operator.gateway.archive.zip_filter import copy_without
from codabench_operator.gateway.audit.receipt import Receipt
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.outputs import open_log
from codabench_operator.gateway.remote.egress import MAX_REDIRECTS, parse_url
from codabench_operator.gateway.remote.secrets import missing
from codabench_operator.gateway.remote.transfer_errors import Redirected, TransferError
from codabench_operator.messages import footer
from codabench_operator.protocol import OutputName, Stage

RUNNER_SECONDS = 15  # A runner offers an output that found no room again within this time.
MAX_PATIENCE = 32
INCOMPLETE = "The gateway did not have the whole log, so only its start was sent."
_INCOMPLETE_ERROR = "only its start had reached the gateway."
INCOMPLETE_NOTICE = b"\n[... the rest of this log was not available when it was uploaded ...]\n"


@dataclass(frozen=True)
class Artifact:
    """One log or output of a Submission."""

    context: Context
    submission: Submission
    receipt: Receipt
    stage: Stage
    output: Output
    name: str  # also its key in the Secret of destinations
    path: Path  # in the archive
    ending: bytes = b""  # what is uploaded after the file's bytes
    whole: bool = True
    lacks: frozenset[Output] = frozenset()  # what a scorer's output is known not to hold

    @property
    def is_log(self) -> bool:
        return self.output in (Output.LOG, Output.OPEN_LOG)

    @property
    def permission(self) -> Permission:
        return self.submission.permission(self.output, self.context.settings, self.name)

    @property
    def latest(self) -> ReceiptEntry | None:
        return self.receipt.latest.get((self.output, self.name, self.stage))

    @property
    def failing_since(self) -> datetime | None:
        return self.receipt.failing_since.get((self.output, self.name, self.stage))

    @property
    def sent(self) -> bool:
        return self.latest is not None and self.latest.outcome is Outcome.SENT

    def was(self, outcome: Outcome, sha256: str) -> bool:
        return bool(self.latest and self.latest.outcome is outcome and self.latest.sha256 == sha256)

    @property
    def is_to_be_kept(self) -> bool:
        """Whether its queue wants a copy in the archive, although it is uploaded."""
        keep = self.context.settings.queue(self.submission.queue).keep
        return self.output is Output.PREDICTIONS and "predictions" in keep

    def withheld_parts(self, submission: Submission) -> frozenset[Output]:
        """Returns what this version of the Submission withholds, and a scorer's output may still hold."""
        settings, parts = self.context.settings, set()
        if self.output is Output.SCORING_OUTPUT:
            if submission.permission(Output.DETAILED_RESULTS, settings) is Permission.WITHHOLD:
                parts.add(Output.DETAILED_RESULTS)
            if submission.policy(settings).scores:
                parts.add(Output.SCORES)
        return frozenset(parts - self.lacks)

    async def outgoing(self) -> "Artifact":
        """Returns what is sent of it, which for a scorer's output may be a copy without some files."""
        parts = self.withheld_parts(self.submission)
        if not (parts and self.path.exists()):
            return self
        archive = self.context.archive
        temp = archive.temp_path()
        copy = archive.folder(self.submission) / protocol.FILTERED_OUTPUT.format("-".join(sorted(parts)))
        try:
            if not await asyncio.to_thread(copy_without, parts, self.path, temp):
                return replace(self, lacks=parts)
            archive.adopt(temp, copy)
        except (TooManyFiles, OSError) as error:
            why = error.strerror if isinstance(error, OSError) else "it has too many files"
            raise TransferError(f"what is withheld cannot be taken out of it: {why}.") from None
        finally:
            temp.unlink(missing_ok=True)
        return replace(self, path=copy, lacks=parts)

    async def destination(self) -> str | None:
        """Returns the URL to upload to, now or after approval, if there is one."""
        destinations = self.submission.stage_spec(self.stage).destinations_from
        if not destinations or self.permission is Permission.WITHHOLD:
            return None
        urls = await self.context.secrets.read(self.submission, destinations.secret_name)
        if urls is None:
            raise missing(self.submission, f"the Secret {destinations.secret_name}")
        return urls.get(self.name)

    async def deliver(self) -> None:
        """Uploads the gateway's copy, if it has a destination, the policy allows it and it is unsent."""
        destination = await self.destination()
        if self.submission.spec.review and self.submission.reviewer_withheld(self.output, self.name):
            await self._note_reviewers_choice()
        if not destination or self.permission is not Permission.SEND:
            return
        if not self.is_log and not self.path.exists():
            await self._await_runner()
            if self.latest and not self.sent:
                raise TransferError(self.latest.why)
            return
        if self.sent and not self.whole:  # a part must not replace a whole log
            raise TransferError(_INCOMPLETE_ERROR)
        await (await self.outgoing())._deliver_to(parse_url(destination))

    async def _note_reviewers_choice(self) -> None:
        why = self.submission.why_withheld(self.output, self.context.settings, self.name)
        if self.path.exists() and not (self.latest and self.latest.why == why):
            await self.withhold(*await replace(self, ending=b"").measure())

    async def _await_runner(self) -> None:
        """Waits while the runner may be sending an output that the archive had no room for."""
        quiet_seconds = 0
        while self.latest and self.latest.outcome is Outcome.WITHHELD and quiet_seconds < RUNNER_SECONDS:
            await asyncio.sleep(1)
            quiet_seconds = 0 if self.submission.name in self.context.transfers else quiet_seconds + 1

    async def _deliver_to(self, url: URL) -> None:
        archive = self.context.archive
        size, sha256 = await self.measure()
        part_sent = self.latest and self.latest.why == INCOMPLETE and self.latest.sha256 == sha256
        if not self.was(Outcome.SENT, sha256) and not part_sent:
            await self._send_following_redirects(url, size, sha256)
        stays = self.is_to_be_kept and archive.output_bytes <= archive.output_quota
        if not self.is_log and not stays:
            archive.discard(self.path)
        if self.output is Output.SCORING_OUTPUT:  # A preview may have made a copy for other choices.
            for copy in archive.folder(self.submission).glob(protocol.FILTERED_OUTPUT.format("*")):
                archive.discard(copy)
        if not self.whole:
            raise TransferError(_INCOMPLETE_ERROR)

    async def _send_following_redirects(self, url: URL, size: int, sha256: str) -> None:
        for _ in range(MAX_REDIRECTS + 1):
            try:
                return await self.send(url, self.blocks(size), size, sha256)
            except Redirected as redirect:
                url = redirect.target
        raise TransferError(f"{url.host} redirects without end.")

    def _may_leave_now(self) -> bool:
        latest = self.context.store.get(self.submission.name)
        if not latest or latest.metadata.uid != self.submission.metadata.uid:
            return False
        permissions = {self.permission, latest.permission(self.output, self.context.settings, self.name)}
        return permissions == {Permission.SEND} and not self.withheld_parts(latest)

    async def send(
        self, url: URL, blocks: AsyncIterator[bytes], size: int, sha256: str, *, seconds: float | None = None
    ) -> None:
        """Checks the policy, records one request and makes it. Every upload goes through this method."""
        context, submission = self.context, self.submission
        # Codabench signs this type into the URL of everything but the HTML page, logs included.
        content_type = "text/html" if self.output is Output.DETAILED_RESULTS else "application/zip"
        failures = self.receipt.failures[self.output, self.name, self.stage]
        async with context.egress.slot("PUT", url):
            if not self._may_leave_now():
                raise TransferError("the policy forbids it.", transient=True)
            entry = self._entry(Outcome.FAILED, size, sha256, UNCONFIRMED)
            entry.host = url.host or ""
            entry.pending = True
            await context.journal.note(submission, entry)
            put = context.egress.put(
                url, blocks, size, content_type, patience=min(1 + failures, MAX_PATIENCE)
            )
            try:
                await context.transfers.run(submission.name, put, self._may_leave_now, seconds=seconds)
            except TransferError as error:
                await context.journal.note(submission, entry.ended(Outcome.FAILED, str(error)))
                raise
            ended = entry.ended(Outcome.SENT) if self.whole else entry.ended(Outcome.FAILED, INCOMPLETE)
            await context.journal.note(submission, ended)

    async def withhold(self, size: int, sha256: str, where: str = "") -> None:
        why = "It was not sent." if where else "It has no destination."
        if self.permission is not Permission.SEND:
            why = self.submission.why_withheld(self.output, self.context.settings, self.name)
        entry = self._entry(Outcome.WITHHELD, size, sha256, f"{why} {where}".strip())
        await self.context.journal.note(self.submission, entry)

    async def measure(self) -> tuple[int, str]:
        """Returns the size and digest of the file plus `ending`. A missing log counts as empty."""
        if not self.is_log:
            return file_size(self.path), await self.context.archive.digest(self.path)
        size = 0
        digest = hashlib.sha256()
        async for block in self.blocks(file_size(self.path) + len(self.ending)):
            size += len(block)
            digest.update(block)
        return size, digest.hexdigest()

    async def blocks(self, size: int) -> AsyncIterator[bytes]:
        async for block in read_blocks(self.path, size - len(self.ending)):
            yield block
        if self.ending:
            yield self.ending

    def _entry(self, outcome: Outcome, size: int, sha256: str, why: str) -> Sending:
        return Sending(
            output=self.output,
            name=self.name,
            stage=self.stage,
            outcome=outcome,
            bytes=size,
            sha256=sha256,
            time=now(),
            why=why,
        )


@dataclass(frozen=True)
class Artifacts:
    """The logs and outputs of one Submission."""

    context: Context
    submission: Submission
    receipt: Receipt

    @classmethod
    async def of(cls, context: Context, submission: Submission) -> Self:
        return cls(context, submission, await context.journal.receipt(submission.archive_path))

    def output(self, name: OutputName) -> Artifact:
        path = self.context.archive.output(self.submission, name)
        return self._artifact(protocol.output_stage(name), Output(name), name, path)

    def _artifact(self, stage: Stage, output: Output, name: str, path: Path) -> Artifact:
        return Artifact(
            self.context, self.submission, self.receipt, stage, output=output, name=name, path=path
        )

    def log_names(self, stage: Stage) -> list[str]:
        return [
            protocol.log_name(role, stream)
            for role in self.submission.roles(stage)
            for stream in protocol.STREAMS
        ]

    def archived_log(self, stage: Stage, name: str) -> Artifact:
        """Returns a log of the stage's latest attempt. It has no file if the stage has not run."""
        current = self.submission.status.stages.get(stage)
        folder = self.context.archive.folder(self.submission)
        path = folder / protocol.attempt_folder(stage, current.attempt if current else 0) / name
        return self._artifact(stage, Output.LOG, name, path)

    def outgoing_log(self, stage: Stage, name: str) -> Artifact:
        """Returns a log as it is uploaded, which is followed by any notice and its footer."""
        whole = name not in self.log_names(stage) or self.submission.status.logs_saved(stage)
        ending = b"" if whole else INCOMPLETE_NOTICE
        if (stage, name) == footer.log(self.submission):
            ending += footer.text(self.submission).encode()
        return replace(self.archived_log(stage, name), ending=ending, whole=whole)

    def _open_log(self, stage: Stage, stream: str) -> Artifact:
        """Returns the logs of the open stages so far. They are put together in memory, so it has no file."""
        name, folder = protocol.open_log_name(stream), self.context.archive.folder(self.submission)
        artifact = self._artifact(stage, Output.OPEN_LOG, name, folder / name)
        return replace(artifact, ending=open_log.text(self.submission, folder, stream))

    def of_stage(self, stage: Stage) -> list[Artifact]:
        """Returns all that a stage can upload."""
        if stage.is_open:
            return [log for stream in protocol.STREAMS if (log := self._open_log(stage, stream)).ending]
        logs = [self.outgoing_log(stage, name) for name in self.log_names(stage)]
        return logs + [self.output(name) for name in self.submission.outputs(stage)]

    async def withhold_logs(self, stage: Stage, *, final: bool) -> None:
        """Records unsent logs as withheld. Unless `final`, it skips those that may yet be sent."""
        if stage.is_open:
            return
        submission = self.submission
        has_destinations = submission.stage_spec(stage).destinations_from
        logs = [self.archived_log(stage, name) for name in self.log_names(stage)]
        for artifact in logs:
            never_sent = final or not has_destinations or artifact.permission is Permission.WITHHOLD
            if never_sent and not artifact.latest:
                await artifact.withhold(*await artifact.measure())
        if logs and submission.permission(Output.POD_LOG, self.context.settings) is not Permission.SEND:
            why = "The policy forbids it."
            entry = Sending(output=Output.POD_LOG, stage=stage, outcome=Outcome.WITHHELD, time=now(), why=why)
            await self.context.journal.note(submission, entry)
