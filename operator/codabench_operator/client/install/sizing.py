"""What one run reserves, and how many run at once, from the size of the nodes."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from codabench_operator.api.base import Json
from codabench_operator.api.spec import Resources
from codabench_operator.client.doctor import gpus
from codabench_operator.client.install.choices import Choices
from codabench_operator.client.install.survey import Survey
from codabench_operator.config.values import Values
from codabench_operator.protocol import SETUP_PARTS
from codabench_operator.quantities import amount, binary_text

GIB = 1 << 30


class Size(NamedTuple):
    """An amount of CPUs and of bytes of memory."""

    cpu: Decimal
    memory: Decimal

    @classmethod
    def of(cls, quantities: Mapping[str, float | str] | None) -> "Size":
        return cls(*(amount((quantities or {}).get(name, 0)) for name in cls._fields))

    def plus(self, other: "Size", times: int = 1) -> "Size":
        return Size(self.cpu + times * other.cpu, self.memory + times * other.memory)

    def divided(self, parts: int | Decimal) -> "Size":
        return Size(self.cpu / parts, self.memory / parts)

    def holds(self, other: "Size") -> int:
        return max(0, int(min(self.cpu / other.cpu, self.memory / other.memory)))


# A node is divided among as many runs as get at least this much each.
_CPU_RUN = Size(Decimal(4), Decimal(8 * GIB))
_GPU_RUN = Size(Decimal("0.5"), Decimal(2 * GIB))  # This is small, so that no GPU stands idle.


def choose(choices: Choices, survey: Survey, nodes: Sequence[Json], gpu: str, own: Resources) -> None:
    """Divides `nodes` among runs. `own` has what the host has set for ingestion, which stands."""
    defaults = Values()
    runner = Size.of(defaults.runs.runner_resources.requests)
    service = Size.of(defaults.controller.resources.requests)
    setup = runner.plus(Size.of(defaults.defaults.setup.resources.requests), times=len(SETUP_PARTS))
    # The three services may land on any node, and a setup should not have to wait for a run to end.
    kept = setup.plus(service, times=3)
    free = [_free(node, survey.system_pods).plus(kept, times=-1) for node in nodes]
    devices = [gpus.offered(node).get(gpu, 0) for node in nodes]

    shares = []
    for room, count in zip(free, devices, strict=True):
        runs = max(1, min(count, room.holds(_GPU_RUN)) if gpu else room.holds(_CPU_RUN))
        share = room.divided(runs).plus(runner, times=-1)
        # With `duringScoring` the scorer, which gets half as much, has to fit beside ingestion.
        request = share if runs > 1 else share.divided(Decimal("1.5"))
        shares.append((request, share.memory))
    if gpu:  # Every GPU is to be used, so the smallest share counts.
        request = Size(min(it.cpu for it, _ in shares), min(it.memory for it, _ in shares))
        limit = min(memory for _, memory in shares)
    else:
        request, limit = sorted(shares)[len(shares) // 2]

    requests = _rounded(request)
    scorer = _rounded(Size.of(requests).divided(2))
    reasons = {
        ("ingestion", "cpu"): "A run's part of a node. Thread pools get this size.",
        ("ingestion", "memory"): "A run's part of a node.",
        ("scoring", "cpu"): "Half of what ingestion gets.",
        ("scoring", "memory"): "Half of what ingestion gets.",
    }
    for role, quantities in (("ingestion", requests), ("scoring", scorer)):
        resources = "defaults", role, "resources"
        for name, quantity in quantities.items():
            choices.add((*resources, "requests", name), quantity, reasons[role, name])
        if limit > Size.of(defaults.defaults.ingestion.resources.limits).memory:
            choices.add(
                (*resources, "limits", "memory"), _memory_text(limit), "As much as fits beside other runs."
            )

    reserved: dict[str, float | str] = {**requests, **(own.requests or {})}
    for name, ceiling in (own.limits or {}).items():
        reserved[name] = min(reserved.get(name, ceiling), ceiling, key=amount)
    fits = [room.holds(Size.of(reserved).plus(runner)) for room in free]
    if gpu:
        each = int(amount(reserved.get(gpu, 1))) or 1
        fits = [min(fit, count // each) for fit, count in zip(fits, devices, strict=True)]
    largest = max(free)
    choices.notes.append(
        f"Nodes for runs: {len(nodes)}. The largest has {largest.cpu:.1f} CPUs and "
        f"{largest.memory / GIB:.1f} GiB free. Runs that fit at once: {sum(fits)}."
    )
    if survey.autoscaled:
        choices.notes.append("An autoscaler adds nodes, so set limits.maxRunning to what you would pay for.")
    else:
        reason = "As many as fit, so that the rest wait where participants take turns."
        choices.add(("limits", "maxRunning"), max(1, sum(fits)), reason)


def _free(node: Json, system_pods: Sequence[Json]) -> Size:
    cpu, memory = Size.of(node["status"]["allocatable"])
    room = Size(cpu, memory * Decimal("0.9"))  # k3s and kubeadm keep no memory back for the system.
    for pod in system_pods:
        if pod["spec"].get("nodeName") == node["metadata"]["name"]:
            for container in pod["spec"]["containers"]:
                room = room.plus(Size.of(container.get("resources", {}).get("requests")), times=-1)
    return room


def _rounded(size: Size) -> dict[str, str]:
    cpu = str(int(size.cpu)) if size.cpu >= 1 else f"{max(1, int(size.cpu * 10)) * 100}m"
    return {"cpu": cpu, "memory": _memory_text(size.memory)}


def _memory_text(memory: Decimal) -> str:
    step = GIB if memory >= 4 * GIB else GIB // 8
    return binary_text(max(1, int(memory / step)) * step)
