"""Outputs on their way out. Each is sent, held for later, or withheld, and the receipt says which."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from codabench_operator.api.base import now
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.status import Outcome, ReceiptEntry
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive import NoRoom
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.egress import TransferError, parse_url
from codabench_operator.gateway.secrets import missing
from codabench_operator.protocol import STREAMS, OutputName, Stage, attempt_folder

BLOCK = 1 << 18
OUTPUTS: dict[Stage, list[OutputName]] = {
    Stage.INGESTION: ["predictions"],
    Stage.SCORING: ["detailedResults", "scoringOutput"],
}


@dataclass(frozen=True)
class Parcel:
    """One log or output of a Submission."""

    context: Context
    submission: Submission
    stage: Stage
    output: Output
    name: str  # also its key in the Secret of destinations
    path: Path  # in the archive

    @property
    def permission(self) -> Permission:
        return self.submission.permission(self.output, self.context.settings.policy)

    @property
    def latest(self) -> ReceiptEntry | None:
        return self.context.receipts.latest(self.submission, (self.output, self.name, self.stage))

    def was(self, outcome: Outcome, sha256: str) -> bool:
        return bool(self.latest and self.latest.outcome is outcome and self.latest.sha256 == sha256)

    async def destination(self) -> str | None:
        """Where it is meant to go, now or once approved."""
        destinations = self.submission.stage_spec(self.stage).destinations_from
        if not destinations or self.permission is Permission.WITHHOLD:
            return None
        urls = await self.context.secrets.read(self.submission, destinations.secret_name)
        if urls is None:
            raise missing(self.submission, f"the Secret {destinations.secret_name}")
        return urls.get(self.name)

    async def send(self, destination: str, blocks: AsyncIterator[bytes], size: int, sha256: str) -> None:
        """The gateway's only way out."""
        if self.permission is not Permission.SEND:
            raise TransferError("the policy forbids it.")
        url, receipts = parse_url(destination), self.context.receipts
        # Codabench signs this type into the URL of everything but the page, logs included.
        content_type = "text/html" if self.output is Output.DETAILED_RESULTS else "application/zip"
        entry = self._entry(Outcome.FAILED, size, sha256, "The gateway was stopped while sending it.")
        entry.host = url.host or ""
        failure = None
        with receipts.sending(self.submission, entry):
            try:
                await self.context.egress.put(url, blocks, size, content_type)
            except TransferError as error:
                failure = error
            entry.outcome, entry.why = (Outcome.FAILED, str(failure)) if failure else (Outcome.SENT, "")
            entry.time = now()
            receipts.add(self.submission, entry)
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
        """The size and digest of the archive's copy. A log with no file is empty."""

        def read() -> tuple[int, str]:
            if not self.path.exists():
                return 0, hashlib.sha256().hexdigest()
            with self.path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                return file.tell(), digest

        return await asyncio.to_thread(read)

    async def blocks(self, size: int) -> AsyncIterator[bytes]:
        with self.path.open("rb") as file:
            while size and (block := await asyncio.to_thread(file.read, min(BLOCK, size))):
                size -= len(block)
                yield block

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


def output_parcel(context: Context, submission: Submission, name: OutputName) -> Parcel:
    stage = Stage.INGESTION if name == "predictions" else Stage.SCORING
    return Parcel(context, submission, stage, Output(name), name, context.archive.output(submission, name))


def log_parcels(context: Context, submission: Submission, stage: Stage) -> list[Parcel]:
    folder = context.archive.folder(submission) / attempt_folder(
        stage, submission.status.stages[stage].attempt
    )
    names = [f"{role}.{stream}" for role in submission.roles(stage) for stream in STREAMS]
    return [Parcel(context, submission, stage, Output.LOG, name, folder / name) for name in names]


@dataclass(frozen=True)
class Offer:
    """An output that a runner has in hand."""

    parcel: Parcel
    size: int
    sha256: str
    live: bool  # a page that the scorer may yet rewrite

    async def wanted(self) -> bool:
        if self.parcel.was(Outcome.SENT, self.sha256):
            return False
        destination = await self._destination()
        if self._goes_straight_out(destination):
            return True
        if self.live:
            return False
        try:
            self.parcel.context.archive.check_quota(self.size, in_transit=destination is not None)
        except NoRoom as error:
            self.parcel.withhold(self.size, self.sha256, f"It stays in the workspace: {error}")
            raise
        return True

    async def take(self, blocks: AsyncIterator[bytes]) -> bool:
        """False if an upload failed: offered again, the output is kept and tried later."""
        parcel, destination = self.parcel, await self._destination()
        if destination and self._goes_straight_out(destination):
            try:
                await parcel.send(destination, blocks, self.size, self.sha256)
            except TransferError:
                return False
            parcel.context.archive.discard(parcel.path)
            return True
        in_transit = destination is not None
        await parcel.context.archive.keep(parcel.path, blocks, self.size, self.sha256, in_transit=in_transit)
        if not in_transit:
            parcel.withhold(self.size, self.sha256)
        return True

    def _goes_straight_out(self, destination: str | None) -> bool:
        allowed = bool(destination) and self.parcel.permission is Permission.SEND
        return allowed and not self.parcel.was(Outcome.FAILED, self.sha256)

    async def _destination(self) -> str | None:
        """Empty if it cannot be told yet: the output is then kept, and its delivery reports the error."""
        try:
            destination = await self.parcel.destination()
            return destination and str(parse_url(destination))
        except TransferError:
            return ""
