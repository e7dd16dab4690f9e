"""Serves the `data` commands. It is run with `kubectl exec`, so no file's name reaches a pod log.

Each line is JSON, and any answer may instead be an object with an `error`.

1. The plugin sends a `DataRequest`, a `DataFile` for each file that it offers, and an empty line.
2. For each of those, the receiver answers with the bytes that it already holds, or null if it needs nothing.
   It then lists the path and size of each entry that only the claim has, and ends with the free bytes.
3. The plugin says whether to delete those entries, and sends the missing bytes of each file in turn.
4. The receiver answers `"done"`, and keeps the claim locked until the plugin hangs up.
"""

import fcntl
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from codabench_operator.loader import files
from codabench_operator.loader.files import PARTIAL
from codabench_operator.protocol import LOADED_CLAIM, DataFile, DataRequest
from codabench_operator.reasons import quoted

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
            raise Refusal("another `data put` or `data rm` is changing this claim") from None
        yield
    finally:
        os.close(descriptor)


def receive(root: Path, source: IO[bytes], answers: IO[str]) -> None:
    def answer(value: object) -> None:
        print(json.dumps(value), file=answers, flush=True)

    request: DataRequest = json.loads(source.readline())
    offered: list[DataFile] = [json.loads(line) for line in iter(lambda: source.readline().strip(), b"")]
    try:
        with lock(root) if request["changes"] else nullcontext():
            _serve(root, request["path"], offered, source, answer)
    except Refusal as error:
        answer({"error": str(error)})
    except OSError as error:
        answer({"error": f"the claim refused {quoted(str(error.filename or 'a write'))}: {error.strerror}"})


def _serve(
    root: Path, path: str, offered: list[DataFile], source: IO[bytes], answer: Callable[[object], None]
) -> None:
    held = []
    for file in offered:
        held.append(_bytes_held(root, file))
        answer(held[-1])
    # Programs may have the folder itself mounted, so it stays for as long as it is to have files.
    kept = {file["path"] for file in offered} | ({f"{path}/"} if offered else set())
    extra = [entry for entry in files.listing(root, path) if entry[0] not in kept]
    for entry in extra:
        answer(entry)
    answer(shutil.disk_usage(root).free)

    if not (order := source.readline()):
        return
    if json.loads(order) == "delete":
        for name, _ in extra:
            files.remove(root, name, kept)
    for file, offset in zip(offered, held, strict=True):
        if offset is not None:
            _store(root, file, offset, source)
    shutil.rmtree(root / PARTIAL, ignore_errors=True)
    os.sync()
    answer("done")
    source.readline()


def _bytes_held(root: Path, file: DataFile) -> int | None:
    target = root / file["path"]
    is_folder = file["path"].endswith("/")
    if target.exists() and target.is_dir() != is_folder:
        raise Refusal(f"{quoted(file['path'])} is a file on one side and a folder on the other: `data rm` it")
    if is_folder:
        return None if target.exists() else 0
    if target.exists() and target.stat().st_size == file["size"] and _sha256(target) == file["sha256"]:
        return None
    with suppress(FileNotFoundError):
        return min(_partial(root, file).stat().st_size, file["size"])
    return 0


def _store(root: Path, file: DataFile, offset: int, source: IO[bytes]) -> None:
    target = root / file["path"]
    partial = _partial(root, file)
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
