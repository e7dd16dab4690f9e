"""Receives files from `data put`. It is run with `kubectl exec`, so no file's name reaches a pod log.

The plugin sends a `DataFile` on each line, and then an empty line. For each of them the receiver answers with
a line that has the number of bytes that it already holds, or null if it needs nothing. After `"ready"`, the
plugin sends the missing bytes of each file in turn. The last line is `"done"`, and any line may instead be an
object with an `error`.
"""

import fcntl
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from codabench_operator.protocol import LOADED_CLAIM, DataFile
from codabench_operator.reasons import quoted, size_text

PARTIAL = ".codabench-partial"  # A file stays in this folder of the claim until its checksum is right.
BLOCK = 1 << 20


class Refusal(Exception):
    """An error that the plugin shows to its user."""


@contextmanager
def lock(root: Path) -> Iterator[None]:
    descriptor = os.open(root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal("another `data put` is filling this claim") from None
        yield
    finally:
        os.close(descriptor)


def receive(root: Path, source: IO[bytes], answers: IO[str]) -> None:
    def answer(value: object) -> None:
        print(json.dumps(value), file=answers, flush=True)

    files: list[DataFile] = [json.loads(line) for line in iter(lambda: source.readline().strip(), b"")]
    try:
        with lock(root):
            held = []
            for file in files:
                held.append(_bytes_held(root, file))
                answer(held[-1])
            wanted = [(file, offset) for file, offset in zip(files, held, strict=True) if offset is not None]
            needed, free = sum(file["size"] - offset for file, offset in wanted), shutil.disk_usage(root).free
            if needed > free:
                raise Refusal(
                    f"the claim has {size_text(free)} free, and {size_text(needed)} more are to come"
                )
            answer("ready")
            for file, offset in wanted:
                _store(root, file, offset, source)
            shutil.rmtree(root / PARTIAL, ignore_errors=True)
            os.sync()
        answer("done")
    except Refusal as error:
        answer({"error": str(error)})
    except OSError as error:
        answer({"error": f"the claim refused {quoted(str(error.filename or 'a write'))}: {error.strerror}"})


def _bytes_held(root: Path, file: DataFile) -> int | None:
    target, is_folder = root / file["path"], file["path"].endswith("/")
    if target.exists() and target.is_dir() != is_folder:
        raise Refusal(f"{quoted(file['path'])} is a file on one side and a folder on the other")
    if is_folder:
        return None if target.exists() else 0
    if target.exists() and target.stat().st_size == file["size"] and _sha256(target) == file["sha256"]:
        return None
    with suppress(FileNotFoundError):
        return min(_partial(root, file).stat().st_size, file["size"])
    return 0


def _store(root: Path, file: DataFile, offset: int, source: IO[bytes]) -> None:
    target, partial = root / file["path"], _partial(root, file)
    if file["path"].endswith("/"):
        return target.mkdir(parents=True, exist_ok=True)
    partial.parent.mkdir(exist_ok=True)
    with partial.open("ab") as sink:
        left = file["size"] - sink.truncate(offset)
        while left and (block := source.read(min(BLOCK, left))):
            left -= sink.write(block)
    if left:
        raise Refusal("the connection broke")
    if _sha256(partial) != file["sha256"]:
        partial.unlink()
        raise Refusal(f"{quoted(file['path'])} arrived with another checksum. It may have changed meanwhile")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial.replace(target)


def _partial(root: Path, file: DataFile) -> Path:
    """The name depends on the content, so a file that has changed since is not continued."""
    return root / PARTIAL / hashlib.sha256(f"{file['sha256']} {file['path']}".encode()).hexdigest()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def main() -> None:
    os.umask(0o022)  # Programs read the files as whichever user their image has.
    receive(Path(LOADED_CLAIM), sys.stdin.buffer, sys.stdout)
