"""Operations on a whole untrusted folder: checking, measuring, emptying and finding files in it."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from codabench_operator.notes import capital
from codabench_operator.protocol import APP_OUTPUT
from codabench_operator.reasons import Failure, Reason, quoted
from codabench_operator.safefs.descriptors import MAX_DEPTH, closing, open_folder, open_root
from codabench_operator.safefs.links import NOWHERE, Lost, open_resolved, resolve
from codabench_operator.safefs.paths import is_clutter
from codabench_operator.safefs.walk import TreeEntry, walk

DETAILED_RESULTS = "detailed_results.html"
# Each level takes memory to walk. Nothing may hide below this depth, so a deeper tree counts as UNMEASURABLE.
MAX_MEASURED_DEPTH = 20_000
UNMEASURABLE = 1 << 60
# `clear` starts again at most this many times while something is still writing.
MAX_CLEAR_ROUNDS = 10


class DiskUsage(NamedTuple):
    """The disk usage of some folders, in bytes and in directory entries."""

    size: int
    entries: int


def check_links(folder: Path, *, what: str) -> None:
    """Fails if a link leads, or may lead, outside the tree. It is for trees that cannot be rewritten."""
    root = open_root(folder)
    if root is None:
        return
    with closing(root):
        for node in walk(folder):
            if node.too_deep:
                problem = f"has folders more than {MAX_DEPTH} levels deep. Flatten them."
            elif not stat.S_ISLNK(node.info.st_mode):
                continue
            elif (destination := resolve(root, node.path, NOWHERE)) is Lost.OUTSIDE:
                problem = "holds a link that leads outside it. Replace the link with the file itself."
            elif destination is Lost.TANGLED:
                problem = (
                    "holds a loop or a very long chain of links. Replace them with the files themselves."
                )
            else:
                continue
            raise Failure(Reason.INVALID_ARCHIVE, f"{capital(what)} {problem}", f"See {quoted(node.path)}.")


def disk_usage(folders: Iterable[Path]) -> DiskUsage:
    """The bytes allocated to everything below `folders`, each file once, and the number of names."""
    size = entries = 0
    counted: set[int] = set()
    for folder in folders:
        for node in walk(folder, max_depth=MAX_MEASURED_DEPTH):
            if node.too_deep:
                return DiskUsage(UNMEASURABLE, entries)
            entries += 1
            info = node.info
            if info.st_nlink > 1 and info.st_blocks and not node.enter:
                identity = info.st_dev << 64 | info.st_ino
                if identity in counted:
                    continue
                counted.add(identity)
            size += info.st_blocks * 512
    return DiskUsage(size, entries)


def fingerprint(folder: Path) -> str:
    """Returns a hash that changes when a file is added, removed, renamed or written. No file is read."""
    total = 0
    for node in walk(folder):
        info = node.info
        # A folder's size and time depend on past changes, so they are ignored. Its entries are hashed anyway.
        facts = "" if node.enter else f"{stat.S_IFMT(info.st_mode)} {info.st_size} {info.st_mtime_ns}"
        total += int.from_bytes(blake2b(os.fsencode(f"{node.path}\0{facts}"), digest_size=32).digest())
    return f"{total % (1 << 256):064x}"


def clear(folder: Path) -> None:
    """Empties `folder`, which may be a mount point. Raises OSError if something stays."""
    root = open_root(folder, 0o700)
    if root is None:
        return
    with closing(root):
        rounds = 0
        while rounds < MAX_CLEAR_ROUNDS:
            moved = False
            for node in walk(folder, owner_bits=0o700, on_leaving=_remove_folder):
                with suppress(OSError):
                    if node.too_deep:
                        _move_to_top(node, root)
                        moved = True
                    elif not node.enter:
                        os.unlink(node.name, dir_fd=node.folder)
            if next(top_level(folder), None) is None:
                return
            rounds += not moved
    raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY), os.fspath(folder))


def _remove_folder(parent: int, name: str) -> None:
    with suppress(OSError):
        os.rmdir(name, dir_fd=parent)


def _move_to_top(node: TreeEntry, root: int) -> None:
    """Moves a deep folder to the top for the next round, so that memory use does not grow with depth."""
    # Moving a folder needs write permission on it.
    if (fd := open_folder(node.folder, node.name, 0o700)) is not None:
        os.close(fd)
    os.rename(node.name, os.urandom(12).hex(), src_dir_fd=node.folder, dst_dir_fd=root)


def open_inside(folder: Path, name: str, *, mounted_at: str) -> BinaryIO | None:
    """Opens a regular file of the tree, through links only if they stay inside."""
    root = None if "\0" in name else open_root(folder)
    if root is None:
        return None
    with closing(root):
        opened = open_resolved(root, name, mounted_at)
    return None if opened is None else os.fdopen(opened[0], "rb")


def top_level(folder: Path) -> Iterator[TreeEntry]:
    return walk(folder, max_depth=1)


def sole_folder(folder: Path) -> str | None:
    """The name of the only top-level entry, if that is a folder."""
    found = list(islice((node for node in top_level(folder) if not is_clutter(node.name)), 2))
    return found[0].name if len(found) == 1 and stat.S_ISDIR(found[0].info.st_mode) else None


def detailed_results(folder: Path) -> str | None:
    """Returns the name of a scorer's HTML page: the usual one, or else the first that is not empty."""
    if _has_content(folder, DETAILED_RESULTS):
        return DETAILED_RESULTS
    first = None
    for node in top_level(folder):
        name = node.name
        is_shown = is_page(name) and not name.startswith(".")
        if is_shown and (first is None or name < first) and _has_content(folder, name):
            first = name
    return first


def is_page(name: str) -> bool:
    return name.lower().endswith((".html", ".htm"))


def _has_content(folder: Path, name: str) -> bool:
    file = open_inside(folder, name, mounted_at=APP_OUTPUT)
    if file is None:
        return False
    with file:
        return bool(file.read(1))
