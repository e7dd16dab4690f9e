"""Small read-only views of Kubernetes objects, with only the fields that the controller's decisions need."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Self, get_args

from codabench_operator.admin_api.claim_history import ClaimHistory
from codabench_operator.api import names
from codabench_operator.api.affinity import matches_term
from codabench_operator.api.base import Json
from codabench_operator.protocol import Role
from codabench_operator.quantities import amount
from codabench_operator.service.logs import without_urls

RUNNER = "runner"
PREFLIGHT = "check-paths"  # The init container checks the folders of claims, and the network.
# Autoscalers and clouds put these taints on a node that they are about to remove.
_REMOVAL_TAINTS = (
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "ToBeDeletedByClusterAutoscaler",
    "cloud.google.com/impending-node-termination",
)


def _condition(body: Json, kind: str) -> Json:
    return next((it for it in body.get("status", {}).get("conditions") or () if it["type"] == kind), {})


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


@dataclass(frozen=True, slots=True)
class Object:
    """The metadata that every view has, including the Submission that the object belongs to."""

    name: str
    uid: str
    submission: str
    submission_uid: str
    deleted: datetime | None

    @staticmethod
    def identity(body: Json) -> tuple[str, str, str, str, datetime | None]:
        metadata = body["metadata"]
        labels = metadata.get("labels", {})
        return (
            metadata["name"],
            metadata["uid"],
            labels.get(names.SUBMISSION_LABEL, ""),
            labels.get(names.UID_LABEL, ""),
            _time(metadata.get("deletionTimestamp")),
        )


@dataclass(frozen=True, slots=True)
class Job(Object):
    """A view of a Job."""

    suspended: bool
    failed: bool

    @classmethod
    def of(cls, body: Json) -> Self:
        failed = any(_condition(body, kind).get("status") == "True" for kind in ("Failed", "FailureTarget"))
        return cls(*cls.identity(body), bool(body["spec"].get("suspend")), failed)


@dataclass(frozen=True, slots=True)
class VolumeClaim(Object):
    """A view of a PersistentVolumeClaim, which is a workspace or holds the site's data."""

    bound: bool
    history: ClaimHistory = field(default_factory=ClaimHistory)

    @classmethod
    def of(cls, body: Json) -> Self:
        metadata = body["metadata"]
        history = ClaimHistory.read(metadata["name"], metadata.get("annotations", {}))
        return cls(*cls.identity(body), bool(body["spec"].get("volumeName")), history)


@dataclass(frozen=True, slots=True)
class Container:
    """A view of one container's status."""

    started: datetime | None = None
    exit_code: int | None = None
    reason: str = ""
    message: str = ""
    image_id: str = ""
    finished: datetime | None = None

    @property
    def ended(self) -> bool:
        return self.exit_code is not None

    @property
    def image_digest(self) -> str | None:
        """The digest of its image. Runtimes put the repository or a scheme before it."""
        digest = re.search("sha256:[0-9a-f]{64}", self.image_id)
        return digest[0] if digest else None

    @classmethod
    def of(cls, status: Json) -> Self:
        state = status.get("state", {})
        facts = state.get("terminated") or state.get("running") or state.get("waiting") or {}
        reason = facts.get("reason", "")
        # Once a container has run, its message is whatever its program wrote to the termination log.
        trusted = "waiting" in state or reason == "StartError"
        message = facts.get("message", "") if trusted else ""
        return cls(
            started=_time(facts.get("startedAt")),
            exit_code=facts.get("exitCode"),
            reason=reason,
            message=message,
            image_id=status.get("imageID", ""),
            finished=_time(facts.get("finishedAt")),
        )


@dataclass(frozen=True, slots=True)
class Pod(Object):
    """A view of a run pod."""

    job: str
    node: str | None
    scheduled: datetime | None
    finished: bool
    unschedulable: str
    gated: bool
    disruption: str
    containers: dict[str, Container]
    has_running_sidecar: bool = False  # A container that a webhook injected has not ended.
    preflight_code: int | None = None
    # Admission, a RuntimeClass or Kueue may have made these differ from what the Job asked for.
    node_selector: dict[str, str] = field(default_factory=dict)
    tolerations: list[Json] = field(default_factory=list)
    limits: dict[str, Json] = field(default_factory=dict)  # The keys are containers' names.
    requests: dict[str, Decimal] = field(default_factory=dict)  # The scheduler reserves these for the pod.

    def container(self, name: str) -> Container:
        return self.containers.get(name, Container())

    @property
    def image_digest(self) -> str | None:
        """The digest of the last program's image, unless that is the operator's."""
        digests = [it.image_digest for name, it in self.containers.items() if name not in (RUNNER, "models")]
        return next(filter(None, reversed(digests)), None)

    @property
    def programs_exited(self) -> bool:
        """Whether the kubelet has an exit code for each program's container."""
        return all(it.ended for name, it in self.containers.items() if name != RUNNER)

    @property
    def programs_ended(self) -> bool:
        """Whether no program can still run. A pod can also finish without starting its containers."""
        return self.finished or self.programs_exited

    @property
    def ended(self) -> bool:
        return self.finished or (self.container(RUNNER).ended and self.programs_ended)

    @classmethod
    def of(cls, body: Json) -> Self:
        status = body.get("status", {})
        scheduled = _condition(body, "PodScheduled")
        target = _condition(body, "DisruptionTarget")
        causes = [status, target if target.get("status") == "True" else {}]
        cause = next((it for it in causes if it.get("reason")), None)
        statuses = {it["name"]: it for it in status.get("containerStatuses") or ()}
        ours = (RUNNER, *get_args(Role))  # A service mesh may add others.
        init_statuses = {it["name"]: it for it in status.get("initContainerStatuses") or ()}
        check = init_statuses.get(PREFLIGHT, {})
        # The init container uses the runner's image, so its pull errors count as the runner's.
        if "waiting" in check.get("state", {}):
            statuses[RUNNER] = check
        finished = status.get("phase") in ("Succeeded", "Failed")
        containers = {
            it["name"]: Container.of(statuses.get(it["name"], {})) for it in body["spec"]["containers"]
        }
        sidecars_ended = all(it.ended for name, it in containers.items() if name not in ours)
        return cls(
            *cls.identity(body),
            job=next((owner["name"] for owner in body["metadata"].get("ownerReferences", ())), ""),
            node=body["spec"].get("nodeName"),
            scheduled=_time(scheduled.get("lastTransitionTime")),
            finished=finished,
            unschedulable=scheduled.get("message", "") if scheduled.get("status") == "False" else "",
            gated=bool(body["spec"].get("schedulingGates")),
            disruption=f"{cause['reason']}: {cause.get('message', '')}".strip() if cause else "",
            containers={name: it for name, it in containers.items() if name in ours},
            has_running_sidecar=not finished and not sidecars_ended,
            preflight_code=Container.of(check).exit_code,
            node_selector=body["spec"].get("nodeSelector", {}),
            tolerations=body["spec"].get("tolerations", []),
            limits={
                it["name"]: it.get("resources", {}).get("limits", {}) for it in body["spec"]["containers"]
            },
            requests=_pod_requests(body["spec"]),
        )


def _pod_requests(spec: Json) -> dict[str, Decimal]:
    """Adds up a pod's requests. The API server has already filled in those that had only a limit."""
    sidecars = [it for it in spec.get("initContainers") or () if it.get("restartPolicy") == "Always"]
    parts = [it.get("resources", {}).get("requests", {}) for it in (*spec["containers"], *sidecars)]
    total: dict[str, Decimal] = {}
    for part in (*parts, spec.get("overhead", {})):
        for name, quantity in part.items():
            total[name] = total.get(name, Decimal(0)) + amount(quantity)
    return total


@dataclass(frozen=True, slots=True)
class Node(Object):
    """A view of a node."""

    not_ready_since: datetime | None
    cordoned: bool
    labels: dict[str, str]
    taints: list[Json]
    allocatable: dict[str, Decimal]

    @property
    def is_being_removed(self) -> bool:
        return bool(self.deleted) or any(taint["key"] in _REMOVAL_TAINTS for taint in self.taints)

    @classmethod
    def of(cls, body: Json) -> Self:
        ready = _condition(body, "Ready")
        spec = body.get("spec", {})
        since = ready.get("lastTransitionTime") or body["metadata"]["creationTimestamp"]
        return cls(
            *cls.identity(body),
            not_ready_since=None if ready.get("status") == "True" else _time(since),
            cordoned=bool(spec.get("unschedulable")),
            labels=body["metadata"].get("labels", {}),
            taints=spec.get("taints", []),
            allocatable={
                key: amount(value) for key, value in body.get("status", {}).get("allocatable", {}).items()
            },
        )


@dataclass(frozen=True, slots=True)
class Deployment(Object):
    """A view of the gateway's Deployment."""

    ready: bool

    @classmethod
    def of(cls, body: Json) -> Self:
        return cls(*cls.identity(body), bool(body.get("status", {}).get("readyReplicas")))


@dataclass(frozen=True, slots=True)
class NetworkPolicy(Object):
    """A view of a NetworkPolicy that is not the chart's."""

    pod_selector: Json
    opens_egress: bool

    def opens(self, labels: dict[str, str]) -> bool:
        """Whether it lets a pod with these labels make connections, whatever other policies forbid."""
        has_labels = (self.pod_selector.get("matchLabels") or {}).items() <= labels.items()
        return self.opens_egress and has_labels and matches_term(self.pod_selector, "", labels)

    @classmethod
    def of(cls, body: Json) -> Self:
        spec = body["spec"]
        opens_egress = bool(spec.get("egress")) and "Egress" in spec.get("policyTypes", ())
        return cls(*cls.identity(body), spec.get("podSelector", {}), opens_egress)


@dataclass(frozen=True, slots=True)
class PriorityClass(Object):
    """A view of a PriorityClass."""

    value: int
    is_default: bool

    @classmethod
    def of(cls, body: Json) -> Self:
        return cls(*cls.identity(body), body.get("value", 0), bool(body.get("globalDefault")))


@dataclass(frozen=True, slots=True)
class WarningEvent:
    """A view of a Warning Event."""

    message: str
    time: datetime  # The warning was last reported at this time.

    @staticmethod
    def can_block(reason: str) -> bool:
        """Whether such a warning can keep a pod from starting, unlike a policy engine's audit, for one."""
        # The pod's status reports the first of these too, and the kubelet goes on after the second.
        if reason in ("FailedScheduling", "FailedToRetrieveImagePullSecret"):
            return False
        return "Failed" in reason or reason == "NetworkNotReady"

    @classmethod
    def of(cls, body: Json) -> Self:
        time = (body.get("series") or {}).get("lastObservedTime") or body.get("lastTimestamp")
        time = time or body["metadata"]["creationTimestamp"]
        return cls(without_urls(body.get("message", "")), datetime.fromisoformat(time))
