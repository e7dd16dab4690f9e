"""One running kubectl: the document that it reads, the prompts of its login, and its failure."""

import logging
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from codabench_operator.api import names
from codabench_operator.errors import CliError, Forbidden

log = logging.getLogger(__name__)

PROMPT_SECONDS = 0.5


@dataclass(frozen=True)
class Process:
    """A kubectl process, whose stderr goes to a file."""

    popen: "subprocess.Popen[bytes]"
    stdout: IO[bytes]
    errors: IO[bytes]

    def check(self) -> None:
        """Waits for the end, and raises kubectl's error unless the process was stopped on purpose."""
        if self.popen.wait() and not self.errors.closed:
            raise self.failure()

    def failure(self) -> CliError:
        self.popen.wait()
        self.errors.seek(0)
        stderr = self.errors.read()
        message = _without_log_lines(stderr) or stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if f'doesn\'t have a resource type "{names.PLURAL}"' in message or f'kind "{names.KIND}"' in message:
            return CliError("this cluster has no Submission CRD. Install the codabench-operator chart first.")
        if denial := re.search(r"ValidatingAdmissionPolicy .*? denied request: (.*)", message):
            return Forbidden(denial[1])
        kind = Forbidden if " is forbidden: User " in message else CliError
        return kind(message.removeprefix("error: ") or "kubectl failed without a message")


@contextmanager
def running(argv: Sequence[str], *, document: bytes = b"", stdin: int | None = None) -> Iterator[Process]:
    """Runs kubectl until the block ends.

    `--filename=-` stands for the document. That comes through a pipe of its own, since a login may need the
    terminal to read a code.
    """
    with ExitStack() as stack:
        errors = stack.enter_context(tempfile.TemporaryFile())
        passed = []
        if document:
            passed.append(stack.enter_context(_pipe_with(document)))
            argv = [f"--filename=/dev/fd/{passed[0]}" if word == "--filename=-" else word for word in argv]
        try:
            popen = subprocess.Popen(
                argv, stdin=stdin, stdout=subprocess.PIPE, stderr=errors, pass_fds=passed
            )
        except FileNotFoundError:
            raise CliError("kubectl is not on PATH. This plugin reaches the cluster through it.") from None
        assert popen.stdout
        ended = threading.Event()
        prompts = threading.Thread(target=_show_prompts, args=(popen, errors.fileno(), ended), daemon=True)
        prompts.start()
        try:
            yield Process(popen, popen.stdout, errors)
        finally:
            ended.set()
            prompts.join()
            errors.close()
            popen.kill()
            popen.wait()


@contextmanager
def _pipe_with(content: bytes) -> Iterator[int]:
    reading, writing = os.pipe()

    def write() -> None:
        with suppress(BrokenPipeError), open(writing, "wb") as sink:
            sink.write(content)

    threading.Thread(target=write, daemon=True).start()
    try:
        yield reading
    finally:
        os.close(reading)


def _show_prompts(popen: "subprocess.Popen[bytes]", errors: int, ended: threading.Event) -> None:
    """Passes on what kubectl has written to stderr and then not exited, such as a login's device code."""
    shown = seen = 0
    while not ended.wait(PROMPT_SECONDS) and popen.poll() is None:
        if text := _without_log_lines(os.pread(errors, seen - shown, shown)):
            log.warning(text)
        shown, seen = seen, os.fstat(errors).st_size


def _without_log_lines(stderr: bytes) -> str:
    """Leaves out client-go's log, which has a line for each of its own attempts."""
    lines = stderr.decode(errors="replace").strip().splitlines()
    return "\n".join(line for line in lines if not re.match(r"[EWI]\d{4} \d\d:", line))
