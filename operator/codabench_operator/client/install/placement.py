"""The choice of the nodes for runs, and of their GPU's resource, runtime class and taints."""

from collections import Counter
from collections.abc import Sequence

from codabench_operator.api.base import Json
from codabench_operator.api.names import ARCHITECTURE_LABEL
from codabench_operator.api.spec import Placement, Toleration
from codabench_operator.client.doctor import facts, gpus
from codabench_operator.client.install.choices import Choices
from codabench_operator.client.install.survey import Survey

_PLACEMENT = "defaults", "placement"


def choose(
    choices: Choices, survey: Survey, wanted_gpu: str | None, own: Placement
) -> tuple[list[Json], str]:
    """Returns the nodes for runs, and their GPU resource. With `wanted_gpu` None, any GPU is used."""
    nodes = facts.selected(facts.usable(survey.nodes), own)
    amd64 = facts.selected(nodes, Placement(node_selector={ARCHITECTURE_LABEL: "amd64"}))
    if 0 < len(amd64) < len(nodes):
        nodes = amd64
        reason = "Most competition images are built only for this."
        choices.add((*_PLACEMENT, "nodeSelector", ARCHITECTURE_LABEL), "amd64", reason)

    tolerations = list(own.tolerations or ())
    if gpu := _gpu_resource(choices, survey, nodes, wanted_gpu):
        nodes = [node for node in nodes if gpu in gpus.offered(node)]
        _ask_for_gpu(choices, survey, nodes, gpu)
        if not tolerations and (found := _gpu_tolerations(nodes)):
            tolerations = found
            choices.add((*_PLACEMENT, "tolerations"), [it.dump() for it in found], "The GPU nodes' taint.")

    taints = [gpus.untolerated_taint(node, tolerations) for node in nodes]
    if nodes and all(taints):
        choices.obstacles.append(
            f"Every node for runs has a taint, such as {taints[0]}. "
            "If runs may go there, tolerate it under defaults.placement.tolerations in the values file."
        )
    elif not (nodes or gpu or survey.autoscaled):
        choices.obstacles.append("No node is ready for runs, or defaults.placement selects none.")
    return [node for node, taint in zip(nodes, taints, strict=True) if not taint], gpu


def _gpu_resource(choices: Choices, survey: Survey, nodes: Sequence[Json], wanted: str | None) -> str:
    offered = sum((Counter(gpus.offered(node)) for node in nodes), Counter[str]())
    if wanted == "":
        if offered:
            choices.notes.append("The nodes have GPUs, but runs get none without USE_GPU=True.")
        return ""
    if wanted and wanted in offered:
        return wanted
    vendor = (wanted or "").partition("/")[0]
    if others := [name for name, _ in offered.most_common() if name.startswith(vendor)]:
        return others[0]
    if not wanted:
        choices.notes.append("No node offers a GPU, so runs get none.")
    elif survey.autoscaled:
        choices.notes.append(f"No node offers {wanted} now, so the autoscaler has to add one for each run.")
    else:
        choices.obstacles.append(
            f"USE_GPU is on, but no ready node offers {wanted}. "
            "Install the vendor's device plugin and wait until it runs, or turn USE_GPU off."
        )
    return wanted or ""


def _ask_for_gpu(choices: Choices, survey: Survey, nodes: Sequence[Json], gpu: str) -> None:
    for role in ("ingestion", "scoring"):
        choices.add(("defaults", role, "resources", "limits", gpu), 1, "Each program gets one GPU.")
    choices.notes.append(
        "The scorer gets a GPU too, as on the stock worker. If it needs none, remove that limit: "
        "a task that runs ingestion during scoring otherwise needs two GPUs on one node."
    )
    runtime = next((it for it in survey.runtime_classes if it["metadata"]["name"] == "nvidia"), None)
    if not (runtime and gpu.startswith("nvidia.com/")):
        return
    # k3s has the class on every cluster. Only a recent runtime lists its handlers.
    listed = [{it.get("name") for it in node["status"].get("runtimeHandlers", ())} for node in nodes]
    if all(runtime["handler"] in handlers for handlers in listed if handlers):
        choices.add(("runs", "runtimeClassName"), "nvidia", "This runtime puts the GPU in the container.")


def _gpu_tolerations(nodes: Sequence[Json]) -> list[Toleration]:
    """Tolerates only the taints that speak of GPUs. Any other may keep a node for someone else."""
    taints = {(it["key"], it.get("value", "")) for node in nodes for it in node["spec"].get("taints", ())}
    found = []
    for key, value in sorted(taints):
        if "gpu" in key.lower():
            found.append(Toleration(key=key, operator="Exists"))
        elif "gpu" in value.lower():
            found.append(Toleration(key=key, value=value))
    return [it for index, it in enumerate(found) if it not in found[:index]]
