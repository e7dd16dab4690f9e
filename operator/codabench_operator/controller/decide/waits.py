"""The record of what a run has waited for, from which its timeline is drawn."""

from datetime import datetime

from codabench_operator.api.status import PastWait, Status
from codabench_operator.reasons import Wait

MAX_WAITS = 40
# The stages' own times already show these.
_PROGRESS = (Wait.STARTING, Wait.PREPARING, Wait.SETTING_UP, Wait.REHEARSING, Wait.RUNNING, Wait.COLLECTING)


def note(status: Status, now: datetime) -> None:
    reason = None if status.phase.final or status.reason in _PROGRESS else status.reason
    waits = status.waits or []
    if waits and not waits[-1].finish_time:
        if waits[-1].reason == reason:
            return
        waits[-1].finish_time = now
    if reason and len(waits) < MAX_WAITS:
        status.waits = [*waits, PastWait(reason=reason, start_time=status.since or now)]
