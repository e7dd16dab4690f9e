"""The `data put` command, which creates a claim if need be, and copies a folder to it."""

import hashlib
import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.sources import Claim
from codabench_operator.cli import terminal
from codabench_operator.cli.data import claims, sender, specs
from codabench_operator.cli.errors import CliError, Forbidden
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.site.actions import release_settings
from codabench_operator.protocol import DataFile
from codabench_operator.quantities import amount
from codabench_operator.reasons import size_text

BLOCK_SIZE = 4096  # Even the smallest file takes this much of a volume.
GIB = 1 << 30


@dataclass(frozen=True)
class Request:
    """The arguments of `data put`."""

    folder: Path
    target: Claim
    size: str | None
    storage_class: str | None
    access_mode: str
    queue: str
    delete: bool
    yes: bool


def put(kubectl: Kubectl, request: Request, output: terminal.Format | None) -> None:
    settings, target = release_settings(kubectl, request.queue), request.target
    claim = claims.find(kubectl, settings, target.name)
    offered = sender.offers(request.folder, target.path)
    files = [offer.file for offer in offered if not offer.file["path"].endswith("/")]
    total = sum(file["size"] for file in files)
    size = claim["spec"]["resources"]["requests"]["storage"] if claim else request.size
    if size and amount(size) < total:
        raise CliError(f"the files take {size_text(total)}, which is more than the claim's {size}")
    if not claim:
        size = size or f"{math.ceil(2 * (total + BLOCK_SIZE * len(offered)) / GIB)}Gi"
        claim = _create_claim(kubectl, request, size)
    if request.queue:
        claim = kubectl.patch(
            "pvc", target.name, {"metadata": {"labels": {names.QUEUE_LABEL: request.queue}}}
        )

    with claims.exchange(
        kubectl, settings, claim, {"path": target.path, "changes": True}, offered
    ) as compared:
        free = compared.free + (sum(compared.extra.values()) if request.delete else 0)
        if (needed := compared.missing_bytes) > free:
            raise CliError(f"the claim has {size_text(free)} free, and {size_text(needed)} more are to come")
        if request.delete and compared.extra and not request.yes:
            claims.confirm_deletion(target.name, list(compared.extra))
        claims.change(kubectl, target, compared, delete=request.delete)
    _report(request, files, compared, output)


def _report(
    request: Request, files: list[DataFile], compared: sender.Exchange, output: terminal.Format | None
) -> None:
    target, total, sent = request.target, sum(file["size"] for file in files), compared.missing_bytes
    prefix = f"{target.path}/" if target.path else ""
    only_there = [path.removeprefix(prefix) for path in compared.extra]
    extra, deleted = ([], only_there) if request.delete else (only_there, [])
    # This is the digest of what `sha256sum` prints for the files, in the order of their paths.
    lines = sorted((file["path"].removeprefix(prefix), file["sha256"]) for file in files)
    sha256 = hashlib.sha256("".join(f"{digest}  {path}\n" for path, digest in lines).encode()).hexdigest()
    if output:
        counts = {"files": len(files), "bytes": total, "sentBytes": sent, "sha256": sha256}
        differences = {"matches": not extra, "extra": extra, "deleted": deleted}
        terminal.dump({"claim": target.name, "path": target.path, **counts, **differences}, output)
    elif extra:
        terminal.say(
            f"Sent {size_text(sent)}, but {target.text} differs from the folder. "
            f"Beside its {len(files):,} files, runs also see {len(extra):,} that only the claim has:\n"
            f"{claims.names_text(extra)}\n"
            "To remove those, run this again with --delete."
        )
    else:
        removed = f" Deleted {len(deleted):,} that only the claim had." if deleted else ""
        terminal.say(
            f"{target.text} has the {len(files):,} files ({size_text(total)}), each with the right SHA-256, "
            f"and no others. Sent {size_text(sent)}.{removed}\nChecksum of the folder: {sha256}"
        )


def _create_claim(kubectl: Kubectl, request: Request, size: str) -> Json:
    if request.storage_class:
        with suppress(Forbidden):
            if not kubectl.get("storageclass", request.storage_class):
                raise CliError(f"there is no StorageClass {request.storage_class}")
    claim = kubectl.create(specs.claim(request.target, size, request.storage_class, request.access_mode))
    terminal.note(f"Created the claim {request.target.name} ({size}, {request.access_mode}).")
    return claim
