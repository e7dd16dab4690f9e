"""The controller's Prometheus metrics. Every label value comes from an enum, so the series are bounded."""

import math
import time

from prometheus_client import Counter, Gauge, Histogram

from codabench_operator.api.status import Phase, Status, WorkspaceState
from codabench_operator.api.submission import Submission
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Fault, Reason

_LONG = (1, 2, 5, 10, 30, 60, 300, 900, 3600, 4 * 3600, 24 * 3600)
_SHORT = (0.001, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 1, 5)

SUBMISSIONS = Gauge("codabench_submissions", "Submissions by phase.", ["phase"])
KEPT = Gauge("codabench_workspaces_kept", "Workspaces that hold something that the archive lacks.")
NOT_ISOLATED = Gauge("codabench_runs_not_isolated", "Runs that wait for their NetworkPolicy to be enforced.")
URL_EXPIRY = Gauge(
    "codabench_review_urls_remaining_seconds",
    "The time until the next upload URL of a result in review expires, or +Inf.",
)
OUTCOMES = Counter("codabench_outcomes", "Submissions that ended.", ["reason", "fault"])
RETRIES = Counter("codabench_retries", "Attempts that a transient fault cut short.", ["reason"])
WAIT = Histogram("codabench_wait_seconds", "From creation to the first program's start.", buckets=_LONG)
STAGE = Histogram("codabench_stage_seconds", "From a stage's beginning to its end.", ["stage"], buckets=_LONG)
REACTION = Histogram(
    "codabench_reaction_seconds", "From an event to the end of its reconcile.", buckets=_SHORT
)

for _phase in Phase:
    SUBMISSIONS.labels(_phase)
for _stage in Stage:
    STAGE.labels(_stage)
for _reason in Reason:  # A series that starts at 0 lets `rate` see its first increase.
    RETRIES.labels(_reason)
    for _fault in ("", *Fault):
        OUTCOMES.labels(_reason, _fault)

_counted: dict[str, tuple[Phase, bool, bool]] = {}
_expiries: dict[str, float] = {}


def _time_to_next_expiry() -> float:
    remaining = (expiry - time.time() for expiry in list(_expiries.values()))
    return min((seconds for seconds in remaining if seconds > 0), default=math.inf)


URL_EXPIRY.set_function(_time_to_next_expiry)


def count(name: str, status: Status | None) -> None:
    if old := _counted.pop(name, None):
        SUBMISSIONS.labels(old[0]).dec()
        KEPT.dec(old[1])
        NOT_ISOLATED.dec(old[2])
    _expiries.pop(name, None)
    if status and status.phase is Phase.AWAITING_APPROVAL and status.gateway.urls_expire_time:
        _expiries[name] = status.gateway.urls_expire_time.timestamp()
    if status:
        kept = bool(status.workspace and status.workspace.state is WorkspaceState.KEPT)
        exposed = status.reason == Reason.NETWORK_NOT_ISOLATED and not status.phase.final
        _counted[name] = status.phase, kept, exposed
        NOT_ISOLATED.inc(exposed)
        SUBMISSIONS.labels(status.phase).inc()
        KEPT.inc(kept)


def transition(submission: Submission, new: Status) -> None:
    old = submission.status
    if new.phase.final and not old.phase.final:
        OUTCOMES.labels(new.reason, new.fault or "").inc()
    for retry in new.retries[len(old.retries) :]:
        RETRIES.labels(retry.reason).inc()
    starts = [current.start_time for current in new.stages.values() if current.start_time]
    if starts and not old.retries and not any(current.start_time for current in old.stages.values()):
        WAIT.observe((min(starts) - submission.metadata.creation_timestamp).total_seconds())
    for stage, current in new.stages.items():
        if current.finish_time and stage in old.stages and not old.stages[stage].finish_time:
            STAGE.labels(stage).observe((current.finish_time - current.create_time).total_seconds())
