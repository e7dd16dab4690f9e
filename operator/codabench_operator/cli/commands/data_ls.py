"""The `data ls` command, which lists the files on a claim, or the claims."""

from typing import Annotated

import typer

from codabench_operator.api.base import Json
from codabench_operator.api.sources import Claim
from codabench_operator.cli import claim_options, options, printing, progress, terminal
from codabench_operator.client.data import claims
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.settings import release_settings
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError
from codabench_operator.protocol import DataRequest
from codabench_operator.reasons import size_text
from codabench_operator.views import tables


def main(
    kubectl: options.Cluster,
    target: Annotated[
        str | None, typer.Argument(metavar="CLAIM[/PATH]", help="Without it, the claims are listed.")
    ] = None,
    output: options.OutputFlag = None,
) -> None:
    if target is None:
        _list_claims(kubectl, output)
    else:
        _list_files(kubectl, claim_options.parse_folder(target), output)


def _list_claims(kubectl: Kubectl, output: printing.Format | None) -> None:
    settings = release_settings(kubectl)
    found = [
        _summary(it, settings) for it in kubectl.items("pvc") if not claims.is_the_operators(it, settings)
    ]
    if output:
        printing.dump(found, output)
    elif not found:
        terminal.note(f"Namespace {kubectl.namespace()} has no claim with data. `data put` makes one.")
    else:
        rows = [
            [it["claim"], it["size"], ",".join(it["datasets"]), ",".join(it["unfinished"])] for it in found
        ]
        titles = ["CLAIM", "SIZE", "DATASETS", "UNFINISHED"]
        terminal.say(tables.table([titles, *([cell or "-" for cell in row] for row in rows)]))


def _summary(claim: Json, settings: Settings) -> Json:
    name = claim["metadata"]["name"]
    return {
        "claim": name,
        "size": claim["spec"]["resources"]["requests"]["storage"],
        "datasets": claims.datasets_in(Claim(name=name), settings),
        "unfinished": [folder.text for folder in claims.history(claim).unfinished],
    }


def _list_files(kubectl: Kubectl, target: Claim, output: printing.Format | None) -> None:
    settings = release_settings(kubectl)
    claim = claims.require(kubectl, settings, target.name)
    sizes = {}
    if claim["spec"].get("volumeName"):  # A pod would choose the node of a claim that has none yet.
        request = DataRequest(path=target.path, changes=False)
        with claims.exchange(kubectl, settings, claim, request, bar=progress.bar) as compared:
            sizes = compared.extra
    if target.path and not sizes:
        raise CliError(f"there is no {target.text}")
    if output:
        printing.dump([{"path": path, "bytes": size} for path, size in sizes.items()], output)
    elif sizes:
        terminal.say(
            tables.table([["SIZE", "PATH"], *([size_text(size), path] for path, size in sizes.items())])
        )
    files = sum(not path.endswith("/") for path in sizes)
    terminal.note(f"{target.text} has {files:,} files ({size_text(sum(sizes.values()))}).")
    if folder := claims.history(claim).unfinished_in(target):
        terminal.note(f"A change to {folder.text} is under way or was interrupted, so its runs wait.")
