"""A count of the work in hand, which is kept as Submissions are reconciled so that asking for it is cheap."""

from datetime import datetime
from typing import NamedTuple

from codabench_operator.admin_api.activity import QueueActivity
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings


class _Work(NamedTuple):
    """What one Submission adds to the counts."""

    queue: str
    waiting_since: datetime | None
    is_unstarted: bool
    running: bool
    draining: bool
    review_due: bool
    gpus: int


class Tally:
    """The Submissions that are waiting, running, being reported or awaiting a review."""

    def __init__(self) -> None:
        self._work: dict[str, _Work] = {}

    def note(self, submission: Submission) -> None:
        status, has_started = submission.status, submission.status.start_time is not None
        lacks_scorer = status.phase is Phase.AWAITING_SCORING and not (
            submission.from_codabench or submission.spec.scoring
        )
        state = submission.work_state
        is_done = status.gateway.archived and not submission.unreported
        work = _Work(
            submission.queue,
            waiting_since=submission.metadata.creation_timestamp if state == "waiting" else None,
            is_unstarted=not (has_started or status.phase.final),
            running=state == "running",
            draining=has_started and not (is_done or submission.awaits_review or lacks_scorer),
            review_due=submission.awaits_review,
            gpus=sum(it.gpus for it in status.allocations if not it.finish_time),
        )
        if any(work[1:]):
            self._work[submission.name] = work
        else:
            self.forget(submission.name)

    def forget(self, name: str) -> None:
        self._work.pop(name, None)

    def unstarted(self) -> list[str]:
        return [name for name, work in self._work.items() if work.is_unstarted]

    def gpus_in_use(self) -> int:
        return sum(work.gpus for work in self._work.values())

    def queues(self, settings: Settings) -> dict[str, QueueActivity]:
        """Returns the counts of each configured queue, and of any other that has work."""
        by_queue: dict[str, list[_Work]] = {name: [] for name in settings.queues}
        for work in self._work.values():
            by_queue.setdefault(work.queue, []).append(work)
        return {name: _activity(name, works, settings) for name, works in sorted(by_queue.items())}


def _activity(queue: str, works: list[_Work], settings: Settings) -> QueueActivity:
    waits = [work.waiting_since for work in works if work.waiting_since]
    return QueueActivity(
        is_configured=queue in settings.queues,
        max_running=settings.queue(queue).max_running,
        max_running_per_participant=settings.participant_cap(queue) if queue else 0,
        priority=settings.queue(queue).priority,
        waiting=len(waits),
        waiting_since=min(waits, default=None),
        running=sum(work.running for work in works),
        draining=sum(work.draining for work in works),
        reviews_due=sum(work.review_due for work in works),
    )
