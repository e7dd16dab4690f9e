"""The timeline in `describe`, which shows how long each step of a run took."""

from dataclasses import dataclass
from datetime import datetime

from codabench_operator.api.submission import Submission
from codabench_operator.protocol import Stage
from codabench_operator.views import figures, tables

BAR_WIDTH = 30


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
        if not time:
            continue
        if starts:
            previous = starts[-1][0]
            time = max(min(time, end), previous)
        starts.append((time, label))
    ends = [time for time, _ in starts[1:]] + [end]
    return [
        TimelineStep(label, start, (stop - start).total_seconds())
        for (start, label), stop in zip(starts, ends, strict=True)
        if stop > start
    ]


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
    held = submission.spec.require_approval or (status.policy and status.policy.require_approval)
    starts: list[tuple[datetime | None, str]] = [
        (submission.metadata.creation_timestamp, "waiting for a turn"),
        (status.start_time, "earlier attempts" if Stage.INGESTION in retried else "setting up"),
    ]
    before_scoring = "earlier attempts at scoring" if Stage.SCORING in retried else "handing over to scoring"
    after = {
        Stage.INGESTION: before_scoring,
        Stage.SCORING: "waiting for approval, uploading" if held else "collecting and uploading",
    }
    for stage in Stage:
        if current := status.stages.get(stage):
            report = status.report(stage)
            starts += [
                (current.create_time, f"{stage}: waiting for a node"),
                (current.schedule_time, f"{stage}: pulling and downloading"),
                (report.prepared_time if report else None, f"{stage}: starting"),
                (current.start_time, f"{stage}: running"),
                (current.finish_time, "stopping" if current.failure else after[stage]),
            ]
    return starts
