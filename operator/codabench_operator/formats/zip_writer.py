"""Zipping a program's untrusted output folder."""

import os
import re
import stat
import time
import zlib
from collections.abc import Container, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from codabench_operator.formats.zip_reader import OWN_COMMENT
from codabench_operator.notes import Remarks
from codabench_operator.reasons import Failure, Note, Reason
from codabench_operator.safefs import descriptors
from codabench_operator.safefs.descriptors import CHUNK_BYTES, closing
from codabench_operator.safefs.links import Lost, canonical, open_resolved, resolve
from codabench_operator.safefs.mirror import DANGLING, OUTSIDE, SPECIAL, TOO_DEEP, UNREADABLE
from codabench_operator.safefs.walk import TreeEntry, walk

# A link takes no disk space, but the zip stores a copy of its file. Such copies may add this many bytes,
# plus the total size of the files themselves.
MAX_REPEATED_BYTES = 256 * 1024 * 1024
# The zeros of sparse files compress well, so their limit bounds time more than space.
MAX_HOLE_BYTES = 8 * 1024 * 1024 * 1024
# Hard links to a file smaller than one block are not worth the memory to track.
TRACKED_BYTES = 4096
# Compressing is slower than a network, so a file beyond this size is stored unless it shrinks very well.
LARGE_BYTES = 64 * 1024 * 1024
# A zip file can state the years from 1980 to 2107.
_EARLIEST, _LATEST = 315_619_200, 4_354_732_800

_AS_LINKS = (
    "Links to folders, and links whose copies would be too large, were zipped as links. Codabench's own "
    "worker does not restore those."
)
_TOO_SPARSE = "Sparse files that are far longer than the data in them were left out."
_RENAMED = "Backslashes, and bytes that are not UTF-8, were written as %XX in file names."
_UNPORTABLE = re.compile("[\\\\\udc80-\udcff]")


def pack(
    folder: Path | None, zip_path: Path, *, mounted_at: str, extra: Mapping[str, bytes] = MappingProxyType({})
) -> list[Note]:
    """Zips `folder` into a file, as `write_zip` does."""
    try:
        with zip_path.open("wb") as file:
            return write_zip(folder, file, mounted_at=mounted_at, extra=extra)
    except OSError as error:
        zip_path.unlink(missing_ok=True)
        if error.errno in descriptors.DISK_FULL:
            message = "The run's disk filled up while its output was being zipped. Write less output."
            raise Failure(Reason.DISK_LIMIT_EXCEEDED, message) from error
        raise


def write_zip(
    folder: Path | None, stream: BinaryIO, *, mounted_at: str, extra: Mapping[str, bytes]
) -> list[Note]:
    """Zips `folder`, which its program saw at `mounted_at`. `extra` adds or replaces top-level files.

    Codabench's worker does not restore links, so a link to a file in the tree is stored as that file. The
    zip's comment says whether unpacking it gives all that a scorer saw.
    """
    with ZipFile(stream, "w") as archive:
        for name, data in extra.items():
            archive.writestr(_entry(name, stat.S_IFREG | 0o644, time.time()), data)
        notes = _Packer(archive, folder, mounted_at, extra).run() if folder else []
        losses = [note.message for note in notes if note.message in (_TOO_SPARSE, _RENAMED)]
        archive.comment = OWN_COMMENT + " ".join(losses).encode()
    return notes


def why_inexact(zip_path: Path) -> str:
    """Returns how a zip from `write_zip` differs from its folder, without reading its list of entries."""
    with zip_path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 512, 0))
        _, found, losses = file.read().rpartition(OWN_COMMENT)
    return losses.decode(errors="replace") if found else ""


class _Packer:
    """The state of one `write_zip` call, including what remains of the allowances for links and holes."""

    def __init__(self, archive: ZipFile, folder: Path, mounted_at: str, replaced: Container[str]) -> None:
        self._archive = archive
        self._folder = folder
        self._mounted_at = mounted_at
        self._replaced = replaced
        self._remarks = Remarks()
        self._first_names: dict[int, str] = {}  # A file that has hard links is listed by its inode.
        self._repeats_left = MAX_REPEATED_BYTES
        self._holes_left = MAX_HOLE_BYTES

    def run(self) -> list[Note]:
        has_links = False
        for node in walk(self._folder, on_unreadable=lambda path: self._remarks.add(UNREADABLE, path)):
            mode = node.info.st_mode
            if (name := self._name(node, self._remarks)) is None:
                continue
            if stat.S_ISDIR(mode):
                self._archive.writestr(_entry(name + "/", stat.S_IFDIR | 0o755, node.info.st_mtime), b"")
            elif stat.S_ISREG(mode):
                self._add_file(name, descriptors.open_file(node.folder, node.name))
            elif stat.S_ISLNK(mode):
                has_links = True
            else:
                self._remarks.add(SPECIAL, name)
        # Links are added in a second walk, when their allowance is known.
        if has_links and (root := descriptors.open_root(self._folder)) is not None:
            with closing(root):
                for node in walk(self._folder):
                    name = self._name(node, Remarks())
                    if name and stat.S_ISLNK(node.info.st_mode):
                        self._add_link(name, root, node.path)
        return self._remarks.notes()

    def _name(self, node: TreeEntry, remarks: Remarks) -> str | None:
        """Returns the entry's name in the zip, or None if it is left out along with everything below it."""
        path = node.path
        name = _portable(path)
        if node.too_deep or not descriptors.fits(name.split("/")):
            remarks.add(TOO_DEEP, path)
        elif name not in self._replaced:
            if name != path:
                remarks.add(_RENAMED, path)
            return name
        node.enter = False
        return None

    def _add_link(self, name: str, root: int, path: str) -> None:
        if isinstance(destination := resolve(root, path, self._mounted_at), Lost):
            self._remarks.add(OUTSIDE if destination is Lost.OUTSIDE else DANGLING, name)
        elif opened := open_resolved(root, path, self._mounted_at):
            self._add_file(name, opened, copy_of=_portable("/".join(destination)))
        else:
            self._write_link(name, _portable("/".join(destination)))

    def _write_link(self, name: str, destination: str) -> None:
        text = canonical(name.split("/")[:-1], destination.split("/") if destination else [])
        self._archive.writestr(_entry(name, stat.S_IFLNK | 0o777, _EARLIEST), text)
        self._remarks.add(_AS_LINKS, name)

    def _add_file(self, name: str, opened: tuple[int, os.stat_result] | None, copy_of: str = "") -> None:
        if opened is None:
            self._remarks.add(UNREADABLE, name)
            return
        fd, info = opened
        with closing(fd):
            if copy_of := copy_of or self._first_names.get(info.st_ino, ""):
                if info.st_size > self._repeats_left:
                    self._write_link(name, copy_of)
                    return
                self._repeats_left -= info.st_size
            elif not self._reserve_space(name, info):
                self._remarks.add(_TOO_SPARSE, name)
                return
            mode = stat.S_IFREG | (descriptors.shared_mode(info.st_mode) & 0o755)
            entry = _entry(name, mode, info.st_mtime)
            entry.file_size = left = info.st_size
            if _worth_compressing(fd, info.st_size):
                entry.compress_type = ZIP_DEFLATED
                # The level has a public name only from Python 3.13 on.
                entry._compresslevel = 1  # type: ignore[attr-defined]
            with self._archive.open(entry, "w") as stream:
                # A file that keeps growing is cut at the size that was reserved.
                while data := os.read(fd, min(left, CHUNK_BYTES)):
                    left -= stream.write(data)

    def _reserve_space(self, name: str, info: os.stat_result) -> bool:
        """Counts a file against the allowances, and returns whether it fits."""
        size = info.st_size
        holes = max(0, size - info.st_blocks * 512)
        if holes > self._holes_left:
            return False
        self._holes_left -= holes
        self._repeats_left += size - holes
        if info.st_nlink > 1 and size >= TRACKED_BYTES:
            self._first_names[info.st_ino] = name
        return True


def _portable(path: str) -> str:
    return _UNPORTABLE.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", path)


def _entry(name: str, mode: int, mtime: float) -> ZipInfo:
    entry = ZipInfo(name, time.gmtime(min(max(mtime, _EARLIEST), _LATEST))[:6])
    entry.external_attr = mode << 16
    return entry


def _worth_compressing(fd: int, size: int) -> bool:
    sample = os.pread(fd, 16 * 1024, 0)
    return len(zlib.compress(sample, 1)) < len(sample) * (0.2 if size > LARGE_BYTES else 0.8)
