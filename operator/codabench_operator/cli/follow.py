"""Waiting for new Submissions to finish, and printing their progress and scores."""

from collections.abc import Sequence

from codabench_operator.api.base import Json
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.cli import leaderboard, runs, terminal
from codabench_operator.cli.competition import Column
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.watch import Watch


def report_outcome(
    kubectl: Kubectl,
    submissions: Sequence[Submission],
    columns: Sequence[Column] = (),
    *,
    wait: bool,
    output: terminal.Format | None,
) -> bool:
    """Prints the outcome, or only the names if not waiting. Returns False if a run ended without scores."""
    deleted: set[str] = set()
    if wait:
        submissions, deleted = _follow(kubectl, submissions)
    if output:
        terminal.dump([_result(submission, columns) for submission in submissions], output)
    elif not wait:
        terminal.say("\n".join(submission.name for submission in submissions))
    elif scored := {each.name: each.status.scores for each in submissions if each.status.scores}:
        terminal.say(leaderboard.table(columns, scored))
    if wait:
        for submission in submissions:
            for line in _advice(kubectl, submission, columns):
                terminal.note(terminal.hanging(f"{submission.name}: {line}"))
    return not any(
        each.status.phase in (Phase.FAILED, Phase.CANCELLED)
        or (each.metadata.uid in deleted and each.status.phase is not Phase.SUCCEEDED)
        for each in submissions
    )


def is_idle(submission: Submission) -> bool:
    """Whether the Submission has ended or is waiting for a person to act."""
    phase, spec = submission.status.phase, submission.spec
    return (
        phase.final
        or (phase is Phase.AWAITING_APPROVAL and not spec.approval)
        or (phase is Phase.AWAITING_SCORING and not spec.scoring)
    )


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
    return terminal.hanging(f"{runs.state(status)}. {status.message or ''}")


def _advice(kubectl: Kubectl, submission: Submission, columns: Sequence[Column]) -> list[str]:
    status, scores = submission.status, submission.status.scores or {}
    lines = [note.full for note in status.notes if note.message not in (status.message or "")]
    if scores:
        lines += leaderboard.remarks(columns, scores)
    if status.phase is Phase.AWAITING_APPROVAL:
        lines.append(f"to release the scores: {kubectl.hint('codabench', 'approve', submission.name)}")
    if status.phase is Phase.FAILED:
        lines.append(f"for the logs: {kubectl.hint('codabench', 'logs', submission.name)}")
    return lines


def _result(submission: Submission, columns: Sequence[Column]) -> Json:
    status, scores = submission.status, submission.status.scores or {}
    return {
        "name": submission.name,
        "phase": status.phase.value,
        "reason": status.reason,
        "fault": status.fault and status.fault.value,
        "message": status.message,
        "scores": scores,
        "leaderboard": leaderboard.row(columns, scores),
    }
