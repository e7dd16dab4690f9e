"""Opening and creating one name in an open folder, without ever following a link."""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

# Linux takes no longer name.
MAX_NAME_BYTES = 255
# Linux takes paths of 4,096 bytes; the rest is room for a tree's mount point or a link's leading `..`.
MAX_PATH_BYTES = 3700
# Real trees are far shallower. Each level costs one open descriptor while a path is resolved.
MAX_DEPTH = 100
# By default, macOS allows twice as many descriptors.
MAX_OPEN_FOLDERS = 128
# Reads and writes of this size are large enough to hide Python's overhead.
CHUNK_BYTES = 256 * 1024

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# A name that was removed, replaced or locked gives these errors. Any other is a fault of the machine.
_UNAVAILABLE = (
    errno.ENOENT,
    errno.ENOTDIR,
    errno.ELOOP,
    errno.EACCES,
    errno.EPERM,
    errno.ENXIO,
    errno.EAGAIN,
    errno.ESTALE,
    errno.ENAMETOOLONG,
)
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


@contextmanager
def closing(fd: int) -> Iterator[int]:
    try:
        yield fd
    finally:
        os.close(fd)


def look(folder: int, name: str) -> os.stat_result | None:
    """Returns the `lstat` of `name`, or None if it is unavailable."""
    try:
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    except OSError as error:
        if error.errno in _UNAVAILABLE:
            return None
        raise


def _open(folder: int | None, name: str, flags: int, owner_bits: int) -> int | None:
    try:
        try:
            return os.open(name, flags, dir_fd=folder)
        except PermissionError:
            _unlock(folder, name, owner_bits)
            return os.open(name, flags, dir_fd=folder)
    except OSError as error:
        if error.errno in _UNAVAILABLE:
            return None
        raise


def _unlock(folder: int | None, name: str, owner_bits: int) -> None:
    """Undoes a `chmod 000` by a program that shares our uid. A chmod by name would follow a link."""
    with suppress(OSError), closing(os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)) as fd:
        mode = os.fstat(fd).st_mode
        if stat.S_ISREG(mode) or stat.S_ISDIR(mode):
            os.chmod(f"/proc/self/fd/{fd}", stat.S_IMODE(mode) | owner_bits)


def open_folder(parent: int | None, name: str, owner_bits: int = 0o500) -> int | None:
    """Opens a folder. Returns None if `name` is not a real folder that we can read."""
    fd = _open(parent, name, _FOLDER, owner_bits)
    if fd is not None:
        info = os.fstat(fd)
        if info.st_mode & owner_bits != owner_bits and info.st_uid == os.geteuid() != 0:
            with suppress(OSError):
                os.fchmod(fd, stat.S_IMODE(info.st_mode) | owner_bits)
    return fd


def open_root(root: Path, owner_bits: int = 0o500) -> int | None:
    """Opens the top of a tree. The folders above it are trusted, so links among them are followed."""
    return open_folder(None, os.fspath(root), owner_bits)


def open_file(folder: int, name: str) -> tuple[int, os.stat_result] | None:
    """Opens a regular file, or returns None if `name` is not a readable one. A FIFO does not block this."""
    fd = _open(folder, name, _FILE, 0o400)
    if fd is None:
        return None
    info = os.fstat(fd)
    if stat.S_ISREG(info.st_mode):
        return fd, info
    os.close(fd)
    return None


def shared_mode(mode: int) -> int:
    """Returns a mode that is open to any uid, since programs run as any. Only executability is kept."""
    return 0o777 if mode & 0o111 else 0o666


def create_file(folder: int, name: str, mode: int) -> int:
    """Raises FileExistsError if anything has that name, a dangling link included."""
    fd = os.open(name, _NEW_FILE, 0o600, dir_fd=folder)
    try:
        os.fchmod(fd, shared_mode(mode))
    except OSError:
        os.close(fd)
        raise
    return fd


def fits(parts: Sequence[str]) -> bool:
    """Whether a program could open this path."""
    if len(parts) > MAX_DEPTH:
        return False
    # No character takes more than four bytes, so nearly every path passes without being encoded.
    if sum(map(len, parts)) * 4 <= MAX_NAME_BYTES:
        return True
    lengths = [len(os.fsencode(part)) for part in parts]
    return max(lengths) <= MAX_NAME_BYTES and sum(lengths) + len(lengths) <= MAX_PATH_BYTES


class Builder:
    """A creator of a tree's folders. It keeps the latest ones open, because archives return to them."""

    def __init__(self, root: Path) -> None:
        self.root = os.open(root, _FOLDER)
        self.folders_made = 0
        self._open: dict[tuple[str, ...], int] = {}  # The oldest comes first.
        # A mount point may belong to someone else, who has then chosen its mode.
        with suppress(PermissionError):
            os.fchmod(self.root, 0o777)

    def __enter__(self) -> "Builder":
        return self

    def __exit__(self, *_: object) -> None:
        for fd in (self.root, *self._open.values()):
            os.close(fd)

    def folder(self, parts: Sequence[str]) -> int:
        """Creates and opens a folder. The descriptor is valid until the next call.

        Raises NotADirectoryError if a file or a link is in the way.
        """
        if not (path := tuple(parts)):
            return self.root
        if path not in self._open:
            self._open[path] = self._enter(self.folder(path[:-1]), path[-1])
            if len(self._open) > MAX_OPEN_FOLDERS:
                os.close(self._open.pop(next(iter(self._open))))
        return self._open[path]

    def _enter(self, parent: int, name: str) -> int:
        made = False
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=parent)
            made = True
        fd = open_folder(parent, name, 0o700)
        if fd is None:
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
        if made:
            self.folders_made += 1
            os.fchmod(fd, 0o777)
        return fd
