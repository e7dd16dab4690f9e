"""The `receipt` command, which shows what left the cluster and what was withheld."""

from collections.abc import Sequence
from typing import Annotated

import typer

from codabench_operator.api.receipt import ReceiptEntry
from codabench_operator.cli import options, printing, terminal
from codabench_operator.client import runs
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.views import figures, tables


def main(
    kubectl: options.Cluster,
    name: options.RunName,
    each: Annotated[bool, typer.Option("--all", help="One line per sending, without sums.")] = False,
    run_id: options.RunId = None,
    output: options.OutputFlag = None,
) -> None:
    with ArchiveClient(kubectl) as archive:
        run = runs.find(kubectl, archive, name, run_id)
        run = runs.once_saved(kubectl, run, lambda status: status.gateway.archived)
        found = runs.receipt_entries(archive, run, each=each)
        expired = None if run.live else archive.removal(run.path).receipt
    if output:
        printing.dump([entry.dump() for entry in found], output)
    elif found:
        terminal.say(table(found))
    elif expired:
        message = f"The receipt of {name} was deleted on {figures.moment(expired)}, when its retention ended."
        terminal.say(message)
    else:
        terminal.say(f"Nothing has left the cluster for {name}, and nothing was withheld.")
    if run.live and not run.submission.status.phase.final:
        terminal.note(f"{name} is {run.submission.status.phase}, so its receipt may still grow.")


def table(entries: Sequence[ReceiptEntry]) -> str:
    rows = [["TIME", "OUTCOME", "OUTPUT", "NAME", "STAGE", "HOST", "TIMES", "BYTES", "SHA-256", "WHY"]]
    for entry in entries:
        what = [entry.outcome, entry.output, entry.name, entry.stage, entry.host]
        amounts = [str(entry.count), str(entry.bytes)]
        cells = [figures.moment(entry.time), *what, *amounts, entry.sha256, entry.why]
        rows.append([cell or "-" for cell in cells])
    return tables.table(rows)
