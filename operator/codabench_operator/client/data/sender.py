"""The plugin's side of the exchange with `loader.receiver`."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from codabench_operator.bundle.zips import walk
from codabench_operator.errors import CliError
from codabench_operator.protocol import DataFile, DataRequest

BLOCK = 1 << 20
# A bar takes its label and its total, and yields a function to call with the number of bytes done.
ProgressBar = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


class Offer(NamedTuple):
    """A file or a folder, with the place that it is read from."""

    file: DataFile
    source: Path


def offers(folder: Path, path: str, bar: ProgressBar) -> list[Offer]:
    """Reads the folder once, for its checksums."""
    found = list(walk(folder.resolve(), f"{path}/" if path else "", folder.resolve()))
    sizes = {name: source.stat().st_size for name, source in found if not name.endswith("/")}
    if not sizes:
        raise CliError(f"{folder} has no files")
    result = []
    done = 0
    with bar("Checksums", sum(sizes.values())) as advance:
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


class Exchange:
    """One exchange with the receiver, which begins by comparing the offered files with the claim's."""

    def __init__(
        self,
        request: DataRequest,
        offered: Sequence[Offer],
        sink: IO[bytes],
        answers: IO[bytes],
        *,
        bar: ProgressBar,
    ) -> None:
        self._bar = bar
        self._sink, self._answers = sink, answers
        with suppress(BrokenPipeError):  # The receiver's answer says why it has stopped reading.
            sink.writelines(json.dumps(it).encode() + b"\n" for it in (request, *(it.file for it in offered)))
            sink.write(b"\n")
            sink.flush()
        self.wanted: list[tuple[Offer, int]] = []  # Each file comes with the bytes that the claim has of it.
        with bar("Comparing", sum(offer.file["size"] for offer in offered)) as advance:
            done = 0
            for offer in offered:
                if (offset := _answer(answers)) is not None:
                    self.wanted.append((offer, offset))
                advance(done := done + offer.file["size"])
        self.extra: dict[str, int] = {}  # The entries that only the claim has come with their sizes.
        while isinstance(answer := _answer(answers), list):
            self.extra[answer[0]] = answer[1]
        self.free: int = answer

    @property
    def missing_bytes(self) -> int:
        return sum(offer.file["size"] - offset for offer, offset in self.wanted)

    def change(self, *, delete: bool) -> None:
        """Sends what the claim lacks, after it has deleted what only it has, if asked to."""
        with suppress(BrokenPipeError), self._bar("Copying", self.missing_bytes) as advance:
            self._sink.write(b'"delete"\n' if delete else b'"keep"\n')
            done = 0
            for offer, offset in self.wanted:
                for block in _blocks(offer, offset):
                    advance(done := done + self._sink.write(block))
            self._sink.flush()
        _answer(self._answers)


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
