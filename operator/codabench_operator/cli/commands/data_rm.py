"""The `data rm` command."""

from typing import Annotated

import typer

from codabench_operator.cli import claim_options, options, printing, progress, terminal
from codabench_operator.client.data import claims
from codabench_operator.client.settings import release_settings
from codabench_operator.errors import CliError
from codabench_operator.protocol import DataRequest
from codabench_operator.reasons import size_text


def main(
    kubectl: options.Cluster,
    given: Annotated[str, typer.Argument(metavar="CLAIM[/PATH]", help="A file or a folder on a claim.")],
    yes: options.Yes = False,
    output: options.OutputFlag = None,
) -> None:
    target = claim_options.parse_folder(given)
    settings = release_settings(kubectl)
    claim = claims.require(kubectl, settings, target.name)
    request = DataRequest(path=target.path, changes=True)
    with claims.exchange(kubectl, settings, claim, request, bar=progress.bar) as compared:
        paths = list(compared.extra)
        if not paths and not any(map(target.contains, claims.history(claim).unfinished)):
            raise CliError(f"there is nothing at {target.text}")
        if datasets := claims.datasets_in(target, settings):
            terminal.note(f"This changes the datasets: {', '.join(datasets)}.")
        if paths and not yes:
            claim_options.confirm_deletion(target.name, paths)
        claims.change(kubectl, target, compared, delete=True)
    if output:
        printing.dump({"claim": target.name, "path": target.path, "deleted": paths}, output)
    else:
        size = size_text(sum(compared.extra.values()))
        terminal.say(f"Deleted {len(paths):,} from the claim {target.name} ({size}).")
