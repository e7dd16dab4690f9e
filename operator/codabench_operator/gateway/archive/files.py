"""Reading and measuring the files of an archive or an unpacked backup."""

import asyncio
import os
from collections.abc import AsyncIterator
from pathlib import Path

from pydantic import ValidationError

from codabench_operator.admin_api.history import Removal
from codabench_operator.api.submission import Submission
from codabench_operator.protocol import RECORD, REMOVED

BLOCK = 1 << 18


def run_folders(root: Path) -> list[Path]:
    """Lists every run's folder, even one that has lost its record."""
    return sorted(root.glob("submissions/*/*"))


def file_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def folder_size(top: Path) -> tuple[int, int]:
    """Returns the bytes below a folder, and how many of them count towards the output quota."""
    used = outputs = 0
    for folder, subfolders, names in os.walk(top):
        if folder == str(top) and "incoming" in subfolders:
            subfolders.remove("incoming")
        size = sum(file_size(Path(folder, name)) for name in names)
        used += size
        if os.path.basename(folder) in ("stored", "fetched", "outputs"):
            outputs += size
    return used, outputs


async def read_blocks(path: Path, size: int) -> AsyncIterator[bytes]:
    """Yields the file's first `size` bytes, even if it has grown since it was measured."""
    if size:
        with path.open("rb") as file:
            while size and (block := await asyncio.to_thread(file.read, min(BLOCK, size))):
                size -= len(block)
                yield block


def read_submission(run: Path) -> Submission:
    return Submission.model_validate_json((run / RECORD).read_bytes())


def read_removal(run: Path) -> Removal:
    """A file that a power failure has emptied counts as none, so the removal can be done again."""
    try:
        return Removal.model_validate_json((run / REMOVED).read_bytes())
    except (FileNotFoundError, ValidationError):
        return Removal()


def sync(*paths: Path) -> None:
    """Puts files, or the entries of folders, on disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
