"""The models of a Submission's spec, and the CEL rules that validate it."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from codabench_operator.api.affinity import AffinityJson
from codabench_operator.api.base import (
    NOT_SPACE,
    Json,
    Model,
    ObjectName,
    Quantity,
    TimeLimit,
    Trimmed,
    rules,
)
from codabench_operator.api.datasets import DatasetName
from codabench_operator.api.env import Env
from codabench_operator.api.open_stages import ImagePatterns, Pins, Rehearsal, Setup
from codabench_operator.api.policy import FILE_OUTPUTS, Policy
from codabench_operator.api.sources import Claim, Source
from codabench_operator.protocol import LOG_NAMES, MAX_NOTE

PullPolicy = Literal["Always", "IfNotPresent", "Never"]
Short = Annotated[str, Field(max_length=317)]


class Resources(Model):
    """The resource requests and limits of a container."""

    requests: dict[str, Quantity] | None = Field(None, max_length=16)
    """The scheduler reserves these amounts for the container."""
    limits: dict[str, Quantity] | None = Field(None, max_length=16)
    """The container may use at most these amounts of resources such as `memory` or `nvidia.com/gpu`."""


class Toleration(Model):
    """A toleration lets a pod run on nodes that have a matching taint."""

    key: Short | None = None
    """The toleration applies to taints with this key. Empty matches all keys."""
    operator: Literal["Equal", "Exists"] | None = None
    """`Equal` requires the taint's value to match, and `Exists` accepts any value."""
    value: Short | None = None
    """The taint must have this value if the operator is `Equal`."""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The toleration applies to taints with this effect. Empty matches all effects."""
    toleration_seconds: int | None = None
    """The pod stays this many seconds on a node that has a `NoExecute` taint."""

    def tolerates(self, taint: Json) -> bool:
        same_value = self.operator == "Exists" or (self.value or "") == taint.get("value", "")
        return (
            self.key in (None, "", taint["key"]) and self.effect in (None, "", taint["effect"]) and same_value
        )


class Placement(Model):
    """The scheduling constraints of run pods."""

    node_selector: dict[str, Short] | None = Field(None, max_length=64)
    """Run pods are scheduled only on nodes that have all of these labels."""
    affinity: AffinityJson | None = None
    """Run pods get this affinity, which has the same form as a pod's."""
    tolerations: list[Toleration] | None = Field(None, max_length=64)
    """Run pods get these tolerations, which let them run on tainted nodes."""

    def overridden_by(self, other: "Placement | None") -> "Placement":
        return self.model_copy(update={name: value for name, value in other or () if value})


class Volumes(Model):
    """The site's claims that are mounted into programs."""

    data: Claim | None = None
    """This claim is mounted read-only at `/app/data` for every program."""
    reference: Claim | None = None
    """This claim is mounted read-only at `/app/reference` for the scoring program."""

    def overridden_by(self, other: "Volumes | None") -> "Volumes":
        return self.model_copy(update={name: value for name, value in other or () if value})

    def folders(self) -> list[Claim]:
        return [folder for folder in (self.data, self.reference) if folder]


class Reference(Model):
    """A reference points to a Secret that holds a registry login."""

    name: ObjectName
    """This names a Secret in the same namespace."""


class Destinations(Model):
    """A reference to the Secret that holds a stage's upload URLs."""

    secret_name: ObjectName
    """This Secret holds the URLs to PUT to, under the keys `predictions`, `scoringOutput`, `detailedResults`
    and `PROGRAM.STREAM`, such as `ingestion.stdout`, `submission.stdout` or `scoring.stderr`. In ingestion's,
    `open.stdout` and `open.stderr` get the logs of the setup and the rehearsal."""


class StageSpec(Model):
    """The fields that both stages have."""

    time_limit_seconds: TimeLimit | None = None
    """The program is stopped this many seconds after it starts. The chart sets the default."""
    resources: Resources | None = None
    """The program gets these requests and limits. The chart's defaults fill in unnamed resources."""
    env: Env | None = None
    """The program gets these variables, on top of the chart's defaults."""
    destinations_from: Destinations | None = None
    """This says where the stage's logs and outputs are uploaded. Without it, nothing is uploaded."""


class Ingestion(StageSpec):
    """The spec of the stage that runs the submission to make predictions."""

    program: Source | None = None
    """This organizer's program runs the submission. Without it, the submitted files are scored."""
    input_data: Source | None = None
    """This dataset is mounted at `/app/input_data`."""
    during_scoring: bool = False
    """If true, ingestion runs beside the scoring program, not before it. `program` and `inputData` may then
    be added together with `scoring`."""
    sees_scoring_files: bool = False
    """If true, ingestion also sees the reference data and the scoring output. It needs `duringScoring`."""
    fail_on_error: bool = False
    """If true, the Submission fails when the program exits with an error. Otherwise its output is scored."""


class Scoring(StageSpec):
    """The spec of the stage that turns predictions into scores."""

    program: Source
    """This is the organizer's program that writes `scores.json` or `scores.txt`."""
    reference_data: Source | None = None
    """This dataset, which usually holds the ground truth, is mounted at `/app/input/ref`."""
    submission_in_results: bool = True
    """If true, `/app/input/res` also holds the submission's files. On a name clash the prediction wins."""


class Dialect(StrEnum):
    """A generation of Codabench's own worker, and of the messages that its server sends."""

    OLDER = "older"  # up to v1.26
    NEWER = "newer"


class WritableDatasets(StrEnum):
    """The rule for which datasets a run gets a writable copy of."""

    AUTO = "Auto"
    ALWAYS = "Always"
    NEVER = "Never"


class Approval(StrEnum):
    """A reviewer's decision on a Submission's results."""

    APPROVED = "Approved"
    REJECTED = "Rejected"


UserName = Annotated[str, Field(max_length=512)]
WITHHOLDABLE = (*(output.value for output in FILE_OUTPUTS), *LOG_NAMES)


class Review(Model):
    """The record of who decided on a Submission's results."""

    reviewer: UserName
    """This is the reviewer's Kubernetes user name. The API server refuses any other."""
    comment: str = Field("", max_length=MAX_NOTE)
    """This is the reviewer's comment. It stays in the cluster."""
    message: str | None = Field(None, max_length=MAX_NOTE)
    """The participant is shown this text with a rejection."""
    withhold: list[Annotated[str, Field(json_schema_extra={"enum": list(WITHHOLDABLE)})]] | None = Field(
        None, max_length=len(WITHHOLDABLE)
    )
    """An approval releases everything but these outputs. `log` stands for all the logs."""


class Cancellation(Model):
    """The record of who stopped a Submission, and why."""

    by: UserName
    """This is the Kubernetes user name of whoever cancelled it. The API server refuses any other."""
    message: str = Field("", max_length=MAX_NOTE)
    """The participant is shown this text."""


def _unchanged(field: str) -> str:
    new, old = f"self.{field}", f"oldSelf.{field}"
    return f"has({new}) == has({old}) && (!has({new}) || {new} == {old})"


def _immutable(*fields: str, unless: str = "") -> list[tuple[str, str]]:
    """Returns an immutability rule per field, so that errors name it. `{}` in `unless` is the field."""
    return [
        (
            f"{unless.format(field)} || ({_unchanged(field)})" if unless else _unchanged(field),
            f"{field} cannot change: create a new Submission",
        )
        for field in fields
    ]


_NO_INGESTION = "!has(self.ingestion) || !has(oldSelf.ingestion)"
_ARRIVES_WITH_SCORING = "self.ingestion.duringScoring && !has(oldSelf.scoring) && !has(oldSelf.{})"
_SPEC_RULES = rules(
    ("has(self.submission) || has(self.predictions)", "give submission, or predictions made elsewhere"),
    (
        "!has(self.ingestion) || !self.ingestion.seesScoringFiles || self.ingestion.duringScoring",
        "ingestion.seesScoringFiles needs ingestion.duringScoring",
    ),
    (
        "!has(self.predictions) || !has(self.ingestion) || !has(self.ingestion.program)"
        " || self.ingestion.duringScoring",
        "predictions replace the ingestion program: give one of the two",
    ),
    (
        "!has(self.submission) || !has(self.submission.claim) || !(has(self.participantImages)"
        " || (has(self.setup) && self.setup.enabled) || (has(self.rehearsal) && self.rehearsal.enabled))",
        "setup, rehearsal and participantImages mount no claim, so give the submission by url or inline",
    ),
    *_immutable("setup", "rehearsal", "participantImages", "pinned"),
    *_immutable("image", "entrypoint", "imagePullPolicy", "imagePullSecrets", "submission", "predictions"),
    *_immutable("dataset", "dialect", "writableDatasets", "exclusive"),
    *_immutable("runSubmissionCommand", "placement", "priorityClassName", "volumes", "workspaceSize"),
    *_immutable("confidential", "upload", "network", "mirrorLogs", "scores"),
    ("has(self.ingestion) == has(oldSelf.ingestion)", "ingestion cannot change: create a new Submission"),
    *_immutable("ingestion.duringScoring", "ingestion.seesScoringFiles", unless=_NO_INGESTION),
    *_immutable("ingestion.failOnError", "ingestion.timeLimitSeconds", unless=_NO_INGESTION),
    *_immutable("ingestion.resources", "ingestion.env", "ingestion.destinationsFrom", unless=_NO_INGESTION),
    *_immutable(
        "ingestion.program", "ingestion.inputData", unless=f"{_NO_INGESTION} || ({_ARRIVES_WITH_SCORING})"
    ),
    *_immutable("scoring", "approval", "review", "cancellation", unless="!has(oldSelf.{})"),
    (
        "!has(self.review) || has(oldSelf.review) || (has(self.approval) && !has(oldSelf.approval))",
        "review can only be set together with approval",
    ),
    (
        "!has(self.cancellation) || has(oldSelf.cancellation) || (self.cancelled && !oldSelf.cancelled)",
        "cancellation can only be set together with cancelled",
    ),
    ("self.requireApproval || !oldSelf.requireApproval", "requireApproval cannot be turned off"),
    ("self.cancelled || !oldSelf.cancelled", "a cancelled Submission cannot be resumed"),
)


class Spec(Policy):
    """The spec says what to run. Its policy fields can tighten the chart's policy, but never loosen it."""

    model_config = ConfigDict(json_schema_extra=_SPEC_RULES)

    image: Trimmed = Field(max_length=512, pattern=f"^{NOT_SPACE}+$")
    """The programs run in this container image, which the competition chooses."""
    entrypoint: list[Annotated[str, Field(max_length=4096)]] | None = Field(None, max_length=64)
    """This replaces the image's ENTRYPOINT, for one that does not run its arguments. `[env]` removes it."""
    image_pull_policy: PullPolicy | None = None
    """This sets when the kubelet pulls `image`. The chart sets the default."""
    image_pull_secrets: list[Reference] | None = Field(None, max_length=16)
    """These Secrets hold registry logins for `image`. They are used in addition to the chart's."""
    submission: Source | None = None
    """These are the participant's files, which are mounted at `/app/ingested_program`."""
    predictions: Source | None = None
    """These predictions were made elsewhere, and are scored without running ingestion."""
    dataset: DatasetName | None = None
    """The run uses this dataset of the site's, under its policy too. Its folders take the place of
    `ingestion.inputData` and `scoring.referenceData`. A queue's run gets its dataset from its task."""
    dialect: Dialect | None = None
    """The run's files are laid out as by this generation of Codabench's own worker: `older` is up to v1.26,
    and `newer` is from v1.27. A queue and `kubectl codabench submit` set it."""
    writable_datasets: WritableDatasets | None = None
    """This says which datasets programs get a writable copy of. `Auto` copies those whose zip is at most
    1 GiB, and `Always` also copies the submission. A claim is never copied. The default is the chart's if
    there is a `dialect`, and otherwise `Never`."""
    run_submission_command: bool = False
    """If true and there is no ingestion program, any command in the submission's own metadata is run."""
    participant_images: ImagePatterns | None = None
    """The submission's `metadata.yaml` may name an `image` that matches one of these patterns, such as
    `registry.example.org/entries/*`. Ingestion then runs in that image."""
    setup: Setup | None = None
    """The setup stage fetches the packages and models that the submission asks for."""
    rehearsal: Rehearsal | None = None
    """The rehearsal tries ingestion on harmless samples, before the site's dataset is attached."""
    pinned: Pins | None = None
    """These exact versions take the place of those that the submission asks for. `rerun` sets them."""
    ingestion: Ingestion | None = None
    """The ingestion stage runs the submission on the input data to make predictions."""
    scoring: Scoring | None = None
    """The scoring stage scores the predictions. Until it is added, the Submission is `AwaitingScoring`."""
    exclusive: bool | None = None
    """If true, no other run of the release shares the node with this one's programs. The chart sets the
    default."""
    placement: Placement | None = None
    """This chooses the nodes that may run the Submission. Both stages run on the same node."""
    priority_class_name: ObjectName | None = None
    """Run pods get this PriorityClass. The chart sets the default."""
    volumes: Volumes | None = None
    """These claims give programs the site's own data. The chart sets the default."""
    workspace_size: Quantity | None = None
    """The two stages share this disk allowance. The chart sets the default."""
    approval: Approval | None = None
    """A reviewer sets this once, to release or reject the results of a run that is `AwaitingApproval`, or the
    held logs and outputs of one that has `Failed`."""
    review: Review | None = None
    """This names whoever set `approval`, and is set with it. Without it, the decision is unnamed."""
    cancelled: bool = False
    """Setting this to true stops the run for good. The logs so far are kept."""
    cancellation: Cancellation | None = None
    """This names whoever set `cancelled`, and is set with it."""
