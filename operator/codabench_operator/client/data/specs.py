"""Builders of the claim that `data put` creates, and of the pod through which it is reached."""

from collections.abc import Sequence

from codabench_operator.admin_api.claim_history import ClaimHistory
from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.image_names import complete_image_name
from codabench_operator.api.sources import Claim
from codabench_operator.config.settings import Settings
from codabench_operator.protocol import LOADED_CLAIM
from codabench_operator.quantities import gpu_counts

SELECTED_NODE = "volume.kubernetes.io/selected-node"


def claim(folder: Claim, size: str, storage_class: str | None, access_mode: str) -> Json:
    """Builds a claim whose folder counts as unfinished from the start, so that no run finds it empty."""
    history = ClaimHistory()
    history.begin(folder)
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": folder.name, "annotations": history.annotations()},
        "spec": {
            "accessModes": [access_mode],
            "storageClassName": storage_class,
            "resources": {"requests": {"storage": size}},
        },
    }


def _queues_of(claim: Json, settings: Settings) -> list[str]:
    """Returns the queue that `data put --queue` named for the claim, and those whose values use it."""
    name = claim["metadata"]["name"]
    given = claim["metadata"].get("labels", {}).get(names.QUEUE_LABEL)
    users = [key for key, queue in settings.queues.items() if name in settings.queue_claims(queue)]
    return [given, *users] if given else users


def _companions(claim: Json, others: Sequence[Json], settings: Settings) -> list[str]:
    """Returns the bound claims that one pod must be able to mount together with this one."""
    name = claim["metadata"]["name"]
    queues = set(_queues_of(claim, settings))
    datasets = [{folder.name for folder in it.parts().values()} for it in settings.datasets.values()]
    wanted = set().union(*(claims for claims in datasets if name in claims))
    wanted |= {it["metadata"]["name"] for it in others if queues.intersection(_queues_of(it, settings))}
    return sorted(wanted & {it["metadata"]["name"] for it in others if it["spec"].get("volumeName")})


def _prefer_nodes_with_data(placement: Json, others: Sequence[Json]) -> None:
    """The values may come to name two claims together only after both have been filled."""
    annotations = [it["metadata"].get("annotations", {}) for it in others]
    nodes = {
        it[SELECTED_NODE] for it in annotations if SELECTED_NODE in it and names.HISTORY_ANNOTATION in it
    }
    if nodes:
        term = {
            "matchExpressions": [{"key": names.HOSTNAME_LABEL, "operator": "In", "values": sorted(nodes)}]
        }
        affinity = placement.setdefault("affinity", {}).setdefault("nodeAffinity", {})
        preferred = affinity.setdefault("preferredDuringSchedulingIgnoredDuringExecution", [])
        preferred.append({"weight": 100, "preference": term})


def loader_pod(claim: Json, others: Sequence[Json], settings: Settings) -> Json:
    """Builds the pod. It is placed as runs are, since node-local storage stays where it is first used."""
    claim_name = claim["metadata"]["name"]
    is_bound = bool(claim["spec"].get("volumeName"))
    queue = settings.queue(next(iter(_queues_of(claim, settings)), ""))
    placement = settings.defaults.placement.overridden_by(queue.placement).dump()
    volumes: list[Json] = [{"name": "claim", "persistentVolumeClaim": {"claimName": claim_name}}]
    if not is_bound:
        _prefer_nodes_with_data(placement, others)
        # No container mounts these. They only keep the scheduler to the nodes that could.
        for number, name in enumerate(_companions(claim, others, settings)):
            source = {"claimName": name, "readOnly": True}
            volumes.append({"name": f"companion-{number}", "persistentVolumeClaim": source})
    for resources in filter(None, (settings.defaults.ingestion.resources, queue.ingestion.resources)):
        for gpu in gpu_counts({**(resources.requests or {}), **(resources.limits or {})}):
            placement.setdefault("tolerations", []).append({"key": gpu, "operator": "Exists"})
    pod_security: Json = {"seccompProfile": {"type": "RuntimeDefault"}}
    security: Json = {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    if not settings.restricted:  # The volume may belong to any user.
        pod_security |= {"runAsUser": 0, "runAsGroup": 0}
        security["capabilities"]["add"] = ["DAC_OVERRIDE"]
    else:
        pod_security |= {"runAsNonRoot": True, "fsGroupChangePolicy": "OnRootMismatch"}
        if not settings.assigned_uids:
            pod_security |= dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), settings.runs.user)
    container = {
        "name": "loader",
        "image": complete_image_name(settings.image.name),
        "imagePullPolicy": settings.image.pull_policy,
        "args": ["loader"],
        "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": security,
        "volumeMounts": [{"name": "claim", "mountPath": LOADED_CLAIM}],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": names.child(claim_name, "put")[:57].rstrip("-") + "-",
            "labels": {"app.kubernetes.io/managed-by": "codabench-operator", **names.MESH_LABELS},
            "annotations": names.MESH_ANNOTATIONS,
        },
        "spec": {
            **placement,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "imagePullSecrets": [it.dump() for it in settings.image_pull_secrets],
            "securityContext": pod_security,
            "containers": [container],
            "volumes": volumes,
        },
    }
