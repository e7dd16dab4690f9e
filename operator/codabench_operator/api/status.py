"""What happened. The controller writes all of it but `gateway` and `receipt`, which are the gateway's."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field

from codabench_operator.api.base import Json, Model, rules
from codabench_operator.api.policy import Output, Policy
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Fault, Wait

# A CRD cannot list the keys of a map, so a rule does.
_BY_STAGE: Json = rules(("self.all(key, key in ['ingestion', 'scoring'])", "the keys must be stages"))


class Phase(StrEnum):
    PENDING = "Pending"
    INGESTING = "Ingesting"
    AWAITING_SCORING = "AwaitingScoring"
    SCORING = "Scoring"
    AWAITING_APPROVAL = "AwaitingApproval"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"

    @property
    def final(self) -> bool:
        return self in (Phase.SUCCEEDED, Phase.FAILED, Phase.CANCELLED)


class Condition(Model):
    type: str
    """`Succeeded`."""
    status: Literal["True", "False", "Unknown"]
    """`Unknown` until the end."""
    reason: str
    """As `status.reason`."""
    message: str
    """As `status.publicMessage`."""
    last_transition_time: datetime
    """When `status` last changed."""


class Remark(Model):
    message: str
    """Quotes no program and no file, so it may leave the cluster under any policy."""
    detail: str = ""
    """The rest, which leaves only where logs may."""

    @property
    def full(self) -> str:
        return f"{self.message} {self.detail}".strip()


class Hint(Remark):
    fault: Fault | None = None
    """Whose fault it is if the scorer then fails."""


class Cause(Remark):
    reason: str
    """As `status.reason`."""
    fault: Fault | None = None
    """As `status.fault`."""
    transient: bool = Field(False, alias="passing")
    """Whether another attempt may go better."""
    missing_source: str | None = None
    """The source of which its storage said that there is no such file, if that is the cause."""


class ProgramRun(Model):
    exit_code: int | None = None
    """Absent when the program was stopped or never started."""
    seconds: float = 0
    """How long it ran."""
    stopped: bool = False
    """The runner stopped it."""
    out_of_memory: bool = False
    """The kernel killed one of its processes. The kubelet can miss that when it was not the first one."""
    stderr_tail: str = Field("", alias="lastWords")
    """The end of its standard error, if it failed."""


class StageResult(Model):
    """What a runner saw."""

    programs: dict[str, ProgramRun] = Field(default_factory=dict)
    """The programs that were released: `ingestion`, `submission` or `scoring`."""
    failure: Cause | None = None
    """What ended the stage early."""
    notes: list[Remark] = Field(default_factory=list)
    """Remarks that did not stop it."""
    hints: list[Hint] = Field(default_factory=list)
    """Likely causes, to be told only if the Submission fails."""
    scores: dict[str, float] | None = None
    """The scores that were read."""
    has_command: bool = False
    """The submission has a command of its own, so it needs a pod with the competition's image."""
    cache_hits: int = 0
    """Datasets that the node already held."""


class Report(Model):
    attempt: int
    """The attempt that this report is about."""
    datasets: dict[str, str] | None = None
    """The cache key of each dataset that can be cached."""
    pod_uid: str | None = None
    """The one pod that may run this attempt."""
    prepared_time: datetime | None = None
    """When the sources were in place."""
    start_time: datetime | None = None
    """When the programs were released."""
    result_time: datetime | None = None
    """When the result arrived."""
    result: StageResult | None = None
    """How the stage ended."""
    logs_saved: bool = False
    """The archive has all of this attempt's logs."""


class Delivery(Model):
    attempt: int
    """The attempt whose outputs were delivered."""
    error: str | None = None
    """Why an upload was given up."""


class GatewayStatus(Model):
    reports: dict[Stage, Report] = Field(default_factory=dict, max_length=2, json_schema_extra=_BY_STAGE)
    """What each stage's runner reported."""
    deliveries: dict[Stage, Delivery] = Field(default_factory=dict, max_length=2, json_schema_extra=_BY_STAGE)
    """The stages whose outputs have all been sent or withheld."""
    submission_md5: str | None = None
    """The digest of the submission's zip, which Codabench asks for."""
    outputs: Literal["Saved", "InWorkspace"] | None = None
    """Whether the outputs that were not uploaded are in the archive, or did not fit."""
    urls_expire_time: datetime | None = None
    """When the first upload URL of a result that needs approval expires, if its signature says."""
    footer_sha256: str | None = None
    """The digest of the footer that the gateway has added to the uploaded stderr, or has given up on."""
    archived: bool = False
    """The archive has the final status."""


class StageState(StrEnum):
    RESOLVING = "Resolving"
    STARTING = "Starting"
    RUNNING = "Running"
    ENDED = "Ended"


class StageStatus(Model):
    attempt: int
    """Counts from 1. Each attempt has its own Job, folders and logs."""
    state: StageState
    """How far the attempt has come."""
    job: str
    """The attempt's Job."""
    job_uid: str | None = None
    """Set once the Job exists."""
    create_time: datetime
    """When the attempt began."""
    schedule_time: datetime | None = None
    """When its pod had a node."""
    start_time: datetime | None = None
    """When its programs were released."""
    finish_time: datetime | None = None
    """When they had all ended."""
    exit_codes: dict[str, int] = Field(default_factory=dict)
    """Each program's exit code, from the kubelet."""
    failure: Cause | None = None
    """Why the attempt failed."""
    blocked: bool = False
    """Its pod could not start, so it gave up its turn. Its programs start only once it has one again."""
    superseded: bool = False
    """Another attempt takes this one's place."""


class Retry(Model):
    stage: Stage
    """The stage that was interrupted."""
    attempt: int
    """Its attempt."""
    reason: str
    """Why."""
    message: str
    """What happened."""
    time: datetime
    """When."""


class WorkspaceState(StrEnum):
    IN_USE = "InUse"
    SAVING = "Saving"
    SAVED = "Saved"
    KEPT = "Kept"
    DELETED = "Deleted"


class Workspace(Model):
    number: int
    """Counts from 1. Starting again on another node takes a new workspace."""
    claim_name: str
    """The PersistentVolumeClaim."""
    uid: str | None = None
    """Set once the claim exists."""
    state: WorkspaceState = WorkspaceState.IN_USE
    """`Kept` means that it holds something that the archive lacks, so clean-up leaves it."""
    since: datetime | None = None
    """When `state` last changed."""
    message: str | None = None
    """Why it is kept, or what was lost with it."""


class Outcome(StrEnum):
    SENT = "Sent"
    FAILED = "Failed"
    WITHHELD = "Withheld"


class ReceiptEntry(Model):
    output: Output
    """What kind of thing."""
    name: str = Field("", max_length=128)
    """Which one, such as `scoring.stderr`."""
    stage: Stage | None = None
    """The stage that made it."""
    outcome: Outcome
    """`Failed` means that the receiver did not confirm all of it: some or all of it may have arrived."""
    host: str = Field("", max_length=300)
    """Where it went."""
    bytes: int = 0
    """Its size. In the status, the sum over `count` times."""
    sha256: str = Field("", max_length=64)
    """Its digest. In the status, of the last time."""
    time: datetime
    """When. In the status, the last time."""
    count: int = 1
    """How many times. The archive lists each."""
    why: str = Field("", max_length=500)
    """Why it was withheld or failed."""


class Status(Model):
    phase: Phase = Phase.PENDING
    """Where the Submission stands."""
    reason: str | None = None
    """Why it ended or what it waits for, as one stable CamelCase word."""
    message: str | None = None
    """The same for a person. It may quote a program."""
    public_message: str | None = None
    """The message without such quotes. Events show it, and so does Codabench beside the status."""
    fault: Fault | None = None
    """Whose problem a failure is."""
    since: datetime | None = None
    """When `reason` last changed."""
    node: str | None = None
    """The node that holds the workspace."""
    scores: dict[str, float] | None = None
    """The scorer's numbers."""
    summary: str | None = None
    """The first few scores, for `kubectl get`."""
    notes: list[Remark] = Field(default_factory=list)
    """Remarks that did not stop the run."""
    conditions: list[Condition] = Field(
        default_factory=list,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    """The `Succeeded` condition."""
    start_time: datetime | None = None
    """When the Submission left the queue."""
    completion_time: datetime | None = None
    """When it ended."""
    policy: Policy | None = None
    """The policy in force. Loosening the chart's policy later does not loosen it."""
    archive_path: str | None = None
    """The Submission's folder on the archive volume."""
    workspace: Workspace | None = None
    """The volume that both stages share."""
    stages: dict[Stage, StageStatus] = Field(default_factory=dict, max_length=2, json_schema_extra=_BY_STAGE)
    """The latest attempt of `ingestion` and of `scoring`."""
    retries: list[Retry] = Field(default_factory=list)
    """The attempts that a transient fault cut short."""
    runs_command: bool = False
    """The submission turned out to have a command of its own."""
    receipt: list[ReceiptEntry] = Field(default_factory=list)
    """What left the cluster and what was withheld."""
    gateway: GatewayStatus = Field(default_factory=GatewayStatus)
    """The gateway's word to the controller."""

    def report(self, stage: Stage) -> Report | None:
        """The report on the stage's latest attempt."""
        report, current = self.gateway.reports.get(stage), self.stages.get(stage)
        return report if report and current and report.attempt == current.attempt else None

    def result(self, stage: Stage) -> StageResult | None:
        report = self.report(stage)
        return report.result if report else None

    def delivery(self, stage: Stage) -> Delivery | None:
        delivery, current = self.gateway.deliveries.get(stage), self.stages.get(stage)
        return delivery if delivery and current and delivery.attempt == current.attempt else None

    def logs_saved(self, stage: Stage) -> bool:
        """Also true of an attempt that never came to write any."""
        report = self.report(stage)
        return not report or not report.pod_uid or report.logs_saved

    @property
    def awaits_approval(self) -> bool:
        """Whether a reviewer must decide. That includes a result that ended before review was required."""
        return self.phase is Phase.AWAITING_APPROVAL or self.reason == Wait.AWAITING_APPROVAL

    @property
    def settled(self) -> bool:
        """It has ended, and nothing more will come from its workspace by itself."""
        busy = self.workspace and self.workspace.state in (WorkspaceState.IN_USE, WorkspaceState.SAVING)
        return self.phase.final and not busy
