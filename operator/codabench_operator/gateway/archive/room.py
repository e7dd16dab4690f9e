"""Reserves room in the archive for the logs of each run that starts."""

from typing import Literal

from codabench_operator.api.status import StageState, Status
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.gateway.archive.volume import Archive
from codabench_operator.protocol import MAX_OPEN_LOG, Stage
from codabench_operator.quantities import amount
from codabench_operator.reasons import Wait

LOGS_PER_RUN = 4
OPEN_LOGS_PER_RUN = 6
OTHER_BYTES = 1 << 20  # Runners have logs too, and a log that was cut has a notice.


class Room:
    """The runs that hold a reservation. Their statuses say so too, which is how a new gateway learns it."""

    def __init__(self, archive: Archive, settings: Settings) -> None:
        self._archive, self._settings = archive, settings
        self._holders: dict[str, int] = {}

    def update(self, name: str, submission: Submission | None) -> Literal["Reserved", "Lacking"] | None:
        """Returns what the status of a run that has started must say."""
        if not submission or not _may_write_logs(submission.status):
            self._holders.pop(name, None)
        elif _has_claim(submission.status) or self._archive.unpromised >= self._needed_by(submission):
            self._holders[name] = self._needed_by(submission)
        self._archive.promised = sum(self._holders.values())
        if name in self._holders:
            return "Reserved"
        return "Lacking" if submission and _may_write_logs(submission.status) else None

    def _needed_by(self, submission: Submission) -> int:
        """An archive that is small beside `limits.logSize` still lets runs start."""
        wanted = LOGS_PER_RUN * int(amount(self._settings.limits.log_size)) + OTHER_BYTES
        wanted += OPEN_LOGS_PER_RUN * MAX_OPEN_LOG if submission.reads_entry else 0
        return min(wanted, self._archive.size // 4)


def _has_claim(status: Status) -> bool:
    """Whether the run has been let start, by this gateway or an earlier one."""
    return status.gateway.room == "Reserved" or any(it.job_uid for it in status.stages.values())


def _may_write_logs(status: Status) -> bool:
    """A run that waits for a turn holds nothing, since those that have the turns may be waiting for room."""
    scoring = status.latest(Stage.SCORING)
    is_scored = scoring and scoring.state is StageState.ENDED
    is_over = status.settled or (is_scored and status.logs_saved(Stage.SCORING))
    return bool(status.stages) and not is_over and status.reason != Wait.QUEUED
