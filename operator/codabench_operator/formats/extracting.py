"""Writing zip entries to open files, the large ones side by side."""

import os
from collections import deque
from typing import TYPE_CHECKING

from codabench_operator.formats.handles import write_all
from codabench_operator.formats.zipdata import DEFLATE, STORED, contents
from codabench_operator.formats.zipindex import Entry

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

# Below this size, handing an entry to a thread costs more than zlib's release of the interpreter gains.
THREADED_BYTES = 128 * 1024
# Each thread holds about 1 MB of buffers, and the disk is the limit beyond this many.
MAX_THREADS = 4


class Extractor:
    """Leaving the `with` block waits for all entries, and raises the error of any that failed."""

    def __init__(self, archive: int) -> None:
        self._archive = archive
        self._pool: ThreadPoolExecutor | None = None
        self._running: deque[Future[None]] = deque()
        self._abandoned = False

    def __enter__(self) -> "Extractor":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            while self._running and error is None:
                self._running.popleft().result()
        finally:
            self._abandoned = True
            if self._pool:
                self._pool.shutdown()

    def extract(self, entry: Entry, fd: int) -> None:
        """Takes over `fd` and closes it."""
        # The other methods need too much memory to run several at once.
        if entry.size < THREADED_BYTES or entry.method not in (STORED, DEFLATE):
            self._write(entry, fd)
            return
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            # The plugin also unpacks on macOS, which has no affinity.
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else MAX_THREADS
            self._pool = ThreadPoolExecutor(min(MAX_THREADS, cores))
        self._running.append(self._pool.submit(self._write, entry, fd))
        if len(self._running) > 8 * MAX_THREADS:
            self._running.popleft().result()

    def _write(self, entry: Entry, fd: int) -> None:
        try:
            for piece in contents(self._archive, entry):
                if self._abandoned:
                    return
                write_all(fd, piece)
        finally:
            os.close(fd)
