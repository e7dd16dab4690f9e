"""Uploads of logs and outputs. Each is sent, held for approval or withheld, and the receipt says which."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from yarl import URL

from codabench_operator.api import footer
from codabench_operator.api.base import now
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.receipt import Outcome, ReceiptEntry
from codabench_operator.api.submission import Submission
from codabench_operator.formats.zip_reader import TooManyFiles
from codabench_operator.gateway.archive import Archive
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.egress import MAX_REDIRECTS, parse_url
from codabench_operator.gateway.secrets import missing
from codabench_operator.gateway.transfer_errors import Redirected, TransferError
from codabench_operator.gateway.without_page import copy_without_page
from codabench_operator.protocol import (
    OUTPUT_WITHOUT_PAGE,
    STREAMS,
    OutputName,
    Stage,
    attempt_folder,
    log_name,
)

BLOCK = 1 << 18
INCOMPLETE = "The gateway did not have the whole log, so only its start was sent."
_INCOMPLETE_ERROR = "only its start had reached the gateway."
INCOMPLETE_NOTICE = b"\n[... the rest of this log was not available when it was uploaded ...]\n"
OUTPUTS: dict[Stage, list[OutputName]] = {
    Stage.INGESTION: ["predictions"],
    Stage.SCORING: ["detailedResults", "scoringOutput"],
}


@dataclass(frozen=True)
class Artifact:
    """One log or output of a Submission."""

    context: Context
    submission: Submission
    stage: Stage
    output: Output
    name: str  # also its key in the Secret of destinations
    path: Path  # in the archive, or for a log that did not fit there, in the overflow folder
    ending: bytes = b""  # what is uploaded after the file's bytes
    whole: bool = True
    has_no_page: bool = False  # true once a scorer's output is known to hold no results page

    @property
    def permission(self) -> Permission:
        return self.submission.permission(self.output, self.context.settings)

    @property
    def latest(self) -> ReceiptEntry | None:
        return self.context.receipts.latest(self.submission, (self.output, self.name, self.stage))

    @property
    def failing_since(self) -> datetime | None:
        return self.context.receipts.failing_since(self.submission, (self.output, self.name, self.stage))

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

    def may_hold_withheld_page(self, submission: Submission) -> bool:
        """Whether sending it could send a results page that this version of the Submission withholds."""
        page = submission.permission(Output.DETAILED_RESULTS, self.context.settings)
        return self.output is Output.SCORING_OUTPUT and page is Permission.WITHHOLD and not self.has_no_page

    async def outgoing(self) -> "Artifact":
        """Returns what is sent of it, which for a scorer's output may be a copy without its page."""
        if not (self.may_hold_withheld_page(self.submission) and self.path.exists()):
            return self
        archive = self.context.archive
        temp, copy = archive.temp_path(), archive.folder(self.submission) / OUTPUT_WITHOUT_PAGE
        try:
            if not await asyncio.to_thread(copy_without_page, self.path, temp):
                return replace(self, has_no_page=True)
            archive.adopt(temp, copy)
        except (TooManyFiles, OSError) as error:
            why = error.strerror if isinstance(error, OSError) else "it has too many files"
            raise TransferError(f"the withheld results page cannot be taken out of it: {why}.") from None
        finally:
            temp.unlink(missing_ok=True)
        return replace(self, path=copy, has_no_page=True)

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
        if not destination or self.permission is not Permission.SEND:
            return
        if self.output is not Output.LOG and not self.path.exists():
            if self.latest and not self.sent:
                raise TransferError(self.latest.why)
            return
        if self.sent and not self.whole:  # a part must not replace a whole log
            raise TransferError(_INCOMPLETE_ERROR)
        await (await self.outgoing())._deliver_to(parse_url(destination))

    async def _deliver_to(self, url: URL) -> None:
        archive = self.context.archive
        size, sha256 = await self.measure()
        part_sent = self.latest and self.latest.why == INCOMPLETE and self.latest.sha256 == sha256
        if not self.was(Outcome.SENT, sha256) and not part_sent:
            await self._send_following_redirects(url, size, sha256)
        stays = self.is_to_be_kept and archive.output_bytes <= archive.output_quota
        if self.output is not Output.LOG and not stays:
            archive.discard(self.path)
        if not self.whole:
            raise TransferError(_INCOMPLETE_ERROR)

    async def _send_following_redirects(self, url: URL, size: int, sha256: str) -> None:
        for _ in range(MAX_REDIRECTS + 1):
            try:
                return await self.send(url, self.blocks(size), size, sha256)
            except Redirected as redirect:
                url = redirect.target
        raise TransferError(f"{url.host} redirects without end.")

    async def send(self, url: URL, blocks: AsyncIterator[bytes], size: int, sha256: str) -> None:
        """Checks the policy, makes one request and records it. Every upload goes through this method."""
        context = self.context
        # Codabench signs this type into the URL of everything but the HTML page, logs included.
        content_type = "text/html" if self.output is Output.DETAILED_RESULTS else "application/zip"
        async with context.egress.slot("PUT", url):
            latest = context.store.get(self.submission.name) or self.submission
            permissions = {self.permission, latest.permission(self.output, context.settings)}
            if permissions != {Permission.SEND}:
                raise TransferError("the policy forbids it.")
            if self.may_hold_withheld_page(latest):
                raise TransferError("the policy has just been tightened.", transient=True)
            entry = self._entry(Outcome.FAILED, size, sha256, "The gateway was stopped while sending it.")
            entry.host = url.host or ""
            failure = None
            with context.receipts.sending(self.submission, entry):
                try:
                    await context.egress.put(url, blocks, size, content_type)
                except TransferError as error:
                    failure, entry.why = error, str(error)
                else:
                    entry.outcome = Outcome.SENT if self.whole else Outcome.FAILED
                    entry.why = "" if self.whole else INCOMPLETE
                entry.time = now()
                context.receipts.add(self.submission, entry)
        if failure:
            raise failure

    def withhold(self, size: int, sha256: str, where: str = "") -> None:
        why = {
            Permission.WITHHOLD: "The policy forbids it.",
            Permission.HOLD: "It was not approved.",
            Permission.SEND: "It was not sent." if where else "It has no destination.",
        }[self.permission]
        if not self.was(Outcome.WITHHELD, sha256):
            entry = self._entry(Outcome.WITHHELD, size, sha256, f"{why} {where}".strip())
            self.context.receipts.add(self.submission, entry)

    async def measure(self) -> tuple[int, str]:
        """Returns the size and digest of the file plus `ending`. A missing file counts as empty."""

        def read() -> tuple[int, str]:
            size, digest = 0, hashlib.sha256()
            if self.path.exists():
                with self.path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256")
                    size = file.tell()
            digest.update(self.ending)
            return size + len(self.ending), digest.hexdigest()

        return await asyncio.to_thread(read)

    async def blocks(self, size: int) -> AsyncIterator[bytes]:
        """Yields the bytes that were measured, even if the file has grown since."""
        if left := size - len(self.ending):
            with self.path.open("rb") as file:
                while left and (block := await asyncio.to_thread(file.read, min(BLOCK, left))):
                    left -= len(block)
                    yield block
        if self.ending:
            yield self.ending

    def _entry(self, outcome: Outcome, size: int, sha256: str, why: str) -> ReceiptEntry:
        return ReceiptEntry(
            output=self.output,
            name=self.name,
            stage=self.stage,
            outcome=outcome,
            bytes=size,
            sha256=sha256,
            time=now(),
            why=why,
        )


def output_artifact(context: Context, submission: Submission, name: OutputName) -> Artifact:
    stage = Stage.INGESTION if name == "predictions" else Stage.SCORING
    return Artifact(context, submission, stage, Output(name), name, context.archive.output(submission, name))


def log_names(submission: Submission, stage: Stage) -> list[str]:
    return [log_name(role, stream) for role in submission.roles(stage) for stream in STREAMS]


def log_path(volume: Archive, submission: Submission, stage: Stage, name: str) -> Path:
    """Returns the log's path in the stage's latest attempt. No file is there if the stage has not run."""
    current = submission.status.stages.get(stage)
    return volume.folder(submission) / attempt_folder(stage, current.attempt if current else 0) / name


def archived_log(context: Context, submission: Submission, stage: Stage, name: str) -> Artifact:
    """Returns a log as it is stored in the archive."""
    path = log_path(context.archive, submission, stage, name)
    return Artifact(context, submission, stage, Output.LOG, name, path)


def outgoing_log(context: Context, submission: Submission, stage: Stage, name: str) -> Artifact:
    """Returns a log as it is uploaded: the complete copy if there is one, followed by its footer."""
    path, whole = log_path(context.archive, submission, stage, name), True
    if name in log_names(submission, stage) and not submission.status.logs_saved(stage):
        copy = log_path(context.overflow, submission, stage, name)
        whole = copy.exists()
        if whole:
            path = copy
    ending = b"" if whole else INCOMPLETE_NOTICE
    if (stage, name) == footer.log(submission):
        ending += footer.text(submission).encode()
    return Artifact(context, submission, stage, Output.LOG, name, path, ending, whole)


def artifacts(context: Context, submission: Submission, stage: Stage) -> list[Artifact]:
    """Returns all that a stage can upload."""
    logs = [outgoing_log(context, submission, stage, name) for name in log_names(submission, stage)]
    return logs + [output_artifact(context, submission, name) for name in OUTPUTS[stage]]
