"""The `data put` command, which creates a claim and fills it through a pod of its own."""

import hashlib
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from codabench_operator.api.base import Json
from codabench_operator.api.settings import Settings
from codabench_operator.cli import terminal
from codabench_operator.cli.data import sender, specs
from codabench_operator.cli.errors import CliError, Forbidden
from codabench_operator.cli.kubectl import Kubectl, is_ready
from codabench_operator.cli.site.actions import release_settings
from codabench_operator.quantities import amount
from codabench_operator.reasons import size_text

START_SECONDS = 600
BLOCK_SIZE = 4096  # Even the smallest file takes this much of a volume.
GIB = 1 << 30


@dataclass(frozen=True)
class Request:
    """The arguments of `data put`."""

    folder: Path
    claim: str
    path: str
    size: str | None
    storage_class: str | None
    access_mode: str
    queue: str


def put(kubectl: Kubectl, request: Request, output: terminal.Format | None) -> None:
    settings = release_settings(kubectl, request.queue)
    existing = kubectl.get("pvc", request.claim)
    if existing and _is_the_operators(existing, settings):
        raise CliError(f"the claim {request.claim} is the operator's own")
    offered = sender.offers(request.folder, request.path)
    files = [offer.file for offer in offered if not offer.file["path"].endswith("/")]
    total = sum(file["size"] for file in files)
    size = existing["spec"]["resources"]["requests"]["storage"] if existing else request.size
    if size and amount(size) < total:
        raise CliError(f"the files take {size_text(total)}, which is more than the claim's {size}")
    if not existing:
        size = size or f"{math.ceil(2 * (total + BLOCK_SIZE * len(offered)) / GIB)}Gi"
        _create_claim(kubectl, request, size)
    with _loader(kubectl, specs.loader_pod(request.claim, settings, request.queue)) as pod:
        try:
            command = "python", "-m", "codabench_operator", "receiver"
            with kubectl.exec(pod, *command) as (sink, answers):
                sent = sender.send(offered, sink, answers)
        except CliError as error:
            raise CliError(
                f"{error}.\nWhat has arrived is kept, and the same command continues from there."
            ) from None
    # This is the digest of what `sha256sum` prints for the files, in the order of their paths.
    prefix = f"{request.path}/" if request.path else ""
    lines = sorted((file["path"].removeprefix(prefix), file["sha256"]) for file in files)
    sha256 = hashlib.sha256("".join(f"{digest}  {path}\n" for path, digest in lines).encode()).hexdigest()
    if output:
        counts = {"files": len(files), "bytes": total, "sentBytes": sent, "sha256": sha256}
        terminal.dump({"claim": request.claim, "path": request.path, **counts}, output)
    else:
        terminal.say(
            f"{request.claim}/{request.path} has the {len(files):,} files ({size_text(total)}), each with "
            f"the right SHA-256. Sent {size_text(sent)}.\nChecksum of the folder: {sha256}"
        )


def _is_the_operators(claim: Json, settings: Settings) -> bool:
    labels = claim["metadata"].get("labels", {})
    makers = labels.get("app.kubernetes.io/name"), labels.get("app.kubernetes.io/managed-by")
    return "codabench-operator" in makers or claim["metadata"]["name"] == settings.archive.existing_claim


def _create_claim(kubectl: Kubectl, request: Request, size: str) -> None:
    if request.storage_class:
        with suppress(Forbidden):
            if not kubectl.get("storageclass", request.storage_class):
                raise CliError(f"there is no StorageClass {request.storage_class}")
    kubectl.create(specs.claim(request.claim, size, request.storage_class, request.access_mode))
    terminal.note(f"Created the claim {request.claim} ({size}, {request.access_mode}).")


@contextmanager
def _loader(kubectl: Kubectl, manifest: Json) -> Iterator[str]:
    """Yields the name of the pod once it runs, and deletes it afterwards."""
    name = kubectl.create(manifest)["metadata"]["name"]
    try:
        deadline, shown = time.monotonic() + START_SECONDS, ""
        while not ((pod := kubectl.get("pod", name)) and is_ready(pod)):
            warnings = kubectl.items("events", f"--field-selector=involvedObject.name={name},type=Warning")
            if warnings and warnings[-1]["message"] != shown:
                shown = warnings[-1]["message"]
                terminal.note(terminal.hanging(f"Waiting for the pod {name}: {shown}"))
            if not pod or pod["status"].get("phase") == "Failed" or time.monotonic() > deadline:
                raise CliError(f"the pod that fills the claim did not start. {shown}")
            time.sleep(1)
        yield name
    finally:
        with suppress(CliError):
            kubectl.run("delete", f"pod/{name}", "--wait=false")
