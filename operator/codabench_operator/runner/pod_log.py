"""The copy of a program's output in the pod's own log, for `kubectl logs`."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress

# The kubelet keeps only 10 MiB of a log. The runtime adds a header to each line, at the node's expense.
MAX_BYTES, MAX_LINES = 4 << 20, 10_000
CUT = b"\n[... the rest is in `kubectl codabench logs` ...]\n"


class PodLog:
    """Copies the start of one stream from a thread of its own, since the runtime may be slow to read it."""

    def __init__(self, descriptor: int, is_allowed: Callable[[], bool]) -> None:
        self._descriptor, self._is_allowed = descriptor, is_allowed
        self._bytes_left, self._lines_left = MAX_BYTES, MAX_LINES
        self._is_cut = False
        self._blocks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write_blocks, daemon=True)
        self._thread.start()

    def add(self, data: bytes) -> None:
        if self._is_cut or not data:
            return
        kept = data[: self._bytes_left]
        if kept.count(b"\n") > self._lines_left:
            kept = b"\n".join(kept.split(b"\n", self._lines_left)[:-1])
        self._bytes_left -= len(kept)
        self._lines_left -= kept.count(b"\n")
        self._is_cut = len(kept) < len(data)
        self._blocks.put(kept + CUT if self._is_cut else kept)

    def close(self, seconds: float) -> None:
        """Waits at most this long for the rest to be written."""
        self._blocks.put(b"")
        self._thread.join(seconds)

    def _write_blocks(self) -> None:
        with suppress(OSError), open(self._descriptor, "wb", closefd=False) as log:
            while (block := self._blocks.get()) and self._is_allowed():
                log.write(block)
                log.flush()
