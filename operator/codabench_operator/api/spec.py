"""What a user asks for."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from codabench_operator.api.affinity import AffinityJson
from codabench_operator.api.base import NOT_SPACE, Json, Model, ObjectName, Quantity, Trimmed, rules
from codabench_operator.api.policy import Policy
from codabench_operator.api.sources import Claim, Source

PullPolicy = Literal["Always", "IfNotPresent", "Never"]
TimeLimit = Annotated[int, Field(ge=1, le=366 * 24 * 3600)]
Short = Annotated[str, Field(max_length=317)]


class Resources(Model):
    requests: dict[str, Quantity] | None = Field(None, max_length=16)
    """What the scheduler reserves."""
    limits: dict[str, Quantity] | None = Field(None, max_length=16)
    """What the program may use, such as `memory` or `nvidia.com/gpu`."""


class Toleration(Model):
    key: Short | None = None
    """The taint's key. Empty matches all."""
    operator: Literal["Equal", "Exists"] | None = None
    """Whether the taint's value must match."""
    value: Short | None = None
    """The taint's value."""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint's effect. Empty matches all."""
    toleration_seconds: int | None = None
    """How long to stay on a node with a `NoExecute` taint."""

    def tolerates(self, taint: Json) -> bool:
        same_value = self.operator == "Exists" or (self.value or "") == taint.get("value", "")
        return (
            self.key in (None, "", taint["key"]) and self.effect in (None, "", taint["effect"]) and same_value
        )


class Placement(Model):
    node_selector: dict[str, Short] | None = Field(None, max_length=64)
    """As in a pod."""
    affinity: AffinityJson | None = None
    """As in a pod."""
    tolerations: list[Toleration] | None = Field(None, max_length=64)
    """As in a pod."""

    def overridden_by(self, other: "Placement | None") -> "Placement":
        return self.model_copy(update={name: value for name, value in other or () if value})


class Volumes(Model):
    data: Claim | None = None
    """Mounted read-only at `/app/data` for every program."""
    reference: Claim | None = None
    """Mounted read-only at `/app/reference` for the scorer."""

    def overridden_by(self, other: "Volumes | None") -> "Volumes":
        return self.model_copy(update={name: value for name, value in other or () if value})


class Reference(Model):
    name: ObjectName
    """A Secret in the same namespace."""


class Destinations(Model):
    secret_name: ObjectName
    """A Secret of URLs to PUT to, under the keys `predictions`, `scoringOutput`, `detailedResults` and
    `PROGRAM.STREAM`, such as `ingestion.stdout`, `submission.stdout` or `scoring.stderr`."""


class StageSpec(Model):
    time_limit_seconds: TimeLimit | None = None
    """Counted from the program's start. The chart sets the default."""
    resources: Resources | None = None
    """As in a container. The chart's defaults fill in the resources that are not named."""
    destinations_from: Destinations | None = None
    """Where this stage's outputs go. Without it nothing is uploaded."""


class Ingestion(StageSpec):
    program: Source | None = None
    """The organizer's program that runs the submission. Without it, the submitted files are scored."""
    input_data: Source | None = None
    """Mounted at `/app/input_data`."""
    during_scoring: bool = False
    """Run beside the scorer, not before it. `program` and `inputData` may then arrive with `scoring`."""
    sees_scoring_files: bool = False
    """With `duringScoring`, give ingestion the reference data and the scorer's output folder too."""
    fail_on_error: bool = False
    """Fail when the program exits with an error, instead of scoring what it left."""


class Scoring(StageSpec):
    program: Source
    """The organizer's program that writes `scores.json` or `scores.txt`."""
    reference_data: Source | None = None
    """Mounted at `/app/input/ref`."""
    submission_in_results: bool = True
    """Also put the submission's files in `/app/input/res`. On a name clash the prediction wins."""


class Approval(StrEnum):
    APPROVED = "Approved"
    REJECTED = "Rejected"


def _same(field: str) -> str:
    new, old = f"self.{field}", f"oldSelf.{field}"
    return f"has({new}) == has({old}) && (!has({new}) || {new} == {old})"


def _fixed(*fields: str, unless: str = "") -> list[tuple[str, str]]:
    """One rule per field, so that the refusal names it. `{}` in `unless` stands for the field."""
    return [
        (
            f"{unless.format(field)} || ({_same(field)})" if unless else _same(field),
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
    *_fixed("image", "entrypoint", "imagePullPolicy", "imagePullSecrets", "submission", "predictions"),
    *_fixed("runSubmissionCommand", "placement", "priorityClassName", "volumes", "workspaceSize"),
    *_fixed("confidential", "upload", "network", "mirrorLogs"),
    ("has(self.ingestion) == has(oldSelf.ingestion)", "ingestion cannot change: create a new Submission"),
    *_fixed("ingestion.duringScoring", "ingestion.seesScoringFiles", unless=_NO_INGESTION),
    *_fixed("ingestion.failOnError", "ingestion.timeLimitSeconds", unless=_NO_INGESTION),
    *_fixed("ingestion.resources", "ingestion.destinationsFrom", unless=_NO_INGESTION),
    *_fixed(
        "ingestion.program", "ingestion.inputData", unless=f"{_NO_INGESTION} || ({_ARRIVES_WITH_SCORING})"
    ),
    *_fixed("scoring", "approval", unless="!has(oldSelf.{})"),
    ("self.requireApproval || !oldSelf.requireApproval", "requireApproval cannot be turned off"),
    ("self.cancelled || !oldSelf.cancelled", "a cancelled Submission cannot be resumed"),
)


class Spec(Policy):
    """What to run. The policy fields can tighten the chart's policy, never loosen it."""

    model_config = ConfigDict(json_schema_extra=_SPEC_RULES)

    image: Trimmed = Field(max_length=512, pattern=f"^{NOT_SPACE}+$")
    """The competition's image, which runs both programs."""
    entrypoint: list[Annotated[str, Field(max_length=4096)]] | None = Field(None, max_length=64)
    """Replaces the image's ENTRYPOINT, for one that does not simply run its arguments. `[env]` removes it."""
    image_pull_policy: PullPolicy | None = None
    """As in a container. The chart sets the default."""
    image_pull_secrets: list[Reference] | None = Field(None, max_length=16)
    """As in a pod, in addition to the chart's."""
    submission: Source | None = None
    """The participant's files, mounted at `/app/ingested_program`."""
    predictions: Source | None = None
    """Predictions that were made elsewhere, to be scored without running ingestion."""
    run_submission_command: bool = False
    """With no ingestion program, run the command in the submission's own metadata, if it has one."""
    ingestion: Ingestion | None = None
    """The stage that makes predictions."""
    scoring: Scoring | None = None
    """The stage that scores them. It may be added later: until then the phase is `AwaitingScoring`."""
    placement: Placement | None = None
    """Which nodes may run this Submission. Both stages run on the same one."""
    priority_class_name: ObjectName | None = None
    """As in a pod. The chart sets the default."""
    volumes: Volumes | None = None
    """The site's own data. The chart sets the default."""
    workspace_size: Quantity | None = None
    """The disk allowance for both stages. The chart sets the default."""
    approval: Approval | None = None
    """The reviewer's verdict, set once at `AwaitingApproval`."""
    cancelled: bool = False
    """Stop the run. The logs so far are kept."""
