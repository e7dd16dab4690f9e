"""The archive: the volume for logs, outputs and records. `docs/reference/formats.md` has its layout."""

import asyncio
import errno
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import threading
import uuid
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, TypeVar
from weakref import WeakValueDictionary

from codabench_operator.admin_api.history import Removal
from codabench_operator.api.submission import Submission
from codabench_operator.config import sections
from codabench_operator.gateway.archive import files
from codabench_operator.gateway.archive.redaction import redacted
from codabench_operator.protocol import OUTPUT_FILES, RECORD, REMOVED, OutputName
from codabench_operator.quantities import amount
from codabench_operator.reasons import size_text

Result = TypeVar("Result")

FORMAT = 2
READABLE_FORMATS = ("1", "2")
FOLDERS = ("submissions", "stored", "fetched", "incoming")
WRITERS = 8
MAX_DIGESTS = 2000
# Logs and outputs leave this much free for the audit log, the runs' records and the index.
RECORDS_BYTES = 256 << 20
BALLAST = "BALLAST"  # This file is deleted when something else fills the volume, so that records still fit.


class NoRoom(Exception):
    """The volume is full, or a write would exceed the output quota."""


class InUse(Exception):
    """Another gateway has the archive."""


class Damaged(Exception):
    """A request body does not have the announced size or digest."""


@contextmanager
def _translate_disk_full() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise NoRoom("The archive is full.") from error
        raise


class Archive:
    """Reads and writes one archive volume, and tracks how much of it is used."""

    def __init__(self, root: Path, limits: sections.ArchiveSettings) -> None:
        self.root = root
        self.output_quota = int(amount(limits.output_quota))
        # Most node-local storage does not enforce a claim's size, so we keep to the one we asked for.
        self._claim_size = None if limits.existing_claim else int(amount(limits.size))
        self.used = self.output_bytes = 0
        self.promised = 0  # The logs of the runs that have started may still take this much.
        self.refused_a_log = False
        self.state_changes = 0  # how often the volume has switched between writable and unwritable
        self._reserved = 0  # bytes of files still arriving, included in `used` and `output_bytes`
        # The volume may be slow, so writes get a thread pool of their own.
        self._writers = ThreadPoolExecutor(WRITERS)
        self._record_lock = threading.Lock()
        # Retention, erasures, restores and verifications hold this, since they must not overlap.
        self.maintenance = asyncio.Lock()
        self._log_locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

        self._digests: OrderedDict[tuple[int, int, int], str] = OrderedDict()

        marker = root / "FORMAT"
        found = marker.read_text().strip() if marker.exists() else str(FORMAT)
        if found not in READABLE_FORMATS:
            raise SystemExit(f"The archive has format {found!r} and this release reads {FORMAT}: upgrade it.")
        self.format = int(found)
        with ExitStack() as on_error:
            self._lock = on_error.enter_context((root / "LOCK").open("ab"))
            _take_lock(self._lock)
            shutil.rmtree(root / "incoming", ignore_errors=True)
            for name in FOLDERS:
                (root / name).mkdir(exist_ok=True)
            if not marker.exists():
                self.mark_format()
            self.check_writable()
            on_error.pop_all()

    def close(self) -> None:
        self._lock.close()

    def mark_format(self) -> None:
        self.write(self.root / "FORMAT", f"{FORMAT}\n", durable=True)
        self.format = FORMAT

    @property
    def size(self) -> int:
        total = shutil.disk_usage(self.root).total
        return min(total, self._claim_size or total)

    @property
    def free(self) -> int:
        return max(0, min(shutil.disk_usage(self.root).free, self.size - self.used))

    @property
    def free_for_logs(self) -> int:
        return max(0, self.free - min(RECORDS_BYTES, self.size // 16))

    @property
    def unpromised(self) -> int:
        """The room for outputs, stored zips and further runs."""
        return max(0, self.free_for_logs - self.promised)

    async def measure(self, count: Callable[[], Awaitable[tuple[int, int]]] | None = None) -> None:
        """Recounts usage, by default from the volume. It keeps what is reserved or written meanwhile."""
        used, outputs, reserved = self.used, self.output_bytes, self._reserved
        found, found_outputs = await (count() if count else asyncio.to_thread(files.folder_size, self.root))
        self.used += found + reserved - used
        self.output_bytes += found_outputs + reserved - outputs

    def check_writable(self) -> None:
        """Raises `OSError` if the volume rejects writes for any reason other than being full."""
        for folder in (self.root, *(self.root / name for name in FOLDERS)):
            with (
                suppress(NoRoom),
                _translate_disk_full(),
                tempfile.TemporaryFile(dir=folder, buffering=0) as file,
            ):
                file.write(b".")

    def folder(self, submission: Submission) -> Path:
        return self.root / submission.archive_path

    def output(self, submission: Submission, name: OutputName) -> Path:
        return self.folder(submission) / OUTPUT_FILES[name]

    def stored(self, sha256: str) -> Path:
        return self.root / "stored" / f"{sha256.lower()}.zip"

    def runs(self, name: str) -> list[Path]:
        return [record.parent for record in (self.root / "submissions" / name).glob(f"*/{RECORD}")]

    async def record(self, submission: Submission) -> None:
        await self._in_writer(lambda: self._record(submission))

    def _record(self, submission: Submission) -> None:
        folder = self.folder(submission)
        with self._record_lock:
            self.write(folder / RECORD, json.dumps(redacted(submission, files.read_removal(folder)).dump()))

    def mark_removed(self, run: Path, removal: Removal) -> None:
        """Notes what a run has lost, and takes the quotes of it out of the run's record, now and later."""
        with self._record_lock:
            self.write(run / REMOVED, json.dumps(removal.dump()), durable=True)
            before = (run / RECORD).stat()
            self.write(run / RECORD, json.dumps(redacted(files.read_submission(run), removal).dump()))
            os.utime(run / RECORD, (before.st_atime, before.st_mtime))  # `retentionDays` counts from this.

    def write(self, file: Path, text: str, *, durable: bool = False) -> None:
        """Replaces a small file atomically. If `durable`, a power failure cannot leave it empty."""
        temp = self.temp_path()
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            temp.write_text(text)
            if durable:
                files.sync(temp)
            temp.replace(file)
        finally:
            temp.unlink(missing_ok=True)

    async def digest(self, file: Path) -> str:
        """Returns an output's SHA-256 digest. An upload may be tried hundreds of times, so it is cached."""
        with file.open("rb") as stream:
            key = _version(os.fstat(stream.fileno()))
            if key not in self._digests:
                self._remember(
                    key, (await asyncio.to_thread(hashlib.file_digest, stream, "sha256")).hexdigest()
                )
        return self._digests[key]

    def _remember(self, key: tuple[int, int, int], sha256: str) -> None:
        self._digests[key] = sha256
        if len(self._digests) > MAX_DIGESTS:
            self._digests.popitem(last=False)

    async def append(self, log: Path, offset: int, data: bytes) -> int:
        """Appends the new part of `data`, which starts at `offset`, and returns the log's size."""
        async with self._log_locks.setdefault(log, asyncio.Lock()):
            before, after = await self._in_writer(lambda: self._append(log, offset, data))
            self.used += after - before
            return after

    def _append(self, log: Path, offset: int, data: bytes) -> tuple[int, int]:
        size = files.file_size(log)
        if offset <= size and (new := data[size - offset :]):
            if len(new) > self.free_for_logs:
                self.refused_a_log = True
                raise NoRoom("The archive is full.")
            with _translate_disk_full():
                log.parent.mkdir(parents=True, exist_ok=True)
                with log.open("ab") as file:
                    file.write(new)
        return size, files.file_size(log)

    def check_quota(self, size: int, *, in_transit: bool = False) -> None:
        """Raises `NoRoom` unless `size` fits. An output awaiting upload may use half of the logs' share."""
        quota = self.output_quota
        if in_transit:
            quota += max(self.size - self.output_quota, 0) // 2
        if self.output_bytes + size > quota:
            quota_text = size_text(self.output_quota)
            raise NoRoom(f"{size_text(size)} more would exceed archive.outputQuota ({quota_text}).")
        if size > self.unpromised:
            raise NoRoom("The archive is full.")

    async def keep(
        self,
        target: Path,
        blocks: AsyncIterator[bytes],
        size: int | None = None,
        sha256: str | None = None,
        *,
        in_transit: bool = False,
        hashes_later: bool = False,
    ) -> None:
        """Stores an output or a zip atomically. Without `size`, it takes room as the blocks arrive."""
        temp, reserved = self.temp_path(), 0
        digest = None if hashes_later and not sha256 else hashlib.sha256()

        def reserve(more: int) -> None:
            nonlocal reserved
            self.check_quota(more, in_transit=in_transit)
            self._add_usage(more)
            self._reserved += more
            reserved += more

        try:
            reserve(size or 0)
            with _translate_disk_full(), temp.open("wb") as file:
                async for block in blocks:
                    if size is None:
                        reserve(len(block))
                    elif file.tell() + len(block) > size:
                        raise Damaged("The body is longer than announced.")
                    writing = asyncio.get_running_loop().run_in_executor(None, file.write, block)
                    if digest:
                        digest.update(block)
                    await writing
            if digest and sha256 and digest.hexdigest() != sha256.lower():
                raise Damaged("The body does not have the announced sha256.")
            target.parent.mkdir(parents=True, exist_ok=True)
            self.discard(target)
            temp.replace(target)
            if digest:
                self._remember(_version(os.stat(target)), digest.hexdigest())
        except BaseException:
            temp.unlink(missing_ok=True)
            self._add_usage(-reserved)
            raise
        finally:
            self._reserved -= reserved

    def adopt(self, temp: Path, target: Path) -> None:
        """Makes an output of a file that the gateway has written itself, at a `temp_path`."""
        self.discard(target)
        temp.replace(target)
        self._add_usage(files.file_size(target))

    async def store_copy(self, output: Path) -> str:
        """Makes an output a stored zip, which outlives its run's folder, and returns the digest."""
        sha256 = await self.digest(output)
        size = files.file_size(output)
        try:
            os.utime(self.stored(sha256))  # Pruning spares a recent zip, which leaves time to use it.
        except FileNotFoundError:
            await self.keep(self.stored(sha256), files.read_blocks(output, size), size, sha256)
        return sha256

    def discard(self, output: Path) -> None:
        self._add_usage(-files.file_size(output))
        output.unlink(missing_ok=True)

    async def _in_writer(self, write: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._writers, write)

    def _add_usage(self, size: int) -> None:
        self.used += size
        self.output_bytes += size

    def temp_path(self) -> Path:
        return self.root / "incoming" / uuid.uuid4().hex


def _version(info: os.stat_result) -> tuple[int, int, int]:
    return info.st_ino, info.st_size, info.st_mtime_ns


def _take_lock(file: IO[bytes]) -> None:
    """A deleted pod is replaced while it still runs, and no access mode keeps the two off one volume."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InUse from None
