"""Decides which messages to take from a queue whose backlog stays on the broker.

A consumer is sent every kind of message, so such a queue is polled instead. Codabench gives scoring messages
the highest priority. They are therefore found at the head of the queue, however long the backlog is.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from codabench_operator.admin_api.control import Control
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.bridge.report.decide import has_ended
from codabench_operator.config.settings import Settings
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Wait

# A pending Submission with one of these reasons is on its way. Any other shows that the cluster has no room.
_NOT_WAITING = (
    None,
    Wait.STARTING,
    Wait.PREPARING,
    Wait.SETTING_UP,
    Wait.REHEARSING,
    Wait.COLLECTING,
    Wait.RETRYING,
)


def _within_caps(submissions: Iterable[Submission], settings: Settings) -> Iterator[Submission]:
    """Leaves out those that wait only for their participant's other runs, since they take nobody's room."""
    counts: Counter[tuple[str, str]] = Counter()
    for submission in sorted(submissions, key=lambda it: not it.status.start_time):
        owner = submission.queue, submission.participant
        counts[owner] += 1
        if submission.status.start_time or not 0 < settings.participant_cap(submission.queue) < counts[owner]:
            yield submission


class Capacity:
    """What one queue can still start, judged from the Submissions that the bridge has in hand."""

    def __init__(
        self, queue: str, submissions: Iterable[Submission], settings: Settings, control: Control
    ) -> None:
        self._queue, self._settings, self._control = queue, settings, control
        unscored = (it for it in submissions if not has_ended(it) and it.status.scores is None)
        in_hand = list(_within_caps(unscored, settings))
        # What a paused queue has stored takes no turn from the others.
        self._all = [it for it in in_hand if it.status.start_time or not control.pause(it.queue)]
        self._own = [it for it in in_hand if it.queue == queue]

    @property
    def awaits_scoring(self) -> bool:
        """Whether a scoring message may be on its way. With participant groups, it can be any queue's."""
        statuses = (it.status for it in self._all if not it.spec.scoring)
        return any(it.phase is Phase.AWAITING_SCORING or it.result(Stage.INGESTION) for it in statuses)

    @property
    def for_anyone(self) -> bool:
        is_waiting = any(
            it.status.phase is Phase.PENDING and it.status.reason not in _NOT_WAITING for it in self._own
        )
        is_full = 0 < self._settings.queue(self._queue).max_running <= len(self._own)
        is_paused = self._control.pause(self._queue) or self._control.intake_pause(self._queue)
        return not (is_paused or is_waiting or is_full) and self._site_has_room()

    def for_participant(self, participant: str) -> bool:
        running = sum(it.participant == participant for it in self._own)
        return self.for_anyone and not 0 < self._settings.participant_cap(self._queue) <= running

    def _site_has_room(self) -> bool:
        settings = self._settings
        waiting = {it.queue for it in self._all if not it.status.start_time}
        ahead = sum(it.queue == self._queue or it.status.start_time is not None for it in self._all)
        if not 0 < settings.limits.max_running <= ahead:
            return True
        # Another queue's stored backlog would take every turn, unless this one had a Submission in line too.
        priority = settings.queue(self._queue).priority
        return self._queue not in waiting and any(settings.queue(it).priority <= priority for it in waiting)
