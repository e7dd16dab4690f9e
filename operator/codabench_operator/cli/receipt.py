"""The `receipt` command, which shows what left the cluster and what was withheld."""

from collections.abc import Sequence

from codabench_operator.api.receipt import ReceiptEntry
from codabench_operator.cli import runs, terminal
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.errors import Forbidden
from codabench_operator.cli.kubectl import Kubectl, NotRunning


def show(
    kubectl: Kubectl, name: str, run_id: str | None, *, each: bool, output: terminal.Format | None
) -> None:
    with ArchiveClient(kubectl) as archive:
        run = runs.find(kubectl, archive, name, run_id)
        run = runs.once_saved(kubectl, run, lambda status: status.gateway.archived)
        found = entries(archive, run, each=each)
        expired = None if run.live else archive.removal(run.path).receipt
    if output:
        terminal.dump([entry.dump() for entry in found], output)
    elif found:
        terminal.say(table(found))
    elif expired:
        terminal.say(
            f"The receipt of {name} was deleted on {terminal.moment(expired)}, when its retention ended."
        )
    else:
        terminal.say(f"Nothing has left the cluster for {name}, and nothing was withheld.")
    if run.live and not run.submission.status.phase.final:
        terminal.note(f"{name} is {run.submission.status.phase}, so its receipt may still grow.")


def entries(archive: ArchiveClient, run: runs.Run, *, each: bool) -> list[ReceiptEntry]:
    """Returns the receipt's sums, or with `each`, every sending."""
    if each:
        return archive.receipt(run.path)
    sums = run.submission.status.receipt
    try:
        recorded = archive.receipt(run.path)
    except (NotRunning, Forbidden) as error:
        terminal.note(f"The latest sendings may be left out: {error}")
        return sums
    # The status can lag behind the audit log, and has more only if that was lost or has expired.
    if sum(entry.count for entry in recorded) < sum(entry.count for entry in sums):
        return sums
    rows: dict[object, ReceiptEntry] = {}
    for entry in recorded:
        rows[entry.row_key] = entry.added_to(rows.get(entry.row_key))
    return list(rows.values())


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
