"""Running programs, waiting and locking, with failures that name their cause."""

import fcntl
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

Argument = str | int | Path


class ClusterError(Exception):
    """A failure whose message tells the developer what went wrong."""


def home() -> Path:
    """The directory, outside any checkout, that holds tools, images and the cluster's state."""
    return Path(os.environ.get("CODABENCH_DEV_HOME") or "/var/tmp/codabench-dev").resolve()


def state_dir() -> Path:
    """The part of `home()` that lives only as long as the cluster does."""
    return home() / "cluster"


def say(message: str) -> None:
    """Report progress on stderr, which leaves stdout fit for `eval`."""
    print(f"cluster: {message}", file=sys.stderr, flush=True)


def run(
    *argv: Argument, stdin: str = "", env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> str:
    """Run a program to its end and return its stdout. `env` adds to this process's environment."""
    words = [str(word) for word in argv]
    try:
        done = subprocess.run(
            words,
            input=stdin,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise ClusterError(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode:
        output = "\n".join(done.stdout.splitlines()[-20:] + done.stderr.splitlines()[-20:])
        raise ClusterError(f"`{shlex.join(words)}` exited with status {done.returncode}:\n{output}")
    return done.stdout


def wait_for(what: str, condition: Callable[[], object], timeout: float = 120) -> None:
    """Poll until `condition` holds. A `ClusterError` from it means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        cause = ""
        try:
            if condition():
                return
        except ClusterError as error:
            cause = f": {error}"
        if time.monotonic() > deadline:
            raise ClusterError(f"waited {timeout:g} s for {what}{cause}")
        time.sleep(0.1)


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Exclude every other thread and process that takes the lock of this name."""
    directory = home() / "locks"
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / name).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
