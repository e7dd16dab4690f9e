"""The `backup` command, which copies the archive while the site runs."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from codabench_operator.cli import options, printing, progress, terminal
from codabench_operator.cli.orders import warn_of_stranding
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.errors import CliError
from codabench_operator.reasons import size_text
from codabench_operator.views.audit import head_text


def main(
    kubectl: options.Cluster,
    file: Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, help="The .tar.gz file to write.")],
    overwrite: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    output: options.OutputFlag = None,
) -> None:
    if file.exists() and not overwrite:
        raise CliError(f"{file} exists. Replace it with --force, or choose another name.")
    if not file.parent.is_dir():
        raise CliError(f"there is no folder {file.parent}")
    # Only its owner can read a temporary file, which suits confidential logs.
    descriptor, partial = tempfile.mkstemp(dir=file.parent, prefix=f"{file.name}.", suffix=".part")
    try:
        with (
            open(descriptor, "wb") as sink,
            ArchiveClient(kubectl) as archive,
            progress.bar(file.name, None) as advance,
        ):
            head = archive.backup(sink, advance)
            sink.flush()
            os.fsync(sink.fileno())
        os.replace(partial, file)
    finally:
        Path(partial).unlink(missing_ok=True)
    size = file.stat().st_size
    if output:
        printing.dump({"file": str(file), "bytes": size, "head": head.dump()}, output)
    else:
        terminal.say(f"Wrote {file} ({size_text(size)}).\n{head_text(head)}")
    warn_of_stranding(kubectl)
