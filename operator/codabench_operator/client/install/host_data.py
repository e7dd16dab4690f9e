"""What the host has to do about the data in the stock worker's `HOST_DIRECTORY`."""

from pathlib import Path

from codabench_operator.client.install.plan import Plan
from codabench_operator.client.install.worker import DATA_CLAIM
from codabench_operator.client.kubectl import Kubectl


def notes(kubectl: Kubectl, plan: Plan, directory: str) -> list[str]:
    if plan.folders:
        return [f"Runs read a copy of the worker's data. This makes it: {it}" for it in copies(kubectl, plan)]
    if not directory or _is_mounted(plan):
        return []
    return [
        "HOST_DIRECTORY is not needed, since each run gets a volume, and it has no data on this machine. "
        f"If it has on the worker's, set queues.{plan.queue}.volumes.data to "
        f"{{name: {DATA_CLAIM}, path: data}}, and run: {_copy(kubectl, plan, Path(directory, 'data'))}"
    ]


def copies(kubectl: Kubectl, plan: Plan) -> list[str]:
    """Returns the commands that copy the worker's folders to their claim."""
    return [_copy(kubectl, plan, folder) for folder in plan.folders]


def is_missing(kubectl: Kubectl, plan: Plan) -> bool:
    return _is_mounted(plan) and not kubectl.get("pvc", DATA_CLAIM)


def _is_mounted(plan: Plan) -> bool:
    return any("volumes" in key and value == DATA_CLAIM for key, value in plan.file.values().items())


def _copy(kubectl: Kubectl, plan: Plan, folder: Path) -> str:
    target = f"{DATA_CLAIM}/{folder.name}"
    return kubectl.hint("codabench", "data", "put", str(folder.absolute()), target, f"--queue={plan.queue}")
