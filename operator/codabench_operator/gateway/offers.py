"""Two-step uploads from a runner: it offers a file, and sends the bytes only if the gateway wants them."""

import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from codabench_operator.api.policy import Permission
from codabench_operator.api.receipt import Outcome
from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive import NoRoom
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.egress import parse_url
from codabench_operator.gateway.transfer_errors import TransferError
from codabench_operator.gateway.uploads import Artifact, log_path
from codabench_operator.protocol import SourceName


@dataclass(frozen=True)
class OutputOffer:
    """An offered output, which is streamed to its destination or else stored in the archive."""

    artifact: Artifact
    size: int
    sha256: str
    live: bool  # true for a detailed-results page that the scorer may still rewrite

    async def wanted(self) -> bool:
        if self.artifact.was(Outcome.SENT, self.sha256):
            return False
        destination = await self._destination()
        if self._uploads_directly(destination):
            return True
        if self.live:
            return False
        try:
            self.artifact.context.archive.check_quota(self.size, in_transit=destination is not None)
        except NoRoom as error:
            self.artifact.withhold(self.size, self.sha256, f"It stays in the workspace: {error}")
            raise
        return True

    async def take(self, blocks: AsyncIterator[bytes]) -> bool:
        """Returns False if the upload failed. The runner's next offer is then archived for a retry."""
        artifact, destination = self.artifact, await self._destination()
        if artifact.was(Outcome.SENT, self.sha256):  # the runner timed out on a slow upload and retried
            async for _ in blocks:
                pass
            return True
        if destination and self._uploads_directly(destination):
            try:
                await artifact.send(parse_url(destination), blocks, self.size, self.sha256)
            except TransferError:
                return False
            artifact.context.archive.discard(artifact.path)
            return True
        in_transit = destination is not None
        await artifact.context.archive.keep(
            artifact.path, blocks, self.size, self.sha256, in_transit=in_transit
        )
        if not in_transit:
            artifact.withhold(self.size, self.sha256)
        return True

    def _uploads_directly(self, destination: str | None) -> bool:
        """Whether to upload now. If the server is busy or has failed, archiving lets the run go on."""
        artifact = self.artifact
        if not destination or artifact.permission is not Permission.SEND:
            return False
        archive = artifact.context.archive
        is_kept = artifact.is_to_be_kept and archive.has_room_for(self.size)
        if is_kept or artifact.may_hold_withheld_page(artifact.submission):
            return False
        is_busy = artifact.context.egress.slot("PUT", parse_url(destination)).locked()
        return not is_busy and not artifact.was(Outcome.FAILED, self.sha256)

    async def _destination(self) -> str | None:
        """Returns "" if the lookup fails. The output is then archived, and delivery reports the error."""
        try:
            destination = await self.artifact.destination()
            return destination and str(parse_url(destination))
        except TransferError:
            return ""


@dataclass(frozen=True)
class SourceOffer:
    """An offered zip that a run has downloaded. Runs with the same zip share one stored copy."""

    context: Context
    submission: Submission
    source: SourceName
    size: int
    sha256: str

    async def wanted(self) -> bool:
        try:
            os.utime(self._path)  # Pruning spares a recent zip, which leaves time to record its use.
        except FileNotFoundError:
            self.context.archive.check_quota(self.size)
            return True
        await self._record()
        return False

    async def take(self, blocks: AsyncIterator[bytes]) -> bool:
        await self.context.archive.keep(self._path, blocks, self.size, self.sha256)
        await self._record()
        return True

    async def _record(self) -> None:
        def change(status: Status) -> None:
            status.gateway.kept_sources = {
                **(status.gateway.kept_sources or {}),
                self.source: self._path.stem,
            }

        await self.context.status_writer.write(self.submission, change)

    @property
    def _path(self) -> Path:
        return self.context.archive.stored(self.sha256)


@dataclass(frozen=True)
class LogOffer:
    """An offered log that did not fit in the archive. It stays in the overflow folder until uploaded."""

    artifact: Artifact
    size: int
    sha256: str

    async def wanted(self) -> bool:
        artifact = self.artifact
        has_destinations = artifact.submission.stage_spec(artifact.stage).destinations_from is not None
        if not has_destinations or artifact.permission is Permission.WITHHOLD or self._overflow_path.exists():
            return False
        overflow = artifact.context.overflow
        # A log that waits for a review may stay for days, so such logs may fill only half of the folder.
        spare = overflow.output_quota // 2 if artifact.permission is Permission.HOLD else 0
        overflow.check_quota(self.size + spare)
        return True

    async def take(self, blocks: AsyncIterator[bytes]) -> bool:
        await self.artifact.context.overflow.keep(self._overflow_path, blocks, self.size, self.sha256)
        return True

    @property
    def _overflow_path(self) -> Path:
        artifact = self.artifact
        return log_path(artifact.context.overflow, artifact.submission, artifact.stage, artifact.name)
