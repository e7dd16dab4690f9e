"""What `install` reads from the cluster before it chooses any value. Reading changes nothing."""

from contextlib import suppress
from dataclasses import dataclass, field

from codabench_operator.api.base import Json
from codabench_operator.client.doctor import facts
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.errors import CliError


@dataclass
class Survey:
    """The cluster's objects that decide the values."""

    nodes: list[Json]
    storage_classes: list[Json]
    runtime_classes: list[Json] = field(default_factory=list)
    services: list[Json] = field(default_factory=list)
    system_pods: list[Json] = field(default_factory=list)  # These take their share of a node for good.
    namespace: Json = field(default_factory=dict)  # This is the release's metadata, if it exists yet.
    api_groups: list[str] = field(default_factory=list)
    name_servers: list[str] = field(default_factory=list)  # It is empty if no kubelet tells them.
    autoscaled: bool = False


def take(kubectl: Kubectl) -> Survey:
    namespace = kubectl.namespace()
    nodes = kubectl.items("nodes")
    pods = kubectl.items("pods", "--all-namespaces", "--field-selector=status.phase=Running")
    survey = Survey(
        nodes=nodes,
        storage_classes=kubectl.items("storageclasses"),
        runtime_classes=kubectl.items("runtimeclasses"),
        services=kubectl.items("services", "--all-namespaces"),
        system_pods=[pod for pod in pods if pod["metadata"]["namespace"] != namespace and _is_system(pod)],
        namespace=(kubectl.get("namespace", namespace) or {}).get("metadata", {}),
        api_groups=[group["name"] for group in facts.api_groups(kubectl)],
        autoscaled=facts.has_autoscaler(kubectl),
    )
    for node in facts.usable(nodes)[:1]:
        with suppress(CliError):
            survey.name_servers = facts.kubelet_config(kubectl, node["metadata"]["name"]).get(
                "clusterDNS", []
            )
    return survey


def _is_system(pod: Json) -> bool:
    owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())}
    return pod["metadata"]["namespace"] == "kube-system" or "DaemonSet" in owners
