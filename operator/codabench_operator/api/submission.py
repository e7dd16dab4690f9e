"""The model of the Submission resource, with what its policy and its review allow."""

from datetime import datetime
from typing import Literal, Protocol

from pydantic import Field, ValidationError

from codabench_operator import protocol
from codabench_operator.api import names
from codabench_operator.api.base import Json, Model
from codabench_operator.api.policy import (
    FILE_OUTPUTS,
    NetworkMode,
    Output,
    Permission,
    Policy,
    permission,
    strictest,
)
from codabench_operator.api.spec import Approval
from codabench_operator.api.staged_run import StagedRun
from codabench_operator.api.status import Phase, StageState
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Reason, Wait

_RESULTS = (Output.SCORES, Output.PREDICTIONS, Output.DETAILED_RESULTS, Output.SCORING_OUTPUT)
_CALLS = (Output.SERVICE_CALL, Output.ON_SITE_CALL)
_QUOTE_LOGS = (Output.LIVE_LOG, Output.MESSAGE_DETAIL)

# A run in `review` has its scores held, and one in `held` has failed and has files that may be released.
WorkState = Literal["waiting", "running", "review", "held", "ended"]


class Metadata(Model):
    """The fields of a Submission's object metadata that the operator reads."""

    name: str
    namespace: str
    uid: str
    resource_version: str = ""
    creation_timestamp: datetime
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    finalizers: list[str] = Field(default_factory=list)


class SitePolicies(Protocol):
    """The chart's settings, as far as a Submission's policy depends on them."""

    def ceiling(self, queue: str, dataset: str = "") -> Policy:
        """Returns the release's policy, tightened by those of the queue and the dataset if they exist."""


class Submission(StagedRun):
    """The custom resource for one participant's entry, which is run through ingestion and scoring."""

    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def queue(self) -> str:
        """The name of the queue whose policy and limits it runs under, if any."""
        return self.metadata.labels.get(names.QUEUE_LABEL, "")

    @property
    def from_codabench(self) -> bool:
        """Whether the bridge made it from a message. A rerun has its original's queue, but is not."""
        return names.SITE_ANNOTATION in self.metadata.annotations

    @property
    def origin(self) -> str | None:
        """The folder in the archive of the run that this one is a rerun or a rescoring of."""
        annotations = self.metadata.annotations
        return annotations.get(names.RERUN_ANNOTATION) or annotations.get(names.RESCORE_ANNOTATION)

    @property
    def skips_review(self) -> bool:
        """Whether it is the host's own rerun, rescoring or trial of a queue, which sends nothing."""
        is_the_hosts = self.origin or (self.queue and names.TASK_ANNOTATION in self.metadata.annotations)
        uploads = any(self.stage_spec(stage).destinations_from for stage in Stage)
        return bool(is_the_hosts) and not (uploads or self.from_codabench)

    @property
    def dataset(self) -> str:
        """The name of its site dataset, if it has one."""
        return self.status.dataset.name if self.status.dataset else self.spec.dataset or ""

    @property
    def kept_zips(self) -> set[str]:
        """The digests of the zips that the gateway has stored for its queue's `keep`."""
        return set((self.status.gateway.kept_sources or {}).values())

    @property
    def codabench_phase(self) -> str:
        """Codabench's id of the competition's phase that it was submitted to, if that is known."""
        return self.metadata.labels.get(names.PHASE_LABEL, "")

    @property
    def participant(self) -> str:
        """Codabench's id of the user who submitted it. Ids are unique only within one queue."""
        return self.metadata.labels.get(names.PARTICIPANT_LABEL, "")

    @property
    def awaits_review(self) -> bool:
        """Whether its scores are held until a reviewer decides."""
        return self.status.phase is Phase.AWAITING_APPROVAL and not self.spec.approval

    @property
    def has_held_files(self) -> bool:
        """Whether it has failed, and has logs or outputs that a reviewer may still release."""
        status, policy = self.status, self.status.policy
        if status.phase is not Phase.FAILED or not policy or self.spec.approval or self.is_erased:
            return False
        is_held = any(permission(it, policy, approved=False) is Permission.HOLD for it in FILE_OUTPUTS)
        return is_held and any(
            current.start_time and self.stage_spec(stage).destinations_from and not status.delivery(stage)
            for stage, current in status.stages.items()
            if not stage.is_open
        )

    @property
    def is_reviewable(self) -> bool:
        """Whether it takes a verdict now. A reviewer must be able to read all that it would release."""
        has_all_logs = self.status.settled or all(map(self.status.logs_saved, self.status.stages))
        return self.awaits_review or (self.has_held_files and has_all_logs)

    @property
    def work_state(self) -> WorkState:
        """Where it counts in every figure. It is running exactly while a stage of it has a turn."""
        status = self.status
        if status.phase.final or status.phase is Phase.AWAITING_APPROVAL:
            return "review" if self.awaits_review else "held" if self.is_reviewable else "ended"
        has_turn = any(it.state is not StageState.ENDED and not it.blocked for it in status.stages.values())
        return "running" if has_turn else "waiting"

    @property
    def unreported(self) -> bool:
        """Whether the bridge still has something to tell Codabench about it."""
        return names.UNREPORTED_ANNOTATION in self.metadata.annotations

    @property
    def archive_path(self) -> str:
        return names.archive_path(self.name, self.metadata.creation_timestamp, self.metadata.uid)

    @property
    def tokens_name(self) -> str:
        return names.tokens(self.name, self.metadata.uid)

    @property
    def reference(self) -> Json:
        return {
            "apiVersion": names.API_VERSION,
            "kind": names.KIND,
            "name": self.name,
            "uid": self.metadata.uid,
        }

    @property
    def owner_reference(self) -> Json:
        return {**self.reference, "controller": True}

    def policy(self, site: SitePolicies) -> Policy:
        """Returns the policy in force. Once it has been tightened, the status keeps it that tight."""
        ceiling = site.ceiling(self.queue, self.dataset)
        policy = strictest(ceiling, self.spec, self.status.policy or self.spec)
        # The API server gives every spec this mode by default, so it cannot overrule a site's `Unrestricted`.
        if policy.network.mode is NetworkMode.INTERNET:
            policy.network = ceiling.network
        # The need for a review is fixed when a run ends.
        status = self.status
        if status.phase.final and status.policy and not status.has_late_review:
            policy.require_approval = status.policy.require_approval
        return policy

    @property
    def is_erased(self) -> bool:
        return names.ERASED_ANNOTATION in self.metadata.annotations

    @property
    def is_stopped(self) -> bool:
        """Whether it was cancelled or deleted before it had ended."""
        told_to_stop = self.spec.cancelled or self.metadata.deletion_timestamp is not None
        return told_to_stop and self.status.phase not in (Phase.SUCCEEDED, Phase.FAILED)

    def permission(self, output: Output, site: SitePolicies, name: str = "") -> Permission:
        """Returns whether an output may leave now. A log has its `name` too."""
        if output is Output.STATUS:
            return Permission.SEND
        if self._is_stopped_from_leaving(output) or self.reviewer_withheld(output, name):
            return Permission.WITHHOLD
        return permission(output, self.policy(site), approved=self.spec.approval is Approval.APPROVED)

    def _is_stopped_from_leaving(self, output: Output) -> bool:
        return self.is_erased or (self.is_stopped and output in (*_RESULTS, *_CALLS))

    def reviewer_withheld(self, output: Output, name: str = "") -> bool:
        if self.spec.approval is Approval.REJECTED:
            return True
        withheld = set(self.spec.review.withhold or ()) if self.spec.review else set()
        if output in _QUOTE_LOGS:
            return not withheld.isdisjoint({Output.LOG, *protocol.LOG_NAMES})
        return output in withheld or name in withheld

    def why_withheld(self, output: Output, site: SitePolicies, name: str = "") -> str:
        """Returns the receipt's reason for an output, or a part of one, that does not leave."""
        if self._is_stopped_from_leaving(output):
            return "The run was stopped."
        if permission(output, self.policy(site), approved=True) is Permission.SEND:
            if self.spec.approval is Approval.APPROVED and self.reviewer_withheld(output, name):
                return "The reviewer withheld it."
            if self.permission(output, site, name) is not Permission.SEND:
                return "It was not approved."
        return "The policy forbids it."

    def outgoing_scores(self, scores: dict[str, float], site: SitePolicies) -> dict[str, float]:
        """Returns the keys and digits of these scores that the policy lets leave."""
        rules = self.policy(site).scores
        return rules.applied_to(scores) if rules else scores

    def as_deleted(self) -> "Submission":
        """Returns how a Submission that is gone stands in the archive, where nothing is left open."""
        if self.status.phase.final:
            return self
        deleted = self.model_copy(deep=True)
        status = deleted.status
        status.phase, status.reason = Phase.CANCELLED, Reason.CANCELLED
        status.message = status.public_message = "The Submission was deleted."
        return deleted

    def delivery_due(self, stage: Stage, site: SitePolicies) -> bool:
        """Whether the gateway should now upload what the stage left in the archive."""
        status, current = self.status, self.status.stages.get(stage)
        addressed_stages = {stage, *map(protocol.output_stage, self.outputs(stage))}
        has_destinations = any(self.stage_spec(it).destinations_from for it in addressed_stages)
        if not current or not has_destinations or status.delivery(stage):
            return False
        if not stage.is_open and self.permission(Output.SCORES, site) is Permission.HOLD:
            return False
        if status.phase.final:
            return status.logs_saved(stage) or status.settled
        if current.superseded:
            return False
        if current.state is StageState.ENDED:
            return status.result(stage) is not None or status.logs_saved(stage)
        return not stage.is_open and status.ends_well(stage)


def why_unreadable(error: ValidationError) -> str:
    """Names the first field that the models refuse. It quotes no value, since that could be a secret."""
    first = error.errors(include_input=False)[0]
    field = ".".join(str(part) for part in first["loc"])
    return f"This release cannot read the field {field} ({first['type']}), so the Submission is set aside."


def read_for_listing(item: Json) -> Submission:
    """Parses a Submission. One that the models refuse keeps only its metadata and its phase."""
    try:
        return Submission.model_validate(item)
    except ValidationError as error:
        phase = item.get("status", {}).get("phase")
        status = {
            "phase": phase if phase in tuple(Phase) else Phase.PENDING,
            "reason": Wait.UNREADABLE,
            "publicMessage": why_unreadable(error),
        }
    return Submission.model_validate(
        {"metadata": item["metadata"], "spec": {"image": "unknown"}, "status": status}
    )
