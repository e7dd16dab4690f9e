"""Finding a run by name, whether its Submission still exists or only the archive remembers it."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import ValidationError

from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission, why_unreadable
from codabench_operator.cli import terminal
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.errors import CliError, UnreadableSubmission
from codabench_operator.cli.kubectl import SUBMISSIONS, Kubectl
from codabench_operator.cli.watch import Watch

SAVING_TIMEOUT = 30


@dataclass(frozen=True)
class Run:
    submission: Submission
    live: bool

    @property
    def path(self) -> str:
        return self.submission.archive_path


def run_id(uid: str) -> str:
    """What tells apart the runs that had the same name."""
    return uid[:8]


def state(status: Status) -> str:
    """Such as `Failed (OutOfMemory, fault: Participant)`."""
    parts = [status.reason] if status.reason and status.reason != status.phase else []
    if status.fault:
        parts.append(f"fault: {status.fault}")
    return f"{status.phase} ({', '.join(parts)})" if parts else status.phase.value


def find_live(kubectl: Kubectl, name: str) -> Submission | None:
    item = kubectl.get(SUBMISSIONS, name)
    try:
        return Submission.model_validate(item) if item else None
    except ValidationError as error:
        raise UnreadableSubmission(
            f"{name}: {why_unreadable(error)} Correct the field, or delete it."
        ) from None


def require_live(kubectl: Kubectl, name: str) -> Submission:
    if submission := find_live(kubectl, name):
        return submission
    raise CliError(f"namespace {kubectl.namespace()} has no Submission {name}")


def find(kubectl: Kubectl, archive: ArchiveClient, name: str, chosen: str | None) -> Run:
    """The chosen run, else the live Submission, else the newest run of that name."""
    try:
        live = find_live(kubectl, name)
    except UnreadableSubmission as error:
        if not archive.runs(name):
            raise
        terminal.note(f"{error} This is the archive's copy.")
        live = None
    if live and (not chosen or live.metadata.uid.startswith(chosen)):
        return Run(live, live=True)
    archived = archive.runs(name)
    matching = [run for run in archived if run.uid.startswith(chosen or "")]
    if matching:
        document = b"".join(archive.read(matching[-1].path, "submission.json"))
        return Run(Submission.model_validate_json(document), live=False)
    if archived:
        raise CliError(
            f"{name} has no run {chosen}. It has: {', '.join(run_id(run.uid) for run in archived)}"
        )
    raise CliError(
        f"{name} was not found, neither in namespace {kubectl.namespace()} nor in its archive. "
        f"See what is there: {kubectl.hint('codabench', 'list')}"
    )


def once_saved(
    kubectl: Kubectl, run: Run, saved: Callable[[Status], bool] = lambda status: status.settled
) -> Run:
    """The last logs and the outputs reach the archive just after the end: waits out that moment."""
    submission = run.submission
    if not run.live or not submission.status.phase.final or saved(submission.status):
        return run
    with Watch(kubectl, [submission]) as watch:
        if not watch.until(lambda latest: saved(latest.status), SAVING_TIMEOUT):
            terminal.note(f"{submission.name} is still being saved, so more may follow.")
        return Run(watch.latest[submission.metadata.uid], live=not watch.deleted)
