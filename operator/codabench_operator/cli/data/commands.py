"""The flags of the `data` commands."""

import re
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from codabench_operator.cli import filters, options
from codabench_operator.cli.options import Output, choice, kubectl

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Put datasets on claims.")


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
            metavar="TEXT", help="Copy on a node that this queue may use.", callback=filters.label_value
        ),
    ] = None,
    output: Output = None,
) -> None:
    """Copy a folder to a claim, which is created if need be."""
    from codabench_operator.cli.data.put import Request, put

    claim, _, path = target.strip().partition("/")
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", claim):
        raise typer.BadParameter(
            "a claim's name has lower-case letters, digits, dashes and dots", param_hint="CLAIM"
        )
    parts = PurePosixPath(path.lstrip("/")).parts
    if ".." in parts or "\\" in path or not path.isprintable():
        raise typer.BadParameter("separate its folders with /, and do not use ..", param_hint="PATH")
    request = Request(folder, claim, "/".join(parts), size, storage_class, access_mode, queue or "")
    put(kubectl(context), request, output)
