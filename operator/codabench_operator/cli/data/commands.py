"""The flags of the `data` commands."""

import re
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated

import typer

from codabench_operator.cli import filters, options
from codabench_operator.cli.options import Output, Yes, choice, kubectl

if TYPE_CHECKING:
    from codabench_operator.api.sources import Claim

MAX_PATH = 1024

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Put, list and delete the data on claims."
)


class AccessMode(StrEnum):
    """The values of `--access-mode`."""

    ONCE = "ReadWriteOnce"
    MANY = "ReadWriteMany"


@app.command()
def put(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", exists=True, file_okay=False, help="What to copy.")
    ],
    target: Annotated[str, typer.Argument(metavar="CLAIM[/PATH]", help="The claim, and a folder on it.")],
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
    access_mode: Annotated[AccessMode, choice(among=AccessMode, help="For a new claim.")] = AccessMode.ONCE,
    queue: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="Put it where this queue's runs and claims are.",
            callback=filters.label_value,
        ),
    ] = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Remove what only the claim's folder has.")
    ] = False,
    yes: Yes = False,
    output: Output = None,
) -> None:
    """Copy a folder to a claim, which is created if need be."""
    from codabench_operator.cli.data.put import Request, put

    request = Request(
        folder=folder,
        target=_folder(target),
        size=size,
        storage_class=storage_class,
        access_mode=access_mode,
        queue=queue or "",
        delete=delete,
        yes=yes,
    )
    put(kubectl(context), request, output)


@app.command("ls")
def list_data(
    context: typer.Context,
    target: Annotated[
        str | None, typer.Argument(metavar="CLAIM[/PATH]", help="Without it, the claims are listed.")
    ] = None,
    output: Output = None,
) -> None:
    """List the files on a claim, or the claims."""
    from codabench_operator.cli.data import contents

    if target is None:
        contents.list_claims(kubectl(context), output)
    else:
        contents.list_files(kubectl(context), _folder(target), output)


@app.command("rm")
def remove(
    context: typer.Context,
    target: Annotated[str, typer.Argument(metavar="CLAIM[/PATH]", help="A file or a folder on a claim.")],
    yes: Yes = False,
    output: Output = None,
) -> None:
    """Delete files from a claim for good."""
    from codabench_operator.cli.data import contents

    contents.remove(kubectl(context), _folder(target), yes=yes, output=output)


def _folder(target: str) -> "Claim":
    from codabench_operator.api.sources import Claim

    claim, _, path = target.strip().partition("/")
    if len(claim) > 253 or not re.fullmatch(
        r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*", claim
    ):
        raise typer.BadParameter(
            "a claim's name has lower-case letters, digits, dashes and dots", param_hint="CLAIM"
        )
    parts = PurePosixPath(path.lstrip("/")).parts
    if ".." in parts or "\\" in path or not path.isprintable():
        raise typer.BadParameter("separate its folders with /, and do not use ..", param_hint="PATH")
    if len(path) > MAX_PATH:
        raise typer.BadParameter(f"it may have at most {MAX_PATH:,} characters", param_hint="PATH")
    return Claim(name=claim, path="/".join(parts))
