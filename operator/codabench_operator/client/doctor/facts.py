"""The facts about a cluster that both `doctor` and `install` go by."""

import json
from collections.abc import Sequence

from codabench_operator.api.base import Json
from codabench_operator.api.spec import Placement
from codabench_operator.client.kubectl import Kubectl, is_ready
from codabench_operator.errors import CliError


def api_groups(kubectl: Kubectl) -> list[Json]:
    return list(json.loads(kubectl.run("get", "--raw=/apis"))["groups"])


def has_autoscaler(kubectl: Kubectl) -> bool:
    if any(group["name"] == "karpenter.sh" for group in api_groups(kubectl)):
        return True
    status = "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status"
    try:
        return bool(kubectl.run("get", f"--raw={status}"))
    except CliError:
        return False


def kubelet_config(kubectl: Kubectl, node: str) -> Json:
    return dict(json.loads(kubectl.run("get", f"--raw=/api/v1/nodes/{node}/proxy/configz"))["kubeletconfig"])


def usable(nodes: Sequence[Json]) -> list[Json]:
    return [node for node in nodes if is_ready(node) and not node["spec"].get("unschedulable")]


def selected(nodes: Sequence[Json], placement: Placement) -> list[Json]:
    wanted = (placement.node_selector or {}).items()
    return [node for node in nodes if wanted <= node["metadata"].get("labels", {}).items()]


def container_waits(pod: Json) -> list[Json]:
    states = [each["state"] for each in pod.get("status", {}).get("containerStatuses", [])]
    return [state["waiting"] for state in states if "waiting" in state]
