"""The `list` command, which shows live Submissions and archived runs in one table."""

from collections.abc import Sequence

from pydantic import ValidationError

from codabench_operator.api import names
from codabench_operator.api.base import Json, now
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission, why_unreadable
from codabench_operator.cli import runs, terminal
from codabench_operator.cli.archive import ArchiveClient, ArchivedRun
from codabench_operator.cli.errors import Forbidden
from codabench_operator.cli.kubectl import SUBMISSIONS, Kubectl, NotRunning
from codabench_operator.reasons import Wait


class ListedRun(ArchivedRun):
    """A row of the list. `live` is True if its Submission still exists."""

    live: bool

    def has(self, labels: dict[str, str]) -> bool:
        return labels.items() <= (self.labels or {}).items()


def show(
    kubectl: Kubectl, name: str | None, labels: dict[str, str], *, live_only: bool, output: str | None
) -> None:
    live = live_submissions(kubectl)
    archived: list[ArchivedRun] = []
    if not live_only:
        try:
            with ArchiveClient(kubectl) as archive:
                archived = archive.runs(name)
        except (NotRunning, Forbidden) as error:
            if not live:
                raise
            terminal.note(f"Archived runs are left out: {error}")
    entries = [entry for entry in merge(live, archived) if name in (None, entry.name) and entry.has(labels)]
    if output in tuple(terminal.Format):
        terminal.dump([entry.dump() for entry in entries], terminal.Format(output))
    elif not entries:
        terminal.note(f"No runs found in namespace {kubectl.namespace()}.")
    elif output == "name":
        terminal.say("\n".join(dict.fromkeys(entry.name for entry in entries)))
    else:
        terminal.say(table(entries, wide=output == "wide"))


def live_submissions(kubectl: Kubectl) -> list[Submission]:
    return [_read(item) for item in kubectl.items(SUBMISSIONS)]


def _read(item: Json) -> Submission:
    """Parses a Submission. An invalid one is still listed, with only its metadata and its phase."""
    try:
        return Submission.model_validate(item)
    except ValidationError as error:
        terminal.note(f"{item['metadata']['name']}: {why_unreadable(error)}")
    phase = item.get("status", {}).get("phase")
    status = {"phase": phase if phase in tuple(Phase) else Phase.PENDING, "reason": Wait.UNREADABLE}
    return Submission.model_validate(
        {"metadata": item["metadata"], "spec": {"image": "unknown"}, "status": status}
    )


def merge(live: Sequence[Submission], archived: Sequence[ArchivedRun]) -> list[ListedRun]:
    """Returns all runs, oldest first. A live Submission replaces its archived record, which may be stale."""
    entries = {run.uid: ListedRun(**dict(run), live=False) for run in archived}
    for submission in live:
        metadata, status = submission.metadata, submission.status
        entries[metadata.uid] = ListedRun(
            path=submission.archive_path,
            name=metadata.name,
            uid=metadata.uid,
            created=metadata.creation_timestamp,
            labels=metadata.labels,
            phase=status.phase.value,
            reason=status.reason,
            node=status.node,
            scores=status.scores,
            score_count=status.score_count,
            completed=status.completion_time,
            live=True,
        )
    return sorted(entries.values(), key=lambda entry: (entry.created, entry.live))


def table(entries: Sequence[ListedRun], *, wide: bool) -> str:
    extra_titles = ["TOOK", "NODE", "QUEUE", "PARTICIPANT"] if wide else []
    rows = [["NAME", "RUN", "PHASE", "REASON", "AGE", "WHERE", *extra_titles, "SCORES"]]
    for entry in entries:
        labels = entry.labels or {}
        took = entry.completed and terminal.duration((entry.completed - entry.created).total_seconds())
        extra = [took, entry.node, labels.get(names.QUEUE_LABEL), labels.get(names.PARTICIPANT_LABEL)]
        cells = [
            entry.name,
            runs.run_id(entry.uid),
            entry.phase,
            entry.reason if entry.reason != entry.phase else None,
            terminal.age((now() - entry.created).total_seconds()),
            "cluster" if entry.live else "archive",
            *(extra if wide else []),
            terminal.scores(entry.scores, None if wide else 3),
        ]
        rows.append([cell or "-" for cell in cells])
    return terminal.table(rows)
