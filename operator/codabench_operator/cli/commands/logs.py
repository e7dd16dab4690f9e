"""The `logs` command, which prints the programs' output from the archive."""

import codecs
import sys
from typing import Annotated, BinaryIO, get_args

import typer

from codabench_operator.api.status import Phase, StageState
from codabench_operator.api.submission import Submission
from codabench_operator.cli import options, terminal
from codabench_operator.client import runs
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.watch import Watch
from codabench_operator.errors import CliError
from codabench_operator.protocol import STREAMS, Role, Stage, Stream
from codabench_operator.views import escapes, run_facts
from codabench_operator.views.log_choice import LogChoice

POLL_SECONDS = 0.4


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
            chunk = escapes.plain(decoder.decode(chunk), keep="\r").encode()
        self._sink.write(chunk)
        self._sink.flush()

    def finish(self) -> None:
        if self._line_open and (self._headers or self._tty):
            self._sink.write(b"\n")
            self._sink.flush()


def main(
    kubectl: options.Cluster,
    name: options.RunName,
    stage: Annotated[Stage | None, options.choice(among=Stage, help="Only this stage.")] = None,
    stream: Annotated[
        Stream | None,
        options.choice(
            among=STREAMS, help="Only this stream of the latest attempt: its exact bytes, no header."
        ),
    ] = None,
    program: Annotated[Role | None, options.choice(among=get_args(Role), help="Only this program.")] = None,
    attempt: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only this attempt.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    run_id: options.RunId = None,
) -> None:
    choice = LogChoice(stage=stage, stream=stream, program=program, attempt=attempt)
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
        terminal.note(f"No logs. {run_facts.losses(removal)[0]}")
    elif not printer.offsets and not choice.stream:
        status = submission.status
        terminal.note(escapes.hanging(f"No logs. {name} is {status.phase}. {status.message or ''}"))


def _follow(
    kubectl: Kubectl, archive: ArchiveClient, submission: Submission, choice: LogChoice, printer: Printer
) -> Submission:
    with Watch(kubectl, [submission]) as watch:
        while True:
            submission = watch.latest[submission.metadata.uid]
            _print_new_output(archive, submission, choice, printer)
            if watch.deleted or _is_complete(submission, choice):
                return submission
            watch.advance(POLL_SECONDS)


def _print_new_output(
    archive: ArchiveClient, submission: Submission, choice: LogChoice, printer: Printer
) -> None:
    sizes = archive.files(submission.archive_path)
    attempts = {stage: status.attempt for stage, status in submission.status.stages.items()}
    for file in choice.pick(sizes, attempts):
        offset = printer.offsets.get(file.path, 0)
        if sizes[file.path] > offset:
            for chunk in archive.read(submission.archive_path, file.path, offset):
                printer.write(file.path, chunk)


def _is_complete(submission: Submission, choice: LogChoice) -> bool:
    """Whether the chosen logs will grow no further."""
    status = submission.status
    if choice.stage and choice.stage.is_open:
        last = choice.stage
    elif choice.stage is Stage.INGESTION and not submission.ingestion.during_scoring:
        last = Stage.INGESTION
    elif status.phase is Phase.AWAITING_APPROVAL:
        last = Stage.SCORING
    else:
        return status.settled
    stage = status.stages.get(last)
    ended = stage and stage.state is StageState.ENDED and not stage.failure and not stage.superseded
    return bool(ended and status.logs_saved(last)) or status.settled


def _check_attempt(submission: Submission, choice: LogChoice) -> None:
    most = max((stage.attempt for stage in submission.status.stages.values()), default=0)
    if choice.attempt and choice.attempt > most:
        raise CliError(f"{submission.name} has no attempt {choice.attempt}: it has had {most}")
