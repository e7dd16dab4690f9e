"""The affinity of a run pod."""

from collections.abc import Collection

from codabench_operator.api import names
from codabench_operator.api.affinity import Affinity
from codabench_operator.api.base import Json
from codabench_operator.api.spec import Placement

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
MAX_PREFERRED_NODES = 20


def affinity_of(placement: Placement) -> Json:
    """Returns a copy of the affinity, without nulls."""
    return Affinity.model_validate(placement.affinity or {}).dump()


def pinned(affinity: Json, node: str | None, warm_nodes: Collection[str] = ()) -> Json:
    """Pins a pod by affinity and not by `nodeName`, so that the scheduler still waits for room."""
    nodes = affinity.setdefault("nodeAffinity", {})
    if node:  # The node met the spec's own terms when the first pod was scheduled.
        pin = {"key": "metadata.name", "operator": "In", "values": [node]}
        nodes[REQUIRED] = {"nodeSelectorTerms": [{"matchFields": [pin]}]}
    elif warm_nodes:
        # Karpenter up to v1.4 adds no node for a pod that has `matchFields`, even as a preference.
        hostnames = sorted(warm_nodes)[:MAX_PREFERRED_NODES]
        warm = {"matchExpressions": [{"key": names.HOSTNAME_LABEL, "operator": "In", "values": hostnames}]}
        preferred = nodes.setdefault("preferredDuringSchedulingIgnoredDuringExecution", [])
        preferred.append({"weight": 50, "preference": warm})
    return affinity


def keep_apart(affinity: Json, submission_uid: str, *, exclusive: bool) -> None:
    """Keeps an exclusive pod and the pods of other runs off each other's node.

    The exclusive pod's rule alone would do that. But the scheduler of Kubernetes 1.34 would then take up to
    five minutes to notice that a pod without a rule of its own can have the node again.
    """
    others = [
        {"key": names.STAGE_LABEL if exclusive else names.EXCLUSIVE_LABEL, "operator": "Exists"},
        {"key": names.UID_LABEL, "operator": "NotIn", "values": [submission_uid]},
    ]
    term = {"labelSelector": {"matchExpressions": others}, "topologyKey": names.HOSTNAME_LABEL}
    affinity.setdefault("podAntiAffinity", {}).setdefault(REQUIRED, []).append(term)


def exclude(node_affinity: Json, hostnames: Collection[str]) -> None:
    exclusion = {"key": names.HOSTNAME_LABEL, "operator": "NotIn", "values": sorted(hostnames)}
    required = node_affinity.setdefault(REQUIRED, {"nodeSelectorTerms": [{}]})
    for term in required["nodeSelectorTerms"]:  # A node needs to match only one of the terms.
        term.setdefault("matchExpressions", []).append(exclusion)
