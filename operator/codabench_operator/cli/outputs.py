"""The `get` command, which downloads a run's outputs from the archive."""

import json
from collections.abc import Container, Iterable
from pathlib import Path, PurePosixPath

from codabench_operator.api.policy import Output
from codabench_operator.api.receipt import Outcome
from codabench_operator.api.status import Phase, Status
from codabench_operator.cli import runs, terminal, transfer
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.protocol import OUTPUT_FILES

FOLDER = "outputs/"
SCORES = "scores.json"
RECEIPT = "receipt.jsonl"
KINDS = (Output.PREDICTIONS, Output.SCORING_OUTPUT, Output.DETAILED_RESULTS)


def download(
    kubectl: Kubectl, name: str, run_id: str | None, folder: Path, *, everything: bool, overwrite: bool
) -> None:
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
        reasons = absences(run.submission.status, sizes) + runs.losses(archive.removal(run.path))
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


def absences(status: Status, files: Container[str]) -> list[str]:
    """Returns the reasons why a run's files in the archive lack some of the outputs."""
    sent = {e.output: e.host for e in status.receipt if e.output in KINDS and e.outcome is Outcome.SENT}
    kept = [name for name, path in OUTPUT_FILES.items() if path in files]
    reasons = [
        f"Uploaded to {host} instead of kept: {name}." for name, host in sent.items() if name not in kept
    ]
    if status.gateway.outputs == "InWorkspace" and status.workspace:
        reasons.append(
            f"What did not fit the archive's quota was left in claim {status.workspace.claim_name}."
        )
    if not status.phase.final and status.phase is not Phase.AWAITING_APPROVAL:
        reasons.append(f"The run is {status.phase}, and outputs are archived when it ends.")
    return reasons


def _target(folder: Path, file: str) -> Path:
    relative = PurePosixPath(file.removeprefix(FOLDER))
    if relative.is_absolute() or ".." in relative.parts or any(mark in file for mark in "\\:"):
        raise CliError(f"the gateway listed a file outside the run's folder: {file}")
    return folder / relative


def _save(chunks: Iterable[bytes], size: int, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.part")
    try:
        with partial.open("wb") as sink, transfer.progress(target.name, size) as advance:
            for chunk in chunks:
                sink.write(chunk)
                advance(sink.tell())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
