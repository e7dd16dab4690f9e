"""Starting, watching and stopping a program that runs in another container of the pod."""

import contextlib
import os
import select
import shlex
import socket
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from codabench_operator.formats import last_words
from codabench_operator.protocol import (
    CONTROL,
    PIPES,
    STREAMS,
    TITLES,
    Figures,
    ProgramPlan,
    ProgramRunBody,
    log_name,
)
from codabench_operator.runner.capture import Capture
from codabench_operator.runner.meter import Meter
from codabench_operator.runner.pod_log import PodLog
from codabench_operator.runner.spool import Spool

MAILBOX = "counters"  # The shim sends the container's counters to the socket of this name.
SAMPLE_SECONDS = 0.1
SHORTEST_PAUSE = 0.002


def open_mailbox(control: Path) -> socket.socket:
    """Lets the shim send its counters. Doing so early keeps that out of the time until the program starts."""
    mailbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    mailbox.bind(str(control / MAILBOX))
    _wake(control)
    return mailbox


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


@dataclass
class ShimCommand:
    """What a shim is told to run."""

    words: list[str]
    interpreter: str = ""  # If one is given, the program cannot start unless it is on the PATH.
    may_fail: bool = False  # An exit code that the runner has recorded then does not fail the container.
    variables: dict[str, str] = field(default_factory=dict)
    search_first: dict[str, str] = field(
        default_factory=dict
    )  # Each folder goes in front of that variable's.
    unset: list[str] = field(default_factory=list)

    def script(self, threads: int | None) -> bytes:
        lines = [
            f"set -- {shlex.join(self.words)}",
            f"_shim_interpreter={shlex.quote(self.interpreter)}",
            f"_shim_may_fail={'1' if self.may_fail else ''}",
            f"_shim_threads={threads or ''}",
            *(f"export {name}={shlex.quote(value)}" for name, value in self.variables.items()),
            *(
                f'export {name}={shlex.quote(it)}"${{{name}:+:${name}}}"'
                for name, it in self.search_first.items()
            ),
            *(f"unset {name}" for name in self.unset),
        ]
        return os.fsencode("\n".join([*lines, ""]))


class Program:
    """A handle on one program. It talks to the program's shim (`shim.sh`) through files and FIFOs."""

    def __init__(
        self, plan: ProgramPlan, mailbox: socket.socket, changed: threading.Event, *, mirror: bool
    ) -> None:
        self.role = plan["role"]
        self.time_limit = plan["time_limit"]
        self.mirror = mirror  # Whether its output is copied to the pod's log.
        self.control = Path(CONTROL, self.role)
        self.started: float | None = None
        self.ended: float | None = None
        self.running = False  # It counts as running until its output is in the logs.
        self.exit_code: int | None = None
        self.stopped = self.unstartable = False
        self.plan = plan
        self._mailbox, self._changed = mailbox, changed
        self._meter: Meter | None = None
        self._captures: list[Capture] = []
        self._partial_event = self._first_event = b""
        self._key = os.urandom(16).hex().encode()
        self._abandoned = threading.Event()
        self._events = _open_pipe(self.control, "events", os.O_RDONLY | os.O_NONBLOCK)
        self._watcher: threading.Thread | None = None

    def ready(self, timeout: float | None) -> bool:
        """Whether the shim is waiting for its command."""
        if not self._first_event and select.select([self._events], [], [], timeout)[0]:
            self._first_event = os.read(self._events, 64) or b"gone"
        return bool(self._first_event)

    @property
    def exposes_pod_log(self) -> bool:
        """Whether a program could write to the pod's log. The shim reports it before any program runs."""
        return self._first_event.startswith(b"exposed")

    def start(self, command: ShimCommand, logs: Path, *, log_limit: int) -> None:
        for descriptor, stream in enumerate(STREAMS, 1):
            # The FIFO is opened for writing too, so it never gives EOF.
            pipe = _open_pipe(self.control, stream, os.O_RDWR | os.O_NONBLOCK)
            spool = Spool(logs / log_name(self.role, stream), log_limit)
            self._captures.append(Capture(pipe, spool, PodLog(descriptor, lambda: self.mirror)))
        draft = self.control / "draft"
        draft.write_bytes(command.script(self.plan["threads"]))
        # The descriptor stays open, as a FIFO loses its contents when its last one is closed.
        os.write(_open_pipe(self.control, "key", os.O_RDWR), self._key + b"\n")
        with self._mailbox:  # Once it is closed, no program can send counters of its own.
            self._meter = Meter.receive(self._mailbox, self.plan["cpu_limit"])
        self.started, self.running = time.monotonic(), True
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        draft.rename(self.control / "command")
        _wake(self.control)

    @property
    def seconds(self) -> float:
        if not self.started:
            return 0
        return (self.ended or time.monotonic()) - self.started

    @property
    def tasks(self) -> int:
        """The number of processes and threads in its container."""
        return self._meter.tally.last.tasks if self._meter else 0

    @property
    def out_of_memory(self) -> bool:
        return self._meter is not None and self._meter.tally.out_of_memory

    @property
    def disk_full(self) -> bool:
        return any(capture.disk_full for capture in self._captures)

    def stop(self) -> None:
        """Stops the program and the capture. If the program survives, the controller deals with it."""
        self.stopped = self.stopped or (self.running and not self.ended)
        stop(self.control)
        if self._watcher:
            self._watcher.join(1)
            self._abandoned.set()
            self._watcher.join()

    @property
    def last_words(self) -> last_words.LastWords:
        stdout, stderr = (capture.tail.decode(errors="replace") for capture in self._captures)
        return last_words.read(stdout, stderr)

    @property
    def output_tail(self) -> str:
        """The end of its standard output, and then that of its standard error."""
        return b"\n".join(capture.tail for capture in self._captures).decode(errors="replace")

    def figures(self) -> Figures:
        tally = self._meter.tally if self._meter else None
        return {
            "seconds": round(self.seconds, 3),
            "cpuSeconds": round(tally.cpu_seconds, 3) if tally else None,
            "peakMemoryBytes": tally.peak_bytes if tally else None,
        }

    def summary(self) -> ProgramRunBody:
        failed = not self.stopped and self.exit_code != 0
        return {
            **self.figures(),
            "cpuWaitSeconds": round(self._meter.cpu_wait_seconds, 1) if self._meter else None,
            "exitCode": None if self.stopped else self.exit_code,
            "stopped": self.stopped,
            "outOfMemory": self.out_of_memory,
            "nodeOutOfMemory": self._meter.tally.node_out_of_memory if self._meter else None,
            "lastWords": self.last_words.sentence(TITLES[self.role]) if failed else "",
        }

    def _watch(self) -> None:
        self._await_report()
        self._await_last_process()
        self.ended = time.monotonic()
        for capture in self._captures:
            capture.close()
        self.running = False
        self._changed.set()

    def _await_report(self) -> None:
        """Waits until the shim has reported an exit or has died, and samples the container meanwhile."""
        has_report = False
        while not (has_report or self._abandoned.is_set()):
            if select.select([self._events], [], [], SAMPLE_SECONDS)[0]:
                has_report = self._read_events()
            if self._meter:
                self._meter.sample()
        if self.exit_code is not None:
            (self.control / f"recorded-{self.exit_code}").touch()
        (self.control / "heard").touch()
        _wake(self.control)

    def _await_last_process(self) -> None:
        """A program can forge the shim's report and go on working, so its time runs until it is gone."""
        reported = time.monotonic()
        while self._meter and self._meter.sample():
            pause = min(max((time.monotonic() - reported) / 10, SHORTEST_PAUSE), SAMPLE_SECONDS)
            if self._abandoned.wait(pause):
                return

    def _read_events(self) -> bool:
        """Reads the shim's events, and returns whether they say that the program has ended."""
        try:
            data = os.read(self._events, 4096)
        except BlockingIOError:
            return False
        *lines, self._partial_event = (self._partial_event[-64:] + data).split(b"\n")
        for line in lines:
            if line == b"unstartable " + self._key:
                self.unstartable = True
            elif line.startswith(b"exit ") and line[5:].isdigit() and len(line) <= 8:
                self.exit_code = int(line[5:]) % 256
                return True
        return not data
