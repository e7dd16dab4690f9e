"""Finding a run by name, either as a live Submission or in the archive."""

import logging
from collections.abc import Callable

from pydantic import TypeAdapter, ValidationError

from codabench_operator.api.receipt import ReceiptEntry
from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission, why_unreadable
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.kubectl import SUBMISSIONS, Kubectl
from codabench_operator.client.watch import Watch
from codabench_operator.errors import CliError, Forbidden, NotRunning, RunNotFound, UnreadableSubmission
from codabench_operator.protocol import RECORD
from codabench_operator.views.run_facts import Run, run_id

log = logging.getLogger(__name__)

SAVING_TIMEOUT = 30


def find_live(kubectl: Kubectl, name: str) -> Submission | None:
    item = kubectl.get(SUBMISSIONS, name)
    try:
        return Submission.model_validate(item) if item else None
    except ValidationError as error:
        message = f"{name}: {why_unreadable(error)} Correct the field, or delete it."
        raise UnreadableSubmission(message) from None


def require_live(kubectl: Kubectl, name: str) -> Submission:
    if submission := find_live(kubectl, name):
        return submission
    raise CliError(f"{kubectl.whereabouts()} has no Submission {name}")


def find(kubectl: Kubectl, archive: ArchiveClient, name: str, chosen: str | None) -> Run:
    """Returns the chosen run, or else the live Submission, or else the newest run of that name."""
    try:
        live = find_live(kubectl, name)
    except UnreadableSubmission as error:
        if not archive.runs(name):
            raise
        log.warning(f"{error} This is the archive's copy.")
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
        raise RunNotFound("the archive has no such run. Its retention may have ended.")
    return Run(Submission.model_validate_json(document).as_deleted(), live=False)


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
            log.warning(f"{submission.name} is still being saved, so more may follow.")
        return Run(watch.latest[submission.metadata.uid], live=not watch.deleted)


def live_names(kubectl: Kubectl) -> set[str]:
    return {line.rpartition("/")[2] for line in kubectl.run("get", SUBMISSIONS, "--output=name").split()}


def used_names(kubectl: Kubectl, archive: ArchiveClient) -> set[str]:
    return live_names(kubectl) | set(archive.names())


def receipt_entries(archive: ArchiveClient, run: Run, *, each: bool) -> list[ReceiptEntry]:
    """Returns the receipt's sums, or with `each`, every sending."""
    if each:
        return archive.receipt(run.path)
    sums = run.submission.status.receipt
    try:
        recorded = archive.receipt(run.path)
    except (NotRunning, Forbidden) as error:
        log.warning(f"The latest sendings may be left out: {error}")
        return sums
    # The status can lag behind the audit log, and has more only if that was lost or has expired.
    if sum(entry.count for entry in recorded) < sum(entry.count for entry in sums):
        return sums
    rows: dict[object, ReceiptEntry] = {}
    for entry in recorded:
        rows[entry.row_key] = entry.added_to(rows.get(entry.row_key))
    return list(rows.values())
