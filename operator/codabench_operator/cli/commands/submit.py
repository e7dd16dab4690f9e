"""The `submit` command, which creates a Submission for each submission and task, and ranks the results."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from codabench_operator.api.submission import Submission
from codabench_operator.bundle import leaderboard, ranking
from codabench_operator.bundle.batch import Batch, BatchRequest
from codabench_operator.cli import bundle_options, follow, options, printing, terminal
from codabench_operator.cli.printing import ResultFormat, print_table
from codabench_operator.cli.upload import upload
from codabench_operator.client import runs
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.errors import CliError
from codabench_operator.views import escapes, score_tables
from codabench_operator.views.tables import Cell


def main(
    kubectl: options.Cluster,
    bundle: bundle_options.BundlePath,
    submissions: Annotated[
        list[Path], typer.Argument(metavar="SUBMISSION", exists=True, help="One or more zips or folders.")
    ],
    *,
    phase: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Name or number. The default is the first.")
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Name or index, repeatable. The default is all of the phase's."),
    ] = None,
    name: options.NewName = None,
    datasets: bundle_options.Datasets,
    run_options: bundle_options.ChosenRunOptions,
    wait: options.WaitFlag = True,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the Submissions. Only --queue then needs a cluster.")
    ] = False,
    upload_only: Annotated[
        bool,
        typer.Option("--upload-only", help="Upload, and print the Submissions for you to edit and apply."),
    ] = False,
    output: options.ResultsFlag = None,
) -> None:
    creates = not (dry_run or upload_only)
    if output is ResultFormat.CSV and not creates:
        raise typer.BadParameter("--dry-run and --upload-only print json or yaml", param_hint="--output")
    request = BatchRequest(
        bundle, submissions, phase=phase, tasks=task or (), name=name, datasets=datasets, options=run_options
    )
    with tempfile.TemporaryDirectory(prefix="codabench-") as scratch:
        batch = Batch(request, Path(scratch))
        # In a real run, a bad submission fails by itself and does not hold up the others.
        batch.check_metadata(of_submissions=dry_run)
        terminal.note(escapes.one_line(batch.heading))
        for remark in batch.remarks():
            terminal.note(escapes.one_line(remark))
        chosen_names = batch.names(()) if dry_run else _upload(kubectl, batch, fresh_names=creates)
        manifests = batch.manifests(chosen_names)
    if not creates:
        return printing.dump({"apiVersion": "v1", "kind": "List", "items": manifests}, output)
    created = [Submission.model_validate(kubectl.create(manifest)) for manifest in manifests]
    results = follow.results(kubectl, created, wait=wait)
    if output or wait:
        _show(batch, results, output)
    else:
        terminal.say("\n".join(submission.name for submission in created))
    options.exit_unless(follow.conclude(kubectl, results, batch.columns))


def _upload(kubectl: Kubectl, batch: Batch, *, fresh_names: bool) -> list[str]:
    with ArchiveClient(kubectl) as archive:
        live = runs.live_names(kubectl)
        chosen = batch.names(live | set(archive.names()))
        if fresh_names and (taken := live.intersection(chosen)):
            raise CliError(f"Submission {min(taken)} exists. Delete it, or choose another --name.")
        upload(archive, (part for run in batch.runs for part in run.zips))
    return chosen


def _show(batch: Batch, results: Sequence[follow.RunResult], output: ResultFormat | None) -> None:
    """Prints a line for each run, with the best submission's first."""
    size = len(batch.tasks)
    entries = [[it.scores for it in results[start : start + size]] for start in range(0, len(results), size)]
    lines = [
        (standing.rank, batch.runs[number], results[number], values)
        for standing in ranking.rank(batch.columns, entries)
        for number, values in enumerate(standing.rows, standing.entry * size)
    ]
    if printing.wants_document(output):
        documents = [
            result.dump(values) | {"rank": rank, "submission": run.label, "task": run.task.name}
            for rank, run, result, values in lines
        ]
        printing.dump(documents, output)
    elif output or len(entries) > 1:
        columns = batch.columns or leaderboard.columns_for(result.scores for result in results)
        rows: list[list[Cell]] = [["RANK", "SUBMISSION", "TASK", "NAME", "PHASE"]]
        rows[0] += [column.title for column in columns]
        for rank, run, result, values in lines:
            about = [rank, run.label, run.task.name, result.submission.name, result.submission.status.phase]
            rows.append([*about, *score_tables.cells(columns, values or result.scores, exact=bool(output))])
        print_table(rows, as_csv=bool(output))
    elif scored := {
        result.submission.name: values or result.scores for *_, result, values in lines if result.scores
    }:
        terminal.say(score_tables.table(batch.columns, scored))
