"""The `restore` command, which adds a backup to the archive."""

from pathlib import Path
from typing import Annotated

import typer

from codabench_operator.admin_api.control import Control
from codabench_operator.cli import options, printing, progress, terminal
from codabench_operator.client.actions import Actions
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.views import listing


def main(
    kubectl: options.Cluster,
    file: Annotated[Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="A backup.")],
    output: options.OutputFlag = None,
) -> None:
    with ArchiveClient(kubectl) as archive, progress.bar(file.name, file.stat().st_size) as advance:
        restored = archive.restore(file, advance)
    if restored.control:
        Actions(kubectl).carry_over(restored.control)
    if output:
        printing.dump(restored.dump(), output)
    else:
        terminal.say(f"Restored {restored.runs:,} runs. The archive had {restored.skipped:,} others already.")
    for queue, blocks in Control.read(restored.control).blocks.items():
        terminal.note(f"These participants of queue {queue} are blocked again: {', '.join(blocks)}")
    if restored.open_runs:
        terminal.note(
            "These runs had not ended at the backup, and are listed as Cancelled (OpenAtBackup). Unless "
            "their own site has finished them, an organizer must cancel and rerun them in Codabench."
        )
        terminal.note(listing.table(restored.open_runs, wide=True))
