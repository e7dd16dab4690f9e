"""Files that a runner offers the gateway. The gateway says first whether it wants the bytes."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from codabench_operator.api.policy import Permission
from codabench_operator.api.status import Outcome
from codabench_operator.gateway.archive import NoRoom
from codabench_operator.gateway.egress import parse_url
from codabench_operator.gateway.transfer_errors import TransferError
from codabench_operator.gateway.uploads import Artifact, log_path


@dataclass(frozen=True)
class OutputOffer:
    """An output, which goes straight to its destination or else to the archive."""

    artifact: Artifact
    size: int
    sha256: str
    live: bool  # a page that the scorer may yet rewrite

    async def wanted(self) -> bool:
        if self.artifact.was(Outcome.SENT, self.sha256):
            return False
        destination = await self._destination()
        if self._goes_straight_out(destination):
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
        """False if an upload failed: offered again, the output is kept and tried later."""
        artifact, destination = self.artifact, await self._destination()
        if artifact.was(Outcome.SENT, self.sha256):  # the runner gave up waiting for a slow storage's reply
            async for _ in blocks:
                pass
            return True
        if destination and self._goes_straight_out(destination):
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

    def _goes_straight_out(self, destination: str | None) -> bool:
        """A run does not wait for a server that has failed or is busy: its output waits in the archive."""
        artifact = self.artifact
        if not destination or artifact.permission is not Permission.SEND:
            return False
        is_busy = artifact.context.egress.slot("PUT", parse_url(destination)).locked()
        return not is_busy and not artifact.was(Outcome.FAILED, self.sha256)

    async def _destination(self) -> str | None:
        """Empty if it cannot be told yet: the output is then kept, and its delivery reports the error."""
        try:
            destination = await self.artifact.destination()
            return destination and str(parse_url(destination))
        except TransferError:
            return ""


@dataclass(frozen=True)
class LogOffer:
    """A log for which the archive has no room. It waits in the overflow folder until it has been uploaded."""

    artifact: Artifact
    size: int
    sha256: str

    async def wanted(self) -> bool:
        artifact = self.artifact
        addressed = artifact.submission.stage_spec(artifact.stage).destinations_from is not None
        if not addressed or artifact.permission is Permission.WITHHOLD or self._copy.exists():
            return False
        overflow = artifact.context.overflow
        # A log that waits for a review may stay for days, so those leave half of the room to the others.
        spare = overflow.output_quota // 2 if artifact.permission is Permission.HOLD else 0
        overflow.check_quota(self.size + spare)
        return True

    async def take(self, blocks: AsyncIterator[bytes]) -> bool:
        await self.artifact.context.overflow.keep(self._copy, blocks, self.size, self.sha256)
        return True

    @property
    def _copy(self) -> Path:
        artifact = self.artifact
        return log_path(artifact.context.overflow, artifact.submission, artifact.stage, artifact.name)
