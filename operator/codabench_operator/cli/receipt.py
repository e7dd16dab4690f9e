"""`receipt`: what left the cluster, and what was withheld."""

from collections.abc import Sequence

from codabench_operator.api.status import ReceiptEntry
from codabench_operator.cli import runs, terminal
from codabench_operator.cli.archive import Archive
from codabench_operator.cli.kubectl import Kubectl


def show(
    kubectl: Kubectl, name: str, run_id: str | None, *, each: bool, output: terminal.Format | None
) -> None:
    with Archive(kubectl) as archive:
        run = runs.find(kubectl, archive, name, run_id)
        entries = run.submission.status.receipt
        # A queue's last reports can follow the status that the archive has.
        if each or not run.live:
            *lines, _unfinished = b"".join(archive.read(run.path, "receipt.jsonl")).split(b"\n")
            recorded = [ReceiptEntry.model_validate_json(line) for line in lines if line.strip()]
            entries = recorded if each or len(recorded) > sum(entry.count for entry in entries) else entries
    if output:
        terminal.dump([entry.dump() for entry in entries], output)
    elif entries:
        terminal.say(table(entries))
    else:
        terminal.say(f"Nothing has left the cluster for {name}, and nothing was withheld.")
    if run.live and not run.submission.status.phase.final:
        terminal.note(f"{name} is {run.submission.status.phase}, so its receipt may still grow.")


def table(entries: Sequence[ReceiptEntry]) -> str:
    rows = [["TIME", "OUTCOME", "OUTPUT", "NAME", "STAGE", "HOST", "TIMES", "BYTES", "SHA-256", "WHY"]]
    for entry in entries:
        cells = [
            terminal.moment(entry.time),
            entry.outcome,
            entry.output,
            entry.name,
            entry.stage,
            entry.host,
            str(entry.count),
            str(entry.bytes),
            entry.sha256,
            entry.why,
        ]
        rows.append([cell or "-" for cell in cells])
    return terminal.table(rows)
