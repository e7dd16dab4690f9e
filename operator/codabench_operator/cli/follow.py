"""Waiting for new Submissions to finish, and printing their progress and scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from codabench_operator.api.base import Json
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.bundle import leaderboard
from codabench_operator.bundle.competition import Column
from codabench_operator.cli import terminal
from codabench_operator.client import runs
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.watch import Watch, is_idle
from codabench_operator.views import escapes, run_facts, score_tables


@dataclass(frozen=True)
class RunResult:
    """A Submission as it was last seen, with all of its scores."""

    submission: Submission
    scores: dict[str, float]
    deleted: bool = False

    @property
    def failed(self) -> bool:
        phase = self.submission.status.phase
        return phase in (Phase.FAILED, Phase.CANCELLED) or (self.deleted and phase is not Phase.SUCCEEDED)

    def dump(self, row: leaderboard.Row) -> Json:
        status = self.submission.status
        return {
            "name": self.submission.name,
            "phase": status.phase.value,
            "reason": status.reason,
            "fault": status.fault and status.fault.value,
            "message": status.message,
            "scores": self.scores,
            "leaderboard": row,
        }


def results(kubectl: Kubectl, submissions: Sequence[Submission], *, wait: bool) -> list[RunResult]:
    """Returns a result for each Submission, in their order. With `wait`, it first follows them to the end."""
    deleted: set[str] = set()
    if wait:
        submissions, deleted = _follow(kubectl, submissions)
    with ArchiveClient(kubectl) as archive:
        return [RunResult(it, runs.all_scores(archive, it), it.metadata.uid in deleted) for it in submissions]


def conclude(kubectl: Kubectl, results: Sequence[RunResult], columns: Sequence[Column] = ()) -> bool:
    """Prints notes and advice. Returns False if a run failed, or if none of its scores fills a column."""
    for result in results:
        for line in _advice(kubectl, result, columns):
            terminal.note(escapes.hanging(f"{result.submission.name}: {line}"))
    return not any(it.failed or (it.scores and leaderboard.fills_none(columns, it.scores)) for it in results)


def _follow(kubectl: Kubectl, submissions: Sequence[Submission]) -> tuple[list[Submission], set[str]]:
    printed: dict[str, str | None] = {}
    with Watch(kubectl, submissions) as watch:
        try:
            while True:
                for uid, submission in watch.latest.items():
                    status = submission.status
                    gone = uid in watch.deleted and not status.phase.final
                    state = "Deleted" if gone else status.reason
                    if printed.get(uid) != state:
                        printed[uid] = state
                        terminal.note(f"{submission.name}: {'Deleted' if gone else _progress(submission)}")
                if all(uid in watch.deleted or is_idle(each) for uid, each in watch.latest.items()):
                    return list(watch.latest.values()), watch.deleted
                watch.advance(1)
        except KeyboardInterrupt:
            running = [each.name for each in watch.latest.values() if not each.status.phase.final]
            terminal.note(f"\nThe run goes on. To stop it: {kubectl.hint('codabench', 'cancel', *running)}")
            raise


def _progress(submission: Submission) -> str:
    status = submission.status
    if status.phase is Phase.SUCCEEDED:
        return status.phase
    return escapes.hanging(f"{run_facts.state(status)}. {status.message or ''}")


def _advice(kubectl: Kubectl, result: RunResult, columns: Sequence[Column]) -> list[str]:
    submission, scores = result.submission, result.scores
    status = submission.status
    lines = [note.full for note in status.notes if note.message not in (status.message or "")]
    if scores:
        lines += score_tables.remarks(columns, scores)
    if status.phase is Phase.AWAITING_APPROVAL:
        lines.append(f"to release the scores: {kubectl.hint('codabench', 'approve', submission.name)}")
    if status.phase is Phase.FAILED:
        lines.append(f"for the logs: {kubectl.hint('codabench', 'logs', submission.name)}")
    return lines
