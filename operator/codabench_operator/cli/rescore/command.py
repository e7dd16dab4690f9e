"""Selecting the runs to rescore, creating their Submissions, and showing old and new scores side by side."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from codabench_operator.admin_api.history import RunFilter
from codabench_operator.api import names
from codabench_operator.api.sources import Source, Stored
from codabench_operator.api.submission import Submission
from codabench_operator.cli import (
    creation,
    follow,
    leaderboard,
    programs,
    runs,
    terminal,
)
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.bundle import Bundle
from codabench_operator.cli.competition import Column
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.plan import RunOptions
from codabench_operator.cli.rerun import copies
from codabench_operator.cli.rescore import drafts
from codabench_operator.cli.site.queries import Site
from codabench_operator.cli.tables import Cell, ResultFormat, print_table
from codabench_operator.cli.upload import upload


@dataclass(frozen=True)
class Request:
    """The arguments of `rescore` that say what to score."""

    bundle: Path
    names: Sequence[str] = ()
    labels: dict[str, str] = field(default_factory=dict)
    run_id: str | None = None
    phase: str | None = None
    task: str | None = None
    datasets: Mapping[str, Path] = field(default_factory=dict)
    options: RunOptions = field(default_factory=RunOptions)


def rescore(kubectl: Kubectl, request: Request, *, wait: bool, output: ResultFormat | None) -> bool:
    """Returns False if a new run ended without a leaderboard score."""
    with tempfile.TemporaryDirectory(prefix="codabench-") as scratch, ArchiveClient(kubectl) as archive:
        bundle = Bundle(request.bundle, Path(scratch), request.datasets)
        bundle.document.raise_problems()
        planned = _plan(kubectl, archive, bundle, request)
        old = [follow.Result(it.original, runs.all_scores(archive, it.original)) for it in planned]
        upload(archive, (part for each in planned for part in each.parts.values()))
        for each in planned:
            each.submission.spec.predictions = each.original.spec.predictions or _store(
                archive, each.original
            )
        used = creation.used_names(kubectl, archive)
    created = []
    for each in planned:
        (name,) = creation.free_names(re.sub(r"-rescore-\d+$", "", each.original.name) + "-rescore", used)
        used.add(name)
        terminal.note(terminal.one_line(f"{name}: {each.summary}"))
        created.append(copies.create(kubectl, each.submission, name))
    new = follow.results(kubectl, created, wait=wait)
    if output or wait:
        _show(bundle.competition.columns, list(zip(old, new, strict=True)), output)
    else:
        terminal.say("\n".join(submission.name for submission in created))
    return follow.conclude(kubectl, new, bundle.competition.columns)


def _plan(kubectl: Kubectl, archive: ArchiveClient, bundle: Bundle, request: Request) -> list[drafts.Draft]:
    """Returns a draft for every run, or raises one CliError that names each run that cannot have one."""
    if request.phase or request.task:  # A wrong flag is reported once, and not for each run.
        bundle.competition.choose(request.phase, [request.task] if request.task else [])
    settings, planned, problems = Site(kubectl, archive).settings(), [], []
    for run in _select(kubectl, archive, request):
        original = copies.with_kept_zips(archive, runs.once_saved(kubectl, run).submission)
        try:
            drafts.require_predictions(kubectl, archive, original)
            phase, task = drafts.find_task(bundle, original, request.phase, request.task)
            has_files = copies.available(kubectl, archive, original, original.spec.submission)
            planned.append(
                drafts.build(bundle, phase, task, original, request.options, settings, has_files=has_files)
            )
        except CliError as error:
            problems.append(f"{original.name}: {error}")
    if problems:
        raise CliError("\n".join(["nothing was rescored.", *problems]))
    for scorer in dict.fromkeys(each.parts["scoring_program"] for each in planned):
        programs.inspect(scorer, "scoring", bundle.scratch)
    return planned


def _select(kubectl: Kubectl, archive: ArchiveClient, request: Request) -> list[runs.Run]:
    if request.names:
        return [runs.find(kubectl, archive, name, request.run_id) for name in dict.fromkeys(request.names)]
    selected = []
    for entry in Site(kubectl, archive).runs(RunFilter(labels=request.labels)).runs:
        if entry.erased:
            continue
        live = runs.find_live(kubectl, entry.name) if entry.live else None
        run = runs.Run(live, live=True) if live else runs.archived(archive, entry.path)
        if names.RESCORE_ANNOTATION in run.submission.metadata.annotations:
            continue  # It has its original's labels and predictions.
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
    raise CliError(
        f"the gateway did not find the predictions of {original.name}. "
        "Either they have just been pruned, or the release is older than this plugin."
    )


def _show(
    columns: Sequence[Column],
    pairs: Sequence[tuple[follow.Result, follow.Result]],
    output: ResultFormat | None,
) -> None:
    # A rank compares whole leaderboards, so only the columns that one run decides are shown.
    columns = [it for it in columns if not it.computation or it.computation in leaderboard.COMPUTATIONS]
    if output in (ResultFormat.JSON, ResultFormat.YAML):
        documents = [
            new.dump(leaderboard.row(columns, new.scores))
            | {"original": old.dump(leaderboard.row(columns, old.scores))}
            for old, new in pairs
        ]
        terminal.dump(documents, terminal.Format(output))
        return
    columns = columns or leaderboard.columns_for(result.scores for pair in pairs for result in pair)
    titles = [f"{column.title} ({age})" for column in columns for age in ("old", "new")]
    rows: list[list[Cell]] = [["ORIGINAL", "NAME", "PHASE", *titles]]
    for old, new in pairs:
        before, after = (
            leaderboard.cells(columns, leaderboard.row(columns, it.scores), exact=bool(output))
            for it in (old, new)
        )
        values = [cell for both in zip(before, after, strict=True) for cell in both]
        rows.append([old.submission.name, new.submission.name, new.submission.status.phase, *values])
    print_table(rows, as_csv=bool(output))
