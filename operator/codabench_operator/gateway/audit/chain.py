"""The audit log's files. Each line holds the digest of the line before it, so the lines form a chain."""

import asyncio
import hashlib
import json
import logging
import os
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path

from pydantic import ValidationError

from codabench_operator.api.audit import Head, Record, RecordType
from codabench_operator.api.base import now
from codabench_operator.protocol import RECEIPT

log = logging.getLogger(__name__)

FOLDER = "audit"
CURRENT = "CURRENT"  # This file names the chain that is written to. Any other came from a backup.
START = Head(number=0, sha256="0" * 64)
RETRY_SECONDS = 10
MAX_UNWRITTEN = 50_000  # This many lines wait in memory for a volume that is full.


def digest(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


def days(chain: Path) -> list[Path]:
    """Returns a chain's files, oldest first. Each is named after the day on which it was written."""
    return sorted(chain.glob("*.jsonl"))


def lines(file: Path, offset: int = 0) -> Iterator[bytes]:
    """Yields the complete lines of a file that may be growing or gone."""
    with suppress(FileNotFoundError), file.open("rb") as stream:
        stream.seek(offset)
        yield from (line for line in stream if line.endswith(b"\n"))


def last_line(files: list[Path]) -> bytes:
    for file in reversed(files):
        if last := deque(lines(file), maxlen=1):
            return last[0]
    return b""


def receipt_line(chain: str, record: Record) -> bytes:
    """Returns a sending's line in its run's receipt, which names the record that has it too."""
    assert record.sending
    fields = record.sending.entry().dump() | {"record": f"{chain}:{record.number}"}
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"


class AuditLog:
    """Appends records to the release's chain, and each sending to its run's receipt too."""

    def __init__(self, root: Path) -> None:
        self.root, self.folder = root, root / FOLDER
        self._unwritten: deque[tuple[Path, bytes]] = deque(maxlen=MAX_UNWRITTEN)
        marker = self.folder / CURRENT
        self.chain = marker.read_text().strip() if marker.exists() else ""
        if not self.chain:
            self.chain = uuid.uuid4().hex[:12]
            self._unwritten.append((marker, f"{self.chain}\n".encode()))
        self.head, self._day = START, ""
        self._resume()
        self.flush()

    def chains(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("*") if path.is_dir())

    def append(self, record: Record) -> bool:
        """Adds a record. Returns False if it has to wait in memory until the volume takes writes again."""
        record.number, record.previous = self.head.number + 1, self.head.sha256
        line = record.model_dump_json(by_alias=True, exclude_none=True).encode() + b"\n"
        self.head = Head(number=record.number, sha256=digest(line))
        self._day = max(self._day, now().date().isoformat())  # The clock may have been set back.
        self._unwritten.append((self.folder / self.chain / f"{self._day}.jsonl", line))
        if record.sending and record.run:
            self._unwritten.append((self.root / record.run / RECEIPT, receipt_line(self.chain, record)))
        return self.flush()

    def flush(self) -> bool:
        """Writes the waiting lines, each file's in order, and returns whether all are written."""
        failed: dict[Path, OSError] = {}
        for _ in range(len(self._unwritten)):
            file, line = self._unwritten.popleft()
            if file not in failed:
                try:
                    _append_line(file, line)
                    continue
                except OSError as error:
                    failed[file] = error
            self._unwritten.append((file, line))
        if failed:
            log.error("%d audit lines wait in memory: %s", len(self._unwritten), failed.popitem()[1].strerror)
        return not self._unwritten

    async def flush_forever(self) -> None:
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            self.flush()

    def sync(self) -> None:
        for file in days(self.folder / self.chain)[-1:]:
            with file.open("rb") as stream:
                os.fsync(stream.fileno())

    def expired(self, before: date) -> tuple[list[Path], Record]:
        """Returns the files that were written before that day, and the record that accounts for them."""
        files, pruned = [], {}
        for chain in self.chains():
            old = [file for file in days(chain) if file.stem < before.isoformat()]
            files += old
            if last := _parse(last_line(old)):
                pruned[chain.name] = last.number or 0
        # Earlier prunings are on record in these files, and must not be lost with them.
        for line in (line for file in files for line in lines(file) if b'"type":"pruning"' in line):
            earlier = _parse(line)
            for name, number in (earlier.pruned or {}).items() if earlier else ():
                pruned[name] = max(number, pruned.get(name, 0))
        return files, Record(type=RecordType.PRUNING, time=now(), pruned=pruned)

    def _resume(self) -> None:
        """Finds the head, and completes the last record's receipt if the gateway was killed in between."""
        files = days(self.folder / self.chain)
        if not (line := last_line(files)):
            return
        record, self._day = _parse(line), files[-1].stem
        self.head = Head(number=(record and record.number) or 0, sha256=digest(line))
        if record and record.sending and record.run:
            receipt, wanted = self.root / record.run / RECEIPT, receipt_line(self.chain, record)
            if receipt.parent.exists() and wanted not in lines(receipt):
                self._unwritten.append((receipt, wanted))


def _parse(line: bytes) -> Record | None:
    try:
        return Record.model_validate_json(line)
    except ValidationError:
        return None


def _append_line(file: Path, line: bytes) -> None:
    """Appends a line, after dropping any part of one that a full disk or a power failure has left."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a+b") as stream:
        size = stream.tell()
        if size and os.pread(stream.fileno(), 1, size - 1) != b"\n":
            stream.truncate(sum(map(len, lines(file))))
        stream.write(line)
