"""A stretch of a log as text. The browser holds only such stretches, however long the log is."""

import codecs
import re
from collections.abc import Iterable
from typing import NamedTuple

from codabench_operator.views import escapes

SIZE = 128 << 10


class Window(NamedTuple):
    """The text of the bytes from `start` up to `end`."""

    text: str
    start: int
    end: int


def window(data: bytes, start: int, *, is_last: bool) -> Window:
    """Decodes bytes that were read at `start`. A character that the end cuts is left to the next window."""
    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
    text = decoder.decode(data, final=is_last)
    end = start + len(data) - len(decoder.getstate()[0])
    # A progress bar overwrites its line. A reviewer must see all that it wrote.
    return Window(escapes.plain(re.sub("\r\n?", "\n", text)), start, end)


def find(chunks: Iterable[bytes], wanted: bytes, start: int) -> int | None:
    """Returns the offset of the first match in chunks that begin at `start`, ignoring ASCII case."""
    held = b""
    for chunk in chunks:
        held += chunk.lower()
        if (index := held.find(wanted.lower())) >= 0:
            return start + index
        dropped = max(len(held) - len(wanted) + 1, 0)
        held = held[dropped:]
        start = start + dropped
    return None
