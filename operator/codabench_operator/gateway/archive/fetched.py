"""The archive's cache of what setups have fetched: zips by their digests, and records of them by request."""

import json
import math
import os
import time
import uuid
from collections.abc import AsyncIterator, Container
from contextlib import suppress
from pathlib import Path

from codabench_operator.api.open_stages import Fetched
from codabench_operator.gateway.archive.files import file_size
from codabench_operator.gateway.archive.volume import Archive, NoRoom

RECENT_SECONDS = 120  # A zip that was just written or looked up may not be in a status yet.


class Busy(Exception):
    """There will be room once the runs that use the cache have ended."""


class FetchedCache:
    """Reads and writes the cache. Whatever it loses is fetched again, so a backup leaves it out."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._folder = archive, archive.root / "fetched"

    def zip(self, sha256: str) -> Path:
        return self._folder / f"{sha256}.zip"

    def find(self, key: str) -> Fetched | None:
        with suppress(FileNotFoundError, ValueError):
            found = Fetched.model_validate_json((self._folder / f"{key}.json").read_bytes())
            return found if self.zip(found.sha256).exists() else None
        return None

    def use(self, key: str) -> Fetched | None:
        if found := self.find(key):
            os.utime(self.zip(found.sha256))
        return found

    def remember(self, key: str, fetched: Fetched) -> None:
        """Records a setup's result, unless a later one is on record."""
        known = self.find(key)
        if known and known.time and fetched.time and known.time >= fetched.time:
            return
        if self.zip(fetched.sha256).exists():
            self._archive.write(self._folder / f"{key}.json", json.dumps(fetched.dump()))

    async def keep(self, blocks: AsyncIterator[bytes]) -> str:
        """Stores a zip, and returns its digest."""
        draft = self.zip(uuid.uuid4().hex)
        await self._archive.keep(draft, blocks, in_transit=True)
        sha256 = await self._archive.digest(draft)
        self._archive.discard(self.zip(sha256))
        draft.replace(self.zip(sha256))
        return sha256

    def make_room(self, size: int, in_use: Container[str]) -> None:
        """Raises `Busy` or `NoRoom` if `size` does not fit even after evicting."""
        held = self.evict(in_use, for_size=size)
        try:
            self._archive.check_quota(size, in_transit=True)
        except NoRoom:
            self._archive.check_quota(size - held, in_transit=True)
            raise Busy from None

    def evict(self, in_use: Container[str], *, for_size: int = 0, max_age: float = math.inf) -> int:
        """Deletes the least recently used zips, until the cache has half of the quota that outputs leave.

        Those that runs are using stay in any case. Returns the size of all that stay.
        """
        archive, clock = self._archive, time.time()
        zips = sorted((path.stat().st_mtime, path) for path in self._folder.glob("*.zip"))
        held = sum(file_size(path) for _, path in zips)
        share = (archive.output_quota - archive.output_bytes + held) // 2
        for used, path in zips:
            is_crowded = held + for_size > share or for_size > archive.unpromised
            if path.stem not in in_use and clock - used > (RECENT_SECONDS if is_crowded else max_age):
                held -= file_size(path)
                archive.discard(path)
        self.forget_lost()
        return held

    def forget_lost(self) -> None:
        for record in self._folder.glob("*.json"):
            if not self.find(record.stem):
                record.unlink()
