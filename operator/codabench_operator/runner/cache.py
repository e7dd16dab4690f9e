"""The node-local dataset cache.

An entry is a folder named by the content's key. Programs mount its `data`, which is filled in place because
a mount does not follow a rename. A pod holds a shared lock on `use` for as long as it lives, and the evictor
needs an exclusive one. The lock on `fill` lets one pod download while others wait. `ready` is written last.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from codabench_operator.safefs import trees


def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def room(folder: Path, min_free_percent: float) -> int:
    """Returns how many bytes the folder's disk has beyond those that must stay free. It may be negative."""
    disk = shutil.disk_usage(folder)
    return int(disk.free - (disk.used + disk.free) * min_free_percent / 100)


class CacheEntry:
    """One dataset's folder in the cache."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.download = folder / "download.zip"
        self._ready = folder / "ready"

    @property
    def size(self) -> int | None:
        """The size, or None if the entry is incomplete or predates this boot (nothing is synced to disk)."""
        try:
            ready = json.loads(self._ready.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return int(ready["size"]) if ready["boot"] == _boot_id() else None

    @property
    def last_used(self) -> float:
        marker = self.folder / "use"
        return (marker if marker.exists() else self.folder).stat().st_mtime

    def use(self, fill: Callable[[], int]) -> bool:
        """Locks the entry until this process ends, filling it if need be. Returns whether it was a hit."""
        os.utime(self._lock("use", fcntl.LOCK_SH))
        filling = self._lock("fill", fcntl.LOCK_EX)
        try:
            if self.size is not None:
                return True
            self._empty()
            try:
                size = fill()
            except BaseException:
                self._empty()
                raise
            self.download.unlink(missing_ok=True)
            self._ready.write_text(json.dumps({"size": size, "boot": _boot_id()}))
            return False
        finally:
            os.close(filling)

    def evict(self) -> bool:
        """Empties the entry unless a pod uses it. Its folders stay: a starting pod may have mounted them."""
        try:
            lock = self._lock("use", fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        try:
            self._empty()
            return True
        finally:
            os.close(lock)

    def _empty(self) -> None:
        self._ready.unlink(missing_ok=True)
        self.download.unlink(missing_ok=True)
        self.data.mkdir(exist_ok=True)
        trees.clear(self.data)

    def _lock(self, name: str, mode: int) -> int:
        descriptor = os.open(self.folder / name, os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(descriptor, mode)
        except OSError:
            os.close(descriptor)
            raise
        return descriptor
