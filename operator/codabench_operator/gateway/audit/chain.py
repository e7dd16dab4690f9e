"""The audit log's files. Each line holds the digest of the line before it, so the lines form a chain."""

import hashlib
import os
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path

from pydantic import ValidationError

from codabench_operator.admin_api.audit import Head, Record, RecordType
from codabench_operator.api.base import now
from codabench_operator.gateway.archive.files import sync
from codabench_operator.gateway.archive.volume import Archive

FOLDER = "audit"
CURRENT = "CURRENT"  # This file names the chain that is written to. Any other came from a backup.
START = Head(number=0, sha256="0" * 64)


def digest(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


def chains(root: Path) -> list[Path]:
    return sorted(path for path in (root / FOLDER).glob("*") if path.is_dir())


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


def parse(line: bytes) -> Record | None:
    try:
        return Record.model_validate_json(line)
    except ValidationError:
        return None


class Chain:
    """The chain that this archive's gateway writes to."""

    def __init__(self, archive: Archive) -> None:
        marker = archive.root / FOLDER / CURRENT
        if not (marker.exists() and marker.read_text().strip()):
            archive.write(marker, f"{uuid.uuid4().hex[:12]}\n", durable=True)
        self.name = marker.read_text().strip()
        self._folder = marker.with_name(self.name)
        files = days(self._folder)
        self.head, self._day = START, files[-1].stem if files else ""
        if line := last_line(files):
            record = parse(line)
            self.head = Head(number=(record and record.number) or 0, sha256=digest(line))

    def append(self, records: Iterable[Record]) -> None:
        """Numbers the records and puts them on disk. If that fails, none of them is added."""
        head, content = self.head, bytearray()
        for record in records:
            record.number, record.previous = head.number + 1, head.sha256
            line = record.model_dump_json(by_alias=True, exclude_none=True).encode() + b"\n"
            head = Head(number=record.number, sha256=digest(line))
            content += line
        self._day = max(self._day, now().date().isoformat())  # The clock may have been set back.
        _append(self._folder / f"{self._day}.jsonl", content)
        self.head = head


def expired(root: Path, before: date) -> tuple[list[Path], Record]:
    """Returns the files that were written before that day, and the record that accounts for them."""
    files = []
    pruned = {}
    for chain in chains(root):
        old = [file for file in days(chain) if file.stem < before.isoformat()]
        files += old
        if last := parse(last_line(old)):
            pruned[chain.name] = last.number or 0
    # Earlier prunings are on record in these files, and must not be lost with them.
    for line in (line for file in files for line in lines(file) if b'"type":"pruning"' in line):
        earlier = parse(line)
        for name, number in (earlier.pruned or {}).items() if earlier else ():
            pruned[name] = max(number, pruned.get(name, 0))
    return files, Record(type=RecordType.PRUNING, time=now(), pruned=pruned)


def _append(file: Path, content: bytearray) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a+b", buffering=0) as stream:
        size = stream.tell()
        if size and os.pread(stream.fileno(), 1, size - 1) != b"\n":  # A power failure left part of a line.
            size = stream.truncate(sum(map(len, lines(file))))
        try:
            while content:
                del content[: stream.write(content)]
            os.fsync(stream.fileno())
            if not size:
                sync(file.parent)
        except OSError:
            stream.truncate(size)
            raise
