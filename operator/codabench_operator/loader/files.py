"""Listing and removing the files below a folder of the claim."""

import os
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

PARTIAL = ".codabench-partial"  # A file stays in this folder of the claim until its checksum is right.
_NOT_DATA = (PARTIAL, "lost+found")  # The claim's root may have these.


def listing(root: Path, path: str) -> Iterator[tuple[str, int]]:
    """Yields the path and size of each file at or below `path`, and of each empty folder with a slash."""
    top = root / path
    if top.is_symlink() or not top.is_dir():
        if os.path.lexists(top):
            yield path, top.lstat().st_size
        return
    names = sorted(name for name in os.listdir(top) if path or name not in _NOT_DATA)
    if path and not names:
        yield f"{path}/", 0
    for name in names:
        yield from listing(root, f"{path}/{name}" if path else name)


def remove(root: Path, path: str, kept: Container[str]) -> None:
    """Removes an entry of `listing`, and then each folder above it that is empty and not in `kept`."""
    target = root / path
    if path.endswith("/"):
        target.rmdir()
    else:
        target.unlink()
    with suppress(OSError):  # The first folder that has other entries ends the loop.
        for folder in target.relative_to(root).parents[:-1]:
            if f"{folder}/" in kept:
                return
            (root / folder).rmdir()
