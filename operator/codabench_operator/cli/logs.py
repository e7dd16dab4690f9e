"""The `logs` command, which prints the programs' output from the archive."""

import codecs
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

from codabench_operator.api.status import Phase, StageState
from codabench_operator.api.submission import Submission
from codabench_operator.cli import runs, terminal
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.watch import Watch
from codabench_operator.protocol import LogPath, Stage

POLL_SECONDS = 0.4


@dataclass(frozen=True)
class Choice:
    """The filter flags of `logs`."""

    stage: Stage | None = None
    stream: str | None = None
    program: str | None = None
    attempt: int | None = None

    def pick(self, paths: Iterable[str], attempts: dict[Stage, int]) -> list[LogPath]:
        """Returns the chosen logs in order. `attempts` has each stage's latest, which may have no logs."""
        files = list(filter(None, map(LogPath.parse, paths)))
        latest = dict(attempts)
        for file in files:
            latest[file.stage] = max(file.attempt, latest.get(file.stage, 0))
        return sorted((file for file in files if self._wants(file, latest[file.stage])), key=_order)

    def _wants(self, file: LogPath, latest: int) -> bool:
        attempt = self.attempt or (latest if self.stream else file.attempt)
        return (
            file.attempt == attempt
            and self.stream in (None, file.stream)
            and self.program in (None, file.program)
            and self._wants_stage(file)
        )

    def _wants_stage(self, file: LogPath) -> bool:
        # An ingestion that runs during scoring logs into scoring's folder, but counts as ingestion.
        during_scoring = file.stage is Stage.SCORING and file.program == "ingestion"
        if during_scoring and self.stage is Stage.SCORING:
            return not self.stream or self.program is not None
        return during_scoring or self.stage in (None, file.stage)


def _order(file: LogPath) -> tuple[bool, int, bool, bool, bool]:
    scoring = file.stage is Stage.SCORING
    return scoring, file.attempt, not file.program, file.program == "scoring", file.stream == "stderr"


class Printer:
    """A writer of log chunks. A pipe gets the exact bytes, and a terminal gets control characters escaped."""

    def __init__(self, sink: BinaryIO, *, headers: bool, tty: bool) -> None:
        self.offsets: dict[str, int] = {}
        self._sink, self._headers, self._tty = sink, headers, tty
        self._current: str | None = None
        self._line_open = False
        self._decoders: dict[str, codecs.IncrementalDecoder] = {}

    def write(self, path: str, chunk: bytes) -> None:
        self.offsets[path] = self.offsets.get(path, 0) + len(chunk)
        if self._headers and path != self._current:
            gap = "\n" if self._line_open else ""
            if self._current is not None:
                gap += "\n"
            self._sink.write(f"{gap}==> {path} <==\n".encode())
        self._current, self._line_open = path, not chunk.endswith(b"\n")
        if self._tty:
            decoder = self._decoders.setdefault(
                path, codecs.getincrementaldecoder("utf-8")("backslashreplace")
            )
            chunk = terminal.plain(decoder.decode(chunk), keep="\r").encode()
        self._sink.write(chunk)
        self._sink.flush()

    def finish(self) -> None:
        if self._line_open and (self._headers or self._tty):
            self._sink.write(b"\n")
            self._sink.flush()


def show(kubectl: Kubectl, name: str, run_id: str | None, choice: Choice, *, follow: bool) -> None:
    printer = Printer(sys.stdout.buffer, headers=not choice.stream, tty=sys.stdout.isatty())
    with ArchiveClient(kubectl) as archive:
        run = runs.find(kubectl, archive, name, run_id)
        if follow and run.live and not _is_complete(run.submission, choice):
            submission = _follow(kubectl, archive, run.submission, choice, printer)
        else:
            submission = runs.once_saved(kubectl, run).submission
            _check_attempt(submission, choice)
            _print_new_output(archive, submission, choice, printer)
        removal = archive.removal(run.path) if not printer.offsets else None
    printer.finish()
    if removal and removal.logs:
        terminal.note(f"No logs. {runs.losses(removal)[0]}")
    elif not printer.offsets and not choice.stream:
        status = submission.status
        terminal.note(terminal.hanging(f"No logs. {name} is {status.phase}. {status.message or ''}"))


def _follow(
    kubectl: Kubectl, archive: ArchiveClient, submission: Submission, choice: Choice, printer: Printer
) -> Submission:
    with Watch(kubectl, [submission]) as watch:
        while True:
            submission = watch.latest[submission.metadata.uid]
            _print_new_output(archive, submission, choice, printer)
            if watch.deleted or _is_complete(submission, choice):
                return submission
            watch.advance(POLL_SECONDS)


def _print_new_output(
    archive: ArchiveClient, submission: Submission, choice: Choice, printer: Printer
) -> None:
    sizes = archive.files(submission.archive_path)
    attempts = {stage: status.attempt for stage, status in submission.status.stages.items()}
    for file in choice.pick(sizes, attempts):
        offset = printer.offsets.get(file.path, 0)
        if sizes[file.path] > offset:
            for chunk in archive.read(submission.archive_path, file.path, offset):
                printer.write(file.path, chunk)


def _is_complete(submission: Submission, choice: Choice) -> bool:
    """Whether the chosen logs will grow no further."""
    status = submission.status
    if choice.stage is Stage.INGESTION and not submission.ingestion.during_scoring:
        last = Stage.INGESTION
    elif status.phase is Phase.AWAITING_APPROVAL:
        last = Stage.SCORING
    else:
        return status.settled
    stage = status.stages.get(last)
    ended = stage and stage.state is StageState.ENDED and not stage.failure and not stage.superseded
    return bool(ended and status.logs_saved(last)) or status.settled


def _check_attempt(submission: Submission, choice: Choice) -> None:
    most = max((stage.attempt for stage in submission.status.stages.values()), default=0)
    if choice.attempt and choice.attempt > most:
        raise CliError(f"{submission.name} has no attempt {choice.attempt}: it has had {most}")
