"""Builders of the claim that `data put` creates, and of the pod that fills it."""

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.settings import Settings
from codabench_operator.protocol import LOADED_CLAIM
from codabench_operator.quantities import gpu_counts


def claim(name: str, size: str, storage_class: str | None, access_mode: str) -> Json:
    spec = {
        "accessModes": [access_mode],
        "storageClassName": storage_class,
        "resources": {"requests": {"storage": size}},
    }
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def loader_pod(claim_name: str, settings: Settings, queue_name: str) -> Json:
    """Builds the pod. It is placed as runs are, since node-local storage stays where it is first used."""
    queue = settings.queue(queue_name)
    placement = settings.defaults.placement.overridden_by(queue.placement).dump()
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
        "image": f"{settings.image.repository}:{settings.image.tag}",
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
            "volumes": [{"name": "claim", "persistentVolumeClaim": {"claimName": claim_name}}],
        },
    }
