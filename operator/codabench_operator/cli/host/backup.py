"""The `backup` and `restore` commands, which copy the archive while the site runs."""

import os
import tempfile
from pathlib import Path

from codabench_operator.admin_api.control import Control
from codabench_operator.cli import listing, terminal, transfer
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.host.audit import head_text
from codabench_operator.cli.host.orders import warn_of_stranding
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.site.actions import Actions
from codabench_operator.reasons import size_text


def backup(kubectl: Kubectl, file: Path, *, overwrite: bool, output: terminal.Format | None) -> None:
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
            transfer.progress(file.name, None) as advance,
        ):
            head = archive.backup(sink, advance)
            sink.flush()
            os.fsync(sink.fileno())
        os.replace(partial, file)
    finally:
        Path(partial).unlink(missing_ok=True)
    size = file.stat().st_size
    if output:
        terminal.dump({"file": str(file), "bytes": size, "head": head.dump()}, output)
    else:
        terminal.say(f"Wrote {file} ({size_text(size)}).\n{head_text(head)}")
    warn_of_stranding(kubectl)


def restore(kubectl: Kubectl, file: Path, output: terminal.Format | None) -> None:
    with ArchiveClient(kubectl) as archive, transfer.progress(file.name, file.stat().st_size) as advance:
        restored = archive.restore(file, advance)
    if restored.control:
        Actions(kubectl).carry_over(restored.control)
    if output:
        terminal.dump(restored.dump(), output)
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
