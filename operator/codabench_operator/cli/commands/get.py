"""The `get` command, which downloads a run's outputs from the archive."""

import json
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from codabench_operator.cli import options, progress, terminal
from codabench_operator.client import runs
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.errors import CliError
from codabench_operator.views import run_facts

FOLDER = "outputs/"
SCORES = "scores.json"
RECEIPT = "receipt.jsonl"


def main(
    kubectl: options.Cluster,
    name: options.RunName,
    directory: Annotated[
        Path | None,
        typer.Option("--directory", "-d", metavar="FOLDER", help="Where to. The default is ./NAME."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also the logs, the receipt and the Submission.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    run_id: options.RunId = None,
) -> None:
    folder = directory or Path(name)
    with ArchiveClient(kubectl) as archive:
        run = runs.once_saved(kubectl, runs.find(kubectl, archive, name, run_id))
        sizes = archive.files(run.path)
        targets = {
            file: _target(folder, file) for file in sorted(sizes) if everything or file.startswith(FOLDER)
        }
        if (scores := run.submission.status.scores_path) and scores in sizes:
            targets[scores] = folder / SCORES
        receipt = archive.receipt(run.path) if everything else []
        if receipt:
            targets[RECEIPT] = folder / RECEIPT
        reasons = run_facts.absences(run.submission.status, sizes)
        reasons += run_facts.losses(archive.removal(run.path))
        if not targets:
            raise CliError("\n".join([f"the archive has no outputs of {name}.", *reasons]))
        if not overwrite and (existing := next(filter(Path.exists, targets.values()), None)):
            raise CliError(f"{existing} exists. Replace it with --force, or choose another --directory.")
        for file, target in targets.items():
            if file == RECEIPT:
                lines = [
                    json.dumps(entry.dump(), separators=(",", ":")).encode() + b"\n" for entry in receipt
                ]
                _save(lines, sum(map(len, lines)), target)
            else:
                _save(archive.read(run.path, file), sizes[file], target)
            terminal.say(str(target))
    for reason in reasons:
        terminal.note(reason)


def _target(folder: Path, file: str) -> Path:
    relative = PurePosixPath(file.removeprefix(FOLDER))
    if relative.is_absolute() or ".." in relative.parts or any(mark in file for mark in "\\:"):
        raise CliError(f"the gateway listed a file outside the run's folder: {file}")
    return folder / relative


def _save(chunks: Iterable[bytes], size: int, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.part")
    try:
        with partial.open("wb") as sink, progress.bar(target.name, size) as advance:
            for chunk in chunks:
                sink.write(chunk)
                advance(sink.tell())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
