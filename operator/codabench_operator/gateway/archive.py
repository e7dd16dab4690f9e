"""The archive: the volume for logs, outputs and records. `docs/architecture.md` gives its stored format."""

import asyncio
import errno
import hashlib
import json
import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from codabench_operator.api import settings
from codabench_operator.api.base import Json
from codabench_operator.api.history import Removal
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.redaction import redacted
from codabench_operator.protocol import OUTPUT_FILES, RECORD, REMOVED, OutputName
from codabench_operator.quantities import amount
from codabench_operator.reasons import size_text

Result = TypeVar("Result")

FORMAT = 1
FOLDERS = ("submissions", "stored", "incoming")
WRITERS = 8


class NoRoom(Exception):
    """The volume is full, or a write would exceed the output quota."""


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

    def __init__(self, root: Path, limits: settings.ArchiveSettings) -> None:
        self.root = root
        self.output_quota = int(amount(limits.output_quota))
        # Most node-local storage does not enforce a claim's size, so we keep to the one we asked for.
        self._claim_size = None if limits.existing_claim else int(amount(limits.size))
        self.used = self.output_bytes = 0
        self.refused_a_log = False
        self.state_changes = 0  # how often the volume has switched between writable and unwritable
        self._reserved = 0  # bytes of files still arriving, included in `used` and `output_bytes`
        # The volume may be slow, so writes get a thread pool of their own.
        self._writers = ThreadPoolExecutor(WRITERS)
        self._record_lock = threading.Lock()
        # Retention, erasures, restores and verifications hold this, since they must not overlap.
        self.maintenance = asyncio.Lock()
        self._log_locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

        marker = root / "FORMAT"
        if not marker.exists():
            marker.write_text(f"{FORMAT}\n")
        elif (found := marker.read_text().strip()) != str(FORMAT):
            raise SystemExit(f"The archive has format {found!r} and this release reads {FORMAT}: upgrade it.")
        shutil.rmtree(root / "incoming", ignore_errors=True)
        for name in FOLDERS:
            (root / name).mkdir(exist_ok=True)

    @property
    def size(self) -> int:
        total = shutil.disk_usage(self.root).total
        return min(total, self._claim_size or total)

    @property
    def free(self) -> int:
        return max(0, min(shutil.disk_usage(self.root).free, self.size - self.used))

    async def measure(self, count: Callable[[], Awaitable[tuple[int, int]]] | None = None) -> None:
        """Recounts usage, by default from the volume. It keeps what is reserved or written meanwhile."""
        used, outputs, reserved = self.used, self.output_bytes, self._reserved
        found, found_outputs = await (count() if count else asyncio.to_thread(folder_size, self.root))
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

    def runs(self, name: str = "") -> list[Path]:
        names = [self.root / "submissions" / name] if name else (self.root / "submissions").iterdir()
        return [record.parent for folder in names for record in folder.glob(f"*/{RECORD}")]

    async def record(self, submission: Submission) -> None:
        await self._in_writer(lambda: self._record(submission))

    def _record(self, submission: Submission) -> None:
        folder = self.folder(submission)
        with self._record_lock:
            self._write(folder / RECORD, redacted(submission, read_removal(folder)).dump())

    def mark_removed(self, run: Path, removal: Removal) -> None:
        """Notes what a run has lost, and takes the quotes of it out of the run's record, now and later."""
        with self._record_lock:
            self._write(run / REMOVED, removal.dump())
            before = (run / RECORD).stat()
            self._write(
                run / RECORD, redacted(Submission.model_validate(self.read_record(run)), removal).dump()
            )
            os.utime(run / RECORD, (before.st_atime, before.st_mtime))  # `retentionDays` counts from this.

    def _write(self, file: Path, document: Json) -> None:
        temp = self.temp_path()
        with _translate_disk_full():
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                temp.write_text(json.dumps(document))
                temp.replace(file)
            finally:
                temp.unlink(missing_ok=True)

    def read_record(self, run: Path) -> Json:
        record: Json = json.loads((run / RECORD).read_bytes())
        return record

    async def append(self, log: Path, offset: int, data: bytes) -> int:
        """Appends the new part of `data`, which starts at `offset`, and returns the log's size."""
        async with self._log_locks.setdefault(log, asyncio.Lock()):
            before, after = await self._in_writer(lambda: self._append(log, offset, data))
            self.used += after - before
            return after

    def _append(self, log: Path, offset: int, data: bytes) -> tuple[int, int]:
        size = file_size(log)
        if offset <= size and (new := data[size - offset :]):
            if len(new) > self.free:
                self.refused_a_log = True
                raise NoRoom("The archive is full.")
            with _translate_disk_full():
                log.parent.mkdir(parents=True, exist_ok=True)
                with log.open("ab") as file:
                    file.write(new)
        return size, file_size(log)

    def check_quota(self, size: int, *, in_transit: bool = False) -> None:
        """Raises `NoRoom` unless `size` fits. An output awaiting upload may use half of the logs' share."""
        quota = self.output_quota
        if in_transit:
            quota += max(self.size - self.output_quota, 0) // 2
        if self.output_bytes + size > quota:
            quota_text = size_text(self.output_quota)
            raise NoRoom(f"{size_text(size)} more would exceed archive.outputQuota ({quota_text}).")
        if size > self.free:
            raise NoRoom("The archive is full.")

    def has_room_for(self, size: int) -> bool:
        return size <= min(self.output_quota - self.output_bytes, self.free)

    async def keep(
        self, target: Path, blocks: AsyncIterator[bytes], size: int, sha256: str, *, in_transit: bool = False
    ) -> None:
        """Stores an output or a zip atomically."""
        self.check_quota(size, in_transit=in_transit)
        temp, digest = self.temp_path(), hashlib.sha256()
        self._add_usage(size)
        self._reserved += size
        try:
            with _translate_disk_full(), temp.open("wb") as file:
                async for block in blocks:
                    digest.update(block)
                    if file.tell() + len(block) > size:
                        raise Damaged("The body is longer than announced.")
                    await asyncio.to_thread(file.write, block)
            if digest.hexdigest() != sha256.lower():
                raise Damaged("The body does not have the announced sha256.")
            target.parent.mkdir(parents=True, exist_ok=True)
            self.discard(target)
            temp.replace(target)
        except BaseException:
            temp.unlink(missing_ok=True)
            self._add_usage(-size)
            raise
        finally:
            self._reserved -= size

    def adopt(self, temp: Path, target: Path) -> None:
        """Makes an output of a file that the gateway has written itself, at a `temp_path`."""
        self.discard(target)
        temp.replace(target)
        self._add_usage(file_size(target))

    async def store_copy(self, output: Path) -> str:
        """Makes an output a stored zip, which outlives its run's folder, and returns the digest."""
        with output.open("rb") as file:
            sha256 = (await asyncio.to_thread(hashlib.file_digest, file, "sha256")).hexdigest()
            size, target = file.tell(), self.stored(sha256)

            async def blocks() -> AsyncIterator[bytes]:
                file.seek(0)
                while block := await asyncio.to_thread(file.read, 1 << 20):
                    yield block

            try:
                os.utime(target)  # Pruning spares a recent zip, which leaves time to create its Submission.
            except FileNotFoundError:
                await self.keep(target, blocks(), size, sha256)
        return sha256

    def discard(self, output: Path) -> None:
        self._add_usage(-file_size(output))
        output.unlink(missing_ok=True)

    def discard_run(self, submission: Submission) -> None:
        """Removes all that `keep` has stored for a Submission."""
        folder = self.folder(submission)
        for path in folder.glob("*/*"):
            self.discard(path)
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):  # another run may have the same name
            folder.parent.rmdir()

    async def _in_writer(self, write: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._writers, write)

    def _add_usage(self, size: int) -> None:
        self.used += size
        self.output_bytes += size

    def temp_path(self) -> Path:
        return self.root / "incoming" / uuid.uuid4().hex


def file_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def folder_size(top: Path) -> tuple[int, int]:
    """Returns the bytes below a folder, and how many of them count towards the output quota."""
    used = outputs = 0
    for folder, subfolders, names in os.walk(top):
        if folder == str(top) and "incoming" in subfolders:
            subfolders.remove("incoming")
        size = sum(file_size(Path(folder, name)) for name in names)
        used += size
        if os.path.basename(folder) in ("stored", "outputs"):
            outputs += size
    return used, outputs


def read_removal(run: Path) -> Removal:
    try:
        return Removal.model_validate_json((run / REMOVED).read_bytes())
    except FileNotFoundError:
        return Removal()


def sync(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())
