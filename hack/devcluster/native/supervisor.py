"""The duties of a PID namespace's first process: keep services running and reap orphans."""

import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from devcluster.native import kernel
from devcluster.native.layout import state
from devcluster.system import Argument, run, say

_RESTART_DELAY = 1.0


def module_command(module: str) -> list[str]:
    # The real interpreter rather than a virtual environment's, which may be deleted under the cluster.
    return [os.path.realpath(sys.executable), "-m", f"devcluster.native.{module}"]


def become_init(name: str) -> None:
    """Record how the parent namespace knows this process, then replace the parent's /proc and /run."""
    pid = int(os.readlink("/proc/self"))
    draft = state(f"{name}.pid.draft")
    draft.write_text(f"{pid} {kernel.start_time(pid)}")
    draft.replace(state(f"{name}.pid"))
    run("mount", "--types=proc", "proc", "/proc")
    run("mount", "--types=tmpfs", "--options=mode=755", "run", "/run")


def read_identity(name: str) -> tuple[int, int] | None:
    """The PID and start time that `become_init` recorded."""
    try:
        pid, started = state(f"{name}.pid").read_text().split()
    except FileNotFoundError:
        return None
    return int(pid), int(started)


class Supervisor:
    """For single-threaded use: `tend` collects every child, including any that another thread awaits."""

    def __init__(self) -> None:
        self._commands: dict[str, list[str]] = {}
        self._pids: dict[str, int] = {}
        self._restart_at: dict[str, float] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._commands

    def start(self, name: str, argv: Sequence[Argument]) -> None:
        self._commands[name] = [str(word) for word in argv]
        self._spawn(name)

    def kill(self, name: str) -> None:
        del self._commands[name]
        self._restart_at.pop(name, None)
        if pid := self._pids.pop(name, None):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)

    def restart(self, name: str) -> None:
        command = self._commands[name]
        self.kill(name)
        self.start(name, command)

    def tend(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                for name in [name for name, pid in self._pids.items() if pid == ended[0]]:
                    say(f"{name} exited with status {os.waitstatus_to_exitcode(ended[1])}; restarting it")
                    del self._pids[name]
                    self._restart_at[name] = time.monotonic() + _RESTART_DELAY
        for name in [name for name, due in self._restart_at.items() if due <= time.monotonic()]:
            del self._restart_at[name]
            self._spawn(name)

    def _spawn(self, name: str) -> None:
        argv = self._commands[name]
        append = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self._pids[name] = os.posix_spawnp(
            argv[0],
            argv,
            os.environ,
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 1, str(state(f"log/{name}.log")), append, 0o644),
                (os.POSIX_SPAWN_DUP2, 1, 2),
            ],
            # Python ignores these, and containers would inherit that.
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
