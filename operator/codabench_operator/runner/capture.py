"""Draining a program's stdout or stderr into its log."""

import contextlib
import fcntl
import os
import select
import threading
import time

from codabench_operator.runner.pod_log import PodLog
from codabench_operator.runner.spool import Spool

PIPE_SIZE = 1 << 20
TAIL_BYTES = 16 << 10  # A traceback through a deep library fits in this.
# Waking a reader costs a program more than its write does, so small writes are left to gather for a moment.
GATHER_SECONDS = 0.002
POD_LOG_SECONDS = 0.5


class Capture:
    """Reads one of a program's pipes, in a thread, until it is closed."""

    def __init__(self, pipe: int, spool: Spool, pod_log: PodLog) -> None:
        self._pipe, self._spool, self._pod_log = pipe, spool, pod_log
        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
        self._little = fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ) // 16
        self.tail = b""
        self.disk_full = False
        self._closing = os.eventfd(0)
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Returns once all that the program has written is in its log."""
        os.eventfd_write(self._closing, 1)
        self._thread.join()
        self._pod_log.close(POD_LOG_SECONDS)

    def _drain(self) -> None:
        while self._closing not in select.select([self._pipe, self._closing], [], [])[0]:
            if self._copy() < self._little:
                time.sleep(GATHER_SECONDS)
        self._copy()  # One read empties a pipe.
        try:
            self._spool.close()
        except OSError:
            self.disk_full = True

    def _copy(self) -> int:
        try:
            data = os.read(self._pipe, PIPE_SIZE)
        except BlockingIOError:
            return 0
        self.tail = (self.tail + data[-TAIL_BYTES:])[-TAIL_BYTES:]
        self._pod_log.add(data)
        try:
            self._spool.write(data)
        except (OSError, ValueError):
            self.disk_full = True
        return len(data)
