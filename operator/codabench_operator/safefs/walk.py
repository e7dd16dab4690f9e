"""A directory walk that is safe on an untrusted tree.

`os.walk` follows a folder that is swapped for a link, and `os.fwalk` recurses and holds a descriptor for each
level. This walk holds three at any depth, and remembers only the names of folders that it has yet to enter.
"""

import os
import stat
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from codabench_operator.safefs.descriptors import MAX_DEPTH, look, open_folder, open_root


class TreeEntry:
    """A directory entry, valid until the walk continues. Set `enter` to False to skip a folder's contents."""

    __slots__ = ("enter", "folder", "info", "name", "parents", "too_deep")

    def __init__(self, folder: int, parents: list[str], name: str, info: os.stat_result, limit: int) -> None:
        self.folder = folder
        self.parents = parents
        self.name = name
        self.info = info
        self.enter = stat.S_ISDIR(info.st_mode)
        self.too_deep = self.enter and len(parents) + 1 >= limit

    @property
    def parts(self) -> list[str]:
        return [*self.parents, self.name]

    @property
    def path(self) -> str:
        return "/".join(self.parts)


class _Level(NamedTuple):
    """A folder on the walk's current path, with the subfolders that it has yet to enter."""

    inode: int
    # Each name follows a slash. A list of strings would take five times the memory.
    waiting: bytearray


def walk(
    root: Path,
    *,
    max_depth: int = MAX_DEPTH,
    owner_bits: int = 0o500,
    on_unreadable: Callable[[str], None] | None = None,
    on_leaving: Callable[[int, str], None] | None = None,
) -> Generator[TreeEntry, None, None]:
    """Yields all of a folder's entries before any of its subfolders'. Entries that vanish are skipped.

    `on_leaving` gets the parent's descriptor and the name of each folder that the walk has finished.
    """
    top = open_root(root, owner_bits)
    if top is None:
        return
    fd = os.dup(top)
    parents: list[str] = []
    levels: list[_Level] = []
    try:
        while True:
            if len(levels) == len(parents):
                levels.append(_Level(os.fstat(fd).st_ino, bytearray()))
                yield from _scan(fd, parents, levels[-1].waiting, max_depth)
            waiting = levels[-1].waiting
            if waiting:
                start = waiting.rindex(b"/")
                name = os.fsdecode(bytes(waiting[start + 1 :]))
                del waiting[start:]
                child = open_folder(fd, name, owner_bits)
                if child is not None:
                    fd = _replace_fd(fd, child)
                    parents.append(name)
                elif on_unreadable:
                    on_unreadable("/".join([*parents, name]))
            elif parents:
                name = parents.pop()
                levels.pop()
                fd = _replace_fd(fd, _open_parent(fd, top, parents, levels))
                if on_leaving:
                    on_leaving(fd, name)
            else:
                return
    finally:
        os.close(fd)
        os.close(top)


def _replace_fd(old: int, new: int) -> int:
    os.close(old)
    return new


def _scan(
    fd: int, parents: list[str], waiting: bytearray, max_depth: int
) -> Generator[TreeEntry, None, None]:
    with suppress(FileNotFoundError, PermissionError), os.scandir(fd) as entries:
        for entry in entries:
            info = look(fd, entry.name)
            if info is not None:
                node = TreeEntry(fd, parents, entry.name, info, max_depth)
                yield node
                if node.enter and not node.too_deep:
                    waiting += b"/" + os.fsencode(entry.name)


def _open_parent(fd: int, top: int, parents: list[str], levels: list[_Level]) -> int:
    """Opens the folder that we came from, or else its nearest ancestor that is still in place."""
    above = open_folder(fd, "..")
    if above is not None:
        if os.fstat(above).st_ino == levels[-1].inode:
            return above
        os.close(above)
    above = os.dup(top)
    for depth, name in enumerate(parents):
        child = open_folder(above, name)
        if child is None:
            del parents[depth:], levels[depth + 1 :]
            break
        above = _replace_fd(above, child)
    return above
