"""The `doctor` check that the nodes have the GPUs which the chart asks for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codabench_operator.api.base import Json
from codabench_operator.api.spec import Placement, Resources, Toleration
from codabench_operator.client.doctor import facts
from codabench_operator.client.doctor.findings import Finding, fail, ok, warn
from codabench_operator.config.queues import Queue
from codabench_operator.config.settings import Settings
from codabench_operator.quantities import gpu_counts


class _Request(NamedTuple):
    """A request for GPUs in the chart's values."""

    value: str  # The chart value of this name makes the request.
    resource: str
    number: int
    placement: Placement
    only_scoring: bool  # Ingestion, which chooses the node, does not ask for this resource.


def check(settings: Settings, nodes: Sequence[Json], *, autoscaled: bool = False) -> Iterator[Finding]:
    usable = facts.usable(nodes)
    requests = list(_requests(settings))
    for request in requests:
        yield _judge(request, usable, autoscaled=autoscaled)
    if not requests:
        total = sum(sum(offered(node).values()) for node in usable)
        yield ok("gpus", f"the nodes offer {total or 'none'}, and the chart asks for none")


def gpus_of(resources: Resources | None) -> dict[str, int]:
    return gpu_counts({**(resources.requests or {}), **(resources.limits or {})} if resources else {})


def _judge(request: _Request, nodes: Sequence[Json], *, autoscaled: bool) -> Finding:
    asked = f"{request.value} asks for {request.number} {request.resource}"
    selected = facts.selected(nodes, request.placement)
    large = [node for node in nodes if offered(node).get(request.resource, 0) >= request.number]
    fitting = [node for node in large if node in selected]
    # Managed clusters tolerate a taint that is named after the resource, for a pod that asks for it.
    tolerations = [*(request.placement.tolerations or ())]
    if not request.only_scoring:
        tolerations.append(Toleration(key=request.resource, operator="Exists"))
    taints = [untolerated_taint(node, tolerations) for node in fitting]
    if not fitting and autoscaled:
        fix = "Nothing, if the autoscaler can add such a node. A trial shows that, with a --timeout of 1200."
        return warn("gpus", f"{asked}, and no such node is up", fix)
    if not large:
        fix = "Install the vendor's device plugin on the GPU nodes, or ask for fewer."
        return fail("gpus", f"{asked}, and no ready node has that many", fix)
    if not fitting:
        fix = "Correct placement.nodeSelector, or label the GPU nodes."
        return fail("gpus", f"{asked}, and the nodeSelector excludes every node that has them", fix)
    if all(taints):
        fix = f"Add a toleration for {taints[0]} to placement.tolerations."
        return fail("gpus", f"{asked}, and every node that has them is tainted", fix)
    if request.only_scoring and len(fitting) < len(selected) and not request.placement.affinity:
        fix = "Select the GPU nodes with placement.nodeSelector."
        return warn("gpus", f"{asked}, and ingestion may choose a node that has none", fix)
    return ok("gpus", f"{asked}; nodes that fit: {taints.count(None)}")


def _requests(settings: Settings) -> Iterator[_Request]:
    defaults = settings.defaults
    owners: dict[str, tuple[Resources | None, Resources | None, Queue]] = {
        "defaults": (defaults.ingestion.resources, defaults.scoring.resources, Queue())
    }
    for name, queue in settings.queues.items():
        owners[f"queues.{name}"] = queue.ingestion.resources, queue.scoring.resources, queue
    for owner, (ingestion, scoring, queue) in owners.items():
        placement = defaults.placement.overridden_by(queue.placement)
        for resource, number in gpus_of(ingestion).items():
            yield _Request(f"{owner}.ingestion", resource, number, placement, only_scoring=False)
        first = gpus_of(defaults.ingestion.resources) | gpus_of(ingestion)
        for resource, number in gpus_of(scoring).items():
            yield _Request(
                f"{owner}.scoring", resource, number, placement, only_scoring=resource not in first
            )


def offered(node: Json) -> dict[str, int]:
    return gpu_counts(node["status"].get("allocatable") or {})


def untolerated_taint(node: Json, tolerations: Sequence[Toleration]) -> str | None:
    for taint in node["spec"].get("taints", []):
        if taint["effect"] != "PreferNoSchedule" and not any(it.tolerates(taint) for it in tolerations):
            return str(taint["key"])
    return None
