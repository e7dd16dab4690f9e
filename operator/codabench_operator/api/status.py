"""The models of a Submission's status. The controller writes all of it but `gateway` and `receipt`."""

from datetime import datetime
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field

from codabench_operator.api.base import Json, Model
from codabench_operator.api.datasets import UsedDataset
from codabench_operator.api.open_stages import EntryDigest, Fetched
from codabench_operator.api.policy import Policy
from codabench_operator.api.receipt import ReceiptEntry
from codabench_operator.api.reports import (
    BY_STAGE,
    Cause,
    Delivery,
    GatewayStatus,
    ProgramUse,
    Remark,
    Report,
    StageResult,
)
from codabench_operator.api.spec import Volumes, WritableDatasets
from codabench_operator.protocol import CLOSED_STAGES, SetupPart, Stage, scores_path
from codabench_operator.reasons import Fault, Reason, Wait


class Phase(StrEnum):
    """A step in a Submission's life cycle."""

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
    """A standard Kubernetes condition says whether the Submission has succeeded."""

    type: str
    """The type is always `Succeeded`."""
    status: Literal["True", "False", "Unknown"]
    """This is `Unknown` until the Submission ends, and then `True` only if it succeeded."""
    reason: str
    """This repeats `status.reason`."""
    message: str
    """This repeats `status.publicMessage`."""
    last_transition_time: datetime
    """The condition's `status` last changed at this time."""


class StageState(StrEnum):
    """A step in an attempt's life cycle."""

    RESOLVING = "Resolving"
    STARTING = "Starting"
    RUNNING = "Running"
    ENDED = "Ended"


class StageStatus(Model):
    """A stage's status describes its latest attempt."""

    attempt: int
    """Attempts are numbered from 1. Each has its own Job, folders and logs."""
    state: StageState
    """This says how far the attempt has come. In `Resolving`, it waits for its datasets' cache keys."""
    job: str
    """This Job runs the attempt."""
    job_uid: str | None = None
    """This is the Job's uid, which is set once the Job exists."""
    create_time: datetime
    """The attempt began at this time."""
    schedule_time: datetime | None = None
    """The attempt's pod was assigned to a node at this time."""
    start_time: datetime | None = None
    """The attempt's programs started at this time."""
    finish_time: datetime | None = None
    """The attempt and all of its programs had ended at this time."""
    refreshes_image: bool = False
    """If true, the attempt pulls the image although no pull policy asks for it, in case its tag has moved."""
    pull_error: str | None = None
    """The kubelet last gave this reason for not having the image, such as `ImagePullBackOff`."""
    image_digest: str | None = None
    """The attempt's programs ran in the image with this digest."""
    exit_codes: dict[str, int] = Field(default_factory=dict)
    """This maps each program to the exit code that the kubelet reported."""
    programs: dict[str, ProgramUse] | None = None
    """This maps each program to what it used. It is set when the attempt ends."""
    exclusive: bool | None = None
    """If true, no other run shares the node with the attempt's pod. A retry after crowding has this too."""
    failure: Cause | None = None
    """This says why the attempt failed, if it did."""
    blocked: bool = False
    """If true, the pod could not start and gave up its turn under `limits.maxRunning`. Its programs start
    only once it has a turn again."""
    superseded: bool = False
    """If true, another attempt replaces this one."""
    passed: bool | None = None
    """If true, this setup or rehearsal has succeeded, and the run has gone on in a new workspace."""
    started_ahead: bool = False
    """If true, the pod was started while ingestion's was ending. Losing it before its programs start costs no
    retry."""
    in_scoring_pod: bool = False
    """Only version 0.1 set this, on the ingestion that it listed for a run with no ingestion program."""


class Retry(Model):
    """A retry records an attempt that a transient fault interrupted."""

    stage: Stage
    """The fault interrupted this stage."""
    attempt: int
    """The fault interrupted the attempt with this number."""
    reason: str
    """This names the fault with one of the values of `status.reason`, such as `PodLost`."""
    message: str
    """This explains the fault to a person."""
    time: datetime
    """The controller gave up the attempt at this time."""


class PastWait(Model):
    """A time in which the Submission waited for one thing."""

    reason: str
    """This was its `status.reason`."""
    start_time: datetime
    """The wait began at this time."""
    finish_time: datetime | None = None
    """The wait ended at this time."""


class Allocation(Model):
    """An allocation records what one attempt's pod held on its node, as the cluster admitted it."""

    stage: Stage
    """The pod belonged to this stage."""
    attempt: int
    """The pod belonged to the attempt with this number."""
    cpu: float
    """The pod reserved this many CPUs."""
    memory: int
    """The pod reserved this many bytes of memory."""
    gpus: int
    """The pod had this many GPUs or MIG slices."""
    start_time: datetime
    """The pod was assigned to a node at this time."""
    finish_time: datetime | None = None
    """The pod had ended at this time."""


class InheritedPlacement(Model):
    """The scheduling constraints of the pod that got the node, including those that the cluster added."""

    node_selector: dict[str, str] = Field(default_factory=dict)
    """The pod had this node selector."""
    tolerations: list[Json] = Field(default_factory=list)
    """The pod had these tolerations."""


class WorkspaceState(StrEnum):
    """A step in a workspace's life cycle."""

    IN_USE = "InUse"
    SAVING = "Saving"
    SAVED = "Saved"
    KEPT = "Kept"
    DELETED = "Deleted"


class Workspace(Model):
    """The status of the volume that a Submission's stages share."""

    number: int
    """Workspaces are numbered from 1. Each open stage takes a new one, and so does a change of node."""
    claim_name: str
    """This names the workspace's PersistentVolumeClaim."""
    uid: str | None = None
    """This is the claim's uid, which is set once the claim exists."""
    state: WorkspaceState = WorkspaceState.IN_USE
    """This tracks clean-up. `Kept` means that the workspace stays, since it has files the archive lacks."""
    since: datetime | None = None
    """The workspace's `state` last changed at this time."""
    message: str | None = None
    """This says why the workspace is kept, or what was lost with it."""


class ClaimVersion(Model):
    """The state of one of the site's claims when an attempt began."""

    uid: str
    """This is the claim's uid."""
    revision: int
    """`data put` and `data rm` had changed the claim this many times."""


class Status(Model):
    """The observed state of a Submission."""

    phase: Phase = Phase.PENDING
    """The phase is the step of its life cycle that the Submission has reached."""
    reason: str | None = None
    """This says why the Submission ended or what it waits for, as one stable CamelCase word."""
    message: str | None = None
    """This explains `reason` to a person. It may quote a program's output."""
    public_message: str | None = None
    """This is `message` without quotes from programs or files. Events and Codabench's status show it."""
    fault: Fault | None = None
    """This says who is responsible for a failure. It is absent if the run does not show that."""
    since: datetime | None = None
    """`reason` last changed at this time."""
    node: str | None = None
    """This node holds the workspace and runs both stages."""
    placement: InheritedPlacement | None = None
    """Later pods get these constraints too, so that they can follow the first one to its node."""
    scores: dict[str, float] | None = None
    """The scoring program wrote these scores. Of more than 500, only 100 stand here."""
    score_count: int | None = None
    """There are this many scores. It is set only if `scores` has just some of them, and the archive then
    has them all."""
    summary: str | None = None
    """This shows the first few scores in one line, for `kubectl get`."""
    notes: list[Remark] = Field(default_factory=list)
    """These notes describe irregularities that did not stop the run."""
    conditions: list[Condition] = Field(
        default_factory=list,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    """The only condition is `Succeeded`, which `kubectl wait` can wait for."""
    start_time: datetime | None = None
    """The Submission left the queue at this time."""
    completion_time: datetime | None = None
    """The Submission reached its final phase at this time."""
    policy: Policy | None = None
    """This policy is in force. Loosening the chart's policy later does not loosen it."""
    dataset: UsedDataset | None = None
    """The run uses this site dataset. Changing the chart's values later does not change its folders."""
    volumes: Volumes | None = None
    """The run had these volumes when it started, and keeps them until its end."""
    claim_versions: dict[str, ClaimVersion] | None = None
    """This has the version of each claim that the run mounts. If its folders change, the run starts again."""
    archive_path: str | None = None
    """The Submission's logs and kept outputs are in this folder of the archive volume."""
    workspace: Workspace | None = None
    """The workspace is the volume that both stages share."""
    stages: dict[Stage, StageStatus] = Field(default_factory=dict, **BY_STAGE)
    """This holds the latest attempt of each stage that has had a pod."""
    scoring_ahead: StageStatus | None = None
    """This attempt at scoring has its pod started while ingestion's is ending. Its runner is told nothing
    until ingestion has ended, and the attempt moves to `stages`."""
    retries: list[Retry] = Field(default_factory=list)
    """This lists the attempts that a transient fault interrupted."""
    waits: list[PastWait] | None = None
    """This lists the first 40 waits, but for those that are part of running a stage."""
    allocations: list[Allocation] = Field(default_factory=list)
    """This lists the resources of every attempt that reached a node."""
    writable_datasets: WritableDatasets | None = None
    """This rule for writable copies was in force when the Submission started, and holds until its end."""
    refresh_failed: bool = False
    """If true, the image could not be pulled afresh, so the node's own copy is used if there is one."""
    cache_bypassed: bool = False
    """If true, the node's cache could not be used, so the datasets are unpacked in the workspace."""
    runs_command: bool = False
    """If true, the submission has its own command, which runs in place of an ingestion program."""
    entry_digest: EntryDigest | None = None
    """The submission's own image has this digest."""
    fetches_afresh: bool | None = None
    """If true, what an earlier setup fetched was lost or was for another image, so none of it is used."""
    receipt: list[ReceiptEntry] = Field(default_factory=list)
    """The receipt lists what left the cluster and what was withheld. The gateway writes it."""
    gateway: GatewayStatus = Field(default_factory=GatewayStatus)
    """The gateway writes this part, to tell the controller about runners, uploads and the archive."""

    def report(self, stage: Stage) -> Report | None:
        """Returns the report on the stage's latest attempt."""
        report = self.gateway.reports.get(stage)
        current = self.stages.get(stage)
        return report if report and current and report.attempt == current.attempt else None

    def result(self, stage: Stage) -> StageResult | None:
        report = self.report(stage)
        return report.result if report else None

    def latest(self, stage: Stage) -> StageStatus | None:
        """Returns the stage's latest attempt, unless it has been given up."""
        current = self.stages.get(stage)
        return current if current and not current.superseded else None

    @property
    def jobs_in_workspace(self) -> dict[str, Stage]:
        """The Jobs of the attempts that the present workspace is for."""
        return {it.job: stage for stage, it in self.stages.items() if not (it.superseded or it.passed)}

    @property
    def open_failure(self) -> Cause | None:
        """The failure of the setup or the rehearsal, if the run ends with that."""
        failures = (it.failure for stage, it in self.stages.items() if stage.is_open and not it.superseded)
        return next(filter(None, failures), None)

    @property
    def reused(self) -> dict[SetupPart, Fetched]:
        """What the run takes over from the setup of an earlier one."""
        entry = self.gateway.entry
        return (entry.cached or {}) if entry and not self.fetches_afresh else {}

    @property
    def fetched(self) -> dict[SetupPart, Fetched]:
        """The packages and models that are ready for the run."""
        setup, result = self.latest(Stage.SETUP), self.result(Stage.SETUP)
        return self.reused | ((result.fetched or {}) if setup and setup.passed and result else {})

    def ends_well(self, stage: Stage) -> bool:
        """Whether the runner has reported that the stage's programs all succeeded.

        Only the kubelet's exit codes end a stage. Steps that do no harm if it disagrees may begin before.
        """
        current, result = self.latest(stage), self.result(stage)
        if not current or current.failure or not result or result.failure or result.has_command:
            return False
        return all(run.exit_code == 0 for run in result.programs.values())

    @property
    def has_predictions(self) -> bool:
        """Whether the workspace has something to score."""
        if not self.latest(Stage.INGESTION):
            scored = self.result(Stage.SCORING)
            return scored is not None and scored.has_entry
        result = self.result(Stage.INGESTION)
        return result is not None and not (result.failure or result.has_command)

    @property
    def exit_codes(self) -> dict[str, int]:
        """The exit code of each program of ingestion and scoring whose stage has ended."""
        closed = (it for stage, it in self.stages.items() if not stage.is_open)
        return {role: code for it in closed for role, code in it.exit_codes.items()}

    def use(self, stage: Stage) -> dict[str, ProgramUse]:
        """Returns what the stage's programs used. Until the stage has ended, that is the runner's word."""
        current, result = self.latest(stage), self.result(stage)
        return (current.programs or dict(result.programs)) if current and result else {}

    @property
    def program_use(self) -> dict[str, ProgramUse]:
        return {role: use for stage in CLOSED_STAGES for role, use in self.use(stage).items()}

    @property
    def crashed_programs(self) -> list[str]:
        """The programs that were to make the predictions, and exited with an error."""
        return [role for role, code in self.exit_codes.items() if code and role != "scoring"]

    def with_scoring_begun(self) -> Self:
        """Returns a view in which the attempt in `scoring_ahead`, if there is one, is scoring's latest."""
        if not self.scoring_ahead or self.scoring_ahead.superseded:
            return self
        return self.model_copy(update={"stages": self.stages | {Stage.SCORING: self.scoring_ahead}})

    @property
    def scores_path(self) -> str | None:
        """The path of all the scores within the run's folder in the archive, if `scores` has only some."""
        return scores_path(self.stages[Stage.SCORING].attempt) if self.score_count else None

    def delivery(self, stage: Stage) -> Delivery | None:
        delivery = self.gateway.deliveries.get(stage)
        current = self.stages.get(stage)
        return delivery if delivery and current and delivery.attempt == current.attempt else None

    def logs_saved(self, stage: Stage) -> bool:
        """Whether the archive has the latest attempt's logs, or the attempt never wrote any."""
        report = self.report(stage)
        return not report or not report.pod_uid or report.logs_saved

    @property
    def has_late_review(self) -> bool:
        """Whether version 0.1 stored this, which kept a review after success in the reason alone."""
        return self.phase is Phase.SUCCEEDED and self.reason in (Wait.AWAITING_APPROVAL, Reason.REJECTED)

    @property
    def settled(self) -> bool:
        """Whether the Submission has ended, and no pod is still sending files from its workspace."""
        busy = self.workspace and self.workspace.state in (WorkspaceState.IN_USE, WorkspaceState.SAVING)
        return self.phase.final and not busy
