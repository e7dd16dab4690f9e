"""The `rescore` command, which scores kept predictions with a corrected scorer."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from codabench_operator.admin_api.history import RunFilter
from codabench_operator.api import names
from codabench_operator.api.sources import Source, Stored
from codabench_operator.api.submission import Submission
from codabench_operator.bundle import leaderboard, naming, programs
from codabench_operator.bundle.competition import Column
from codabench_operator.bundle.plan import RunOptions
from codabench_operator.bundle.reader import Bundle
from codabench_operator.cli import bundle_options, follow, options, printing, terminal
from codabench_operator.cli.flags import From
from codabench_operator.cli.printing import ResultFormat, print_table
from codabench_operator.cli.upload import upload
from codabench_operator.client import copies, drafts, runs
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.queries import SiteClient
from codabench_operator.errors import CliError
from codabench_operator.views import escapes, run_facts, score_tables
from codabench_operator.views.tables import Cell


@dataclass(frozen=True, kw_only=True)
class RescoreFlags:
    """The arguments of `rescore` that say what to score."""

    bundle: bundle_options.BundlePath
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", help="Earlier runs.", callback=options.each_without_kind),
    ] = None
    selector: options.Selector = ""
    run_id: options.RunId = None
    phase: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Name or number. The default is each run's own.")
    ] = None
    task: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Name or index. The default is each run's own.")
    ] = None
    image: options.ImageFlag = None
    datasets: bundle_options.Datasets
    time_limit: bundle_options.TimeLimitFlag = None
    memory: bundle_options.Memory = None


def main(
    kubectl: options.Cluster,
    request: Annotated[RescoreFlags, From(RescoreFlags)],
    wait: options.WaitFlag = True,
    output: options.ResultsFlag = None,
) -> None:
    if bool(request.names) == bool(options.labels(request.selector)):
        raise typer.BadParameter("give either names or --selector", param_hint="NAME")
    if request.run_id and len(request.names or ()) != 1:
        raise typer.BadParameter("it goes with exactly one name", param_hint="--run")
    with tempfile.TemporaryDirectory(prefix="codabench-") as scratch, ArchiveClient(kubectl) as archive:
        bundle = Bundle(request.bundle, Path(scratch), request.datasets)
        bundle.document.raise_problems()
        planned = _plan(kubectl, archive, bundle, request)
        old = [follow.RunResult(it.original, runs.all_scores(archive, it.original)) for it in planned]
        upload(archive, (part for each in planned for part in each.parts.values()))
        for each in planned:
            each.submission.spec.predictions = each.original.spec.predictions or _store(
                archive, each.original
            )
        used = runs.used_names(kubectl, archive)
    created = []
    for each in planned:
        (name,) = naming.free_names(re.sub(r"-rescore-\d+$", "", each.original.name) + "-rescore", used)
        used.add(name)
        terminal.note(escapes.one_line(f"{name}: {each.summary}"))
        created.append(copies.create(kubectl, each.submission, name))
    new = follow.results(kubectl, created, wait=wait)
    if output or wait:
        _show(bundle.competition.columns, list(zip(old, new, strict=True)), output)
    else:
        terminal.say("\n".join(submission.name for submission in created))
    options.exit_unless(follow.conclude(kubectl, new, bundle.competition.columns))


def _plan(
    kubectl: Kubectl, archive: ArchiveClient, bundle: Bundle, request: RescoreFlags
) -> list[drafts.Draft]:
    """Returns a draft for every run, or raises one CliError that names each run that cannot have one."""
    if request.phase or request.task:  # A wrong flag is reported once, and not for each run.
        bundle.competition.choose(request.phase, [request.task] if request.task else [])
    run_options = RunOptions(image=request.image, time_limit=request.time_limit, memory=request.memory)
    settings = SiteClient(kubectl, archive).settings()
    planned, problems = [], []
    for run in _select(kubectl, archive, request):
        original = copies.with_kept_zips(archive, runs.once_saved(kubectl, run).submission)
        try:
            drafts.require_predictions(kubectl, archive, original)
            phase, task = drafts.find_task(bundle, original, request.phase, request.task)
            has_files = copies.available(kubectl, archive, original, original.spec.submission)
            draft = drafts.build(
                bundle, phase, task, original, options=run_options, settings=settings, has_files=has_files
            )
            planned.append(draft)
        except CliError as error:
            problems.append(f"{original.name}: {error}")
    if problems:
        raise CliError("\n".join(["nothing was rescored.", *problems]))
    for scorer in dict.fromkeys(each.parts["scoring_program"] for each in planned):
        programs.inspect(scorer, "scoring", bundle.scratch)
    return planned


def _select(kubectl: Kubectl, archive: ArchiveClient, request: RescoreFlags) -> list[run_facts.Run]:
    if request.names:
        return [runs.find(kubectl, archive, name, request.run_id) for name in dict.fromkeys(request.names)]
    selected = []
    for entry in SiteClient(kubectl, archive).runs(RunFilter(labels=options.labels(request.selector))).runs:
        if entry.erased:
            continue
        live = runs.find_live(kubectl, entry.name) if entry.live else None
        run = run_facts.Run(live, live=True) if live else runs.archived(archive, entry.path)
        if names.RESCORE_ANNOTATION in run.submission.metadata.annotations:
            continue  # A rescoring has its original's labels and predictions.
        if drafts.made_predictions(run.submission):
            selected.append(run)
        else:
            terminal.note(f"{entry.name} is left out, as it is {entry.phase} and has made no predictions.")
    if not selected:
        raise CliError(f"no run with these labels has predictions. See: {kubectl.hint('codabench', 'list')}")
    return selected


def _store(archive: ArchiveClient, original: Submission) -> Source:
    if sha256 := archive.store_predictions(original.archive_path):
        return Source(stored=Stored(sha256=sha256))
    raise CliError(f"the predictions of {original.name} have just been removed from the archive")


def _show(
    columns: Sequence[Column],
    pairs: Sequence[tuple[follow.RunResult, follow.RunResult]],
    output: ResultFormat | None,
) -> None:
    # A rank compares whole leaderboards, so only the columns that one run decides are shown.
    columns = [it for it in columns if not it.computation or it.computation in leaderboard.COMPUTATIONS]
    if printing.wants_document(output):
        documents = [
            new.dump(leaderboard.row(columns, new.scores))
            | {"original": old.dump(leaderboard.row(columns, old.scores))}
            for old, new in pairs
        ]
        printing.dump(documents, output)
        return
    columns = columns or leaderboard.columns_for(result.scores for pair in pairs for result in pair)
    titles = [f"{column.title} ({age})" for column in columns for age in ("old", "new")]
    rows: list[list[Cell]] = [["ORIGINAL", "NAME", "PHASE", *titles]]
    for old, new in pairs:
        before, after = (
            score_tables.cells(columns, leaderboard.row(columns, it.scores), exact=bool(output))
            for it in (old, new)
        )
        values = [cell for both in zip(before, after, strict=True) for cell in both]
        rows.append([old.submission.name, new.submission.name, new.submission.status.phase, *values])
    print_table(rows, as_csv=bool(output))
