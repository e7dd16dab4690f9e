"""Health checks for the archive's volume."""

import asyncio
import itertools
import logging
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from codabench_operator.config import sections
from codabench_operator.gateway import metrics
from codabench_operator.gateway.archive.files import file_size
from codabench_operator.gateway.archive.volume import BALLAST, Archive, InUse
from codabench_operator.kube.client import CLAIMS, ApiError, Kube
from codabench_operator.kube.events import post_event
from codabench_operator.reasons import size_text

log = logging.getLogger(__name__)

CHECK_SECONDS = 5
PATIENCE_SECONDS = 20  # A gateway that is being replaced ends within this time.
REPEAT_SECONDS = 1800  # Kubernetes keeps an Event for an hour
WARN_BELOW = 0.15
BALLAST_BYTES = 16 << 20


class VolumeMonitor:
    """Polls the volume, and posts a warning Event when it is unwritable or nearly full."""

    def __init__(self, kube: Kube, claim: str) -> None:
        self.writable = False
        self._kube, self._claim = kube, claim
        self._next_warning: dict[str, float] = {}
        metrics.ARCHIVE_WRITABLE.set_function(lambda: self.writable)

    async def open(self, root: Path, limits: sections.ArchiveSettings) -> Archive:
        """Waits until the volume can be used, and no other gateway has it."""
        for waited in itertools.count():
            try:
                _shed_ballast(root)
                archive = Archive(root, limits)
                break
            except InUse:
                if waited > PATIENCE_SECONDS:
                    message = f"Another gateway has the claim {self._claim}, so this one waits for it to end."
                    await self._warn("ArchiveInUse", message)
                await asyncio.sleep(1)
            except OSError as error:
                await self._mark_unwritable(error)
                await asyncio.sleep(CHECK_SECONDS)
        self.writable = True
        return archive

    async def watch(self, archive: Archive) -> None:
        while True:
            try:
                await asyncio.to_thread(_tend_ballast, archive)
                await asyncio.to_thread(archive.check_writable)
                warning = _low_space_warning(archive)
            except OSError as error:
                if self.writable:
                    archive.state_changes += 1
                await self._mark_unwritable(error)
            else:
                if not self.writable:
                    archive.state_changes += 1
                self.writable = True
                self._next_warning.pop("ArchiveUnwritable", None)
                if warning:
                    await self._warn("ArchiveFilling", warning)
            await asyncio.sleep(CHECK_SECONDS)

    async def _mark_unwritable(self, error: OSError) -> None:
        self.writable = False
        await self._warn(
            "ArchiveUnwritable",
            f"The gateway cannot write to the claim {self._claim}: {error.strerror}. Runs wait until it can. "
            f"The volume and all that is on it must be writable for user {os.getuid()}: if its storage "
            "ignores fsGroup, change their owner.",
        )

    async def _warn(self, reason: str, message: str) -> None:
        if time.monotonic() < self._next_warning.get(reason, 0):
            return
        self._next_warning[reason] = time.monotonic() + REPEAT_SECONDS
        log.warning(message)
        with suppress(ApiError):
            uid = (await self._kube.get(CLAIMS, self._claim) or {}).get("metadata", {}).get("uid")
            about = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "name": self._claim, "uid": uid}
            await post_event(self._kube, about, reason, message, component="gateway", warning=True)


def _shed_ballast(root: Path) -> None:
    if shutil.disk_usage(root).free < file_size(root / BALLAST) // 4:
        (root / BALLAST).unlink()


def _tend_ballast(archive: Archive) -> None:
    _shed_ballast(archive.root)
    file = archive.root / BALLAST
    size = min(BALLAST_BYTES, archive.size // 32)
    if not file.exists() and archive.free > 4 * size:
        file.write_bytes(os.urandom(size))  # A file system may compress zeros to nothing.


def _low_space_warning(archive: Archive) -> str | None:
    if archive.free < WARN_BELOW * archive.size or archive.refused_a_log:
        archive.refused_a_log = False
        state = f"The archive has {size_text(archive.free)} left of {size_text(archive.size)}."
    elif archive.output_bytes > (1 - WARN_BELOW) * archive.output_quota:
        state = f"Kept outputs take {size_text(archive.output_bytes)} of archive.outputQuota."
    else:
        return None
    return f"{state} Enlarge it, or set archive.logRetentionDays and archive.outputRetentionDays."
