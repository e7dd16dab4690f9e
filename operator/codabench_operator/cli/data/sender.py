"""The plugin's side of the exchange with `loader.receiver`."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from codabench_operator.cli import transfer
from codabench_operator.cli.bundle import walk
from codabench_operator.cli.errors import CliError
from codabench_operator.protocol import DataFile

BLOCK = 1 << 20


class Offer(NamedTuple):
    """A file or a folder, with the place that it is read from."""

    file: DataFile
    source: Path


def offers(folder: Path, path: str) -> list[Offer]:
    """Reads the folder once, for its checksums."""
    found = list(walk(folder.resolve(), f"{path}/" if path else "", folder.resolve()))
    sizes = {name: source.stat().st_size for name, source in found if not name.endswith("/")}
    if not sizes:
        raise CliError(f"{folder} has no files")
    result, done = [], 0
    with transfer.progress("Checksums", sum(sizes.values())) as advance:
        for name, source in found:
            digest = hashlib.sha256()
            if name in sizes:
                with source.open("rb") as file:
                    while block := file.read(BLOCK):
                        digest.update(block)
                        advance(done := done + len(block))
            result.append(
                Offer({"path": name, "size": sizes.get(name, 0), "sha256": digest.hexdigest()}, source)
            )
    return result


def send(offered: list[Offer], sink: IO[bytes], answers: IO[bytes]) -> int:
    """Sends what the receiver lacks, and returns the number of bytes of that."""
    with suppress(BrokenPipeError):  # The receiver's answer says why it has stopped reading.
        sink.writelines(json.dumps(offer.file).encode() + b"\n" for offer in offered)
        sink.write(b"\n")
        sink.flush()
    held = []
    with transfer.progress("Comparing", sum(offer.file["size"] for offer in offered)) as advance:
        done = 0
        for offer in offered:
            held.append(_answer(answers))
            advance(done := done + offer.file["size"])
    _answer(answers)
    wanted = [(offer, offset) for offer, offset in zip(offered, held, strict=True) if offset is not None]
    total, done = sum(offer.file["size"] - offset for offer, offset in wanted), 0
    with suppress(BrokenPipeError), transfer.progress("Copying", total) as advance:
        for offer, offset in wanted:
            for block in _blocks(offer, offset):
                advance(done := done + sink.write(block))
        sink.flush()
    _answer(answers)
    return total


def _blocks(offer: Offer, offset: int) -> Iterator[bytes]:
    if left := offer.file["size"] - offset:
        with offer.source.open("rb") as file:
            file.seek(offset)
            while left and (block := file.read(min(BLOCK, left))):
                left -= len(block)
                yield block
    if left:
        raise CliError(f"{offer.source} became shorter while it was being copied")


def _answer(answers: IO[bytes]) -> Any:
    line = answers.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    answer = json.loads(line)
    if isinstance(answer, dict):
        raise CliError(answer["error"])
    return answer
