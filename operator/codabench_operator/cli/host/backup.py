"""The `backup` and `restore` commands, which copy the archive while the site runs."""

import os
import tempfile
from pathlib import Path

from codabench_operator.cli import terminal, transfer
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.host.audit import head_text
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


def restore(kubectl: Kubectl, file: Path, output: terminal.Format | None) -> None:
    with (
        Actions(kubectl).grant() as token,
        ArchiveClient(kubectl) as archive,
        transfer.progress(file.name, file.stat().st_size) as advance,
    ):
        counts = archive.restore(file, token, advance)
    if output:
        terminal.dump(counts, output)
    else:
        terminal.say(
            f"Restored {counts['runs']:,} runs. The archive had {counts['skipped']:,} others already."
        )
