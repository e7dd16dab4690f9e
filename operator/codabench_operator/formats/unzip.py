"""Safe extraction of an untrusted zip file, or of inline files, into a folder."""

import os
import stat
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from codabench_operator.formats.zip_reader import (
    DAMAGED,
    DEFLATE64,
    OWN_COMMENT,
    Entry,
    check_readable,
    contents,
    open_zip,
)
from codabench_operator.notes import Remarks, capital
from codabench_operator.reasons import (
    OUT_OF_MEMORY,
    Failure,
    Forgiven,
    Note,
    Reason,
    quoted,
    size_text,
    volume_full,
)
from codabench_operator.safefs import descriptors
from codabench_operator.safefs.descriptors import Builder
from codabench_operator.safefs.links import NOWHERE, Lost, canonical, resolve, shared_depth
from codabench_operator.safefs.mirror import DANGLING, OUTSIDE, SPECIAL
from codabench_operator.safefs.paths import MACOS_NAMES, BadArchive, is_clutter, split_path
from codabench_operator.safefs.trees import clear

_APPLE_DOUBLE_MAGIC = b"\x00\x05\x16\x07"
_SPECIAL_KINDS = (stat.S_IFIFO, stat.S_IFSOCK, stat.S_IFCHR, stat.S_IFBLK)

_CLASH = "uses one name for two different things, such as a file and a folder. Rename one of them."
_TOO_MUCH_MEMORY = (
    "needs more memory to unpack than is allowed. Zip fewer files, with the standard Deflate method."
)
_REPEATED = "Some names occur more than once. As on Codabench, the last file of each name was kept."
_ABSOLUTE = "Some paths begin with a slash. As on Codabench, it was dropped."
_PARENT = "Some paths have '..' in them. As on Codabench, that part was dropped."
_UNMARKED = (
    "Some names are not marked as UTF-8. As on Codabench, they were read as code page 437, "
    "so programs may see other letters than you do."
)

# `zipfile` holds up to 1 KB for each entry. With one archive open at a time, the memory limit need fit only
# one, and a MemoryError is raised for the archive that used the memory.
_ONE_AT_A_TIME = threading.Lock()


class UnzipLimits(NamedTuple):
    """The most bytes and entries that an archive may unpack to."""

    size: int
    entries: int


class Unpacked(NamedTuple):
    """The result of `unpack`: the size in bytes, and notes for the user."""

    size: int
    notes: list[Note]


def unpack(
    zip_path: Path,
    target: Path,
    *,
    what: str,
    limits: UnzipLimits,
    program: bool = False,
    may_be_empty: bool = False,
) -> Unpacked:
    """Fills the empty folder `target`, and leaves it empty on failure.

    With `program`, leading folders that enclose all the files are stripped from the paths.
    """
    try:
        with _ONE_AT_A_TIME, _errors_as_failures(what), zip_path.open("rb") as file:
            with suppress(*OUT_OF_MEMORY):
                size = zip_path.stat().st_size
                return _Extractor(open_zip(file), what, limits).run(target, size, program, may_be_empty)
            # The MemoryError's traceback holds the entries, so their memory is free only after the block.
            raise BadArchive(_TOO_MUCH_MEMORY)
    except BaseException:
        with suppress(OSError):
            clear(target)
        raise


def forgiven(archive: ZipFile, what: str) -> list[Note]:
    """Names what `unpack` reads as meant, and Python's `zipfile`, which Codabench's worker uses, does not."""
    remarks = Remarks()
    for entry in map(Entry, archive.infolist()):
        if split_path(entry.name, drop_parents=True) != [it for it in entry.name.split("/") if it.strip(".")]:
            remarks.add("has backslashes between its folders", entry.name)
        if stat.S_ISLNK(entry.mode):
            remarks.add("has symbolic links", entry.name)
        if entry.info.compress_type == DEFLATE64:
            remarks.add("is compressed with Deflate64, as Windows does for large files", entry.name)
    return [
        Forgiven(f"The zip of {what} {problem}.", f"This applies to {names}.") for problem, names in remarks
    ]


def write_files(files: Mapping[str, str], target: Path, *, what: str) -> None:
    with _errors_as_failures(what), Builder(target) as builder:
        for name, text in files.items():
            try:
                name.encode()
                data = text.encode()
            except UnicodeEncodeError:
                raise BadArchive("has a name or a text that is not valid Unicode.", name) from None
            parts = split_path(name)
            if not parts or name.startswith(("/", "\\")) or name.endswith(("/", "\\")):
                raise BadArchive("has a name that is not a relative path to a file, like src/run.py.", name)
            try:
                fd = descriptors.create_file(builder.folder(parts[:-1]), parts[-1], 0)
            except (FileExistsError, NotADirectoryError):
                raise BadArchive(_CLASH, name) from None
            with open(fd, "wb") as file:
                file.write(data)


@contextmanager
def _errors_as_failures(what: str) -> Iterator[None]:
    try:
        yield
    except BadArchive as bad:
        raise Failure(Reason.INVALID_ARCHIVE, f"{capital(what)} {bad.problem}", bad.detail) from None
    except OSError as error:
        if error.errno not in descriptors.DISK_FULL:
            raise
        raise volume_full(f"while {what} was being unpacked") from error


class _Extractor:
    """The state of one `unpack` call."""

    def __init__(self, archive: ZipFile, what: str, limits: UnzipLimits) -> None:
        self._archive = archive
        self._what = what
        self._limits = limits
        self._remarks = Remarks()
        self._enclosing: list[str] = []

    def run(self, target: Path, zip_size: int, program: bool, may_be_empty: bool) -> Unpacked:
        size = self._validate_directory(zip_size)
        if not may_be_empty and next(self._entries(), None) is None:
            raise BadArchive("is a zip file with no files in it. Zip the files again and upload the result.")
        notes: list[Note] = []
        if program and (enclosing := self._find_enclosing()):
            self._enclosing = enclosing
            message = f"{capital(self._what)} was zipped with its enclosing folder, which was stepped into."
            detail = f"The folder is {quoted('/'.join(enclosing))}."
            notes += [Note(message, detail), Forgiven(message, detail)]
        with Builder(target) as builder:
            # Links come last, so that nothing is written through one and each is checked in the full tree.
            if self._write_files(builder):
                self._write_links(builder)
                self._normalize_links(builder)
        notes += [Note(f"About {self._what}: {note.message}", note.detail) for note in self._remarks.notes()]
        return Unpacked(size, notes)

    def _validate_directory(self, zip_size: int) -> int:
        """Checks the zip's central directory before anything is written, and returns the unpacked size."""
        self._check_count(len(self._archive.infolist()))
        size = packed_size = 0
        for entry in map(Entry, self._archive.infolist()):
            if not 0 <= entry.info.header_offset < zip_size:
                raise BadArchive(DAMAGED)
            if not entry.is_folder:
                check_readable(entry)
                size += entry.size
                packed_size += entry.info.compress_size
        if size > self._limits.size:
            raise Failure(
                Reason.DISK_LIMIT_EXCEEDED,
                f"{capital(self._what)} unpacks to more than the run's disk allowance of "
                f"{size_text(self._limits.size)}. Leave out files that the run does not need.",
                f"It holds {size_text(size)}.",
            )
        # Overlapping entries could take hours to read while yielding nothing.
        if packed_size > zip_size:
            raise BadArchive(DAMAGED)
        return size

    def _check_count(self, count: int) -> None:
        if count > self._limits.entries:
            raise Failure(
                Reason.DISK_LIMIT_EXCEEDED,
                f"{capital(self._what)} holds more than the allowance of {self._limits.entries:,} files and "
                "folders. Leave out files that the run does not need, or combine small ones.",
            )

    def _entries(self) -> Iterator[tuple[Entry, list[str]]]:
        """Yields each entry to extract, with the parts of its path in the target."""
        depth = len(self._enclosing)
        for entry in map(Entry, self._archive.infolist()):
            parts = split_path(entry.name, drop_parents=True)
            if not parts and entry.size and not entry.is_folder:
                raise BadArchive("holds a file that has no name. Zip the files again.")
            if (
                len(parts) > depth
                and parts[:depth] == self._enclosing
                and not self._is_from_macos(entry, parts)
            ):
                yield entry, parts[depth:]

    def _is_from_macos(self, entry: Entry, parts: list[str]) -> bool:
        if self._archive.comment.startswith(OWN_COMMENT):  # Every file in it is one that a program wrote.
            return False
        return not MACOS_NAMES.isdisjoint(parts) or (
            parts[-1].startswith("._") and self._is_apple_double(entry)
        )

    def _is_apple_double(self, entry: Entry) -> bool:
        """Whether this is a `._name` side file, which macOS writes beside files on a USB stick."""
        return not entry.is_folder and next(contents(self._archive, entry), b"")[:4] == _APPLE_DOUBLE_MAGIC

    def _find_enclosing(self) -> list[str]:
        common: list[str] | None = None
        for entry, parts in self._entries():
            if not entry.is_folder and not is_clutter(parts[-1]):
                common = parts[:-1] if common is None else common[: shared_depth(common, parts[:-1])]
                if not common:
                    break
        return common or []

    def _write_files(self, builder: Builder) -> bool:
        """Returns whether there are links still to write."""
        has_links, files = False, 0
        for entry, parts in self._entries():
            kind = stat.S_IFMT(entry.mode)
            if entry.unmarked:
                self._remarks.add(_UNMARKED, entry.name)
            if ".." in entry.name and ".." in entry.name.replace("\\", "/").split("/"):
                self._remarks.add(_PARENT, entry.name)
            if entry.name[0] in "/\\":
                self._remarks.add(_ABSOLUTE, entry.name)
            try:
                folder = builder.folder(parts if entry.is_folder else parts[:-1])
                if not entry.is_folder:
                    files += 1
                # Folders that the archive only implies count too.
                self._check_count(files + builder.folders_made)
                if entry.is_folder:
                    continue
                if kind == stat.S_IFLNK:
                    has_links = True
                # What `zip` reads from a pipe has a pipe's mode, but is an ordinary file with contents.
                elif kind in _SPECIAL_KINDS and not entry.size:
                    self._remarks.add(SPECIAL, entry.name)
                else:
                    with open(self._create(folder, parts[-1], entry), "wb") as file:
                        file.writelines(contents(self._archive, entry))
            except (IsADirectoryError, NotADirectoryError):
                raise BadArchive(_CLASH, entry.name) from None
        return has_links

    def _create(self, folder: int, name: str, entry: Entry) -> int:
        try:
            return descriptors.create_file(folder, name, entry.mode)
        except FileExistsError:
            os.unlink(name, dir_fd=folder)
            self._remarks.add(_REPEATED, entry.name)
            return descriptors.create_file(folder, name, entry.mode)

    def _links(self) -> Iterator[tuple[Entry, list[str]]]:
        return (pair for pair in self._entries() if stat.S_ISLNK(pair[0].mode) and not pair[0].is_folder)

    def _write_links(self, builder: Builder) -> None:
        for entry, parts in self._links():
            too_long = entry.size > descriptors.MAX_PATH_BYTES
            text = b"" if too_long else b"".join(contents(self._archive, entry))
            folder = builder.folder(parts[:-1])
            if existing := descriptors.look(folder, parts[-1]):
                if not stat.S_ISLNK(existing.st_mode):
                    raise BadArchive(_CLASH, entry.name)
                os.unlink(parts[-1], dir_fd=folder)
                self._remarks.add(_REPEATED, entry.name)
            if text and b"\0" not in text:  # Any other link is reported as leading nowhere.
                os.symlink(text, parts[-1], dir_fd=folder)

    def _normalize_links(self, builder: Builder) -> None:
        mounted_at = "/".join([NOWHERE, *self._enclosing])
        for entry, parts in self._links():
            destination = resolve(builder.root, "/".join(parts), mounted_at)
            folder = builder.folder(parts[:-1])
            with suppress(FileNotFoundError):
                os.unlink(parts[-1], dir_fd=folder)
            if isinstance(destination, Lost):
                self._remarks.add(OUTSIDE if destination is Lost.OUTSIDE else DANGLING, entry.name)
            else:
                os.symlink(canonical(parts[:-1], destination), parts[-1], dir_fd=folder)
