"""Finding the few small files by which a submission asks for packages, models or an image."""

import hashlib
import io
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from codabench_operator.formats.metadata import FILE_NAMES
from codabench_operator.formats.zip_reader import (
    BoundedReader,
    Entry,
    TooManyFiles,
    check_readable,
    contents,
    open_zip,
)
from codabench_operator.reasons import Failure, Fault, Reason
from codabench_operator.safefs.paths import BadArchive, split_path

MAX_FILE_BYTES = 256 << 10
MAX_LIST_BYTES = 16 << 20  # A zip's list of files is this long with about 200,000 of them.
_MAX_HEADER_BYTES = 30 + 2 * 0xFFFF  # A name and an extra field stand before each file's data.
# An editor that hides extensions may double one, or add its own.
_LIST = re.compile(r"(requirements|models)(?:\.txt){1,2}(?:\.rtf)?", re.I)


class EntryFiles(NamedTuple):
    """The files that were found, by their proper names, and a digest of the names and checksums of all."""

    found: dict[str, bytes]
    sha256: str


def from_inline(files: Mapping[str, str]) -> EntryFiles:
    found = {proper: files[name].encode() for proper, name in _choose(files).items()}
    return EntryFiles(found, _digest(sorted(files.items())))


def spans_in_zip(path: Path) -> list[tuple[int, int]]:
    """Returns the start and the end of each part of a zip that `from_zip` reads besides the list of files."""
    with suppress(BadArchive), _reader(path) as file, _open(file) as archive:
        infos = [entry.info for entry in _wanted(archive).values()]
        sizes = (_MAX_HEADER_BYTES + min(it.compress_size, 2 * MAX_FILE_BYTES) for it in infos)
        return [(it.header_offset, it.header_offset + size) for it, size in zip(infos, sizes, strict=True)]
    return []


def from_zip(path: Path) -> EntryFiles:
    """A zip that cannot be read asks for nothing here. The runner has all of it, and says what is wrong."""
    with suppress(BadArchive), _reader(path) as file, _open(file) as archive:
        found = {name: _start_of(archive, entry) for name, entry in _wanted(archive).items()}
        return EntryFiles(found, _digest(sorted((it.filename, it.CRC) for it in archive.infolist())))
    return EntryFiles({}, "")


def _reader(path: Path) -> BoundedReader:
    return BoundedReader(io.FileIO(path), MAX_LIST_BYTES)


def _open(file: BoundedReader) -> ZipFile:
    try:
        return open_zip(file)
    except TooManyFiles:
        message = "The submission has more than the some 200,000 files that are allowed here. Zip fewer."
        raise Failure(Reason.INVALID_ARCHIVE, message, fault=Fault.PARTICIPANT) from None


def _wanted(archive: ZipFile) -> dict[str, Entry]:
    files = {entry.name: entry for entry in map(Entry, archive.infolist()) if not entry.is_folder}
    return {proper: files[name] for proper, name in _choose(files).items()}


def _choose(paths: Iterable[str]) -> dict[str, str]:
    """Maps each proper name to the path that stands for it. One that is spelt properly comes first."""
    chosen: dict[str, str] = {}
    for path in paths:
        with suppress(BadArchive):
            name = "/".join(split_path(path, drop_parents=True))
            if name in (*FILE_NAMES, "requirements.txt", "models.txt"):
                chosen[name] = path
            elif similar := _LIST.fullmatch(name.strip()):
                chosen.setdefault(f"{similar[1].lower()}.txt", path)
    return chosen


def _start_of(archive: ZipFile, entry: Entry) -> bytes:
    """Returns a file's content, or enough of it to show that it is too long."""
    check_readable(entry)
    if entry.size > MAX_FILE_BYTES:
        return b"\n" * (MAX_FILE_BYTES + 1)
    return b"".join(contents(archive, entry))


def _digest(listing: object) -> str:
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
