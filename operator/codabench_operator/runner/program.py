"""Starting, stopping and capturing the output of a program that runs in another container of the pod."""

import contextlib
import fcntl
import os
import select
import shlex
import threading
import time
from pathlib import Path

from codabench_operator.formats import last_words
from codabench_operator.protocol import CONTROL, PIPES, STREAMS, TITLES, ProgramRunBody, Role, log_name
from codabench_operator.runner.spool import Spool

PIPE_SIZE = 1 << 20
MIRROR_LIMIT = 4 << 20  # Each stream may mirror this much. The kubelet keeps only 10 MiB of a log.
TAIL_BYTES = 16 << 10  # A traceback through a deep library fits in this.


def stop(control: Path) -> None:
    """Tells the shim to kill the program, or to exit if it has not started one."""
    (control / "stop").touch()
    _wake(control)


def _wake(control: Path) -> None:
    with contextlib.suppress(OSError):  # The FIFO has no reader before the shim starts or after it ends.
        descriptor = _open_pipe(control, "wake", os.O_WRONLY | os.O_NONBLOCK)
        os.write(descriptor, b"\n")
        os.close(descriptor)


def _open_pipe(control: Path, name: str, flags: int) -> int:
    """Opens a FIFO. In a sandbox its folder is writable, so a program could put a link in its place."""
    return os.open(control / PIPES / name, flags | os.O_NOFOLLOW)


class Program:
    """A handle on one program. It talks to the program's shim (`shim.sh`) through files and FIFOs."""

    def __init__(self, role: Role, time_limit: int, changed: threading.Event, *, mirror: bool) -> None:
        self.role = role
        self.time_limit = time_limit
        self.mirror = mirror  # Whether its output is copied to the pod's log.
        self.control = Path(CONTROL, role)
        self.started: float | None = None
        self.ended: float | None = None
        self.exit_code: int | None = None
        self.stopped = self.unstartable = self.out_of_memory = self.disk_full = False
        self._changed = changed
        self._tails = {1: b"", 2: b""}  # The keys are the descriptors of stdout and stderr.
        self._partial_event = self._first_event = b""
        self._key = os.urandom(16).hex().encode()
        self._abandoned = threading.Event()
        self._events = _open_pipe(self.control, "events", os.O_RDONLY | os.O_NONBLOCK)
        self._capture_thread: threading.Thread | None = None

    def ready(self, timeout: float | None) -> bool:
        """Whether the shim is waiting for its command."""
        if not self._first_event and select.select([self._events], [], [], timeout)[0]:
            self._first_event = os.read(self._events, 64) or b"gone"
        return bool(self._first_event)

    @property
    def exposes_pod_log(self) -> bool:
        """Whether a program could write to the pod's log. The shim reports it before any program runs."""
        return self._first_event.startswith(b"exposed")

    def start(
        self, words: list[str], logs: Path, *, log_limit: int, interpreter: str = "", may_fail: bool = False
    ) -> None:
        """Starts the program.

        It cannot start unless `interpreter`, if given, is on the PATH. With `may_fail`, an exit code that the
        runner has recorded does not fail the container.
        """
        streams = {}
        for number, stream in enumerate(STREAMS, 1):
            # The FIFO is opened for writing too, so it never gives EOF. The shim's exit event ends it.
            descriptor = _open_pipe(self.control, stream, os.O_RDWR | os.O_NONBLOCK)
            with contextlib.suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
            streams[descriptor] = number, Spool(logs / log_name(self.role, stream), log_limit)
        draft = self.control / "draft"
        lines = [
            f"set -- {shlex.join(words)}",
            f"_shim_interpreter={shlex.quote(interpreter)}",
            f"_shim_may_fail={'1' if may_fail else ''}",
        ]
        draft.write_bytes(os.fsencode("\n".join([*lines, ""])))
        # The descriptor stays open, as a FIFO loses its contents when its last one is closed.
        os.write(_open_pipe(self.control, "key", os.O_RDWR), self._key + b"\n")
        self.started = time.monotonic()
        draft.rename(self.control / "command")
        _wake(self.control)
        self._capture_thread = threading.Thread(target=self._capture, args=(streams,), daemon=True)
        self._capture_thread.start()

    @property
    def running(self) -> bool:
        return self.started is not None and self.ended is None

    @property
    def seconds(self) -> float:
        if not self.started:
            return 0
        return (self.ended or time.monotonic()) - self.started

    def stop(self) -> None:
        """Stops the program and the capture. If the program survives, the controller deals with it."""
        self.stopped = self.stopped or self.running
        stop(self.control)
        if self._capture_thread:
            self._capture_thread.join(1)
            self._abandoned.set()
            self._capture_thread.join()

    @property
    def last_words(self) -> last_words.LastWords:
        return last_words.read(*(tail.decode(errors="replace") for tail in self._tails.values()))

    @property
    def output_tail(self) -> str:
        """The end of its standard output, and then that of its standard error."""
        return b"\n".join(self._tails.values()).decode(errors="replace")

    def summary(self) -> ProgramRunBody:
        failed = not self.stopped and self.exit_code != 0
        return {
            "exitCode": None if self.stopped else self.exit_code,
            "seconds": round(self.seconds, 3),
            "stopped": self.stopped,
            "outOfMemory": self.out_of_memory,
            "lastWords": self.last_words.sentence(TITLES[self.role]) if failed else "",
        }

    def _capture(self, streams: dict[int, tuple[int, Spool]]) -> None:
        finished = False
        while not finished and not self._abandoned.is_set():
            for descriptor in select.select([self._events, *streams], [], [], 0.5)[0]:
                if descriptor == self._events:
                    finished = self._read_events()
                else:
                    self._copy(descriptor, *streams[descriptor])
        ended = time.monotonic()
        for descriptor, (number, spool) in streams.items():
            self._copy(descriptor, number, spool)  # One read empties a pipe.
            try:
                spool.close()
            except OSError:
                self.disk_full = True
        self.ended = ended
        self._changed.set()

    def _read_events(self) -> bool:
        """Reads the shim's events, and returns whether the program has ended."""
        try:
            data = os.read(self._events, 4096)
        except BlockingIOError:
            return False
        *lines, self._partial_event = (self._partial_event[-64:] + data).split(b"\n")
        for line in lines:
            if line == b"unstartable " + self._key:
                self.unstartable = True
            elif line == b"oom":
                self.out_of_memory = True
            elif line.startswith(b"exit ") and line[5:].isdigit() and len(line) <= 8:
                self.exit_code = int(line[5:]) % 256
                (self.control / f"recorded-{self.exit_code}").touch()
                return True
        return not data

    def _copy(self, descriptor: int, number: int, spool: Spool) -> None:
        try:
            data = os.read(descriptor, PIPE_SIZE)
        except BlockingIOError:
            return
        self._tails[number] = (self._tails[number] + data[-TAIL_BYTES:])[-TAIL_BYTES:]
        room = MIRROR_LIMIT - spool.written
        if self.mirror and room > 0:
            rest = b"\n[... the rest is in `kubectl codabench logs` ...]\n" if len(data) >= room else b""
            with open(number, "wb", closefd=False) as pod_log:
                pod_log.write(data[:room] + rest)
        try:
            spool.write(data)
        except (OSError, ValueError):
            self.disk_full = True
