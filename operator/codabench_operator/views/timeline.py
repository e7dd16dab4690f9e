"""The timeline in `describe`, which shows how long each step of a run took."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission
from codabench_operator.protocol import OPEN_STAGES, Stage
from codabench_operator.reasons import Reason, Wait
from codabench_operator.views import figures, tables

BAR_WIDTH = 30
WAITS: dict[str, str] = {
    Wait.QUEUED: "waiting for a turn",
    Wait.PAUSED: "paused by the host",
    Wait.SUSPENDED: "waiting for admission",
    Wait.NODES_BUSY: "waiting for room on a node",
    Wait.DATA_CHANGING: "waiting for the data to be whole",
    Wait.VOLUME_IN_USE: "waiting for a volume",
    Wait.NODE_NOT_READY: "waiting for its node to come back",
    Wait.NODE_CORDONED: "waiting for its cordoned node",
    Wait.GATEWAY_NOT_READY: "waiting for the gateway",
    Wait.ARCHIVE_FULL: "waiting for room in the archive",
    Wait.STORE_UNAVAILABLE: "waiting for the store",
    Wait.PULLING_IMAGE: "pulling the image",
    Wait.UPLOADING: "uploading",
    Wait.RETRYING: "waiting for the last attempt to stop",
    Wait.AWAITING_SCORING: "waiting for the scoring program",
    Wait.AWAITING_APPROVAL: "waiting for approval",
    Reason.IMAGE_PULL_FAILED: "waiting for the registry",
    Reason.NETWORK_NOT_ISOLATED: "waiting for the network to be closed",
    Reason.UNSCHEDULABLE: "waiting for a node that fits",
    Reason.QUOTA_EXCEEDED: "waiting for room in a quota",
    Reason.ADMISSION_REFUSED: "waiting for admission",
    Reason.STORAGE_UNAVAILABLE: "waiting for a volume",
    Reason.POD_LOST: "waiting for the node to start the pod",
}


@dataclass(frozen=True)
class TimelineStep:
    """One interval of a run's timeline."""

    label: str
    start: datetime
    seconds: float


def steps(submission: Submission, end: datetime) -> list[TimelineStep]:
    """Splits the time from creation to `end` into steps. Times from different clocks are put in order."""
    starts: list[tuple[datetime, str]] = []
    for time, label in _step_starts(submission):
        if time:
            starts.append((max(min(time, end), starts[-1][0]) if starts else time, label))
    # A wait that is on record takes the place of whatever step it falls into.
    waits = [(it.start_time, it.finish_time or end, it.reason) for it in submission.status.waits or ()]
    moments = {time for time, _ in starts} | {time for wait in waits for time in wait[:2]} | {end}
    found: list[TimelineStep] = []
    for start, stop in pairwise(sorted(time for time in moments if starts[0][0] <= time <= end)):
        label = next(label for time, label in reversed(starts) if time <= start)
        label = next((WAITS.get(why, why) for since, until, why in waits if since <= start < until), label)
        if found and found[-1].label == label:
            start = found.pop().start
        found.append(TimelineStep(label, start, (stop - start).total_seconds()))
    return found


def table(found: list[TimelineStep], indent: int) -> str:
    total = sum(step.seconds for step in found)
    rows = [
        [step.label, figures.duration(step.seconds).rjust(6), "#" * round(BAR_WIDTH * step.seconds / total)]
        for step in found
    ]
    return tables.table([*rows, ["total", figures.duration(total).rjust(6), ""]], indent)


def _step_starts(submission: Submission) -> list[tuple[datetime | None, str]]:
    """Returns each step's start time and label. The time is None if the step never began."""
    status = submission.status
    retried = {stage for stage, current in status.stages.items() if current.attempt > 1}
    starts: list[tuple[datetime | None, str]] = [
        (submission.metadata.creation_timestamp, "waiting for a turn"),
        (status.start_time, "earlier attempts" if Stage.INGESTION in retried else "setting up"),
    ]
    before_scoring = "earlier attempts at scoring" if Stage.SCORING in retried else "handing over to scoring"
    after = dict.fromkeys(OPEN_STAGES, "moving to a new workspace")
    after |= {Stage.INGESTION: before_scoring, Stage.SCORING: "collecting and uploading"}
    for stage in Stage:
        if current := status.stages.get(stage):
            starts += [
                (current.create_time, f"{stage}: waiting for a node"),
                (current.schedule_time, f"{stage}: pulling and downloading"),
                *((time, f"{stage}: {label}") for time, label in _runner_steps(status, stage)),
                (current.finish_time, "stopping" if current.failure else after[stage]),
            ]
    return starts


def _runner_steps(status: Status, stage: Stage) -> list[tuple[datetime | None, str]]:
    report, started = status.report(stage), status.stages[stage].start_time
    result = status.result(stage)
    prepared = report.prepared_time if report else None
    keeping = ended = None
    if started and result and result.keeping_seconds:
        keeping = (prepared or started) - timedelta(seconds=result.keeping_seconds)
    if started and (used := status.use(stage).values()):
        ended = started + timedelta(seconds=max(it.seconds for it in used))
    return [
        (keeping, "keeping the predictions"),
        (prepared, "starting"),
        (started, "running"),
        (ended, "saving logs and outputs"),
        (report.result_time if report and ended else None, "waiting for the exit code"),
    ]
