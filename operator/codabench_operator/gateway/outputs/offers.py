"""Uploads from a runner. It offers a file, and sends the bytes only if the gateway wants them.

A folder is zipped straight into the archive instead, and is offered as a file only if it found no room.
"""

import os
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codabench_operator.api.policy import Permission
from codabench_operator.api.receipt import Outcome
from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive.volume import NoRoom
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.outputs.uploads import Artifact
from codabench_operator.gateway.remote.egress import parse_url
from codabench_operator.gateway.remote.transfer_errors import TransferError
from codabench_operator.protocol import SourceName

LIVE_PAGE_SECONDS = 30  # The scorer's result waits for no longer behind a page that it has since rewritten.


async def archive_output(
    artifact: Artifact, blocks: AsyncIterator[bytes], size: int | None = None, sha256: str | None = None
) -> None:
    """Takes an output into the archive. It is uploaded from there, so no pod waits for a store."""
    in_transit = await _destination(artifact) is not None
    # An upload can work out the digest later, when no pod is waiting for it.
    await artifact.context.archive.keep(
        artifact.path, blocks, size, sha256, in_transit=in_transit, hashes_later=in_transit
    )
    if not in_transit:
        await artifact.withhold(*await artifact.measure())


@dataclass(frozen=True)
class OutputOffer:
    """An offered output. Without room in the archive, it is uploaded once the result is on record."""

    artifact: Artifact
    size: int
    sha256: str
    has_result: bool

    async def wanted(self) -> bool:
        if self.artifact.was(Outcome.SENT, self.sha256):
            return False
        await self._route()
        return True

    async def take(self, blocks: AsyncIterator[bytes]) -> None:
        artifact = self.artifact
        if artifact.was(Outcome.SENT, self.sha256):  # The runner gave up on a slow upload, and tries again.
            return None
        destination, is_direct = await self._route()
        if destination and is_direct:
            try:
                return await artifact.send(parse_url(destination), blocks, self.size, self.sha256)
            except TransferError as error:
                raise NoRoom(f"The archive has no room for it, and its upload failed: {error}") from None
        await archive_output(artifact, blocks, self.size, self.sha256)

    async def _route(self) -> tuple[str | None, bool]:
        """Returns the destination, and whether to bypass the archive. Raises `NoRoom` if it has no way."""
        artifact, destination = self.artifact, await _destination(self.artifact)
        try:
            artifact.context.archive.check_quota(self.size, in_transit=destination is not None)
        except NoRoom as error:
            if destination and self.has_result and _may_stream(artifact):
                return destination, True
            await artifact.withhold(self.size, self.sha256, f"It stays in the workspace: {error}")
            raise
        return destination, False


@dataclass(frozen=True)
class LivePageOffer:
    """A detailed-results page that the scorer may still rewrite. It is sent at once, or not at all."""

    artifact: Artifact
    size: int
    sha256: str

    async def wanted(self) -> bool:
        artifact, destination = self.artifact, await _destination(self.artifact)
        if not destination or not _may_stream(artifact) or artifact.was(Outcome.SENT, self.sha256):
            return False
        return not artifact.context.egress.slot("PUT", parse_url(destination)).locked()

    async def take(self, blocks: AsyncIterator[bytes]) -> None:
        with suppress(TransferError):  # The receipt has the error, and the final page follows.
            url = parse_url(await _destination(self.artifact) or "")
            await self.artifact.send(url, blocks, self.size, self.sha256, seconds=LIVE_PAGE_SECONDS)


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

    async def take(self, blocks: AsyncIterator[bytes]) -> None:
        await self.context.archive.keep(self._path, blocks, self.size, self.sha256)
        await self._record()

    async def _record(self) -> None:
        def change(status: Status) -> None:
            kept = status.gateway.kept_sources or {}
            status.gateway.kept_sources = kept | {self.source: self._path.stem}

        await self.context.status_writer.write(self.submission, change)

    @property
    def _path(self) -> Path:
        return self.context.archive.stored(self.sha256)


def _may_stream(artifact: Artifact) -> bool:
    """A reviewer sees only what the archive has, so an approval covers nothing that bypasses it."""
    submission = artifact.submission
    if submission.policy(artifact.context.settings).require_approval:
        return False
    return artifact.permission is Permission.SEND and not artifact.withheld_parts(submission)


async def _destination(artifact: Artifact) -> str | None:
    """Returns "" if the lookup fails. The output is then archived, and delivery reports the error."""
    try:
        destination = await artifact.destination()
        return destination and str(parse_url(destination))
    except TransferError:
        return ""
