"""Finding a run by name, either as a live Submission or in the archive."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from codabench_operator.admin_api.history import Removal
from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission, why_unreadable
from codabench_operator.cli import terminal
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.errors import CliError, NotFound, UnreadableSubmission
from codabench_operator.cli.kubectl import SUBMISSIONS, Kubectl
from codabench_operator.cli.watch import Watch
from codabench_operator.protocol import RECORD

SAVING_TIMEOUT = 30


@dataclass(frozen=True)
class Run:
    """A run's Submission, read from the API server if `live` and otherwise from the archive."""

    submission: Submission
    live: bool

    @property
    def path(self) -> str:
        return self.submission.archive_path


def run_id(uid: str) -> str:
    """Returns the short ID that distinguishes runs of the same name."""
    return uid[:8]


def state(status: Status) -> str:
    """Formats a status, such as `Failed (OutOfMemory, fault: Participant)`."""
    parts = [status.reason] if status.reason and status.reason != status.phase else []
    if status.fault:
        parts.append(f"fault: {status.fault}")
    return f"{status.phase} ({', '.join(parts)})" if parts else status.phase.value


def losses(removal: Removal) -> list[str]:
    """Says what an erasure or a retention has taken from a run."""
    if removal.erased:
        return [f"{removal.erased_by} erased its logs and outputs on {terminal.moment(removal.erased)}."]
    parts = {"logs": removal.logs, "outputs": removal.outputs, "receipt": removal.receipt}
    return [
        f"The retention of its {part} ended on {terminal.moment(time)}."
        for part, time in parts.items()
        if time
    ]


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
    """Returns the chosen run, or else the live Submission, or else the newest run of that name."""
    try:
        live = find_live(kubectl, name)
    except UnreadableSubmission as error:
        if not archive.runs(name):
            raise
        terminal.note(f"{error} This is the archive's copy.")
        live = None
    if live and (not chosen or live.metadata.uid.startswith(chosen)):
        return Run(live, live=True)
    known = archive.runs(name)
    matching = [run for run in known if run.uid.startswith(chosen or "")]
    if matching:
        return archived(archive, matching[-1].path)
    if known:
        raise CliError(f"{name} has no run {chosen}. It has: {', '.join(run_id(run.uid) for run in known)}")
    raise CliError(
        f"{name} was not found, neither in namespace {kubectl.namespace()} nor in its archive. "
        f"See what is there: {kubectl.hint('codabench', 'list')}"
    )


def archived(archive: ArchiveClient, path: str) -> Run:
    if not (document := b"".join(archive.read(path, RECORD))):
        raise NotFound("the archive has no such run. Its retention may have ended.")
    return Run(Submission.model_validate_json(document), live=False)


def all_scores(archive: ArchiveClient, submission: Submission) -> dict[str, float]:
    """Returns a run's scores, from the archive if the status has only some of them."""
    status = submission.status
    if not status.scores_path:
        return status.scores or {}
    content = b"".join(archive.read(submission.archive_path, status.scores_path))
    try:
        return TypeAdapter(dict[str, float]).validate_json(content)
    except ValidationError:
        raise CliError(
            f"{submission.name} has {status.score_count:,} scores, and the archive's {status.scores_path}, "
            "which should hold them, is missing or damaged."
        ) from None


def once_saved(
    kubectl: Kubectl, run: Run, saved: Callable[[Status], bool] = lambda status: status.settled
) -> Run:
    """Waits for a finished run's last logs and outputs, which reach the archive shortly after it ends."""
    submission = run.submission
    if not run.live or not submission.status.phase.final or saved(submission.status):
        return run
    with Watch(kubectl, [submission]) as watch:
        if not watch.until(lambda latest: saved(latest.status), SAVING_TIMEOUT):
            terminal.note(f"{submission.name} is still being saved, so more may follow.")
        return Run(watch.latest[submission.metadata.uid], live=not watch.deleted)
