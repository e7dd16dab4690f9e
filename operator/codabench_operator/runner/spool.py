"""Size-limited log files in the workspace."""

import shutil
from pathlib import Path
from typing import BinaryIO

_TAIL = ".from-"


class Spool:
    """A log writer that keeps the start and the end of a stream, within `limit` bytes.

    The start goes to `path`. The rest goes to segment files, of which only the last two are kept.
    """

    def __init__(self, path: Path, limit: int) -> None:
        self._path = path
        self._segment = max(limit // 8, 1)
        self._boundary = limit - 2 * self._segment
        self._tail: list[Path] = []
        self._file: BinaryIO = path.open("ab")
        self.written = 0

    def write(self, data: bytes) -> None:
        while data:
            if self.written == self._boundary:
                self._next_segment()
            room = self._boundary - self.written
            self._file.write(data[:room])
            self._file.flush()
            self.written += min(room, len(data))
            data = data[room:]

    def close(self) -> None:
        self._file.close()
        seal(self._path)

    def _next_segment(self) -> None:
        self._file.close()
        self._tail.append(self._path.with_name(f"{self._path.name}{_TAIL}{self.written}"))
        if len(self._tail) > 2:
            self._tail.pop(0).unlink()
        self._file = self._tail[-1].open("wb")
        self._boundary += self._segment


def is_log(path: Path) -> bool:
    return _TAIL not in path.name


def seal(path: Path) -> None:
    """Appends the kept segments to the log. It needs only the files, so it also works after a runner died."""
    segments = {
        int(part.name.rpartition(_TAIL)[2]): part for part in path.parent.glob(f"{path.name}{_TAIL}*")
    }
    if not segments:
        return
    with path.open("ab") as log:
        cut = min(segments) - log.tell()
        if cut > 0:
            log.write(f"\n[... this log was too long: {cut} bytes were cut here ...]\n".encode())
        for offset in sorted(segments):
            with segments[offset].open("rb") as segment:
                shutil.copyfileobj(segment, log)
            log.flush()
            segments[offset].unlink()
