"""Builders of the manifests of a Submission's Jobs, workspace claim and token Secret."""

import json
import secrets
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.image_names import complete_image_name
from codabench_operator.api.policy import NetworkMode
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.controller.cluster_objects import PREFLIGHT, RUNNER
from codabench_operator.controller.specs.affinity import affinity_of, exclude, keep_apart, pinned
from codabench_operator.controller.specs.labels import child_labels, job_labels
from codabench_operator.controller.specs.mounts import Layout, folders_to_check
from codabench_operator.controller.specs.programs import plain_env, program_container, unprivileged
from codabench_operator.protocol import Stage
from codabench_operator.quantities import binary_text
from codabench_operator.rules.resources import resources_of

PREPARE = "/opt/codabench/src/codabench_operator/runner/prepare.sh"
GRACE_SECONDS = 5
AUTOSCALER_ANNOTATIONS = {
    "karpenter.sh/do-not-disrupt": "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
}
KUEUE = "kueue.x-k8s.io/"


@dataclass(frozen=True)
class ReleaseConfig:
    """The Helm release's settings, and the names and addresses of the objects that it installed."""

    settings: Settings
    gateway: str
    service_account: str
    cache_claim: str
    archive_claim: str


class NodeHints(NamedTuple):
    """What the controller knows about the nodes, and the scheduler does not."""

    warm_nodes: Collection[str]  # The pod prefers these hostnames, which have cached its datasets.
    unfit_nodes: Collection[str]
    possible_claims: Collection[str]  # The pod's node must be able to mount these too.


def _metadata(submission: Submission, name: str) -> Json:
    return {"name": name, "labels": child_labels(submission), "ownerReferences": [submission.owner_reference]}


def workspace_claim(submission: Submission, settings: Settings) -> Json:
    assert submission.status.workspace
    size = settings.disk_limit(submission) * (100 + settings.workspace.headroom_percent) // 100
    return {
        "metadata": _metadata(submission, submission.status.workspace.claim_name),
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": settings.workspace.storage_class_name or None,
            "resources": {"requests": {"storage": binary_text(size)}},
        },
    }


def tokens(submission: Submission) -> Json:
    data = {stage: secrets.token_urlsafe(32) for stage in Stage}
    return {"metadata": _metadata(submission, submission.tokens_name), "immutable": True, "stringData": data}


def stage_job(submission: Submission, stage: Stage, release: ReleaseConfig, hints: NodeHints) -> Json:
    settings, roles = release.settings, submission.roles(stage)
    layout = Layout(submission, stage, settings, release.cache_claim)
    runner = _runner(submission, stage, release, layout.runner())
    programs = [program_container(submission, stage, role, settings, layout.program(role)) for role in roles]
    checks = _preflight(submission, stage, runner, layout)
    layout.list_every_claim(hints.possible_claims)
    runner["lifecycle"] = {
        "postStart": {"exec": {"command": ["/bin/busybox", "sh", PREPARE, *layout.folders]}}
    }

    placement = settings.placement(submission)
    pod = _pod(submission, release, layout, [runner, *programs]) | placement.dump()
    if inherited := submission.status.placement:
        # Admission tolerates a GPU's taint only for a pod that asks for one, and Kueue picks any flavor that
        # the node selector allows. With the first pod's constraints, this one can reach the same node.
        pod["nodeSelector"] = pod.get("nodeSelector", {}) | inherited.node_selector
        own = [it for it in pod.get("tolerations", ()) if it not in inherited.tolerations]
        pod["tolerations"] = [*inherited.tolerations, *own]
    if stage is Stage.SETUP:
        pod["tolerations"] = [*pod.get("tolerations", ()), *_device_tolerations(submission, settings)]
    pod["affinity"] = pinned(affinity_of(placement), submission.status.node, hints.warm_nodes)
    if hints.unfit_nodes:
        exclude(pod["affinity"]["nodeAffinity"], hints.unfit_nodes)
    current = submission.status.stages[stage]
    keep_apart(pod["affinity"], submission.metadata.uid, exclusive=bool(current.exclusive))
    pod["initContainers"] = checks
    # This deadline is a backstop that stops the pod if the operator is gone.
    longest = max((settings.time_limit(submission, stage, role) for role in roles), default=0)
    pod["activeDeadlineSeconds"] = longest + 3 * settings.timeouts.preparation
    labels = {names.STAGE_LABEL: stage, names.ATTEMPT_LABEL: str(current.attempt)}
    if current.exclusive:
        labels[names.EXCLUSIVE_LABEL] = "true"
    return _job(submission, current.job, settings, job_labels(submission, stage, settings) | labels, pod)


def _device_tolerations(submission: Submission, settings: Settings) -> list[Json]:
    """Managed clusters add these to a pod that asks for a device. A setup needs them without one."""
    devices = [name for name in resources_of(submission, "ingestion", settings)["limits"] if "/" in name]
    return [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in devices]


def saver_job(submission: Submission, release: ReleaseConfig) -> Json:
    """Builds a Job with only a runner, which sends the gateway what a stopped runner left unsaved."""
    stage = max(submission.status.stages, key=lambda it: it.position)
    layout = Layout(submission, stage, release.settings, release.cache_claim)
    runner = _runner(submission, stage, release, layout.runner(saving=True))
    runner["env"].append({"name": "CODABENCH_SAVE", "value": "true"})
    pod = _pod(submission, release, layout, [runner])
    pod |= {"affinity": pinned({}, submission.status.node), "tolerations": [{"operator": "Exists"}]}
    pod["activeDeadlineSeconds"] = release.settings.timeouts.preparation
    labels = _without_kueue(job_labels(submission, stage, release.settings))  # Saving waits for no admission.
    return _job(submission, names.saver(submission.name), release.settings, labels, pod)


def _job(submission: Submission, name: str, settings: Settings, labels: dict[str, str], pod: Json) -> Json:
    metadata = _metadata(submission, name)
    metadata["labels"] = labels
    metadata["annotations"] = settings.runs.annotations
    annotations = {"kubectl.kubernetes.io/default-container": RUNNER} | names.MESH_ANNOTATIONS
    if settings.runs.protect_from_autoscalers:
        annotations |= AUTOSCALER_ANNOTATIONS
    if settings.runs.in_sandbox:
        annotations |= _gvisor_mount_hints(pod)
    template = {
        # On a pod, Kueue's labels would ask for a second admission.
        "labels": names.MESH_LABELS | _without_kueue(metadata["labels"]),
        "annotations": annotations | settings.runs.annotations,
    }
    return {
        "metadata": metadata,
        "spec": {"backoffLimit": 0, "template": {"metadata": template, "spec": pod}},
    }


def _without_kueue(labels: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in labels.items() if not key.startswith(KUEUE)}


def _gvisor_mount_hints(pod: Json) -> dict[str, str]:
    """Returns the annotations without which gVisor shows a FIFO only to the container that made it.

    Other sandboxes ignore them. GKE Sandbox adds the same ones itself, and refuses any that differ.
    """
    users = Counter(mount["name"] for container in pod["containers"] for mount in container["volumeMounts"])
    return {
        f"dev.gvisor.spec.mount.{volume['name']}.{key}": value
        for volume in pod["volumes"]
        if "emptyDir" in volume and users[volume["name"]] > 1
        for key, value in {"share": "pod", "type": "tmpfs", "options": "rw,rprivate"}.items()
    }


def _pod(submission: Submission, release: ReleaseConfig, layout: Layout, containers: list[Json]) -> Json:
    settings, spec = release.settings, submission.spec
    security: Json = {"seccompProfile": {"type": "RuntimeDefault"}}
    if settings.restricted:
        security |= {"runAsNonRoot": True, "fsGroupChangePolicy": "OnRootMismatch"}
        if not settings.assigned_uids:
            security |= dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), settings.runs.user)
    pod = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": GRACE_SECONDS,
        "serviceAccountName": release.service_account,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": security,
        "runtimeClassName": settings.runs.runtime_class_name or None,
        "priorityClassName": settings.priority_class_name(submission) or None,
        "imagePullSecrets": [
            it.dump() for it in (*settings.image_pull_secrets, *(spec.image_pull_secrets or ()))
        ],
        "containers": containers,
        "volumes": [{"name": name, **source} for name, source in layout.volumes.items()],
    }
    if settings.network_mode(submission, layout.stage) is NetworkMode.NONE:
        # Nothing listens there, so a lookup fails at once instead of waiting on a dropped packet.
        pod |= {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}
    return pod


def _runner(submission: Submission, stage: Stage, release: ReleaseConfig, mounts: list[Json]) -> Json:
    settings = release.settings
    security: Json = {**unprivileged(), "readOnlyRootFilesystem": True}
    if not settings.restricted:  # The runner must read and delete files that any user owns.
        security |= {"runAsUser": 0, "runAsGroup": 0}
        security["capabilities"]["add"] = ["CHOWN", "DAC_OVERRIDE", "FOWNER"]
    values = {
        "CODABENCH_GATEWAY": release.gateway,
        "CODABENCH_SUBMISSION": submission.name,
        "CODABENCH_STAGE": stage,
        "CODABENCH_ATTEMPT": str(submission.status.stages[stage].attempt),
    }
    token = {"name": submission.tokens_name, "key": stage}
    return {
        "name": RUNNER,
        "image": complete_image_name(settings.image.name),
        "imagePullPolicy": settings.image.pull_policy,
        "args": ["runner"],
        "env": [
            *plain_env(values),
            {"name": "CODABENCH_TOKEN", "valueFrom": {"secretKeyRef": token}},
            {"name": "CODABENCH_POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
            {
                "name": "CODABENCH_MEMORY_LIMIT",
                "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}},
            },
        ],
        "resources": settings.runs.runner_resources.dump(),
        "securityContext": security,
        "volumeMounts": mounts,
    }


def _preflight(submission: Submission, stage: Stage, runner: Json, layout: Layout) -> list[Json]:
    """Builds the init container, for a pod with a claim to check or guard, or with an entry's own image."""
    settings = layout.settings
    folders = folders_to_check(submission, stage, settings).values()
    must_be_closed = layout.shows_a_claim or any(map(submission.has_own_image, submission.roles(stage)))
    timeout = settings.isolation_timeout(submission, stage) if must_be_closed else None
    if not (folders or timeout):
        return []
    mounts = [layout.claim_root(folder) for folder in folders]
    paths = [f"{mount['mountPath']}/{folder.path}" for mount, folder in zip(mounts, folders, strict=True)]
    values = {"CODABENCH_FOLDERS": json.dumps(paths), "CODABENCH_ISOLATION_TIMEOUT": str(timeout or "")}
    container = {key: runner[key] for key in ("image", "imagePullPolicy", "resources", "securityContext")}
    container |= {"name": PREFLIGHT, "args": ["preflight"], "env": [*runner["env"], *plain_env(values)]}
    container["volumeMounts"] = list({mount["name"]: mount for mount in mounts}.values())
    return [container]
