"""Copying or hard-linking an untrusted tree into a folder that another program will mount."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from codabench_operator.notes import Remarks
from codabench_operator.reasons import Note, volume_full
from codabench_operator.safefs import descriptors
from codabench_operator.safefs.descriptors import CHUNK_BYTES, Builder, closing
from codabench_operator.safefs.links import NOWHERE, Lost, canonical, open_resolved, resolve
from codabench_operator.safefs.walk import TreeEntry, walk

SPECIAL = "Named pipes, sockets and devices were left out."
OUTSIDE = "Links that lead outside their own folder tree were left out."
DANGLING = "Links that lead to no file or folder were left out."
TOO_DEEP = f"Paths that are too long, or more than {descriptors.MAX_DEPTH} levels deep, were left out."
UNREADABLE = "Files or folders that could not be read were left out."

# A file this large is copied once however many names it has, so that hard links cannot fill the disk.
SHARED_COPY_BYTES = 64 * 1024


def mirror(source: Path, target: Path, *, mounted_at: str, link: bool) -> list[Note]:
    """Adds the contents of `source`, which its program saw at `mounted_at`, to `target`.

    Existing entries of `target` are kept, and its links must come from `mirror` or `unpack`. With `link`,
    files are hard-linked where possible: they then share their contents and their new mode with `source`.
    """
    root = descriptors.open_root(source)
    if root is None:
        return []
    try:
        with closing(root), Builder(target) as builder:
            merge = _Merge(root, builder, mounted_at, link)
            for node in walk(source, on_unreadable=lambda path: merge.remarks.add(UNREADABLE, path)):
                merge.add(node)
    except OSError as error:
        if error.errno in descriptors.DISK_FULL:
            raise volume_full("while the run's files were being copied") from error
        raise
    return merge.remarks.notes()


class _Merge:
    """The state of one `mirror` call."""

    def __init__(self, root: int, builder: Builder, mounted_at: str, link: bool) -> None:
        self.remarks = Remarks()
        self._root = root
        self._builder = builder
        self._mounted_at = mounted_at
        self._link = link
        self._copies: dict[int, str] = {}

    def add(self, node: TreeEntry) -> None:
        mode = node.info.st_mode
        try:
            if node.too_deep or not descriptors.fits(node.parts):
                node.enter = False
                self.remarks.add(TOO_DEEP, node.path)
            elif stat.S_ISDIR(mode):
                self._builder.folder(node.parts)
            elif stat.S_ISREG(mode):
                self._add_file(node)
            elif stat.S_ISLNK(mode):
                self._add_link(node)
            else:
                self.remarks.add(SPECIAL, node.path)
        except (FileExistsError, NotADirectoryError):
            node.enter = False

    def _add_link(self, node: TreeEntry) -> None:
        destination = resolve(self._root, node.path, self._mounted_at)
        if isinstance(destination, Lost):
            self.remarks.add(OUTSIDE if destination is Lost.OUTSIDE else DANGLING, node.path)
        elif not descriptors.fits(destination):
            self.remarks.add(TOO_DEEP, node.path)
        else:
            folder = self._builder.folder(node.parents)
            os.symlink(canonical(node.parents, destination), node.name, dir_fd=folder)

    def _add_file(self, node: TreeEntry) -> None:
        folder = self._builder.folder(node.parents)
        opened = descriptors.open_file(node.folder, node.name)
        if opened is None:
            self.remarks.add(UNREADABLE, node.path)
            return
        fd, info = opened
        with closing(fd):
            if self._link and _hard_link(fd, info, folder, node.name):
                return
            if self._link_to_copy(info, folder, node.name):
                return
            with open(descriptors.create_file(folder, node.name, info.st_mode), "wb") as copy:
                _copy(fd, copy, info.st_size)
                os.utime(copy.fileno(), ns=(info.st_atime_ns, info.st_mtime_ns))
            if info.st_nlink > 1 and info.st_size >= SHARED_COPY_BYTES:
                self._copies[info.st_ino] = node.path

    def _link_to_copy(self, info: os.stat_result, folder: int, name: str) -> bool:
        path = self._copies.get(info.st_ino)
        if path is None or (opened := open_resolved(self._builder.root, path, NOWHERE)) is None:
            return False
        with closing(opened[0]):
            return _hard_link(*opened, folder, name)


def _hard_link(fd: int, info: os.stat_result, folder: int, name: str) -> bool:
    """Hard-links the open file by its descriptor, because its name may have been replaced since."""
    mode = descriptors.shared_mode(info.st_mode)
    try:
        if stat.S_IMODE(info.st_mode) != mode:
            os.fchmod(fd, mode)
        os.link(f"/proc/self/fd/{fd}", name, dst_dir_fd=folder, follow_symlinks=True)
    except FileExistsError:
        raise
    except OSError:
        return False
    return True


def _copy(source: int, target: BinaryIO, size: int) -> None:
    """Copies a file and keeps its holes, because a sparse file may be far longer than the disk."""
    position = 0
    while position < size:
        try:
            position = os.lseek(source, position, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                break
        end = size
        with suppress(OSError):
            end = min(size, os.lseek(source, position, os.SEEK_HOLE))
        data = os.pread(source, max(1, min(CHUNK_BYTES, end - position)), position)
        if not data:
            break
        target.seek(position)
        position += target.write(data)
    target.truncate(size)
