"""Keeping two programs' copies of a shared folder in step, so that no link of one leads the other astray.

If the programs shared the folder itself, one could make a link to a file that only the other has, wait for
the other to follow it, and remove it again. So each has a folder of its own. A file, pipe or socket is
hard-linked into the other folder, so its content is shared at once, and only its name takes a moment. The
folders are polled, since inotify instances are scarce on nodes.
"""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from codabench_operator.notes import Remarks
from codabench_operator.reasons import Note
from codabench_operator.safefs import descriptors
from codabench_operator.safefs.descriptors import MAX_DEPTH, closing, look, open_folder
from codabench_operator.safefs.links import Lost, canonical, resolve
from codabench_operator.safefs.mirror import OUTSIDE

Parts = tuple[str, ...]
MAX_NOTED = 1000
_FOLDER = 0  # An entry is known by its inode's number, except that any two folders are the same.
# A program removed or replaced something while it was being passed on. The next pass sees the outcome.
_RACES = (
    errno.ENOENT,
    errno.EEXIST,
    errno.ENOTEMPTY,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.EACCES,
    errno.ESTALE,
)


class Tree(NamedTuple):
    """One program's copy of a shared folder, with the path at which that program sees it."""

    folder: Path
    mounted_at: str
    own_names: tuple[str, ...] = ()  # These names at its top are not passed on.


class _Side:
    """One of the two copies, with its entries as they were when they were last in step with the other's."""

    def __init__(self, tree: Tree) -> None:
        self.root = os.open(tree.folder, os.O_RDONLY | os.O_DIRECTORY)
        self.mounted_at, self._own_names = tree.mounted_at, tree.own_names
        self.known: dict[Parts, int] = {}

    def scan(self) -> dict[Parts, int]:
        found: dict[Parts, int] = {}
        with self.folder(()) as root:
            _scan(root, (), found)
        return {parts: inode for parts, inode in found.items() if parts[0] not in self._own_names}

    @contextmanager
    def folder(self, parts: Parts) -> Iterator[int]:
        """Opens a folder of the tree, through no link."""
        with ExitStack() as stack:
            folder = self.root
            for name in (".", *parts):
                if (child := open_folder(folder, name, 0o700)) is None:
                    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
                folder = stack.enter_context(closing(child))
            yield folder


def _scan(folder: int, parents: Parts, found: dict[Parts, int]) -> None:
    subfolders = []
    with os.scandir(folder) as entries:
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            found[*parents, entry.name] = _FOLDER if is_folder else entry.inode()
            if is_folder and len(parents) + 1 < MAX_DEPTH:
                subfolders.append(entry.name)
    for name in subfolders:
        if (child := open_folder(folder, name)) is not None:
            with closing(child):
                _scan(child, (*parents, name), found)


@dataclass(frozen=True)
class _Change:
    """An entry that one side has made, replaced or removed."""

    source: _Side
    target: _Side
    parts: Parts
    inode: int | None  # A removal has no inode.

    def order(self) -> tuple[int, ...]:
        """Sorts new entries by age, and then removals with the deepest first.

        A program often marks its work as done with one more file, which must not overtake the others. Times
        are coarse, so the inodes' numbers, which mostly rise, decide between equal ones.
        """
        if self.inode is None:
            return 2, -len(self.parts)
        if self.inode == _FOLDER:
            return 0, len(self.parts)
        with suppress(OSError), self.source.folder(self.parts[:-1]) as folder:
            if info := look(folder, self.parts[-1]):
                return 1, info.st_ctime_ns, -len(self.parts), self.inode
        return (1,)


class Relay:
    """The relay between the two copies of each of several folders, which must all be on one volume."""

    def __init__(self, pairs: Sequence[tuple[Tree, Tree]], scratch: Path) -> None:
        self._pairs = [(_Side(one), _Side(other)) for one, other in pairs]
        self._draft = scratch / "relayed"  # An entry is made here, and then moved to its place in one step.
        self._seen: set[_Change] = set()
        self._left_out = Remarks()
        self._noted: set[Parts] = set()

    def notes(self) -> list[Note]:
        return self._left_out.notes()

    def catch_up(self) -> None:
        """Passes on everything that the programs, which are not running, have changed."""
        self.step()
        self.step()

    def step(self) -> bool:
        """Passes on what the last step saw, with all that is older. Returns whether anything is changing.

        A scan takes time, so it can see a file and miss an older one. The next scan has both.
        """
        changes = sorted(self._changes(), key=_Change.order)
        is_new = not self._seen.issuperset(changes)
        ripe = max((index + 1 for index, it in enumerate(changes) if it in self._seen), default=0)
        self._seen = set(changes)
        for change in changes[:ripe]:
            try:
                self._apply(change)
            except OSError as error:
                if error.errno not in _RACES:
                    raise
        return is_new

    def _changes(self) -> Iterator[_Change]:
        for one, other in self._pairs:
            for source, target in ((one, other), (other, one)):
                if (found := source.scan()) != source.known:
                    for parts, inode in found.items() - source.known.items():
                        yield _Change(source, target, parts, inode)
                    for parts in source.known.keys() - found.keys():
                        yield _Change(source, target, parts, None)

    def _apply(self, change: _Change) -> None:
        source, target, parts = change.source, change.target, change.parts
        if change.inode is None:
            source.known.pop(parts, None)
            _remove(target, parts)
        elif change.inode == _FOLDER:
            if target.known.get(parts, _FOLDER) != _FOLDER:
                _remove(target, parts)
            _make_folders(change, parts)
        elif self._draft_entry(change):
            _make_folders(change, parts[:-1])
            if target.known.get(parts) == _FOLDER:
                _remove(target, parts)
            inode = self._draft.lstat().st_ino
            with target.folder(parts[:-1]) as folder:
                os.rename(self._draft, parts[-1], dst_dir_fd=folder)
            source.known[parts], target.known[parts] = change.inode, inode

    def _draft_entry(self, change: _Change) -> bool:
        """Makes the other side's entry. It goes by a descriptor, since the name may be replaced meanwhile."""
        source, parts = change.source, change.parts
        self._draft.unlink(missing_ok=True)
        with source.folder(parts[:-1]) as folder:
            entry = os.open(parts[-1], os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
        with closing(entry):
            mode = os.fstat(entry).st_mode
            if stat.S_ISREG(mode) or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
                # Only with a descriptor of a folder does Python make the call that follows this link.
                os.link(f"/proc/self/fd/{entry}", self._draft, src_dir_fd=source.root, follow_symlinks=True)
                return True
        if not stat.S_ISLNK(mode):
            return False
        destination = resolve(source.root, "/".join(parts), source.mounted_at)
        if destination is Lost.OUTSIDE and parts not in self._noted and len(self._noted) < MAX_NOTED:
            self._noted.add(parts)
            self._left_out.add(OUTSIDE, "/".join(parts))
        if isinstance(destination, Lost) or not descriptors.fits(destination):
            return False
        os.symlink(canonical(parts[:-1], destination), self._draft)
        return True


def _make_folders(change: _Change, parts: Parts) -> None:
    """Makes a folder and those above it, which the other program may have removed meanwhile."""
    for depth in range(1, len(parts) + 1):
        if change.target.known.get(parts[:depth]) != _FOLDER:
            with change.target.folder(parts[: depth - 1]) as folder, suppress(FileExistsError):
                os.mkdir(parts[depth - 1], dir_fd=folder)
        change.source.known[parts[:depth]] = change.target.known[parts[:depth]] = _FOLDER


def _remove(side: _Side, parts: Parts) -> None:
    """Removes an entry, unless its own program has since put another in its place or added to it."""
    inode = side.known.pop(parts, None)
    with side.folder(parts[:-1]) as folder:
        if inode == _FOLDER:
            os.rmdir(parts[-1], dir_fd=folder)
        elif (info := look(folder, parts[-1])) and info.st_ino == inode:
            os.unlink(parts[-1], dir_fd=folder)
