"""Symlink resolution inside a tree, one name at a time, so that the kernel never follows a link for us."""

import os
import stat
from collections.abc import Sequence
from enum import Enum, auto

from codabench_operator.safefs.descriptors import MAX_DEPTH, closing, look, open_file, open_folder

# Linux has the same limit.
MAX_LINK_HOPS = 40
# One link that is padded with `a/../` could otherwise cause endless work.
MAX_STEPS = 4 * MAX_DEPTH
# No link can name the mount point of an unmounted tree, so every absolute link in it leads outside.
NOWHERE = "/\0"


class Lost(Enum):
    """The reason why a path did not resolve. TANGLED covers loops, unreadable links and too many steps."""

    OUTSIDE = auto()
    MISSING = auto()
    TANGLED = auto()


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def resolve(root: int, path: str, mounted_at: str) -> list[str] | Lost:
    """Returns the link-free path below `root` that a program reaches if it sees the tree at `mounted_at`."""
    mount = _names(mounted_at)
    ahead = _names(path)[::-1]
    parts: list[str] = []
    fds = [root]
    # From the levels above the tree, only the mount point's own path leads back in.
    above = len(mount) if path.startswith("/") else 0
    hops = 0
    try:
        for _ in range(MAX_STEPS):
            if not ahead:
                return Lost.OUTSIDE if above else parts
            name = ahead.pop()
            if name == ".." and parts:
                parts.pop()
                os.close(fds.pop())
            elif name == "..":
                above = min(above + 1, len(mount))
            elif above:
                if name != mount[-above]:
                    return Lost.OUTSIDE
                above -= 1
            elif (info := look(fds[-1], name)) is None:
                return Lost.MISSING
            elif stat.S_ISLNK(info.st_mode):
                hops += 1
                if hops > MAX_LINK_HOPS or (text := _read_link(fds[-1], name)) is None:
                    return Lost.TANGLED
                ahead += _names(text)[::-1]
                if text.startswith("/"):
                    above = len(mount)
                    parts.clear()
                    while len(fds) > 1:
                        os.close(fds.pop())
            elif not ahead and (stat.S_ISREG(info.st_mode) or stat.S_ISDIR(info.st_mode)):
                return [*parts, name]
            elif len(parts) + 1 >= MAX_DEPTH:
                return Lost.TANGLED
            elif (fd := open_folder(fds[-1], name)) is None:
                return Lost.MISSING
            else:
                parts.append(name)
                fds.append(fd)
        return Lost.TANGLED
    finally:
        for opened in fds[1:]:
            os.close(opened)


def _read_link(folder: int, name: str) -> str | None:
    try:
        return os.readlink(name, dir_fd=folder)
    except OSError:
        return None


def shared_depth(one: Sequence[str], other: Sequence[str]) -> int:
    """How many leading names two paths have in common."""
    shorter = min(len(one), len(other))
    return next((depth for depth in range(shorter) if one[depth] != other[depth]), shorter)


def canonical(parents: Sequence[str], destination: Sequence[str]) -> str:
    """Returns the target text for a link in the folder `parents`, with `..` at its start only.

    Such a link climbs through real folders, no higher than the top, and then only descends. If every link in
    a tree has this form, none leads out, whichever of the names on its way are later taken by other links.
    """
    common = shared_depth(parents, destination)
    return "/".join([".."] * (len(parents) - common) + list(destination[common:])) or "."


def open_resolved(root: int, path: str, mounted_at: str) -> tuple[int, os.stat_result] | None:
    """Opens the regular file that `path` leads to, if the path stays inside the tree."""
    parts = resolve(root, path, mounted_at)
    if isinstance(parts, Lost) or not parts:
        return None
    folder = os.dup(root)
    for name in parts[:-1]:
        with closing(folder):
            child = open_folder(folder, name)
        if child is None:
            return None
        folder = child
    with closing(folder):
        return open_file(folder, parts[-1])
