"""The `data put` command, which creates a claim if need be, and copies a folder to it."""

import hashlib
import math
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.sources import Claim
from codabench_operator.cli import claim_options, options, printing, progress, terminal
from codabench_operator.cli.filters import label_value
from codabench_operator.client.data import claims, sender, specs
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.settings import release_settings
from codabench_operator.errors import CliError, Forbidden
from codabench_operator.protocol import DataFile, DataRequest
from codabench_operator.quantities import amount
from codabench_operator.reasons import size_text

BLOCK_SIZE = 4096  # Even the smallest file takes this much of a volume.
GIB = 1 << 30


AccessMode = Literal["ReadWriteOnce", "ReadWriteMany"]


def main(
    kubectl: options.Cluster,
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", exists=True, file_okay=False, help="What to copy.")
    ],
    given: Annotated[str, typer.Argument(metavar="CLAIM[/PATH]", help="The claim, and a folder on it.")],
    size: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="For a new claim. The default is twice the folder.",
            callback=options.quantity,
        ),
    ] = None,
    storage_class: Annotated[
        str | None, typer.Option(metavar="TEXT", help="For a new claim. The default is the cluster's.")
    ] = None,
    access_mode: Annotated[
        AccessMode, options.choice(among=get_args(AccessMode), help="For a new claim.")
    ] = "ReadWriteOnce",
    queue: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="Put it where this queue's runs and claims are.", callback=label_value
        ),
    ] = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Remove what only the claim's folder has.")
    ] = False,
    yes: options.Yes = False,
    output: options.OutputFlag = None,
) -> None:
    target = claim_options.parse_folder(given)
    settings = release_settings(kubectl, queue or "")
    claim = claims.find(kubectl, settings, target.name)
    offered = sender.offers(folder, target.path, progress.bar)
    files = [offer.file for offer in offered if not offer.file["path"].endswith("/")]
    total = sum(file["size"] for file in files)
    size = claim["spec"]["resources"]["requests"]["storage"] if claim else size
    if size and amount(size) < total:
        raise CliError(f"the files take {size_text(total)}, which is more than the claim's {size}")
    if not claim:
        size = size or f"{math.ceil(2 * (total + BLOCK_SIZE * len(offered)) / GIB)}Gi"
        claim = _create_claim(
            kubectl, target, size=size, storage_class=storage_class, access_mode=access_mode
        )
    if queue:
        claim = kubectl.patch("pvc", target.name, {"metadata": {"labels": {names.QUEUE_LABEL: queue}}})

    changing = DataRequest(path=target.path, changes=True)
    with claims.exchange(kubectl, settings, claim, changing, offered=offered, bar=progress.bar) as compared:
        free = compared.free + (sum(compared.extra.values()) if delete else 0)
        if (needed := compared.missing_bytes) > free:
            raise CliError(f"the claim has {size_text(free)} free, and {size_text(needed)} more are to come")
        if delete and compared.extra and not yes:
            claim_options.confirm_deletion(target.name, list(compared.extra))
        claims.change(kubectl, target, compared, delete=delete)
    _report(target, files, compared, delete=delete, output=output)


def _report(
    target: Claim,
    files: list[DataFile],
    compared: sender.Exchange,
    *,
    delete: bool,
    output: printing.Format | None,
) -> None:
    total = sum(file["size"] for file in files)
    sent = compared.missing_bytes
    prefix = f"{target.path}/" if target.path else ""
    only_there = [path.removeprefix(prefix) for path in compared.extra]
    extra, deleted = ([], only_there) if delete else (only_there, [])
    # The user can get the same digest by hashing what `sha256sum` prints for the sorted files.
    lines = sorted((file["path"].removeprefix(prefix), file["sha256"]) for file in files)
    sha256 = hashlib.sha256("".join(f"{digest}  {path}\n" for path, digest in lines).encode()).hexdigest()
    if output:
        counts = {"files": len(files), "bytes": total, "sentBytes": sent, "sha256": sha256}
        differences = {"matches": not extra, "extra": extra, "deleted": deleted}
        printing.dump({"claim": target.name, "path": target.path, **counts, **differences}, output)
    elif extra:
        terminal.say(
            f"Sent {size_text(sent)}, but {target.text} differs from the folder. "
            f"Beside its {len(files):,} files, runs also see {len(extra):,} that only the claim has:\n"
            f"{claim_options.names_text(extra)}\n"
            "To remove those, run this again with --delete."
        )
    else:
        removed = f" Deleted {len(deleted):,} that only the claim had." if deleted else ""
        terminal.say(
            f"{target.text} has the {len(files):,} files ({size_text(total)}), each with the right SHA-256, "
            f"and no others. Sent {size_text(sent)}.{removed}\nChecksum of the folder: {sha256}"
        )


def _create_claim(
    kubectl: Kubectl, target: Claim, *, size: str, storage_class: str | None, access_mode: str
) -> Json:
    if storage_class:
        with suppress(Forbidden):
            if not kubectl.get("storageclass", storage_class):
                raise CliError(f"there is no StorageClass {storage_class}")
    claim = kubectl.create(specs.claim(target, size, storage_class, access_mode))
    terminal.note(f"Created the claim {target.name} ({size}, {access_mode}).")
    return claim
