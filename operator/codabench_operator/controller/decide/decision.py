"""The input and the output of one reconcile. The functions that decide read and change nothing else."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Literal, NamedTuple

from codabench_operator.admin_api.control import Control
from codabench_operator.api.reports import Cause
from codabench_operator.api.status import Phase, Status
from codabench_operator.api.submission import Submission
from codabench_operator.config.sections import Timeouts
from codabench_operator.config.settings import Settings
from codabench_operator.controller.cluster_objects import (
    Job,
    NetworkPolicy,
    Node,
    Pod,
    VolumeClaim,
    WarningEvent,
)
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Fault, Reason, Wait, duration_text

MAX_MESSAGE = 3000
# Every run passes through these waits, and the Events of its Jobs and pods tell the same story.
_ROUTINE = (
    Wait.STARTING,
    Wait.PREPARING,
    Wait.SETTING_UP,
    Wait.REHEARSING,
    Wait.RUNNING,
    Wait.COLLECTING,
    Wait.UPLOADING,
    Wait.AWAITING_SCORING,
)
# Without evidence, these failures name no party.
_NOT_THE_CLUSTERS = (
    Reason.SETUP_FAILED,
    Reason.REHEARSAL_FAILED,
    Reason.INGESTION_FAILED,
    Reason.SCORING_FAILED,
    Reason.INVALID_SCORES,
    Reason.REJECTED,
)
GATEWAY_NOT_READY = "Waiting for the gateway, which is not ready."


class CreateError(NamedTuple):
    """The API server's error from an attempt to create a child object."""

    status: int
    message: str


@dataclass
class Observed:
    """The state of the cluster as one reconcile of one Submission sees it."""

    now: datetime
    jobs: dict[str, Job] = field(default_factory=dict)
    pods: list[Pod] = field(default_factory=list)
    claims: dict[str, VolumeClaim] = field(default_factory=dict)
    site_claims: Mapping[str, VolumeClaim] = field(default_factory=dict)  # All of the namespace's count.
    nodes: Mapping[str, Node] = field(default_factory=dict)
    network_policies: Mapping[str, NetworkPolicy] = field(default_factory=dict)  # The chart's are left out.
    own_claims: Container[str] = ()  # The operator owns the archive, the cache and the workspaces.
    control: Control = field(default_factory=Control)
    has_turn: bool = False
    has_setup_turn: bool = False
    is_kept_off_nodes: bool = False  # A turn is free, but new runs wait until a node has emptied.
    gateway_ready: bool = True
    quota_full: bool = False  # Some Submission waits for room in a ResourceQuota.
    create_error: CreateError | None = None
    warnings: Mapping[str, WarningEvent] = field(default_factory=dict)  # Each uid has its latest.

    def has_turn_for(self, stage: Stage) -> bool:
        return self.has_setup_turn if stage is Stage.SETUP else self.has_turn

    def pod_of(self, job: str) -> Pod | None:
        pods = [pod for pod in self.pods if pod.job == job]
        return min(pods, key=lambda pod: bool(pod.deleted), default=None)


class StageOutcome(Enum):
    """Where reconciling a stage has left it."""

    WAITING = auto()
    CHANGED = auto()  # An attempt was begun or given up, so the stages must be gone through again.
    ENDED = auto()


class Event(NamedTuple):
    """A Kubernetes Event to post once the status has been written."""

    reason: str
    message: str
    warning: bool


@dataclass
class Decision:
    """The result of one reconcile: the new status, the actions to take and the time to requeue."""

    submission: Submission  # The status of this copy becomes the new status.
    seen: Observed
    settings: Settings

    create: Stage | Literal["saver"] | None = None
    delete: list[Job | VolumeClaim] = field(default_factory=list)
    force_delete: list[Pod] = field(default_factory=list)
    delete_tokens: bool = False
    expire: bool = False
    finalizer: bool = False
    keeps_turn: bool = False  # The Submission keeps its turn although no stage is running.
    events: list[Event] = field(default_factory=list)
    requeue_at: datetime | None = None

    # The reconciler fulfils these requests and decides again, before it writes anything.
    wants_turn: Stage | None = None
    needs_live_read: bool = False  # The decision relies on an absence, which a stale cache can get wrong.

    @property
    def status(self) -> Status:
        return self.submission.status

    @property
    def timeouts(self) -> Timeouts:
        return self.settings.timeouts

    def requeue(self, moment: datetime) -> None:
        """Schedules another reconcile for that moment, unless an earlier one is scheduled."""
        self.requeue_at = min(moment, self.requeue_at or moment)

    def elapsed_or_requeue(self, since: datetime, seconds: float) -> bool:
        """Returns True if that long has passed. Otherwise it requeues for when it will have."""
        moment = since + timedelta(seconds=seconds)
        if self.seen.now < moment:
            self.requeue(moment)
        return self.seen.now >= moment

    def set_reason(self, reason: str, message: str, detail: str = "", *, warning: bool = False) -> datetime:
        """Sets the reason and message, and returns the time at which the reason last changed."""
        status, message = self.status, message[:MAX_MESSAGE]
        if status.reason != reason or not status.since:
            status.reason, status.since = reason, self.seen.now
            if reason not in _ROUTINE:
                self.events.append(Event(reason, message, warning))
        status.public_message, status.message = message, f"{message} {detail[:MAX_MESSAGE]}".strip()
        return status.since

    def wait_or_fail(
        self, reason: str, message: str, *, limit: float, then: Reason = Reason.WAIT_EXPIRED
    ) -> None:
        """Shows what the Submission waits for, and fails it once it has waited `limit` seconds for that."""
        since = self.set_reason(reason, message, warning=then is not Reason.WAIT_EXPIRED)
        if self.elapsed_or_requeue(since, limit):
            self.fail(Cause(reason=then, message=f"Gave up after {duration_text(limit)}. {message}"))

    def wait_for_turn(self, stage: Stage) -> None:
        self.wants_turn = stage
        settings, queue = self.settings, self.submission.queue
        limits = {
            "on the site": settings.limits.max_running,
            "for this queue": settings.queue(queue).max_running,
            "for one participant": settings.participant_cap(queue) if self.submission.participant else 0,
        }
        most = " and ".join(f"{limit} {what}" for what, limit in limits.items() if limit)
        message = "Waiting for a turn."
        if self.seen.is_kept_off_nodes:
            message = "Waiting for a turn, since some runs need a node to themselves."
        elif most:
            message = f"Waiting for a turn, since at most {most} may run at once."
        self.wait_or_fail(Wait.QUEUED, message, limit=self.timeouts.queue)

    def fail(self, cause: Cause) -> None:
        fault = cause.fault or (None if cause.reason in _NOT_THE_CLUSTERS else Fault.CLUSTER)
        self.finish(Phase.FAILED, cause.model_copy(update={"fault": fault}))

    def finish(self, phase: Phase, cause: Cause) -> None:
        status = self.status
        status.phase, status.fault = phase, cause.fault
        status.completion_time, status.since = self.seen.now, None
        self.events = [event for event in self.events if event.reason != cause.reason]
        self.set_reason(cause.reason, cause.message, cause.detail, warning=phase is Phase.FAILED)
        self.create, self.wants_turn, self.keeps_turn = None, None, False
